"""The same calls on inputs that are not contiguous, which some kernels read wrongly."""

import ast

from checks.dialects.mutate import case_of
from tests.dialects.conformance import is_faulty

KINDS = ("gaps", "offset", "steps", "transposed", "broadcast")
_MAX_SLICED_RANK = 8  # past it, TensorFlow fails to make the view, before the call is tried
_PERMUTE = {
    "numpy": "np.transpose",
    "torch": "torch.permute",
    "paddle": "paddle.transpose",
    "mindspore": "mindspore.ops.transpose",
    "tensorflow": "tf.transpose",
}


def _view(framework, name, shape, kind):
    """Code for a view that has this shape, and the shape of the input that it is a view of."""
    if not shape or 0 in shape or (framework == "tensorflow" and len(shape) > _MAX_SLICED_RANK):
        return name, shape
    first, last, permute = shape[0], shape[-1], _PERMUTE[framework]
    return {
        "gaps": (f"{name}[..., :{last}]", [*shape[:-1], last + 2]),
        "offset": (f"{name}[1:]", [first + 1, *shape[1:]]),
        "steps": (f"{name}[..., 1::2]", [*shape[:-1], 2 * last]),
        "transposed": (f"{permute}({name}, {(*range(1, len(shape)), 0)})", [last, *shape[:-1]]),
        "broadcast": (
            f"{permute.rpartition('.')[0]}.broadcast_to({name}, {tuple(shape)})",
            [1, *shape[1:]],
        ),
    }[kind]


def on_views(framework, case, kind):
    """The case, with each input replaced by a view of the same shape."""
    views = {
        name: _view(framework, name, spec["shape"], kind) for name, spec in case["inputs"].items()
    }

    class Replace(ast.NodeTransformer):
        def visit_Name(self, node):
            return ast.parse(views[node.id][0], mode="eval").body if node.id in views else node

    call = ast.unparse(Replace().visit(ast.parse(case["call"], mode="eval")))
    inputs = {name: spec | {"shape": views[name][1]} for name, spec in case["inputs"].items()}
    return {"api": case["api"], "call": call, "inputs": inputs}


def view_calls(framework, answers):
    """For each API, its sound answer with the most axes longer than 1, on each kind of view.
    Every index counts as an API of its own."""

    def long_axes(record):
        shapes = [spec["shape"] for spec in record["inputs"].values()]
        return -1 if any(0 in s for s in shapes) else min(2, sum(n > 1 for n in shapes[0]))

    sound = [r for r in answers if "outputs" in r and r["inputs"] and not is_faulty(r)]
    best = {}
    for record in sorted(sound, key=long_axes, reverse=True):
        case = case_of(record["call"], record["inputs"])
        best.setdefault(record["call"] if case["api"] == "x[" else case["api"], case)
    for _, case in sorted(best.items()):
        for kind in KINDS:
            yield on_views(framework, case, kind)

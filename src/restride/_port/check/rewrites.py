"""Other ways to write a call in torch. None of them knows about any other framework.

A rewrite gives None where it does not apply. Some are right only for some arguments, so every use
of one is checked on the dialects. None turns a view into a copy or a copy into a view, which that
check would not see.
"""

import re
from collections.abc import Callable
from typing import Any

import libcst as cst

from restride._port.check.calls import Call, code_of, dotted, layout_apis
from restride._port.check.editing import (
    Draft,
    atom,
    built,
    integer,
    is_simple,
    unnamed,
    with_args,
)
from restride._port.check.forms import arguments_of
from restride._port.check.running import Sample
from restride._port.check.samples import cases_of

Rewrite = Callable[[Draft], Draft | None]
_SYNONYMS = {
    "concatenate": "cat",
    "row_stack": "vstack",
    "movedim": "moveaxis",
    "swapdims": "transpose",
    "split_with_sizes": "split",
    "repeat": "tile",
    "view": "reshape",  # which gives a view wherever `view` succeeds
    "nelement": "numel",
    "native_channel_shuffle": "channel_shuffle",
}
_FEW_CUTS = 3


def by_position(d: Draft) -> Draft | None:
    """`x.split(sizes, dim=1)` as `x.split(sizes, 1)`."""
    given = list(d.node.args) if isinstance(d.node, cst.Call) else []
    if not any(a.keyword for a in given) or any(a.star for a in given):
        return None
    for overload in layout_apis()[d.path].overloads:
        parameters = list(overload.signature.parameters.values())[d.role != "function" :]
        parameters = [p for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD]
        result = [a for a in given if not a.keyword]
        named = {
            overload.aliases.get(k, k): a for a in given if a.keyword for k in [a.keyword.value]
        }
        order = [p.name for p in parameters[len(result) :] if p.name in named]
        is_reordered = order != list(named)[: len(order)]
        if not order or (is_reordered and not all(is_simple(a.value) for a in given)):
            continue
        for parameter in parameters[len(result) :]:
            if parameter.name in named:
                result.append(unnamed(named.pop(parameter.name)))
            elif named.keys() & set(order) and parameter.default is not parameter.empty:
                result.append(cst.Arg(cst.parse_expression(repr(parameter.default))))
        return d._replace(node=with_args(d.node, [*result, *named.values()]))
    return None


def without_hints(d: Draft) -> Draft | None:
    """`output_size` only saves time, and the others are the defaults."""
    usual = ("value=None", "memory_format=torch.contiguous_format")

    def is_hint(a: cst.Arg) -> bool:
        name = a.keyword.value if a.keyword else ""
        if name == "memory_format" and d.name != "contiguous":
            return False
        return f"{name}={dotted(a.value)}" in usual or (
            name == "output_size" and is_simple(a.value)
        )

    kept = [a for a in d.arguments if not is_hint(a)]
    return d.with_arguments(kept) if len(kept) < len(d.arguments) else None


def synonym(d: Draft) -> Draft | None:
    return d.renamed(_SYNONYMS[d.name]) if d.name in _SYNONYMS else None


def as_tuple(d: Draft) -> Draft | None:
    """`x.flip(0, 1)`, `x.flip([0, 1])` and `x.flip(*dims)` with one tuple."""
    given = [a for a in d.arguments if not a.keyword] or d.arguments[:1]
    if not given or d.arguments[: len(given)] != given:
        return None
    first, is_list = given[0].value, isinstance(given[0].value, cst.List) and len(given) == 1
    if given[0].keyword and not is_list:
        return None
    items: list[Any] = [
        (cst.StarredElement if a.star else cst.Element)(a.value, comma=a.comma) for a in given
    ]
    items[-1] = items[-1].with_changes(comma=cst.MaybeSentinel.DEFAULT)
    if is_list and isinstance(first, cst.List) and not given[0].star:
        items = list(first.elements)
    whole = cst.Arg(cst.Tuple(items), comma=given[-1].comma)
    return d.with_arguments([whole, *d.arguments[len(given) :]])


def converted(d: Draft) -> Draft | None:
    """`torch.permute(x, dims)` as `torch.permute(x, tuple(dims))`."""
    if len(d.arguments) != 1 or d.arguments[0].star:
        return None
    return d.with_first(built("tuple({items})", {"items": d.arguments[0].value}))


def as_method(d: Draft) -> Draft | None:
    path = f"torch.Tensor.{d.name}"
    if d.path != f"torch.{d.name}" or path not in layout_apis() or d.tensor is None:
        return None
    function = cst.Attribute(atom(d.tensor), cst.Name(d.name))
    return d._replace(node=d.node.with_changes(func=function, args=d.arguments), path=path)


def as_function(d: Draft) -> Draft | None:
    """A method as a function of torch, or one of those as a function of torch.nn.functional."""
    module = "" if d.role == "method" else ".nn.functional"
    path = f"torch{module}.{d.name}"
    if not d.torch or path == d.path or path not in layout_apis():
        return None
    arguments = [cst.Arg(d.tensor), *d.arguments] if d.role == "method" else d.node.args
    function = cst.parse_expression(f"{d.torch}{module}.{d.name}")
    return d._replace(node=d.node.with_changes(func=function, args=arguments), path=path)


def like_as_new(d: Draft) -> Draft | None:
    """`torch.zeros_like(x)` as `x.new_zeros(x.shape)`."""
    if not d.name.endswith("_like") or d.tensor is None or not dotted(d.tensor):
        return None
    call: Any = built(f"{{x}}.new_{d.name.removesuffix('_like')}({{x}}.shape)", {"x": d.tensor})
    return d._replace(node=call.with_changes(args=[*call.args, *d.arguments]), path="")


def size_as_shape(d: Draft) -> Draft | None:
    if d.name != "size" or not (given := d.values(dim="None")):
        return None
    shape = d.node.func.with_changes(attr=cst.Name("shape"))
    return d.became("{shape}" if not d.arguments else "{shape}[{dim}]", shape=shape, dim=given[0])


def _unused_name(d: Draft, name: str) -> str:
    """For the variable of a comprehension."""
    while re.search(rf"\b{name}\b", code_of(d.node)):
        name += "_"
    return name


def _cut_at(d: Draft, template: str, **parts: Any) -> Draft | None:
    renamed = d.renamed("tensor_split")
    return renamed and renamed.with_first(built(template, parts))


def split_as_cuts(d: Draft) -> Draft | None:
    """`a, b, c = x.split(n)` as `x.tensor_split([n, 2 * n])`."""
    name = "split_size" if d.role == "method" else "split_size_or_sections"
    if d.name != "split" or not (given := d.values(name, dim="0")):
        return None
    size, dim = given
    if d.arguments[0].value is not size or not (is_simple(size) or d.pieces == 2):
        return None
    if d.pieces is None:
        if not (dotted(d.tensor) and is_simple(dim)):
            return None
        return _cut_at(d, "list(range({n}, {x}.shape[{dim}], {n}))", n=size, x=d.tensor, dim=dim)
    if d.pieces - 1 > _FEW_CUTS:
        return _cut_at(d, f"list(range({{n}}, {d.pieces} * {{m}}, {{n}}))", n=size, m=atom(size))
    if (number := integer(size)) is not None:
        return _cut_at(d, str([i * number for i in range(1, d.pieces)]))
    cuts = [f"{i} * {{m}}" if i > 1 else "{n}" for i in range(1, d.pieces)]
    return _cut_at(d, f"[{', '.join(cuts)}]", n=size, m=atom(size))


def _chunk_size(d: Draft) -> cst.BaseExpression | None:
    given = d.values("chunks", dim="0") if d.name == "chunk" else None
    if not given or d.arguments[0].value is not given[0]:
        return None
    if not dotted(d.tensor) or not all(map(is_simple, given)):
        return None
    count = integer(given[0])
    more = "{n} - 1" if count is None else count - 1
    parts = {"x": d.tensor, "dim": given[1], "n": atom(given[0])}
    return built(f"({{x}}.shape[{{dim}}] + {more}) // {{n}}", parts)


def chunk_as_sections(d: Draft) -> Draft | None:
    """They are the same for two pieces."""
    given = d.values("chunks", dim="0") if d.name == "chunk" and d.pieces == 2 else None
    return d.renamed("tensor_split") if given and integer(given[0]) == 2 else None


def chunk_as_cuts(d: Draft) -> Draft | None:
    if not d.pieces or not (size := _chunk_size(d)):
        return None
    i = _unused_name(d, "i")
    return _cut_at(d, f"[{{size}} * {i} for {i} in range(1, {d.pieces})]", size=size)


def chunk_as_split(d: Draft) -> Draft | None:
    """They differ on an empty axis, so this is for suggestions and not for fixes."""
    renamed = (size := _chunk_size(d)) and d.renamed("split")
    return renamed.with_first(size) if renamed and size else None


def _given(call: Call, sample: Sample, name: str) -> Any:
    """The second argument."""
    args, kwargs = arguments_of(call, sample)
    return args[1] if args[1:] else kwargs[name]


def pad_in_a_batch(d: Draft) -> Draft | None:
    """`F.pad(x, (a, b, c, d))` as `F.pad(x[None, :, :], (a, b, c, d))[0]`. The colons show a
    later check that the list no longer covers every axis."""
    if d.name != "pad" or d.tensor is None:
        return None
    lengths = {len(_given(d.call, sample, "pad")) for sample, _ in cases_of(d.call)}
    if len(lengths) != 1:
        return None
    batch = built(f"{{x}}[None{', :' * (lengths.pop() // 2)}]", {"x": atom(d.tensor)})
    first, *others = d.node.args
    call = d.node.with_changes(args=[first.with_changes(value=batch), *others], lpar=(), rpar=())
    return d.became("{call}[0]", call=call)


def contiguous_first(d: Draft) -> Draft | None:
    """Only for a key that picks, whose result is a copy anyway."""
    picks = "[" in d.call.arguments[-1] or {"tensor", "list"} & {f.kind for f in d.call.facts[1:]}
    if d.name != "__getitem__" or not picks:
        return None
    return d._replace(node=d.node.with_changes(value=built("{x}.contiguous()", {"x": d.tensor})))


def _at_axis(axis: int, entry: str) -> str:
    return ", ".join([":"] * axis + [entry] if axis >= 0 else ["...", entry] + [":"] * (-axis - 1))


def as_subscript(d: Draft) -> Draft | None:
    """`select` and `narrow`. Two slices, since `start` may count from the end."""
    names = {"select": ("dim", "index"), "narrow": ("dim", "start", "length")}.get(d.name)
    given = d.values(*names) if names else None
    if not given or (axis := integer(given[0])) is None:
        return None
    x, start, length = atom(d.tensor), integer(given[1]), integer(given[-1])
    if d.name == "select":
        entries = ["{a}"]
    elif start is not None and start >= 0:
        entries = [f"{start}:{start + length}" if length else f"{start} : {start} + {{m}}"]
    else:
        entries = ["{a}:", ":{b}"]
    keys = "".join(f"[{_at_axis(axis, entry)}]" for entry in entries)
    return d.became("{x}" + keys, x=x, a=given[1], b=given[-1], m=atom(given[-1]))


def with_its_axes(d: Draft) -> Draft | None:
    """Calls that stand for a more general one."""
    template = {
        "fliplr": "{x}.flip((1,))",
        "flipud": "{x}.flip((0,))",
        "rot90": "{x}.rot90(1, (0, 1))",
        "diagonal": "{x}.diagonal(0, -2, -1)" * ("linalg" in d.path),
    }.get(d.name)
    return d.became(template, x=atom(d.tensor)) if template and d.values() == [] else None


def as_reshape(d: Draft) -> Draft | None:
    if d.name == "reshape_as" and (given := d.values("other")):
        return d.became("{x}.reshape({other}.shape)", x=d.tensor, other=atom(given[0]))
    given = d.values("dim", "sizes") if d.name == "unflatten" and d.role != "layer" else None
    if not given or not dotted(d.tensor) or (axis := integer(given[0])) is None:
        return None
    items = ["*{x}.shape[:{axis}]"] * (axis != 0) + ["*{sizes}"]
    items += [f"*{{x}}.shape[{axis + 1}:]"] * (axis != -1)
    template = f"{{x}}.reshape({', '.join(items)})"
    return d.became(template, x=d.tensor, axis=given[0], sizes=atom(given[1]))


def stack_as_cat(d: Draft) -> Draft | None:
    given = d.values(dim="0") if d.name == "stack" else None
    if not given or not is_simple(dim := given[0]) or not (renamed := d.renamed("cat")):
        return None
    tensors, t = d.tensor, _unused_name(d, "t")
    items = tensors.elements if isinstance(tensors, cst.List | cst.Tuple) else ()
    if items and not any(isinstance(item, cst.StarredElement) for item in items):
        raised = [built("{x}.unsqueeze({dim})", {"x": atom(e.value), "dim": dim}) for e in items]
        items = [item.with_changes(value=x) for item, x in zip(items, raised, strict=True)]
        tensors = tensors.with_changes(elements=items)
    else:
        template = f"[{t}.unsqueeze({{dim}}) for {t} in {{all}}]"
        tensors = built(template, {"dim": dim, "all": atom(tensors)})
    first, *others = renamed.node.args
    arguments = [first.with_changes(value=tensors), *others]
    return renamed._replace(node=renamed.node.with_changes(args=arguments))


# Those that change less come first.
REWRITES: tuple[Rewrite, ...] = (
    by_position,
    without_hints,
    synonym,
    as_tuple,
    converted,
    size_as_shape,
    like_as_new,
    as_method,
    as_function,
    chunk_as_sections,
    split_as_cuts,
    chunk_as_cuts,
    pad_in_a_batch,
    contiguous_first,
    as_subscript,
    with_its_axes,
    as_reshape,
    stack_as_cat,
)

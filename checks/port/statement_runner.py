"""Runs statements in a real framework, one JSON object a line. It needs only NumPy beside it.

Whatever is not layout is replaced by a stand-in, which notes the tensors that it is given and
returns new ones of the shape that the model had there. So a statement and its translation agree
only if they hand the same tensors to the same calls, as often and in the same order.
"""

import ast
import hashlib
import json
import math
import os
import sys
import types
import warnings

import numpy as np

from checks.dialects.worker import as_numpy, load

_DTYPES = {"mindspore": {"bool": "bool_"}}


class Run:
    def __init__(self, framework, request):
        self.module, self.maker, self.root = framework
        self.request, self.log, self.made = request, [], 0
        self.results = list(request.get("results", ()))  # of the stand-ins, in order

    def build(self, described):
        ((kind, content),) = [(k, v) for k, v in described.items() if k != "shape"][:1] or [(0, 0)]
        if "shape" in described:
            return self.tensor(described)
        if kind in ("tuple", "list"):
            return {"tuple": tuple, "list": list}[kind](map(self.build, content))
        if kind == "dict":
            return {key: self.build(item) for key, item in content.items()}
        if kind == "dtype":
            return getattr(self.module, _DTYPES.get(self.root, {}).get(content, content))
        if kind == "slice":
            return slice(*map(self.build, content))
        if kind == "size":
            return tuple(content)
        return {"value": content, "ellipsis": ..., "device": "cpu"}.get(kind, Opaque())

    def tensor(self, described):
        shape, self.made = described["shape"], self.made + 1
        values = described.get("values")
        if values is None or len(values) != math.prod(shape):
            most = self.request.get("most", 16_000_003) if "float" in described["dtype"] else 2
            values = (np.arange(math.prod(shape)) + 1009 * self.made) % most
        return self.maker(np.asarray(values).astype(described["dtype"]).reshape(shape))

    def is_tensor(self, value):
        return hasattr(value, "shape") and hasattr(value, "dtype")

    def digest(self, value):
        if self.is_tensor(value):
            array = as_numpy(value)
            content = hashlib.sha1(np.ascontiguousarray(array).tobytes()).hexdigest()[:12]
            return [list(array.shape), array.dtype.name, content]
        if isinstance(value, dict):
            value = list(value.values())
        if isinstance(value, list | tuple) or type(value).__name__ == "TensorShape":
            return list(map(self.digest, value))
        return value if type(value) in (int, float, bool, str) else None

    def holds_tensors(self, value):
        items = value if isinstance(value, list | tuple) else [value]
        return any(map(self.is_tensor, items))

    def stand_in(self, code, *args, **kwargs):
        self.log.append(self.digest([*args, *kwargs.values()]))
        if "results" in self.request:
            return self.build(self.results.pop(0))
        self.results.append(self.request["passed"].get(code, {"other": "None"}))
        return self.build(self.results[-1])

    def operator(self, code, compute, *operands):
        if any(map(self.is_tensor, operands)):
            return self.stand_in(code, *operands)
        return compute(*operands)

    def modules(self):
        """Under the names that the statement has for them. A translation names only its target."""
        imports = self.request["imports"] if self.root == "torch" else {}
        return {name: sys.modules.get(path) for name, path in imports.items() if "." not in name}

    def answer(self):
        scope = {self.root: self.module, "math": math, "_run": self, "_x": None}
        scope |= self.modules()
        for name, described in self.request["names"].items():
            *parents, last = name.split(".")
            owner = scope
            for parent in parents:
                if not isinstance(owner.get(parent), Opaque):
                    owner[parent] = Opaque()
                owner = vars(owner[parent])
            if not isinstance(owner.get(last), Opaque):
                owner[last] = self.build(described)
        *before, last = ast.parse(self.request["code"]).body
        if written := self.request["written"]:  # the tensor that the statement writes into
            before, last = [*before, last], ast.Expr(ast.Name(written))
        body = [*before, ast.Assign([ast.Name("_x", ast.Store())], last.value)]
        tree = _StandIns(self.request["callees"]).visit(ast.Module(body, []))
        exec(ast.unparse(ast.fix_missing_locations(tree)), scope)
        return {"log": self.log, "value": self.digest(scope["_x"]), "results": self.results}


class Opaque(types.SimpleNamespace):
    """A layer, a configuration or any other object."""

    def __getattr__(self, name):
        if name in ("shape", "dtype") or name.startswith("__"):
            raise AttributeError(name)
        return Opaque()

    def __getitem__(self, key):
        return Opaque()


def callee_of(node):
    """A dotted name, or else a method's name after a dot."""
    text = ast.unparse(node.func)
    if all(part.isidentifier() for part in text.split(".")):
        return text
    return f".{node.func.attr}" if isinstance(node.func, ast.Attribute) else text


class _StandIns(ast.NodeTransformer):
    def __init__(self, callees):
        self.callees = callees

    def visit_Call(self, node):
        code, callee = ast.Constant(ast.unparse(node)), callee_of(node)
        is_method = f".{getattr(node.func, 'attr', '')}" in self.callees
        if callee not in self.callees and not is_method:
            return self.generic_visit(node)
        if is_method:
            node.args.insert(0, node.func.value)
        node.func = ast.parse("_run.stand_in", mode="eval").body
        for keyword in node.keywords:
            if keyword.arg in ("device", "dtype"):  # they are the source framework's own
                keyword.value = ast.Constant(None)
        node.args = [
            ast.Constant(None)
            if ast.unparse(a).startswith("torch.")
            and not isinstance(a, ast.Call | ast.BinOp | ast.Subscript)
            else a
            for a in node.args
        ]
        self.generic_visit(node)
        node.args.insert(0, code)
        return node

    def _operator(self, node, fields):
        code, operands = ast.unparse(node), [self.visit(each) for each in fields.values()]
        names = [ast.Name(name) for name in fields]
        if isinstance(node, ast.Compare):
            plain = ast.Compare(names[0], node.ops, names[1:])
        else:
            plain = type(node)(op=node.op, **dict(zip(fields, names, strict=True)))
        compute = ast.parse(f"lambda {', '.join(fields)}: {ast.unparse(plain)}", mode="eval").body
        function = ast.parse("_run.operator", mode="eval").body
        return ast.Call(function, [ast.Constant(code), compute, *operands], [])

    def visit_BinOp(self, node):
        return self._operator(node, {"left": node.left, "right": node.right})

    def visit_UnaryOp(self, node):
        if isinstance(node.operand, ast.Constant):
            return node
        return self._operator(node, {"operand": node.operand})

    def visit_Compare(self, node):
        if len(node.ops) > 1 or isinstance(node.ops[0], ast.Is | ast.IsNot):
            return self.generic_visit(node)
        return self._operator(node, {"left": node.left, "right": node.comparators[0]})


def main(run=Run):
    replies = os.fdopen(os.dup(1), "w", buffering=1)  # frameworks print to standard output
    os.dup2(2, 1)
    warnings.simplefilter("ignore")
    framework = load(sys.argv[1])
    print(json.dumps({"version": str(framework[0].__version__)}), file=replies)
    for line in sys.stdin:
        try:
            reply = run(framework, json.loads(line)).answer()
        except Exception as error:
            reply = {"raises": type(error).__name__, "message": " ".join(str(error).split())[:200]}
        print(json.dumps(reply), file=replies)


if __name__ == "__main__":
    main()

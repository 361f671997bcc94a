"""What annotations, imports and well-known functions say about a value."""

import re
import sys
from collections.abc import Callable, Sequence

import libcst as cst

from restride._dialects import dialect_named
from restride._port.check import facts
from restride._port.check.calls import dotted
from restride._port.check.facts import NEW_TENSOR, NONE, UNKNOWN, Fact, item_of, join_all

# What these names mean in a file that does not bind them, as after `from common import *`.
USUAL_IMPORTS = {"torch": "torch", "nn": "torch.nn", "F": "torch.nn.functional", "np": "numpy"}
_NUMPY_PACKAGES = ("numpy", "scipy", "cv2", "skimage", "pandas", "PIL", "jax", "cupy", "sklearn")
_OTHER_FRAMEWORKS = ("paddle", "mindspore", "tensorflow")
# The modules of the standard library whose functions may hand back a tensor.
_PASS_VALUES_ON = ("copy", "functools", "itertools", "operator", "pickle", "random", "typing")
_TEXT_TYPES = ("str", "bytes", "Path", "PathLike", "Pattern")
_INDEX_NAME = re.compile(r"(^|_)(idxs|ids|indices|indexes|inds|mask|perm|permutation|order)$")
_TEXT_NAME = re.compile(
    r"(^|_)(s|str|string|text|line|name|filename|path|url|word|sentence|message|version|prefix"
    r"|suffix|pattern|sep|separator|delim|delimiter)s?$",
    re.IGNORECASE,
)


def is_named_as_index(node: cst.CSTNode) -> bool:
    return bool(_INDEX_NAME.search((dotted(node) or "").rpartition(".")[2]))


def is_named_as_text(node: cst.CSTNode | None) -> bool:
    return bool(node and _TEXT_NAME.search((dotted(node) or "").rpartition(".")[2]))


def of_annotation(node: cst.BaseExpression, resolve: Callable[[cst.BaseExpression], Fact]) -> Fact:
    """`resolve` gives the fact about a dotted name."""
    if isinstance(node, cst.SimpleString):
        try:
            return of_annotation(cst.parse_expression(str(node.evaluated_value)), resolve)
        except cst.ParserSyntaxError:
            return UNKNOWN
    if isinstance(node, cst.BinaryOperation):
        return join_all(of_annotation(side, resolve) for side in (node.left, node.right))
    base = node.value if isinstance(node, cst.Subscript) else node
    name = (dotted(base) or "").rpartition(".")[2]
    given = [e.slice for e in node.slice] if isinstance(node, cst.Subscript) else []
    inner = [
        of_annotation(entry.value, resolve)
        for entry in given
        if isinstance(entry, cst.Index) and not isinstance(entry.value, cst.Ellipsis)
    ]
    if name in ("Optional", "Union"):
        return join_all(inner)
    if name.lower() in facts.SEQUENCES:
        return Fact(name.lower(), join_all(inner))
    if name in ("int", "None") or name in _TEXT_TYPES:
        return {"int": facts.INT, "None": NONE}.get(name, facts.TEXT)
    origin = resolve(base) if name else UNKNOWN
    package = str(origin.value).partition(".")[0] if origin.kind == "module" else "torch"
    if package in (*_NUMPY_PACKAGES, *_OTHER_FRAMEWORKS):
        return facts.NUMPY
    if package == "torch" and name.endswith(("Tensor", "Parameter")):
        return facts.TENSOR
    return Fact("tuple", facts.INT) if (package, name) == ("torch", "Size") else UNKNOWN


def of_builtin(name: str, arguments: Sequence[Fact]) -> Fact:
    first = arguments[0] if arguments else UNKNOWN
    if name in ("list", "sorted", "reversed", "tuple"):
        return Fact("tuple" if name == "tuple" else "list", item_of(first))
    if name in ("min", "max", "sum", "abs"):
        return facts.OPERAND
    return {
        **dict.fromkeys(("int", "len", "round"), facts.INT),
        **dict.fromkeys(("str", "repr", "input", "open", "bytes"), facts.TEXT),
        **dict.fromkeys(("super", "dict", "set", "slice"), facts.FOREIGN),
        "range": Fact("list", facts.INT),
    }.get(name, UNKNOWN)


def of_function(path: str, node: cst.Call, arguments: Sequence[Fact]) -> Fact:
    """The result of an imported function that is not layout."""
    package, (module, _, name) = path.partition(".")[0], path.rpartition(".")
    if package in (*_NUMPY_PACKAGES, *_OTHER_FRAMEWORKS):
        return facts.NUMPY
    if package == "math":
        return facts.INT
    if package in sys.stdlib_module_names and package not in _PASS_VALUES_ON:
        return facts.TEXT
    if path == "torch.Size":
        return Fact("tuple", facts.INT)
    if name in ("Parameter", "Buffer") and package == "torch":
        return NEW_TENSOR
    if module == "torch.nn" and not name.endswith(("List", "Dict", "Sequential", "Identity")):
        return Fact("callable", facts.TENSOR)
    if module not in ("torch", "torch.nn.functional") or name in ("load", "compile", "device"):
        return UNKNOWN
    given = node.args[0].value if node.args else None
    is_empty = (isinstance(given, cst.List) and not given.elements) or (
        len(node.args) == 1 and isinstance(given, cst.Integer) and given.value == "0"
    )
    is_new = name not in ("from_numpy", "as_tensor", "meshgrid", "dropout")
    fact = NEW_TENSOR if is_new else facts.TENSOR
    return fact._replace(dtype=dtype_among(arguments), may_be_empty=is_empty)


def dtype_among(arguments: Sequence[Fact]) -> str:
    names = dialect_named("torch").dtype_names
    return next((names[f.value] for f in arguments if f.kind == "module" and f.value in names), "")

"""A call in source code as a template: its literals as written, and a hole for everything else."""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import libcst as cst

from restride._dialects import dialect_named
from restride._dialects.table import Api
from restride._port.check.facts import TENSOR, Fact

# Entries of torch's dialect that say nothing about where elements are.
_NOT_LAYOUT = """
    to type data dtype device shape ndim itemsize nbytes element_size is_floating_point
    is_complex cfloat cdouble char __reversed__
"""
# Keywords of a constructor that do not bear on its shape.
_SETTINGS = ("dtype", "device", "requires_grad", "pin_memory")
_WORDS = ("None", "True", "False")
_MODULE = cst.Module([])


@functools.cache
def layout_apis() -> dict[str, Api]:
    """Of the constructors, those that take only a shape."""

    def counts(name: str, api: Api) -> bool:
        if api.role == "factory":
            return "zeros" in name or "ones" in name
        return (api.is_layout or name == "einsum") and name not in _NOT_LAYOUT.split()

    apis = dialect_named("torch").apis.items()
    return {path: api for path, api in apis if counts(path.rpartition(".")[2], api)}


def role_of(api: Api) -> str:
    """How it is written: as a function, a method, a property or a layer."""
    if api.role != "factory":
        return api.role
    return "method" if ".Tensor." in api.path else "function"


class Call(NamedTuple):
    """Calls with equal templates get the same verdict. Hole number i is the variable `v{i}`."""

    path: str  # in torch's dialect
    arguments: tuple[str, ...]  # a method's tensor or a layer's input comes first
    facts: tuple[Fact, ...]  # about each hole
    pieces: int | None = None  # how many names the result is unpacked into

    @property
    def api(self) -> Api:
        return layout_apis()[self.path]

    @property
    def name(self) -> str:
        return self.path.rpartition(".")[2]

    @property
    def code(self) -> str:
        first, rest = "".join(self.arguments[:1]), ", ".join(self.arguments[1:])
        if self.name == "__getitem__":
            return f"{first}[{rest}]"
        return {
            "function": f"{self.path}({', '.join(self.arguments)})",
            "method": f"{first}.{self.name}({rest})",
            "property": f"{first}.{self.name}",
            "layer": f"{self.path}({rest})({first})",
        }[role_of(self.api)]

    def general(self) -> "Call":
        """Without what is known of ordinary ranks and of strides. Few such calls are distinct,
        and if this one ports, then so does every call that it stands for."""

        def plain(fact: Fact) -> Fact:
            if fact.kind not in ("tensor", "unknown", "operand"):
                return fact
            rank = None if fact.rank in range(1, 6) else fact.rank
            return fact._replace(rank=rank, least_rank=0, is_dense=False, is_new=False)

        return self._replace(facts=tuple(map(plain, self.facts)))


class Site(NamedTuple):
    node: cst.BaseExpression
    call: Call
    holes: Sequence[cst.BaseExpression | None]  # a layer's input is not in the source
    owner: Fact  # about the value whose method it is


def code_of(node: cst.CSTNode) -> str:
    return _MODULE.code_for_node(node)


def dotted(node: cst.CSTNode) -> str | None:
    """The text of a name, or of a chain of attributes on one."""
    if isinstance(node, cst.Attribute):
        return (owner := dotted(node.value)) and f"{owner}.{node.attr.value}"
    return node.value if isinstance(node, cst.Name) else None


def _negated(node: cst.CSTNode) -> cst.BaseExpression | None:
    if isinstance(node, cst.UnaryOperation) and isinstance(node.operator, cst.Minus):
        return node.expression
    return None


def literal(node: cst.CSTNode) -> str | None:
    """The plain text of a number, a string, None, a truth value or an ellipsis."""
    if isinstance(node, cst.Integer | cst.Float | cst.SimpleString):
        return node.value if isinstance(node, cst.Float) else repr(node.evaluated_value)
    if isinstance(node, cst.Name) and node.value in _WORDS:
        return node.value
    if isinstance(number := _negated(node), cst.Integer | cst.Float):
        return f"-{literal(number)}"
    return "..." if isinstance(node, cst.Ellipsis) else None


class Template:
    """Builds a `Call`. `fact_of` tells what is known about an expression."""

    def __init__(self, fact_of: Callable[[cst.BaseExpression], Fact]) -> None:
        self._fact_of = fact_of
        self.holes: list[cst.BaseExpression | None] = []
        self._facts: list[Fact] = []
        self._numbers: dict[str, int] = {}  # a name that is used twice is one hole

    def hole(self, node: cst.BaseExpression | None, fact: Fact = TENSOR) -> str:
        name = dotted(node) if node else None
        number = self._numbers.setdefault(name, len(self.holes)) if name else len(self.holes)
        if number == len(self.holes):
            self.holes.append(node)
            self._facts.append(fact)
        return f"v{number}"

    def value(self, node: cst.BaseExpression) -> str:
        if (text := literal(node)) is not None:
            return text
        if isinstance(node, cst.Tuple | cst.List):
            items = [
                "*" * isinstance(item, cst.StarredElement) + self.value(item.value)
                for item in node.elements
            ]
            inner = ", ".join(items)
            return f"[{inner}]" if type(node) is cst.List else f"({inner}{',' * (len(items) == 1)})"
        if (number := _negated(node)) and self._fact_of(number).kind == "int":
            return f"-{self.value(number)}"
        fact = self._fact_of(node)
        if fact.kind == "module" and fact.value in dialect_named("torch").paths:
            return str(fact.value)
        return self.hole(node, fact)

    def arguments(self, node: cst.Call, api: Api) -> list[str]:
        return [
            (f"{a.keyword.value}=" if a.keyword else a.star) + self.value(a.value)
            for a in node.args
            if not (api.role == "factory" and a.keyword and a.keyword.value in _SETTINGS)
        ]

    def key(self, node: cst.Subscript) -> str:
        entries = []
        for element in node.slice:
            if isinstance(entry := element.slice, cst.Slice):
                parts = [self.value(p) if p else "" for p in (entry.lower, entry.upper, entry.step)]
                entries.append(":".join(parts if entry.step else parts[:2]))
            elif isinstance(entry, cst.Index):
                entries.append((entry.star or "") + self.value(entry.value))
        is_tuple = len(entries) == 1 and isinstance(node.slice[0].comma, cst.Comma)
        return ", ".join(entries) + "," * is_tuple

    def call(self, path: str, arguments: Sequence[str], pieces: int | None) -> Call:
        return Call(path, tuple(arguments), tuple(self._facts), pieces)

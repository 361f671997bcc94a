"""Takes a call's syntax tree apart and builds a changed one, keeping its spacing and comments."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import libcst as cst
from libcst.helpers import parse_template_expression

from restride._port.check.calls import Call, code_of, dotted, layout_apis, literal, role_of
from restride._port.check.expressions import parts_of

_ATOMS = (cst.Name, cst.Attribute, cst.Call, cst.Subscript, cst.Integer, cst.List, cst.ListComp)
_SIMPLE = (
    cst.BinaryOperation,
    cst.UnaryOperation,
    cst.Subscript,
    cst.Attribute,
    cst.Name,
    cst.List,
    cst.Tuple,
)


class Draft(NamedTuple):
    """A call on its way to a fix. Each rewrite takes one and gives another."""

    node: Any
    path: str  # the API that the node calls; "" once it is no longer one plain call
    call: Call  # as it was before any rewrite
    torch: str | None  # the name under which the file imports torch

    @property
    def pieces(self) -> int | None:
        return self.call.pieces

    @property
    def name(self) -> str:
        return self.path.rpartition(".")[2]

    @property
    def role(self) -> str:
        return role_of(layout_apis()[self.path])

    @property
    def tensor(self) -> Any:
        """The first operand, or None if it is not given by position."""
        if self.role == "method" and isinstance(self.node, cst.Call):
            return self.node.func.value  # type: ignore[attr-defined]
        if not isinstance(self.node, cst.Call):
            return self.node.value
        has_operand = self.role == "function" and self.name not in ("zeros", "ones")
        first = self.node.args[0] if self.node.args and has_operand else None
        return first.value if first and not first.keyword and not first.star else None

    @property
    def arguments(self) -> list[cst.Arg]:
        """Those after the first operand."""
        given = list(self.node.args) if isinstance(self.node, cst.Call) else []
        return given[1:] if self.role == "function" and self.tensor else given

    def values(self, *names: str, **defaults: str) -> list[Any] | None:
        """The expressions for these parameters, if the call gives no other."""
        every = [*names, *defaults]
        if self.tensor is None or any(argument.star for argument in self.arguments):
            return None
        given = {
            argument.keyword.value
            if argument.keyword
            else "".join(every[i : i + 1]): argument.value
            for i, argument in enumerate(self.arguments)
        }
        given = {name: cst.parse_expression(code) for name, code in defaults.items()} | given
        return [given[name] for name in every] if given.keys() == set(every) else None

    def with_arguments(self, arguments: Sequence[cst.Arg]) -> "Draft":
        first = list(self.node.args[: len(self.node.args) - len(self.arguments)])
        return self._replace(node=with_args(self.node, [*first, *arguments]))

    def with_first(self, value: cst.BaseExpression) -> "Draft":
        """With another first argument after the operand, given by position."""
        first, *others = self.arguments
        return self.with_arguments([unnamed(first).with_changes(value=value), *others])

    def renamed(self, name: str) -> "Draft | None":
        path = f"{self.path.rpartition('.')[0]}.{name}"
        if path not in layout_apis() or not isinstance(self.node.func, cst.Attribute):
            return None
        function = self.node.func.with_changes(attr=cst.Name(name))
        return self._replace(node=self.node.with_changes(func=function), path=path)

    def became(self, template: str, **parts: Any) -> "Draft":
        return self._replace(node=built(template, parts), path="")


def built(template: str, parts: Mapping[str, Any]) -> cst.BaseExpression:
    used = {name: node for name, node in parts.items() if f"{{{name}}}" in template}
    return parse_template_expression(template, **used)


def with_args(call: Any, arguments: Sequence[cst.Arg]) -> Any:
    """The new last argument ends as the old one did, with its comma and its line break."""
    arguments = list(arguments)
    if arguments and call.args:
        for i, argument in enumerate(arguments[:-1]):
            if not isinstance(argument.comma, cst.Comma):
                arguments[i] = argument.with_changes(whitespace_after_arg=cst.SimpleWhitespace(""))
        end = call.args[-1]
        arguments[-1] = arguments[-1].with_changes(
            comma=end.comma, whitespace_after_arg=end.whitespace_after_arg
        )
    return call.with_changes(args=arguments)


def unnamed(argument: cst.Arg) -> cst.Arg:
    return argument.with_changes(keyword=None, equal=cst.MaybeSentinel.DEFAULT)


def atom(node: Any) -> Any:
    """In brackets, unless it can stand before a dot or beside an operator without them."""
    if node.lpar or (isinstance(node, _ATOMS) and "\n" not in code_of(node)):
        return node
    return node.with_changes(lpar=[cst.LeftParen()], rpar=[cst.RightParen()])


def is_simple(node: cst.CSTNode) -> bool:
    """Whether it can be evaluated twice, or at another moment: names, and arithmetic on them."""
    if isinstance(node, cst.Call):
        is_size = isinstance(node.func, cst.Attribute) and node.func.attr.value == "size"
        if not is_size and dotted(node.func) != "len":
            return False
    elif isinstance(node, cst.BaseExpression) and not isinstance(node, _SIMPLE):
        return literal(node) is not None
    return all(map(is_simple, parts_of(node)))


def integer(node: cst.CSTNode) -> int | None:
    text = literal(node) or ""
    return int(text) if text.lstrip("-").isdecimal() else None

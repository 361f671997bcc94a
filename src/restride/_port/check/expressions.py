"""Finds the layout calls in expressions, and what is known about their arguments."""

import dataclasses
import functools
from collections.abc import Iterator, MutableMapping
from typing import Any

import libcst as cst
import numpy as np

from restride._dialects.table import Api
from restride._port.check import facts, names
from restride._port.check.calls import Site, Template, dotted, layout_apis, literal, role_of
from restride._port.check.facts import (
    INT,
    MAYBE_TENSORS,
    SEQUENCES,
    TENSOR,
    UNKNOWN,
    Fact,
    item_of,
    join,
    join_all,
    widened,
)
from restride._port.check.samples import numpy_takes, result_of

_PUNCTUATION = ("lpar", "rpar", "lbracket", "rbracket", "lbrace", "rbrace", "comma", "semicolon")
_TEXT_METHODS = frozenset(dir(str)) - {"split", "index", "count", "encode"}
# No one calls a method of these names on anything but a tensor.
_TENSOR_METHODS = ("permute", "unsqueeze", "contiguous", "detach", "cuda", "float", "dim", "numel")


@functools.cache
def _fields(kind: Any) -> list[str]:
    fields = [field.name for field in dataclasses.fields(kind)]
    return [
        f for f in fields if f not in _PUNCTUATION and "whitespace" not in f and "lines" not in f
    ]


def parts_of(node: cst.CSTNode) -> Iterator[cst.CSTNode]:
    """Its children but for punctuation. LibCST's own `children` is many times slower."""
    for name in _fields(type(node)):
        value = getattr(node, name)
        if isinstance(value, tuple | list):
            yield from value
        elif value is not None and not isinstance(value, str | cst.MaybeSentinel | int):
            yield value


class Expressions:
    def __init__(self) -> None:
        self.scope: dict[str, Fact] = {}
        self.members: MutableMapping[str, Fact] = {}  # of `self`
        self.sites: dict[cst.CSTNode, Site] = {}
        self.packages: set[str] = set()  # that the module imports
        self._known: dict[cst.CSTNode, Fact] = {}

    def value(self, node: cst.BaseExpression, pieces: int | None = None) -> Fact:
        """`pieces` is the number of names that it is unpacked into."""
        if isinstance(node, cst.Call):
            fact = self._call(node, pieces)
        elif (text := literal(node)) is not None:
            fact = Fact("constant", text)
        else:
            fact = getattr(self, f"_{type(node).__name__}", self._other)(node)
        self._known[node] = fact
        return fact

    def visit(self, node: cst.CSTNode) -> None:
        if isinstance(node, cst.BaseExpression):
            self.value(node)
        else:
            self._other(node)

    def bind(self, target: cst.BaseExpression, fact: Fact) -> None:
        if isinstance(target, cst.Name):
            self.scope[target.value] = fact
        elif isinstance(target, cst.Tuple | cst.List):
            for element in target.elements:
                is_rest = isinstance(element, cst.StarredElement)
                self.bind(element.value, Fact("list", item_of(fact)) if is_rest else item_of(fact))
        elif isinstance(target, cst.Attribute) and dotted(target.value) == "self":
            self.set_member(target.attr.value, fact)
        else:  # as x[i] = ..., which is a write and not a layout call
            self._other(target)

    def set_member(self, name: str, fact: Fact) -> None:
        """Other code may set it too, so its value and its rank are not relied on."""
        if fact != facts.NONE:
            fact = widened(fact)._replace(rank=None, least_rank=0)
            self.members[name] = join(self.members.get(name, fact), fact)

    def learn(self, node: cst.BaseExpression, **known: Any) -> None:
        """The way in which a variable is used shows more about it."""
        if isinstance(node, cst.Name) and self._Name(node).kind in MAYBE_TENSORS:
            self.scope[node.value] = self._Name(node)._replace(**known)

    def _other(self, node: cst.CSTNode) -> Fact:
        for part in parts_of(node):
            self.visit(part)
        if isinstance(node, cst.FormattedString | cst.ConcatenatedString):
            return facts.TEXT
        return facts.FOREIGN if isinstance(node, cst.Dict | cst.Set) else UNKNOWN

    def _Name(self, node: cst.Name) -> Fact:
        if node.value not in self.scope and node.value in names.USUAL_IMPORTS:
            return Fact("module", names.USUAL_IMPORTS[node.value])
        return self.scope.get(node.value, UNKNOWN)

    def _Attribute(self, node: cst.Attribute) -> Fact:
        owner, name = self.value(node.value), node.attr.value
        if owner.kind == "module":
            return Fact("module", f"{owner.value}.{name}")
        if dotted(node.value) == "self":
            return self.members.get(name, UNKNOWN)
        if name in ("shape", "ndim"):
            return Fact("tuple", INT, owner.rank) if name == "shape" else INT
        if owner.kind == "numpy" or (owner.kind == "tensor" and name in ("data", "grad")):
            return owner
        api = layout_apis().get(f"torch.Tensor.{name}")
        # Settings have names such as H and T too.
        is_likely = owner.kind == "tensor" or (owner.kind in MAYBE_TENSORS and len(name) > 1)
        if api and api.role == "property" and is_likely:
            template = self._template()
            return self._site(node, template, api.path, [template.hole(node.value, owner)], owner)
        return UNKNOWN

    def _Subscript(self, node: cst.Subscript) -> Fact:
        self._expect_shape(node.value)
        owner = widened(self.value(node.value))
        entries = [element.slice for element in node.slice]
        for entry in entries:
            self._other(entry)
        is_slice = len(entries) == 1 and isinstance(entries[0], cst.Slice)
        if owner.kind in SEQUENCES:
            return owner._replace(rank=None) if is_slice else item_of(owner)
        if owner.kind not in MAYBE_TENSORS:
            return owner if owner.kind in ("numpy", "text") else UNKNOWN
        given = [entry.value for entry in entries if isinstance(entry, cst.Index)]
        for value in given:
            if self._known[value] == UNKNOWN and names.is_named_as_index(value):
                self._known[value] = facts.INDEX
        kinds = {widened(self._known[value]).kind for value in given}
        could_be_list = len(entries) == 1 and not kinds & {"tensor", "list"}
        if kinds & {"text", "tuple", "foreign"} or (could_be_list and owner.kind != "tensor"):
            return Fact("tensor") if owner.kind == "tensor" else UNKNOWN
        template = self._template()
        arguments = [template.hole(node.value, owner), template.key(node)]
        return self._site(node, template, "torch.Tensor.__getitem__", arguments, owner)

    def _call(self, node: cst.Call, pieces: int | None) -> Fact:
        function = node.func
        owner = self.value(function.value) if isinstance(function, cst.Attribute) else UNKNOWN
        if not isinstance(function, cst.Attribute):
            callee = self.value(function)
        elif owner.kind == "module":
            callee = Fact("module", f"{owner.value}.{function.attr.value}")
        else:
            is_own = dotted(function.value) == "self"
            callee = self.members.get(function.attr.value, UNKNOWN) if is_own else UNKNOWN
        name = function.attr.value if isinstance(function, cst.Attribute) else ""
        path = callee.value if callee.kind == "module" else f"torch.Tensor.{name}"
        api = layout_apis().get(path)
        for argument in node.args:
            if argument.star or api:
                self._expect_shape(argument.value)
        arguments = [self.value(argument.value) for argument in node.args]
        if callee.kind == "callable":
            return Fact._make(callee.value)
        if callee.kind == "module":
            if api and api.role == "function" and node.args and _starts_with_tensor(api):
                self.learn(node.args[0].value, kind="tensor")
            if not api or path.startswith("torch.Tensor."):
                return names.of_function(path, node, arguments)
            template = self._template()
            first = [template.hole(None)] if api.role == "layer" else []
            given = [*first, *template.arguments(node, api)]
            result = self._site(node, template, path, given, TENSOR, pieces)
            is_made = first or api.role == "factory"
            return names.of_function(path, node, arguments) if is_made else result
        if not isinstance(function, cst.Attribute):
            is_builtin = isinstance(function, cst.Name) and function.value not in self.scope
            return names.of_builtin(str(dotted(function)), arguments) if is_builtin else UNKNOWN
        if owner.kind in MAYBE_TENSORS and (name in _TENSOR_METHODS or (pieces and name == "size")):
            self.learn(function.value, kind="tensor")
            owner = owner._replace(kind="tensor")
        if api and role_of(api) == "method" and owner.kind in MAYBE_TENSORS:
            if isinstance(function.value, cst.Name):  # which its arguments may have shown more of
                owner = self.value(function.value)
            template = self._template()
            given = [template.hole(function.value, owner), *template.arguments(node, api)]
            result = self._site(node, template, path, given, owner, pieces)
            return facts.NEW_TENSOR if api.role == "factory" else result
        if dotted(function) == "self.register_buffer" and arguments[1:]:
            self.set_member(str(arguments[0].value).strip("'"), arguments[1])
        return _of_method(widened(owner), name, arguments)

    def _expect_shape(self, node: cst.BaseExpression) -> None:
        """Other things have a `size()` too, but theirs is not used as a sequence."""
        function = node.func if isinstance(node, cst.Call) else None
        if isinstance(function, cst.Attribute) and function.attr.value == "size":
            self.learn(function.value, kind="tensor")

    def _template(self) -> Template:
        return Template(self._known.__getitem__)

    def _site(
        self,
        node: cst.BaseExpression,
        template: Template,
        path: str,
        arguments: list[str],
        owner: Fact,
        pieces: int | None = None,
    ) -> Fact:
        call = template.call(path, arguments, pieces)
        self.sites[node] = Site(node, call, template.holes, owner)
        result = result_of(call)
        name = call.name
        if owner.kind == "tensor" or not (hasattr(np.ndarray, name) or hasattr(str, name)):
            return result
        if result.kind == "tensor" and "numpy" in self.packages and not numpy_takes(call.general()):
            return result
        if result.kind == "tensor":  # or an array of NumPy's, which has the same rank
            return result._replace(kind="unknown")
        return result if name == "size" else UNKNOWN

    def _Tuple(self, node: cst.Tuple | cst.List) -> Fact:
        items, is_open = [], False
        for element in node.elements:
            is_spread = isinstance(element, cst.StarredElement)
            if is_spread:
                self._expect_shape(element.value)
            fact = self.value(element.value)
            items.append(item_of(fact) if is_spread else fact)
            is_open |= is_spread
        if isinstance(node, cst.List):  # which may grow
            return Fact("list", widened(join_all(items)))
        if not is_open and all(f.kind == "constant" and widened(f) == INT for f in items):
            return Fact("constant", repr(tuple([int(fact.value) for fact in items])))
        return Fact("tuple", widened(join_all(items)), None if is_open else len(items))

    _List = _Tuple

    def _BinaryOperation(self, node: cst.BinaryOperation) -> Fact:
        left, right = self.value(node.left), self.value(node.right)
        return facts.of_arithmetic(left, right, type(node.operator).__name__)

    def _UnaryOperation(self, node: cst.UnaryOperation) -> Fact:
        return facts.of_arithmetic(self.value(node.expression), INT, "")

    def _Comparison(self, node: cst.Comparison) -> Fact:
        sides = [node.left, *(target.comparator for target in node.comparisons)]
        kinds = [self.value(side).kind for side in sides]
        return facts.NEW_TENSOR._replace(dtype="bool") if "tensor" in kinds else UNKNOWN

    def _BooleanOperation(self, node: cst.BooleanOperation) -> Fact:
        return join(self.value(node.left), self.value(node.right))

    def _IfExp(self, node: cst.IfExp) -> Fact:
        self.value(node.test)
        return join(self.value(node.body), self.value(node.orelse))

    def _NamedExpr(self, node: cst.NamedExpr) -> Fact:
        self.bind(node.target, fact := self.value(node.value))
        return fact

    def _Lambda(self, node: cst.Lambda) -> Fact:
        outer = self.scope
        own = [part.name.value for part in parts_of(node.params) if isinstance(part, cst.Param)]
        self.scope = outer | dict.fromkeys(own, UNKNOWN)
        self.value(node.body)
        self.scope = outer
        return UNKNOWN

    def _ListComp(self, node: cst.BaseSimpleComp | cst.DictComp) -> Fact:
        outer, loop = self.scope, node.for_in
        self.scope = dict(outer)
        while True:
            self.bind_loop(loop.target, loop.iter)
            for condition in loop.ifs:
                self.value(condition.test)
            if loop.inner_for_in is None:
                break
            loop = loop.inner_for_in
        parts = [node.key, node.value] if isinstance(node, cst.DictComp) else [node.elt]
        item = widened([self.value(part) for part in parts][-1])
        self.scope = outer
        return Fact("list", item) if isinstance(node, cst.ListComp | cst.GeneratorExp) else UNKNOWN

    _GeneratorExp = _SetComp = _DictComp = _ListComp

    def bind_loop(self, target: cst.BaseExpression, source: cst.BaseExpression) -> None:
        self.bind(target, item_of(self.value(source)))
        counts = isinstance(source, cst.Call) and dotted(source.func) == "enumerate"
        if counts and isinstance(target, cst.Tuple) and target.elements:
            self.bind(target.elements[0].value, INT)


def _starts_with_tensor(api: Api) -> bool:
    return next(iter(api.overloads[0].signature.parameters)) in ("input", "tensor")


def _of_method(owner: Fact, name: str, arguments: list[Fact]) -> Fact:
    """The result of a method that is not layout."""
    if name == "numpy" or (owner.kind == "numpy" and name not in ("item", "tolist")):
        return facts.NUMPY
    if owner.kind == "text" or (owner.kind != "tensor" and name in _TEXT_METHODS):
        return facts.TEXT
    if name in ("item", "tolist"):
        return INT if name == "item" else Fact("list", UNKNOWN)
    if owner.kind != "tensor":
        return UNKNOWN
    if name in ("to", "type", "cpu", "cuda"):
        return owner._replace(dtype=names.dtype_among(arguments))
    return TENSOR if name.endswith("_") else facts.NEW_TENSOR

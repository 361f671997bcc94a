"""Follows a module's statements in order, keeping what is known about each variable."""

from collections import ChainMap
from collections.abc import Callable, MutableMapping
from functools import partial

import libcst as cst

from restride._port.check import facts, names
from restride._port.check.calls import dotted
from restride._port.check.expressions import Expressions, parts_of
from restride._port.check.facts import UNKNOWN, Fact, join, widened

_MAX_LOOP_DEPTH = 6  # a loop's body is read twice, so deeper loops forget instead


class Reader(Expressions):
    """After `read`, `sites` holds the module's layout calls."""

    def __init__(self) -> None:
        super().__init__()
        self.torch_names: dict[cst.CSTNode, str | None] = {}  # what `torch` is called at each site
        self._classes: dict[str, MutableMapping[str, Fact]] = {}
        self._later: dict[cst.CSTNode, Callable[[], None]] = {}
        self._depth = 0

    def read(self, body: cst.CSTNode) -> None:
        """Functions are read after the scope that holds them, so that they see all its names."""
        outer, self._later = self._later, {}
        before = len(self.sites)
        self._other(body)
        name = next((k for k, v in self.scope.items() if v == Fact("module", "torch")), None)
        self.torch_names |= dict.fromkeys(list(self.sites)[before:], name)
        scope, members = self.scope, self.members
        inherited = {
            key: fact if key.isupper() else widened(fact)._replace(rank=None, least_rank=0)
            for key, fact in scope.items()
        }
        for read_function in self._later.values():
            self.scope = dict(inherited)
            read_function()
        self.scope, self.members, self._later = scope, members, outer

    def visit(self, node: cst.CSTNode) -> None:
        getattr(self, f"_on_{type(node).__name__}", super().visit)(node)

    def _on_Import(self, node: cst.Import) -> None:
        for alias in node.names:
            package = alias.evaluated_name.partition(".")[0]
            path = alias.evaluated_name if alias.asname else package
            self.scope[alias.evaluated_alias or package] = Fact("module", path)
            self.packages.add(package)

    def _on_ImportFrom(self, node: cst.ImportFrom) -> None:
        module = "." * len(node.relative) + str(dotted(node.module) if node.module else "")
        self.packages.add(module.partition(".")[0])
        for alias in () if isinstance(node.names, cst.ImportStar) else node.names:
            path = f"{module}.{alias.evaluated_name}"
            self.scope[alias.evaluated_alias or alias.evaluated_name] = Fact("module", path)

    def _on_Assign(self, node: cst.Assign) -> None:
        target, pieces = node.targets[0].target, None
        if isinstance(target, cst.Tuple | cst.List):
            is_open = any(isinstance(element, cst.StarredElement) for element in target.elements)
            pieces = None if is_open else len(target.elements)
        fact = self.value(node.value, pieces)
        if pieces:
            self._learn_rank(node.value, pieces)
        for each in node.targets:
            self.bind(each.target, fact)
        given = node.value.elements if isinstance(node.value, cst.Tuple) else ()
        if isinstance(target, cst.Tuple) and len(given) == pieces:
            for name, element in zip(target.elements, given, strict=True):
                self.bind(name.value, self._known[element.value])

    def _learn_rank(self, value: cst.BaseExpression, rank: int) -> None:
        """From `b, c, h, w = x.shape`."""
        named = value.func if isinstance(value, cst.Call) and not value.args else value
        if isinstance(named, cst.Attribute) and named.attr.value in ("shape", "size"):
            self.learn(named.value, rank=rank, least_rank=rank)

    def _on_AnnAssign(self, node: cst.AnnAssign) -> None:
        fact = self.value(node.value) if node.value else UNKNOWN
        self.bind(node.target, self._annotated(node.annotation) if fact == UNKNOWN else fact)

    def _on_AugAssign(self, node: cst.AugAssign) -> None:
        operand = self.value(node.value)
        old = self.value(node.target) if dotted(node.target) else UNKNOWN
        sign = type(node.operator).__name__.removesuffix("Assign")
        in_place = old.kind == "tensor"
        self.bind(node.target, old if in_place else facts.of_arithmetic(old, operand, sign))

    def _on_AsName(self, node: cst.AsName) -> None:
        self.bind(node.name, UNKNOWN)

    def _on_MatchAs(self, node: cst.MatchAs | cst.MatchStar) -> None:
        self._other(node)
        if node.name:
            self.bind(node.name, UNKNOWN)

    _on_MatchStar = _on_MatchAs

    def _on_Del(self, node: cst.Del) -> None:
        self._other(node.target)

    def _on_If(self, node: cst.If) -> None:
        self.value(node.test)
        before = dict(self.scope)
        test = node.test
        if isinstance(test, cst.Call) and dotted(test.func) == "isinstance" and test.args[1:]:
            kind = names.of_annotation(test.args[1].value, self.value)
            if isinstance(subject := test.args[0].value, cst.Name) and kind != UNKNOWN:
                self.scope[subject.value] = kind
        self.visit(node.body)
        taken, self.scope = self.scope, before
        if node.orelse:
            self.visit(node.orelse)
        self._merge(taken)

    def _on_Try(self, node: cst.CSTNode) -> None:
        """Each part may or may not run."""
        for part in parts_of(node):
            before = dict(self.scope)
            self.visit(part)
            self._merge(before)

    _on_TryStar = _on_Match = _on_Try

    def _on_For(self, node: cst.For | cst.While) -> None:
        """The second reading knows what an earlier round may have changed."""
        self._depth += 1
        if self._depth > _MAX_LOOP_DEPTH:
            self.scope = {k: v for k, v in self.scope.items() if v.kind == "module"}
        for _ in range(1 if self._depth > _MAX_LOOP_DEPTH else 2):
            before = dict(self.scope)
            if isinstance(node, cst.For):
                self.bind_loop(node.target, node.iter)
            else:
                self.value(node.test)
            self.visit(node.body)
            self._merge(before)
        self._depth -= 1
        if node.orelse:
            self._on_Try(node.orelse)

    _on_While = _on_For

    def _merge(self, other: dict[str, Fact]) -> None:
        for name, fact in other.items():
            if (own := self.scope.setdefault(name, fact)) is not fact:
                # A loop may go on to lower a rank that differs here.
                joined = join(own, fact)
                self.scope[name] = (
                    joined._replace(least_rank=joined.rank or 0) if own != fact else own
                )

    def _annotated(self, annotation: cst.Annotation | None) -> Fact:
        fact = names.of_annotation(annotation.annotation, self.value) if annotation else UNKNOWN
        return UNKNOWN if fact == facts.NONE else fact

    def _on_FunctionDef(self, node: cst.FunctionDef) -> None:
        result = self._annotated(node.returns)
        is_property = any("property" in str(dotted(d.decorator)) for d in node.decorators)
        self.scope[node.name.value] = Fact("callable", result)
        if is_property:
            self.scope[node.name.value] = UNKNOWN
            self.set_member(node.name.value, result)
        self._later[node] = partial(self._read_function, node, self.members)

    def _read_function(self, node: cst.FunctionDef, members: MutableMapping[str, Fact]) -> None:
        self.members = members
        for parameter in parts_of(node.params):
            if isinstance(parameter, cst.Param):
                name = parameter.name.value
                default = widened(self.value(parameter.default)) if parameter.default else UNKNOWN
                fact = default if default == facts.TEXT else self._annotated(parameter.annotation)
                if parameter.star == "*":
                    fact = Fact("tuple", fact)
                is_object = name in ("self", "cls") or parameter.star == "**"
                self.scope[name] = facts.FOREIGN if is_object else fact
        given = node.params.params
        first = given[1] if node.name.value == "forward" and given[1:] else None
        if first and not first.annotation and not names.is_named_as_text(first.name):
            self.learn(first.name, kind="tensor")  # a module's input
        self.read(node.body)

    def _on_ClassDef(self, node: cst.ClassDef) -> None:
        scope, outer = self.scope, self.members
        bases = [self._classes.get(str(dotted(base.value)), {}) for base in node.bases]
        self.scope, self.members = dict(scope), ChainMap({}, *bases)
        self.visit(node.body)
        for name, fact in self.scope.items():
            if fact.kind == "callable" and fact is not scope.get(name):
                self.members[name] = fact
        self._classes[node.name.value] = self.members
        scope[node.name.value] = Fact("callable", UNKNOWN)
        self.scope, self.members = scope, outer

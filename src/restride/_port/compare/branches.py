"""Finding the lengths at which some code takes another branch.

The code is followed on shapes alone, and each comparison of numbers in it is recorded: those that
it writes out, and those within `min`, `max`, `%`, `//` and slices. Nothing is executed. What cannot
be followed, such as a layer, is taken to keep the shape of its input. The findings only choose
which shapes `compare` tries, so a mistake here cannot make two sides look different.
"""

import ast
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from restride._dialects import dialect_named
from restride._dialects.proxy import Proxy
from restride._dispatch.arrays import inspect_array, is_array
from restride._errors import Error, StepLimitError
from restride._frontend.expressions.interpret import Interpreter
from restride._frontend.shapes import add_input
from restride._graph.graph import Graph
from restride._libraries.numpy import NUMPY
from restride._plan.box import Shape
from restride._plan.limits import METER

# For each comparison, the sign of the difference between its two sides.
Signs = dict[Any, int]
_MATH = ("ceil", "floor", "sqrt", "isqrt", "prod", "log2")
_MAX_DEPTH = 3  # of calls of the code's own functions
_MAX_STEPS = 5000
_MAX_CHANGES = 4  # of one comparison, which a remainder may change for ever
_SCANNED = [*range(1, 17), *[round(16 * 1.6**i) for i in range(1, 24)]]  # up to about 800,000


class FunctionBody(NamedTuple):
    parameters: Sequence[str]
    body: Sequence[ast.stmt]
    # Gives a global, a default or a setting by its dotted name: numbers, a body, or None.
    lookup: Callable[[str], Any]


class _Patience:
    """A call that takes long to plan, such as a cut into very many pieces, is not followed."""

    steps = 0

    def spend(self, steps: int) -> None:
        self.steps += steps
        if self.steps > _MAX_STEPS:
            raise StepLimitError("the call is not followed")

    spend_on_table = spend


class _Recorder(Interpreter):
    def __init__(
        self, code: FunctionBody, names: Mapping[str, Any], dialect: str, signs: Signs, depth: int
    ) -> None:
        super().__init__(names, [dialect_named(dialect)])
        self.code, self.signs, self.depth = code, signs, depth
        self.returned: Any = None

    def record(self, key: Any, left: Any, right: Any) -> None:
        if isinstance(left, int | float) and isinstance(right, int | float):
            self.signs.setdefault(key, (left > right) - (left < right))

    def _global(self, name: str) -> Any:
        value = self.code.lookup(name)
        return super()._global(name) if value is None else value

    def _arithmetic(self, node: ast.expr, sign: ast.AST, *operands: Any) -> Any:
        if isinstance(sign, ast.cmpop | ast.Mod | ast.FloorDiv):
            self.record((id(node), type(sign)), *operands)
        return super()._arithmetic(node, sign, *operands)

    def _subscript(self, base: Any, key: Any, node: ast.expr) -> Any:
        entries = key if isinstance(key, tuple) else (key,)
        ends = [
            n for e in entries if isinstance(e, slice) for n in (e.start, e.stop) if type(n) is int
        ]
        for axis, length in enumerate(inspect_array(base).shape if is_array(base) else ()):
            for i, end in enumerate(ends):
                self.record((id(node), axis, i), length, abs(end))
        return super()._subscript(base, key, node)

    def _value(self, node: ast.expr) -> Any:
        match node:
            case ast.Attribute() if (found := self._setting(node)) is not None:
                return found
            case ast.BoolOp(_, parts):
                values = [self.attempt(part) for part in parts]
                return (all if isinstance(node.op, ast.And) else any)(v is True for v in values)
            case ast.Compare(left, signs, others) if len(signs) > 1:
                pairs = zip(signs, pairwise(map(self.value, [left, *others])), strict=True)
                return False not in [self._arithmetic(node, sign, *pair) for sign, pair in pairs]
            case ast.Call(ast.Attribute(ast.Name("math"), name), args) if name in _MATH:
                return getattr(math, name)(*self._items(args))
            case ast.Call(ast.Name("min" | "max"), [first, second]):
                self.record(id(node), self.value(first), self.value(second))
            case ast.Call(function, args) if isinstance(
                inner := self._setting(function), FunctionBody
            ):
                names = dict(zip(inner.parameters, self._items(args), strict=False))
                names |= {str(word.arg): self.value(word.value) for word in node.keywords}
                if self.depth < _MAX_DEPTH:
                    recorder = _Recorder(
                        inner, names, self.dialects[0].name, self.signs, self.depth + 1
                    )
                    recorder.block(inner.body)
                    return recorder.returned
        return super()._value(node)

    def _setting(self, node: ast.expr) -> Any:
        name = ast.unparse(node)
        is_dotted = all(part.isidentifier() for part in name.split("."))
        return (
            self.code.lookup(name)
            if is_dotted and name.partition(".")[0] not in self.names
            else None
        )

    def attempt(self, node: ast.expr) -> Any:
        """Its value. If that cannot be worked out, the first tensor within it stands in."""
        token = METER.set(_Patience())
        try:
            with suppress(Error):
                return self.value(node)
        finally:
            METER.reset(token)
        parts = [
            self.attempt(part) for part in ast.iter_child_nodes(node) if isinstance(part, ast.expr)
        ]
        return next(filter(is_array, parts), None)

    def block(self, statements: Sequence[ast.AST]) -> None:
        """Both arms of a branch are followed, and a loop is followed once."""
        for node in statements:
            if isinstance(node, ast.If | ast.While):
                is_taken, before = self.attempt(node.test) is True, self.names
                for body in (node.orelse, node.body) if is_taken else (node.body, node.orelse):
                    self.names = dict(before)
                    self.block(body)
            elif isinstance(node, ast.AugAssign):
                self._store([node.target], self.attempt(_combined(node)))
            elif isinstance(node, ast.Assert):
                self.attempt(node.test)
            elif value := getattr(node, "value", None):
                result = self.attempt(value)
                self.returned = result if isinstance(node, ast.Return) else self.returned
                self._store(getattr(node, "targets", [getattr(node, "target", None)]), result)
            elif not isinstance(node, ast.FunctionDef | ast.ClassDef):
                self.block(getattr(node, "body", ()))

    def _store(self, targets: Sequence[ast.expr | None], value: Any) -> None:
        for target in filter(None, targets):
            with suppress(Error, TypeError):
                self._assign(target, value)


def _combined(node: ast.AugAssign) -> ast.expr:
    """Kept on the node, since a comparison is known by its identity."""
    return vars(node).setdefault("combined", ast.BinOp(node.target, node.op, node.value))  # type: ignore[no-any-return]


def value_of(node: ast.AST, lookup: Callable[[str], Any]) -> Any:
    """Of a setting, if it is a number or a tuple."""
    recorder = _Recorder(FunctionBody((), (), lookup), {}, "numpy", {}, _MAX_DEPTH)
    value = recorder.attempt(node) if isinstance(node, ast.expr) else None
    return (
        value
        if isinstance(value, int | float | tuple | list) and not isinstance(value, FunctionBody)
        else None
    )


def signs_on(code: FunctionBody, dialect: str, shapes: Mapping[str, Shape]) -> Signs:
    graph = Graph(NUMPY, partial(Proxy, dialect=dialect_named(dialect)))
    names = list(shapes) if shapes.keys() <= set(code.parameters) else code.parameters
    signs: Signs = {}
    with suppress(Error, RecursionError):
        inputs = [graph.wrap(add_input(graph, s, np.dtype(np.float32))) for s in shapes.values()]
        _Recorder(code, dict(zip(names, inputs, strict=False)), dialect, signs, 0).block(code.body)
    return signs


def turning_lengths(signs_at: Callable[[int], Signs]) -> Iterator[int]:
    """The first length of one axis at which a comparison changes, for each change that is found."""
    seen: dict[int, Signs] = {}

    def at(length: int) -> Signs:
        if length not in seen:
            seen[length] = signs_at(length)
        return seen[length]

    changes: dict[Any, int] = {}
    for key in {key: None for length in _SCANNED for key in at(length)}:
        reached = [length for length in _SCANNED if key in at(length)]
        for low, high in pairwise(reached):
            before = at(low)[key]
            if at(high)[key] == before or changes.get(key, 0) >= _MAX_CHANGES:
                continue
            while high - low > 1:
                middle = (low + high) // 2
                low, high = (
                    (middle, high) if at(middle).get(key, before) == before else (low, middle)
                )
            changes[key] = changes.get(key, 0) + 1
            yield high

"""What is to be translated: its inputs, whose methods it uses, and its traces on sample shapes."""

import ast
import inspect
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import CodeType
from typing import Any, NamedTuple

import numpy as np

from restride._backends.interface import check_copyable
from restride._dialects import FRAMEWORKS, dialect_named
from restride._dialects.dtypes import DTYPES
from restride._errors import ArgumentError, ArgumentTypeError, Error, ExpressionError, TraceError
from restride._frontend.expressions import Expression
from restride._frontend.expressions.names import dialects_in, global_named
from restride._frontend.expressions.parse import names_in, parse
from restride._frontend.fingerprint import Spec
from restride._frontend.shapes import dialects_of, read_dtypes
from restride._ops.arguments import is_sequence, shown
from restride._port.loading import with_stand_ins
from restride._port.patterns import Pattern, read_pattern
from restride._port.translate.running import Run, Sample, run_expression, run_function
from restride._port.translate.samples import Shapes, search_any, search_free
from restride._support.pytree import leaves
from restride._support.user_text import check_names

Patterns = dict[str, Pattern | list[Pattern]]
_JOIN = re.compile("cat|concatenate|.*(stack|concat)", re.IGNORECASE)
_MAX_PIECES = 500  # in a sample that is searched for


class Case(NamedTuple):
    sample: Sample
    run: Run


class Source:
    def __init__(
        self,
        call: str | Callable[..., Any],
        shapes: Mapping[str, Any] | None,
        dtypes: Mapping[str, Any] | None,
    ) -> None:
        shapes = {} if shapes is None else shapes
        check_names(shapes, "shapes")
        self.call, self.name = call, "translated"
        self.patterns: Patterns = {name: _patterns_of(name, s) for name, s in shapes.items()}
        self.sequences: set[str] = set()  # inputs without a shape that are taken to be lists
        self.dialects: Sequence[str | None] = [None]  # whose methods it may use, likeliest first
        if isinstance(call, str):
            self._read_expression(call)
        elif callable(call):
            self._read_function(call)
        else:
            raise ArgumentTypeError(f"expected an expression or a function, not {shown(call)}")
        if not self.inputs:
            raise ArgumentError("the call has no input array")
        self.dtypes = read_dtypes(dtypes, [*self.inputs, *shapes])
        for dtype in self.dtypes.values():
            check_copyable(dtype)

    def _read_expression(self, text: str) -> None:
        statements = parse(text)
        nodes = [node for statement in statements for node in ast.walk(statement)]
        binders = [node for node in nodes if isinstance(node, ast.comprehension | ast.NamedExpr)]
        local = {name for binder in binders for name in _names_in(binder.target)}
        calls = [node for node in nodes if isinstance(node, ast.Call)]
        called = {call.func.id for call in calls if isinstance(call.func, ast.Name)}
        self.inputs: list[str] = []
        for statement in statements:
            for name in _names_in(statement.value):
                is_input = name in self.patterns or not (name in called or _is_global(name))
                if is_input and name not in (*local, *self.inputs):
                    self.inputs.append(name)
            local.update(*map(_names_in, getattr(statement, "targets", ())))
        if self.patterns and (missing := [n for n in self.inputs if n not in self.patterns]):
            raise ArgumentError(f"{missing[0]} has no shape; give every input's, or none")
        self.patterns = {name: self.patterns[name] for name in self.inputs if self.patterns}
        for call in calls:
            callee = call.func.func if isinstance(call.func, ast.Call) else call.func
            first = [*call.args, *[word.value for word in call.keywords]][:1]
            name = getattr(callee, "attr", getattr(callee, "id", ""))
            if _JOIN.fullmatch(name) and name.lower() != "unstack" and not self.patterns:
                self.sequences |= {n.id for n in first if isinstance(n, ast.Name)} & {*self.inputs}
        others = names_in(statements) - {*self.inputs}
        has_methods = any(isinstance(node, ast.Attribute | ast.Subscript) for node in nodes)
        if has_methods and not dialects_in(others):
            self.dialects = FRAMEWORKS
        self._numbers = _numbers_in(nodes)

    def _read_function(self, function: Callable[..., Any]) -> None:
        self.call, self.dialects = with_stand_ins(function), dialects_of(function)
        named = getattr(function, "forward", function)
        name = getattr(named, "__name__", "")
        self.name = name if name.isidentifier() else self.name
        try:
            parameters = inspect.signature(named).parameters
        except ValueError:
            raise ArgumentTypeError(f"{shown(function)} has no signature; wrap it") from None
        self.inputs = [*self.patterns]
        if self.patterns.keys() <= parameters.keys():
            self.inputs = [name for name in parameters if name in self.patterns]
        if not self.inputs:
            wanted = " ".join(f"{n}=..." for n, p in parameters.items() if p.default is p.empty)
            raise ArgumentError(f"a function is traced on shapes; give {wanted or 'them'}")
        code = getattr(inspect.unwrap(named), "__code__", None)
        values = [p.default for p in parameters.values()] + list(_constants_in(code))
        values += [*getattr(function, "__dict__", {}).values()]
        if inspect.isfunction(named):
            found = inspect.getclosurevars(named)
            values += [*found.nonlocals.values(), *found.globals.values()]
        lists = [value if isinstance(value, tuple | list) else [value] for value in values]
        self._numbers = [[n for n in each[:16] if type(n) is int] for each in lists]

    @property
    def is_fixed(self) -> bool:
        """Whether every length of every input is given."""
        return bool(self.patterns) and not any(isinstance(n, str) for n in leaves(self.patterns))

    @property
    def refusal(self) -> type[Exception]:
        """What it raises on inputs that it does not take. A function may raise anything."""
        return Error if isinstance(self.call, str) else Exception

    def runner(self, dialect: str | None) -> Callable[[Sample], Run]:
        call = self.call
        if isinstance(call, str):
            expression = Expression(call, dialect, self.inputs)
            return lambda sample: run_expression(expression, sample)
        return lambda sample: run_function(call, dialect, sample)

    def cases(self, dialect: str | None) -> list[Case]:
        """The given shapes, or else samples of those that the code accepts."""
        run = self.runner(dialect)
        if self.is_fixed:
            sample = self._sample(self.patterns)  # type: ignore[arg-type]
            return [Case(sample, run(sample))]
        cases: list[Case] = []
        refusals: list[Exception] = []

        def accepts(shapes: Shapes) -> bool:
            sample = self._sample(shapes)
            try:
                result = run(sample)
            except self.refusal as refusal:
                refusals.append(refusal)
                return False
            if any(len(call.results) > _MAX_PIECES for call in result.graph.calls):
                return False
            cases.append(Case(sample, result))
            return True

        numbers = [each for each in self._numbers if each]
        if self.patterns:
            search_free(self.patterns, numbers, accepts)
        else:
            search_any(self.inputs, self.sequences, numbers, accepts)
        if not cases:
            raise self._nothing_fits(refusals)
        return cases

    def _sample(self, shapes: Shapes) -> Sample:
        def kind(shape: Any, dtype: np.dtype[Any]) -> Any:
            return (
                [Spec(s, dtype) for s in shape] if isinstance(shape, list) else Spec(shape, dtype)
            )

        usual = DTYPES["float32"]
        return {name: kind(shapes[name], self.dtypes.get(name, usual)) for name in self.inputs}

    def _nothing_fits(self, refusals: Sequence[Exception]) -> Exception:
        """A fault that no shape could mend is raised as it is."""
        for kinds in (TraceError, ExpressionError, ArgumentTypeError):
            lasting = [refusal for refusal in refusals if isinstance(refusal, kinds)]
            if lasting and (kinds is TraceError or len(lasting) == len(refusals)):
                return lasting[-1]
        example = f", as in: {refusals[len(refusals) // 3]}" if refusals else ""
        return ArgumentError(
            f"give the shape of {' and '.join(self.inputs)}: every shape that was tried is "
            f"refused{example}"
        )


def _names_in(tree: ast.AST) -> list[str]:
    """In the order of the text."""
    names = [node for node in ast.walk(tree) if isinstance(node, ast.Name)]
    return [node.id for node in sorted(names, key=lambda node: (node.lineno, node.col_offset))]


def _is_global(name: str) -> bool:
    try:
        global_named(name, dialect_named("numpy"), ())
    except ExpressionError:
        return name in ("int", "float", "bool")
    return True


def _numbers_in(nodes: Sequence[ast.AST]) -> list[list[int]]:
    def numbers(items: Sequence[ast.AST]) -> list[int]:
        plain = [item.operand if isinstance(item, ast.UnaryOp) else item for item in items]
        return [n.value for n in plain if isinstance(n, ast.Constant) and type(n.value) is int]

    groups = [getattr(node, "elts", getattr(node, "args", [node])) for node in nodes]
    return [numbers(group) for group in groups if isinstance(group, list)]


def _constants_in(code: CodeType | None) -> Iterator[Any]:
    for value in code.co_consts if code else ():
        yield from _constants_in(value) if isinstance(value, CodeType) else [value]


def _patterns_of(name: str, shape: Any) -> Pattern | list[Pattern]:
    if not name.isidentifier():
        raise ArgumentError(f"{shown(name)} is not an input's name")
    if not is_sequence(shape) or not any(map(is_sequence, shape)):
        return read_pattern(name, shape)
    if not all(is_sequence(each) and not any(map(is_sequence, each)) for each in shape):
        raise ArgumentError(f"{name} needs a shape or a list of shapes, not {shown(shape)}")
    return [read_pattern(name, each) for each in shape]

"""Writing steps in the target's words.

A rule proposes code for a step. The proposal is traced in the target's dialect, on every sample,
and is kept only if it moves each element as the step does and meets none of the target's traps.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np

from restride._dialects.table import Trap
from restride._errors import Error
from restride._frontend.expressions import Expression
from restride._port.translate.fitting import Shapes, fit, spread
from restride._port.translate.meanings import MEANINGS
from restride._port.translate.running import Kind, Run, Sample, run_expression, run_step, specs_in
from restride._port.translate.symbols import Number, UnwritableError, number, value_in

# Best first: code, or the terms that other steps have made.
Proposals = Iterator["str | Term | list[Term]"]
Rule = Callable[..., Proposals]
R = TypeVar("R", bound=Rule)
_MAX_DEPTH = 12  # of steps composed from steps, which may otherwise go round in a circle


@dataclass
class Rules:
    by_step: dict[str, list[Rule]] = field(default_factory=dict)

    def __call__(self, *steps: str) -> Callable[[R], R]:
        """Adds a rule for these steps, or else for the one that it is named after."""

        def add(rule: R) -> R:
            for step in steps or [rule.__name__]:
                self.by_step.setdefault(step, []).append(rule)
            return rule

        return add

    def alike(self, module: str, *steps: str) -> None:
        """For steps without arguments, which a module has under their own names."""
        for step in steps:
            self(step)(lambda x, step=step: iter([f"{module}.{step}({x})"]))


@dataclass(kw_only=True)
class Target(Rules):
    name: str
    imports: str
    tensor: Callable[[str, str], str]  # a constant, from the code of its values and of its dtype
    dtype: Callable[[str], str]  # from its name


class Term:
    """An array or a sequence of arrays in the code that is being written. It prints as its name."""

    def __init__(self, writer: "Writer", name: str, code: str | None, kinds: list[Kind]) -> None:
        self.writer, self.name, self.code, self.kinds = writer, name, code, kinds
        self.items: list[Term] | None = None  # if it is written out as a list
        self.like = self  # the earliest term that is sure to have its dtype
        writer.terms[name] = self

    def __repr__(self) -> str:
        return self.name

    def do(self, step: str, /, **arguments: Any) -> "Term":
        return self.writer.write(step, self, arguments)

    def filled(self, shape: Sequence[Any], value: Any, dtype: Any = None) -> "Term":
        """A constant array, of this term's dtype unless another is named."""
        like = self.like.do("item", index=0) if self.like.is_sequence else self.like
        return like.do("full", shape=tuple(shape), value=value, dtype=dtype)

    @property
    def is_input(self) -> bool:
        return self.code is None

    @property
    def is_sequence(self) -> bool:
        return isinstance(self.kinds[0], list)

    @property
    def shapes(self) -> Shapes:
        """A sequence has its first array's."""
        name = f"{self}[0]" if self.is_sequence else self.name
        return name, [specs_in(kind)[0].shape if kind else () for kind in self.kinds]

    @property
    def dtype(self) -> np.dtype[Any]:
        return specs_in(self.kinds[0])[0].dtype

    @cached_property
    def has_rank(self) -> bool:
        return len(set(map(len, self.shapes[1]))) == 1

    @property
    def rank(self) -> int:
        if not self.has_rank:
            raise UnwritableError("it depends on the number of axes")
        return len(self.shapes[1][0])

    def length(self, axis: int) -> Any:
        """In terms of the inputs where that is simple, so that this term need not be kept."""
        name, shapes = self.shapes
        if not all(-len(shape) <= axis < len(shape) for shape in shapes):
            raise UnwritableError("it depends on the number of axes")
        values = [shape[axis] for shape in shapes]
        if not self.is_input:
            with suppress(UnwritableError):
                return fit(values, self.writer.inputs)
        return number(f"{name}.shape[{axis}]", values)

    def lengths(self, start: int = 0, stop: int | None = None) -> list[Any]:
        """Part of the shape, whatever the rank."""
        if self.has_rank:
            return [self.length(axis) for axis in range(self.rank)[start:stop]]
        own = spread(self.shapes, start, stop)
        parts = (spread(array, start, stop) for array in self.writer.inputs)
        found = next((part for part in parts if part.values == own.values), own)
        if len(set(map(len, own.values))) == 1 and (start >= 0) == ((stop or -1) > 0):
            return [self.length(axis) for axis in range(start, stop or 0)]
        return [found] if any(own.values) else []

    @property
    def shape(self) -> list[Any]:
        return [self.length(axis) for axis in range(self.rank)]

    def counted(self, axis: int) -> int:
        """An axis, from the start where the rank is known."""
        return axis % (self.rank or 1) if self.has_rank else axis

    def ndim(self) -> Number:
        ranks = [len(shape) for shape in self.shapes[1]]
        alike = (name for name, shapes in self.writer.inputs if [*map(len, shapes)] == ranks)
        return number(f"{next(alike, self.shapes[0])}.ndim", ranks)


class Writer:
    def __init__(self, target: Target, fallbacks: Rules, samples: Sequence[Sample]) -> None:
        self.target, self.count = target, len(samples)
        self.terms: dict[str, Term] = {}
        self.avoided: list[tuple[str, Trap]] = []
        self._fallbacks, self._lenient, self._depth = fallbacks, False, 0
        self._prefix = "_t"
        while any(name.startswith(self._prefix) for name in samples[0]):
            self._prefix += "_"
        given = [Term(self, name, None, [each[name] for each in samples]) for name in samples[0]]
        self.inputs = [term.shapes for term in given]

    def term(self, code: str, kinds: list[Kind]) -> Term:
        return Term(self, f"{self._prefix}{len(self.terms)}", code, kinds)

    def listed(self, items: Sequence[Term]) -> Term:
        kinds: list[Any] = [[item.kinds[i] for item in items] for i in range(self.count)]
        term = self.term(repr(list(items)), kinds)
        term.items = list(items)
        term.like = items[0].like if items else term
        return term

    def write_somehow(self, step: str, x: Term, arguments: dict[str, Any]) -> Term:
        """If nothing suits every sample, the target may refuse some, though not the first."""
        try:
            return self.write(step, x, arguments)
        except UnwritableError:
            if self.count == 1:
                raise
        self._lenient = True
        try:
            return self.write(step, x, arguments)
        finally:
            self._lenient = False

    def write(self, step: str, x: Term, arguments: dict[str, Any]) -> Term:
        if self._depth > _MAX_DEPTH:
            raise UnwritableError(f"{self.target.name} has no way to {step} here")
        expected = self._expect(step, x, arguments)
        kinds = [run.kind for run in expected]
        rules = [*self.target.by_step.get(step, ()), *self._fallbacks.by_step.get(step, ())]
        rules.append(lambda x, **_: _nothing(x, step, kinds))
        rules.append(lambda x, **_: _widened(x, step, arguments, isinstance(kinds[0], list)))
        reasons: list[str] = []
        self._depth += 1
        try:
            for rule in rules:
                try:
                    for proposal in rule(x, **arguments):
                        if term := self._accept(proposal, x, expected, kinds, reasons):
                            if arguments.get("dtype") is None and not term.is_input:
                                term.like = x.like
                            return term
                except UnwritableError as reason:
                    reasons.append(str(reason))
        finally:
            self._depth -= 1
        raise UnwritableError(reasons[-1] if reasons else f"{self.target.name} has no {step}")

    def _expect(self, step: str, x: Term, arguments: dict[str, Any]) -> list[Run]:
        runs: dict[str, Run] = {}
        expected = []
        for i, kind in enumerate(x.kinds):
            given = value_in(arguments, i)
            key = repr((_shapes_in(kind), given)) if self.count > 1 else ""
            try:
                if key not in runs:
                    runs[key] = run_step(MEANINGS[step], x.name, kind, given)
            except (Error, IndexError) as error:
                raise UnwritableError(str(error)) from None
            expected.append(runs[key])
        return expected

    def _accept(
        self, proposal: Any, x: Term, expected: list[Run], kinds: list[Kind], reasons: list[str]
    ) -> Term | None:
        if not isinstance(proposal, str):  # its parts have been checked, and the whole will be
            term = self.listed(proposal) if isinstance(proposal, list) else proposal
            return term if term.kinds == kinds else None
        expression = Expression(proposal, self.target.name, ())
        terms = [self.terms[name] for name in sorted(expression.names & self.terms.keys())]
        seen = set()
        for i, wanted in enumerate(expected):
            sample = {term.name: term.kinds[i] for term in terms}
            key = id(wanted), *map(_shapes_in, sample.values())
            if key in seen:
                continue
            seen.add(key)
            fault = fault_of(expression, sample, wanted, self.target)
            if fault and not (self._lenient and i and fault.is_loud):
                self.avoided += fault.traps
                reasons.append(fault.reason)
                return None
        return self.term(proposal, kinds)


class Fault(NamedTuple):
    reason: str
    is_loud: bool  # the target raises an error, and gives no wrong result
    traps: Sequence[tuple[str, Trap]] = ()


def fault_of(expression: Expression, sample: Sample, expected: Run, target: Target) -> Fault | None:
    """Why the real framework would not give the expected result."""
    try:
        run = run_expression(expression, sample)
    except Error as error:
        return Fault(str(error), not getattr(error, "traps", ()))
    if traps := run.traps:
        return Fault(f"{traps[0][0]}: {traps[0][1].summary.en}", False, traps)
    if run.fingerprint != expected.fingerprint:
        return Fault("the result differs", False)
    reason = next(filter(None, (use.beyond_limits(run.graph) for use in run.graph.uses)), None)
    return Fault(reason, True) if reason else None


def _widened(x: Term, step: str, arguments: dict[str, Any], is_cut: bool) -> Iterator[Term]:
    """For a dtype that the target has few kernels for, through one that holds all its values."""
    is_narrow = x.dtype.itemsize <= 2 and x.dtype.kind in "biufV"
    if is_narrow and not (x.is_sequence or is_cut or step in ("cast", "full")):
        wide = x.do("cast", dtype=np.dtype(np.float32))
        yield wide.do(step, **arguments).do("cast", dtype=x.dtype)


def _nothing(x: Term, step: str, kinds: list[Kind]) -> Iterator[Term | list[Term]]:
    """The last resort where a result has no elements, which many operators cannot make."""
    specs = specs_in(kinds[0])
    if step != "full" and len(kinds) == 1 and all(0 in spec.shape for spec in specs):
        made = [x.filled(spec.shape, 0) for spec in specs]
        yield made if isinstance(kinds[0], list) else made[0]


def _shapes_in(kind: Kind) -> tuple[Any, ...]:
    return tuple([spec.shape for spec in specs_in(kind)])

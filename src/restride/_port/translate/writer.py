"""Writing steps in the target's words.

A rule proposes code for a step. The proposal is traced in the target's dialect, on every sample,
and is kept only if it moves each element as the step does and meets none of the target's traps.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from restride._dialects.table import Trap, Use
from restride._errors import Error
from restride._evaluate import Expression
from restride._port.translate.fitting import Shapes, fit, spread
from restride._port.translate.meanings import MEANINGS
from restride._port.translate.running import Kind, Run, Sample, run_expression, run_step, specs_in
from restride._port.translate.symbols import Number, UnwritableError, number, value_in

# Yields proposals, best first: code, or the terms that other steps have made.
Rule = Callable[..., Iterator["str | Term | list[Term]"]]
R = TypeVar("R", bound=Rule)
_MAX_DEPTH = 12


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
    # Why a call that the dialect accepts is still not to be written, if there is a reason.
    objection: Callable[[Use], str | None] = lambda use: None


class Term:
    """An array or a sequence of arrays in the code that is being written. It prints as its name."""

    def __init__(self, writer: "Writer", name: str, code: str | None, kinds: list[Kind]) -> None:
        self.writer, self.name, self.code, self.kinds = writer, name, code, kinds
        self.items: list[Term] | None = None  # if it is written out as a list
        writer.terms[name] = self

    def __repr__(self) -> str:
        return self.name

    def do(self, step: str, /, **arguments: Any) -> "Term":
        return self.writer.write(step, self, arguments)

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
        try:
            if not self.is_input:
                return fit(values, self.writer.inputs)
        except UnwritableError:
            pass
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
        return number(f"{self.shapes[0]}.ndim", [len(shape) for shape in self.shapes[1]])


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
        reasons: list[str] = []
        self._depth += 1
        try:
            for rule in [*rules, lambda x, **arguments: _nothing(x, step, kinds)]:
                try:
                    for proposal in rule(x, **arguments):
                        if term := self._accept(proposal, x, expected, kinds, reasons):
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
            try:
                run = run_expression(expression, sample)
            except Error as error:
                if self._lenient and i and not getattr(error, "traps", ()):
                    continue
                reasons.append(str(error))
                return None
            self.avoided += run.traps
            fault = fault_in(run, self.target)
            if fault or run.fingerprint != wanted.fingerprint:
                reasons.append(fault or f"{self.target.name}'s own operator gives another result")
                return None
        return self.term(proposal, kinds)


def fault_in(run: Run, target: Target) -> str | None:
    """Why the real framework would not do what its dialect did."""
    for use in run.graph.uses:
        if use.traps:
            return f"{use.api.path}: {use.traps[0].summary}"
        if use.api.dtypes.get("CPU") == ():
            return f"{use.api.path} has no kernel for the CPU"
        if reason := target.objection(use):
            return f"{use.api.path} {reason}"
    return None


def _nothing(x: Term, step: str, kinds: list[Kind]) -> Iterator[Term | list[Term]]:
    """The last resort where a result has no elements, which many operators cannot make."""
    specs = specs_in(kinds[0])
    if step != "full" and len(kinds) == 1 and all(0 in spec.shape for spec in specs):
        like = x.do("item", index=0) if x.is_sequence else x
        made = [like.do("full", shape=spec.shape, value=0, dtype=None) for spec in specs]
        yield made if isinstance(kinds[0], list) else made[0]


def _shapes_in(kind: Kind) -> tuple[Any, ...]:
    return tuple([spec.shape for spec in specs_in(kind)])

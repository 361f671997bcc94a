"""Writing steps in the target's words.

A rule proposes code for a step. The proposal is traced in the target's dialect, on every sample,
and is kept only if it moves each element as the step does and meets none of the target's traps.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from restride._dialects import dialect_named
from restride._dialects.table import Dialect, Trap
from restride._errors import Error
from restride._frontend.expressions import Expression
from restride._frontend.fingerprint import Spec
from restride._port.translate.facts import Free, Lengths
from restride._port.translate.lengths import lengths_after
from restride._port.translate.meanings import STEPS
from restride._port.translate.running import Sample, SampleRun, Specs, fault_of, run_call, specs_in
from restride._port.translate.symbols import Spread, Symbol, UnwritableError, value_in

# Best first: code, or the terms that other steps have made.
Proposals = Iterator["str | Term | list[Term]"]
Rule = Callable[..., Proposals]
R = TypeVar("R", bound=Rule)
LOOP = "_i"  # the variable of a comprehension, until `render` gives it a name that is free
_MAX_DEPTH = 12  # of steps composed from steps
_ANY_RANK = "it depends on the number of axes"


class MayRefuse(str):
    """Code so plain that it is chosen even if the target raises an error on some shapes."""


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


@dataclass(kw_only=True)
class Target(Rules):
    """A framework's rules for what its dialect's entries do not spell by themselves."""

    name: str
    imports: str
    factory: str  # the function that makes a constant tensor
    count: str  # the code for the number of elements of {}

    @property
    def dialect(self) -> Dialect:
        return dialect_named(self.name)


class Term:
    """An array or a sequence of arrays in the code that is being written. It prints as its name."""

    def __init__(
        self, writer: "Writer", code: str | None, specs: list[Specs], known: Lengths | None
    ) -> None:
        self.writer, self.code = writer, code
        self.name = f"_t{len(writer.terms)}"
        self.specs = specs  # in each sample
        self.known = known  # of its shape, in every case. A sequence has that of its arrays
        self.items: list[Term] | None = None  # if it is written out as a list
        self.like = self  # the earliest term that is sure to have its dtype
        self.is_named = False  # it is a variable of the source, and not part of a chain

    def __repr__(self) -> str:
        return self.name

    def do(self, step: str, /, **arguments: Any) -> "Term":
        return self.writer.write(step, self, arguments)

    def filled(self, shape: Sequence[Any], value: Any, dtype: Any = None) -> "Term":
        """A constant array, of this term's dtype unless another is named."""
        like = self.like.do("item", index=0) if self.like.is_sequence else self.like
        return like.do("full", shape=tuple(shape), value=value, dtype=dtype)

    @property
    def is_exact(self) -> bool:
        return self.writer.is_exact

    @property
    def is_sequence(self) -> bool:
        return isinstance(self.specs[0], list)

    @property
    def dtype(self) -> np.dtype[Any]:
        return specs_in(self.specs[0])[0].dtype

    @property
    def has_rank(self) -> bool:
        return self.known is not None

    @property
    def rank(self) -> int:
        if self.known is None:
            raise UnwritableError(_ANY_RANK)
        return len(self.known)

    def _shapes(self) -> tuple[str, list[tuple[int, ...]]]:
        name = f"{self}[0]" if self.is_sequence else self.name
        return name, [specs_in(each)[0].shape if each else () for each in self.specs]

    def length(self, axis: Any) -> Any:
        name, shapes = self._shapes()
        try:
            values = [shape[value_in(axis, i)] for i, shape in enumerate(shapes)]
        except (IndexError, TypeError):
            raise UnwritableError(_ANY_RANK) from None
        if self.known and isinstance(axis, int) and not isinstance(self.known[axis], Free):
            return self.known[axis]
        return Symbol(f"{name}.shape[{axis}]", values)

    def lengths(self, start: Any = 0, stop: Any = None) -> list[Any]:
        """Part of the shape, whatever the rank."""
        if stop == 0:
            return []
        if isinstance(start, int) and not isinstance(stop, Symbol):
            if self.has_rank:
                return [self.length(axis) for axis in range(self.rank)[start:stop]]
            if (start >= 0) == ((stop or -1) > 0):
                return [self.length(axis) for axis in range(start, stop or 0)]
        name, shapes = self._shapes()
        values = [shape[value_in(slice(start, stop), i)] for i, shape in enumerate(shapes)]
        part = f"[{start or ''}:{stop or ''}]" if start or stop else ""
        return [Spread(f"{name}.shape{part}", values)]

    @property
    def shape(self) -> list[Any]:
        return [self.length(axis) for axis in range(self.rank)]

    def counted(self, axis: Any) -> Any:
        """An axis, from the start where the rank is known."""
        return axis % (self.rank or 1) if self.has_rank else axis

    def ndim(self) -> Any:
        name, shapes = self._shapes()
        return self.rank if self.has_rank else Symbol(f"{name}.ndim", list(map(len, shapes)))


@dataclass
class Writer:
    target: Target
    rules: Callable[[str], Sequence[Rule]]  # for a step, best first
    samples: Sequence[Sample]
    is_exact: bool  # the one sample is the only case that the code has to be right for
    is_lenient: bool = False  # the target may raise an error on some of the samples
    is_high: Sequence[bool] = ()  # for each sample, whether limits on axes are ignored
    terms: dict[str, Term] = field(default_factory=dict)
    avoided: list[tuple[str, Trap]] = field(default_factory=list)
    _unfinished: list[str] = field(default_factory=list)

    def given(self, name: str, known: Lengths | None) -> Term:
        """A tensor, or a list of tensors, of the samples."""
        term = Term(self, None, [sample[name] for sample in self.samples], known)
        term.name, self.terms[name] = name, term
        return term

    def nothing(self) -> Term:
        """The operand of a step that needs none."""
        return self.term("", [Spec((), np.dtype(np.float32))] * len(self.samples), ())

    def term(self, code: str, specs: list[Specs], known: Lengths | None) -> Term:
        if self.is_exact:
            known = specs_in(specs[0])[0].shape if specs[0] else ()
        term = Term(self, code, specs, known)
        self.terms[term.name] = term
        return term

    def listed(self, items: Sequence[Term]) -> Term:
        specs: list[Any] = [[item.specs[i] for item in items] for i in range(len(self.samples))]
        ranks = {item.rank if item.has_rank else None for item in items}
        rank = ranks.pop() if len(ranks) == 1 else None
        term = self.term(repr(list(items)), specs, None if rank is None else (Free(),) * rank)
        term.items = list(items)
        term.like = items[0].like if items else term
        return term

    def proposals(
        self, step: str, x: Term, arguments: Mapping[str, Any], specs: list[Specs], why: list[str]
    ) -> Iterator[str | Term]:
        """Unchecked, but for their parts. `specs` are the result's. Reasons are added to `why`."""
        rules = [
            *self.rules(step),
            lambda x, **_: _without_elements(x, step, specs),
            lambda x, **_: _widened(x, step, arguments, isinstance(specs[0], list)),
        ]
        for rule in rules:
            try:
                for proposal in rule(x, **arguments):
                    yield self.listed(proposal) if isinstance(proposal, list) else proposal
            except UnwritableError as reason:
                why.append(str(reason))

    def write(self, step: str, x: Term, arguments: dict[str, Any]) -> Term:
        task = repr((step, x, arguments))
        if task in self._unfinished or len(self._unfinished) > _MAX_DEPTH:
            raise UnwritableError(self.lacks(step))
        expected = [self._expect(step, x, arguments, i) for i in range(len(self.samples))]
        specs, why = [run.specs for run in expected], [self.lacks(step)]
        self._unfinished.append(task)
        try:
            for proposal in self.proposals(step, x, arguments, specs, why):
                if isinstance(proposal, Term):  # its parts have been checked, and the whole will be
                    if proposal.specs == specs:
                        return proposal
                elif self._is_right(proposal, expected, why):
                    term = self.term(
                        proposal, specs, lengths_after(step, x.known, arguments, specs)
                    )
                    term.like = x.like if arguments.get("dtype") is None else term
                    return term
        finally:
            self._unfinished.pop()
        raise UnwritableError(why[-1])

    def lacks(self, step: str) -> str:
        return f"restride knows no way to write this {step} in {self.target.name}"

    def _expect(self, step: str, x: Term, arguments: dict[str, Any], i: int) -> SampleRun:
        run, given = STEPS[step].run, value_in(arguments, i)
        assert run, step
        try:
            return run_call(lambda names: run(names[x.name], **given), {x.name: x.specs[i]})
        except (Error, IndexError) as error:
            raise UnwritableError(str(error)) from None

    def _is_right(self, code: str, expected: list[SampleRun], why: list[str]) -> bool:
        expression = Expression(code, self.target.name, ())
        terms = [self.terms[name] for name in sorted(expression.names & self.terms.keys())]
        is_ever_right = False
        for i, (sample, wanted) in enumerate(zip(self.samples, expected, strict=True)):
            names = {name: value for name, value in sample.items() if name in expression.names}
            names |= {term.name: term.specs[i] for term in terms}
            on_views = i == len(expected) // 2
            if fault := fault_of(expression, names, wanted, any(self.is_high[i : i + 1]), on_views):
                why.append(fault.reason)
                if not (self.is_lenient and fault.is_loud):
                    self.avoided += fault.traps
                    return False
            is_ever_right |= not fault
        return is_ever_right


def _widened(x: Term, step: str, arguments: Mapping[str, Any], is_cut: bool) -> Iterator[Term]:
    """For a dtype that the target has few kernels for, through one that holds all its values."""
    if x.is_sequence or is_cut or step in ("cast", "full") or not STEPS[step].run:
        return
    if x.dtype.itemsize <= 2 and x.dtype.kind in "biufV":
        wide = x.do("cast", dtype=np.dtype(np.float32))
        yield wide.do(step, **arguments).do("cast", dtype=x.dtype)


def _without_elements(x: Term, step: str, specs: list[Specs]) -> Iterator[Term | list[Term]]:
    """The last resort where a result is empty, which many operators cannot make."""
    results = specs_in(specs[0])
    if x.is_exact and step not in ("full", "cast") and all(0 in spec.shape for spec in results):
        made = [x.filled(spec.shape, 0) for spec in results]
        yield made if isinstance(specs[0], list) else made[0]

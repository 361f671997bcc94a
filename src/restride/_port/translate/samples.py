"""Values for the holes of a call, on which its translation is checked.

The search is seeded, so the same call always gets the same samples. It draws the numbers first, and
then shapes that are likely to suit them.
"""

import math
import random
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from restride._errors import ArgumentTypeError, Error, StepLimitError, TraceError
from restride._frontend.fingerprint import Spec
from restride._plan.box import Shape
from restride._port.sampling import ShapeGuesses, edges_of, variant_of
from restride._port.translate.facts import Free, Lengths, ValueFact, any_item
from restride._port.translate.running import Sample, SampleRun, run_call, specs_in
from restride._port.translate.sites import OPERANDS, TABLES, LayoutCall, filled, leaves_of

_FLOAT32, _FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)
_PER_RANK, _AT_LEAST = 3, 12  # accepted samples that are sought
_TRIES = 14  # for each rank
_USUAL_RANK, _MAX_RANK = 5, 8
_MAX_SIZE, _MAX_PIECES, _MAX_INDICES = 2**40, 200, 2000
_TENSORS = (*OPERANDS, *TABLES)


class Case(NamedTuple):
    sample: Sample
    run: SampleRun  # of the source
    # What is unusual about it: "empty", "scalar", "zero", "negative", "rank" or nothing.
    oddity: str = ""
    variable: str = ""  # which is zero or negative

    @property
    def ranks(self) -> set[int]:
        return {len(spec.shape) for given in self.sample.values() for spec in specs_in(given)}


def is_exact(site: LayoutCall, roles: Mapping[str, str]) -> bool:
    """Whether there is only one case."""
    return all(
        fact.is_fixed if roles[name] in OPERANDS else fact.is_known or roles[name] == "ignored"
        for name, fact in site.facts.items()
    )


def cases_for(site: LayoutCall, roles: Mapping[str, str], is_quick: bool = False) -> list[Case]:
    """Raises the source's refusal if it takes no sample. `is_quick` asks for a few usual ones."""
    search = _Search(site, roles)
    if is_exact(site, roles):
        sample = search.fixed()
        return [Case(sample, run_call(site.call, sample))]
    search.find_usual(2 if is_quick else _PER_RANK)
    if not any(not case.oddity for case in search.cases):
        raise search.refusal()
    if not is_quick:
        search.find_odd()
    return search.cases


class _Search:
    def __init__(self, site: LayoutCall, roles: Mapping[str, str]) -> None:
        self.site, self.roles, self.random = site, roles, random.Random(0)
        self.guesses = ShapeGuesses(self.random)
        self.operands = [name for name in site.facts if roles[name] in OPERANDS]
        self.cases: list[Case] = []
        self.refusals: list[Error] = []
        self._tried: set[str] = set()
        self._axes: list[int] = []  # that no variable of the current sample has yet

    def fixed(self) -> dict[str, Any]:
        sample = {
            name: fact.value if fact.is_known else None for name, fact in self.site.facts.items()
        }
        for name in self.operands:
            sample[name] = self._specs(name, [()])
        return sample

    def refusal(self) -> Error:
        """The one that no other shape could mend, if there is one."""
        lasting = [error for error in self.refusals if isinstance(error, TraceError)]
        return (lasting or self.refusals or [TraceError("no sample of it is small enough")])[-1]

    def find_usual(self, per_rank: int) -> None:
        known = [shape for name in self.operands if (shape := self._known(name)) is not None]
        ranks = [max(map(len, known))] if known else list(range(self._top_rank() + 1))
        for rank in ranks:
            self._seek(rank, per_rank, _TRIES * (4 if known else 1))
            is_hopeless = all(isinstance(error, ArgumentTypeError) for error in self.refusals)
            if not self.cases and is_hopeless and rank >= 4:
                return
        found = sorted({min(case.ranks, default=0) for case in self.cases if not case.oddity})
        for rank in found if per_rank == _PER_RANK else ():
            if len(self.cases) < _AT_LEAST:
                self._seek(ranks[0] if known else rank, _AT_LEAST // len(found), 3 * _TRIES)

    def find_odd(self) -> None:
        usual = [case for case in self.cases if not case.oddity]
        case = min(usual, key=lambda case: abs(min(case.ranks, default=0) - 4))
        rank = min(case.ranks, default=0)
        for name, role in self.roles.items():
            fact = self.site.facts[name]
            if role in ("int", "ints", "indices") and not fact.is_known:
                for value in (0, -1) if role != "indices" else (-1,):
                    if fact.low <= value:
                        self._seek(rank, 1 + (value < 0) * (1 + (role == "ints")), 6, (name, value))
        numbers = [n for group in self._groups(case.sample) for n in group]
        axes = [n for n in dict.fromkeys([*numbers, -1, 0]) if -rank <= n < rank][:3]
        for i, length in enumerate(edges_of(numbers) if axes else ()):
            self._resize(case, range(rank) if i % 2 else [axes[i // 2 % len(axes)]], length)
            self._resize(case, [axes[i % len(axes)]], length)
        for axis in range(rank):
            self._resize(case, [axis], 0)
        first = case.sample[self.operands[0]] if len(self.operands) > 1 else None
        if isinstance(first, Spec) and self._known(self.operands[0]) is None:
            # torch joins an empty vector to a tensor of any rank.
            self._try({**case.sample, self.operands[0]: first._replace(shape=(0,))}, None)

    def _known(self, name: str) -> Lengths | None:
        fact = self.site.facts[name]
        return any_item(fact).shape if self.roles[name] == "tensors" and fact.items else fact.shape

    def _top_rank(self) -> int:
        arguments = [*self.site.args[1:], *self.site.kwargs.values()]
        counts = [len(each) for each in (*arguments, arguments) if isinstance(each, list | tuple)]
        small = [abs(n) + 2 for n in leaves_of(arguments) if type(n) is int and abs(n) < _MAX_RANK]
        return max(
            [
                _USUAL_RANK,
                *counts,
                *[min(n + 2, _MAX_RANK) for n in counts],
                *[min(n, _MAX_RANK) for n in small],
            ]
        )

    def _seek(self, rank: int, wanted: int, tries: int, odd: tuple[str, int] | None = None) -> None:
        for _ in range(tries):
            count, kind = (
                self.random.randint(1, max(rank, 2) + 1),
                self.random.choice([tuple, list]),
            )
            self._axes = self.random.sample(range(rank), rank)
            sample = {
                name: self._variable(name, rank, count, kind)
                for name, role in self.roles.items()
                if role not in _TENSORS
            }
            if odd and odd[0] in sample:
                sample[odd[0]] = self._with_item(sample[odd[0]], odd[1])
            shape = self.guesses.shape(rank, self._groups(sample))
            if self._visit(sample, shape, odd):
                self.guesses.succeeded()
                if not (wanted := wanted - 1):
                    return

    def _resize(self, case: Case, axes: Any, length: int) -> None:
        def resized(spec: Spec, known: Lengths | None) -> Spec:
            shape = list(spec.shape)
            for axis in axes:
                if -len(shape) <= axis < len(shape):
                    shape[axis] = length
            return spec._replace(shape=_conformed(tuple(shape), known))

        sample = dict(case.sample)
        for name in self.operands:
            specs = [resized(spec, self._known(name)) for spec in specs_in(sample[name])]
            sample[name] = specs if isinstance(sample[name], list) else specs[0]
        self._try(sample, None)

    def _with_item(self, value: Any, item: int) -> Any:
        if isinstance(value, int) or not value:
            return item if value else value
        at = self.random.randrange(len(value))
        return type(value)([*value[:at], item, *value[at + 1 :]])

    def _variable(self, name: str, rank: int, count: int, kind: type) -> Any:
        role, fact = self.roles[name], self.site.facts[name]
        if fact.is_known:
            return fact.value
        if role in ("ints", "axes"):
            if fact.items is None and role == "axes":
                order = self.random.sample(range(rank), rank)
                return kind(order if self.random.random() < 0.5 else order[:count])
            items = fact.items if fact.items is not None else [any_item(fact)] * count
            return kind([self._integer(role.replace("es", "is"), item, rank) for item in items])
        constants = {"dtype": _FLOAT64, "number": 7, "ignored": None}
        return constants[role] if role in constants else self._integer(role, fact, rank)

    def _integer(self, role: str, fact: ValueFact, rank: int) -> int:
        if role == "axis":
            is_new = self._axes and self.random.random() < 0.95
            value = self._axes.pop() if is_new else self.random.randint(0, rank)
            value -= rank * (fact.low < 0 and self.random.random() < 0.4)
        else:
            value = self.random.choice([0, 1, -1] if role == "index" else [1, 2, 2, 3, 3, 4, 5])
        return int(min(max(value, fact.low), fact.high))

    def _groups(self, sample: Sample) -> list[list[int]]:
        """The integers of each argument that is a sequence, and then all of them together."""
        values = {n: v for n, v in sample.items() if self.roles[n] in ("int", "ints", "axis")}
        arguments = filled((*self.site.args, *self.site.kwargs.values()), values)
        groups = [[n for n in leaves_of(each) if type(n) is int] for each in arguments]
        texts = " ".join(each for each in arguments if isinstance(each, str))
        together = [n for group in groups for n in group] + [
            *map(int, re.findall(r"\b\d{1,4}\b", texts))
        ]
        return [*[group for group in groups if len(group) > 1], together]

    def _specs(self, name: str, shapes: list[Shape]) -> Any:
        """What is not known of an operand is taken from `shapes`."""
        fact = self.site.facts[name]
        known = [f.dtype for n in self.operands if (f := self.site.facts[n]).dtype is not None]
        is_other = name != self.operands[0] and any(o.converts for o in self.site.api.overloads)
        usual = _FLOAT64 if is_other else (known or [_FLOAT32])[0]

        def spec(fact: ValueFact, shape: Shape) -> Spec:
            return Spec(_conformed(shape, fact.shape), usual if fact.dtype is None else fact.dtype)

        if self.roles[name] == "tensor":
            return spec(fact, shapes[0])
        items = fact.items or [fact] * self.random.choice([2, 3])
        return [spec(item, shapes[i % len(shapes)]) for i, item in enumerate(items)]

    def _visit(self, sample: dict[str, Any], shape: Shape, odd: tuple[str, int] | None) -> bool:
        for name in self.operands[::-1]:  # so that a join's operands agree where one is known
            known = self._known(name)
            shape = _conformed(shape, known) if known and len(known) == len(shape) else shape
        axes = [n for n in self._groups(sample)[-1] if -len(shape) <= n < len(shape)] or [0]
        for i, name in enumerate(self.operands):
            known = self._known(name)
            rank = len(shape if known is None else known)
            others = [variant_of(self.random, shape, rank, axes) for _ in range(2)]
            sample[name] = self._specs(name, others if i else [shape, *others])
        for name, role in self.roles.items():
            if name not in sample:
                sample[name] = self._indices(name, role, shape, odd == (name, -1))
        return self._try({name: sample[name] for name in self.site.facts}, odd)

    def _indices(self, name: str, role: str, shape: Shape, is_negative: bool) -> Any:
        fact, pick = self.site.facts[name], self.random.choice
        if fact.is_known:
            return fact.value
        if role == "mask":
            rank = len(shape) if fact.shape is None else len(fact.shape)
            lengths = [pick([n, 1]) if n < 8 else 1 for n in ((1,) * rank + shape)[len(shape) :]]
            return np.resize([True, False, False], lengths)
        if role == "counts":
            size: Shape = (pick(shape or (1,)),)
        elif role == "positions":
            size = tuple([min(pick([n, n, n, 1, 2]), 4) for n in shape])
        else:
            rank = pick([1, 1, 2]) if fact.shape is None else len(fact.shape)
            size = tuple([pick([1, 2, 3]) for _ in range(rank)])
        values = np.zeros(size if math.prod(size) <= _MAX_INDICES else (), np.int64)
        most = 3 if role == "counts" else min(shape, default=1) or 1
        values.flat[:] = [self.random.randrange(most) + (role == "counts") for _ in values.flat]
        return np.asarray(values - most) if is_negative else values

    def _try(self, sample: Sample, odd: tuple[str, int] | None) -> bool:
        shapes = [spec.shape for given in sample.values() for spec in specs_in(given)]
        key = repr([shapes, *[v for name, v in sample.items() if name not in self.operands]])
        if key in self._tried or any(math.prod(shape) > _MAX_SIZE for shape in shapes):
            return False
        self._tried.add(key)
        try:
            run = run_call(self.site.call, sample)
        except StepLimitError:
            raise
        except Error as error:
            self.refusals.append(error)
            return False
        if any(len(call.results) > _MAX_PIECES for call in run.graph.calls):
            return False
        oddity = "" if not odd else "negative" if odd[1] else "zero"
        fixed = [self._known(name) or () for name in self.operands]
        if any(0 in shape for shape in shapes) and not any(0 in known for known in fixed):
            oddity = "empty"
        elif not oddity and () in shapes and all(self._known(n) is None for n in self.operands):
            oddity = "scalar"
        self.cases.append(Case(sample, run, oddity, odd[0] if odd else ""))
        return True


def _conformed(shape: Shape, known: Lengths | None) -> Shape:
    if known is None:
        return shape
    padded = ((2,) * len(known) + shape)[len(shape) :]
    return tuple(
        [
            k if not isinstance(k, Free) else n * k.factor // math.gcd(n, k.factor)
            for n, k in zip(padded, known, strict=True)
        ]
    )

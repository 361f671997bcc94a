"""`compare`: running an original and its port, to find the smallest input that they differ on."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from os import PathLike
from typing import Any, NamedTuple

import numpy as np

from restride._errors import ArgumentError, ArgumentTypeError, OperationError
from restride._frontend.shapes import read_dtypes
from restride._ops.arguments import integer, one_of
from restride._plan.box import Shape
from restride._port import sampling
from restride._port.answers import Answer
from restride._port.compare.branches import turning_lengths
from restride._port.compare.comparison import Comparison, describe
from restride._port.compare.difference import Difference, difference, warnings_on
from restride._port.compare.numbering import check_countable, numberings
from restride._port.compare.sides import Inputs, Side, side_of
from restride._port.patterns import Pattern, filled, free_axes, read_pattern
from restride._port.sampling import Sizes
from restride._support.user_text import check_names

__all__ = ["Comparison", "compare"]

_MOST_ELEMENTS = 1 << 26
_SEARCHED_ELEMENTS = 1 << 20
_BRANCH_ELEMENTS = 1 << 23  # for the few shapes at which the code takes another branch
_MOST_TURNS = 8  # on one axis; the longest are kept, since the search has tried the short ones
_TOO_LARGE = "which is too large to try"
_RENUMBERED = 5  # shapes that are tried again with other numbers
_OTHER_FIRST = 1002  # the first of those numbers, which is an unlikely fill value
_LONGEST_TIMEOUT = 1e6  # seconds
_MOST_RESTARTS = {"hang": 1, "crash": 6}  # while shrinking: each costs a timeout, or an import


def compare(
    a: str | Callable[..., Any],
    b: str | Callable[..., Any],
    shapes: Mapping[str, Any],
    *,
    framework_a: str | None = None,
    framework_b: str | None = None,
    python_a: str | PathLike[str] | None = None,
    python_b: str | PathLike[str] | None = None,
    dtypes: Mapping[str, Any] | None = None,
    channels_last: str | None = None,
    tries: int = 300,
    min_size: int = 0,
    timeout: float = 30,
) -> Comparison:
    """Says whether two functions or expressions do the same, on inputs that hold their positions.

    A function, or "file.py:function", runs in its real framework, which is inferred from its
    imports unless given, and by its own interpreter if one is named. An expression is answered by
    the dialects, and a known trap in it counts as a difference. A string in a shape is a free
    axis: up to `tries` shapes are tried, with lengths from `min_size`. `channels_last` names the
    side, "a" or "b", that keeps channels last while the other keeps them on axis 1; `shapes` are
    side a's. A side that gives no answer within `timeout` seconds hangs.

    >>> result = rs.compare("torch.split(x, 2)", "paddle.split(x, 2)", {"x": (6,)})
    >>> bool(result), result.kind
    (False, 'pieces')
    """
    check_names(shapes, "compare: shapes")
    if not shapes:
        raise ArgumentTypeError("compare: shapes must give each input's shape, and is empty")
    types = read_dtypes(dtypes, shapes)
    check_countable(types)
    patterns = {name: read_pattern(name, shape) for name, shape in shapes.items()}
    tries, min_size = integer(tries, "tries", 1), integer(min_size, "min_size", 0)
    if not isinstance(timeout, int | float) or not 0 < timeout < _LONGEST_TIMEOUT:
        raise ArgumentError(f"compare: timeout must be a positive number of seconds, not {timeout}")
    if channels_last is not None:
        one_of(channels_last, "channels_last", ("a", "b"))
    with ExitStack() as stack:
        sides = []
        for thing, framework, python in [(a, framework_a, python_a), (b, framework_b, python_b)]:
            sides.append(side_of(thing, framework, python, timeout))
            stack.callback(sides[-1].close)
        trials = _Trials(sides, patterns, types, channels_last)
        return trials.search(tries, min_size)


class _Trial(NamedTuple):
    inputs: Sequence[Inputs]  # as each side was given them
    answers: Sequence[Answer]
    difference: Difference | None


class _Trials:
    def __init__(
        self,
        sides: Sequence[Side],
        patterns: Mapping[str, Pattern],
        dtypes: Mapping[str, Any],
        channels_last: str | None,
    ) -> None:
        self.sides, self.patterns, self.dtypes = sides, patterns, dtypes
        # From where side a has its channels to where side b has them.
        self.move = {None: None, "a": (-1, 1), "b": (1, -1)}[channels_last]
        self.axes = free_axes(patterns.values())
        self.outcomes: dict[Sizes, str | None] = {}  # the kind of difference on each shape tried
        self.failures: dict[Sizes, _Trial] = {}
        self.accepted: list[Sizes] = []
        self.example: tuple[Sizes, _Trial] | None = None  # the first that agreed
        self.warnings: dict[str, None] = {}

    def search(self, tries: int, least: int) -> Comparison:
        lengths = sampling.lengths_for({n for side in self.sides for n in side.numbers}, least)
        # Large fixed lengths must still leave room for the first few lengths of each free axis.
        modest = self.size((lengths[4],) * len(self.axes))
        room = min(max(_SEARCHED_ELEMENTS, 4 * modest), _MOST_ELEMENTS)
        for sizes in sampling.candidates(len(self.axes), lengths, self.accepted):
            if self.size(sizes) <= room and self.fails(sizes):
                smallest = self.smallest(sizes, lengths)
                return self.report(smallest, self.failures[smallest])
            if len(self.outcomes) >= tries:
                break
        for sizes in self.at_branches(lengths):
            if self.size(sizes) > max(room, _BRANCH_ELEMENTS):
                where = describe(self.shapes(sizes))
                if not any(text.endswith(_TOO_LARGE) for text in self.warnings):
                    self.warnings[f"the code branches near {where}, {_TOO_LARGE}"] = None
            elif self.fails(sizes):
                near = {n + by for n in sizes for by in (-1, 0) if n + by >= least}
                smallest = self.smallest(sizes, sorted({*lengths, *near}))
                return self.report(smallest, self.failures[smallest])
        if self.example is None:
            raise ArgumentError(f"compare: the inputs may have at most {_MOST_ELEMENTS} elements")
        if not self.accepted:
            a, b = self.example[1].answers
            text = f"both sides refuse every shape tried (a: {a.message}; b: {b.message})"
            # A missing method says that the framework was mistaken, not that the shape is bad.
            if self.axes or "AttributeError" in a.message + b.message:
                raise OperationError(f"nothing was compared: {text}")
            self.warnings[text] = None
        return self.report(*self.example)

    def at_branches(self, lengths: Sequence[int]) -> Iterator[Sizes]:
        """Sizes on either side of each length at which a comparison in the code changes."""
        usual = [sizes for sizes in self.accepted if min(sizes, default=0) > 1] or self.accepted
        base = min(usual, key=self.size, default=(lengths[2],) * len(self.axes))
        # One axis at a time, and then all together, for a comparison that needs several to be long.
        lines = [{axis} for axis in range(len(base))] + [{*range(len(base))}] * (len(base) > 1)
        for line in lines:

            def along(length: int, line: set[int] = line) -> Sizes:
                return tuple([length if axis in line else n for axis, n in enumerate(base)])

            def signs(length: int) -> dict[Any, int]:
                shapes = self.shapes(along(length))
                found = self.sides[0].signs(shapes), self.sides[1].signs(self.for_b(shapes))
                return {(i, key): sign for i in (0, 1) for key, sign in found[i].items()}

            step = max(base[min(line)], 1)  # the code may take only its multiples
            for turn in sorted(set(turning_lengths(signs)))[-_MOST_TURNS:]:
                if len(line) == 1 or self.size(along(turn)) <= _BRANCH_ELEMENTS:
                    near = turn - 1, turn, turn + 1, (turn // step + 1) * step, turn + turn // 3
                    yield from (along(length) for length in near if length >= lengths[0])

    def for_b(self, shapes: dict[str, Shape]) -> dict[str, Shape]:
        return {
            n: self.moved(np.broadcast_to(False, shape), 1).shape if self.move else shape
            for n, shape in shapes.items()
        }

    def smallest(self, first: Sizes, lengths: Sequence[int]) -> Sizes:
        def fails(sizes: Sizes) -> bool:
            kinds = list(self.outcomes.values())
            worn = any(kinds.count(kind) > most for kind, most in _MOST_RESTARTS.items())
            return sizes in self.failures or (not worn and self.fails(sizes))

        # An empty input or a refusal may be the smallest failure, and hide the one that matters.
        kind = self.outcomes[first]
        alike = sampling.shrink(
            first, lengths, lambda s: all(s) and fails(s) and self.outcomes[s] == kind
        )
        least = sampling.shrink(alike, lengths, fails)
        if least != alike and (found := self.failures[alike].difference):
            where = describe(self.shapes(alike))
            self.warnings[f"they also differ on {where}: {found.message}"] = None
        return least

    def shapes(self, sizes: Sizes) -> dict[str, Shape]:
        chosen = dict(zip(self.axes, sizes, strict=True))
        return {name: filled(pattern, chosen) for name, pattern in self.patterns.items()}

    def size(self, sizes: Sizes) -> int:
        return sum(map(math.prod, self.shapes(sizes).values()))

    def fails(self, sizes: Sizes) -> bool:
        if sizes not in self.outcomes:
            trial = self.run(sizes, first=1)
            gave = trial.difference is None and trial.answers[0].kind == "result"
            # A fill value of 1 looks like the first element, so other numbers are tried too.
            if gave and len(self.accepted) < _RENUMBERED:
                again = self.run(sizes, first=_OTHER_FIRST)
                trial, gave = (again, False) if again.difference else (trial, True)
            self.outcomes[sizes] = trial.difference.kind if trial.difference else None
            if trial.difference:
                self.failures[sizes] = trial
            elif gave:
                self.accepted.append(sizes)
                self.warnings |= dict.fromkeys(warnings_on(*trial.answers))
                # A real framework's trap may give the right answer by chance, from stale memory.
                self.warnings |= {
                    f"they agree, despite a trap in {t}": None for t in self.traps(trial)
                }
            if not trial.difference and (self.example is None or self.accepted == [sizes]):
                self.example = sizes, trial
        return sizes in self.failures

    def run(self, sizes: Sizes, first: int) -> _Trial:
        for inputs in numberings(self.shapes(sizes), self.dtypes, first):
            trial = self.run_on(inputs)
            if trial.difference or trial.answers[0].kind != "result":
                break
        return trial

    def run_on(self, inputs: Inputs) -> _Trial:
        theirs = {name: self.moved(x, 1).copy(order="C") for name, x in inputs.items()}
        a, b = self.sides[0].answer(inputs), self.sides[1].answer(theirs)
        b = b._replace(
            pieces=tuple([replace(p, values=self.moved(p.values, -1)) for p in b.pieces])
        )
        return _Trial((inputs, theirs), (a, b), difference(a, b, inputs))

    def moved(self, x: Any, direction: int) -> Any:
        return np.moveaxis(x, *self.move[::direction]) if self.move and x.ndim > 2 else x

    def traps(self, trial: _Trial) -> list[str]:
        return [
            f"{name}: {trap.summary.en} When: {trap.condition.en}"
            for name, side, inputs in zip("ab", self.sides, trial.inputs, strict=True)
            for trap in side.traps(inputs)
        ]

    def report(self, sizes: Sizes, trial: _Trial) -> Comparison:
        a, b = (f"{side.label}, on {side.runs_on}" for side in self.sides)
        details: dict[str, Any] = {}
        if trial.difference:
            traps = self.traps(trial)
            details = {**vars(trial.difference), "shapes": self.shapes(sizes), "traps": traps}
        results = {
            f"{name}: {side.label}": [piece.values for piece in answer.pieces]
            for name, side, answer in zip("ab", self.sides, trial.answers, strict=True)
            if answer.pieces
        }
        refused = len(self.outcomes) - len(self.failures) - len(self.accepted)
        return Comparison(
            (a, b),
            len(self.outcomes),
            refused,
            list(self.warnings),
            _results=results,
            _drawn=self.shapes(sizes),
            **details,
        )

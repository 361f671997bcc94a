"""Planning one call for every length that its unknown axes may have, or saying when that fails."""

from collections.abc import Callable, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

from restride._plan.sizes import LEAST, Condition, Replace, Scope, Size, value_at

T = TypeVar("T")
_MAX_ATTEMPTS = 1000  # each makes one symbol simpler
_MANY = 48


class General(NamedTuple, Generic[T]):
    """What was planned, and how its symbols follow from the unknown lengths."""

    planned: T
    lengths: list[Any]  # each unknown length, in symbols
    scales: list[tuple[int, int]]  # unknown length i is symbol i times the first, plus the second
    conditions: list[Condition]

    def symbols(self, values: Sequence[Any]) -> list[Any]:
        """From the unknown lengths' values."""
        pairs = zip(values, self.scales, strict=True)
        return [
            n if times == 1 else (n - rest if rest else n) // times for n, (times, rest) in pairs
        ]

    def truths(self, values: Sequence[Any], symbols: Sequence[Any]) -> list[Any]:
        """What must hold of the unknown lengths' values."""
        truths = []
        for i, (value, length) in enumerate(zip(values, self.lengths, strict=True)):
            times, rest = self.scales[i]
            if not isinstance(length, Size) or (i,) not in length.terms:
                truths.append(value == value_at(length, symbols))
            elif times > 1:
                truths.append(value % times == rest)
        return truths + [condition.test(symbols) for condition in self.conditions]

    def holds(self, values: Sequence[int]) -> bool:
        return all(self.truths(values, self.symbols(values)))


def fixed(planned: T, examples: Sequence[int]) -> General[T]:
    """A plan that holds for these lengths only."""
    return General(planned, list(examples), [(1, 0)] * len(examples), [])


def generalise(
    plan: Callable[[Sequence[Any]], T],
    agrees: Callable[[T, Sequence[int], Sequence[int]], bool],
    examples: Sequence[int],
    axes: Sequence[int],
    guess: int | None,
) -> General[T] | None:
    """`plan(lengths)` plans the call. `agrees(planned, symbols, lengths)` says whether planning it
    for those plain lengths would have given the same. A symbol that turns out to count one block
    gets `guess` as its example, or is fixed if there is none."""
    scope, scales = Scope(examples), [(1, 0)] * len(examples)
    lengths = [s if n >= LEAST else n for s, n in zip(scope.symbols, examples, strict=True)]
    if len(lengths) > _MANY:  # a long join, whose equal lengths would take an attempt each to find
        alike: dict[tuple[int, int], Any] = {}
        lengths = [alike.setdefault((axes[i], examples[i]), n) for i, n in enumerate(lengths)]
    for _ in range(_MAX_ATTEMPTS):
        scope.conditions.clear()
        try:
            planned = plan(lengths)
            break
        except Replace as replace:
            lengths = _replaced(lengths, replace, scope, scales, guess)
        except Exception:  # the code needs true integers; the caller has the plan for those
            return None
    else:
        return None

    def agrees_at(changes: dict[int, int]) -> bool:
        symbols = [changes.get(i, n) for i, n in enumerate(scope.examples)]
        values = [value_at(length, symbols) for length in lengths]
        refused = not all(condition.test(symbols) for condition in scope.conditions.values())
        return refused or agrees(planned, symbols, values)

    # A branch on a length's type, rather than on its value, would have gone unnoticed.
    if not agrees_at({}):
        return None
    # An axis of length 0 or 1 is a special case to most operators, but seldom changes the map.
    live = {i for n in lengths if isinstance(n, Size) for product in n.terms for i in product}
    least = {i: next((n + 1 for n in (1, 0) if not agrees_at({i: n})), 0) for i in sorted(live)}
    small = [i for i in least if least[i] < LEAST]
    if len(small) > 1 and not agrees_at(dict.fromkeys(small, 1)):
        least = dict.fromkeys(least, LEAST)
    for i, bound in least.items():
        if bound:
            scope.require(scope.symbols[i] - bound, ">=")
    return General(planned, lengths, scales, list(scope.conditions.values()))


def _replaced(
    lengths: Sequence[Any],
    replace: Replace,
    scope: Scope,
    scales: list[tuple[int, int]],
    guess: int | None,
) -> list[Any]:
    i, value = replace.symbol, replace.value
    if isinstance(value, Size) and (i,) in value.terms:  # the symbol now counts whole blocks
        factor, rest = value.terms[(i,)], value.terms.get((), 0)
        blocks = guess if scope.examples[i] < LEAST * factor else scope.examples[i] // factor
        if blocks is None:
            value = scope.examples[i]
        else:
            scope.examples[i] = blocks
            scales[i] = scales[i][0] * factor, scales[i][1] + scales[i][0] * rest
    symbols = [value if j == i else symbol for j, symbol in enumerate(scope.symbols)]
    return [value_at(length, symbols) for length in lengths]

"""Which tensors each rule takes, told from their names alone."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from restride._files.convert.patterns import GATHER, Pattern
from restride._files.convert.recipe import RecipeError, Rule


class Match(NamedTuple):
    """One use of a rule."""

    rule: Rule
    values: dict[str, str]  # of its placeholders
    names: list[list[str]]  # for each pattern, its one tensor or the list that it gathers


def match_rules(
    rules: Sequence[Rule], names: Iterable[str], patterns_of: Callable[[Rule], list[Pattern]]
) -> list[Match | str]:
    """The matches, and the names that no rule takes, in the checkpoint's order."""
    names = list(names)
    found: dict[str | tuple[Rule, tuple[tuple[str, str], ...]], list[dict[int, str]]] = {}
    for name in names:
        hits = [
            (rule, place, values)
            for rule in rules
            for place, pattern in enumerate(patterns_of(rule))
            if (values := pattern.match(name)) is not None
        ]
        if not hits:
            found[name] = []
            continue
        (rule, place, values), *others = hits
        if others:
            both = (
                f"{rule} matches"
                if others[0][0] is rule
                else f"{rule} and {others[0][0]} both match"
            )
            raise RecipeError(f"{both} {name}{' twice' * (others[0][0] is rule)}")
        number = int(values.pop(GATHER, 0))
        key = rule, tuple(sorted(values.items()))
        listed = found.setdefault(key, [{} for _ in patterns_of(rule)])[place]
        if listed.setdefault(number, name) != name:
            raise RecipeError(f"{rule}: {listed[number]} and {name} are both number {number}")
    used = {key[0] for key in found if not isinstance(key, str)}
    for rule in rules:
        if rule not in used and not rule.optional:
            pattern = patterns_of(rule)[0]
            raise RecipeError(f"{rule}: no tensor matches {pattern.text}{pattern.nearest(names)}")
    return [
        key if isinstance(key, str) else _whole(key[0], dict(key[1]), patterns_of(key[0]), lists)
        for key, lists in found.items()
    ]


def _whole(
    rule: Rule, values: dict[str, str], patterns: list[Pattern], lists: list[dict[int, str]]
) -> Match:
    """Refuses a match in which a tensor is missing."""
    for pattern, listed in zip(patterns, lists, strict=True):
        gap = next((n for n in range(len(listed) or 1) if n not in listed), None)
        if gap is not None:
            there = listed[max(listed)] if listed else next(n for x in lists for n in x.values())
            kind = "its list has a gap: " * bool(listed)
            raise RecipeError(
                f"{rule}: {kind}there is {there}, but no {pattern.format(values, gap)}"
            )
    return Match(rule, values, [[listed[n] for n in sorted(listed)] for listed in lists])

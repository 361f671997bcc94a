"""Translating one call of the source, whatever its variables turn out to hold."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields, is_dataclass
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from restride._dialects import dialect_named
from restride._dialects.table import Api
from restride._errors import ArgumentTypeError, Error, StepLimitError
from restride._frontend.readings import is_accident
from restride._port.translate.drafts import CallDraft, Drafter
from restride._port.translate.facts import ValueFact, either
from restride._port.translate.running import run_call
from restride._port.translate.samples import Case, cases_for, is_exact
from restride._port.translate.sites import (
    KINDS,
    OPERANDS,
    Interpretation,
    LayoutCall,
    bindings,
    interpretations,
)
from restride._port.translate.symbols import UnwritableError
from restride._port.translate.writer import Target
from restride._support.cache import Cache

_NOUNS = {
    **dict.fromkeys(("int", "axis", "index"), "an integer"),
    **dict.fromkeys(("ints", "axes"), "a sequence of integers"),
    "tensors": "a list of arrays",
}
_RIVAL_CASES = 12
_WEIGHT = 2000  # of a cached result, in bytes


class Translated(NamedTuple):
    draft: CallDraft
    # For each other framework whose method it might be: "agrees", "differs" or "refuses".
    rivals: Mapping[str, str]


# Models make the same call many times, on other variables.
RESULTS: Cache[Translated] = Cache(4 << 20)


def translate_call(site: LayoutCall, target: Target, rivals: Sequence[str]) -> Translated:
    """Raises the source's own refusal, or UnwritableError. TraceError means it is not layout."""
    key = _frozen((site, target.name, tuple(rivals)))
    if (result := RESULTS.get(key)) is None:
        result = _translate(site, target, rivals)
        RESULTS.put(key, result, _WEIGHT)
    return result


def _frozen(thing: Any) -> Any:
    if isinstance(thing, np.ndarray):
        return thing.shape, thing.dtype, thing.tobytes() if thing.size < 1 << 16 else object()
    if isinstance(thing, Api | frozenset):
        return thing
    if is_dataclass(thing):
        return type(thing), *[_frozen(getattr(thing, each.name)) for each in fields(thing)]
    if isinstance(thing, dict):
        return _frozen(list(thing.items()))
    return (type(thing), *map(_frozen, thing)) if isinstance(thing, list | tuple) else repr(thing)


def _translate(site: LayoutCall, target: Target, rivals: Sequence[str]) -> Translated:
    if not any(bindings(site)):
        _raise_mismatch(site)
    refusals: list[Error] = []
    reasons: list[UnwritableError] = []
    for version in _versions(site):
        readings = interpretations(version)
        groups: dict[Any, list[Interpretation]] = {}
        for reading in readings:
            kinds = [(KINDS[role], role in OPERANDS) for _, role in sorted(reading.roles.items())]
            groups.setdefault(tuple(kinds), []).append(reading)
        waiting = list(groups.values())
        while waiting:
            group = waiting.pop(0)
            try:
                cases = cases_for(version, group[0].roles)
            except StepLimitError:
                raise
            except Error as refusal:
                refusals.append(refusal)
                continue
            try:
                drafter, draft = _first_draft(version, group, cases, target)
            except UnwritableError as reason:
                reasons.append(reason)
                break
            for others in waiting:
                draft = _for_both(drafter, draft, others)
            return Translated(draft, {name: _verdict(version, cases, name) for name in rivals})
        if refusals and not reasons and any(is_exact(version, each.roles) for each in readings):
            break  # it is refused on the very shapes that were given
    if refusals and not reasons:
        raise refusals[0]
    raise (reasons or [UnwritableError("its arguments have to be constants")])[0]


def _raise_mismatch(site: LayoutCall) -> None:
    for overload in site.api.overloads:
        try:
            overload.bind(site.args, site.kwargs)
        except Error as error:
            mismatch = error
        else:
            return  # a starred argument fills a named parameter
    raise ArgumentTypeError(f"{site.api.path}: {mismatch}")


def _versions(site: LayoutCall) -> Iterator[LayoutCall]:
    """The same call, with more or less of what is known. Less is always safe.

    Lengths are left out first where variables are unknown, since few samples would suit both.
    """
    vague = site.with_facts(ValueFact.without_lengths)
    operands = [fact for fact in site.facts.values() if fact.shape or fact.items]
    has_unknowns = any(not f.is_known and f not in operands for f in list(site.facts.values())[1:])
    seen = set()
    for version in (*([vague] if has_unknowns else []), site, site.with_constants(), vague):
        if (key := _frozen(version)) not in seen:
            seen.add(key)
            yield version


def _first_draft(
    site: LayoutCall, group: Sequence[Interpretation], cases: Sequence[Case], target: Target
) -> tuple[Drafter, CallDraft]:
    reasons, seen = [], set()
    for reading in group:
        if (key := repr((reading.meaning, reading.given))) not in seen:
            seen.add(key)
            drafter = Drafter(site, reading, cases, target)
            try:
                return drafter, drafter.draft()
            except UnwritableError as reason:
                reasons.append(reason)
    telling = [reason for reason in reasons if "takes integers" not in str(reason)]
    raise (telling or reasons)[0]


def _for_both(drafter: Drafter, draft: CallDraft, group: Sequence[Interpretation]) -> CallDraft:
    """A variable may be of another kind than was assumed, as `sizes` in `x.split(sizes)`."""
    site, roles = drafter.site, drafter.reading.roles
    names = [name for name, role in roles.items() if KINDS[role] != KINDS[group[0].roles[name]]]
    if any(roles[name] in ("tensor", "dtype") for name in names):  # a list there raises an error
        return draft
    try:
        cases = cases_for(site, group[0].roles, is_quick=True)
    except Error:
        return draft
    failures = list(drafter.failures(draft.code, [case for case in cases if not case.oddity]))
    if not failures:
        return draft
    try:
        _, other = _first_draft(site, group, cases_for(site, group[0].roles), drafter.target)
    except UnwritableError:
        other = None
    usual = [case for case in drafter.cases if not case.oddity]
    is_silent = not all(failure.fault.is_loud for failure in failures)
    if other and (is_silent or other.step != draft.step or site.tables.intersection(names)):
        fact, notes = either(draft.fact, other.fact), draft.notes + other.notes
        if not site.tables and not any(drafter.failures(other.code, usual)):
            return other._replace(fact=fact)
        if len(names) == 1 and roles[names[0]] in ("int", "axis", "index"):
            code = f"({draft.code}) if isinstance({names[0]}, int) else ({other.code})"
            return CallDraft(code, fact, notes, draft.step)
    if not all(failure.fault.is_loud for failure in failures):
        raise UnwritableError(f"it depends on the type of {' and '.join(names)}")
    taken = [f"{name} is taken to be {_NOUNS.get(roles[name], 'a tensor')}." for name in names]
    return draft._replace(notes=(*draft.notes, *taken))


def _verdict(site: LayoutCall, cases: Sequence[Case], rival: str) -> str:
    """What the same method gives in another framework."""
    own = dialect_named(site.api.path.partition(".")[0]).tensor
    member = dialect_named(rival).member(site.api.path.removeprefix(f"{own}."))
    first = next(iter(site.facts))
    # On empty inputs frameworks differ over almost any call, which says nothing about its meaning.
    usual = [case for case in cases if not case.oddity]
    verdict = "refuses"
    for case in usual[:: 1 + len(usual) // _RIVAL_CASES] if member else ():
        try:
            run = run_call(lambda values: site.call(values, member), case.sample)
        except Error:
            continue
        if is_accident(run.graph):
            continue
        if run.fingerprint != case.run.fingerprint:
            # Nobody writes `x.transpose(-2, -1)` for NumPy, where it leaves a matrix as it is.
            is_idle = run.fingerprint == run_call(itemgetter(first), case.sample).fingerprint
            if not (is_idle and site.facts[first].shape is None):
                return "differs"
        else:
            verdict = "agrees"
    return verdict

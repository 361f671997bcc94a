"""Searches for a spelling that is right: first in torch, and else in the target's own API."""

import functools
from collections.abc import Iterator, Sequence
from typing import Any

import libcst as cst

from restride._dialects import dialect_named
from restride._dialects.table import Api
from restride._port.check.calls import Call, code_of, layout_apis, role_of
from restride._port.check.editing import Draft, atom
from restride._port.check.rewrites import REWRITES, Rewrite, by_position, chunk_as_split
from restride._port.check.running import run
from restride._port.check.samples import Case, cases_of
from restride._port.check.verdict import ROUNDS, fault

Chain = tuple[Rewrite, ...]
_LONGEST_CHAIN = 3


def applied(chain: Chain, draft: Draft) -> cst.BaseExpression | None:
    """None if a rewrite does not apply, or if the result would lose a comment."""
    old = draft.node
    for rewrite in chain:
        if not draft.path or not (changed := rewrite(draft)):
            return None
        draft = changed
    new: cst.BaseExpression = draft.node.with_changes(lpar=old.lpar, rpar=old.rpar)
    return new if code_of(new).count("#") == code_of(old).count("#") else None


def _template(call: Call) -> Draft:
    node: Any = cst.parse_expression(call.code)
    return Draft(node.func if call.api.role == "layer" else node, call.path, call, "torch")


def _code(draft: Draft) -> str:
    return code_of(draft.node) + "(v0)" * (draft.call.api.role == "layer")


def _drafts(call: Call, rewrites: Sequence[Rewrite], depth: int) -> Iterator[tuple[Chain, Draft]]:
    """Shorter chains first, starting with the empty one."""
    level: list[tuple[Chain, Draft]] = [((), _template(call))]
    seen = {call.code}
    yield from level
    for _ in range(depth):
        level, before = [], level
        for chain, draft in before:
            for rewrite in rewrites if draft.path else ():
                new = rewrite(draft) if rewrite not in chain else None
                if new and (code := _code(new)) not in seen:
                    seen.add(code)
                    level.append(((*chain, rewrite), new))
                    yield level[-1]


def _is_right(code: str, cases: Sequence[Case], framework: str) -> bool:
    def is_right(case: Case) -> bool:
        outcome = run(code, case[0], framework)
        return (
            outcome.has_result_of(case[1]) if framework == "torch" else not fault(case[1], outcome)
        )

    return bool(cases) and all(map(is_right, cases))


class Mender:
    """For one call. `seen` are cases from a real run, which a spelling must suit too."""

    def __init__(self, call: Call, target: str, seen: Sequence[Case] = ()) -> None:
        self.call, self.target = call, target
        self._cases = [*seen, *cases_of(call, ROUNDS)]
        self._search = _drafts(call, REWRITES, _LONGEST_CHAIN)
        self._found: list[Chain] = []

    def fixes(self) -> Iterator[Chain]:
        """Chains that give torch's result both in torch and in the target."""
        yield from list(self._found)
        for chain, draft in self._search:
            code = _code(draft)
            if chain and all(_is_right(code, self._cases, f) for f in (self.target, "torch")):
                self._found.append(chain)
                yield chain

    @functools.cached_property
    def own_spelling(self) -> tuple[Chain, str] | None:
        """A chain that ends in a call of the target's, and what it makes of the template. It is
        right in the most cases, and in any others the target refuses it."""
        best, least = None, self._refusals(self.call.code)
        for chain, draft in _drafts(self.call, (by_position, chunk_as_split), 2):
            for api in _counterparts(layout_apis()[draft.path], self.target):
                step: Rewrite = functools.partial(_as_call_of, api)
                if (new := step(draft)) and (count := self._refusals(_code(new))) < least:
                    best, least = ((*chain, step), code_of(new.node)), count
                    if not count:
                        return best
        return best

    def _refusals(self, code: str) -> int:
        """As many as there are cases, if it is silently wrong in any."""
        count = 0
        for sample, ours in self._cases:
            theirs = run(code, sample, self.target)
            kind = fault(ours, theirs)
            if kind in ("differs", "trap") or isinstance(theirs.error, TypeError):
                return len(self._cases)
            count += kind is not None
        return count


@functools.cache
def mender_of(call: Call, target: str) -> Mender:
    return Mender(call, target)


def _counterparts(api: Api, target: str) -> list[Api]:
    """The target's entries of the same name, and then those that spell the same step."""

    def steps(entry: Api, spelled: bool = False) -> set[str]:
        overloads = [o for o in entry.overloads if o.is_spelling or not spelled]
        return {meaning.step for overload in overloads for meaning in overload.meanings}

    roles = (api.role,) if api.role in ("layer", "factory") else ("function", "method")
    entries = [other for other in dialect_named(target).apis.values() if other.role in roles]
    named = [other for other in entries if other.path.endswith("." + api.path.rpartition(".")[2])]
    return named + [other for other in entries if steps(other, spelled=True) & steps(api)]


def _as_call_of(api: Api, draft: Draft) -> Draft | None:
    arguments = draft.arguments
    if api.role != "layer" and (draft.tensor is None or draft.name == "__getitem__"):
        return None
    if role_of(api) == "method":
        function: Any = cst.Attribute(atom(draft.tensor), cst.Name(api.path.rpartition(".")[2]))
    else:
        function = cst.parse_expression(api.path)
        arguments = arguments if api.role == "layer" else [cst.Arg(draft.tensor), *arguments]
    return draft._replace(node=cst.Call(function, arguments), path="")

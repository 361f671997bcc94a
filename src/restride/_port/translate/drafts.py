"""Writing a whole trace for the target, and finding out for which shapes the result holds."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from restride._dialects.table import Trap
from restride._frontend.expressions import Expression
from restride._frontend.fingerprint import Spec
from restride._port.translate.decompose import FALLBACKS
from restride._port.translate.fitting import generalise
from restride._port.translate.render import as_expression, as_statements
from restride._port.translate.running import specs_in
from restride._port.translate.source import Case
from restride._port.translate.spelling import ALL, constant
from restride._port.translate.steps import Output, Step, Steps
from restride._port.translate.symbols import UnwritableError
from restride._port.translate.writer import Target, Term, Writer, fault_of
from restride._support.pytree import parts_of

Ranks = tuple[int, ...]
_BRIEF = 80  # characters
# Parts of the names of steps that suggest 4 axes.
_IMAGES = ("pixel_", "depth", "channel_shuffle", "im2col", "batch", "pad")


@dataclass
class Draft:
    code: str
    statements: list[str]
    avoided: list[tuple[str, Trap]]
    is_for_images: bool
    # What the check of the whole found. Cases with an empty input are kept apart from the others.
    ranks: set[Ranks] = field(default_factory=set)  # at which it is never wrong
    other_ranks: set[Ranks] = field(default_factory=set)
    refused: list[tuple[Case, str]] = field(default_factory=list)  # within `ranks`, and why
    when_empty: list[tuple[Case, str]] = field(default_factory=list)
    is_loud: bool = True  # wherever it fails, it raises an error
    fault: str = ""

    @property
    def is_usable(self) -> bool:
        """Code for one rank among many would be a guess at what the user has."""
        is_usual = self.is_for_images and self.is_loud
        is_usual = is_usual and any(set(ranks) == {4} for ranks in self.ranks)
        return bool(self.ranks) and (is_usual or len(self.ranks) >= len(self.other_ranks))


def specs_of(case: Case) -> list[Spec]:
    return [spec for kind in case.sample.values() for spec in specs_in(kind)]


def _ranks_of(case: Case) -> Ranks:
    return tuple([len(specs_in(kind)[0].shape) for kind in case.sample.values()])


def _is_empty(case: Case) -> bool:
    return any(0 in spec.shape for spec in specs_of(case))


def _oddness(case: Case) -> tuple[int, int]:
    """Least for a case with four axes, none of them short."""
    lengths = [length for spec in specs_of(case) for length in spec.shape]
    return sum(abs(rank - 4) for rank in _ranks_of(case)), -min(lengths, default=0)


def best_draft(cases: Sequence[Case], target: Target) -> Draft:
    usual = sorted([case for case in cases if not _is_empty(case)] or cases, key=_oddness)
    drafts: list[Draft] = []
    reasons = []
    for group in _groups(usual):
        try:
            draft = _write(group, target)
        except UnwritableError as reason:
            reasons.append(str(reason))
            continue
        _check(draft, cases, usual, target)
        if not draft.other_ranks and not draft.refused:
            is_brief = len(draft.code) < _BRIEF or not draft.is_for_images
            if is_brief or len(draft.ranks) == 1:
                return _plainer(draft, drafts)
        drafts += [draft] if draft.is_usable else []
        reasons.append(draft.fault or "it depends on the number of axes")
    if not drafts:
        raise UnwritableError(reasons[0])
    return _plainer(min(drafts, key=lambda d: (len(d.other_ranks), len(d.refused))), drafts)


def _plainer(best: Draft, others: Sequence[Draft]) -> Draft:
    """The target's own operator for a batch of images beats a long composition for any rank,
    provided that it refuses the other ranks."""
    short = [d for d in others if d.is_loud and not d.refused and 2 * len(d.code) < len(best.code)]
    return short[0] if short else best


def _groups(cases: Sequence[Case]) -> Iterator[list[tuple[Case, Steps]]]:
    """Cases with the same steps, for which one piece of code might do, most promising first."""
    seen = []
    for idioms in (True, False):
        read = [(case, Steps(case.run, idioms)) for case in cases]
        usual = [pair for pair in read if _ranks_of(pair[0]) == _ranks_of(cases[0])]
        # The lowest rank is often a special case, whose calls the same code may still suit.
        lowest = min(min(_ranks_of(case)) for case in cases)
        higher = [pair for pair in read if min(_ranks_of(pair[0])) > lowest]
        for chosen in filter(None, (read, higher, usual)):
            alike = defaultdict(list)
            for pair in chosen:
                alike[pair[1].outline].append(pair)
            outline, group = max(alike.items(), key=lambda entry: len(entry[1]))
            if (key := (len(group), outline, not idioms and len(cases) == 1)) not in seen:
                seen.append(key)
                yield group


def _write(group: Sequence[tuple[Case, Steps]], target: Target) -> Draft:
    writer = Writer(target, FALLBACKS, [case.sample for case, _ in group])
    terms: list[Term] = []
    for steps in zip(*[steps.steps for _, steps in group], strict=True):
        terms.append(_write_step(writer, steps, [terms[i] for i in steps[0].operands]))

    def named(node: Any) -> Any:
        if isinstance(node, Output):
            return terms[node.step]
        parts = parts_of(node)
        if isinstance(parts, dict):
            return {key: named(part) for key, part in parts.items()}
        return node if parts is None else type(node)(map(named, parts))

    result = repr(named(generalise([steps.result for _, steps in group], writer.inputs)))
    codes = {name: term.code for name, term in writer.terms.items() if term.code}
    return Draft(
        as_expression(result, codes, writer.terms),
        as_statements(result, codes, writer.terms),
        writer.avoided,
        any(word in step.name for step in group[0][1].steps for word in _IMAGES),
    )


def _write_step(writer: Writer, steps: Sequence[Step], operands: list[Term]) -> Term:
    """`steps` has the one step as each sample makes it."""
    name = steps[0].name
    if name == "list":
        return writer.listed(operands)
    reason = UnwritableError("its arguments depend on the shape")
    arrays = [*writer.inputs, *[x.shapes for x in operands if not x.is_input]]
    for i in range(min(len(step.readings) for step in steps)):
        try:
            arguments = generalise([step.readings[i] for step in steps], arrays)
        except UnwritableError:
            continue
        if name == "input":
            return writer.terms[arguments["name"]]
        if name == "constant":
            return _constant(writer, arguments["values"])
        if name == "select" and all(entry in (..., ALL) for entry in arguments["key"]):
            return operands[0]
        if name == "pad":
            if not arguments:
                continue
            arguments["widths"] = dict(arguments["widths"])
        try:
            return writer.write_somehow(name, operands[0], arguments)
        except UnwritableError as failure:
            reason = failure
            if writer.count == 1:
                break
    raise reason


def _constant(writer: Writer, values: Any) -> Term:
    distinct = {item.tobytes() for item in values.ravel()}
    if len(distinct) > 1:
        return writer.term(
            constant(writer, values), [Spec(values.shape, values.dtype)] * writer.count
        )
    value = values.flat[0].item() if distinct else 0
    return next(iter(writer.terms.values())).filled(values.shape, value, values.dtype)


def _check(draft: Draft, cases: Sequence[Case], usual: Sequence[Case], target: Target) -> None:
    expression = Expression(draft.code, target.name, ())
    wrong: set[Ranks] = set()
    right: set[Ranks] = set()
    refused, empty, plain = [], [], set(map(id, usual))
    for case in cases:
        fault = fault_of(expression, case.sample, case.run, target)
        if not fault:
            right.update([_ranks_of(case)] if id(case) in plain else [])
        elif id(case) not in plain:
            empty.append((case, fault.reason))
        elif fault.is_loud:
            refused.append((case, fault.reason))
        else:
            wrong.add(_ranks_of(case))
        if fault and len(cases) == 1:
            draft.fault = fault.reason
    draft.is_loud = not wrong
    draft.ranks = right - wrong
    draft.other_ranks = set(map(_ranks_of, usual)) - draft.ranks
    draft.refused = [pair for pair in refused if _ranks_of(pair[0]) in draft.ranks]
    draft.when_empty = [pair for pair in empty if _ranks_of(pair[0]) not in draft.other_ranks]
    if draft.other_ranks and not draft.ranks and not draft.fault:
        draft.fault = "its steps depend on the lengths of the axes"

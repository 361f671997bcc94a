"""What a porter should know about a translation, in sentences."""

import math
from collections.abc import Iterator, Sequence

from restride._dialects.table import Trap
from restride._port.translate.drafts import Draft, Ranks, specs_of
from restride._port.translate.source import Case, Source


def trap_text(path: str, trap: Trap) -> str:
    return f"{path} has a trap when {trap.condition.en}. {trap.summary.en}"


def notes_on(draft: Draft, source: Source, cases: Sequence[Case]) -> Iterator[str]:
    for name in sorted(source.sequences):
        yield f"{name} is taken to be a list of arrays."
    if not isinstance(source.call, str):
        if cases[0].run.graph.captured:
            yield "An array that is not an argument is written out, with the values it has now."
        if not source.is_fixed:
            yield f"The free axes' formulas are inferred from {len(cases)} traced shapes."
    if draft.other_ranks:
        yield f"Holds only where {_ranks_text(draft, source.inputs)}; give the shape otherwise."
    if draft.refused:
        yield f"Raises an error on some shapes that the original takes, {_example(draft.refused)}"
    if draft.when_empty:
        example = _example(draft.when_empty)
        yield f"Holds where no axis has length 0. It fails on some empty inputs, {example}"
    for path, trap in (pair for case in cases for pair in case.run.traps):
        yield f"{trap_text(path, trap)} The translation follows the documentation."
    for path, trap in draft.avoided:
        if f"{path}(" not in draft.code:
            yield f"{trap_text(path, trap)} The translation avoids it."


def _example(failures: Sequence[tuple[Case, str]]) -> str:
    def size(failure: tuple[Case, str]) -> int:
        return sum(math.prod(n + 1 for n in spec.shape) for spec in specs_of(failure[0]))

    case, reason = min(failures, key=size)
    shapes = [
        f"{name} of shape {[s.shape for s in kind] if isinstance(kind, list) else kind.shape}"
        for name, kind in case.sample.items()
    ]
    return f"such as {' and '.join(shapes)}: {reason.removesuffix('.')}."


def _ranks_text(draft: Draft, names: Sequence[str]) -> str:
    """A range for each input if that leaves out every other case, or else a list of the cases."""
    allowed = [{ranks[i] for ranks in draft.ranks} for i in range(len(names))]

    def is_allowed(ranks: Ranks) -> bool:
        return all(rank in each for rank, each in zip(ranks, allowed, strict=True))

    if any(map(is_allowed, draft.other_ranks)):
        if all(len(set(ranks)) > 1 for ranks in draft.other_ranks):
            return f"{' and '.join(names)} have the same number of axes"
        listed = " or ".join(map(str, sorted(draft.ranks)))
        return f"the numbers of axes of ({', '.join(names)}) are {listed}"
    parts = []
    for i, (name, each) in enumerate(zip(names, allowed, strict=True)):
        if others := {ranks[i] for ranks in draft.other_ranks} - each:
            is_open = len(each) > 1 and max(others) < min(each)
            counts = f"{min(each)} or more" if is_open else " or ".join(map(str, sorted(each)))
            parts.append(f"{name} has {counts} {'axis' if counts == '1' else 'axes'}")
    return " and ".join(parts)

"""What a porter should know about a translation, in sentences."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from restride._dialects.table import Trap
from restride._port.translate.running import Fault, specs_in
from restride._port.translate.samples import Case


class Failure(NamedTuple):
    case: Case
    fault: Fault


def trap_text(path: str, trap: Trap) -> str:
    return f"{path} has a trap when {trap.condition.en}. {trap.summary.en}"


def trap_notes(
    cases: Sequence[Case], avoided: Sequence[tuple[str, Trap]], code: str
) -> Iterator[str]:
    for path, trap in (pair for case in cases if not case.oddity for pair in case.run.traps):
        yield f"{trap_text(path, trap)} The translation follows the documentation."
    for path, trap in avoided:
        if f"{path}(" not in code:
            yield f"{trap_text(path, trap)} The translation avoids it."


def conditions(
    failures: Sequence[Failure], unranked: Sequence[str], rank: int | None
) -> Iterator[str]:
    """`rank` is the one that was assumed for the tensors `unranked`."""

    def having(oddity: str) -> list[Failure]:
        return [failure for failure in failures if failure.case.oddity == oddity]

    tensors = " and ".join(unranked) + (" have" if len(unranked) > 1 else " has")
    if rank is not None:
        axes = "1 axis" if rank == 1 else f"{rank} axes"
        yield f"Holds only where {tensors} {axes}; give the shape otherwise."
    elif having("scalar"):
        yield f"Holds only where {tensors} 1 or more axes; give the shape otherwise."
    zeros = dict.fromkeys(failure.case.variable for failure in having("zero"))
    negatives = {failure.case.variable: None for failure in having("negative")}
    for names, bound in ((zeros, "at least 1"), (negatives.keys() - zeros.keys(), "at least 0")):
        if names:
            yield f"Holds only where every number in {', '.join(sorted(names))} is {bound}."
    if having(""):
        yield f"Raises an error on some shapes that the original takes, {_example(having(''))}"
    if having("empty"):
        yield "Holds where no axis has length 0."


def _example(failures: Sequence[Failure]) -> str:
    def size(failure: Failure) -> int:
        specs = [spec for given in failure.case.sample.values() for spec in specs_in(given)]
        return sum(math.prod(n + 1 for n in spec.shape) for spec in specs)

    case, fault = min(failures, key=size)
    parts = []
    for name, given in case.sample.items():
        if shapes := [spec.shape for spec in specs_in(given)]:
            parts.append(f"{name} of shape {shapes if isinstance(given, list) else shapes[0]}")
        elif given is not None:
            parts.append(f"{name} = {given.tolist() if isinstance(given, np.ndarray) else given}")
    return f"such as {', '.join(parts)}: {fault.reason.removesuffix('.')}."

"""Whether a call ports as it is, and if not, why, with the smallest example."""

import functools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from restride._port.check.calls import Call
from restride._port.check.running import Outcome, Sample, Tensor, run, tensors_in
from restride._port.check.samples import Case, cases_of, in_torch

# The ways in which a port goes wrong, worst first.
KINDS = ("differs", "trap", "fails", "limit")
ROUNDS = 3  # of samples, for a call that has failed on the first
_SHRINK_TRIES = 200


class Verdict(NamedTuple):
    kind: str
    is_certain: bool  # it goes wrong in every case, or in one that the user's script really made
    sample: Sample


def fault(ours: Outcome, theirs: Outcome) -> str | None:
    if theirs.traps:
        return "trap"
    if theirs.error:
        return "fails"
    if theirs.limit():
        return "limit"
    return None if theirs.has_result_of(ours) else "differs"


def judge(call: Call, cases: Sequence[Case], target: str) -> Verdict | None:
    faults = [(fault(ours, run(call.code, sample, target)), sample) for sample, ours in cases]
    wrong = [(kind, sample) for kind, sample in faults if kind]
    if not wrong:
        return None
    kind, sample = min(wrong, key=lambda pair: (KINDS.index(pair[0]), _weight(pair[1])))
    return Verdict(kind, len(wrong) == len(cases), _shrunk(call, sample, kind, target))


@functools.cache
def _ports(call: Call, target: str) -> bool:
    return not any(fault(ours, run(call.code, sample, target)) for sample, ours in cases_of(call))


@functools.cache
def verdict_on(call: Call, target: str) -> Verdict | None:
    return None if _ports(call.general(), target) else judge(call, cases_of(call, ROUNDS), target)


def _weight(sample: Sample) -> tuple[int, int, int]:
    tensors = tensors_in(sample)
    views, axes = sum(bool(x.strides) for x in tensors), sum(len(x.shape) for x in tensors)
    return views, axes, sum(x.size for x in tensors)


def _shrunk(call: Call, sample: Sample, kind: str, target: str) -> Sample:
    tries = 0
    while tries < _SHRINK_TRIES:
        for smaller in _smaller(call, sample):
            tries += 1
            ours = in_torch(call, smaller)
            if ours and fault(ours, run(call.code, smaller, target)) == kind:
                sample = smaller
                break
        else:
            break
    return sample


def _smaller(call: Call, sample: Sample) -> Iterator[Sample]:
    def changed(change: Any, value: Any = sample) -> Any:
        if isinstance(value, Tensor):
            return change(value) if value.values is None else value
        is_sequence = isinstance(value, list | tuple)
        return type(value)([changed(change, item) for item in value]) if is_sequence else value

    def shorter(x: Tensor, axis: int, old: int, new: int) -> Tensor:
        """A view keeps its strides, and so stays a view."""
        shape = [new if (i, n) == (axis, old) else n for i, n in enumerate(x.shape)]
        return x._replace(shape=tuple(shape))

    def packed(x: Tensor) -> Tensor:
        return x._replace(strides=None, offset=0)

    tensors = [x for x in tensors_in(sample) if x.values is None]
    if any(x.strides for x in tensors):
        yield changed(packed)
    for axis, old in dict.fromkeys(pair for x in tensors for pair in enumerate(x.shape)):
        for new in sorted({1, 2, old // 2, old - 1}):
            if 0 < new < old:
                yield changed(functools.partial(shorter, axis=axis, old=old, new=new))
    for i, (value, fact) in enumerate(zip(sample, call.facts, strict=True)):
        if type(value) is int and value > 1 and fact.kind != "constant":
            yield from ([*sample[:i], new, *sample[i + 1 :]] for new in sorted({1, value // 2}))

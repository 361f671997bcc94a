"""Values for a call's holes that torch accepts. They are seeded, so a verdict never varies."""

import ast
import functools
import math
import random
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from restride._graph.graph import Input, value_of
from restride._plan.box import Shape, dense_strides
from restride._port.check.calls import Call
from restride._port.check.facts import INT, SEQUENCES, TENSOR, UNKNOWN, Fact, join_all
from restride._port.check.forms import Form, arguments_of, readings
from restride._port.check.running import Outcome, Sample, Tensor, run

_USUAL_RANK = 5  # higher ranks are tried only for a call that needs them
_MAX_RANK = 10
_MAX_SIZE = 1 << 40
_AXES = ("dim", "axis", "source", "destination", "start_dim", "end_dim")
_MODES = ("constant", "reflect", "replicate", "circular")

Case = tuple[Sample, Outcome]  # with what torch does


def in_torch(call: Call, sample: Sample) -> Outcome | None:
    """None unless torch accepts the sample, and gives as many pieces as the source unpacks."""
    outcome = run(call.code, sample, "torch")
    is_sequence = isinstance(outcome.result, tuple | list)
    if is_sequence and call.pieces not in (None, len(outcome.result)):
        return None
    return None if outcome.error or outcome.traps else outcome


@functools.lru_cache(4096)
def cases_of(call: Call, rounds: int = 1) -> list[Case]:
    cases: list[Case] = []
    for forms in readings(call):
        kinds = [form.kind for form in forms]
        first = call.facts[kinds.index("tensor")] if "tensor" in kinds else UNKNOWN
        least, before = max(1, first.least_rank), len(cases)
        for rank in range(least, _MAX_RANK) if first.rank is None else [first.rank]:
            if rank > _USUAL_RANK and len(cases) > before:
                break
            for seed in range(rounds * (1 if first.rank is None else 3)):
                cases += _of_rank(call, forms, rank, random.Random(rank + 16 * seed))
    return [case for case in cases if _is_usual(case[1].result)] or cases


def _is_usual(result: Any) -> bool:
    """`w[:, None, None, None]` would give seven axes for some ranks, but is not meant for them."""
    value = value_of(result)
    return not value or value.layout.ndim <= _USUAL_RANK + 1


def _of_rank(call: Call, forms: Sequence[Form], rank: int, rng: random.Random) -> list[Case]:
    """Five at most. Each try draws numbers, and then a shape that may suit them."""
    cases: list[Case] = []
    for attempt in range(14):
        values = [_number(*pair, rank, rng) for pair in zip(forms, call.facts, strict=True)]
        try:
            shape = _shape(attempt, rank, _sequences(arguments_of(call, values)), call.pieces, rng)
            if call.name.lower() == "fold":
                shape = _columns(call, values, rank)
        except TypeError:  # as for a star before a number
            break
        if shape is None or math.prod(shape) > _MAX_SIZE:
            continue
        if call.name not in ("reshape", "view"):  # where a 0 in the shape needs an empty input
            shape = tuple([length or 1 for length in shape])
        for part in _parts(shape) if any(form.parameter == "src" for form in forms) else [shape]:
            sample = _with_tensors(call, forms, values, (shape, part), attempt, rng)
            if outcome := in_torch(call, sample):
                cases.append((sample, outcome))
                break
        if len(cases) == 5:
            break
    return cases


def _columns(call: Call, values: Sequence[Any], rank: int) -> Shape | None:
    """The input of `fold`, whose last two lengths follow from the other arguments."""
    args, kwargs = arguments_of(call, values)
    given = call.api.overloads[0].signature.bind(*args, **kwargs)
    given.apply_defaults()
    _, *options = given.args
    if rank < 2 or any(np.size(option) not in (1, 2) for option in options):
        return None
    image, size, dilation, padding, stride = (np.resize(option, 2) for option in options)
    counts = (image + 2 * padding - dilation * (size - 1) - 1) // np.maximum(stride, 1) + 1
    return (
        (*[2] * (rank - 2), 2 * int(size.prod()), int(counts.prod())) if min(counts) > 0 else None
    )


def _parts(shape: Shape) -> Iterator[Shape]:
    """What a scatter may replace: a diagonal, a slice, or a part of one axis."""
    yield from [(*shape[2:], n) for n in range(1, 4)]
    for axis, length in enumerate(shape):
        for part in ((), (1,), (2,), (length - 1,), (length,)):
            yield (*shape[:axis], *part, *shape[axis + 1 :])


def _number(form: Form, fact: Fact, rank: int, rng: random.Random) -> Any:
    """The value of a hole that holds no tensor."""
    name, is_axis = form.parameter, form.parameter.startswith(_AXES)
    if fact.kind == "constant":
        return ast.literal_eval(fact.value)
    if form.kind == "text":
        return rng.choice(_MODES)
    if form.kind == "int":
        if is_axis:
            return rng.randrange(-rank, rank) if rank else 0
        low = {"key": -1, "start": -2, "index": -1, "pad": 0, "padding": 0}.get(name, 1)
        return rng.randint(low, 1 if name in ("key", "index") else 3)
    if form.kind != "ints":
        return ()
    container = {"tuple": tuple, "list": list}.get(fact.kind) or rng.choice((tuple, list))
    length = fact.rank if fact.kind in SEQUENCES else None
    if length is None:
        pairs = (2, 2 * rank, min(2 * rank, rng.choice((4, 6))))
        length = rng.choice(pairs if name in ("pad", "padding") else (1, 2, rank, rank))
    if is_axis and length <= rank:
        return container(rng.sample(range(rank), length))
    low, high = {"key": (0, 1), "pad": (0, 2), "padding": (0, 2)}.get(name, (1, 3))
    return container([rng.randint(low, high) for _ in range(length)])


def _sequences(arguments: tuple[tuple[Any, ...], dict[str, Any]]) -> list[list[int]]:
    """The lists of integers among the arguments. The lone integers count as one more."""
    values = [*arguments[0], *arguments[1].values()]
    lists = [value for value in values if isinstance(value, list | tuple)]
    found = [[n for n in items if type(n) is int] for items in (*lists, values)]
    return [numbers for numbers in found if numbers]


def _shape(
    attempt: int, rank: int, sequences: list[list[int]], pieces: int | None, rng: random.Random
) -> Shape | None:
    if attempt < 3:
        return tuple(rng.choices((2, 3, 4, 5, 6), k=rank))
    numbers = [2 if n < 0 else n for n in sequences[0]] if sequences else [2]
    if attempt < 6 and sequences and rank:  # as a reshape or an expansion needs
        padded = [1] * (rank - len(numbers)) + numbers
        return (*padded[: rank - 1], math.prod(padded[rank - 1 :])) if attempt != 4 else (1,) * rank
    first, most = numbers[0], max([abs(n) for each in sequences for n in each], default=2)
    several = first * (pieces or 2)
    lengths = (
        1,
        sum(numbers),
        several,
        several - 1,
        2 * most + 1,
        math.prod(numbers),
        most**2,
        pieces or 2,
    )
    length = lengths[attempt % len(lengths)]
    return (length,) * rank if 0 < length < 1 << 16 else None


def _with_tensors(
    call: Call,
    forms: Sequence[Form],
    values: Sequence[Any],
    shapes: tuple[Shape, Shape],
    attempt: int,
    rng: random.Random,
) -> Sample:
    shape, part = shapes
    pairs = list(zip(forms, call.facts, strict=True))
    known = [fact.dtype for form, fact in pairs if form.kind == "tensor" and fact.dtype]
    dtype = known[0] if known else "float32"

    def tensor(form: Form, fact: Fact) -> Tensor:
        if fact.may_be_empty and form.parameter == "tensors" and attempt % 2:
            return Tensor((0,), dtype)
        own = part if form.parameter == "src" else shape
        x = Tensor(own, fact.dtype or dtype)
        if fact.is_dense and not fact.is_new and attempt % 2:
            return x._replace(strides=dense_strides(own), offset=1)
        return x if fact.is_dense or not own else _view(x, attempt % 3)

    sample = list(values)
    for i, (form, fact) in enumerate(pairs):
        if form.kind == "tensor":
            sample[i] = tensor(form, fact)
        elif form.kind == "tensors":
            container = tuple if fact.kind == "tuple" else list
            sample[i] = container([tensor(form, TENSOR)] * 2)
        elif form.kind == "index":
            sample[i] = _index(form, fact, shape, rng)
    return sample


def _view(x: Tensor, kind: int) -> Tensor:
    """As it is, or with an offset and gaps, or with its last axis slowest."""
    if kind == 1:
        return x._replace(strides=dense_strides((*x.shape[:-1], x.shape[-1] + 1)), offset=1)
    if kind == 2 and len(x.shape) > 1:
        slowest, *others = dense_strides((x.shape[-1], *x.shape[:-1]))
        return x._replace(strides=(*others, slowest))
    return x


def _index(form: Form, fact: Fact, shape: Shape, rng: random.Random) -> Tensor:
    rank = rng.choice((1, len(shape))) if fact.rank is None else fact.rank
    if form.parameter == "key":
        rank = 1 if fact.rank is None else rank
    if form.parameter == "mask":
        return Tensor(shape[len(shape) - rank :], "bool", values=(1, 0, 1))
    if fact.dtype == "bool" or form.parameter == "repeats":  # as long as some axes of the input
        start = rng.randrange(max(1, len(shape) - rank + 1))
        lengths = tuple([min(n, 16) for n in shape[start : start + rank]])
        return Tensor(lengths, fact.dtype or "int64", values=(1, 0, 1))
    return Tensor((2,) * rank, "int64", values=(1, 0))


@functools.cache
def _results(call: Call) -> list[tuple[Tensor | None, Fact]]:
    """The first tensor of each case, and the fact about its result."""

    def fact_of(result: Any) -> Fact:
        if value := value_of(result):
            layout = value.layout
            is_dense = layout.is_contiguous()
            is_copy = not isinstance(value.graph.buffers[layout.source].origin, Input)
            is_new = is_dense and is_copy and not layout.offset
            return Fact(
                "tensor", None, layout.ndim, layout.ndim, layout.dtype.name, is_dense, is_new
            )
        if isinstance(result, tuple | list):
            return Fact("tuple", join_all(map(fact_of, result[:3])), len(result))
        return INT if type(result) is int else UNKNOWN

    def first(sample: Sample) -> Tensor | None:
        return sample[0] if sample and isinstance(sample[0], Tensor) else None

    return [(first(sample), fact_of(outcome.result)) for sample, outcome in cases_of(call)]


@functools.cache
def numpy_takes(call: Call) -> bool:
    return any(not run(call.code, sample, "numpy").error for sample, _ in cases_of(call))


def has_cases(call: Call) -> bool:
    return bool(_results(call.general()))


@functools.cache
def result_of(call: Call) -> Fact:
    """What holds for the call's result in every case that fits the facts about its tensor."""
    given = call.facts[0] if call.facts else UNKNOWN

    def fitting() -> Iterator[Fact]:
        for x, result in _results(call.general()):
            rank = len(x.shape) if x else None
            fits = not x or (given.rank in (None, rank) and len(x.shape) >= given.least_rank)
            if fits and not (x and given.is_dense and x.strides):
                yield result

    def certain(fact: Fact) -> Fact:
        """Samples are float32 for want of knowing better, and lists have arbitrary lengths."""
        if fact.kind == "tuple":
            return Fact("tuple", certain(fact.value))
        is_guess = fact.dtype == "float32" and given.dtype != "float32" and call.name != "float"
        fact = fact._replace(dtype="") if is_guess else fact
        is_open = any(f.kind == "ints" for forms in readings(call.general()) for f in forms)
        return fact._replace(rank=None, least_rank=0) if is_open else fact

    return certain(join_all(fitting()))

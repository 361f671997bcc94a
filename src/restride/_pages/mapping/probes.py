"""The calls on which a torch API is compared: its samples, each changed in one way at a time."""

import functools
import re
import tomllib
from collections.abc import Iterator
from importlib import resources
from inspect import Parameter
from typing import Any, NamedTuple

from restride._dialects.table import Api, Overload
from restride._pages.mapping.calls import Call, Input, Inputs, bind, literal
from restride._pages.text import parse_arguments
from restride._port.answers import Answer
from restride._support.language import Phrase

_AXIS = re.compile(r"(start_|end_)?(dim|axis)(s|\d|ension)?|source|destination")
_OMITTED = Phrase("`{name}` is left out", "省略 `{name}`")
_IS = Phrase("`{name}` is `{value}`", "`{name}` 为 `{value}`")
_LIST = Phrase("`{name}` is a list, not a tuple", "`{name}` 为 list 而非 tuple")
_SHAPE = Phrase("the input has shape {shape}", "输入形状为 {shape}")
_RANK = Phrase("the input has rank {rank}", "输入为 {rank} 维")
_EMPTY = Phrase("the input has no elements", "输入为空 Tensor")
_MIXED = Phrase("the inputs differ in dtype", "各输入的数据类型不同")


class Probe(NamedTuple):
    call: Call
    answer: Answer  # torch's, which is never a refusal
    parameter: str | None = None  # the one that was changed, unless this is a sample itself
    change: Phrase | None = None
    is_edge: bool = False  # a corner case, which is reported but does not decide the category


@functools.cache
def data() -> dict[str, Any]:
    return tomllib.loads((resources.files(__package__) / "apis.toml").read_text(encoding="utf-8"))


def _samples_for(api: Api) -> list[str]:
    """By the API's path below `torch`, or else by its last name."""
    samples: dict[str, list[str]] = data()["samples"]
    keys = api.path.partition(".")[2], api.path.rpartition(".")[2], "*"
    return next(samples[key] for key in keys if key in samples)


def probes_of(api: Api, overload: Overload) -> list[list[Probe]]:
    """A list for each sample that suits the overload: the sample, then its variants."""
    families = []
    for line in _samples_for(api):
        text, *shapes = line.split("|")
        if (arguments := bind(overload, parse_arguments(text))) is None:
            continue
        named = zip("xyz", shapes, strict=False)
        inputs = tuple([Input(name, literal(shape.strip())) for name, shape in named])
        sample = Call(api, overload, arguments, inputs)
        probes = [Probe(sample, sample.answer(), is_edge=_is_degenerate(inputs))]
        if probes[0].answer.is_result:
            for call, parameter, change, is_edge in _variants(sample):
                if (answer := call.answer()).is_result:
                    is_edge = is_edge or _is_degenerate(call.inputs)
                    probes.append(Probe(call, answer, parameter, change, is_edge))
            families.append(probes)
    return families


def _is_degenerate(inputs: Inputs) -> bool:
    return any(0 in x.shape or not x.shape for x in inputs)


def _variants(sample: Call) -> Iterator[tuple[Call, str, Phrase, bool]]:
    parameters = sample.overload.signature.parameters
    for name, text in sample.arguments.items():
        value, is_spread = literal(text), parameters[name].kind is Parameter.VAR_POSITIONAL
        others = {key: given for key, given in sample.arguments.items() if key != name}
        if parameters[name].default is not Parameter.empty:
            yield sample._replace(arguments=others), name, _OMITTED.filled(name=name), False
        if isinstance(value, tuple) and not is_spread:
            call = sample._replace(arguments={**others, name: repr(list(value))})
            yield call, name, _LIST.filled(name=name), False
        usual, edges = _other_values(value, bool(_AXIS.fullmatch(name)))
        for other in dict.fromkeys([*usual, *edges]):
            if other != value and (not is_spread or (isinstance(other, tuple) and other)):
                call = sample._replace(arguments={**others, name: repr(other)})
                yield call, name, _IS.filled(name=name, value=other), other not in usual
    for inputs, change, is_edge in _other_inputs(sample.inputs):
        yield sample._replace(inputs=inputs), next(iter(parameters)), change, is_edge


def _other_values(value: Any, is_axis: bool) -> tuple[list[Any], list[Any]]:
    """Usual values, and corner cases."""
    if type(value) is int:
        return ([0, 1, 2, -1, -2], []) if is_axis else ([2, 3, 4, 1], [0, -1, -2, 9])
    if not isinstance(value, tuple) or not value:
        return [], []
    first, *rest = value
    if is_axis:
        return [value[::-1], (*value[:-1], -1), value[:1], (*value, 2)], [(), (first, first)]
    usual = [value[::-1], (first + 1, *rest), *[value[1:]] * bool(rest), first]
    edges = [(-1, *rest), (*value[:-1], -1), (0, *rest), (*value[:-1], 9)]
    return usual, [*edges, (*value, 1), (*value, 1, 0), ()]


def _other_inputs(inputs: Inputs) -> Iterator[tuple[Inputs, Phrase, bool]]:
    def each(shapes: list[tuple[int, ...]]) -> Inputs:
        return tuple([x._replace(shape=shape) for x, shape in zip(inputs, shapes, strict=True)])

    old = [x.shape for x in inputs]
    for axis, length in enumerate(old[0]):
        for new in sorted({length + 1, 1, 0} - {length}, reverse=True):
            shapes = [(*s[:axis], *[new] * (axis < len(s)), *s[axis + 1 :]) for s in old]
            yield each(shapes), _SHAPE.filled(shape=shapes[0]) if new else _EMPTY, False
    for before, kept in [
        ((), slice(1, None)),
        ((), slice(-1, None)),
        ((1,), slice(None)),
        ((), slice(0)),
    ]:
        shapes = [before + shape[kept] for shape in old]
        yield each(shapes), _RANK.filled(rank=len(shapes[0])), False
    if len(inputs) > 1:
        yield (*inputs[:-1], inputs[-1]._replace(dtype="int64")), _MIXED, True


def change_of(sample: Call, parameter: str) -> Phrase:
    """In words, what a sample gives for the parameter."""
    if parameter == next(iter(sample.arguments)):
        return _SHAPE.filled(shape=sample.inputs[0].shape)
    return _IS.filled(name=parameter, value=sample.arguments[parameter])

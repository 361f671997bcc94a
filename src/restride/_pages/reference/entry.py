"""What a reference page says about an operator, in one language and no particular markup."""

import inspect
import types
import typing
from collections.abc import Iterator, Sequence
from inspect import Parameter
from typing import Any, NamedTuple

import numpy as np

from restride._dispatch.operators import OPERATORS
from restride._errors import Error, fact_of
from restride._figures import Figure, draw
from restride._pages.reference.samples import (
    Sample,
    examples_of,
    paragraphs,
    prose_of,
    public,
    sample_of,
    takes_sequence,
)
from restride._support.language import SPACE, Phrase, listed, sentence, words_of

_DTYPES = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64"
_DTYPES += " complex64 complex128"
_COPY = Phrase(
    "A new C-contiguous array of the input's library, or `out` if it is given.",
    "新的 C 连续数组，与输入属于同一个库；给出 `out` 时返回 `out`。",
)
_VIEW = Phrase(
    "A view of `x`, or a copy where its library or its strides allow no view.",
    "`x` 的视图；所属的库或 `x` 的步长不允许视图时为副本。",
)
_VIEWS = Phrase(
    "A tuple of views of `x`, or of copies where its library has no views.",
    "由 `x` 的视图组成的元组；所属的库不支持视图时为副本。",
)
_VIEW_OF_EACH = Phrase(
    "A tuple with a view of each input, or a copy where its library has no views.",
    "由各输入的视图组成的元组；所属的库不支持视图时为副本。",
)
_ANY_DTYPE = Phrase(
    "Elements are moved as bytes, so other types of fixed width, such as bfloat16, work too.",
    "元素按字节搬运，因此也支持 bfloat16 等其他定长类型。",
)
_DEFAULT = Phrase("Default: `{value}`.", "默认值：`{value}`。")
_UNTRANSLATED = Phrase("", "（本算子的说明暂无中文译文，以下为英文原文。）")
_NOT_ARRAY = Phrase("`{name}` is not an array", "`{name}` 不是数组")
_NOT_ARRAYS = Phrase("`{name}` is not a sequence of arrays", "`{name}` 不是数组的序列")
_NOT_INTEGER = Phrase("{names} holds something other than an integer", "{names} 中含有非整数的值")
_NO_AXIS = Phrase("{names} names an axis that does not exist", "{names} 指定的轴不存在")
_NO_INPUTS = Phrase("`{name}` is empty", "`{name}` 为空")
_BAD_OUT = Phrase("`out` does not have the result's shape", "`out` 的形状与结果不一致")
_SUCH_AS = Phrase(
    "the input does not suit the operator, as with shape {shape}: {fact}",
    "输入不满足算子的要求，例如形状为 {shape} 时：{fact}",
)


class Argument(NamedTuple):
    name: str
    type: str
    is_optional: bool
    text: str


class Entry(NamedTuple):
    name: str
    signature: str
    family: str
    prose: list[str]
    arguments: list[Argument]
    returns: str
    raises: list[tuple[str, str]]  # a built-in class, and when
    dtypes: str
    session: list[str]  # as doctest reads it
    figure: Figure | None

    @property
    def summary(self) -> str:
        return next((part for part in self.prose if part != _UNTRANSLATED.zh), "")


def entry_of(name: str, lang: str) -> Entry:
    """Words that are missing are left out, or fall back to the docstring's English."""
    words = words_of(__package__)
    own = words["operators"].get(name, {})
    samples = examples_of(name)
    if "example" in own:
        samples[:1] = [sample_of(name, own["example"])]
    parameters = list(inspect.signature(public(name)).parameters.values())
    prose = prose_of(name)
    if lang == "zh" and prose:
        prose = paragraphs(own["zh"]) if "zh" in own else [_UNTRANSLATED.zh, *prose]
    kind = _COPY if parameters[-1].name == "out" else _VIEW
    if samples and isinstance(samples[0].run(), tuple):
        kind = _VIEW_OF_EACH if OPERATORS[name].joins else _VIEWS
    family = OPERATORS[name].define.__module__.rpartition(".")[2]
    meanings = words["parameters"] | own.get("parameters", {})
    return Entry(
        name,
        str(inspect.Signature([p.replace(annotation=p.empty) for p in parameters])),
        words["families"][family](lang) if family in words["families"] else family.capitalize(),
        prose,
        [_argument(name, p, p is parameters[0], meanings.get(p.name), lang) for p in parameters],
        SPACE(lang).join([kind(lang), *([own["returns"](lang)] if "returns" in own else [])]),
        _raises(samples[0], parameters, own, lang) if samples else [],
        _dtypes(samples[0], lang) if samples else "",
        list(_session(samples)),
        draw(samples[0].call, samples[0].shapes, lang=lang) if samples else None,
    )


def _argument(
    operator: str, parameter: Parameter, is_first: bool, meaning: Phrase | None, lang: str
) -> Argument:
    texts = [sentence([meaning(lang)], lang)] if meaning else []
    is_optional = parameter.default is not parameter.empty
    if is_optional:
        texts.append(_DEFAULT(lang, value=repr(parameter.default).replace("'", '"')))
    if is_first or parameter.name == "out":
        kind = "Sequence[Array]" if is_first and takes_sequence(operator) else "Array"
    else:
        kind = _type(parameter.annotation)
    text = SPACE(lang).join(texts) or Phrase("See above.", "见上文。")(lang)
    return Argument(parameter.name, kind, is_optional, text)


def _type(annotation: Any) -> str:
    """A type as a page shows it: SupportsIndex is int, and an array of indices is a sequence."""
    origin, members = typing.get_origin(annotation), typing.get_args(annotation)
    if origin in (typing.Union, types.UnionType):
        kept = [
            m for m in members if m is not type(None) and typing.get_origin(m) is not np.ndarray
        ]
        names = list(dict.fromkeys(map(_type, kept)))
        return names[0] if len(names) == 1 else f"Union[{', '.join(names)}]"
    if origin is Sequence:
        return f"Sequence[{_type(members[0])}]"
    if annotation is Parameter.empty:
        return "Any"
    return "int" if annotation is typing.SupportsIndex else getattr(annotation, "__name__", "Any")


def _raises(
    sample: Sample, parameters: Sequence[Parameter], own: dict[str, Any], lang: str
) -> list[tuple[str, str]]:
    """Each condition is tried, and listed only with the exception that it really raises."""
    first, *others = parameters
    joins = takes_sequence(sample.name)
    trials = [(sample.with_argument(first.name, "None"), _NOT_ARRAYS if joins else _NOT_ARRAY)]
    trials += [(sample.with_argument(first.name, "[]"), _NO_INPUTS)] * joins
    found = [(trial.refusal(), text(lang, name=first.name)) for trial, text in trials]

    integers = [p.name for p in others if "int" in _type(p.annotation)]
    for values, kind, text in [
        (["0.5", "[0.5]"], TypeError, _NOT_INTEGER),
        (["99", "[99, 98]", "[99, 98, 97]"], np.exceptions.AxisError, _NO_AXIS),
    ]:
        refusals = {
            f"`{name}`": error
            for name in integers
            for value in values
            if isinstance(error := sample.with_argument(name, value).refusal(), kind)
        }
        names = listed(list(refusals), lang, last=Phrase(" or ", " 或 "))
        found.append((next(iter(refusals.values()), None), text(lang, names=names)))

    for line, condition in own.get("raises", ()):
        found.append((sample_of(sample.name, line).refusal(), condition(lang)))
    if not own:
        found += _on_other_shapes(sample, lang)
    if parameters[-1].name == "out":
        trial = sample.with_argument("out", "np.empty((99, 1), np.int64)")
        found.append((trial.refusal(), _BAD_OUT(lang)))
    named = [(_class_of(error), sentence([when], lang)) for error, when in found if error]
    return sorted(named, key=lambda pair: ["TypeError", "ValueError", "IndexError"].index(pair[0]))


def _on_other_shapes(sample: Sample, lang: str) -> Iterator[tuple[Error, str]]:
    """For an operator whose conditions have no words yet: the first other shape that it refuses."""
    name, old = next(iter(sample.shapes.items()))
    grown = [(*old[:axis], old[axis] + 1, *old[axis + 1 :]) for axis in range(len(old))]
    for shape in [*grown, (2, *old), old[1:]]:
        if error := sample._replace(shapes={**sample.shapes, name: shape}).refusal():
            yield error, _SUCH_AS(lang, shape=shape, fact=fact_of(error))
            return


def _class_of(error: Error) -> str:
    return next((k for k in (TypeError, IndexError) if isinstance(error, k)), ValueError).__name__


def _dtypes(sample: Sample, lang: str) -> str:
    names = [name for name in _DTYPES.split() if sample.refusal(name) is None]
    text = Phrase(", ", "、")(lang).join(names) + Phrase(".", "。")(lang)
    return SPACE(lang).join([text, _ANY_DTYPE(lang)]) if names == _DTYPES.split() else text


def _session(samples: Sequence[Sample]) -> Iterator[str]:
    if samples:
        yield from [">>> import numpy as np", ">>> import restride as rs"]
    setup: list[str] = []
    for sample in samples:
        if setup != (setup := list(sample.setup())):
            yield from [f">>> {line}" for line in setup]
        result, call = sample.run(), f"rs.{sample.call}"
        if isinstance(result, tuple) and any(piece.ndim > 1 for piece in result):
            yield from [f">>> for piece in {call}:", "...     print(piece)"]
            shown = "\n".join(map(str, result))
        else:
            yield f">>> {call}"
            shown = repr(result)
        yield from [line or "<BLANKLINE>" for line in shown.split("\n")]

"""Rewrite examples, each checked against torch's answer before it is shown."""

import functools
from typing import Any, NamedTuple

from restride._errors import Error
from restride._pages.mapping.calls import Call, Example, Input, example_of, run
from restride._pages.mapping.pairing import Pairing
from restride._port.translate import translate
from restride._support.language import Phrase

_ANY = Phrase(
    "The rewrite holds for any lengths, if the rank is the same.",
    "维数相同时，该写法适用于任意形状。",
)
_NOT_EMPTY = Phrase(
    "The rewrite holds for any lengths but 0, if the rank is the same.",
    "维数相同且各轴长度均不为 0 时，该写法适用于任意形状。",
)
_THIS_SHAPE = Phrase(
    "The rewrite is for these shapes; `restride translate` writes it for others.",
    "该写法针对示例中的形状，其他形状可用 `restride translate` 生成。",
)
_CONSTANT = Phrase(
    "The rewrite is for these shapes and this constant tensor.",
    "该写法针对示例中的形状和常量 Tensor 的取值。",
)
_INTO = {"paddle": "paddle.assign({code}, out)"}


class Rewrite(NamedTuple):
    ours: Example
    theirs: Example
    scope: Phrase | None = None


def renamed(call: Call, pairing: Pairing) -> Rewrite | None:
    ported = pairing.port(call)
    return _checked(example_of(call), example_of(ported)) if ported else None


def translated(call: Call, target: str) -> Rewrite | None:
    return _translated(example_of(call), target)


def remedy(ours: Example, target: str) -> Rewrite | None:
    """A rewrite for a corner case in which torch is right. None for an empty input, where the
    code would only state the result's shape."""
    is_sound = ours.framework == "torch" and ours.answer.is_result and not ours.answer.traps
    if not is_sound or any(0 in x.shape for x in ours.inputs):
        return None
    return _translated(ours, target)


@functools.lru_cache(256)
def _translated(ours: Example, target: str) -> Rewrite | None:
    """For any lengths if that can be said simply, and else for the example's own."""
    fixed: dict[str, Any] = {x.name: x.shape for x in ours.inputs}
    free: dict[str, Any] = {
        x.name: tuple(f"{x.name}{i}" for i in range(len(x.shape))) for x in ours.inputs
    }
    dtypes = {x.name: x.dtype for x in ours.inputs}
    has_constant = "torch.tensor(" in ours.code
    for shapes in [fixed] if has_constant else [free, fixed]:
        try:
            result = translate(ours.code, to=target, shapes=shapes, dtypes=dtypes, dialect="torch")
        except Error:
            continue
        limits = [note for note in result.notes if "has a trap" not in note]
        if shapes is free and not all("where no axis has length 0" in note for note in limits):
            continue
        scope = _THIS_SHAPE if shapes is fixed else _NOT_EMPTY if limits else _ANY
        scope = _CONSTANT if has_constant else scope
        if rewrite := _checked(ours, run(target, result.code, ours.inputs), scope):
            return rewrite
    return None


def with_out(call: Call, rewrite: Rewrite) -> Rewrite | None:
    """The tables refuse `out=`. The value is that of the same call without it."""
    ours, theirs = rewrite.ours, rewrite.theirs
    if theirs.framework not in _INTO or ours.answer.is_sequence:
        return None
    inputs = (*ours.inputs, Input("out", ours.answer.pieces[0].shape))
    code = call._replace(arguments={**call.arguments, "out": "out"}).text
    into = _INTO[theirs.framework].format(code=theirs.code)
    return Rewrite(
        ours._replace(code=code, inputs=inputs), theirs._replace(code=into, inputs=inputs)
    )


def _checked(ours: Example, theirs: Example, scope: Phrase | None = None) -> Rewrite | None:
    is_right = ours.answer.agrees(theirs.answer) and not theirs.answer.traps
    return Rewrite(ours, theirs, scope) if is_right else None

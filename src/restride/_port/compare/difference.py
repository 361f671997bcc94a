"""How two answers differ."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from restride._plan.box import Shape
from restride._port.answers import Answer, AnswerArray
from restride._port.compare.sides import Inputs

_VERBS = {"refusal": "refuses", "crash": "crashes", "hang": "hangs"}
_MOST_SHOWN = 8  # pieces


@dataclass(frozen=True)
class Element:
    """The first element that differs. Each pair is for side a, then side b."""

    result: int
    index: Shape
    values: tuple[Any, Any]
    sources: tuple[str | None, str | None]  # as "x[0, 2]"; None for a value that no input has


@dataclass(frozen=True)
class Difference:
    kind: str  # "values", "shape", "pieces", "dtype", "refusal", "crash", "hang" or "trap"
    message: str
    element: Element | None = None


def difference(a: Answer, b: Answer, inputs: Inputs) -> Difference | None:
    for kind in ("crash", "hang", "refusal"):
        if kind in (a.kind, b.kind) and not a.kind == b.kind == "refusal":
            return Difference(kind, f"a {_summary(a)}; b {_summary(b)}")
    found = _between_results(a, b, inputs) if a.kind == "result" else None
    if found is None and (a.traps or b.traps):
        side = "a" if a.traps else "b"
        return Difference("trap", f"they agree as documented, but {side} walks into a known trap")
    return found


def warnings_on(a: Answer, b: Answer) -> list[str]:
    """For results that are equal."""
    return _view_warnings(a, b) + _zero_warnings(a, b)


def _zero_warnings(a: Answer, b: Answer) -> list[str]:
    """-0.0 equals 0.0, as in the frameworks' own comparisons, but a division can show it."""
    for x, y in zip(a.pieces, b.pieces, strict=True):
        if "float" in x.dtype or "complex" in x.dtype:
            zeros = x.values == 0
            p, q = (z.values[zeros].astype(np.complex128).view(np.float64) for z in (x, y))
            if (np.signbit(p) != np.signbit(q)).any():
                return [f"out{x.path} has -0.0 on one side where the other has 0.0"]
    return []


def _view_warnings(a: Answer, b: Answer) -> list[str]:
    pairs = {(x.view, y.view) for x, y in zip(a.pieces, b.pieces, strict=False)}
    return [
        f"{view} returns a view and {copy} a copy, so a later in-place write would differ"
        for pair, view, copy in [((True, False), "a", "b"), ((False, True), "b", "a")]
        if pair in pairs
    ]


def _between_results(a: Answer, b: Answer, inputs: Inputs) -> Difference | None:
    if len(a.pieces) != len(b.pieces) or a.is_sequence != b.is_sequence:
        return Difference("pieces", f"a {_summary(a)}; b {_summary(b)}")
    pairs = list(zip(a.pieces, b.pieces, strict=True))
    for x, y in pairs:
        if x.path != y.path:
            return Difference("pieces", f"a gives out{x.path} where b gives out{y.path}")
    if odd := set(a.blanks) ^ set(b.blanks):
        side = "a" if min(odd) in a.blanks else "b"
        return Difference("pieces", f"only {side} gives out{min(odd)}")
    if any(x.values.shape != y.values.shape for x, y in pairs):
        return Difference("shape", f"a {_summary(a)}; b {_summary(b)}")
    for i, (x, y) in enumerate(pairs):
        name = f"out{x.path}"
        if x.dtype != y.dtype:
            return Difference("dtype", f"{name} is {x.dtype} in a and {y.dtype} in b")
        if element := _first_unequal(i, x, y, inputs):
            told = [
                f"{str(value).removesuffix('.0')}, from {source or 'no input'}"
                for value, source in zip(element.values, element.sources, strict=True)
            ]
            message = f"at {name}{list(element.index) or ''}, a has {told[0]}; b has {told[1]}"
            return Difference("values", message, element)
    return None


def _first_unequal(number: int, x: AnswerArray, y: AnswerArray, inputs: Inputs) -> Element | None:
    p, q = x.values, y.values
    unequal = np.asarray((p != q) & ~((p != p) & (q != q)))
    if not unequal.any():
        return None
    index = tuple(map(int, np.unravel_index(unequal.argmax(), p.shape)))
    values = p[index].item(), q[index].item()
    return Element(number, index, values, (_source(values[0], inputs), _source(values[1], inputs)))


def _source(value: Any, inputs: Inputs) -> str | None:
    with np.errstate(all="ignore"):
        places = [
            f"{name}{index.tolist()}"
            for name, x in inputs.items()
            for index in np.argwhere(x == value)[:2]
        ]
    return " or ".join(places[:2]) + " or others" * (len(places) > 1) if places else None


def _summary(answer: Answer) -> str:
    if answer.kind != "result":
        return f"{_VERBS[answer.kind]} ({answer.message})"
    count = len(answer.pieces)
    shapes = ", ".join(str(piece.values.shape) for piece in answer.pieces[:_MOST_SHOWN])
    shapes += ", ..." * (count > _MOST_SHOWN)
    if not answer.is_sequence:
        return f"gives shape {shapes}"
    return f"gives {count} piece{'s' * (count != 1)}{': ' * (count > 0)}{shapes}"

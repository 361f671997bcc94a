"""Shapes in which a name stands for an axis of any length."""

from collections.abc import Iterable, Mapping
from typing import Any

from restride._ops.arguments import check_axes, integer, is_sequence
from restride._plan.box import Shape
from restride._plan.limits import check_shape
from restride._support.user_text import parse_shape

Pattern = tuple[int | str, ...]


def read_pattern(name: str, shape: Any) -> Pattern:
    """From text such as "B,3,H,W", a sequence of lengths and names, or one length."""
    where = f"the shape of {name}"
    shape = check_axes(shape, where)
    if not isinstance(shape, str):
        lengths = shape if is_sequence(shape) else [shape]
        shape = "".join(f"{n if isinstance(n, str) else integer(n, where, 0)}," for n in lengths)
    pattern = parse_shape(shape, free=True)
    check_shape((1,) * len(pattern), 1)
    return pattern


def free_axes(patterns: Iterable[Pattern]) -> list[str]:
    return list(dict.fromkeys(n for pattern in patterns for n in pattern if isinstance(n, str)))


def filled(pattern: Pattern, lengths: Mapping[str, int]) -> Shape:
    return tuple([lengths[n] if isinstance(n, str) else n for n in pattern])

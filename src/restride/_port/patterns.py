"""Shapes in which a name stands for an axis of any length. A length may be a sum of products."""

import math
import re
from collections.abc import Iterable, Mapping
from typing import Any

from restride._errors import ArgumentError
from restride._ops.arguments import check_axes, integer, is_sequence
from restride._plan.box import Shape
from restride._plan.limits import check_shape
from restride._support.user_text import parse_shape, plain_punctuation

Pattern = tuple[int | str, ...]
_FACTOR = r"(?:[^\W\d]\w*|\d{1,9})"
_FORMULA = re.compile(rf"\b{_FACTOR}(?:\s*[*+]\s*{_FACTOR})+\b")


def read_pattern(name: str, shape: Any) -> Pattern:
    """From text such as "B,3,2*H,W", a sequence of lengths and names, or one length."""
    where = f"the shape of {name}"
    shape = check_axes(shape, where)
    if not isinstance(shape, str):
        lengths = shape if is_sequence(shape) else [shape]
        shape = "".join(f"{n if isinstance(n, str) else integer(n, where, 0)}," for n in lengths)
    text = plain_punctuation(shape).replace("×", "*")
    formulas: dict[int | str, str] = {}

    def set_aside(match: re.Match[str]) -> str:
        formulas[key := f"_formula{len(formulas)}"] = "".join(match[0].split())
        return key

    # Without a comma, a star separates lengths, as in 2*3*4.
    found = parse_shape(_FORMULA.sub(set_aside, text) if "," in text else shape, free=True)
    if "," not in text and "*" in shape and len(found) == 2 and str in map(type, found):
        a, b = found
        raise ArgumentError(
            f"{where} is unclear: write {a},{b} for two axes, or end it with a comma for one"
        )
    pattern = tuple([_simplest(formulas[n]) if n in formulas else n for n in found])
    check_shape((1,) * len(pattern), 1)
    return pattern


def _terms(formula: str) -> list[list[str]]:
    return [term.split("*") for term in formula.split("+")]


def _value(formula: str, lengths: Mapping[str, int]) -> int:
    return sum(
        math.prod(int(n) if n.isdecimal() else lengths[n] for n in term) for term in _terms(formula)
    )


def _simplest(formula: str) -> int | str:
    return formula if free_axes([(formula,)]) else _value(formula, {})


def factor_of(formula: str) -> int:
    """The largest number that is sure to divide it."""
    return (
        math.gcd(*[math.prod(int(n) for n in term if n.isdecimal()) for term in _terms(formula)])
        or 1
    )


def free_axes(patterns: Iterable[Pattern]) -> list[str]:
    formulas = [n for pattern in patterns for n in pattern if isinstance(n, str)]
    names = [n for formula in formulas for term in _terms(formula) for n in term]
    return list(dict.fromkeys(name for name in names if not name.isdecimal()))


def filled(pattern: Pattern, lengths: Mapping[str, int]) -> Shape:
    return tuple([_value(n, lengths) if isinstance(n, str) else n for n in pattern])

"""Inputs whose values are their own positions."""

import functools
import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from restride._errors import ArgumentTypeError
from restride._plan.box import Shape
from restride._port.compare.sides import Array, Inputs
from restride._support.dtypes import is_native, name_of
from restride._support.optional import require

Dtypes = Mapping[str, np.dtype[Any]]


def check_countable(dtypes: Dtypes) -> None:
    for name, dtype in dtypes.items():
        if not is_native(dtype) and name_of(dtype).startswith(("bfloat", "float8")):
            require("ml_dtypes", "files")
        elif dtype.kind not in "biufc" or not dtype.isnative:
            raise ArgumentTypeError(f"compare: {name} must hold numbers or booleans, not {dtype}")


def numberings(shapes: Mapping[str, Shape], dtypes: Dtypes, first: int) -> Iterator[Inputs]:
    """Inputs that count up in C order, running on from one to the next.

    A dtype that cannot count so far is given one digit of each position at a time, so that any two
    elements differ in at least one of the numberings.
    """
    end = first + sum(map(math.prod, shapes.values()))
    exact = np.dtype(np.float32 if end <= 2**24 else np.float64)
    types = [dtypes.get(name, exact) for name in shapes]
    digit = 0
    while digit == 0 or min(map(_base, types)) ** digit < end:
        inputs, start = {}, first
        for (name, shape), dtype in zip(shapes.items(), types, strict=True):
            count = np.arange(start, start + math.prod(shape))
            inputs[name] = _as(dtype, count, digit if _base(dtype) < end else 0).reshape(shape)
            start += count.size
        yield inputs
        digit += 1


def _as(dtype: np.dtype[Any], count: Array, digit: int) -> Array:
    values: Array = count // min(_base(dtype) ** digit, 2**62) % _base(dtype)
    return (values * (1 + 1j) if dtype.kind == "c" else values).astype(dtype)


@functools.cache
def _base(dtype: np.dtype[Any]) -> int:
    """How many numbers from 0 it holds exactly, as a power of two."""
    tops = 2 ** np.arange(1, 31) - 1
    with np.errstate(all="ignore"):
        held = tops.astype(dtype).astype(np.complex128) == tops
    return int(tops[held].max()) + 1

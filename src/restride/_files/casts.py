"""Converting a block to another type, and noticing values that the new type cannot hold."""

from typing import Any

import numpy as np

from restride._backends.interface import Host
from restride._errors import ArgumentError
from restride._support.dtypes import is_inexact

_PIECE = 1 << 16  # elements that are checked at once, which bounds the memory for it


def cast(old: Host, new: Host, checked: bool) -> None:
    """Fills `new`. If `checked`, a value may be rounded but not lost."""
    drops_imaginary = old.dtype.kind == "c" and _is_real_number(new.dtype)
    if checked and drops_imaginary and old.imag.any():
        raise _lost(old[np.flatnonzero(old.imag)[0]], new.dtype)
    old = old.real if drops_imaginary else old
    with np.errstate(all="ignore"):
        try:
            np.copyto(new, old, casting="unsafe")
        except (TypeError, ValueError, OverflowError) as error:
            raise ArgumentError(f"cannot convert {old.dtype} to {new.dtype}: {error}") from None
        if checked and _may_overflow(old.dtype, new.dtype):
            for at in range(0, len(old), _PIECE):
                _check_range(old[at : at + _PIECE], new[at : at + _PIECE])


def _is_real_number(dtype: np.dtype[Any]) -> bool:
    return dtype.kind in "iu" or (is_inexact(dtype) and dtype.kind != "c")


def _may_overflow(old: np.dtype[Any], new: np.dtype[Any]) -> bool:
    """Integers wrap around by definition, so a cast between two of them is not checked."""
    are_numbers = all(x.kind == "c" or _is_real_number(x) for x in (old, new))
    return are_numbers and (is_inexact(old) or is_inexact(new)) and not np.can_cast(old, new)


def _check_range(old: Host, new: Host) -> None:
    if new.dtype.kind in "iu":
        lost = np.trunc(old.astype(np.float64)) != new
    elif (finite := np.isfinite(new)).all():
        return
    else:
        lost = np.isfinite(old) & ~finite
    if lost.any():
        raise _lost(old[lost.argmax()], new.dtype)


def _lost(value: Any, dtype: np.dtype[Any]) -> ArgumentError:
    return ArgumentError(
        f"{dtype} cannot hold the value {value}; choose another type, or give --force to convert "
        "it as NumPy does"
    )

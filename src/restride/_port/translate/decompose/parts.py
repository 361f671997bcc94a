"""Small compositions that many rules are made of."""

from collections.abc import Sequence
from typing import Any

from restride._port.translate.code import MAX_PIECES, Pairs
from restride._port.translate.symbols import Symbol, UnwritableError
from restride._port.translate.writer import Term

_FEW_PIECES = 8  # beyond which a range or a comprehension reads better


def reshaped(x: Term, shape: Sequence[Any]) -> Term:
    """A length that would need an earlier value to be kept becomes -1."""
    if x.has_rank and repr(x.shape) == repr(list(shape)):
        return x
    terms = [name for name, term in x.writer.terms.items() if term.code]
    kept = [i for i, n in enumerate(shape) if any(f"{name}." in repr(n) for name in terms)]
    if kept and isinstance(shape[kept[0]], Symbol) and -1 not in shape:
        shape = [*shape[: kept[0]], -1, *shape[kept[0] + 1 :]]
    return x.do("reshape", shape=tuple(shape))


def permuted(x: Term, order: Sequence[int]) -> Term:
    return x if list(order) == sorted(order) else x.do("permute_dims", axes=tuple(order))


def joined(step: str, parts: Sequence[Term], axis: int) -> Term:
    if len(parts) > MAX_PIECES:
        raise UnwritableError(f"it needs {len(parts)} slices")
    if step == "concat" and len(parts) == 1:
        return parts[0]
    return parts[0].writer.listed(parts).do(step, axis=axis)


def lengths_beyond(x: Term, axis: int) -> list[Any]:
    return [] if axis == -1 else x.lengths(axis + 1)


def without_rest(x: Term, sizes: Sequence[Any], axis: int) -> tuple[Any, ...]:
    """With the -1 worked out."""
    return tuple([x.length(axis) - (sum(sizes) + 1) if n == -1 else n for n in sizes])


def padded(x: Term, first_axis: int, widths: Pairs) -> Term:
    rows = {axis: pair for axis, pair in enumerate(widths, first_axis) if any(pair)}
    return x.do("pad", widths=rows, mode="constant", value=0) if rows else x


def even_count(x: Term, size: Any, axis: int) -> int | None:
    """How many pieces of this size the axis makes, if that is known and nothing is left over."""
    length = x.length(axis)
    if isinstance(length, int) and isinstance(size, int) and size and length % size == 0:
        return length // size
    return None


def has_few_pieces(x: Term, size: Any, axis: int) -> bool:
    """Whether the axis is known to make few enough pieces of this size to list them."""
    length = x.length(axis)
    return (
        isinstance(length, int)
        and isinstance(size, int)
        and size > 0
        and length <= _FEW_PIECES * size
    )

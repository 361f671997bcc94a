"""Choosing which indices of a large tensor are drawn."""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple, TypeVar

from restride._errors import ArgumentError
from restride._plan.box import Shape

_T = TypeVar("_T")

DEFAULT_CELLS = 2400
MOST_CELLS = 20_000  # about 5 MB of SVG

_SMALL = 80  # cells that an elided panel should stay within


class _Level(NamedTuple):
    inner: tuple[int, int]  # indices kept at the start and the end of a sheet's axes
    outer: tuple[int, int]  # and of the slower axes
    seams: int  # kept on each axis


# From most indices to fewest. The last two drop seams, so only `max_cells` forces them.
_LEVELS = (
    _Level((4, 4), (2, 2), 6),
    _Level((3, 3), (2, 1), 6),
    _Level((3, 2), (1, 1), 6),
    _Level((2, 2), (1, 1), 6),
    _Level((2, 1), (1, 1), 6),
    _Level((1, 1), (1, 1), 6),
    _Level((1, 1), (1, 1), 2),
    _Level((1, 1), (1, 1), 0),
)
_ROOMY = 5  # levels before this one are taken only while the panel stays small


class Request(NamedTuple):
    shape: Shape
    seams: Collection[tuple[int, int]] = ()  # axis, and the first index after the seam
    followed: Shape | None = None
    jumps: Collection[tuple[int, int]] = ()  # breaks in order, as in a roll; kept if they fit
    sheet: tuple[int, int] | None = None  # the axes that keep more indices, if not the last two


def share(requests: Sequence[Request], max_cells: int) -> list[list[list[int]]]:
    """The indices to draw on each axis of each tensor, `max_cells` cells at most in all."""
    allowance = max(1, max_cells // 4)
    while allowance:
        # If one tensor is elided, a smaller one that is drawn whole would fill the page.
        fits = all(math.prod(request.shape) <= allowance for request in requests)
        whole = allowance if fits else allowance // 6
        kept = [_keep(request, whole, allowance) for request in requests]
        if sum(map(_count, kept)) <= max_cells:
            return kept
        allowance = allowance * 2 // 3
    raise ArgumentError(f"draw: max_cells={max_cells} is too few for {len(requests)} tensors")


def some_of(count: int, limit: int, wanted: Sequence[int] = ()) -> list[int]:
    """Which of a row's tensors to draw."""
    return list(range(count)) if count <= limit else sorted({0, 1, 2, count - 1, *wanted})


def at_the_ends(items: Sequence[_T], count: int) -> Sequence[_T]:
    return items if len(items) <= 2 * count else [*items[:count], *items[-count:]]


def _count(kept: Sequence[Sequence[int]]) -> int:
    return math.prod(map(len, kept))


def _keep(request: Request, whole: int, allowance: int) -> list[list[int]]:
    shape = request.shape
    if 0 in shape:
        return [_axis(request, axis, (1, 1), 0) for axis in range(len(shape))]
    if math.prod(shape) <= whole:
        return [list(range(length)) for length in shape]
    sheet = request.sheet or (len(shape) - 2, len(shape) - 1)
    generous = request._replace(seams=[*request.seams, *request.jumps])
    attempts = [(generous, level, min(allowance, _SMALL)) for level in _LEVELS[: _ROOMY + 1]]
    attempts += [(request, level, min(allowance, _SMALL)) for level in _LEVELS[:_ROOMY]]
    attempts += [(request, level, allowance) for level in _LEVELS[_ROOMY:]]
    for asked, (inner, outer, cuts), most in attempts:
        edges = [inner if axis in sheet else outer for axis in range(len(shape))]
        kept = [_axis(asked, axis, edge, cuts) for axis, edge in enumerate(edges)]
        if _count(kept) <= most:
            return kept
    for axis in range(len(shape)):
        kept[axis] = [request.followed[axis] if request.followed else 0]
        if _count(kept) <= allowance:
            break
    return kept


def _axis(request: Request, axis: int, edge: tuple[int, int], cuts: int) -> list[int]:
    length = request.shape[axis]
    seams = sorted({at for seam_axis, at in request.seams if seam_axis == axis})
    if len(seams) > cuts:
        seams = seams[: (cuts + 1) // 2] + seams[len(seams) - cuts // 2 :]
    kept = {*range(edge[0]), *range(length - edge[1], length), *seams, *(at - 1 for at in seams)}
    if request.followed:
        kept.add(request.followed[axis])
    kept |= {k + 1 for k in kept if k + 2 in kept}  # a gap of one index would save no room
    return sorted(k for k in kept if 0 <= k < length)

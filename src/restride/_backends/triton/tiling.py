"""Laying one box over a grid of tiles: which loops span a tile, how wide, and by which kernel.

The thresholds follow from the hardware's documented sizes (32-byte sectors, 128-byte lines,
16-byte accesses). None has been tuned on a device.
"""

import math
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from restride._backends.triton.pieces import SECTOR_BYTES, BytePiece
from restride._plan.box import Loop, Loops, reach

VECTOR_BYTES = 16
_ROW_BYTES = 64  # a run this long is worth copying as a row
_LONG_AXIS = 256  # an axis this long wastes little of its last tile
_LARGE_PLANE = 1 << 16  # a plane this large wastes little of its last tiles
_LINE_BYTES = 128
_SRC, _DST = 1, 2  # where a loop has its step on each side

Tile = tuple[int, int]  # rows, columns
_Deal = tuple[list[Loop], list[Loop], list[Loop]]  # the columns' loops, the rows', and the rest


class Tuning(NamedTuple):
    """What differs between devices."""

    loops: int = 3  # loops that one axis of a tile may flatten
    vectors: bool = True  # whether the compiler needs proof of alignment to move wide words
    shares: bool = True  # whether boxes share launches, through tables
    small_bytes: int = 64 << 10  # smaller boxes share one launch of the general variant
    narrow_limit: int = 2**31 - 2**16  # offsets in a tile are 32-bit up to here


CUDA = Tuning()
ASCEND = Tuning(loops=1, vectors=False, shares=False)  # only affine tiles become DMA transfers


class TileAxis(IntEnum):
    NONE = 0
    COLS = 1
    ROWS = 2


class TileStyle(NamedTuple):
    """How a tile is read and written. Boxes of one style can share a launch."""

    width: int  # bytes in an element
    src_run: TileAxis  # the axis that is contiguous in the source
    dst_run: bool  # whether the columns are contiguous in the destination
    load: int  # elements that one load may take
    store: int
    indexed: TileAxis  # the axis whose first loop goes through an index table
    wide: bool  # whether offsets in a tile need 64 bits


class Tiling(NamedTuple):
    """A piece in elements of `style.width` bytes, with its loops divided among columns, rows
    and the rest. Each group is innermost first."""

    piece: BytePiece
    style: TileStyle
    cols: Loops
    rows: Loops
    outer: Loops

    def usage(self, tile: Tile) -> float:
        """The share of the tiles' places that hold an element."""
        return self.piece.nbytes / (self.programs(tile) * math.prod(tile) * self.style.width)

    def grid(self, tile: Tile) -> tuple[int, int]:
        """Tiles along the columns, and along the rows."""
        return -(-_count(self.cols) // tile[1]), -(-_count(self.rows) // tile[0])

    def programs(self, tile: Tile) -> int:
        """One for each tile."""
        return math.prod(self.grid(tile)) * _count(self.outer)


def tile_piece(piece: BytePiece, alignment: int, tuning: Tuning) -> Tiling:
    """`alignment` is the power of two, at most 16, that every array's address is a multiple of."""
    width = math.gcd(piece.alignment, alignment)
    loops, limit = _widen(piece.loops, width), tuning.loops

    def finish(deal: _Deal, indexed: TileAxis = TileAxis.NONE) -> Tiling:
        return _finish(piece, width, deal, indexed, alignment, tuning)

    if piece.indexed:
        count, src, dst = piece.indexed
        return finish(*_around_index(loops, (count, src // width, dst // width), limit))
    if piece.loops[0][0] >= _ROW_BYTES:
        return finish(_with_rows(loops[:1], loops[1:], limit))
    short = finish(_along_destination(loops, limit))
    if deal := _crosswise(loops, width, limit):
        transpose = finish(deal)
        if transpose.usage(choose_tile(transpose)) >= 0.6 * short.usage(choose_tile(short)):
            return transpose
    return short


def tile_plainly(piece: BytePiece, width: int, tuning: Tuning) -> Tiling:
    """Assumes nothing about the piece, so that any pieces can share a launch."""
    loops = _widen(piece.loops, width)
    cols = _take(loops, tuning.loops, _LONG_AXIS)
    rows = _take(loops, tuning.loops, _LONG_AXIS)
    style = TileStyle(
        width, TileAxis.NONE, False, 1, 1, TileAxis.NONE, _is_wide(cols, rows, 0, tuning)
    )
    return Tiling(piece, style, tuple(cols), tuple(rows), tuple(loops))


def choose_tile(tiling: Tiling) -> Tile:
    """Powers of two, whose product depends only on the style."""
    style = tiling.style
    # Each thread has up to 128 bytes in flight, in at most 32 accesses.
    size = min(16384 // style.width, 4096 * min(style.load, style.store))
    if style.width > 1 and style.load == style.store == 1:
        size = 2048  # an address for each element on both sides: more would crowd the registers
    if style.src_run == TileAxis.ROWS:
        cols = _power_above(math.isqrt(size))
    else:
        cols = size if style.src_run else 128 * style.store
    # If one axis is short, the tile grows along the other.
    cols = max(cols, size // _power_above(_count(tiling.rows)))
    cols = min(cols, _power_above(_count(tiling.cols)))
    # A narrower tile may fit better, as long as its rows still fill a cache line.
    widths = [cols] + [cols >> i for i in (1, 2, 3) if (cols >> i) * style.width >= _LINE_BYTES]
    tiles = [(size // width, width) for width in widths]
    best = max(map(tiling.usage, tiles))
    return next(tile for tile in tiles if tiling.usage(tile) >= 0.85 * best)


def _with_rows(cols: list[Loop], others: list[Loop], limit: int) -> _Deal:
    if limit == 1:
        others = sorted(others, key=lambda loop: -min(loop[0], _LONG_AXIS))
    return cols, _take(others, limit, max(_LONG_AXIS, _LARGE_PLANE // _count(cols))), others


def _along_destination(loops: list[Loop], limit: int) -> _Deal:
    """Columns are the innermost loops, as far as they are contiguous or still short."""
    cols, others = loops[:1], loops[1:]
    while others and len(cols) < limit and _count(cols) < _LONG_AXIS:
        if others[0][_DST] != _count(cols) and _count(cols) >= SECTOR_BYTES:
            break
        cols.append(others.pop(0))
    # Rows that lie close in the source use up the lines that the columns touch.
    return _with_rows(cols, sorted(others, key=lambda loop: abs(loop[_SRC])), limit)


def _crosswise(loops: list[Loop], width: int, limit: int) -> _Deal | None:
    """For a transpose: one run in the destination and another in the source, if both are long."""
    first = next((loop for loop in loops if loop[_SRC] == 1), None)
    if first is None or first is loops[0] or loops[0][_DST] != 1:
        return None
    cols, rows = [loops[0]], [first]
    others = [loop for loop in loops[1:] if loop is not first]
    growing = [(cols, _DST), (rows, _SRC)]
    while growing:
        growing.sort(key=lambda entry: _count(entry[0]))
        run, side = growing[0]
        more = next((loop for loop in others if loop[side] == _count(run)), None)
        enough = _count(run) >= _LONG_AXIS and _count(cols + rows) >= _LARGE_PLANE
        if more is None or len(run) == limit or enough:
            growing.pop(0)
        else:
            run.append(more)
            others.remove(more)
    across = _count(cols)
    if _count(rows) * width < SECTOR_BYTES or (across < 8 and across != _power_above(across)):
        return None
    return cols, rows, others


def _around_index(loops: list[Loop], picks: Loop, limit: int) -> tuple[_Deal, TileAxis]:
    """The indexed loop has to come first on its axis."""
    inner = [loop for loop in loops if loop[_DST] < picks[_DST]]
    outer = loops[len(inner) :]
    if not inner:
        return _with_rows([picks], outer, limit), TileAxis.COLS
    cols = _take(inner, limit, _LONG_AXIS)
    others = [picks, *inner, *outer]
    rows = _take(others, limit, max(_LONG_AXIS, _LARGE_PLANE // _count(cols)))
    return (cols, rows, others), TileAxis.ROWS


def _finish(
    piece: BytePiece, width: int, deal: _Deal, indexed: TileAxis, alignment: int, tuning: Tuning
) -> Tiling:
    cols, rows, outer = deal
    src_run = TileAxis.NONE
    if indexed != TileAxis.COLS and _is_run(cols, _SRC):
        src_run = TileAxis.COLS
    elif not indexed and _is_run(rows, _SRC) and _count(rows) * width >= SECTOR_BYTES:
        src_run = TileAxis.ROWS
    dst_run = _is_run(cols, _DST)
    load = store = 1
    widest = alignment // width if tuning.vectors else 1
    if src_run:
        run, across = (cols, rows) if src_run == TileAxis.COLS else (rows, cols)
        steps = [loop[_SRC] for loop in across + outer]
        load = math.gcd(widest, piece.src // width, _count(run), *steps)
    if dst_run:
        steps = [loop[_DST] for loop in rows + outer]
        store = math.gcd(widest, piece.dst // width, _count(cols), *steps)
    if not src_run:
        # A thread loads what it stores. More would spread a warp's loads over too many lines.
        store = min(store, 4)
    wide = _is_wide(cols, rows, _indexed_reach(piece) // width, tuning)
    style = TileStyle(width, src_run, dst_run, load, store, indexed, wide)
    outer = sorted(outer, key=lambda loop: loop[_DST])
    return Tiling(piece, style, tuple(cols), tuple(rows), tuple(outer))


def _count(loops: Loops | list[Loop]) -> int:
    return math.prod([loop[0] for loop in loops])


def _power_above(n: int) -> int:
    return 1 << (n - 1).bit_length()


def _widen(loops: Loops, width: int) -> list[Loop]:
    run = loops[0][0] // width
    others = [(count, src // width, dst // width) for count, src, dst in loops[1:]]
    return [(run, 1, 1), *others] if run > 1 else others


def _is_run(loops: list[Loop], side: int) -> bool:
    """Whether the flattened loops are contiguous on that side."""
    return bool(loops) and all(loop[side] == _count(loops[:i]) for i, loop in enumerate(loops))


def _take(loops: list[Loop], limit: int, enough: int) -> list[Loop]:
    taken: list[Loop] = []
    while loops and len(taken) < limit and _count(taken) < enough:
        taken.append(loops.pop(0))
    return taken


def _indexed_reach(piece: BytePiece) -> int:
    if piece.strands:
        return 2**63  # separate arrays may lie anywhere
    if not piece.indexed:
        return 0
    return int(np.frombuffer(piece.indices, np.int64).max()) * abs(piece.indexed[_SRC])


def _is_wide(cols: list[Loop], rows: list[Loop], indexed_reach: int, tuning: Tuning) -> bool:
    low, high = reach(0, cols + rows)
    _, last = reach(0, [(count, dst) for count, _, dst in cols + rows])
    return max(high - low + indexed_reach, last) >= tuning.narrow_limit

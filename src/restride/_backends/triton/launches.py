"""Grouping a plan's pieces into kernel launches, and writing their arguments."""

import math
from typing import NamedTuple

import numpy as np

from restride._backends.triton.pieces import FILL, WORD_BYTES, BytePiece, Units, cut, weave
from restride._backends.triton.tiling import (
    Tile,
    TileAxis,
    TileStyle,
    Tiling,
    Tuning,
    choose_tile,
    tile_piece,
    tile_plainly,
)
from restride._plan.box import Loops, Plan
from restride._plan.lookup import Lookup

SOURCES_IN_ARGUMENTS = 8
_OUTER_IN_ARGUMENTS = 4
_AXIS_LOOPS = 3
_MAX_WOVEN = 4
_PLAIN_TILE = (8, 128)
_ROUND = 256  # programs in a round: 4 MiB of output, well within the L2 cache


class Variant(NamedTuple):
    """All that a kernel is compiled for. No count, step or offset is part of it."""

    style: TileStyle
    tile: Tile
    loops: tuple[int, int]  # how many the rows and the columns flatten
    fills: bool
    sources: int  # 0 for one box in the arguments; else 1, up to 8, or 9 for any number

    @property
    def kernel(self) -> str:
        return "copy_boxes" if self.sources else "copy_box"

    @property
    def constants(self) -> tuple[int, ...]:
        """In the order of the kernel's signature."""
        values = (*self.style, *self.tile, *self.loops, self.fills, self.sources)
        return tuple(map(int, values if self.sources else values[:-1]))

    @property
    def warps(self) -> int:
        return 8 if self.style.src_run == TileAxis.ROWS else 4


class Launch(NamedTuple):
    variant: Variant
    programs: int
    sources: tuple[int, ...]  # the first is the kernel's `src`
    numbers: tuple[int, ...]  # the box itself, or the shape of `table`
    table: bytes
    picker: BytePiece | None  # the piece that has indices, which is then the only one


def plan_launches(
    work: Plan | Lookup, units: Units, alignment: int, tuning: Tuning
) -> list[Launch]:
    """`alignment` is the power of two, at most 16, that every array's address is a multiple of."""
    word = units.word(alignment)
    pieces = cut(work, units, word)
    if not tuning.shares:
        tilings = [tile_piece(piece, alignment, tuning) for piece in pieces]
        return [_launch([tiling], choose_tile(tiling), plain=False) for tiling in tilings]
    least = max(tuning.small_bytes, sum(piece.nbytes for piece in pieces) // _MAX_WOVEN)
    pieces = weave(pieces, math.gcd(alignment, WORD_BYTES), least)
    groups: dict[tuple[TileStyle, Tile], list[Tiling]] = {}
    alone, leftovers = [], []
    for piece in sorted(pieces, key=lambda piece: -piece.nbytes):
        tiling = tile_piece(piece, alignment, tuning)
        tile, small = choose_tile(tiling), piece.nbytes < tuning.small_bytes
        if piece.indexed:
            alone.append(_launch([tiling], tile, plain=False))
            continue
        # A launch costs more than a few idle threads do.
        allowed = 2 * tiling.programs(tile) + _ROUND
        for (style, shared), group in groups.items():
            if style == tiling.style and tiling.programs(shared) <= allowed:
                group.append(tiling)
                break
        else:
            if small:
                leftovers.append(tile_plainly(piece, word, tuning))
            else:
                groups[tiling.style, tile] = [tiling]
    launches = [_launch(group, tile, plain=False) for (_, tile), group in groups.items()]
    if leftovers:
        launches.append(_launch(leftovers, _PLAIN_TILE, plain=True))
    return launches + alone


def _launch(tilings: list[Tiling], tile: Tile, plain: bool) -> Launch:
    """A `plain` launch uses the most general kernel variant, which serves all small boxes."""
    first = tilings[0]
    style = first.style._replace(wide=any(tiling.style.wide for tiling in tilings))
    sources = dict.fromkeys([tiling.piece.source for tiling in tilings])
    fills = FILL in sources or plain
    sources.pop(FILL, None)
    numbers = {FILL: FILL} | {source: i for i, source in enumerate(sources)}
    records = [_record(t, tile, numbers[t.piece.source], style.wide) for t in tilings]
    rows, cols = max(len(t.rows) for t in tilings), max(len(t.cols) for t in tilings)
    loops = (_AXIS_LOOPS, _AXIS_LOOPS) if plain else (max(rows, 1), max(cols, 1))
    picker = first.piece if first.piece.indexed else None
    if len(tilings) == 1 and len(first.outer) <= _OUTER_IN_ARGUMENTS:
        arguments = (
            *records[0],
            *(1, _reciprocal(1), 0, 0) * (_OUTER_IN_ARGUMENTS - len(first.outer)),
        )
        variant = Variant(style, tile, loops, fills, 0)
        return Launch(variant, first.programs(tile), tuple(sources), arguments, b"", picker)
    reach = SOURCES_IN_ARGUMENTS + (len(sources) > SOURCES_IN_ARGUMENTS)
    variant = Variant(style, tile, loops, fills, reach if len(sources) > 1 else 1)
    table, slots, rounds = _tabulate(tilings, records, tile)
    shape = (*table.shape, slots, _reciprocal(slots))
    return Launch(variant, slots * rounds, tuple(sources), shape, table.tobytes(), picker)


def _tabulate(
    tilings: list[Tiling], records: list[list[int]], tile: Tile
) -> tuple[np.ndarray[tuple[int, int], np.dtype[np.int64]], int, int]:
    """A row for each box: its first slot, its slots, its tiles, its outer loops, its record."""
    tiles = [tiling.programs(tile) for tiling in tilings]
    # A box takes a slot in every round, even when it has no tile left. Fewer rounds waste less.
    rounds = -(-sum(tiles) // max(_ROUND, 8 * len(tiles)))
    table = np.zeros((len(tilings), 4 + max(map(len, records))), np.int64)
    slots = 0
    for row, tiling, record, count in zip(table, tilings, records, tiles, strict=True):
        share = -(-count // rounds)
        row[: 4 + len(record)] = [slots, share, count, len(tiling.outer), *record]
        slots += share
    return table, slots, rounds


def _record(tiling: Tiling, tile: Tile, source: int, wide: bool) -> list[int]:
    """The box's numbers, in the order of `copy_box`'s arguments."""
    piece, style = tiling.piece, tiling.style
    load, store = style.load, style.store
    record = [
        source,
        piece.fill,
        piece.src // style.width // load,
        piece.dst // style.width // store,
    ]
    for axis, loops in ((TileAxis.COLS, tiling.cols), (TileAxis.ROWS, tiling.rows)):
        # Steps on a side where the axis is contiguous may not divide, and are not read.
        scaled = tuple((count, src // load, dst // store) for count, src, dst in loops)
        record += _axis(scaled, style.indexed == axis, wide)
    for count in tiling.grid(tile):
        record += [count, _reciprocal(count)]
    for count, src, dst in tiling.outer:
        record += [count, _reciprocal(count), src // load, dst // store]
    return record


def _axis(loops: Loops, indexed: bool, wide: bool) -> list[int]:
    """The count and the first loop's steps; then for each carry, its divisor and what it adds."""
    (count, src, dst), *others = loops or ((1, 0, 0),)
    numbers, period = [src, dst], count
    src = 0 if indexed else src  # an indexed counter wraps by itself, so a carry subtracts nothing
    for next_count, next_src, next_dst in others:
        divisor = period if wide else _reciprocal(period)
        numbers += [divisor, next_src - count * src, next_dst - count * dst]
        count, src, dst, period = next_count, next_src, next_dst, period * next_count
    return [period, *numbers, *(1, 0, 0) * (_AXIS_LOOPS - 1 - len(others))]


def _reciprocal(n: int) -> int:
    """A shift and a 32-bit multiplier that divide every number below 2**31 by `n` exactly."""
    shift = 31 + (n - 1).bit_length()
    return shift << 32 | -(-(1 << shift) // n)

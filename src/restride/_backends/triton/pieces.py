"""A plan or a lookup restated in bytes, so that nothing after this knows a dtype."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from restride._plan.box import Box, Fill, Loop, Loops, Plan, dense_strides
from restride._plan.lookup import Lookup
from restride._plan.simplify import tidy

WORD_BYTES = 8  # Triton's widest integer
SECTOR_BYTES = 32  # the least that a GPU moves to or from memory
FILL = -1


class BytePiece(NamedTuple):
    """A box in bytes. Its loops are innermost first, and the first is a contiguous run."""

    source: int  # or FILL
    src: int
    dst: int
    loops: Loops
    fill: int = 0  # a word that repeats
    indexed: Loop | None = None  # one more loop, whose counter picks an index
    indices: bytes = b""  # int64
    strands: tuple[tuple[int, int], ...] = ()  # in place of indices: a source and an offset each

    @property
    def nbytes(self) -> int:
        return math.prod([loop[0] for loop in self.loops]) * (self.indexed or (1,))[0]

    @property
    def alignment(self) -> int:
        """The widest word that it can be moved in."""
        (run, _, _), *others = self.loops + ((self.indexed,) if self.indexed else ())
        steps = [step for loop in others for step in loop[1:]]
        return math.gcd(WORD_BYTES, run, self.src, self.dst, *steps)


class Units(NamedTuple):
    """Bytes in an element, and in a step of each array."""

    itemsize: int
    sources: Mapping[int, int]  # a source that is not listed steps by elements
    dst: int

    def word(self, alignment: int) -> int:
        """The widest word that suits every piece, when addresses have this alignment."""
        return math.gcd(WORD_BYTES, alignment, self.itemsize, self.dst, *self.sources.values())


def cut(work: Plan | Lookup, units: Units, word: int) -> list[BytePiece]:
    if not units.itemsize or 0 in work.shape:
        return []
    return _CUTTERS[type(work)](work, units, word)


def weave(pieces: Sequence[BytePiece], word: int, least: int) -> list[BytePiece]:
    """Joins thin columns that lie side by side into one piece that picks among their sources.

    Apart, each would write a part of every sector; together they write whole ones. Each such piece
    is a launch of its own, so it has to have `least` bytes.
    """
    result, alike = [], defaultdict(list)
    for piece in pieces:
        thin = piece.loops[0][0] < SECTOR_BYTES and len(piece.loops) > 1
        if thin and piece.source != FILL and not piece.indexed:
            alike[piece.loops].append(piece)
        else:
            result.append(piece)
    for loops, group in alike.items():
        group.sort(key=lambda piece: piece.dst)
        run, room = loops[0][0], loops[1][2]
        while group:
            first, count = group[0], 1
            while (
                count < min(len(group), room // run) and group[count].dst == first.dst + count * run
            ):
                count += 1
            if count > 1 and count * first.nbytes >= least:
                step = math.gcd(word, *[piece.alignment for piece in group[:count]])
                strands = tuple((piece.source, piece.src) for piece in group[:count])
                result.append(first._replace(src=0, indexed=(count, step, run), strands=strands))
            else:
                result += group[:count]
            del group[:count]
    return result


def _from_plan(plan: Plan, units: Units, word: int) -> list[BytePiece]:
    return [piece for box in plan.boxes if box.size for piece in _from_box(box, units, word)]


def _from_box(box: Box, units: Units, word: int) -> list[BytePiece]:
    itemsize, dst = units.itemsize, box.dst * units.dst
    if not isinstance(box.source, Fill):
        unit = units.sources.get(box.source, itemsize)
        loops = [(count, src * unit, step * units.dst) for count, src, step in box.loops]
        return [BytePiece(box.source, box.src * unit, dst, _with_run(loops, itemsize))]
    # A fill reads nothing. It takes the destination's steps, and so is tiled as a plain copy.
    loops = [(count, step * units.dst, step * units.dst) for count, _, step in box.loops]
    data = box.source.data or bytes(itemsize)
    run = itemsize if data == data[:word] * (itemsize // word) else word
    pieces = []
    for at in range(0, itemsize, run):
        fill = int.from_bytes(data[at : at + word] * (WORD_BYTES // word), "little", signed=True)
        pieces.append(BytePiece(FILL, dst + at, dst + at, _with_run(loops, run), fill))
    return pieces


def _from_lookup(lookup: Lookup, units: Units, word: int) -> list[BytePiece]:
    x, axis, itemsize = lookup.layout, lookup.axis, units.itemsize
    unit = units.sources.get(x.source, itemsize)
    shape = lookup.picked_shape
    axes = zip(shape, x.strides, dense_strides(shape), strict=True)
    loops = [(count, src * unit, dst * itemsize) for count, src, dst in axes]
    picks = loops.pop(axis)
    return [
        BytePiece(x.source, x.offset * unit, 0, _with_run(loops, itemsize), 0, picks, lookup.table)
    ]


_CUTTERS: Mapping[type, Callable[..., list[BytePiece]]] = {Plan: _from_plan, Lookup: _from_lookup}


def _with_run(loops: list[Loop], run: int) -> Loops:
    merged = tidy([*loops, (run, 1, 1)])[::-1]
    return merged if merged and merged[0][1:] == (1, 1) else ((1, 1, 1), *merged)

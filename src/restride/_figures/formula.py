"""The index formula of one box, in the coordinates of its source and its result."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from restride._figures.routes import unravel
from restride._figures.story import Names
from restride._graph.origins import Hop
from restride._plan.box import Box, Loop, Shape, dense_strides, is_nested, reach
from restride._plan.lookup import Lookup
from restride._support.language import Phrase

_Table = dict[Shape, Shape | None]  # each index of a result, to that of its source
_FOR = Phrase("{} for {}{}", "{}，其中 {}{}")
_INSIDE = Phrase("{} if 0 <= index < {}.shape", "{}，仅当下标不超出 {}.shape")
_CHECKED = 4096  # a result up to this size is tried element by element, to drop a formula's limits


class _Term(NamedTuple):
    """`scale * ((variable - start) % period // step)`, where a period of 0 means none."""

    variable: int
    start: int
    period: int
    step: int
    scale: int

    def at(self, index: Sequence[int]) -> int:
        k = index[self.variable] - self.start
        return self.scale * ((k % self.period if self.period else k) // self.step)


class _Sum(NamedTuple):
    constant: int
    terms: list[_Term]
    modulus: int = 0

    def at(self, index: Sequence[int]) -> int:
        total = self.constant + sum(term.at(index) for term in self.terms)
        return total % self.modulus if self.modulus else total


class Named(NamedTuple):
    name: str
    shape: Shape
    axes: Names = ()

    @property
    def letters(self) -> list[str]:
        """A variable for each axis: its name in lower case if it has one."""
        rank = len(self.shape)
        plain = list("ijklmpqr"[:rank]) if rank <= 8 else [f"i{axis}" for axis in range(rank)]
        named = ["_".join(re.findall(r"\w+", name or "")).lower() for name in self.axes]
        letters = [a if a.isidentifier() else b for a, b in zip(named or plain, plain, strict=True)]
        return letters if len({*letters, "x", "out"}) == rank + 2 else plain


def formula(
    hop: Hop, result: Named, source: Named, read: Callable[[int], int | None]
) -> Phrase | None:
    """Such as `out[i, j] = x[j - 1, i] for 1 <= j < 4`. `read` gives the source offset for any
    offset of the result, or None where that comes from elsewhere."""
    letters = result.letters
    left = f"{result.name}[{', '.join(letters) or '()'}]"
    box, work = hop.box, hop.stage.work
    if box is None:
        spell_read = _TABLE_READS.get(type(work))
        return spell_read and _as_code(f"{left} = {spell_read(work, letters, result, source)}")
    solved = _solve(box, result.shape, source.shape)
    flat = None if solved else _solve(box, (math.prod(result.shape),), source.shape)
    while not (solution := solved or flat):
        box = _thinner(box, hop.offset)
        solved = _solve(box, result.shape, source.shape)
    sums, limits = solution
    names = letters if solved else [_counter(letters)]
    position = "" if solved else f"; {_counter(letters)} = {_position(letters, result.shape)}"

    def spell(sums: Sequence[_Sum], names: Sequence[str], ending: str) -> str:
        return f"{left} = {_indexed(source, [_spell(total, names) for total in sums])}{ending}"

    size, general = math.prod(result.shape), []
    if any(limits) and size <= _CHECKED:
        found = [read(offset) for offset in range(size)]
        shape = source.shape if len(sums) == len(source.shape) else (math.prod(source.shape),)
        if wider := _widened(
            sums, _table(found, result.shape if solved else (size,), shape), shape
        ):
            general.append(_as_code(spell(wider, names, position)))
        table = _table(found, result.shape, source.shape)
        if size - found.count(None) > box.size and (
            fit := _fitted(table, result.shape, source.shape)
        ):
            text = spell(fit, letters, "")
            general.append(_INSIDE.filled(text, source.name) if None in found else _as_code(text))
    if any(limits) and not general and (placed := _placed(box, result, source)):
        return _as_code(placed)
    conditions = ", ".join(
        c.format(name) for name, cs in zip(names, limits, strict=True) for c in cs
    )
    if general:
        return min(general, key=lambda phrase: len(phrase.en))
    if any(limits):
        return _FOR.filled(spell(sums, names, ""), conditions, position)
    return _as_code(spell(sums, names, position))


def _placed(box: Box, result: Named, source: Named) -> str | None:
    """If the box copies its whole source: a formula without conditions, as `out[i + 3] = y[i]`."""
    reads = [(count, src) for count, src, _ in box.loops]
    if box.src or box.size != math.prod(source.shape) or not is_nested(reads):
        return None
    loops = tuple((count, dst, src) for count, src, dst in box.loops)
    if not (solved := _solve(Box(0, box.dst, 0, loops), source.shape, result.shape)):
        return None
    letters = source.letters
    names = [letter if n > 1 else "0" for letter, n in zip(letters, source.shape, strict=True)]
    parts = [_spell(total, names) for total in solved[0]]
    if set(parts) <= set(letters):  # it would seem to hold for the whole result
        return None
    return f"{_indexed(result, parts)} = {_indexed(source, names)}"


def _as_code(text: str) -> Phrase:
    return Phrase(text, text)


def _counter(letters: Sequence[str]) -> str:
    """The variable for an element's position in C order."""
    return "pos" if "n" in letters else "n"


def _position(letters: Sequence[str], shape: Shape) -> str:
    steps = enumerate(zip(shape, dense_strides(shape), strict=True))
    return _spell(_Sum(0, [_Term(i, 0, 0, 1, s) for i, (n, s) in steps if n > 1]), letters)


def _indexed(source: Named, parts: Sequence[str]) -> str:
    flat = ".flat" if len(parts) != len(source.shape) else ""
    return f"{source.name}{flat}[{', '.join(parts) or '()'}]"


def _solve(box: Box, result: Shape, source: Shape) -> tuple[list[_Sum], list[list[str]]] | None:
    """None unless each loop can be made to run along one axis of the result."""
    for read in (source, (math.prod(source),)):
        loops = _split(box.loops, dense_strides(read), dense_strides(result))
        writes = _moves(box.dst, [(n, dst) for n, _, dst in loops], result)
        reads = _moves(box.src, [(n, src) for n, src, _ in loops], read)
        if writes is None or reads is None or any(sum(map(bool, w)) != 1 for w in writes):
            continue
        corner = unravel(box.dst, result)
        sums = [_Sum(k, []) for k in unravel(box.src, read)]
        limits = []
        for axis, (start, length) in enumerate(zip(corner, result, strict=True)):
            own = sorted(
                ((w[axis], loop[0], r) for w, loop, r in zip(writes, loops, reads, strict=True)),
                reverse=True,
            )
            own = [entry for entry in own if entry[0]]
            periods = [0, *(step for step, _, _ in own)]
            if any(period % step for period, (step, _, _) in zip(periods, own, strict=False)):
                break
            for period, (step, _, moves) in zip(periods, own, strict=False):
                for total, scale in zip(sums, moves, strict=True):
                    total.terms.extend([_Term(axis, start, period, step, scale)] if scale else [])
            limits.append(_limits(start, [(n, step) for step, n, _ in own], length))
        else:
            return sums, limits
    return None


def _thinner(box: Box, offset: int) -> Box:
    """The part of a box that writes `offset`, without its shortest loop. It is used where the
    steps do not divide each other, so that the whole box has no short formula."""
    left, counters = offset - box.dst, []
    for _, _, step in box.loops:
        counters.append(left // step)
        left %= step
    i = min(range(len(box.loops)), key=lambda i: box.loops[i][0])
    k, (_, src, dst) = counters[i], box.loops[i]
    return Box(box.source, box.src + k * src, box.dst + k * dst, box.loops[:i] + box.loops[i + 1 :])


def _split(loops: Sequence[Loop], reads: Shape, writes: Shape) -> list[Loop]:
    """Factors each loop where it passes from one axis to the next, on either side."""
    done, waiting = [], list(loops)
    while waiting:
        count, src, dst = loop = waiting.pop()
        periods = [s // abs(src) for s in reads if src and s % src == 0]
        periods += [s // dst for s in writes if s % dst == 0]
        if period := min((p for p in periods if 1 < p < count and count % p == 0), default=0):
            waiting += [(count // period, src * period, dst * period), (period, src, dst)]
        else:
            done.append(loop)
    return done[::-1]


def _moves(start: int, loops: Sequence[tuple[int, int]], shape: Shape) -> list[Shape] | None:
    """Each loop's step in coordinates, if no count carries from one axis into another."""
    first = unravel(start, shape)
    moves = [
        tuple(b - a for a, b in zip(first, unravel(start + step, shape), strict=True))
        for _, step in loops
    ]
    for axis, length in enumerate(shape):
        along = [(count, move[axis]) for (count, _), move in zip(loops, moves, strict=True)]
        low, high = reach(first[axis], along)
        if low < 0 or high >= length:
            return None
    return moves


def _limits(start: int, loops: Sequence[tuple[int, int]], length: int) -> list[str]:
    """Conditions on a variable, named by `{}`, that keep it on the loops' counts."""
    stop = reach(start, loops)[1] + 1
    if math.prod(count for count, _ in loops) == length:
        return []
    if not loops:
        return [f"{{}} = {start}"]
    conditions = [f"{start} ≤ {{}} < {stop}"] if start or stop < length else []
    for (_, period), (count, step) in zip(loops, [*loops[1:], (1, 1)], strict=True):
        if count * step < period:
            shifted = f"({{}} - {start % period})" if start % period else "{}"
            width = count * step
            conditions.append(f"{shifted} % {period} " + ("= 0" if width == 1 else f"< {width}"))
    return conditions


def _table(found: Sequence[int | None], result: Shape, source: Shape) -> _Table:
    return {
        unravel(offset, result): None if src is None else unravel(src, source)
        for offset, src in enumerate(found)
    }


def _widened(sums: list[_Sum], table: _Table, source: Shape) -> list[_Sum] | None:
    """The same formula if it holds for the whole result, perhaps wrapping around as in a roll."""
    wider = []
    for axis, total in enumerate(sums):
        for candidate in (total, total._replace(modulus=source[axis])):
            if all(src and candidate.at(index) == src[axis] for index, src in table.items()):
                wider.append(candidate)
                break
        else:
            return None
    return wider


def _fitted(table: _Table, result: Shape, source: Shape) -> list[_Sum] | None:
    """A formula for the whole result in which each axis is cut into blocks once at most. Cropped
    or padded blocks have one, although they take many boxes. It is tried on every element."""
    known = {index: src for index, src in table.items() if src is not None}
    terms: list[list[_Term]] = [[] for _ in source]
    for axis, length in enumerate(result):
        moves = {}  # from each position on the axis to the next
        for index, src in known.items():
            if after := known.get((*index[:axis], index[axis] + 1, *index[axis + 1 :])):
                moves[index[axis]] = tuple(b - a for a, b in zip(src, after, strict=True))
        fits = (
            _blocked(moves, axis, block, len(source)) for block in range(1, min(length, 32) + 1)
        )
        if not (options := next(filter(None, fits), None)):
            return None
        for own, found in zip(terms, min(options, key=lambda fit: sum(map(len, fit))), strict=True):
            own += found
    index, src = next(iter(known.items()))
    sums = [_Sum(k - _Sum(0, own).at(index), own) for k, own in zip(src, terms, strict=True)]
    for index, wanted in table.items():
        got = tuple(total.at(index) for total in sums)
        if wanted != (got if all(0 <= k < n for k, n in zip(got, source, strict=True)) else None):
            return None
    return sums


def _blocked(moves: dict[int, Shape], axis: int, block: int, rank: int) -> list[list[list[_Term]]]:
    """For each placing of the blocks that explains the moves, the terms of each source axis."""
    fits = []
    for shift in range(block):
        within = {move for i, move in moves.items() if (i + shift + 1) % block} or {(0,) * rank}
        across = {move for i, move in moves.items() if not (i + shift + 1) % block} or {(0,) * rank}
        if len(within) == len(across) == 1:
            pairs = [
                ((0, block, jump + (block - 1) * step), (block, 1, step))
                for step, jump in zip(within.pop(), across.pop(), strict=True)
            ]
            fits.append([[_Term(axis, -shift, *t) for t in pair if t[2]] for pair in pairs])
    return fits


def _looked_up(lookup: Lookup, letters: list[str], result: Named, source: Named) -> str:
    layout, axis = lookup.layout, lookup.axis
    picked, after = lookup.picked_shape, layout.ndim - axis - 1
    end = len(result.shape) - after
    aligned = (*result.shape[:axis], math.prod(result.shape[axis:end]), *result.shape[end:])
    suffix = ""
    if end > axis and aligned == picked:
        names = [*letters[:axis], ", ".join(letters[axis:end]), *letters[end:]]
    else:
        steps = zip(picked, dense_strides(picked), strict=True)
        names = [f"({_counter(letters)} // {step} % {length})" for length, step in steps]
        suffix = f"; {_counter(letters)} = {_position(letters, result.shape)}"
    names[axis] = f"indices[{names[axis]}]"
    moving = [i for i, length in enumerate(layout.shape) if length > 1]
    loops = [layout.axes[i] for i in moving]
    shape = (
        source.shape if _moves(layout.offset, loops, source.shape) else (math.prod(source.shape),)
    )
    moves = list(zip(moving, _moves(layout.offset, loops, shape) or [], strict=True))
    sums = [
        _Sum(first, [_Term(i, 0, 0, 1, move[a]) for i, move in moves if move[a]])
        for a, first in enumerate(unravel(layout.offset, shape))
    ]
    return _indexed(source, [_spell(total, names) for total in sums]) + suffix


_TABLE_READS: Mapping[type, Callable[..., str]] = {Lookup: _looked_up}


def _spell(total: _Sum, names: Sequence[str]) -> str:
    constant, parts = total.constant, []
    for variable, start, period, step, scale in total.terms:
        # Whole periods and whole steps of the start move into the constant.
        whole, shift = divmod(-start, period or step)
        constant += 0 if period else whole * scale
        text = f"({names[variable]} + {shift})" if shift else names[variable]
        text += (f" % {period}" if period else "") + (f" // {step}" if step > 1 else "")
        if abs(scale) != 1:
            text = f"{abs(scale)}*({text})" if period or step > 1 else f"{abs(scale)}*{text}"
        parts.append((scale, text))
    if total.modulus:
        constant %= total.modulus
        constant -= total.modulus if 2 * constant > total.modulus else 0
    if constant or not parts:
        parts.append((constant, str(abs(constant))))
    parts.sort(key=lambda part: part[0] < 0)
    if parts[0][0] < 0:
        parts.insert(0, (0, "0"))
    text = parts[0][1] + "".join(f" {'-' if sign < 0 else '+'} {part}" for sign, part in parts[1:])
    return f"({text}) % {total.modulus}" if total.modulus else text

"""Choosing the one element that a figure traces, and stating its formula."""

import heapq
import math
from collections.abc import Callable, Iterator
from itertools import islice, product
from typing import NamedTuple

from restride._errors import ArgumentError, BoundsError
from restride._figures.chain import Chain, Tensor
from restride._figures.elide import DEFAULT_CELLS
from restride._figures.formula import Named, formula
from restride._figures.routes import Route, copies_in_order, ravel, unravel
from restride._graph.origins import Hop, Place
from restride._plan.box import Box, Fill, Shape
from restride._support.language import Phrase

Trail = list[tuple[Tensor, int]]  # tensors and offsets, from a result back to an input
_CANDIDATES = 256
_LARGE = DEFAULT_CELLS // 4


class Followed(NamedTuple):
    trail: Trail
    formula: list[Phrase]


def follow(
    chain: Chain,
    fused: Route,
    trail: Callable[[Tensor, int], Trail],
    wanted: tuple[str | None, Shape] | None,
) -> Followed | None:
    """None if the results hold no element of an input."""
    found = (
        [[_find(chain, *wanted)]]
        if wanted
        else [
            sorted(set(_candidates(chain, fused, *pair))) for pair in _largest_boxes(chain, fused)
        ]
    )
    options = []
    for rank, choices in enumerate(found):
        for result, offset in choices:
            stops = trail(chain.outputs[result], offset)
            moves, *others = _merit(stops, chain)
            options.append(((moves, -rank, *others), result, offset, stops))
    if not options:
        return None
    _, result, offset, stops = max(options, key=lambda option: option[0])
    return Followed(stops, _formulas(chain, fused, result, offset))


def _find(chain: Chain, name: str | None, index: Shape) -> tuple[int, int]:
    names = [tensor.name for tensor in chain.outputs]
    if not names or name not in (None, *names):
        raise ArgumentError(f"draw: follow names {name!r}, but the results are {names[:8]}")
    number = names.index(name) if name else 0
    shape = chain.outputs[number].shape
    if len(index) != len(shape) or not all(-n <= k < n for k, n in zip(index, shape, strict=True)):
        raise BoundsError(f"draw: follow {index} is outside {names[number]}, of shape {shape}")
    return number, ravel([k % n for k, n in zip(index, shape, strict=True)], shape)


def _largest_boxes(chain: Chain, fused: Route) -> list[tuple[int, Box]]:
    """The two largest, each with its result's number. The first may not move its elements."""
    constants = {tensor.traced.source for tensor in chain.inputs if tensor.values is not None}
    boxes: list[tuple[int, int, int, int, Box]] = []
    for number, (buffer, tensor) in enumerate(zip(fused.outputs, chain.outputs, strict=True)):
        work = fused.stages[buffer].work
        for box in (work.reads if work.composes else tensor.own.plan()).boxes:
            if not isinstance(box.source, Fill) and not (work.composes and box.source in constants):
                # Among boxes of one size the second is preferred: its formula shows an offset.
                boxes.append((box.size, min(len(boxes), 1), -len(boxes), number, box))
    return [(number, box) for *_, number, box in heapq.nlargest(2, boxes)]


def _candidates(chain: Chain, fused: Route, number: int, box: Box) -> Iterator[tuple[int, int]]:
    """Elements near the ends of a box, where an elided figure has cells anyway."""
    shape = chain.outputs[number].shape
    counts = [_near_the_ends(count)[::-1] for count, _, _ in box.loops]
    for counters in islice(product(*counts), _CANDIDATES):
        yield (
            number,
            box.dst + sum(k * loop[2] for k, loop in zip(counters, box.loops, strict=True)),
        )
    # A box's loops need not follow the axes, as in a reshape.
    work = fused.stages[fused.outputs[number]].work
    for index in islice(product(*map(_near_the_ends, shape)), _CANDIDATES):
        if work.composes and fused.back(number, ravel(index, shape))[0].box == box:
            yield number, ravel(index, shape)


def _near_the_ends(count: int) -> list[int]:
    return sorted({0, 1 % count, count - 2, count - 1} - {-1})


def _merit(trail: Trail, chain: Chain) -> tuple[int, ...]:
    """Ranks an element as the one to follow. A good one moves, has distinct coordinates, and in
    a large tensor lies on an edge, where an elided figure has cells anyway."""
    ends = [(unravel(at, t.shape), t.shape) for t, at in (trail[0], trail[-1])]
    places = [pair for index, shape in ends for pair in zip(index, shape, strict=True)]
    large = any(math.prod(shape) > _LARGE for _, shape in ends)
    inland = sum(large and length > 3 and 0 < k < length - 1 for k, length in places)
    distinct = sum(len(set(index)) for index, _ in ends)
    inner = sum(0 < k < length - 1 for k, length in places)
    moves = ends[0][0] != ends[1][0] and trail[-1][0] in chain.variables
    return moves, -inland, distinct, inner, trail[-1][1]


def _formulas(chain: Chain, fused: Route, result: int, offset: int) -> list[Phrase]:
    """One for each pass that the element goes through."""
    hops = fused.back(result, offset)
    named = {t.traced.source: Named(t.name, t.shape, t.axes) for t in chain.inputs}
    between = [hop.stage for hop in reversed(hops[1:])]
    named |= {stage.target: Named(f"tmp{i}", stage.work.shape) for i, stage in enumerate(between)}
    made = chain.outputs[result]
    named[fused.outputs[result]] = Named(made.name, made.shape, made.axes)
    strided = {tensor.traced.source for tensor in chain.inputs if not tensor.is_dense}
    lines = []
    for hop in _without_casts(hops, named):
        source = hop.source
        if isinstance(source, Fill) or source.buffer in strided:
            return []

        def read(
            at: int, target: int = hop.stage.target, buffer: int = source.buffer
        ) -> int | None:
            place = fused.origins.hop(target, at).source
            return place.offset if isinstance(place, Place) and place.buffer == buffer else None

        lines.append(formula(hop, named[hop.stage.target], named[source.buffer], read))
    return [line for line in lines if line] if all(lines) else []


def _without_casts(hops: list[Hop], named: dict[int, Named]) -> list[Hop]:
    """A pass that moves nothing needs no formula, so its two sides are given one name."""
    kept = list(hops)
    for hop in hops:
        if len(kept) > 1 and isinstance(hop.source, Place):
            target, source = named[hop.stage.target], named[hop.source.buffer]
            size = math.prod(source.shape)
            if source.shape == target.shape and copies_in_order(hop.stage.work, size):
                old, new = (target, source) if hop is hops[-1] else (source, target)
                named |= {number: new for number, name in named.items() if name is old}
                kept.remove(hop)
    return kept

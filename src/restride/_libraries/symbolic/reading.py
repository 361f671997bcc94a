"""What one box reads, as slices, reshapes, flips and a transpose of an array in C order.

Each choice is made on the symbols' example values. What the choice relies on is then compared on
the symbols themselves, which records a condition for run time unless it always holds.
"""

import itertools
import math
import operator
from collections.abc import Iterable, Sequence

from restride._libraries.symbolic import terms
from restride._libraries.symbolic.terms import Term
from restride._plan.box import Loop, Shape, dense_strides
from restride._plan.sizes import divide, example, same

_Move = tuple[int, int, int]  # along one axis: count, step, and the number of its loop


def quotient(a: int, b: int) -> int | None:
    """a / b, if that is whole whatever the symbols are."""
    whole, left = divide(a, b)
    return whole if same(left, 0) else None


def rely_on(truths: Iterable[bool]) -> None:
    """Evaluates comparisons that hold for the examples, so that their conditions are recorded."""
    if not all(truths):
        raise AssertionError("the boxes do not fit their array")


def _is_one(n: int) -> bool:
    """A length whose example is 1 is fixed at 1, since two strides would look alike by it."""
    return example(n) == 1 and operator.index(n) == 1


def moving(loops: Iterable[Loop]) -> list[Loop]:
    return [loop for loop in loops if not _is_one(loop[0])]


def inner_strides(shape: Shape) -> list[int]:
    """Where one axis ends and the next begins, largest first."""
    return list(dense_strides([n for n in shape if not _is_one(n)])[:-1])


def parted(loops: Sequence[Loop], side: int, stride: int) -> list[Loop]:
    """Each loop that runs through whole multiples of `stride` on that side becomes two."""
    result = []
    for loop in loops:
        count, src, dst = loop
        step = loop[side] if example(loop[side]) >= 0 else -loop[side]
        straddles = example(step) < example(stride) < example(count * step)
        inner = quotient(stride, step) if straddles else None
        outer = None if inner is None else quotient(count, inner)
        if inner is None or outer is None:
            result.append(loop)
        else:
            result += [(outer, src * inner, dst * inner), (inner, src, dst)]
    return result


def carries(start: int, moves: Iterable[tuple[int, int]], stride: int) -> bool:
    """Whether these (count, step) ever carry from the digits below `stride` to those above."""
    first = divide(start, stride)[1]
    rests = [(count, divide(step, stride)[1]) for count, step in moves]
    last = first + sum((count - 1) * rest for count, rest in rests)
    if example(last) >= example(stride):
        return True
    return not (first >= 0 and all(rest >= 0 for _, rest in rests) and last < stride)


def read(x: Term, start: int, loops: Sequence[Loop], *, native: bool) -> Term:
    """The elements in the loops' order, in whichever shape takes the fewest operations.

    `native` allows the framework's own `unfold` and `diagonal`, which give views.
    """
    loops, strides = moving(loops), inner_strides(x.shape)
    for stride in strides:
        loops = parted(loops, 1, stride)
    counts = [count for count, _, _ in loops]
    flipped = [j for j, (_, step, _) in enumerate(loops) if step < 0]
    start += sum((counts[j] - 1) * loops[j][1] for j in flipped)
    moves = [
        (count, -step if j in flipped else step, j)
        for j, (count, step, _) in enumerate(loops)
        if not same(step, 0)
    ]
    # Axes stay merged where the box runs from one of them on into the next.
    apart = [s for s in strides if not carries(start, [move[:2] for move in moves], s)]
    if len(apart) < len(strides):
        bounds = itertools.pairwise([math.prod(x.shape), *apart, 1])
        x = terms.reshape(x, [divide(*pair)[0] for pair in bounds])
    labels: list[int] = []  # the loop that each axis stands for, once those of length 1 are gone
    for axis, length in reversed(list(enumerate(x.shape))):
        start, first = divide(start, length)
        digits = [(count, divide(step, length), j) for count, step, j in moves]
        moves = [(count, above, j) for count, (above, _), j in digits]
        along = [(count, step, j) for count, (_, step), j in digits if not same(step, 0)]
        along.sort(key=lambda move: -example((move[0] - 1) * move[1]))
        x = _cut(x, axis, first, along, native)
        labels[:0] = [j for _, _, j in along]
    rely_on(left == 0 for left in (start, *[step for _, step, _ in moves]))
    x = terms.reshape(x, [counts[j] for j in labels])
    for j in sorted(set(labels)):
        while len(twins := [i for i, label in enumerate(labels) if label == j][:2]) > 1:
            x = terms.diagonal(x, twins[0], twins[1], native=native)
            labels = [label for i, label in enumerate(labels) if i not in twins] + [j]
    if flipped:
        x = x.then("flip", x.shape, tuple([labels.index(j) for j in flipped]))
    x = terms.permute(x, sorted(range(len(labels)), key=labels.__getitem__))
    if len(labels) < len(counts):
        x = terms.reshape(x, [count if j in labels else 1 for j, count in enumerate(counts)])
        x = x.then("expand", counts, tuple(counts))
    return x


def _cut(x: Term, axis: int, start: int, moves: Sequence[_Move], native: bool) -> Term:
    """One axis becomes an axis for each move, the widest first."""
    extent = 1 + sum((count - 1) * step for count, step, _ in moves)
    rely_on([start >= 0, start + extent <= x.shape[axis], *[step > 0 for _, step, _ in moves]])
    for count, step, _ in moves[:-1]:
        inner = extent - (count - 1) * step
        base = min(start, x.shape[axis] - count * step, key=example)
        room = (
            base,
            start - base,
            step - inner - start + base,
            x.shape[axis] - base - count * step,
        )
        if min(map(example, room)) >= 0 and all(spare >= 0 for spare in room):
            x = terms.narrow(x, axis, base, count * step)
            x, start = terms.reshape(x, x.replacing(axis, count, step)), start - base
        else:
            x = terms.narrow(x, axis, start, extent)
            x, start = terms.windows(x, axis, count, inner, step, native=native), 0
        axis, extent = axis + 1, inner
    count, step, _ = moves[-1] if moves else (1, 1, 0)
    return terms.narrow(x, axis, start, count, step)

"""Restating a view as a few of a library's own operations, so that its autograd follows it.

Real strides cannot tell which axis of the input a step moves along: two may be equal, or zero.
So the operator is asked again, on strides spaced so widely that every offset decodes to one index.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from restride._errors import Error
from restride._plan.box import Shape, digits, spaced_strides
from restride._plan.layout import Layout
from restride._plan.operator import Outcome

# The operations, after the array:
#   reshape(shape), permute(axes), expand(shape), narrow(axis, start, count), stride(axis, step),
#   unfold(axis, size, step) and diagonal(axis1, axis2), whose new axis goes last,
#   empty(shape), a view of no elements,
#   split(axis, sizes, shapes), which returns all the pieces of a cut
ViewStep = tuple[Any, ...]


class Recipe(NamedTuple):
    steps: tuple[ViewStep, ...]


def derive(
    apply: Callable[[Layout], Outcome], x: Layout, views: Sequence[Layout], ways: frozenset[str]
) -> list[Recipe | None]:
    """For each view that `apply` makes of `x`, a recipe within `ways`, if there is one."""
    spaced = x._replace(strides=spaced_strides(x.shape))
    outcomes = _outcomes(apply, spaced)
    if len(outcomes) != len(views):  # a reshape, which the spaced strides do not allow
        found = [_reshaping(x, view) for view in views]
    else:
        pairs = zip(outcomes, views, strict=True)
        found = [_steps(spaced, outcome, x, view) for outcome, view in pairs]
    return [
        Recipe(tuple(steps)) if steps and all(step[0] in ways for step in steps) else None
        for steps in found
    ]


def derive_split(apply: Callable[[Layout], Outcome], x: Layout) -> Recipe | None:
    """One step for a whole cut. Piece by piece, each gradient would be as large as the input."""
    spaced = x._replace(strides=spaced_strides(x.shape))
    pieces = _outcomes(apply, spaced)
    for axis, length in enumerate(x.shape if x.size else ()):
        sizes, at = [piece.size * length // x.size for piece in pieces], 0
        for piece, size in zip(pieces, sizes, strict=True):
            part = spaced.sliced(axis, at, size)
            if part.size != piece.size or not _reshaping(part, piece):
                break
            at += size
        else:
            if at == length:
                return Recipe((("split", axis, sizes, [piece.shape for piece in pieces]),))
    return None


def _outcomes(apply: Callable[[Layout], Outcome], x: Layout) -> list[Layout]:
    try:
        outcome = apply(x)
    except Error:
        return []
    if isinstance(outcome, Layout):
        return [outcome]
    return outcome if isinstance(outcome, list) else []


def _reshaping(x: Layout, view: Layout) -> list[ViewStep] | None:
    same = x.reshaped(view.shape) if x.size == view.size else None
    if same is None or (view.size and _moves(same) != _moves(view)):
        return None
    return [("reshape" if view.size else "empty", view.shape)]


def _moves(x: Layout) -> list[int]:
    return [x.offset, *[stride for length, stride in x.axes if length > 1]]


def _steps(spaced: Layout, outcome: Layout, x: Layout, view: Layout) -> list[ViewStep] | None:
    if outcome.shape != view.shape:
        return None
    if view.size == 0:
        return [("empty", view.shape)]
    start, *moves = indices = [digits(move, spaced.strides) for move in _moves(outcome)]
    # An operator that is given strides, such as as_strided, means something else on spaced ones.
    if [sum(map(int.__mul__, index, x.strides)) for index in indices] != _moves(view):
        return None
    return _reshaping(spaced, outcome) or _chain(x.shape, start, moves, view.shape)


def _chain(
    shape: Shape, start: Sequence[int], moves: Sequence[Sequence[int]], result: Shape
) -> list[ViewStep] | None:
    """`moves[j]` is the change of index for one step along the result's j-th axis longer than 1."""
    counts = [length for length in result if length > 1]
    steps: list[ViewStep] = []
    # For each current axis, the result's axis that it becomes. The others get the last label.
    labels = [len(moves)] * len(shape)
    for axis, length in enumerate(shape):
        terms = sorted([(move[axis], j) for j, move in enumerate(moves) if move[axis]])
        extent = 1 + sum(step * (counts[j] - 1) for step, j in terms)
        if start[axis] < 0 or start[axis] + extent > length or (terms and terms[0][0] < 0):
            return None
        if extent != length:
            steps.append(("narrow", axis, start[axis], extent))
        at = axis
        while terms:
            step, j = terms.pop()
            labels[at] = j
            extent -= step * (counts[j] - 1)
            if terms:
                steps.append(("unfold", at, extent, step))
                at = len(labels)
                labels.append(len(moves))
            elif step > 1:
                steps.append(("stride", at, step))
    for j in range(len(moves)):
        while labels.count(j) > 1:
            first = labels.index(j)
            second = labels.index(j, first + 1)
            steps.append(("diagonal", first, second))
            labels = [label for i, label in enumerate(labels) if i not in (first, second)] + [j]
    order = sorted(range(len(labels)), key=labels.__getitem__)
    if order != sorted(order):
        steps.append(("permute", tuple(order)))
    moving = iter(range(len(moves)))
    unexpanded = tuple([n if n > 1 and next(moving) in labels else 1 for n in result])
    if unexpanded != tuple([counts[j] if j < len(moves) else 1 for j in sorted(labels)]):
        steps.append(("reshape", unexpanded))
    if unexpanded != result:
        steps.append(("expand", result))
    return steps or [("reshape", result)]

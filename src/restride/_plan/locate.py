"""Finding the boxes of a plan that a reader may touch, without trying them all."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import accumulate

from restride._plan.box import Box, reach, span

_FEW = 8  # up to this many boxes, trying them all is quicker than building an index


class Locator:
    """Indexes boxes by their destinations modulo a pitch.

    Pieces joined along an inner axis all span the whole output, but each has its own interval
    within a row. The pitch that tells the boxes apart best is found from their own steps.
    """

    def __init__(self, boxes: Sequence[Box]) -> None:
        self._boxes = boxes
        if len(boxes) <= _FEW:
            return
        writes = [(box.dst, [(n, dst) for n, _, dst in box.loops]) for box in boxes]
        steps = Counter(dst for _, loops in writes for _, dst in loops)
        everything = max(box.dst + span(box.loops) for box in boxes)

        def crowding(pitch: int) -> float:
            intervals = (_interval(*write, pitch) for write in writes)
            return sum(high - low + 1 for low, high in intervals) / pitch

        self._pitch = min([everything, *(s for s, _ in steps.most_common(4))], key=crowding)
        self._entries = sorted((*_interval(*w, self._pitch), i) for i, w in enumerate(writes))
        self._lows = [low for low, _, _ in self._entries]
        self._highest = list(accumulate((high for _, high, _ in self._entries), max))

    def candidates(self, reader: Box) -> Sequence[Box]:
        if len(self._boxes) <= _FEW:
            return self._boxes
        low, high = _interval(reader.src, reader.loops, self._pitch)
        near = self._entries[bisect_left(self._highest, low) : bisect_right(self._lows, high)]
        return [self._boxes[i] for _, end, i in near if end >= low]


def _interval(start: int, loops: Iterable[Sequence[int]], pitch: int) -> tuple[int, int]:
    """Bounds on the offsets modulo `pitch`."""
    low, high = reach(start % pitch, (loop for loop in loops if loop[1] % pitch))
    return (low, high) if low >= 0 and high < pitch else (0, pitch - 1)

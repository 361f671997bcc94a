"""What a conversion did, or would do."""

from collections.abc import Iterable, Sequence
from itertools import zip_longest

from restride._files.convert.moves import Move, Tensor
from restride._plan.box import Shape

Header = dict[str, tuple[Shape, str]]  # each tensor's shape and dtype


class Conversion:
    """What `convert` returns. Printing it gives the old and new names, shapes and dtypes."""

    def __init__(
        self, moves: Sequence[Move], old: list[Header], new: list[Header], left_out: list[str]
    ) -> None:
        self._moves, self._old, self._new, self._left_out = moves, old, new, left_out

    @property
    def old(self) -> list[Header]:
        """For each input, the shape and the dtype's name of each tensor."""
        return self._old

    @property
    def new(self) -> list[Header]:
        """The same for each output."""
        return self._new

    @property
    def left_out(self) -> list[str]:
        """The files of a model folder that were not copied, because they hold the old weights."""
        return self._left_out

    def __repr__(self) -> str:
        old, new = len(self._old[0]), len(self._new[0])
        changed = sum(
            len({x.name for x in move.sources.values()}) for move in self._moves if move.rule
        )
        return f"<Conversion: {old} tensors to {new}, {changed} of them taken by rules>"

    def __str__(self) -> str:
        rows: list[tuple[str, ...]] = [("rule", "old", "", "new", "")]
        for move in self._moves:
            old = _cells([*move.sources.values(), *move.copies], self._old)
            new = _cells(move.targets, self._new) or [("(dropped)", "")]
            rule = str(move.rule.number) if move.rule else "-"
            for i, (before, after) in enumerate(zip_longest(old, new, fillvalue=("", ""))):
                rows.append(("" if i else rule, *before, *after))
        widths = [max(len(row[i]) for row in rows) for i in range(5)]
        return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _cells(tensors: Iterable[Tensor], headers: list[Header]) -> list[tuple[str, str]]:
    """Each name once, with its shape in every rank."""
    cells = []
    for name in dict.fromkeys(tensor.name for tensor in tensors):
        each = ["{} {}".format(*header[name]) for header in headers]
        is_alike = len(each) > 1 and len(set(each)) == 1
        cells.append((name, f"{len(each)} x {each[0]}" if is_alike else ", ".join(each)))
    return cells

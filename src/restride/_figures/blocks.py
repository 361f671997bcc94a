"""A large tensor as blocks: rectangles whose elements all come from one region of an input."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby, islice, pairwise, product

import numpy as np

from restride._figures.chain import Tensor
from restride._figures.regions import Regions
from restride._figures.sampling import NO_INPUT, Integers, Sampler, offsets_of
from restride._figures.story import BlockSheet, Cell, Panel, paint
from restride._plan.box import Shape

_MAX_ELEMENTS = 1 << 21  # that are looked at in one tensor
_MAX_LINE = 1 << 16
_MAX_SHEETS = 64
_MAX_BLOCKS = 700  # of one tensor
_MAX_BANDS, _FIRST_BANDS, _LAST_BANDS = 24, 16, 2  # along one axis of a sheet


class TooFine(Exception):
    """A tensor cannot be drawn as blocks. The message says why."""


class BlockMaker:
    def __init__(self, regions: Regions, sampler: Sampler) -> None:
        self._regions, self._sampler = regions, sampler
        self._origins: dict[Cell, int] = {}  # the region of each block

    def fill(self, panel: Panel, tensor: Tensor, is_input: bool) -> None:
        shape = tensor.shape
        if len(shape) < 2 or not tensor.traced.size:
            raise TooFine(f"{tensor.name} is empty, or has fewer than two axes")
        changes = [self._changes(tensor, axis) for axis in range(len(shape))]
        down, across = panel.sheet = tensor.sheet or _sheet_axes(changes)
        outer = [[0] if axis in panel.sheet else ks for axis, ks in enumerate(changes)]
        room = min(_MAX_SHEETS, _MAX_ELEMENTS // (shape[down] * shape[across]))
        if not room:
            raise TooFine(f"a sheet of {tensor.name} has over {_MAX_ELEMENTS:,} elements")
        corners = list(islice(product(*outer), room))
        panel.sheets_left_out = math.prod(map(len, outer)) - len(corners)
        for corner in corners:
            spans = [range(shape[i]) if i in panel.sheet else [k] for i, k in enumerate(corner)]
            found = np.moveaxis(self._at(tensor, spans), panel.sheet, (-2, -1))
            found = found.reshape(shape[down], shape[across])
            sheet = BlockSheet(corner, _bands(found), _bands(found.T), [])
            for rows, columns, region in _rectangles(found, sheet.rows, sheet.columns):
                cell = self._block(corner, {down: rows, across: columns}, region, is_input)
                cell.followed = panel.followed is not None and self._holds(tensor, cell, panel)
                panel.cells[cell.index] = cell
                sheet.blocks.append(cell)
            panel.block_sheets.append(sheet)
            if len(panel.cells) > _MAX_BLOCKS:
                raise TooFine(f"the regions interleave in {tensor.name} too finely")

    def finish(self, inputs: Sequence[Panel]) -> None:
        """Colours the blocks, and links each to the input's block of its region."""
        kept = {cell: region for cell, region in self._origins.items() if not cell.dropped}
        paint({cell: (self._regions.group(region), region) for cell, region in kept.items()})
        own = {cell for panel in inputs for cell in panel.cells.values()}
        firsts = {region: cell for cell, region in reversed(kept.items()) if cell in own}
        for cell, region in kept.items():
            cell.parent = None if cell in own else firsts.get(region)

    def _at(self, tensor: Tensor, indices: Sequence[Sequence[int]]) -> Integers:
        return self._regions.at(*self._sampler.origins(tensor, offsets_of(tensor.shape, indices)))

    def _changes(self, tensor: Tensor, axis: int) -> list[int]:
        """The first index of each stretch of an axis in which the regions stay the same, as far as
        some lines along it show."""
        shape = tensor.shape
        lines: list[Sequence[int]] = [sorted({0, n // 2, n - 1}) for n in shape]
        lines[axis] = range(min(shape[axis], _MAX_LINE))
        for other in range(len(shape)):
            if other != axis and math.prod(map(len, lines)) > 4 * _MAX_LINE:
                lines[other] = [shape[other] // 2]
        found = np.moveaxis(self._at(tensor, lines), axis, 0)
        return _starts(found.reshape(len(found), -1))

    def _block(
        self, corner: Shape, spans: Mapping[int, range], region: int, is_input: bool
    ) -> Cell:
        index = tuple([spans[axis].start if axis in spans else k for axis, k in enumerate(corner)])
        extent = tuple([len(spans[axis]) if axis in spans else 1 for axis in range(len(corner))])
        if region == NO_INPUT:
            return Cell(index, "", padding=True, extent=extent)
        cell = Cell(index, str(region + 1), extent=extent)
        cell.dropped = is_input and self._regions.is_dropped(region)
        self._origins[cell] = region
        return cell

    def _holds(self, tensor: Tensor, cell: Cell, panel: Panel) -> bool:
        """Whether a block stands for the followed element."""
        assert panel.followed is not None and panel.sheet is not None and cell.extent is not None
        at = panel.followed
        if any(not 0 <= at[axis] - cell.index[axis] < cell.extent[axis] for axis in panel.sheet):
            return False
        return self._origins.get(cell) == self._at(tensor, [[k] for k in at]).item()


def _sheet_axes(changes: Sequence[Sequence[int]]) -> tuple[int, int]:
    """The last two, unless the regions change along the two before the last and not along it."""
    varies = [len(starts) > 1 for starts in changes]
    last = len(changes) - (2 if varies[-3:] == [True, True, False] else 1)
    return last - 1, last


def _starts(found: Integers) -> list[int]:
    """The first row, and each that differs from the row before."""
    return [0, *(np.flatnonzero((found[1:] != found[:-1]).any(1)) + 1).tolist()]


def _bands(found: Integers) -> list[range]:
    """The stretches of equal rows. Of very many, only the first and the last are kept."""
    bands = [range(*pair) for pair in pairwise([*_starts(found), len(found)])]
    return bands if len(bands) <= _MAX_BANDS else bands[:_FIRST_BANDS] + bands[-_LAST_BANDS:]


def _rectangles(
    found: Integers, rows: Sequence[range], columns: Sequence[range]
) -> Iterator[tuple[range, range, int]]:
    """Joins neighbours of one region, first along each band of rows and then downwards."""
    growing: dict[tuple[range, int], range] = {}
    for band in rows:
        runs: list[tuple[range, int]] = []
        for region, group in groupby(columns, key=lambda x: int(found[band.start, x.start])):
            for span in group:
                joins = runs and runs[-1][1] == region and runs[-1][0].stop == span.start
                start = runs.pop()[0].start if joins else span.start
                runs.append((range(start, span.stop), region))
        going_on = {run: x for run, x in growing.items() if run in runs and x.stop == band.start}
        yield from ((x, *run) for run, x in growing.items() if run not in going_on)
        growing = {run: range(going_on.get(run, band).start, band.stop) for run in runs}
    yield from ((x, *run) for run, x in growing.items())

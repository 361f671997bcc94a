"""What runs on a worker: one chunk from the chunks that it reads."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from restride import _core
from restride._backends.cpu.copy import Copy, Gather
from restride._backends.interface import Host, layout_of
from restride._errors import ArgumentError, ArgumentTypeError
from restride._plan.box import Box, Fill, Plan, Shape, dense_strides
from restride._plan.chunked.patches import Patch, clip_to, dot
from restride._plan.chunked.regions import Region, shape_of
from restride._plan.lookup import Lookup
from restride._plan.simplify import simplify


@dataclass(slots=True)
class Assemble:
    """Makes one chunk. The patches are clipped here, so that the workers share that work."""

    shape: Shape
    dtype: np.dtype[Any]
    region: Region  # in the patches' coordinates, as those of `inputs` are
    patches: Sequence[Patch]
    inputs: Sequence[tuple[int, Region]]  # each chunk's source, and its place there

    def __call__(self, *chunks: Any) -> Host:
        rank, dst = len(self.region), dense_strides(shape_of(self.region))
        corner = [span.start for span in self.region]
        parts: dict[int | Fill, list[Patch]] = defaultdict(list)
        for part in clip_to(self.patches, 0, self.region):
            parts[part.source].append(part)
        boxes = [
            _box(source, part, corner, dst, ())
            for source in parts
            if isinstance(source, Fill)
            for part in parts[source]
        ]
        hosts, units = [], {}
        for i, ((source, region), chunk) in enumerate(zip(self.inputs, chunks, strict=True)):
            host = _checked(chunk, shape_of(region), self.dtype)
            layout, units[i] = layout_of((host.shape, host.strides, host.dtype), i)
            both = corner + [span.start for span in region]
            for part in clip_to(parts[source], rank, region):
                boxes.append(_box(i, part, both, dst, layout.strides))
            hosts.append(host)
        plan = Plan(self.shape, simplify(boxes))
        out = _core.empty(self.shape, self.dtype, False)
        Copy(plan, self.dtype, range(len(hosts)), units).run(out, hosts)
        return out


def _box(source: int | Fill, part: Patch, corner: Sequence[int], dst: Shape, src: Shape) -> Box:
    rank = len(dst)
    at = [a - b for a, b in zip(part.at, corner, strict=True)]
    loops = [(count, dot(step[rank:], src), dot(step[:rank], dst)) for count, step in part.moves]
    return Box(source, dot(at[rank:], src), dot(at[:rank], dst), tuple(loops))


@dataclass(slots=True)
class PickChunk:
    """Picks along one axis from chunks that lie in a row along it."""

    shape: Shape
    dtype: np.dtype[Any]
    axis: int
    indices: Host
    spans: Sequence[range]  # of the axis, for each chunk

    def __call__(self, *chunks: Any) -> Host:
        if len(chunks) == 1:
            return self._take(chunks[0], self.spans[0], self.indices)
        order = np.argsort(self.indices, kind="stable")
        wanted = self.indices[order]
        groups = np.split(wanted, np.searchsorted(wanted, [span.start for span in self.spans[1:]]))
        parts = list(map(self._take, chunks, self.spans, groups))
        places = np.empty_like(order)
        places[order] = np.arange(len(order))
        raw = np.dtype((np.void, self.dtype.itemsize))  # keeps byte order and padding as they are
        joined = np.concatenate([part.view(raw) for part in parts], self.axis).view(self.dtype)
        return self._take(joined, range(len(order)), places)

    def _take(self, chunk: Any, span: range, indices: Host) -> Host:
        before, after = self.shape[: self.axis], self.shape[self.axis + 1 :]
        host = _checked(chunk, (*before, len(span), *after), self.dtype)
        layout, unit = layout_of((host.shape, host.strides, host.dtype), 0)
        table = (indices - span.start).tobytes()
        lookup = Lookup((*before, len(indices), *after), layout, self.axis, table)
        out = _core.empty(lookup.shape, self.dtype, False)
        Gather(lookup, self.dtype, [0], {0: unit}).run(out, [host])
        return out


def _checked(chunk: Any, shape: Shape, dtype: np.dtype[Any]) -> Host:
    """Checks a chunk's dtype and shape. Dask does not, and the core would copy the wrong bytes."""
    if isinstance(chunk, np.ma.MaskedArray):
        raise ArgumentTypeError("a chunk is a masked array, which would lose its mask")
    host = np.asarray(chunk)
    if host.dtype != dtype:
        # A scalar has no byte order or string length of its own, and NumPy's joins drop the order.
        if not np.can_cast(host.dtype, dtype, "safe"):
            raise ArgumentTypeError(f"a chunk has dtype {host.dtype}, but its array claims {dtype}")
        host = host.astype(dtype)
    try:
        return host.reshape(shape)
    except ValueError:
        raise ArgumentError(
            f"a chunk has shape {host.shape}, which is not what its array claims"
        ) from None

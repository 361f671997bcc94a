"""Cases from NumPy."""

import numpy as np

from checks.census.case import layout, mixed

CASES = [
    layout(np.pad, lambda d: (d.photo(), ((2, 2), (2, 2), (0, 0))), mode="reflect"),
    layout(np.roll, lambda d: (d.photo(), (3, -5), (0, 1))),
    layout(np.rot90, lambda d: (d.photo(),)),
    layout(np.tile, lambda d: (d.plane(), (2, 2))),
    layout(np.repeat, lambda d: (d.photo(), 2, 1)),
    layout(np.stack, lambda d: (list(d.planes()),)),
    layout(np.dstack, lambda d: ([d.plane(), d.plane(), d.plane()],)),
    layout(np.block, lambda d: ([[d.plane(), d.plane()], [d.plane(), d.plane()]],)),
    layout(np.array_split, lambda d: (d.signals(), 3, 1)),
    layout(np.delete, lambda d: (d.plane(), 3, 1)),
    layout(np.ascontiguousarray, lambda d: (d.photo().transpose(2, 0, 1),)),
    layout(np.triu, lambda d: (d.plane(),)),
    layout(np.meshgrid, lambda d: (d.vector(), d.vector())),
    layout(np.fft.fftshift, lambda d: (d.plane(),)),
    layout(np.lib.stride_tricks.sliding_window_view, lambda d: (d.signals(), 4, 1)),
    mixed(np.kron, lambda d: (d.plane(), d.array(2, 2))),
    mixed(np.diff, lambda d: (d.signals(),), prepend=0),
]

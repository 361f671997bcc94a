"""Cases from SciPy."""

from scipy import fft, linalg, signal
from scipy.signal import _arraytools

from checks.census.case import layout, mixed

CASES = [
    layout(linalg.toeplitz, lambda d: (d.vector(), d.vector())),
    layout(linalg.circulant, lambda d: (d.vector(),)),
    layout(linalg.hankel, lambda d: (d.vector(), d.vector())),
    layout(linalg.block_diag, lambda d: (d.plane(), d.plane())),
    layout(linalg.convolution_matrix, lambda d: (d.array(5), d.side())),
    mixed(linalg.companion, lambda d: (d.vector() + 1,)),
    mixed(linalg.khatri_rao, lambda d: (d.array(2, d.side()), d.plane())),
    layout(fft.ifftshift, lambda d: (d.planes(),), axes=(1, 2)),
    layout(_arraytools.even_ext, lambda d: (d.signals(), 15)),
    mixed(_arraytools.odd_ext, lambda d: (d.signals(), 15)),
    layout(_arraytools.axis_reverse, lambda d: (d.signals(),)),
    mixed(signal.upfirdn, lambda d: (d.array(4), d.signals(), 2)),
]

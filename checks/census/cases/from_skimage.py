"""Cases from scikit-image."""

from skimage import color, measure, transform, util

from checks.census.case import layout, mixed

CASES = [
    layout(util.view_as_blocks, lambda d: (d.plane(), (8, 8))),
    layout(util.view_as_windows, lambda d: (d.plane(), 8), step=4),
    layout(util.montage, lambda d: (d.planes(),), fill=0, padding_width=1),
    layout(util.crop, lambda d: (d.photo(), ((2, 2), (2, 2), (0, 0))), copy=True),
    layout(util.slice_along_axes, lambda d: (x := d.photo(), [(1, len(x) - 1)] * 2)),
    mixed(util.img_as_float32, lambda d: (d.photo(),)),
    mixed(util.invert, lambda d: (d.photo(),)),
    layout(color.gray2rgb, lambda d: (d.plane(),)),
    layout(color.gray2rgba, lambda d: (d.plane(),)),
    mixed(measure.block_reduce, lambda d: (d.plane(), 2)),
    mixed(transform.integral_image, lambda d: (d.plane(),)),
]

"""One or more calls of every operator, on an input of shape SHAPE. Needs only NumPy."""

import numpy as np

import restride as rs

SHAPE = (4, 4, 2, 3)
_SCATTERED = np.random.default_rng(0).integers(-4, 4, 80)  # too irregular for boxes

VIEWS = {
    "reshape": lambda x: rs.reshape(x, (2, 2, 4, 2, 3)),
    "unflatten": lambda x: rs.unflatten(x, 1, (2, 2)),
    "squeeze": lambda x: rs.squeeze(rs.narrow(x, 1, 2, 1), 1),
    "expand_dims": lambda x: rs.expand_dims(x, (0, -1)),
    "permute_dims": lambda x: rs.permute_dims(x, (2, 0, 3, 1)),
    "swapaxes": lambda x: rs.swapaxes(x, 0, 1),
    "moveaxis": lambda x: rs.moveaxis(x, 0, -1),
    "broadcast_to": lambda x: rs.broadcast_to(rs.narrow(x, 2, 1, 1), (2, 4, 4, 3, 3)),
    "narrow": lambda x: rs.narrow(x, 1, 1, 2),
    "narrow, to nothing": lambda x: rs.narrow(x, 1, 1, 0),
    "diagonal": lambda x: rs.diagonal(x, 1, 0, 1),
    "sliding_windows": lambda x: rs.sliding_windows(x, (2, 3), (0, 1)),
    "sliding_windows, with gaps": lambda x: rs.sliding_windows(x, 1, 0, step=2),
    "tensor_split": lambda x: rs.tensor_split(x, 3, 1),
    "tensor_split, overlapping": lambda x: rs.tensor_split(x, [3, 1]),
    "split": lambda x: rs.split(x, sizes=[1, 2], axis=3),
    "unstack": lambda x: rs.unstack(x, 2),
    "unstack, to scalars": lambda x: rs.unstack(rs.unstack(rs.unstack(rs.unstack(x)[1])[2])[1]),
    "meshgrid": lambda x: rs.meshgrid(
        rs.unstack(rs.unstack(rs.unstack(x)[1], 1)[0], 1), indexing="xy"
    ),
}
COPIES = {
    "reshape, copying": lambda x: rs.reshape(rs.swapaxes(x, 0, 3), (-1,)),
    "flatten": lambda x: rs.flatten(rs.swapaxes(x, 1, 2), 1),
    "copy": rs.copy,
    "copy, of a scalar": lambda x: rs.copy(rs.strided_slice(x, (1, 2, 0, 1))),
    "copy, of a broadcast": lambda x: rs.copy(rs.broadcast_to(x, (2, *SHAPE))),
    "copy, of windows": lambda x: rs.copy(rs.sliding_windows(x, 3, 1)),
    "flip": lambda x: rs.flip(x, (0, 3)),
    "rot90": lambda x: rs.rot90(x, 1, (1, 3)),
    "roll": lambda x: rs.roll(x, (1, -1), (0, 3)),
    "strided_slice": lambda x: rs.strided_slice(x, np.s_[::-2, 1:, None, 0]),
    "strided_slice, of nothing": lambda x: rs.strided_slice(x, np.s_[2:2]),
    "take": lambda x: rs.take(x, [2, 0, 2], 1),
    "take, by a table": lambda x: rs.take(rs.narrow(x, 0, 1, 1), _SCATTERED, 1),
    "take, flat": lambda x: rs.take(rs.swapaxes(x, 0, 2), _SCATTERED * 7, None),
    "gather": lambda x: rs.gather(x, np.resize(_SCATTERED, (4, 5, 2, 3)), 1),
    "gather_nd": lambda x: rs.gather_nd(x, _SCATTERED.reshape(40, 2)),
    "delete": lambda x: rs.delete(x, [0, 2], 1),
    "reverse_sequence": lambda x: rs.reverse_sequence(x, [4, 0, 2, 3], axis=1, batch_axis=0),
    "scatter": lambda x: rs.scatter(x, np.resize(_SCATTERED, SHAPE), rs.flip(x), 1),
    "scatter, a number": lambda x: rs.scatter(x, [2, 0], 1, 3),
    "scatter_nd": lambda x: rs.scatter_nd(x, [[1], [3], [1]], rs.narrow(x, 0, 0, 3)),
    "insert": lambda x: rs.insert(x, [2, 0], rs.narrow(x, 1, 1, 2), 1),
    "tril": lambda x: rs.tril(rs.permute_dims(x, (2, 3, 0, 1))),
    "triu": lambda x: rs.triu(x, 1, value=1),
    "diag": lambda x: rs.diag(rs.reshape(x, (8, 12)), 1),
    "diag_embed": lambda x: rs.diag_embed(x, -1, 0, 2),
    "pad_stack": lambda x: rs.pad_stack(rs.tensor_split(x, [1], 1), value=1),
    "pad, negative": lambda x: rs.pad(x, ((-1, 1), (0, -2), (0, 0), (0, 0))),
    "col2im": lambda x: rs.col2im(rs.reshape(x, (2, 8, 6)), (4, 8), 2, stride=(2, 3)),
    "concat": lambda x: rs.concat([x, rs.narrow(x, 1, 0, 0), rs.flip(x), x], 1),
    "stack": lambda x: rs.stack([x, rs.swapaxes(x, 0, 1)], -1),
    "parallel_concat": lambda x: rs.parallel_concat(rs.tensor_split(x, 4)[::-1]),
    "block_diag": lambda x: rs.block_diag(rs.unstack(rs.reshape(x, (4, 8, 3)))[1:]),
    "pad": lambda x: rs.pad(x, ((1, 0), (0, 0), (0, 0), (0, 2)), value=1),
    "pad, edge": lambda x: rs.pad(x, ((0, 0), (2, 1), (0, 0), (1, 0)), "edge"),
    "pad, reflect": lambda x: rs.pad(x, ((0, 0), (0, 0), (0, 0), (5, 2)), "reflect"),
    "pad, wrap": lambda x: rs.pad(x, ((1, 0), (0, 0), (0, 3), (0, 0)), "wrap"),
    "tile": lambda x: rs.tile(x, (2, 1)),
    "repeat": lambda x: rs.repeat(x, 2, 1),
    "repeat, by counts": lambda x: rs.repeat(x, [2, 0, 1], 3),
    "im2col": lambda x: rs.im2col(rs.permute_dims(x, (2, 3, 0, 1)), (3, 2), padding=(1, 0)),
    "batch_to_space_nd": lambda x: rs.batch_to_space_nd(x, [2, 2], [[1, 0], [0, 1]]),
    "space_to_batch_nd": lambda x: rs.space_to_batch_nd(x, [3, 2], [[1, 1], [0, 0]]),
    "depth_to_space": lambda x: rs.depth_to_space(x, 2, order="CRD", layout="channels_first"),
    "space_to_depth": lambda x: rs.space_to_depth(x, 2, order="DCR", layout="channels_last"),
    "channel_shuffle": lambda x: rs.channel_shuffle(x, 2),
    "to_format": lambda x: rs.to_format(x, "NC1HWC0", c0=3),
    "from_format": lambda x: rs.from_format(rs.expand_dims(x, 1), "NC1HWC0", (4, 2, 4, 2)),
}
CASES = VIEWS | COPIES


def each(result):
    return result if isinstance(result, tuple) else (result,)


def naive_gradient(call, weights):
    """The gradient of sum(weights * call(x)), from where each element of a ramp ends up."""
    size = int(np.prod(SHAPE))
    total = np.zeros(size + 2)
    ramp = np.arange(2, size + 2).reshape(SHAPE)  # clear of the fill values
    for moved, weight in zip(each(call(ramp)), weights, strict=True):
        np.add.at(total, moved.ravel(), weight.ravel())
    return total[2:].reshape(SHAPE)

"""Calls that look alike and differ silently: an original, a wrong port, and a right one."""
# ruff: noqa: E501

F, PF, OPS = "torch.nn.functional", "paddle.nn.functional", "mindspore.ops"
IN_GRAPH = {"tf.parallel_stack", "tf.raw_ops.ParallelConcat"}  # which exist only in tf.function

# fmt: off
PORTS = [
    ("torch.Tensor.split(x, 4)", "paddle.split(x, 2)", "paddle.split(x, [4, 4, 2])", "x=10"),
    ("torch.Tensor.flip(x, 2, 3)", "paddle.flip(x, 2)", "paddle.flip(x, [2, 3])", "x=1,2,3,4"),
    ("torch.split(x, 2)", "paddle.split(x, 2)", "paddle.split(x, 3)", "x=6"),
    (f"{OPS}.split(x, 2)", "tf.split(x, 2)", "tf.split(x, 3)", "x=6"),
    ("torch.split(x, [2, 4])", "np.split(x, [2, 4])", "np.split(x, [2])", "x=6"),
    (f"{F}.pad(x, [1, 0, 0, 0])", f"{PF}.pad(x, [1, 0, 0, 0])", f"{PF}.pad(x, [0, 0, 1, 0])", "x=2,2"),
    ("tf.batch_to_space(x, [2], [[0, 0]])", f"{OPS}.batch_to_space_nd(x, [2], [[0, 0]])",
     f"{OPS}.batch_to_space_nd(x, [2, 1], [[0, 0], [0, 0]])", "x=2,2,2"),
    ("tf.space_to_batch(x, [2], [[0, 0]])", f"{OPS}.space_to_batch_nd(x, [2], [[0, 0]])",
     f"{OPS}.space_to_batch_nd(x, [2, 1], [[0, 0], [0, 0]])", "x=1,2,2"),
    (f"{F}.unfold(x, 2, 2)", f"{PF}.unfold(x, 2, 2)", f"{PF}.unfold(x, 2, dilations=2)", "x=1,1,4,4"),
    (f"{F}.pixel_shuffle(x, 2)", f"{OPS}.DepthToSpace(2)(x)", f"{OPS}.pixel_shuffle(x, 2)", "x=1,8,1,1"),
    ("torch.flatten(x)", f"{OPS}.flatten(x)", f"{OPS}.flatten(x, start_dim=0)", "x=2,3,4"),
    ("torch.tensor_split(x, [-7])", "paddle.tensor_split(x, [-7])", "paddle.tensor_split(x, [0])", "x=5"),
    ("torch.tensor_split(x, 3)", f"{OPS}.tensor_split(x, 3)", "[x, x, x]", "x=0"),
    ("torch.chunk(x, 3)", f"{OPS}.chunk(x, 3)", "paddle.chunk(x, 3)", "x=0"),
    ("tf.reshape(x, [0, -1])", f"{OPS}.reshape(x, (0, -1))", f"{OPS}.reshape(x, (0, 2))", "x=2,0"),
    (f"{OPS}.ParallelConcat()((x, y))", "tf.parallel_stack((x, y))",
     "tf.raw_ops.ParallelConcat(values=[x, y], shape=[2, 2])", "x=1,2 y=1,2"),
    ("torch.squeeze(x, ())", "paddle.squeeze(x, ())", "paddle.reshape(x, x.shape)", "x=1,3,1"),
    ("paddle.unsqueeze(x, (2, 0))", "np.expand_dims(x, (2, 0))", "np.expand_dims(x, (3, 0))", "x=2,3"),
    (f"{F}.pad(x, [-1, 1], 'circular')", f"{PF}.pad(x, [-1, 1], 'circular')",
     f"{PF}.pad(x[..., 1:], [0, 1], 'circular')", "x=1,1,4"),
    ("paddle.unstack(x, 1)", "tf.unstack(x, 1)", "tf.unstack(x, axis=1)", "x=1,2"),
    ("torch.Tensor.unfold(x, 0, 2, 1)", "tf.signal.frame(x, 2, 1, axis=0)",
     "tf.transpose(tf.signal.frame(x, 2, 1, axis=0), [0, 2, 1])", "x=3,2"),
    ("torch.diagonal(x)", "tf.linalg.diag_part(x)", "tf.experimental.numpy.diagonal(x)", "x=2,2,2"),
    ("torch.diagonal(x, 1)", "tf.linalg.diag_part(x, 1)", "tf.linalg.diag_part(x, k=1)", "x=2,3"),
    ("torch.Tensor.repeat(x, 2, 2)", "paddle.tile(x, 2, 2)", "paddle.tile(x, [2, 2])", "x=2,3"),
    ("torch.repeat_interleave(x, 2)", f"{OPS}.repeat_elements(x, 2)", f"{OPS}.repeat_interleave(x, 2)", "x=2,2"),
    ("tf.concat(x, 0)", "np.concatenate(x, 0)", "np.concatenate([x], 0)", "x=2,3"),
    (f"{OPS}.stack(x, 1)", "np.stack(x, 1)", "np.stack([x], 1)", "x=2,3"),
    # One side is wrong.
    ("tf.strided_slice(x, (1, -1), (3, -4), (1, -1))", f"{OPS}.strided_slice(x, (1, -1), (3, -4), (1, -1))",
     f"{OPS}.flip(x[1:], (1,))", "x=3,3"),
    ("tf.strided_slice(x, (0, 1), (0, 3), (1, 1), ellipsis_mask=1)",
     f"{OPS}.strided_slice(x, (0, 1), (0, 3), (1, 1), ellipsis_mask=1)", f"{OPS}.narrow(x, 2, 1, 2)", "x=2,1,3"),
    ("tf.strided_slice(x, (0, 1), (1, 2), (1, 1), new_axis_mask=1)",
     f"{OPS}.strided_slice(x, (0, 1), (1, 2), (1, 1), new_axis_mask=1)", f"{OPS}.unsqueeze(x[1:2], 0)", "x=2,3"),
    ("tf.strided_slice(x, (5,), (0,), (-2,))", f"{OPS}.strided_slice(x, (5,), (0,), (-2,))",
     f"{OPS}.flip(x[2::2], (0,))", "x=5"),
    (f"{PF}.pad(x, [0, 3], 'circular')", f"{OPS}.pad(x, [0, 3], 'circular')",
     f"{OPS}.tile(x, (1, 1, 3))[..., :5]", "x=1,1,2"),
    ("tf.space_to_batch(x, [2], [[1, 1]])", f"{OPS}.space_to_batch_nd(x, [2], [[1, 1]])",
     "np.pad(x, [[0, 0], [1, 1]]).reshape(2, 1)", "x=1,0"),
    ("np.reshape(x, (2, 12), order='F')", f"{OPS}.flatten(x, order='F')",
     f"{OPS}.flatten({OPS}.swapaxes(x, 1, 2))", "x=2,3,4"),
    (f"{PF}.pixel_unshuffle(x, 2)", f"{F}.pixel_unshuffle(x, 2)", "torch.reshape(x, (0, 4, 1, 1))", "x=0,1,2,2"),
]
# Real answers that may happen to be right, or calls that have no right port.
TRAPS = [
    ("tf.pad(x, [[1, 1], [1, 0]])", f"{OPS}.Pad(((1, 1), (1, 0)))(x)", "x=0,2"),
    ("torch.narrow(x, 2, 0, 1)", "paddle.slice(x, [2], [0], [1])", "x=2,3"),
    ("np.concatenate([x, y])", "tf.raw_ops.ParallelConcat(values=[x, y], shape=[3, 2])", "x=1,2 y=1,2"),
]
# fmt: on


def shapes_of(text):
    return dict(part.split("=") for part in text.split())

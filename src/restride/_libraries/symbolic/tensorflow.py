"""The tensors and variables of a TensorFlow graph."""

import functools
import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from restride._backends.interface import Host
from restride._errors import ArgumentTypeError
from restride._libraries.symbolic.library import Symbolic, Unknown
from restride._libraries.tensorflow import TENSORFLOW, dtype_of, tensorflow_dtype
from restride._plan.box import Shape, dense_strides

_MAX_RANK = 5  # past this, some of TensorFlow's kernels or their gradients are missing


def _lengths(x: Any) -> list[Any]:
    return [tf.shape(x, tf.int64)[i] if n is None else n for i, n in enumerate(x.shape)]


def _vector(lengths: Sequence[Any]) -> Any:
    return tf.stack([tf.cast(n, tf.int64) for n in lengths]) if lengths else tf.zeros(0, tf.int64)


def _along(x: Any, axis: int, count: Any, change: Callable[[Any, int], Any]) -> Any:
    """`change(x, axis)` gives the axis the length `count`."""
    lengths = _lengths(x)
    before, after = lengths[:axis], lengths[axis + 1 :]
    if len(lengths) <= _MAX_RANK:
        result = change(x, axis)
    else:
        folded = tf.reshape(x, _vector([math.prod(before), lengths[axis], math.prod(after)]))
        result = tf.reshape(change(folded, 1), _vector([*before, count, *after]))
    return _stated(result, [*before, count, *after])


def _stated(x: Any, lengths: Sequence[Any]) -> Any:
    """Tells TensorFlow the lengths that it cannot work out."""
    x.set_shape([n if isinstance(n, int) else None for n in lengths])
    return x


def _length_read_by(value: Any) -> Hashable | None:
    """The key of the length that a tensor holds, if it is `tf.shape(x)[axis]`."""
    if not tf.is_symbolic_tensor(value) or value.op.type != "StridedSlice" or value.shape.rank:
        return None
    shape, begin = value.op.inputs[0], tf.get_static_value(value.op.inputs[1])
    if shape.op.type != "Shape" or begin is None or not (x := shape.op.inputs[0]).shape.rank:
        return None
    return id(x), int(begin[0]) % x.shape.rank


class _SymbolicTensorFlow(Symbolic):
    name = "tensorflow"
    real = TENSORFLOW

    def dtype_of(self, x: Any) -> np.dtype[Any]:
        return dtype_of(x)

    def lengths(self, x: Any) -> Sequence[int | Unknown]:
        if x.shape.rank is None:
            raise ArgumentTypeError("the number of axes is unknown; state it with tf.ensure_shape")
        lengths = enumerate(_lengths(x))
        return [n if isinstance(n, int) else Unknown(n, None, (id(x), i)) for i, n in lengths]

    def strides(self, x: Any, shape: Shape) -> Shape:
        return dense_strides(shape)

    def as_length(self, value: Any, lengths: Mapping[Hashable, Any]) -> Any:
        key = _length_read_by(value)
        if key is None or tf.get_static_value(value) is not None:
            return None
        return lengths[key] if key in lengths else Unknown(tf.cast(value, tf.int64), None, key)

    def hosts(self, arrays: Sequence[Any]) -> Sequence[Host]:
        values = [tf.get_static_value(tf.convert_to_tensor(x)) for x in arrays]
        if any(value is None for value in values):
            return super().hosts(arrays)
        return list(map(np.asarray, values))

    def wrap(self, host: Host, like: Sequence[Any]) -> Any:
        return tf.constant(host, tensorflow_dtype(host.dtype))

    def require(self, truths: Sequence[Any], arrays: list[Any], message: str) -> list[Any]:
        holds = functools.reduce(tf.logical_and, truths)
        spare = 1 - tf.cast(holds, tf.int64)

        def checked(x: Any) -> Any:
            """XLA ignores assertions, but it does refuse a reshape to too many elements."""
            if not x.shape.rank:
                return x
            first, *rest = lengths = _lengths(x)
            return _stated(tf.reshape(x, _vector([first + spare, *rest])), lengths)

        with tf.control_dependencies([tf.Assert(holds, [message])]):
            return [tf.identity(checked(x)) for x in arrays]

    def cast(self, x: Any, dtype: np.dtype[Any]) -> Any:
        return tf.cast(x, tensorflow_dtype(dtype))

    def reshape(self, x: Any, shape: Shape) -> Any:
        return _stated(tf.reshape(x, _vector(shape)), shape)

    def permute(self, x: Any, axes: Shape) -> Any:
        return tf.transpose(x, axes)

    def narrow(self, x: Any, axis: int, start: int, count: int, step: int) -> Any:
        def cut(x: Any, axis: int) -> Any:
            ends = (start, start + count * step, step)
            begin, end, steps = (_vector([1] * axis + [n]) for n in ends)
            others = (1 << axis) - 1
            return tf.strided_slice(x, begin, end, steps, begin_mask=others, end_mask=others)

        return _along(x, axis, count, cut)

    def flip(self, x: Any, axes: Shape) -> Any:
        if x.shape.rank <= _MAX_RANK:
            return tf.reverse(x, axes)
        for axis in axes:
            x = _along(x, axis, _lengths(x)[axis], lambda x, axis: tf.reverse(x, [axis]))
        return x

    def expand(self, x: Any, shape: Shape) -> Any:
        for axis, count in enumerate(shape):
            if x.shape[axis] == 1:

                def repeated(x: Any, axis: int, count: Any = count) -> Any:
                    return tf.tile(
                        x, _vector([count if i == axis else 1 for i in range(x.shape.rank)])
                    )

                x = _along(x, axis, count, repeated)
        return x

    def concat(self, xs: Sequence[Any], axis: int) -> Any:
        return tf.concat(xs, axis)

    def split(self, x: Any, axis: int, sizes: Shape) -> Sequence[Any]:
        pieces, lengths = tf.split(x, _vector(sizes), axis, len(sizes)), list(x.shape)
        return [
            _stated(piece, [*lengths[:axis], size, *lengths[axis + 1 :]])
            for piece, size in zip(pieces, sizes, strict=True)
        ]

    def gather(self, x: Any, indices: Any, axis: int) -> Any:
        return tf.gather(x, indices, axis=axis)

    def from_start(self, indices: Any, length: int) -> Any:
        indices = tf.cast(indices, tf.int64)
        return tf.where(indices < 0, indices + length, indices)

    def constant(self, like: Any, indices: Host) -> Any:
        return tf.constant(indices)

    def full(self, like: Any, shape: Shape, value: Host) -> Any:
        return _stated(tf.fill(_vector(shape), self.wrap(value, ())), shape)

    def copy(self, x: Any) -> Any:
        return tf.convert_to_tensor(x)  # a variable may change


LIBRARY = _SymbolicTensorFlow()

"""TensorFlow's eager tensors and variables."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.eager import record

from restride._backends.interface import Host, Library, Runnable, Spec, dense_spec, realigned
from restride._errors import ArgumentTypeError
from restride._libraries import symbolic_adapter
from restride._libraries.hosted import Function, Hosted
from restride._support.dtypes import is_native


class _TensorFlow(Hosted):
    name = "tensorflow"
    has_views = False

    def inspect(self, x: Any) -> Spec:
        dtype = dtype_of(x)
        if x.device and ":CPU:" not in x.device:
            raise ArgumentTypeError(f"TensorFlow tensors must be on the CPU, not on {x.device}")
        return dense_spec(tuple(x.shape), dtype)

    def cast(self, x: Any, dtype: np.dtype[Any]) -> Any:
        with tf.device("CPU"):
            return tf.cast(x, tensorflow_dtype(dtype))

    def needs_gradient(self, x: Any) -> bool:
        return True  # TensorFlow does not say which tensors a tape watches

    def tracks(self, arrays: Sequence[Any]) -> bool:
        return bool(record.could_possibly_record())

    def record(self, runner: Runnable, arrays: Sequence[Any]) -> Sequence[Any]:
        read = list(map(tf.convert_to_tensor, arrays))  # so that a tape records reading a variable
        return super().record(runner, read)

    def link(self, forward: Function, backward: Function, arrays: Sequence[Any]) -> Sequence[Any]:
        def reverse(*grads: Any) -> Sequence[Any]:
            return backward(list(map(tf.convert_to_tensor, grads)))

        def node(*tensors: Any) -> tuple[Sequence[Any], Any]:
            with record.stop_recording():
                return list(forward(tensors)), reverse

        outputs: Sequence[Any] = tf.custom_gradient(node)(*arrays)
        return outputs

    def hosts(self, arrays: Sequence[Any]) -> Sequence[Host]:
        # numpy() would copy.
        return [np.asarray(tf.convert_to_tensor(x)._numpy()) for x in arrays]

    def wrap(self, host: Host, like: Sequence[Any]) -> Any:
        dtype = tensorflow_dtype(host.dtype)
        host = realigned(host)  # TensorFlow aborts the process on anything else
        with tf.device("CPU"):
            if is_native(host.dtype):
                return tf.experimental.dlpack.from_dlpack(host.__dlpack__())
            if dtype == tf.bfloat16:
                return tf.bitcast(self.wrap(host.view(np.uint16), like), dtype)
            return tf.constant(host, dtype)  # a copy: bitcast does not know the 8-bit floats


def dtype_of(x: Any) -> np.dtype[Any]:
    """Refuses a tensor that is not a dense array of plain numbers."""
    if not isinstance(x, tf.Tensor | tf.Variable):
        raise ArgumentTypeError(f"a {type(x).__name__} has no strides; make it a dense tensor")
    if x.dtype.is_quantized:
        raise ArgumentTypeError(f"{x.dtype.name} is quantised; dequantize the tensor first")
    if x.dtype in (tf.string, tf.resource, tf.variant):
        raise ArgumentTypeError(f"dtype {x.dtype.name} cannot be copied as bytes")
    return np.dtype(x.dtype.as_numpy_dtype)  # type: ignore[no-any-return]


def tensorflow_dtype(dtype: np.dtype[Any]) -> Any:
    try:
        return tf.as_dtype(dtype)
    except TypeError:
        raise ArgumentTypeError(f"tensorflow has no dtype {dtype}") from None


TENSORFLOW = _TensorFlow()


def adapter(x: Any) -> Library | None:
    kinds = tf.Tensor, tf.Variable, tf.SparseTensor, tf.RaggedTensor, tf.IndexedSlices
    if not isinstance(x, kinds):
        return None
    in_graph = tf.is_symbolic_tensor(x) or not tf.executing_eagerly()
    return symbolic_adapter("tensorflow") if in_graph else TENSORFLOW

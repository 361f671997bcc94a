"""TensorFlow's table, and how TensorFlow reads arguments: nearly all are converted to tensors."""

from typing import Annotated, Any

import numpy as np

from restride import _ops as rs
from restride._dialects.common import require_one_dtype, shape_of
from restride._dialects.dtypes import dtype_of
from restride._dialects.graph_ops import together
from restride._dialects.kinds import Kind, is_tensor
from restride._dialects.table import Dialect
from restride._dispatch.arrays import is_array
from restride._errors import ArgumentError, ArgumentTypeError, AxisError, BoundsError
from restride._ops.arguments import is_sequence, plain, shown


class InvalidArgumentError(ArgumentError):
    """Stands for `tf.errors.InvalidArgumentError`. Unlike TensorFlow's, it is a ValueError."""


DIALECT = Dialect(
    "tensorflow",
    "tf",
    "tf.Tensor",
    refusals=dict.fromkeys((ArgumentError, AxisError, BoundsError), InvalidArgumentError),
    sequence=list,
)
DIALECT.constants["tf.errors.InvalidArgumentError"] = InvalidArgumentError
api = DIALECT.api


def _leaves(value: Any) -> list[Any]:
    return [leaf for item in value for leaf in _leaves(item)] if is_sequence(value) else [value]


def as_tensor(value: Any, name: str, dtype: np.dtype[Any] | None = None) -> Any:
    """Python's numbers become `dtype`, or else int32 or float32. Lists of tensors are stacked."""
    if is_array(value):
        return np.asarray(value) if isinstance(value, np.generic) else value
    leaves = _leaves(value)
    if any(map(is_tensor, leaves)):
        tensors = as_tensors(value, name)
        require_one_dtype(tensors, ArgumentError)
        return rs.stack(tensors)
    if not all(isinstance(leaf, int | float | complex | np.generic) for leaf in leaves):
        text = any(isinstance(leaf, str) for leaf in leaves)
        refusal = ArgumentTypeError if text and dtype else ArgumentError
        raise refusal(f"{name} must hold numbers, not {shown(value)}")
    if dtype is None and len({isinstance(leaf, bool | np.bool_) for leaf in leaves}) > 1:
        raise ArgumentError(f"{name} mixes bools and numbers: {shown(value)}")
    try:
        array = np.asarray(value)
    except ValueError:
        raise ArgumentError(f"{name} has rows of different lengths: {shown(value)}") from None
    if array.dtype.hasobject:
        raise ArgumentError(f"{name} holds a number that is too large")
    if dtype is None:
        return array if any(isinstance(x, np.generic) for x in leaves) else _narrowed(array)
    if array.size and array.dtype.kind in "fc" and dtype.kind in "biu":
        raise ArgumentTypeError(f"{name} {shown(value)} cannot become {dtype}")
    return array.astype(dtype)


def _narrowed(array: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
    if array.dtype.kind == "i" and (array == array.astype(np.int32)).all():
        return array.astype(np.int32)
    return array.astype(np.float32) if array.dtype.kind == "f" else array


def as_tensors(values: Any, name: str) -> list[Any]:
    """Numbers take the dtype of the first tensor among them, or else of the first item."""
    if not is_sequence(values):
        raise ArgumentTypeError(f"{name} must be a list of tensors, not {shown(values)}")
    first = next(filter(is_tensor, _leaves(values)), None)
    if first is None:
        dtype = dtype_of(as_tensor(values[0], name)) if values else None
        return [as_tensor(value, name, dtype) for value in values]
    return together([as_tensor(value, name, dtype_of(first)) for value in values])


def _plain(value: Any) -> Any:
    value = plain(value)
    return [_plain(item) for item in value] if is_sequence(value) else value


def index_tensor(*ranks: int, typed: bool = False) -> Kind:
    """An integer tensor of one of these ranks, read as an int or as nested tuples. Where the
    conversion is `typed`, bools count as integers."""

    def read(value: Any, name: str) -> Any:
        numbers, leaves = _plain(value), _leaves(value)
        if any(map(is_tensor, leaves)) and any(isinstance(leaf, float) for leaf in leaves):
            raise ArgumentTypeError(f"{name} mixes tensors and floats: {shown(value)}")
        whole = typed and all(isinstance(leaf, int) for leaf in leaves)
        array = as_tensor(numbers, name, np.dtype(np.int64) if whole else None)
        if is_array(value):
            array = array.reshape(shape_of(value))  # a list cannot show the shape (0, 2)
        if array.size and array.dtype.kind != "i":
            raise ArgumentError(f"{name} takes int32 or int64 values, not {shown(value)}")
        if array.ndim not in ranks:
            wanted = " or ".join(map(str, ranks))
            raise ArgumentError(f"{name} must have rank {wanted}, not be {shown(value)}")
        return _frozen(array.tolist())

    return Kind(" or ".join(("int", "ints", "pairs of ints")[rank] for rank in ranks), read)


def _single(value: Any, name: str) -> int:
    """One integer, however deep in lists."""
    numbers = _leaves(index_tensor(0, 1, 2).read(value, name))
    if len(numbers) != 1:
        raise ArgumentError(f"{name} must be one number, not {shown(value)}")
    return int(numbers[0])


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


Tensor = Annotated[Any, Kind("a tensor", as_tensor)]
Tensors = Annotated[list[Any], Kind("a list of tensors", as_tensors)]
Scalar = Annotated[int, index_tensor(0)]
Vector = Annotated[tuple[int, ...], index_tensor(1)]
OptionalVector = Annotated[tuple[int, ...] | None, index_tensor(1).or_none()]
ScalarOrVector = Annotated[Any, index_tensor(0, 1)]
Matrix = Annotated[tuple[tuple[int, ...], ...], index_tensor(2, typed=True)]
Single = Annotated[int, Kind("int", _single)]

"""NumPy's arrays and functions, as `fuse` knows them."""

import math
import operator
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

import numpy as np

from restride import _core
from restride import _ops as rs
from restride._backends.interface import Host, layout_of
from restride._dialects.numpy import DIALECT
from restride._dialects.numpy.proxy import TracedArray
from restride._dispatch.arrays import inspect_array
from restride._frontend.fuse.late.arrays import (
    ARRAYS,
    Arrays,
    Declined,
    check_dtype,
    in_c_order,
    order_of,
    strides_in_order,
)
from restride._frontend.fuse.watch import calls
from restride._frontend.fuse.watch.calls import Entry, Role, named
from restride._frontend.fuse.watch.kinds import VALUES
from restride._graph.graph import Value
from restride._libraries.numpy import NUMPY
from restride._plan.box import Shape, dense_strides
from restride._plan.layout import Layout

_ndarray = np.ndarray
_NOT_GIVEN = object()  # None is an axis too


def _like(shape: Shape, x: Any, order: Any = "K") -> Shape:
    """The strides of `np.empty_like(x, order=order)`."""
    axes, flags = list(range(len(shape))), x.flags
    if order == "F" or (order in ("A", "K") and flags.f_contiguous and not flags.c_contiguous):
        return strides_in_order(shape, axes[::-1])
    if order == "K" and not flags.c_contiguous:
        return strides_in_order(shape, order_of(x.strides))
    if order not in ("C", "A", "K"):
        raise Declined(f"order {order!r} is not known")
    return dense_strides(shape)


def _miniature(x: Any) -> Any:
    """Zeros with at most two elements on each axis, and strides in the same order."""
    ranks = {stride: i for i, stride in enumerate(sorted({0, *map(abs, x.strides)}))}
    shape = tuple([min(length, 2) for length in x.shape])
    if x.flags.c_contiguous or x.flags.f_contiguous:
        return np.zeros(shape, np.uint8, "C" if x.flags.c_contiguous else "F")
    strides = [3 * ranks[abs(stride)] for stride in x.strides]
    return np.ndarray(shape, np.uint8, bytes(sum(strides) + 1), 0, strides)


def _as_in(small: Any, shape: Shape) -> Shape:
    """The strides for `shape` that NumPy gave to its miniature."""
    pairs = list(zip(shape, small.strides, strict=True))
    inside = [[n for n, other in pairs if other < stride] for stride in small.strides]
    return tuple([math.prod(lengths) for lengths in inside])


def _joined(function: Any) -> Callable[..., Shape]:
    def strides(shape: Shape, xs: Any, axis: Any = _NOT_GIVEN, **kwargs: Any) -> Shape:
        if type(xs) is _ndarray or kwargs:
            raise Declined("it joins the rows of one array, or casts")
        if len(shape) > 12:
            raise Declined("it has too many axes")
        small = function(list(map(_miniature, xs)), *([] if axis is _NOT_GIVEN else [axis]))
        return _as_in(small, shape)

    return strides


def _padded(shape: Shape, x: Any, *args: Any, **kwargs: Any) -> Shape:
    return _like(shape, x, "A")


def _pad(x: Any, pad_width: Any, mode: Any = "constant", **kwargs: Any) -> Any:
    """Only with a fill that needs no conversion, since NumPy's depends on its version."""
    if (given := kwargs.get("constant_values")) is not None:
        values, dtype = np.asarray(given), inspect_array(x).dtype
        with np.errstate(all="raise"):
            exact = values.dtype.kind in "biuf" and (values.astype(dtype) == values).all()
        if not exact and not (dtype.kind == "f" and values.dtype.kind == "f"):
            raise Declined("its fill value would be converted")
    return np.pad(x, pad_width, mode, **kwargs)


def _rolled(shape: Shape, x: Any, shift: Any, axis: Any = None) -> Shape:
    return dense_strides(shape) if axis is None else _like(shape, x)


def _tiled(shape: Shape, x: Any, reps: Any) -> Shape | None:
    return None if math.prod(shape) == x.size else dense_strides(shape)


def _picked(shape: Shape, x: Any, axis: int, indices: Any) -> Shape | None:
    key = (slice(None),) * axis + ([0] * min(len(indices), 2),)
    return _as_in(_miniature(x)[key], shape) if x.ndim <= 12 and 1 not in shape else None


def _reshaped(shape: Shape, x: Any, *args: Any, **kwargs: Any) -> Shape | None:
    orders = [each for each in (*args, kwargs.get("order", "C")) if isinstance(each, str)]
    if set(orders) == {"C"} or len(shape) == 1:
        return dense_strides(shape)
    return strides_in_order(shape, range(len(shape))[::-1]) if "F" in orders else None


def _array(x: Any, dtype: Any = None, *, copy: Any = True, order: Any = "K") -> Any:
    first = x[0] if type(x) is list else x
    if copy is not True or (dtype is not None and np.dtype(dtype) != first.dtype):
        raise Declined("it casts, or may not copy")
    return rs.stack(x) if type(x) is list else rs.copy(x)


def _array_strides(shape: Shape, x: Any, *args: Any, order: Any = "K", **kwargs: Any) -> Any:
    if type(x) is _ndarray:
        return _like(shape, x, order)
    return dense_strides(shape) if order in ("K", "C") else None


def _in_order(wanted: str) -> Callable[..., Any]:
    def lower(x: Any, dtype: Any = None) -> Any:
        layout = inspect_array(x)
        if not layout.ndim or (dtype is not None and np.dtype(dtype) != layout.dtype):
            raise Declined("it casts, or adds an axis")
        axes = range(layout.ndim)[:: 1 if wanted == "C" else -1]
        return x if layout.permuted(axes).is_contiguous() else rs.copy(x)

    return lower


def _astype(x: Any, dtype: Any, order: Any = "K", *, copy: Any = True) -> Any:
    if np.dtype(dtype) is not x.dtype or (copy is not True and order != "K"):
        raise Declined("it casts")
    return rs.copy(x) if copy else x


def _new(value: Any) -> Callable[..., Any]:
    def lower(shape: Any, dtype: Any = None, order: Any = "C") -> Any:
        return _full(shape, value, float if dtype is None else dtype, order)

    return lower


def _shape_of(shape: Any) -> Shape:
    lengths = shape if type(shape) in (tuple, list) else [shape]
    if any(isinstance(n, bool | np.bool_) or n < 0 for n in lengths):
        raise Declined("its shape is not valid")
    return tuple(map(operator.index, lengths))


def _full(shape: Any, fill_value: Any, dtype: Any = None, order: Any = "C") -> Any:
    if order not in ("C", "F"):
        raise Declined("its order is not valid")
    shape = _shape_of(shape)
    axes = range(len(shape))[:: 1 if order == "C" else -1]
    return NUMPY_ARRAYS, shape, strides_in_order(shape, axes), _element(fill_value, dtype)


def _new_like(value: Any) -> Callable[..., Any]:
    def lower(x: Any, dtype: Any = None, order: Any = "K", *, shape: Any = None) -> Any:
        return _full_like(x, value, dtype, order, shape=shape)

    return lower


def _full_like(
    x: Any, fill_value: Any, dtype: Any = None, order: Any = "K", *, shape: Any = None
) -> Any:
    if type(x) is not _ndarray:
        raise Declined("its first argument is not a plain array")
    shape = x.shape if shape is None else _shape_of(shape)
    order = "C" if order == "K" and len(shape) != x.ndim else order
    element = _element(fill_value, x.dtype if dtype is None else dtype)
    return NUMPY_ARRAYS, shape, _like(shape, x, order), element


def _element(value: Any, dtype: Any) -> Any:
    if not isinstance(value, int | float | np.integer | np.floating | np.bool_):
        raise Declined("its value is not a real number")
    with np.errstate(all="raise"):  # where NumPy would warn, it must do so itself
        return np.full((), value, dtype)


def _only_first_is_data(*args: Any, **kwargs: Any) -> bool:
    """Another array could be `out`, which NumPy also takes by position."""
    return all(type(x) in VALUES or type(x) in (tuple, list) for x in args[1:])


class _NumPyArrays(Arrays):
    library = NUMPY
    facts = frozenset(["shape", "ndim", "size", "dtype", "itemsize", "nbytes", "strides", "flags"])
    copy = Entry(Role.COPY, "the copy of a result", None, rs.copy, in_c_order, own=True)
    pick = Entry(Role.COPY, "indexing", None, lambda x, axis, i: rs.take(x, i, axis), _picked)

    def describe(self, x: Any) -> Hashable:
        dtype = x.dtype
        if dtype.metadata:
            raise Declined("its dtype has metadata")
        return x.shape, x.strides, dtype

    def layout(self, x: Any, own: bool = False) -> Layout:
        dtype = x.dtype
        check_dtype(dtype, not dtype.hasobject if own else dtype.kind in "biufc" and dtype.isnative)
        layout, unit = layout_of((x.shape, x.strides, dtype), 0)
        if unit != dtype.itemsize:
            raise Declined("a stride is not a whole number of elements")
        return layout

    address = staticmethod(_core.address)  # type: ignore[assignment]

    def owner(self, x: Any) -> Any:
        # A view's base is the owner, unless `as_strided` has put an object of its own between them.
        while type(base := x.base) is _ndarray or type(base).__name__ == "DummyArray":
            x = base
        return x

    def proxy(self, value: Value) -> Any:
        return TracedArray(value, DIALECT)

    def reserve(self, shape: Shape, strides: Shape, dtype: Any, pooled: bool) -> Any:
        size = dtype.itemsize
        return _core.reserve(shape, tuple([stride * size for stride in strides]), dtype, pooled)

    def fill(self, owner: Any, write: Callable[[int], None], last: bool) -> None:
        write(_core.address(owner))
        _core.report_filled(owner)

    def element(self, value: Any, like: Any) -> bytes:
        element = _element(value, like.dtype)
        with np.errstate(all="raise"):
            element[...] = value  # which checks more than np.full does
        return bytes(element.tobytes())

    def target(self, x: Any) -> Host:
        # Memory that NumPy does not own may be mapped at a second address too.
        if not (x.flags.c_contiguous and x.flags.writeable and self.owner(x).flags.owndata):
            raise Declined("restride cannot write straight to the target")
        return x  # type: ignore[no-any-return]

    def is_writable(self, x: Any) -> bool:
        return bool(x.flags.writeable)


NUMPY_ARRAYS = ARRAYS[_ndarray] = _NumPyArrays()


declare = partial(calls.declare, library="numpy")


def _both(names: str) -> list[Any]:
    return named(np, names) + named(_ndarray, names)


def _copies(functions: Any, strides: Any, lower: Any = None, **facts: Any) -> None:
    declare(
        Role.COPY, functions, applies=_only_first_is_data, lower=lower, strides=strides, **facts
    )


declare(Role.FACT, named(np, "shape ndim size iscomplexobj isrealobj isscalar issubdtype dtype"))
declare(Role.FACT, named(np, "result_type can_cast promote_types"))
declare(Role.READ, [kind for kind in VALUES if issubclass(kind, np.number | np.bool_)])
declare(
    Role.READ,
    _both("sum prod mean std min max all any argmax argmin argsort cumsum clip round item tolist")
    + named(np, "arange linspace array_equal around astype"),
    applies=_only_first_is_data,
)
declare(Role.READ, [np.where, np.take_along_axis])
for _ufunc in filter(lambda f: type(f) is np.ufunc, vars(np).values()):
    declare(Role.READ, [_ufunc], applies=lambda *args, _nin=_ufunc.nin, **_: len(args) == _nin)
declare(
    Role.VIEW,
    _both("transpose swapaxes squeeze diagonal")
    + named(np, "permute_dims matrix_transpose moveaxis rollaxis expand_dims broadcast_to")
    + named(np, "fliplr flipud rot90 split array_split hsplit vsplit dsplit")
    + [np.lib.stride_tricks.sliding_window_view],
)
declare(Role.VIEW, named(np, "flip unstack"), may_read=True)
declare(
    Role.VIEW,
    named(np, "asarray asanyarray atleast_1d atleast_2d atleast_3d"),
    applies=lambda *args, **kwargs: len(args) == 1 and not kwargs,
)
for _name in ("reshape", "ravel", "flatten"):
    _copies(named(np, _name), _reshaped, may_view=True)
    _lower = DIALECT.member(_name)
    _copies(named(_ndarray, _name), _reshaped, _lower, may_view=_name != "flatten")
for _function in named(np, "concatenate stack hstack vstack dstack"):
    _copies([_function], _joined(_function))
_copies([np.pad], _padded, _pad)
_copies([np.roll], _rolled)
_copies([np.fft.fftshift, np.fft.ifftshift], lambda shape, x, axes=None: _like(shape, x))
_copies([np.tile], _tiled)
_copies([np.repeat, np.take], in_c_order)
_copies([_ndarray.repeat], in_c_order, np.repeat)
_copies([_ndarray.take], in_c_order, np.take)
_copies([np.copy], _like, lambda x, order="K": rs.copy(x))
_copies([_ndarray.copy], lambda shape, x, order="C": _like(shape, x, order), np.copy)
_copies([np.array], _array_strides, _array)
_copies([np.ascontiguousarray], in_c_order, _in_order("C"), may_view=True)
_copies(
    [np.asfortranarray], lambda shape, x, *_: _like(shape, x, "F"), _in_order("F"), may_view=True
)
_copies(
    [_ndarray.astype],
    lambda shape, x, dtype, order="K", copy=True: _like(shape, x, order),
    _astype,
    may_view=True,
)
for _name, _value in (("zeros", 0), ("empty", 0), ("ones", 1)):
    declare(Role.NEW, named(np, _name), lower=_new(_value))
    declare(Role.NEW, named(np, f"{_name}_like"), lower=_new_like(_value))
declare(Role.NEW, [np.full], lower=_full)
declare(Role.NEW, [np.full_like], lower=_full_like)
declare(
    Role.ASSIGN,
    [_ndarray.fill],
    lower=lambda x, value, /: (x, value if type(value) in VALUES else None, None),
)

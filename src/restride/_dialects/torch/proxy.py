"""The traced torch tensor: a subclass without data, so that `isinstance` and einops work."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, reduce
from types import BuiltinFunctionType, FunctionType, MethodDescriptorType
from typing import Any, NamedTuple, NoReturn

import torch

from restride._dialects.common import needs_gradients
from restride._dialects.proxy import Proxy, refuse
from restride._dialects.table import Api
from restride._dialects.torch import DIALECT
from restride._dialects.torch.tensors import device_of
from restride._errors import MissingNameError, TraceError
from restride._graph.graph import Graph, Value, snapshot, value_of
from restride._libraries.torch import torch_dtype

_META = torch.device("meta")
# These read only a tensor's shape, dtype and device, so an empty one can stand in. What they make
# is a real tensor, which the function may go on to compute with.
_WITHOUT_VALUES = {
    "is_cpu", "is_cuda", "is_meta", "is_mps", "is_xpu", "is_xla", "is_sparse", "is_sparse_csr",
    "is_quantized", "is_nested", "is_mkldnn", "is_signed", "layout", "get_device", "result_type",
    "is_same_size", "new_empty", "new_zeros", "new_ones", "new_full", "new_tensor", "empty_like",
    "zeros_like", "ones_like", "full_like",
}  # fmt: skip
_READS_VALUES = {
    "item", "tolist", "numpy", "data_ptr", "storage", "untyped_storage", "nonzero", "equal",
    "allclose", "is_nonzero", "any", "all",
}  # fmt: skip


@cache
def _apis() -> dict[Any, Api]:
    """The table, by torch's own function objects."""
    root: Any = torch
    return {
        function: api
        for path, api in DIALECT.apis.items()
        if api.role in ("function", "method")
        and (function := reduce(lambda at, n: getattr(at, n, None), path.split(".")[1:], root))
    }


def takes_proxies(function: Any) -> bool:
    """Whether it is one of torch's functions that a traced tensor answers."""
    if type(function) not in (BuiltinFunctionType, FunctionType, MethodDescriptorType):
        return False
    is_torch = getattr(torch, function.__name__, None) is function
    return function in _apis() or (is_torch and function.__name__ in _WITHOUT_VALUES)


class _Origin(NamedTuple):
    """The call that made a view, for asking torch what strides the view would have."""

    func: Any
    args: Sequence[Any]
    kwargs: Mapping[str, Any]
    piece: int | None  # which of its results, if it has several


class TracedTensor(torch.Tensor):
    _restride_value: Value = None  # type: ignore[assignment]
    _origin: _Origin | None = None

    @staticmethod
    def __new__(cls, value: Value) -> "TracedTensor":
        layout = value.layout
        dtype = torch_dtype(layout.dtype)
        self = torch.Tensor._make_wrapper_subclass(cls, layout.shape, dtype=dtype, device=_META)
        self._restride_value = value
        if value.graph.grad_enabled is None:
            value.graph.grad_enabled = torch.is_grad_enabled()
        return self

    def __init__(self, value: Value) -> None:
        pass

    @property
    def shape(self) -> torch.Size:  # type: ignore[override]
        return torch.Size(self._restride_value.layout.shape)

    @property
    def dtype(self) -> torch.dtype:  # type: ignore[override]
        return torch_dtype(self._restride_value.layout.dtype)

    @property
    def device(self) -> torch.device:  # type: ignore[override]
        return torch.device(device_of(self))

    def size(self, dim: Any = None) -> Any:
        return self.shape if dim is None else DIALECT.apis["torch.Tensor.size"](self, dim)

    def stride(self, dim: Any = None) -> Any:
        if not self._restride_value.exact:
            return DIALECT.apis["torch.Tensor.stride"](self)  # which refuses
        return _meta(self).stride() if dim is None else _meta(self).stride(dim)

    def __getitem__(self, key: Any) -> Any:
        return _dispatch(torch.Tensor.__getitem__, (self, key), {})

    def __format__(self, spec: str) -> str:
        return format(repr(self), spec)

    def __hash__(self) -> int:
        return id(self)

    @classmethod
    def __torch_function__(
        cls, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        return _dispatch(func, args, kwargs or {})

    @classmethod
    def __torch_dispatch__(  # type: ignore[override]
        cls, func: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> NoReturn:
        """Reached only by what bypasses `__torch_function__`, such as `torch.tensor(x)`."""
        refuse(f"a call that reaches torch's {func}")


# Operators are refused here, because torch's own turn any TypeError into "unsupported operand".
_OWN = {"__init__", "__getattr__", "__setattr__", "__getitem__", "__hash__"}
for _name, _method in vars(Proxy).items():
    if callable(_method) and _name not in _OWN:
        setattr(TracedTensor, _name, _method)


def _dispatch(func: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    name = getattr(func, "__name__", str(func))
    if name in ("__get__", "__set__"):
        is_read, name = name == "__get__", func.__self__.__name__
        if not is_read:
            refuse(f"the in-place write x.{name} = ...")
        api = DIALECT.member(name)
    else:
        is_read, api = False, _apis().get(func)
    if name in _WITHOUT_VALUES or (name == "type" and len(args) == 1 and not kwargs):
        return _on_stand_ins(func, args, kwargs, _empty)
    if api is None:
        return _other(name, is_read, args, kwargs)
    result = api(*args, **kwargs)
    for i, x in enumerate(result) if isinstance(result, tuple) else [(None, result)]:
        if isinstance(x, TracedTensor):
            _check_gradients(x._restride_value.graph, api)
            if x._restride_value.exact and not any(x is given for given in args):
                x._origin = x._origin or _Origin(func, snapshot(args), snapshot(kwargs), i)
    return result


def _other(name: str, is_read: bool, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    if is_read:
        if name == "requires_grad" and not needs_gradients(args[0]._restride_value.graph):
            return False
        raise MissingNameError(f".{name} is not a layout property, so it cannot be traced")
    if name == "__setitem__":
        refuse("the in-place write x[...] = ...")
    if (name.endswith("_") and not name.endswith("__")) or kwargs.get("out") is not None:
        refuse(f"the in-place write torch.{name}")
    if name in _READS_VALUES:
        refuse(f"reading or branching on values (torch.{name})")
    refuse(f"torch.{name}")


def _check_gradients(graph: Graph, api: Api) -> None:
    """Under `no_grad`, or in an autograd.Function, the gradient is not the plan's."""
    if graph.grad_enabled and not torch.is_grad_enabled():
        with torch.enable_grad():
            if needs_gradients(graph):
                raise TraceError(
                    f"{api.path} runs with gradients turned off, while an input needs them; "
                    "put no_grad around the fused call"
                )


def _on_stand_ins(
    func: Any, args: Sequence[Any], kwargs: Mapping[str, Any], stand_in: Callable[[Any], Any]
) -> Any:
    def replaced(x: Any) -> Any:
        return stand_in(x) if value_of(x) else x

    return func(*map(replaced, args), **{key: replaced(x) for key, x in kwargs.items()})


def _empty(x: TracedTensor) -> torch.Tensor:
    return torch.empty((), dtype=x.dtype, device=x.device).expand(x.shape)


def _meta(x: TracedTensor) -> torch.Tensor:
    """Repeats the views on a meta tensor, since only torch knows a length-1 axis's stride."""
    layout = x._restride_value.layout
    if x._origin:
        func, args, kwargs, piece = x._origin
        if func.__name__ not in ("to", "type_as"):  # which may name a real device
            result = _on_stand_ins(func, args, kwargs, _meta)
            return result if piece is None else result[piece]  # type: ignore[no-any-return]
        return _meta(args[0]).to(x.dtype, copy=True, memory_format=kwargs.get("memory_format"))
    return torch.empty_strided(layout.shape, layout.strides, dtype=x.dtype, device="meta")

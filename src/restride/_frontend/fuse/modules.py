"""A fused torch module: the module itself, seen through a subclass whose call is fused."""

import weakref
from typing import Any

import torch

from restride._frontend.fuse.watch.supervisor import OWN_CODE

# A subclass refers to its base, so neither may be held here.
_subclasses: weakref.WeakValueDictionary[int, type] = weakref.WeakValueDictionary()


def fused_module(module: Any, fused: Any) -> Any:
    """It shares the module's attributes, so its parameters, hooks and mode are the module's."""
    base = getattr(type(module), "_restride_base", type(module))
    cls = _subclasses.get(id(base)) or _subclasses.setdefault(id(base), _subclass_of(base))
    result: Any = object.__new__(cls)
    object.__setattr__(result, "__dict__", vars(module))
    # In a tuple, since the compiler of torch 2.10 would bind it like a method.
    object.__setattr__(result, "_restride_fused", (fused,))
    return result


class _Unannounced:
    """Hides a subclass from its base's `__init_subclass__`, which may put it in a registry."""

    __slots__ = ()

    def __init_subclass__(cls) -> None:
        pass


def _subclass_of(base: type) -> type:
    members: dict[str, Any] = {
        **{name: getattr(base, name) for name in ("__module__", "__qualname__", "__doc__")},
        "__call__": _call,
        "__reduce_ex__": _reduce,
        "__deepcopy__": None,
        "__slots__": ("_restride_fused",),
        "_restride_base": base,
    }
    if not hasattr(base, "plan"):
        members["plan"] = property(_plan)
    return type.__new__(type(base), base.__name__, (_Unannounced, base), members)


def _call(self: Any, /, *args: Any, **kwargs: Any) -> Any:
    (fused,) = getattr(self, "_restride_fused", (None,))
    if fused is None:  # one of DataParallel's copies, which has parameters of its own
        return self._restride_base.__call__(self, *args, **kwargs)
    if torch.compiler.is_compiling():  # which looks for the parameters under this object
        return fused.call_compiled(self._restride_base.__call__, (self, *args), kwargs)
    return fused(*args, **kwargs)


def _plan(self: Any) -> Any:
    return vars(self).get("plan", self._restride_fused[0].plan)


def _reduce(self: Any, protocol: int) -> Any:
    (fused,) = self._restride_fused
    return fused_module, (fused.__wrapped__, fused)


OWN_CODE.append(_call.__code__)

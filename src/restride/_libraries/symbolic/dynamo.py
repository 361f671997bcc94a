"""Calls under torch.compile, whose bytecode tracer (Dynamo) cannot follow the planner or the core.

To Dynamo a call of restride is one node. The stages after it run the node on fake tensors,
and so see only torch's own operators.
"""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch._dynamo.eval_frame import skip_code

from restride._errors import Error
from restride._libraries.symbolic.nested import mapped

_PLAIN = (int, float, complex, str, range, type(None), type(...), torch.dtype, torch.memory_format)
_BY_NAME: dict[str, Any] = {}


def call(entry: Callable[..., Any], name: str, args: Any, kwargs: Any) -> Any:
    """Dynamo traces this. It would turn NumPy arrays into tensors, so those calls run outside."""
    on_numpy = len(args) > 0 and isinstance(args[0], np.ndarray)
    if not on_numpy and _has_tensor((args, kwargs)) and _fits((args, kwargs)):
        return restride_call(entry.__module__, entry.__name__, name, *_named((args, kwargs)))
    return _outside(entry, name, args, kwargs)


def _parts(item: Any) -> Any:
    if isinstance(item, slice):
        return item.start, item.stop, item.step
    if isinstance(item, dict):
        return list(item.values())
    return item if isinstance(item, (list, tuple)) else None


def _has_tensor(item: Any) -> bool:
    parts = _parts(item)
    if parts is None:
        return isinstance(item, torch.Tensor)
    return any([_has_tensor(part) for part in parts])  # noqa: C419


def _fits(item: Any) -> bool:
    """Whether it can be an argument of a node."""
    if isinstance(item, torch.Tensor):  # first: Dynamo cannot ask if a tensor is a NumPy dtype
        return True
    parts = _parts(item)
    if parts is None:
        return isinstance(item, (np.ndarray, np.dtype, type, *_PLAIN))
    return all([_fits(part) for part in parts])  # noqa: C419


def _named(item: Any) -> Any:
    """A node cannot hold a class or a NumPy dtype, so a name goes in its place."""
    if not isinstance(item, torch.Tensor) and isinstance(item, (np.dtype, type)):
        return _name_of(item)
    if isinstance(item, dict):
        return {key: _named(part) for key, part in item.items()}
    if isinstance(item, (list, tuple)):
        parts = [_named(part) for part in item]
        return parts if isinstance(item, list) else tuple(parts)
    return item


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _name_of(item: Any) -> str:
    name = f"<restride's name for {item!r}>"
    _BY_NAME[name] = item
    return name


@torch.compiler.disable  # type: ignore[untyped-decorator]
def _outside(entry: Callable[..., Any], name: str, args: Any, kwargs: Any) -> Any:
    return entry(name, args, kwargs)


@torch.compiler.disable  # type: ignore[untyped-decorator]
def _run_node(module: str, entry: str, name: str, args: Any, kwargs: Any) -> Any:
    args, kwargs = mapped(lambda x: _BY_NAME.get(x, x) if type(x) is str else x, (args, kwargs))
    try:
        return getattr(sys.modules[module], entry)(name, args, kwargs)
    except Error as error:
        if torch._guards.active_fake_mode() is None:
            raise
        # Only a TypeError about an "argument" breaks the graph, where any other error stops the
        # compiler. The call then runs on real tensors, and works or is refused in its own words.
        raise TypeError(f"restride cannot compile a call with these arguments: {error}") from None


@torch.compiler.allow_in_graph  # type: ignore[untyped-decorator]
def restride_call(module: str, entry: str, name: str, args: Any, kwargs: Any) -> Any:
    return _run_node(module, entry, name, args, kwargs)


# After a break, each would be compiled as a function of its own, and again for every operator.
for _function in (call, _parts, _has_tensor, _fits, _named, restride_call):
    skip_code(_function.__code__)

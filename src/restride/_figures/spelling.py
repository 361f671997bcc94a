"""Writing a traced call as code, with the figure's names for its tensors."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from restride._dialects.table import Use
from restride._graph.graph import Call, Value, value_of

Namer = Callable[[Value], str]
_ITEMS = 12
_AXIS = ("axis", "dim")


def spell_call(call: Call, name: Namer) -> str:
    if call.operator is None:
        return f"cast({name(call.operands[0])}, {call.args[0]})"
    args = call.operator.as_written(list(call.operands), call.args)
    arguments = _arguments(inspect.signature(call.operator.define), args, call.kwargs, name)
    return f"{call.operator.name.lstrip('_')}({', '.join(arguments)})"


def spell_use(use: Use, name: Namer) -> str:
    path, role = use.api.path, use.api.role
    member = path.rpartition(".")[2]
    if member == "__getitem__":
        x, key = use.args
        entries = key if isinstance(key, tuple) and key else [key]
        return f"{_literal(x, name)}[{', '.join(_literal(entry, name) for entry in entries)}]"
    first, *others = _arguments(use.overload.signature, use.args, use.kwargs, name) or [""]
    if role == "property":
        return f"{first}.{member}"
    if role == "method":
        return f"{first}.{member}({', '.join(others)})"
    if role == "layer":
        return f"{path}({', '.join(others)})({first})"
    return f"{path}({', '.join([first, *others])})"


def _arguments(
    signature: inspect.Signature, args: Sequence[Any], kwargs: Mapping[str, Any], name: Namer
) -> list[str]:
    """As they were given, and then the axis if it was left to its default."""
    parts = [_literal(value, name) for value in args]
    parts += [f"{key}={_literal(value, name)}" for key, value in kwargs.items()]
    if not any(key in kwargs for key in _AXIS):
        omitted = list(signature.parameters.values())[len(args) :]
        parts += [
            f"{p.name}={p.default}" for p in omitted if p.name in _AXIS and type(p.default) is int
        ]
    return parts


def _literal(value: Any, name: Namer) -> str:
    if traced := value if isinstance(value, Value) else value_of(value):
        return name(traced)
    if isinstance(value, slice):
        parts = [value.start, value.stop, *([] if value.step is None else [value.step])]
        return ":".join("" if part is None else _literal(part, name) for part in parts)
    if isinstance(value, np.ndarray | np.generic) or hasattr(type(value), "__dlpack__"):
        shape = tuple(value.shape)
        return _literal(value.tolist(), name) if np.prod(shape) <= 1000 else f"array{shape}"
    if isinstance(value, list | tuple):
        items = _some(value, name)
        if isinstance(value, list):
            return f"[{items}]"
        return f"({items},)" if len(value) == 1 else f"({items})"
    return "..." if value is ... else str(value) if isinstance(value, np.dtype) else repr(value)


def _some(items: Sequence[Any], name: Namer) -> str:
    shown = items if len(items) <= _ITEMS else [*items[:3], ..., items[-1]]
    return ", ".join(_literal(item, name) for item in shown)

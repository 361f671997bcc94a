"""torch's part of `operations`. Importing this module lists its functions."""

from typing import Any

import torch
from torch import Tensor

from restride._libraries.operations import Operation, Reading, cast, clamp, declare

_NAMES = {
    "add": "add", "subtract": "sub subtract", "multiply": "mul multiply",
    "divide": "div divide true_divide", "negative": "neg negative", "absolute": "abs absolute",
    "rint": "round", "minimum": "minimum clamp_max", "maximum": "maximum clamp_min",
    "clip": "clamp clip", "less": "lt", "less_equal": "le", "greater": "gt",
    "greater_equal": "ge", "equal": "eq", "not_equal": "ne",
}  # fmt: skip
_TO_TYPE = "float double half bfloat16 long int short char byte bool"


def _type_as(operation: Operation, x: Any, other: Any, /) -> Reading:
    if type(other) is not Tensor or not other.is_cpu:
        raise TypeError("it may leave the CPU")
    return cast(Operation("cast", Tensor.to), x, other.dtype)


def _to(operation: Operation, x: Any, /, *args: Any, **kwargs: Any) -> Reading:
    for argument in (*args, *kwargs.values()):
        if isinstance(argument, str | torch.device):
            if str(argument) != "cpu":
                raise TypeError("it leaves the CPU")
        elif not isinstance(argument, torch.dtype | torch.memory_format | bool):
            raise TypeError("it may leave the CPU")
    return cast(operation, x, *args, **kwargs)


for _name, _words in _NAMES.items():
    _read = clamp if _name == "clip" else None
    for _word in _words.split():
        _method = getattr(Tensor, _word)
        declare(_name, [getattr(torch, _word), _method], "torch", _read)
        if hasattr(Tensor, _word + "_"):
            declare(_name, [getattr(Tensor, _word + "_")], "torch", _read, returning=_method)
declare("where", [torch.where], "torch")
declare("cast", [getattr(Tensor, _word) for _word in _TO_TYPE.split()], "torch")
declare("cast", [Tensor.to], "torch", _to)
declare("cast", [Tensor.type_as], "torch", _type_as)

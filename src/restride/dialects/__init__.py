"""Each framework's layout API under its own names, without needing that framework.

`restride.dialects.torch.split(x, 2)` means what `torch.split` means, on any library's array.
"""

import importlib as _importlib
from typing import Any as _Any

__all__ = ["cann", "mindspore", "numpy", "onnx", "paddle", "tensorflow", "torch"]


def __getattr__(name: str) -> _Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return _importlib.import_module(f"{__name__}.{name}")

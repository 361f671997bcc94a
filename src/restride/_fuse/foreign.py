"""What is known about libraries and built-in kinds of object, whose code is not read."""

import enum
import functools
import numbers
import re
import sys
from types import MethodType, SimpleNamespace
from typing import Any

import numpy as np

from restride._dialects.table import Api

# Their functions depend on their arguments alone, apart from those that `IMPURE` matches.
_PURE = {
    "restride", "numpy", "torch", "einops", "paddle", "jax", "jaxlib", "tensorflow", "mindspore",
    "ml_dtypes", "builtins", "math", "cmath", "operator", "_operator", "itertools", "functools",
    "_functools", "collections", "typing", "abc", "dataclasses", "enum", "copy", "contextlib",
    "warnings", "_warnings", "logging", "string", "re", "fractions", "numbers", "types", "bisect",
    "_bisect", "heapq", "_heapq", "argparse",
}  # fmt: skip
IMPURE = re.compile(
    r"rand\w*|\w+_rng|(normal|uniform|bernoulli)_?|multinomial|poisson|permutation|choice|dropout"
    r"|load\w*|genfromtxt|from_?file|memmap|open|input|eval|exec|globals|__import__|modules"
    r"|get_default_\w+|is_\w+_enabled"
)
_IMMUTABLE = (
    type(None), type(...), numbers.Number, str, bytes, range, np.bool_, np.datetime64, np.dtype,
    re.Pattern, Api,
)  # fmt: skip
_STATELESS = (
    "dtype", "device", "layout", "memory_format", "IndexExpression", "object", "_tuplegetter",
    "member_descriptor", "getset_descriptor", "method_descriptor", "wrapper_descriptor",
)  # fmt: skip
_HEAP_TYPE = 1 << 9  # the flag of classes whose attributes can be set


def package_of(module: Any) -> str:
    return str(module).partition(".")[0]


def is_library(module: Any) -> bool:
    """Whether it is library code, which is not read."""
    package = package_of(module)
    if package in _PURE or package not in sys.stdlib_module_names:
        return package in _PURE
    file = getattr(sys.modules.get(package), "__file__", None)  # a user's `test` or `code` is not
    return file is None or file.startswith(sys.base_prefix)


def has_state(library_module: str) -> bool:
    return package_of(library_module) not in _PURE or "random" in library_module


def is_immutable(x: Any) -> bool:
    if isinstance(x, np.ufunc):
        return "vectorized" not in x.__name__  # np.frompyfunc hides a Python function
    return isinstance(x, _IMMUTABLE) and not isinstance(x, enum.Enum)


def takes_attributes(x: Any) -> bool:
    """Whether its `__dict__` is the user's to fill, and not a library's own working."""
    package = package_of(type(x).__module__)
    return not isinstance(x, Api) and package not in ("numpy", "logging", "typing")


def wrapped_in(x: Any) -> list[Any] | None:
    """What an unchanging wrapper holds, or None if `x` is no such thing."""
    if isinstance(x, MethodType):
        return [x.__func__, x.__self__]
    if isinstance(x, functools.partial):
        return [x.func, x.args, x.keywords]
    if isinstance(x, property):
        return [x.fget]
    if isinstance(x, functools.cached_property):
        return [x.func]
    if isinstance(x, slice):
        return [x.start, x.stop, x.step]
    if isinstance(x, enum.Enum):
        return [x.value, type(x)]
    package = package_of(type(x).__module__)
    if package in _PURE and callable(x) and hasattr(x, "__wrapped__"):
        return [x.__wrapped__]  # staticmethod, lru_cache, a fused function, NumPy's dispatchers
    if isinstance(x, classmethod):
        return [x.__func__]
    if package in ("logging", "typing") or type(x).__name__ in _STATELESS:
        return []
    return None


def keeps_state_in_python(kind: type) -> bool:
    """A class written in C, such as an iterator's or a random generator's, hides its state."""
    layout = kind
    while layout.__base__ and ("__slots__" in vars(layout) or _is_plain_class(layout)):
        layout = layout.__base__
    return layout in (object, SimpleNamespace)


class _Plain:
    pass


def _is_plain_class(kind: type) -> bool:
    """Whether it adds no more to its base's instances than a `class` statement does."""
    added = kind.__basicsize__ - (kind.__base__ or object).__basicsize__
    usual = _Plain.__basicsize__ - object.__basicsize__
    return bool(kind.__flags__ & _HEAP_TYPE) and added <= usual

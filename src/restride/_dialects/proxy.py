"""What stands for an array while a function is traced."""

import operator
import sys
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, NoReturn, Protocol

import numpy as np

from restride._dialects.values import contents
from restride._errors import ArgumentTypeError, MissingNameError, TraceError
from restride._graph.graph import Value
from restride._support.user_text import suggestion

_OPERATORS = {
    "add": "+",
    "sub": "-",
    "mul": "*",
    "truediv": "/",
    "floordiv": "//",
    "mod": "%",
    "pow": "**",
    "matmul": "@",
    "and": "&",
    "or": "|",
    "xor": "^",
    "lshift": "<<",
    "rshift": ">>",
}
_COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_UNARY = {"neg": "-x", "pos": "+x", "abs": "abs", "invert": "~x", "round": "round"}
_SEE_THROUGH = ("restride", "numpy", "einops")  # these packages see the proxy's own class


class Methods(Protocol):
    """The part of a `table.Dialect` that a proxy needs."""

    name: str
    tensor: str

    @property
    def apis(self) -> Mapping[str, Any]: ...

    def member(self, name: str) -> Any: ...


def refuse(what: str) -> NoReturn:
    raise TraceError(f"{what} is not a layout operation, so it cannot be traced; do it outside")


def member_of(x: Any, dialect: Methods, name: str) -> Any:
    """`x.name`, as the dialect means it."""
    api = dialect.member(name)
    if api is None:
        tensor = dialect.tensor + "."
        names = [path.removeprefix(tensor) for path in dialect.apis if path.startswith(tensor)]
        raise MissingNameError(
            f".{name} is not among {dialect.name}'s layout methods, so it cannot be traced"
            + suggestion(name, names)
        )
    return api(x) if api.role == "property" else partial(api, x)


class Proxy:
    """Its methods and properties are its dialect's; everything else is refused by name."""

    __slots__ = ("__weakref__", "_dialect", "_restride_value")
    _dialect: Methods
    _restride_value: Value

    def __init__(self, value: Value, dialect: Methods) -> None:
        object.__setattr__(self, "_restride_value", value)
        object.__setattr__(self, "_dialect", dialect)

    def __repr__(self) -> str:
        layout = self._restride_value.layout
        return f"<traced array of shape {layout.shape}, {layout.dtype}>"

    def __format__(self, spec: str) -> str:
        return repr(self)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """The user's `isinstance(x, np.ndarray)` must take the branch that a real array would."""
        asker = sys._getframe(1).f_globals.get("__name__", "").partition(".")[0]
        is_numpy = self._dialect.name == self._restride_value.graph.library.name == "numpy"
        return np.ndarray if is_numpy and asker not in _SEE_THROUGH else type(self)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise MissingNameError(f"a traced array has no {name}")
        return member_of(self, self._dialect, name)

    def __setattr__(self, name: str, value: Any) -> NoReturn:
        refuse(f"the in-place write x.{name} = ...")

    def __getitem__(self, key: Any) -> Any:
        return member_of(self, self._dialect, "__getitem__")(key)

    def __setitem__(self, key: Any, value: Any) -> NoReturn:
        refuse("the in-place write x[...] = ...")

    def __len__(self) -> int:
        shape = self._restride_value.layout.shape
        if not shape:
            raise ArgumentTypeError("an array of rank 0 has no length")
        return shape[0]

    def __iter__(self) -> Iterator[Any]:
        return (self[i] for i in range(len(self)))

    def __copy__(self) -> "Proxy":
        return self  # nothing can write to it

    def __deepcopy__(self, memo: Any) -> "Proxy":
        return self

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray[Any, Any]:
        use = (
            "an index or a size, or go through np.asarray, np.ascontiguousarray or np.array. "
            "Drop the conversion (fused results are contiguous), or write np.copy(x), "
            "x.astype(dtype) or np.stack([x, y])"
        )
        return np.asarray(contents(self._restride_value, use), dtype)

    def __index__(self) -> int:
        return operator.index(contents(self._restride_value, "an index or a size"))

    def __bool__(self) -> NoReturn:
        refuse("a branch on an array's values (bool)")

    def __contains__(self, item: Any) -> NoReturn:
        refuse("a branch on an array's values (in)")


def _refusing(what: str) -> Callable[..., NoReturn]:
    return lambda *args: refuse(what)


for _name, _sign in _OPERATORS.items():
    setattr(Proxy, f"__{_name}__", _refusing(f"arithmetic ({_name}, {_sign})"))
    setattr(Proxy, f"__r{_name}__", _refusing(f"arithmetic ({_name}, {_sign})"))
    setattr(Proxy, f"__i{_name}__", _refusing(f"the in-place write {_sign}= ({_name})"))
for _name, _sign in _COMPARISONS.items():
    setattr(Proxy, f"__{_name}__", _refusing(f"comparing values ({_name}, {_sign})"))
for _name, _sign in _UNARY.items():
    setattr(Proxy, f"__{_name}__", _refusing(f"arithmetic ({_name}, {_sign})"))
for _name in ("int", "float", "complex"):
    setattr(Proxy, f"__{_name}__", _refusing(f"reading a value ({_name})"))

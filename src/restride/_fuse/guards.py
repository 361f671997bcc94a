"""Noticing that something a traced function depends on has changed.

The search starts at the function and follows every name in its code: cells, globals, defaults,
and attributes of the modules, classes and objects found, into other functions. What cannot be
watched cheaply makes the function `volatile`: it is then traced on every call, and so never stale.
"""

import enum
import functools
import numbers
import operator
import re
import sys
from collections import deque
from collections.abc import Callable, Iterable
from types import (
    BuiltinFunctionType,
    CellType,
    FunctionType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any

import numpy as np

from restride._dialects.table import Api
from restride._eager import is_array
from restride._fuse.bytecode import names_in

_MAX_OBJECTS = 5000  # beyond these, checking would cost more than tracing
_MAX_ARRAY_BYTES = 1 << 16
_MISSING = object()

# Their functions depend on their arguments alone, apart from those that `_IMPURE` matches.
_PURE = {
    "restride", "numpy", "torch", "einops", "paddle", "jax", "jaxlib", "tensorflow", "mindspore",
    "ml_dtypes", "builtins", "math", "cmath", "operator", "_operator", "itertools", "functools",
    "_functools", "collections", "typing", "abc", "dataclasses", "enum", "copy", "contextlib",
    "warnings", "_warnings", "logging", "string", "re", "fractions", "numbers", "types", "bisect",
    "_bisect", "heapq", "_heapq", "argparse",
}  # fmt: skip
_IMPURE = re.compile(
    r"rand\w*|\w+_rng|(normal|uniform|bernoulli)_?|multinomial|poisson|permutation|choice|dropout"
    r"|load\w*|genfromtxt|from_?file|memmap|open|input|eval|exec|globals|__import__|modules"
    r"|get_default_\w+|is_\w+_enabled"
)
_ANY_ATTRIBUTE = {
    "getattr", "hasattr", "vars", "__dict__", "attrgetter", "methodcaller", "asdict", "astuple",
    "replace", "format",
}  # fmt: skip
_IMMUTABLE = (
    type(None), type(...), numbers.Number, str, bytes, range, np.bool_, np.datetime64, np.dtype,
    np.ufunc, re.Pattern, Api,
)  # fmt: skip
_CONTAINERS = (tuple, frozenset, list, set, deque, dict)
_CONSTRUCTORS = ("__init__", "__new__", "__post_init__", "__repr__")
_HEAP_TYPE = 1 << 9  # the flag of classes whose attributes can be set


class Guards:
    """A snapshot, taken before the trace: a function that changes its own state is never stale."""

    def __init__(self, roots: Iterable[Any]) -> None:
        self.volatile = False
        self.may_write = False
        self._entries: list[tuple[Any, str, Any]] = []  # a namespace, a name and its value
        self._probes: list[tuple[Callable[[Any], Any], Any, Any]] = []  # a getter, its object, ...
        self._contents: list[tuple[Any, list[Any]]] = []
        self._arrays: list[tuple[Any, Any]] = []
        _Search(self, roots)

    def hold(self) -> bool:
        for namespace, name, value in self._entries:
            if namespace.get(name, _MISSING) is not value:
                return False
        for get, holder, value in self._probes:
            if get(holder) is not value:
                return False
        for container, items in self._contents:
            now = _items(container)
            if len(now) != len(items) or not all(map(operator.is_, now, items)):
                return False
        return not self._arrays or all(_state(x) == state for x, state in self._arrays)


def _items(container: Any) -> list[Any]:
    return [*container, *container.values()] if isinstance(container, dict) else [*container]


def _state(x: Any) -> Any:
    return x.shape, x.strides, x.dtype, x.tobytes()


def _cell_value(cell: CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return _MISSING


@functools.cache
def _getter(name: str) -> Callable[[Any], Any]:
    return lambda holder: getattr(holder, name, _MISSING)


def _package(module: Any) -> str:
    return str(module).partition(".")[0]


def _is_foreign(module: Any) -> bool:
    """Whether it is library code, which is not read."""
    package = _package(module)
    if package in _PURE or package not in sys.stdlib_module_names:
        return package in _PURE
    file = getattr(sys.modules.get(package), "__file__", None)  # a user's `test` or `code` is not
    return file is None or file.startswith(sys.base_prefix)


def _has_state(library_module: str) -> bool:
    return _package(library_module) not in _PURE or "random" in library_module


class _Search:
    def __init__(self, guards: Guards, roots: Iterable[Any]) -> None:
        self.guards = guards
        self.queue = list(roots)
        self.seen: dict[int, Any] = {}
        self.attributes: set[str] = set()
        self.classes: set[type] = set()
        self.named: set[str] = set()
        self.read: set[str] = set()
        self.everything = False  # whether the code may read attributes that it does not name
        # Namespaces, whether all of each is read, and the names already watched in it.
        self.namespaces: list[tuple[Any, bool, set[str]]] = []
        self.tallies: list[tuple[str, Any, Callable[[], None]]] = []
        while self.queue:
            if len(self.seen) + len(self.queue) > _MAX_OBJECTS:
                guards.volatile = guards.may_write = True
                return
            self._visit(self.queue.pop())
            if not self.queue:
                self._widen()

    def _widen(self) -> None:
        """New code may name attributes of objects that were found earlier."""
        for namespace, whole, watched in self.namespaces:
            names = set(self.attributes)
            if whole or self.everything:
                names |= {name for name in namespace if not str(name).startswith("__")}
            for name in names - watched:
                watched.add(name)
                self._entry(namespace, name)
        waiting, self.tallies = self.tallies, []
        for name, value, watch in waiting:
            self._watch(name, value, watch)

    def _entry(self, namespace: Any, name: str) -> None:
        value = namespace.get(name, _MISSING)
        self._watch(name, value, lambda: self.guards._entries.append((namespace, name, value)))

    def _probe(self, get: Callable[[Any], Any], holder: Any, name: str = "") -> None:
        value = get(holder)
        self._watch(name, value, lambda: self.guards._probes.append((get, holder, value)))

    def _watch(self, name: str, value: Any, record: Callable[[], None]) -> None:
        counted = name and name not in self.read and not self.everything
        if counted and isinstance(value, int | float | list | set | dict) and name in self.named:
            self.tallies.append((name, value, record))
        else:
            record()
            self.queue.append(value)

    def _visit(self, x: Any) -> None:
        if x is _MISSING or id(x) in self.seen or type(x) in (int, str, float):
            return
        self.seen[id(x)] = x
        if isinstance(x, FunctionType):
            self._function(x)
        elif isinstance(x, ModuleType):
            self._module(x)
        elif isinstance(x, type):
            self._class(x)
        elif isinstance(x, BuiltinFunctionType):
            self._library_function(x)
            self.queue.append(x.__self__)
        elif isinstance(x, _IMMUTABLE) and not isinstance(x, enum.Enum):
            pass
        elif is_array(x):
            self._array(x)
        elif (parts := _parts(x)) is not None:
            self.queue += parts
        else:
            self._instance(x)

    def _function(self, function: FunctionType) -> None:
        if _is_foreign(function.__globals__.get("__name__")):
            return self._library_function(function)
        code = function.__code__
        names = names_in(code)
        self.attributes |= names.attributes
        self.read |= names.read
        self.named.update(names.globals, names.attributes, code.co_freevars)
        self.guards.may_write |= names.may_write
        used = names.globals | names.attributes & {*code.co_names}
        self.everything |= not _ANY_ATTRIBUTE.isdisjoint(used)
        self.guards.volatile |= any(map(_IMPURE.fullmatch, used))
        for name in names.globals:
            self._entry(function.__globals__, name)
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            self._probe(_cell_value, cell, name)
        self.guards._probes.append((operator.attrgetter("__code__"), function, code))
        for name in ("__defaults__", "__kwdefaults__"):
            if getattr(function, name):
                self._probe(operator.attrgetter(name), function)
        for name in names.imports:
            self.guards.volatile |= name not in sys.modules  # or it is relative
            self.queue += [sys.modules.get(name), sys.modules.get(_package(name))]
        if vars(function):
            self.namespaces.append((vars(function), False, set()))

    def _library_function(self, function: Any) -> None:
        module = getattr(function, "__module__", None) or "builtins"
        if _is_foreign(module):
            self.guards.volatile |= _has_state(module) or bool(_IMPURE.fullmatch(function.__name__))
        elif isinstance(function, BuiltinFunctionType):
            self.guards.volatile = True  # an extension's
        self.queue.append(getattr(function, "__wrapped__", None))
        self.queue += getattr(function, "registry", {}).values()  # of functools.singledispatch

    def _module(self, module: ModuleType) -> None:
        name = module.__name__
        if _is_foreign(name):
            self.guards.volatile |= _has_state(name)
        else:
            self.queue.append(vars(module).get("__getattr__"))
            self.namespaces.append((vars(module), False, set()))

    def _class(self, kind: type, constructed: bool = True) -> None:
        """A class that the code names may be called; one met through an instance is not."""
        inherits = any(_is_foreign(base.__module__) for base in kind.__mro__[:-1])
        for base in (*kind.__mro__[:-1], *type(kind).__mro__[:-2]):
            if _is_foreign(module := base.__module__):
                self.guards.volatile |= _has_state(module)
                continue
            # Python calls special methods unnamed, as a library's base class calls `forward`.
            for name, member in vars(base).items():
                called = inherits or name.startswith("__")
                if called and callable(member) and (constructed or name not in _CONSTRUCTORS):
                    self._entry(vars(base), name)
            self.namespaces.append((vars(base), False, set()))

    def _array(self, x: Any) -> None:
        """Its values may have been used as indices, so they are compared."""
        if type(x) is np.ndarray and x.nbytes <= _MAX_ARRAY_BYTES and not x.dtype.hasobject:
            self.guards._arrays.append((x, _state(x)))
        else:
            self.guards.volatile = True

    def _instance(self, x: Any) -> None:
        kind = type(x)
        if kind not in self.classes:
            self.classes.add(kind)
            self._class(kind, constructed=False)
        if isinstance(x, _CONTAINERS):
            items = _items(x)
            self.queue += items
            if not isinstance(x, tuple | frozenset):
                self.guards._contents.append((x, items))
        elif not _keeps_state_in_python(kind):
            self.guards.volatile = True
        if isinstance(getattr(x, "__dict__", None), dict):
            whole = any(_is_foreign(base.__module__) for base in kind.__mro__[:-1])
            self.namespaces.append((vars(x), whole, set()))
            self.guards._probes += [(vars, x, vars(x)), (type, x, kind)]
        for base in kind.__mro__:
            for name, member in vars(base).items():
                if isinstance(member, MemberDescriptorType) and "__slots__" in vars(base):
                    self._probe(_getter(name), x)


def _parts(x: Any) -> list[Any] | None:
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
    package = _package(type(x).__module__)
    if package in _PURE and callable(x) and hasattr(x, "__wrapped__"):
        return [x.__wrapped__]  # staticmethod, lru_cache, a fused function, NumPy's dispatchers
    if isinstance(x, classmethod):
        return [x.__func__]
    if package in ("logging", "typing") or type(x).__name__ in _STATELESS:
        return []
    return None


_STATELESS = (
    "dtype", "device", "layout", "memory_format", "IndexExpression", "object", "_tuplegetter",
    "member_descriptor", "getset_descriptor", "method_descriptor", "wrapper_descriptor",
)  # fmt: skip


def _keeps_state_in_python(kind: type) -> bool:
    """A class written in C, such as an iterator's or a random generator's, hides its state."""
    layout = kind
    while layout.__base__ and ("__slots__" in vars(layout) or _is_plain_class(layout)):
        layout = layout.__base__
    return layout in (object, SimpleNamespace)


def _is_plain_class(kind: type) -> bool:
    """Whether it adds no more to its base's instances than a `class` statement does."""
    added = kind.__basicsize__ - (kind.__base__ or object).__basicsize__
    return (
        bool(kind.__flags__ & _HEAP_TYPE) and added <= Guards.__basicsize__ - object.__basicsize__
    )

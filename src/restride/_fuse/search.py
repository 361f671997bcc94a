"""Finding everything that a function depends on, to guard its trace.

The search starts at the function and follows every name in its code: cells, globals, defaults,
and attributes of the modules, classes and objects found, into other functions. What cannot be
watched cheaply makes the function `volatile`: it is then traced on every call, and so never stale.
"""

import functools
import operator
import sys
from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from types import BuiltinFunctionType, CellType, FunctionType, MemberDescriptorType, ModuleType
from typing import Any

import numpy as np

from restride._arrays import LENDERS
from restride._eager import is_array
from restride._fuse import foreign
from restride._fuse.bytecode import names_in
from restride._fuse.guards import MISSING, Guards, items_of

_MAX_OBJECTS = 5000  # beyond these, checking would cost more than tracing
_ANY_ATTRIBUTE = {
    "getattr", "hasattr", "vars", "__dict__", "attrgetter", "methodcaller", "asdict", "astuple",
    "replace", "format", "__getattribute__",
}  # fmt: skip
_CONTAINERS = (tuple, frozenset, list, set, deque, dict)
_CONSTRUCTORS = ("__init__", "__new__", "__post_init__", "__repr__")


def guards_for(roots: Iterable[Any]) -> Guards:
    search = _Search(roots)
    search.run()
    return search.guards


def _description(x: Any) -> Any:
    return x.shape, x.strides, x.dtype


def _cell_value(cell: CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return MISSING


@functools.cache
def _getter(name: str) -> Callable[[Any], Any]:
    return lambda holder: getattr(holder, name, MISSING)


class _Search:
    def __init__(self, roots: Iterable[Any]) -> None:
        self.guards = Guards()
        self.queue = list(roots)
        self.seen: dict[int, Any] = {}
        self.attributes: set[str] = set()
        self.classes: set[type] = set()
        self.named: set[str] = set()
        self.read: set[str] = set()
        self.uses_torch = False
        self.constructs = False  # whether the code may call a class that it does not name
        self.everything = False  # whether the code may read attributes that it does not name
        # Namespaces, whether all of each is read, and the names already watched in it.
        self.namespaces: list[tuple[Any, bool, set[str]]] = []
        self.bare: list[tuple[Any, bool, set[str]]] = []  # empty, so only getattr could look there
        self.tallies: list[tuple[str, Any, Callable[[], None]]] = []

    def run(self) -> None:
        while self.queue:
            if len(self.seen) + len(self.queue) > _MAX_OBJECTS:
                self.guards.volatile = self.guards.may_write = True
                return
            self._visit(self.queue.pop())
            if not self.queue:
                self._widen()

    def _widen(self) -> None:
        """New code may name attributes of objects that were found earlier."""
        while self.everything and self.bare:
            self.namespaces.append(self.bare.pop())
        for namespace, whole, watched in self.namespaces:
            names = set(self.attributes)
            if whole or self.everything:
                names |= {name for name in namespace if not str(name).startswith("__")}
            for name in names - watched:
                watched.add(name)
                self._entry(namespace, name)
        if self.constructs:
            self.queue += [kind for kind in self.classes if id(kind) not in self.seen]
        waiting, self.tallies = self.tallies, []
        for name, value, watch in waiting:
            self._watch(name, value, watch)

    def _entry(self, namespace: Any, name: str) -> None:
        value = namespace.get(name, MISSING)
        self._watch(name, value, lambda: self.guards.add_entry(namespace, name, value))

    def _probe(self, get: Callable[[Any], Any], holder: Any, name: str = "") -> None:
        value = get(holder)
        self._watch(name, value, lambda: self.guards.add_probe(get, holder, value))

    def _watch(self, name: str, value: Any, record: Callable[[], None]) -> None:
        counted = name and name not in self.read and not self.everything
        if counted and isinstance(value, int | float | list | set | dict) and name in self.named:
            self.tallies.append((name, value, record))
        else:
            record()
            self.queue.append(value)

    def _visit(self, x: Any) -> None:
        if x is MISSING or id(x) in self.seen or type(x) in (int, str, float):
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
        elif foreign.is_immutable(x):
            self._attributes_of(x)
        elif is_array(x):
            self._array(x)
        elif (parts := foreign.wrapped_in(x)) is not None:
            self.queue += parts
            self.constructs |= isinstance(x, classmethod)
            self._attributes_of(x)
        else:
            self._instance(x)

    def _function(self, function: FunctionType) -> None:
        if foreign.is_library(function.__globals__.get("__name__")):
            return self._library_function(function)
        code = function.__code__
        names = names_in(code)
        self.attributes |= names.attributes
        self.read |= names.read
        self.named.update(names.globals, names.attributes, code.co_freevars)
        self.guards.may_write |= names.may_write
        used = names.globals | names.attributes & {*code.co_names}
        self.constructs |= "type" in names.globals or not {"__class__", "replace"}.isdisjoint(used)
        self.everything |= not _ANY_ATTRIBUTE.isdisjoint(used)
        self.guards.volatile |= any(map(foreign.IMPURE.fullmatch, used))
        for name in names.globals:
            self._entry(function.__globals__, name)
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            self._probe(_cell_value, cell, name)
        self.guards.add_probe(operator.attrgetter("__code__"), function, code)
        for name in ("__defaults__", "__kwdefaults__"):
            if getattr(function, name):
                self._probe(operator.attrgetter(name), function)
        for name in names.imports:
            self.guards.volatile |= name not in sys.modules  # or it is relative
            self.queue += [sys.modules.get(name), sys.modules.get(foreign.package_of(name))]
        self._attributes_of(function)

    def _attributes_of(self, x: Any) -> None:
        """Those that were set on an object which is otherwise understood."""
        namespace = getattr(x, "__dict__", None)
        if isinstance(namespace, dict) and foreign.takes_attributes(x):
            (self.namespaces if namespace else self.bare).append((namespace, False, set()))

    def _library_function(self, function: Any) -> None:
        module = getattr(function, "__module__", None) or "builtins"
        if foreign.is_library(module):
            self._library(module)
            self.guards.volatile |= bool(foreign.IMPURE.fullmatch(function.__name__))
        elif isinstance(function, BuiltinFunctionType):
            self.guards.volatile = True  # an extension's
        self.queue.append(getattr(function, "__wrapped__", None))
        self.queue += getattr(function, "registry", {}).values()  # of functools.singledispatch

    def _library(self, module: str) -> None:
        self.guards.volatile |= foreign.has_state(module)
        if foreign.package_of(module) == "torch" and not self.uses_torch:
            # Two of its settings reach layout code: the dtype of constants, and global hooks.
            self.uses_torch, torch = True, sys.modules["torch"]
            self._probe(operator.call, torch.get_default_dtype)
            layers = torch.nn.modules.module
            self.queue += [layers._global_forward_pre_hooks, layers._global_forward_hooks]

    def _module(self, module: ModuleType) -> None:
        name = module.__name__
        if foreign.is_library(name):
            self._library(name)
        else:
            self.queue.append(vars(module).get("__getattr__"))
            self.namespaces.append((vars(module), False, set()))

    def _class(self, kind: type, constructed: bool = True) -> None:
        """A class that the code names may be called; one met through an instance is not."""
        inherits = any(foreign.is_library(base.__module__) for base in kind.__mro__[:-1])
        for base in (*kind.__mro__[:-1], *type(kind).__mro__[:-2]):
            if foreign.is_library(module := base.__module__):
                self._library(module)
                continue
            # Python calls special methods unnamed, as a library's base class calls `forward`.
            for name, member in vars(base).items():
                called = (inherits or name.startswith("__")) and not name.startswith("__annotate")
                if called and callable(member) and (constructed or name not in _CONSTRUCTORS):
                    self._entry(vars(base), name)
            self.namespaces.append((vars(base), False, set()))

    def _array(self, x: Any) -> None:
        if type(x) is np.ndarray and not x.dtype.hasobject:
            self.guards.add_state(_description, x)
            self.guards.add_values(np.ndarray.tobytes, x)
            self.namespaces.append(({"base": x.base}, False, set()))
        elif str(LENDERS.get(type(x))) == "torch" and x.is_cpu:
            self.guards.tensors.append(x)
            self.namespaces.append((vars(x), False, set()))
        else:
            self.guards.volatile = True

    def _instance(self, x: Any) -> None:
        kind = type(x)
        if kind not in self.classes:
            self.classes.add(kind)
            self._class(kind, constructed=False)
        if isinstance(x, _CONTAINERS):
            self.queue += items_of(x)
            if isinstance(x, defaultdict):
                self._probe(_getter("default_factory"), x)
            if not isinstance(x, tuple | frozenset):
                self.guards.add_contents(x)
        elif not foreign.keeps_state_in_python(kind):
            self.guards.volatile = True
        if isinstance(getattr(x, "__dict__", None), dict):
            whole = any(foreign.is_library(base.__module__) for base in kind.__mro__[:-1])
            self.namespaces.append((vars(x), whole, set()))
            self.guards.add_probe(vars, x, vars(x))
            self.guards.add_probe(type, x, kind)
        for base in kind.__mro__:
            for name, member in vars(base).items():
                if isinstance(member, MemberDescriptorType) and "__slots__" in vars(base):
                    self._probe(_getter(name), x)

"""Loading `model.py:f`, and letting a function of any framework be traced without it."""

import builtins
import importlib.util
import inspect
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

from restride._dialects import dialect_named
from restride._dialects.table import Dialect
from restride._errors import ArgumentError, Error, TraceError
from restride._port.definitions import file_of
from restride._port.importing import imported, member
from restride._support.user_text import suggestion

# Their functions take only their own tensors, so in a trace their dialects stand in for them.
_CLOSED = ("paddle", "mindspore", "tensorflow")
_COMPILERS = ("tf.function", "mindspore.jit", "paddle.jit.to_static")


class _StandIn:
    """A dotted name in a framework. Any name can be looked up, but only the table's be called."""

    def __init__(self, dialect: Dialect, path: str) -> None:
        self._dialect, self._stands_for = dialect, path
        self.__module__ = dialect.name  # by which `dialects_of` knows the framework

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        path = f"{self._stands_for}.{name}"
        return self._dialect.constant(path, _StandIn(self._dialect, path))

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if api := self._dialect.apis.get(self._stands_for):
            return api(*args, **kwargs)
        if self._stands_for in _COMPILERS:
            return args[0] if args else lambda function: function
        raise TraceError(f"{self._stands_for} is not a layout function that restride knows")

    def __mro_entries__(self, bases: Any) -> tuple[type, ...]:
        return ()  # so that the file's own layers can be defined

    def __or__(self, other: Any) -> Any:
        return self  # in annotations

    __ror__ = __or__


def _stand_in(module: str) -> _StandIn:
    package, dot, rest = module.partition(".")
    dialect = dialect_named(package)
    return _StandIn(dialect, dialect.root + dot + rest)


def _import(name: str, scope: Any = None, _: Any = None, wanted: Any = (), level: int = 0) -> Any:
    package = name.partition(".")[0]
    is_missing = package == "torch" and importlib.util.find_spec("torch") is None
    if not level and (package in _CLOSED or is_missing):
        return _stand_in(name if wanted else package)
    return builtins.__import__(name, scope, None, wanted, level)


class InFile(NamedTuple):
    path: str
    name: str


def named_function(text: str) -> InFile | None:
    """Reads model.py:f or package.module:f. An expression gives None."""
    if match := re.fullmatch(r"(.+\.py)\s*[:：]\s*([\w.]+)\s*", text):
        return InFile(*match.groups())
    if match := re.fullmatch(r"\s*([\w.]+)[:：]([\w.]+)\s*", text):
        if not (path := file_of(match[1])):
            raise ArgumentError(f"there is no module {match[1]} with a source file")
        return InFile(path, match[2])
    if re.fullmatch(r"[^(\[]+\.py", text):
        raise ArgumentError(f"name the function too, as in {text}:f")
    return None


@contextmanager
def _users_code(label: str) -> Iterator[None]:
    """Turns the code's exceptions into refusals, and sends what it prints to standard error."""
    try:
        with redirect_stdout(sys.stderr):
            yield
    except (Error, MemoryError):
        raise
    except (Exception, SystemExit) as error:
        raise ArgumentError(f"{label} raised {type(error).__name__}: {error}") from error


@contextmanager
def loaded(path: str, name: str) -> Iterator[Any]:
    """The function, to be traced within the block: the frameworks need not be installed."""
    os.stat(path)  # so that this OSError is told apart from the file's own
    with ExitStack() as stack:
        with _users_code(path):
            module = stack.enter_context(imported(path, vars(builtins) | {"__import__": _import}))
        try:
            found = member(module, name)
        except AttributeError:
            found = None
        if not callable(found):
            raise ArgumentError(f"{path} has no function {name}{suggestion(name, vars(module))}")
        with _users_code(f"{path}:{name}"):
            yield found() if isinstance(found, type) else found


def with_stand_ins(function: Callable[..., Any]) -> Callable[..., Any]:
    """The function as it can be traced, if its module has imported such a framework for real."""
    if not inspect.isfunction(function):
        return function
    stand_ins = {
        name: _stand_in(value.__name__)
        for name, value in function.__globals__.items()
        if isinstance(value, ModuleType) and value.__name__.partition(".")[0] in _CLOSED
    }
    if not stand_ins:
        return function
    scope = function.__globals__ | stand_ins
    for name, value in list(scope.items()):  # the functions that it may call
        if inspect.isfunction(value) and value.__globals__ is function.__globals__:
            scope[name] = _rebound(value, scope)
    return _rebound(function, scope)


def _rebound(function: FunctionType, scope: dict[str, Any]) -> FunctionType:
    code, name = function.__code__, function.__name__
    copy = FunctionType(code, scope, name, function.__defaults__, function.__closure__)
    copy.__kwdefaults__, copy.__annotations__ = function.__kwdefaults__, function.__annotations__
    vars(copy).update(vars(function))
    return copy

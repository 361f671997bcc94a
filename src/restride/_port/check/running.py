"""Runs a template in a dialect, on tensors that have a shape and no data."""

import functools
import math
from collections.abc import Sequence
from types import CodeType
from typing import Any, NamedTuple

import numpy as np

from restride._dialects import dialect_named
from restride._dialects.dtypes import DTYPES
from restride._dialects.proxy import Proxy
from restride._dialects.table import Dialect, Trap
from restride._errors import Error, MissingNameError
from restride._frontend.fingerprint import fingerprint
from restride._graph.graph import Graph, value_of
from restride._libraries.numpy import NUMPY
from restride._plan.box import Shape, dense_strides
from restride._plan.layout import Layout
from restride._plan.limits import check_shape

# What a porter writes in place of `torch`.
PREFIXES = {"torch": "torch", "paddle": "paddle", "mindspore": "mindspore.mint", "numpy": "np"}
_BUILTINS = {"list": list, "tuple": tuple, "range": range}


class Tensor(NamedTuple):
    shape: Shape
    dtype: str = "float32"
    strides: Shape | None = None  # of a view
    offset: int = 0
    values: tuple[int, ...] | None = None  # of an index. They repeat to fill the shape

    def array(self) -> np.ndarray[Any, Any]:
        return np.resize(np.array(self.values, DTYPES[self.dtype]), self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)


Sample = Sequence[Any]  # a value for each hole


class Outcome(NamedTuple):
    graph: Graph
    inputs: int  # how many of the graph's buffers are inputs
    result: Any = None
    error: Exception | None = None

    @property
    def traps(self) -> list[Trap]:
        used = [trap for use in self.graph.uses for trap in use.traps]
        return [*used, *getattr(self.error, "traps", ())]

    def limit(self, lang: str = "en") -> str | None:
        reasons = (use.beyond_limits(self.graph, lang) for use in self.graph.uses)
        return next(filter(None, reasons), None)

    def has_result_of(self, other: "Outcome") -> bool:
        if self.error or other.error:
            return False
        if self.graph.buffers == other.graph.buffers and _plain(self.result) == _plain(
            other.result
        ):
            return True  # the same steps, which is usual and quick to see
        return bool(self._origins() == other._origins())

    def _origins(self) -> Any:
        names = {number: str(number) for number in range(self.inputs)}
        return fingerprint(self.graph, _plain(self.result, layouts=False), names)


def _plain(result: Any, layouts: bool = True) -> Any:
    """A list is as good as a tuple, and a count as a tensor is as good as an integer."""
    if value := value_of(result):
        return value.layout if layouts else result
    if isinstance(result, list | tuple):
        return [_plain(item, layouts) for item in result]
    if isinstance(result, np.ndarray) and result.ndim:  # a constant, which needs a closer look
        return object() if layouts else result
    return result.item() if isinstance(result, np.ndarray) else result


class _Module:
    def __init__(self, dialect: Dialect, path: str) -> None:
        self._dialect, self._path = dialect, path

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        path = f"{self._path}.{name}"
        return self._dialect.constant(path, _Module(self._dialect, path))

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if self._path not in self._dialect.apis:
            raise MissingNameError(f"there is no {self._path}")
        return self._dialect.apis[self._path](*args, **kwargs)

    def __repr__(self) -> str:
        return self._path


@functools.lru_cache(4096)
def compiled(code: str) -> CodeType:
    return compile(code, "<call>", "eval")


def run(code: str, sample: Sample, framework: str) -> Outcome:
    """`code` is a template. It holds literals and holes, and none of the user's other code."""
    dialect = dialect_named(framework)
    graph = Graph(NUMPY, functools.partial(Proxy, dialect=dialect))
    names = {
        "__builtins__": _BUILTINS,
        dialect.root: _Module(dialect, dialect.root),
        "torch": _Module(dialect, PREFIXES[framework]),
    }
    inputs = 0
    try:
        names |= {f"v{i}": _traced(value, graph) for i, value in enumerate(sample)}
        inputs = len(graph.buffers)
        return Outcome(graph, inputs, eval(compiled(code), names))
    except (Error, TypeError, ValueError, IndexError, ArithmeticError, SyntaxError) as error:
        return Outcome(graph, inputs, error=error)


def _traced(value: Any, graph: Graph) -> Any:
    if isinstance(value, Tensor):
        if value.values is not None:
            return value.array()
        dtype = DTYPES[value.dtype]
        check_shape(value.shape, dtype.itemsize)
        strides = value.strides or dense_strides(value.shape)
        layout = Layout(value.shape, strides, value.offset, 0, dtype)
        return graph.wrap(graph.add_input(layout, dtype.itemsize))
    if isinstance(value, list | tuple):
        return type(value)([_traced(item, graph) for item in value])
    return value


def tensors_in(value: Any) -> list[Tensor]:
    if isinstance(value, Tensor):
        return [value]
    return (
        [x for item in value for x in tensors_in(item)] if isinstance(value, list | tuple) else []
    )

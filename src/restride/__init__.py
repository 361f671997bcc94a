"""Tensor layout operators, each defined once as an index map."""

import importlib as _importlib
import typing as _typing

from restride import _ops
from restride._backends.cpu.settings import get_threads, release_memory, set_threads
from restride._batching.errors import (
    MissingPartsError,
    NoSpaceError,
    ProducerError,
    SharedMemoryError,
    StateError,
)
from restride._batching.futures import parallel_concat, parallel_concat_async
from restride._dispatch.operators import OPERATORS as _OPERATORS
from restride._errors import (
    ArgumentError,
    ArgumentTypeError,
    AxisError,
    BoundsError,
    Error,
    ExpressionError,
    FontError,
    MissingExtraError,
    OperationError,
    TraceError,
)

if _typing.TYPE_CHECKING:
    from restride._batching.buffer import ConcatBuffer as ConcatBuffer
    from restride._figures import Figure as Figure
    from restride._figures import draw as draw
    from restride._files.convert import Conversion as Conversion
    from restride._files.convert import convert as convert
    from restride._frontend.expressions import evaluate as evaluate
    from restride._frontend.fuse import fuse as fuse
    from restride._ops import *  # type: ignore[assignment]  # noqa: F403
    from restride._port.compare import Comparison as Comparison
    from restride._port.compare import compare as compare
    from restride._port.translate import Translation as Translation
    from restride._port.translate import translate as translate

__version__ = "0.1.0"

# Loaded on first use, which keeps `import restride` short.
_LAZY = {
    "fuse": "_frontend.fuse",
    "evaluate": "_frontend.expressions",
    "ConcatBuffer": "_batching.buffer",
    "convert": "_files.convert",
    "Conversion": "_files.convert",
    "draw": "_figures",
    "Figure": "_figures",
    "compare": "_port.compare",
    "Comparison": "_port.compare",
    "translate": "_port.translate",
    "Translation": "_port.translate",
}
__all__ = ["parallel_concat", "parallel_concat_async"]
__all__ += ["ArgumentError", "ArgumentTypeError", "AxisError", "BoundsError", "Error"]
__all__ += ["ExpressionError", "FontError", "MissingExtraError", "OperationError", "TraceError"]
__all__ += ["MissingPartsError", "NoSpaceError", "ProducerError", "SharedMemoryError", "StateError"]
__all__ += ["get_threads", "release_memory", "set_threads"]
# `parallel_concat` is here already, in a form that takes futures too.
globals().update({name: getattr(_ops, name) for name in _OPERATORS if name not in __all__})
__all__ += [name for name in [*_OPERATORS, *_LAZY] if name not in __all__]


def __getattr__(name: str) -> _typing.Any:
    if name == "dialects":
        return _importlib.import_module(f"{__name__}.dialects")
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(_importlib.import_module(f"{__name__}.{_LAZY[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted([*__all__, "dialects"])

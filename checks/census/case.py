"""One row of the census: a function that someone else wrote, and how to call it."""

import copy
import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, field

import torch

from checks.census.contents import nbytes
from checks.census.data import MIB, SMALL, Data


@dataclass
class New:
    """A callable that depends on the seed or the size, as a module with weights does."""

    build: Callable


@dataclass
class Case:
    source: Callable | New
    arguments: Callable
    keywords: dict = field(default_factory=dict)
    layout_only: bool = False

    def function(self, data):
        """A callable that shares no state with any other from this case."""
        if not isinstance(self.source, New):
            return copy.deepcopy(self.source)
        torch.manual_seed(data.generator.initial_seed())  # weights come from the global generator
        return self.source.build(data)

    def data(self, seed, size, grad=False):
        """What gives a result of about `size` bytes."""
        return Data(seed, size if size <= SMALL else size / self._growth, grad)

    @functools.cached_property
    def _growth(self):
        data = Data(0, 8 * MIB)
        result = self.function(data)(*self.arguments(data), **self.keywords)
        growth = nbytes(result) / data.size
        return 1 if 0.8 < growth < 1.25 else growth  # near 1, it is only the rounding of a batch

    @functools.cached_property
    def name(self):
        function = self.function(Data(0, SMALL))
        if inspect.ismethod(function):
            return f"{_path(type(function.__self__))}.{function.__name__}"
        return _path(function if hasattr(function, "__name__") else type(function))


def _path(named):
    """The import path, less the parts that tell a reader nothing."""
    dull = ("_", "modeling_", "image_processing_")
    parts = [part for part in named.__module__.split(".") if not part.startswith(dull)]
    return ".".join([*parts, named.__name__])


def layout(source, arguments, **keywords):
    """A function that only moves, repeats, drops or pads elements, or makes views."""
    return Case(source, arguments, keywords, layout_only=True)


def mixed(source, arguments, **keywords):
    """A function that also computes or converts values."""
    return Case(source, arguments, keywords)

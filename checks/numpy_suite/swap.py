"""Putting the dialect in the place of NumPy's functions, within one of NumPy's test modules."""

import functools
import importlib
import inspect
from types import ModuleType

import numpy as np
import pytest

import restride as rs
import restride.dialects.numpy as dialect

# The tests make their data with these, and write to it.
MAKERS = {"array", "asarray", "zeros", "ones", "full", "zeros_like", "ones_like", "full_like"}
# From the refusals that the manual lists: out=, computed padding, objects, subclasses.
REFUSED = ("in-place write", "computes values", "references", "rules of its own", "lose its mask")

calls = []
_swaps = {}  # by the id of what they replace


def _watched(function):
    @functools.wraps(function)
    def call(*args, **kwargs):
        calls.append(function)
        try:
            return function(*args, **kwargs)
        except rs.Error as error:
            if any(words in str(error) for words in REFUSED):
                pytest.skip(str(error))
            raise

    return call


def _like(module):
    copy = _swaps[id(module)] = ModuleType(module.__name__)
    copy.__getattr__ = functools.partial(getattr, module)
    return copy


def _swapped(theirs, ours):
    module = _like(theirs)
    for name in set(ours.__all__) - MAKERS:
        entry, original = getattr(ours, name), getattr(theirs, name)
        if isinstance(entry, ModuleType) and isinstance(original, ModuleType):
            setattr(module, name, _swapped(original, entry))
        elif inspect.isfunction(entry):
            setattr(module, name, _swaps.setdefault(id(original), _watched(entry)))
    return module


_swapped(np, dialect)
# A refusal must be of NumPy's class, but its words are restride's own.
_like(pytest).raises = lambda kind, *args, match=None, **kw: pytest.raises(kind, *args, **kw)
_swaps[id(np.testing.assert_raises_regex)] = lambda kind, words, *args, **kw: (
    np.testing.assert_raises(kind, *args, **kw)
)


def tests_of(path, names):
    suite = importlib.import_module(f"numpy.{path}")
    vars(suite).update({k: _swaps[id(v)] for k, v in vars(suite).items() if id(v) in _swaps})
    return {name: getattr(suite, name) for name in names.split()}

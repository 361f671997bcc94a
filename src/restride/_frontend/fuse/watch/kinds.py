"""The kinds of object whose behaviour is known. An object of any other kind may do anything."""

import collections
import contextlib
import itertools
import random
import types
from enum import IntEnum
from typing import Any

import numpy as np

from restride._frontend.fuse.watch.by_identity import by_identity


class Kind(IntEnum):
    VALUE = 0  # holds no array
    HOLDER = 1  # a built-in that holds other objects, and does not look into them to give them out
    OBJECT = 2  # all that it does is Python code, which can be followed
    OTHER = 3


_DTYPES = [getattr(np.dtypes, name) for name in np.dtypes.__all__ if name.endswith("DType")]
_NUMPY_VALUES = {*np.sctypeDict.values(), *_DTYPES}
# The core reads these two sets, by exact type. Each array library adds its own.
VALUES: set[type] = {
    type(None), type(...), type(NotImplemented), bool, int, float, complex, str, bytes, range, type,
    *_NUMPY_VALUES - {np.void, np.object_},
}  # fmt: skip
_SAMPLES: list[Any] = [(), [], {}, set(), "a", "é", range(0), collections.OrderedDict()]
_SAMPLES += [view for d in _SAMPLES[2::5] for view in (d.keys(), d.values(), d.items())]
HOLDERS: set[type] = VALUES | {
    *map(type, _SAMPLES), *[type(iter(sample)) for sample in _SAMPLES], type(reversed([])),
    frozenset, slice, super, collections.defaultdict, types.MappingProxyType, types.SimpleNamespace,
    types.ModuleType, types.FunctionType, types.MethodType, types.BuiltinFunctionType,
    types.GeneratorType, types.CellType, type(np.empty(0).flags), type(np.flip), np.ufunc,
    *random.Random.__bases__,
}  # fmt: skip
# Iterators that only pass on what other iterators give them.
RELAYS: set[type] = {
    zip, enumerate, reversed, map, type(iter(np.empty(0))), itertools.chain, itertools.islice,
    itertools.product, itertools.repeat, itertools.pairwise, itertools.zip_longest,
}  # fmt: skip
_WRITTEN_IN_C = (
    types.WrapperDescriptorType,
    types.MethodDescriptorType,
    types.ClassMethodDescriptorType,
    types.GetSetDescriptorType,
)


@by_identity
def kind_of(cls: type) -> Kind:
    with contextlib.suppress(TypeError):  # a metaclass may have no hash
        if cls in HOLDERS:
            return Kind.VALUE if cls in VALUES else Kind.HOLDER
    return Kind.OBJECT if all(map(_adds_only_python, cls.__mro__)) else Kind.OTHER


def _adds_only_python(cls: type) -> bool:
    if cls is object or (type(cls) is type and cls in HOLDERS):
        return True
    return not any(
        # A method of another class may be put here too, as Enum does with int's.
        (isinstance(member, _WRITTEN_IN_C) and member.__objclass__ is cls)
        for name, member in vars(cls).items()
        if name not in ("__dict__", "__weakref__")
    )


def add_values(*kinds: type) -> None:
    VALUES.update(kinds)
    HOLDERS.update(kinds)

"""One adapter for each array library."""

from typing import Any

import numpy as np

from restride._arrays.library import Library
from restride._arrays.numpy import NUMPY
from restride._errors import ArgumentTypeError


def find_library(x: object) -> Library | None:
    return NUMPY if isinstance(x, np.ndarray | np.generic) else None


def library_of(arrays: Any) -> Library:
    """The one library that all the arrays belong to."""
    libraries = {}
    for x in arrays:
        if type(x) not in libraries:
            library = libraries[type(x)] = find_library(x)
            if library is None:
                raise ArgumentTypeError(f"expected an array, not {type(x).__name__}")
    found = {library.name: library for library in libraries.values() if library}
    if len(found) > 1:
        raise ArgumentTypeError(f"the arrays come from different libraries: {' and '.join(found)}")
    return next(iter(found.values()), NUMPY)

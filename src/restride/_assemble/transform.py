"""A layout function that runs in the same pass as each put."""

import functools
import os
import pickle
from collections.abc import Callable, Hashable
from types import FunctionType
from typing import Any

from restride._arrays.numpy import NUMPY
from restride._assemble.parts import Part, check_host, plain_part
from restride._cache import Cache
from restride._errors import ArgumentTypeError
from restride._fuse import Fused, fuse
from restride._fuse.arguments import Arguments

# A program makes a buffer for each batch, and a worker unpickles one for each task. Neither should
# trace again.
_fused: Cache[Fused[Any]] = Cache(64)  # counted in functions


class Transform:
    def __init__(self, function: Callable[[Any], Any]) -> None:
        self._function: Callable[[Any], Any] | None = function
        self._pickled = b""
        self._name = os.urandom(16)
        self._fused: Fused[Any] | None = None

    def part(self, x: Any) -> Part:
        """Traces once, so that what is checked is what runs, even if the function is random."""
        call = Arguments((x,), {})
        if not call.arrays:
            raise ArgumentTypeError(f"expected an array, not {type(x).__name__}")
        program = self._load()._program(call)
        if not program.is_single:
            raise ArgumentTypeError("transform must return one array")
        library, runner, arrays = program.library, program.runner, program.inputs(call.arrays)
        check_host(library, arrays)
        shape, dtype = runner.schedule.results[0]
        if runner.only:
            return Part(
                shape, dtype, functools.partial(runner.only.run, inputs=library.hosts(arrays))
            )
        if library is NUMPY:
            return Part(shape, dtype, functools.partial(program.run, call.arrays))
        return plain_part(program.run(call.arrays))  # other libraries cast in their own memory

    def __getstate__(self) -> dict[str, Any]:
        # Loaded at the first put: an error while a pool unpickles a task would break the pool.
        try:
            pickled = self._pickled or pickle.dumps(self._function)
        except (pickle.PicklingError, AttributeError, TypeError) as error:
            raise ArgumentTypeError(
                "ConcatBuffer: transform goes to other processes by pickle, so define it at the "
                f"top level of a module ({error})"
            ) from error
        return {**vars(self), "_function": None, "_fused": None, "_pickled": pickled}

    def _load(self) -> Fused[Any]:
        if self._fused is None:
            function: Any = pickle.loads(self._pickled) if self._pickled else self._function
            # A function unpickles as itself, but a partial or an instance as a new object.
            same = not self._pickled or isinstance(function, FunctionType)
            key: Hashable = id(function) if same else (self._name, self._pickled)
            if (found := _fused.get(key)) is None:
                found = function if isinstance(function, Fused) else fuse(function)
                _fused.put(key, found, 1)  # which keeps the function, and so its id, alive
            self._fused = found
        return self._fused

"""The C++ core. It moves bytes and computes on them, and knows no operator or framework."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

from numpy import dtype, ndarray

_Loops = Sequence[tuple[int, int, int]]
_Array = ndarray[Any, Any]

class Program:
    """Boxes prepared to run. Source offsets count `units[source]` bytes, the others `itemsize`."""

    def __init__(
        self,
        boxes: Sequence[tuple[Any, int, int, _Loops]],
        units: Sequence[int],
        itemsize: int,
        nbytes: int,
        isa: str,
        stream: bool,
        intel: bool,
        /,
    ) -> None: ...
    def run(self, out: _Array, inputs: Sequence[_Array], /) -> None: ...

# Its source, width in bytes and type; then the operand that indexes it or -1, that axis's length
# and its step.
_Operand = tuple[int, int, int, int, int, int]
_Instruction = tuple[int, int, Sequence[int]]  # as `_plan.formula.for_core` gives them
_Axis = tuple[int, int, Sequence[int]]  # count, output step, and the step of each operand

class Computation:
    """Computed boxes prepared to run. Each has operands, instructions, an output offset, an offset
    for each operand, and axes. Offsets count as a `Program`'s do."""

    def __init__(
        self,
        boxes: Sequence[
            tuple[Sequence[_Operand], Sequence[_Instruction], int, Sequence[int], Sequence[_Axis]]
        ],
        units: Sequence[int],
        itemsize: int,
        output_bytes: int,
        isa: str,
        stream: bool,
        intel: bool,
        /,
    ) -> None: ...

def compute(
    out: _Array | None,
    nbytes: int,
    parts: Sequence[tuple[Computation, int, Sequence[_Array | bytes]]],
    /,
) -> int:
    """Runs computations that together fill `out`, each from a byte offset and on its own inputs.

    Bit 0 of the result says that a value overflowed or was divided by zero. Bit 1 says that it met
    a value on which libraries differ. With no `out`, it only finds these out.
    """

def gather(
    out: _Array,
    source: _Array,
    indices: _Array,
    offset: int,
    outer: _Loops,
    axis: tuple[int, int],
    inner: _Loops,
    unit: int,
    itemsize: int,
    isa: str,
    stream: bool,
    /,
) -> None:
    """Copies `inner` for each index along `axis` (length, step), at each position of `outer`."""

def empty(shape: tuple[int, ...], dtype: dtype[Any], aligned: bool, /) -> _Array:
    """A new array. Large ones come from the pool; they and `aligned` ones start a cache line."""

def reserve(
    shape: tuple[int, ...], strides: tuple[int, ...], dtype: dtype[Any], pooled: bool, /
) -> _Array:
    """A new dense array that may never be written. Until `report_filled` it is only addresses,
    so tracemalloc does not count it."""

def report_filled(array: _Array, /) -> None: ...
def address(array: _Array, /) -> int: ...
def view(
    array: _Array, offset: int, shape: tuple[int, ...], strides: tuple[int, ...], writable: bool, /
) -> _Array:
    """A view, in bytes, checked to lie within `array`."""

def borrow(
    owner: object,
    address: int,
    shape: tuple[int, ...],
    strides: tuple[int, ...],
    dtype: dtype[Any],
    /,
) -> _Array:
    """Another library's memory, which `owner` keeps alive. Strides count elements."""

def call_key(
    name: Hashable,
    arrays: tuple[Any, ...],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    other: Callable[[Any], Hashable],
    /,
) -> tuple[Hashable, ...] | None:
    """As `freeze`, for a whole call on plain NumPy arrays of one dtype; None for other arrays."""

def writes_directly(out: _Array, inputs: Sequence[_Array], /) -> bool:
    """Whether `out` is writable, C-contiguous and clear of every input."""

def freeze(value: object, other: Callable[[Any], Hashable], /) -> tuple[Hashable, ...]:
    """A key that tells types and bits apart; `other` stands in for what is not plain data."""

def in_order(records: Sequence[Any], /) -> list[Any]:
    """`fuse`'s records and all that they read, each after what it reads."""

def flatten(
    records: Sequence[Any], hosts: list[Any], merges: bool, ends: type | None, /
) -> tuple[tuple[Any, ...], tuple[int, ...]]:
    """The nodes and outputs that `steps.plan` takes. It appends each input's bytes to `hosts`.

    With `merges`, reads that overlap are one input. A record whose step is of type `ends` is not
    looked into: its node has None for a step, and reads an input whose host is that record.
    """

class Answer:
    """Gives one value, however it is asked: so an instruction's result is set before it runs."""

    def __init__(self, value: object, /) -> None: ...

CAN_WATCH: bool  # whether `watch` knows this version of Python

def watch(supervisor: object, function: Callable[..., Any], args: tuple[Any, ...], /) -> Any:
    """Calls `function`, and shows its instructions to a `Supervisor`."""

def stop_watching() -> None:
    """Lets the rest of this thread's watched call run unwatched."""

def instruction_sets() -> list[str]: ...
def is_intel() -> bool: ...
def set_threads(count: int, /) -> None: ...
def get_threads() -> int: ...
def set_pool_limit(nbytes: int, /) -> None: ...
def pool_bytes() -> int: ...
def clear_pool() -> None: ...

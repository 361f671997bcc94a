"""What restride needs from a framework that is building a graph."""

from abc import abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from restride._backends.interface import Executable, Host, Library, Spec, dense_spec
from restride._errors import ArgumentError, ArgumentTypeError
from restride._graph.stages import Schedule
from restride._libraries.symbolic import terms
from restride._libraries.symbolic.lowering import lower_schedule
from restride._libraries.symbolic.terms import Term
from restride._plan.box import Shape
from restride._plan.sizes import value_at


class Unknown(NamedTuple):
    """A length that may differ from one run of the graph to the next."""

    value: Any  # the framework's own integer, which can be added and multiplied
    example: int | None
    key: Hashable  # equal for those that the framework knows to be equal


class Symbolic(Library):
    """Each `Term` names a method of this class. Lengths reach it as the framework's integers."""

    in_core = has_views = False
    symbolic = True
    real: Library  # the adapter for the same framework's ordinary arrays

    def absorbs(self, other: Library) -> bool:
        return other.name == self.name and not other.symbolic

    def promote(self, dtypes: Sequence[np.dtype[Any]]) -> np.dtype[Any]:
        return self.real.promote(dtypes)

    @abstractmethod
    def dtype_of(self, x: Any) -> np.dtype[Any]:
        """Refuses an array that is not a dense one."""

    @abstractmethod
    def lengths(self, x: Any) -> Sequence[int | Unknown]: ...

    def strides(self, x: Any, shape: Shape) -> Shape | None:
        """In elements, where they can be seen, given that `x` has `shape`."""
        return None

    def as_length(self, value: Any, lengths: Mapping[Hashable, Any]) -> Any:
        """An argument as an `Unknown`, or in terms of the inputs' `lengths`; None if it is none."""
        return None

    def needs_gradient(self, x: Any) -> bool:
        return True

    @property
    def has_windows(self) -> bool:
        """Whether `unfold` and `diagonal` may be used."""
        return False

    def require(self, truths: Sequence[Any], arrays: list[Any], message: str) -> list[Any]:
        """The arrays, to be used only in runs in which all `truths` about `Unknown`s hold."""
        raise NotImplementedError

    def describe(self, x: Any) -> Spec:
        dtype = self.dtype_of(x)
        shape = [n.example if isinstance(n, Unknown) else n for n in self.lengths(x)]
        if None in shape:
            raise ArgumentTypeError("the length of every axis must be known here")
        return dense_spec(tuple(shape), dtype)  # type: ignore[arg-type]

    def hosts(self, arrays: Sequence[Any]) -> Sequence[Host]:
        raise ArgumentTypeError(
            "an argument is a symbolic tensor, whose values are not known while the graph is "
            "built; give Python numbers"
        )

    def wrap(self, host: Host, like: Sequence[Any]) -> Any:
        return self.real.wrap(host, ())

    def compile(self, schedule: Schedule, chunks: Any) -> Executable:
        if chunks is not None:
            raise ArgumentError(f"chunks= applies to Dask arrays, not to those of {self}")

        def execute(arrays: Sequence[Any], outs: Sequence[Any] | None) -> Sequence[Any]:
            specs = enumerate(map(self.describe, arrays))
            inputs = [terms.given(i, shape, dtype) for i, (shape, _, dtype) in specs]
            # The schedule is for these lengths only.
            lengths = [n for x in arrays for n in self.lengths(x) if isinstance(n, Unknown)]
            if truths := [n.value == n.example for n in lengths]:
                arrays = self.require(truths, list(arrays), "a shape has changed")
            build = self.builder(dict(enumerate(arrays)), ())
            results = list(map(build, lower_schedule(schedule, inputs, self.has_windows)))
            return results if outs is None else list(map(self.write, outs, results))

        return execute

    def builder(self, inputs: Mapping[int, Any], symbols: Sequence[Any]) -> Callable[[Any], Any]:
        """Turns terms and sizes into the framework's values, each of them once."""
        built: dict[Term, Any] = {}
        sizes: dict[Any, Any] = {}
        like = next(iter(inputs.values()), None)

        def build(item: Any) -> Any:
            if type(item) is tuple:
                return tuple(map(build, item))
            if not isinstance(item, Term):
                key = frozenset(item.terms.items()) if hasattr(item, "terms") else None
                if key and key not in sizes:
                    sizes[key] = value_at(item, symbols)
                return sizes[key] if key else item
            pending = [item]  # not by recursion: a chain of terms can be long
            while pending:
                term = pending[-1]
                if term in built:
                    pending.pop()
                elif waiting := [x for x in term.operands if x not in built]:
                    pending += reversed(waiting)
                elif term.name == "given":
                    built[term] = inputs[term.arguments[0]]
                else:
                    operands = [built[x] for x in term.operands] or [like]
                    operands = [operands] if term.name == "concat" else operands
                    built[term] = getattr(self, term.name)(*operands, *build(term.arguments))
            return built[item]

        return build

    def write(self, out: Any, result: Any) -> Any:
        """Finishes a call that was given `out`."""
        return self.target(out)

    @abstractmethod
    def reshape(self, x: Any, shape: Shape) -> Any: ...
    @abstractmethod
    def permute(self, x: Any, axes: Shape) -> Any: ...
    @abstractmethod
    def narrow(self, x: Any, axis: int, start: int, count: int, step: int) -> Any: ...
    @abstractmethod
    def flip(self, x: Any, axes: Shape) -> Any: ...
    @abstractmethod
    def expand(self, x: Any, shape: Shape) -> Any: ...
    @abstractmethod
    def concat(self, xs: Sequence[Any], axis: int) -> Any: ...
    @abstractmethod
    def split(self, x: Any, axis: int, sizes: Shape) -> Sequence[Any]: ...
    @abstractmethod
    def gather(self, x: Any, indices: Any, axis: int) -> Any: ...
    @abstractmethod
    def from_start(self, indices: Any, length: int) -> Any:
        """Negative indices count from the end. One outside the axis must stay outside it."""

    @abstractmethod
    def constant(self, like: Any, indices: Host) -> Any: ...
    @abstractmethod
    def full(self, like: Any, shape: Shape, value: Host) -> Any: ...

    def piece(self, pieces: Sequence[Any], i: int) -> Any:
        return pieces[i]

    def copy(self, x: Any) -> Any:
        """By default it does nothing, which suits immutable arrays."""
        return x

    def dense(self, x: Any) -> Any:
        return x

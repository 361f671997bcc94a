"""The checks that read data. They run before the first byte of an output is written."""

import math
from collections.abc import Mapping, Sequence
from contextlib import ExitStack

from restride._files.convert.moves import Move, Tensor, show
from restride._files.convert.recipe import RecipeError
from restride._files.flat import FlatFile
from restride._files.pipeline import Context, Pipeline, Progress, carried
from restride._files.store import Member, Result, Stored

_PIECE = 4 << 20


class Checker:
    def __init__(self, tensors: Mapping[str, Sequence[Member]], context: Context) -> None:
        self._tensors = tensors
        self._context = context._replace(progress=Progress(), force=True)

    def check_copies(self, move: Move) -> None:
        """Only one of the tensors that should be equal is read, so a difference would be lost."""
        for copy, source in move.copies.items():
            with ExitStack() as stack:
                if not self._equal(self._result(copy), self._result(source), stack):
                    raise RecipeError(
                        f"it differs between ranks {source.rank} and {copy.rank}"
                        f"{f' (in {copy.name})' * (len(move.sources) > 1)}, and no rule merges them"
                    )

    def check_round_trip(self, move: Move) -> None:
        """A reversed move skips padding and repeats. Converting again must give them back."""
        forward = move.undoes
        assert forward is not None and forward.program is not None and move.program is not None
        given = {label: self._member(tensor) for label, tensor in move.sources.items()}
        with ExitStack() as stack:
            results = Pipeline(move.program, given, self._context).results(list(forward.sources))
            old = {result.name: self._written(result, stack) for result in results}
            again = Pipeline(forward.program, old, self._context).results(list(move.sources))
            for result, tensor in zip(again, move.sources.values(), strict=True):
                if not self._equal(result, self._result(tensor), stack):
                    raise RecipeError(
                        "reversing would lose data: "
                        f"{show(tensor, len(self._tensors[tensor.name]))}"
                        " is no longer what the rule would make, since a copy, padding or a "
                        "widened value has changed; --force reverses it all the same"
                    )

    def _member(self, tensor: Tensor) -> Member:
        return self._tensors[tensor.name][tensor.rank]

    def _result(self, tensor: Tensor) -> Result:
        return carried(tensor.name, self._member(tensor), self._context)

    def _written(self, result: Result, stack: ExitStack) -> Member:
        """In a scratch file, which lasts as long as the stack."""
        nbytes, scratch = math.prod(result.shape) * result.dtype.itemsize, self._context.scratch
        path = scratch.file(nbytes)
        stack.callback(scratch.discard, path)
        dtype = result.dtype if result.dtype.isnative else result.dtype.newbyteorder("=")
        store = FlatFile(path, 0, result.shape, dtype)
        result.fill(store)
        return Member(result.shape, dtype, lambda _: store, stored=Stored(path, 0, nbytes))

    def _equal(self, a: Result, b: Result, stack: ExitStack) -> bool:
        """Bit for bit, so that NaN equals itself."""
        if (a.shape, a.dtype.name) != (b.shape, b.dtype.name):
            return False
        first, second = (x.stored or self._written(x, stack).stored for x in (a, b))
        assert first is not None and second is not None
        with first.path.open("rb") as one, second.path.open("rb") as other:
            one.seek(first.start)
            other.seek(second.start)
            counts = [min(_PIECE, first.nbytes - at) for at in range(0, first.nbytes, _PIECE)]
            return first.nbytes == second.nbytes and all(
                one.read(n) == other.read(n) for n in counts
            )

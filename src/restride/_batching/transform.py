"""A layout function that runs in the same pass as each put."""

import functools
import pickle
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from restride._batching.parts import Part, check_host, plain_part
from restride._errors import ArgumentTypeError
from restride._frontend.fuse import Fused
from restride._frontend.fuse.endings import Ending
from restride._frontend.fuse.late.arrays import Declined
from restride._frontend.fuse.late.ledger import LateLedger
from restride._frontend.fuse.results import is_array
from restride._frontend.fuse.stand_ins import StandInLedger
from restride._libraries import library_of


class _AsPart(Ending):
    """Leaves the function's last copy for the put, which makes it straight in the buffer."""

    def plain(self, box: list[Any]) -> Part:
        return plain_part(_one_array(box[0]))

    def late(self, box: list[Any], ledger: LateLedger) -> Callable[[], Part]:
        x = _one_array(box[0])
        if ledger.is_pending(x):
            check_host(library_of([x]), [x])
            with suppress(Declined):
                record = ledger.record_of(x)
                write = functools.partial(ledger.run, [record])
                part = Part(tuple(x.shape), record.step.dtype, lambda out: write([out]))
                return lambda: part
        return lambda: plain_part(x)

    def with_stand_ins(self, box: list[Any], ledger: StandInLedger) -> Part:
        return plain_part(_one_array(super().with_stand_ins(box, ledger)))


def _one_array(result: Any) -> Any:
    if not is_array(result):
        raise ArgumentTypeError("transform must return one array")
    return result


class Transform:
    def __init__(self, function: Callable[[Any], Any]) -> None:
        self._function: Callable[[Any], Any] | None = function
        self._pickled = b""
        self._fused: Fused[Any] | None = None

    def part(self, x: Any) -> Part:
        if not is_array(x):
            raise ArgumentTypeError(f"expected an array, not {type(x).__name__}")
        part: Part = self._load().end_with(_AsPart, (x,), {})
        return part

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
            is_fused = isinstance(function, Fused)
            self._fused = function if is_fused else Fused(function, False, None, None)
        return self._fused

"""What becomes of a fused function's result: it is made new, left as it is, or put in `out`."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from restride._backends.targets import check_targets
from restride._errors import ArgumentError, Error, TraceError, add_context
from restride._frontend.fuse.fresh import Renewal
from restride._frontend.fuse.late.arrays import Declined
from restride._frontend.fuse.late.ledger import LateLedger
from restride._frontend.fuse.pacing import Limits, Pace
from restride._frontend.fuse.results import arrays_in, exchanged, matched
from restride._frontend.fuse.stand_ins import StandInLedger
from restride._frontend.fuse.watch.supervisor import asks_order
from restride._libraries import is_symbolic, library_of, shapes_of
from restride._libraries.numpy import NUMPY
from restride._ops import copy


@dataclass(slots=True)
class Ending:
    """New C-contiguous arrays, or with `views` the function's own. Each method takes a box that
    holds the only reference to the result."""

    name: str
    views: bool
    backend: str | None
    chunks: Any
    asked_order: bool  # as far as the function's own code shows
    arguments: Any
    pace: Pace | None = None

    def traced(self, result: Any) -> Any:
        return result

    def plain(self, box: list[Any]) -> Any:
        return box[0] if self.views else exchanged(box, Renewal(self.asked))

    def late(self, box: list[Any], ledger: LateLedger) -> Callable[[], Any]:
        """What gives the result, once the ledger has made its copies."""
        result = box[0] if self.views else exchanged(box, Renewal(self.asked, ledger))
        return lambda: result

    def with_stand_ins(self, box: list[Any], ledger: StandInLedger) -> Any:
        insists = self.backend is not None or self.chunks is not None
        chosen = [x for x in arrays_in(box) if ledger.holds(x) or (insists and ledger.takes(x))]
        keeps_order = ledger.has_strides and self.asked()
        with self.explaining():
            new = map(ledger.real, chosen) if keeps_order else ledger.run(chosen, self.chunks, None)
        made, held, renewal = iter(new), set(map(id, chosen)), Renewal(self.asked)

        def exchange(x: Any, alone: bool) -> Any:
            if id(x) in held:
                return renewal(next(made), False) if keeps_order else next(made)
            return x if self.views else renewal(x, alone)

        return exchanged(box, exchange)

    def asked(self) -> bool:
        """Whether the function asked for a memory order other than C's."""
        args, kwargs = self.arguments
        seen = self.pace is not None and self.pace.asked_order
        return self.asked_order or seen or asks_order([*args, *kwargs.values()])

    def explained(self, error: Error, arrays: Sequence[Any]) -> Error:
        if "_fact" not in vars(error):
            add_context(error, f"fuse({self.name})", shapes_of(arrays))
        return error

    @contextmanager
    def explaining(self) -> Iterator[None]:
        try:
            yield
        except Error as error:
            self.explained(error, arrays_in(self.arguments))
            raise


@dataclass(slots=True)
class IntoOut(Ending):
    out: Any = None

    def traced(self, result: Any) -> Any:
        raise TraceError("out= is an in-place write, which cannot be traced")

    def plain(self, box: list[Any]) -> Any:
        return self.late(box, LateLedger(Limits(None)))()

    def late(self, box: list[Any], ledger: LateLedger) -> Callable[[], Any]:
        with self.explaining():
            arrays, outs = matched(box[0], self.out)
            libraries = [library_of([x]) for x in arrays]
            if any(library.tracks([x]) for library, x in zip(libraries, arrays, strict=True)):
                raise ArgumentError("out= cannot carry gradients, and the result needs them")
            try:
                records = list(map(ledger.record_of, arrays))
            except Declined:
                return partial(self._copy_each, [*map(Renewal(bool, ledger).real, arrays)], outs)
            results = [(tuple(x.shape), r.step.dtype) for x, r in zip(arrays, records, strict=True)]
            targets = _checked(libraries, outs, results)

        def finish() -> Any:
            if records:
                ledger.run(records, targets)
            for library, out in zip(libraries, outs, strict=True):
                library.mark_written(out)
            return self.out

        return finish

    def with_stand_ins(self, box: list[Any], ledger: StandInLedger) -> Any:
        with self.explaining():
            arrays, outs = matched(box[0], self.out)
            ledger.run(arrays, self.chunks, outs)
        return self.out

    def _copy_each(self, arrays: list[Any], outs: list[Any]) -> Any:
        """For what no record can hold: an empty array, a subclass, another library's."""
        with self.explaining():
            if len(arrays) > 1 and not any(map(is_symbolic, arrays)):
                arrays = list(map(copy, arrays))  # one target may overlap another's source
                libraries = [library_of([x]) for x in arrays]
                if all(library.in_core for library in libraries):
                    specs = [lib.describe(x) for lib, x in zip(libraries, arrays, strict=True)]
                    _checked(libraries, outs, [(shape, dtype) for shape, _, dtype in specs])
            for x, out in zip(arrays, outs, strict=True):
                copy(x, out=out)
        return self.out


def _checked(libraries: Sequence[Any], outs: Sequence[Any], results: Sequence[Any]) -> Any:
    hosts = [library.target(out) for library, out in zip(libraries, outs, strict=True)]
    return check_targets(NUMPY, hosts, results)

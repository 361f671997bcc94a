"""Translating one call: finding code for it, and the conditions under which that code holds."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from restride._dialects.table import Trap
from restride._dispatch.arrays import is_array
from restride._errors import TraceError
from restride._frontend.expressions import Expression
from restride._graph.graph import Input, value_of
from restride._port.translate.decompose import rules_for
from restride._port.translate.facts import (
    TENSOR,
    TENSORS,
    Free,
    Lengths,
    ValueFact,
    any_item,
    of_items,
    of_kind,
)
from restride._port.translate.lengths import lengths_after
from restride._port.translate.meanings import FOR_IMAGES, read_arguments
from restride._port.translate.notes import Failure, conditions, trap_notes
from restride._port.translate.render import inlined
from restride._port.translate.running import fault_of, specs_in
from restride._port.translate.samples import Case, is_exact
from restride._port.translate.sites import (
    DEVICES,
    OPERANDS,
    TABLES,
    Hole,
    Interpretation,
    LayoutCall,
    filled,
)
from restride._port.translate.steps import TraceWriter, outline
from restride._port.translate.symbols import Indices, Spread, Symbol, UnwritableError
from restride._port.translate.writer import MayRefuse, Target, Writer
from restride._support.pytree import leaves

# The odd cases that the code is written for. Each attempt gives up one more.
_ATTEMPTS = (("scalar", "negative", "zero"), ("negative", "zero"), ("zero",), ())


class CallDraft(NamedTuple):
    """Its code and its notes name the holes."""

    code: str
    fact: ValueFact  # of the result
    notes: tuple[str, ...]
    step: str = ""


class _Written(NamedTuple):
    code: str
    known: Lengths | None
    failures: list[Failure]  # among the cases that it was written for
    avoided: list[tuple[str, Trap]]


class Drafter:
    """For one interpretation of a site, whose cases are given."""

    def __init__(
        self, site: LayoutCall, reading: Interpretation, cases: Sequence[Case], target: Target
    ) -> None:
        self.site, self.reading, self.cases, self.target = site, reading, cases, target
        self.step = reading.meaning.step if reading.meaning else ""
        self.is_exact = is_exact(site, reading.roles)
        # Every sample is in C order, so they say nothing about other strides.
        self._reads_strides = any(case.run.graph.reads_strides for case in cases)
        self._lowest_rank = min(max(case.ranks, default=0) for case in cases)
        self.unranked = [
            name
            for name, role in reading.roles.items()
            if role in OPERANDS and self._known(name) is None
        ]

    def _known(self, name: str) -> Lengths | None:
        fact = self.site.facts[name]
        return any_item(fact).shape if fact.items else fact.shape

    def _is_high(self, case: Case) -> bool:
        """Whether it has more axes than a real input is likely to have."""
        return bool(self.unranked) and max(case.ranks) > max(4, self._lowest_rank + 1)

    def draft(self) -> CallDraft:
        results = leaves(self.cases[0].run.result)
        if results and not any(map(is_array, results)):
            raise TraceError(f"the result of {self.site.api.path} is not an array")
        if self._reads_strides and any(fact.is_strided for fact in self.site.facts.values()):
            raise UnwritableError("it depends on how its input lies in memory")
        reasons = []
        for rank, cases, is_lenient in self._attempts():
            try:
                draft = self._finish(self._write(cases, rank, is_lenient), cases, rank)
            except UnwritableError as reason:
                reasons.append(reason)
                continue
            return self._plainer(draft) if rank is None and self.step in FOR_IMAGES else draft
        raise reasons[-1]

    def _plainer(self, draft: CallDraft) -> CallDraft:
        """The target's own operator for a batch of images is better than a long composition for
        any rank, provided that it refuses the other ranks."""
        images = [case for case in self.cases if case.ranks == {4} and not case.oddity]
        if self.unranked and images:
            with suppress(UnwritableError):
                other = self._finish(self._write(images, 4, False), images, 4)
                return other if 2 * len(other.code) < len(draft.code) else draft
        return draft

    def _attempts(self) -> Iterator[tuple[int | None, list[Case], bool]]:
        """The rank that is assumed, the cases to write for, and whether some may be refused."""
        usual = [case for case in self.cases if not case.oddity]
        ranks: list[int | None] = [None]
        if self.unranked:
            taken = {rank for case in usual for rank in case.ranks}
            is_for_images = self.step in FOR_IMAGES or "pad" in self.step or not self.step
            if len(taken) == 1 or (4 in taken and (len(taken) == 2 or is_for_images)):
                ranks.append(4 if 4 in taken else min(taken))
            # Samples of one rank say nothing about the others, unless the arguments fix the rank.
            if len(taken) == 1 and self.step not in ("permute_dims", "pad", "tile", "rearrange"):
                del ranks[0]
        for is_lenient in (False, True)[: 1 + (not self.is_exact)]:
            for rank in ranks:
                counts = set()
                for oddities in _ATTEMPTS[-1:] if is_lenient else _ATTEMPTS:
                    cases = [case for case in self.cases if case.oddity in ("", *oddities)]
                    cases = [case for case in cases if rank is None or case.ranks == {rank}]
                    if cases and len(cases) not in counts:
                        counts.add(len(cases))
                        yield rank, cases, is_lenient

    def _write(self, cases: Sequence[Case], rank: int | None, is_lenient: bool) -> _Written:
        rules = partial(rules_for, self.target)
        samples = [case.sample for case in cases]
        writer = Writer(
            self.target, rules, samples, self.is_exact, is_lenient, [*map(self._is_high, cases)]
        )
        symbols = self._symbols(writer, rank)
        meaning, why = self.reading.meaning, [writer.lacks(self.step or "call")]
        if meaning is None:
            if len({outline(case.run) for case in cases}) > 1:
                raise UnwritableError("its steps depend on the lengths of the axes")
            proposals: Any = [TraceWriter(writer, cases[0].run, False).tree(cases[0].run.result)]
            known = None
        else:
            arguments = read_arguments(meaning, filled(dict(self.reading.given), symbols))
            operand, specs = self.reading.operand, [case.run.specs for case in cases]
            if operand is None:
                x = writer.nothing()
                if arguments["dtype"] is None and isinstance(arguments["value"], Symbol):
                    raise TraceError("its dtype depends on the type of its value")
                if arguments["dtype"] is None:
                    arguments["dtype"] = specs_in(specs[0])[0].dtype
            elif isinstance(operand, Hole):
                x = writer.terms[operand.name]
            else:
                x = writer.listed([writer.terms[hole.name] for hole in operand])
            if self.step == "pad" and None not in arguments["widths"] and not x.has_rank:
                x.known = (Free(),) * len(arguments["widths"])  # a row for each axis
            known = lengths_after(self.step, x.known, arguments, specs)
            proposals = writer.proposals(self.step, x, arguments, specs, why)
        for proposal in proposals:
            terms = {name: term.code for name, term in writer.terms.items() if term.code}
            code = inlined(proposal if isinstance(proposal, str) else repr(proposal), terms)
            may_refuse = is_lenient or isinstance(proposal, MayRefuse)
            failures = []
            for failure in self.failures(code, cases):
                failures.append(failure)
                if not (may_refuse and failure.fault.is_loud):
                    writer.avoided += failure.fault.traps
                    break
            else:
                if sum(not f.case.oddity for f in failures) < sum(not c.oddity for c in cases):
                    return _Written(code, known, failures, writer.avoided)
            why.append(failures[-1].fault.reason)
        raise UnwritableError(why[-1])

    def _symbols(self, writer: Writer, rank: int | None) -> dict[str, Any]:
        symbols: dict[str, Any] = {}
        for name, role in self.reading.roles.items():
            values, fact = [sample[name] for sample in writer.samples], self.site.facts[name]
            if role in OPERANDS:
                is_assumed = rank is not None and name in self.unranked
                term = writer.given(
                    name, (Free(),) * rank if rank and is_assumed else self._known(name)
                )
                term.is_named = name in self.site.named or role == "tensors"
                if role == "tensor":
                    shapes = [spec.shape for spec in values]
                    symbols[f"{name}.shape"] = (Spread(f"{name}.shape", shapes, term.has_rank),)
                    symbols[f"{name}.dtype"] = Symbol(f"{name}.dtype", [v.dtype for v in values])
            elif role in ("ints", "axes"):
                symbols[name] = (Spread(name, values, fact.items is not None),)
            else:
                symbols[name] = (Indices if role in TABLES else Symbol)(name, values)
        return symbols

    def failures(self, code: str, cases: Sequence[Case]) -> Iterator[Failure]:
        expression = Expression(code, self.target.name, ())
        for i, case in enumerate(cases):
            on_views = i in (len(cases) // 2, len(cases) - 1)
            if fault := fault_of(expression, case.sample, case.run, self._is_high(case), on_views):
                yield Failure(case, fault)

    def _finish(self, written: _Written, cases: Sequence[Case], rank: int | None) -> CallDraft:
        """Checks the cases that the code was not written for, and states where it fails."""
        seen = set(map(id, cases))
        others = [
            case if rank is None or case.ranks == {rank} else case._replace(oddity="rank")
            for case in self.cases
            if id(case) not in seen and (rank is None or case.ranks == {rank} or not case.oddity)
        ]
        failures = [*written.failures, *self.failures(written.code, others)]
        if any(f.case.oddity == "rank" and not f.fault.is_loud for f in failures):
            raise UnwritableError("it depends on the number of axes")
        notes = [*conditions(failures, self.unranked, rank)]
        if any(self.reading.given.get(name) is not None for name in DEVICES):
            notes.append("A device argument is left out, so the default device is used.")
        if self._reads_strides:
            notes.append(f"Holds only where {next(iter(self.site.facts))} is contiguous.")
        notes += trap_notes(self.cases, written.avoided, written.code)
        return CallDraft(written.code, self._fact(written.known), tuple(notes), self.step)

    def _fact(self, known: Lengths | None) -> ValueFact:
        result = self.cases[0].run.result
        is_list = isinstance(result, list | tuple)
        if not all(map(is_array, result if is_list else [result])):
            return ValueFact()
        specs = specs_in(self.cases[0].run.specs)
        dtype = specs[0].dtype if specs and self._settles_dtype() else None
        run = self.cases[0].run
        origins = [
            run.graph.buffers[v.layout.source].origin for v in map(value_of, leaves(result)) if v
        ]
        shared = {"dtype": dtype, "is_view": any(isinstance(each, Input) for each in origins)}
        was_strided = any(fact.is_strided for fact in self.site.facts.values())
        shared["is_strided"] = self.step != "contiguous" and (was_strided or self.step != "reshape")
        if not self.is_exact:
            return of_kind(TENSORS if is_list else TENSOR, shape=known, **shared)
        pieces = [of_kind(TENSOR, shape=spec.shape, **shared) for spec in specs]
        return replace(of_items(pieces), kinds=frozenset({TENSORS})) if is_list else pieces[0]

    def _settles_dtype(self) -> bool:
        """Whether everything that the result's dtype depends on is known."""
        roles = self.reading.roles
        names = [name for name in self.site.facts if roles[name] in (*OPERANDS, "dtype")]
        facts = [self.site.facts[name] for name in names[self.step == "cast" :]]
        return all(f.is_known or (any_item(f) if f.items else f).dtype is not None for f in facts)

"""Each overload of a torch API against one framework: table, category, rewrites and differences."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from restride._dialects import dialect_named
from restride._dialects.table import Api, Overload
from restride._pages.mapping import differences, rewrites
from restride._pages.mapping.calls import Call
from restride._pages.mapping.differences import Difference
from restride._pages.mapping.observed import shows_trap
from restride._pages.mapping.pairing import Pairing, best_pairing, is_compat, lacks_cpu, namesake
from restride._pages.mapping.probes import Probe, data, probes_of
from restride._pages.mapping.rewrites import Rewrite
from restride._pages.mapping.rows import Category, Row, Section, Table


@dataclass
class Block:
    sample: Call
    pairing: Pairing | None
    example: Rewrite | None  # of the sample
    rows: list[Row] = field(default_factory=list)
    rewrites: list[Section] = field(default_factory=list)
    differences: list[Difference] = field(default_factory=list)
    is_missing: bool = False

    @property
    def category(self) -> Category:
        if self.pairing is None:
            return Category.MISSING if self.is_missing or not self.example else Category.COMPOSITE
        return max((row.category for row in self.rows), default=Category.SAME)


class Mapping(NamedTuple):
    api: Api
    target: str
    blocks: list[Block]
    skipped: list[Overload]  # on which no sample runs, such as `view(dtype)`


def torch_apis() -> dict[str, Api]:
    return {
        path: api
        for path, api in sorted(dialect_named("torch").apis.items())
        if api.role != "factory"
        and path.rpartition(".")[2] not in data()["not_layout"] + data()["internal"]
        and not path.startswith("torch.functional.")
    }


def map_api(api: Api, target: str, every_trap: bool = False) -> Mapping:
    """Without `every_trap`, a trap is left out if the real framework did not show it."""
    probes = [probes_of(api, overload) for overload in api.overloads]
    blocks = [_block(families, target) for families in probes if families]
    paired = {
        (b.pairing.api, name) for b in blocks if b.pairing for name in b.pairing.names.values()
    }
    shown: list[Difference] = []
    for block in blocks:
        block.is_missing = any(other.pairing for other in blocks)
        block.differences = [
            d
            for d in block.differences
            if d not in shown and (every_trap or not d.trap or any(map(shows_trap, d.examples)))
        ]
        shown += block.differences
        if pairing := block.pairing:  # drop extras that another of torch's overloads has
            block.rows = [r for r in block.rows if r.ours or (pairing.api, r.theirs) not in paired]
            block.differences = [_with_remedy(d, block, target) for d in block.differences]
    skipped = [each for each, families in zip(api.overloads, probes, strict=True) if not families]
    return Mapping(api, target, blocks, skipped)


def _with_remedy(difference: Difference, block: Block, target: str) -> Difference:
    ours, pairing = difference.examples[0], block.pairing
    if pairing and is_compat(pairing.api) and "compat" not in difference.examples[-1].code:
        return difference
    shown = [section.rewrite.ours for section in block.rewrites]
    if any((each.inputs, each.answer) == (ours.inputs, ours.answer) for each in shown):
        return difference
    return difference._replace(remedy=rewrites.remedy(ours, target))


def _block(families: Sequence[Sequence[Probe]], target: str) -> Block:
    sample, pairing = families[0][0].call, best_pairing(families, target)
    example = pairing and rewrites.renamed(sample, pairing)
    block = Block(sample, pairing, example or rewrites.translated(sample, target))
    same = namesake(sample.api, target)
    if same and not lacks_cpu(same) and (copied := differences.copied(families, same, pairing)):
        block.differences.append(copied)
    if pairing and is_compat(pairing.api) and (plain := best_pairing(families, target, False)):
        # What goes wrong without `compat` is the reason to use it.
        block.differences += [each.difference for each in differences.findings(families, plain)]
    if pairing:
        found = differences.findings(families, pairing)
        block.differences += [finding.difference for finding in found]
        probes = [probe for family in families for probe in family if not probe.is_edge]
        usual = [finding for finding in found if not finding.probe.is_edge]
        table = Table(sample, block.example, pairing, probes, usual)
        block.rows, block.rewrites = table.rows, table.sections
    block.differences += differences.traps(sample, pairing)
    return block

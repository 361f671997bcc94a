"""Each overload of a torch API against one framework: table, category, rewrites and differences."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from inspect import Parameter
from typing import NamedTuple

from restride._dialects import dialect_named
from restride._dialects.table import Api, Overload
from restride._pages.mapping import differences, rewrites
from restride._pages.mapping.calls import Call
from restride._pages.mapping.differences import Difference, Finding
from restride._pages.mapping.observed import NAMES, shows_trap
from restride._pages.mapping.pairing import Pairing, best_pairing, is_spread, lacks_cpu, namesake
from restride._pages.mapping.probes import Probe, data, probes_of
from restride._pages.mapping.rewrites import Rewrite
from restride._pages.text import Text


class Category(IntEnum):
    """Paddle's own list, in which a later one wins."""

    NO_PARAMETERS = 1
    SAME = 2
    NAMES = 3
    THEIRS_HAS_MORE = 4
    DEFAULTS = 5
    TORCH_HAS_MORE = 6
    USAGE = 7
    TYPES = 8
    COMPOSITE = 10
    MISSING = 12


_RENAMED = Text("only the name differs", "仅参数名不一致")
_ALIAS = Text("{name} also takes it as `{alias}`", "{name} 也接受别名 `{alias}`")
_KEEP = Text(
    "PyTorch has no such parameter; keep {name}'s default", "PyTorch 无此参数，{name} 保持默认即可"
)
_SET = Text(
    "PyTorch has no such parameter; set it to `{value}`",
    "PyTorch 无此参数，{name} 需设置为 `{value}`",
)
_DEFAULT = Text(
    "the defaults differ, so pass PyTorch's `{value}`",
    "参数默认值不一致，{name} 需设置为 `{value}`",
)
_DROP = Text(
    "{name} has no such parameter; it can be dropped",
    "{name} 无此参数，不影响结果的取值，可直接删除",
)
_LACKS = Text("{name} has no such parameter", "{name} 无此参数")
_REWRITE = Text("a rewrite is needed", "需要转写")
_NO_REWRITE = Text("no rewrite is known", "暂无转写方式")
_SPREAD = Text(
    "PyTorch takes separate arguments, and {name} one sequence",
    "PyTorch 为可变参数，{name} 为一个序列",
)
_MOVED = Text("{name} does not take it in the same position", "{name} 中该参数不能按相同的位置传入")
_FAILS = Text("{name} raises an error when {when}", "{when}时 {name} 报错")
_DIFFERS = Text("the results differ when {when}", "{when}时两者结果不同")
_AS_SEQUENCE = Text("separate arguments", "可变参数")
_BY_NAME = Text("given by position", "按位置传参")
_OUT = Text("writing into a tensor", "指定输出")
_GIVEN = Text("when it is given", "指定该参数")


class Row(NamedTuple):
    ours: str | None
    theirs: str | None
    category: Category
    remarks: tuple[Text, ...] = ()


@dataclass
class Block:
    sample: Call
    pairing: Pairing | None
    example: Rewrite | None  # of the sample
    rows: list[Row] = field(default_factory=list)
    rewrites: list[tuple[str, Text, Rewrite]] = field(default_factory=list)  # by parameter
    differences: list[Difference] = field(default_factory=list)
    is_missing: bool = False

    @property
    def category(self) -> Category:
        if self.pairing is None:
            return Category.MISSING if self.is_missing or not self.example else Category.COMPOSITE
        return max((row.category for row in self.rows), default=Category.NO_PARAMETERS)


class Mapping(NamedTuple):
    api: Api
    target: str
    blocks: list[Block]
    skipped: list[Overload]  # on which no sample runs, such as `view(dtype)`

    @property
    def category(self) -> Category:
        """An overload that has no counterpart leaves the others' category as it is."""
        categories = [block.category for block in self.blocks]
        return max((c for c in categories if c < Category.MISSING), default=Category.MISSING)


def torch_apis() -> dict[str, Api]:
    return {
        path: api
        for path, api in sorted(dialect_named("torch").apis.items())
        if api.role != "factory" and path.rpartition(".")[2] not in data()["not_layout"]
    }


def map_api(api: Api, target: str, every_trap: bool = False) -> Mapping:
    """`every_trap` keeps those whose example was seen not to show them."""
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
        if pairing := block.pairing:  # what torch has in another overload is not an extra
            block.rows = [r for r in block.rows if r.ours or (pairing.api, r.theirs) not in paired]
            block.differences = [_with_remedy(d, block, target) for d in block.differences]
    skipped = [each for each, families in zip(api.overloads, probes, strict=True) if not families]
    return Mapping(api, target, blocks, skipped)


def _with_remedy(difference: Difference, block: Block, target: str) -> Difference:
    ours = difference.examples[0]
    if any(ours[2:] == rewrite.ours[2:] for _, _, rewrite in block.rewrites):
        return difference
    return difference._replace(remedy=rewrites.remedy(ours, target))


def parameters_of(api: Api, overload: Overload) -> list[Parameter]:
    """Without a method's or a layer's input, which stands outside its brackets."""
    parameters = list(overload.signature.parameters.values())[api.role != "function" :]
    # A method shares its function's entry, but not its `out`; `implicit` is not documented.
    return [p for p in parameters if api.role != "method" or p.name not in ("out", "implicit")]


def _block(families: Sequence[Sequence[Probe]], target: str) -> Block:
    sample, pairing = families[0][0].call, best_pairing(families, target)
    example = pairing and rewrites.renamed(sample, pairing)
    block = Block(sample, pairing, example or rewrites.translated(sample, target))
    same = namesake(sample.api, target)
    if same and not lacks_cpu(same) and (copied := differences.copied(families, same, pairing)):
        block.differences.append(copied)
    if pairing:
        found = differences.findings(families, pairing)
        block.differences += [finding.difference for finding in found]
        probes = [probe for family in families for probe in family if not probe.is_edge]
        block.rows = list(_rows(block, pairing, probes, [f for f in found if not f.probe.is_edge]))
    block.differences += differences.traps(sample, pairing)
    return block


def _rows(
    block: Block, pairing: Pairing, probes: Sequence[Probe], found: Sequence[Finding]
) -> Iterator[Row]:
    """Adds to the block's rewrites as it meets the need for them."""
    sample, target = block.sample, pairing.api.path.partition(".")[0]
    name, theirs = NAMES[target], pairing.overload.signature.parameters

    def rewritten(parameter: str, purpose: Text, rewrite: Rewrite | None) -> Text:
        if block.rewrites and block.rewrites[-1][1:] == (purpose, rewrite):
            parameter = f"{block.rewrites.pop()[0]}, {parameter}"
        if rewrite:
            block.rewrites.append((parameter, purpose, rewrite))
        return _REWRITE if rewrite else _NO_REWRITE

    listed = parameters_of(sample.api, sample.overload)
    for parameter in sample.overload.signature.parameters.values():
        ours, faults = parameter.name, [f for f in found if f.parameter == parameter.name]
        giving = next((p.call for p in probes if ours in p.call.arguments), None)
        if ours not in pairing.names:
            if parameter not in listed:
                continue
            if ours in data()["hints"]:
                yield Row(ours, None, Category.TORCH_HAS_MORE, (_DROP.filled(name=name),))
                continue
            if ours == "out" and block.example:
                verdict = rewritten(ours, _OUT, rewrites.with_out(sample, block.example))
            else:
                verdict = rewritten(ours, _GIVEN, giving and rewrites.translated(giving, target))
            yield Row(ours, None, Category.TORCH_HAS_MORE, (_LACKS.filled(name=name), verdict))
            continue
        other = theirs[pairing.names[ours]]
        category, remarks, verdicts = Category.SAME, [], []
        if ours in pairing.defaults:
            category = Category.DEFAULTS
            remarks.append(_DEFAULT.filled(name=name, value=pairing.defaults[ours]))
        if is_spread(parameter) and not is_spread(other):
            category, remarks = Category.USAGE, [*remarks, _SPREAD.filled(name=name)]
            verdicts.append(rewritten(ours, _AS_SEQUENCE, block.example))
        elif giving and _is_moved(sample.overload, pairing, ours):
            category, remarks = Category.USAGE, [*remarks, _MOVED.filled(name=name)]
            by_position = giving._replace(by_position=True)
            verdicts.append(rewritten(ours, _BY_NAME, rewrites.renamed(by_position, pairing)))
        for fault in faults:
            category = max(category, Category.TYPES if fault.is_type else Category.USAGE)
            fails = fault.difference.examples[1].answer.refusal is not None
            remarks.append(
                (_FAILS if fails else _DIFFERS).filled(name=name, when=fault.when.spaced())
            )
            rewrite = rewrites.translated(fault.probe.call, target)
            verdicts.append(rewritten(ours, fault.when, rewrite))
        remarks += [_NO_REWRITE] if _NO_REWRITE in verdicts else verdicts[:1]
        if not remarks and other.name != ours:
            category, remarks = Category.NAMES, [_RENAMED]
            if pairing.overload.aliases.get(ours) == other.name:
                remarks.append(_ALIAS.filled(name=name, alias=ours))
        if parameter in listed or faults:
            yield Row(ours, other.name, category, tuple(remarks))
    shown = [p.name for p in parameters_of(pairing.api, pairing.overload)]
    for extra in filter(shown.__contains__, pairing.extras):
        if extra in pairing.settings:
            remark = _SET.filled(name=name, value=pairing.settings[extra])
            yield Row(None, extra, Category.THEIRS_HAS_MORE, (remark,))
        else:
            yield Row(None, extra, Category.THEIRS_HAS_MORE, (_KEEP.filled(name=name),))


def _is_moved(overload: Overload, pairing: Pairing, name: str) -> bool:
    ours, theirs = overload.signature.parameters, pairing.overload.signature.parameters
    other = pairing.names[name]
    if ours[name].kind is Parameter.KEYWORD_ONLY:
        return False
    by_name_only = theirs[other].kind is Parameter.KEYWORD_ONLY
    return by_name_only or list(ours).index(name) != list(theirs).index(other)

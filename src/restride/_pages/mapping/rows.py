"""An overload's table of parameters: each one's category, and the rewrites that it needs."""

from collections.abc import Iterator, Sequence
from enum import IntEnum
from inspect import Parameter
from typing import NamedTuple

from restride._dialects.table import Api, Overload
from restride._pages.mapping import rewrites
from restride._pages.mapping.calls import Call
from restride._pages.mapping.differences import Finding
from restride._pages.mapping.observed import NAMES
from restride._pages.mapping.pairing import Pairing, is_spread
from restride._pages.mapping.probes import Probe, data
from restride._pages.mapping.rewrites import Rewrite
from restride._support.language import Phrase


class Category(IntEnum):
    """Paddle's own list. Where several apply, the last counts."""

    SAME = 1
    INVOCATION = 2  # the same parameters, under another name or as another kind of API
    NAMES = 3
    THEIRS_HAS_MORE = 4
    DEFAULTS = 5
    TORCH_HAS_MORE = 6
    USAGE = 7
    TYPES = 8
    COMPOSITE = 10
    MISSING = 13


_RENAMED = Phrase("only the name differs", "仅参数名不一致")
_ALIAS = Phrase("{name} also takes it as `{alias}`", "{name} 也接受别名 `{alias}`")
_KEEP = Phrase(
    "PyTorch has no such parameter; keep {name}'s default", "PyTorch 无此参数，{name} 保持默认即可"
)
_SET = Phrase(
    "PyTorch has no such parameter; set it to `{value}`",
    "PyTorch 无此参数，{name} 需设置为 `{value}`",
)
_DEFAULT = Phrase(
    "the defaults differ, so pass PyTorch's `{value}`",
    "参数默认值不一致，{name} 需设置为 `{value}`",
)
_DROP = Phrase(
    "{name} has no such parameter; it can be dropped",
    "{name} 无此参数，不影响结果的取值，可直接删除",
)
_LACKS = Phrase("{name} has no such parameter", "{name} 无此参数")
_REWRITE = Phrase("a rewrite is needed", "需要转写")
_NO_REWRITE = Phrase("no rewrite is known", "暂无转写方式")
_SPREAD = Phrase(
    "PyTorch takes separate arguments, and {name} one sequence",
    "PyTorch 为可变参数，{name} 为一个序列",
)
_REQUIRED = Phrase(
    "it has no default in {name}, so pass it", "参数默认值不一致，{name} 中必须显式传入"
)
_MOVED = Phrase(
    "{name} does not take it in the same position", "{name} 中该参数不能按相同的位置传入"
)
_FAILS = Phrase("{name} raises an error when {when}", "{when}时 {name} 报错")
_DIFFERS = Phrase("the results differ when {when}", "{when}时两者结果不同")
_AS_SEQUENCE = Phrase("separate arguments", "可变参数")
_BY_POSITION = Phrase("given by position", "按位置传参")
_OUT = Phrase("writing into a tensor", "指定输出")
_GIVEN = Phrase("when it is given", "指定该参数")


class Row(NamedTuple):
    ours: str | None
    theirs: str | None
    category: Category
    remarks: tuple[Phrase, ...] = ()


class Section(NamedTuple):
    """A rewrite, under the parameters that call for it."""

    parameters: str
    purpose: Phrase
    rewrite: Rewrite


def parameters_of(api: Api, overload: Overload) -> list[Parameter]:
    """Without a method's or a layer's input, which stands outside its brackets."""
    parameters = list(overload.signature.parameters.values())[api.role != "function" :]
    # A method shares its function's entry, but not its `out`; `implicit` is not documented.
    return [p for p in parameters if api.role != "method" or p.name not in ("out", "implicit")]


class Table:
    """`example` is the sample's rewrite. `probes` and `found` leave out the corner cases."""

    def __init__(
        self,
        sample: Call,
        example: Rewrite | None,
        pairing: Pairing,
        probes: Sequence[Probe],
        found: Sequence[Finding],
    ) -> None:
        self._sample, self._example, self._pairing = sample, example, pairing
        self._target = pairing.api.path.partition(".")[0]
        self._name = NAMES[self._target]
        self.rows: list[Row] = []
        self.sections: list[Section] = []
        listed = parameters_of(sample.api, sample.overload)
        for name, parameter in sample.overload.signature.parameters.items():
            giving = next((p.call for p in probes if name in p.call.arguments), None)
            faults = [finding for finding in found if finding.parameter == name]
            if name in pairing.names:
                row = self._paired(parameter, giving, faults)
                self.rows += [row] if parameter in listed or faults else []
            elif parameter in listed:
                self.rows.append(self._only_torchs(name, giving))
        self.rows += self._only_theirs()

    def _paired(self, parameter: Parameter, giving: Call | None, faults: Sequence[Finding]) -> Row:
        """`giving` is a call that gives the parameter."""
        ours, pairing, name = parameter.name, self._pairing, self._name
        other = pairing.overload.signature.parameters[pairing.names[ours]]
        category, remarks, verdicts = Category.SAME, [], []
        if ours in pairing.defaults:
            category = Category.DEFAULTS
            remarks.append(_DEFAULT.filled(name=name, value=pairing.defaults[ours]))
        elif ours in pairing.must_be_given(self._sample):
            category, remarks = Category.DEFAULTS, [_REQUIRED.filled(name=name)]
        if is_spread(parameter) and not is_spread(other):
            category, remarks = Category.USAGE, [*remarks, _SPREAD.filled(name=name)]
            verdicts.append(self._add(ours, _AS_SEQUENCE, self._example))
        elif giving and _is_moved(self._sample.overload, pairing, ours):
            category, remarks = Category.USAGE, [*remarks, _MOVED.filled(name=name)]
            by_position = giving._replace(by_position=True)
            verdicts.append(self._add(ours, _BY_POSITION, rewrites.renamed(by_position, pairing)))
        for fault in faults:
            category = max(category, Category.TYPES if fault.is_type else Category.USAGE)
            text = _DIFFERS if fault.difference.examples[1].answer.is_result else _FAILS
            remarks.append(text.filled(name=name, when=fault.when.spaced()))
            rewrite = rewrites.translated(fault.probe.call, self._target)
            verdicts.append(self._add(ours, fault.when, rewrite))
        remarks += [_NO_REWRITE] if _NO_REWRITE in verdicts else verdicts[:1]
        if not remarks and other.name != ours:
            category, remarks = Category.NAMES, [_RENAMED]
            if pairing.overload.aliases.get(ours) == other.name:  # so nothing has to change
                category, remarks = Category.SAME, [_ALIAS.filled(name=name, alias=ours)]
        return Row(ours, other.name, category, tuple(remarks))

    def _only_torchs(self, ours: str, giving: Call | None) -> Row:
        if ours in data()["hints"]:
            return Row(ours, None, Category.TORCH_HAS_MORE, (_DROP.filled(name=self._name),))
        if ours == "out" and self._example:
            verdict = self._add(ours, _OUT, rewrites.with_out(self._sample, self._example))
        else:
            verdict = self._add(ours, _GIVEN, giving and rewrites.translated(giving, self._target))
        return Row(ours, None, Category.TORCH_HAS_MORE, (_LACKS.filled(name=self._name), verdict))

    def _only_theirs(self) -> Iterator[Row]:
        pairing = self._pairing
        shown = [p.name for p in parameters_of(pairing.api, pairing.overload)]
        for extra in filter(shown.__contains__, pairing.extras):
            value = pairing.settings.get(extra)
            remark = (_KEEP if value is None else _SET).filled(name=self._name, value=value)
            yield Row(None, extra, Category.THEIRS_HAS_MORE, (remark,))

    def _add(self, parameters: str, purpose: Phrase, rewrite: Rewrite | None) -> Phrase:
        """Adds a section, or joins the last if that says the same. Gives the row's remark."""
        if rewrite is None:
            return _NO_REWRITE
        last = self.sections[-1] if self.sections else None
        if last and (last.purpose, last.rewrite) == (purpose, rewrite):
            parameters = f"{self.sections.pop().parameters}, {parameters}"
        self.sections.append(Section(parameters, purpose, rewrite))
        return _REWRITE


def _is_moved(overload: Overload, pairing: Pairing, name: str) -> bool:
    ours, theirs = overload.signature.parameters, pairing.overload.signature.parameters
    other = pairing.names[name]
    if ours[name].kind is Parameter.KEYWORD_ONLY:
        return False
    by_name_only = theirs[other].kind is Parameter.KEYWORD_ONLY
    return by_name_only or list(ours).index(name) != list(theirs).index(other)

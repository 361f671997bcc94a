"""Where a framework answers otherwise than torch: found by the probes, and known from its traps."""

import ast
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from restride._dialects.table import Api, Trap
from restride._pages.mapping.calls import MAKERS, Call, Example, Input, bind, example_of, run
from restride._pages.mapping.observed import NAMES
from restride._pages.mapping.pairing import Pairing
from restride._pages.mapping.probes import Probe, change_of
from restride._pages.mapping.rewrites import Rewrite
from restride._port.answers import Answer
from restride._support.language import Phrase, words_of

_WHEN = Phrase("When {when}", "{when}时")
_REFUSES = Phrase(
    "PyTorch gives a result, and {name} raises an error.", "PyTorch 正常返回，{name} 则报错。"
)
_SILENT = Phrase("Neither raises an error, but the results differ.", "两者都不报错，但结果不同。")
_UNCHANGED = Phrase("When the arguments are copied unchanged", "原样照搬参数时")
_TRAP = Phrase("A known fault in {name}", "{name} 的已知问题")


class Difference(NamedTuple):
    title: Phrase
    outcome: Phrase
    examples: tuple[Example, ...]  # torch's first
    trap: Trap | None = None
    remedy: Rewrite | None = None  # unless the page has it among its rewrites


class Finding(NamedTuple):
    """A call that fails or differs when only its names are changed."""

    probe: Probe
    parameter: str
    when: Phrase
    is_type: bool
    difference: Difference


def findings(families: Sequence[Sequence[Probe]], pairing: Pairing) -> list[Finding]:
    """One finding for each cause. If a sample itself fails, its variants are not tried."""
    found: dict[str, Finding] = {}
    for family in families:
        for probe in family:
            ported = pairing.port(probe.call)
            if ported is None or probe.answer.traps:
                continue
            if set(pairing.must_be_given(probe.call)).difference(probe.call.arguments):
                continue  # the table of parameters says so
            answer = ported.answer()
            if answer.traps or probe.answer.agrees(answer):
                continue
            parameter = probe.parameter or _culprit(family, pairing)
            cause, finding = _finding(probe, parameter, ported, answer)
            if cause not in found or found[cause].probe.is_edge > probe.is_edge:
                found[cause] = finding
            if probe is family[0]:
                break
    return sorted(found.values(), key=lambda finding: finding.probe.is_edge)


def _culprit(family: Sequence[Probe], pairing: Pairing) -> str:
    """The argument whose change makes a failing sample work, or else the first after the input."""
    first, *others = family[0].call.arguments
    if family[0].is_edge:
        return first
    mending = [p.parameter for p in family if p.answer.agrees(pairing.answer(p.call))]
    return next((name for name in others if name in mending), [*others, first][0])


def _finding(probe: Probe, parameter: str, ported: Call, answer: Answer) -> tuple[str, Finding]:
    name = NAMES[ported.framework]
    fact = f"{probe.call.api.path.rpartition('.')[2]}: {answer.message or 'differs'}"
    words = words_of(__package__)["conditions"]
    known: dict[str, Any] = next((entry for entry in words if re.search(entry["match"], fact)), {})
    when = known["when"] if known else probe.change or change_of(probe.call, parameter)
    outcome = (_SILENT if answer.is_result else _REFUSES).filled(name=name)
    if "why" in known:
        why = known["why"].filled(name=name)
        outcome = Phrase(f"{outcome.en} {why.en}", outcome.zh + why.zh)
    examples = example_of(probe.call), example_of(ported)
    difference = Difference(_WHEN.filled(when=when.spaced()), outcome, examples)
    cause = known.get("match") or re.sub(r"\(.*?\)|\[.*?\]|-?\d+", "", fact)
    return cause, Finding(probe, parameter, when, answer.is_type_error, difference)


def copied(
    families: Sequence[Sequence[Probe]], namesake: Api, pairing: Pairing | None
) -> Difference | None:
    """What happens if only the framework's name is changed, where that is not enough."""
    framework, refused = namesake.path.partition(".")[0], None
    for probe in (probe for family in families for probe in family if not probe.is_edge):
        call = probe.call._replace(by_position=True)
        if pairing and not probe.answer.agrees(pairing.answer(call)):
            continue  # it is a finding already
        code = call.text.replace(call.api.path, namesake.path)
        code = code.replace(MAKERS["torch"], MAKERS[framework])
        if pairing and (ported := pairing.port(call)) and _by_position(ported) == code:
            continue
        if call.spelled()[1]:
            continue  # the table of parameters covers keywords' names
        theirs = run(framework, code, call.inputs)
        if theirs.answer.traps or probe.answer.traps or probe.answer.agrees(theirs.answer):
            continue
        is_silent = theirs.answer.is_result
        outcome = (_SILENT if is_silent else _REFUSES).filled(name=NAMES[framework])
        difference = Difference(_UNCHANGED, outcome, (example_of(call), theirs))
        if is_silent:
            return difference
        refused = refused or difference
    return refused


def _by_position(call: Call) -> str:
    return call._replace(by_position=True).text


def traps(sample: Call, pairing: Pairing | None) -> Iterator[Difference]:
    """Both frameworks' traps, except those whose example belongs to another overload."""
    for api in [sample.api, *([pairing.api] if pairing else [])]:
        framework = api.path.partition(".")[0]
        for trap in api.traps:
            inputs = tuple([Input(name, shape) for name, shape in trap.shapes.items()])
            examples = [run(framework, trap.example, inputs)]
            if pairing and (call := _as_torch(examples[0], sample, pairing, api)):
                ported = pairing.port(call)
                both = [example_of(call), *([example_of(ported)] if ported else [])]
                if any(trap in example.answer.traps for example in both):
                    if _overload_of(call) not in (None, sample.overload):
                        continue
                    examples = both
            title = _TRAP.filled(name=NAMES[framework])
            yield Difference(title, trap.summary, tuple(examples), trap)


def _as_torch(example: Example, sample: Call, pairing: Pairing, api: Api) -> Call | None:
    """A trap's example as a call of the page's own API."""
    code = example.code.replace(MAKERS[example.framework], "tensor")
    node = ast.parse(code, mode="eval").body
    if not isinstance(node, ast.Call):
        return None
    if isinstance(node.func, ast.Call):  # a layer, and then its input
        node = ast.Call(node.func.func, [*node.args, *node.func.args], node.func.keywords)
    is_torchs = api is sample.api
    arguments = bind(sample.overload if is_torchs else pairing.overload, node)
    names = {a if is_torchs else b: a for a, b in pairing.names.items()}
    if arguments is None or not arguments.keys() <= names.keys():
        return None
    renamed = {names[name]: text for name, text in arguments.items()}
    required = sample.overload.signature.parameters.values()
    if any(p.default is p.empty and p.name not in renamed for p in required):
        return None
    return Call(sample.api, sample.overload, renamed, example.inputs)


def _overload_of(call: Call) -> object:
    """None if no overload takes the call, or if its arguments are not plain."""
    try:
        return call.api.resolve(*call.values())[0]
    except (TypeError, KeyError):
        return None

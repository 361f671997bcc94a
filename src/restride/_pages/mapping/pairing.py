"""Which API and which parameters stand for torch's, decided by running the probes through them."""

import functools
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from inspect import Parameter

from restride._dialects import dialect_named
from restride._dialects.table import Api, Overload
from restride._pages.mapping.calls import Call, api_named, literal, spread
from restride._pages.mapping.probes import Probe, data
from restride._port.answers import Answer

_IGNORED = ("name",)  # Paddle's label for a node of its graph


@dataclass
class Pairing:
    """An overload of the target, and its parameter for each of torch's that has one."""

    api: Api
    overload: Overload
    names: dict[str, str]
    settings: dict[str, str] = field(default_factory=dict)  # of parameters that torch lacks
    defaults: dict[str, str] = field(default_factory=dict)  # torch's, where they must be given

    def port(self, call: Call) -> Call | None:
        """The same arguments, renamed; None if one of them has nowhere to go."""
        if not call.arguments.keys() <= self.names.keys():
            return None
        ours, theirs = call.overload.signature.parameters, self.overload.signature.parameters
        arguments = dict(self.settings)
        for name, text in {**self.defaults, **call.arguments}.items():
            if is_spread(theirs[self.names[name]]) and not is_spread(ours[name]):
                text = f"[{text}]"  # a spread parameter then gets it as one argument
            elif is_spread(ours[name]) and literal(text) is not ...:
                text = repr(tuple(map(literal, spread(text))))
            arguments[self.names[name]] = text
        return Call(self.api, self.overload, arguments, call.inputs)

    def answer(self, call: Call) -> Answer:
        ported = self.port(call)
        return ported.answer() if ported else Answer("refusal")

    def agreements(self, probes: Sequence[Probe]) -> int:
        return sum(probe.answer.agrees(self.answer(probe.call)) for probe in probes)

    def must_be_given(self, call: Call) -> list[str]:
        """torch's optional parameters that have no default in the target, nor a fixed value that
        would do."""
        ours, theirs = call.overload.signature.parameters, self.overload.signature.parameters
        return [
            a
            for a, b in self.names.items()
            if ours[a].default is not Parameter.empty and a not in self.defaults
            if theirs[b].default is Parameter.empty and not is_spread(theirs[b])
        ]

    @property
    def extras(self) -> list[str]:
        taken = [*self.names.values(), *_IGNORED]
        return [name for name in self.overload.signature.parameters if name not in taken]


def is_spread(parameter: Parameter) -> bool:
    return parameter.kind is Parameter.VAR_POSITIONAL


def lacks_cpu(api: Api) -> bool:
    return not api.dtypes.get("CPU", True)


def namesake_paths(api: Api, target: str) -> list[str]:
    """The paths at which the target would have an API of the same name."""
    short = api.path.partition(".")[2]
    if target == "mindspore" and api.role == "function":
        return [f"mindspore.ops.{short.rpartition('.')[2]}"]
    return list(
        dict.fromkeys([f"{target}.{re.sub(r'(?<=[123])d$', 'D', short)}", f"{target}.{short}"])
    )


def namesake(api: Api, target: str) -> Api | None:
    return next(filter(None, map(api_named, namesake_paths(api, target))), None)


def is_compat(api: Api) -> bool:
    """paddle.compat has torch's meaning for the calls that mean something else in Paddle."""
    return api.path.startswith("paddle.compat.")


def _candidates(api: Api, target: str) -> Iterator[Api]:
    """The namesake in paddle.compat; the namesake; then the same name or a synonym, in torch's role
    before any other."""
    if compat := api_named(f"{target}.compat.{api.path.partition('.')[2]}"):
        yield compat
    if same := namesake(api, target):
        yield same
    name = api.path.rpartition(".")[2]
    names = [name, *next((group for group in data()["synonyms"]["apis"] if name in group), [])]
    roles = [api.role, "function"] if api.role in ("method", "property") else [api.role]
    for role in roles:
        for wanted in dict.fromkeys(names):
            for path, other in dialect_named(target).apis.items():
                if other is not same and other.role == role and path.endswith(f".{wanted}"):
                    yield other


def best_pairing(
    families: Sequence[Sequence[Probe]], target: str, compat: bool = True
) -> Pairing | None:
    """The first API that gives torch's answer to a sample, in the overload that agrees most."""
    sample = families[0][0].call
    usual = [probe for family in families for probe in family if not probe.is_edge]

    def merit(pairing: Pairing) -> tuple[int, int, int]:
        ours, theirs = sample.overload.signature.parameters, pairing.overload.signature.parameters
        alike = sum(is_spread(ours[a]) == is_spread(theirs[b]) for a, b in pairing.names.items())
        return pairing.agreements(usual), alike, sum(a == b for a, b in pairing.names.items())

    for api in _candidates(sample.api, target):
        if lacks_cpu(api) or (is_compat(api) and not compat):
            continue
        pairings = [_pair(sample, api, overload, usual) for overload in api.overloads]
        working = [p for p in pairings if p and p.agreements([family[0] for family in families])]
        if working:
            return max(working, key=merit) if len(working) > 1 else working[0]
    return None


def _pair(sample: Call, api: Api, overload: Overload, probes: Sequence[Probe]) -> Pairing | None:
    ours, theirs = sample.overload.signature.parameters, overload.signature.parameters
    names = {next(iter(ours)): next(iter(theirs))}
    rules: list[Callable[[str, str], bool]] = [
        lambda a, b: a == b or overload.aliases.get(a) == b,
        _are_synonyms,
        lambda a, b: ours[a].default is theirs[b].default is Parameter.empty,
    ]
    for rule in rules:
        for a in ours:
            for b in theirs:
                if a not in names and b not in names.values() and rule(a, b):
                    names[a] = b
    pairing = Pairing(api, overload, {name: names[name] for name in ours if name in names})
    if any(
        theirs[n].default is Parameter.empty and not is_spread(theirs[n]) for n in pairing.extras
    ):
        return None
    for a, b in pairing.names.items():
        if ours[a].default is not Parameter.empty and ours[a].default != theirs[b].default:
            _keep_if_better(pairing, pairing.defaults, a, repr(ours[a].default), probes)
    for name in pairing.extras:
        if isinstance(default := theirs[name].default, bool):
            _keep_if_better(pairing, pairing.settings, name, repr(not default), probes)
    return pairing


def _keep_if_better(
    pairing: Pairing, given: dict[str, str], name: str, text: str, probes: Sequence[Probe]
) -> None:
    before = pairing.agreements(probes)
    given[name] = text
    if pairing.agreements(probes) <= before:
        del given[name]


@functools.cache
def _are_synonyms(a: str, b: str) -> bool:
    return any(a in group and b in group for group in data()["synonyms"]["parameters"])

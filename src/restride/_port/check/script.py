"""Settles calls from the values that they get when a user's script runs."""

import json
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from restride._dialects.dtypes import DTYPES
from restride._errors import ArgumentError
from restride._plan.box import dense_strides
from restride._port.check import facts, spy
from restride._port.check.calls import Call, Site, role_of
from restride._port.check.facts import Fact, join_all
from restride._port.check.forms import data_holes
from restride._port.check.running import Tensor
from restride._port.check.samples import Case, in_torch
from restride._port.check.source import Source


class Seen(NamedTuple):
    call: Call  # with the facts that the run showed
    cases: list[Case]  # none if it was never called on a tensor
    is_whole: bool  # every call that the script made is among the cases


def run_script(
    command: Sequence[str], python: str, files: Sequence[tuple[Source, Sequence[Site]]]
) -> dict[str, list[Any]]:
    """The values of the holes in each distinct call, by `label`."""

    def span(source: Source, node: Any) -> list[int]:
        place = source.positions[node]
        return [place.start.line, place.start.column, place.end.line, place.end.column]

    request = {
        str(source.path.resolve()): {
            label(site): [span(source, node) for node in (site.node, *site.holes) if node]
            for site in sites
        }
        for source, sites in files
    }
    with tempfile.TemporaryDirectory() as folder:
        asked, answered = Path(folder, "request.json"), Path(folder, "answer.json")
        asked.write_text(json.dumps(request), encoding="utf-8")
        # A copy runs, or this package's modules would be on the script's path. The script's output
        # goes to standard error, so that --json stays readable.
        copy = shutil.copy(spy.__file__, Path(folder, "restride_spy.py"))
        process = subprocess.run([python, copy, asked, answered, *command], stdout=2)
        if process.returncode or not answered.exists():
            raise ArgumentError(f"{command[0]} ended with status {process.returncode}; no change")
        return dict(json.loads(answered.read_text(encoding="utf-8")))


def label(site: Site) -> str:
    return str(id(site.node))


def seen_at(site: Site, noted: Mapping[str, list[Any]]) -> Seen | None:
    """None if the script never reached the call."""
    call, given = site.call, noted.get(label(site))
    if not given or any(len(values) != len(call.facts) for values in given):
        return None
    if role_of(call.api) in ("method", "property"):
        given = [values for values in given if _may_be_tensor(values[0])]
    try:
        shown = [join_all(map(_fact, each)) for each in zip(*given, strict=True)]
        call = call._replace(facts=tuple(shown)) if shown else call
        data = data_holes(call)
        samples = [[_value(v, i in data) for i, v in enumerate(values)] for values in given]
    except KeyError:  # a value that the dialects cannot be given
        return None
    cases: list[Case] = [(sample, ours) for sample in samples if (ours := in_torch(call, sample))]
    return Seen(call, cases, len(cases) == len(given) <= spy.MAX_CASES)


def _may_be_tensor(described: Any) -> bool:
    return isinstance(described, dict) and (
        "shape" in described or described.get("other") == "torch"
    )


def _fact(described: Any) -> Fact:
    if not isinstance(described, dict):
        is_integer = type(described) is int
        return facts.INT if is_integer else Fact("constant", repr(described))
    if "shape" in described:
        rank = len(described["shape"])
        return Fact("tensor", None, rank, rank, described["dtype"])
    kind = "list" if "list" in described else "tuple"
    return Fact(kind, join_all(map(_fact, described[kind])), len(described[kind]))


def _value(described: Any, is_data: bool) -> Any:
    if not isinstance(described, dict):
        return described
    if "shape" not in described:
        items = [
            _value(item, is_data) for item in described["list" if "list" in described else "tuple"]
        ]
        return items if "list" in described else tuple(items)
    shape, strides = tuple(described["shape"]), tuple(described["strides"])
    x = Tensor(shape, DTYPES[described["dtype"]].name)
    if not is_data and "values" in described:
        return x._replace(values=tuple(described["values"]))
    is_view = strides != dense_strides(shape) or described["offset"]
    return x._replace(strides=strides, offset=described["offset"]) if is_view else x

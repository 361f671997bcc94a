"""Recorded calls, and restride's answers in the same form.

A record's `call` is an expression over its `inputs`, which hold 1, 2, 3, ... in C order, the count
running on from one input to the next. Its answer is `outputs`, `raises` or `crashes`. `quirk` marks
an answer that contradicts the framework's documentation, and `unstable` one that varies.
"""

import builtins
import importlib
import json
import math
import re
from functools import cache
from pathlib import Path

import numpy as np

import restride as rs
from restride._dialects import ROOTS
from restride._frontend.shapes import trace

RECORDS = Path(__file__).parent / "records"
FRAMEWORKS = ("numpy", "torch", "paddle", "mindspore", "tensorflow")
KEPT_CLASSES = ("TypeError", "ValueError", "IndexError", "RuntimeError")
NO_KERNEL = re.compile(
    r"\(NotFound\) The kernel with key|not implemented for '|The kernel \w+ unregistered"
    "|is not supported on this device|only supports Ascend"
)


@cache
def records(framework, kind=None):
    """The other kinds are "further" calls, torch's calls "swapped" to the framework's prefix, and
    calls on "views". They have no marks."""
    path = RECORDS / (f"{framework}-{kind}.jsonl" if kind else f"{framework}.jsonl")
    lines = path.read_text(encoding="utf-8").splitlines() if not kind or path.exists() else ()
    return [json.loads(line) for line in lines]


def is_faulty(record):
    return any(key in record for key in ("quirk", "unstable", "crashes"))


def ramps(inputs):
    arrays, start = {}, 1
    for name, spec in inputs.items():
        size = math.prod(spec["shape"])
        arrays[name] = np.arange(start, start + size).reshape(spec["shape"]).astype(spec["dtype"])
        start += size
    return arrays


def through_evaluate(framework, record):
    return rs.evaluate(record["call"], ramps(record["inputs"]), dialect=framework)


def through_modules(framework, record):
    """As Python code on the public module. An array's own methods are NumPy's, so a call that
    uses the framework's methods goes through `evaluate`."""
    module = importlib.import_module(f"restride.dialects.{framework}")
    root, inputs = ROOTS[framework][0], ramps(record["inputs"])
    if any(f"{name}." in record["call"] or f"{name}[" in record["call"] for name in inputs):
        return through_evaluate(framework, record)
    return eval(record["call"], {root: module, **inputs})


def difference(framework, record, route=through_evaluate):
    """How restride's answer differs, as (kind, detail); None if it does not."""
    try:
        result = route(framework, record)
    except rs.Error as error:
        name = record.get("raises")
        if name is None:
            return "refuses", str(error)
        if name in KEPT_CLASSES and not isinstance(error, getattr(builtins, name)):
            return "class", f"{type(error).__name__} for {name}: {error}"
        return None
    if "outputs" not in record:
        return "accepts", f"{record.get('raises')}: {record.get('message')}"
    sequence = isinstance(result, list | tuple)
    arrays = [np.asarray(x) for x in (result if sequence else [result])]
    if sequence != record["sequence"]:
        return "result", "a sequence" if sequence else "not a sequence"
    shapes = [list(x.shape) for x in arrays]
    if shapes != (expected := [output["shape"] for output in record["outputs"]]):
        return "result", f"shapes {shapes} for {expected}"
    for x, output in zip(arrays, record["outputs"], strict=True):
        if x.ravel().tolist() != output["values"]:
            return "result", f"values {x.ravel().tolist()} for {output['values']}"
    given = next((spec["dtype"] for spec in record["inputs"].values()), None)
    if arrays and record.get("output_dtype", given) not in (None, arrays[0].dtype.name):
        return "result", f"dtype {arrays[0].dtype} for {record.get('output_dtype', given)}"
    return None


def _graph(framework, record):
    shapes = {name: tuple(spec["shape"]) for name, spec in record["inputs"].items()}
    dtypes = {name: spec["dtype"] for name, spec in record["inputs"].items()}
    return trace(record["call"], shapes, dtypes=dtypes, dialect=framework).graph


def traps_of(framework, record):
    """The traps that restride reports for the call, whether it runs it or refuses it."""
    try:
        return [trap for use in _graph(framework, record).uses for trap in use.traps]
    except rs.Error as error:
        return list(getattr(error, "traps", ()))


def fails_on_cpu(framework, record):
    """Whether restride refuses the call, or knows a limit that it passes."""
    try:
        graph = _graph(framework, record)
    except rs.Error:
        return True
    return any(use.beyond_limits(graph) for use in graph.uses)

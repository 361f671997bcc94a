"""Recorded calls, translated to each other framework and run there for real.

RESTRIDE_FRAMEWORKS=... python -m pytest -s checks/port/test_translate_records.py
"""

import json
import os
import random
from functools import cache

import pytest

import restride as rs
from checks.dialects.framework import Framework
from tests.dialects.conformance import FRAMEWORKS, is_faulty, records

WITHOUT_SHAPES = int(os.environ.get("RESTRIDE_SHAPELESS_CALLS", "150"))  # for each target
SEED = int(os.environ.get("RESTRIDE_SEED", "0"))


@pytest.fixture(scope="module", params=FRAMEWORKS)
def real(request):
    with Framework(request.param) as framework:
        yield framework


def results_of_others(name):
    others = [framework for framework in FRAMEWORKS if framework != name]
    return [record for other in others for record in records(other) if "outputs" in record]


def translated(record, to, with_shapes):
    """The framework that the call comes from is never given."""
    shapes = {name: spec["shape"] for name, spec in record["inputs"].items()}
    dtypes = {name: spec["dtype"] for name, spec in record["inputs"].items()}
    if not with_shapes:
        return rs.translate(record["call"], to=to)
    return rs.translate(record["call"], to=to, shapes=shapes, dtypes=dtypes)


@cache
def answer(real, code, inputs):
    return real.ask(code, json.loads(inputs))


def fault(real, code, record):
    got = answer(real, code, json.dumps(record["inputs"]))
    if all(got.get(key) == record.get(key) for key in ("outputs", "sequence", "output_dtype")):
        return None
    shapes = [tuple(spec["shape"]) for spec in record["inputs"].values()]
    return f"{record['call']} {shapes} -> {code}: {got.get('message', got.get('outputs'))}"


def test_every_recorded_result_is_reproduced(real):
    """A result that is a fault of its own framework is not imitated. It must be warned of, and
    counts as declined."""
    chosen, wrong, declined, warned = results_of_others(real.name), [], 0, 0
    for record in chosen:
        try:
            translation = translated(record, real.name, with_shapes=True)
        except rs.Error:
            declined += 1
            continue
        if is_faulty(record) and any("follows the documentation" in n for n in translation.notes):
            warned += 1
        elif found := fault(real, translation.code, record):
            wrong.append(found)
    print(
        f"\n{real.name} {real.version}: {len(chosen)} calls, {len(wrong)} wrong, "
        f"{declined} declined, {warned} warned of a fault in the source"
    )
    assert not wrong, "\n".join(wrong)
    assert declined + warned <= 0.03 * len(chosen)


def test_code_written_without_shapes_is_right_or_states_its_condition(real):
    sound = [record for record in results_of_others(real.name) if not is_faulty(record)]
    sound = [r for r in sound if {spec["dtype"] for spec in r["inputs"].values()} == {"float32"}]
    wrong, asked, excluded = [], 0, 0
    for record in random.Random(SEED).sample(sound, min(WITHOUT_SHAPES, len(sound))):
        try:
            translation = translated(record, real.name, with_shapes=False)
        except rs.Error:
            asked += 1
            continue
        if found := fault(real, translation.code, record):
            if is_excluded(real, translation, record):
                excluded += 1
            else:
                wrong.append(found)
    print(
        f"\n{real.name} without shapes: {min(WITHOUT_SHAPES, len(sound))} calls, {len(wrong)} "
        f"wrong, {asked} asked for the shape, {excluded} outside a stated condition"
    )
    assert not wrong, "\n".join(wrong)


def is_excluded(real, translation, record):
    notes = " ".join(translation.notes)
    is_empty = any(0 in spec["shape"] for spec in record["inputs"].values())
    raises = "raises" in answer(real, translation.code, json.dumps(record["inputs"]))
    return (
        (is_empty and "no axis has length 0" in notes)
        or (raises and "Raises an error on some shapes" in notes)
        or "give the shape otherwise" in notes
        or "taken to be a list" in notes
    )

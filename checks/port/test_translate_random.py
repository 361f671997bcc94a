"""Random chains and calls, translated and run in the real frameworks.

RESTRIDE_FRAMEWORKS=... RESTRIDE_SEED=1 python -m pytest -s checks/port/test_translate_random.py
"""

import os
import random

import numpy as np
import pytest

import restride as rs
from checks.dialects.framework import Framework
from checks.dialects.live import random_calls, seeds
from tests.dialects.conformance import FRAMEWORKS, ramps
from tests.port.translations import chain_case, ramp

SEED = int(os.environ.get("RESTRIDE_SEED", "0"))
CHAINS = 1000
CALLS_PER_API = 4
OTHER_DTYPES = ["bool", "uint8", "int8", "int16", "int32", "int64", "float16", "float64"]
DTYPES = ["float32"] * len(OTHER_DTYPES) + OTHER_DTYPES
MOST_DECLINED = 0.03


@pytest.fixture(scope="module", params=FRAMEWORKS)
def real(request):
    with Framework(request.param) as framework:
        yield framework


def check(real, cases, title):
    """A case is a call, its dialect, its inputs as in a record, and its result."""
    wrong, declined = [], []
    for call, dialect, inputs, result in cases:
        shapes = {name: spec["shape"] for name, spec in inputs.items()}
        dtypes = {name: spec["dtype"] for name, spec in inputs.items()}
        try:
            written = rs.translate(
                call, to=real.name, shapes=shapes, dtypes=dtypes, dialect=dialect
            )
        except rs.Error as error:
            declined.append(f"{call} {inputs}: {error}")
            continue
        if any(note.startswith("Calls that are not layout") for note in written.notes):
            declined.append(f"{call} {inputs}: {written.notes}")
            continue
        code = written.code
        pieces = result if isinstance(result, list | tuple) else [result]
        expected = [{"shape": list(x.shape), "values": x.ravel().tolist()} for x in pieces]
        got = real.ask(code, inputs)
        if got.get("outputs") != expected:
            wrong.append(f"{call} {inputs} -> {code}: {got.get('message', 'differs')}")
    print(f"\n{real.name}: {len(cases)} {title}, {len(wrong)} wrong, {len(declined)} declined")
    assert not wrong, "\n".join(sorted(wrong, key=len))
    assert len(declined) <= MOST_DECLINED * len(cases), "\n".join(sorted(declined, key=len))


def test_chains(real):
    rng, cases = random.Random(SEED), []
    for _ in range(CHAINS):
        text, shape, reference = chain_case(rng)
        inputs = {"x": {"shape": list(shape), "dtype": rng.choice(DTYPES)}}
        result = np.asarray(reference(ramp(shape, inputs["x"]["dtype"])))
        cases.append((text, "numpy", inputs, result))
    check(real, cases, "chains")


def test_calls_of_every_api(real):
    """The results are the dialects', which checks/dialects holds to the real frameworks."""
    rng, cases = random.Random(SEED), []
    for source in (name for name in FRAMEWORKS if name != real.name):
        for pool in seeds(source).values():
            for case in random_calls(source, pool, CALLS_PER_API, rng):
                try:
                    result = rs.evaluate(case["call"], ramps(case["inputs"]), dialect=source)
                except rs.Error:
                    continue
                pieces = result if isinstance(result, list | tuple) else [result]
                if all(isinstance(x, np.ndarray) for x in pieces):
                    cases.append((case["call"], source, case["inputs"], result))
    check(real, cases, "calls")

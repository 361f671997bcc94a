"""Every dialect against the answers recorded from its real framework."""

import re

import pytest

from restride._dialects import dialect_named
from restride._dialects.mindspore.traps import CROPS_AGAIN
from tests.dialects import conformance
from tests.dialects.conformance import FRAMEWORKS, difference, is_faulty, records, traps_of

ROUTES = [conformance.through_evaluate, conformance.through_modules]

each_framework = pytest.mark.parametrize("framework", FRAMEWORKS)


def describe(record, *details):
    shapes = {name: tuple(spec["shape"]) for name, spec in record["inputs"].items()}
    return " ".join(map(str, (record["id"], record["call"], shapes, *details)))


@each_framework
@pytest.mark.parametrize("route", ROUTES, ids=["evaluate", "modules"])
def test_results_and_refusals_are_the_recorded_ones(framework, route):
    wrong = [
        describe(record, *found)
        for record in records(framework)
        if not is_faulty(record) and (found := difference(framework, record, route))
    ]
    assert not wrong, "\n".join([f"{len(wrong)} differ", *wrong])


@each_framework
def test_traps_cover_the_faulty_records_and_no_sound_result(framework):
    apis, wrong = dialect_named(framework).apis, []
    for record in records(framework):
        if is_faulty(record):
            if not traps_of(framework, record):
                wrong.append(describe(record, "has no trap:", record.get("quirk", "a crash")))
        elif "outputs" in record and apis[record["api"]].traps:
            # A record is a first call, so it cannot show a fault that needs a second.
            traps = [trap for trap in traps_of(framework, record) if trap is not CROPS_AGAIN]
            wrong += [describe(record, "is sound, but:", trap.summary.en) for trap in traps]
    assert not wrong, "\n".join(wrong)


@each_framework
def test_each_trap_applies_to_its_own_example(framework):
    for api in dialect_named(framework).apis.values():
        for trap in api.traps:
            inputs = {name: {"shape": s, "dtype": "float32"} for name, s in trap.shapes.items()}
            assert trap in traps_of(framework, {"call": trap.example, "inputs": inputs})
            for text in (trap.summary, trap.condition):
                assert text.en and re.search("[\u4e00-\u9fff]", text.zh)


@pytest.mark.parametrize(
    ("change", "kind"),
    [
        ({"outputs": [{"shape": [2], "values": [1, 2]}]}, "result"),
        ({"outputs": [{"shape": [1, 2], "values": [2, 1]}]}, "result"),
        ({"output_dtype": "int32"}, "result"),
        ({"sequence": True}, "result"),
        ({"call": "np.flip(x, 1)"}, "refuses"),
        ({"call": "np.flip(x, 1)", "raises": "TypeError"}, "class"),
    ],
)
def test_the_comparison_sees_each_kind_of_difference(change, kind):
    record = {
        "call": "np.flip(x)",
        "inputs": {"x": {"shape": [2], "dtype": "float32"}},
        "outputs": [{"shape": [2], "values": [2, 1]}],
        "sequence": False,
    }
    assert difference("numpy", record) is None
    assert difference("numpy", record | change)[0] == kind

"""Plans restated as a framework's operators: against NumPy, at other lengths than were traced."""

import random

import chains
import jax
import numpy as np
import pytest
import torch
from systems import torchscript
from tensors.cases import CASES, SHAPE
from tensors.examples import agree, ramp
from torch.fx.experimental.proxy_tensor import make_fx

import restride as rs
from restride._backends.runner import Runner
from restride._graph.graph import Graph
from restride._graph.stages import schedule
from restride._libraries import library_of
from restride._libraries.numpy import NUMPY
from restride._libraries.symbolic import joining
from restride._libraries.symbolic.calls import StandIn
from restride._plan.box import Box, Plan
from restride._plan.layout import Layout
from restride._plan.sizes import Scope, value_at
from tests.dialects import conformance

pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit.trace")


def fused(function, x):
    graph = Graph(NUMPY, StandIn)
    result = function(graph.wrap(graph.add_input(Layout.dense(x.shape, 0, x.dtype), 4)))
    return Runner(schedule(graph.buffers, [result._restride_value.layout]))


def run_symbolically(runner, x):
    graph = make_fx(lambda x: runner.run(library_of([x]), [x]))(torch.zeros(x.shape))
    return graph(torch.tensor(x))


def test_a_trace_is_right_at_other_lengths_or_fails(rounds=80):
    rng, others = random.Random(0), 0
    for _ in range(rounds):
        shape = [rng.choice([1, 2, 3, 4, 6, 8, 12]) for _ in range(rng.randint(1, 4))]
        chain = chains.random_chain(rng, shape, rng.randint(1, 2), 2000)
        graph = torchscript("trace")(
            lambda x, c=chain: c.ours(x), torch.zeros(shape), check_trace=False
        )
        agree([graph(torch.tensor(ramp(shape)))], [chain.numpy(ramp(shape))])
        for _ in range(8):
            x = ramp([rng.choice([n, n, n, n, n + 1, n - 1, 2 * n, 0, 1]) for n in shape])
            try:
                result = graph(torch.tensor(x))
            except RuntimeError:
                continue
            others += list(x.shape) != shape
            # The chain's NumPy steps are written for one shape, so the core is the reference here.
            assert np.array_equal(result, chain.ours(x)), (chain, shape, x.shape)
    assert others > 2 * rounds


def test_fused_schedules(rounds=60):
    rng = random.Random(1)
    for _ in range(rounds):
        x = ramp(chains.random_shape(rng, 300))
        chain = chains.random_chain(rng, x.shape, rng.randint(2, 4), 2000)
        agree(run_symbolically(fused(chain.ours, x), x), [chain.numpy(x)])


@pytest.mark.parametrize("spare", [200, 0])
def test_boxes_that_no_straight_cut_parts(spare, monkeypatch):
    monkeypatch.setattr(joining, "_SPARE_BOXES", spare)

    def box(src, dst, rows, columns):
        return Box(0, src, dst, ((rows, columns, 3), (columns, 1, 1)))

    pinwheel = box(0, 0, 1, 2), box(2, 2, 2, 1), box(4, 7, 1, 2), box(6, 3, 2, 1), box(8, 4, 1, 1)
    runner = Runner.of(Plan((3, 3), pinwheel), np.dtype(np.float32), {0: 4})
    assert run_symbolically(runner, ramp([9]))[0].tolist() == [[1, 2, 3], [7, 9, 4], [8, 5, 6]]


def test_a_large_fused_schedule_needs_no_table():
    def chain(x):
        return rs.pad(rs.roll(rs.pad(x, [(0, 0), (1, 2), (2, 1)]), 5), 1)

    runner = fused(chain, x := ramp((3, 200, 300)))
    expected = np.pad(np.roll(np.pad(x, [(0, 0), (1, 2), (2, 1)]), 5), 1)
    agree(run_symbolically(runner, x), [expected])
    program = jax.make_jaxpr(lambda x: runner.run(library_of([x]), [x]))(x)
    assert "gather" not in str(program)


def test_windows_and_diagonals_without_the_frameworks_own():
    x = ramp((23, 5, 23))
    sizes = [(size, step) for size in (2, 7, 16, 23) for step in (1, 3, 9)]

    def views(x):
        return [rs.sliding_windows(x, n, 0, step=k) for n, k in sizes] + [rs.diagonal(x, -2, 0, 2)]

    windows = np.lib.stride_tricks.sliding_window_view
    agree(jax.jit(views)(x), [windows(x, n, 0)[::k] for n, k in sizes] + [x.diagonal(-2, 0, 2)])


_BY_TABLE = ("take, by a table", "take, flat", "gather", "scatter")


@pytest.mark.parametrize("name", [name for name in CASES if name not in _BY_TABLE])
def test_boxes_need_no_table(name):
    program = jax.make_jaxpr(CASES[name])(ramp(SHAPE))
    assert not program.consts
    assert "gather" not in str(program)


def test_a_cut_is_one_operation():
    graph = make_fx(lambda x: rs.tensor_split(x, 20))(torch.zeros(50, 2))
    assert graph.code.count("torch.ops.aten") == 1


@pytest.mark.parametrize("framework", conformance.FRAMEWORKS)
def test_the_frameworks_recorded_answers(framework):
    def route(framework, record):
        arrays = {k: torch.from_numpy(x) for k, x in conformance.ramps(record["inputs"]).items()}

        def call(*xs):
            return rs.evaluate(
                record["call"], dict(zip(arrays, xs, strict=True)), dialect=framework
            )

        return make_fx(call)(*map(torch.zeros_like, arrays.values()))(*arrays.values())

    answered = [r for r in conformance.records(framework) if "outputs" in r and r["inputs"]]
    for record in answered[::40]:
        if not conformance.is_faulty(record):
            assert conformance.difference(framework, record, route) is None, record["call"]


def test_sizes_agree_with_integers_wherever_their_conditions_hold():
    def formula(a, b):
        quotient, left = divmod(a * b + 3 * b - 1, b)
        return quotient, left, min(a - 4, b), 5 % a, abs(a - b) * (a != 7), (2 * a + 1) // -2

    scope, checked = Scope([6, 9]), 0
    sizes = formula(*scope.symbols)
    for values in [(a, b) for a in range(2, 14) for b in range(2, 14)]:
        if all(condition.test(values) for condition in scope.conditions.values()):
            assert [value_at(size, values) for size in sizes] == list(formula(*values))
            checked += 1
    assert checked > 20

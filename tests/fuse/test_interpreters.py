"""What differs between versions of CPython: their instructions, and how they report them."""

import argparse
import asyncio.base_events
import dataclasses
import inspect
import sys
import threading
import typing
from collections import defaultdict
from types import CodeType

import dask.array as da
import numpy as np
import pytest
from fuse.poison import Counts

import restride as rs
from restride._frontend.fuse.watch.sites import read_sites

X = np.arange(12.0).reshape(3, 4)
ROLLED = [X[2].tolist(), X[0].tolist(), X[1].tolist()]


def test_a_frame_is_still_followed_after_another_of_its_code_returns():
    def f(x, depth):
        y = np.roll(x, 1, 0)
        if depth:
            f(x, depth - 1)
        return y.tolist()

    before = Counts.reserved
    assert [rs.fuse(f)(X, 2) for _ in range(3)] == [ROLLED] * 3
    assert Counts.reserved > before


@pytest.mark.parametrize("other_is_fused", [False, True])
def test_a_frame_is_still_followed_while_another_thread_runs_its_code(other_is_fused):
    def f(x):
        y = np.roll(x, 1, 0)
        for _ in range(200):
            pass
        return y.tolist()

    def keep_calling():
        while not done.is_set():
            (fused if other_is_fused else f)(X)

    fused, done, interval = rs.fuse(f), threading.Event(), sys.getswitchinterval()
    other = threading.Thread(target=keep_calling)
    sys.setswitchinterval(1e-5)
    other.start()
    try:
        assert [fused(X) for _ in range(500)] == [ROLLED] * 500
    finally:
        done.set()
        other.join()
        sys.setswitchinterval(interval)


def codes_in(code):
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from codes_in(constant)


@pytest.mark.parametrize("module", [argparse, asyncio.base_events, dataclasses, typing])
def test_the_stack_depths_of_real_code_add_up(module):
    codes = codes_in(compile(inspect.getsource(module), module.__name__, "exec"))
    assert [code.co_qualname for code in codes if not read_sites(code, defaultdict(int))] == []


def delegated(items):
    yield from items


LOOPS = {
    "a comprehension": lambda items: [item for item in items],  # noqa: C416
    "a generator expression": lambda items: list(item for item in items),  # noqa: C400
    "one that is inlined": lambda items: tuple(item for item in items),
    "yield from": lambda items: list(delegated(items)),
}


@pytest.mark.parametrize("library", [np.asarray, da.from_array], ids=["late", "stand-in"])
@pytest.mark.parametrize("loop", LOOPS)
def test_a_loop_over_a_copy_reads_its_values(loop, library):
    def f(x):
        return [int(item) for item in LOOPS[loop](rs.roll(x, 1, 0))]

    assert rs.fuse(f)(library(np.arange(4))) == [3, 0, 1, 2]


@pytest.mark.parametrize("loop", LOOPS)
def test_a_loop_over_a_list_does_not_end_the_pass(loop):
    def f(x):
        return np.concatenate(LOOPS[loop]([np.roll(x, 1, 0), x]))

    assert rs.fuse(f)(X).tolist() == ROLLED + X.tolist()
    assert len(rs.fuse(f).plan(X).stages) == 1

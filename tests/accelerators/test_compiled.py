"""What the kernels compile to for an H100, and how many of them there are. Needs no device."""

import functools
import random
import re

import numpy as np
import pytest

import restride as rs
from bench.workloads import WORKLOADS
from restride._backends.triton import driver
from restride._backends.triton.launches import plan_launches
from restride._backends.triton.pieces import Units
from restride._backends.triton.tiling import CUDA, TileAxis

GPUTarget = pytest.importorskip("triton.backends.compiler").GPUTarget


def variants(fn, shapes, dtype="float32", alignment=16):
    arrays = [np.empty(shape, dtype) for shape in shapes]  # never touched, so never in memory
    units = Units(arrays[0].itemsize, {}, arrays[0].itemsize)
    return [
        launch.variant
        for stage in rs.fuse(fn).plan(*arrays).stages
        for launch in plan_launches(stage.work, units, alignment, CUDA)
    ]


def accesses(variant):
    """The bytes in each load and each store of the PTX."""
    compiled = driver.compile_kernel(driver.TritonKernel.of(variant), GPUTarget("cuda", 90, 32))
    assert compiled.asm["cubin"] and ".target sm_90" in compiled.asm["ptx"]
    found = {"ld": [], "st": []}
    for op, lanes, bits in re.findall(r"(ld|st)\.global(?:\.v(\d))?\.b(\d+)", compiled.asm["ptx"]):
        found[op].append(int(lanes or 1) * int(bits) // 8)
    return found["ld"], found["st"]


@pytest.mark.parametrize("dtype", ["uint8", "float16", "float32", "float64"])
@pytest.mark.parametrize(
    ("fn", "run"), [(lambda x: x[::-1, 16:], TileAxis.COLS), (np.transpose, TileAxis.ROWS)]
)
def test_aligned_boxes_move_sixteen_bytes_at_a_time(fn, run, dtype):
    (variant,) = variants(fn, [(1008, 1040)], dtype)
    loads, stores = accesses(variant)
    assert variant.style.src_run == run and set(loads) == set(stores) == {16}


@pytest.mark.parametrize(
    ("fn", "shapes"),
    [
        (lambda x: rs.pad(x, ((1, 1), (4, 4)), value=1), [(500, 512)]),
        (lambda *xs: rs.stack([x.T for x in xs]), [(256, 128)] * 3),
        (lambda *xs: rs.concat(xs), [(64, 512)] * 20),
        (lambda x: rs.take(x, np.arange(999) ** 2 % 500, 0), [(500, 512)]),
    ],
)
def test_steps_from_a_table_keep_accesses_wide(fn, shapes):
    variant = variants(fn, shapes)[0]
    loads, stores = accesses(variant)
    assert variant.sources or variant.style.indexed
    assert set(stores) == {16} and loads.count(16) == len(stores)  # other loads read the table


def test_a_misaligned_array_gets_narrow_accesses():
    (variant,) = variants(np.transpose, [(1008, 1040)], alignment=4)
    assert {*map(max, accesses(variant))} == {4}


@pytest.mark.parametrize(
    ("fn", "shape"),
    [
        (lambda x: x[:, ::-1].transpose(2, 0, 1), (512, 512, 3)),
        (lambda x: x[::2, ::-3], (999, 999)),
        (lambda x: rs.pad(x, 2, "reflect"), (5, 7)),
    ],
)
def test_a_warp_runs_along_the_columns_when_nothing_is_contiguous(fn, shape):
    (variant,) = variants(fn, [shape])
    ir = driver.compile_kernel(driver.TritonKernel.of(variant), GPUTarget("cuda", 90, 32)).asm[
        "ttgir"
    ]
    warps = dict(re.findall(r"^(#blocked\d*) = .*threadsPerWarp = \[(.*?)\]", ir, re.MULTILINE))
    found = re.findall(r"tt\.(?:load|store) .*tensor<(\d+)x(\d+)x!tt.ptr<\w+>, (#\w+)>", ir)
    assert len(found) == 2 and variant.tile[0] != variant.tile[1]
    for first, last, layout in found:
        threads = dict(zip((first, last), warps[layout].split(", "), strict=True))
        assert threads[str(variant.tile[1])] == "32"


def test_the_other_kernels_compile():
    (short,) = variants(lambda x: x[:, ::-1].transpose(2, 0, 1), [(512, 512, 3)], "uint8")
    (small,) = variants(lambda x: rs.pad(x, 2, "reflect"), [(5, 7)])
    (wide,) = variants(np.transpose, [(1 << 26, 48)], "uint8")
    assert short.style.src_run == TileAxis.NONE and small.sources and wide.style.wide
    assert [max(accesses(variant)[1]) for variant in (short, small, wide)] == [4, 4, 16]
    assert driver.compile_kernel(driver.WRITE_NUMBERS, GPUTarget("cuda", 90, 32)).asm["cubin"]


@pytest.mark.parametrize("workload", WORKLOADS, ids=lambda workload: workload.name)
def test_a_workload_takes_few_launches(workload):
    run = functools.partial(workload.run, np)
    assert 1 <= len(variants(run, workload.shapes, workload.dtype)) <= 3


def test_many_uneven_columns_take_few_launches():
    shapes = [(20_000, (1, 1, 3)[i % 3]) for i in range(300)]
    assert len(variants(lambda *xs: rs.concat(xs, 1), shapes)) <= 3


@pytest.mark.parametrize(
    ("fn", "shape"),
    [
        (lambda x: x.transpose(0, 2, 1, 3), lambda a, b: (4, a, 12, 64)),
        (np.transpose, lambda a, b: (a, b)),
        (lambda x: x[:, ::-1].transpose(2, 0, 1), lambda a, b: (a, b, 3)),
        (lambda x: rs.pad(x, ((1, 1), (1, 1), (0, 0))), lambda a, b: (a, b, 16)),
    ],
)
def test_changing_shapes_stop_compiling(fn, shape):
    rng = random.Random(0)
    seen, compilations = set(), []
    for _ in range(200):
        needed = set(variants(fn, [shape(rng.randint(1, 2000), rng.randint(1, 2000))]))
        compilations.append(len(needed - seen))
        seen |= needed
    assert len(seen) <= 20 and sum(compilations[100:]) <= 8

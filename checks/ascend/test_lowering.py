"""BatchToSpaceND's kernels lower to Ascend's device IR, as DMA transfers that fit on the chip.

The public packages stop there: `hivmc`, which would make a binary, is not among them.
Needs $RESTRIDE_FRAMEWORKS/triton-ascend, an environment with requirements.txt installed.
"""

import functools
import json
import math
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

from restride._backends.triton import kernels
from restride._backends.triton.driver import TritonKernel
from restride._backends.triton.launches import plan_launches
from restride._backends.triton.pieces import Units
from restride._backends.triton.tiling import ASCEND
from restride._dispatch.operators import OPERATORS
from restride._plan.layout import Layout

A5 = "Ascend950PR_9589"
BUFFER_BYTES = {A5: 248 << 10, "Ascend910B4": 192 << 10}
ODD = ((1, 1), (1, 0))
CASES = {
    "C=256 float32": ((32, 33, 33, 256), "float32", (2, 2), ODD),
    "C=4099 uint8": ((4, 9, 9, 4099), "uint8", (2, 2), ODD),
    "C=64 float16 uncropped": ((36, 32, 32, 64), "float16", (3, 3), None),
    "C=3 uint8": ((32, 360, 640, 3), "uint8", (2, 2), ODD),
    "C=1 float32": ((72, 256, 256, 1), "float32", (3, 3), ODD),
    "C=1 uint8": ((8, 1080, 1920, 1), "uint8", (2, 2), ODD),
    "C=4 float16 3-D": ((32, 32, 48, 48, 4), "float16", (2, 2, 2), ((0, 0), *ODD)),
}


def variants_of(shape, dtype, block, crops):
    x = Layout.dense(shape, 0, np.dtype(dtype))
    plan = OPERATORS["batch_to_space_nd"].apply([x], (block, crops), {})
    units = Units(x.dtype.itemsize, {}, x.dtype.itemsize)
    return sorted({launch.variant for launch in plan_launches(plan, units, 16, ASCEND)})


@functools.cache
def lower(variant, chip):
    kernel = TritonKernel.of(variant)
    types = kernel.signature(getattr(kernels, kernel.name))
    constants = [name for name in types if types[name] == "constexpr"]
    job = {
        "file": kernels.__file__,
        "chip": chip,
        "kernel": kernel.name,
        "signature": {name: kind for name, kind in types.items() if name not in constants},
        "constants": dict(zip(constants, kernel.constants, strict=True)),
    }
    python = Path(os.environ["RESTRIDE_FRAMEWORKS"], "triton-ascend", "bin", "python")
    script = Path(__file__).with_name("lower.py")
    done = subprocess.run([python, script], input=json.dumps(job), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def is_scalar(device_ir):
    """Whether it works out addresses one at a time, in place of one transfer for the tile."""
    return "memref.load" in device_ir


def buffer_bytes(device_ir):
    """The end of the last allocation in the unified buffer."""
    found = r"pointer_cast\(%c(\d+)_i64\w*\) : memref<([\dx]+)xi(\d+), #hivm.address_space<ub>>"
    return max(
        int(start) + math.prod(map(int, shape.split("x"))) * int(bits) // 8
        for start, shape, bits in re.findall(found, device_ir)
    )


@pytest.mark.parametrize("chip", BUFFER_BYTES)
@pytest.mark.parametrize("case", CASES)
def test_batch_to_space_lowers_within_the_buffer(case, chip):
    variants, used = variants_of(*CASES[case]), 0
    for variant in variants:
        log = lower(variant, chip)
        errors = [line for line in log.splitlines() if "error:" in line and "hivmc" not in line]
        assert not errors, variant
        assert "Cannot find hivmc" in log or "[ERROR]" not in log
        # The compiler's threads print the kernel and its small companion in either order.
        dumps = log.split("IR Dump After")[1:]
        device_ir = [dump for dump in dumps if "_infer_task_type_function()" not in dump][-1]
        assert "hivm.hir.load" in device_ir and "hivm.hir.store" in device_ir, variant
        assert not is_scalar(device_ir), variant
        used = max(used, buffer_bytes(device_ir))
    assert 0 < used <= BUFFER_BYTES[chip]
    print(f"{chip} {case}: {len(variants)} kernels, {used >> 10} of {BUFFER_BYTES[chip] >> 10} KiB")


def test_a_tile_too_large_for_the_buffer_is_noticed():
    variant = variants_of(*CASES["C=256 float32"])[0]
    assert "ub overflow" in lower(variant._replace(tile=(512, 128)), A5)


def test_a_scalar_loop_is_noticed():
    variant = variants_of(*CASES["C=256 float32"])[0]
    assert is_scalar(lower(variant._replace(loops=(2, 1)), "Ascend910B4"))

"""Records what the core computes in random pipelines whose results equal NumPy's and torch's."""

import os
import sys
from pathlib import Path
from unittest import mock

import numpy as np
from numpy.lib.array_utils import byte_bounds

from restride import _core, fuse

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))
_GIVEN = {}  # each computation's arguments. A later recording may get it from fuse's cache


def record_computations(small, large):
    """The cases, as computations.cpp reads them."""
    from fuse.arithmetic import check_pipeline  # which imports torch

    prepare, compute, cases = _core.Computation, _core.compute, {}

    def preparing(*arguments):
        computation = prepare(*arguments)
        _GIVEN[computation] = arguments[:3]
        return computation

    def computing(out, nbytes, parts):
        findings = compute(out, nbytes, parts)
        if out is not None and len(parts) == 1 and parts[0][0] in _GIVEN:
            case = _case(*_GIVEN[parts[0][0]], parts[0][2], out.tobytes(), findings)
            cases[case] = None
        return findings

    with (
        mock.patch.dict(os.environ, RESTRIDE_FUSE="always"),
        mock.patch.multiple(_core, Computation=preparing, compute=computing),
    ):
        for seed in range(small + large):
            check_pipeline(seed, 300 if seed < small else 60_000)
        before = len(cases)
        _round_near_ties()
        assert len(cases) > before, "the core did not compute the cast"
    return b"".join(cases)


def _round_near_ties():
    """Random numbers almost never show a cast to float16 that rounds twice."""
    halves = np.arange(0x7C00, dtype=np.uint16).view(np.float16).astype(np.float64)
    ties = (halves[1:] + halves[:-1]) / 2
    x = np.stack([ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf)])
    with np.errstate(under="ignore"):
        assert fuse(lambda x: x.astype(np.float16))(x).tobytes() == x.astype(np.float16).tobytes()


def _case(boxes, units, itemsize, inputs, result, findings):
    numbers = [findings, len(boxes)]
    for operands, instructions, dst, starts, axes in boxes:
        own = [units[operand[0]] for operand in operands]
        numbers += [dst * itemsize, itemsize, len(operands), len(instructions), len(axes)]
        for (source, *facts, step), start, unit in zip(operands, starts, own, strict=True):
            numbers += [source, start * unit, *facts, step * unit]
        for op, kind, arguments in instructions:
            numbers += [op, kind, *(*arguments, -1, -1)[:3]]
        for count, step, steps in axes:
            numbers += [count, step * itemsize, *np.multiply(steps, own)]
    case = np.array([*numbers, len(inputs)], np.int64).tobytes()
    for x in [*inputs, result]:
        x = np.frombuffer(x, np.uint8) if type(x) is bytes else x
        low, high = byte_bounds(x)
        data = _core.borrow(x, low, (high - low,), (1,), np.dtype(np.uint8))
        case += np.array([low - x.ctypes.data, high - low], np.int64).tobytes() + data.tobytes()
    return case

"""A record of a value that later writes cannot change, and how two records differ."""

import enum
import numbers

import numpy as np
import torch

from checks.census.contents import walk

PRINTABLE = (numbers.Number, str, bytes, np.generic, np.dtype, torch.dtype, enum.Enum, slice)


def record(value, name, strides):
    facts = {}
    for path, item in walk(value, name):
        facts[f"{path} type"] = type(item)
        if isinstance(item, torch.Tensor):
            facts[f"{path} dtype"] = item.dtype
            facts[f"{path} requires_grad"] = item.requires_grad
            facts[f"{path} values"] = _values(item)
            if strides:
                facts[f"{path} strides"] = item.stride()
        elif isinstance(item, np.ndarray):
            facts[f"{path} values"] = np.array(item, order="C")
            if strides:
                facts[f"{path} strides"] = item.strides
                facts[f"{path} writeable"] = item.flags.writeable
        elif isinstance(item, PRINTABLE):
            facts[f"{path} value"] = repr(item)
        elif isinstance(item, dict):
            facts[f"{path} keys"] = list(item)
    return facts


def _values(tensor):
    # Of a clone: torch marks for good any storage that NumPy has seen, and fuse may go by that.
    clone = tensor.detach().as_subclass(torch.Tensor).clone(memory_format=torch.contiguous_format)
    return (clone.view(torch.int16) if clone.dtype == torch.bfloat16 else clone).numpy()


def differences(got, expected):
    for key in expected | got:
        if key not in got or key not in expected:
            yield f"{key} is {'extra' if key in got else 'missing'}"
        elif isinstance(expected[key], np.ndarray):
            if how := _array_difference(got[key], expected[key]):
                yield f"{key}: {how}"
        elif got[key] != expected[key]:
            yield f"{key}: {got[key]!s:.100}, not {expected[key]!s:.100}"


def _array_difference(got, expected):
    if (got.dtype, got.shape) != (expected.dtype, expected.shape):
        return f"{got.dtype}{list(got.shape)}, not {expected.dtype}{list(expected.shape)}"
    if got.tobytes() == expected.tobytes():
        return None
    with np.errstate(all="ignore"):
        gap = np.abs(got.astype(complex) - expected)
    return f"other bits, {np.count_nonzero(gap)} of {gap.size} by up to {gap.max():.3g}"

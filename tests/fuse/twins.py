"""Running a function plain and fused, each on its own copy of the world, and comparing the two."""

import dataclasses
import random

import numpy as np
import torch
from fuse.poison import Counts

import restride as rs


def ramp(*shape, dtype=torch.float32):
    return torch.arange(int(np.prod(shape))).reshape(shape).to(dtype)


def all_strides(shape, strides):
    return tuple(strides)


def used_strides(shape, strides):
    """The stride of an axis of length 1 addresses nothing."""
    return [stride for length, stride in zip(shape, strides, strict=True) if length > 1]


def facts(x, strides):
    """All that a caller can tell about a value, as something that `==` compares. `strides` is
    one of the functions above, or False."""
    if isinstance(x, torch.Tensor):
        values = x.to_dense() if x.is_sparse else x.detach().as_subclass(torch.Tensor)
        layout = strides(x.shape, x.stride()) if strides and not x.is_sparse else None
        flags = x.requires_grad, x.is_inference()
        return type(x), x.dtype, x.shape, layout, flags, repr(values.tolist())
    if isinstance(x, np.ndarray):
        layout = (strides(x.shape, x.strides), x.flags.writeable) if strides and x.size else None
        return type(x), x.dtype, x.shape, layout, repr(x.tolist())
    if dataclasses.is_dataclass(x):
        return type(x), facts(vars(x), strides)
    if isinstance(x, dict):
        return type(x), {key: facts(value, strides) for key, value in x.items()}
    if isinstance(x, list | tuple):
        return type(x), [facts(item, strides) for item in x]
    return type(x), repr(x)


def outcomes(make, wrap, strides, calls):
    """`make` gives a function and its arguments, which are also its outside state."""
    for seed in (random.seed, np.random.seed, torch.manual_seed):
        seed(0)
    function, *arguments = make()
    function, seen = wrap(function), []
    for _ in range(calls):
        try:
            result = facts(function(*arguments), strides)
        except Exception as error:
            result = type(error), str(error)
        seen.append((result, facts(arguments, strides)))
    return seen, random.random(), np.random.random(), torch.rand(1).item()


def assert_twins(make, calls=3, raises=False, strides=all_strides):
    """Returns how many copies were put off."""
    before = Counts.reserved
    for views in (True, False):
        got = outcomes(make, rs.fuse(views=views), views and strides, calls)
        expected = outcomes(make, lambda function: function, views and strides, calls)
        for call, (ours, theirs) in enumerate(zip(got[0], expected[0], strict=True), 1):
            assert ours == theirs, f"call {call}, views={views}:\n{ours!s:.900}\n{theirs!s:.900}"
        assert got == expected, "the random generators are left in other states"
    if raises is not None:
        kind = expected[0][0][0][0]
        assert issubclass(kind, Exception) == raises, expected[0][0][0]
    return Counts.reserved - before

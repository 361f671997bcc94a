"""Random chains as expressions, and running translated code in NumPy and torch."""

import math

import numpy as np

import restride as rs
from tests.chains import random_chain, random_shape


def ramp(shape, dtype="float32", start=1):
    return np.arange(start, start + math.prod(shape)).reshape(shape).astype(dtype)


def chain_case(rng, size=200):
    """An expression in x, x's shape, and NumPy's own version of the expression."""
    while True:
        shape = random_shape(rng, size)
        chain, text = random_chain(rng, shape, rng.randint(1, 5), limit=1500), "x"
        for step in chain:
            name, _, arguments = step.text.partition("(")
            arguments = arguments.replace("Ellipsis", "...").replace("array(", "np.array(")
            text = f"{name}({text}, {arguments}"
        try:
            rs.evaluate(text, {"x": ramp(shape)})
        except rs.Error:  # a step that is not one call
            continue
        return text, shape, chain.numpy


def run(code, framework, arrays):
    """NumPy and torch run it themselves; for the others, their dialects do."""
    if framework == "numpy":
        return eval(code, {"np": np, **arrays})
    if framework != "torch":
        return rs.evaluate(code, arrays, dialect=framework)
    import torch

    def tensor(x):
        return list(map(tensor, x)) if isinstance(x, list) else torch.from_numpy(x.copy())

    return eval(code, {"torch": torch, **{name: tensor(x) for name, x in arrays.items()}})


def described(result):
    if isinstance(result, list | tuple):
        return list(map(described, result))
    array = np.asarray(result)
    return array.shape, array.dtype.name, array.ravel().tolist()

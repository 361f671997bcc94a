"""Random pipelines of layout, casts, arithmetic and picks, on every dtype and on special values."""

import random
import warnings

import numpy as np
import torch

import restride as rs

_BOTH = "bool uint8 uint8 int8 int16 int32 int64 float16 float32 float32 float64"
DTYPES = {np: _BOTH + " uint16 uint32 uint64", torch: _BOTH + " bfloat16"}
NUMBERS = [
    0,
    1,
    2,
    3,
    -1,
    127,
    255,
    256,
    70000,
    True,
    0.0,
    -0.0,
    0.5,
    127.5,
    0.229,
    -1e-3,
    1e30,
    1e-40,
]
SPECIAL = [
    0.0,
    -0.0,
    0.5,
    1.5,
    2.5,
    -0.5,
    np.inf,
    -np.inf,
    np.nan,
    -np.nan,
    65504,
    65520,
    6e-8,
    3e-8,
]
SPECIAL += [1e-40, 1e38, 1e300, 255.5, 256, -129, 2**24 + 1, 2**31, 2**63, 1 + 2**-11 + 2**-40]
# In each line x is the value so far, y is an array of its shape, c has one value for each place on
# its last axis, n and m are numbers, i is an axis and t is a dtype.
LINES = [
    "x + n", "x - n", "n - x", "x * n", "x / n", "n / x", "x + y", "y - x", "x * y", "x / y",
    "x * x", "x - c", "x / c", "x * c", "-x", "abs(x)", "xp.round(x)", "xp.clip(x, n, m)",
    "xp.clip(x, None, n)", "xp.minimum(x, y)", "xp.maximum(c, x)", "xp.where(x > n, x, y)",
    "xp.where(y <= x, n, x)", "xp.where(x != y, x * n, -x)", "cast(x, t)", "cast(x, t)",
    "cast(x, t)", "cast(x, xp.float32)", "cast(x, xp.float32) / 255", "update(x * 1, y, n)",
    "xp.flip(x, (i,))", "xp.moveaxis(x, i, -1)", "xp.moveaxis(x, -1, 0)", "xp.roll(x, 3, i)",
    "xp.concatenate([x, x * n], i)", "xp.stack([x, -x], i)", "x[..., ::2]", "x[1:]", "pad(x)",
    "x[picks]", "x[..., picks]", "x.reshape(-1, x.shape[-1])",
]  # fmt: skip
HELPERS = """
def cast(x, t):
    return x.astype(t) if type(x) is np.ndarray else x.to(t)

def pad(x):
    return np.pad(x, 1) if type(x) is np.ndarray else torch.nn.functional.pad(x, (1, 2))

def update(x, y, n):
    x *= n
    x[1:] -= y[1:]
    return x
"""


def random_array(rng, xp, shape, wild):
    dtype, source = rng.choice(DTYPES[xp].split()), np.random.default_rng(rng.getrandbits(32))
    order = rng.sample(range(len(shape)), len(shape)) if rng.random() < 0.3 else range(len(shape))
    in_memory = [shape[axis] for axis in order]
    if "float" in dtype:
        values = source.uniform(-wild * 300 + 1, 120, in_memory)
        if wild:
            values.flat[source.integers(0, values.size, 3)] = rng.sample(SPECIAL, 3)
    elif wild or dtype == "bool":
        values = source.integers(-(2**63), 2**63, in_memory) >> source.integers(0, 64, in_memory)
    else:
        values = source.integers(1, 120, in_memory)
    values = values.transpose(np.argsort(order))
    with np.errstate(all="ignore"):
        return values.astype(dtype) if xp is np else torch.from_numpy(values).to(getattr(xp, dtype))


def write_pipeline(seed, size):
    """Returns its source and its arguments. Each line is tried as it is written."""
    rng = random.Random(seed)
    xp, wild = (np, torch)[seed % 2], rng.random() < 0.4
    shape = [rng.choice([1, 2, 3, 3, 4, 7, 32, 33, 64]) for _ in range(rng.randint(0, 2))]
    shape.insert(rng.randint(0, len(shape)), max(2, size // int(np.prod(shape))))
    scope = {"np": np, "torch": torch, "xp": xp}
    exec(HELPERS, scope)
    x = random_array(rng, xp, shape, wild)
    lines, arguments, length = (
        [],
        [x, xp.asarray([1, -1, 0, 1, 1, 0] * rng.choice([1, 6]))],
        rng.randint(1, 7),
    )
    for _ in range(30):
        line = rng.choice(LINES)
        given = {"n": rng.choice(NUMBERS), "m": rng.choice(NUMBERS), "i": rng.randrange(x.ndim)}
        given["t"] = getattr(xp, rng.choice(DTYPES[xp].split()))
        for name, own in (("y", x.shape), ("c", x.shape[-1:])):
            if f" {name}" in line or f"{name} " in line or f"({name}," in line:
                given[name] = random_array(rng, xp, own, wild)
                if rng.random() < 0.7:
                    with np.errstate(all="ignore"):
                        given[name] = scope["cast"](given[name], x.dtype)
        try:
            with np.errstate(all="ignore"):
                result = eval(line, scope | given | {"x": x, "picks": arguments[1]})
        except Exception:
            continue
        if 0 < np.prod(result.shape) <= 8 * size + 4096 and len(lines) < length:
            lines.append(f"{', '.join(given)} = given[{len(lines)}]; x = {line}")
            x = result
            arguments.append(tuple(given.values()))
    source = "\n    ".join(["def f(x, picks, *given):", *lines, "return x"])
    exec(source, scope)
    return source, scope["f"], arguments


def outcome(function, arguments):
    """Its dtype, shape, bytes and warnings, and the order of its axes in memory."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        x = function(*arguments)
    if isinstance(x, torch.Tensor):
        strides, data = x.stride(), x.flatten().clone().view(torch.uint8).numpy().tobytes()
    else:
        strides, data = x.strides, x.tobytes()
    steps = [step for n, step in zip(x.shape, strides, strict=True) if n > 1]
    seen = sorted((w.lineno, str(w.message)) for w in caught)
    return {"dtype": x.dtype, "shape": x.shape, "strides": steps, "warnings": seen, "bytes": data}


def check_pipeline(seed, size):
    """Returns whether the core computed something, and did not hand it back to the library."""
    source, function, arguments = write_pipeline(seed, size)
    expected = outcome(function, arguments)
    for views in (True, False):
        got = outcome(rs.fuse(function, views=views), arguments)
        wrong = [
            key for key in expected if got[key] != expected[key] and (views or key != "strides")
        ]
        details = [(got[key], expected[key]) for key in wrong if key != "bytes"]
        assert not wrong, f"seed {seed}, size {size}: {wrong} {details}\n{source}"
    with np.errstate(all="ignore"):
        report = str(rs.fuse(function).plan(*arguments))
    return "computed box" in report and "ran the pass again" not in report

"""Random programs that mix views, copies, arithmetic, writes through aliases and outside state."""

import random
import re

import numpy as np
import torch
from fuse.twins import all_strides, assert_twins

import restride as rs

# In each line a and b are arrays, i and j are axes of a, n is a small number, and k is a key.
COMMON = [
    "r = a[k]", "r = a[k]", "r = a[None]", "r = a.swapaxes(i, j)", "r = a.swapaxes(i, j)",
    "r = a.reshape(-1)", "r = a.reshape(a.shape[::-1])", "r = a.flatten()", "r = a.ravel()",
    "r = a.squeeze()", "r = a[[0, -1, 0]]", "r = a[..., [-1, 0]]", "r = xp.moveaxis(a, i, j)",
    "r = xp.roll(a, n, i)", "r = xp.roll(a, n)", "r = xp.roll(a, (n, 1), (i, j))",
    "r = xp.flip(a, (i,))", "r = xp.concatenate([a, b], i)", "r = xp.concatenate([a, a[k]], i)",
    "r = xp.concatenate([a, a, a], j)", "r = xp.stack([a, a], i)", "r = xp.stack([a, b], -1)",
    "r = xp.hstack([a, a])", "r = xp.vstack([a, a])", "r = xp.dstack([a, a])",
    "r = xp.tile(a, (2, 1))", "r = xp.broadcast_to(a, (2, *a.shape))", "r = xp.rot90(a, n, (i, j))",
    "r = xp.fft.fftshift(a)", "r = xp.zeros_like(a)", "r = xp.full_like(a, n)",
    "r = xp.ones(a.shape, dtype=a.dtype)", "r = xp.zeros_like(a); r[k] = a[k]",
    "r = a + n", "r = a * b", "r = a.sum(i)", "r = xp.where(a > 5, a, -a)",
    "r = a / n - b", "r = n / (abs(a) + 0.5)", "r = xp.clip(a, 2, 9.5)", "r = xp.maximum(a, b)",
    "r = xp.round(a / 4)", "r = a[xp.asarray([[0, -1], [0, 0]])]", "r = a[..., [0, -1, 0, 0, -1]]",
    "a[k] *= n", "a -= b", "a /= 2", "a[k] += a[k]", "r = xp.asarray(a, dtype=xp.float64)",
    "a[k] = n", "a[k] = b[k]", "a[...] = xp.flip(a, (i,))", "a[0] = xp.roll(a[-1], 1)", "a += 1",
    "state['x'] = a", "state['all'].append(a[k])", "r = state['x']", "state['x'][k] = n",
    "state['n'] += float(a.sum())", "state['all'].append(a.tolist())", "a = None",
    "r = [xp.roll(a, m, i) for m in range(2)][n % 2]", "r = rs.flip(a, i)", "r = rs.pad(a, 1)",
]  # fmt: skip
ONLY = {
    np: [
        "r = a.copy()", "r = np.copy(a)", "r = a.copy('F')", "r = np.array(a)", "r = a[::-1]",
        "r = np.ascontiguousarray(a)", "r = np.asfortranarray(a)", "r = np.array([a, a])",
        "r = np.pad(a, 1)", "r = np.pad(a, (0, 1), 'edge')", "r = np.repeat(a, 2, i)",
        "r = a.take([0, 0], i)", "r = a.astype(a.dtype)", "r = a.ravel('K')", "r = a.T",
        "r = a.reshape(a.shape[::-1], order='F')", "r = np.array_split(a, 2, i)[0]",
        "r = a.astype(np.float64)", "r = (a > 3).astype(a.dtype, order='C')",
        "r = np.take_along_axis(a, np.zeros(a.shape, int), i)", "r = a.take(np.array([-1, 0]), i)",
        "a.fill(n)", "np.copyto(a, b)", "np.add(a, 1, out=a)", "torch.from_numpy(a).add_(1)",
        "np.concatenate([a[:1], a[1:]], out=b)", "r = np.zeros_like(a, shape=b.shape)",
        "r = np.full_like(a, n, order='A', shape=b.shape)", "r = np.unstack(a, axis=i)[-1]",
    ],
    torch: [
        "r = a.clone()", "r = a.contiguous()", "r = a.mT", "r = a.view(-1)", "r = a.detach()",
        "r = a.contiguous(memory_format=torch.channels_last)", "r = a.chunk(2, i)[0]",
        "r = F.pad(a, (1, 0))", "r = F.pad(a, (1, 1, 0, 1), 'replicate')", "r = a.unbind(i)[0]",
        "r = F.pad(a, (1, 1, 1, 0), 'reflect')", "r = F.pad(a, (1, 0), 'circular')",
        "r = a.repeat_interleave(2, i)", "r = a.index_select(i, torch.tensor([0, 0]))",
        "r = F.pixel_unshuffle(a, 2)", "r = F.pixel_shuffle(a, 2)", "r = F.channel_shuffle(a, 2)",
        "r = a.new_zeros(a.shape)", "r = a.unfold(i, 1, 2)", "r = F.unfold(a, 2)",
        "r = torch.nn.utils.rnn.pad_sequence([a, a[:1]], n > 1)",
        "r = a.double()", "r = a.to(torch.int32).float()", "a.sub_(n).div_(3).clamp_(min=1)",
        "r = a.gather(i, torch.zeros(a.shape, dtype=torch.long))",
        "a.zero_()", "a.copy_(b)", "a.mul_(2)", "a.detach().numpy()[k] = n", "a.transpose_(i, j)",
        "a.shape == b.shape and torch.cat([a[:1], a[1:]], out=b)",
    ],
}  # fmt: skip
_MOST = 1500  # elements


def make_input(rng, xp, gradients):
    shape = [rng.choice([1, 2, 2, 3, 4, 4]) for _ in range(rng.choice([1, 2, 3, 4, 4, 5]))]
    order, step = rng.sample(range(len(shape)), len(shape)), rng.choice([1, 1, 1, 2])
    if rng.random() < 0.4:
        order = [0, len(shape) - 1, *range(1, len(shape) - 1)][: len(shape)]  # channels last
    x = np.arange(np.prod(shape) * step, dtype=np.float32)[::step].reshape(shape)
    x = x.transpose(order) if rng.random() < 0.6 else x
    if xp is np:
        return x
    x = torch.empty_strided(x.shape, [s // 4 for s in x.strides]).copy_(torch.from_numpy(x))
    return x.requires_grad_() if gradients else x


def world(seed, xp, gradients):
    rng = random.Random(seed)
    x, y = make_input(rng, xp, gradients), make_input(rng, xp, gradients)
    return x, y if seed % 3 else x[...], {"x": make_input(rng, xp, False), "all": [], "n": 0}


def write_program(seed, xp, gradients):
    """Each line is tried as it is written, so that most programs run to their end."""
    rng, scope = random.Random(seed), _scope(xp)
    scope["v0"], scope["v1"], scope["state"] = world(seed, xp, gradients)
    names, lines, length = ["v0", "v1"], [], rng.randint(2, 12)
    for number in range(2, 80):
        a, b = names[-1] if rng.random() < 0.7 else rng.choice(names), rng.choice(names)
        line = rng.choice(COMMON + ONLY[xp])
        if len(lines) == length or (line == "a = None" and len(names) < 3):
            continue
        rank = scope[a].ndim
        key = [rng.choice([":", ":", "1:", ":-1", "::2", "0"]) for _ in range(rng.randint(1, rank))]
        words = {"a": a, "b": b, "r": f"v{number}", "n": rng.randint(1, 3), "k": ", ".join(key)}
        line = _fill(line, words | {"i": rng.randrange(rank), "j": rng.randrange(rank)})
        try:
            exec(line, scope)
        except Exception:
            if rng.random() < 0.05:
                lines.append(f"try: {line}\n    except Exception as e: state['all'].append(str(e))")
            continue
        lines.append(line)
        names = [name for name in [*names, f"v{number}"] if _is_usable(scope.get(name))]
    returned = ", ".join({names[-1]: 0, rng.choice(names): 0})
    return "\n    ".join(["def f(v0, v1, state):", *lines, f"return [{returned}]"])


def _scope(xp):
    return {"xp": xp, "np": np, "torch": torch, "F": torch.nn.functional, "rs": rs}


def _fill(line, words):
    return re.sub(r"(?<![.'\w])[abrnkij]\b", lambda match: str(words[match[0]]), line)


def _is_usable(x):
    return getattr(x, "ndim", 0) in range(1, 7) and 0 < np.prod(x.shape) <= _MOST


def check_program(seed, strides=all_strides):
    """Returns how many copies were put off."""
    xp, gradients = (np, torch, torch)[seed % 7 % 3], seed % 7 == 2
    source, scope = write_program(seed, xp, gradients), _scope(xp)
    exec(source, scope)
    try:
        deferred = assert_twins(lambda: (scope["f"], *world(seed, xp, gradients)), 2, None, strides)
        if gradients:
            fused = rs.fuse(scope["f"])
            assert _gradients(fused, seed) == _gradients(scope["f"], seed)
    except AssertionError as error:
        raise AssertionError(f"seed {seed}:\n{source}\n{error}") from error
    return deferred


def _gradients(function, seed):
    x, y, state = world(seed, torch, True)
    try:
        results = [r for r in function(x, y, state) if r.requires_grad]
        weights = [torch.arange(r.numel()).reshape(r.shape) % 7.0 for r in results]
        grads = torch.autograd.grad(results, [x, y], weights, allow_unused=True)
    except Exception as error:
        return type(error)
    return [None if grad is None else grad.tolist() for grad in grads]

"""Random chains of torch calls, against torch itself: as text, and traced."""

import math
import random
import warnings

import numpy as np
import pytest
import torch
from chains import in_one_pass

import restride as rs
from restride._dialects import dialect_named
from restride._dialects.dtypes import DTYPES
from restride._dialects.torch.copies import promote_types
from restride._frontend.shapes import trace

# A field in braces is a property of `Arguments`, drawn afresh each time; X is the chain so far.
CALLS = """
X.reshape({reshape}) | X.reshape(*{reshape}) | torch.reshape(X, shape={reshape})
X.view({reshape}) | X.view(*{reshape}) | X.view(-1) | X.view_as(X) | X.reshape_as(X.flatten())
X.flatten() | X.flatten({dim}) | torch.flatten(X, {dim}, {dim}) | X.ravel()
X.unflatten({dim}, {sizes}) | torch.unflatten(X, -1, (-1, {count}))
X.squeeze() | X.squeeze({dim}) | X.squeeze({dims}) | torch.squeeze(X, axis={dim})
X.unsqueeze({dim}) | torch.unsqueeze(X, {number}) | torch.atleast_2d(X) | torch.atleast_3d(X)
X.permute({order}) | X.permute(*{order}) | torch.permute(X, {dims})
X.transpose({dim}, {dim}) | X.swapaxes({dim}, {dim}) | torch.swapdims(X, {dim}, {dim})
X.t() | X.T | X.mT | X.mH | X.H | X.adjoint()
X.movedim({dim}, {dim}) | X.moveaxis({dims}, {dims}) | torch.movedim(X, {order}, {order})
X.expand({wider}) | X.expand(*{wider}) | X.broadcast_to({wider}) | X.expand_as(X[None])
torch.broadcast_tensors(X, X[None])[0]
X.diagonal({number}, {dim}, {dim}) | torch.diagonal(X, {number}) | torch.linalg.diagonal(X)
X.unfold({dim}, {count}, {count}) | X.narrow({dim}, {number}, {count}) | X.select({dim}, {number})
X.narrow_copy({dim}, {count}, {count})
X.as_strided(({count}, {count}), ({count}, {count})) | X.contiguous().as_strided((2, 2), (1, 2))
X.as_strided(X.shape[::-1], X.stride()[::-1]) | X.as_strided((2,), (X.stride({dim}),))
X.split({count}, {dim})[-1] | torch.split(X, {sizes}, {dim})[0] | X.chunk({count}, {dim})[-1]
X.tensor_split({count}, {dim})[-1] | X.tensor_split({numbers}, {dim})[-1] | X.unbind({dim})[-1]
torch.cat(X.chunk({count}, -1)[::-1], -1) | torch.tensor_split(X, torch.tensor({numbers}))[0]
X.hsplit({count})[-1] | X.vsplit({numbers})[0] | torch.dsplit(X, {count})[0]
torch.cat([X, X], {dim}) | torch.cat([X, X.flatten()[:0]], {dim}) | torch.stack([X, X], {dim})
torch.cat([X, X.to({dtype})], axis={dim}) | torch.stack([X.to({dtype}), X.to({dtype})])
torch.hstack([X, X]) | torch.vstack((X, X)) | torch.dstack([X, X]) | torch.column_stack([X, X])
torch.cat([X, torch.zeros_like(X)], {dim}) | torch.stack([X.new_full(X.shape, 3), X])
torch.stack([X, torch.ones(X.shape, dtype=X.dtype, device=X.device)])
X.flip({dims}) | X.flip({dim}) | X.fliplr() | torch.flipud(X) | X.rot90({number}, ({dim}, {dim}))
X.roll({number}) | X.roll({number}, {dim}) | torch.roll(X, {numbers}, {dims})
X.repeat({counts}) | X.repeat(*{counts}) | X.tile({counts}) | X.tile({count})
X.repeat_interleave({count}) | X.repeat_interleave({count}, dim={dim})
X.repeat_interleave(torch.tensor({sizes}), {dim})
X.index_select({dim}, torch.tensor({sizes})) | X.take(torch.tensor([{number}, {number}]))
X.gather({dim}, torch.tensor({table})) | torch.fft.fftshift(X) | torch.fft.ifftshift(X, {dim})
X.slice_scatter(X[1::2].flip(0), 0, 1, None, 2) | X.slice_scatter(X[..., :1], -1, {number})
X.select_scatter(X[-1], 0, {number}) | X.diagonal_scatter(X.diagonal(1).flip(-1), 1)
X.diagonal_scatter(X.diagonal(-1, -1, 0).flip(0), -1, -1, 0)
torch.einsum('i...j->j...i', X[None, None])
F.interpolate(X.float(), scale_factor={count}) | nn.Upsample(None, 3.0, 'nearest-exact')(X.float())
X[{key}] | X[{key}] | X[{key}] | X[{key}] | X[{key}] | X[{key}]
X.contiguous() | X.clone() | X.contiguous(memory_format=torch.channels_last)
X.to({dtype}) | X.float() | X.half() | X.long() | X.to('cpu', {dtype}) | X.type_as(X.double())
F.pad(X, {pad}) | F.pad(X, {pad}, value={fill}) | F.pad(X, {pad}, {mode}) | F.pad(X, {pad}, {mode})
F.pixel_shuffle(X, {count}) | F.pixel_unshuffle(X, {count}) | F.channel_shuffle(X, {count})
F.unfold(X.float(), {count}, padding={count}) | F.unfold(X.float(), 2, {count}, 1, ({count}, 1))
nn.Flatten()(X) | nn.Unflatten({dim}, {sizes})(X) | nn.Identity()(X) | nn.PixelShuffle({count})(X)
nn.PixelUnshuffle(2)(X) | nn.ChannelShuffle({count})(X) | nn.Unfold({count}, stride=2)(X.float())
nn.ZeroPad2d({number})(X) | nn.ConstantPad1d({pad}, {fill})(X) | nn.CircularPad2d({count})(X)
nn.ReflectionPad1d({count})(X.float()) | nn.ReplicationPad3d({number})(X.float())
"""
TEMPLATES = [call.strip() for line in CALLS.strip().splitlines() for call in line.split("|")]
NAMES = {"torch": torch, "nn": torch.nn, "F": torch.nn.functional}
CLASSES = (TypeError, ValueError, IndexError, RuntimeError)


class Arguments:
    """Mostly sound for the shape, and sometimes just beyond it."""

    def __init__(self, draw, shape):
        self.draw, self.shape, self.rank = draw, list(shape), len(shape)

    def __getitem__(self, name):
        return getattr(self, name)()

    def some(self, each, least=0):
        return tuple(each() for _ in range(self.draw.randint(least, 3)))

    def dim(self):
        beyond = self.draw.random() < 0.1 or not self.rank
        return self.draw.randrange(-self.rank - beyond, self.rank + beyond)

    def dims(self):
        return self.some(self.dim)

    def number(self):
        return self.draw.randint(-3, 4)

    def numbers(self):
        return list(self.some(self.number, 1))

    def count(self):
        return self.draw.choice([1, 1, 2, 2, 2, 2, 3, 3, 4, 0, -1])

    def sizes(self):
        return list(self.some(self.count, 1))

    def counts(self):
        return [self.draw.choice([1, 1, 1, 2, 2, 0]) for _ in range(self.rank + self.number() // 4)]

    def order(self):
        return self.draw.sample(range(self.rank), self.rank)

    def reshape(self):
        left, shape = math.prod(self.shape), []
        for _ in range(self.draw.randint(0, 3)):
            shape.append(self.draw.choice([n for n in range(1, 7) if left % n == 0]))
            left //= shape[-1]
        shape.append(self.draw.choice([left, left, -1, -1, -1, left + 1]))
        return self.draw.sample(shape, len(shape))

    def wider(self):
        lengths = [self.count() if n == 1 else self.draw.choice([n, n, -1]) for n in self.shape]
        return [self.count()] * self.draw.randint(0, 1) + lengths

    def table(self):
        shape = [self.draw.randint(1, max(n, 1)) for n in self.shape]
        return np.reshape(
            [self.draw.randint(0, 1) for _ in range(math.prod(shape))], shape
        ).tolist()

    def key(self):
        def entry():
            ends = [self.draw.choice(["", self.number()]) for _ in range(2)]
            plain = [":", "{}:{}".format(*ends), f"{ends[0]}::{self.count()}", self.number() // 2]
            lists = ["[0, -1]", "[[0], [1]]", "[0]", "torch.tensor([1, 0])", "[True, False]"]
            return str(self.draw.choice([*plain, *plain, "None", *self.draw.sample(lists, 3)]))

        entries = [entry() for _ in range(self.draw.randint(1, self.rank + 1))]
        if self.draw.random() < 0.3:
            entries.insert(self.draw.randint(0, len(entries)), "...")
        return ", ".join(entries)

    def dtype(self):
        return "torch." + self.draw.choice(["bool", "int16", "long", "half", "float32", "double"])

    def pad(self):
        pairs = max(1, self.rank - self.draw.choice([0, 1, 1, 2, 2]))
        return [self.draw.choice([0, 0, 1, 1, 1, 2, 3, -1, -2]) for _ in range(2 * pairs)]

    def mode(self):
        return repr(self.draw.choice(["reflect", "replicate", "circular"]))

    def fill(self):
        return self.draw.choice([0, 1, -2.5, 7.0])


def outcome(function, *args, **kwargs):
    try:
        with warnings.catch_warnings(action="ignore"):
            return function(*args, **kwargs)
    except CLASSES as error:
        return error


def random_chain(draw):
    """An input, statements that each replace `x`, and torch's answer. A refusal ends the chain."""
    shape = [draw.choice([1, 2, 2, 3, 4, 4, 6] * 4 + [0]) for _ in range(draw.randint(0, 4))]
    first = torch.arange(1.0, math.prod(shape) + 1).reshape(shape)
    if shape and draw.random() < 0.3:  # the same values, with gaps or in another order
        axis, step = draw.randrange(len(shape)), draw.randint(1, 2)
        spaced = first.movedim(axis, -1).repeat_interleave(step, -1).contiguous()
        first = spaced[..., step - 1 :: step].movedim(-1, axis)
    x, steps = first, []
    while len(steps) < 4 and isinstance(x, torch.Tensor) and x.numel() < 2000 and x.ndim < 7:
        call = draw.choice(TEMPLATES).format_map(Arguments(draw, x.shape)).replace("X", "x")
        answer = outcome(eval, call, {**NAMES, "x": x})
        if isinstance(answer, torch.Tensor) or draw.random() < 0.15:
            x = answer
            steps.append(f"x = {call}")
    return first, "\n".join(steps), x


def traced(text, x):
    names = dict(NAMES)
    exec("def chain(x):\n  " + text.replace("\n", "\n  ") + "\n  return x", names)
    return in_one_pass(names["chain"], x)


def difference(text, x, expected, found):
    """What is wrong with `found`, or None."""
    if isinstance(expected, Exception):
        wanted = next(kind for kind in CLASSES if isinstance(expected, kind))
        if "tuple index" in str(expected):  # the chain's own [-1], not torch's refusal
            wanted = (IndexError, rs.Error)
        if isinstance(found, wanted) or "not implemented for" in str(expected):
            return None
    elif not isinstance(found, Exception):
        found = torch.as_tensor(found)
        if found.dtype == expected.dtype and torch.equal(found, expected):
            return None
    # torch skips an index's bounds where there is nothing to read, and orders faults its own way.
    is_moot = isinstance(expected, Exception) or expected.numel() == 0
    if is_moot and isinstance(found, rs.Error) and "__getitem__" in str(found):
        return None
    # Where an answer depends on strides, it may be refused; `view` may allow more than torch does.
    if isinstance(found, rs.Error) and any(word in str(found) for word in ("stride", "overlap")):
        return None if "stride" in text else f"refused: {found}"
    if "view size is not compatible" in str(expected) and "\n" in text:
        return None
    return None if has_trap(text, x) else f"expected {expected!r}, found {found!r}"


def has_trap(text, x):
    """Whether restride warns of any step, after which the two need not agree."""
    steps = text.splitlines()
    for count in range(1, len(steps) + 1):
        result = outcome(trace, "\n".join(steps[:count]), {"x": x.shape}, dialect="torch")
        if isinstance(result, Exception):
            return bool(getattr(result, "traps", ()))
        if any(use.traps for use in result.graph.uses):
            return True
    return False


def differences(seed, count):
    draw = random.Random(seed)
    for _ in range(count):
        x, text, expected = random_chain(draw)
        routes = {
            "text": outcome(rs.evaluate, text, {"x": x.numpy()}, dialect="torch"),
            "text on tensors": outcome(rs.evaluate, text, {"x": x}),
            "traced": outcome(traced, text, x),
        }
        for route, found in routes.items():
            if problem := difference(text, x, expected, found):
                yield f"{route}, {x.shape}, strides {x.stride()}:\n{text}\n{problem}"


@pytest.mark.parametrize("seed", range(4))
def test_random_chains_agree_with_torch(seed):
    assert list(differences(seed, 250)) == []


def test_promotion_is_torchs():
    for a, first in DTYPES.items():
        for b, second in DTYPES.items():
            expected = outcome(torch.promote_types, getattr(torch, a), getattr(torch, b))
            found = outcome(promote_types, first, second)
            if isinstance(expected, Exception):
                assert isinstance(found, rs.Error), (a, b)
            else:
                assert f"torch.{found}" == str(expected), (a, b)


def test_every_path_is_torchs_own():
    dialect = dialect_named("torch")
    for path in [*dialect.apis, *dialect.constants]:
        parent, _, name = path.rpartition(".")
        assert hasattr(eval(parent, NAMES), name), path


@pytest.mark.parametrize("path", ["nn.functional.pad", "nn.functional.pixel_unshuffle"])
def test_traps_are_still_there(path):
    for trap in dialect_named("torch").apis[f"torch.{path}"].traps:
        x = torch.arange(1.0, math.prod(trap.shapes["x"]) + 1).reshape(trap.shapes["x"])
        real = outcome(eval, trap.example, {**NAMES, "x": x})
        ours = outcome(rs.evaluate, trap.example, {"x": x})
        assert isinstance(real, torch.Tensor)
        assert isinstance(ours, rs.Error) or ours.shape != real.shape


@pytest.mark.parametrize(
    "text",
    ["F.pad(x, (1, 0), value=n)", "x.new_full((1,), n)", "x.index_fill(0, torch.tensor([0]), n)"],
)
def test_a_fill_reaches_float16_through_float32(text):
    number = 1 + 2**-11 + 2**-40  # torch 2.13 gives 1 for it, though 1.001 is nearer
    result = rs.evaluate(f"n = {number}; {text}", {"x": np.zeros(2, "f2")}, dialect="torch")
    assert result[0] == 1

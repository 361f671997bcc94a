"""Seeded arguments of about a given size, in the shapes that real models and pipelines use."""

import math

import numpy as np
import torch

SMALL, MIB = 2**10, 2**20


class Data:
    """Each method makes about `size` bytes. Below 16 KiB no real shape fits, so it makes a toy."""

    def __init__(self, seed, size, grad=False):
        self.size, self.small, self.grad = size, size < 16 * SMALL, grad
        self.rng = np.random.default_rng(seed)
        self.generator = torch.Generator().manual_seed(seed)
        self.leaves = []

    def pick(self, small, large):
        return small if self.small else large

    def shape(self, small, large, itemsize=4):
        """The axis given as -1 takes up the size."""
        if self.small:
            return small
        length = max(1, round(self.size / itemsize / -math.prod(large)))
        return tuple(length if n == -1 else n for n in large)

    def side(self, per_pixel=4, multiple=8):
        return multiple * max(1, round(math.sqrt(self.size / per_pixel) / multiple))

    # Tensors are made by torch, since one that NumPy can also see is a special case for fuse.

    def tensor(self, *shape):
        values = torch.rand(shape, generator=self.generator)
        if not self.grad:
            return values
        self.leaves.append(values.requires_grad_())
        return values.clone()  # a function may write to its argument, but not to a leaf

    def integers(self, *shape, below=256, dtype=torch.int64):
        return torch.randint(below, shape, generator=self.generator, dtype=dtype)

    def fit(self, small, large):
        return self.tensor(*self.shape(small, large))

    def matrix(self):
        return self.tensor(self.side(), self.side())

    def pixels(self):
        return self.fit((1, 3, 8, 8), (-1, 3, 224, 224))

    def nchw(self):
        return self.fit((1, 16, 4, 4), (-1, 128, 28, 28))

    def nhwc(self):
        return self.fit((1, 14, 14, 2), (-1, 56, 56, 96))

    def windows(self):
        """Those of `nhwc`, whose height and width are `grid`."""
        x = self.nhwc()
        return x.view(-1, 7, 7, x.shape[-1])

    @property
    def grid(self):
        return self.pick((14, 14), (56, 56))

    @property
    def channels(self):
        return self.pick(2, 96)

    def tokens(self):
        return self.fit((1, 16, 16), (-1, 256, 384))

    def heads(self, length=None):
        """Batch, heads, sequence and features."""
        batch, heads, sequence, features = self.shape((1, 2, 8, 16), (1, 8, -1, 128))
        return self.tensor(batch, heads, length or sequence, features)

    def sequences(self):
        count, longest, features = self.shape((4, 8, 8), (-1, 400, 80))
        lengths = [longest, *self.rng.integers(longest // 2, longest, count - 1)]
        return [self.tensor(int(length), features) for length in lengths]

    def samples(self):
        count, *shape = self.shape((4, 3, 4, 4), (-1, 3, 224, 224))
        return [self.tensor(*shape) for _ in range(count)]

    def chw(self, channels=3):
        return self.integers(channels, self.side(3), self.side(3), dtype=torch.uint8)

    # NumPy

    def array(self, *shape, dtype=np.float32):
        if dtype == np.uint8:
            return self.rng.integers(256, size=shape, dtype=dtype)
        return self.rng.random(shape, dtype)

    def photo(self):
        return self.array(self.side(3), self.side(3), 3, dtype=np.uint8)

    def plane(self):
        return self.array(self.side(), self.side())

    def planes(self):
        return self.array(*self.shape((4, 8, 8), (-1, 128, 128)))

    def vector(self):
        """As long as the side of a square result."""
        return self.array(self.side(8, multiple=1), dtype=np.float64)

    def signals(self):
        return self.array(*self.shape((2, 128), (-1, 16000)))

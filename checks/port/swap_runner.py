"""Runs torch statements in a real framework with nothing changed but the prefix.

Each input is a view if it was one in the model, since some kernels read views wrongly.
"""

import functools
import math

import numpy as np

from checks.dialects.worker import as_numpy
from checks.port.statement_runner import Run, main


class Swapped(Run):
    def modules(self):
        prefix = self.module.mint if self.root == "mindspore" else self.module
        return {
            name: functools.reduce(getattr, path.split(".")[1:], prefix)
            for name, path in self.request["imports"].items()
            if path.partition(".")[0] == "torch" and "." not in name
        }

    def tensor(self, described):
        x, shape, strides = super().tensor(described), described["shape"], described.get("stride")
        if not strides or 0 in shape:
            return x
        order = sorted(range(len(shape)), key=lambda axis: -strides[axis])
        packed = np.ascontiguousarray(as_numpy(x).transpose(order))
        span = 1 + sum((n - 1) * stride for n, stride in zip(shape, strides, strict=True))
        if span == math.prod(shape):
            x = self.maker(packed)
        else:  # it has gaps
            x = self.maker(np.concatenate([packed, packed[..., :1]], -1))[..., :-1]
        return x if order == sorted(order) else x.permute(*np.argsort(order).tolist())


if __name__ == "__main__":
    main(Swapped)

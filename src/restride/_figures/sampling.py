"""Where many elements of a chain's tensors come from, asked for at once."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from restride._figures.chain import Chain, Tensor
from restride._figures.routes import Route
from restride._plan.box import Shape

Integers = np.ndarray[Any, np.dtype[np.int64]]
NO_INPUT = -1  # padding, or a constant


def offsets_of(shape: Shape, indices: Sequence[Sequence[int] | Integers]) -> Integers:
    """In C order, the elements at every combination of these indices."""
    offsets: Integers = np.zeros((), np.int64)
    for length, some in zip(shape, indices, strict=True):
        offsets = np.add.outer(offsets * length, np.asarray(some, np.int64))
    return offsets


def coordinate(offsets: Integers, shape: Shape, axis: int) -> Integers:
    return offsets // math.prod(shape[axis + 1 :]) % shape[axis]


class Sampler:
    def __init__(self, chain: Chain) -> None:
        self._chain = chain
        self._numbers = {tensor.traced.source: i for i, tensor in enumerate(chain.variables)}
        self._routes: dict[Tensor, Route] = {}

    def origins(self, tensor: Tensor, offsets: Integers) -> tuple[Integers, Integers]:
        """For each element, the number of its input and its offset there."""
        if tensor not in self._routes:
            self._routes[tensor] = Route(self._chain.traced, [tensor.traced])
        route = self._routes[tensor]
        inputs, places = np.full(offsets.size, NO_INPUT), np.zeros(offsets.size, np.int64)
        for which, source, found, _ in route.origins.of_many(route.outputs[0], offsets.ravel()):
            if isinstance(source, int) and source in self._numbers:
                inputs[which], places[which] = self._numbers[source], found
        return inputs.reshape(offsets.shape), places.reshape(offsets.shape)

"""Choosing the two axes of each tensor that make its sheets.

They are the last two, unless the last only rides along while the two before it move, as the
channels of an NHWC image do.
"""

import math
from numbers import Integral
from typing import Any

import numpy as np

from restride._figures.axes import by_tensor
from restride._figures.chain import Chain, Tensor
from restride._figures.sampling import NO_INPUT, Sampler, coordinate

_SAMPLES = 512
_GOLDEN = 0.6180339887  # its multiples spread evenly, and fall into step with no axis


def choose_sheets(chain: Chain, sampler: Sampler, given: Any) -> None:
    """Sets `sheet` on the tensors whose sheets are not their last two axes."""
    ends = [*chain.variables, *chain.outputs]
    if ends and all(len(tensor.shape) > 2 and tensor.traced.size for tensor in ends):
        is_image = all(tensor.axes[-3:] == ("H", "W", "C") for tensor in ends)
        if is_image or _staying(chain, sampler) == [False, False, True]:
            for tensor in chain.drawn:
                rank, is_last = len(tensor.shape), tensor.shape[-1:] == ends[0].shape[-1:]
                if rank > 2 and (is_last or tensor in ends):
                    tensor.sheet = rank - 3, rank - 2
    for tensor, items in by_tensor(chain, given, "sheet", chain.drawn, _fits).items():
        tensor.sheet = _axis(tensor, items[0]), _axis(tensor, items[1])


def _staying(chain: Chain, sampler: Sampler) -> list[bool]:
    """For each of the last three axes, whether it keeps its length and its elements their place."""
    stays = [True] * 3
    for result in chain.outputs[:2]:
        size = math.prod(result.shape)
        spread = (np.arange(_SAMPLES) * _GOLDEN % 1 * size).astype(np.int64)
        offsets = np.arange(size) if size <= _SAMPLES else np.minimum(spread, size - 1)
        inputs, places = sampler.origins(result, offsets)
        for number in set(inputs.tolist()) - {NO_INPUT}:
            shape, own = chain.variables[number].shape, inputs == number
            for back in (-3, -2, -1):
                before = coordinate(places[own], shape, len(shape) + back)
                after = coordinate(offsets[own], result.shape, len(result.shape) + back)
                stays[back] &= shape[back] == result.shape[back] and np.array_equal(before, after)
    return stays


def _axis(tensor: Tensor, item: Any) -> int:
    """By its name or its number. -1 if there is none."""
    rank = len(tensor.shape)
    if isinstance(item, str) and item in tensor.axes:
        return tensor.axes.index(item)
    is_number = isinstance(item, Integral) or str(item).removeprefix("-").isdecimal()
    return int(item) % rank if is_number and -rank <= int(item) < rank else -1


def _fits(tensor: Tensor, items: list[Any]) -> bool:
    axes = {_axis(tensor, item) for item in items}
    return len(items) == len(axes) == 2 and -1 not in axes

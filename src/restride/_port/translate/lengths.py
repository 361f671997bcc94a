"""What is certain about the shape of a step's result. It follows from the step, not the samples."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from restride._port.translate.facts import Free, Lengths
from restride._port.translate.meanings import SPLIT_AXES, STEPS
from restride._port.translate.running import Specs, specs_in
from restride._port.translate.symbols import Spread, Unevaluated, is_listed

_SAME_SHAPE = (
    "copy",
    "contiguous",
    "detach",
    "cast",
    "flip",
    "roll",
    "tril",
    "triu",
    "channel_shuffle",
)
_REORDERING = ("permute_dims", "reverse_axes", "swapaxes", "moveaxis")
_CUTTING = ("sections", "split_evenly", "chunk", "cut_at", "split_size", "split_sizes", *SPLIT_AXES)


def lengths_after(
    step: str, before: Lengths | None, arguments: Mapping[str, Any], specs: Sequence[Specs]
) -> Lengths | None:
    """None if even the rank is not certain. A sequence has the lengths of each of its arrays."""
    if step in _SAME_SHAPE:
        return before
    parts = [part for v in arguments.values() for part in (v if isinstance(v, tuple) else [v])]
    unknowns = [part for part in parts if isinstance(part, Unevaluated)]
    if not _settles_rank(step, before, arguments, unknowns):
        return None
    # The rank is the same in every case, so any sample shows it.
    ranks = {len(spec.shape) for each in specs for spec in specs_in(each)}
    if len(ranks) != 1:
        return None
    free: Lengths = (Free(),) * ranks.pop()
    shape = arguments.get("shape")
    if shape and len(shape) == len(free) and is_listed(shape):
        return tuple([n if isinstance(n, int) and n > 0 else Free() for n in shape])
    if step in _REORDERING and before and not unknowns:
        run = STEPS[step].run
        assert run
        numbered = np.broadcast_to(False, range(1, len(before) + 1))
        return tuple([before[n - 1] for n in run(numbered, **arguments).shape])
    return free


def _settles_rank(
    step: str, before: Lengths | None, arguments: Mapping[str, Any], unknowns: Sequence[Unevaluated]
) -> bool:
    if step in ("diag", "meshgrid"):
        return False
    if step in _CUTTING:
        return before is not None
    if any(isinstance(each, Spread) and not each.is_fixed for each in unknowns):
        return False
    if "shape" in arguments or step == "permute_dims":
        return True
    if step == "rearrange":
        return before is not None or "..." not in arguments["pattern"]
    if step == "squeeze_ones":
        named = () if unknowns else arguments["axes"]
        return bool(before and named) and not any(
            isinstance((before or ())[i], Free) for i in named
        )
    if step == "squeeze" and not arguments["axis"]:
        return False
    if step in ("flatten", "take", "select") and unknowns:  # an index may be a tensor, or None
        return False
    return before is not None

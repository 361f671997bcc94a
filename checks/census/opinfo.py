"""Every sample of torch's OpInfo database, fused and plain, with unfilled memory poisoned.

Each operator is called twice: on its sample, and on copies of it that are still put off.
"""

import argparse
import collections
import os
import re
import sys
import warnings
from pathlib import Path

import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_leaves, tree_map_only

import restride as rs

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))

from fuse.poison import Counts, poison_unfilled_memory

CALLS = 2
WITH_GRADIENTS = 4  # samples of each operator
UNINITIALISED = re.compile(r"(new_)?empty\w*|resize_(as_)?")


def direct(op, args, kwargs):
    return op(*args, **kwargs)


def on_copies(op, args, kwargs):
    copies = []
    for x in args:
        if type(x) in (list, tuple):
            copies.append(type(x)([copied(each) for each in x]))
        else:
            copies.append(copied(x))
    return copied(op(*copies, **kwargs))


def copied(x):
    return x.clone() if isinstance(x, torch.Tensor) else x


def twin(x):
    """An equal tensor with the same strides, in memory of its own."""
    if x.layout is not torch.strided:
        return x.detach().clone().requires_grad_(x.requires_grad)
    new = x.new_empty(0).set_(x.untyped_storage().clone(), x.storage_offset(), x.shape, x.stride())
    return (new.conj() if x.is_conj() else new).requires_grad_(x.requires_grad)


def facts(x, values=True):
    if not isinstance(x, torch.Tensor):
        return repr(x)
    strides = x.stride() if x.layout is torch.strided else None
    dense = x.detach().to_dense().resolve_conj().resolve_neg().contiguous()
    data = dense.reshape(-1).clone().view(torch.uint8).numpy().tobytes() if values else None
    return type(x), x.dtype, x.shape, strides, x.requires_grad, data


def outcome(function, op, sample, values):
    arguments = ((sample.input, *sample.args), sample.kwargs)
    args, kwargs = tree_map_only(torch.Tensor, twin, arguments)
    torch.manual_seed(0)
    try:
        results = tree_leaves(function(op, args, kwargs))
        inputs = tree_leaves((args, kwargs))
        found = [facts(x, values) for x in [*results, *inputs]]
        outputs, leaves = (
            [x for x in side if getattr(x, "requires_grad", False)] for side in (results, inputs)
        )
        if outputs and leaves and values:
            weights = [
                torch.ones_like(x) if x.layout is not torch.strided else _ramp(x) for x in outputs
            ]
            grads = torch.autograd.grad(outputs, leaves, weights, allow_unused=True)
            found += [None if x is None else facts(x)[-1] for x in grads]
        return found
    except Exception as error:
        return type(error), str(error).partition("\n")[0]


def _ramp(x):
    return (torch.arange(x.numel()).reshape(x.shape) % 7).to(x.dtype)


def samples_of(info):
    """Each variant of the operator with each of its samples, in one dtype."""
    supported = info.supported_dtypes("cpu")
    dtype = torch.float32 if torch.float32 in supported else min(supported, key=str, default=None)
    if dtype is None:  # it has no CPU kernel
        return
    for i, sample in enumerate(info.sample_inputs("cpu", dtype)):
        yield info.op, sample
        if i < WITH_GRADIENTS:
            yield from ((f, sample) for f in (info.method_variant, info.inplace_variant) if f)
    if info.supports_autograd and (dtype.is_floating_point or dtype.is_complex):
        tracked = info.sample_inputs("cpu", dtype, requires_grad=True)
        yield from (
            (info.op, sample) for _, sample in zip(range(WITH_GRADIENTS), tracked, strict=False)
        )


def main(pattern):
    counts, different = collections.Counter(), set()
    fused = {function: rs.fuse(function, views=True) for function in (direct, on_copies)}
    for info in op_db:
        if not re.search(pattern, info.full_name):
            continue
        values, any_direct = not UNINITIALISED.fullmatch(info.name), False
        for op, sample in samples_of(info):
            for function, wrapped in fused.items():
                before = Counts.reserved
                got = [outcome(wrapped, op, sample, values) for _ in range(CALLS)]
                expected = outcome(function, op, sample, values)
                deferred = Counts.reserved > before
                counts["calls"] += CALLS
                counts[f"calls that put off a copy, {function.__name__}"] += CALLS * deferred
                counts["calls that raise as torch does"] += CALLS * isinstance(expected, tuple)
                any_direct |= deferred and function is direct
                if got == [expected] * CALLS:
                    continue
                if any(outcome(function, op, sample, values) != expected for _ in range(20)):
                    counts["samples on which torch differs from itself"] += 1
                elif info.full_name not in different:
                    different.add(info.full_name)
                    print(f"DIFFERS {info.full_name}, {function.__name__}: {sample.summary()}")
                    print(f"    {got[0]!s:.300}\n    {expected!s:.300}", flush=True)
        counts["operators"] += 1
        counts["operators that are themselves put off"] += any_direct
    for name, count in sorted(counts.items()):
        print(f"{count:8} {name}")
    print(f"{len(different):8} operators differ")
    return bool(different)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", nargs="?", default="", help="a pattern to find in operators' names")
    os.environ["RESTRIDE_FUSE"] = "always"
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    poison_unfilled_memory()
    sys.exit(main(parser.parse_args().name))

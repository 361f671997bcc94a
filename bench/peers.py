"""Each peer's way to run a workload. A peer's arrays are made before it is timed."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

import restride as rs
from bench.timing import Call

Run = Callable[..., Any]  # takes an array namespace, then the arrays


def with_restride(run: Run, xs: Sequence[Any]) -> Call:
    return partial(rs.fuse(partial(run, np)), *xs)


def traced(function: Run, xs: Sequence[Any]) -> Any:
    """The whole function as one plan, as it is for a file or a Dask array."""
    # Imported here, since `beside` also loads this module with other commits' restride.
    from restride._dialects import proxy_for
    from restride._frontend.program import FinishedTrace, add_input
    from restride._graph.graph import Graph
    from restride._libraries.numpy import NUMPY

    graph = Graph(NUMPY, proxy_for(NUMPY))
    return FinishedTrace(graph, function(*[graph.wrap(add_input(graph, x)) for x in xs]))


def with_plan(run: Run, xs: Sequence[Any]) -> Call:
    """The copy alone, as a repeated call of one operator runs it: the function is not run again."""
    from restride._libraries.numpy import NUMPY

    runner = traced(partial(run, np), xs).runner
    return lambda: runner.run(NUMPY, xs)[0]


def with_numpy(run: Run, xs: Sequence[Any]) -> Call:
    return lambda: np.ascontiguousarray(run(np, *xs))


def torch_namespace() -> Any:
    """torch's own functions, under the names that the workloads use."""
    import torch

    class Namespace:
        transpose, reshape, roll, flip = torch.permute, torch.reshape, torch.roll, torch.flip
        concatenate, stack, array_split = torch.cat, torch.stack, torch.tensor_split

        asarray, clip, round = torch.tensor, torch.clip, torch.round
        uint8, float16, float32 = torch.uint8, torch.float16, torch.float32

        @staticmethod
        def astype(x: Any, dtype: Any) -> Any:
            return x.to(dtype)

        @staticmethod
        def pad(
            x: Any, widths: Sequence[tuple[int, int]], constant_values: int | None = None
        ) -> Any:
            flat = [n for pair in reversed(widths) for n in pair]
            return torch.nn.functional.pad(x, flat, value=constant_values)

    return Namespace


def with_torch(run: Run, xs: Sequence[Any], compiled: bool = False) -> Call:
    import torch

    namespace = torch_namespace()

    def call(*tensors: Any) -> Any:
        return run(namespace, *tensors).contiguous()

    tensors = [torch.tensor(x) for x in xs]
    if compiled:
        torch.compiler.reset()  # or it stops compiling `call` after a few workloads
        return partial(torch.compile(call, dynamic=False, fullgraph=True), *tensors)
    return partial(call, *tensors)


def with_jax(run: Run, xs: Sequence[Any]) -> Call:
    import jax

    arrays = jax.block_until_ready([jax.numpy.array(x) for x in xs])
    jitted = jax.jit(partial(run, jax.numpy))
    return lambda: jitted(*arrays).block_until_ready()


PEERS: dict[str, Callable[[Run, Sequence[Any]], Call]] = {
    "NumPy": with_numpy,
    "torch": with_torch,
    "torch.compile": partial(with_torch, compiled=True),
    "jax.jit": with_jax,
}

"""Single operators beside the kernels that frameworks wrote for them.

Each framework has an interpreter of its own, without restride, which runs this file as a module.
"""

import json
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from bench.report import Figure, Report, matching
from bench.timing import Call, check, race_limit, random_array
from bench.workloads import WORKLOADS

# workload: the framework's name and its environment
ROWS = {
    "batch_to_space C=256": ("TensorFlow", "tensorflow-cpu"),
    "batch_to_space C=3": ("TensorFlow", "tensorflow-cpu"),
    "batch_to_space C=1": ("TensorFlow", "tensorflow-cpu"),
    "parallel_concat": ("MindSpore", "mindspore"),
}


def _restride(xs: list[Any], block: Any = None, crops: Any = None) -> Call:
    import restride as rs

    if block is None:
        return lambda: rs.parallel_concat(xs)
    return lambda: rs.batch_to_space_nd(xs[0], block, crops)


def _tensorflow(xs: list[Any], block: Any, crops: Any) -> Call:
    import tensorflow as tf

    arguments = [tf.constant(value) for value in (xs[0], block, crops)]
    return lambda: tf.batch_to_space(*arguments)


def _mindspore(xs: list[Any]) -> Call:
    import mindspore

    mindspore.runtime.launch_blocking()  # or a call returns before its kernel has run
    tensors, operator = [mindspore.Tensor(x) for x in xs], mindspore.ops.ParallelConcat()
    return lambda: operator(tensors)


_PEERS: dict[str, Callable[..., Call]] = {"TensorFlow": _tensorflow, "MindSpore": _mindspore}


def share(name: str, prepare: Callable[..., Call]) -> float:
    (workload,) = [workload for workload in WORKLOADS if workload.name == name]
    xs = [random_array(shape, workload.dtype, i) for i, shape in enumerate(workload.shapes)]
    call, expected = prepare(xs, **workload.run.keywords), workload.run(np, *xs)
    result = call()
    check(name, result.asnumpy() if hasattr(result, "asnumpy") else result, expected)
    times = race_limit(expected.nbytes, {"call": call}, rounds=6)
    return times["limit"] / times["call"]


def kernels(rows: str) -> Report:
    """batch_to_space beside TensorFlow's kernel, and parallel_concat beside MindSpore's"""
    figures = []
    for name, (framework, folder) in matching(rows, ROWS).items():
        python = Path(os.environ.get("RESTRIDE_FRAMEWORKS", ".frameworks"), folder, "bin/python")
        beside = f"{framework} is not installed"
        if python.exists():
            command = [python, "-m", "bench.kernels", name]
            done = subprocess.run(command, capture_output=True, text=True, check=False)
            if done.returncode:
                raise RuntimeError(f"{framework} failed on {name}:\n{done.stderr}")
            beside = f"{framework} {json.loads(done.stdout.splitlines()[-1]):.2f}"
        figures.append(Figure(f"{name}, eager", share(name, _restride), beside=beside))
    return Report(figures)


if __name__ == "__main__":
    print(json.dumps(share(sys.argv[1], _PEERS[ROWS[sys.argv[1]][0]])))

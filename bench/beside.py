"""Workloads and small calls, in this checkout and at another commit, taking turns."""

import argparse
import functools
import json
import os
import re
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch

import restride as rs
from bench.generated import unseen_workloads
from bench.peers import torch_namespace, with_restride
from bench.report import table
from bench.shapes import PERMUTATIONS
from bench.small import OPERATORS, SHAPE, repeated
from bench.timing import Call, best, geomean, random_array
from bench.workloads import WORKLOADS

ROOT = Path(__file__).parents[1]
ROUNDS, WARM_UP = 5, 12
BY_NAME = {workload.name: workload for workload in WORKLOADS}
GENERATED = unseen_workloads()
PERMUTED = {f"{shape} to {axes}": (shape, axes) for shape, axes in PERMUTATIONS}
ROWS = {
    "arrays": list(BY_NAME),
    "tensors": list(BY_NAME),
    "backward": [name for name, each in BY_NAME.items() if each.dtype.startswith("float")],
    "small calls": list(OPERATORS),
    "unseen": list(GENERATED),
    "permutations": list(PERMUTED),
}


@functools.lru_cache(1)
def prepared(kind: str, name: str) -> Call:
    if kind == "small calls":
        return repeated(OPERATORS[name][0], np.zeros(SHAPE, np.float32))
    if kind == "permutations":
        shape, axes = PERMUTED[name]
        x = random_array(shape, np.float32).transpose(axes)
        return functools.partial(rs.copy, x, out=np.empty(x.shape, x.dtype))
    workload = (BY_NAME | GENERATED)[name]
    xs = [random_array(shape, workload.dtype, i) for i, shape in enumerate(workload.shapes)]
    call = with_restride(workload.run, xs)
    if kind in ("tensors", "backward"):
        tensors = [torch.tensor(x, requires_grad=kind == "backward") for x in xs]
        fused = rs.fuse(functools.partial(workload.run, torch_namespace()))
        call = functools.partial(fused, *tensors)
    best(call, 0, WARM_UP)
    if kind != "backward":
        return call
    y: Any = call()
    weights = torch.ones_like(y)
    return lambda: torch.autograd.grad(y, tensors, weights, retain_graph=True)


def built(commit: str) -> Path:
    """A folder that holds restride as it was at that commit."""
    full = subprocess.check_output(["git", "rev-parse", commit], cwd=ROOT, text=True).strip()
    folder = ROOT / "build" / f"at-{full[:12]}"
    if not folder.exists():
        with tempfile.TemporaryDirectory() as source:
            archive = subprocess.check_output(["git", "archive", full], cwd=ROOT)
            subprocess.run(["tar", "-x", "-C", source], input=archive, check=True)
            options = ["-q", "--no-deps", "--no-build-isolation", "--target", folder, source]
            subprocess.run([sys.executable, "-m", "pip", "install", *options], check=True)
    return folder


def worker(folder: Path | None) -> subprocess.Popen[str]:
    # -S leaves out the editable install, whose hook would find this checkout first.
    paths = os.pathsep.join([str(folder), sysconfig.get_path("purelib"), *sys.path])
    return subprocess.Popen(
        [sys.executable, *(["-S"] if folder else []), "-m", "bench.beside", "--worker", "-"],
        env=os.environ | ({"PYTHONPATH": paths} if folder else {}),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )


def ask(process: Any, kind: str, name: str) -> float:
    print(json.dumps([kind, name]), file=process.stdin, flush=True)
    return float(process.stdout.readline())


def main(commit: str, rows: str) -> None:
    with worker(built(commit)) as theirs, worker(None) as ours:
        for kind, names in ROWS.items():
            body = []
            for name in filter(lambda name: re.search(rows, f"{kind}: {name}"), names):
                turns = [[ask(each, kind, name) for each in (theirs, ours)] for _ in range(ROUNDS)]
                then, now = map(min, zip(*turns, strict=True))
                body.append([name, f"{then * 1e6:.0f}", f"{now * 1e6:.0f}", now / then])
            if body:
                body.append(["geometric mean", "", "", geomean([row[-1] for row in body])])
                print(table([kind, f"{commit}, µs", "here, µs", "ratio"], body), "\n", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commit")
    parser.add_argument("--rows", default="", help="a pattern to find in 'kind: name'")
    parser.add_argument("--worker", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.worker:
        for line in sys.stdin:
            print(best(prepared(*json.loads(line)), 0.02), flush=True)
    else:
        main(options.commit, options.rows)

"""Real Paddle, MindSpore and TensorFlow tensors, each library in its own environment."""

import os
import subprocess
from pathlib import Path

import pytest

import restride

HERE = Path(__file__).parent
ENVIRONMENTS = {"paddle": "paddlepaddle", "mindspore": "mindspore", "tensorflow": "tensorflow-cpu"}


@pytest.mark.parametrize("framework", ENVIRONMENTS)
def test_round_trips(framework, tmp_path):
    # The environments hold only their framework, so they are lent this restride and its core.
    package = tmp_path / "restride"
    package.mkdir()
    for path in {*Path(restride.__file__).parent.iterdir(), Path(restride._core.__file__)}:
        (package / path.name).symlink_to(path)
    python = Path(os.environ["RESTRIDE_FRAMEWORKS"], ENVIRONMENTS[framework], "bin/python")
    paths = os.pathsep.join(map(str, [tmp_path, HERE, HERE.parents[1] / "tests"]))
    done = subprocess.run(
        [python.absolute(), "-m", "unittest", f"with_{framework}"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": paths},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-20_000:]

"""What any install must do, with nothing but NumPy beside it."""

import subprocess
import sysconfig
import tempfile
from importlib.util import find_spec
from pathlib import Path

import numpy as np

import restride as rs

assert "site-packages" in rs.__file__ and Path(rs.__file__).with_name("py.typed").exists()
x = np.arange(4 * 300 * 200 * 3, dtype=np.float32).reshape(4, 300, 200, 3)
expected = x.reshape(2, 2, 300, 200, 3).transpose(2, 0, 3, 1, 4).reshape(1, 600, 400, 3)[:, 1:]
assert np.array_equal(rs.fuse(lambda x: x[::-1].T)(x), x[::-1].T)

with tempfile.TemporaryDirectory() as folder:

    def restride(*arguments):
        command = [Path(sysconfig.get_path("scripts"), "restride"), *arguments]
        return subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8")

    np.save(f"{folder}/in.npy", x)
    call = "batch_to_space_nd(x, [2, 2], [[1, 0], [0, 0]])"
    for arguments in [
        ("run", call, "x=in.npy", "-o", "out.npy"),
        ("draw", call, "x=4,2,2,1", "-o", "figure.svg"),
        ("draw", call, "x=4,2,2,1", "-o", "figure.html"),
        ("translate", "torch.flip(x, [0])", "--to", "paddle"),
        ("compare", "torch.flip(x, [0])", "np.flip(x, 0)", "x=N,3"),
    ]:
        done = restride(*arguments)
        assert done.returncode == 0, done.stderr
    assert np.array_equal(np.load(f"{folder}/out.npy"), expected)
    png = restride("draw", call, "x=4,2,2,1", "-o", "figure.png")
    if find_spec("resvg_py"):
        assert png.returncode == 0, png.stderr
    else:
        assert png.returncode and "restride[png]" in png.stderr, png.stderr
print("ok")

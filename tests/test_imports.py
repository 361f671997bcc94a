"""Importing restride loads no framework, and drawing needs none."""

import subprocess
import sys

import pytest

from restride._cli import main


def test_the_core_path_imports_no_framework():
    code = """
import sys, numpy
before = set(sys.modules)
import restride as rs, restride.dialects.torch, restride.dialects.tensorflow
rs.fuse(numpy.flip)(rs.evaluate("paddle.flatten(x)", {"x": numpy.ones(3)}))
print(*{name.split(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)
"""
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert set(loaded) - {"numpy", "ml_dtypes"} == {"restride"}


MODEL = """
import torch
import torch.nn.functional as F
from torch import Tensor, nn


class Unused(nn.Module):
    pass


def windows(x: Tensor, size: int = 2) -> torch.Tensor:
    x = torch.roll(F.pad(x, (0, 1)), shifts=(-1, -1), dims=(0, 1))
    x = x.view(x.size(0) // size, size, -1, size).transpose(1, 2).contiguous()
    return torch.cat(x.flatten(0, 1).chunk(2), dim=-1).to(torch.float16)


def methods(x):
    return nn.Flatten()(x.t().unsqueeze(0).repeat(2, 1, 1))
"""


@pytest.mark.parametrize("name", ["windows", "methods"])
def test_a_torch_function_is_drawn_alike_without_torch(tmp_path, name):
    (tmp_path / "model.py").write_text(MODEL)
    words = ["draw", f"{tmp_path / 'model.py'}:{name}", "x=4,5", "--no-steps", "-o"]
    code = (
        "import sys; sys.modules['torch'] = None; from restride._cli import main; sys.exit(main())"
    )
    subprocess.run([sys.executable, "-c", code, *words, tmp_path / "without.txt"], check=True)
    assert main([*words, str(tmp_path / "with.txt")]) == 0
    assert (tmp_path / "without.txt").read_bytes() == (tmp_path / "with.txt").read_bytes()

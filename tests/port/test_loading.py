"""`draw`, `translate` and `compare` load a user's file alike, as `import` would."""

import sys
from pathlib import Path

import pytest

from restride._cli import main

FLIP = "import numpy as np\ndef f(x):\n    return np.flip(x, 0)\n"
FILES = {
    "plain.py": FLIP,
    "json.py": FLIP,
    "v1.2.py": FLIP,
    "模型.py": FLIP,
    "arguments.py": "import argparse\nargparse.ArgumentParser().parse_args()\n" + FLIP,
    "guarded.py": FLIP + "if __name__ == '__main__':\n    raise SystemExit(1)\n",
    "records.py": """
from __future__ import annotations
import dataclasses, pickle, sys
import numpy as np

@dataclasses.dataclass
class Settings:
    axis: int = 0

def f(x):
    assert len(sys.argv) == 1 and __name__ == "records"
    return np.flip(x, pickle.loads(pickle.dumps(Settings())).axis)

class Flip:
    def __call__(self, x):
        return np.flip(x, 0)

    @staticmethod
    def apply(x):
        return np.flip(x, 0)
""",
    "src/net/__init__.py": "from .parts import AXIS\n",
    "src/net/parts.py": "AXIS = 0\n",
    "src/net/layers/__init__.py": "",
    "src/net/layers/model.py": """
import numpy as np
from .. import AXIS

def f(x):
    from net import parts
    return np.flip(x, AXIS + parts.AXIS)
""",
    "scripts/beside.py": "import numpy\nfrom neighbour import f as g\ndef f(x): return g(x)\n",
    "scripts/neighbour.py": FLIP,
    "uses_paddle.py": "from paddle_parts import f\n",
    "paddle_parts.py": "import paddle\ndef f(x):\n    return paddle.flip(x, [0])\n",
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["restride", "draw", "--lang", "zh"])
    for name, text in FILES.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text, "utf-8")


def translated(target, capsys):
    assert main(["translate", target, "x=3", "--to", "numpy"]) == 0
    names = {}
    exec(capsys.readouterr().out, names)
    return list(names.values())[-1]([1, 2, 3]).tolist()


@pytest.mark.parametrize(
    "target",
    [
        *["plain.py：f", "json.py:f", "v1.2.py:f", "模型.py:f", "arguments.py:f", "guarded.py:f"],
        *["records.py:f", "records.py:Flip", "records.py:Flip.apply"],
        *["src/net/layers/model.py:f", "scripts/beside.py:f"],
    ],
)
def test_all_three_commands_load_it(target, capsys):
    before = list(sys.path), list(sys.argv), list(sys.meta_path)
    assert translated(target, capsys) == [3, 2, 1]
    assert main(["draw", target, "x=3"]) == 0
    assert main(["compare", target, "flip(x, 0)", "x=3"]) == 0
    assert (sys.path, sys.argv, sys.meta_path) == before
    assert not {"plain", "records", "net", "neighbour"} & sys.modules.keys()
    assert not list(Path().rglob("__pycache__"))


def test_a_module_that_the_file_imports_needs_no_framework_either(capsys):
    assert translated("uses_paddle.py:f", capsys) == [3, 2, 1]


def test_an_edit_is_seen(capsys):
    assert translated("scripts/beside.py:f", capsys) == [3, 2, 1]
    Path("scripts/neighbour.py").write_text(FLIP.replace("flip(x, 0)", "roll(x, 1)"))
    assert translated("scripts/beside.py:f", capsys) == [3, 1, 2]


@pytest.mark.parametrize(
    ("target", "words"), [("plain.py", "name the function too"), ("plain.py:g", "no function g")]
)
def test_refusals(target, words, capsys):
    for command in (
        ["draw", target],
        ["translate", target, "--to", "tf"],
        ["compare", target, "x"],
    ):
        assert main([*command, "x=3"]) == 2 and words in capsys.readouterr().err

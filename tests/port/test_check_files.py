"""`restride check` on files as people save them, and on what is not a source file."""

import os
import sys

import pytest

from restride._cli import main

TEXT = """import torch
def f(x: torch.Tensor):  # 中文
\ty = x.flip(
\t\tdims=[0],  # 轴
\t)
\treturn "中", y.flip(0, 1)
"""
FIXED = TEXT.replace("dims=", "").replace("(0, 1)", "((0, 1))")
ODD = "\x0c\ntry: pass\nexcept OSError  : pass\n  # end"
WAYS = {
    "plain": lambda text: text.encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "mixed": lambda text: text.replace("\n", "\r\n", 3).encode("utf-8-sig"),
    "gbk": lambda text: f"# coding: gbk\n{text}".encode("gbk"),
    "no last newline": lambda text: text.rstrip().encode(),
    "odd spacing": lambda text: (text + ODD).encode(),
    "newer syntax": lambda text: (text + "type Pair[T] = tuple[T, T]\n").encode(),
}


def check(*words):
    return main(["check", *map(str, words), "--to", "paddle"])


@pytest.mark.parametrize("way", WAYS)
def test_everything_else_stays_byte_for_byte(tmp_path, capsys, way):
    path = tmp_path / "model.py"
    path.write_bytes(WAYS[way](TEXT))
    path.chmod(0o751)
    mode = path.stat().st_mode
    assert check(path) == 1
    assert f"model.py:{6 + (way == 'gbk')}:16: differs" in capsys.readouterr().out
    assert check(path, "--fix") == 0
    assert path.read_bytes() == WAYS[way](FIXED)
    assert path.stat().st_mode == mode
    assert os.listdir(tmp_path) == ["model.py"]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"x = 1\ndef f(:\n", "line 2"),
        (TEXT.encode("gbk"), "save the file as UTF-8"),
        (TEXT.encode("utf-16"), "save the file as UTF-8"),
        (b"# coding: nothing\n", "unknown encoding"),
        (b"x = " + b"(" * 5000 + b")" * 5000, "too many nested"),
        (b"x = 1" + b" + 1" * 50_000, "nests too deeply"),
        (b"x = 1" + b" + 1" * 900, "nests too deeply"),
    ],
    ids=["syntax", "undeclared", "utf-16", "unknown", "brackets", "long sum", "shorter sum"],
)
def test_a_bad_file_is_named_and_left_alone_and_the_others_are_fixed(tmp_path, capsys, data, cause):
    (tmp_path / "bad.py").write_bytes(data)
    (tmp_path / "good.py").write_bytes(TEXT.encode())
    assert check(tmp_path, "--fix") == 2
    error = capsys.readouterr().err
    assert "bad.py: " in error and cause in error
    assert (tmp_path / "bad.py").read_bytes() == data
    assert (tmp_path / "good.py").read_bytes() == FIXED.encode()


def test_a_folder_is_read_once_without_its_environments(tmp_path, capsys):
    for name in ("a/model.py", ".hidden/model.py", "env/model.py", "env/pyvenv.cfg", "a/notes.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(TEXT.encode())
    assert check(tmp_path, tmp_path / "a" / "model.py") == 1
    assert "2 finding(s) in 1 file(s)" in capsys.readouterr().out


def test_the_file_is_never_run(tmp_path):
    mark = tmp_path / "ran"
    code = f"open({str(mark)!r}, 'w')"
    (tmp_path / "model.py").write_text(f"import torch\n{code}\ntorch.flip(x, dims=[int({code})])\n")
    assert check(tmp_path) == 1
    assert not mark.exists()


def test_a_failed_write_leaves_the_file_whole(tmp_path, capsys, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    (tmp_path / "model.py").write_bytes(TEXT.encode())
    monkeypatch.setattr(os, "fsync", full)
    assert check(tmp_path, "--fix") == 2
    assert "No space left" in capsys.readouterr().err
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [TEXT.encode()]


@pytest.mark.parametrize(
    ("name", "cause"),
    [("none.py", "No such file"), ("book.ipynb", "notebook"), (".", "no .py file")],
)
def test_what_is_not_source_is_an_error(tmp_path, capsys, name, cause):
    (tmp_path / "book.ipynb").write_text("{}")
    assert check(tmp_path / name) == 2
    assert cause in capsys.readouterr().err


def test_the_extra_is_named(tmp_path, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "libcst", None)
    assert check(tmp_path) == 2
    assert "restride[check]" in capsys.readouterr().err

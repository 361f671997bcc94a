"""`restride pages`: what it writes, and what it refuses."""

import os
import posixpath
import re
import subprocess
import sys
from pathlib import Path

import pytest

from restride._cli import main
from restride._pages import write

NAMES = ["flip", "concat", "torch.tensor_split", "torch.nn.functional.pad"]


def written(folder):
    paths = filter(Path.is_file, folder.rglob("*"))
    return {path.relative_to(folder).as_posix(): path.read_text(encoding="utf-8") for path in paths}


def test_another_process_writes_the_same_bytes_without_any_framework(files, tmp_path):
    code = (
        "import sys; sys.modules['torch'] = None; from restride._cli import main; sys.exit(main())"
    )
    command = [sys.executable, "-c", code, "pages", *NAMES, "-o", tmp_path]
    env = os.environ | {"PYTHONHASHSEED": "7", "LC_ALL": "C", "PYTHONUTF8": "0"}
    subprocess.run(command, env=env, check=True)
    found = written(tmp_path)
    assert len(found) == 2 * (2 * 3 + 2 * 2)
    assert found == {name: files[name] for name in found}


def test_every_link_leads_to_a_file(files):
    for name, text in files.items():
        links = (
            re.findall(r"\]\((?!https:)(\S+\.(?:md|svg))\)", text) if name.endswith(".md") else []
        )
        for link in links:
            assert posixpath.join(posixpath.dirname(name), link) in files
    assert files["index.md"].count("index.md") == 6


def test_a_second_run_changes_nothing_and_other_files_stay(tmp_path, capsys):
    (tmp_path / "notes.md").write_text("mine")
    arguments = ["pages", "torch.flip", "--lang", "zh", "--kind", "paddle", "-o", str(tmp_path)]
    assert main(arguments) == main(arguments) == 0
    assert capsys.readouterr().out.endswith("0 of them new or changed\n")
    assert written(tmp_path).keys() == {"notes.md", "zh/paddle/torch.flip.md"}


def test_a_failed_write_leaves_the_old_page(tmp_path, monkeypatch):
    def fill_the_disk(descriptor):
        raise OSError(28, "No space left on device")

    write({"a.md": "old"}, tmp_path)
    monkeypatch.setattr(os, "fsync", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        write({"a.md": "new"}, tmp_path)
    assert written(tmp_path) == {"a.md": "old"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["flip", "flpi"], "no page for 'flpi'.*flip"),
        (["torch.matmul"], "no page for 'torch.matmul'"),
        (["docs/out"], "give the folder to write to with -o"),
        (["flip", "--kind", "paddle"], "flip has no page among those of paddle"),
        (["-o", "file/below"], "file: Not a directory"),
    ],
)
def test_refusals_write_nothing(tmp_path, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(tmp_path)
    Path("file").write_text("")
    assert main(["pages", *arguments]) == 2
    assert re.search(message, capsys.readouterr().err)
    assert os.listdir() == ["file"]

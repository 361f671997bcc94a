from pathlib import Path

import pytest

from restride._cli import main


class Command:
    """`restride convert`, in this process. The recipe is given as text."""

    def __init__(self, capsys):
        self._capsys = capsys

    def _run(self, recipe, arguments):
        Path("recipe.toml").write_text(f'dialect = "torch"\n{recipe}', "utf-8")
        return main(["convert", "recipe.toml", *arguments.split()]), self._capsys.readouterr()

    def __call__(self, recipe, arguments):
        code, captured = self._run(recipe, arguments)
        assert (code, captured.err) == (0, "")
        return captured.out

    def refused(self, recipe, arguments):
        """The one line with which it fails, having written nothing."""
        Path("recipe.toml").touch()
        before = self._files()
        code, captured = self._run(recipe, arguments)
        assert (code, captured.out, captured.err.count("\n")) == (2, "", 1), captured
        assert self._files() == before
        return captured.err

    def _files(self):
        paths = [path for path in Path().rglob("*") if path.name != "recipe.toml"]
        return {path: path.is_file() and path.read_bytes() for path in paths}


@pytest.fixture
def convert(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    return Command(capsys)

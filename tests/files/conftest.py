import pytest

from restride._cli import main


class Command:
    """`restride run`, in this process."""

    def __init__(self, capsys):
        self._capsys = capsys

    def __call__(self, *arguments):
        code = main(["run", *map(str, arguments)])
        captured = self._capsys.readouterr()
        assert code == 0, f"{arguments}: {captured.err}"
        return captured

    def refused(self, *arguments):
        """The one line with which it fails."""
        code = main(["run", *map(str, arguments)])
        captured = self._capsys.readouterr()
        assert (code, captured.out, captured.err.count("\n")) == (2, "", 1), captured
        return captured.err


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    return Command(capsys)

"""Each guide, followed from top to bottom in an empty folder, gives what it says."""

import doctest
import re
import shlex
from pathlib import Path

import pytest

from restride._cli import main

GUIDES = sorted(Path(__file__).parents[1].glob("docs/guides/*.md"))
BLOCK = re.compile(r'^```(\w+)(?: title="(.*?)")?\n(.*?)^```', re.M | re.S)
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def run_command(line, expected, capfd):
    """It may fail only where the guide shows its error."""
    program, *words = shlex.split(line, comments=True)
    capfd.readouterr()
    assert program == "restride"
    assert main(words) < 2 or expected.startswith("restride "), capfd.readouterr().err
    return "".join(capfd.readouterr())


@pytest.mark.parametrize("guide", GUIDES, ids=lambda guide: guide.name)
def test_a_guide_can_be_followed(guide, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("RESTRIDE_FUSE")
    names = {"__name__": "guide"}
    for language, title, text in BLOCK.findall(guide.read_text("utf-8")):
        if title:
            Path(title).write_text(text, "utf-8")
        elif language == "pycon":
            examples = doctest.DocTestParser().get_doctest(text, names, guide.name, None, 0)
            runner = doctest.DocTestRunner(optionflags=FLAGS)
            assert runner.run(examples, clear_globs=False).failed == 0
            names = examples.globs
        elif language == "console":
            for line, expected in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text, re.M):
                printed = run_command(line, expected, capfd)
                assert doctest.OutputChecker().check_output(expected, printed, FLAGS), printed
        else:
            assert language == "sh" and text.startswith("pip install"), "it cannot be checked"


@pytest.mark.parametrize("guide", [g for g in GUIDES if ".zh" in g.name], ids=lambda g: g.name)
def test_a_chinese_guide_has_the_same_steps(guide):
    english = guide.with_name(guide.name.replace(".zh", ""))
    steps = [[block[:2] for block in BLOCK.findall(g.read_text("utf-8"))] for g in (guide, english)]
    assert steps[0] == steps[1]

"""`restride check`, against real torch and the answers recorded from Paddle and MindSpore."""

import json
import textwrap

import pytest
import torch

from restride._cli import main
from tests.dialects.conformance import ramps, records

HEAD = "import torch\nimport torch.nn.functional as F\n"
each_target = pytest.mark.parametrize("target", ["paddle", "mindspore"])


@pytest.fixture
def check(tmp_path, capsys):
    """Checks this text, and gives the report. Its "text" is what the file then holds."""

    def run(text, *options, to="paddle"):
        path = tmp_path / "model.py"
        path.write_text(text, "utf-8")
        status = main(["check", str(path), "--to", to, "--json", *options])
        report = json.loads(capsys.readouterr().out)
        assert status == (2 if report["errors"] else 1 if report["findings"] else 0)
        return report | {"text": path.read_text("utf-8")}

    return run


def function(body, parameters="x: torch.Tensor"):
    return f"{HEAD}def f({parameters}):\n{textwrap.indent(textwrap.dedent(body).strip(), '    ')}\n"


def answer(record):
    return record.get("outputs"), record.get("output_dtype")


@each_target
def test_every_call_that_was_recorded_as_different_is_reported_and_fixes_keep_torchs_answer(
    check, target
):
    ours = records("torch", "further")
    theirs = records(target, "swapped")[-len(ours) :]
    lines = [
        f"def f{i}(x: torch.Tensor, y: torch.Tensor): return {r['call']}"
        for i, r in enumerate(ours)
    ]
    text = "\n".join(["import torch", *lines, ""])
    report = check(text, "--fix", to=target)
    reported = {finding["line"] - 2 for finding in report["findings"] + report["fixed"]}
    different = {
        i
        for i, pair in enumerate(zip(ours, theirs, strict=True))
        if answer(pair[0]) != answer(pair[1])
    }
    assert [ours[i]["call"] for i in sorted(different - reported)] == []
    assert len(reported - different) < 0.25 * (len(ours) - len(different))
    assert len(report["fixed"]) > 30

    fixed = {}
    exec(report["text"], fixed)
    for i in sorted({finding["line"] - 2 for finding in report["fixed"]}):
        inputs = {name: torch.from_numpy(x) for name, x in ramps(ours[i]["inputs"]).items()}
        result = fixed[f"f{i}"](inputs["x"], inputs.get("y"))
        pieces = result if isinstance(result, tuple) else [result]
        found = [{"shape": list(x.shape), "values": x.flatten().tolist()} for x in pieces]
        assert found == ours[i]["outputs"], ours[i]["call"]

    assert check(report["text"], "--fix", to=target)["text"] == report["text"]


@pytest.mark.parametrize(
    ("target", "before", "after"),
    [
        ("paddle", "a, b, c = x.split(n, dim=1)", "a, b, c = x.tensor_split([n, 2 * n], dim=1)"),
        ("paddle", "a = x.split(2, 1)", "a = x.tensor_split(list(range(2, x.shape[1], 2)), 1)"),
        ("paddle", "a = torch.split(x, [n, 4], dim=1)", "a = torch.split(x, [n, 4], 1)"),
        ("paddle", "a, b = (x + 1).chunk(2, 0)", "a, b = (x + 1).tensor_split(2, 0)"),
        ("paddle", "a = F.pad(x, (1, 0, 0, n))", "a = F.pad(x[None, :, :], (1, 0, 0, n))[0]"),
        ("paddle", "a = x[:, :4][:, [1, 0]]", "a = x[:, :4].contiguous()[:, [1, 0]]"),
        ("paddle", "a = x[1:].narrow(1, -n, n)", "a = x[1:][:, -n:][:, :n]"),
        ("paddle", "a = x.flip(0, 1).flip( dims = [0] )", "a = x.flip((0, 1)).flip( [0] )"),
        ("mindspore", "a = x.view(x.size(1), -1)", "a = x.view(x.shape[1], -1)"),
        (
            "mindspore",
            "a = torch.ones(n, 2, dtype=x.dtype)",
            "a = torch.ones((n, 2), dtype=x.dtype)",
        ),
        ("mindspore", "a = torch.zeros_like(x, dtype=int)", "a = x.new_zeros(x.shape, dtype=int)"),
        ("mindspore", "a = x.repeat(n, 1)", "a = x.tile(n, 1)"),
        ("mindspore", "a = torch.squeeze(-x)", "a = (-x).squeeze()"),
        (
            "mindspore",
            "a = torch.stack([x, -x], dim=-1)",
            "a = torch.cat([x.unsqueeze(-1), (-x).unsqueeze(-1)], dim=-1)",
        ),
    ],
)
def test_a_fix_changes_only_the_call_and_keeps_its_result(check, target, before, after):
    old, new = (
        function(f"{line}  # 注释\nreturn a", "x: torch.Tensor, n: int") for line in (before, after)
    )
    report = check(old, "--fix", to=target)
    assert (report["text"], report["findings"]) == (new, [])
    results = []
    for text in (old, new):
        exec(text, names := {})
        results.append(names["f"](torch.arange(21.0).reshape(3, 7), 3))
    torch.testing.assert_close(*results, rtol=0, atol=0)


@each_target
def test_it_is_quiet_about_text_numpy_and_calls_that_agree(check, target):
    body = """
        import os, re, numpy as np
        name.split("."), name.split(sep), os.path.split(name), re.split(sep, name), name.split()
        text.strip().split(other, 1), open(name).read().split(other)
        a.repeat(2, 1), a.transpose(1, 0).take([0]), a[:, [1, 0]], np.split(a, 2), np.flip(a, 0)
        np.zeros(3).repeat(2), x.numpy().repeat(2, 1), x.tolist()[0], settings.H, table[key, 1]
        if isinstance(other, np.ndarray):
            other.repeat(2, 0)
        x.view(n, -1).permute(1, 0).transpose(0, 1).unsqueeze(0).expand(2, -1, -1).flatten(1)
        torch.cat([x, x], dim=-1), x.split([n, n], 1), x[..., ::2, None], x.unbind(0)
    """
    given = "x: torch.Tensor, a: 'np.ndarray', n: int, text: str, name, sep, other"
    assert check("import numpy as np\n" + function(body, given), to=target)["findings"] == []


def test_a_known_rank_or_a_new_tensor_settles_a_call(check):
    body = (
        "F.pad(x, (1, 0, 0, 1))\n(x + 1)[:, [1, 0]]\nb, c, h, w = x.shape\nF.pad(x, (1, 0, 0, 1))"
    )
    (finding,) = check(function(body))["findings"]
    assert (finding["line"], finding["kind"], finding["certain"]) == (4, "differs", False)
    assert finding["example"]["inputs"]["x"]["shape"] == [1, 1]


def test_what_a_branch_or_a_loop_may_change_is_not_relied_on(check):
    body = """
        b, c, h, w = x.shape
        for _ in range(3):
            F.pad(x, (1, 0, 0, 1))
            if b:
                x = x[0]
    """
    assert len(check(function(body))["findings"]) == 1


def test_a_call_that_may_be_on_something_else_is_reported_but_not_rewritten(check):
    text = "import numpy\n" + function("a.repeat(2, 1)\nb.size()", "a, b")
    report = check(text, "--fix", to="mindspore")
    assert report["text"] == text
    assert [finding["advice"] for finding in report["findings"]] == ["by_hand"] * 2


def test_an_operand_is_never_evaluated_twice(check):
    text = function(
        "return next(xs).split(2, dim=1), x.split(g(), dim=1)", "x: torch.Tensor, xs, g"
    )
    report = check(text, "--fix")
    assert report["text"] == text
    assert [finding["replacement"] for finding in report["findings"]] == [
        "paddle.compat.split(next(xs), 2, dim=1)",
        "paddle.compat.split(x, g(), dim=1)",
    ]


def test_imports_are_followed(check):
    text = "import torch as th\nfrom torch import flip as f\nfrom mine import flip\n"
    text += "th.flip(x, dims=[0])\nf(x, dims=[0])\nflip(x, dims=[0])\n"
    assert [finding["line"] for finding in check(text)["findings"]] == [4, 5]


def test_a_comment_silences_its_line_and_a_string_does_not(check):
    text = function('x.flip(0, 1)  # restride: ignore\nx.flip(0, 1), "# restride: ignore"')
    report = check(text, "--fix")
    assert report["text"] == text.replace("x.flip(0, 1), ", "x.flip((0, 1)), ")


def test_a_call_that_cannot_be_judged_is_listed(check):
    assert [place["line"] for place in check(function("torch.cat([x], **more)"))["unchecked"]] == [
        4
    ]


@pytest.mark.parametrize(
    ("lang", "words"),
    [("en", "gives a different result"), ("zh", "不会报错，但结果不同")],
)
def test_the_text_has_the_place_the_line_the_reason_the_example_and_the_fix(
    tmp_path, capsys, lang, words
):
    path = tmp_path / "model.py"
    path.write_text(function("中 = x.flip(0, 1)  # \x1b[2J"), "utf-8")
    assert main(["check", str(path), "--to", "paddle", "--lang", lang]) == 1
    first, line, marks, *rest = capsys.readouterr().out.splitlines()
    assert first.startswith(f"{path}:4:11: differs: ") and words in first
    assert (line, marks) == ("4 |     中 = x.flip(0, 1)  #  [2J", "  |            ^^^^^^^^^^")
    assert rest[3].endswith("x.flip((0, 1))")
    assert rest[1].endswith("[[2, 1]]") and rest[2].endswith("[[1, 2]]")


MODEL = """
def f(x, n, odd, u, v):
    a = x.chunk(n, 1)
    b = odd.chunk(n, 1)
    c = u.split(v) and odd.split(n, dim=1)
    d = torch.cat([g(x), x])
    return x.reshape(-1).chunk(5) if n > 5 else torch.nn.PixelShuffle(1)(x[None, None])
def g(x):
    return x.long()
"""
SCRIPT = """
import sys, torch, model
print("this is not JSON")
model.f(torch.ones(2, 4), int(sys.argv[1]), torch.ones(2, 5), "a.b", ".")
"""


def test_a_run_settles_what_depends_on_shapes(check, tmp_path):
    text = "import torch" + MODEL
    (tmp_path / "main.py").write_text(SCRIPT)
    assert [f["line"] for f in check(text)["findings"]] == [3, 4, 5, 5, 7, 7]
    report = check(text, "--fix", "--run", f"{tmp_path / 'main.py'} 2")
    found = [(f["line"], f["api"], f["certain"]) for f in report["findings"]]
    assert found == [
        (4, "torch.Tensor.chunk", True),
        (6, "torch.cat", True),
        (7, "torch.Tensor.chunk", False),  # which the script never reached
    ]
    assert "odd.tensor_split(list(range(n, odd.shape[1], n)), dim=1)" in report["text"]
    assert not (tmp_path / "__pycache__").exists()


def test_a_script_that_fails_changes_nothing(check, tmp_path):
    (tmp_path / "main.py").write_text("raise SystemExit(3)")
    text = function("x.flip(0, 1)")
    report = check(text, "--fix", "--run", str(tmp_path / "main.py"))
    assert report["text"] == text
    assert "ended with status 3" in report["errors"][0]["message"]

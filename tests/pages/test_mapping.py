"""The mapping pages. Their Paddle and MindSpore examples run in checks/port/test_pages_live.py."""

import json
import math
import re
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pytest
import torch

import restride as rs
from checks.dialects.worker import answer
from checks.port.snippets import failures, snippets_in
from restride._dialects import dialect_named
from restride._pages import build
from restride._pages.mapping.blocks import torch_apis
from restride._pages.mapping.observed import version_of


def ask_torch(code):
    return answer(torch, torch.from_numpy, "torch", {"call": code, "inputs": {}})


def sections(page, level):
    """Each heading of that level, with the text up to the next heading."""
    return re.findall(rf"(?ms)^#{{{level}}} (.*?)\n(.*?)(?=^#{{2,4}} |\Z)", page)


@pytest.mark.filterwarnings("ignore:.*deprecated on 0-D tensors", "ignore:torch.meshgrid")
def test_torch_gives_what_the_pages_say(files):
    count, wrong = failures(files, "torch", ask_torch)
    assert not wrong, "\n".join(wrong)
    assert count > 200


@pytest.mark.parametrize("said", ["[[6, 5, 4], [3, 1, 2]]", "[[6, 5, 4]]"])
def test_a_wrong_page_is_caught(files, said):
    page = files["en/mindspore/torch.flip.md"].replace("[[6, 5, 4], [3, 2, 1]]", said)
    assert len(failures({"page.md": page}, "torch", ask_torch)[1]) == 1


def with_pages(files, target):
    return [path for path in torch_apis() if f"zh/{target}/{path}.md" in files]


@pytest.mark.parametrize("target", ["paddle", "mindspore"])
def test_pages_have_the_same_examples_in_both_languages(files, target):
    for path in [*with_pages(files, target), "index"]:
        english, chinese = (files[f"{lang}/{target}/{path}.md"] for lang in ("en", "zh"))
        examples = list(snippets_in(english))
        assert examples == list(snippets_in(chinese))
        assert not any(example.is_documented for example in examples), "run checks.port.observe"
        assert not re.search("[\u4e00-\u9fff]", english)
        assert path == "index" or f"({path}.md)" in files[f"zh/{target}/index.md"]


def test_only_identical_and_unknown_apis_have_no_page(files):
    assert with_pages(files, "mindspore") == list(torch_apis())
    index = files["zh/paddle/index.md"]
    rows = dict(re.findall(r"(?m)^\| `(\S+)` \| \S+ \| (API 完全一致|未比对) \|", index))
    assert rows.keys() == {*torch_apis()} - {*with_pages(files, "paddle")}
    assert rows["torch.narrow"] == rows["torch.Tensor.t"] == "API 完全一致"
    assert "### torch.narrow\n\n#### " in index  # its corner cases are still shown


def test_every_page_says_what_its_api_does(files):
    assert not [name for name, text in files.items() if "PyTorch: See `" in text]


def test_a_rewrite_is_two_lines_that_give_the_same(files):
    pairs = 0
    for path in with_pages(files, "paddle"):
        for block in files[f"zh/paddle/{path}.md"].split("-" * 97):
            mapping = block.partition("### 行为差异")[0]
            assert "arange" not in mapping and "# 形状" not in mapping
            for *assignments, code in (s.lines for s in list(snippets_in(mapping))[1::2]):
                ours = next(s for s in snippets_in(mapping) if s.lines == (*assignments, code))
                inputs = dict(line.replace("paddle", "torch").split(" = ") for line in assignments)
                arrays = {name: eval(text).numpy() for name, text in inputs.items()}
                if "paddle.assign" not in code:  # which writes, and runs in the live check
                    got = pieces(rs.evaluate(code, arrays, dialect="paddle"))
                    flat = tuple((shape, tuple(np.ravel(values).tolist())) for shape, values in got)
                    assert flat == ours.says, path
                    pairs += 1
    assert pairs > 40


@pytest.mark.parametrize(
    ("path", "category"),
    [
        ("torch.Tensor.movedim", "仅 API 调用方式不一致"),
        ("torch.flip", "仅参数名不一致"),
        ("torch.slice_scatter", "参数默认值不一致"),
        ("torch.nn.ChannelShuffle", "paddle 参数更多"),
        ("torch.linalg.diagonal", "参数默认值不一致"),
        ("torch.hstack", "torch 参数更多"),
        ("torch.chunk", "输入参数用法不一致"),
        ("torch.split", "仅 API 调用方式不一致"),
        ("torch.Tensor.flip", "输入参数用法不一致"),
        ("torch.fliplr", "组合替代实现"),
    ],
)
def test_paddles_categories(files, path, category):
    assert files[f"zh/paddle/{path}.md"].startswith(f"## [ {category} ]{path}\n")


def test_the_category_follows_the_table(monkeypatch):
    api = dialect_named("paddle").apis["paddle.flip"]
    (overload,) = api.overloads

    def page_with(flip):
        monkeypatch.setattr(api, "overloads", [replace(overload, define=flip)])
        return build(["torch.flip"], ["paddle"]).get("zh/paddle/torch.flip.md")

    assert page_with(lambda input, dims: rs.flip(input, dims)) is None
    page = page_with(lambda input, dims: rs.flip(input, [abs(dim) for dim in dims if dim >= 0]))
    assert "[ 输入参数用法不一致 ]" in page
    assert "两者都不报错，但结果不同" in page


def test_tensor_split_has_a_block_for_each_overload_and_shows_the_lost_data(files):
    _, indices, tensor, count = files["zh/paddle/torch.tensor_split.md"].split(f"\n{'-' * 97}\n")
    assert "| indices | num_or_indices | 切分的位置，Paddle 也接受别名" in indices
    assert "| sections | num_or_indices | 切分的份数，Paddle 也接受别名" in count
    assert "功能缺失" in tensor
    assert "### 参数映射" not in tensor
    assert "paddle.tensor_split(x, [-7])\n# 形状 (0,)：[]\n# 形状 (2,)：[4, 5]\n" in indices
    assert "PyTorch 2.13.0 和 Paddle 3.3.1" in indices


@pytest.mark.parametrize(
    ("page", "call"),
    [
        ("paddle/torch.split", "paddle.split(x, 2, axis=0)"),
        ("paddle/torch.Tensor.flip", "x.flip(0, 1)"),
        ("paddle/torch.nn.functional.pad", "paddle.nn.functional.pad(x, (1, 0, 0, 0))"),
        ("paddle/torch.nn.functional.pad", "mode='circular'"),
        ("paddle/torch.nn.functional.unfold", "paddle.nn.functional.unfold(x, 2, 2)"),
        ("paddle/index", "axis=()"),
        ("mindspore/torch.flatten", "mindspore.ops.flatten(x)"),
        ("mindspore/torch.squeeze", "axis=()"),
        ("mindspore/torch.chunk", "zeros((2, 0))"),
    ],
)
def test_silent_differences_are_found(files, page, call):
    found = [text for level in (3, 4) for _, text in sections(files[f"en/{page}.md"], level)]
    assert any("Neither raises an error" in text and call in text for text in found)


def test_a_rewrite_holds_on_other_lengths_where_the_page_says_so(files):
    tried = 0
    for target in ("paddle", "mindspore"):
        for path in with_pages(files, target):
            page = files[f"en/{target}/{path}.md"]
            claims = r"(```python\n# PyTorch[^`]*```)\n\nThe rewrite holds for any lengths( but 0)?"
            for fence, but_zero in re.findall(claims, page):
                ours, theirs = snippets_in(fence)
                if len(ours.lines) > 2:
                    continue
                shape = eval(ours.lines[0].removeprefix("x = ")).shape
                for axis, length in product(range(len(shape)), [1, 7, 12] + [0] * (not but_zero)):
                    other = (*shape[:axis], length, *shape[axis + 1 :])
                    x = torch.arange(1.0, 1 + math.prod(other)).reshape(other)
                    try:
                        expected = eval(ours.lines[-1])
                    except (RuntimeError, IndexError, ValueError):
                        continue
                    if length or "unshuffle" not in path.lower():  # torch's own trap
                        got = rs.evaluate(theirs.lines[-1], {"x": x.numpy()}, dialect=target)
                        assert pieces(got) == pieces(expected), (target, path, other)
                        tried += 1
    assert tried > 300


def pieces(result):
    arrays = result if isinstance(result, list | tuple) else [result]
    return [(tuple(x.shape), x.tolist()) for x in arrays]


def test_paddles_format(files):
    for path in with_pages(files, "paddle"):
        page = files[f"zh/paddle/{path}.md"]
        category = re.match(rf"## \[ (.+) \]{re.escape(path)}\n", page)[1]
        blocks = page.split(f"\n{'-' * 97}\n")
        assert len(blocks) == 1 or "重载" in page.split("\n\n")[1]
        assert ("### 参数映射" in page) == (
            category not in ("仅 API 调用方式不一致", "组合替代实现")
        ), path
        assert "### 转写示例" in page or "### 参数映射" in page
        assert category != "仅参数名不一致" or "### 转写示例" not in blocks[len(blocks) > 1], path
        for block in blocks[1:] or blocks:
            signatures = re.findall(
                r"### \[(\S+)\]\(https://\S+\)\n\n```python\n\1(.*)\n```", block
            )
            assert signatures[0][0] == path
            rows = re.findall(r"(?m)^\| (\w+|-) \| (\w+|-) \| (.*) \|$", block)[1:]
            ours = [row[0] for row in rows if row[0] != "-"]
            taken = re.findall(r"[(*\s]([A-Za-z]\w*)", signatures[0][1])
            assert not rows or [name for name in ours if name != "input"] == [
                name for name in taken if name != "input"
            ], path
            headings = " ".join(title.partition("：")[0] for title, _ in sections(block, 4))
            for name, _, remark in rows:
                assert remark.endswith("。")
                assert "需要转写" not in remark or name in headings, path


@pytest.mark.parametrize(
    "name", ["split", "nn.functional.pad", "nn.functional.unfold", "nn.Unfold"]
)
def test_paddle_compat_is_the_counterpart(files, name):
    page = files[f"en/paddle/torch.{name}.md"]
    assert f"### [paddle.compat.{name}]" in page and f"`paddle.{name}` has the same name" in page


def test_mindspores_format(files):
    page = files["zh/mindspore/torch.narrow.md"]
    assert page.startswith("# 比较与torch.narrow的差异\n")
    titles = [title for title, _ in sections(page, 2)]
    assert titles == ["torch.narrow", "mindspore.ops.narrow", "差异对比", "代码示例", "行为差异"]
    assert "| 分类 | 子类 | PyTorch | MindSpore | 差异 |" in page
    assert "|  | 参数2 | dim | axis |" in page
    index = files["zh/mindspore/index.md"]
    assert "[一致](torch.flip.md)" in index
    assert "[一致](torch.chunk.md)" not in index
    assert "没有 CPU 实现" in files["zh/mindspore/torch.roll.md"]


def test_versions_are_those_of_the_records():
    records = Path(__file__).parents[1] / "dialects" / "records" / "versions.json"
    versions = json.loads(records.read_text())
    for name in ("torch", "paddle", "mindspore"):
        assert version_of(name).split()[1] == versions[name].partition("+")[0]

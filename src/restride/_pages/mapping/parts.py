"""The parts that Paddle's and MindSpore's pages share: signatures, links, examples, differences."""

import inspect
import math
import re
import textwrap
from collections.abc import Iterator, Sequence

import numpy as np

from restride._dialects.table import Api, Overload
from restride._pages.mapping.blocks import Block, Mapping
from restride._pages.mapping.calls import MAKERS, Example, Input
from restride._pages.mapping.differences import Difference
from restride._pages.mapping.observed import NAMES, is_unlisted, real_answer, version_of
from restride._pages.mapping.pairing import lacks_cpu, namesake, namesake_paths
from restride._pages.mapping.rewrites import Rewrite
from restride._pages.mapping.rows import Row, parameters_of
from restride._pages.text import NOTICE, fence
from restride._port.answers import Answer, AnswerArray
from restride._support.language import SPACE, Phrase, listed, sentence, words_of

_PIECE = Phrase("shape {shape}: {values}", "形状 {shape}：{values}")
_UNDEFINED = Phrase("not all of the values are defined", "部分取值不确定")
_NO_PIECES = Phrase("an empty sequence", "空序列")
_RAISES = Phrase("raises an error", "报错")
_CRASHES = Phrase("the process dies or hangs", "进程崩溃或卡住")
_DOCUMENTED = Phrase(
    "By the documentation, which it does not follow:", "按文档应为（实际并非如此）："
)
_WAY = Phrase("{name}", "{name} 写法")
_SHAPES = Phrase("Shapes: {shapes}", "注：形状为 {shapes}")
_SEEN = Phrase("Seen on {versions} (CPU).", "验证版本：{versions}（CPU）。")
_TRAP_WHEN = Phrase(" This happens when {condition}.", "触发条件：{condition}。")
_NO_CPU = Phrase(
    "`{path}` has no CPU kernel in {version}, so the example does without it.",
    "`{path}` 在 {version} 中没有 CPU 实现，因此示例没有使用它。",
)
_UNLISTED = Phrase(
    "{version} also has `{path}`, which this page does not compare.",
    "{version} 中另有同名的 `{path}`，本页未对其做比对。",
)
_FALSE_FRIEND = Phrase(
    "`{path}` has the same name, but cannot simply take its place.",
    "同名的 `{path}` 不能直接替换它。",
)
_CHECKED = Phrase("This page is for {ours} and {theirs}.", "本页基于 {ours} 与 {theirs}。")
_SKIPPED = Phrase(
    "Another overload, `{signature}`, is not compared here.",
    "另一个重载 `{signature}` 未在本页比对。",
)
_REMEDY = Phrase("This gives PyTorch's result:", "如下改写可得到与 PyTorch 相同的结果：")
_WIDTH = 94  # of a comment's text
_ARANGE = {"torch": "torch.arange", "paddle": "paddle.arange", "mindspore": "mindspore.ops.arange"}
_ZEROS = {"torch": "torch.zeros", "paddle": "paddle.zeros", "mindspore": "mindspore.ops.zeros"}


class _Bare(str):
    def __repr__(self) -> str:
        return str(self)


def signature(api: Api, overload: Overload) -> str:
    if api.role == "property":
        return api.path
    parameters = []
    for parameter in parameters_of(api, overload):
        default = parameter.default
        if parameter.name == "memory_format" and default:
            default = _Bare(f"torch.{default}")
        kind = parameter.kind
        kind = parameter.POSITIONAL_OR_KEYWORD if kind is parameter.POSITIONAL_ONLY else kind
        parameters.append(parameter.replace(annotation=parameter.empty, default=default, kind=kind))
    return f"{api.path}{inspect.Signature(parameters)}"


def label(block: Block, blocks: Sequence[Block], lang: str) -> str:
    """What sets an overload apart, as "`sections` is int"."""
    kinds = {
        "int": Phrase("an integer", "整数"),
        "ints": Phrase("a sequence of integers", "整数序列"),
    }
    kinds["a tensor"] = Phrase("a tensor", " Tensor")

    def traits(each: Block) -> list[tuple[str, str]]:
        overload = each.sample.overload
        return [
            (p.name, "*" if p.kind is p.VAR_POSITIONAL else overload.kinds[p.name].label)
            for p in overload.signature.parameters.values()
            if p.name in overload.kinds
        ]

    own = [t for t in traits(block) if not all(t in traits(other) for other in blocks)]
    if not own:
        return Phrase("only the input is given", "只传入输入 Tensor")(lang)
    name, kind = own[0]
    if kind == "*":
        return Phrase("`{name}` as separate arguments", "`{name}` 为可变参数")(lang, name=name)
    return Phrase("`{name}` is {kind}", "`{name}` 为{kind}")(
        lang, name=name, kind=kinds.get(kind, kind)
    )


def url(api: Api, lang: str) -> str:
    root, *middle, name = api.path.split(".")
    if root == "torch":
        if middle == ["Tensor"] and api.role == "property":
            return f"https://docs.pytorch.org/docs/stable/tensors.html#{api.path}"
        return f"https://docs.pytorch.org/docs/stable/generated/{api.path}.html#{api.path}"
    if root == "paddle":
        base = f"https://www.paddlepaddle.org.cn/documentation/docs/{lang}/develop/api/paddle"
        file = "Tensor" if middle == ["Tensor"] else "/".join([*middle, name])
        return f"{base}/{file}_{Phrase('en', 'cn')(lang)}.html#{api.path}"
    base = f"https://www.mindspore.cn/docs/{Phrase('en', 'zh-CN')(lang)}/master/api_python"
    return f"{base}/{'mindspore/Tensor' if middle == ['Tensor'] else middle[0]}/{api.path}.html"


def remark(api: Api, row: Row, lang: str) -> str:
    """What the parameter is for, and then how it differs."""
    words, name = words_of(__package__)["parameters"], row.ours or row.theirs
    purpose = words.get(f"{api.path.rpartition('.')[2]}.{name}", words.get(name))
    clauses = [purpose(lang)] if purpose else []
    clauses += [text(lang) for text in row.remarks]
    if len(clauses) > 3:  # commas alone would run them together
        clauses = [Phrase("; ", "；")(lang).join(clauses[:-1]), clauses[-1]]
    return sentence(clauses or [Phrase("the same", "用法一致")(lang)], lang)


def cautions(mapping: Mapping, lang: str) -> Iterator[str]:
    """Why the page does not name the API that a reader would expect."""
    version, same = version_of(mapping.target), namesake(mapping.api, mapping.target)
    if same and lacks_cpu(same):
        yield _NO_CPU(lang, path=same.path, version=version)
    elif same and not any(b.pairing and b.pairing.api is same for b in mapping.blocks):
        yield _FALSE_FRIEND(lang, path=same.path)
    for path in [*filter(is_unlisted, namesake_paths(mapping.api, mapping.target))][:1]:
        yield _UNLISTED(lang, path=path, version=version)


def footer(mapping: Mapping, lang: str, shows_values: bool = True) -> str:
    said = [_CHECKED(lang, ours=version_of("torch"), theirs=version_of(mapping.target))]
    said += [_SKIPPED(lang, signature=signature(mapping.api, each)) for each in mapping.skipped]
    return f"> {SPACE(lang).join(said + [NOTICE(lang)] * shows_values)}"


def rewrite_parts(rewrite: Rewrite, lang: str) -> list[str]:
    scope = rewrite.scope(lang) if rewrite.scope else ""
    return [_examples([rewrite.ours, rewrite.theirs], lang), scope]


def short_rewrite(rewrite: Rewrite, lang: str) -> list[str]:
    """A line for each side, and no results, as Paddle's guide asks."""
    lines = []
    for example in rewrite.ours, rewrite.theirs:
        lines += [f"# {_WAY(lang, name=NAMES[example.framework])}", example.code, ""]
    inputs = [
        f"{name} {shape}" + f" {dtype}" * (dtype != "float32")
        for name, shape, dtype in rewrite.ours.inputs
    ]
    lines.append(f"# {_SHAPES(lang, shapes='; '.join(inputs))}")
    return [fence(lines), rewrite.scope(lang) if rewrite.scope else ""]


def _difference_parts(difference: Difference, lang: str) -> list[str]:
    outcome = difference.outcome(lang)
    if difference.trap:
        outcome += _TRAP_WHEN(lang, condition=difference.trap.condition)
        outcome = outcome.replace("*", r"\*")
    versions = listed([version_of(example.framework) for example in difference.examples], lang)
    text = SPACE(lang).join([outcome, _SEEN(lang, versions=versions)])
    if difference.remedy is None:
        return [text, _examples(difference.examples, lang)]
    theirs, scope = difference.remedy.theirs, difference.remedy.scope
    mended = [_REMEDY(lang), _examples([theirs], lang), scope(lang) if scope else ""]
    return [text, _examples(difference.examples, lang), *mended]


def difference_sections(differences: Sequence[Difference], level: str, lang: str) -> Iterator[str]:
    for title, difference in zip(_titles(differences, lang), differences, strict=True):
        yield f"{level} {title}"
        yield from _difference_parts(difference, lang)


def _titles(differences: Sequence[Difference], lang: str) -> list[str]:
    """Numbered where they would repeat."""
    names = [difference.title(lang) for difference in differences]
    number = Phrase("{name} ({n})", "{name}（{n}）")
    return [
        number(lang, name=name, n=names[: i + 1].count(name)) if names.count(name) > 1 else name
        for i, name in enumerate(names)
    ]


def _examples(each: Sequence[Example], lang: str) -> str:
    """Each side can be pasted after its framework's import. Comments give its result."""
    lines: list[str] = []
    for example in each:
        lines += [""] * bool(lines) + [f"# {_WAY(lang, name=NAMES[example.framework])}"]
        lines += _inputs(example.framework, example.inputs)
        said = _said(real_answer(example) or example.answer, lang)
        if example.answer.traps and not real_answer(example):
            said.insert(0, _DOCUMENTED(lang))
        lines += [example.code, *[f"# {line}" for line in said]]
    return fence(lines)


def _inputs(framework: str, inputs: Sequence[Input]) -> Iterator[str]:
    start = 1
    for name, shape, dtype in inputs:
        size, kind = math.prod(shape), int if dtype == "int64" else float
        if name == "out" or not size:
            made = f"{_ZEROS[framework]}({shape})"
        elif not shape:
            made = f"{MAKERS[framework]}({kind(start)})"
        else:
            made = f"{_ARANGE[framework]}({kind(start)}, {kind(start + size)})"
            made += f".reshape({shape})" if len(shape) > 1 else ""
        start += size
        yield f"{name} = {made}"


def _said(answer: Answer, lang: str) -> list[str]:
    if not answer.is_result:
        return [(_CRASHES if answer.kind == "crash" else _RAISES)(lang)]
    lines = [_PIECE(lang, shape=piece.shape, values=_values(piece)) for piece in answer.pieces]
    wrapped = [
        part for line in lines for part in textwrap.wrap(line, _WIDTH, subsequent_indent="  ")
    ]
    return wrapped or [_NO_PIECES(lang)]


def _values(piece: AnswerArray) -> str | Phrase:
    if not piece.is_defined:
        return _UNDEFINED
    return str(piece.values.astype(np.int64).tolist()) if piece.values.size else "[]"


def purpose(api: Api, lang: str) -> str:
    """What an API does, or for one that has no words yet, only its name."""
    name = api.path.partition(".")[2]
    for pattern, text in words_of(__package__)["purposes"]:
        if re.search(rf"(^|\.)({pattern})$", name):
            return sentence([text(lang)], lang)
    return sentence([Phrase("see `{path}` above", "见上文的 `{path}`")(lang, path=api.path)], lang)

"""Mapping pages in the format of Paddle's guide to converting from PyTorch."""

from collections.abc import Iterator, Sequence

from restride._pages.mapping import parts
from restride._pages.mapping.blocks import Block, Mapping
from restride._pages.mapping.observed import version_of
from restride._pages.mapping.rows import Category
from restride._pages.text import fence, page, table
from restride._support.language import SPACE, Phrase

_CATEGORIES = {
    Category.NO_PARAMETERS: Phrase("No parameters", "无参数"),
    Category.SAME: Phrase("Same parameters", "参数完全一致"),
    Category.NAMES: Phrase("Only parameter names differ", "仅参数名不一致"),
    Category.THEIRS_HAS_MORE: Phrase("Paddle has more parameters", "paddle 参数更多"),
    Category.DEFAULTS: Phrase("Defaults differ", "参数默认值不一致"),
    Category.TORCH_HAS_MORE: Phrase("torch has more parameters", "torch 参数更多"),
    Category.USAGE: Phrase("Parameters are used differently", "输入参数用法不一致"),
    Category.TYPES: Phrase("Parameter types differ", "输入参数类型不一致"),
    Category.COMPOSITE: Phrase("Composed from other APIs", "组合替代实现"),
    Category.MISSING: Phrase("Missing", "功能缺失"),
}
_SUMMARIES = {
    Category.NO_PARAMETERS: Phrase(
        "They do the same, and take no parameters.", "两者功能一致，无参数。"
    ),
    Category.SAME: Phrase(
        "They do the same, with the same parameters.", "两者功能一致，参数完全一致。"
    ),
    Category.NAMES: Phrase(
        "They do the same, and only parameter names differ.",
        "两者功能一致且参数用法一致，仅参数名不一致。",
    ),
    Category.THEIRS_HAS_MORE: Phrase(
        "Paddle has more parameters.", "Paddle 相比 PyTorch 支持更多参数。"
    ),
    Category.DEFAULTS: Phrase(
        "They do the same, but defaults differ.", "两者功能一致，但参数默认值不一致。"
    ),
    Category.TORCH_HAS_MORE: Phrase(
        "PyTorch has more parameters.", "PyTorch 相比 Paddle 支持更多参数。"
    ),
    Category.USAGE: Phrase(
        "Some parameters are used differently.", "两者部分参数的用法不一致，需要转写。"
    ),
    Category.TYPES: Phrase(
        "Some parameters take other types.", "两者部分参数支持的类型不一致，需要转写。"
    ),
    Category.COMPOSITE: Phrase(
        "Other Paddle APIs give the same result.", "可以用 Paddle 的其他 API 组合实现。"
    ),
    Category.MISSING: Phrase("Paddle has no such form.", "Paddle 不支持这种用法，功能缺失。"),
}
_OVERLOADS = Phrase(
    "This API has {count} overloads, each with its own mapping.",
    "该 API 有 {count} 组参数列表重载，因此有 {count} 组差异分析。",
)
_OVERLOAD = Phrase("In this overload, {label}.", "此重载中，{label}。")
_BUT = Phrase(
    "They behave differently on some inputs; see below.",
    "部分输入下两者的行为不同，详见「行为差异」。",
)
_PARAMETERS = Phrase("Parameters", "参数映射")
_REWRITES = Phrase("Rewriting", "转写示例")
_EXAMPLE = Phrase("Example", "调用示例")
_DIFFERENCES = Phrase("Differences in behaviour", "行为差异")
_REMARKS = Phrase("Remarks", "备注")
_RULE = "-" * 97  # Paddle's checker counts them


def render(mapping: Mapping, lang: str) -> str:
    out = [f"## [ {_CATEGORIES[mapping.category](lang)} ]{mapping.api.path}"]
    several = len(mapping.blocks) > 1
    if several:
        out.append(_OVERLOADS(lang, count=len(mapping.blocks)))
    for block in mapping.blocks:
        out += [_RULE] * several + list(_block(mapping, block, lang))
    return page([*out, parts.footer(mapping, lang)])


def _block(mapping: Mapping, block: Block, lang: str) -> Iterator[str]:
    sides = [(mapping.api, block.sample.overload)]
    sides += [(block.pairing.api, block.pairing.overload)] if block.pairing else []
    for api, overload in sides:
        yield f"### [{api.path}]({parts.url(api, lang)})"
        yield fence([parts.signature(api, overload)])
    summary = [_SUMMARIES[block.category](lang), *parts.cautions(mapping, lang)]
    if len(mapping.blocks) > 1:
        summary.insert(0, _OVERLOAD(lang, label=parts.label(block, mapping.blocks, lang)))
    yield SPACE(lang).join(summary + [_BUT(lang)] * bool(block.differences))
    if block.rows:
        rows = [
            [row.ours or "-", row.theirs or "-", parts.remark(mapping.api, row, lang)]
            for row in block.rows
        ]
        yield f"### {_PARAMETERS(lang)}"
        yield table(["PyTorch", "PaddlePaddle", _REMARKS(lang)], rows)
    if block.rewrites:
        yield f"### {_REWRITES(lang)}"
        for parameter, purpose, rewrite in block.rewrites:
            yield f"#### {parameter}{Phrase(': ', '：')(lang)}{purpose(lang)}"
            yield from parts.rewrite_parts(rewrite, lang)
    elif block.example:  # Paddle's checker allows no rewrite section where renaming is enough
        yield f"### {(_REWRITES if block.category > Category.DEFAULTS else _EXAMPLE)(lang)}"
        yield from parts.rewrite_parts(block.example, lang)
    if block.differences:
        yield f"### {_DIFFERENCES(lang)}"
    titles = parts.titles(block.differences, lang)
    for title, difference in zip(titles, block.differences, strict=True):
        yield f"#### {title}"
        yield from parts.difference_parts(difference, lang)


def index(mappings: Sequence[Mapping], lang: str) -> str:
    rows = []
    for mapping in mappings:
        theirs = dict.fromkeys(f"`{b.pairing.api.path}`" for b in mapping.blocks if b.pairing)
        count = sum(len(block.differences) for block in mapping.blocks)
        link = f"[`{mapping.api.path}`]({mapping.api.path}.md)"
        category = _CATEGORIES[mapping.category](lang)
        rows.append([link, ", ".join(theirs) or "-", category, str(count or "-")])
    header = [version_of("torch"), version_of("paddle")]
    header += [Phrase("Category", "映射分类")(lang), _DIFFERENCES(lang)]
    return page(
        [Phrase("# PyTorch to Paddle", "# PyTorch 与 Paddle API 映射表")(lang), table(header, rows)]
    )

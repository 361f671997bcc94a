"""Mapping pages in the format of Paddle's guide to converting from PyTorch.

The guide is pytorch_api_mapping_format_cn.md in PaddlePaddle/docs, in its version with 13
categories. tools/validate_api_difference_format.py, beside it, checks pages against it.
"""

from collections.abc import Iterator, Sequence

from restride._pages.mapping import parts
from restride._pages.mapping.blocks import Block, Mapping
from restride._pages.mapping.differences import Difference
from restride._pages.mapping.observed import is_unlisted, version_of
from restride._pages.mapping.pairing import namesake_paths
from restride._pages.mapping.rows import Category
from restride._pages.text import NOTICE, fence, page, table
from restride._support.language import SPACE, Phrase

_CATEGORIES = {
    Category.SAME: Phrase("Identical", "API 完全一致"),
    Category.INVOCATION: Phrase("Only the way to call it differs", "仅 API 调用方式不一致"),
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
    Category.INVOCATION: Phrase(
        "They do the same, but are called differently.", "两者功能一致，但调用方式不一致。"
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
_DIFFERENCES = Phrase("Differences in behaviour", "行为差异")
_REMARKS = Phrase("Remarks", "备注")
_TITLE = Phrase("PyTorch to Paddle", "PyTorch 与 Paddle API 映射表")
_CATEGORY = Phrase("Category", "映射分类")
_NOT_COMPARED = Phrase("Not compared", "未比对")
_CORNERS = Phrase("Corner cases of the identical APIs", "完全一致的 API 在特殊输入下的行为差异")
_RULE = "-" * 97  # Paddle's checker counts them


def has_page(mapping: Mapping) -> bool:
    """The guide wants none for an identical API. Nor can a page be written for an API that Paddle
    has and its dialect lacks."""
    return _category(mapping) is not Category.SAME and not _not_compared(mapping)


def _not_compared(mapping: Mapping) -> list[str]:
    return [path for path in namesake_paths(mapping.api, "paddle") if is_unlisted(path)]


def _block_category(mapping: Mapping, block: Block) -> Category:
    path = mapping.api.path.replace("torch", "paddle", 1)
    is_elsewhere = block.pairing is not None and block.pairing.api.path != path
    return max(block.category, Category.INVOCATION if is_elsewhere else Category.SAME)


def _category(mapping: Mapping) -> Category:
    """An overload that Paddle lacks counts only if the others are identical."""
    found = [_block_category(mapping, block) for block in mapping.blocks]
    category = max((each for each in found if each < Category.MISSING), default=Category.MISSING)
    return Category.TYPES if category is Category.SAME and Category.MISSING in found else category


def render(mapping: Mapping, lang: str) -> str:
    out = [f"## [ {_CATEGORIES[_category(mapping)](lang)} ]{mapping.api.path}"]
    several = len(mapping.blocks) > 1
    if several:
        out.append(_OVERLOADS(lang, count=len(mapping.blocks)))
    for block in mapping.blocks:
        out += [_RULE] * several + list(_block(mapping, block, lang))
    return page([*out, parts.footer(mapping, lang, shows_values=bool(_differences(mapping)))])


def _differences(mapping: Mapping) -> list[Difference]:
    return [difference for block in mapping.blocks for difference in block.differences]


def _block(mapping: Mapping, block: Block, lang: str) -> Iterator[str]:
    sides = [(mapping.api, block.sample.overload)]
    sides += [(block.pairing.api, block.pairing.overload)] if block.pairing else []
    for api, overload in sides:
        yield f"### [{api.path}]({parts.url(api, lang)})"
        yield fence([parts.signature(api, overload)])
    category = _block_category(mapping, block)
    summary = [_SUMMARIES[category](lang), *parts.cautions(mapping, lang)]
    if len(mapping.blocks) > 1:
        summary.insert(0, _OVERLOAD(lang, label=parts.label(block, mapping.blocks, lang)))
    yield SPACE(lang).join(summary + [_BUT(lang)] * bool(block.differences))
    if block.pairing and _category(mapping) is not Category.INVOCATION:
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
            yield from parts.short_rewrite(rewrite, lang)
    elif block.example and (block.pairing is None or _category(mapping) is Category.INVOCATION):
        yield f"### {_REWRITES(lang)}"
        yield from parts.short_rewrite(block.example, lang)
    if block.differences:
        yield f"### {_DIFFERENCES(lang)}"
    yield from parts.difference_sections(block.differences, "####", lang)


def index(mappings: Sequence[Mapping], lang: str) -> str:
    """It also holds the differences of the identical APIs, which have no page."""
    rows, identical = [], []
    for mapping in mappings:
        path, differences = mapping.api.path, _differences(mapping)
        theirs = [block.pairing.api.path for block in mapping.blocks if block.pairing]
        category = _CATEGORIES[_category(mapping)]
        if unknown := _not_compared(mapping):
            theirs, category, differences = unknown[:1], _NOT_COMPARED, []
        link = f"[`{path}`]({path}.md)" if has_page(mapping) else f"`{path}`"
        names = ", ".join(f"`{name}`" for name in dict.fromkeys(theirs))
        rows.append([link, names or "-", category(lang), str(len(differences) or "-")])
        if differences and not has_page(mapping):
            identical += [f"### {path}", *parts.difference_sections(differences, "####", lang)]
    header = [version_of("torch"), version_of("paddle"), _CATEGORY(lang), _DIFFERENCES(lang)]
    corners = [f"## {_CORNERS(lang)}", NOTICE(lang), *identical] if identical else []
    return page([f"# {_TITLE(lang)}", table(header, rows), *corners])

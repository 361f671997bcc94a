"""Mapping pages in the format of MindSpore's comparisons with PyTorch."""

from collections.abc import Iterator, Sequence

from restride._dialects.table import Api, Overload
from restride._pages.mapping import parts
from restride._pages.mapping.blocks import Block, Mapping
from restride._pages.mapping.observed import is_unlisted, version_of
from restride._pages.mapping.pairing import namesake_paths
from restride._pages.mapping.probes import data
from restride._pages.mapping.rows import Category
from restride._pages.text import fence, page, table
from restride._support.language import SPACE, Phrase, sentence

_VERDICTS = {
    Category.SAME: Phrase("consistent", "一致"),
    Category.NAMES: Phrase("same function, other parameter names", "功能一致，参数名不同"),
    Category.DEFAULTS: Phrase("same function, other defaults", "功能一致，参数默认值不同"),
    Category.TORCH_HAS_MORE: Phrase("some parameters are not supported", "部分参数不支持"),
    Category.USAGE: Phrase("parameters are used differently", "参数用法不同"),
    Category.TYPES: Phrase("parameter types differ", "参数支持的类型不同"),
    Category.COMPOSITE: Phrase("composed from other APIs", "可由其他接口组合实现"),
    Category.MISSING: Phrase("not supported", "不支持"),
}
_NOT_COMPARED = Phrase(
    "can be composed from other APIs; its namesake is not compared",
    "可由其他接口组合实现，同名接口未比对",
)
_CORNERS = Phrase("behaviour differs on some inputs", "部分输入下行为不同")
_SAME_PARAMETERS = Phrase("same parameters", "参数一致")
_AS_TORCH = Phrase("The same as PyTorch.", "与 PyTorch 一致。")
_TITLE = Phrase("# Differences with {path}", "# 比较与{path}的差异")
_MORE = Phrase("For more information, see [{path}]({url}).", "更多内容详见[{path}]({url})。")
_OVERLOADS = Phrase(
    "This API has {count} overloads, which are compared one by one.",
    "该接口有{count}个重载，下面逐一对比。",
)
_OVERLOAD = Phrase("Overload {n}: {label}", "重载{n}：{label}")
_HEADER = Phrase(
    "Categories|Subcategories|PyTorch|MindSpore|Differences", "分类|子类|PyTorch|MindSpore|差异"
)
_GENERIC = Phrase("A general parameter, which MindSpore lacks.", "通用参数，MindSpore 不涉及。")


def _verdict(blocks: Sequence[Block], lang: str) -> str:
    """MindSpore's rule overlooks general parameters such as `out`, and harmless extra ones."""
    paired = [block for block in blocks if block.pairing]
    if not paired and any(map(is_unlisted, namesake_paths(blocks[0].sample.api, "mindspore"))):
        return _NOT_COMPARED(lang)
    if not paired:
        return _VERDICTS[min(block.category for block in blocks)](lang)
    rows = [row for block in paired for row in block.rows if row.ours and not _is_general(row.ours)]
    category = max((row.category for row in rows), default=Category.SAME)
    if category <= Category.DEFAULTS and any(block.differences for block in blocks):
        first = _SAME_PARAMETERS if category == Category.SAME else _VERDICTS[category]
        if category == Category.NAMES:
            first = Phrase("other parameter names", "参数名不同")
        return Phrase("{a}; {b}", "{a}，{b}")(lang, a=first, b=_CORNERS)
    if category == Category.SAME and len(paired) < len(blocks):
        return Phrase("some overloads are not supported", "部分重载不支持")(lang)
    return _VERDICTS[category](lang)


def _is_general(name: str) -> bool:
    return name == "out" or name in data()["hints"]


def render(mapping: Mapping, lang: str) -> str:
    out = [_TITLE(lang, path=mapping.api.path)]
    several = len(mapping.blocks) > 1
    if several:
        out.append(_OVERLOADS(lang, count=len(mapping.blocks)))
    for n, block in enumerate(mapping.blocks, 1):
        if several:
            out.append(f"## {_OVERLOAD(lang, n=n, label=parts.label(block, mapping.blocks, lang))}")
        out += _block(mapping, block, "###" if several else "##", lang)
    return page([*out, parts.footer(mapping, lang)])


def _api(api: Api, overload: Overload, level: str, lang: str) -> list[str]:
    more = _MORE(lang, path=api.path, url=parts.url(api, lang))
    return [f"{level} {api.path}", fence([parts.signature(api, overload)], "text"), more]


def _block(mapping: Mapping, block: Block, level: str, lang: str) -> Iterator[str]:
    yield from _api(mapping.api, block.sample.overload, level, lang)
    if block.pairing:
        yield from _api(block.pairing.api, block.pairing.overload, level, lang)
    colon = Phrase(": ", "：")(lang)
    yield f"{level} {Phrase('Differences', '差异对比')(lang)}"
    yield f"PyTorch{colon}{parts.purpose(mapping.api, lang)}"
    found = _verdict([block], lang)
    is_same = found == _VERDICTS[Category.SAME](lang)
    said = [_AS_TORCH(lang) if is_same else sentence([found], lang), *parts.cautions(mapping, lang)]
    yield f"MindSpore{colon}{SPACE(lang).join(said)}"
    rows = [
        [
            Phrase("Parameters", "参数")(lang) if n == 1 else "",
            Phrase("Parameter {n}", "参数{n}")(lang, n=n),
            row.ours or "-",
            row.theirs or "-",
            _GENERIC(lang)
            if row.ours and not row.theirs and _is_general(row.ours)
            else parts.remark(mapping.api, row, lang),
        ]
        for n, row in enumerate(block.rows, 1)
    ]
    if rows:
        yield table(_HEADER(lang).split("|"), rows)
    if block.example or block.rewrites:
        yield f"{level} {Phrase('Code Example', '代码示例')(lang)}"
    if block.example and all(block.example != rewrite for _, _, rewrite in block.rewrites):
        yield from parts.rewrite_parts(block.example, lang)
    for parameter, purpose, rewrite in block.rewrites:
        yield f"{level}# {parameter}{colon}{purpose(lang)}"
        yield from parts.rewrite_parts(rewrite, lang)
    if block.differences:
        yield f"{level} {Phrase('Differences in Behaviour', '行为差异')(lang)}"
    yield from parts.difference_sections(block.differences, f"{level}#", lang)


def index(mappings: Sequence[Mapping], lang: str) -> str:
    header = [f"{version_of(name)} APIs" for name in ("torch", "mindspore")]
    header.append(Phrase("Descriptions", "说明")(lang))
    groups: dict[str, list[list[str]]] = {}
    for mapping in mappings:
        path = mapping.api.path
        theirs = dict.fromkeys(block.pairing.api for block in mapping.blocks if block.pairing)
        groups.setdefault(path.rpartition(".")[0], []).append(
            [
                f"[{path}]({parts.url(mapping.api, lang)})",
                ", ".join(f"[{api.path}]({parts.url(api, lang)})" for api in theirs) or "-",
                f"[{_verdict(mapping.blocks, lang)}]({path}.md)",
            ]
        )
    out = [Phrase("# PyTorch to MindSpore", "# PyTorch与MindSpore API映射表")(lang)]
    for group, rows in sorted(groups.items()):
        out += [f"## {group}", table(header, rows)]
    return page(out)

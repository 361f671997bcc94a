"""Reference and mapping pages, made from the operators' definitions and the dialect tables."""

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from restride._dispatch.operators import OPERATORS
from restride._errors import ArgumentError
from restride._pages.mapping import mindspore, paddle
from restride._pages.mapping.blocks import map_api, torch_apis
from restride._pages.reference import render
from restride._pages.reference.entry import entry_of
from restride._pages.text import page
from restride._support.atomic import replacing
from restride._support.language import LANGUAGES, Phrase
from restride._support.user_text import suggestion

KINDS = ("operators", "paddle", "mindspore")
_FORMATS = {"paddle": paddle, "mindspore": mindspore}
_LINKS = {
    "operators": Phrase("restride's operators", "restride 算子"),
    "paddle": Phrase("PyTorch to Paddle", "PyTorch 与 Paddle API 映射"),
    "mindspore": Phrase("PyTorch to MindSpore", "PyTorch 与 MindSpore API 映射"),
}


def build(
    names: Collection[str] = (), kinds: Sequence[str] = KINDS, languages: Sequence[str] = LANGUAGES
) -> dict[str, str]:
    """Each file's text, by its path. With `names` there are no indexes, which would be partial."""
    operators, apis = _chosen(names, kinds)
    files: dict[str, str] = {}
    for lang in languages if "operators" in kinds else ():
        files.update(_reference(operators, lang, with_index=not names))
    for target in (kind for kind in _FORMATS if kind in kinds):
        mappings = [map_api(torch_apis()[path], target) for path in apis]
        mappings = [mapping for mapping in mappings if mapping.blocks]
        for lang in languages:
            for mapping in filter(paddle.has_page if target == "paddle" else None, mappings):
                text = _FORMATS[target].render(mapping, lang)
                files[f"{lang}/{target}/{mapping.api.path}.md"] = text
            if not names:
                files[f"{lang}/{target}/index.md"] = _FORMATS[target].index(mappings, lang)
    if not names and set(kinds) == set(KINDS):
        files["index.md"] = _index(languages)
    return dict(sorted(files.items()))


def write(files: Mapping[str, str], folder: str | os.PathLike[str]) -> int:
    """Replaces each file whole, leaves alone those that are up to date, and counts the others."""
    changed = 0
    for name, text in files.items():
        path, data = Path(folder, name), text.encode()
        if not (path.is_file() and path.read_bytes() == data):
            path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(path) as temporary:
                temporary.write_bytes(data)
            changed += 1
    return changed


def _chosen(names: Collection[str], kinds: Sequence[str]) -> tuple[list[str], list[str]]:
    operators = sorted(OPERATORS, key=lambda name: (OPERATORS[name].define.__module__, name))
    apis = list(torch_apis())
    wanted = {name.removeprefix("rs.").removeprefix("restride.") for name in names}
    for name in sorted(wanted):
        if name not in operators and name not in apis:
            hint = suggestion(name, [*operators, *apis])
            hint = hint or "; name an operator, as flip, or a torch API, as torch.Tensor.flip"
            raise ArgumentError(f"there is no page for {name!r}{hint}")
        if not set(kinds) & ({"operators"} if name in operators else set(_FORMATS)):
            raise ArgumentError(f"{name} has no page among those of {' and '.join(kinds)}")
    if not wanted:
        return operators, apis
    return [name for name in operators if name in wanted], [path for path in apis if path in wanted]


def _reference(names: Sequence[str], lang: str, with_index: bool) -> Iterator[tuple[str, str]]:
    entries = [entry_of(name, lang) for name in names]
    for entry in entries:
        image = f"images/{entry.name}.svg"
        yield f"{lang}/operators/{entry.name}.md", render.markdown(entry, lang, image)
        yield f"{lang}/operators/{render.rst_name(entry)}", render.rst(entry, lang, image)
        if entry.figure:
            yield f"{lang}/operators/{image}", entry.figure.svg
    if with_index:
        yield f"{lang}/operators/index.md", render.markdown_index(entries, lang)
        yield f"{lang}/operators/index.rst", render.rst_index(entries, lang)


def _index(languages: Sequence[str]) -> str:
    out = [f"# {Phrase('Reference', '参考手册')(languages[0])}"]
    for lang in languages:
        links = [f"- [{title(lang)}]({lang}/{kind}/index.md)" for kind, title in _LINKS.items()]
        out += [f"## {Phrase('English', '中文')(lang)}", "\n".join(links)]
    return page(out)

"""Reads the examples back from mapping pages, and holds a real framework to what they say."""

import ast
import math
import re
from typing import NamedTuple

import numpy as np
import torch

_FRAMEWORKS = {"PyTorch": "torch", "Paddle": "paddle", "MindSpore": "mindspore"}
_PIECE = re.compile(r"(?:shape|形状) (\(.*?\))(?:: |：)(.*)")
_PLAIN = {
    "raises an error": "raises",
    "报错": "raises",
    "the process dies or hangs": "crashes",
    "进程崩溃或卡住": "crashes",
    "an empty sequence": (),
    "空序列": (),
}
_UNDEFINED = ("not all of the values are defined", "部分取值不确定")


class Snippet(NamedTuple):
    framework: str
    lines: tuple[str, ...]  # assignments, then an expression
    says: object  # "raises", "crashes", or a (shape, flat values or None) for each piece
    is_documented: bool  # the page says that this is what the framework does not give

    @property
    def expression(self):
        """The lines as one expression, which is what the worker takes."""
        *assignments, code = self.lines
        for line in reversed(assignments):
            name, _, value = line.partition(" = ")
            code = f"(lambda {name}: {code})({value})"
        return code


def snippets_in(text):
    for fence in re.findall(r"(?ms)^```python\n(# .*?)\n```$", text):
        if shapes := re.search(r"\n\n# (?:Shapes:|注：形状为) (.*)\Z", fence):
            yield from _short_rewrite(fence[: shapes.start()], shapes[1])
            continue
        for side in fence.split("\n\n"):
            title, *lines = side.replace("\n#   ", " ").split("\n")
            said = [line[2:] for line in lines if line.startswith("# ")]
            is_documented = said[0].startswith(("By the documentation", "按文档"))
            code = tuple(line for line in lines if not line.startswith("# "))
            framework = _FRAMEWORKS[title.split()[1]]
            yield Snippet(framework, code, _read(said[is_documented:]), is_documented)


def _short_rewrite(sides, shapes):
    """It shows no result, so both sides must give what the real torch does."""
    says = None
    for side in sides.split("\n\n"):
        title, code = side.split("\n")
        framework, lines, start = _FRAMEWORKS[title.split()[1]], [], 1
        for name, shape, dtype in re.findall(r"(\w+) (\(.*?\))( int64)?", shapes):
            size, kind = math.prod(ast.literal_eval(shape)), int if dtype else float
            lines.append(
                f"{name} = {framework}.arange({kind(start)}, {kind(start + size)}).reshape({shape})"
            )
            start += size
        snippet = Snippet(framework, (*lines, code), says, False)
        if says is None:
            result = eval(snippet.expression, {"torch": torch})
            pieces = result if isinstance(result, list | tuple) else [result]
            says = tuple((tuple(x.shape), tuple(x.flatten().tolist())) for x in pieces)
        yield snippet._replace(says=says)


def _read(said):
    if said[0] in _PLAIN:
        return _PLAIN[said[0]]
    pieces = []
    for line in said:
        shape, values = _PIECE.fullmatch(line).groups()
        flat = None if values in _UNDEFINED else tuple(np.ravel(ast.literal_eval(values)).tolist())
        pieces.append((ast.literal_eval(shape), flat))
    return tuple(pieces)


def holds(snippet, reply):
    """`reply` is in the form of a conformance record."""
    if isinstance(snippet.says, str):
        agrees = snippet.says in reply
    else:
        outputs = reply.get("outputs")
        agrees = (
            outputs is not None
            and len(outputs) == len(snippet.says)
            and all(
                tuple(output["shape"]) == shape and values in (None, tuple(output["values"]))
                for output, (shape, values) in zip(outputs, snippet.says, strict=True)
            )
        )
    return agrees != snippet.is_documented


def failures(files, framework, ask):
    """Runs each distinct example once. Gives how many ran, and a line for each that is wrong."""
    pages = {
        snippet: name
        for name, text in files.items()
        if name.endswith(".md")
        for snippet in snippets_in(text)
        if snippet.framework == framework
    }
    wrong = []
    for snippet in sorted(pages, key=lambda snippet: snippet.says == "crashes"):
        reply = ask(snippet.expression)
        if not holds(snippet, reply):
            answer = {key: reply[key] for key in reply.keys() - {"call", "inputs"}}
            wrong.append(f"{pages[snippet]}: {snippet.lines} says {snippet.says}, got {answer}")
    return len(pages), wrong

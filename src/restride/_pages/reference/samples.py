"""Calls of an operator on numbered inputs: its examples, and the calls that it refuses."""

import ast
import doctest
import inspect
import math
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

import restride
from restride._dispatch.operators import OPERATORS
from restride._errors import Error
from restride._pages.text import parse_arguments

_NAMES = ("x", "y", "z", "w")
_GUESSES = ["x | 2, 3", "x, 1 | 2, 3", "x, 1, 0 | 2, 3", "[x, y] | 2, 2 | 2, 2"]


class Sample(NamedTuple):
    """The text comes from restride's own docstrings and data, and is run as Python."""

    name: str
    arguments: str
    shapes: dict[str, tuple[int, ...]]

    @property
    def call(self) -> str:
        return f"{self.name}({self.arguments})"

    def setup(self) -> Iterator[str]:
        start = 1
        for name, shape in self.shapes.items():
            stop = start + math.prod(shape)
            reshaped = f".reshape({', '.join(map(str, shape)) or '()'})" * (len(shape) != 1)
            yield f"{name} = np.arange({start}, {stop}){reshaped}"
            start = stop

    def run(self, dtype: str | None = None) -> Any:
        names: dict[str, Any] = {"np": np, "rs": public(self.name)}
        exec("\n".join(self.setup()), names)
        names |= {name: names[name].astype(dtype) for name in self.shapes if dtype}
        return eval(f"rs({self.arguments})", names)

    def refusal(self, dtype: str | None = None) -> Error | None:
        try:
            self.run(dtype)
        except Error as error:
            return error
        return None

    def with_argument(self, parameter: str, text: str) -> "Sample":
        node = parse_arguments(self.arguments)
        signature = inspect.signature(public(self.name))
        given = {str(keyword.arg): ast.unparse(keyword.value) for keyword in node.keywords}
        bound = signature.bind(*map(ast.unparse, node.args), **given).arguments
        (_, first), *others = {**bound, parameter: text}.items()
        return self._replace(arguments=", ".join([first, *[f"{k}={v}" for k, v in others]]))


def public(name: str) -> Any:
    """An operator's function, even if its family does not export it."""
    define = OPERATORS[name].define
    return getattr(restride, name, None) or define.__globals__[name]


def takes_sequence(name: str) -> bool:
    return OPERATORS[name].joins and not OPERATORS[name].updates


def sample_of(name: str, line: str) -> Sample:
    """From "arguments | shape of x | shape of y"."""
    arguments, *shapes = [part.strip() for part in line.split("|")]
    return Sample(name, arguments, dict(zip(_NAMES, map(ast.literal_eval, shapes), strict=False)))


def examples_of(name: str) -> list[Sample]:
    """The docstring's calls, each with its arrays numbered as the figure numbers them."""
    found: list[Sample] = []
    names = {"np": np, "rs": restride}
    for example in doctest.DocTestParser().get_examples(OPERATORS[name].define.__doc__ or ""):
        tree = ast.parse(example.source)
        for node in ast.walk(tree):
            if isinstance(node, ast.Call) and ast.unparse(node.func) == f"rs.{name}" and node.args:
                found.append(_numbered(name, node, names))
                break
        else:
            exec(example.source, names)  # it prepares a later line
    working = _working(found)
    return working or _working([sample_of(name, line) for line in _GUESSES])[:1]


def _numbered(name: str, node: ast.Call, names: dict[str, Any]) -> Sample:
    given = eval(ast.unparse(node.args[0]), names)
    arrays = list(given) if takes_sequence(name) else [given]
    others = [ast.unparse(each) for each in [*node.args[1:], *node.keywords]]
    if OPERATORS[name].updates and isinstance(values := eval(others[1], names), np.ndarray):
        arrays, others[1] = [given, values], _NAMES[1]
    labels = _NAMES if len(arrays) <= len(_NAMES) else [f"x{i}" for i in range(len(arrays))]
    shapes = {label: np.shape(x) for label, x in zip(labels, arrays, strict=False)}
    first = f"[{', '.join(shapes)}]" if takes_sequence(name) else "x"
    return Sample(name, ", ".join([first, *others]), shapes)


def _working(samples: Sequence[Sample]) -> list[Sample]:
    def works(sample: Sample) -> bool:
        try:
            return sample.refusal() is None
        except (TypeError, NameError):  # the trial call does not fit the signature
            return False

    return list(filter(works, samples))


def prose_of(name: str) -> list[str]:
    """The docstring's paragraphs, without its examples."""
    text = inspect.getdoc(public(name)) or ""
    return paragraphs(re.sub(r"(?ms)^>>>.*?(\n\n|\Z)", "", text))


def paragraphs(text: str) -> list[str]:
    """Each on one line, but for the items of a list."""
    return [
        re.sub(r"\n(?!- )\s*", " ", part.strip()) for part in text.split("\n\n") if part.strip()
    ]

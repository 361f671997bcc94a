"""Calls of a dialect's APIs as source text, and their answers on numbered inputs."""

import ast
import functools
import math
from collections.abc import Mapping
from inspect import Parameter
from typing import Any, NamedTuple

import numpy as np

from restride._dialects import dialect_named
from restride._dialects.table import Api, Overload, Trap
from restride._errors import Error, fact_of
from restride._frontend.expressions import evaluate
from restride._frontend.shapes import trace
from restride._port.answers import Answer, AnswerArray, refusal_of

MAKERS = {"torch": "torch.tensor", "paddle": "paddle.to_tensor", "mindspore": "mindspore.Tensor"}


class Input(NamedTuple):
    name: str
    shape: tuple[int, ...]
    dtype: str = "float32"


Inputs = tuple[Input, ...]


class Call(NamedTuple):
    """Arguments are text: literals, inputs' names, or `tensor([...])` for a constant."""

    api: Api
    overload: Overload
    arguments: Mapping[str, str]  # by parameter; a `*shape` has one tuple
    inputs: Inputs
    by_position: bool = False  # optional arguments too

    @property
    def framework(self) -> str:
        return self.api.path.partition(".")[0]

    def spelled(self) -> tuple[list[str], dict[str, str]]:
        """Required arguments go by position, and optional ones by name."""
        args: list[str] = []
        kwargs: dict[str, str] = {}
        in_order = True
        for name, parameter in self.overload.signature.parameters.items():
            text = self.arguments.get(name)
            if text is None:
                in_order = False
            elif parameter.kind is Parameter.VAR_POSITIONAL:
                args += spread(text)
            elif (
                in_order
                and parameter.kind is not Parameter.KEYWORD_ONLY
                and (self.by_position or parameter.default is Parameter.empty)
            ):
                args.append(text)
            else:
                kwargs[name], in_order = text, False
        return args, kwargs

    @property
    def text(self) -> str:
        args, kwargs = self.spelled()
        parts = [*args, *[f"{name}={text}" for name, text in kwargs.items()]]
        first, rest, name = parts[0], ", ".join(parts[1:]), self.api.path.rpartition(".")[2]
        text = {
            "method": f"{first}.{name}({rest})",
            "property": f"{first}.{name}",
            "layer": f"{self.api.path}({rest})({first})",
        }.get(self.api.role, f"{self.api.path}({', '.join(parts)})")
        return text.replace("tensor([", f"{MAKERS[self.framework]}([")

    def values(self) -> tuple[list[Any], dict[str, Any]]:
        args, kwargs = self.spelled()
        return (
            [_value(text, self.inputs) for text in args],
            {name: _value(text, self.inputs) for name, text in kwargs.items()},
        )

    def answer(self) -> Answer:
        """Calls the dialect's entry directly: several times quicker than running the text."""
        args, kwargs = self.values()
        try:
            overload, bound = self.api.resolve(args, kwargs)
        except Error as error:
            return Answer("refusal", fact_of(error), is_type_error=True)
        if self.framework == "torch" and overload is not self.overload:
            return Answer("refusal", "it belongs to another overload")
        traps = tuple([trap for trap in self.api.traps if trap.applies(bound.arguments)])
        try:
            return _answer(overload.define(*bound.args, **bound.kwargs), traps)
        except Error as error:
            return refusal_of(error, fact_of(error))._replace(traps=traps)


class Example(NamedTuple):
    framework: str
    code: str
    inputs: Inputs
    answer: Answer


def run(framework: str, code: str, inputs: Inputs) -> Example:
    """Runs the exact text that a page shows, so that the page cannot disagree with its code."""
    shapes, dtypes = {x.name: x.shape for x in inputs}, {x.name: x.dtype for x in inputs}
    try:
        uses = trace(code, shapes, dtypes=dtypes, dialect=framework).graph.uses
        result = evaluate(code, _ramps(inputs), dialect=framework)
        answer = _answer(result, tuple([trap for use in uses for trap in use.traps]))
    except Error as error:
        answer = refusal_of(error, fact_of(error))
    return Example(framework, code, inputs, answer)


def example_of(call: Call) -> Example:
    return run(call.framework, call.text, call.inputs)


def api_named(path: str) -> Api | None:
    return dialect_named(path.partition(".")[0]).apis.get(path)


def bind(overload: Overload, call: ast.Call) -> dict[str, str] | None:
    """The text of each argument, by parameter. A lone tuple may stand for a `*shape`."""
    kwargs = {str(keyword.arg): ast.unparse(keyword.value) for keyword in call.keywords}
    try:
        bound = overload.bind([ast.unparse(node) for node in call.args], kwargs).arguments
    except Error:
        return None
    for name, given in bound.items():
        if isinstance(given, tuple):
            lone = len(given) == 1 and given[0].startswith("(")
            bound[name] = given[0] if lone else f"[{', '.join(given)}]"
    return dict(bound)


@functools.lru_cache(1024)
def spread(text: str) -> tuple[str, ...]:
    node = ast.parse(text, mode="eval").body
    return tuple(map(ast.unparse, node.elts)) if isinstance(node, ast.Tuple | ast.List) else (text,)


@functools.lru_cache(256)
def _ramps(inputs: Inputs) -> dict[str, Any]:
    arrays, start = {}, 1
    for name, shape, dtype in inputs:
        arrays[name] = np.arange(start, start + math.prod(shape), dtype=dtype).reshape(shape)
        start += math.prod(shape)
    return arrays


@functools.lru_cache(4096)
def literal(text: str) -> Any:
    """The value of text that is a Python literal; for other text, `...`."""
    try:
        return ast.literal_eval(text)
    except ValueError:
        return ...


def _value(text: str, inputs: Inputs) -> Any:
    if (value := literal(text)) is not ...:
        return value
    if text.startswith("tensor("):
        constant = np.array(literal(text.removeprefix("tensor")))
        return constant if constant.dtype == bool else constant.astype(np.int64)
    if text.startswith("["):
        return [_value(item, inputs) for item in spread(text)]
    return _ramps(inputs)[text]


def _answer(result: Any, traps: tuple[Trap, ...]) -> Answer:
    is_sequence = isinstance(result, list | tuple)
    arrays = [np.asarray(x) for x in (result if is_sequence else [result])]
    pieces = [AnswerArray(x, x.dtype.name) for x in arrays]
    return Answer("result", "", tuple(pieces), is_sequence, traps=traps)

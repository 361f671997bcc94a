"""What was seen on the real frameworks and is not in the dialect tables.

`python -m checks.port.observe` writes observed.json.
"""

import functools
import json
from importlib import resources
from typing import Any

import numpy as np

from restride._pages.mapping.calls import Example
from restride._port.answers import Answer, AnswerArray

NAMES = {"torch": "PyTorch", "paddle": "Paddle", "mindspore": "MindSpore"}


@functools.cache
def _observed() -> dict[str, Any]:
    text = (resources.files(__package__) / "observed.json").read_text(encoding="utf-8")
    return json.loads(text)  # type: ignore[no-any-return]


def version_of(framework: str) -> str:
    """As "Paddle 3.3.1"."""
    return f"{NAMES[framework]} {_observed()['versions'][framework].partition('+')[0]}"


def is_unlisted(path: str) -> bool:
    """Whether the framework has this API, and its dialect does not."""
    return path in _observed()["unlisted"]


def key_of(example: Example) -> str:
    inputs = [f"{name}: {dtype}{list(shape)}" for name, shape, dtype in example.inputs]
    return " | ".join([example.framework, example.code, *inputs])


def real_answer(example: Example) -> Answer | None:
    """The answer to a call that meets a trap, where the table gives the documented one."""
    seen = _observed()["traps"].get(key_of(example))
    if seen is None:
        return None
    if "outputs" not in seen:
        return Answer("crash" if "crashes" in seen else "refusal")
    pieces = [
        AnswerArray(np.resize(x["values"] or 0, x["shape"]), "", is_defined=x["values"] is not None)
        for x in seen["outputs"]
    ]
    return Answer("result", "", tuple(pieces), seen["sequence"])


def shows_trap(example: Example) -> bool:
    """Whether the real framework showed the fault. APIs share traps, and not all have each."""
    real = real_answer(example)
    if real is None:
        return bool(example.answer.traps)
    return real.kind == "crash" or real.is_result or example.answer.is_result

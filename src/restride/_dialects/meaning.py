"""What an entry does, stated as one step of a translation.

`means="flatten(start=start_dim, end=end_dim)"` says that the entry flattens its first argument, and
which of its parameters are the step's. The translator reads a call of the entry by this.
`spells=` says the same, and also lets the translator write the step as a call of the entry.

A bare name is a parameter that the entry and the step call the same. A value may be a parameter, a
parameter's `.shape` or `.dtype`, or a literal. `a(...) | b(...)` gives alternatives, for an entry
whose meaning depends on its arguments. `_port/translate/meanings.py` defines the steps.

Every use of a meaning is checked against the entry itself, so a meaning may be inexact in corners.
"""

import ast
import re
from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple


class Meaning(NamedTuple):
    step: str
    parameters: Mapping[str, str]  # the step's arguments that come from the entry's
    constants: Mapping[str, Any]  # the step's other arguments


@cache
def read_meanings(text: str) -> tuple[Meaning, ...]:
    return tuple([_read(part.strip()) for part in text.split("|") if part])


def _read(text: str) -> Meaning:
    step, _, inner = text.removesuffix(")").partition("(")
    values = {}
    for item in filter(None, re.split(r", (?![^(]*\))", inner)):  # commas outside a tuple
        key, _, value = item.partition("=")
        values[key] = ast.parse(value or key, mode="eval").body
    parameters = {
        key: ast.unparse(value)
        for key, value in values.items()
        if isinstance(value, ast.Name | ast.Attribute)
    }
    constants = {key: ast.literal_eval(v) for key, v in values.items() if key not in parameters}
    return Meaning(step, parameters, constants)

"""The metadata of a .safetensors, which is one table of text for the whole file.

What says how to read a tensor is `KEY` if it holds for every tensor, and `TENSOR.KEY` otherwise.
"""

import json
from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Any

from restride._files.meaning import AXES, MEANINGS, PACKED, Text, typed
from restride._files.store import Names
from restride._plan.box import Shape

_OF_TENSORS = {AXES, *MEANINGS}
_OF_FILES = {"dtype"}  # checkpoints use it for the type that the model runs in
_MINDSPORE_TYPES = ("Int4",)  # it lists these under the tensor's own name


class Annotations:
    def __init__(self, table: Mapping[str, Any], tensors: Collection[str]) -> None:
        self.table = table
        self.of_file: dict[str, Any] = {}
        self._of_all: dict[str, Text] = {}
        self._of_one: dict[str, dict[str, Text]] = defaultdict(dict)
        for key, value in table.items():
            tensor, _, last = key.rpartition(".")
            if key in tensors and value in _MINDSPORE_TYPES:
                self._of_one[key][PACKED] = Text(value)
            elif key in _OF_TENSORS - _OF_FILES:
                self._of_all[key] = Text(_text(value))
            elif tensor in tensors and last in _OF_TENSORS:
                self._of_one[tensor][last] = Text(_text(value))
            else:
                self.of_file[key] = value

    def of(self, tensor: str) -> dict[str, Any]:
        return self._of_all | self._of_one[tensor]

    def split(self, tensor: str, shape: Shape) -> tuple[dict[str, Any], Names | None]:
        """Its attributes and its axes' names."""
        attributes = self.of(tensor)
        names = typed(AXES, attributes.pop(AXES, None))
        if not isinstance(names, list) or len(names) != len(shape):
            return attributes, None
        return attributes, tuple([name if isinstance(name, str) else None for name in names])


def to_table(
    of_file: Mapping[str, Any], tensors: Mapping[str, Mapping[str, Any]], old: Annotations | None
) -> dict[str, str]:
    table = {key: _text(value) for key, value in of_file.items()}
    texts: dict[str, dict[str, str]] = defaultdict(dict)
    for tensor, attributes in tensors.items():
        for key, value in attributes.items():
            texts[key][tensor] = _text(value)
    for key, each in texts.items():
        is_shared = len(each) == len(tensors) and len(set(each.values())) == 1
        is_free = key not in table and key not in tensors
        if key == PACKED:
            table |= each
        elif is_shared and is_free and (old is None or key in old.table):
            table[key] = next(iter(each.values()))
        else:
            table |= {f"{tensor}.{key}": text for tensor, text in each.items()}
    return table


def _text(value: Any) -> str:
    return str(value) if isinstance(value, str) else json.dumps(value, default=str)

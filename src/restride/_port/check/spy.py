"""Runs a user's script, and notes the values that reach given calls in given files.

    python spy.py REQUEST ANSWER SCRIPT [ARGUMENT ...]

It runs in the user's interpreter, so it imports nothing of restride's. REQUEST maps each file to
its calls, and each call is the span of its text followed by the spans of its holes.
"""

import ast
import atexit
import importlib.machinery
import importlib.util
import json
import os
import sys
import types
import weakref
from typing import Any

MAX_CASES = 256  # distinct ones, for each call
_MAX_VALUES = 4096  # of an index

_cases: dict[str, dict[str, Any]] = {}
_pending: dict[tuple[int, str], dict[int, Any]] = {}
_layers: "weakref.WeakKeyDictionary[Any, tuple[str, list[Any]]]" = weakref.WeakKeyDictionary()
_hooks: list[Any] = []


def _described(value: Any, with_values: bool) -> Any:
    torch = sys.modules.get("torch")
    if value is None or type(value) in (bool, int, float, str):
        return value
    if isinstance(value, list | tuple):
        items = [_described(item, with_values) for item in value]
        return {"list" if isinstance(value, list) else "tuple": items}
    if not torch or not isinstance(value, torch.Tensor):
        is_integer = hasattr(value, "__index__") and getattr(value, "shape", None) == ()
        return int(value) if is_integer else {"other": type(value).__module__.partition(".")[0]}
    try:
        found = {
            "shape": list(map(int, value.shape)),
            "dtype": str(value.dtype).removeprefix("torch."),
            "strides": list(map(int, value.stride())),
            "offset": int(value.storage_offset()),
        }
        if with_values and not (value.is_floating_point() or value.is_complex()):
            found["values"] = value.flatten()[:_MAX_VALUES].tolist()
    except (RuntimeError, TypeError):  # a sparse tensor has no strides, and a meta one no values
        return {"other": "torch"}
    return found


def _hole(call: str, number: int, value: Any) -> Any:
    _pending.setdefault((id(sys._getframe(1)), call), {})[number] = value
    return value


def _done(call: str, result: Any) -> Any:
    given = _pending.pop((id(sys._getframe(1)), call), {})
    values = [given[number] for number in sorted(given)]
    torch = sys.modules.get("torch")
    if torch and isinstance(result, torch.nn.Module):  # whose input comes later
        _layers[result] = call, values
        if not _hooks:
            _hooks.append(torch.nn.modules.module.register_module_forward_pre_hook(_on_layer))
    else:
        _note(call, values)
    return result


def _on_layer(layer: Any, inputs: tuple[Any, ...]) -> None:
    if inputs and layer in _layers:
        call, values = _layers[layer]
        _note(call, [inputs[0], *values])


def _note(call: str, values: list[Any]) -> None:
    cases = _cases.setdefault(call, {})
    if len(cases) <= MAX_CASES and (key := repr(_described(values, False))) not in cases:
        cases[key] = _described(values, True)["list"]


class _Marker(ast.NodeTransformer):
    """Wraps each call in `_done`, and each of its holes in `_hole`."""

    def __init__(self, text: str, calls: dict[str, list[list[int]]]) -> None:
        self._lines = text.split("\n")
        self._marks: dict[tuple[int, ...], list[tuple[str, list[Any]]]] = {}
        for call, (whole, *holes) in calls.items():
            self._marks.setdefault(tuple(whole), []).insert(0, ("__restride_done__", [call]))
            for number, span in enumerate(holes):
                self._marks.setdefault(tuple(span), []).append(
                    ("__restride_hole__", [call, number])
                )

    def _column(self, line: int, offset: int) -> int:
        """Python counts bytes, and LibCST characters."""
        return len(self._lines[line - 1].encode()[:offset].decode(errors="ignore"))

    def visit(self, node: Any) -> Any:
        self.generic_visit(node)
        if isinstance(node, ast.expr) and isinstance(getattr(node, "ctx", None), ast.Load | None):
            first, last = node.lineno, node.end_lineno or 0
            start, end = (
                self._column(first, node.col_offset),
                self._column(last, node.end_col_offset or 0),
            )
            for name, labels in self._marks.get((first, start, last, end), ()):
                arguments = [*map(ast.Constant, labels), node]
                node = ast.copy_location(ast.Call(ast.Name(name, ast.Load()), arguments, []), node)
        return node


def main() -> None:
    _, request, answer, script, *arguments = sys.argv
    with open(request, encoding="utf-8") as file:
        wanted = json.load(file)

    def code_of(path: str) -> types.CodeType:
        with open(path, "rb") as file:
            text = importlib.util.decode_source(file.read())
        tree = _Marker(text, wanted.get(os.path.realpath(path), {})).visit(ast.parse(text, path))
        return compile(ast.fix_missing_locations(tree), path, "exec", dont_inherit=True)

    loader = importlib.machinery.SourceFileLoader
    get_code, process = loader.get_code, os.getpid()

    def get_marked_code(self: Any, name: str) -> Any:
        """It bypasses __pycache__, so no marked code is left behind."""
        is_wanted = os.path.realpath(self.path) in wanted
        return code_of(self.path) if is_wanted else get_code(self, name)

    def save() -> None:
        if os.getpid() == process:
            with open(answer, "w", encoding="utf-8") as file:
                json.dump({call: list(cases.values()) for call, cases in _cases.items()}, file)

    loader.get_code = get_marked_code  # type: ignore[method-assign,assignment]
    vars(sys.modules["builtins"]).update(__restride_hole__=_hole, __restride_done__=_done)
    atexit.register(save)
    module = types.ModuleType("__main__")
    module.__file__ = script
    sys.modules["__restride_spy__"] = sys.modules["__main__"]  # or its globals would be cleared
    sys.modules["__main__"], sys.argv = module, [script, *arguments]
    sys.path[:1] = [os.path.dirname(os.path.abspath(script)), os.getcwd()]
    exec(code_of(script), vars(module))


if __name__ == "__main__":
    main()

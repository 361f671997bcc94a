"""Collects the layout statements that small models from timm and transformers really run.

It runs in the census environment, and writes one JSON object for each distinct statement:

    model, file, line, column   where it first ran; `file` is relative to site-packages
    statement   its text, as written
    imports     the modules that it names, as {"F": "torch.nn.functional"}
    names       each variable that it reads, as `x` or `self.num_heads`, and its description
    passed      each sub-expression that is not layout and makes tensors, as {"code", "result"},
                the outer ones first
    result      the description of its value

A description has one of the keys `shape` (a tensor, with `dtype`, `stride`, and `values` if it
holds integers or truth values), `value`, `tuple`, `list`, `size`, `dict`, `slice`, `ellipsis`,
`dtype`, `device` or `other` (the name of a type). The output holds other people's source, so it
does not belong in the repository.
"""

import argparse
import ast
import functools
import json
import sys
import textwrap
import types
import warnings
from pathlib import Path

import timm
import torch
import transformers

from checks.port.models import MODELS

# Listed here, and not read from the dialect, so that a call which restride lacks is still found.
LAYOUT = set(
    """
    view view_as reshape reshape_as flatten unflatten ravel squeeze unsqueeze permute transpose t
    swapaxes swapdims movedim moveaxis expand expand_as broadcast_to broadcast_tensors repeat tile
    repeat_interleave cat concat concatenate stack hstack vstack dstack column_stack split chunk
    tensor_split split_with_sizes hsplit vsplit dsplit unbind narrow select index_select gather
    take take_along_dim flip fliplr flipud roll rot90 pad unfold as_strided diagonal pixel_shuffle
    pixel_unshuffle channel_shuffle contiguous T mT
    """.split()  # noqa: SIM905
)
KEPT = {"to", "float", "half", "long", "int", "bool", "type", "type_as", "detach", "clone"}
MAX_VALUES = 1 << 17
PACKAGES = tuple(str(Path(package.__file__).parent) for package in (timm, transformers))
SITE = Path(timm.__file__).parents[1]
_OWN_SCOPE = (ast.ListComp, ast.GeneratorExp, ast.SetComp, ast.DictComp, ast.Lambda)
_FAILED = object()


def describe(value):
    if isinstance(value, torch.Tensor):
        found = {"shape": list(value.shape), "dtype": _name(value.dtype), "stride": value.stride()}
        if not (value.is_floating_point() or value.is_complex()) and value.numel() <= MAX_VALUES:
            found["values"] = value.flatten().tolist()
        return found
    if value is None or type(value) in (bool, int, float, str):
        return {"value": value}
    if isinstance(value, torch.Size):
        return {"size": list(value)}
    if isinstance(value, tuple | list):
        return {"tuple" if isinstance(value, tuple) else "list": list(map(describe, value))}
    if isinstance(value, dict) and value and list(value) == list(range(len(value))):
        return describe(list(value.values()))
    if isinstance(value, torch.nn.ModuleList):
        return describe(list(value))
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return {"dict": {key: describe(item) for key, item in value.items()}}
    if isinstance(value, slice):
        return {"slice": [describe(part) for part in (value.start, value.stop, value.step)]}
    if isinstance(value, torch.dtype | torch.device):
        return {type(value).__name__: _name(value)}
    return {"ellipsis": True} if value is ... else {"other": type(value).__name__}


def _name(value):
    return str(value).removeprefix("torch.")


def _holds_tensors(value):
    if isinstance(value, tuple | list):
        return any(map(_holds_tensors, value))
    return isinstance(value, torch.Tensor)


class Statement:
    """Evaluates the parts of a statement in the frame that is about to run it."""

    def __init__(self, frame, source):
        self.scope, self.source = {**frame.f_globals, **frame.f_locals}, source
        self.imports, self.names, self.passed = {}, {}, []
        self.value = functools.cache(self._value)

    def _value(self, node):
        # The statement has yet to run, so `parts.append(x[0])` must not reach the real list.
        scope = {key: list(v) if type(v) is list else v for key, v in self.scope.items()}
        try:
            return eval(compile(ast.Expression(node), "<part>", "eval"), scope)
        except Exception:  # as in the branch of a conditional that is not taken
            return _FAILED

    def is_layout(self, node):
        if isinstance(node, ast.Subscript):
            return isinstance(self.value(node.value), torch.Tensor)
        named = node.func if isinstance(node, ast.Call) else node
        if not isinstance(named, ast.Attribute) or named.attr not in LAYOUT:
            return False
        owner = self.value(named.value)
        is_torch = isinstance(owner, types.ModuleType) and owner.__name__.startswith("torch")
        return is_torch or isinstance(owner, torch.Tensor)

    def read(self, node):
        if _is_dotted(node) and self._read_name(node):
            return
        if not self.is_layout(node) and self._is_passed(node):
            code = ast.get_source_segment(self.source, node)
            self.passed.append({"code": code, "result": describe(self.value(node))})
        for child in ast.iter_child_nodes(node):
            self.read(child)

    def _is_passed(self, node):
        if isinstance(node, ast.Call) and getattr(node.func, "attr", None) in KEPT:
            return False
        computes = (ast.Call, ast.BinOp, ast.UnaryOp, ast.Compare, *_OWN_SCOPE)
        return isinstance(node, computes) and _holds_tensors(self.value(node))

    def _read_name(self, node):
        """A dotted name counts as one variable, unless it is a member of a tensor or a module."""
        if isinstance(node, ast.Attribute):
            owner = self.value(node.value)
            if isinstance(owner, torch.Tensor | types.ModuleType | tuple | list | dict):
                return False
        elif node.id not in self.scope:  # a builtin, or a comprehension's own variable
            return True
        value = self.value(node)
        if isinstance(value, types.ModuleType):
            self.imports[ast.unparse(node)] = value.__name__
        elif value is not _FAILED:
            self.names[ast.unparse(node)] = describe(value)
        return True


def _is_dotted(node):
    return _is_dotted(node.value) if isinstance(node, ast.Attribute) else isinstance(node, ast.Name)


def _may_be_layout(node):
    return isinstance(node, ast.Subscript) or getattr(node, "attr", None) in LAYOUT


@functools.cache
def candidates(file):
    """A file's text, and by each of their lines the simple statements that may hold layout."""
    source = Path(file).read_text(encoding="utf-8")
    simple = (ast.Assign, ast.AnnAssign, ast.AugAssign, ast.Return, ast.Expr)
    return source, {
        line: node
        for node in ast.walk(ast.parse(source))
        if isinstance(node, simple)
        and node.value
        and any(map(_may_be_layout, ast.walk(node.value)))
        for line in range(node.lineno, node.end_lineno + 1)
    }


class Harvest:
    def __init__(self):
        self.records, self.visited, self.model = {}, set(), None

    def on_call(self, frame, event, argument):
        code = frame.f_code
        return (
            self.on_line
            if code.co_filename.startswith(PACKAGES) and code.co_name[0] != "<"
            else None
        )

    def on_line(self, frame, event, argument):
        file = frame.f_code.co_filename
        source, by_line = candidates(file)
        node = by_line.get(frame.f_lineno) if event == "line" else None
        if node and node not in self.visited:
            self.visited.add(node)
            if (key := ast.unparse(node)) not in self.records:
                self._record(key, node, Statement(frame, source), file)
        return self.on_line

    def _record(self, key, node, statement, file):
        if not any(map(statement.is_layout, ast.walk(node.value))):
            return
        statement.read(node.value)
        if (result := statement.value(node.value)) is _FAILED:
            return
        text = ast.get_source_segment(statement.source, node, padded=True)
        self.records[key] = {
            "model": self.model,
            "file": str(Path(file).relative_to(SITE)),
            "line": node.lineno,
            "column": node.col_offset,
            "statement": textwrap.dedent(text),
            "imports": statement.imports,
            "names": statement.names,
            "passed": statement.passed,
            "result": describe(result),
        }

    def run(self, name, build):
        torch.manual_seed(0)
        self.model, (model, inputs) = name, build()
        sys.settrace(self.on_call)
        try:
            with torch.no_grad():
                model.eval()(**inputs)
        finally:
            sys.settrace(None)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("output", type=Path)
    output = parser.parse_args().output
    warnings.simplefilter("ignore")
    transformers.logging.set_verbosity_error()
    torch.set_num_threads(1)
    harvest = Harvest()
    for name, build in MODELS.items():
        before = len(harvest.records)
        harvest.run(name, build)
        print(f"{name}: {len(harvest.records) - before} new statements", flush=True)
    output.parent.mkdir(parents=True, exist_ok=True)
    output.write_text("".join(json.dumps(record) + "\n" for record in harvest.records.values()))
    print(f"{len(harvest.records)} statements from {len(MODELS)} models, in {output}")


if __name__ == "__main__":
    main()

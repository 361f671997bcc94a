"""Runs one function in its real framework, a JSON object a line each way.

This file is also run as a script by interpreters that have NumPy and no restride.
"""

from __future__ import annotations

import base64
import importlib
import inspect
import json
import os
import resource
import runpy
import sys
import warnings
from collections.abc import Callable, Iterator
from typing import IO, Any

import numpy as np

_MAKERS = {
    "numpy": "array",
    "torch": "from_numpy",
    "paddle": "to_tensor",
    "mindspore": "Tensor",
    "tensorflow": "constant",
    "jax": "device_put",
}


class Trouble(Exception):
    """The function could not be tried, which says nothing about the port."""


def encode(x: Any) -> dict[str, Any]:
    return {"dtype": x.dtype.str, "shape": x.shape, "data": base64.b64encode(x.tobytes()).decode()}


def decode(packed: dict[str, Any]) -> Any:
    data = bytearray(base64.b64decode(packed["data"]))
    return np.frombuffer(data, packed["dtype"]).reshape(packed["shape"])


def load_framework(name: str) -> Any:
    module = importlib.import_module(name)
    if name == "mindspore":
        module.runtime.launch_blocking()  # or one call's error surfaces in a later call
        try:  # noqa: SIM105
            module.ops.Pad(((1, 1),))(module.ops.transpose(module.Tensor([1.0]), (0,)))
        except SystemError:  # under NumPy 2, the first call that parses a tuple fails
            pass
    return module


def _load_function(path: str, name: str) -> Any:
    found = runpy.run_path(path, run_name=os.path.basename(path)[:-3])
    first, *others = name.split(".")
    function = found[first]
    for part in others:
        function = getattr(function, part)
    return function


def _flatten(result: Any) -> Iterator[Any]:
    if isinstance(result, dict):
        result = [result[key] for key in sorted(result, key=str)]
    if isinstance(result, (list, tuple)):
        for item in result:
            yield from _flatten(item)
    elif hasattr(result, "dtype") or isinstance(result, (int, float, complex)):
        yield result
    else:
        raise Trouble(f"it returned a {type(result).__name__}, not a tensor")


def _describe(y: Any, inputs: list[Any]) -> dict[str, Any]:
    """Whether it is a view is known only where a write could tell."""
    dtype = getattr(y, "dtype", type(y).__name__)
    name = str(getattr(dtype, "name", dtype)).rpartition(".")[2].lower()
    view = None
    if isinstance(y, np.ndarray):
        view = any(np.may_share_memory(y, x) for x in inputs if isinstance(x, np.ndarray))
    elif hasattr(y, "_is_shared_buffer_with"):
        view = any(y._is_shared_buffer_with(x) for x in inputs)
        y = y.astype("float32") if name == "bfloat16" else y
    elif hasattr(y, "resolve_conj"):
        view = y.untyped_storage().data_ptr() in [x.untyped_storage().data_ptr() for x in inputs]
        y = (y.float() if name == "bfloat16" else y).detach().cpu().resolve_conj().resolve_neg()
    array = np.asarray(
        y.asnumpy() if hasattr(y, "asnumpy") else y.numpy() if hasattr(y, "numpy") else y
    )
    if array.dtype.name == "bfloat16":
        name, array = "bfloat16", array.astype(np.float32)
    elif name != "bfloat16":
        name = array.dtype.name
    return {**encode(array), "name": name, "view": view if array.size else None}


def _call(function: Any, inputs: dict[str, Any]) -> Any:
    """By name if the function has all those names, and otherwise in order."""
    target = getattr(function, "forward", None) or getattr(function, "construct", function)
    try:
        signature = inspect.signature(target)
    except (TypeError, ValueError):
        return function(*inputs.values())
    known = {p.name for p in signature.parameters.values() if p.kind is p.POSITIONAL_OR_KEYWORD}
    args, kwargs = ((), inputs) if known.issuperset(inputs) else (inputs.values(), {})
    try:
        signature.bind(*args, **kwargs)
    except TypeError as error:
        raise Trouble(f"the inputs {', '.join(inputs)} do not fit it: {error}") from None
    return function(*args, **kwargs)


def _message(error: BaseException) -> str:
    lines = [line.strip() for line in str(error).splitlines() if line.strip()]
    return f"{type(error).__name__}: {lines[0].rpartition('}} ')[2][:300] if lines else ''}"


def answer(framework: Any, function: Any, request: dict[str, Any]) -> dict[str, Any]:
    make = getattr(framework, _MAKERS[framework.__name__])
    try:
        inputs = {name: make(decode(packed)) for name, packed in request.items()}
    except Exception as error:
        return {"refusal": _message(error)}
    try:
        result = _call(function() if isinstance(function, type) else function, inputs)
        outputs = [_describe(y, list(inputs.values())) for y in _flatten(result)]
    except Trouble as error:
        return {"trouble": str(error)}
    except (ImportError, NameError) as error:
        return {"trouble": _message(error)}
    except Exception as error:
        return {"refusal": _message(error)}
    return {"outputs": outputs, "sequence": isinstance(result, (list, tuple, dict))}


def serve(name: str, load: Callable[[], Any], requests: IO[str], replies: IO[str]) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    warnings.simplefilter("ignore")
    try:
        framework, function = load_framework(name), load()
    except (Exception, SystemExit) as error:
        print(json.dumps({"trouble": _message(error)}), file=replies, flush=True)
        return
    print(json.dumps({"version": str(framework.__version__)}), file=replies, flush=True)
    for line in requests:
        print(json.dumps(answer(framework, function, json.loads(line))), file=replies, flush=True)


if __name__ == "__main__":
    _, _framework, _path, _name, _requests, _replies = sys.argv
    sys.argv = [_path]
    sys.path[:1] = [os.path.dirname(_path), os.getcwd()]
    with open(int(_requests)) as _in, open(int(_replies), "w") as _out:
        serve(_framework, lambda: _load_function(_path, _name), _in, _out)

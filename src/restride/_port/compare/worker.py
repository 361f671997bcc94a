"""Runs one function in its real framework, a JSON object a line each way.

This file is also run as a script by interpreters that have NumPy and no restride.
"""

from __future__ import annotations

import base64
import importlib
import inspect
import json
import os
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack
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
_NOT_IN_NUMPY = ("bfloat", "float8")  # these are sent as float32


class Trouble(Exception):
    """The function could not be tried, which says nothing about the port."""


def encode(x: Any) -> dict[str, Any]:
    name = x.dtype.name
    x = x.astype(np.float32) if name.startswith(_NOT_IN_NUMPY) else x
    data = base64.b64encode(x.tobytes()).decode()
    return {"name": name, "dtype": x.dtype.str, "shape": x.shape, "data": data}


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


def _parts(result: Any) -> list[tuple[Any, Any]] | None:
    if hasattr(result, "__dataclass_fields__"):
        result = {name: getattr(result, name) for name in result.__dataclass_fields__}
    if isinstance(result, dict):
        return sorted(result.items(), key=lambda item: str(item[0]))
    return list(enumerate(result)) if isinstance(result, (list, tuple)) else None


def flatten(result: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Each tensor and number, with the subscripts that lead to it."""
    parts = _parts(result)
    if parts is not None:
        for key, part in parts:
            yield from flatten(part, f"{path}[{key!r}]")
    elif hasattr(result, "dtype") or isinstance(result, (int, float, complex)):
        yield path, result
    elif result is not None or not path:
        raise Trouble(f"it returned a {type(result).__name__}, not a tensor")


def blanks(result: Any, path: str = "") -> Iterator[str]:
    """Each None and empty sequence, which `flatten` passes over, as "[1] = None"."""
    parts = _parts(result)
    if result is None or parts == []:
        yield f"{path} = {'None' if result is None else '[]'}"
    for key, part in parts or ():
        yield from blanks(part, f"{path}[{key!r}]")


def _make(framework: Any, packed: dict[str, Any]) -> Any:
    kind, name = framework.__name__, packed["name"]
    x = getattr(framework, _MAKERS[kind])(decode(packed))
    if not name.startswith(_NOT_IN_NUMPY):
        return x
    home = importlib.import_module("ml_dtypes") if kind in ("numpy", "jax") else framework
    if kind == "tensorflow":
        return framework.cast(x, name)
    return (x.to if kind == "torch" else x.astype)(getattr(home, name))


def _describe(y: Any, inputs: list[Any]) -> dict[str, Any]:
    """Says whether it is a view only if a write to the input would show that."""
    dtype = getattr(y, "dtype", type(y).__name__)
    name = str(getattr(dtype, "name", dtype)).rpartition(".")[2].lower()
    view, widen = None, name.startswith(_NOT_IN_NUMPY)
    if isinstance(y, np.ndarray):
        view = any(np.may_share_memory(y, x) for x in inputs if isinstance(x, np.ndarray))
    elif hasattr(y, "_is_shared_buffer_with"):
        view = any(y._is_shared_buffer_with(x) for x in inputs)
        y = y.astype("float32") if widen else y
    elif hasattr(y, "resolve_conj"):
        view = y.untyped_storage().data_ptr() in [x.untyped_storage().data_ptr() for x in inputs]
        y = (y.float() if widen else y).detach().cpu().resolve_conj().resolve_neg()
    if hasattr(y, "asnumpy"):
        y = (y.float() if widen else y).asnumpy()
    array = np.asarray(y.numpy() if hasattr(y, "numpy") else y)
    if array.dtype.hasobject:
        raise Trouble("it returned an array of objects")
    packed = {**encode(array), "view": view if array.size else None}
    return {**packed, "name": name} if widen else packed


def _callable(thing: Any) -> Any:
    try:
        made = thing() if isinstance(thing, type) else thing
    except Exception as error:
        raise Trouble(f"the class cannot be made without arguments ({_message(error)})") from None
    if not callable(made):
        raise Trouble(f"{type(made).__name__} objects cannot be called")
    return made


def _call(function: Any, inputs: dict[str, Any]) -> Any:
    """By name if the function has all those names, and otherwise in order, as in a trace."""
    target = getattr(function, "forward", None) or getattr(function, "construct", function)
    try:
        signature = inspect.signature(target)
    except (TypeError, ValueError):
        return function(*inputs.values())
    parameters = signature.parameters.values()
    known = {p.name for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}
    by_name = signature.bind_partial()
    by_name.arguments.update(inputs)
    args, kwargs = (by_name.args, by_name.kwargs) if known >= {*inputs} else (inputs.values(), {})
    try:
        signature.bind(*args, **kwargs)
    except TypeError as error:
        raise Trouble(f"the inputs {', '.join(inputs)} do not fit it: {error}") from None
    return function(*args, **kwargs)


def _message(error: BaseException) -> str:
    lines = [line.strip() for line in str(error).splitlines() if line.strip()]
    return f"{type(error).__name__}: {lines[0].rpartition('}} ')[2][:300] if lines else ''}"


def answer(framework: Any, function: Any, request: dict[str, Any]) -> dict[str, Any]:
    try:
        inputs = {name: _make(framework, packed) for name, packed in request.items()}
    except ImportError as error:
        return {"trouble": _message(error)}
    except Exception as error:
        return {"refusal": _message(error)}
    result = None
    try:
        result = _call(_callable(function), inputs)
        outputs = [(path, _describe(y, list(inputs.values()))) for path, y in flatten(result)]
    except Trouble as error:
        return {"trouble": str(error)}
    except (ImportError, NameError) as error:
        return {"trouble": _message(error)}
    except Warning as error:  # in the caller's own process, whose filters are not ours to change
        return {"trouble": f"it gave a warning, and warnings are errors here ({_message(error)})"}
    except Exception as error:
        # MindSpore and JAX may run a call only when its result is read.
        if result is not None and framework.__name__ not in ("mindspore", "jax"):
            return {"trouble": f"its result cannot be read ({_message(error)})"}
        return {"refusal": _message(error)}
    return {"outputs": outputs, "sequence": _parts(result) is not None, "blanks": [*blanks(result)]}


def _crash_quietly() -> None:
    """With no core file, and no dialog box that waits for a click."""
    if sys.platform == "win32":
        import ctypes

        ctypes.windll.kernel32.SetErrorMode(3)  # SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX
    else:
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def _pipe(number: str, mode: str) -> IO[str]:
    """Windows passes a child handles, and other systems descriptors."""
    if sys.platform == "win32":
        import msvcrt

        return open(msvcrt.open_osfhandle(int(number), os.O_NOINHERIT), mode)
    return open(int(number), mode)


def serve(name: str, load: Callable[[], Any], requests: IO[str], replies: IO[str]) -> None:
    _crash_quietly()
    warnings.simplefilter("ignore")
    try:
        framework, function = load_framework(name), load()
    except (Exception, SystemExit) as error:
        print(json.dumps({"trouble": _message(error)}), file=replies, flush=True)
        return
    print(json.dumps({"version": str(framework.__version__)}), file=replies, flush=True)
    for line in requests:
        print(json.dumps(answer(framework, function, json.loads(line))), file=replies, flush=True)


def _main(framework: str, path: str, name: str, requests: str, replies: str) -> None:
    sys.path[:] = [p for p in sys.path if p != os.path.dirname(os.path.realpath(__file__))]
    sys.path.insert(0, os.path.dirname(os.path.dirname(__file__)))
    importing = importlib.import_module("importing")
    del (
        sys.path[0],
        sys.modules["importing"],
        sys.argv[1:],
    )  # these arguments are not for the user's code
    with _pipe(requests, "r") as lines, _pipe(replies, "w") as answers, ExitStack() as stack:

        def load() -> Any:
            return importing.member(stack.enter_context(importing.imported(path)), name)

        serve(framework, load, lines, answers)


if __name__ == "__main__":
    _main(*sys.argv[1:])

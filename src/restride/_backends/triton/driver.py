"""Compiling and launching the kernels, or interpreting them.

Triton's own launcher would specialise on every argument that happens to be 1 or a multiple of 16,
and would choose the stream itself. So the signatures are fixed here, and the caller gives a stream.
"""

import functools
import importlib.util
import inspect
import threading
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from restride._backends.triton.launches import Variant
from restride._support.optional import require

NUMBERS_PER_WRITE = 128  # 1 KiB of arguments; CUDA allows 4
_TABLES = ("indices", "table", "distances")

# The interpreter patches Triton's language for as long as it runs.
_lock = threading.RLock()


class TritonKernel(NamedTuple):
    """One kernel with its constants: the unit of compilation."""

    name: str
    constants: tuple[int, ...]
    width: int
    aligned: tuple[int, int]  # bytes that `dst` and `src` are multiples of
    warps: int

    @staticmethod
    def of(variant: Variant) -> "TritonKernel":
        style = variant.style
        aligned = (style.store * style.width, style.load * style.width)
        return TritonKernel(variant.kernel, variant.constants, style.width, aligned, variant.warps)

    def signature(self, function: Any) -> dict[str, Any]:
        types: dict[str, Any] = {}
        for name in inspect.signature(function.fn).parameters:
            if name in ("dst", "src"):
                types[name] = f"*i{8 * self.width}"
            elif name == "numbers":
                types[name] = ("i64",) * NUMBERS_PER_WRITE
            else:
                types[name] = (
                    "constexpr" if name.isupper() else "*i64" if name in _TABLES else "i64"
                )
        return types


WRITE_NUMBERS = TritonKernel("write_numbers", (), 8, (8, 8), 1)


@functools.cache
def load_triton() -> Any:
    return require("triton", "gpu")


def is_interpreting() -> bool:
    return bool(load_triton().knobs.runtime.interpret)


@functools.cache
def _kernels(interpret: bool) -> Any:
    """`triton.jit` reads the mode when it decorates, so each mode has its own copy of the module.

    Device memory is then never handed to the interpreter, whatever TRITON_INTERPRET says.
    """
    spec = importlib.util.find_spec(f"{__package__}.kernels")
    assert spec is not None and spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    runtime = load_triton().knobs.runtime
    with _lock, runtime.scope():
        runtime.interpret = interpret
        spec.loader.exec_module(module)
    if interpret:  # it would patch the language again at each call, which is most of its time
        for name, helper in list(vars(module).items()):
            if name.startswith("_") and hasattr(helper, "rewrite"):
                setattr(module, name, helper.rewrite())
    return module


def compile_kernel(kernel: TritonKernel, target: Any = None) -> Any:
    """For the current device, unless a target is given."""
    triton = load_triton()
    function = getattr(_kernels(False), kernel.name)
    signature = kernel.signature(function)
    names = [name for name in signature if name.isupper()]
    pointers = kernel.aligned[: 1 + ("src" in signature)]
    hints = {(i,): [["tt.divisibility", nbytes]] for i, nbytes in enumerate(pointers)}
    constants = dict(zip(names, kernel.constants, strict=True))
    source = triton.compiler.ASTSource(function, signature, constants, hints)
    options = {"num_warps": kernel.warps, "enable_fp_fusion": False}  # unset, Triton 3.9 warns
    with _lock:
        return triton.compile(source, target=target, options=options)


# Never emptied: a captured graph may hold any of them, and there are only so many variants.
_compiled: dict[tuple[TritonKernel, int], Any] = {}


def launch(
    kernel: TritonKernel, programs: int, args: Sequence[Any], device: int, stream: int
) -> None:
    """Queues the kernel and returns at once. `device` must be the current one."""
    compiled = _compiled.get((kernel, device))
    if compiled is None:
        with _lock:
            if (kernel, device) not in _compiled:
                fresh = compile_kernel(kernel)
                fresh[1, 1, 1]  # loads it now, so that no two threads do
                _compiled[kernel, device] = fresh
        compiled = _compiled[kernel, device]
    compiled[programs, 1, 1](*args, *kernel.constants, stream=stream)


def interpret(kernel: TritonKernel, programs: int, args: Sequence[Any]) -> None:
    """Runs the kernel on host addresses, with the argument types that it is compiled for."""
    function = getattr(_kernels(True), kernel.name)
    with _lock:
        values = list(map(_typed, args, _signature(kernel, function)))
        function[programs,](*values, *kernel.constants)


@functools.cache
def _signature(kernel: TritonKernel, function: Any) -> list[Any]:
    return list(kernel.signature(function).values())


def _typed(value: Any, kind: Any) -> Any:
    if isinstance(kind, tuple):
        return tuple(map(_typed, value, kind))
    tl, interpreter = load_triton().language, importlib.import_module("triton.runtime.interpreter")
    dtype = tl.str_to_ty(kind, None)
    data = np.array([value], np.uint64 if dtype.is_ptr() else np.int64)
    return tl.tensor(interpreter.TensorHandle(data, dtype), dtype)

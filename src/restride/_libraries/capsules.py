"""DLPack for the element types that NumPy refuses, which cross as unsigned integers."""

import ctypes
from typing import Any

import numpy as np

from restride._backends.interface import Host
from restride._errors import ArgumentTypeError
from restride._support.dtypes import dtype_named, is_native, name_of

_UNSIGNED = 1
_ON_CPU = (1, 0)  # DLPack's device type, and the device's number
_CODES = {
    "bfloat16": 4,
    "float8_e3m4": 7,
    "float8_e4m3": 8,
    "float8_e4m3b11fnuz": 9,
    "float8_e4m3fn": 10,
    "float8_e4m3fnuz": 11,
    "float8_e5m2": 12,
    "float8_e5m2fnuz": 13,
    "float8_e8m0fnu": 14,
}
_NAMES = {code: name for name, code in _CODES.items()}


class _DLTensor(ctypes.Structure):
    """The start of a DLTensor."""

    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device", ctypes.c_int32 * 2),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
    )


class _Versioned(ctypes.Structure):
    _fields_ = (
        ("version", ctypes.c_uint32 * 2),
        ("context", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("tensor", _DLTensor),
    )


# Prototypes of our own: setting argtypes on ctypes.pythonapi would change them for everyone.
_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def _tensor_in(capsule: object) -> _DLTensor:
    name = _name(capsule)
    address = _pointer(capsule, name)
    if name == b"dltensor":
        return _DLTensor.from_address(address)
    if name != b"dltensor_versioned" or _Versioned.from_address(address).version[0] != 1:
        raise BufferError("the capsule is not one of DLPack 1")
    tensor: _DLTensor = _Versioned.from_address(address).tensor
    return tensor


class _Retagged:
    """Exports what `source` does, with type codes changed. `seen` is the code that it had."""

    def __init__(self, source: Any, changes: dict[int, int]) -> None:
        self._source, self._changes, self.seen = source, changes, _UNSIGNED

    def __dlpack_device__(self) -> tuple[int, int]:
        return _ON_CPU

    def __dlpack__(self, **options: Any) -> Any:
        capsule = self._source.__dlpack__(**options)
        tensor = _tensor_in(capsule)
        self.seen = tensor.code
        tensor.code = self._changes.get(tensor.code, tensor.code)
        return capsule


def imported(x: Any) -> Host:
    """The memory of a DLPack array."""
    retagged = _Retagged(x, dict.fromkeys(_NAMES, _UNSIGNED))
    host = np.from_dlpack(retagged)
    name = _NAMES.get(retagged.seen)
    return host.view(dtype_named(name, host.itemsize)) if name else host


def exported(host: Host) -> Any:
    """An object that any library's from_dlpack takes."""
    if is_native(host.dtype):
        return host
    if name_of(host.dtype) not in _CODES:
        raise ArgumentTypeError(f"DLPack has no dtype {name_of(host.dtype)}")
    return _Retagged(host.view(f"u{host.itemsize}"), {_UNSIGNED: _CODES[name_of(host.dtype)]})

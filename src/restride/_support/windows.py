"""The calls of Windows that Python does not wrap. On other systems this module is empty."""

import sys

if sys.platform == "win32":
    import ctypes
    import msvcrt
    import os
    from collections.abc import Callable
    from ctypes.wintypes import BOOL, DWORD, HANDLE, LPCWSTR, LPDWORD, LPVOID
    from typing import Any

    _SIZE = ctypes.c_size_t
    _kernel = ctypes.WinDLL("kernel32", use_last_error=True)
    _security = ctypes.WinDLL("advapi32", use_last_error=True)
    _ALREADY_EXISTS, _ACCESS_LIST, _TERMINAL_SEQUENCES, _CACHE = 183, 4, 4, 2

    def _checked(function: Any, result: Any, *arguments: Any) -> Callable[..., int]:
        """The function, which now raises OSError where it would have returned zero."""

        def check(answer: int | None, *_: Any) -> int:
            if not answer:
                raise ctypes.WinError(ctypes.get_last_error())
            return answer

        function.restype, function.argtypes, function.errcheck = result, arguments, check
        return function  # type: ignore[no-any-return]

    close_handle = _checked(_kernel.CloseHandle, BOOL, HANDLE)
    create_event = _checked(_kernel.CreateEventW, HANDLE, LPVOID, BOOL, BOOL, LPCWSTR)
    open_event = _checked(_kernel.OpenEventW, HANDLE, DWORD, BOOL, LPCWSTR)
    set_event = _checked(_kernel.SetEvent, BOOL, HANDLE)
    create_mapping = _checked(
        _kernel.CreateFileMappingW, HANDLE, HANDLE, LPVOID, DWORD, DWORD, DWORD, LPCWSTR
    )
    open_mapping = _checked(_kernel.OpenFileMappingW, HANDLE, DWORD, BOOL, LPCWSTR)
    map_view = _checked(_kernel.MapViewOfFile, LPVOID, HANDLE, DWORD, DWORD, DWORD, _SIZE)
    unmap_view = _checked(_kernel.UnmapViewOfFile, BOOL, LPVOID)
    wait_for = _kernel.WaitForSingleObject
    wait_for.restype, wait_for.argtypes = DWORD, (HANDLE, DWORD)

    _set_end = _checked(_kernel.SetEndOfFile, BOOL, HANDLE)
    _peek = _checked(_kernel.PeekNamedPipe, BOOL, HANDLE, LPVOID, DWORD, LPVOID, LPDWORD, LPVOID)
    _get_console_mode = _checked(_kernel.GetConsoleMode, BOOL, HANDLE, LPDWORD)
    _set_console_mode = _checked(_kernel.SetConsoleMode, BOOL, HANDLE, DWORD)
    _memory_counters = _checked(_kernel.K32GetProcessMemoryInfo, BOOL, HANDLE, LPVOID, DWORD)
    _processors = _checked(_kernel.GetLogicalProcessorInformation, BOOL, LPVOID, LPDWORD)
    _affinity = _checked(_kernel.GetProcessAffinityMask, BOOL, HANDLE, LPVOID, LPVOID)
    _get_security = _checked(
        _security.GetFileSecurityW, BOOL, LPCWSTR, DWORD, LPVOID, DWORD, LPDWORD
    )
    _set_security = _checked(_security.SetFileSecurityW, BOOL, LPCWSTR, DWORD, LPVOID)
    _THIS_PROCESS = -1

    def claim_name(name: str) -> int | None:
        """A lock: the handle of a new event, or None if the name is taken. The name is free again
        once the handle is closed, which the system does if the process dies. Unlike a mutex, it
        belongs to no thread."""
        handle = create_event(None, True, False, name)
        if ctypes.get_last_error() != _ALREADY_EXISTS:
            return handle
        close_handle(handle)
        return None

    def extend(descriptor: int, size: int) -> None:
        """Claims a file's space. `os.ftruncate` would also write zeros over all of it."""
        os.lseek(descriptor, size, os.SEEK_SET)
        _set_end(msvcrt.get_osfhandle(descriptor))

    def copy_access_list(old: os.PathLike[str], new: os.PathLike[str]) -> None:
        size = 1 << 17  # a list has at most 64 KiB
        descriptor = ctypes.create_string_buffer(size)
        try:
            _get_security(os.fspath(old), _ACCESS_LIST, descriptor, size, DWORD())
            _set_security(os.fspath(new), _ACCESS_LIST, descriptor)
        except OSError as error:
            if error.winerror not in (1, 50):  # a file system without such lists
                error.filename = os.fspath(old)
                raise

    def is_readable(pipe: int) -> bool:
        """Whether a read would return at once."""
        waiting = DWORD()
        try:
            _peek(msvcrt.get_osfhandle(pipe), None, 0, None, waiting, None)
        except BrokenPipeError:
            return True
        return waiting.value > 0

    def allow_escapes(descriptor: int) -> bool:
        """Asks a console to obey colour codes, and says whether it will."""
        mode = DWORD()
        try:
            _get_console_mode(handle := msvcrt.get_osfhandle(descriptor), mode)
            _set_console_mode(handle, mode.value | _TERMINAL_SEQUENCES)
        except OSError:
            return False
        return True

    def resident_bytes() -> int:
        counters = (_SIZE * 9)()  # PROCESS_MEMORY_COUNTERS
        _memory_counters(_THIS_PROCESS, counters, ctypes.sizeof(counters))
        return int(counters[2])  # WorkingSetSize

    def allowed_cores() -> int:
        """Zero if the process spans several groups of 64 processors."""
        own, all_cores = _SIZE(), _SIZE()
        _affinity(_THIS_PROCESS, ctypes.byref(own), ctypes.byref(all_cores))
        return own.value.bit_count()

    class _Relation(ctypes.Structure):
        """SYSTEM_LOGICAL_PROCESSOR_INFORMATION, as it is for a cache."""

        _fields_ = (
            ("cores", _SIZE),
            ("kind", ctypes.c_uint32),
            ("padding", ctypes.c_uint32),
            ("level", ctypes.c_uint8),
            ("size", ctypes.c_uint32),
            ("rest", ctypes.c_uint64),
        )

    def cache_bytes() -> int | None:
        rows = (_Relation * 1024)()  # it describes at most 64 processors
        try:
            _processors(rows, length := DWORD(ctypes.sizeof(rows)))
        except OSError:
            return None
        given = rows[: length.value // ctypes.sizeof(_Relation)]
        caches = [(row.level, row.size) for row in given if row.kind == _CACHE and row.level > 1]
        return int(max(caches)[1]) if caches else None

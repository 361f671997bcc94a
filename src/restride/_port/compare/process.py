"""A worker in a process of its own, so that it may crash or hang without harm."""

import contextlib
import faulthandler
import json
import os
import re
import selectors
import signal
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

from restride._port.compare import worker

if sys.platform == "win32":
    import msvcrt

    from restride._support import windows

# Windows has no fork. On macOS a forked child may crash in the system's own libraries.
CAN_FORK = sys.platform == "linux"
_WINDOWS_FAULTS = {0xC0000005: "Access violation", 0xC00000FD: "Stack overflow"}


class _Ends(NamedTuple):
    """The file descriptors that a worker starts with."""

    requests: int
    replies: int
    log: int
    parents: tuple[int, int]  # the pipes' other ends


Start = Callable[[_Ends], "subprocess.Popen[bytes] | _Forked"]


class Process:
    def __init__(self, start: Start) -> None:
        (its_input, self._requests), (self._replies, its_output) = os.pipe(), os.pipe()
        self._log = tempfile.TemporaryFile()  # noqa: SIM115  (frameworks print a great deal)
        self._child = None
        try:
            ours = self._requests, self._replies
            self._child = start(_Ends(its_input, its_output, self._log.fileno(), ours))
        except BaseException:
            self.stop()
            raise
        finally:
            os.close(its_input)
            os.close(its_output)

    def send(self, request: Any) -> None:
        data = memoryview(json.dumps(request).encode() + b"\n")
        # If the worker has ended, `receive` says how. Windows gives EINVAL for a broken pipe.
        with contextlib.suppress(OSError):
            while data:
                data = data[os.write(self._requests, data) :]

    def receive(self, seconds: float) -> dict[str, Any]:
        deadline, parts = time.monotonic() + seconds, [b""]
        while not parts[-1].endswith(b"\n"):
            if not _is_readable(self._replies, deadline - time.monotonic()):
                return {"hang": f"no answer in {seconds:g} s"}
            parts.append(os.read(self._replies, 1 << 20))
            if not parts[-1]:
                return {"crash": self._cause()}
        reply: dict[str, Any] = json.loads(b"".join(parts))
        return reply

    def stop(self) -> None:
        if self._child:
            self._child.kill()
            self._child.wait()
        os.close(self._requests)
        os.close(self._replies)
        self._log.close()

    def _cause(self) -> str:
        assert self._child
        time.sleep(0.2)  # its pipe closes a moment before its status is settled
        self._child.kill()
        code = self._child.wait()
        if code < 0:
            return signal.strsignal(-code) or f"signal {-code}"
        if code >= 0xC0000000:
            return _WINDOWS_FAULTS.get(code, f"exception {code:#x}")
        self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - 300))
        last = self._log.read().decode(errors="replace").strip().splitlines()[-1:]
        return ": ".join([f"exit code {code}", *last])


def _is_readable(pipe: int, seconds: float) -> bool:
    if sys.platform == "win32":  # which can only wait for sockets
        start = time.monotonic()
        while not windows.is_readable(pipe):
            if (waited := time.monotonic() - start) > seconds:
                return False
            time.sleep(min(waited / 4, 0.05))
        return True
    with selectors.DefaultSelector() as selector:  # select.select stops at descriptor 1023
        selector.register(pipe, selectors.EVENT_READ)
        return bool(selector.select(seconds))


def script(python: str, framework: str, path: str, name: str) -> Start:
    def start(ends: _Ends) -> "subprocess.Popen[bytes]":
        pipes = [ends.requests, ends.replies]
        options: dict[str, Any] = {"pass_fds": pipes}
        if sys.platform == "win32":
            pipes = [msvcrt.get_osfhandle(pipe) for pipe in pipes]
            for handle in pipes:
                os.set_handle_inheritable(handle, True)
            passed = subprocess.STARTUPINFO(lpAttributeList={"handle_list": pipes})
            options = {"startupinfo": passed}
        return subprocess.Popen(
            [python, "-B", worker.__file__, framework, path, name, *map(str, pipes)],
            stdin=subprocess.DEVNULL,
            stdout=ends.log,
            stderr=ends.log,
            **options,
        )

    return start


def fork(framework: str, function: Any) -> Start:
    """For a function that lives only in this process, such as a lambda."""

    def start(ends: _Ends) -> _Forked:
        if sys.platform == "win32":
            raise OSError("Windows cannot fork")
        # The warning is about threads, which the child won't use. `catch_warnings` would not be
        # thread-safe.
        warnings.filterwarnings("ignore", r".*\bfork\(\)", module=re.escape(__name__))
        pid = os.fork()
        if pid:
            return _Forked(pid)
        try:
            _become_worker(framework, function, ends)
        finally:
            os._exit(1)

    return start


def _become_worker(framework: str, function: Any, ends: _Ends) -> None:
    requests, replies, log, parents = ends
    for end in parents:  # or it would wait for ever on a parent that was killed
        os.close(end)
    faulthandler.disable()  # a crash is a finding, and must not print on the parent's terminal
    os.dup2(log, 1)
    os.dup2(log, 2)
    sys.stdout = sys.stderr = open(log, "w")  # noqa: SIM115
    if "torch" in sys.modules:
        sys.modules["torch"].set_num_threads(1)  # a forked child does not inherit its thread pool
    with open(requests) as lines, open(replies, "w") as answers:
        worker.serve(framework, lambda: function, lines, answers)


class _Forked:
    def __init__(self, pid: int) -> None:
        self._pid = pid
        self._code: int | None = None

    def kill(self) -> None:
        if sys.platform != "win32" and self._code is None:
            os.kill(self._pid, signal.SIGKILL)

    def wait(self) -> int:
        if self._code is None:
            self._code = os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1])
        return self._code

"""A real framework in an interpreter of its own, which may crash or hang without harm."""

import json
import os
import select
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

_PACKAGES = {"paddle": "paddlepaddle", "mindspore": "mindspore", "tensorflow": "tensorflow-cpu"}
_START_SECONDS = 600


def interpreter(name):
    """NumPy and torch are in this environment; RESTRIDE_FRAMEWORKS holds one for each other."""
    if name not in _PACKAGES:
        return Path(sys.executable)
    folder = os.environ.get("RESTRIDE_FRAMEWORKS")
    python = Path(folder or "$RESTRIDE_FRAMEWORKS", _PACKAGES[name], "bin", "python")
    if not python.exists():
        raise SystemExit(f"{name} needs {python}; `make test-frameworks` installs it")
    return python.absolute()


class Framework:
    """A context manager. `ask` gives an answer in the form of a conformance record."""

    def __init__(self, name, timeout=30, program=None):
        """`program` has the interpreter's arguments, for a worker other than the usual one."""
        self._program = program or [Path(__file__).with_name("worker.py").absolute()]
        self.name, self.timeout, self.version = name, timeout, None
        self._python, self._process = interpreter(name), None

    def __enter__(self):
        self._folder = tempfile.TemporaryDirectory()  # for whatever the framework leaves behind
        return self

    def __exit__(self, *exception):
        self.stop()
        self._folder.cleanup()

    def ask(self, call, inputs):
        """`inputs` maps names to shapes (of float32), or to {"shape": ..., "dtype": ...}."""
        specs = {
            name: spec if isinstance(spec, dict) else {"shape": list(spec), "dtype": "float32"}
            for name, spec in inputs.items()
        }
        request = {"call": call, "inputs": specs}
        return request | self.exchange(request)

    def exchange(self, request):
        used = self._process is not None
        reply = self._exchange(request)
        if used and "crashes" in reply:  # an earlier call may have done the damage
            reply = self._exchange(request)
        return reply

    def stop(self):
        """The next call starts a fresh process."""
        if self._process:
            self._process.kill()
            with suppress(BrokenPipeError):
                self._process.communicate()
            self._process = None

    def _exchange(self, request):
        if self._process is None:
            self._start()
        try:
            print(json.dumps(request), file=self._process.stdin, flush=True)
            return self._read(self.timeout)
        except (BrokenPipeError, EOFError, TimeoutError) as error:
            self.stop()
            hangs = isinstance(error, TimeoutError)
            return {"crashes": True, "message": "it hangs" if hangs else "the process dies"}

    def _start(self):
        log = Path(self._folder.name, "log")
        with log.open("w") as errors:
            self._process = subprocess.Popen(
                [self._python, *self._program, self.name],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                text=True,
                cwd=self._folder.name,
                env=os.environ
                | {
                    "OMP_NUM_THREADS": "1",
                    "TF_CPP_MIN_LOG_LEVEL": "3",
                    "PYTHONPATH": str(Path(__file__).absolute().parents[2]),
                },
            )
        try:
            self.version = self._read(_START_SECONDS)["version"]
        except (EOFError, TimeoutError):
            self.stop()
            raise SystemExit(f"{self.name} did not start:\n{log.read_text()[-2000:]}") from None

    def _read(self, seconds):
        if not select.select([self._process.stdout], [], [], seconds)[0]:
            raise TimeoutError
        line = self._process.stdout.readline()
        if not line.endswith("\n"):
            raise EOFError
        return json.loads(line)

"""How a command that writes files sets up its process."""

import signal
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

if sys.platform == "win32":
    _HANG_UP = signal.SIGBREAK  # Ctrl-Break, or the console's window was closed
else:
    _HANG_UP = signal.SIGHUP


def silence_zarr() -> None:
    """zarr-python warns about side files, codecs and consolidated metadata that the input already
    has, and that a command must keep. The filter stays, since removing one is not thread-safe."""
    if not sys.warnoptions:
        warnings.filterwarnings("ignore", module=r"(zarr|numcodecs|restride\._files\.zarr)\b")


@contextmanager
def exiting_on_signals() -> Iterator[None]:
    """Makes SIGTERM and SIGHUP unwind the stack as Ctrl-C does, which removes unfinished files."""

    def leave(number: int, frame: object) -> None:
        raise SystemExit(128 + number)

    taken = []
    if threading.current_thread() is threading.main_thread():
        # A signal that is ignored, as under nohup, stays ignored.
        numbers = (signal.SIGTERM, _HANG_UP)
        taken = [n for n in numbers if signal.getsignal(n) is signal.SIG_DFL]
    for number in taken:
        signal.signal(number, leave)
    try:
        yield
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)

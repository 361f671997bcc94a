"""A progress bar, for a terminal only."""

import shutil
import time
from typing import TextIO

_INTERVAL = 0.1  # seconds between redraws


def show_bytes(nbytes: float) -> str:
    for unit in "B", "KiB", "MiB", "GiB":
        if nbytes < 1024:
            return f"{nbytes:.{0 if unit == 'B' else 1}f} {unit}"
        nbytes /= 1024
    return f"{nbytes:.1f} TiB"


class Bar:
    def __init__(self, stream: TextIO | None) -> None:
        self._stream = stream if stream and stream.isatty() else None
        self._start, self._drawn, self._width = time.monotonic(), 0.0, 0

    def show(self, done: float, total: int) -> None:
        now = time.monotonic()
        if self._stream is None or not done or now - self._drawn < _INTERVAL:
            return
        share, elapsed = min(1.0, done / total), max(now - self._start, 1e-6)
        minutes, seconds = divmod(round(elapsed * (1 - share) / share), 60)
        text = (
            f" {share:4.0%} of {show_bytes(total)}, {show_bytes(done / elapsed)}/s, "
            f"{minutes}:{seconds:02} left"
        )
        columns = shutil.get_terminal_size().columns - 1
        cells = max(0, min(30, columns - len(text) - 2))
        self._print(f"[{'#' * round(share * cells):-<{cells}}]{text}"[:columns])
        self._drawn = now

    def close(self) -> None:
        """Wipes the bar, so that what comes next starts a clean line."""
        if self._width:
            self._print("")

    def _print(self, line: str) -> None:
        print(f"\r{line:{self._width}}\r", end="", file=self._stream, flush=True)
        self._width = len(line)

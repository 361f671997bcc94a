"""What `Fused.plan` returns: the passes of one call, and what was left to the library."""

import os
import sys
from typing import Any

from restride._graph.stages import Schedule, Stage

_LIBRARIES = ("restride", "numpy", "torch", "einops")  # whose lines are not the user's
_MAX_NOTES = 60


class Report:
    """Print it, or count its `stages`: the passes over memory that restride made."""

    def __init__(self, caller: Any = None) -> None:
        self.schedules: list[Schedule] = []
        self.reason: str | None = None  # why the library must run the operation at hand
        self.remarks: list[str] = []
        self._notes: dict[str, int] = {}
        self._cause = "the result"
        self._caller = caller

    @property
    def stages(self) -> tuple[Stage, ...]:
        return tuple([stage for schedule in self.schedules for stage in schedule.stages])

    def blame(self, what: Any) -> None:
        """Names the operation at hand, which may need a copy to be made."""
        self._cause = _name(what)

    def note_fused(self, what: Any) -> None:
        self._note(f"fused {_name(what)}")

    def note_plain(self, known: bool) -> None:
        usual = "it is not a copy that restride makes" if known else "its effects are not known"
        self._note(f"{self._cause} ran plain: {self.reason or usual}")
        self.reason = None

    def note_undone(self) -> None:
        self._note(f"the library ran the steps before {self._cause} after all")

    def note_replayed(self) -> None:
        self._note("the library ran the pass again: it met a NaN, an overflow or the like")

    def note_pass(self, schedule: Schedule) -> None:
        self.schedules.append(schedule)
        if self._cause != "the result":
            self._note(f"a pass ended, for {self._cause}")

    def finish(self) -> None:
        self._cause, self._caller = "the result", None

    def __repr__(self) -> str:
        count = len(self.stages)
        lines, outputs = [f"{count} stage{'' if count == 1 else 's'}"], 0
        for schedule in self.schedules:
            lines += schedule.lines(outputs)
            outputs += len(schedule.outputs)
        notes = [text + f" ({n} times)" * (n > 1) for text, n in self._notes.items()]
        if len(notes) > _MAX_NOTES:
            notes[_MAX_NOTES:] = [f"... and {len(notes) - _MAX_NOTES} more"]
        return "\n".join(lines + notes + self.remarks)

    def _note(self, text: str) -> None:
        text = self._line() + text
        self._notes[text] = self._notes.get(text, 0) + 1

    def _line(self) -> str:
        """Where the innermost frame of the user's own code has got to."""
        frame: Any = sys._getframe(1)  # this frame itself would make a cycle, and keep arrays alive
        while self._caller and frame and frame is not self._caller:
            if str(frame.f_globals.get("__name__")).partition(".")[0] not in _LIBRARIES:
                return f"{os.path.basename(frame.f_code.co_filename)}:{frame.f_lineno}: "
            frame = frame.f_back
        return ""


def _name(what: Any) -> str:
    return what if type(what) is str else str(getattr(what, "__name__", type(what).__name__))

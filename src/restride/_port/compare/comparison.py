"""What `compare` found."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from restride._errors import ArgumentError
from restride._plan.box import Shape
from restride._port.compare.difference import Element

if TYPE_CHECKING:
    from restride._figures import Figure


@dataclass(frozen=True, repr=False)
class Comparison:
    """True if the two sides agree. Otherwise it describes the smallest failure that was found."""

    sides: tuple[str, str]
    tried: int  # shapes
    refused: int  # of those, by both sides
    warnings: Sequence[str] = ()
    kind: str | None = None  # values, shape, pieces, dtype, refusal, crash, hang or trap
    message: str = ""
    shapes: Mapping[str, Shape] | None = None
    element: Element | None = None
    traps: Sequence[str] = ()
    _results: Mapping[str, Sequence[Any]] = field(default_factory=dict, compare=False)
    _drawn: Mapping[str, Shape] = field(default_factory=dict, compare=False)

    def __bool__(self) -> bool:
        return self.kind is None

    def __repr__(self) -> str:
        count = f"{self.tried} shape{'s' * (self.tried != 1)} tried"
        count += f", {self.refused} refused by both" * (self.refused > 0)
        lines = [f"{'equal' if self else 'different'} ({count})"]
        lines += [f"  {name}: {side}" for name, side in zip("ab", self.sides, strict=True)]
        if self.shapes is not None:
            lines.append(f"  on {describe(self.shapes)}: {self.message}")
        lines += [f"  known trap: {trap}" for trap in self.traps]
        return "\n".join(lines + [f"  warning: {warning}" for warning in self.warnings])

    def to_dict(self) -> dict[str, Any]:
        """The same as plain data, which `restride compare --json` prints."""
        public = [f.name for f in dataclasses.fields(self) if not f.name.startswith("_")]
        data = {"equal": bool(self), **{name: getattr(self, name) for name in public}}
        if self.element:
            values = [
                v if isinstance(v, int | float) and math.isfinite(v) else str(v)
                for v in self.element.values
            ]
            data["element"] = {**vars(self.element), "values": values}
        return data

    def figure(self, *, lang: str = "en", theme: str = "auto", picture: Any = None) -> "Figure":
        """Both sides' results under their inputs, with the first differing element ringed. With
        `picture`, an image or True for a test card, they are shown as pictures."""
        from restride._figures import draw_answers  # drawing is slow to import, and rarely wanted

        if not self._results:
            raise ArgumentError("compare: neither side gave a result, so there is nothing to draw")
        follow = (self.element.result, self.element.index) if self.element else None
        return draw_answers(
            self._drawn, self._results, follow=follow, lang=lang, theme=theme, picture=picture
        )


def describe(shapes: Mapping[str, Shape]) -> str:
    return " ".join(f"{name}={shape}" for name, shape in shapes.items())

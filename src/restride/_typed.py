"""Text as people type or paste it."""

import difflib
import re
import unicodedata
from collections.abc import Iterable, Mapping

from restride._errors import ArgumentError, ArgumentTypeError

# What Chinese input methods and word processors put for ASCII, where NFKC does not undo it.
_LOOKALIKES = {
    "\u3010": "[",
    "\u3011": "]",
    "\u3001": ",",
    "\u3002": ".",
    "\u2018": "'",
    "\u2019": "'",
    "\u201c": '"',
    "\u201d": '"',
    "\u2212": "-",
    "\u2013": "-",
    "\u00d7": "*",
    "\ufeff": "",
    "\u200b": "",
}


def to_ascii(text: str) -> str:
    """Plain punctuation in place of its full-width and typographic forms."""
    return unicodedata.normalize("NFKC", text).translate(str.maketrans(_LOOKALIKES)).strip()


def suggestion(name: str, choices: Iterable[str]) -> str:
    """The end of a message about a name that is not one of `choices`."""
    close = difflib.get_close_matches(name, list(choices), 1, 0.7)
    return f"; did you mean {close[0]}?" if close else ""


def check_names(given: object, what: str) -> None:
    if not isinstance(given, Mapping):
        raise ArgumentTypeError(f"{what} must be a dict by name, not {type(given).__name__}")
    for name in given:
        if not isinstance(name, str):
            raise ArgumentTypeError(f"{what} must have names as keys, not {name!r}")


def parse_shape(text: str, free: bool = False) -> tuple[int | str, ...]:
    """Reads 2,4,6 or 2x4x6 or [2, 4, 6] or torch.Size([2, 4, 6]). With `free`, names are axes."""
    inner = re.sub(r"^[\w.]*(Size|Shape)(?=\()", "", to_ascii(text))
    while inner[:1] + inner[-1:] in ("()", "[]"):
        inner = inner[1:-1].strip()
    if not inner:
        return ()
    # A comma or a star settles it; otherwise x separates, unless it is part of an axis's name.
    sign = next((re.escape(sign) for sign in ",*" if sign in inner), None)
    marks = sign or r"(?<=[\dA-Z\s])x|(?<=\d)X|(?<=\d)\s+(?=\d)"
    parts = [part.strip() for part in re.split(marks, inner.removesuffix(","))]
    shape: list[int | str] = []
    for part in parts:
        if part.isdecimal() and len(part) < 20:
            shape.append(int(part))
        elif free and part.isidentifier():
            shape.append(part)
        else:
            wanted = "a length or an axis's name" if free else "a length"
            raise ArgumentError(f"{text!r} is not a shape such as 2,4,6: {part!r} is not {wanted}")
    return tuple(shape)

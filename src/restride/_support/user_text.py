"""Text as people type or paste it."""

import difflib
import re
import string
from collections.abc import Iterable, Mapping

from restride._errors import ArgumentError, ArgumentTypeError

# What Chinese input methods and word processors put for ASCII. Letters, superscripts and the sign
# for "times" are not here: their plain forms would mean something else.
_PLAIN = str.maketrans(
    {chr(ord(c) + 0xFEE0): c for c in string.punctuation + string.digits}  # the full-width forms
    | dict.fromkeys("\u00a0\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B))), " ")
    | dict(zip("【】《》、。‘’“”−–", "[]<>,.''\"\"--", strict=True))
    | {"…": "...", "\ufeff": "", "\u200b": ""}
)
_STRING_OR_COMMENT = re.compile(
    r"""
      (?P<triple> '{3} | "{3} ) (?: \\. | . )*? (?: (?P=triple) | \Z )
    | " (?: \\. | [^"\\\n] )*+ "
    | ' (?: \\. | [^'\\\n] )*+ '
    | ["“”＂] (?P<double> (?: \\. | [^"“”＂\\\n] )*+ ) ["“”＂]
    | ['‘’＇] (?P<single> (?: \\. | [^'‘’＇\\\n] )*+ ) ['‘’＇]
    | [\#＃"“”＂'‘’＇] [^\n]*  # a comment, or a string that is never closed
    """,
    re.VERBOSE | re.DOTALL,
)


def plain_punctuation(text: str) -> str:
    """ASCII in place of full-width and typographic punctuation and digits."""
    return text.replace("……", "…").translate(_PLAIN)


def plain_code(text: str) -> str:
    """The same for Python code, in which what a string holds stays as it was typed."""
    parts, start = [], 0
    for match in _STRING_OR_COMMENT.finditer(text):
        found = match[0]
        if match["double"] is not None or match["single"] is not None:
            found = plain_punctuation(found[0]) + found[1:-1] + plain_punctuation(found[-1])
        else:
            found = plain_punctuation(found[0]) + found[1:]
        parts += [plain_punctuation(text[start : match.start()]), found]
        start = match.end()
    return "".join([*parts, plain_punctuation(text[start:])])


def plain_pattern(text: str) -> str:
    """The same for an einops pattern, whose arrow has several look-alikes."""
    return re.sub("→|—+>", "->", plain_punctuation(text))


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
    inner = re.sub(r"^[\w.]*(Size|Shape)(?=\()", "", plain_punctuation(text).strip())
    inner = inner.replace("×", "*")
    while inner[:1] + inner[-1:] in ("()", "[]"):
        inner = inner[1:-1].strip()
    if not inner:
        return ()
    # The separator is a comma or a star if there is one. Otherwise it is x, except inside a name.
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

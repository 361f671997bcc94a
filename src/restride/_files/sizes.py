"""Sizes in bytes, as people write them."""

import re

from restride._errors import ArgumentError
from restride._support.user_text import plain_punctuation

_SIZE = re.compile(r"\s*(\d+\.?\d*|\.\d+)\s*(?:([kmgt])(i?b?)|b?)\s*", re.IGNORECASE)
_LEAST = 1 << 10


def parse_size(size: str | int, option: str = "--memory") -> int:
    """As in dd and sort: K and KiB are 1024 bytes, and KB is 1000."""
    match = _SIZE.fullmatch(plain_punctuation(str(size)))
    if match is None:
        raise ArgumentError(f"{option} takes a size such as 512MiB or 2G, not {size!r}")
    number, prefix, rest = match.groups()
    power = "kmgt".index(prefix.lower()) + 1 if prefix else 0
    nbytes = float(number) * (1000 if rest in ("b", "B") else 1024) ** power
    if not _LEAST <= nbytes < 2**62:
        raise ArgumentError(f"{option} {size} is {nbytes:.0f} bytes; give a size such as 512MiB")
    return int(nbytes)

"""The checksums that tools keep in the metadata of a .safetensors, computed for a new file."""

import hashlib
import zlib
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

_PIECE = 4 << 20
_CRC = "crc_num"  # MindSpore's
_SHA256 = {"modelspec.hash_sha256": "0x", "sshs_model_hash": ""}  # of all the data, with a prefix
# The longest text that each can be.
LONGEST = {_CRC: str(2**32)} | {key: prefix + "0" * 64 for key, prefix in _SHA256.items()}
# The legacy hash covers a version of the file that was never saved, so it cannot be recomputed.
KEYS = (*LONGEST, "sshs_legacy_hash")


class Span(NamedTuple):
    start: int
    nbytes: int
    is_count: bool = False  # one integer, of rank 0


def compute(keys: Collection[str], path: Path, tensors: Mapping[str, Span]) -> dict[str, str]:
    sums = {}
    if _CRC in keys:
        crc = 0
        for name in sorted(tensors):
            crc = zlib.crc32(name.encode(), crc)
            for piece in _as_mindspore_reads(path, tensors[name]):
                crc = zlib.crc32(piece, crc)
        sums[_CRC] = str(crc)
    if wanted := [key for key in _SHA256 if key in keys]:
        digest = hashlib.sha256()
        for span in sorted(tensors.values()):
            for piece in _pieces(path, span):
                digest.update(piece)
        sums |= {key: _SHA256[key] + digest.hexdigest() for key in wanted}
    return sums


def _pieces(path: Path, span: Span) -> Iterator[bytes]:
    with path.open("rb") as file:
        file.seek(span.start)
        for at in range(0, span.nbytes, _PIECE):
            yield file.read(min(_PIECE, span.nbytes - at))


def _as_mindspore_reads(path: Path, span: Span) -> Iterator[bytes]:
    """It sums `bytes(array)`, which for an integer of rank 0 is that many zeros."""
    if span.is_count and (count := int.from_bytes(next(_pieces(path, span)), "little")) < 2**31:
        return (bytes(min(_PIECE, count - at)) for at in range(0, count, _PIECE))
    return _pieces(path, span)

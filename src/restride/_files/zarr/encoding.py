"""How a result is stored: as its input was, with chunks and shards that follow their axes."""

import math
from collections.abc import Sequence
from typing import Any

from restride._errors import ArgumentError
from restride._files.store import Member, Result
from restride._plan.box import Shape

_Codec = dict[str, Any]  # as in the metadata
_CHUNK_BYTES = 4 << 20  # for a result whose inputs suggest none
_SHARDING = "sharding_indexed"
_BYTES = {"name": "bytes", "configuration": {"endian": "little"}}
_SHUFFLES = ["noshuffle", "shuffle", "bitshuffle"]  # Blosc's, by their numbers in Zarr 2
_FILTERS = {"astype", "bitround", "categorize", "delta", "fixedscaleoffset", "packbits", "quantize"}
_SERIALIZERS = {"bytes", _SHARDING, "pcodec", "zfpy"}
# These give back every byte, whatever the values.
_EXACT = {"bytes", "transpose", "shuffle", "blosc", "zstd", "gzip", "zlib", "lz4", "lzma", "bz2"}
_EXACT |= {"crc32c", "crc32", "adler32", "fletcher32", "jenkins_lookup3", "pcodec"}


def storage_options(result: Result, version: int) -> tuple[dict[str, Any], bool]:
    """The arguments of `create_array`, and whether their codecs may change a value."""
    chunks, shards = _blocks(result, version)
    options: dict[str, Any] = {"zarr_format": version, "chunks": chunks}
    model = result.model
    if model is None:
        return options | {"shards": shards}, False
    old = model.zarr.metadata
    if old.zarr_format != version:
        return options | {"shards": shards, "compressors": _translated(model, version)}, False
    if version == 2:
        filters, compressors = (
            [
                new
                for codec in codecs
                if (new := _retyped(codec.codec_id, codec.get_config(), result))
            ]
            for codecs in (model.zarr.filters, model.zarr.compressors)
        )
        from numcodecs import get_codec

        return options | {
            "filters": [*map(get_codec, filters)] or None,
            "compressors": [*map(get_codec, compressors)] or None,
            "order": old.order,
            "chunk_key_encoding": {"name": "v2", "separator": old.dimension_separator},
        }, any(codec["id"] not in _EXACT for codec in filters + compressors)
    codecs = [codec.to_dict() for codec in old.codecs]
    # Only where sharding is the one codec does zarr-python call the grid's cells shards.
    sharding = codecs[0]["configuration"] if model.shard else {}
    codecs = _adapted(sharding.get("codecs", codecs), result, chunks)
    if shards:
        inner = {"chunk_shape": chunks, "codecs": codecs}
        codecs = [{"name": _SHARDING, "configuration": sharding | inner}]
    at = next(i for i, codec in enumerate(codecs) if _name(codec) in _SERIALIZERS)
    return options | {
        "chunks": shards or chunks,
        "filters": codecs[:at],
        "serializer": codecs[at],
        "compressors": codecs[at + 1 :],
        "chunk_key_encoding": old.chunk_key_encoding,
    }, not _is_exact(codecs)


def _blocks(result: Result, version: int) -> tuple[Shape, Shape | None]:
    model, (chunks, shards, _) = result.model, result.storage
    if shards and version == 2:
        raise ArgumentError(f"{result.name} is written as Zarr 2, which has no shards")
    if chunks and shards and any(s % c for s, c in zip(shards, chunks, strict=True)):
        raise ArgumentError(f"--shards {shards} must be a multiple of --chunks {chunks}")
    if chunks is None:
        natural = result.chunk(False) or _balanced(result.shape, result.dtype.itemsize)
        chunks = _followed(model.chunk, result, natural) if model and model.chunk else natural
        if shards:
            chunks = tuple(map(_nearest_divisor, shards, chunks))
    if shards is None and model and model.shard and version == 3:
        wanted = _followed(model.shard, result, result.chunk(True) or chunks)
        shards = tuple([-(-s // c) * c for s, c in zip(wanted, chunks, strict=True)])
    return chunks, shards or None


def _followed(block: Sequence[int], result: Result, natural: Shape) -> Shape:
    """An axis that comes from the input keeps the input's block length."""
    assert result.model is not None
    before, lengths = result.model.shape, list(natural)
    for j, i in enumerate(result.follows):
        if i is None:
            continue
        if before[i] == result.shape[j]:
            lengths[j] = block[i]
        elif before[i] > 1:  # a block length of 1 is no guide for a longer axis
            lengths[j] = min(block[i], max(result.shape[j], 1))
    return tuple(lengths)


def _nearest_divisor(whole: int, wanted: int) -> int:
    small = [n for n in range(1, math.isqrt(whole) + 1) if whole % n == 0]
    return min(small + [whole // n for n in small], key=lambda n: max(n / wanted, wanted / n))


def _balanced(shape: Shape, itemsize: int) -> Shape:
    chunk = [max(length, 1) for length in shape]
    while math.prod(chunk) * itemsize > max(_CHUNK_BYTES, itemsize):
        axis = chunk.index(max(chunk))
        chunk[axis] = -(-chunk[axis] // 2)
    return tuple(chunk)


def _name(codec: _Codec) -> str:
    return str(codec["name"]).removeprefix("numcodecs.")


def _is_exact(codecs: Sequence[_Codec]) -> bool:
    return all(
        _is_exact(c["configuration"]["codecs"]) if _name(c) == _SHARDING else _name(c) in _EXACT
        for c in codecs
    )


def _adapted(codecs: Sequence[_Codec], result: Result, block: Shape) -> list[_Codec]:
    """Zarr 3's codecs, for blocks of this shape and the result's type."""
    adapted, rank = [], len(block)
    for codec in codecs:
        name = _name(codec)
        settings = _retyped(name, codec.get("configuration", {}), result)
        if settings is None:
            adapted += [_BYTES] * (name in _SERIALIZERS)
            continue
        if name == "bytes":
            settings.setdefault("endian", "little")
        elif name == "transpose":
            order = list(settings["order"])
            if len(order) != rank:  # the axes that remain keep their relative order
                reverses = order == sorted(order, reverse=True)
                turns = [rank + len(order) if i is None else order.index(i) for i in result.follows]
                order = sorted(range(rank), key=lambda j: -j if reverses else turns[j])
            settings["order"], block = order, tuple([block[j] for j in order])
        elif name == _SHARDING and not rank:
            adapted += _adapted(settings["codecs"], result, block)
            continue
        elif name == _SHARDING:
            wanted = _followed(settings["chunk_shape"], result, block)
            inner = settings["chunk_shape"] = tuple(map(_nearest_divisor, block, wanted))
            settings["codecs"] = _adapted(settings["codecs"], result, inner)
        adapted.append({"name": codec["name"], "configuration": settings})
    return adapted


def _retyped(name: str, settings: _Codec, result: Result) -> _Codec | None:
    """A codec's settings for the result's type. None if it is left out."""
    assert result.model is not None
    dtype, settings = result.dtype, dict(settings)
    works_on_values = name in _FILTERS or name == "zfpy"
    if works_on_values and not result.storage.filters:
        return None
    if dtype == result.model.dtype:
        return settings
    if name == "delta" and dtype.kind in "iu":
        return settings | {"dtype": dtype.str, "astype": dtype.str}
    if works_on_values or name == "pcodec":  # it was chosen for values of another type
        return None
    return settings | {
        key: dtype.itemsize for key in ("typesize", "elementsize") if key in settings
    }


def _translated(model: Member, version: int) -> Any:
    """The other version's spelling of the compressor, or the default where it has none."""
    if not model.zarr.compressors:
        return None
    codec = model.zarr.compressors[0]
    if version == 2:
        name, old = _name(codec.to_dict()), codec.to_dict().get("configuration", {})
    else:
        name, old = codec.codec_id, codec.get_config()
    if name not in ("blosc", "gzip", "zstd"):
        return "auto"
    settings = {key: old[key] for key in ("cname", "clevel", "level") if key in old}
    if (shuffle := old.get("shuffle")) in (_SHUFFLES if version == 2 else range(3)):
        settings["shuffle"] = _SHUFFLES.index(shuffle) if version == 2 else _SHUFFLES[shuffle]
    return {"id": name, **settings} if version == 2 else {"name": name, "configuration": settings}

"""A Zarr result is stored as its input was."""

import json
from pathlib import Path

import numcodecs
import numpy as np
import pytest
import zarr
from chains import same
from folders import snapshot
from zarr.codecs import BloscCodec, BytesCodec, Crc32cCodec, ShardingCodec, TransposeCodec

pytestmark = pytest.mark.filterwarnings("ignore:Numcodecs codecs", "ignore:Combining a `sharding")
X = np.arange(16 * 24, dtype="i4").reshape(16, 24)
INNER = ShardingCodec(chunk_shape=(2, 3), index_codecs=[BytesCodec()])
STORES = {
    "2": {
        "zarr_format": 2,
        "order": "F",
        "filters": [numcodecs.Delta("<i4"), numcodecs.Shuffle(4)],
        "compressors": numcodecs.Blosc("lz4", 3, 2),
        "chunk_key_encoding": {"name": "v2", "separator": "/"},
    },
    "2, raw": {"zarr_format": 2, "compressors": None, "fill_value": None},
    "3": {
        "filters": [TransposeCodec(order=(1, 0))],
        "serializer": BytesCodec(endian="big"),
        "compressors": [BloscCodec(cname="lz4", shuffle="bitshuffle"), Crc32cCodec()],
        "chunk_key_encoding": {"name": "default", "separator": "."},
    },
    "3, numcodecs": {
        "filters": [{"name": "numcodecs.delta", "configuration": {"dtype": "<i4"}}],
        "compressors": [{"name": "numcodecs.zlib", "configuration": {"level": 2}}],
        "chunk_key_encoding": {"name": "v2", "separator": "."},
    },
    "shards": {"shards": {"shape": (16, 12), "index_location": "start"}},
    "shards in shards": {"shards": (8, 24), "serializer": INNER, "compressors": None},
    "shards, then a sum": {"serializer": INNER, "compressors": [Crc32cCodec()]},
}


def create(path, kind, name=None):
    options = {"fill_value": 7, "attributes": {"note": "权重"}} | STORES[kind]
    zarr.create_array(path, name=name, data=X, chunks=(4, 6), **options)


def document(path):
    name = "zarr.json" if Path(path, "zarr.json").exists() else ".zarray"
    return json.loads(Path(path, name).read_text()), dict(zarr.open_array(path).attrs)


def files(path):
    return sorted(str(file.relative_to(path)) for file in snapshot(path))


@pytest.mark.parametrize("kind", STORES)
@pytest.mark.parametrize(
    ("how", "written"),
    [
        ("x=g.zarr:a -o out.zarr", "out.zarr"),
        ("x=g.zarr:a -o out.zarr:b", "out.zarr/b"),
        ("x=g.zarr/a -o g.zarr/a", "g.zarr/a"),
        ("x=g.zarr --each a -o out.zarr", "out.zarr/a"),
    ],
)
def test_a_flip_changes_nothing_but_the_values(run, kind, how, written):
    create("g.zarr", kind, "a")
    before = document("g.zarr/a"), files("g.zarr/a")
    run("flip(x)", *how.split())
    assert same(zarr.open_array(written)[...], np.flip(X))
    assert (document(written), files(written)) == before


@pytest.mark.parametrize("kind", STORES)
@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("x.T", X.T),
        ("x.reshape(16, 4, 6)", X.reshape(16, 4, 6)),
        ("x.ravel()", X.ravel()),
        ("x[3, 4]", X[3, 4, ...]),
        ("x[:0]", X[:0]),
        ("pad(x[1:], 1)", np.pad(X[1:], 1)),
        ("x.astype('i8')", X.astype("i8")),
        ("x.astype('u1')", X.astype("u1")),
        ("x.astype('f4')", X.astype("f4")),
    ],
)
def test_storage_suits_the_results_shape_and_type(run, kind, expression, expected):
    create("in.zarr", kind)
    run(expression, "x=in.zarr", "-o", "out.zarr")
    old, new = zarr.open_array("in.zarr"), zarr.open_array("out.zarr")
    assert same(np.asarray(new[...], new.dtype), expected) and new.fill_value == old.fill_value
    assert [*map(type, new.compressors)] == [*map(type, old.compressors)]
    assert (new.shards is None) == (old.shards is None) or not new.shape
    if expression == "x.T":
        assert (new.chunks, new.shards) == ((6, 4), old.shards and old.shards[::-1])
    if expression.startswith("pad"):
        assert (new.chunks, new.shards) == (old.chunks, old.shards)


def test_one_shard_stays_one_file(run):
    zarr.create_array("in.zarr", data=X, chunks=(2, 3), shards=X.shape)
    for expression in "x.T", "x.ravel()", "stack([x, x], 1)", "x[1:]":
        run(expression, "x=in.zarr", "-o", "out.zarr")
        assert sum(map(bool, snapshot("out.zarr/c").values())) == 1, expression


@pytest.mark.parametrize(
    ("source", "options", "chunks", "shards"),
    [
        ("in.zarr", "--chunks 2,all", (2, 24), (16, 24)),
        ("in.zarr", "--shards none", (4, 6), None),
        ("in.zarr", "--shards 8,8", (4, 8), (8, 8)),
        ("in.npy", "--chunks 5,5", (5, 5), None),
        ("in.npy", "--chunks 2,2 --shards arr_0=8,all", (2, 2), (8, 24)),
    ],
)
def test_chunks_and_shards_on_purpose(run, source, options, chunks, shards):
    create("in.zarr", "shards")
    np.save("in.npy", X)
    run("x", f"x={source}", "-o", "out.zarr", *options.split())
    new = zarr.open_array("out.zarr")
    assert (new.chunks, new.shards) == (chunks, shards) and same(new[...], X)


def test_a_filter_that_would_change_values_is_refused(run):
    packing = numcodecs.FixedScaleOffset(0, 10, "f8", "u1")
    zarr.create_array("in.zarr", data=np.array([0.1, 2.5]), filters=[packing], zarr_format=2)
    run("flip(x)", "x=in.zarr", "-o", "in.zarr")
    assert zarr.open_array("in.zarr").filters == (packing,)
    arguments = "pad(x, 1, value=0.125)", "x=in.zarr", "-o", "out.zarr"
    assert "--drop filters" in run.refused(*arguments)
    run(*arguments, "--drop", "filters")
    assert zarr.open_array("out.zarr")[...].tolist() == [0.125, 2.5, 0.1, 0.125]


@pytest.mark.parametrize("kind", STORES)
@pytest.mark.parametrize("version", [2, 3])
def test_an_array_takes_the_version_of_its_group(run, kind, version):
    create("in.zarr", kind)
    np.save("in.npy", X)
    zarr.create_group("g.zarr", zarr_format=version).create_array("old", data=X)
    for source, name in ("in.zarr", "new"), ("in.npy", "old"), ("in.npy", "more.zarr"):
        run("x.T", f"x={source}", "-o", f"g.zarr/{name}")
        assert same(zarr.open_group("g.zarr")[name][...], X.T)
        assert zarr.open_array(f"g.zarr/{name}").metadata.zarr_format == version
    assert len(list(zarr.open_group("g.zarr").arrays())) == 3


def test_zarr_2_has_no_shards(run):
    create("in.zarr", "2")
    assert "no shards" in run.refused("x", "x=in.zarr", "-o", "out.zarr", "--shards", "16,24")


@pytest.mark.parametrize("expression", ["flip(x)", "x.astype('?')"])
def test_with_no_fill_value_every_chunk_is_written(run, expression):
    zarr.create_array(
        "in.zarr", shape=(8,), chunks=(2,), dtype="i4", fill_value=None, zarr_format=2
    )
    run(expression, "x=in.zarr", "-o", "in.zarr")
    assert files("in.zarr") == [".zarray", ".zattrs", "0", "1", "2", "3"]
    assert document("in.zarr")[0]["fill_value"] is None

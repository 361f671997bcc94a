"""Each format, written and read back by its own library."""

import io
import json
import subprocess
import sys
import zipfile

import numpy as np
import pytest
import safetensors
import safetensors.numpy
import zarr
from chains import same

X = np.arange(24, dtype="f4").reshape(2, 3, 4)
CHECKPOINT = {
    "a.linear.weight": np.arange(12, dtype="f4").reshape(3, 4),
    "a.linear.bias": np.arange(3, dtype="f2"),
    "b.linear.weight": np.arange(10, dtype="i8").reshape(5, 2),
    "flags": np.array([True, False, True]),
    "step": np.array(7),
    "none": np.zeros((0, 3), "u1"),
}


def save(path, arrays):
    if path.endswith(".npz"):
        np.savez(path, **arrays)
    elif path.endswith(".safetensors"):
        safetensors.numpy.save_file(arrays, path, {"format": "pt", "note": "权重"})
    else:
        group = zarr.create_group(path, attributes={"format": "pt", "note": "权重"})
        for name, x in arrays.items():
            group.create_array(name, data=x, chunks=(2,) * x.ndim)


def load(path):
    """The arrays and the metadata."""
    if path.endswith(".npz"):
        with np.load(path) as arrays:
            return dict(arrays), None
    if path.endswith(".safetensors"):
        with safetensors.safe_open(path, "np") as file:
            return safetensors.numpy.load_file(path), file.metadata()
    group = zarr.open_group(path, mode="r")
    return {name: np.asarray(x[...]) for name, x in group.arrays()}, dict(group.attrs)


def assert_holds(path, expected):
    arrays, _ = load(path)
    assert arrays.keys() == expected.keys()
    for name, x in expected.items():
        assert same(arrays[name], x), name


ARCHIVES = ["npz", "safetensors", "zarr"]


@pytest.mark.parametrize("target", ARCHIVES)
@pytest.mark.parametrize("source", ARCHIVES)
def test_each_rearranges_the_matches_and_keeps_the_rest(run, source, target):
    save(f"in.{source}", CHECKPOINT)
    printed = run("x.T", f"x=in.{source}", "--each", "*.weight", "-o", f"out.{target}")
    expected = {name: x.T if name.endswith("weight") else x for name, x in CHECKPOINT.items()}
    assert_holds(f"out.{target}", expected)
    if "npz" not in (source, target):
        assert load(f"out.{target}")[1] == {"format": "pt", "note": "权重"}
    assert printed.err == ""


@pytest.mark.parametrize("suffix", ARCHIVES)
def test_each_in_place_with_several_patterns_and_several_results(run, suffix):
    path = f"model.{suffix}"
    save(path, CHECKPOINT)
    run("tensor_split(x, 2)", f"x={path}", "--each", "a.*.weight", "--each", "flags", "-o", path)
    expected = dict(CHECKPOINT)
    for name in "a.linear.weight", "flags":
        expected[f"{name}.0"], expected[f"{name}.1"] = np.array_split(expected.pop(name), 2)
    assert_holds(path, expected)


@pytest.mark.parametrize("suffix", ARCHIVES)
def test_names_of_arrays(run, suffix):
    path, out = f"in.{suffix}", f"out.{suffix}"
    save(path, {"w": X, "other": X[0]})
    run("unstack(x)", f"x={path}:w", "-o", out)
    assert_holds(out, {"arr_0": X[0], "arr_1": X[1]})
    run("{'first': x[0], 'rest': x[1:]}", f"x={path}:w", "-o", out, "--force")
    assert_holds(out, {"first": X[0], "rest": X[1:]})
    assert "would drop its 2 other" in run.refused("x", f"x={path}:w", "-o", f"{out}:w")
    out = f"one.{suffix}"
    run("concat([x, y[None]])", f"x={path}:w", f"y={path}:other", "-o", f"{out}:joined")
    assert_holds(out, {"joined": X[[0, 1, 0]]})
    run("x.T", f"x={out}", "-o", out)  # its only array needs no name, and keeps the one it has
    assert_holds(out, {"joined": X[[0, 1, 0]].T})


@pytest.mark.parametrize("kind", ["bfloat16", "float8_e4m3fn", "float8_e5m2"])
def test_types_that_numpy_lacks(run, kind):
    torch = pytest.importorskip("torch")
    from safetensors.torch import load_file, save_file

    x = torch.arange(12.0).reshape(3, 4).to(getattr(torch, kind))
    save_file({"layer.weight": x, "other": x[0].clone()}, "in.safetensors")
    run("pad(x.T, 1, value=2)", "x=in.safetensors:layer.weight", "-o", "out.safetensors")
    y = load_file("out.safetensors")["layer.weight"]
    assert y.dtype == x.dtype
    assert torch.equal(y.float(), torch.nn.functional.pad(x.float().T, (1, 1, 1, 1), value=2))


def test_each_keeps_tensors_that_it_could_not_rearrange(run, tmp_path):
    header = {
        "packed": {"dtype": "F4", "shape": [4], "data_offsets": [0, 2]},
        "w": {"dtype": "U8", "shape": [2], "data_offsets": [2, 4]},
    }
    text = json.dumps(header).encode()
    (tmp_path / "m.safetensors").write_bytes(len(text).to_bytes(8, "little") + text + b"abcd")
    run("flip(x)", "x=m.safetensors", "--each", "w", "-o", "m.safetensors")
    found = dict(safetensors.deserialize((tmp_path / "m.safetensors").read_bytes()))
    assert (found["packed"]["data"], found["w"]["data"]) == (b"ab", b"dc")
    assert "F4" in run.refused("flip(x)", "x=m.safetensors:packed", "-o", "out.npy")


@pytest.mark.parametrize("saver", [np.savez, np.savez_compressed])
def test_fortran_order_and_big_endian(run, saver):
    x = np.asfortranarray(X.astype(">f4"))
    np.save("in.npy", x)
    saver("in.npz", x=x)
    for source in "in.npy", "in.npz":
        run("x.reshape(6, 4)", f"x={source}", "-o", "out.npy")
        assert same(np.load("out.npy"), x.reshape(6, 4))
    run("x.ravel('K')", "x=in.npy", "-o", "out.npy")
    assert same(np.load("out.npy"), x.ravel("K"))
    run("x[::-1]", "x=in.npy", "-o", "out.safetensors")  # which is always little-endian
    assert_holds("out.safetensors", {"arr_0": X[::-1]})
    run("x[::-1]", "x=in.npy", "-o", "out.zarr")
    assert np.array_equal(zarr.open_array("out.zarr")[...], X[::-1])


@pytest.mark.filterwarnings("ignore:Stored array in format 3")
@pytest.mark.parametrize(
    "dtype", ["?", "M8[s]", "U3", "S2", [("a", "u1"), ("b", ">f8", 2)], [("温度", "f2")]]
)
def test_npy_dtypes(run, dtype):
    x = np.arange(6).reshape(2, 3).astype(dtype)
    np.save("in.npy", x)
    run("x.T", "x=in.npy", "-o", "out.npy")
    assert same(np.load("out.npy"), x.T)


@pytest.mark.parametrize("x", [np.array(5), np.zeros((0, 3)), np.array([-0.0, -0.0])])
@pytest.mark.parametrize("suffix", ARCHIVES)
def test_scalars_empty_arrays_and_negative_zero_come_back(run, x, suffix):
    np.save("in.npy", x)
    run("x.T", "x=in.npy", "-o", f"out.{suffix}")
    run("x.T", f"x=out.{suffix}", "-o", "back.npy")
    assert same(np.load("back.npy"), x)


def test_a_npy_is_what_numpy_would_write(run, tmp_path):
    np.save("in.npy", X)
    run("x.T", "x=in.npy", "-o", "out.npy")
    expected = io.BytesIO()
    np.save(expected, X.T.copy())
    assert (tmp_path / "out.npy").read_bytes() == expected.getvalue()


def test_each_keeps_a_npz_compressed_and_carries_pickles_unopened(run):
    np.savez_compressed("in.npz", w=X, config=np.array({"layers": 2}))
    run("x.T", "x=in.npz", "--each", "w", "-o", "out.npz")
    with zipfile.ZipFile("in.npz") as before, zipfile.ZipFile("out.npz") as after:
        assert after.read("config.npy") == before.read("config.npy")
        assert {info.compress_type for info in after.infolist()} == {zipfile.ZIP_DEFLATED}


@pytest.mark.parametrize("options", [{"zarr_format": 2, "order": "F"}, {"shards": (8, 12)}])
def test_zarr_versions_shards_and_missing_chunks(run, options):
    x = zarr.create_array(
        "in.zarr", shape=(9, 20), dtype="i2", chunks=(4, 6), fill_value=3, **options
    )
    x[:4, 5:9] = np.arange(16).reshape(4, 4)
    expected = x[...].T
    run("x.T", "x=in.zarr", "-o", "in.zarr")
    y = zarr.open_array("in.zarr")
    assert same(y[...], expected) and y.chunks == (6, 4)


def test_each_keeps_nested_zarr_groups_attributes_and_consolidated_metadata(run):
    root = zarr.create_group("in.zarr", zarr_format=2)
    root.create_array(
        "layer/w", data=X, attributes={"units": "m", "_ARRAY_DIMENSIONS": list("abc")}
    )
    root["layer"].attrs["kind"] = "linear"
    zarr.consolidate_metadata("in.zarr")
    run("x.T", "x=in.zarr", "--each", "*/w", "-o", "out.zarr")
    out = zarr.open_consolidated("out.zarr")
    assert same(out["layer/w"][...], X.T)
    assert dict(out["layer/w"].attrs) == {"units": "m", "_ARRAY_DIMENSIONS": list("cba")}
    assert out["layer"].attrs["kind"] == "linear"


def test_colons_in_names(run):
    np.save("12:30.npy", X)
    run("x", "x=12:30.npy", "-o", "out.safetensors:dense/kernel:0")
    run("x", "x=out.safetensors:dense/kernel:0", "-o", "back.npy")
    assert same(np.load("back.npy"), X)


def test_a_new_process_knows_bfloat16_by_name(tmp_path):
    np.save(tmp_path / "x.npy", np.ones(3, "f4"))
    script = "import sys; from restride._cli import main; sys.exit(main())"
    arguments = ["run", "x.astype('bfloat16')", "x=x.npy", "-o", "y.safetensors"]
    said = subprocess.check_output([sys.executable, "-c", script, *arguments], cwd=tmp_path)
    assert b"(3,) bfloat16" in said


def test_a_full_width_colon_names_an_array(run):
    np.savez("in.npz", **{"w": X, "b：1": X[0]})
    run("x.T", "x=in.npz：w", "-o", "out.npz：v")
    assert np.array_equal(np.load("out.npz")["v"], X.T)
    run("x", "x=in.npz：b：1", "-o", "out.npy")
    assert np.array_equal(np.load("out.npy"), X[0])
    assert " gone.npz: " in run.refused("x", "x=gone.npz：w", "-o", "out.npy")


def test_a_header_from_python_2_is_read_without_a_warning(run):
    text = b"{'descr': [('3L', '<i2', (2L,))], 'fortran_order': False, 'shape': (3L,), }\n"
    with open("in.npy", "wb") as file:
        file.write(b"\x93NUMPY\1\0" + len(text).to_bytes(2, "little") + text + bytes(range(12)))
    assert run("flip(x, 0)", "x=in.npy", "-o", "out.npy").err == ""
    assert np.load("out.npy")["3L"].tolist() == [[2312, 2826], [1284, 1798], [256, 770]]


@pytest.mark.parametrize(
    ("value", "dtype"),
    [(1e9, "float16"), (np.nan, "int32"), (300.0, "uint8"), (1 + 2j, "float64"), (10**6, "f2")],
)
def test_a_cast_that_loses_a_value_needs_force(run, value, dtype):
    np.save("in.npy", np.array([1, value]))
    arguments = f"x.astype('{dtype}')", "x=in.npy", "-o", "out.npy"
    assert f"cannot hold the value {value}" in run.refused(*arguments)
    assert run(*arguments, "--force").err == ""
    assert run(f"x[:1].astype('{dtype}')", *arguments[1:]).err == "" and np.load("out.npy") == [1]

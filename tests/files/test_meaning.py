"""Scales, offsets, units and the marks of missing data are carried, or the command refuses."""

from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import xarray as xr
import zarr

pytestmark = pytest.mark.filterwarnings("ignore:Consolidated metadata")
versions = pytest.mark.parametrize("version", [2, 3])
V = np.array([1.0, np.nan, 0.0, 10.0])
PACKED = {"dtype": "int16", "scale_factor": 0.5, "add_offset": 10.0, "_FillValue": -9999}


def save(path, version=3, attrs=(), **encoding):
    dataset = xr.Dataset({"v": ("n", V, {"units": "K", **dict(attrs)})})
    dataset.to_zarr(path, zarr_format=version, encoding={"v": encoding})


def read(path, name="v"):
    return xr.open_zarr(path, chunks=None)[name].load()


def metadata(path):
    with safetensors.safe_open(path, "np") as file:
        return file.metadata()


@pytest.mark.parametrize(
    ("key", "other"),
    [("scale_factor", 0.25), ("add_offset", 0.0), ("_FillValue", -1), ("units", "degC")],
)
@versions
def test_numbers_that_are_read_differently_are_not_joined(run, version, key, other):
    save("a.zarr", version, **PACKED)
    changed = {"attrs": {key: other}} if key == "units" else {key: other}
    save("b.zarr", version, **PACKED | changed)
    arguments = "concat([a, b])", "a=a.zarr:v", "b=b.zarr:v", "-o", "out.zarr"
    assert f"differ in {key}" in run.refused(*arguments)
    assert not Path("out.zarr").exists()
    run(*arguments, "--drop", key)
    assert key not in zarr.open_array("out.zarr").attrs


@versions
def test_zarrs_own_fill_value(run, version):
    for name, fill in ("a", -1), ("b", -2), ("c", 0):
        zarr.create_array(f"{name}.zarr", data=np.arange(2), fill_value=fill, zarr_format=version)
    arguments = "a=a.zarr", "b=b.zarr", "c=c.zarr", "-o", "out.zarr"
    for expression in "concat([a, b])", "a.astype('u1')":
        assert "--drop fill_value" in run.refused(expression, *arguments)
        run(expression, *arguments, "--drop", "fill_value")
        assert zarr.open_array("out.zarr").fill_value == 0
    run("concat([c, a]).astype('f4')", *arguments)
    assert zarr.open_array("out.zarr").fill_value == -1


def test_a_zarr_3_fill_value_does_not_come_to_mean_missing_in_zarr_2(run):
    zarr.create_array("a.zarr", data=np.arange(4), fill_value=3, dimension_names=["n"])
    save("g.zarr", 2)
    run("x", "x=a.zarr", "-o", "g.zarr/a")
    assert read("g.zarr", "a").values.tolist() == [0, 1, 2, 3]


def test_scaled_numbers_are_not_joined_to_plain_ones_but_may_be_picked_by_them(run):
    save("a.zarr", **PACKED)
    np.save("b.npy", np.array([3, 0], "i2"))
    assert "differ" in run.refused("concat([b, a])", "a=a.zarr:v", "b=b.npy", "-o", "out.zarr")
    run("take(a, b, 0)", "a=a.zarr:v", "b=b.npy", "-o", "out.zarr:v")
    assert read("out.zarr").values.tolist() == [10, 1]


@pytest.mark.parametrize("encoding", [PACKED, {"_FillValue": -1.5}, {"_FillValue": None}, {}])
@pytest.mark.parametrize(("first", "second"), [(2, 2), (2, 3), (3, 2), (3, 3)])
def test_like_numbers_are_joined_in_either_version(run, first, second, encoding):
    save("a.zarr", first, **encoding)
    save("b.zarr", second, **encoding)
    run("concat([a, flip(b)])", "a=a.zarr:v", "b=b.zarr:v", "-o", "b.zarr/w", "--axes", "m")
    found = read("b.zarr", "w")
    np.testing.assert_array_equal(found, [*V, *V[::-1]])
    assert found.attrs == {"units": "K"}


@versions
@pytest.mark.parametrize(
    ("encoding", "good", "bad"),
    [
        (PACKED, "f4", "u1"),
        (PACKED, "i4", "f2"),
        ({"_FillValue": 1e20}, "f4", "f2"),
        ({}, "f2", "i4"),
    ],
)
def test_the_mark_of_missing_data_goes_through_a_cast(run, version, encoding, good, bad):
    save("in.zarr", version, **encoding)
    arguments = "x=in.zarr", "--each", "v", "-o", "out.zarr"
    for expression in f"x.astype('{bad}')", f"x.astype('{bad}').astype('{good}')":
        assert "_FillValue" in run.refused(expression, *arguments)
    run(f"x.astype('{good}')", *arguments)
    np.testing.assert_array_equal(read("out.zarr"), V)


@pytest.mark.parametrize("output", ["out.npy", "out.npz"])
def test_numpys_formats_get_bare_numbers_only_on_request(run, output):
    save("in.zarr", 2, **PACKED)
    line = run.refused("x", "x=in.zarr:v", "-o", output)
    assert all(key in line for key in ["scale_factor", "add_offset", "_FillValue", "units"])
    assert not Path(output).exists()
    run("x", "x=in.zarr:v", "-o", output, *line[line.index("--drop") :].split()[:2])
    found = np.load(output) if output == "out.npy" else dict(np.load(output))["v"]
    assert found.tolist() == [-18, -9999, -20, 0]


def test_an_array_that_each_only_converts_keeps_its_meaning_too(run):
    save("in.zarr", **PACKED)
    zarr.open_group("in.zarr", use_consolidated=False).create_array("w", data=V)
    assert "scale_factor" in run.refused("x.T", "x=in.zarr", "--each", "w", "-o", "out.npz")
    run("x.T", "x=in.zarr", "--each", "w", "-o", "out.safetensors")
    assert metadata("out.safetensors")["v.scale_factor"] == "0.5"
    run("flip(x)", "x=out.safetensors:v", "-o", "back.zarr:v")
    np.testing.assert_array_equal(
        xr.open_zarr("back.zarr", chunks=None, consolidated=False).v, V[::-1]
    )


def test_dates_and_truth_values_are_still_decoded(run):
    days = np.array(["2020-01-01", "2020-03-01"], "M8[ns]")
    dataset = xr.Dataset({"day": ("n", days), "ok": ("n", [True, False]), "s": ("n", [b"a", b""])})
    dataset.to_zarr("in.zarr", zarr_format=2)
    run("flip(x)", "x=in.zarr", "--each", "*", "-o", "out.zarr")
    xr.testing.assert_identical(xr.open_zarr("out.zarr", chunks=None), dataset.isel(n=[1, 0]))


def test_descriptions_go_wherever_there_is_a_place(run):
    about = {"format": "pt", "step": "12", "dtype": "float64"}
    safetensors.numpy.save_file({"w": V, "b": V}, "in.safetensors", about)
    for output in "one.safetensors", "one.zarr", "group.zarr:w", "one.npz":
        assert run("flip(x)", "x=in.safetensors:w", "-o", output).err == ""
    assert metadata("one.safetensors") == about
    assert dict(zarr.open("one.zarr").attrs) == dict(zarr.open("group.zarr").attrs) == about
    run("x", "x=one.zarr", "-o", "back.safetensors")
    assert metadata("back.safetensors") == about


def test_a_checkpoints_scales_stay_with_their_tensors(run):
    about = {"a.scale": "5e-1", "b.scale": "0.25", "units": "m"}
    safetensors.numpy.save_file({"a": V, "b": V}, "m.safetensors", about)
    inputs = "a=m.safetensors:a", "b=m.safetensors:b"
    assert "differ in scale" in run.refused("stack([a, b])", *inputs, "-o", "out.safetensors")
    run("flip(x)", "x=m.safetensors", "--each", "a", "-o", "m.safetensors")
    assert metadata("m.safetensors") == about
    run("tensor_split(x, 2)", "x=m.safetensors", "--each", "b", "-o", "m.safetensors")
    del about["b.scale"]
    assert metadata("m.safetensors") == about | {"b.0.scale": "0.25", "b.1.scale": "0.25"}


@pytest.mark.parametrize("kind", ["bfloat16", "float8_e4m3fn", "float8_e5m2"])
@pytest.mark.parametrize("output", ["out.npy", "out.npz", "out.zarr"])
def test_a_type_that_the_format_lacks_is_refused_with_a_way_out(run, kind, output):
    np.save("in.npy", np.arange(4.0))
    run(f"x.astype('{kind}')", "x=in.npy", "-o", "in.safetensors")
    line = run.refused("x", "x=in.safetensors", "-o", output)
    assert kind in line and ".safetensors" in line and ".astype('float32')" in line
    assert not Path(output).exists()
    run("x.astype('float32')", "x=in.safetensors", "-o", output)
    run("x", f"x={output}", "-o", "back.npy")
    assert np.load("back.npy").tolist() == [0, 1, 2, 3]

"""Axis names follow their axes, and xarray can still open the store."""

import numpy as np
import pytest
import xarray as xr
import zarr
from chains import same
from folders import snapshot

pytestmark = pytest.mark.filterwarnings("ignore:Consolidated metadata")
versions = pytest.mark.parametrize("version", [2, 3])
T = np.arange(2 * 4 * 6, dtype="f4").reshape(2, 4, 6)


def weather(version, path="in.zarr", **options):
    dataset = xr.Dataset(
        {"t": (("time", "y", "x"), T, {"long_name": "heat"}), "mask": (("y", "x"), T[0] > 5)},
        {"y": np.arange(4), "x": np.arange(6) * 0.5, "height": 2},
        {"title": "weather"},
    )
    dataset.to_zarr(path, zarr_format=version, **options)
    return dataset


def opened(path, **options):
    return xr.open_zarr(path, chunks=None, consolidated=True, **options).load()


@pytest.mark.parametrize(
    ("expression", "shape", "names"),
    [
        ("flip(x, 1)", (4, 4, 4), "abc"),
        ("flip(x)", (1, 1, 4), "abc"),
        ("x.T", (4, 4, 4), "cba"),
        ("x.T", (1, 1, 1), "cba"),
        ("moveaxis(x, 0, 2)", (1, 1, 4), "bca"),
        ("rot90(x)", (1, 1, 4), "bac"),
        ("rot90(x, 1, (1, 2))", (4, 4, 4), "acb"),
        ("x[0, :1]", (1, 1, 4), "bc"),
        ("x[:, 1]", (4, 4, 4), "ac"),
        ("x[None, :, 0]", (1, 4, 4), "?ac"),
        ("strided_slice(x, (None, ..., 0))", (1, 4, 4), "?ab"),
        ("squeeze(x)", (4, 1, 4), "ac"),
        ("x[:0]", (4, 4, 4), "abc"),
        ("flip(x[:0].T)", (4, 4, 4), "cba"),
        ("roll(x, (1, 2), (0, 2))", (2, 1, 4), "abc"),
        ("pad(x, 1)", (1, 4, 4), "abc"),
        ("pad(x, 1, 'edge')", (1, 2, 4), "abc"),
        ("np.pad(x, 3, 'reflect')", (2, 3, 4), "abc"),
        ("tile(x, (2, 1, 3))", (1, 4, 4), "abc"),
        ("tile(x, (2, 1, 1, 1))", (4, 4, 4), "?abc"),
        ("repeat(x, 3, 1)", (4, 4, 4), "abc"),
        ("take(x, [3, 0, 1], 1)", (4, 4, 4), "abc"),
        ("take(x, [2], 1)", (4, 4, 4), "abc"),
        ("take(x, 2, 1)", (1, 4, 4), "ac"),
        ("take(x, 0, 0)", (1, 1, 4), "bc"),
        ("take(x, [[0, 1], [3, 1]], 1)", (4, 4, 4), "a??c"),
        (f"take(x, {[i * i % 97 for i in range(97)]}, 1)", (2, 97, 2), "abc"),
        ("x[:, [1, 0]]", (4, 4, 4), "abc"),
        ("concat([x, x], 0)", (1, 4, 4), "abc"),
        ("concat([x, x], 2)", (4, 1, 4), "abc"),
        ("concat([x, x.T], 1)", (4, 4, 4), "?b?"),
        ("stack([x, x], 1)", (1, 4, 4), "a?bc"),
        ("stack([x, x], 0)", (1, 1, 4), "?abc"),
        ("x.reshape(4, 16)", (4, 4, 4), "a?"),
        ("x.reshape(2, 8, 4)", (4, 4, 4), "??c"),
        ("x.reshape(6, 4, 2)", (4, 6, 2), "??c"),
        ("x.T.reshape(16, 4, 1)", (4, 4, 4), "?a?"),
        ("x.reshape(2, 2, 4, 4).reshape(4, 4, 4)", (4, 4, 4), "?bc"),
        ("diagonal(x)", (4, 4, 4), "c?"),
        ("sliding_windows(x, 2, 1)", (4, 4, 4), "a?c?"),
        ("channel_shuffle(x, 2)", (4, 4, 4), "abc"),
        ("batch_to_space_nd(x, [2])", (4, 4, 4), "??c"),
        ("broadcast_to(x, (2, 4, 4, 4))", (4, 4, 4), "?abc"),
        ("x.astype('i2').T[::2].copy()", (4, 4, 4), "cba"),
        ("torch.permute(x, (2, 0, 1))", (4, 4, 4), "cab"),
    ],
)
def test_where_each_name_goes(run, expression, shape, names):
    zarr.create_array("in.zarr", data=np.ones(shape, "u1"), dimension_names=list("abc"))
    run(expression, "x=in.zarr", "-o", "out.zarr")
    found = zarr.open_array("out.zarr").metadata.dimension_names
    assert "".join(name or "?" for name in found) == names


@versions
@pytest.mark.parametrize("output", ["in.zarr", "out.zarr"])
def test_xarray_opens_a_store_after_each(run, version, output):
    dataset = weather(version)
    run("flip(x, -1).T", "x=in.zarr", "--each", "t", "--each", "mask", "--each", "x", "-o", output)
    xr.testing.assert_identical(opened(output), dataset.isel(x=slice(None, None, -1)).transpose())


@versions
def test_an_axis_may_be_resized_in_all_its_arrays_at_once(run, version):
    dataset = weather(version)
    arguments = "x[..., 1:4]", "x=in.zarr", "-o", "in.zarr", "--each", "t", "--each", "mask"
    assert "axis x would have length 3 in mask and 6 in x" in run.refused(*arguments)
    run(*arguments, "--each", "x")
    xr.testing.assert_identical(opened("in.zarr"), dataset.isel(x=slice(1, 4)))


@versions
@pytest.mark.parametrize(
    ("expression", "axes", "values"),
    [
        ("x.reshape(2, 24)", "time,cell", T.reshape(2, 24)),
        ("x[None]", "run,time,y,x", T[None]),
        ("x[:, :2]", "time,top,x", T[:, :2]),
        ("x.ravel()", "n", T.ravel()),
    ],
)
@pytest.mark.parametrize(
    "how", ["x=in.zarr --each t -o in.zarr", "x=in.zarr/t -o in.zarr/t", "x=in.zarr:t -o in.zarr/u"]
)
def test_an_axis_that_is_made_merged_or_resized_needs_a_name(
    run, version, expression, axes, values, how
):
    dataset = weather(version)
    before = snapshot()
    assert "--axes" in run.refused(expression, *how.split())
    assert snapshot() == before
    run(expression, *how.split(), "--axes", axes)
    dataset["u" if how.endswith("u") else "t"] = axes.split(","), values, {"long_name": "heat"}
    xr.testing.assert_identical(opened("in.zarr"), dataset)


@versions
def test_a_new_array_joins_a_dataset_and_its_zeros_are_not_missing(run, version):
    weather(version)
    np.save("counts.npy", np.arange(6) // 4)
    assert "--axes" in run.refused("x", "x=counts.npy", "-o", "in.zarr/counts")
    assert "length 6" in run.refused("x", "x=counts.npy", "-o", "in.zarr/counts", "--axes", "y")
    run("x", "x=counts.npy", "-o", "in.zarr/counts", "--axes", "x")
    run("x[5]", "x=counts.npy", "-o", "in.zarr/last")
    found = opened("in.zarr")
    assert same(found.counts.values, np.arange(6) // 4) and found["last"].item() == 1


@versions
def test_results_make_a_new_dataset(run, version):
    weather(version)
    arguments = "{'top': x[:, :1], 'rest': x[:, 1:]}", "x=in.zarr:t", "-o", "out.zarr"
    assert "axis y" in run.refused(*arguments)
    run(*arguments, "--axes", "top=time,row,x")
    found = opened("out.zarr")
    assert (found.top.dims, found.rest.dims) == (("time", "row", "x"), ("time", "y", "x"))
    assert found.attrs == {"title": "weather"} and same(found.rest.values, T[:, 1:])
    run(*arguments[:3], "plain.zarr", "--axes", "none")
    assert same(zarr.open_array("plain.zarr/top")[...], T[:, :1])


@versions
def test_a_subgroup_shares_its_parents_axes(run, version):
    child = xr.Dataset({"v": ("x", np.ones(6))})
    tree = xr.DataTree.from_dict({"/": xr.Dataset(coords={"x": np.arange(6)}), "s": child})
    tree.to_zarr("in.zarr", zarr_format=version)
    assert "axis x" in run.refused("x[:2]", "x=in.zarr/s", "--each", "v", "-o", "in.zarr/s")
    run("x[:2]", "x=in.zarr/s", "--each", "v", "-o", "in.zarr/s", "--axes", "few")
    assert xr.open_datatree("in.zarr", engine="zarr")["s/v"].sizes == {"few": 2}


def test_an_image_pyramid_has_many_lengths_for_a_name_and_lists_its_axes(run):
    image = {"axes": [{"name": "y"}, {"name": "x"}], "datasets": [{"path": "0"}, {"path": "1"}]}
    group = zarr.create_group("in.zarr", attributes={"ome": {"multiscales": [image]}})
    for level in 0, 1:
        group.create_array(str(level), data=T[0, :: level + 1], dimension_names=["y", "x"])
    assert "OME-Zarr" in run.refused("x.T", "x=in.zarr", "--each", "*", "-o", "out.zarr")
    assert "OME-Zarr" in run.refused("x.T", "x=in.zarr/0", "-o", "in.zarr/0")
    run("flip(x, 0)[:, :4]", "x=in.zarr", "--each", "*", "-o", "out.zarr")
    assert dict(zarr.open_group("out.zarr").attrs) == dict(group.attrs)


def test_names_follow_where_inputs_serve_as_arguments(run):
    zarr.create_array("in.zarr", data=T, dimension_names=list("abc"))
    np.savez("more.npz", value=np.float32(7), order=[1, 0])
    inputs = "x=in.zarr", "v=more.npz:value", "i=more.npz:order"
    run("pad(take(x, i, 2).T, 1, value=v)", *inputs, "-o", "out.safetensors")
    run("x[0]", "x=out.safetensors", "-o", "out.zarr")
    assert zarr.open_array("out.zarr").metadata.dimension_names == ("b", "a")


def test_a_list_with_an_entry_for_each_axis_is_not_left_wrong(run):
    zarr.create_array("in.zarr", data=T, attributes={"resolution": [40, 4, 4]})
    assert "--drop resolution" in run.refused("x.T", "x=in.zarr", "-o", "out.zarr")
    run("flip(x)", "x=in.zarr", "-o", "out.zarr")
    assert zarr.open_array("out.zarr").attrs["resolution"] == [40, 4, 4]


@pytest.mark.parametrize(
    ("option", "words"),
    [
        ("--axes a,b", "one entry for each axis"),
        ("--axes a,a,b", "one name"),
        ("--axes w=a,b,c", "matches no result"),
        ("--chunks 1,0,1", "positive"),
        ("--chunks 1,2,4 --shards 2,4,6", "multiple"),
        ("--chunks 1,1,1 -o out.npy", "only Zarr"),
        ("--axes a,b,c -o out.npz", "no place"),
    ],
)
def test_bad_choices(run, option, words):
    np.save("in.npy", T)
    before = snapshot()
    assert words in run.refused("x", "x=in.npy", "-o", "out.zarr", *option.split())
    assert snapshot() == before

"""Casts, arithmetic and run-time indices give the library's own bits, in one pass."""

import warnings
from functools import partial

import dask.array as da
import numpy as np
import pytest
import torch
import zarr
from fuse.arithmetic import check_pipeline, outcome
from kernel_fuzz import KERNELS

import restride as rs
from restride._cli import main
from restride._frontend.fuse.late import batches, steps

RANDOM = np.random.default_rng(0)
IMAGES = RANDOM.integers(0, 256, (9, 40, 70, 3), np.uint8)
MEAN, STD = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])
LIBRARIES = pytest.mark.parametrize("xp", [np, torch], ids=["numpy", "torch"])


@pytest.fixture(autouse=True)
def one_torch_thread():
    """Its threads spin for long when the machine is busy."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


def cast(x, name):
    return x.to(getattr(torch, name)) if isinstance(x, torch.Tensor) else x.astype(name)


def normalise(xp, x):
    return (cast(x, "float32") / 255 - xp.asarray(MEAN)) / xp.asarray(STD)


def assert_one_pass(function, *arguments):
    assert outcome(rs.fuse(function, views=True), arguments) == outcome(function, arguments)
    with warnings.catch_warnings():
        warnings.simplefilter("always")  # as errors, they would keep some steps with NumPy
        report = rs.fuse(function).plan(*arguments)
    assert len(report.stages) == 1, report
    assert "again" not in str(report)


@LIBRARIES
def test_the_sign_of_a_clipped_zero_matters_only_where_it_shows(xp, every_kernel):
    x = xp.asarray(np.resize(np.float32([-0.0, 0.0, 0.5, -3, 7]), (30, 70)))
    assert_one_pass(lambda x: cast((xp.clip(x, 0, 1) * 255).round(), "uint8").T, x)
    for function in (lambda x: xp.clip(x, 0, 1) * 255, lambda x: x[1] / xp.clip(x, 0, 1) > 0):
        assert outcome(rs.fuse(function, views=True), [x]) == outcome(function, [x])
    assert "again" in str(rs.fuse(lambda x: xp.clip(x, 0, 1) * 255).plan(x))


@LIBRARIES
@pytest.mark.parametrize("channels", [4, 5, 6, 13])
def test_each_of_many_channels_has_its_own_mean(xp, channels, every_kernel):
    x = xp.asarray(RANDOM.integers(0, 256, (3, channels, 1100), np.uint8))
    mean, std = xp.asarray(RANDOM.random((2, channels, 1), np.float32) + 0.1)
    assert_one_pass(lambda x: (cast(x, "float32") / 255 - mean) / std, x)


@pytest.mark.parametrize("function", [torch.Tensor.float, lambda x: (x + 1).float() / 255])
def test_a_nan_in_float16_is_widened_as_torch_does_it(function, every_kernel):
    x = torch.ones(301, dtype=torch.float16)
    x[[5, -1]] = torch.nan  # torch gives the last one other bits
    assert outcome(rs.fuse(function), [x]) == outcome(function, [x])


@pytest.mark.parametrize("low", [300.0, np.int16(300), np.full(3, 300), 7, np.uint8(7)], ids=repr)
def test_a_lower_bound_above_a_clips_upper_one(low):
    for function in (lambda x: np.clip(x, low, 255), lambda x: x.clip(low, 255)):
        assert outcome(rs.fuse(function), [IMAGES]) == outcome(function, [IMAGES])


def test_random_pipelines(every_kernel):
    first = 1000 * KERNELS.index(every_kernel)
    computed = [check_pipeline(first + i, 40_000 if i < 6 else 300) for i in range(30)]
    assert sum(computed) > 15


@LIBRARIES
@pytest.mark.parametrize(
    "pipeline",
    [
        lambda xp, x: xp.moveaxis(normalise(xp, x[:, 3:35, 2:66]), 3, 1),
        lambda xp, x: xp.moveaxis(normalise(xp, xp.flip(x[:, :, :64], (2,))), 3, 1),
        lambda xp, x: xp.moveaxis(normalise(xp, x), 3, 1),
        lambda xp, x: normalise(xp, x[:, :32, :64] * 1),
        lambda xp, x: cast(xp.moveaxis(cast(x, "float64") / 255 / 0.3 - 1, 3, 0), "float16"),
        lambda xp, x: xp.moveaxis(normalise(xp, x)[xp.asarray([8, 0, -3, 8, 2])], 3, 1),
        lambda xp, x: xp.concatenate(
            [normalise(xp, x), xp.zeros((9, 2, 70, 3), dtype=xp.float32)], 1
        ),
    ],
)
def test_images_take_one_pass(xp, pipeline, every_kernel):
    assert_one_pass(partial(pipeline, xp), xp.asarray(IMAGES))


@LIBRARIES
def test_every_half_converts_as_the_library_does(xp, every_kernel):
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    halves = halves[np.isfinite(halves)]
    assert_one_pass(lambda x: cast(x, "float32"), xp.asarray(halves))
    wide = np.sort(halves.astype(np.float64))
    middles = (wide[1:] + wide[:-1]) / 2
    for dtype in (np.float32, np.float64):
        near = [np.nextafter(middles.astype(dtype), dtype(side)) for side in (-np.inf, np.inf)]
        assert_one_pass(
            lambda x: cast(x, "float16"), xp.asarray(np.stack([middles, *near], dtype=dtype))
        )


def test_every_float64_near_a_tie_converts_to_bfloat16_as_torch_does(every_kernel):
    wide = (np.arange(0x7F80, dtype=np.uint32) << 16).view(np.float32).astype(np.float64)
    middles = (wide[1:] + wide[:-1]) / 2
    near = np.stack([middles, np.nextafter(middles, 0), np.nextafter(middles, np.inf)])
    assert_one_pass(torch.Tensor.bfloat16, torch.from_numpy(np.stack([near, -near])))


NUMBER_USES = {
    "add": lambda x, n: x + n,
    "subtract from": lambda x, n: n - x,
    "multiply": lambda x, n: x * n,
    "divide": lambda x, n: x / n,
    "clamp": lambda x, n: x.clamp(min=n),
    "where": lambda x, n: torch.where(x > 2, x, n),
    "equal": lambda x, n: x == n,
    "in place": lambda x, n: x.clone().add_(torch.full(x.shape, n, dtype=torch.float64)),
    "pad": lambda x, n: torch.nn.functional.pad(x, (1, 2), value=n),
    "full": lambda x, n: torch.cat([x, torch.full_like(x, n)]),
}


@pytest.mark.parametrize("use", NUMBER_USES)
@pytest.mark.parametrize(("dtype", "tie"), [(torch.float16, 2**-11), (torch.bfloat16, 2**-8)])
def test_a_number_near_a_tie_is_rounded_as_this_torch_rounds_it(use, dtype, tie):
    x = (torch.arange(300) % 3).to(dtype)
    for number in (1 + tie + 2**-40, 1 + 3 * tie - 2**-40):
        function = NUMBER_USES[use]
        assert outcome(rs.fuse(function), [x, number]) == outcome(function, [x, number])
    assert rs.fuse(function).plan(x, 0.1).stages


@LIBRARIES
def test_new_offsets_mirrors_numbers_and_indices_need_no_new_plan(xp):
    def load(images, chosen, corners, mirrors, gain):
        crops = [images[i, y : y + 32, x : x + 32] for i, (y, x) in enumerate(corners)]
        crops = [xp.flip(crop, (1,)) if m else crop for crop, m in zip(crops, mirrors, strict=True)]
        batch = xp.moveaxis(normalise(xp, xp.stack(crops)), 3, 1) * gain
        return batch, normalise(xp, images[chosen])

    fused, plans = rs.fuse(load), []
    for call in range(6):
        chosen, corners = xp.asarray(RANDOM.integers(-9, 9, 7)), RANDOM.integers(0, 9, (9, 2))
        mirrors = [True, False, *(RANDOM.random(7) < 0.5)]
        arguments = xp.asarray(IMAGES), chosen, corners.tolist(), mirrors, 1 + call / 7
        for got, expected in zip(fused(*arguments), load(*arguments), strict=True):
            assert np.asarray(got).tobytes() == np.asarray(expected).tobytes()
        plans.append((len(steps._runners), len(batches._templates), len(batches._kernels)))
    assert len(set(plans)) == 1


@LIBRARIES
def test_a_batch_of_padded_items(xp):
    def collate(clips):
        pad = (
            (lambda x, n: np.pad(x, ((0, n), (0, 0))))
            if xp is np
            else (lambda x, n: torch.nn.functional.pad(x, (0, 0, 0, n)))
        )
        batch = xp.stack([pad(clip * 2 - 1, 70 - len(clip)) for clip in clips])
        return xp.concatenate(
            [batch.swapaxes(1, 2) + 0.5, xp.ones((9, 1, 70), dtype=xp.float32)], 1
        )

    clips = [
        xp.asarray(RANDOM.random((n, 8), np.float32)) for n in (70, 1, 33, 64, 69, 5, 5, 40, 2)
    ]
    assert_one_pass(collate, clips)


@pytest.mark.parametrize(
    ("xp", "pick"),
    [
        (np, lambda x, i: x[i]),
        (np, lambda x, i: np.take(x, i, 1)),
        (np, lambda x, i: np.take_along_axis(x, i, 1)),
        (torch, lambda x, i: x[:, i]),
        (torch, lambda x, i: x.index_select(1, i[0])),
        (torch, lambda x, i: torch.gather(x, 0, i[:5])),
        (torch, lambda x, i: torch.take_along_dim(x, i, 1)),
        (torch, lambda x, i: torch.embedding(x, i)),
    ],
)
def test_picks(xp, pick):
    def f(x, i):
        try:
            return cast(pick(x.T * 2, i), "float16")
        except (IndexError, RuntimeError) as error:
            return xp.asarray([ord(letter) for letter in str(error)])

    x, indices = xp.asarray(RANDOM.random((50, 50), np.float32)), RANDOM.integers(0, 50, (50, 9))
    assert_one_pass(f, x, xp.asarray(indices))
    for bad in (50, -1, -51):
        indices[0, 3] = bad
        arguments = x, xp.asarray(indices)
        assert outcome(rs.fuse(f, views=True), arguments) == outcome(f, arguments)


@pytest.mark.parametrize(
    "f",
    [
        lambda x: (1 / x).T,
        lambda x: (1 / x)[1:],  # which leaves out the zero
        lambda x: [1 / x, x.T][1],
        lambda x: (x + 1e5).astype(np.float16)[::2] * 0,
    ],
)
def test_numpy_warns_as_it_would(f):
    x = np.arange(600, dtype=np.float32).reshape(20, 30)
    expected = outcome(f, [x])
    assert expected["warnings"]
    assert outcome(rs.fuse(f, views=True), [x]) == expected

    def guarded(x):
        try:
            return f(x)
        except (FloatingPointError, RuntimeWarning) as error:
            return type(error)

    with np.errstate(all="raise"):
        assert rs.fuse(guarded)(x) is FloatingPointError
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert rs.fuse(guarded)(x) is RuntimeWarning
        assert len(rs.fuse(partial(normalise, np)).plan(IMAGES).stages) == 1  # it cannot warn


def test_gradients_are_torchs():
    def f(x):
        return (x.T.flip(0) * x.T / 3).clamp(max=0.2).half()

    x = torch.rand(6, 5, requires_grad=True)
    (got,), (expected,) = (torch.autograd.grad(g(x).sum(), x) for g in (rs.fuse(f), f))
    assert torch.equal(got, expected)


EXPRESSION = (
    "np.pad(np.clip((x[:, ::-1].astype('float32') / 255 - m) * 3, -1, 1), 1).transpose(0, 3, 1, 2)"
)


def expected_of_expression():
    return eval(EXPRESSION, {"np": np, "x": IMAGES, "m": MEAN})


@pytest.mark.parametrize("wrap", [np.asarray, lambda x: da.from_array(x, chunks=17)])
def test_expressions(wrap):
    got = np.asarray(rs.evaluate(EXPRESSION, {"x": wrap(IMAGES), "m": MEAN}))
    assert got.dtype == np.float32
    assert got.tobytes() == expected_of_expression().tobytes()


def test_expressions_follow_their_library():
    x = torch.from_numpy(IMAGES)
    got = rs.evaluate(
        "abs(x[i].permute(0, 3, 1, 2) / 255 - 0.5).clamp(max=0.3)", {"x": x, "i": [8, 1, 1, 5]}
    )
    assert torch.equal(got, abs(x[[8, 1, 1, 5]].permute(0, 3, 1, 2) / 255 - 0.5).clamp(max=0.3))
    assert rs.evaluate("x.T * 1j", {"x": np.ones((1, 2))}).tolist() == [[1j], [1j]]
    with pytest.warns(RuntimeWarning, match="divide by zero"):
        assert rs.evaluate("1 / x.T", {"x": np.array([[0.0, 2]])}).tolist() == [[np.inf], [0.5]]
    with pytest.raises(ValueError, match="torch's, but its arithmetic would follow numpy's"):
        rs.evaluate("torch.flip(x, [0]) / 255", {"x": IMAGES})


def test_dask():
    def f(x):
        return np.moveaxis(np.maximum(normalise(np, x[:, 2:]), 0.1), 3, 1)

    x = da.from_array(IMAGES, chunks=(4, 20, 70, 3))
    (stage,) = rs.fuse(f).plan(x).stages
    assert stage.dtype == np.float32
    assert rs.fuse(f)(x).compute().tobytes() == f(IMAGES).tobytes()


def test_files(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", IMAGES)
    np.save("m.npy", MEAN.astype(">f4"))
    assert main(["run", EXPRESSION, "x=x.npy", "m=m.npy", "-o", "y.npy"]) == 0
    assert np.load("y.npy").tobytes() == expected_of_expression().tobytes()

    zarr.create_array("x.zarr", data=IMAGES, attributes={"scale_factor": 2})
    for words, reason in [
        (["(x * 2.0).astype('uint8')", "x=x.npy"], "uint8 cannot hold"),
        (["x.astype('float32') * 1e38", "x=x.npy"], "overflow"),
        (["x[0, 0].transpose(0, 1) * 2", "x=x.npy"], "say whose"),
        (["x + 1", "x=x.zarr"], "scale_factor of x would be wrong"),
    ]:
        assert main(["run", *words, "-o", "z.zarr"]) != 0
        assert reason in capsys.readouterr().err


def test_concat_buffer():
    def transform(image):
        return 1 / normalise(np, image).transpose(2, 0, 1)[None]

    buffer = rs.ConcatBuffer(2, (1, 3, 40, 70), np.float32, transform=transform)
    buffer.put(1, IMAGES[1])
    buffer.put(0, IMAGES[0])
    assert buffer.result().tobytes() == np.concatenate(list(map(transform, IMAGES[:2]))).tobytes()

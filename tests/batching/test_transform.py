"""ConcatBuffer's transform."""

import functools
import multiprocessing
import pickle
import random
import tracemalloc
import weakref
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest
from batching import producers
from batching.producers import to_chw
from numpy.testing import assert_array_equal
from systems import START_METHODS, shared_memory

import restride as rs

IMAGES = np.random.default_rng(0).integers(0, 256, (4, 6, 8, 3), np.uint8)
NCHW = IMAGES.transpose(0, 3, 1, 2)


def augment(image):
    return np.pad(to_chw(image[:, ::-1]), [(0, 0), (0, 0), (1, 2), (3, 0)], "reflect")


def assemble(transform, parts, like, **options):
    shape = (1, *like.shape[1:])
    with rs.ConcatBuffer(len(parts), shape, like.dtype, transform=transform, **options) as buffer:
        for i, x in enumerate(parts):
            buffer.put(i, x)
        return buffer.result(0)


@pytest.mark.parametrize("shared", [False, pytest.param(True, marks=shared_memory)])
@pytest.mark.parametrize(
    "transform",
    [
        to_chw,
        augment,
        lambda x: to_chw(x).astype(np.float32),
        lambda x: to_chw(x.astype(np.float32)),
        lambda x: np.take(x, [2, 0], axis=2)[None],
        lambda x: np.concatenate([IMAGES[0], x])[None],
        lambda x: x[None, :0],
        lambda x: to_chw(x) + 1,
    ],
)
def test_it_agrees_with_numpy(transform, shared):
    expected = np.concatenate([transform(x) for x in IMAGES])
    for form in (transform, rs.fuse(transform)):
        assert_array_equal(assemble(form, IMAGES, expected, shared=shared), expected, strict=True)


def test_parts_may_differ_before_it():
    parts = [IMAGES[0], IMAGES[1, 1:, ::2], np.asfortranarray(IMAGES[2])]
    expected = np.concatenate([to_chw(x[:3, :3]) for x in parts])
    assert_array_equal(assemble(lambda x: to_chw(x[:3, :3]), parts, expected), expected)


def test_it_makes_no_intermediate_and_keeps_no_part(only_filled_memory_counts):
    x = np.ones((500, 500, 3), np.uint8)
    buffer = rs.ConcatBuffer(2, augment(x).shape, np.uint8, transform=augment)
    buffer.put(0, x)
    tracemalloc.start()
    try:
        buffer.put(1, x)
        assert tracemalloc.get_traced_memory()[1] < x.nbytes / 10
    finally:
        tracemalloc.stop()
    alive = weakref.ref(x)
    del x
    assert alive() is None


def test_refusals_spoil_nothing():
    buffer = rs.ConcatBuffer(1, (1, 3, 6, 8), np.uint8, transform=to_chw)
    for x, kind, words in [
        (IMAGES[0, 1:], ValueError, r"shape \(1, 3, 5, 8\) after transform"),
        (IMAGES[0].astype("f4"), TypeError, "dtype float32 after transform"),
        (IMAGES[0, 0], ValueError, "ax"),
        ("cat.png", TypeError, "expected an array"),
    ]:
        with pytest.raises(kind, match=words):
            buffer.put(0, x)
    buffer.put(0, IMAGES[0])
    assert_array_equal(buffer.result(0), NCHW[:1])


@pytest.mark.parametrize("transform", ["flip", lambda x: (x, x)])
def test_it_must_be_a_function_that_gives_one_array(transform):
    with pytest.raises(TypeError) as caught:
        assemble(transform, IMAGES, NCHW)
    assert isinstance(caught.value, rs.Error)


def test_a_changed_variable_is_seen():
    def transform(x):
        return to_chw(x[::step])

    for step in (1, -1):
        assert_array_equal(assemble(transform, IMAGES, NCHW), NCHW[:, :, ::step])


def test_a_random_transform_draws_once_for_each_part():
    def transform(x):
        return to_chw(np.roll(x, random.randrange(8), 1))

    random.seed(0)
    expected = np.concatenate([transform(x) for x in IMAGES])
    random.seed(0)
    assert_array_equal(assemble(transform, IMAGES, expected), expected)


def test_tensors_are_traced_as_tensors():
    torch = pytest.importorskip("torch")
    images = torch.from_numpy(IMAGES)
    for transform in (lambda x: x.transpose(0, 2)[None], lambda x: x.flip(0).bfloat16()[None]):
        expected = torch.cat([transform(x) for x in images])
        assert torch.equal(assemble(transform, images, expected), expected)


@shared_memory
@pytest.mark.filterwarnings("ignore:.*fork.*")
@pytest.mark.parametrize("method", START_METHODS)
def test_it_travels_to_workers(method):
    flip = functools.partial(np.flip, axis=2)
    cases = [(to_chw, IMAGES), (rs.fuse(to_chw), IMAGES), (flip, NCHW[:, None, :, ::-1])]
    with ProcessPoolExecutor(2, multiprocessing.get_context(method)) as pool:
        for transform, parts in cases:
            with rs.ConcatBuffer(4, (1, 3, 6, 8), "u1", transform=transform, shared=True) as buffer:
                list(pool.map(producers.put_array, [buffer] * 4, range(4), parts))
                assert_array_equal(buffer.result(0), NCHW)


@shared_memory
def test_a_lambda_cannot_travel():
    buffer = rs.ConcatBuffer(1, (1,), "u1", transform=lambda x: x, shared=True)
    with buffer, pytest.raises(TypeError, match="top level of a module"):
        pickle.dumps(buffer)

"""ConcatBuffer with threads. What does not depend on the memory runs on both kinds."""

import functools
import random
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from batching import producers
from batching.producers import SHAPE, batch, part
from numpy.testing import assert_array_equal
from systems import shared_memory

import restride as rs


@pytest.fixture(params=[False, pytest.param(True, marks=shared_memory)], ids=["private", "shared"])
def make(request):
    return functools.partial(rs.ConcatBuffer, shared=request.param)


@pytest.fixture
def pool():
    with ThreadPoolExecutor(4) as pool:
        yield pool


def refused(kind, match, call, *args):
    with pytest.raises(kind, match=match) as caught:
        call(*args)
    assert isinstance(caught.value, rs.Error)


@pytest.mark.parametrize("shape", [(1,), SHAPE, (1, 0, 3), (1, 3, 111, 333)])
def test_threads_fill_it_in_any_order(make, pool, shape):
    with make(40, shape, np.float32) as buffer:
        waiters = [pool.submit(buffer.result, 30) for _ in range(2)]
        ways = [producers.put, producers.write_in_place]
        for i in random.Random(0).sample(range(40), 40):
            pool.submit(ways[i % 2], buffer, i)
        result = buffer.result(30)
        assert all(waiter.result() is result for waiter in waiters)
    assert_array_equal(result, batch(40, shape), strict=True)
    assert result.flags.c_contiguous and result.flags.writeable


@pytest.mark.parametrize("dtype", ["?", "u1", ">i2", "c16", "M8[s]", "U3", "i1,f8"])
def test_strided_parts_of_any_dtype(make, dtype):
    parts = np.arange(72).astype(dtype).reshape(3, 1, 4, 6).transpose(0, 1, 3, 2)[..., ::-2]
    buffer = make(3, (1, 6, 2), dtype)
    for i, x in enumerate(parts):
        buffer.put(np.int64(i), x)
    assert_array_equal(buffer.result(0), parts[:, 0], strict=True)


def test_no_slots_is_an_empty_batch(make):
    assert make(0, SHAPE, "f4").result(0).shape == (0, *SHAPE[1:])


def test_put_copies_at_once_and_keeps_no_reference(make):
    buffer, x = make(1, SHAPE, "f4"), part(0).copy()
    buffer.put(0, x)
    x[...] = -1
    alive = weakref.ref(x)
    del x
    assert alive() is None
    assert_array_equal(buffer.result(0), part(0))


def test_a_slot_is_the_results_own_memory_and_is_read_only_afterwards(make):
    buffer = make(1, SHAPE, "f4")
    with buffer.slot(0) as slot:
        slot[...] = 1
    buffer.result(0)[...] = 2
    assert (slot == 2).all()
    with pytest.raises(ValueError, match="read-only"):
        slot[...] = 3


def test_refusals_stay_with_their_producer(make, pool):
    def put(i, x):
        pool.submit(buffer.put, i, x).result()

    buffer = make(2, SHAPE, "f4")
    put(0, part(0))
    refused(ValueError, r"part 1 has shape \(3, 5, 7\), not \(1, 3, 5, 7\)", put, 1, part(9)[0])
    refused(ValueError, "shape", put, 1, np.ones((1, 1, 1, 1), "f4"))
    refused(TypeError, "dtype float64, not float32", put, 1, part(9).astype("f8"))
    refused(TypeError, "list", put, 1, part(9).tolist())
    refused(TypeError, "mask", put, 1, np.ma.array(part(9), mask=True))
    refused(TypeError, "integers", put, 1.0, part(9))
    for i in (-1, 2):
        refused(IndexError, f"slot {i} is out of range", put, i, part(9))
        refused(IndexError, "out of range", producers.write_in_place, buffer, i)
        refused(IndexError, "out of range", buffer.fail, i, KeyError())
    refused(ValueError, "slot 0 is already filled", put, 0, part(9))
    refused(ValueError, "slot 0 is already filled", producers.write_in_place, buffer, 0)
    refused(ValueError, "slot 0 is already filled", buffer.fail, 0, KeyError())
    refused(TypeError, "exception", buffer.fail, 1, "oops")
    with buffer.slot(1) as slot:
        slot[...] = part(1)
        refused(ValueError, "slot 1 is already being written", put, 1, part(9))
    assert_array_equal(buffer.result(0), batch(2))


def test_of_racing_puts_exactly_one_wins(make, pool):
    buffer = make(100, (1, 8192), "f4")
    wins = list(pool.map(producers.try_every_slot, [buffer] * 4, range(4)))
    assert sorted(i for won in wins for i in won) == list(range(100))
    for value, won in enumerate(wins):
        assert (buffer.result(0)[won] == value).all()


def test_fail_wakes_the_consumer_and_the_first_failure_stands(make):
    buffer, error = make(3, SHAPE, "f4"), OSError("bad sector")
    timer = threading.Timer(0.05, buffer.fail, (1, error))
    timer.start()
    for _ in range(2):
        with pytest.raises(OSError) as caught:
            buffer.result(30)
        assert caught.value is error
        assert error.__notes__ == ["This is the failure of slot 1 of a ConcatBuffer."]
        timer.join()
        buffer.fail(2, KeyError())
    refused(ValueError, "slot 1 has failed", buffer.put, 1, part(1))


def test_an_exception_in_a_slot_reaches_both_sides(make, pool):
    buffer = make(3, SHAPE, "f4")
    producer = pool.submit(producers.raise_in_slot, buffer, 2)
    with pytest.raises(KeyError, match="no such image") as caught:
        buffer.result(30)
    assert producer.exception() is caught.value


def test_failing_a_slot_in_mid_write_stands(make):
    buffer = make(1, SHAPE, "f4")
    with buffer.slot(0):
        buffer.fail(0, KeyError("too slow"))
    with pytest.raises(KeyError, match="too slow"):
        buffer.result(0)


def test_a_producers_exit_does_not_end_the_consumer(make):
    buffer = make(1, SHAPE, "f4")
    with pytest.raises(SystemExit), buffer.slot(0):
        sys.exit(0)
    refused(RuntimeError, "slot 0 failed with SystemExit", buffer.result, 0)


def test_a_timeout_names_the_missing_slots_and_spoils_nothing(make):
    buffer = make(30, SHAPE, "f4")
    for i in (0, 3, 5):
        producers.put(buffer, i)
    with buffer.slot(4) as slot:
        slot[...] = part(4)
        words = r"slots 1, 2, 4, 6-29 \(being written: slot 4\)"
        refused(TimeoutError, words, buffer.result, 0.01)
    for i in (1, 2, *range(6, 30)):
        producers.put(buffer, i)
    assert_array_equal(buffer.result(float("inf")), batch(30))


def test_close_wakes_waiters_and_refuses_latecomers(make, pool):
    buffer = make(2, SHAPE, "f4")
    waiter = pool.submit(buffer.result, 30)
    with buffer.slot(0) as slot:
        buffer.close()
        slot[...] = 1  # its memory is still there
    refused(ValueError, "closed", waiter.result)
    refused(ValueError, "closed", buffer.put, 1, part(1))
    refused(ValueError, "closed", buffer.fail, 1, KeyError())
    buffer.close()


@pytest.mark.parametrize(
    ("count", "shape", "dtype", "kind", "words"),
    [
        (-1, (1,), "f4", ValueError, "count"),
        (2.0, (1,), "f4", TypeError, "count"),
        (2, (3, 4), "f4", ValueError, "first axis of length 1"),
        (2, (), "f4", ValueError, "first axis of length 1"),
        (2, (1, -1), "f4", ValueError, "shape"),
        (2**40, (1, 2**40), "f4", ValueError, "exceed"),
        (2, (1,), object, TypeError, "references"),
        (2, (1,), None, TypeError, "dtype"),
        (2, (1,), "float33", TypeError, "dtype"),
        (2, (1,), str, ValueError, "known size"),
    ],
)
def test_bad_arguments(make, count, shape, dtype, kind, words):
    refused(kind, f"ConcatBuffer: .*{words}", make, count, shape, dtype)


def test_bad_timeouts(make):
    refused(TypeError, "timeout", make(1, SHAPE, "f4").result, "1")
    refused(ValueError, "timeout", make(1, SHAPE, "f4").result, float("nan"))


@pytest.mark.parametrize("name", ["float32", "bfloat16", "bool"])
def test_a_torch_dtype_gives_tensors(make, name):
    torch = pytest.importorskip("torch")
    expected = torch.arange(24).reshape(2, 4, 3).to(getattr(torch, name)).mT
    buffer = make(2, expected[:1].shape, expected.dtype)
    buffer.put(0, expected[:1])
    with buffer.slot(1) as slot:
        slot.copy_(expected[1:])
    assert buffer.dtype is buffer.result(0).dtype is expected.dtype
    assert torch.equal(buffer.result(0), expected)


def test_parts_may_come_from_any_library_but_lose_no_gradient():
    torch, jnp = pytest.importorskip("torch"), pytest.importorskip("jax.numpy")
    buffer = rs.ConcatBuffer(2, SHAPE, np.float32)
    refused(TypeError, "gradient", buffer.put, 0, torch.ones(SHAPE, requires_grad=True))
    buffer.put(0, torch.from_numpy(part(0)))
    buffer.put(1, jnp.asarray(part(1)))
    assert_array_equal(buffer.result(0), batch(2), strict=True)

"""parallel_concat with futures, and parallel_concat_async."""

import asyncio
import inspect
import multiprocessing
import subprocess
import sys
import threading
import weakref
from concurrent.futures import CancelledError, Future, ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from batching.producers import batch, part
from numpy.testing import assert_array_equal

import restride as rs


def done(x):
    future = Future()
    (future.set_exception if isinstance(x, Exception) else future.set_result)(x)
    return future


async def later(x, seconds=0):
    await asyncio.sleep(seconds)
    if isinstance(x, Exception):
        raise x
    return x


@pytest.fixture(params=["futures", "coroutines"])
def join(request):
    """Joins values that each come through a future or a coroutine."""
    if request.param == "futures":
        return lambda xs, **kwargs: rs.parallel_concat(map(done, xs), **kwargs)
    return lambda xs, **kwargs: asyncio.run(rs.parallel_concat_async(map(later, xs), **kwargs))


def test_arrays_alone_go_to_the_operator():
    assert_array_equal(rs.parallel_concat(part(i) for i in range(3)), batch(3), strict=True)
    assert list(inspect.signature(rs.parallel_concat).parameters) == ["xs", "out"]
    for xs in (batch(3), 5, done(part(0))):
        with pytest.raises(TypeError, match="sequence"):
            rs.parallel_concat(xs)


def test_importing_loads_no_concurrency_library():
    code = "import sys; old = {*sys.modules}; import restride; restride.ConcatBuffer; "
    code += "print(*{*sys.modules} - old)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"asyncio", "multiprocessing", "concurrent.futures"} & set(loaded)


def test_threads_processes_and_arrays_mix():
    spawn = multiprocessing.get_context("spawn")
    with ThreadPoolExecutor(2) as threads, ProcessPoolExecutor(1, spawn) as processes:
        ways = [processes.submit, threads.submit, lambda f, i: f(i)]
        xs = [ways[i % 3](part, i) for i in range(12)]
        assert_array_equal(rs.parallel_concat(xs), batch(12), strict=True)


def test_each_part_is_let_go_before_the_next_exists():
    futures, released = [Future() for _ in range(4)], []

    def produce(futures):
        while futures:  # last first, so that waiting in order would hold them all
            x, gone = part(len(futures) - 1).copy(), threading.Event()
            weakref.finalize(x, gone.set)
            futures.pop().set_result(x)
            del x
            released.append(gone.wait(5))

    producer = threading.Thread(target=produce, args=(futures.copy(),))
    producer.start()
    result = rs.parallel_concat(futures.pop(0) for _ in range(4))
    producer.join()
    assert released == [True] * 4
    assert_array_equal(result, batch(4))


def test_a_failure_does_not_wait_for_earlier_futures():
    never, failing, error = Future(), Future(), KeyError("no such image")
    threading.Timer(0.02, failing.set_exception, [error]).start()
    with pytest.raises(KeyError) as caught:
        rs.parallel_concat([never, failing])
    assert caught.value is error and not never.cancelled()


def test_a_cancelled_future_is_a_failure():
    cancelled = Future()
    cancelled.cancel()
    with pytest.raises(CancelledError):
        rs.parallel_concat([Future(), cancelled])


@pytest.mark.parametrize(
    ("bad", "kind", "words"),
    [
        (part(1)[:, :2], ValueError, r"xs\[1\] has shape \(1, 2, 5, 7\) and xs\[0\]"),
        (batch(2), ValueError, "first axis of length 1"),
        (part(1).astype("f8"), TypeError, r"xs\[1\] has dtype float64"),
        (None, TypeError, r"xs\[1\]: expected an array, not NoneType"),
        (KeyError("no such image"), KeyError, "no such image"),
    ],
)
def test_a_bad_part_leaves_out_untouched(join, bad, kind, words):
    out = np.full_like(batch(2), -1)
    with pytest.raises(kind, match=words):
        join([part(0), bad], out=out)
    assert (out == -1).all()


def test_out_may_hold_the_parts(join):
    out = batch(2)
    assert join([out[1:], out[:1]], out=out) is out
    assert_array_equal(out, batch(2)[::-1])


def test_no_parts_and_object_parts_are_refused(join):
    with pytest.raises(ValueError, match="empty"):
        join([])
    with pytest.raises(TypeError, match="references"):
        join([np.array([None])])


def test_large_parts(join):
    shape = (1, 3, 512, 512)
    assert_array_equal(join([part(i, shape) for i in range(3)]), batch(3, shape))


def test_tensors_stay_tensors_and_keep_their_gradients(join):
    torch = pytest.importorskip("torch")
    a, b = torch.tensor([[1.0, 2.0]]), torch.tensor([[3.0, 4.0]])
    assert torch.equal(join([a, b]), torch.cat([a, b]))
    result = join([a, b.requires_grad_()])
    assert torch.equal(result, torch.cat([a, b]))
    result.backward(torch.tensor([[5.0, 6.0], [7.0, 8.0]]))
    assert b.grad.tolist() == [[7.0, 8.0]]
    with pytest.raises(TypeError, match="numpy"):
        join([a, a.numpy()])


def test_every_kind_of_awaitable():
    class Custom:
        def __await__(self):
            return later(part(3)).__await__()

    async def main():
        twice = later(part(0), 0.02)
        task = asyncio.create_task(later(part(1)))
        return await rs.parallel_concat_async(
            [twice, task, done(part(2)), Custom(), part(4), twice]
        )

    assert_array_equal(asyncio.run(main()), batch(5)[[0, 1, 2, 3, 4, 0]])


def test_async_lets_go_of_each_part():
    async def main():
        gone = asyncio.Event()

        async def first():
            await asyncio.wait_for(gone.wait(), 5)
            return part(0)

        async def second():
            x = part(1).copy()
            weakref.finalize(x, gone.set)
            return x

        return await rs.parallel_concat_async([first(), second()])

    assert_array_equal(asyncio.run(main()), batch(2))


def test_a_failure_ends_the_calls_own_coroutines_and_no_others():
    async def main():
        mine = asyncio.create_task(later(part(0), 60))
        with pytest.raises(KeyError):
            await rs.parallel_concat_async([mine, later(part(1), 60), later(KeyError())])
        assert asyncio.all_tasks() == {mine, asyncio.current_task()}
        assert not mine.cancelling()

    asyncio.run(main())


def test_cancelling_the_call_cancels_everything():
    async def main():
        mine = asyncio.create_task(later(part(0), 60))
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(rs.parallel_concat_async([mine, later(part(1), 60)]), 0.02)
        await asyncio.wait([mine], timeout=5)
        assert mine.cancelled() and asyncio.all_tasks() == {asyncio.current_task()}

    asyncio.run(main())


def test_a_set_of_futures_is_refused_for_having_no_order():
    future = Future()
    future.set_result(np.ones((1, 2)))
    with pytest.raises(TypeError, match="no order"):
        rs.parallel_concat({future})
    with pytest.raises(TypeError, match="no order"):
        asyncio.run(rs.parallel_concat_async({future}))

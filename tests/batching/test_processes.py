"""ConcatBuffer(shared=True) with real processes."""

import ctypes
import multiprocessing
import os
import pickle
import random
import signal
import subprocess
import sys
import textwrap
import time
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from batching import producers
from batching.producers import SHAPE, batch, part
from numpy.testing import assert_array_equal
from systems import START_METHODS, WINDOWS, linux, posix, shared_memory, windows

import restride as rs

pytestmark = [
    shared_memory,
    # Other tests leave threads and JAX in this process; the children here use neither.
    pytest.mark.filterwarnings("ignore:.*fork.*"),
]
QUICKEST = multiprocessing.get_context(START_METHODS[0])


@pytest.fixture(scope="module", params=START_METHODS)
def context(request):
    return multiprocessing.get_context(request.param)


@pytest.fixture(scope="module")
def pool(context):
    with ProcessPoolExecutor(2, context) as pool:
        yield pool


def shared(count, shape=SHAPE, **options):
    return rs.ConcatBuffer(count, shape, np.float32, shared=True, **options)


def segments(pid="self"):
    """The nameless files in /dev/shm that a process holds open or mapped."""
    names = Path(f"/proc/{pid}/maps").read_text().split()
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(OSError):
            names += os.readlink(link).split()
    return {name for name in names if name.startswith("/dev/shm/#")}


def run(code, *prefix):
    command = [*prefix, sys.executable, "-W", "error", "-c", textwrap.dedent(code)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


@pytest.mark.parametrize("shape", [SHAPE, (1, 3, 333, 111)])
def test_workers_write_their_parts_directly(pool, shape):
    with shared(24, shape) as buffer:
        assert len(pickle.dumps(buffer)) < 1000
        for i in reversed(range(24)):
            pool.submit([producers.put, producers.write_in_place][i % 2], buffer, i)
        result = buffer.result(60)
    assert_array_equal(result, batch(24, shape), strict=True)


def test_a_process_may_be_given_the_buffer_as_it_starts(context):
    with shared(1) as buffer:
        worker = context.Process(target=producers.put, args=(buffer, 0))
        worker.start()
        assert_array_equal(buffer.result(60), part(0))
        worker.join()


def test_a_worker_may_be_the_consumer(pool):
    with shared(1) as buffer:
        consumer = pool.submit(producers.read_result, buffer)
        producers.put(buffer, 0)
        assert_array_equal(consumer.result(), part(0))


def test_refusals_stay_with_their_worker(pool):
    with shared(2) as buffer:
        producers.put(buffer, 0)
        for i, x, kind in [
            (1, part(9)[0], ValueError),
            (1, part(9).astype("f8"), TypeError),
            (2, part(9), IndexError),
            (0, part(9), ValueError),
        ]:
            error = pool.submit(producers.put_array, buffer, i, x).exception()
            assert isinstance(error, kind) and isinstance(error, rs.Error)
        with buffer.slot(1) as slot:
            slot[...] = part(1)
            assert "being written" in str(pool.submit(producers.put, buffer, 1).exception())
        assert_array_equal(buffer.result(0), batch(2))


def test_of_racing_workers_exactly_one_wins(pool):
    with shared(300) as buffer:
        wins = list(pool.map(producers.try_every_slot, [buffer] * 2, range(2)))
        assert sorted(wins[0] + wins[1]) == list(range(300))
        for value, won in enumerate(wins):
            assert (buffer.result(0)[won] == value).all()


def test_an_exception_in_a_slot_arrives_with_its_traceback(pool):
    with shared(2) as buffer:
        producer = pool.submit(producers.raise_in_slot, buffer, 1)
        with pytest.raises(KeyError, match="no such image") as caught:
            buffer.result(60)
        assert "raise_in_slot" in str(caught.value.__cause__)
        assert isinstance(producer.exception(), KeyError)


@pytest.mark.parametrize("kind", ["plain", "unloadable", "unpicklable", "huge"])
def test_any_failure_reaches_the_consumer(pool, kind):
    with shared(2) as buffer:
        producer = pool.submit(producers.fail, buffer, 0, kind)
        with pytest.raises(OSError if kind == "plain" else rs.Error, match="bad sector"):
            buffer.result(60)
        producer.result()


@pytest.mark.parametrize("leave_child", [False] if WINDOWS else [False, True])
def test_a_worker_killed_in_mid_write_fails_the_batch(context, leave_child):
    receiver, sender = context.Pipe(duplex=False)
    with shared(2) as buffer, receiver, sender:
        producers.put(buffer, 0)
        args = (buffer, 1, sender, leave_child)
        worker = context.Process(target=producers.hang_in_slot, args=args)
        worker.start()
        assert receiver.poll(60)
        child = receiver.recv()
        try:
            with pytest.raises(TimeoutError, match="being written: slot 1"):
                buffer.result(0.1)
            worker.kill()
            with pytest.raises(RuntimeError, match="writing slot 1 died"):
                buffer.result(30)
        finally:
            worker.kill()
            if child:
                os.kill(child, signal.SIGKILL)
            worker.join()
        with pytest.raises(ValueError, match="slot 1 has failed"):
            producers.put(buffer, 1)


@posix("fork")
def test_a_kill_at_any_moment_gives_a_whole_result_or_says_who_died():
    def fill(buffer):
        for i in range(buffer.count):
            with suppress(ValueError):
                producers.put(buffer, i)

    rng = random.Random(0)
    for size in [200_000, 400_000] * 10:
        with shared(6, (1, size)) as buffer:
            workers = [QUICKEST.Process(target=fill, args=(buffer,)) for _ in range(2)]
            for worker in workers:
                worker.start()
            time.sleep(rng.random() / 100)
            workers[0].kill()
            for worker in workers:
                worker.join()
            try:
                result = buffer.result(0)
            except RuntimeError as error:
                assert "died" in str(error)
            else:
                assert_array_equal(result, batch(6, (1, size)))


def test_a_pool_that_breaks_in_mid_write():
    with shared(2) as buffer, ProcessPoolExecutor(1, QUICKEST) as pool:
        producer = pool.submit(producers.die_in_slot, buffer, 0)
        with pytest.raises(rs.Error, match="slot 0 died"):
            buffer.result(30)
        assert isinstance(producer.exception(), BrokenProcessPool)


def test_a_stale_handle_is_refused_and_touches_no_newer_buffer(pool):
    with shared(1) as buffer:
        stale = pickle.loads(pickle.dumps(buffer))
    with shared(1) as newer:
        error = pool.submit(producers.put, stale, 0).exception()
        assert isinstance(error, rs.Error) and "closed" in str(error)
        with pytest.raises(TimeoutError):
            newer.result(0)


def test_closing_a_handle_leaves_the_buffer_open():
    with shared(1) as buffer:
        with pickle.loads(pickle.dumps(buffer)) as handle:
            producers.put(handle, 0)
        assert_array_equal(buffer.result(0), part(0))


def test_a_private_buffer_refuses_other_processes():
    buffer = rs.ConcatBuffer(1, SHAPE, np.float32)
    with pytest.raises(TypeError, match="shared=True"):
        pickle.dumps(buffer)
    if WINDOWS:
        return

    def child():
        with pytest.raises(rs.Error, match="shared=True"):
            producers.put(buffer, 0)

    worker = QUICKEST.Process(target=child)
    worker.start()
    worker.join()
    assert worker.exitcode == 0


@pytest.mark.parametrize("closes", [True, False])
@linux("/proc")
def test_the_segment_goes_with_its_last_user_though_the_pool_lives(context, closes):
    before = segments()
    buffer = shared(1)
    (name,) = segments() - before
    with ProcessPoolExecutor(1, context) as pool:
        pool.submit(producers.put, buffer, 0).result()
        assert name not in segments(pool.submit(os.getpid).result())
    result = buffer.result(0)
    if closes:
        buffer.close()
    else:
        del buffer
    assert_array_equal(result, part(0))
    assert name in segments()
    del result
    assert name not in segments()


@linux("/proc")
def test_results_hold_no_descriptors():
    before, results = len(os.listdir("/proc/self/fd")), []
    for _ in range(20):
        with shared(1) as buffer:
            producers.put(buffer, 0)
            results.append(buffer.result(0))
    assert len(os.listdir("/proc/self/fd")) <= before


@windows
def test_results_hold_no_handles_and_the_memory_goes_with_them():
    def is_mapped(address):
        info = (ctypes.c_uint32 * 12)()  # MEMORY_BASIC_INFORMATION
        assert ctypes.windll.kernel32.VirtualQuery(ctypes.c_void_p(address), info, 48)
        return info[10] == 0x40000  # MEM_MAPPED

    with shared(1) as buffer:
        producers.put(buffer, 0)
        result, name = buffer.result(0), buffer._slots._address.name
    for ending in ("-bell", "-creator"):
        assert not ctypes.windll.kernel32.OpenEventW(0x100000, False, name + ending)
    assert not ctypes.windll.kernel32.OpenFileMappingW(2, False, name)
    assert_array_equal(result, part(0))
    assert is_mapped(address := result.ctypes.data)
    del result
    assert not is_mapped(address)


def test_more_than_there_is_is_an_error():
    with pytest.raises(MemoryError, match="bytes of shared memory") as caught:
        shared(2**20, (1, 2**28))
    assert isinstance(caught.value, rs.Error) and isinstance(caught.value, OSError)


@pytest.fixture
def small_shm():
    """A command prefix that gives a process 8 MiB of /dev/shm of its own."""
    mount = 'mount -t tmpfs -o size=8m tmpfs /dev/shm && exec "$@"'
    prefix = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, "sh"]
    with suppress(OSError):
        if subprocess.run([*prefix, "true"], capture_output=True).returncode == 0:
            return prefix
    pytest.skip("needs a mount namespace")


def test_a_full_dev_shm_is_an_error_and_never_a_sigbus(small_shm):
    code = """
        import numpy as np, restride as rs
        from restride._batching import linux
        first = rs.ConcatBuffer(5, (1, 2**20), "u1", shared=True)
        for _ in range(2):
            try:
                rs.ConcatBuffer(5, (1, 2**20), "u1", shared=True)
            except rs.Error as error:
                print(error)
            linux._check_space = lambda size: None  # as if the space went just after the check
        with open("/dev/shm/rest", "wb", buffering=0) as rest:
            rest.write(bytes(8 << 20))
        for i in range(5):
            first.put(i, np.ones((1, 2**20), "u1"))
        print(first.result(0).sum())
    """
    done = run(code, *small_shm)
    assert (done.returncode, done.stderr) == (0, "")
    checked, raced, total = done.stdout.splitlines()
    assert "--shm-size" in checked and "No space left" in raced and int(total) == 5 << 20


def test_killing_the_creator_leaves_nothing(small_shm):
    code = """
        import os, shutil, restride as rs
        if not (child := os.fork()):
            buffer = rs.ConcatBuffer(5, (1, 2**20), "u1", shared=True)
            print(shutil.disk_usage("/dev/shm").used >> 20, flush=True)
            os.kill(os.getpid(), 9)
        os.waitpid(child, 0)
        print(shutil.disk_usage("/dev/shm").used, os.listdir("/dev/shm"))
    """
    assert run(code, *small_shm).stdout == "5\n0 []\n"

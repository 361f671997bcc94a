"""What worker processes run. It is a module of its own so that spawned workers can import it."""

import os
import time

import numpy as np

SHAPE = (1, 3, 5, 7)


def part(i, shape=SHAPE):
    return (np.arange(np.prod(shape), dtype=np.float32) + 1000 * i).reshape(shape)


def batch(count, shape=SHAPE):
    return np.concatenate([part(i, shape) for i in range(count)])


def put(buffer, i):
    buffer.put(i, part(i, buffer.shape))


def put_array(buffer, i, x):
    buffer.put(i, x)


def write_in_place(buffer, i):
    with buffer.slot(i) as slot:
        slot[...] = part(i, buffer.shape)


def try_every_slot(buffer, value):
    won = []
    for i in range(buffer.count):
        try:
            buffer.put(i, np.full(buffer.shape, value, np.float32))
        except ValueError:
            continue
        won.append(i)
    return won


def raise_in_slot(buffer, i):
    with buffer.slot(i):
        raise KeyError("no such image")


class Unloadable:
    """Pickles, but cannot be loaded again."""

    def __reduce__(self):
        return int, ("not a number",)


def fail(buffer, i, kind):
    errors = {
        "plain": OSError(5, "bad sector"),
        "unloadable": ValueError("bad sector", Unloadable()),
        "unpicklable": ValueError("bad sector", lambda: None),
        "huge": ValueError("bad sector" + "\N{SNOWMAN}" * 1_000_000),
    }
    buffer.fail(i, errors[kind])


def hang_in_slot(buffer, i, halfway, leave_child=False):
    with buffer.slot(i) as slot:
        slot[:, :1] = 1
        child = os.fork() if leave_child else None
        if child != 0:
            halfway.send(child)
        time.sleep(60)
        os._exit(1)


def die_in_slot(buffer, i):
    with buffer.slot(i) as slot:
        slot[:, :1] = 1
        os.kill(os.getpid(), 9)


def read_result(buffer):
    return buffer.result(30)


def to_chw(image):
    return image.transpose(2, 0, 1)[None]

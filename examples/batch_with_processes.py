"""Worker processes decode images straight into an NCHW batch in shared memory.

python examples/batch_with_processes.py [FOLDER]
"""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor, as_completed

import numpy as np
import photos

import restride as rs


def to_nchw(image):  # it is pickled with the buffer, so it cannot be a lambda
    return image.transpose(2, 0, 1)[None]


def load(buffer, i, path):
    buffer.put(i, photos.decode(path))


def load_batch(pool, paths):
    shape = (1, 3, photos.SIZE, photos.SIZE)
    with rs.ConcatBuffer(len(paths), shape, np.uint8, transform=to_nchw, shared=True) as buffer:
        tasks = [pool.submit(load, buffer, i, path) for i, path in enumerate(paths)]
        for task in as_completed(tasks):
            task.result()  # only the pool knows of a worker that died before it began to write
        return buffer.result()


if __name__ == "__main__":
    spawn = multiprocessing.get_context("spawn")
    with photos.paths() as paths, ProcessPoolExecutor(2, spawn) as pool:
        batch = load_batch(pool, paths)
        np.testing.assert_array_equal(batch, [np.moveaxis(photos.decode(p), 2, 0) for p in paths])
    print("assembled", batch.shape, batch.dtype)

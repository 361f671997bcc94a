"""A thread pool decodes images into an NCHW batch.

python examples/batch_with_threads.py [FOLDER]
"""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import photos

import restride as rs


def to_nchw(image):
    return image.transpose(2, 0, 1)[None]


def load(buffer, i, path):
    try:
        buffer.put(i, photos.decode(path))
    except Exception as error:
        buffer.fail(i, error)  # or `result` would wait for this part forever


def load_batch(paths):
    shape = (1, 3, photos.SIZE, photos.SIZE)
    with (
        rs.ConcatBuffer(len(paths), shape, np.uint8, transform=to_nchw) as buffer,
        ThreadPoolExecutor() as pool,
    ):
        for i, path in enumerate(paths):
            pool.submit(load, buffer, i, path)
        return buffer.result()


if __name__ == "__main__":
    with photos.paths() as paths:
        batch = load_batch(paths)
        np.testing.assert_array_equal(batch, [np.moveaxis(photos.decode(p), 2, 0) for p in paths])
    print("assembled", batch.shape, batch.dtype)

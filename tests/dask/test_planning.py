"""Dask's query planning, which is chosen before `dask.array` is imported."""

import os
import subprocess
import sys

PROGRAM = """
import random
import dask.array as da
import numpy as np
import restride as rs
from chains import random_chain, random_shape

def check(y, expected):
    assert type(y) is da.Array and da.array_expr_enabled()
    assert y.dtype == expected.dtype and np.array_equal(y.compute(), expected)
    assert np.array_equal((y + 1).sum().compute(), (expected + 1).sum())

a = np.arange(48).reshape(6, 8)
x = da.from_array(a, (2, 3))
check(rs.flip(x, 0), a[::-1])
check(rs.flip(rs.roll((x + x).rechunk(4)[1:].T, 1, 0)), np.flip(np.roll(2 * a[1:].T, 1, 0)))
check(rs.concat([x, a / 2, x.persist()]), np.concatenate([a, a / 2, a]))
check(rs.take(x, np.arange(200) ** 2 % 7, 1), a[:, np.arange(200) ** 2 % 7])
check(rs.narrow(x, 0, 0, 0), a[:0])
check(rs.copy(x), a)
check(rs.flip(da.core.from_array(a, 2)), np.flip(a))
y = rs.fuse(lambda x: x.T.astype(np.float32), chunks=(3, 5))(x)
assert y.chunks == ((3, 3, 2), (5, 1))
check(y, a.T.astype(np.float32))
for seed in range(20):
    rng = random.Random(seed)
    shape = random_shape(rng, 200)
    chain, a = random_chain(rng, shape, 3, 800), np.arange(np.prod(shape, dtype=int)).reshape(shape)
    check(rs.fuse(chain.ours)(da.from_array(a, 3)), np.asarray(chain.numpy(a)))
"""


def test_queries_go_in_and_come_out():
    env = {"DASK_ARRAY__QUERY_PLANNING": "True", "PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, "-W", "error", "-c", PROGRAM], env=os.environ | env, check=True)

import os

import pytest
from systems import posix

import restride as rs


@posix("named pipes")
def test_a_pipe_is_not_replaced_by_a_file(tmp_path):
    pipe = tmp_path / "figure.svg"
    os.mkfifo(pipe)
    with pytest.raises(OSError, match=r"Not a regular file.*figure\.svg"):
        rs.draw("flip(x)", {"x": (3,)}).save(pipe)
    assert pipe.is_fifo() and [*tmp_path.iterdir()] == [pipe]

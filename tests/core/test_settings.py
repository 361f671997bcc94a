import math

import pytest

from restride._backends.machine import cache_bytes, quota_cores
from restride._backends.settings import stream_bytes_for


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({}, math.inf),
        ({"cpu.max": "max 100000"}, math.inf),
        ({"cpu.max": "150000 100000"}, 1.5),
        ({"a/cpu.max": "200000 100000", "a/b/cpu.max": "400000 100000"}, 2),
        ({"other/cpu.max": "100000 100000"}, math.inf),
        ({"cpu/a/b/cpu.cfs_quota_us": "300000\n", "cpu/a/b/cpu.cfs_period_us": "100000\n"}, 3),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, math.inf),
    ],
)
def test_the_tightest_container_quota_counts(tmp_path, files, cores):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in {**files, "proc/self/cgroup": "0::/a/b\n"}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert quota_cores(tmp_path) == cores


@pytest.mark.parametrize(
    ("sizes", "mebibytes"),
    [
        (["32K", "64K", "512K", "8192K"], 3),
        (["32K", "32K", "512K", "16384K"], 6),
        (["48K", "32K", "2048K", "107520K"], 12),
        (["48K", "32K", "2048K", "307200K"], 3),
        (["64K", "64K", "1024K"], 3),
        (["32K", "32K", "unknown"], 12),
        ([], 12),
    ],
)
def test_streaming_follows_the_last_level_cache(tmp_path, sizes, mebibytes):
    for index, size in enumerate(sizes):
        folder = tmp_path / f"sys/devices/system/cpu/cpu0/cache/index{index}"
        folder.mkdir(parents=True)
        (folder / "size").write_text(f"{size}\n")
    assert stream_bytes_for(cache_bytes(tmp_path)) == mebibytes << 20

import math
import os
import subprocess
import sys

import pytest
from systems import linux

import restride as rs
from restride._backends.cpu.settings import stream_bytes_for
from restride._support.machine import cache_bytes, free_memory, quota_cores


def container(root, limits):
    files = {f"sys/fs/cgroup/{name}": text for name, text in limits.items()}
    files["proc/self/cgroup"] = "0::/a/b\n"
    files["proc/meminfo"] = "MemAvailable:  10 kB\nSwapFree:  1 kB\nHugePages_Total:  0\n"
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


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
    assert quota_cores(container(tmp_path, files)) == cores


@pytest.mark.parametrize(
    ("files", "free"),
    [
        ({}, 11 * 1024),
        ({"memory.max": "max", "memory.current": "5"}, 11 * 1024),
        ({"memory.max": "99999", "memory.current": "5"}, 11 * 1024),
        ({"memory.max": "900", "memory.current": "200"}, 700 + 1024),
        ({"a/memory.max": "900", "a/b/memory.max": "2000", "a/b/memory.swap.max": "0"}, 900),
        ({"other/memory.max": "900"}, 11 * 1024),
        (
            {
                "memory.max": "900",
                "memory.current": "800",
                "memory.swap.max": "0",
                "memory.stat": "file 550\nshmem 500\nactive_file 20\ninactive_file 30\n",
            },
            150,
        ),
        (
            {
                "memory/a/memory.limit_in_bytes": "900",
                "memory/a/memory.usage_in_bytes": "800",
                "memory/a/memory.memsw.limit_in_bytes": "1000",
                "memory/a/memory.memsw.usage_in_bytes": "800",
                "memory/a/memory.stat": "inactive_file 1\ntotal_inactive_file 30\n",
            },
            230,
        ),
    ],
)
def test_the_tightest_memory_limit_counts(tmp_path, files, free):
    assert free_memory(container(tmp_path, files)) == free


@linux("control groups")
def test_shared_memory_is_refused_past_the_containers_limit(tmp_path, monkeypatch):
    root = container(tmp_path, {"memory.max": "2000", "memory.swap.max": "0"})
    monkeypatch.setattr("restride._batching.linux.free_memory", lambda: free_memory(root))
    with pytest.raises(MemoryError, match="container, has 2,000 free"):
        rs.ConcatBuffer(4, (1, 1000), "u1", shared=True)


def threads_under(**variables):
    env = {k: v for k, v in os.environ.items() if k not in ("OMP_NUM_THREADS", "RESTRIDE_THREADS")}
    command = [sys.executable, "-c", "import restride; print(restride.get_threads())"]
    return int(subprocess.check_output(command, env=env | variables))


def test_openmps_thread_count_lowers_the_default():
    assert threads_under(OMP_NUM_THREADS="1") == threads_under(OMP_NUM_THREADS="1,4") == 1
    assert threads_under(OMP_NUM_THREADS="1", RESTRIDE_THREADS="3") == 3
    assert threads_under(OMP_NUM_THREADS="many") == threads_under()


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
@linux("/sys")
def test_streaming_follows_the_last_level_cache(tmp_path, sizes, mebibytes):
    for index, size in enumerate(sizes):
        folder = tmp_path / f"sys/devices/system/cpu/cpu0/cache/index{index}"
        folder.mkdir(parents=True)
        (folder / "size").write_text(f"{size}\n")
    assert stream_bytes_for(cache_bytes(tmp_path)) == mebibytes << 20

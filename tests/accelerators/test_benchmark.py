"""The GPU benchmark's own code, as far as it runs without a GPU."""

import math

import pytest

from bench.workloads import WORKLOADS

pytest.importorskip("triton")
pytest.importorskip("torch")

from bench import gpu


def test_the_small_mode_checks_and_reports(interpreter, capsys):
    assert gpu.main(["--small", "--only", "shifted"]) == 0
    assert interpreter and "| shifted windows |" in capsys.readouterr().out


def test_a_wrong_result_is_not_timed(monkeypatch):
    monkeypatch.setattr(gpu.rs, "fuse", lambda fn, backend: lambda x: fn(x) + 1)
    with pytest.raises(AssertionError, match="restride gave a wrong result"):
        gpu.measure(WORKLOADS[0], small=True)


def test_workloads_are_lengthened_past_the_cache():
    for workload in WORKLOADS:
        inputs = [gpu.torch.empty(s, device="meta") for s in gpu.lengthened(workload, 250 << 20)]
        result = workload.run(gpu.Torch, *inputs)
        itemsize = getattr(gpu.torch, workload.dtype).itemsize
        assert 250 << 20 <= math.prod(result.shape) * itemsize < 400 << 20

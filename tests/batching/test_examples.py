"""Each example runs, and compares its batch with one that is built the plain way."""

import subprocess
import sys
from pathlib import Path

import pytest

pytest.importorskip("PIL")
EXAMPLES = Path(__file__).parents[2] / "examples"


def run(name, *args):
    command = [sys.executable, EXAMPLES / f"{name}.py", *args]
    return subprocess.run(command, capture_output=True, text=True, timeout=300)


@pytest.fixture(params=["batch_with_threads", "batch_with_processes"])
def loader(request):
    if "processes" in request.param and sys.platform == "darwin":
        pytest.skip("needs shared=True")
    return request.param


def test_loading_a_batch(loader):
    done = run(loader)
    assert done.stdout == "assembled (32, 3, 224, 224) uint8\n", done.stderr


def test_a_broken_image_is_reported(loader, tmp_path):
    (tmp_path / "broken.png").write_text("not an image")
    done = run(loader, tmp_path)
    assert done.returncode == 1 and "UnidentifiedImageError" in done.stderr


def test_the_dataloader():
    pytest.importorskip("torch")
    done = run("dataloader_collate")
    expected = [f"assembled ({n}, 3, 232, 232) torch.uint8" for n in (12, 12, 8)]
    assert done.stdout.splitlines() == expected, done.stderr


def test_a_pipeline_in_workers():
    done = run("dataloader_pipeline")
    assert done.stdout == "made (16, 3, 192, 192) torch.float32\n" * 2, done.stderr

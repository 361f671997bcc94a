"""Images for the examples: the folder named on the command line, or made-up PNG files."""

import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image

SIZE = 224


@contextmanager
def paths():
    if len(sys.argv) > 1:
        suffixes = Image.registered_extensions()
        found = sorted(p for p in Path(sys.argv[1]).glob("*") if p.suffix.lower() in suffixes)
        yield found or sys.exit(f"there are no images in {sys.argv[1]}")
        return
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        made = [Path(folder, f"{i}.png") for i in range(32)]
        for path in made:
            Image.fromarray(rng.integers(0, 256, (48, 64, 3), np.uint8)).save(path)
        yield made


def decode(path):
    """An image as (height, width, channel) bytes."""
    with Image.open(path) as image:
        return np.array(image.convert("RGB").resize((SIZE, SIZE)))

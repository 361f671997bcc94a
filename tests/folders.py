"""What the working folder holds."""

from pathlib import Path


def snapshot(folder="."):
    return {path: path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")}

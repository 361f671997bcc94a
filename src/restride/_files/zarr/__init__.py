"""Zarr arrays and groups in a folder, read and written through zarr-python."""

from restride._files.zarr.folders import is_group, is_store, swapped_for
from restride._files.zarr.library import limited
from restride._files.zarr.reader import Reader
from restride._files.zarr.writer import writing

__all__ = ["Reader", "is_group", "is_store", "limited", "swapped_for", "writing"]

"""Assembling a batch from parts as they arrive."""

from restride._assemble.buffer import ConcatBuffer
from restride._assemble.futures import parallel_concat, parallel_concat_async

__all__ = ["ConcatBuffer", "parallel_concat", "parallel_concat_async"]

"""Importing restride loads no framework."""

import subprocess
import sys


def test_the_core_path_imports_no_framework():
    code = """
import sys, numpy
before = set(sys.modules)
import restride as rs, restride.dialects.torch, restride.dialects.tensorflow
rs.fuse(numpy.flip)(rs.evaluate("paddle.flatten(x)", {"x": numpy.ones(3)}))
print(*{name.split(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)
"""
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert set(loaded) - {"numpy", "ml_dtypes"} == {"restride"}

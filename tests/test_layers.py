"""Imports point downwards, and importing restride loads no framework."""

import ast
import subprocess
import sys
from pathlib import Path

SOURCE = Path(__file__).parents[1] / "src" / "restride"
LAYERS = [
    "_errors _cache _core _atomic _optional _typed",
    "_plan",
    "_trace",
    "_arrays _backends",
    "_eager",
    "_ops",
    "_dialects",
    "dialects _fuse",
    "_evaluate _assemble",
    "_tracing _origins _readings",
    "_files _figures",
    "_port",
    "_pages",
    "_cli",
    "__init__ __main__",
]
LEVEL = {room: i for i, layer in enumerate(LAYERS) for room in layer.split()}


def rooms_imported(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom):
            modules = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            modules = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        yield from (name.split(".")[1] for name in modules if name.startswith("restride."))


def test_imports_point_downwards():
    upward = [
        f"{path.relative_to(SOURCE)} imports {room}"
        for path in SOURCE.rglob("*.py")
        for room in rooms_imported(path)
        if LEVEL[room] > LEVEL[path.relative_to(SOURCE).parts[0].removesuffix(".py")]
    ]
    assert upward == []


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

"""Lowers one kernel for an Ascend chip. Runs where triton-ascend is installed, without restride.

Reads a job as JSON on standard input, and writes the compiler's log on standard output.
"""

import importlib.util
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import ascendnpuir
from triton._C.libtriton import ir
from triton.backends.compiler import AttrsDescriptor, GPUTarget
from triton.compiler import ASTSource, make_backend


def to_linalg(job):
    spec = importlib.util.spec_from_file_location("kernels", job["file"])
    kernels = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(kernels)
    backend = make_backend(GPUTarget("npu", job["chip"], 0))
    options, context, stages = backend.parse_options({}), ir.context(), {}
    ir.load_dialects(context)
    backend.load_dialects(context)
    backend.add_stages(stages, options)
    function = getattr(kernels, job["kernel"])
    source = ASTSource(function, job["signature"], job["constants"], AttrsDescriptor())
    module = source.make_ir(
        options, backend.get_codegen_implementation(), backend.get_module_map(), context
    )
    metadata = {**vars(options), "hash": source.hash()}
    for stage in ("ttir", "ttadapter"):
        module = stages[stage](module, metadata)
    return str(module)


def to_device_ir(linalg, chip):
    """The compiler's log, with the device IR as it stands once the on-chip buffer is laid out."""
    tools = Path(ascendnpuir.__file__).with_name("bin")
    flags = ["--enable-hfusion-compile=true", "--enable-triton-kernel-compile=true"]
    flags += [f"--target={chip}", "--mlir-print-ir-after=hivm-plan-memory"]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "kernel.mlir").write_text(linalg)
        done = subprocess.run(
            [tools / "bishengir-compile", "kernel.mlir", *flags, "-o", "kernel"],
            cwd=folder,
            env={**os.environ, "PATH": f"{tools}{os.pathsep}{os.environ['PATH']}"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
    return done.stdout


if __name__ == "__main__":
    job = json.load(sys.stdin)
    print(to_device_ir(to_linalg(job), job["chip"]))

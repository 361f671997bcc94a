"""Answers calls with a real framework, one JSON object a line. It needs only NumPy beside it."""

import importlib
import json
import math
import os
import sys
import warnings

import numpy as np


def load(name):
    """The framework's module, how to make its tensors, and the root that calls name it by."""
    module = importlib.import_module(name)
    if name == "mindspore":
        module.runtime.launch_blocking()  # or one call's error surfaces in a later call
        try:
            module.ops.transpose(module.Tensor([[1.0]]), (1, 0))
            module.ops.Pad(((1, 1),))(module.Tensor([1.0]))
        except SystemError:  # under NumPy 2, the first call that parses a tuple fails
            pass
    maker = {
        "numpy": "array",
        "torch": "from_numpy",
        "paddle": "to_tensor",
        "mindspore": "Tensor",
        "tensorflow": "constant",
    }[name]
    return module, getattr(module, maker), {"numpy": "np", "tensorflow": "tf"}.get(name, name)


def as_numpy(x):
    if hasattr(x, "asnumpy"):
        return x.asnumpy()
    return np.asarray(x.numpy() if hasattr(x, "numpy") else x)


def number(value):
    """Anything but a whole number of modest size is memory that no input held."""
    if isinstance(value, complex):
        value = value.real
    if not math.isfinite(value) or 0 < abs(value) < 1e-6 or abs(value) > 2**53:
        return None
    return int(value) if value == int(value) else value


def run(module, tensor, root, request):
    names, start = {}, 1
    for name, spec in request["inputs"].items():
        size = math.prod(spec["shape"])
        ramp = np.arange(start, start + size).reshape(spec["shape"])
        names[name], start = tensor(ramp.astype(spec["dtype"])), start + size

    def call(**inputs):
        return eval(request["call"], {"np": np, root: module, **inputs})

    if root == "tf" and any(op in request["call"] for op in ("parallel_stack", "ParallelConcat")):
        return module.function(call, autograph=False)(**names)  # they exist only in graphs
    return call(**names)


def answer(module, tensor, root, request):
    try:
        result = run(module, tensor, root, request)
        sequence = isinstance(result, list | tuple)
        arrays = [as_numpy(x) for x in (result if sequence else [result])]
        outputs = [
            {"shape": list(x.shape), "values": list(map(number, x.ravel().tolist()))}
            for x in arrays
        ]
    except Exception as error:
        lines = [line.strip() for line in str(error).splitlines() if line.strip()]
        message = lines[0].rpartition("}} ")[2] if lines else ""
        return {"raises": type(error).__name__, "message": message[:200]}
    reply = {"outputs": outputs, "sequence": sequence}
    given = next((spec["dtype"] for spec in request["inputs"].values()), None)
    if arrays and given not in (None, arrays[0].dtype.name):
        reply["output_dtype"] = arrays[0].dtype.name
    return reply


def main():
    # Frameworks print to standard output, so the replies get a descriptor of their own.
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    import resource  # here, since tests import this module on Windows too

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    warnings.simplefilter("ignore")
    module, tensor, root = load(sys.argv[1])
    print(json.dumps({"version": str(module.__version__)}), file=replies)
    for line in sys.stdin:
        print(json.dumps(answer(module, tensor, root, json.loads(line))), file=replies)


if __name__ == "__main__":
    main()

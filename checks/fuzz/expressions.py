"""Any text gives a result or an rs.Error, promptly: python -m checks.fuzz.expressions [SECONDS]"""

import contextlib
import gc
import inspect
import json
import random
import sys
import warnings
from pathlib import Path

import atheris

import restride as rs
from restride._dialects import ROOTS, dialect_named
from restride._frontend.shapes import trace
from restride._support.user_text import parse_shape
from tests.expressions import SHAPES, random_text

DIALECTS = [dialect_named(name) for name in ROOTS]
ROOT = Path(__file__).parents[2]
SEEDS = [
    "a, b = unstack(y); concat([b[i::2] for i in range(2) if i < 9], -1)",
    "x.reshape(*x.shape[:-1], 2, x.shape[-1] // 2)[..., ::-1, [0, 1], None].astype('u1')",
    "batch_to_space_nd(x, [2, 2], [[0, 1], [1, 0]])",
    "to_format(pad(x, 1, value=2.5), 'NC1HWC0', c0=4)",
    "im2col(x, 2, padding=1)",
    "(2x3)",
]


def try_text(data):
    text = data.decode(errors="replace")
    with contextlib.suppress(rs.Error):
        parse_shape(text, free=True)
    with contextlib.suppress(rs.Error, MemoryError):
        trace(text, SHAPES)


def main(seconds=600):
    warnings.simplefilter("ignore")
    for function in filter(
        inspect.isfunction, gc.get_objects()
    ):  # its import hook misses editables
        if function.__globals__.get("__name__", "").startswith("restride"):
            atheris.instrument_func(function)
    corpus = ROOT / "build" / "corpus"
    corpus.mkdir(parents=True, exist_ok=True)
    records = [line for f in ROOT.glob("tests/dialects/records/*.jsonl") for line in f.open()]
    calls = [json.loads(line)["call"] for line in records[::4]]
    apis = [api for dialect in DIALECTS for api in dialect.apis.values()]
    calls += [f"{api.path}(y, 1)" for api in apis] + [f"{name}(x, 1, 0)" for name in rs.__all__]
    calls += [random_text(random.Random(seed)) for seed in range(5000)]
    for i, call in enumerate(SEEDS + calls):
        (corpus / f"seed{i}").write_text(call)
    limits = [f"-max_total_time={seconds}", "-timeout=25", "-max_len=300", "-rss_limit_mb=3000"]
    atheris.Setup(
        [sys.argv[0], str(corpus), f"-artifact_prefix={corpus.parent}/", *limits], try_text
    )
    atheris.Fuzz()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

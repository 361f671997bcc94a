"""Records what the mapping pages quote from the real frameworks: `python -m checks.port.observe`.

That is each framework's version, its answers to the examples of its traps, and the namesakes of
torch's APIs that it has and its dialect table lacks.
"""

import json
import re
from pathlib import Path

from checks.dialects.framework import Framework
from restride._pages.mapping import observed
from restride._pages.mapping.blocks import map_api, torch_apis
from restride._pages.mapping.calls import api_named
from restride._pages.mapping.pairing import namesake_paths

TARGETS = ("paddle", "mindspore")
_STRAY_VALUES = re.compile("memory|unwritten|outside|past|bytes are read")


def absent_namesakes(target):
    """The paths that a porter would try, for each API that the table has under none of them."""
    choices = [namesake_paths(api, target) for api in torch_apis().values()]
    return sorted({path for paths in choices if not any(map(api_named, paths)) for path in paths})


def has(real, path):
    return "outputs" in real.ask(f"np.array({path} is None)", {})


def _answer(real, example):
    inputs = {name: {"shape": list(shape), "dtype": dtype} for name, shape, dtype in example.inputs}
    reply = real.ask(example.code, inputs)
    if "outputs" not in reply:
        return {"crashes" if "crashes" in reply else "raises": True}
    strays = any(_STRAY_VALUES.search(trap.summary.en) for trap in example.answer.traps)
    for output in reply["outputs"]:
        if output["values"] and (strays or None in output["values"]):
            output["values"] = None
    return {"outputs": reply["outputs"], "sequence": reply["sequence"]}


def main():
    examples = {
        observed.key_of(example): example
        for target in TARGETS
        for api in torch_apis().values()
        for block in map_api(api, target, every_trap=True).blocks
        for difference in block.differences
        for example in difference.examples
        if example.answer.traps
    }
    seen = {"versions": {}, "unlisted": [], "traps": {}}
    for name in ("torch", *TARGETS):
        with Framework(name, timeout=15) as real:
            paths = absent_namesakes(name) if name in TARGETS else []
            seen["unlisted"] += [path for path in paths if has(real, path)]
            # Those that may kill the process go last, where they harm no other answer.
            own = [example for example in examples.values() if example.framework == name]
            for example in sorted(own, key=lambda e: "kill" in e.answer.traps[0].summary.en):
                seen["traps"][observed.key_of(example)] = _answer(real, example)
            seen["versions"][name] = real.version
    rows = [f"  {json.dumps(k)}: {json.dumps(v)}" for k, v in sorted(seen.pop("traps").items())]
    text = json.dumps(seen, indent=1).removesuffix("\n}")
    text += ',\n "traps": {\n' + ",\n".join(rows) + "\n }\n}\n"
    Path(observed.__file__).with_suffix(".json").write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()

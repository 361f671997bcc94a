"""Asks the real frameworks for every recorded call again, and rewrites the records."""

import argparse
import json
import sys

from checks.dialects.framework import Framework
from checks.dialects.mutate import further_calls
from checks.dialects.swapped import swapped_calls
from checks.dialects.views import view_calls
from restride._support.atomic import replacing
from tests.dialects.conformance import FRAMEWORKS, RECORDS, records

_ANSWER = ("outputs", "sequence", "output_dtype", "raises", "crashes")


def _answer(record):
    return {key: record[key] for key in _ANSWER if key in record}


def afresh(real, old):
    """An unchanged answer keeps its record. A new one loses its marks, which judged the old."""
    new = real.ask(old["call"], old["inputs"])
    if old.get("unstable") and "outputs" in new:  # its values are whatever memory held
        real.stop()
        shapes = [[output["shape"] for output in record["outputs"]] for record in (old, new)]
        if shapes[0] == shapes[1]:
            return old
    return old if _answer(new) == _answer(old) else {"id": old["id"], "api": old["api"], **new}


def answers(real, cases):
    return [real.ask(case["call"], case["inputs"]) for case in cases]


def _lines(answers):
    return "\n".join(json.dumps(answer, separators=(",", ":")) for answer in answers)


def _write(name, text):
    with replacing(RECORDS / name) as path:
        path.write_text(text + "\n", encoding="utf-8")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("frameworks", nargs="*", default=FRAMEWORKS)
    parser.add_argument("--check", action="store_true", help="write nothing; fail on any change")
    args = parser.parse_args()
    versions, stale = json.loads((RECORDS / "versions.json").read_text()), False
    for framework in args.frameworks:
        with Framework(framework, timeout=10) as real:
            pairs = [(old, afresh(real, old)) for old in records(framework)]
            more = {"further": answers(real, further_calls(framework))}
            more["swapped"] = answers(real, swapped_calls(framework))
            known = [*(new for _, new in pairs), *more["further"], *more["swapped"]]
            more["views"] = answers(real, view_calls(framework, known))
        changed = [(old, new) for old, new in pairs if old is not new]
        for old, new in changed:
            print(f"{old['id']} {old['call']}\n  was {_answer(old)}\n  now {_answer(new)}")
        print(f"{framework} {real.version}: {len(changed)} of {len(pairs)} answers changed")
        stale |= bool(changed)
        if not args.check:
            _write(f"{framework}.jsonl", _lines(new for _, new in pairs))
            for kind in filter(more.get, more):
                _write(f"{framework}-{kind}.jsonl", _lines(more[kind]))
            versions[framework] = real.version
            _write("versions.json", json.dumps(versions, indent=1))
    return int(args.check and stale)


if __name__ == "__main__":
    sys.exit(main())

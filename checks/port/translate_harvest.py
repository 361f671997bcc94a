"""Translates harvested statements, and runs each translation in the real framework.

    python -m checks.port.translate_harvest build/harvest.jsonl

Each statement is translated twice: as it is written, with nothing else given, and with the rank and
dtype of each tensor and an example of each number. Both must do what torch does, at the harvested
sizes and at two other sets of sizes. Where the target raises an error that a note foretells, the
statement counts as not translated. Anything else that differs is wrong, and fails the check.
"""

import argparse
import ast
import builtins
import json
import math
import re
import statistics
import sys
import time
from collections import Counter
from contextlib import suppress
from itertools import count
from pathlib import Path

import numpy as np

import restride as rs
from checks.dialects.framework import Framework
from checks.port.statement_runner import callee_of
from restride._dialects import dialect_named
from restride._port.translate.calls import RESULTS

TARGETS = ("paddle", "mindspore", "tensorflow")
LEAST_SHARE, MOST_SECONDS = 0.97, 0.5
TIMED = 8  # one statement in so many is translated with nothing cached
_RUNNER = ["-m", "checks.port.statement_runner"]
# A prime factor of every length, to the factor that takes its place. Products stay products.
_RESIZINGS = [
    {2: 3, 7: 5},
    {7: 11, 3: 5},
    {7: 3},
    {3: 5},
    {2: 3},
    {5: 7, 11: 3, 13: 5, 17: 3, 197: 11},
]
_MAX_ELEMENTS = 1 << 22


def resized(thing, factors, key=None):
    if isinstance(thing, dict):
        return {
            k: resized(v, factors, k) for k, v in thing.items() if k not in ("values", "stride")
        }
    if isinstance(thing, list):
        return [resized(item, factors, key) for item in thing]
    if type(thing) is not int or thing < 2:
        return thing
    for old, new in factors.items():
        if thing % old == 0:
            return new * resized(thing // old, factors if old != 2 else factors | {2: 2})
    return thing


def is_small(thing):
    if isinstance(thing, dict) and "shape" in thing:
        return not thing["shape"] or math.prod(thing["shape"]) <= _MAX_ELEMENTS
    parts = thing.values() if isinstance(thing, dict) else thing if isinstance(thing, list) else ()
    return all(map(is_small, parts))


def add_target(record):
    """For `x[key] = value`, whose x the harvest may lack: the smallest x that the value fits."""
    match ast.parse(record["statement"]).body[0]:
        case ast.Assign([ast.Subscript(ast.Name(name), ast.Tuple() as key)]):
            numbers = {n: each["value"] for n, each in record["names"].items() if "value" in each}
            entries = eval(f"np.s_[{ast.unparse(key)[1:-1]}]", {"np": np}, numbers)
            lengths = iter(record["result"]["shape"])

            def length(entry):
                wanted = next(lengths) if isinstance(entry, slice) else None
                return next(n for n in count(1) if len(range(n)[entry]) == wanted) if wanted else 3

            if name not in record["names"]:
                record["names"][name] = {"shape": list(map(length, entries)), "dtype": "float32"}
            return name


def request_for(record):
    """The calls that need stand-ins are those that torch's table lacks, and its ranges."""
    torch, callees = dialect_named("torch"), set()
    for node in ast.walk(ast.parse(record["statement"])):
        if isinstance(node, ast.Call):
            callee, name = callee_of(node), getattr(node.func, "attr", "")
            root = callee.partition(".")[0]
            owner = record["names"].get(callee.rpartition(".")[0], {})
            is_method = (
                not root or "shape" in owner or callee.rpartition(".")[0].endswith(".weight")
            )
            path = callee.replace(root, record["imports"].get(root, root), 1)
            api = torch.member(name) if is_method else torch.apis.get(path)
            is_kept = api and api.is_layout and path != "torch.arange"
            if not is_kept and root != "math" and not hasattr(builtins, callee):
                callees.add(f".{name}" if is_method else callee)
    passed = {ast.unparse(ast.parse(f"({p['code']})")): p["result"] for p in record["passed"]}
    return {
        "written": add_target(record),
        "code": record["statement"],
        "imports": record["imports"],
        "names": record["names"],
        "passed": passed,
        "callees": sorted(callees),
    }


def expectations(torch, record):
    """Pairs of a request and torch's answer: at the harvested sizes, and at up to two others."""
    first, found = request_for(record), []
    if "IndexError" in torch.exchange(first).values():  # its floats become indices
        first["most"] = 7
    for factors in [None, *_RESIZINGS]:
        request = (
            first
            if factors is None
            else first | resized({k: first[k] for k in ("names", "passed")}, factors)
        )
        is_new = all(resized(request, {}) != resized(other, {}) for other, _ in found)
        if is_new and len(found) < 3 and (factors is None or is_small(request)):
            answer = torch.exchange(request)
            if "log" in answer:
                found.append((request, answer))
            elif factors is None:
                print(f"  not run: {record['file']}:{record['line']}: {answer.get('message')}")
                return []
    return found


def options_for(record):
    shapes, dtypes, values = {}, {}, {}
    described = record["names"] | {f"({p['code']})": p["result"] for p in record["passed"]}
    for i, (name, each) in enumerate(described.items()):
        items = each.get("tuple") or each.get("list") or []
        if "shape" in each:
            shapes[name] = tuple(n and f"n{i}_{axis}" for axis, n in enumerate(each["shape"]))
            dtypes[name] = each["dtype"]
        elif type(each.get("value")) is int:
            values[name] = each["value"]
        elif items and all(type(item.get("value")) is int for item in items):
            values[name] = tuple(item["value"] for item in items)
    return {"shapes": shapes, "dtypes": dtypes, "values": values}


def verdict(real, record, expected, options):
    try:
        result = rs.translate(record["statement"], to=real.name, dialect="torch", **options)
    except rs.Error as error:
        return "declined", str(error)
    if any(note.startswith("Raises an error at the write") for note in result.notes):
        return "foretold", "it writes to a tensor"
    pinned = any(
        " is " in note and note.startswith("Holds only") and "every" not in note
        for note in result.notes
    )
    for request, answer in expected[:1] if pinned else expected:
        got = real.exchange(request | {"code": result.code, "results": answer["results"]})
        if [got.get(key) for key in ("log", "value")] != [answer["log"], answer["value"]]:
            is_told = "raises" in got and any(map(_is_condition, result.notes))
            return (
                "foretold" if is_told else "WRONG",
                f"{result.code} -> {got.get('message', 'differs')}",
            )
    return "right", result.code


def _is_condition(note):
    is_passed = note.startswith("Calls that are not layout") and re.search(r"\.to\b", note)
    return note.startswith(("Holds", "Raises an error")) or " is taken " in note or bool(is_passed)


def seconds_for(record, target):
    RESULTS.clear()
    start = time.process_time()
    with suppress(rs.Error):
        rs.translate(record["statement"], to=target, dialect="torch")
    return time.process_time() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("harvest", type=Path)
    parser.add_argument("--to", nargs="+", default=TARGETS)
    parser.add_argument("--every", type=int, default=1, help="take one statement in so many")
    args = parser.parse_args()
    records = [json.loads(line) for line in args.harvest.read_text().splitlines()][:: args.every]
    with Framework("torch", program=_RUNNER) as torch:
        expected = [expectations(torch, record) for record in records]
    print(f"{len(records)} statements; by the number of sizes run: {Counter(map(len, expected))}")
    is_good = True
    for target in args.to:
        with Framework(target, program=_RUNNER) as real:
            for title in ("as written", "with ranks"):
                counts = Counter()
                for record, answers in zip(records, expected, strict=True):
                    options = options_for(record) if title == "with ranks" else {}
                    kind, detail = verdict(real, record, answers, options)
                    counts["not run" if kind == "right" and not answers else kind] += 1
                    if kind != "right":
                        print(f"  {kind}: {record['file']}:{record['line']}: {detail}"[:330])
                share = counts["right"] / len(records)
                print(f"{target} {real.version}, {title}: {share:.1%} right, {dict(counts)}")
                is_good &= share >= LEAST_SHARE and not counts["WRONG"]
        times = [seconds_for(record, target) for record in records[::TIMED]]
        print(f"{target}: median {statistics.median(times):.2f} s, longest {max(times):.2f} s")
        is_good &= statistics.median(times) < MOST_SECONDS
    sys.exit(not is_good)


if __name__ == "__main__":
    main()

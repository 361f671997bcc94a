"""Runs `restride check --fix` on harvested statements, and then runs them in the real frameworks.

    python -m checks.port.check_harvest build/harvest.jsonl

Each statement is checked twice: in a copy of its own file, and alone in a function with nothing
known about its variables. In its file, it must afterwards be right with the prefix swapped, or
still be reported. Alone, those that are neither are listed. In both, a fix must keep torch's
answer, and at most one in ten of the statements that were already right may be reported.
"""

import argparse
import ast
import json
import shutil
import sys
import tempfile
import textwrap
from collections import Counter
from pathlib import Path

from checks.dialects.framework import Framework
from checks.port.census import restride_check, site_packages
from checks.port.translate_harvest import request_for

TARGETS = ("paddle", "mindspore")
MOST_ALARMS = 0.1
_RUNNER = ["-m", "checks.port.swap_runner"]


class _Plain(ast.NodeTransformer):
    def visit_Call(self, node):
        """`x.to(...)` is not layout, and its devices and dtypes are torch's own."""
        self.generic_visit(node)
        return node.func.value if getattr(node.func, "attr", "") == "to" else node

    def visit_ListComp(self, node):
        """A loop over a model's layers becomes a variable that holds what it gave."""
        is_over_layers = "self." in ast.unparse(node.generators[0].iter).partition("[")[0]
        return ast.Name("_made") if is_over_layers else self.generic_visit(node)


def plain(code):
    return ast.unparse(_Plain().visit(ast.parse(code)))


def statements_of(path):
    """No fix adds or removes one, so they keep their numbers."""
    return [node for node in ast.walk(ast.parse(path.read_bytes())) if isinstance(node, ast.stmt)]


def in_their_files(records, folder):
    """Writes the files, and gives each statement's file, line and column."""
    for file in {record["file"] for record in records}:
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(site_packages() / file, folder / file)
    return [(folder / r["file"], r["line"], r["column"]) for r in records]


def alone(records, folder):
    path, lines, places = folder / "alone.py", ["import torch"], []
    for record in records:
        names = {name.partition(".")[0] for name in record["names"]}
        lines.append(f"def f({', '.join(sorted(names))}):")
        lines += [
            f"    import {m} as {name}" for name, m in record["imports"].items() if "." not in name
        ]
        places.append((path, len(lines) + 1, 4))
        lines += textwrap.indent(record["statement"], "    ").splitlines()
    path.write_text("\n".join(lines) + "\n")
    return places


def checked(records, write, target):
    """For each statement: its fixed code, whether it was reported, and whether it still is."""
    with tempfile.TemporaryDirectory() as folder:
        places = write(records, Path(folder))
        before = {path: statements_of(path) for path in {place[0] for place in places}}
        report = restride_check(folder, "--to", target, "--fix")
        after = {path: statements_of(path) for path in before}

    def is_among(kind, path, node):
        lines = range(node.lineno, node.end_lineno + 1)
        return any(f["file"] == str(path) and f["line"] in lines for f in report[kind])

    for path, *start in places:
        pairs = zip(before[path], after[path], strict=True)
        old, new = next((a, b) for a, b in pairs if [a.lineno, a.col_offset] == start)
        is_left = is_among("findings", path, new)
        yield plain(ast.unparse(new)), is_left or is_among("fixed", path, old), is_left


def difference(real, request, expected, code):
    got = real.exchange(request | {"code": code, "results": expected["results"]})
    is_same = all(got.get(key) == expected[key] for key in ("log", "value"))
    return None if is_same else got.get("message", "another result")


def judge(records, requests, expected, torch, real):
    at_first = [difference(real, r, e, r["code"]) for r, e in zip(requests, expected, strict=True)]
    right, passed = at_first.count(None), True
    print(f"{real.name}: {right} of {len(records)} are right with the prefix swapped")
    for write in (in_their_files, alone):
        tally = Counter()
        rows = zip(requests, expected, at_first, checked(records, write, real.name), strict=True)
        for request, answer, first, (code, was_reported, is_reported) in rows:
            is_fixed = code != request["code"]
            now = difference(real, request, answer, code) if is_fixed else first
            if is_fixed and (broken := difference(torch, request, answer, code)):
                tally["broken in torch"] += 1
                print(f"    BROKEN {code}: {broken}")
            if now and not is_reported:
                tally["missed"] += 1
                print(f"    MISSED {code}: {now}")
            tally["false alarms"] += was_reported and not first
            tally["mended"] += bool(first) and not now
            tally["wrong and still reported"] += bool(now) and is_reported
        print(f"  {write.__name__.replace('_', ' ')}:", dict(tally), flush=True)
        passed &= tally["false alarms"] <= MOST_ALARMS * right and not tally["broken in torch"]
        passed &= write is alone or not tally["missed"]
    return passed


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("harvest", type=Path)
    parser.add_argument("--to", nargs="+", default=TARGETS)
    args = parser.parse_args()
    records = [json.loads(line) for line in args.harvest.read_text().splitlines()]
    kept, requests, expected, passed = [], [], [], True
    with Framework("torch", program=_RUNNER) as torch:
        for record in records:
            request = request_for(record) | {"code": plain(record["statement"])}
            request["names"] = dict(request["names"])
            request["passed"] = {plain(code): made for code, made in request["passed"].items()}
            request["names"]["_made"] = request["passed"].get("_made", {"value": None})
            if "log" not in (answer := torch.exchange(request)):  # its floats may become indices
                request["most"] = 7
                answer = torch.exchange(request)
            if "log" not in answer:
                print(f"{record['file']}:{record['line']} does not run in torch: {answer}")
                passed = False
                continue
            kept.append(record)
            requests.append(request)
            expected.append(answer)
        for target in args.to:
            with Framework(target, program=_RUNNER) as real:
                passed &= judge(kept, requests, expected, torch, real)
    return int(not passed)


if __name__ == "__main__":
    sys.exit(main())

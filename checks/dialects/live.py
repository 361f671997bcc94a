"""Seeded random calls of every API, answered by restride and by the real framework."""

import argparse
import json
import math
import random
import re
import sys
from collections import Counter, defaultdict

import restride as rs
from checks.dialects.framework import Framework
from checks.dialects.mutate import case_of, further_calls, mutated
from checks.dialects.views import KINDS, on_views
from tests.dialects.conformance import (
    FRAMEWORKS,
    NO_KERNEL,
    difference,
    records,
    through_evaluate,
    traps_of,
)

MAX_ELEMENTS = 2000  # float16 holds every whole number up to here
# For these, every refusal is kept. The others may differ on a share of the framework's refusals.
EXACT = re.compile("reshape|tensor_split|array_split|parallel_?(concat|stack)|batch", re.IGNORECASE)
LENIENT_SHARE = 0.05
REFUSED_SHARE = 0.15  # of the calls that restride refuses, which most random calls would be
# Calls that a framework runs and restride refuses on purpose, by restride's message. They read
# memory outside the input, change or add values, or break a documented rule that goes unchecked.
UNSOUND = re.compile(
    "not the input's own|no one meaning|cannot be held by dtype|wrap around more than once"
    "|must be pairs|must have pairs|outside an axis of length|overwrite=False adds"
    r"|(index_fill|Unflatten|rot90): ax.s -?\d+ is out of range"
    "|(ChannelShuffle|scatter): the input needs at least|ops.unfold: size spans"
    r"|(Pad3d|expand_as|functional.split): .*\(input shapes? .*\b0[,)]"
)
MAX_TUPLES = 10**6  # torch's combinations first builds all n**r, and may never end
VIEW_SHARE = 0.4  # of the calls, whose inputs are then views


def seeds(framework):
    """The recorded calls that have results, and the further ones, by API."""
    cases = [record for record in records(framework) if "outputs" in record]
    cases += further_calls(framework)
    swapped = [
        case_of(r["call"], r["inputs"]) for r in records(framework, "swapped") if "outputs" in r
    ]
    known = {case["api"] for case in cases}
    cases += [case for case in swapped if case["api"] not in known]
    by_api = defaultdict(list)
    for case in cases:
        by_api[case["api"]].append(case)
    return by_api


def random_calls(framework, pool, count, rng):
    """Calls that restride runs join the pool, so later calls stray further from the first."""
    seen = set()
    for _ in range(count * 20):
        case = mutated(rng.choice(pool), rng)
        sizes = [math.prod(spec["shape"]) for spec in case["inputs"].values()]
        if (key := json.dumps(case)) in seen or sum(sizes) > MAX_ELEMENTS:
            continue
        try:
            result = through_evaluate(framework, case)
        except rs.Error:
            if rng.random() > REFUSED_SHARE:
                continue
        else:
            pieces = result if isinstance(result, list | tuple) else [result]
            if sum(getattr(x, "size", 1) for x in pieces) > 10 * MAX_ELEMENTS:
                continue
            if 0 not in sizes:
                pool.append(case)
        seen.add(key)
        yield on_views(framework, case, rng.choice(KINDS)) if rng.random() < VIEW_SHARE else case
        if len(seen) == count:
            return


def _is_endless(case):
    count = re.search(r"combinations\(.*, (\d+)(, \w+)?\)$", case["call"])
    return count and math.prod(case["inputs"]["x"]["shape"]) ** int(count[1]) > MAX_TUPLES


def _needs_older_numpy(case, record):
    """Paddle reads a tensor of one length as int(array), which NumPy refuses from 2.4."""
    has_one_length = re.search(r"to_tensor\([\[(]-?\d+,?[\])]\)", case["call"])
    return has_one_length and record.get("raises") == "SystemError"


def differences(framework, real, cases, tally):
    """By kind, the calls on which restride and the framework part, and how."""
    found = defaultdict(list)
    for case in cases:
        if traps_of(framework, case) or _is_endless(case):
            tally["at a trap, not run"] += 1
            continue
        record = real.ask(case["call"], case["inputs"])
        if NO_KERNEL.search(record.get("message", "")):
            tally["without a CPU kernel for the dtype"] += 1
            continue
        if _needs_older_numpy(case, record):
            tally["that need NumPy before 2.4"] += 1
            continue
        tally["results" if "outputs" in record else "refusals"] += 1
        crashes = "crashes" in record
        if how := ("crashes", record["message"]) if crashes else difference(framework, record):
            if how[0] == "refuses" and UNSOUND.search(how[1]):
                tally["of the results refused as unsound"] += 1
                continue
            found[how[0]].append(f"{case['call']} | {_inputs(case)} | {how[1][:200]}")
    return found


def check(framework, args):
    """Every result must agree, unless a trap applies."""
    tally, lenient, wrong = Counter(), 0, 0
    with Framework(framework, timeout=10) as real:
        for api, pool in seeds(framework).items():
            if not re.search(args.api, api):
                continue
            cases = random_calls(framework, pool, args.count, random.Random(f"{args.seed}{api}"))
            for kind, lines in differences(framework, real, cases, tally).items():
                if kind in ("accepts", "class") and not EXACT.search(api):
                    lenient += len(lines)
                else:
                    wrong += len(lines)
                shortest = sorted(lines, key=len)[: args.show]
                print(f"{api}: {kind} ({len(lines)})", *shortest, sep="\n    ", flush=True)
    counts = ", ".join(f"{count} {name}" for name, count in sorted(tally.items()))
    print(f"{framework} {real.version}, seed {args.seed}: {counts}")
    print(f"    {wrong} wrong; {lenient} refusals not kept, or of another class", flush=True)
    return tally["results"] > 0 and not wrong and lenient <= LENIENT_SHARE * tally["refusals"]


def _inputs(record):
    return " ".join(
        f"{name}={','.join(map(str, spec['shape']))}" + f":{spec['dtype']}".removesuffix(":float32")
        for name, spec in record["inputs"].items()
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("frameworks", nargs="*", default=FRAMEWORKS)
    parser.add_argument("--count", type=int, default=100, help="calls of each API")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--api", default="", help="a regular expression that picks APIs")
    parser.add_argument("--show", type=int, default=3, help="examples of each difference")
    args = parser.parse_args()
    passed = [check(framework, args) for framework in args.frameworks]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())

"""Whether each case of the census does the same fused as plain."""

import argparse
import collections
import functools
import itertools

import torch

import restride as rs
from checks.census.data import MIB, SMALL
from checks.census.settings import run_under_each
from checks.census.twins import Twin, first_differences

SIZES = {"small": SMALL, "large": 2 * MIB}


def variants(case):
    """Size, gradients and views. Without a tensor to differentiate, gradients add nothing."""
    data = case.data(0, SMALL, grad=True)
    case.function(data)
    case.arguments(data)
    return itertools.product(SIZES, [False, True] if data.leaves else [False], [False, True])


def plan_of(twin):
    arguments = twin.case.arguments(twin.case.data(0, twin.size, twin.grad))
    with torch.set_grad_enabled(twin.grad):
        return twin.function.plan(*arguments, **twin.case.keywords)


def examine(case, options):
    """Lines about what differs, and the plan of each variant that has views."""
    lines, plans = [], {}
    for i, (size, grad, views) in enumerate(variants(case)):
        label = size + " with gradients" * grad
        fuse = functools.partial(rs.fuse, views=True) if views else rs.fuse
        seeds = range(i * options.calls + 1, (i + 1) * options.calls + 1)
        plain = Twin(case, SIZES[size], grad, views)
        try:
            fused = Twin(case, SIZES[size], grad, views, fuse)
            found = first_differences(fused, plain, seeds)
            if views and not found:
                plans[label] = plan_of(fused)
        except Exception as error:  # the other cases still have something to tell
            found = [f"raised {error!r:.300}"]
        lines += [f"{label}, views={views}, {difference}" for difference in found[:2]]
    return lines, plans


def check(options):
    from checks.census.cases import matching  # slow, and of no use to the parent process

    cases = matching(options.name)
    different, deferring = [], 0
    planned, deferred = collections.Counter(), collections.Counter()
    for case in cases:
        lines, plans = examine(case, options)
        labels = [label for label, plan in plans.items() if len(plan.stages) > 0]
        planned.update(list(plans))
        deferred.update(labels)
        deferring += bool(labels)
        verdict = "DIFFERS" if lines else "equal"
        print(f"{verdict:8}{case.name:76} deferred in {len(labels)} of {len(plans)}")
        if lines:
            different.append(case.name)
            print(*(f"    {line}" for line in lines), sep="\n")
        if options.plans and "large" in plans:
            print(plans["large"])
    print(f"\n{len(cases) - len(different)} of {len(cases)} cases are equal")
    print(f"{deferring} of {len(cases)} deferred something")
    for label, count in planned.items():
        print(f"    {label}: {deferred[label]} of {count}")
    for name in different:
        print(f"DIFFERS {name}")
    return not different


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", nargs="?", default="", help="a pattern to find in cases' names")
    parser.add_argument("--calls", type=int, default=6, help="how many calls of each variant")
    parser.add_argument("--plans", action="store_true", help="print each case's large plan")
    run_under_each(__spec__.name, parser, check)

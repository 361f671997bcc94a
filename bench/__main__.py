"""Times restride beside its peers and a straight copy, and checks every result."""

import argparse
import os
import platform
import re
import time
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

import restride as rs
from bench import kernels, pipelines, planning, scaling, shapes, small, suite, unseen
from bench.report import NoRows, Report
from restride._backends.cpu import settings
from restride._support.machine import cache_bytes

PAGE = Path(__file__).parents[1] / "docs" / "performance.md"


SECTIONS: dict[str, Callable[[str], Report]] = {
    section.__name__: section
    for section in (
        scaling.cores,  # it forks, so it comes before JAX starts its threads
        suite.workloads,
        suite.faults,
        suite.isa,
        pipelines.pipelines,
        pipelines.pipeline_faults,
        unseen.unseen,
        shapes.permutations,
        shapes.chains,
        kernels.kernels,
        shapes.channels,
        suite.first,
        small.small,
        planning.new_shapes,
        planning.pieces,
        scaling.growth,
    )
}


def machine() -> str:
    info = Path("/proc/cpuinfo").read_text()
    fields = dict(re.findall(r"^(model name|cpu family|model)\s*: (.*)", info, re.MULTILINE))
    name = fields.pop("model name", platform.machine())
    name += "".join(f", {key} {value}" for key, value in fields.items())
    cache = f"{size / 2**20:g} MiB" if (size := cache_bytes()) else "unknown"
    peers = ", ".join(f"{package} {version(package)}" for package in ("numpy", "torch", "jax"))
    return (
        f"Measured on {name}{' (virtual)' * ('hypervisor' in info)}, with {os.cpu_count()} cores "
        f"and a last-level cache of {cache}.\nrestride used {rs.get_threads()} threads and "
        f"{settings.kernels.isa}. Python {platform.python_version()}, {peers}."
    )


def write_page(reports: dict[str, Report]) -> None:
    """Replaces what stands between <!-- name --> and <!-- end --> in the page."""
    blocks = {name: report.text() for name, report in reports.items()} | {"machine": machine()}

    def fill(match: re.Match[str]) -> str:
        if match[1] not in blocks:
            return match[0]
        return f"<!-- {match[1]} -->\n\n{blocks[match[1]]}\n\n<!-- end -->"

    PAGE.write_text(re.sub(r"<!-- (\w+) -->.*?<!-- end -->", fill, PAGE.read_text(), flags=re.S))
    for name, report in reports.items():
        if report.chart:
            PAGE.with_name(f"{name}.svg").write_text(report.chart)


def main() -> None:
    listing = "\n".join(f"  {name:16}{section.__doc__}" for name, section in SECTIONS.items())
    parser = argparse.ArgumentParser(
        prog="python -m bench",
        description=__doc__,
        epilog=f"sections:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("sections", nargs="*", metavar="section", help="all of them by default")
    parser.add_argument("--rows", default="", metavar="REGEX", help="only the rows that match")
    parser.add_argument("--write", action="store_true", help="rewrite them in docs/performance.md")
    args = parser.parse_args()
    if unknown := set(args.sections) - set(SECTIONS):
        parser.error(f"no section is named {', '.join(sorted(unknown))}")
    if args.write and args.rows:
        parser.error("--write needs all the rows of a section")

    print(machine(), end="\n\n")
    reports = {}
    for name in args.sections or SECTIONS:
        print(f"## {name}: {SECTIONS[name].__doc__}\n", flush=True)
        start = time.monotonic()
        try:
            reports[name] = SECTIONS[name](args.rows)
        except NoRows:
            print(f"No row matches {args.rows!r}.\n")
            continue
        print(f"{reports[name].text()}\n\nThat took {time.monotonic() - start:.0f} s.\n")
        rs.release_memory()
        if args.write:
            write_page({name: reports[name]})


if __name__ == "__main__":
    main()

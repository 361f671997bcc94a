"""Checks files and folders."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from restride._errors import ArgumentError, Error
from restride._port.check.report import Report
from restride._port.check.review import Review
from restride._port.check.script import run_script
from restride._port.check.source import Source, files_in


def check(
    paths: Sequence[Path],
    target: str,
    *,
    fix: bool = False,
    lang: str = "en",
    command: Sequence[str] = (),
    python: str = "",
) -> Report:
    """`command` is a script and its arguments, for `python` to run. A file that cannot be read or
    written is listed among the errors, and the others are still checked."""
    report = Report(target)
    files = list({path.resolve(): path for path in reversed([*files_in(paths)])}.values())[::-1]
    if not files:
        raise ArgumentError(f"there is no .py file in {', '.join(map(str, paths))}")

    @contextmanager
    def noting_errors(path: Path) -> Iterator[None]:
        try:
            yield
        except (Error, OSError) as error:
            report.errors.append((str(path), getattr(error, "strerror", None) or str(error)))
        except RecursionError:
            report.errors.append((str(path), "the code nests too deeply"))

    def read() -> Iterator[Review]:
        for path in files:
            review = None
            with noting_errors(path):
                review = Review(Source(path), target, lang)
            if review:
                yield review

    reviews, noted = read(), {}
    if command:
        held = list(reviews)
        reviews = iter(held)
        noted = run_script(command, python, [(each.source, each.sites) for each in held])
    for review in reviews:
        report.files += 1
        with noting_errors(review.source.path):
            review.run(report, noted, fix)
    return report

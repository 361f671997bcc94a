"""A pytest plugin that skips the tests that need a package which cannot be installed here."""

import re

import pytest

_MISSING = re.compile(r"ModuleNotFoundError: No module named '(triton|h5py)'")


def _skip_if_missing(report):
    if report.failed and (match := _MISSING.search(report.longreprtext)):
        report.outcome, report.longrepr = "skipped", (report.fspath, 0, f"needs {match[1]}")
    return report


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _skip_if_missing((yield))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _skip_if_missing((yield))

"""Every Paddle and MindSpore example on a mapping page, run there for real."""

import pytest

from checks.dialects.framework import Framework
from checks.port.observe import TARGETS, absent_namesakes, has
from checks.port.snippets import failures
from restride._pages import build
from restride._pages.mapping.observed import is_unlisted, version_of


@pytest.fixture(scope="module", params=TARGETS)
def real(request):
    with Framework(request.param, timeout=15) as framework:
        yield framework


def test_pages_know_which_namesakes_exist(real):
    paths = absent_namesakes(real.name)
    assert [path for path in paths if has(real, path)] == list(filter(is_unlisted, paths))
    assert version_of(real.name).endswith(f" {real.version}")


def test_examples_give_what_the_pages_say(real):
    count, wrong = failures(build(kinds=[real.name]), real.name, lambda code: real.ask(code, {}))
    print(f"{real.name} {real.version}: {count} examples, {len(wrong)} wrong")
    assert not wrong, "\n".join(wrong)
    assert count > 150

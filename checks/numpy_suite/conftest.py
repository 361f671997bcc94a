import pytest

from checks.numpy_suite import swap

IN_C_ORDER, PLAIN = "a copy is in C order", "a result is a plain array"
DIFFERENT = {
    "TestBlock::test_block_memory_order[block]": IN_C_ORDER,
    "TestDelete::test_array_order_preserve": IN_C_ORDER,
    "TestDelete::test_subclass": PLAIN,
    "TestSlidingWindowView::test_subok": PLAIN,
    "TestResize::test_subclass": PLAIN,
}


def pytest_configure(config):
    """The marks that NumPy's tests carry."""
    for mark in ("slow", "slow_pypy", "valgrind_error", "leaks_references", "thread_unsafe"):
        config.addinivalue_line("markers", mark)


def pytest_collection_modifyitems(items):
    for item in items:
        if item.get_closest_marker("slow"):
            item.add_marker(pytest.mark.skip(reason="it needs many GiB of memory"))
        elif reason := DIFFERENT.get(item.nodeid.partition("::")[2]):
            item.add_marker(pytest.mark.xfail(reason=reason, strict=True))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    swap.calls.clear()
    yield
    if not swap.calls:
        pytest.skip("it does not reach the dialect")

import pytest

from restride._pages import build


@pytest.fixture(scope="session")
def files():
    return build()

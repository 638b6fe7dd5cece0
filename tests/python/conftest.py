import pytest
from wick_api import wk


@pytest.fixture(autouse=True)
def scope():
    with wk.scope():
        yield

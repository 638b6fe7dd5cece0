import os

import pytest
from wick_api import wk


@pytest.fixture
def device_name():
    return os.environ.get("WICK_TEST_DEVICE", "vulkan:0")


@pytest.fixture
def device(device_name):
    """With its fallback forbidden."""
    opened = wk.device_open(device_name)
    wk.device_allow_fallback(opened, False)
    return opened


@pytest.fixture(autouse=True)
def no_message_from_the_validation_layers(capfd):
    yield
    assert "Validation" not in "".join(capfd.readouterr())

import pytest
from trt_programs import Program


@pytest.fixture
def program(device, monkeypatch):
    """A builder with an empty network, on each device."""
    monkeypatch.setenv("INGOT_DEVICE", device)
    return Program(device)

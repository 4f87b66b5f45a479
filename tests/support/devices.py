"""The `device` fixture. `pytest -m gpu` runs the tests that take it on the GPU alone."""

import pytest

import ingot


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    if request.param == "cuda" and ingot.gpu_count() == 0:
        pytest.skip("there is no GPU")
    return request.param

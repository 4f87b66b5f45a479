"""An array gives the same result however it lies in memory."""

import networks
import numpy as np
import pytest
from PIL import Image

import ingot

X = networks.normal(4, 24)


class OnlyDLPack:
    """A host tensor of a library that NumPy does not know."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


FORMS = {
    "fortran": np.asfortranarray(X),
    "big-endian": X.astype(">f4"),
    "every other": np.repeat(X, 2, axis=1)[:, ::2],
    "backwards": X[::-1, ::-1].copy()[::-1, ::-1],
    "unaligned and read-only": np.frombuffer(b"\0" + X.tobytes(), np.float32, offset=1).reshape(X.shape),
    "memoryview": memoryview(X),
    "lists": X.tolist(),
    "dlpack": OnlyDLPack(X),
    "strided dlpack": OnlyDLPack(np.asfortranarray(X)),
}


@pytest.mark.parametrize("form", FORMS)
def test_as_an_input(device, form):
    engine = ingot.build(networks.perceptron(24, 2), device=device)
    np.testing.assert_array_equal(engine(FORMS[form])["y"], engine(X)["y"])


@pytest.mark.parametrize("form", FORMS)
def test_as_calibration_data(form):
    def ranges(x):
        model = networks.perceptron(24, 2)
        return ingot.build(model, device="cpu", precision="int8", calibration=[{"x": x}]).info().ranges

    assert ranges(FORMS[form]) == ranges(X)


def test_a_broadcast_view():
    engine = ingot.build(networks.perceptron(24, 2), device="cpu")
    rows = np.broadcast_to(X[0], X.shape)
    np.testing.assert_array_equal(engine(rows)["y"], engine(rows.copy())["y"])


@pytest.mark.parametrize("wrap", [np.asarray, OnlyDLPack])
def test_float64_is_named(wrap):
    with pytest.raises(ingot.Error, match="'x' is f64, but the model's is f32"):
        ingot.build(networks.perceptron(24, 2), device="cpu")(wrap(X.astype(np.float64)))


def test_a_picture_of_pillow_keeps_its_type():
    with pytest.raises(ingot.Error, match="'x' is u8, but the model's is f32"):
        ingot.build(networks.perceptron(24, 2), device="cpu")(Image.new("L", (24, 5)))

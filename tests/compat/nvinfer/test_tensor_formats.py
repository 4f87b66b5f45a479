"""Inputs and outputs in TensorRT's formats, against the layouts that its documentation gives."""

from ctypes import byref, c_void_p

import numpy as np
import pytest
from stand_in import on_stand_in
from trt_programs import Memory, Program

import ingot
import ingot.tensorrt as trt

# The size of a vector, and whether all the channels come last.
FORMATS = {"CHW2": (2, False), "CHW4": (4, False), "CHW32": (32, False), "HWC": (1, True), "HWC8": (8, True)}


def in_format(x, name):
    vector, has_channels_last = FORMATS[name]
    padded = np.pad(x, [(0, 0), (0, -x.shape[1] % vector), (0, 0), (0, 0)])
    if has_channels_last:
        return padded.transpose(0, 2, 3, 1)
    return padded.reshape(len(x), -1, vector, *x.shape[2:]).transpose(0, 1, 3, 4, 2)


def only(name):
    return 1 << int(trt.TensorFormat[name])


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize(
    ("given", "taken"), [("HWC", "CHW4"), ("CHW4", "HWC8"), ("HWC8", "CHW32"), ("CHW2", "HWC")]
)
def test_a_port_is_in_its_format(program, given, taken, dtype):
    x = program.input(np.zeros((1, 5, 1, 1), dtype), (-1, 5, -1, 3))
    factors = np.arange(1, 6).reshape(1, 5, 1, 1)
    y = program.network.add_elementwise(
        x, program.constant(factors, dtype), trt.ElementWiseOperation.PROD
    ).get_output(0)
    x.allowed_formats, y.allowed_formats = only(given), only(taken)
    context = program.build(y).context
    assert program.engine.get_tensor_format(y.name) == trt.TensorFormat[taken]
    assert program.engine.get_tensor_components_per_element(y.name) == FORMATS[taken][0]
    assert program.engine.get_tensor_vectorized_dim(y.name) == (-1 if taken == "HWC" else 1)

    for batch, height in [(2, 4), (2, 4), (1, 7), (3, 1)]:
        values = np.random.default_rng().integers(-99, 99, (batch, 5, height, 3)).astype(dtype)
        wanted = np.ascontiguousarray(in_format((values * factors).astype(dtype), taken))
        source, place = Memory(in_format(values, given), program.device), Memory(wanted + 1, program.device)
        context.set_input_shape(x.name, values.shape)
        assert context.get_tensor_shape(y.name) == values.shape
        assert context.get_max_output_size(y.name) == wanted.nbytes
        assert context.get_tensor_strides(y.name)[0] * FORMATS[taken][0] == wanted[0].size
        assert context.execute_v2([source.address, place.address]), program.logger.errors
        np.testing.assert_array_equal(place.read(), wanted)


@pytest.mark.parametrize(
    ("name", "shape"), [("DLA_HWC4", (1, 3, 2, 2)), ("CHW4", (1, -1, 2, 2)), ("HWC", (4, 4))]
)
def test_a_format_that_cannot_be_fails_the_build(program, name, shape):
    x = program.network.add_input("x", trt.float32, shape)
    x.allowed_formats = only(name)
    program.network.mark_output(program.network.add_identity(x).get_output(0))
    assert "none of the formats that 'x' allows" in program.refusal()


@on_stand_in()
def test_a_captured_run_keeps_its_memory_when_the_shape_grows(driver):
    driver.use_primary_context()
    program, stream, graph = Program("cuda"), driver.stream(), c_void_p()
    x = program.network.add_input("x", trt.float32, (-1, 3, 8, 8))
    y = program.network.add_activation(x, trt.ActivationType.RELU).get_output(0)
    x.allowed_formats, y.allowed_formats = only("HWC"), only("CHW4")
    context, place = program.build(y).context, driver.allocate(1 << 20)
    context.set_tensor_address(x.name, driver.allocate(1 << 20))
    context.set_tensor_address(y.name, place)

    def run(batch):
        assert context.set_input_shape(x.name, (batch, 3, 8, 8)) and context.execute_async_v3(stream), (
            program.logger.errors
        )

    run(1)
    driver.call("cuStreamBeginCapture_v2", stream, 0)
    run(1)
    driver.call("cuStreamEndCapture", stream, byref(graph))
    run(500)
    driver.call("cuStreamSynchronize", stream)
    ingot.trim_memory("cuda")
    driver.take_launched(place)
    driver.call("cuGraphLaunch", driver.make("cuGraphInstantiateWithFlags", graph, 0), stream)
    assert driver.take_launched(place)

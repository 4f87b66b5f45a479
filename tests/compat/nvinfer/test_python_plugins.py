"""Plugins written against the classes of the tensorrt module. Their addresses are on the host."""

import ctypes

import numpy as np
import pytest
from onnx import TensorProto
from onnx_graph import Graph
from trt_programs import Program

import ingot.tensorrt as trt


def array_at(address, desc):
    dtype = np.dtype(trt.nptype(desc.type))
    memory = (ctypes.c_byte * (trt.volume(desc.dims) * dtype.itemsize)).from_address(address)
    return np.frombuffer(memory, dtype).reshape(desc.dims)


class Wrap(trt.IPluginV2DynamicExt):
    """Pads a vector with its own other end."""

    plugin_type = "Wrap"

    def __init__(self, amount):
        self.amount = int(amount)

    def clone(self):
        return Wrap(self.amount)

    def serialize(self):
        return bytes([self.amount])

    def get_output_datatype(self, index, input_types):
        return input_types[0]

    def get_output_dimensions(self, index, inputs, builder):
        return trt.DimsExprs(
            [builder.operation(trt.DimensionOperation.SUM, inputs[0][0], builder.constant(2 * self.amount))]
        )

    def supports_format_combination(self, pos, in_out, num_inputs):
        return in_out[pos].type == trt.float16

    def configure_plugin(self, inp, out):
        assert inp[0].max[0] + 2 * self.amount == out[0].max[0]

    def enqueue(self, input_desc, output_desc, inputs, outputs, workspace, stream):
        array_at(outputs[0], output_desc[0])[:] = np.pad(
            array_at(inputs[0], input_desc[0]), self.amount, "wrap"
        )


class WrapCreator(trt.IPluginCreator):
    name = "Wrap"
    field_names = trt.PluginFieldCollection(
        [trt.PluginField("amount", np.array([]), trt.PluginFieldType.INT32)]
    )

    def create_plugin(self, name, fc):
        return Wrap(fc[0].data[0])

    def deserialize_plugin(self, name, data):
        return Wrap(data[0])


class Above(trt.IPluginV3, trt.IPluginV3OneCore, trt.IPluginV3OneBuild, trt.IPluginV3OneRuntime):
    """The elements above a bound, and their count."""

    plugin_name, num_outputs = "Above", 2

    def __init__(self, bound):
        self.bound = bound

    def clone(self):
        return Above(self.bound)

    def attach_to_context(self, context):
        return self.clone()

    def get_fields_to_serialize(self):
        return trt.PluginFieldCollection([trt.PluginField("bound", np.float32([self.bound]))])

    def get_output_data_types(self, input_types):
        return [input_types[0], trt.int32]

    def get_output_shapes(self, inputs, shape_inputs, builder):
        return [trt.DimsExprs([builder.declare_size_tensor(1, inputs[0][0], inputs[0][0])]), trt.DimsExprs(0)]

    def supports_format_combination(self, pos, in_out, num_inputs):
        return in_out[pos].desc.type in (trt.float32, trt.int32)

    def configure_plugin(self, inp, out):
        pass

    on_shape_change = configure_plugin

    def enqueue(self, input_desc, output_desc, inputs, outputs, workspace, stream):
        x = array_at(inputs[0], input_desc[0])
        count = array_at(outputs[1], output_desc[1])[...] = (x > self.bound).sum()
        array_at(outputs[0], output_desc[0])[:count] = x[x > self.bound]


class AboveCreator(trt.IPluginCreatorV3One):
    name = "Above"

    def create_plugin(self, name, fc, phase):
        return Above(fc[0].data[0])


@pytest.mark.parametrize(("x", "expected"), [([5, 1, 7], [7, 5, 7, 5]), ([0, 1], [])])
def test_both_kinds_run_from_their_saved_state(monkeypatch, x, expected):
    monkeypatch.setenv("INGOT_DEVICE", "cpu")
    program, creator = Program("cpu"), WrapCreator()
    if trt.get_plugin_registry().register_creator(creator):
        assert trt.get_plugin_registry().get_creator("Wrap", "1") is creator
        assert trt.get_plugin_registry().register_creator(AboveCreator())
    g = Graph("wrap")
    g.outs(g.Wrap(g.inp("x", ["n"]), amount=1))
    program.parse(g.model())
    program.build(program.network.add_plugin_v3([program.network.get_output(0)], [], Above(2)))
    wrapped, above = program.run(x=np.float32(x))
    assert wrapped.dtype == np.float16 and above.tolist() == expected


def test_a_creator_can_leave_the_registry():
    creator, registry = trt.IPluginCreatorV3One(), trt.get_plugin_registry()
    creator.name = "Passing"
    assert (
        registry.register_creator(creator, "mine") and registry.get_creator("Passing", "1", "mine") is creator
    )
    assert registry.deregister_creator(creator) and not registry.deregister_creator(creator)
    assert registry.get_creator("Passing", "1", "mine") is None


class Resized(Above):
    """np.resize, to the shape that a second tensor holds."""

    plugin_name, num_outputs = "Resized", 1

    def clone(self):
        return Resized(0)

    def get_output_data_types(self, input_types):
        return input_types

    def get_output_shapes(self, inputs, shape_inputs, builder):
        return shape_inputs

    def enqueue(self, input_desc, output_desc, inputs, outputs, workspace, stream):
        (x,) = map(array_at, inputs, input_desc)
        array_at(outputs[0], output_desc[0])[...] = np.resize(x, tuple(output_desc[0].dims))


class ResizedCreator(trt.IPluginCreatorV3One):
    name = "Resized"

    def create_plugin(self, name, fc, phase):
        return Resized(0)


@pytest.mark.parametrize("is_parsed", [False, True])
def test_the_values_of_a_shape_input_reach_the_shape_rule(monkeypatch, is_parsed):
    monkeypatch.setenv("INGOT_DEVICE", "cpu")
    trt.get_plugin_registry().register_creator(ResizedCreator())
    program, x = Program("cpu"), np.float32([1, 2, 3])
    if is_parsed:
        g = Graph("resized")
        g.outs(
            g.Resized(
                g.inp("x0", [2], TensorProto.INT32), g.inp("x1", [3]), tensorrt_plugin_shape_input_indices=[0]
            )
        )
        program.parse(g.model())
        program.build()
    else:
        sizes = program.input(np.int32([0, 0]))
        program.build(program.network.add_plugin_v3([program.input(x)], [sizes], Resized(0)))
    for shape in (2, 4), (5, 1):
        assert program.run(x0=np.int32(shape), x1=x)[0].tolist() == np.resize(x, shape).tolist()

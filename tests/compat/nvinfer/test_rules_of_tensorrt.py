"""What TensorRT's interface refuses, warns of, and keeps although ONNX's rules differ."""

import ctypes
import json
import math
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from onnx_graph import Graph
from trt_programs import Memory

import ingot
import ingot.tensorrt as trt

X = np.arange(50, dtype=np.float32).reshape(1, 2, 5, 5) - 20


def add_profile(program, name, *shapes):
    profile = program.builder.create_optimization_profile()
    profile.set_shape(name, *shapes)
    program.config.add_optimization_profile(profile)


def relu(program, x):
    return program.network.add_activation(x, trt.ActivationType.RELU)


def test_a_shape_must_lie_within_the_active_profile(program):
    x = program.input(np.zeros((4, 16), np.float32), (-1, 16))
    add_profile(program, "x0", (2, 16), (4, 16), (8, 16))
    add_profile(program, "x0", (8, 16), (16, 16), (32, 16))
    context = program.build(relu(program, x)).context
    assert [context.set_input_shape("x0", (rows, 16)) for rows in (1, 9, 8, 2)] == [False, False, True, True]
    assert "profile 0 takes 2x16 to 8x16" in program.logger.errors[-1]
    assert context.set_optimization_profile_async(1, 0)
    assert context.infer_shapes() == ["x0"]
    assert context.set_input_shape("x0", (32, 16))


def test_a_size_that_a_concatenation_forces_need_not_be_set(program):
    x = program.input(np.zeros((1, 3, 4), np.float32), (-1, -1, 4))
    add_profile(program, "x0", (1, 2, 4), (1, 3, 4), (2, 4, 4))
    token = program.network.add_constant((1, 1, 4), np.ones(4, np.float32))
    joined = program.network.add_concatenation([token.get_output(0), relu(program, x).get_output(0)])
    joined.axis = 1
    assert program.build(joined).engine.get_tensor_shape("x0") == (1, -1, 4)


def test_the_profile_of_an_engine_from_another_interface_holds_too(program):
    g = Graph("relu")
    g.out(g.Relu(g.inp("x", ["n"])), "y", ["n"])
    bounded, free = (
        trt.Runtime(program.logger).deserialize_cuda_engine(
            ingot.build(g.model(), device=program.device, **given).to_bytes()
        )
        for given in ({"shapes": {"x": ((1,), (2,), (4,))}}, {})
    )
    assert not bounded.create_execution_context().set_input_shape("x", (5,))
    assert free.create_execution_context().set_input_shape("x", (5000,))


def test_a_shape_tensors_values_must_lie_within_the_profile(program):
    sizes = program.input(np.array([2]))
    fill = program.network.add_fill((1,), trt.FillOperation.LINSPACE)
    fill.set_input(0, sizes)
    profile = program.builder.create_optimization_profile()
    profile.set_shape_input("x0", (1,), (2,), (4,))
    program.config.add_optimization_profile(profile)
    context = program.build(fill).context
    values, output = np.array([4]), Memory(np.zeros(4, np.float32), program.device)
    context.set_tensor_address("x0", values.ctypes.data)
    context.set_tensor_address(program.engine[1], output.address)
    assert context.execute_async_v3(0)
    values[0] = 5
    assert not context.execute_async_v3(0)
    assert "cannot hold [5]" in program.logger.errors.pop()


def test_a_stream_writer_must_take_the_whole_engine(program):
    class Writer(trt.IStreamWriter):
        def __init__(self, room):
            self.room = room

        def write(self, data):
            self.taken = bytes(data)[: self.room]
            return len(self.taken)

    program.network.mark_output(relu(program, program.input(X)).get_output(0))
    large, small = Writer(1 << 30), Writer(10)
    assert program.builder.build_serialized_network_to_stream(program.network, program.config, large)
    assert trt.Runtime(program.logger).deserialize_cuda_engine(large.taken).get_tensor_shape("x0") == X.shape
    assert not program.builder.build_serialized_network_to_stream(program.network, program.config, small)
    assert "did not take the whole engine" in program.logger.errors.pop()


def test_a_communicator_is_refused_with_its_cause(program):
    assert not program.build(relu(program, program.input(X))).context.set_communicator(object())
    assert "several devices" in program.logger.errors.pop()


def test_no_object_takes_a_setting_that_it_lacks(program):
    x = program.input(X)
    layer = relu(program, x)
    program.build(layer)
    objects = [x, layer, program.builder, program.network, program.config, program.engine, program.context]
    objects += [program.network.add_loop(), program.builder.create_optimization_profile(), trt.DimsHW(1, 1)]
    objects += [trt.Runtime(program.logger), trt.OnnxParser(program.network, program.logger)]
    objects += [trt.Refitter(program.engine, program.logger), program.engine.create_engine_inspector()]
    objects += [cls(program.network, layer._native) for cls in trt.layers.CLASSES.values()]
    for holder in objects:
        with pytest.raises(AttributeError):
            holder.strides_nd = (2, 2)
    for holder, name in (program.engine, "refittable"), (program.network, "flags"), (x, "is_shape_tensor"):
        with pytest.raises(AttributeError):
            setattr(holder, name, True)


def test_an_equation_and_a_kind_can_change(program):
    x = program.input(X)
    einsum, activation = program.network.add_einsum([x], "abcd->abcd"), relu(program, x)
    einsum.equation, activation.type = "abcd->abdc", trt.ActivationType.TANH
    assert einsum.equation == "abcd->abdc"
    turned, squashed = program.build(einsum, activation).run()
    np.testing.assert_array_equal(turned, X.swapaxes(2, 3))
    np.testing.assert_allclose(squashed, np.tanh(X), atol=1e-5)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda p, layer: layer.set_input(1, layer.get_input(0)), "takes no input 1"),
        (lambda p, layer: layer.set_input(40, layer.get_input(0)), "has no input 40"),
        (lambda p, layer: layer.set_output_type(0, trt.int32), "add a cast"),
        (lambda p, layer: setattr(layer.get_output(0), "shape", (50,)), "not an input"),
        (lambda p, layer: setattr(layer.get_input(0), "location", trt.TensorLocation.HOST), "on the host"),
        (lambda p, layer: setattr(layer, "num_ranks", 2), "one device"),
        (lambda p, layer: setattr(p.config, "engine_capability", trt.EngineCapability.SAFETY), "safety"),
        (lambda p, layer: setattr(p.config, "runtime_platform", trt.RuntimePlatform.WINDOWS_AMD64), "Linux"),
    ],
)
def test_what_cannot_take_effect_fails_the_build(program, change, words):
    layer = relu(program, program.input(X))
    program.network.mark_output(layer.get_output(0))
    change(program, layer)
    assert words in program.refusal()


def test_a_hint_is_kept_and_warned_of(program):
    program.config.max_aux_streams = 4
    program.config.set_flag(trt.BuilderFlag.SPARSE_WEIGHTS)
    program.build(relu(program, program.input(X)))
    assert program.config.max_aux_streams == 4
    assert program.logger.warnings == [
        "the setting max_aux_streams has no effect in Ingot",
        "the flag SPARSE_WEIGHTS has no effect in Ingot",
    ]


def test_an_index_out_of_range_reads_zero_and_writes_nothing(program):
    net, table = program.network, np.arange(1, 7, dtype=np.float32).reshape(3, 2)
    data, rows = program.input(table), program.input(np.int32([2, 3, -1, -4]))
    pairs, updates = program.input(np.int32([[0, 1], [3, 0]])), program.input(np.float32([[7, 8], [9, 10]]))
    results = program.build(
        net.add_gather(data, rows, 0),
        net.add_gather(data, program.constant(9), 0),
        net.add_gather_v2(data, pairs, trt.GatherMode.ELEMENT),
        net.add_gather_v2(data, pairs, trt.GatherMode.ND),
        net.add_scatter(data, pairs, updates, trt.ScatterMode.ELEMENT),
        net.add_scatter(data, program.input(np.int32([[5], [1]])), updates, trt.ScatterMode.ND),
    ).run()
    assert [result.tolist() for result in results] == [
        [[5, 6], [0, 0], [5, 6], [0, 0]],
        [0, 0],
        [[1, 4], [0, 2]],
        [2, 0],
        [[7, 10], [3, 8], [5, 6]],
        [[1, 2], [9, 10], [5, 6]],
    ]


def test_only_caffes_rounding_drops_a_window(program):
    x = program.input(X[:, :1] + 21)

    def pool(kind, mode):
        layer = program.network.add_pooling_nd(x, kind, (2, 2))
        layer.stride_nd, layer.padding_nd, layer.padding_mode = (2, 2), (1, 1), mode
        return layer

    kind, mode = trt.PoolingType, trt.PaddingMode
    largest, caffes, average = program.build(
        pool(kind.MAX, mode.EXPLICIT_ROUND_UP),
        pool(kind.MAX, mode.CAFFE_ROUND_UP),
        pool(kind.AVERAGE, mode.EXPLICIT_ROUND_UP),
    ).run()
    assert largest.shape == (1, 1, 4, 4)
    assert largest[0, 0, :3, :3].tolist() == caffes[0, 0].tolist() == [[1, 3, 5], [11, 13, 15], [21, 23, 25]]
    np.testing.assert_allclose(
        average[0, 0], [[1, 2.5, 4.5, 0], [8.5, 10, 12, 0], [18.5, 20, 22, 0], [0] * 4], 1e-5
    )


def test_a_deconvolution_to_the_same_size_is_never_longer_than_its_filters_reach(program):
    layer = program.network.add_deconvolution_nd(program.input(X), 1, (1, 1), np.ones(2, np.float32))
    layer.stride_nd, layer.padding_mode = (2, 2), trt.PaddingMode.SAME_UPPER
    assert layer.get_output(0).shape == (1, 1, 9, 9)


def test_profiling_leaves_the_results_alone(program):
    g = Graph("nms")
    boxes, scores = g.inp("boxes", [1, 300, 4]), g.inp("scores", [1, 300, 3])
    found = g.EfficientNMS_TRT(
        boxes, scores, score_threshold=0.5, iou_threshold=0.5, max_output_boxes=20, outs=4
    )
    g.out(found[2], "best", [1, 20])
    g.out(
        g.ScatterElements(scores, np.zeros((1, 300, 3), np.int64), scores, axis=1, reduction="add"),
        "sums",
        [1, 300, 3],
    )
    program.parse(g.model())
    corners = g.uniform(0, 100, 1, 300, 2)
    feed = {"boxes": np.concatenate([corners, corners + 9], axis=2), "scores": g.uniform(0, 1, 1, 300, 3)}
    plain = program.build().run(**feed)

    class Layers(trt.IProfiler):
        count = 0

        def report_layer_time(self, layer_name, ms):
            self.count += 1

    program.context.profiler = Layers()
    for got, want in zip(program.run(**feed), plain, strict=True):
        np.testing.assert_array_equal(got, want)
    assert program.context.profiler.count > 1


# ---- Parsed models


def parsed_block(program, opset=17):
    g = Graph("block")
    y = g.Conv(g.inp("x", [1, 2, 5, 5]), np.ones((1, 2, 1, 1), np.float32), np.float32([1]))
    g.out(g.Erf(g.Flatten(g.Relu(y))), "y", [1, None])
    program.parse(g.model(opset))
    return program.network


def expected_of_block(sums):
    return np.vectorize(math.erf)(np.maximum(sums + 1, 0)).reshape(1, -1)


@pytest.mark.parametrize("opset", [11, 21])
def test_preprocessing_can_go_before_a_parsed_model(program, opset):
    net = parsed_block(program, opset)
    old, pixels = net.get_input(0), net.add_input("pixels", trt.uint8, (1, 3, 3, 2))
    shuffle = net.add_shuffle(net.add_cast(pixels, trt.float32).get_output(0))
    shuffle.first_transpose = (0, 3, 1, 2)
    scale = program.constant([[[[-1 / 20]]]], np.float32)
    net[0].set_input(
        0, net.add_elementwise(shuffle.get_output(0), scale, trt.ElementWiseOperation.PROD).get_output(0)
    )
    net.remove_tensor(old)
    assert net.get_output(0).shape == (1, 9)
    given = np.arange(18, dtype=np.uint8).reshape(1, 3, 3, 2)
    np.testing.assert_allclose(
        program.build().run(pixels=given)[0], expected_of_block(given.sum(3) / -20), atol=1e-5
    )


def test_a_parsed_layers_settings_can_be_read_and_changed(program):
    conv = parsed_block(program)[0]
    assert (conv.kernel_size_nd, conv.stride_nd, conv.num_output_maps) == ((1, 1), (1, 1), 1)
    assert (conv.kernel.tolist(), conv.bias.tolist()) == ([1, 1], [1])
    conv.stride_nd, conv.kernel = (2, 2), np.float32([0.1, 0])
    np.testing.assert_allclose(
        program.build().run(x=X)[0], expected_of_block(0.1 * X[:, 0, ::2, ::2]), atol=1e-5
    )


def test_a_refused_edit_of_a_parsed_layer_fails_the_build(program):
    flatten = parsed_block(program)[2]
    with pytest.raises(ingot.Error, match="cannot be read or changed"):
        _ = flatten.reshape_dims
    flatten.reshape_dims = (5, 5)
    assert "lacks a change that was refused" in program.refusal()


def test_an_initializer_can_come_from_the_callers_memory(program):
    g = Graph("scaled")
    g.out(g.Mul(g.inp("x", [2]), np.float32([0, 0])), "y", [2])
    parser, weights = trt.OnnxParser(program.network, program.logger), np.float32([2, 3])
    assert parser.load_model_proto(g.model().SerializeToString())
    assert parser.load_initializer(g.inits[0].name, weights.ctypes.data, weights.nbytes)
    assert parser.parse_model_proto()
    assert program.build().run(x=np.float32([1, 10]))[0].tolist() == [2, 30]


def test_the_parser_knows_what_it_supports(program):
    parser = trt.OnnxParser(program.network, program.logger)
    assert [
        parser.supports_operator(name) for name in ("Conv", "QuickGelu", "EfficientNMS_TRT", "Frobnicate")
    ] == [True] * 3 + [False]
    g = Graph("mixed")
    g.out(g.Frobnicate(g.Relu(g.inp("x", [2]))), "y", [2])
    assert not parser.supports_model_v2(g.model().SerializeToString())
    subgraphs = [
        (parser.get_subgraph_nodes(i), parser.is_subgraph_supported(i)) for i in range(parser.num_subgraphs)
    ]
    assert subgraphs == [([0], True), ([1], False)]


# ---- Debugging


def test_a_listener_gets_the_debug_tensors(program):
    inner = relu(program, program.input(X)).get_output(0)
    inner.name = "inner"
    program.network.mark_debug(inner)
    program.build(program.network.add_unary(inner, trt.UnaryOperation.NEG))
    seen = []

    class Listener(trt.IDebugListener):
        def process_debug_tensor(self, addr, location, type, shape, name, stream):
            seen.append((name, tuple(shape)))
            if program.device == "cpu":
                assert ctypes.string_at(addr, X.nbytes) == np.maximum(X, 0).tobytes()

    program.context.set_debug_listener(Listener())
    assert len(program.run()) == 1
    program.context.set_tensor_debug_state("inner", False)
    program.run()
    assert seen == [("inner", X.shape)]


def test_the_inspectors_json_holds_any_name(program):
    layer = relu(program, program.input(X))
    layer.name = 'a "quoted"\n\\ näme'
    program.config.profiling_verbosity = trt.ProfilingVerbosity.DETAILED
    text = (
        program.build(layer)
        .engine.create_engine_inspector()
        .get_engine_information(trt.LayerInformationFormat.JSON)
    )
    assert [step["Name"] for step in json.loads(text)["Layers"]] == [layer.name]


@pytest.mark.skipif(not shutil.which("clang-format-19"), reason="it needs the linters")
def test_both_faces_follow_from_the_tables():
    subprocess.run(
        [sys.executable, Path(__file__).parents[3] / "compat/nvinfer/spec/generate.py", "--check"], check=True
    )

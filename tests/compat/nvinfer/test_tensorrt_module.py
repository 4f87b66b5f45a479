"""ingot.tensorrt: parsing, editing, profiles, plugins, calibration, refitting and generations."""

import ctypes
import json
import os
import subprocess
import sys
import textwrap

import networks
import numpy as np
import onnx
import pytest
from field_cases import CASES
from onnx_graph import I64, Graph, save_external
from trt_programs import Memory, Program

import ingot
import ingot.tensorrt as trt

IMAGE = np.random.default_rng(0).standard_normal((2, 3, 32, 32)).astype(np.float32)


def scores_of(model, image=IMAGE):
    return ingot.build(model, device="cpu")(image)["scores"]


def add_profile(program, name, *shapes):
    profile = program.builder.create_optimization_profile()
    profile.set_shape(name, *shapes)
    program.config.add_optimization_profile(profile)


def test_a_model_with_profiles(program, tmp_path):
    save_external(networks.classifier(), tmp_path / "model.onnx")
    assert trt.OnnxParser(program.network, program.logger).parse_from_file(str(tmp_path / "model.onnx"))
    assert program.network.get_input(0).shape == (-1, 3, -1, -1)
    assert trt.LayerType.CONVOLUTION in {layer.type for layer in program.network}
    add_profile(program, "image", (1, 3, 32, 32), (2, 3, 32, 32), (4, 3, 32, 64))
    add_profile(program, "image", (5, 3, 32, 32), (8, 3, 32, 32), (9, 3, 32, 32))
    program.config.profiling_verbosity = trt.ProfilingVerbosity.DETAILED
    engine = program.build().engine

    assert engine.get_tensor_shape("image") == (-1, 3, 32, -1)
    assert engine.get_tensor_profile_shape("image", 1) == [(5, 3, 32, 32), (8, 3, 32, 32), (9, 3, 32, 32)]
    assert program.context.infer_shapes() == ["image"]
    np.testing.assert_allclose(program.run(image=IMAGE)[0], scores_of(networks.classifier()), atol=1e-4)
    description = json.loads(
        engine.create_engine_inspector().get_engine_information(trt.LayerInformationFormat.JSON)
    )
    assert len(description["Layers"]) == engine.num_layers and "LayerType" in description["Layers"][0]
    first, *_, last = description["Layers"]
    assert first["Inputs"][0]["Dimensions"][1] == 3 and last["Outputs"][0]["Dimensions"][-1] == 10
    assert ingot.load(engine.serialize(), device="cpu")(IMAGE)["scores"].shape == (2, 10)


def test_a_parsed_model_of_an_old_opset_can_be_edited(program):
    g = Graph("old")
    g.out(g.Relu(g.Neg(g.inp("x", ["n", 3]))), "y", ["n", 3])
    program.parse(g.model(opset=9))
    net = program.network
    x, y = net.get_input(0), net.get_output(0)
    x.name, x.shape, x.dtype = "pixels", (2, 3), trt.float16
    net.unmark_output(y)
    y.name = "before"
    total = net.add_reduce(y, trt.ReduceOperation.SUM, 1 << 1, False).get_output(0)
    total.name = "y"
    program.build(total, net.get_layer(0))
    assert list(program.engine)[:2] == ["pixels", "y"]
    sums, negated = program.run(pixels=np.array([[1, -2, -3], [-4, 5, 6]], np.float16))
    assert sums.tolist() == [5, 4] and negated[0].tolist() == [-1, 2, 3]


@pytest.mark.parametrize("is_parsed", [True, False])
def test_an_input_that_is_an_output_too(program, is_parsed):
    g = Graph("through")
    g.out(g.Neg(g.inp("x", ["n"])), "y", ["n"])
    g.out("x", "x", ["n"])
    if is_parsed:
        program.parse(g.model())
        assert (program.network.get_input(0).name, program.network.get_output(1).name) == ("__x", "x")
        add_profile(program, "__x", (1,), (2,), (4,))
        program.build()
    else:
        plan = ingot.build(g.model(), device=program.device).to_bytes()
        program.engine = trt.Runtime(program.logger).deserialize_cuda_engine(plan)
        program.context = program.engine.create_execution_context()
    assert list(program.engine) == ["__x", "y", "x"]
    for values in ([1, -2], [3, 4, 5]):
        negated, same = program.run(__x=np.float32(values))
        assert same.tolist() == (-negated).tolist() == values


def test_a_layer_can_stay_in_fp32(program):
    net, large = program.network, np.full((64, 64), 100, np.float32)
    x, plain = program.input(large), trt.MatrixOperation.NONE
    for name in ("first", "second"):
        layer = net.add_matrix_multiply(x, plain, program.constant(large, np.float32), plain)
        layer.name, layer.precision, x = name, trt.float32, layer.get_output(0)
    program.config.set_flag(trt.BuilderFlag.FP16)
    np.testing.assert_allclose(program.build(x).run()[0], 64 * 64 * 1e6, rtol=1e-5)


def test_a_shape_tensor_is_read_from_the_host(program):
    g = Graph("reshape")
    g.outs(g.Reshape(g.inp("x", [6]), g.inp("shape", [2], I64)))
    program.parse(g.model())
    profile = program.builder.create_optimization_profile()
    profile.set_shape_input("shape", (1, 1), (2, 3), (6, 6))
    program.config.add_optimization_profile(profile)
    context, output = program.build().context, program.engine[2]
    assert program.engine.get_tensor_location("shape") == trt.TensorLocation.HOST
    shape, x, y = (
        np.array([3, 2]),
        Memory(np.arange(6, dtype=np.float32), program.device),
        Memory(np.zeros(6, np.float32), program.device),
    )
    for name, address in {"shape": shape.ctypes.data, "x": x.address, output: y.address}.items():
        context.set_tensor_address(name, address)
    assert context.get_tensor_shape(output) == (3, 2)
    assert context.execute_async_v3(0) and y.read().tolist() == [0, 1, 2, 3, 4, 5]


def test_failures_are_logged_and_give_none(program):
    g = Graph("unknown")
    g.outs(g.Blur(g.inp("x", [1])))
    parser = trt.OnnxParser(program.network, program.logger)
    assert not parser.parse(g.model().SerializeToString())
    assert parser.get_error(0).code() == trt.ErrorCode.UNSUPPORTED_NODE and "Blur" in str(parser.get_error(0))
    assert "no output" in program.refusal()
    assert trt.Runtime(program.logger).deserialize_cuda_engine(b"ftrt" + bytes(99)) is None
    assert "TensorRT engine" in program.logger.errors.pop()

    program.logger.errors.clear()
    program.parse(networks.classifier())
    program.config.default_device_type = trt.DeviceType.DLA
    assert "no DLA back end" in program.refusal()
    program.config.set_flag(trt.BuilderFlag.GPU_FALLBACK)
    assert any("no DLA back end" in warning for warning in program.build().logger.warnings)


def test_plugins_from_a_library_are_found_by_a_models_nodes(build_folder, monkeypatch):
    monkeypatch.setenv("INGOT_DEVICE", "cpu")
    program, registry = Program("cpu"), trt.get_plugin_registry()
    assert registry.load_library(str(build_folder / "lib" / "libtest_plugins.so"))
    g = Graph("plugins")
    g.outs(g.Plus(g.Twice(g.inp("x", ["n", 2]), factor=10, domain="mine"), factor=0.5))
    program.parse(g.model())
    fields = trt.PluginFieldCollection(
        [trt.PluginField("factor", np.float32([2]), trt.PluginFieldType.FLOAT32)]
    )
    times = registry.get_plugin_creator("Times", "1").create_plugin("times", fields)
    program.build(program.network.add_plugin_v2([program.network.get_output(0)], times))
    handles = ctypes.c_int.in_dll(ctypes.CDLL(build_folder / "lib" / "libtest_plugins.so"), "live_handles")
    before = handles.value
    assert program.run(x=np.float32([[1, 2]]))[1].tolist() == [[3, 5], [21, 41]]
    assert handles.value == before + 1  # Twice and Times share it.
    del program.context
    assert handles.value == before


def test_efficient_nms_is_in_the_registry(program):
    boxes = program.input(np.float32([[[0, 0, 2, 2], [0, 0, 2, 1.9], [5, 5, 6, 6]]]))
    scores = program.input(np.float32([[[0.8], [0.9], [0.5]]]))
    values = {
        "iou_threshold": np.float32([0.5]),
        "score_threshold": np.float32([0.1]),
        "max_output_boxes": np.int32([3]),
    }
    creator = trt.get_plugin_registry().get_plugin_creator("EfficientNMS_TRT", "1")
    plugin = creator.create_plugin(
        "nms", trt.PluginFieldCollection(trt.PluginField(*item) for item in values.items())
    )
    layer = program.network.add_plugin_v2([boxes, scores], plugin)
    count, _, best, _ = program.build(*(layer.get_output(i) for i in range(4))).run()
    assert count.tolist() == [[2]] and best.tolist() == np.float32([[0.9, 0.5, 0]]).tolist()


class Calibrator(trt.IInt8EntropyCalibrator2):
    def __init__(self, batches, cache=None):
        trt.IInt8EntropyCalibrator2.__init__(self)
        self.batches, self.cache = iter(batches), cache

    def get_batch(self, names):
        assert names == ["image"]
        self.batch = next(self.batches, None)
        return None if self.batch is None else [self.batch.address]

    def read_calibration_cache(self):
        return self.cache

    def write_calibration_cache(self, cache):
        self.cache = bytes(cache)


def test_calibration_and_its_cache(program):
    g = Graph("wide")
    g.out(
        g.conv(g.Relu(g.conv(g.Relu(g.conv(g.inp("image", IMAGE.shape), 3, 128)), 128, 128, 1)), 128, 128, 1),
        "scores",
        None,
    )
    program.parse(g.model())
    expected = scores_of(g.model())
    program.config.set_flag(trt.BuilderFlag.INT8)
    assert "needs a calibrator" in program.refusal()

    def scores_with(calibrator):
        program.config.int8_calibrator = calibrator
        scores = program.build().run(image=IMAGE)[0]
        assert 1e-3 < np.linalg.norm(scores - expected) / np.linalg.norm(expected) < 0.05
        return scores

    calibrator = Calibrator([Memory(batch, program.device) for batch in (IMAGE, -IMAGE)])
    calibrated = scores_with(calibrator)
    assert calibrator.cache.startswith(b"TRT-101600-EntropyCalibration2\n")
    np.testing.assert_array_equal(scores_with(Calibrator([], calibrator.cache)), calibrated)
    # As TensorRT writes it: one symmetric scale for each tensor.
    scores_with(
        Calibrator([], b"\n".join(line for line in calibrator.cache.splitlines() if b"[ingot" not in line))
    )
    program.config.int8_calibrator = Calibrator([], b"TRT-8601-MinMaxCalibration\nimage 3c010a14")
    assert "not a name and a scale" in program.refusal()


def test_refit_by_name_by_role_and_from_a_model(program):
    model = networks.classifier()
    program.parse(model)
    program.config.set_flag(trt.BuilderFlag.REFIT)
    refitter = trt.Refitter(program.build().engine, program.logger)
    conv = next(node for node in model.graph.node if node.op_type == "Conv")
    tensors = {tensor.name: tensor for tensor in model.graph.initializer}
    assert set(conv.input[1:]) <= set(refitter.get_all_weights())

    kernel, bias = (-onnx.numpy_helper.to_array(tensors[name]) for name in conv.input[1:])
    assert not refitter.set_named_weights(conv.input[1], bias) and "was given" in program.logger.errors.pop()
    assert refitter.set_named_weights(conv.input[1], kernel)
    assert refitter.set_weights(conv.name, trt.WeightsRole.BIAS, bias)
    assert refitter.refit_cuda_engine()
    for name, array in zip(conv.input[1:], (kernel, bias), strict=True):
        tensors[name].CopyFrom(onnx.numpy_helper.from_array(array, name))
    np.testing.assert_allclose(program.run(image=IMAGE)[0], scores_of(model), atol=1e-4)

    assert trt.OnnxParserRefitter(refitter, program.logger).refit_from_bytes(
        networks.classifier().SerializeToString()
    )
    assert refitter.refit_cuda_engine()
    np.testing.assert_allclose(program.run(image=IMAGE)[0], scores_of(networks.classifier()), atol=1e-4)


def test_a_budget_for_weights_keeps_the_results(program):
    model = networks.perceptron(1024, 6)
    program.parse(model)
    program.config.set_flag(trt.BuilderFlag.WEIGHT_STREAMING)
    feed = {program.network.get_input(0).name: np.ones((2, 1024), np.float32)}
    expected, engine = program.build().run(**feed)[0], program.engine
    engine.weight_streaming_budget_v2 = 0
    assert "has contexts" in program.logger.errors.pop()
    del program.context
    engine.weight_streaming_budget_v2 = engine.streamable_weights_size // 2
    assert engine.weight_streaming_budget_v2 == engine.streamable_weights_size // 2 > 0
    program.context = engine.create_execution_context()
    np.testing.assert_array_equal(program.run(**feed)[0], expected)


@pytest.mark.gpu
def test_a_run_can_be_captured_in_the_callers_graph(monkeypatch):
    if ingot.gpu_count() == 0:
        pytest.skip("there is no GPU")
    torch = pytest.importorskip("torch")
    program = Program("cuda")
    program.parse(networks.classifier())
    context, x, y = program.build().context, torch.zeros(IMAGE.shape).cuda(), torch.zeros(2, 10).cuda()
    context.set_input_shape("image", x.shape)
    assert context.execute_v2([x.data_ptr(), y.data_ptr()])
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        assert context.execute_async_v3(torch.cuda.current_stream().cuda_stream)
    x.copy_(torch.from_numpy(IMAGE))
    graph.replay()
    np.testing.assert_allclose(y.cpu(), scores_of(networks.classifier()), atol=1e-4)


SCRIPT = """
    import importlib.metadata, subprocess, sys
    import numpy as np
    import tensorrt as trt
    from tensorrt.tensorrt import ICudaEngine

    assert __name__ == "__main__" and importlib.metadata.version("tensorrt") == trt.__version__
    with trt.Builder(trt.Logger()) as builder, builder.create_network(1) as network:
        assert trt.OnnxParser(network, builder.logger).parse_from_file(sys.argv[1])
        config = builder.create_builder_config()
        for rows in (2, 4):
            profile = builder.create_optimization_profile()
            profile.set_shape("ids", (1,), (rows,), (rows,))
            config.add_optimization_profile(profile)
        plan = builder.build_serialized_network(network, config)
    engine = trt.Runtime(builder.logger).deserialize_cuda_engine(plan)
    context = engine.create_execution_context()
    ids = np.array([1, -2, 3], trt.nptype(engine.get_tensor_dtype("ids")))
    out = np.zeros_like(ids)
    if hasattr(engine, "num_bindings"):
        assert list(engine)[2:] == ["ids [profile 1]", "out [profile 1]"] and engine.binding_is_input(2)
        context.active_optimization_profile = 1
        context.set_binding_shape(2, ids.shape)
        assert context.execute_async_v2([0, 0, ids.ctypes.data, out.ctypes.data], 0)
    else:
        context.set_optimization_profile_async(1, 0)
        context.set_input_shape("ids", ids.shape)
        assert context.execute_v2([ids.ctypes.data, out.ctypes.data])
    asks = "import tensorrt; print(tensorrt.__version__)"
    child = subprocess.check_output([sys.executable, "-c", asks], text=True)
    print(child.split(".")[0], hasattr(engine, "num_bindings"), out.dtype, out)
"""


@pytest.mark.parametrize(
    ("major", "way", "expected"),
    [
        ("7", ["script.py"], "7 True int32"),
        ("8", ["-m", "script"], "8 True int32"),
        ("", ["script.py"], "10 False int64"),
    ],
)
def test_a_script_of_each_generation_runs_unchanged(tmp_path, major, way, expected):
    g = Graph("ids")
    g.out(g.Neg(g.inp("ids", ["n"], I64)), "out", ["n"], I64)
    onnx.save(g.model(), tmp_path / "model.onnx")
    (tmp_path / "script.py").write_text(textwrap.dedent(SCRIPT))
    environment = os.environ | {"INGOT_TENSORRT_MAJOR": major, "INGOT_DEVICE": "cpu"}
    command = [sys.executable, "-m", "ingot.tensorrt", *way, "model.onnx"]
    assert (
        subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)
        == f"{expected} [-1  2 -3]\n"
    )


def test_the_command_line_loads_plugins(cli, build_folder, tmp_path, monkeypatch):
    monkeypatch.setenv("INGOT_DEVICE", "cpu")
    g = Graph("plugin")
    g.out(g.Twice(g.inp("x", [1]), factor=10.0), "y", [2])
    onnx.save(g.model(), tmp_path / "model.onnx")
    np.save(tmp_path / "x.npy", np.float32([3]))
    library = build_folder / "lib" / "libtest_plugins.so"
    cli("build", "model.onnx", "--device", "cpu", "--operators", library)
    cli("refit", "model.engine", "model.onnx", "--operators", library, "-o", "model.engine")
    for file in "model.onnx", "model.engine":
        cli("run", file, "--device", "cpu", "--operators", library, "--input", "x.npy", "-o", "y.npy")
        assert np.load(tmp_path / "y.npy").tolist() == [3, 30]


@pytest.mark.parametrize("name", list(CASES)[::4])
def test_a_model_from_the_field_gives_what_the_native_api_gives(program, name):
    model, feeds = CASES[name]()
    native = ingot.build(model, device=program.device, effort=0)
    program.parse(model)
    program.build()
    for feed in feeds:
        for result, expected in zip(program.run(**feed), native(feed).values(), strict=True):
            np.testing.assert_array_equal(result, expected)

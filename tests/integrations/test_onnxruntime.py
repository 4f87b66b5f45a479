import json
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import networks
import numpy as np
import onnx
import onnxruntime as ort
import pytest
from judge import assert_close, peer_session
from networks import normal
from onnx_graph import BOOL, I64, Graph, save_external

import ingot
from ingot.onnxruntime import PROVIDER, add_provider

pytestmark = pytest.mark.usefixtures("cache")


@pytest.fixture(autouse=True)
def provider(tmp_path, monkeypatch):
    try:
        ingot.onnxruntime.library_path()
    except ingot.Error:
        pytest.skip("the provider was not built")
    monkeypatch.chdir(tmp_path)  # For the profiles.


def session_for(model, optimizes=True, **options):
    settings = ort.SessionOptions()
    settings.enable_profiling = True
    if not optimizes:
        settings.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    add_provider(settings, **{"device": "cpu", "effort": 0} | options)
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
    return ort.InferenceSession(source, settings, enable_fallback=False)


def steps_of(model, feeds, tolerance=2e-5, source=None, **options):
    """Checks the answers, and gives the steps of a run: "Ingot", or one of ONNX Runtime's operators."""
    session, peer = session_for(source or model, **options), peer_session(model)
    for feed in feeds:
        for actual, expected in zip(session.run(None, feed), peer.run(None, feed), strict=True):
            assert_close(actual, expected, tolerance)
    events = json.loads(Path(session.end_profiling()).read_text())
    nodes = [event["args"] for event in events if event["name"].endswith("_kernel_time")]
    return ["Ingot" if n["provider"] == PROVIDER else n["op_name"] for n in nodes[: len(nodes) // len(feeds)]]


def cached_engines(cache):
    return [ingot.load(path, device="cpu") for path in cache.glob("engines/*")]


@pytest.mark.parametrize("optimizes", [True, False])
@pytest.mark.parametrize("name", networks.WITH_FEEDS)
def test_a_whole_network_is_one_step(device, name, optimizes):
    model, feeds = networks.WITH_FEEDS[name]()
    assert steps_of(model, feeds, device=device, optimizes=optimizes) == ["Ingot"]


def test_a_foreign_node_in_the_middle_makes_three_steps(device):
    feeds = [{"x": normal(batch, 16)} for batch in (1, 7)]
    assert steps_of(networks.with_foreign_node(), feeds, device=device) == ["Ingot", "Scaler", "Ingot"]


def test_sizes_from_the_data_and_control_flow(device):
    g = Graph("flow")
    x = g.inp("x", ["n"])
    branches = {}
    for name, operator in (("then_branch", "Neg"), ("else_branch", "Exp")):
        branch = g.sub(name)
        branch.out(getattr(branch, operator)(branch.Mul(x, 2.0)), f"{name}_y", ["n"])
        branches[name] = branch.graph()
    y = g.If(g.inp("flag", [], BOOL), **branches)
    g.out(g.NonZero(g.Greater(y, 1.0)), "found", [1, None], I64)
    g.out(y, "y", ["n"])
    feeds = [{"x": normal(n), "flag": np.array(flag)} for n, flag in ((9, True), (9, False), (0, True))]
    assert steps_of(g.model(), feeds, device=device) == ["Ingot"]


def test_a_constant_that_two_parts_need_and_a_node_that_nothing_reads():
    g = Graph("shared")
    weight = g.Transpose(g.rand(4, 4))
    hidden = g.MatMul(g.inp("x", [2, 4]), weight)
    g.Softsign(g.Abs(hidden))
    g.out(g.MatMul(g.Softsign(hidden), weight), "y", [2, 4])
    steps = steps_of(g.model(), [{"x": normal(2, 4)}], optimizes=False, excluded=["Softsign"])
    assert sorted(steps) == ["Ingot", "Ingot", "Softsign", "Softsign"]


def test_an_initializer_that_is_an_input_can_be_overridden():
    g = Graph("defaults")
    scale = g.const(np.full(3, 2, np.float32))
    g.out(g.Mul(g.inp("x", [3]), g.inp(scale, [3])), "y", [3])
    assert steps_of(g.model(), [{"x": normal(3)}, {"x": normal(3), scale: normal(3, seed=1)}]) == ["Ingot"]


def test_tensors_of_half_bytes_stay_with_onnx_runtime():
    g = Graph("nibbles")
    codes = g.QuantizeLinear(g.Relu(g.inp("x", [6])), 0.25, output_dtype=onnx.TensorProto.INT4)
    g.out(g.Neg(g.DequantizeLinear(codes, 0.25)), "y", [6])
    steps = steps_of(g.model(21), [{"x": normal(6)}], optimizes=False, excluded=["DequantizeLinear"])
    assert steps == ["Ingot", "QuantizeLinear", "DequantizeLinear", "Ingot"]


def test_external_weights_and_the_cache(tmp_path, cache):
    model, feeds = networks.WITH_FEEDS["encoder"]()
    save_external(model, tmp_path / "model.onnx")
    for _ in range(2):
        assert steps_of(model, feeds, source=tmp_path / "model.onnx") == ["Ingot"]
    assert len(cached_engines(cache)) == 1


def test_threads_share_a_session(device):
    model = networks.classifier()
    session, peer = session_for(model, device=device), peer_session(model)
    feeds = [{"image": normal(1 + i % 3, 3, 16 + i, 24, seed=i)} for i in range(24)]
    with ThreadPoolExecutor(4) as threads:
        for feed, actual in zip(feeds, threads.map(lambda feed: session.run(None, feed), feeds), strict=True):
            assert_close(actual, peer.run(None, feed), 2e-5)


def test_the_tensorrt_providers_options(cache, capfd):
    steps = steps_of(
        networks.with_foreign_node(),
        [{"x": normal(3, 16)}],
        tolerance=5e-3,
        device_id=0,
        trt_fp16_enable=True,
        trt_max_workspace_size=1 << 30,
        trt_engine_cache_enable=True,
        trt_dla_enable=True,
        trt_op_types_to_exclude="Relu",
        trt_min_subgraph_size=3,
        trt_profile_min_shapes="x:1x16,x:16x16",
        trt_profile_opt_shapes="x:4x16,x:32x16",
        trt_profile_max_shapes="x:8x16,x:64x16",
    )
    assert steps == ["Ingot", "Relu", "Scaler", "Ingot"]
    batch = ingot.DimensionInfo("batch", (1, 16), (4, 32), (8, 64))
    assert {engine.info().precision for engine in cached_engines(cache)} == {"fp16"}
    assert all(batch in e.info().dimensions for e in cached_engines(cache) if e.info().plans)
    assert capfd.readouterr().err.count("has no effect") == 1


def test_tensorrts_calibration_table(tmp_path, cache):
    g = Graph("table")
    g.out(g.conv(g.inp("x", [1, 64, 16, 16]), 64, 64), "y", [1, 64, 16, 16])
    (tmp_path / "table").write_text(
        f"TRT-8601-EntropyCalibration2\nx: {np.float32(5 / 127).view(np.uint32):x}\n"
    )
    options = {"trt_int8_enable": True, "trt_int8_calibration_table_name": tmp_path / "table"}
    steps_of(
        g.model(), [{"x": normal(1, 64, 16, 16)}], 3e-2, trt_int8_use_native_calibration_table=1, **options
    )
    assert cached_engines(cache)[0].info().precision == "int8"
    with pytest.raises(Exception, match="only TensorRT's own form"):
        session_for(g.model(), **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"precison": "fp16"}, "'precison' is not an option"),
        ({"precision": "fp17"}, "fp17"),
        ({"trt_fp16_enable": "yes"}, "neither true nor false"),
        ({"effort": "high"}, "not a count"),
    ],
)
def test_a_wrong_option_fails_the_session(options, message):
    with pytest.raises(Exception, match=message):
        session_for(networks.perceptron(4, 1), **options)


def test_a_failed_run_leaves_the_session_usable():
    g = Graph("pair")
    g.out(g.Add(g.inp("a", [None]), g.inp("b", [None])), "sum", [None])
    session = session_for(g.model())
    with pytest.raises(Exception, match="Add_0"):
        session.run(None, {"a": normal(2), "b": normal(3)})
    assert_close(session.run(None, {"a": normal(3), "b": normal(3)}), [2 * normal(3)], 0)


@pytest.mark.full
def test_from_cpp(build_folder, tmp_path):
    headers = re.search("ONNXRUNTIME_INCLUDE_DIR:PATH=(.*)", (build_folder / "CMakeCache.txt").read_text())[1]
    (library,) = Path(ort.capi.__path__[0]).glob("libonnxruntime.so.*")
    Path("libonnxruntime.so.1").symlink_to(library)
    source = Path(__file__).parents[2] / "examples" / "in_onnxruntime.cpp"
    subprocess.run(
        ["c++", "-std=c++17", f"-I{headers}", source, library, f"-Wl,-rpath,{tmp_path}"], check=True
    )
    onnx.save(networks.with_foreign_node(), "model.onnx")
    text = subprocess.check_output(["./a.out", ingot.onnxruntime.library_path(), "model.onnx"], text=True)
    assert text == "An output of 4 elements\n"
    assert cached_engines(tmp_path / "cache")

"""New weights for a built engine."""

import contextlib
import io
import re
import threading
import zipfile

import networks
import numpy as np
import onnx
import pytest
from judge import assert_close, peer_session
from mutations import changed_bytes
from networks import normal
from onnx import numpy_helper
from onnx_graph import I64, Graph

import ingot

FEED = {"image": normal(2, 3, 32, 32)}


def retrained(model, which=slice(None)):
    """A copy with other weights, and those weights by name."""
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    weights = {}
    for seed, tensor in enumerate(list(copy.graph.initializer)[which]):
        old = numpy_helper.to_array(tensor)
        weights[tensor.name] = normal(*old.shape, seed=seed + 1) * old.std()
        tensor.CopyFrom(numpy_helper.from_array(weights[tensor.name], tensor.name))
    return copy, weights


def kernels_of(engine):
    return [step.kernel for step in engine.info().plans[0].steps]


def test_python_refits_from_an_archive(tmp_path):
    new, weights = retrained(networks.classifier())
    archive = tmp_path / "weights.npz"
    np.savez(archive, **weights)
    with zipfile.ZipFile(archive, "a") as zipped_on_a_mac:
        zipped_on_a_mac.writestr("__MACOSX/", b"")
        zipped_on_a_mac.writestr("__MACOSX/._w.npy", b"\0\5\x16\7")
    for source in archive, archive.read_bytes():
        engine = ingot.build(networks.classifier(), device="cpu")
        engine.refit(source)
        assert_close(engine(FEED)["scores"], peer_session(new).run(None, FEED)[0], 1e-4)
    with pytest.raises(ingot.Error, match="not a whole"):
        engine.refit(archive.read_bytes()[:-30])
    np.save(tmp_path / "one.npy", normal(2))
    with pytest.raises(ingot.Error, match="does not say which weight"):
        engine.refit(tmp_path / "one.npy")
    with zipfile.ZipFile(tmp_path / "model.pt", "w") as checkpoint:
        checkpoint.writestr("model/data.pkl", b"\x80\2")
    with pytest.raises(ingot.Error, match="is a PyTorch checkpoint"):
        engine.refit(tmp_path / "model.pt")


def test_a_changed_archive_is_read_or_refused():
    model = networks.perceptron(4, 1)
    engine = ingot.build(model, device="cpu")
    for save in np.savez, np.savez_compressed:
        save(file := io.BytesIO(), **retrained(model)[1])
        for changed in changed_bytes(file.getvalue(), count=200):
            with contextlib.suppress(ingot.Error):
                engine.refit(changed)


@pytest.mark.parametrize("precision", ["fp32", "fp16", "int8"])
@pytest.mark.parametrize("source", ["some names", "all names", "model"])
def test_a_refit_gives_what_a_build_would_with_the_same_kernels(device, precision, source):
    model = networks.classifier()
    options = {"device": device, "precision": precision, "shapes": {"image": (1, 3, 32, 32)}}
    if precision == "int8":
        options["ranges"] = ingot.build(model, calibration=[FEED], effort=0, **options).info().ranges
    engine = ingot.build(model, **options)
    context, kernels = engine.create_context(), kernels_of(engine)
    before = context.run(FEED)["scores"]

    other, weights = retrained(model, slice(2, 6) if source == "some names" else slice(None))
    engine.refit(other if source == "model" else weights)
    expected = ingot.build(other, effort=0, **options)(FEED)["scores"]
    tolerance = {"fp32": 1e-5, "fp16": 2e-3, "int8": 5e-3}[precision]
    assert not np.allclose(before, expected, rtol=0.02, atol=1e-3)
    assert_close(context.run(FEED)["scores"], expected, tolerance)
    assert_close(ingot.load(engine.to_bytes(), device="cpu")(FEED)["scores"], expected, 10 * tolerance)
    assert kernels_of(engine) == kernels


def test_a_calibration_follows_a_model_whose_names_differ():
    model, x = networks.perceptron(64, 4), normal(32, 64)
    engine = ingot.build(model, device="cpu", precision="int8", calibration=x, float_layers=["MatMul_3"])
    before = engine(x)["y"], [step.precision for step in engine.info().plans[0].steps]

    # Each name goes to the next layer's node.
    def shifted(name):
        return re.sub(r"_(\d+)", lambda number: f"_{int(number[1]) + 3}", name)

    for node in model.graph.node:
        node.name = shifted(node.name)
        node.input[:], node.output[:] = map(shifted, list(node.input)), map(shifted, list(node.output))
    engine.refit(model)
    np.testing.assert_array_equal(engine(x)["y"], before[0])
    assert [step.precision for step in engine.info().plans[0].steps] == before[1]


def test_a_weight_that_is_also_used_in_float_keeps_its_digits():
    g = Graph("tied")
    table = g.const(g.rand(200, 64))
    rows = g.Gather(g.Mul(table, 16.0), g.inp("tokens", ["count"], I64))
    g.out(g.MatMul(g.Tanh(rows), g.Transpose(table)), "scores", ["count", 200])
    g.out(g.Neg(rows), "rows", ["count", 64])
    tokens = np.arange(50)
    engine = ingot.build(g.model(), device="cpu", precision="int8", calibration=tokens)
    before = engine(tokens)["rows"]
    engine.refit({})
    np.testing.assert_array_equal(engine(tokens)["rows"], before)


def test_a_refit_that_would_have_to_stream_is_refused():
    model = networks.perceptron(1024, 7)
    ingot.trim_memory("cpu")
    ingot.set_memory_limit(ingot.memory_usage("cpu").total + (52 << 20), "cpu")
    try:
        engine = ingot.build(model, device="cpu")
        with pytest.raises(ingot.Error, match="no room for the new weights beside the old"):
            engine.refit(model)
    finally:
        ingot.set_memory_limit(None, "cpu")


def test_weights_that_the_first_build_folded_away_come_back(device):
    model = networks.perceptron(16, 2)
    other, weights = retrained(model)
    for tensor in model.graph.initializer:
        tensor.CopyFrom(numpy_helper.from_array(np.zeros(tensor.dims, np.float32), tensor.name))
    engine = ingot.build(model, device=device)
    engine.refit(weights)
    x = normal(3, 16)
    assert_close(engine(x)["y"], peer_session(other).run(None, {"x": x})[0], 1e-5)


def test_each_run_has_wholly_the_old_weights_or_the_new(device):
    model = networks.perceptron(128, 6)
    models = [model, retrained(model)[0]]
    engine, x = ingot.build(model, device=device), normal(4, 128)
    answers = [ingot.build(each, device=device)(x)["y"] for each in models]
    done, seen = threading.Event(), []

    def run():
        context = engine.create_context(threads=1)
        while not done.is_set():
            result = context.run({"x": x})["y"]
            seen.append(tuple(np.allclose(result, answer, atol=1e-5) for answer in answers))

    threads = [threading.Thread(target=run) for _ in range(3)]
    for thread in threads:
        thread.start()
    for turn in range(1, 12):
        engine.refit(models[turn % 2])
    done.set()
    for thread in threads:
        thread.join()
    assert seen and all(any(matches) for matches in seen)
    assert_close(engine(x)["y"], answers[1], 1e-5)


def test_an_engine_for_another_machine_keeps_its_plans_and_code(nvrtc):
    model = networks.classifier()
    engine = ingot.build(model, device="sm_86,cpu", precision="fp16")
    before = engine.info()
    engine.refit(retrained(model)[0])
    assert engine.info().plans == before.plans


def test_a_refit_that_fails_changes_nothing():
    model = networks.perceptron(32, 2)
    engine, x = ingot.build(model, device="cpu"), normal(2, 32)
    before = engine(x)["y"]
    assert [(weight.name, weight.shape) for weight in engine.weights][:2] == [("c0", (32, 32)), ("c1", (32,))]
    for weights, message in [
        ({"c0": normal(32, 32), "other": normal(3)}, "no weight named 'other'"),
        ({"c0": normal(32, 31)}, r"'c0' has shape \[32, 31\], but the model's has \[32, 32\]"),
        ({"c1": np.zeros(32, np.int32)}, "'c1' is i32, but the model's is f32"),
        (networks.perceptron(32, 3), "another graph: it has node 'MatMul_6'"),
        (networks.perceptron(16, 2), "other inputs or outputs"),
    ]:
        with pytest.raises(ingot.Error, match=message):
            engine.refit(weights)
        np.testing.assert_array_equal(engine(x)["y"], before)


def test_the_command_refits_from_a_model_or_an_archive(cli, classifier, tmp_path):
    other, weights = retrained(networks.classifier())
    onnx.save(other, tmp_path / "other.onnx")
    np.savez(tmp_path / "weights.npz", **weights)
    cli("build", classifier, "--device", "cpu")
    for source in ["other.onnx", "weights.npz"]:
        cli("refit", "classifier.engine", source, "-o", "new.engine")
        result = ingot.load(tmp_path / "new.engine", device="cpu")(FEED)["scores"]
        assert_close(result, peer_session(other).run(None, FEED)[0], 1e-5)
    assert "not an Ingot engine" in cli.fails("refit", "other.onnx", "weights.npz", "-o", "bad.engine")


@pytest.mark.gpu
@pytest.mark.skipif(ingot.gpu_count() == 0, reason="there is no GPU")
def test_a_captured_graph_follows_a_refit():
    torch = pytest.importorskip("torch")
    engine, x = ingot.build(networks.perceptron(64, 3), device="cuda", effort=0), normal(2, 64)
    context, graph = engine.create_context(), torch.cuda.CUDAGraph()
    on_gpu, y = torch.from_numpy(x).cuda(), torch.empty(2, 64, device="cuda")
    with torch.cuda.graph(graph):
        context.run({"x": on_gpu}, {"y": y}, torch.cuda.current_stream())
    for seed in 1, 2:
        engine.refit({w.name: normal(*w.shape, seed=[seed, i]) / 8 for i, w in enumerate(engine.weights)})
        graph.replay()
        np.testing.assert_array_equal(y.cpu().numpy(), engine(x)["y"])

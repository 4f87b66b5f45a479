"""Fusions that rewrite a layer's constants. An engine must still give its model back, and take a refit."""

import re

import numpy as np
import onnx
import pytest
from judge import assert_close, peer_session, relative_error
from onnx_graph import Graph

import ingot

WIDTH = 256


def normed_convolution(gain):
    g = Graph("batch_norm")
    x = g.Conv(g.inp("x", [2, WIDTH, 5, 5]), g.rand(WIDTH, WIDTH, 3, 3, scale=0.02))
    gains = np.linspace(gain, 2, WIDTH, dtype=np.float32)
    g.outs(g.Relu(g.BatchNormalization(x, gains, g.rand(WIDTH), g.rand(WIDTH), np.ones(WIDTH, np.float32))))
    return g, {"x": g.rand(2, WIDTH, 5, 5)}


def gated_block():
    g = Graph("block")
    x = g.linear(g.inp("x", [600, 64]), 64, WIDTH)
    x = g.LayerNormalization(x, g.uniform(0.5, 2, WIDTH), g.rand(WIDTH))
    gate = g.linear(x, WIDTH, 8192)
    gated = g.Mul(g.Mul(gate, g.Sigmoid(gate)), g.linear(x, WIDTH, 8192))
    g.outs(g.linear(gated, 8192, 16))
    return g, {"x": g.rand(600, 64)}


def saved_for_gpu(g, path):
    ingot.build(g.model(21), device="sm_90", precision="fp16").save(path)
    return path


@pytest.mark.parametrize(
    ("gain", "step"), [(0.5, "conv 3x3 + add + max"), (1e-6, "conv 3x3 + mul + add + max")]
)
def test_a_batch_norm_is_folded_unless_weights_would_lose_digits(cli, tmp_path, gain, step):
    g, feed = normed_convolution(gain)
    path = saved_for_gpu(g, tmp_path / "model.engine")
    assert step in cli("inspect", path).stdout
    bytes_in_fp16 = 2 * WIDTH * WIDTH * 9
    assert path.stat().st_size < 1.5 * bytes_in_fp16
    actual = ingot.load(path, device="cpu")(feed)
    assert_close(list(actual.values()), peer_session(g.model(21)).run(None, feed), 2e-3)


def test_a_norm_and_a_gate_need_no_steps_and_no_second_copy_of_weights(cli, tmp_path):
    g, feed = gated_block()
    path = saved_for_gpu(g, tmp_path / "model.engine")
    steps = cli("inspect", path).stdout
    assert len(re.findall(r"^ *\d+  matmul", steps, re.MULTILINE)) == 3
    assert "sqrt" not in steps
    bytes_in_fp16 = 2 * 2 * WIDTH * 8192
    assert path.stat().st_size < 1.3 * bytes_in_fp16
    actual = ingot.load(path, device="cpu")(feed)
    assert_close(list(actual.values()), peer_session(g.model(21)).run(None, feed), 2e-3)


@pytest.mark.parametrize("precision", ["fp16", "int8"])
def test_chained_layers_give_their_weights_back(nvrtc, precision):
    g = Graph("chain")
    x = g.inp("x", ["batch", 64])
    for depth, width in (64, 64), (64, 256), (256, 64), (64, 1024):
        x = g.Relu(g.linear(x, depth, width))
    g.outs(x)
    feed = {"x": g.rand(40, 64)}
    options = {"calibration": feed["x"], "max_error": 1} if precision == "int8" else {}
    engine = ingot.build(
        g.model(21), device="sm_90", precision=precision, shapes={"batch": 1 << 18}, **options
    )
    assert any("chain" in step.kernel for step in engine.info().plans[0].steps)
    actual = ingot.load(engine.to_bytes(), device="cpu")(feed)
    expected = peer_session(g.model(21)).run(None, feed)[0]
    assert relative_error(*actual.values(), expected) < (0.05 if precision == "int8" else 2e-3)


@pytest.mark.parametrize(("largest", "keeps_step"), [(8, False), (2000, True)])
def test_a_norm_keeps_its_step_if_one_scale_dwarfs_the_others(cli, tmp_path, largest, keeps_step):
    g = Graph("outlier")
    scale = g.uniform(0.5, 2, WIDTH)
    scale[0] = largest
    x = g.LayerNormalization(g.linear(g.inp("x", [600, 64]), 64, WIDTH), scale)
    g.outs(g.linear(g.Relu(g.linear(x, WIDTH, 64)), 64, 16))
    steps = cli("inspect", saved_for_gpu(g, tmp_path / "model.engine")).stdout
    assert len(re.findall(r"^ *\d+  (?!matmul).*LayerNormalization", steps, re.MULTILINE)) == keeps_step


@pytest.mark.parametrize("make", [gated_block, lambda: normed_convolution(0.5)], ids=["block", "batch_norm"])
def test_a_refit_reaches_the_derived_constants(device, make):
    g, feed = make()
    model = g.model(21)
    engine = ingot.build(model, device=device, precision="fp16")
    vectors = {
        t.name: 1.5 * onnx.numpy_helper.to_array(t) for t in model.graph.initializer if t.dims == [WIDTH]
    }
    engine.refit(vectors)
    for tensor in model.graph.initializer:
        if tensor.name in vectors:
            tensor.CopyFrom(onnx.numpy_helper.from_array(vectors[tensor.name], tensor.name))
    assert_close(list(engine(feed).values()), peer_session(model).run(None, feed), 5e-3)

import networks
import numpy as np
import onnx
import pytest
from onnx_graph import Graph

import ingot


def test_right_engine_passes(cli, classifier):
    assert cli("check", classifier, "--shape", "image=1x3x16x16").stdout.split()[-1] == "ok"


def test_engine_file_is_checked_against_the_model_inside_it(cli, tmp_path):
    ingot.build(networks.perceptron(4, 1), device="cpu").save(tmp_path / "model.engine")
    assert cli("check", "model.engine").stdout.split()[-1] == "ok"


def test_a_quantised_file_is_judged_as_a_calibrated_engine_is():
    g = Graph("codes")
    scale, zero = np.float32(0.05), np.int8(0)
    g.outs(g.DequantizeLinear(g.QuantizeLinear(g.inp("x", [4, 8]), scale, zero), scale, zero))
    report = ingot.check(ingot.build(g.model(), device="cpu"), {"x": g.rand(4, 8)})
    assert report.passed and report.tolerance == 0.1


def ill_conditioned():
    """Its sine magnifies the rounding of a long sum. Returns the model, a feed and the sine's node."""
    g = Graph("chaos")
    x = g.inp("x", [64, 256])
    calm = g.Tanh(g.linear(g.Relu(g.linear(x, 256, 256)), 256, 8))
    wild = g.Sin(g.Mul(g.linear(x, 256, 8), 1e5))
    g.outs(g.Sigmoid(g.Add(g.linear(wild, 8, 8), g.Neg(calm))))
    return g.model(), {"x": g.rand(64, 256)}, wild.removesuffix("_o0")


def test_names_the_first_node_that_differs(device):
    model, feed, sine = ill_conditioned()
    report = ingot.check(ingot.build(model, device=device), feed)
    assert (report.passed, report.node) == (False, sine)
    assert max(report.errors.values()) > report.tolerance == 1e-4


def test_command_fails_with_the_node(cli, tmp_path):
    model, _, sine = ill_conditioned()
    onnx.save(model, tmp_path / "model.onnx")
    result = cli.finish("check", "model.onnx")
    assert result.returncode == 1
    assert f"node '{sine}' (Sin) is the first to differ" in result.stderr
    cli("check", "model.onnx", "--tolerance", "1")


def test_names_the_node_that_first_gives_a_nan(device):
    g = Graph("nan")
    g.outs(g.Tanh(g.Add(g.Sqrt(g.Neg(g.inp("x", [3]))), 1.0)))
    report = ingot.check(ingot.build(g.model(), device=device), {"x": np.ones(3, np.float32)})
    assert (report.passed, report.node) == (True, "Sqrt_1")
    assert "NaN" in report.finding


def test_names_the_node_that_overflows_and_keeping_it_in_fp32_mends_it(device):
    if device == "cpu":
        pytest.skip("the CPU computes FP16 in FP32")
    g = Graph("overflow")
    large = g.MatMul(g.inp("x", [16, 64]), g.rand(64, 64, scale=100))
    g.outs(g.MatMul(large, g.rand(64, 64, scale=1e-3)))
    feed = {"x": g.rand(16, 64, scale=100)}
    report = ingot.check(ingot.build(g.model(), device=device, precision="fp16"), feed)
    assert (report.passed, report.node) == (False, "MatMul_0")
    assert "overflows" in report.finding
    kept = ingot.build(g.model(), device=device, precision="fp16", keep_fp32=["MatMul_0", "MatMul_1"])
    assert ingot.check(kept, feed).passed

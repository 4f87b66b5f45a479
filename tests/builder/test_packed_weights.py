"""Float models whose weights Ingot packs."""

import numpy as np
import onnx
import pytest
from judge import peer_session, relative_error
from networks import normal
from onnx_graph import I64, Graph

import ingot


def three_layers(seed="layers"):
    """Its weights lie both ways round, and the last layer's depth is no multiple of a block."""
    g = Graph(seed)
    x = g.Relu(g.linear(g.inp("x", ["batch", 256]), 256, 512))
    x = g.Tanh(g.Gemm(x, g.rand(200, 512, scale=0.04), g.rand(200), transB=1))
    g.out(g.linear(x, 200, 40), "y", ["batch", 40])
    return g.model()


def error_of(engine, model, feed):
    return relative_error(engine(feed)["y"], peer_session(model).run(None, feed)[0])


def precisions_of(engine):
    return [step.precision.partition(", ")[2] for step in engine.info().plans[0].steps if step.precision]


@pytest.mark.parametrize(("kind", "most_error", "most_size"), [("int4", 0.12, 0.25), ("int8", 0.01, 0.35)])
def test_weights_are_packed_and_stored_once(device, kind, most_error, most_size):
    model = three_layers()
    engine = ingot.build(model, device=device, weight_precision=kind, effort=0)
    assert precisions_of(engine) == [f"{kind} weights"] * 2 + [""]
    assert engine.info().weight_precision == kind
    assert 0 < error_of(engine, model, {"x": normal(5, 256)}) < most_error
    assert device != "cpu" or len(engine.to_bytes()) < most_size * model.ByteSize()


def test_calibration_lowers_the_error_and_tells_it():
    model, mixing = three_layers(), normal(12, 256, seed=1) / 4
    others = {"x": normal(50, 12, seed=2) @ mixing}
    plain = ingot.build(model, device="cpu", weight_precision="int4")
    engine = ingot.build(model, device="cpu", weight_precision="int4", calibration=normal(200, 12) @ mixing)
    error, told = error_of(engine, model, others), float(engine.info().metadata["ingot.quantization_error"])
    assert error < 0.6 * error_of(plain, model, others) and told / 2 < error < 2 * told


def test_check_tells_what_packing_costs(cli, tmp_path):
    model, x = three_layers(), normal(5, 256)
    onnx.save(model, tmp_path / "model.onnx")
    np.save(tmp_path / "x.npy", x)
    engine = ingot.build(model, device="cpu", weight_precision="int4")
    command = "check", "model.onnx", "--device", "cpu", "--input", "x.npy", "--weight-precision", "int4"
    verdict, cost = cli(*command).stdout.split()[-2:]
    assert verdict == "ok" and float(cost) == pytest.approx(error_of(engine, model, {"x": x}), rel=0.05)

    strict = cli.finish(*command, "--tolerance", "0.01")
    assert strict.returncode != 0 and "packing the weights moves 'y'" in strict.stderr
    assert cli.finish(*command[:-1], "int8", "--tolerance", "0.01").returncode == 0

    engine.save(tmp_path / "model.engine")
    assert "only its packed weights" in cli("check", "model.engine", "--device", "cpu").stderr


def test_a_table_that_is_also_a_layer_keeps_8_bits(device):
    g = Graph("tied")
    table = g.const(g.rand(1000, 64))
    hidden = g.linear(g.Gather(table, g.inp("ids", ["batch"], I64)), 64, 64)
    g.out(g.MatMul(hidden, g.Transpose(table)), "y", ["batch", 1000])
    engine = ingot.build(g.model(), device=device, weight_precision="int4", effort=0)
    assert precisions_of(engine) == ["int4 weights", "int8 weights"]
    assert error_of(engine, g.model(), {"ids": np.arange(0, 1000, 99)}) < 0.12
    assert device != "cpu" or len(engine.to_bytes()) < 0.7 * g.model().ByteSize()


def test_a_packed_engine_is_planned_again_and_refitted(nvrtc):
    model, x = three_layers(), normal(4, 256, seed=3)
    options = {"weight_precision": "int4", "calibration": normal(40, 256), "effort": 0}
    engine = ingot.build(model, device="cpu", **options)
    before = engine(x)["y"]
    from_gpu = ingot.load(ingot.build(model, device="sm_90", **options).to_bytes(), device="cpu")
    np.testing.assert_array_equal(from_gpu(x)["y"], before)
    first = model.graph.initializer[0]
    for same in {first.name: onnx.numpy_helper.to_array(first)}, model:
        engine.refit(same)
        np.testing.assert_array_equal(engine(x)["y"], before)
    other = three_layers("others")
    engine.refit(other)
    assert error_of(engine, other, {"x": x}) < 0.12 and precisions_of(engine)[0] == "int4 weights"


def test_a_model_with_nothing_to_pack_says_so(caplog):
    caplog.set_level("DEBUG", "ingot")
    g = Graph("convolution")
    g.outs(g.conv(g.inp("x", [1, 64, 8, 8]), 64, 64))
    ingot.build(g.model(), device="cpu", weight_precision="int4")
    assert "no weights are packed" in caplog.text


def test_a_layer_may_be_left_out():
    engine = ingot.build(three_layers(), device="cpu", weight_precision="int8", float_layers=["MatMul_0"])
    assert precisions_of(engine) == ["", "int8 weights", ""]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weight_precision": "int3"}, "use int4 or int8"),
        ({"precision": "int8", "calibration": normal(4, 256)}, "but not both"),
        ({"calibration": normal(40, 256), "max_error": 1e-3}, "with int4 weights the error is .* over 0.001"),
    ],
)
def test_what_cannot_be_packed_says_why(options, message):
    with pytest.raises(ingot.Error, match=message):
        ingot.build(three_layers(), **{"device": "cpu", "weight_precision": "int4"} | options)


def test_the_command_packs_weights(cli, tmp_path):
    onnx.save(three_layers(), tmp_path / "model.onnx")
    cli("build", "model.onnx", "--device", "cpu", "--weight-precision", "int4")
    assert "int4 weights" in cli("inspect", "model.engine").stdout
    assert "weight precision" in cli.fails(
        "build", "model.engine", "--weight-precision", "int8", "-o", "again"
    )

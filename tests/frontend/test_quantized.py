"""Files that are already quantised run as integers, and their weights stay small."""

import networks
import numpy as np
import onnx
import pytest
from judge import assert_close, assert_matches_peer, peer_session
from networks import normal
from onnx import TensorProto, helper
from onnx_graph import I64, Graph
from onnxruntime import quantization
from quantized_layers import is_left_to_winograd

import ingot


def plain_network():
    g = Graph("plain")
    x = g.Relu(g.conv(g.inp("image", ["batch", 3, 24, 24]), 3, 32))
    x = g.MaxPool(x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    x = g.Relu(g.Add(x, g.conv(g.conv(x, 32, 64), 64, 32)))
    x = g.Concat(g.Relu(g.conv(x, 32, 32, group=32)), g.Relu(g.conv(x, 32, 32, k=1)), axis=1)
    g.out(g.conv(x, 64, 16, k=1), "y", ["batch", 16, 12, 12])
    return g.model()


class Reader(quantization.CalibrationDataReader):
    def __init__(self):
        self.feeds = iter([{"image": normal(4, 3, 24, 24)}])

    def get_next(self):
        return next(self.feeds, None)


def precisions_of(engine):
    return [step.precision for step in engine.info().plans[0].steps if step.precision]


@pytest.mark.parametrize(
    ("form", "activations", "weights", "per_channel", "symmetric"),
    [
        ("QDQ", "QUInt8", "QInt8", True, False),
        ("QDQ", "QInt8", "QInt8", True, True),
        ("QDQ", "QInt8", "QInt8", False, False),
        ("QDQ", "QUInt8", "QUInt8", False, False),
        ("QOperator", "QUInt8", "QInt8", True, False),
    ],
)
def test_onnx_runtimes_static_quantisation(
    device, tmp_path, form, activations, weights, per_channel, symmetric
):
    quantization.quantize_static(
        plain_network(),
        tmp_path / "model.onnx",
        Reader(),
        quant_format=quantization.QuantFormat[form],
        activation_type=quantization.QuantType[activations],
        weight_type=quantization.QuantType[weights],
        per_channel=per_channel,
        reduce_range=form != "QDQ",  # The peer's own kernels saturate without VNNI.
        extra_options={"ActivationSymmetric": symmetric},
    )
    model = onnx.load(tmp_path / "model.onnx")
    engine = assert_matches_peer(model, {"image": normal(2, 3, 24, 24, seed=1)}, device, 1e-2)
    steps = engine.info().plans[0].steps
    assert sum(step.precision == "int8" or is_left_to_winograd(engine, step) for step in steps) >= 5


@pytest.mark.parametrize("weights", ["QInt8", "QUInt8"])
def test_onnx_runtimes_dynamic_quantisation(device, tmp_path, weights):
    path = tmp_path / "model.onnx"
    quantization.quantize_dynamic(
        networks.perceptron(96, 3), path, weight_type=quantization.QuantType[weights], reduce_range=True
    )
    engine = assert_matches_peer(onnx.load(path), {"x": normal(9, 96)}, device, 5e-3)
    assert precisions_of(engine) == ["int8"] * 3


def test_onnx_runtimes_other_operators_on_codes(device, tmp_path):
    g = Graph("others")
    x = g.conv(g.inp("image", ["batch", 3, 24, 24]), 3, 8)
    x = g.Mul(g.LeakyRelu(x, alpha=0.2), g.Sigmoid(x))
    x = g.AveragePool(x, kernel_shape=[3, 3], strides=[3, 3], pads=[1] * 4)
    x = g.Where(g.rand(8, 1, 1) > 0, x, g.conv(x, 8, 8))
    x = g.Gemm(g.Flatten(x), g.rand(10, 512, scale=0.2), g.rand(10), transB=1)
    g.out(g.Softmax(x), "y", ["batch", 10])
    path = tmp_path / "model.onnx"
    quantization.quantize_static(
        g.model(),
        path,
        Reader(),
        quant_format=quantization.QuantFormat.QOperator,
        activation_type=quantization.QuantType.QUInt8,
        per_channel=True,
        reduce_range=True,
        extra_options={"ForceQuantizeNoInputCheck": True},
    )
    model = onnx.load(path)
    kinds = {
        "QGemm",
        *(f"QLinear{kind}" for kind in ["LeakyRelu", "Sigmoid", "AveragePool", "Where", "Softmax"]),
    }
    assert kinds <= {node.op_type for node in model.graph.node}
    assert_matches_peer(model, {"image": normal(6, 3, 24, 24, seed=1)}, device, 2e-2)


def test_ties_round_to_even_before_an_odd_zero_point_is_added(device):
    g = Graph("ties")
    weights = g.DequantizeLinear(g.ints(-2, 3, 32, 32, dtype=np.int8), np.float32(1))
    y = g.MatMul(g.qdq(g.inp("x", ["batch", 32]), 1, np.int8(0)), weights)
    g.out(g.qdq(y, 2, np.uint8(127)), "y", ["batch", 32])
    assert_matches_peer(g.model(), {"x": normal(20, 32) * 3}, device, 0)


def test_a_model_with_scales_needs_no_calibration(device):
    g = Graph("fp8")
    zero = g.const(np.zeros((), helper.tensor_dtype_to_np_dtype(TensorProto.FLOAT8E4M3FN)))
    scale = g.const(np.float32(2**-6))

    def rounded(x):
        return g.DequantizeLinear(g.QuantizeLinear(x, scale, zero), scale, zero)

    g.out(g.MatMul(rounded(g.inp("x", ["batch", 128])), rounded(g.rand(128, 64))), "y", ["batch", 64])
    engine = assert_matches_peer(g.model(21), {"x": normal(20, 128)}, device, 1e-3, precision="fp8")
    assert precisions_of(engine) == ["fp32" if device == "cpu" else "fp8"]


def blocked(g, x, depth, columns, dtype):
    codes = g.ints(-8 if dtype == TensorProto.INT4 else 0, 8, depth, columns)
    scales = g.uniform(0.01, 0.02, depth // 32, columns)
    codes = codes.astype(helper.tensor_dtype_to_np_dtype(dtype))
    return g.MatMul(x, g.DequantizeLinear(codes, scales, axis=0, block_size=32))


def in_n_bits(g, x, depth, columns, **more):
    words = g.ints(0, 256, columns, depth // 32, 16, dtype=np.uint8)
    scales = g.uniform(0.01, 0.02, columns * depth // 32)
    return g.MatMulNBits(
        x, words, scales, K=depth, N=columns, bits=4, block_size=32, domain="com.microsoft", **more
    )


@pytest.mark.parametrize(("depth", "columns"), [(32, 1), (96, 37), (1024, 200)])
def test_an_accuracy_level_of_four_may_round_the_input_to_eight_bits(device, depth, columns):
    def model(level):
        g = Graph("rounded")
        x = g.inp("x", ["batch", depth])
        g.out(g.Neg(in_n_bits(g, x, depth, columns, accuracy_level=level)), "y", ["batch", columns])
        return g.model(21)

    engine, exact = ingot.build(model(4), device=device, effort=0), peer_session(model(0))
    for rows in 1, 2, 5, 67:
        x = normal(rows, depth)
        x[rows // 2, : depth - 32] = 0
        (expected,) = exact.run(None, {"x": x})
        assert np.abs(engine(x)["y"] - expected).max() < 2e-3 * np.sqrt(depth)


@pytest.mark.parametrize(
    ("product", "bits"),
    [
        (lambda *layer: blocked(*layer, TensorProto.INT4), 4),
        (lambda *layer: blocked(*layer, TensorProto.UINT8), 8),
        (in_n_bits, 4),
    ],
)
@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_weights_stay_packed(device, product, bits, precision):
    g = Graph("packed")
    g.out(product(g, g.inp("x", ["batch", 1024]), 1024, 512), "y", ["batch", 512])
    model, feeds = g.model(21), [{"x": normal(rows, 1024)} for rows in (1, 5, 200)]
    engine = assert_matches_peer(
        model, feeds, device, 2e-5 if precision == "fp32" else 2e-3, precision=precision
    )
    # Each block of 32 has a scale and a zero point.
    assert engine.memory().weights < 1024 * 512 * (bits / 8 + 0.3)
    assert_close(
        ingot.load(engine.to_bytes(), device="cpu")(feeds[1])["y"],
        peer_session(model).run(None, feeds[1])[0],
        2e-3,
    )


def test_a_table_of_embeddings_stays_in_its_codes(device):
    g = Graph("table")
    table = g.DequantizeLinear(g.ints(-127, 128, 1000, 64, dtype=np.int8), g.uniform(0.1, 1, 1000), axis=0)
    g.out(g.Gather(table, g.inp("tokens", ["count"], I64)), "y", ["count", 64])
    engine = assert_matches_peer(g.model(), {"tokens": np.array([0, 999, -5, 17])}, device)
    assert engine.memory().weights < 1000 * 64 * 1.2


@pytest.mark.parametrize("saturate", [0, 1])
def test_every_half_becomes_its_nearest_fp8(device, saturate):
    g = Graph("fp8")
    g.out(
        g.Cast(g.inp("x", ["n"]), to=TensorProto.FLOAT8E4M3FN, saturate=saturate),
        "y",
        ["n"],
        TensorProto.FLOAT8E4M3FN,
    )
    x = np.arange(1 << 16, dtype=np.uint16).view(np.float16).astype(np.float32)
    y = ingot.build(g.model(21), device=device)(x)["y"]
    with np.errstate(invalid="ignore"):
        expected = (x.clip(-448, 448) if saturate else x).astype(y.dtype)
    np.testing.assert_array_equal(y.astype(np.float32), expected.astype(np.float32))

"""The com.microsoft operators against ONNX Runtime, which defines them."""

import networks
import numpy as np
import onnx
import pytest
from judge import assert_matches_peer
from onnx_graph import Fixed, single_node
from onnxruntime.quantization import quantize_dynamic

RNG = np.random.RandomState(0)


def rand(*shape):
    return RNG.standard_normal(shape).astype(np.float32)


def weight(*shape):
    return Fixed(rand(*shape) * np.float32(0.3))


def i32(*values):
    return np.array(values, np.int32)


def u8(*shape, top=256):
    return RNG.randint(0, top, shape).astype(np.uint8)


def compare(device, op, *inputs, tolerance=2e-5, **attributes):
    for dynamic in (False, True):
        model, feed = single_node(op, inputs, dynamic=dynamic, **{"domain": "com.microsoft"} | attributes)
        assert_matches_peer(model, feed, device, tolerance)


KEY_MASK = i32([1, 1, 1, 1, 0], [1, 1, 0, 0, 0])
ANGLES = rand(16, 8)
TABLES = Fixed(np.cos(ANGLES)), Fixed(np.sin(ANGLES))


@pytest.mark.parametrize(
    "mask", [None, i32(4, 2), i32(5, 4, 1, 2), KEY_MASK, np.tril(np.ones((2, 5, 5), np.int32))]
)
@pytest.mark.parametrize("unidirectional", [0, 1])
def test_attention(mask, unidirectional, device):
    if unidirectional and mask is not None and mask.shape == (4,):
        mask = i32(5, 4, 0, 0)  # Otherwise the first queries would see no key.
    compare(
        device,
        "Attention",
        rand(2, 5, 8),
        weight(8, 24),
        weight(24),
        mask,
        num_heads=2,
        unidirectional=unidirectional,
    )


def test_attention_with_a_past_and_unlike_widths(device):
    operands = rand(2, 2, 8), weight(8, 24), weight(24)
    compare(
        device, "Attention", *operands, KEY_MASK, rand(2, 2, 2, 3, 4), num_heads=2, unidirectional=1, outs=2
    )
    operands = rand(2, 5, 8), weight(8, 28), weight(28)
    compare(
        device,
        "Attention",
        *operands,
        None,
        None,
        rand(1, 2, 5, 5),
        num_heads=2,
        qkv_hidden_sizes=[8, 8, 12],
        scale=0.7,
    )


def test_multi_head_attention(device):
    op = "MultiHeadAttention"
    compare(device, op, rand(2, 3, 8), rand(2, 5, 8), rand(2, 5, 12), weight(28), KEY_MASK, num_heads=2)
    compare(device, op, rand(2, 3, 8), rand(2, 2, 5, 4), rand(2, 2, 5, 4), weight(24), num_heads=2)
    past = rand(2, 2, 3, 4), rand(2, 2, 3, 4)
    fresh = rand(2, 2, 8), rand(2, 2, 8), rand(2, 2, 8)
    compare(device, op, *fresh, None, None, rand(2, 1, 2, 5), *past, num_heads=2, unidirectional=1, outs=3)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"do_rotary": 1},
        {"do_rotary": 1, "rotary_interleaved": 1},
        {"local_window_size": 2},
        {"softcap": 1.5},
        {"smooth_softmax": 1},
    ],
)
@pytest.mark.parametrize(("batch", "past", "fresh"), [(2, 0, 5), (2, 6, 1), (1, 3, 4)])
def test_group_query_attention(options, batch, past, fresh, device):
    cache = rand(batch, 2, past, 16), rand(batch, 2, past, 16)
    lengths = i32(*[past + fresh - 1] * batch), np.array(past + fresh, np.int32)
    tables = TABLES if options.get("do_rotary") else ()
    apart = rand(batch, fresh, 64), rand(batch, fresh, 32), rand(batch, fresh, 32)
    for operands in (apart, (rand(batch, fresh, 128), None, None)):
        compare(
            device,
            "GroupQueryAttention",
            *operands,
            *cache,
            *lengths,
            *tables,
            num_heads=4,
            kv_num_heads=2,
            outs=3,
            **options,
        )


def test_group_query_attention_with_rows_of_unlike_lengths(device):
    cache = rand(2, 2, 6, 16), rand(2, 2, 6, 16)
    operands = (
        rand(2, 1, 64),
        rand(2, 1, 32),
        rand(2, 1, 32),
        *cache,
        i32(6, 2),
        np.array(7, np.int32),
        *TABLES,
    )
    compare(device, "GroupQueryAttention", *operands, num_heads=4, kv_num_heads=2, do_rotary=1, outs=3)


@pytest.mark.parametrize("interleaved", [0, 1])
def test_rotary_embedding(interleaved, device):
    positions = RNG.randint(0, 16, (2, 3))
    compare(device, "RotaryEmbedding", rand(2, 3, 32), positions, *TABLES, interleaved=interleaved)
    compare(device, "RotaryEmbedding", rand(2, 2, 3, 16), np.array([4]), *TABLES, interleaved=interleaved)
    compare(
        device,
        "RotaryEmbedding",
        rand(2, 3, 48),
        positions,
        *TABLES,
        interleaved=interleaved,
        num_heads=2,
        rotary_embedding_dim=16,
    )


def test_layer_norms(device):
    x = rand(2, 3, 16)
    compare(
        device, "SkipLayerNormalization", x, rand(2, 3, 16), weight(16), weight(16), weight(16), epsilon=1e-5
    )
    compare(device, "SkipSimplifiedLayerNormalization", x, rand(2, 3, 16), weight(16), weight(16))
    compare(device, "SimplifiedLayerNormalization", x, weight(16), domain="")
    ids = RNG.randint(0, 20, (2, 5)).astype(np.int32)
    tables = weight(20, 16), weight(9, 16), weight(2, 16)
    compare(
        device, "EmbedLayerNormalization", ids, ids % 2, *tables, weight(16), weight(16), KEY_MASK, outs=3
    )


def test_gelu_family(device):
    x = rand(3, 16) * 3
    compare(device, "Gelu", x)
    compare(device, "QuickGelu", x)
    compare(device, "BiasGelu", x, weight(16))
    compare(device, "FastGelu", x, weight(16))


def test_fused_matmul(device):
    compare(device, "FusedMatMul", rand(2, 4, 3), rand(2, 5, 4), transA=1, transB=1, alpha=0.5)
    compare(device, "FusedMatMul", rand(3, 2, 4), rand(2, 4, 5), transBatchA=1)


@pytest.mark.parametrize("has_zero_points", [False, True])
def test_matmul_n_bits(has_zero_points, device):
    zero_points = [Fixed(u8(5, 2))] * has_zero_points
    compare(
        device,
        "MatMulNBits",
        rand(2, 3, 40),
        Fixed(u8(5, 3, 8)),
        weight(5, 3),
        *zero_points,
        K=40,
        N=5,
        bits=4,
        block_size=16,
    )


@pytest.mark.parametrize("scales", [(2,), (2, 24)], ids=["per direction", "per column"])
@pytest.mark.parametrize("has_peepholes", [False, True])
def test_dynamic_quantize_lstm(device, scales, has_peepholes):
    # Codes of 7 bits, since ONNX Runtime's sums saturate on some CPUs.
    codes = Fixed(u8(2, 5, 24, top=128)), Fixed(u8(2, 6, 24, top=128))
    optional = (
        weight(2, 48),
        i32(4, 2, 3),
        rand(2, 3, 6),
        rand(2, 3, 6),
        weight(2, 18) if has_peepholes else None,
    )
    parameters = []
    for zero in 60, 70:
        parameters += [
            Fixed(RNG.uniform(0.002, 0.01, scales).astype(np.float32)),
            Fixed(np.full(scales, zero, np.uint8)),
        ]
    inputs = rand(4, 3, 5), *codes, *optional, *parameters
    compare(
        device,
        "DynamicQuantizeLSTM",
        *inputs,
        outs=3,
        hidden_size=6,
        direction="bidirectional",
        tolerance=2e-2,
    )


@pytest.mark.parametrize("per_channel", [False, True])
def test_an_lstm_from_quantize_dynamic(device, tmp_path, per_channel):
    path = tmp_path / "quantized.onnx"
    quantize_dynamic(networks.recogniser(), path, ["LSTM"], per_channel=per_channel, reduce_range=True)
    model = onnx.load(path)
    assert "DynamicQuantizeLSTM" in [node.op_type for node in model.graph.node]
    assert_matches_peer(model, {"line": rand(2, 1, 16, 24)}, device, 2e-2)


def test_quantized_arithmetic(device):
    b, scales = Fixed(u8(16, 4, top=128)), Fixed(np.abs(rand(4)) / 100)
    compare(
        device,
        "DynamicQuantizeMatMul",
        rand(3, 16),
        b,
        scales,
        Fixed(u8(4, top=128)),
        weight(4),
        tolerance=2e-2,
    )
    compare(device, "MatMulIntegerToFloat", u8(3, 16), b, 0.02, scales, np.uint8(9), Fixed(u8(4, top=128)))
    # Powers of two, and odd sums, leave no ties to round.
    even, odd = u8(3, 8, top=64) * 2, u8(3, 8, top=64) * 2 + 1
    for op, scale in [("QLinearAdd", 1.0), ("QLinearMul", 0.25)]:
        compare(device, op, even * 2, 0.25, np.uint8(4), odd, 1.0, np.uint8(60), scale, np.uint8(100))
    compare(device, "QLinearGlobalAveragePool", u8(2, 3, 3, 3), 0.5, np.uint8(4), 0.5, np.uint8(3))

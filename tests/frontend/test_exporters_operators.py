"""What optimisers, quantisers and old converters write, against ONNX Runtime or NumPy."""

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
import pytest
from judge import assert_close, assert_matches_peer, peer_session
from onnx_graph import Fixed, Graph, single_node

import ingot

RNG = np.random.RandomState(0)
MICROSOFT = "com.microsoft"


def rand(*shape, scale=1.0):
    return (RNG.standard_normal(shape) * scale).astype(np.float32)


def weight(*shape):
    return Fixed(rand(*shape, scale=0.3))


def scales(*shape):
    return Fixed(RNG.uniform(0.01, 0.03, shape).astype(np.float32))


def u8(*shape):
    return RNG.randint(0, 256, shape).astype(np.uint8)


def compare(device, op, *inputs, tolerance=1e-4, **attributes):
    model, feed = single_node(op, inputs, dynamic=False, **{"domain": MICROSOFT} | attributes)
    assert_matches_peer(model, feed, device, tolerance)


def results(device, op, *inputs, **attributes):
    model, feed = single_node(op, inputs, dynamic=False, **{"domain": MICROSOFT} | attributes)
    return list(ingot.build(model, device=device, effort=0)(feed).values())


def standard(op, *inputs, **attributes):
    model, feed = single_node(op, inputs, **attributes)
    return peer_session(model).run(None, feed)[0]


PICTURE, FILTER = rand(2, 4, 6, 6), weight(4, 4, 3, 3)
I8 = Fixed(RNG.randint(-63, 64, (16, 48)).astype(np.int8))
UNIT = Fixed(np.float32(0.02))
AS_ONNX_RUNTIME = [
    (
        "FusedConv",
        [PICTURE, FILTER, weight(4), PICTURE],
        {"pads": [1] * 4, "activation": "Clip", "activation_params": [0.0, 1.0]},
    ),
    (
        "FusedConv",
        [PICTURE, FILTER],
        {"strides": [2, 2], "activation": "HardSigmoid", "activation_params": [0.3, 0.4]},
    ),
    ("FusedConv", [PICTURE, FILTER], {"activation": "Relu"}),
    (
        "FusedGemm",
        [rand(3, 8), weight(5, 8), weight(5)],
        {"transB": 1, "activation": "LeakyRelu", "activation_alpha": 0.2},
    ),
    ("FusedGemm", [rand(3, 8), weight(8, 5)], {"alpha": 2.0, "activation": "Tanh"}),
    ("TransposeMatMul", [rand(2, 4, 3), rand(2, 4, 5)], {"transA": 1, "alpha": 0.5}),
    ("NhwcMaxPool", [u8(1, 6, 6, 3)], {"kernel_shape": [3, 3], "strides": [2, 2]}),
    ("CDist", [rand(4, 3), rand(5, 3)], {"metric": "euclidean"}),
    ("Inverse", [np.float32([[[0, 2, 1], [1, 0, 0], [3, 1, 5]], np.eye(3)])], {}),
    ("UnfoldTensor", [rand(2, 9, 3)], {"dim": 1, "size": 3, "step": 2}),
    ("ExpandDims", [rand(2, 3), Fixed(np.int32(-1))], {}),
    ("Trilu", [rand(3, 4), Fixed(np.int64(1))], {"upper": 0}),
    ("GatherND", [rand(3, 4), np.int64([[1], [2]])], {}),
    ("GridSample", [PICTURE, rand(2, 3, 3, 2)], {"mode": "bicubic", "padding_mode": "border"}),
    ("Range", [Fixed(np.int32(2)), Fixed(np.int32(7))], {}),
    ("Pad", [rand(2, 3), Fixed(np.int64([0, 1, 0, 2]))], {"mode": "edge"}),
    ("MatMulInteger16", [u8(2, 3).astype(np.int16), u8(3, 4).astype(np.int16)], {}),
    ("GatedAdd", [rand(2, 4), rand(2, 4), rand(2, 1)], {}),
    ("ScaledSiLU", [rand(2, 4)], {"alpha": 0.5}),
    ("GatedRMSNorm", [rand(2, 8), weight(4), rand(2, 8)], {}),
    (
        "MatMulBnb4",
        [rand(3, 48), Fixed(u8(120)), scales(15)],
        {"K": 48, "N": 5, "block_size": 16, "quant_type": 0},
    ),
    (
        "MatMulBnb4",
        [rand(3, 48), Fixed(u8(120)), scales(4)],
        {"K": 48, "N": 5, "block_size": 64, "quant_type": 1},
    ),
    (
        "MatMulBnb4",
        [rand(3, 7), Fixed(u8(18)), scales(3)],
        {"K": 7, "N": 5, "block_size": 16, "quant_type": 1},
    ),
    (
        "QAttention",
        [u8(2, 5, 16), I8, weight(48), UNIT, scales(48), np.int32([5, 3]), Fixed(np.uint8(128))],
        {"num_heads": 2},
    ),
    (
        "GatherBlockQuantized",
        [Fixed(u8(9, 24)), np.int64([[1, -1]]), scales(9, 3), Fixed(u8(9, 2))],
        {"block_size": 16},
    ),
    (
        "GatherBlockQuantized",
        [Fixed(u8(9, 32)), np.int32([8, 0]), scales(9, 2)],
        {"block_size": 16, "bits": 8},
    ),
    (
        "GatherBlockQuantized",
        [Fixed(RNG.randint(-8, 8, (32, 6)).astype(ml_dtypes.int4)), np.int64([1, 20]), scales(2, 6)],
        {"block_size": 16, "quantize_axis": 0},
    ),
    ("ImageScaler", [PICTURE], {"scale": 0.5, "bias": [1.0, 2.0, 3.0, 4.0], "domain": "", "opset": 8}),
    ("Crop", [PICTURE], {"border": [1, 2, 0, 1], "domain": "", "opset": 8}),
    ("Crop", [PICTURE], {"border": [1, 2, 0, 0], "scale": [2, 3], "domain": "", "opset": 8}),
    ("Affine", [PICTURE], {"alpha": 2.0, "beta": 1.0, "domain": "", "opset": 8}),
    ("Scale", [PICTURE], {"scale": 3.0, "domain": "", "opset": 8}),
    ("ScaledTanh", [PICTURE], {"alpha": 2.0, "beta": 0.5, "domain": "", "opset": 8}),
    ("ParametricSoftplus", [PICTURE], {"alpha": 2.0, "beta": 0.5, "domain": "", "opset": 8}),
    (
        "DynamicSlice",
        [PICTURE, np.int64([1]), np.int64([-1]), Fixed(np.int64([2]))],
        {"domain": "", "opset": 9},
    ),
]


@pytest.mark.parametrize(
    ("op", "inputs", "attributes"), AS_ONNX_RUNTIME, ids=[case[0] for case in AS_ONNX_RUNTIME]
)
def test_as_onnxruntime(op, inputs, attributes, device):
    if op == "ScaledSiLU":
        pytest.importorskip("onnxruntime", "1.32")
    compare(device, op, *inputs, **attributes)


def test_quantized_embeddings(device):
    tables = [Fixed(u8(*shape)) for shape in ((9, 8), (5, 8), (2, 8), (8,), (8,))]
    tokens, ones = np.int32([[1, 8, 3]]), np.ones((1, 3), np.int32)
    compare(
        device,
        "QEmbedLayerNormalization",
        tokens,
        ones,
        *tables,
        ones,
        *[UNIT] * 5,
        *[Fixed(np.uint8(120))] * 5,
        outs=2,
    )


SWIGLU = {
    "activation_type": "swiglu",
    "swiglu_fusion": 1,
    "swiglu_limit": 2.0,
    "activation_alpha": 1.702,
    "activation_beta": 1.0,
}


@pytest.mark.parametrize(
    "attributes",
    [{"k": 1}, {"k": 2, "activation_type": "gelu"}, dict(k=3, normalize_routing_weights=1, **SWIGLU)],
)
def test_experts_at_any_number_of_tokens(attributes, device):
    g = Graph("moe")
    width = 16 * (2 if "swiglu_fusion" in attributes else 1)
    x, router = g.inp("x", ["n", 8]), g.inp("router", ["n", 5])
    g.outs(
        g.MoE(
            x,
            router,
            g.rand(5, width, 8),
            g.rand(5, width),
            g.rand(5, 8, 16),
            g.rand(5, 8),
            domain=MICROSOFT,
            **attributes,
        )
    )
    assert_matches_peer(
        g.model(), [{"x": rand(n, 8), "router": rand(n, 5)} for n in (1, 40, 3)], device, 1e-3
    )


@pytest.mark.parametrize("normalizes", [0, 1])
@pytest.mark.parametrize(("bits", "blocks"), [(4, ()), (8, ()), (4, (2,))])
def test_quantized_experts(bits, blocks, normalizes, device):
    up, down = (
        [Fixed(u8(4, rows, 64 * bits // 8)), scales(4, rows, *blocks), weight(4, rows)] for rows in (128, 64)
    )
    attributes = SWIGLU | ({"block_size": 32} if blocks else {})
    compare(
        device,
        "QMoE",
        rand(6, 64),
        rand(6, 4),
        *up,
        *down,
        k=2,
        expert_weight_bits=bits,
        normalize_routing_weights=normalizes,
        tolerance=2e-2,
        **attributes,
    )


def test_only_the_chosen_experts_are_computed(device):
    up, down = rand(3, 8, 8), rand(3, 8, 8)
    up[1] = np.nan
    (y,) = results(device, "MoE", rand(4, 8), np.float32([[1, -9, 0]] * 4), Fixed(up), None, Fixed(down), k=2)
    assert np.isfinite(y).all()


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "cause"),
    [
        ("MoE", [rand(4, 8), rand(4, 3), weight(3, 8, 8), None, weight(2, 8, 8)], {}, "only 2 experts"),
        ("MoE", [rand(4, 8), rand(4, 5), weight(3, 8, 8), None, weight(3, 8, 8)], {}, "row of the router"),
        ("MultiHeadAttention", [u8(1, 2, 8)] * 3, {"num_heads": 2}, "must be floats"),
        ("RelativePositionBias", [rand(8, 2), np.int64([]), np.int64(3)], {"max_distance": 9}, "element"),
        (
            "GroupQueryAttention",
            [*[rand(1, 1, 8)] * 3, rand(1, 1, 2, 8), rand(1, 1, 9, 8), np.int32([2]), np.int32(3)],
            {"num_heads": 1, "kv_num_heads": 1},
            "2 past keys, but 9 past values",
        ),
        (
            "LinearAttention",
            [rand(1, 2, 8), rand(1, 4, 8), rand(1, 4, 8)],
            {"q_num_heads": 1, "kv_num_heads": 1, "update_rule": "linear"},
            "the axis of tokens",
        ),
        (
            "MultiHeadAttention",
            [*[rand(1, 1, 8)] * 3, None, None, None, rand(1, 1, 9, 8), rand(1, 1, 2, 8)],
            {"num_heads": 1},
            "10 keys, but 3 values",
        ),
        (
            "RNN",
            [rand(2, 1, 3), weight(1, 4, 3), np.float16(rand(1, 4, 4))],
            {},
            "a weight or a state is f16",
        ),
        ("Identity", [None], {}, "it has no input"),
        ("EfficientNMS_TRT", [rand(1, 6, 1, 1, 4), rand(1, 6, 2)], {}, "must have 3 or 4"),
    ],
)
@pytest.mark.parametrize("dynamic", [False, True])
def test_inputs_that_do_not_fit_are_named(op, inputs, attributes, cause, dynamic):
    domain = "" if onnx.defs.has(op) else MICROSOFT
    model, feed = single_node(op, inputs, dynamic=dynamic, domain=domain, **attributes)
    with pytest.raises(ingot.Error, match=cause):
        ingot.build(model, device="cpu")(feed)


def test_the_operators_of_diffusion_models(device):
    x, skip, gamma, beta = PICTURE.transpose(0, 2, 3, 1), rand(2, 4), rand(4), rand(4)
    (y,) = results(device, "NhwcConv", x, Fixed(FILTER.array.transpose(0, 2, 3, 1)), pads=[1] * 4)
    assert_close(y.transpose(0, 3, 1, 2), standard("Conv", PICTURE, FILTER, pads=[1] * 4), 1e-4)
    y, total = results(device, "SkipGroupNorm", x, gamma, beta, skip, beta, groups=2, activation=0, outs=2)
    assert_close(total, x + skip[:, None, None] + beta, 1e-5)
    assert_close(
        y.transpose(0, 3, 1, 2),
        standard("GroupNormalization", total.transpose(0, 3, 1, 2), gamma, beta, num_groups=2),
        1e-4,
    )
    assert_close(results(device, "BiasAdd", x[0], beta, x[1])[0], x[0] + beta + x[1], 1e-5)


def test_the_operators_of_transformers(device):
    x, w, bias, mask = rand(2, 3, 4), rand(4, 4), rand(4), rand(2, 1, 4)
    assert_close(
        results(device, "GemmFastGelu", x, w, bias)[0],
        standard("Gelu", x @ w + bias, approximate="tanh"),
        1e-4,
    )
    assert_close(
        results(device, "BiasSoftmax", x, mask, axis=2, is_inner_broadcast=1)[0],
        standard("Softmax", x + mask),
        1e-5,
    )
    assert_close(results(device, "BiasDropout", x, bias, x)[0], 2 * x + bias, 1e-5)
    gate = np.minimum(x[..., :2], 1)
    assert_close(
        results(device, "SwiGLU", x, limit=1.0)[0], gate / (1 + np.exp(-gate)) * x[..., 2:].clip(-1, 1), 1e-5
    )
    a, b = (rand(3, 2) for _ in range(2))
    product = a.view(np.complex64) * b.view(np.complex64).conj()
    assert_close(results(device, "ComplexMulConj", a, b)[0], product.view(np.float32), 1e-5)


@pytest.mark.parametrize("both_ways", [0, 1])
def test_t5s_position_bias(both_ways, device):
    torch, t5 = pytest.importorskip("torch"), pytest.importorskip("transformers.models.t5.modeling_t5")
    table, lengths = rand(16, 2), (Fixed(np.int64([50])), Fixed(np.int64([50])))
    buckets = t5.T5Attention._relative_position_bucket(
        torch.arange(50) - torch.arange(50)[:, None], both_ways, 16, 37
    )
    (y,) = results(
        device, "RelativePositionBias", table, *lengths, max_distance=37, is_bidirectional=both_ways
    )
    assert_close(y, table[buckets].transpose(2, 0, 1)[None], 0)


def test_a_model_that_onnxruntime_has_optimised(tmp_path, device):
    g = Graph("optimised")
    y = g.Relu(g.conv(g.inp("x", [1, 4, 6, 6]), 4, 4))
    g.out(g.Tanh(g.Gemm(g.Flatten(y), g.rand(144, 3, scale=0.1), g.rand(3))), "y", [1, 3])
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(tmp_path / "model.onnx")
    onnxruntime.InferenceSession(g.model().SerializeToString(), options, ["CPUExecutionProvider"])
    model = onnx.load(tmp_path / "model.onnx")
    assert {"FusedConv", "FusedGemm"} <= {node.op_type for node in model.graph.node}
    assert_matches_peer(model, {"x": PICTURE[:1]}, device, 1e-4)


# ---- NVIDIA's Model Optimizer


def rounded(x, dtype):
    largest = float(ml_dtypes.finfo(dtype).max)
    return x.clip(-largest, largest).astype(dtype).astype(np.float32)


@pytest.mark.parametrize("domain", ["trt", ""])
def test_fp8(domain, device):
    g, x = Graph("fp8"), rand(4, 8, scale=3)
    g.outs(
        g.TRT_FP8DequantizeLinear(
            g.TRT_FP8QuantizeLinear(g.inp("x", [4, 8]), 2**-7, domain=domain), 2**-7, domain=domain
        )
    )
    assert_close(
        *ingot.build(g.model(), device=device)(x).values(), rounded(x * 128, ml_dtypes.float8_e4m3fn) / 128, 0
    )


def test_nvfp4(device):
    g, x, unit = Graph("nvfp4"), rand(4, 32), np.float32(2**-8)
    values, steps = g.TRT_FP4DynamicQuantize(
        g.inp("x", [4, 32]), unit, axis=-1, block_size=16, scale_type=17, outs=2, domain="trt"
    )
    g.outs(
        g.DequantizeLinear(
            values, g.DequantizeLinear(steps, unit, domain="trt"), axis=-1, block_size=16, domain="trt"
        )
    )
    blocks = x.reshape(4, 2, 16)
    step = rounded(np.abs(blocks).max(2, keepdims=True) / 6 / unit, ml_dtypes.float8_e4m3fn) * unit
    expected = rounded(blocks / step, ml_dtypes.float4_e2m1fn) * step
    assert_close(*ingot.build(g.model(), device=device)(x).values(), expected.reshape(4, 32), 1e-6)


def test_weights_of_mxfp8_and_fp4(device):
    values, exponents = rand(4, 64).astype(ml_dtypes.float8_e4m3fn), 2.0 ** RNG.randint(-3, 3, (4, 2))
    (y,) = results(
        device,
        "TRT_MXFP8DequantizeLinear",
        Fixed(values),
        Fixed(exponents.astype(ml_dtypes.float8_e8m0fnu)),
        axis=-1,
        block_size=32,
        output_dtype=1,
        domain="trt",
    )
    assert_close(y, (values.astype(np.float32) * exponents.repeat(32, 1)).astype(np.float32), 0)
    weights = rand(4, 64)
    assert_close(results(device, "TRT_FP4QDQ", weights, block_size=16, domain="trt")[0], weights, 0.15)


@pytest.mark.parametrize("depth", [256, 255])
def test_bitsandbytes_weights_stay_packed_on_request(device, depth):
    inputs = [rand(3, depth), Fixed(u8(depth * 64)), scales(depth * 2)]
    sizes = {"K": depth, "N": 128, "block_size": 64, "quant_type": 1}
    model, feed = single_node("MatMulBnb4", inputs, domain=MICROSOFT, **sizes)
    engine = ingot.build(model, device=device, effort=0, weight_precision="int4")
    assert engine.memory().weights < depth * 128  # Less than a byte for each.
    assert_close(*engine(feed).values(), peer_session(model).run(None, feed)[0], 1e-4)


# ---- TensorRT's plugins, and mmdeploy's

BOXES = np.float32([[0, 0, 9, 9], [0, 0, 9, 10], [20, 20, 29, 29], [40, 40, 49, 49]]).reshape(1, 4, 1, 4)
SCORES = np.float32([[[0.9, 0.1], [0.8, 0.7], [0.6, 0.2], [0.5, 0.25]]])


def test_batched_nms(device):
    count, boxes, best, classes = results(
        device,
        "BatchedNMSDynamic_TRT",
        BOXES,
        SCORES,
        outs=4,
        domain="",
        plugin_version="1",
        shareLocation=1,
        numClasses=2,
        topK=3,
        keepTopK=4,
        scoreThreshold=0.25,
        iouThreshold=0.5,
        isNormalized=0,
        clipBoxes=0,
    )
    assert (count.tolist(), classes.tolist()) == ([[3]], [[0, 1, 0, -1]])
    assert_close(best, np.float32([[0.9, 0.7, 0.6, 0]]), 0)
    assert_close(boxes[0], np.float32([*BOXES[0, :3, 0], [0] * 4]), 0)
    found, classes, chosen = results(
        device,
        "TRTBatchedNMS",
        BOXES,
        SCORES,
        outs=3,
        domain="mmdeploy",
        num_classes=2,
        topk=-1,
        keep_topk=5,
        score_threshold=0.25,
        iou_threshold=0.5,
        return_index=1,
    )
    assert (found.shape, classes.tolist(), chosen.tolist()) == (
        (1, 5, 5),
        [[0, 1, 0, 0, -1]],
        [[0, 1, 2, 3, -1]],
    )


def test_mmdeploy_adds_no_pixel_to_a_box(device):
    # The first two boxes overlap by 9/10, and by 10/11 if their last pixels counted.
    settings = {
        "num_classes": 1,
        "topk": -1,
        "keep_topk": 2,
        "score_threshold": 0.25,
        "iou_threshold": 0.905,
        "is_normalized": 0,
    }
    *_, chosen = results(
        device, "TRTBatchedNMS", BOXES, SCORES[..., :1].copy(), outs=3, domain="mmdeploy", **settings
    )
    assert chosen.tolist() == [[0, 1]]


def test_deformable_attention(device):
    sizes, values = np.int32([[4, 5], [2, 3]]), rand(2, 26, 2, 3)
    locations, weights = RNG.uniform(-0.2, 1.2, (2, 7, 2, 2, 4, 2)).astype(np.float32), rand(2, 7, 2, 2, 4)
    expected = 0
    for level, part in enumerate(np.split(values, [20], 1)):
        picture = part.transpose(0, 2, 3, 1).reshape(4, 3, *sizes[level])
        grid = 2 * locations[:, :, :, level].transpose(0, 2, 1, 3, 4).reshape(4, 7, 4, 2) - 1
        samples = standard("GridSample", picture, grid).reshape(2, 2, 3, 7, 4)
        expected = expected + np.einsum("bhcqp,bqhp->bqhc", samples, weights[:, :, :, level])
    (y,) = results(
        device,
        "MultiscaleDeformableAttnPlugin_TRT",
        values,
        sizes,
        np.int32([0, 20]),
        locations,
        weights,
        domain="",
    )
    assert_close(y, expected, 1e-4)


def test_plugins_that_onnx_has_too(device):
    gamma, beta, offsets, mask = rand(4), rand(4), rand(2, 18, 6, 6), rand(2, 9, 6, 6)
    boxes, images, grid = np.float32([[0, 1, 4, 5]]), np.int64([1]), rand(2, 3, 3, 2)
    roi = {"output_height": 2, "output_width": 2, "sampling_ratio": 2}
    window = {"stride": [1, 1], "padding": [1, 1], "dilation": [1, 1]}
    rows = rand(3, 2, 4, 1, 1)
    pairs = [
        (
            ("InstanceNormalization_TRT", [PICTURE], {"scales": gamma.tolist(), "bias": beta.tolist()}),
            standard("InstanceNormalization", PICTURE, gamma, beta),
        ),
        (
            ("GroupNormalizationPlugin", [PICTURE, gamma, beta], {"num_groups": 2}),
            standard("GroupNormalization", PICTURE, gamma, beta, num_groups=2),
        ),
        (
            ("ROIAlign_TRT", [PICTURE, boxes, images], roi),
            standard("RoiAlign", PICTURE, boxes, images, **roi),
        ),
        (
            ("MMCVRoiAlign", [PICTURE, np.float32([[1, 0, 1, 4, 5]])], roi),
            standard("RoiAlign", PICTURE, boxes, images, **roi),
        ),
        (
            ("grid_sampler", [PICTURE, grid], {"padding_mode": 1, "align_corners": 1}),
            standard("GridSample", PICTURE, grid, padding_mode="border", align_corners=1),
        ),
        (
            ("MMCVModulatedDeformConv2d", [PICTURE, offsets, mask, FILTER, beta], window),
            results("cpu", "DeformConv", PICTURE, FILTER, offsets, beta, mask, pads=[1] * 4, domain="")[0],
        ),
        (
            ("CustomGeluPluginDynamic", [rows], {"bias": beta.tolist()}),
            standard("Gelu", rows + beta[:, None, None], approximate="tanh"),
        ),
        (
            (
                "CustomSkipLayerNormPluginDynamic",
                [rows, rows],
                {"ld": 4, "gamma": gamma.tolist(), "beta": beta.tolist()},
            ),
            standard("LayerNormalization", 2 * rows[..., 0, 0], gamma, beta, epsilon=0.0)[..., None, None],
        ),
        (("GatherTopk", [PICTURE, np.int32([[3], [0]])], {}), PICTURE[[0, 1], [3, 0]][:, None]),
        (("ScatterND", [gamma, np.int32([[0], [9]]), beta[:2]], {}), np.float32([beta[0], *gamma[1:]])),
    ]
    for (op, inputs, attributes), expected in pairs:
        assert_close(results(device, op, *inputs, domain="mmdeploy", **attributes)[0], expected, 1e-4, op)


def test_a_users_operator_comes_before_a_built_in_plugin():
    class Sevens(ingot.CustomOperator):
        def __init__(self, **attributes):
            pass

        def infer(self, inputs):
            return inputs

        def run_cpu(self, inputs, outputs):
            outputs[0][:] = 7

    ingot.register_operator("LReLU_TRT", Sevens)
    try:
        assert results("cpu", "LReLU_TRT", rand(2), negSlope=0.1, domain="")[0].tolist() == [7, 7]
    finally:
        ingot.register_operator("LReLU_TRT", None)


@pytest.mark.parametrize("mode", ["bilinear", "nearest"])
@pytest.mark.parametrize("size", [(4, 3), (1, 2)])
def test_crop_and_resize(device, mode, size):
    boxes = np.float32([[0, 0, 1, 1], [0.13, 0.21, 0.68, 0.93], [0.9, -0.3, 0.1, 1.2]])
    operands = rand(2, 3, 7, 7), boxes, np.int32([0, 1, 1]), Fixed(np.int32(size))
    compare(device, "CropAndResize", *operands, mode=mode, extrapolation_value=9.0)


def test_the_layers_of_linear_attention_models(device):
    compare(
        device,
        "CausalConvWithState",
        rand(2, 4, 5),
        weight(4, 1, 3),
        weight(4),
        rand(2, 4, 2),
        activation="silu",
        ndim=1,
        outs=2,
    )
    operands = (
        rand(2, 3, 8),
        rand(2, 3, 8, scale=0.5),
        rand(2, 3, 6),
        rand(2, 2, 4, 3),
        -abs(rand(2, 3, 2)),
        abs(rand(2, 3, 2)),
    )
    compare(device, "LinearAttention", *operands, q_num_heads=2, kv_num_heads=2, outs=2)


PYRAMID = [rand(2, 3, 64 >> level, 96 >> level) for level in range(4)]  # Of a picture of 256 by 384.
# One for each level, and an empty one.
PYRAMID_BOXES = np.float32(
    [[8, 9, 30, 28], [40, 20, 90, 75], [10, 50, 110, 170], [0, 0, 384, 256], [50, 50, 50, 50]]
)


def pooled_from(level, box, image, **attributes):
    operands = PYRAMID[level], box[None], np.int64([image])
    return standard(
        "RoiAlign", *operands, output_height=3, output_width=3, spatial_scale=0.25 / 2**level, **attributes
    )[0]


@pytest.mark.parametrize("aligned", [0, 1])
def test_mmdeploys_roi_align_over_levels(device, aligned):
    images = [0, 1, 1, 0, 1]
    settings = {"output_height": 3, "output_width": 3, "pool_mode": 1, "finest_scale": 24, "aligned": aligned}
    boxes = np.c_[images, PYRAMID_BOXES].astype(np.float32)
    (y,) = results(
        device,
        "MMCVMultiLevelRoiAlign",
        boxes,
        *PYRAMID,
        featmap_strides=[4.0, 8.0, 16.0, 32.0],
        domain="mmdeploy",
        **settings,
    )
    mode = {
        "coordinate_transformation_mode": "half_pixel" if aligned else "output_half_pixel",
        "sampling_ratio": 2,
    }
    assert_close(
        y,
        np.stack(
            [pooled_from(*own, **mode) for own in zip([0, 1, 2, 3, 0], PYRAMID_BOXES, images, strict=True)]
        ),
        1e-4,
    )


@pytest.mark.parametrize("is_tensorflows", [0, 1])
def test_tensorrts_roi_align_over_levels(device, is_tensorflows):
    boxes = (PYRAMID_BOXES / np.float32([384, 256] * 2))[:, [1, 0, 3, 2]] if is_tensorflows else PYRAMID_BOXES
    settings = {
        "roi_coords_swap": is_tensorflows,
        "roi_coords_absolute": 1 - is_tensorflows,
        "image_size": [256, 384],
    }
    (y,) = results(
        device,
        "PyramidROIAlign_TRT",
        np.stack([boxes] * 2),
        *PYRAMID,
        pooled_size=3,
        fpn_scale=96,
        domain="",
        **settings,
    )
    for image in 0, 1:
        assert_close(
            y[image, :4], np.stack([pooled_from(i, PYRAMID_BOXES[i], image) for i in range(4)]), 1e-4
        )
        assert_close(y[image, 4], pooled_from(0, PYRAMID_BOXES[4], image, sampling_ratio=1), 1e-2)


def test_mmdeploys_priors_bicubic_and_attention(device):
    anchors, x = rand(3, 4), rand(1, 2, 4, 5)
    (y,) = results(
        device, "GridPriorsTRT", anchors, rand(2, 0), rand(5, 0), stride_h=8, stride_w=4, domain="mmdeploy"
    )
    assert_close(
        y,
        np.concatenate([anchors + np.float32([4 * j, 8 * i] * 2) for i in range(2) for j in range(5)]),
        1e-6,
    )

    (y,) = results(
        device, "TRTBicubicInterpolate", x, scale_factor=[2.0, 3.0], align_corners=0, domain="mmdeploy"
    )
    assert_close(y, standard("Resize", x, None, Fixed(np.float32([1, 1, 2, 3])), mode="cubic"), 1e-5)

    q, k, v, mask = rand(2, 3, 16), rand(2, 5, 16), rand(2, 5, 16), rand(3, 5)
    y, weights = results(device, "ScaledDotProductAttentionTRT", q, k, v, mask, outs=2, domain="mmdeploy")
    assert_close(weights, standard("Softmax", q @ k.transpose(0, 2, 1) / 4 + mask), 1e-5)
    assert_close(y, weights @ v, 1e-5)


def test_a_row_beyond_a_quantised_table_is_an_error(device):
    with pytest.raises(ingot.Error, match=r"GatherBlockQuantized.*9"):
        results(
            device,
            "GatherBlockQuantized",
            Fixed(u8(9, 32)),
            np.int32([8, 9]),
            scales(9, 2),
            block_size=16,
            bits=8,
        )

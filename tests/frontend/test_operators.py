"""Operators against ONNX Runtime, in modes that ONNX's own tests leave out."""

import itertools

import numpy as np
import pytest
from judge import assert_close, assert_matches_peer
from onnx import TensorProto as T
from onnx_graph import INT64_MAX, INT64_MIN, Fixed, Graph, single_node

import ingot

RNG = np.random.RandomState(0)
CASES = []


def rand(*shape, scale=1):
    return (RNG.standard_normal(shape) * scale).astype(np.float32)


def ints(low, high, *shape, dtype=np.int64):
    return RNG.randint(low, high, shape).astype(dtype)


def weight(*shape):
    return Fixed(rand(*shape, scale=0.3))


def floats(*values):
    return np.array(values, np.float32)


def case(op, *inputs, **attributes):
    CASES.append(pytest.param(op, inputs, attributes, id=f"{op}-{sum(c.values[0] == op for c in CASES)}"))


def grid(**choices):
    return [dict(zip(choices, values, strict=True)) for values in itertools.product(*choices.values())]


# ---- Windows

for options in grid(auto_pad=["SAME_UPPER", "SAME_LOWER", "VALID"], strides=[[1, 1], [2, 3]]):
    case("Conv", rand(2, 4, 9, 10), weight(6, 2, 4, 3), weight(6), group=2, **options)
    case("MaxPool", rand(2, 3, 9, 10), kernel_shape=[4, 3], **options)
    case("AveragePool", rand(2, 3, 9, 10), kernel_shape=[4, 3], **options)
    case("ConvTranspose", rand(2, 4, 5, 6), weight(4, 3, 4, 3), **options)
case("Conv", rand(2, 3, 5, 6, 7), weight(4, 3, 2, 3, 3), pads=[1, 0, 1, 0, 1, 2], dilations=[1, 2, 1])
case("Conv", rand(1, 8, 50), weight(8, 1, 5), group=8, dilations=[3], pads=[6, 6])
for options in grid(
    strides=[[1], [2], [3], [8]], dilations=[[1], [2]], pads=[[0, 0], [1, 2], [5, 0]], group=[1, 2]
):
    case("ConvTranspose", rand(2, 4, 7), weight(4, 3, 4), weight(3 * options["group"]), **options)
case(
    "ConvTranspose", rand(1, 2, 4, 5), weight(2, 3, 3, 3), strides=[2, 3], pads=[1] * 4, output_padding=[1, 2]
)
case("ConvTranspose", rand(1, 2, 4, 5), weight(2, 3, 16, 16), strides=[8, 8], pads=[4, 3, 4, 9])
for dtype in np.uint8, np.int16, np.float32, np.int64:
    case("Transpose", ints(0, 100, 37, 9, 21, dtype=dtype), perm=[2, 1, 0])
case("ScatterND", rand(6, 5), np.int64([[2], [3], [4]]), rand(3, 5))
case("ConvTranspose", rand(1, 2, 4, 5), weight(2, 3, 3, 3), strides=[2, 2], output_shape=[8, 9])
case("ConvTranspose", rand(1, 2, 3, 4, 3), weight(2, 2, 2, 3, 1), strides=[2, 2, 2])
for options in grid(ceil_mode=[0, 1], pads=[[0] * 4, [1] * 4, [2, 0, 0, 1]], strides=[[2, 2], [3, 4]]):
    case("MaxPool", rand(1, 2, 8, 11), kernel_shape=[3, 3], outs=2, **options)
    case("AveragePool", rand(1, 2, 8, 11), kernel_shape=[3, 3], count_include_pad=1, **options)
    case("AveragePool", rand(1, 2, 8, 11), kernel_shape=[3, 3], **options)
case("MaxPool", rand(2, 2, 9, 11), kernel_shape=[4, 5], strides=[2, 3], pads=[1, 2, 2, 1], outs=2)
case("MaxPool", rand(2, 2, 6, 7), kernel_shape=[2, 3], dilations=[2, 1], storage_order=1, outs=2)
case("MaxPool", ints(-99, 99, 1, 2, 6, 7, dtype=np.int8), kernel_shape=[3, 3], pads=[1] * 4)
case("LRN", rand(2, 7, 3, 3), size=5, alpha=0.3)

# ---- Resampling

COORDINATES = ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"]
for options in grid(mode=["nearest", "linear", "cubic"], coordinate_transformation_mode=COORDINATES):
    case("Resize", rand(2, 3, 7, 10), None, Fixed(floats(1, 1, 2, 0.75)), **options)
    case("Resize", rand(1, 2, 7, 5), None, None, np.array([1, 2, 4, 13]), **options)
for rounding in ["floor", "ceil", "round_prefer_ceil"]:
    for coordinates in ["half_pixel", "asymmetric"]:
        options = {"nearest_mode": rounding, "coordinate_transformation_mode": coordinates}
        case("Resize", rand(1, 2, 5, 6), None, Fixed(floats(1, 1, 3, 2)), **options)
for options in grid(mode=["linear", "cubic"], exclude_outside=[0, 1]):
    case("Resize", rand(1, 2, 23, 6), None, Fixed(floats(1, 1, 0.25, 1.5)), antialias=1, **options)
case("Resize", rand(1, 2, 3, 4, 5), None, floats(1, 1, 2, 1.5, 0.5), mode="linear")
case("Resize", rand(1, 2, 5, 6), Fixed(floats(1, 1, 0.5, 2.5)), opset=10)
case("Upsample", rand(1, 2, 5, 6), Fixed(floats(1, 1, 2, 2.5)), opset=9, mode="linear")
for options in grid(
    mode=["nearest", "linear", "cubic"], padding_mode=["zeros", "border", "reflection"], align_corners=[0, 1]
):
    case("GridSample", rand(2, 3, 5, 6), rand(2, 4, 7, 2, scale=1.5), **options)
REGIONS = floats([0, 0, 9, 9], [2.3, 1.2, 4.1, 11.5], [-3, -2, 5, 4], [6, 6, 6, 6], [8, 3, 20, 18])
for options in grid(
    mode=["avg", "max"],
    sampling_ratio=[0, 1],
    coordinate_transformation_mode=["half_pixel", "output_half_pixel"],
):
    case("RoiAlign", rand(2, 3, 10, 12), REGIONS, ints(0, 2, 5), output_height=2, output_width=3, **options)
case(
    "MaxRoiPool",
    rand(2, 3, 10, 12),
    np.c_[floats(0, 1, 1, 0, 1), REGIONS],
    pooled_shape=[2, 3],
    spatial_scale=0.8,
)
case(
    "DeformConv",
    rand(2, 4, 6, 7),
    weight(6, 2, 3, 2),
    rand(2, 24, 3, 6),
    weight(6),
    rand(2, 12, 3, 6),
    group=2,
    offset_group=2,
    strides=[2, 1],
    pads=[1, 0, 1, 0],
)

# ---- Slices, pads and indices

BOUNDS = [
    (0, INT64_MAX, 1),
    (-1, INT64_MIN, -1),
    (2, -1, 2),
    (-20, 20, 3),
    (20, -20, -2),
    (5, 2, 1),
    (1, 2**31 - 1, 1),
]
for start, end, step in BOUNDS:
    case("Slice", rand(3, 7), [start], [end], [1], [step])
    case("Slice", rand(3, 7), np.array([start]), np.array([end]), [1], np.array([step]))
    case("Slice", rand(3, 0), [start], [end], [1], [step])
for mode in ["constant", "reflect", "edge", "wrap"]:
    case("Pad", rand(4, 5), [2, 1, 0, 3], mode=mode)
    case("Pad", rand(4, 5), np.array([-1, 2, 1, -2]), mode=mode)
case("Reshape", rand(0, 4, 3), [-1, 6])
case("Reshape", rand(2, 4, 3), np.array([0, -1, 2]))
case("Squeeze", rand(1, 4, 1, 2))
case("Split", rand(7, 2), num_outputs=3, outs=3)
case("Tile", rand(2, 3), np.array([0, 2]))
case("Expand", rand(3, 1), np.array([2, 1, 0]))
case("GatherElements", rand(4, 5), ints(-4, 4, 6, 3))
case("GatherND", rand(2, 3, 4, 5), Fixed(ints(-3, 3, 2, 6, 2)), batch_dims=1)
case("ScatterElements", rand(4, 5), ints(-5, 5, 3, 9), rand(3, 9), axis=1, reduction="max")
case("ScatterND", rand(4, 5, 2), Fixed(ints(-4, 4, 7, 2)), rand(7, 2), reduction="mul")
case("OneHot", ints(-6, 8, 3, 4), np.array(5), floats(-1, 2), axis=1)
case("CumSum", ints(-9, 9, 3, 40), 1, exclusive=1, reverse=1)
case("Range", np.array(9), np.array(-4), np.array(-3))

# ---- Selection

case("TopK", ints(0, 9, 3, 5000), [4000], outs=2)
case("TopK", rand(6, 4), np.array([0]), axis=0, largest=0, outs=2)
case("ArgMax", ints(0, 3, 5, 300, dtype=np.int32), axis=1, select_last_index=1)
case("NonZero", ints(0, 2, 3, 4, 5, dtype=np.float32))
case("NonZero", np.zeros((3, 4), bool))
for dtype in np.uint8, np.float32, np.int64:
    case("Tile", ints(0, 100, 40, 33, 50, dtype=dtype), np.int64([1, 3, 7]))
case("NonZero", rand(7, 9001) > 0.5)
case("Compress", rand(3, 5), np.array([True, False, True]), axis=1)
for options in grid(sorted=[0, 1]):
    case("Unique", ints(0, 20, 200), outs=4, **options)
    case("Unique", ints(0, 2, 3, 30), axis=1, outs=4, **options)
for limit, centred in itertools.product([0, 3, INT64_MAX], [0, 1]):
    scores = RNG.permutation(2 * 3 * 80).reshape(2, 3, 80).astype(np.float32) / 480
    case("NonMaxSuppression", np.abs(rand(2, 80, 4)), scores, [limit], [0.3], [0.4], center_point_box=centred)

# ---- Products and transforms

for equation, *shapes in [
    ("bhid,bhjd->bhij", (2, 3, 4, 5), (2, 3, 6, 5)),
    ("...ij,...jk", (2, 1, 3, 4), (1, 5, 4, 2)),
    ("ij,jk,kl->li", (2, 3), (3, 4), (4, 5)),
    ("iij,k->kj", (3, 3, 2), (4,)),
    ("bqc,bchw->bqhw", (2, 3, 4), (2, 4, 5, 6)),
    ("aB,Bc", (2, 3), (3, 4)),
    ("ab,ab->", (2, 3), (2, 3)),
]:
    case("Einsum", *(rand(*shape) for shape in shapes), equation=equation)
case("MatMul", ints(-9, 9, 3, 4, dtype=np.int32), ints(-9, 9, 4, 5, dtype=np.int32))
case("MatMul", rand(3, 4).astype(np.float64), rand(2, 4, 5).astype(np.float64))
case("Det", rand(3, 6, 6))
for length in [12, 1000, 1024]:
    case("DFT", rand(2, length, 2), inverse=1)
    case("DFT", rand(2, length, 1), onesided=1)

# ---- Recurrences

for direction, count in [("forward", 1), ("reverse", 1), ("bidirectional", 2)]:
    for op, gates, options in [
        ("LSTM", 4, {}),
        ("LSTM", 4, {"clip": 0.5, "input_forget": 1}),
        (
            "LSTM",
            4,
            {
                "activations": ["HardSigmoid", "Softsign", "Tanh"] * count,
                "activation_alpha": [0.3] * count,
                "activation_beta": [0.4] * count,
            },
        ),
        ("GRU", 3, {"linear_before_reset": 1}),
        ("GRU", 3, {"linear_before_reset": 0}),
        ("RNN", 1, {"activations": ["Relu", "Tanh"][:count]}),
    ]:
        weights = weight(count, gates * 5, 3), weight(count, gates * 5, 5), weight(count, gates * 10)
        lengths = np.array([6, 2, 4, 1], np.int32)
        outs = 3 if op == "LSTM" else 2
        case(
            op,
            rand(6, 4, 3),
            *weights,
            lengths,
            rand(count, 4, 5),
            hidden_size=5,
            direction=direction,
            outs=outs,
            **options,
        )

# ---- Types

for to in [T.INT8, T.UINT16, T.BOOL, T.FLOAT16, T.DOUBLE, T.UINT64]:
    case("Cast", np.abs(rand(40, scale=30)), to=to)
case("Mod", ints(-50, 50, 40), ints(1, 9, 40) * (ints(0, 2, 40) * 2 - 1))
case("Pow", ints(-5, 5, 20), ints(0, 5, 20, dtype=np.int32))
case("ReduceMean", ints(-50, 50, 3, 7, dtype=np.int32), [1])
case("ReduceLogSumExp", rand(3, 7, scale=200), [1])
case("Softmax", rand(2, 3, 4), axis=1, opset=11)
case("Softplus", floats(-200, -20, 0, 20, 200))
case(
    "MatMulInteger",
    ints(0, 256, 5, 700, dtype=np.uint8),
    Fixed(ints(0, 128, 700, 3, dtype=np.uint8)),
    np.uint8(7),
    Fixed(ints(0, 9, 3, dtype=np.uint8)),
)
for left, right in itertools.product([np.uint8, np.int8], repeat=2):
    # The right operand keeps to 7 bits, so that no processor saturates ONNX Runtime's sums.
    for shapes in [((7, 64), (64, 40)), ((2, 3, 9, 30), (3, 30, 21)), ((4, 1), (1, 1))]:
        operands = ints(0, 128, *shapes[0], dtype=left), ints(0, 64, *shapes[1], dtype=right)
        case("MatMulInteger", *operands, left(9), right(5))
for dtype in (np.float64, np.int32):
    case("MatMul", ints(-99, 99, 2, 13, 300, dtype=dtype), ints(-99, 99, 2, 300, 71, dtype=dtype))

# ---- Sizes and numbers of channels at which other kernels take over

for options in grid(strides=[[1, 1], [2, 3]], dilations=[[1, 1], [2, 1]], pads=[[4, 5, 3, 0]]):
    for channels in (1, 3, 70):
        case("MaxPool", rand(2, channels, 20, 83), kernel_shape=[9, 11], **options)
        case("AveragePool", rand(2, channels, 20, 83), kernel_shape=[9, 11], **options)
for block, stride, dilation in [(3, 1, 1), (4, 4, 1), (7, 2, 1), (2, 3, 1), (3, 2, 2), (5, 1, 2)]:
    blocks = [(side + 3 - (block - 1) * dilation - 1) // stride + 1 for side in (17, 40)]
    sizes = Fixed(np.array([17, 40])), Fixed(np.array([block, block]))
    window = {"strides": [stride] * 2, "dilations": [dilation] * 2, "pads": [1, 2, 2, 1]}
    case("Col2Im", rand(2, 3 * block**2, blocks[0] * blocks[1]), *sizes, **window)
for options in grid(mode=["linear", "nearest", "cubic"], padding_mode=["zeros", "reflection"]):
    case("GridSample", rand(2, 20, 5, 6), rand(2, 4, 7, 2), **options)
for mode in ("constant", "reflect", "edge", "wrap"):
    case("Pad", rand(3, 20, 70), Fixed(np.array([0, 2, 19, 0, 5, 33])), mode=mode)
for width in (9, 47, 300, 2500):
    case("Resize", rand(1, 2, 5, 400), None, None, Fixed(np.array([1, 2, 7, width])), mode="linear")


@pytest.mark.parametrize("dynamic", [False, True], ids=["static", "dynamic"])
@pytest.mark.parametrize(("op", "inputs", "attributes"), CASES)
def test_matches_onnx_runtime(op, inputs, attributes, dynamic, device):
    tolerance = 2e-4 if op == "DFT" else 2e-5  # ONNX Runtime's long transforms are that far from NumPy's.
    assert_matches_peer(*single_node(op, inputs, dynamic=dynamic, **attributes), device, tolerance)


@pytest.mark.parametrize("reduction", ["none", "add"])
def test_a_scatter_with_expanded_indices_takes_whole_rows(reduction, device):
    g = Graph("scatter")
    indices = g.Expand(g.inp("index", [2, 5, 1], T.INT64), [2, 5, 8])
    g.outs(
        g.ScatterElements(
            g.inp("x", [2, 4, 8]), indices, g.inp("rows", [2, 5, 8]), axis=1, reduction=reduction
        )
    )
    feed = {"index": ints(-4, 4, 2, 5, 1), "x": rand(2, 4, 8), "rows": rand(2, 5, 8)}
    assert_matches_peer(g.model(), feed, device)


@pytest.mark.parametrize("threshold", [0.0, 0.25, -0.5])
def test_suppression_takes_thresholds_as_inputs_and_excludes_them(threshold, device):
    boxes = np.float32([[[0, 0, 2, 2], [0, 1, 2, 3], [5, 5, 7, 7], [7, 6, 5, 5], [9, 9, 10, 10]]])
    scores = np.float32([[[0.9, 0.8, 0.7, 0.6, threshold]]])
    inputs = [boxes, scores, np.array([INT64_MAX]), floats(0.5), floats(threshold)]
    assert_matches_peer(*single_node("NonMaxSuppression", inputs, dynamic=False), device)


@pytest.mark.parametrize(("op", "exact"), [("Sin", np.sin), ("Cos", np.cos), ("Tan", np.tan)])
def test_angles_of_any_size_match_numpy(op, exact, device):
    near_zeros = (np.arange(1, 3000) * np.pi / 2).astype(np.float32)
    x = np.concatenate([near_zeros, *(rand(999, scale=scale) for scale in (1e-20, 1, 3e4, 1e6, 1e30))])
    model, feed = single_node(op, [x])
    (y,) = ingot.build(model, device=device, effort=0)(feed).values()
    np.testing.assert_allclose(y, exact(x.astype(np.float64)), rtol=6e-7)


@pytest.mark.parametrize("length", [1009, 2 * 1031, 4096])
def test_long_transforms_match_numpy(length, device):
    model, feed = single_node("DFT", [rand(2, length, 2)])
    (y,) = ingot.build(model, device=device, effort=0)(feed).values()
    expected = np.fft.fft(feed["x0"][..., 0].astype(np.float64) + 1j * feed["x0"][..., 1])
    assert_close(y, np.stack([expected.real, expected.imag], -1).astype(np.float32), 1e-5)


def test_a_trilinear_resize_stores_no_tap_at_full_size(device):
    x = rand(1, 8, 10, 12, 14)
    model, feed = single_node("Resize", [x, None, Fixed(floats(1, 1, 2, 2, 2))], mode="linear")
    engine = assert_matches_peer(model, feed, device)
    assert engine.memory({"x0": x.shape}).activations < 8 * x.nbytes

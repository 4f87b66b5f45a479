"""Forms that the GPU's passes and families treat specially, against ONNX Runtime."""

import numpy as np
import onnx
import pytest
from judge import assert_close, peer_session
from onnx_graph import Graph

import ingot

TOLERANCES = {"fp32": 1e-4, "fp16": 5e-3}


@pytest.fixture(params=list(TOLERANCES))
def check(request, device):
    def run(g, **feed):
        model = g.model(21)
        engine = ingot.build(model, device=device, precision=request.param)
        expected = peer_session(model).run(None, feed)
        assert_close(list(engine(feed).values()), expected, TOLERANCES[request.param])

    return run


@pytest.mark.parametrize(
    ("shape", "groups"),
    [
        ((2, 64, 33, 17), 32),
        ((1, 320, 64, 64), 32),
        ((3, 24, 50), 24),
        ((1, 32, 9, 20, 20), 32),
        ((2, 6, 5, 5), 2),
    ],
)
@pytest.mark.parametrize("offset", [0, 3])
def test_group_norms(check, shape, groups, offset):
    g, channels = Graph("group_norm"), shape[1]
    filters = g.rand(channels, channels, *[1] * (len(shape) - 2), scale=channels**-0.5)
    x = g.Conv(g.inp("x", ["batch", *shape[1:]]), filters, np.full(channels, offset, np.float32))
    y = g.GroupNormalization(x, g.rand(channels), g.rand(channels), num_groups=groups)
    g.outs(g.Conv(g.Mul(y, g.Sigmoid(y)), filters))
    check(g, x=g.rand(*shape))


def test_a_group_norm_far_from_zero_keeps_its_digits(device):
    g = Graph("far")
    ones = np.ones(32, np.float32)
    g.outs(
        g.InstanceNormalization(
            g.Add(g.Conv(g.inp("x", [1, 32, 64, 64]), g.rand(32, 32, 1, 1)), 1e3), ones, ones
        )
    )
    feed = {"x": g.rand(1, 32, 64, 64)}
    actual = ingot.build(g.model(), device=device)(feed)
    assert_close(list(actual.values()), peer_session(g.model()).run(None, feed), 1e-3)


@pytest.mark.parametrize(
    ("shape", "filters", "size", "stride", "pad"),
    [
        ((1, 32, 16, 24, 24), 32, 3, 1, 1),
        ((2, 64, 5, 9, 11), 128, 3, 2, 1),
        ((2, 16, 7, 10, 10), 48, 3, 1, 0),
        ((1, 1, 12, 16, 16), 32, 3, 1, 1),
        ((2, 128, 4, 4, 4), 64, 2, 2, 0),
    ],
)
def test_convolutions_of_volumes(check, shape, filters, size, stride, pad):
    g = Graph("volume")
    weights = g.rand(filters, shape[1], size, size, size, scale=0.05)
    y = g.Conv(g.Relu(g.inp("x", shape)), weights, g.rand(filters), strides=[stride] * 3, pads=[pad] * 6)
    g.outs(g.Conv(g.Relu(y), g.rand(16, filters, 1, 1, 1, scale=0.1)))
    check(g, x=g.rand(*shape))


def test_rotary_halves(check):
    g = Graph("rotary")
    q = g.heads(g.linear(g.inp("x", ["batch", 40, 128]), 128, 128), 2, 64)
    first, second = g.Split(q, [32, 32], axis=3, outs=2)
    turned = g.Concat(g.Neg(second), first, axis=3)
    q = g.Add(g.Mul(q, g.rand(40, 64, scale=0.5)), g.Mul(turned, g.rand(40, 64, scale=0.5)))
    g.outs(g.attend(q, q, q, 2, 64))
    check(g, x=g.rand(2, 40, 128))


@pytest.mark.parametrize("pairs", [[2, 32], [32, 2]], ids=["halves", "neighbours"])
def test_many_heads_share_a_rotary_table(check, pairs):
    g, shape, axis = Graph("many_heads"), [1, 2049, 24, 64], 3 + pairs.index(2)
    x = g.inp("x", shape)
    first, second = g.Split(g.Reshape(x, [*shape[:3], *pairs]), [1, 1], axis=axis, outs=2)
    turned = g.Reshape(g.Concat(g.Neg(second), first, axis=axis), shape)
    g.outs(g.Add(g.Mul(x, g.rand(2049, 1, 64)), g.Mul(turned, g.rand(2049, 1, 64))))
    check(g, x=g.rand(*shape))


def roll(g, x, axis, shift):
    return g.Concat(g.Slice(x, [shift], [1 << 30], [axis]), g.Slice(x, [0], [shift], [axis]), axis=axis)


@pytest.mark.parametrize("batch", [3, "batch"])
def test_attention_in_shifted_windows(check, batch):
    g = Graph("windows")
    x = g.linear(g.inp("x", [batch, 14, 14, 64]), 64, 64)
    y = roll(g, roll(g, g.layernorm(x, 64), 1, 3), 2, 3)
    windows = g.Transpose(g.Reshape(y, [-1, 2, 7, 2, 7, 64]), perm=[0, 1, 3, 2, 4, 5])
    qkv = g.Reshape(g.linear(g.Reshape(windows, [-1, 49, 64]), 64, 192), [-1, 49, 3, 2, 32])
    qkv = g.Reshape(g.Transpose(qkv, perm=[2, 0, 3, 1, 4]), [3, -1, 49, 32])
    q, k, v = (g.Reshape(part, [-1, 2, 49, 32]) for part in g.Split(qkv, num_outputs=3, outs=3))
    scores = g.MatMul(g.Mul(q, 0.2), g.Transpose(k, perm=[0, 1, 3, 2]))
    scores = g.Add(scores, g.Transpose(g.rand(49, 49, 2), perm=[2, 0, 1]))
    fills = np.where(g.rand(4, 1, 49, 49) > 0.5, np.float32(-100), np.float32(0))
    scores = g.Reshape(g.Add(g.Reshape(scores, [-1, 4, 2, 49, 49]), fills), [-1, 2, 49, 49])
    mixed = g.Reshape(g.Transpose(g.MatMul(g.Softmax(scores), v), perm=[0, 2, 1, 3]), [-1, 2, 2, 7, 7, 64])
    y = g.Reshape(g.Transpose(g.linear(mixed, 64, 64), perm=[0, 1, 3, 2, 4, 5]), [-1, 14, 14, 64])
    g.outs(g.layernorm(g.Add(x, roll(g, roll(g, y, 1, -3), 2, -3)), 64))
    check(g, x=g.rand(3, 14, 14, 64))


def test_a_norm_before_windows(check):
    g = Graph("partition")
    y = g.Reshape(g.layernorm(g.inp("x", ["batch", 14, 14, 64]), 64), [-1, 2, 7, 2, 7, 64])
    g.outs(g.linear(g.Reshape(g.Transpose(y, perm=[0, 1, 3, 2, 4, 5]), [-1, 49, 64]), 64, 64))
    check(g, x=g.rand(3, 14, 14, 64))


def test_a_large_gated_layer(check):
    g = Graph("gated")
    values, gate = g.Split(g.linear(g.inp("x", [2, 2048, 64]), 64, 1024), axis=2, num_outputs=2, outs=2)
    g.outs(g.linear(g.Mul(values, g.Gelu(gate)), 512, 16))
    check(g, x=g.rand(2, 2048, 64))


@pytest.mark.parametrize(("side", "channels"), [(64, 320), (32, 640), (16, 1280), (15, 1280)])
def test_deep_convolutions_in_wide_tiles(device, side, channels):
    g = Graph("wide_tiles")
    x = g.conv(g.inp("x", [2, 64, side, side]), 64, channels, k=1)
    g.outs(g.conv(g.Add(g.conv(g.Relu(x), channels, channels), x), channels, 16, k=1))
    feed = {"x": g.rand(2, 64, side, side)}
    actual = ingot.build(g.model(), device=device, precision="fp16", effort=0)(feed)
    assert_close(list(actual.values()), peer_session(g.model()).run(None, feed), TOLERANCES["fp16"])


def test_an_average_whose_divisors_were_folded_compiles(nvrtc):
    g = Graph("divisors")
    x = g.inp("x", [1, 1, 4, 2, 2])
    g.outs(g.Div(g.ReduceSum(x, [3, 4]), g.Cast(g.Reshape(g.Range(1, 5, 1), [4, 1, 1]), to=1)))
    assert len(ingot.build(g.model(), device="sm_90").info().plans[0].steps) == 1


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((6, 256, 128), (6, 128, 192)),
        ((40, 512, 64), (40, 64, 512)),
        ((2, 3, 70, 72), (2, 3, 72, 40)),
        ((2, 3, 70, 2048), (2, 3, 2048, 16)),
        ((2, 3, 64, 64), (2, 1, 64, 64)),
        ((5, 1, 64), (5, 64, 100)),
    ],
)
@pytest.mark.parametrize("is_dynamic", [False, True])
def test_batched_products(check, left, right, is_dynamic):
    g = Graph("batched")
    shapes = (
        (["batch", *left[1:-2], "rows", left[-1]], ["batch", *right[1:]]) if is_dynamic else (left, right)
    )
    product = g.MatMul(g.Relu(g.inp("a", shapes[0])), g.Tanh(g.inp("b", shapes[1])))
    g.outs(g.linear(g.Add(product, g.rand(right[-1])), right[-1], 8))
    check(g, a=g.rand(*left), b=g.rand(*right))


@pytest.mark.parametrize("rows", [256, 1024, 200])
def test_batched_products_of_halves(device, rows):
    g, half = Graph("halves"), onnx.TensorProto.FLOAT16
    g.outs(g.MatMul(g.inp("a", [4, 12, rows, 128], half), g.inp("b", [4, 12, 128, 256], half)))
    a, b = g.rand(4, 12, rows, 128).astype(np.float16), g.rand(4, 12, 128, 256).astype(np.float16)
    (actual,) = ingot.build(g.model(), device=device)(a, b).values()
    assert_close(actual.astype(np.float32), a.astype(np.float32) @ b.astype(np.float32), 1e-3)


@pytest.mark.parametrize("shape", [(1, 128, 23, 24), ("batch", 136, "height", "width")])
def test_a_convolution_of_doubled_pixels(check, shape):
    g = Graph("doubled")
    scales = np.array([1, 1, 2, 2], np.float32)
    doubled = g.Resize(
        g.inp("x", list(shape)), "", scales, coordinate_transformation_mode="asymmetric", nearest_mode="floor"
    )
    g.outs(g.Relu(g.Conv(doubled, g.rand(24, shape[1], 3, 3, scale=0.03), g.rand(24), pads=[1] * 4)))
    check(g, x=g.rand(1, shape[1], 23, 24))


@pytest.mark.parametrize("gain", [0.5, 1e-6])
@pytest.mark.parametrize("groups", [1, 16])
def test_a_batch_norm_after_a_convolution(check, gain, groups):
    g = Graph("batch_norm")
    x = g.Conv(g.inp("x", ["batch", 16, 9, 9]), g.rand(16, 16 // groups, 3, 3), g.rand(16), group=groups)
    scales = np.linspace(gain, 2, 16, dtype=np.float32)
    g.outs(g.BatchNormalization(x, scales, g.rand(16), g.rand(16), np.abs(g.rand(16)) + 1))
    check(g, x=g.rand(2, 16, 9, 9))


@pytest.mark.parametrize(
    ("shape", "patch", "pad"),
    [
        ((2, 3, 4, 32, 48), (2, 16, 16), 0),
        ((5, 3, 2, 14, 14), (2, 14, 14), 0),
        ((1, 1, 7, 9, 11), (3, 2, 4), 1),
    ],
)
def test_a_video_is_cut_into_patches(check, shape, patch, pad):
    g = Graph("video")
    weights = g.rand(48, shape[1], *patch, scale=0.05)
    g.outs(g.Conv(g.inp("x", ["batch", *shape[1:]]), weights, g.rand(48), strides=patch, pads=[pad] * 6))
    check(g, x=g.rand(*shape))

"""Forms that the GPU's passes and families treat specially, against ONNX Runtime."""

import numpy as np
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

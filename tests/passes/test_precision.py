"""`precision="fp16"` keeps wide what would overflow or lose its digits, and nothing else."""

import numpy as np
import pytest
from judge import assert_close, peer_session
from onnx_graph import F32, I64, Graph

import ingot


def linear_attention():
    """As in EfficientViT: sums over all positions."""
    g = Graph("linear_attention")
    qkv = g.Reshape(g.conv(g.inp("x", [1, 64, 32, 32]), 64, 192, k=1), [1, 4, 48, 1024])
    q, k, v = g.Split(qkv, [16, 16, 16], axis=2, outs=3)
    with_ones = g.Pad(v, [0, 0, 0, 0, 0, 0, 1, 0], 1.0)
    sums = g.MatMul(g.MatMul(with_ones, g.Transpose(g.Relu(k), perm=[0, 1, 3, 2])), g.Relu(q))
    y = g.Div(g.Slice(sums, [0], [16], [2]), g.Add(g.Slice(sums, [16], [17], [2]), 1e-15))
    g.outs(g.conv(g.Reshape(y, [1, 64, 32, 32]), 64, 64, k=1))
    return g.model(), {"x": g.rand(1, 64, 1, 1, scale=12) + g.rand(1, 64, 32, 32, scale=4)}


def rotary_angles(kind=I64, axes=1):
    g = Graph("rotary")
    positions = g.Cast(g.inp("positions", [1, axes, 16], kind), to=F32)
    frequencies = (10000 ** -np.linspace(0, 1, 32 * axes, dtype=np.float32)).reshape(1, 32, axes)
    angles = g.Transpose(g.MatMul(frequencies, positions), perm=[0, 2, 1])
    angles = g.Concat(angles, angles, axis=2)
    x = g.linear(g.inp("x", [1, 16, 64]), 64, 64)
    g.outs(g.linear(g.Add(g.Mul(x, g.Cos(angles)), g.Mul(x, g.Sin(angles))), 64, 64))
    feed = np.arange(100_001, 100_001 + 16 * axes, dtype=np.int64 if kind == I64 else np.float32)
    return g.model(), {"positions": feed.reshape(1, axes, 16), "x": g.rand(1, 16, 64)}


def rotary_angles_of_floats():
    return rotary_angles(F32)


def angles_of_points():
    return rotary_angles(I64, axes=2)


def angles_of_float_points():
    return rotary_angles(F32, axes=2)


def vast_residual_stream():
    """As in T5: layers of large weights write to a stream that only norms read."""
    g = Graph("residual")

    def normalised(x):
        return g.Div(x, g.Sqrt(g.Add(g.ReduceMean(g.Mul(x, x), axes=[-1]), 1e-6)))

    x = g.inp("x", [1, 16, 64])
    for _ in range(2):
        gate, up = (g.MatMul(normalised(x), g.rand(64, 128, scale=30)) for _ in range(2))
        x = g.Add(x, g.MatMul(g.Mul(g.Relu(gate), up), g.rand(128, 64)))
    g.outs(g.linear(normalised(x), 64, 64))
    return g.model(), {"x": g.rand(1, 16, 64)}


def massive_activation():
    """As trained language models have one: a token that is aimed at one unit of a gated layer."""
    g, width = Graph("spike"), 1024
    aim = np.sign(g.rand(width))
    gate, up = (g.rand(width, 64, scale=0.05) for _ in range(2))
    gate[:, 0] = up[:, 0] = 0.3 * aim
    x = g.inp("x", [1, 4, width])
    y = g.LayerNormalization(x, np.ones(width, np.float32))
    x = g.Add(x, g.MatMul(g.Mul(g.Relu(g.MatMul(y, gate)), g.MatMul(y, up)), g.rand(64, width, scale=0.05)))
    g.outs(g.linear(g.LayerNormalization(x, np.ones(width, np.float32)), width, 64))
    feed = g.rand(1, 4, width)
    feed[0, 0] = aim
    return g.model(), {"x": feed}


def transformer_block():
    g = Graph("block")
    x = g.inp("x", [1, 64, 128])
    for _ in range(3):
        y = g.LayerNormalization(x, np.ones(128, np.float32))
        q, k, v = (g.heads(g.linear(y, 128, 128), 2, 64) for _ in range(3))
        x = g.Add(x, g.linear(g.attend(q, k, v, 2, 64), 128, 128))
        x = g.Add(x, g.linear(g.Relu(g.linear(x, 128, 512)), 512, 128))
    g.outs(x)
    return g.model()


def products_of(model):
    steps = ingot.build(model, device="sm_90", precision="fp16").info().plans[0].steps
    return [step for step in steps if step.precision]


AT_RISK = [
    linear_attention,
    angles_of_points,
    angles_of_float_points,
    vast_residual_stream,
    massive_activation,
]
# With a depth of one, the product of positions and frequencies runs as a map.
OUTER_PRODUCTS = [rotary_angles, rotary_angles_of_floats]


@pytest.mark.parametrize("case", AT_RISK + OUTER_PRODUCTS)
def test_the_answer_is_right(case, device):
    model, feed = case()
    engine = ingot.build(model, device=device, precision="fp16")
    assert_close(list(engine(feed).values()), peer_session(model).run(None, feed), 1e-2)


@pytest.mark.parametrize("case", AT_RISK)
def test_what_stays_wide_says_why_and_the_rest_is_narrow(case, nvrtc):
    products = products_of(case()[0])
    wide = [step for step in products if step.precision != "fp16"]
    assert wide
    assert all("16 bits" in step.reason for step in wide)
    assert products[-1].precision == "fp16"


def test_an_ordinary_network_is_narrow_throughout(nvrtc):
    assert {step.precision for step in products_of(transformer_block())} == {"fp16"}


def test_weights_that_are_inputs_count_as_trained_ones(nvrtc):
    g = Graph("fed_weights")
    x = g.Conv(g.inp("x", [1, 3, 64, 64]), g.inp("stem", [64, 3, 7, 7]), strides=[2, 2], pads=[3] * 4)
    for layer in range(3):
        x = g.Conv(g.Relu(x), g.inp(f"filter{layer}", [64, 64, 3, 3]), pads=[1] * 4)
    x = g.Reshape(x, [64, 1024])
    for layer in range(3):
        x = g.MatMul(g.Relu(x), g.inp(f"matrix{layer}", [1024, 1024]))
    g.outs(x)
    assert {step.precision for step in products_of(g.model())} == {"fp16"}

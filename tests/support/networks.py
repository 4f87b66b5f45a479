"""Small networks of the usual kinds, and inputs for them."""

import numpy as np
from onnx_graph import I64, Graph


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def perceptron(width, depth):
    g = Graph("perceptron")
    x = g.inp("x", ["batch", width])
    for _ in range(depth):
        x = g.Tanh(g.linear(x, width, width))
    g.out(x, "y", ["batch", width])
    return g.model()


def classifier(height="height", width="width"):
    """A stem, an inverted residual block with squeeze-and-excite, two branches and a head."""
    g = Graph("classifier")
    x = g.Relu(g.conv(g.inp("image", ["batch", 3, height, width]), 3, 24, stride=2))
    wide = g.silu(g.conv(g.silu(g.conv(x, 24, 72, k=1)), 72, 72, group=72))
    gate = g.Sigmoid(g.conv(g.GlobalAveragePool(wide), 72, 72, k=1))
    x = g.Add(x, g.conv(g.Mul(wide, gate), 72, 24, k=1))
    pooled = g.MaxPool(x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    x = g.Concat(g.Relu(g.conv(x, 24, 40, stride=2)), pooled, axis=1)
    g.out(g.linear(g.Flatten(g.GlobalAveragePool(x)), 64, 10), "scores", ["batch", 10])
    return g.model()


def encoder(width=64, heads=2):
    """Two transformer layers with a padding mask."""
    g = Graph("encoder")
    x = g.Gather(g.rand(100, width), g.inp("tokens", ["batch", "sequence"], I64))
    mask = g.Cast(g.inp("mask", ["batch", "sequence"], I64), to=1)
    bias = g.Mul(g.Sub(1.0, g.Unsqueeze(mask, [1, 2])), -1e4)
    for _ in range(2):
        q, k, v = (g.heads(g.linear(x, width, width), heads, width // heads) for _ in range(3))
        mixed = g.linear(g.attend(q, k, v, heads, width // heads, bias), width, width)
        x = g.layernorm(g.Add(x, mixed), width)
        x = g.layernorm(g.Add(x, g.linear(g.silu(g.linear(x, width, 4 * width)), 4 * width, width)), width)
    g.out(x, "hidden", ["batch", "sequence", width])
    return g.model()


def sentences(batch, length):
    tokens = np.random.default_rng(0).integers(0, 100, (batch, length))
    return {"tokens": tokens, "mask": (np.arange(length) <= length - 1 - np.arange(batch)[:, None]) * 1}


def recogniser():
    """Convolutions, then a two-way LSTM along the width."""
    g = Graph("recogniser")
    x = g.Relu(g.conv(g.Relu(g.conv(g.inp("line", ["batch", 1, 16, "width"]), 1, 32)), 32, 32, stride=2))
    columns = g.Transpose(g.ReduceMean(x, axes=[2], keepdims=0), perm=[2, 0, 1])
    weights = g.rand(2, 128, 32, scale=0.3), g.rand(2, 128, 32, scale=0.2), g.rand(2, 256, scale=0.1)
    states = g.LSTM(columns, *weights, hidden_size=32, direction="bidirectional")
    x = g.Reshape(g.Transpose(states, perm=[2, 0, 1, 3]), [0, 0, 64])
    g.out(g.LogSoftmax(g.linear(x, 64, 11), axis=-1), "scores", ["batch", "columns", 11])
    return g.model()


# Each with feeds at a usual size and at an odd one.
WITH_FEEDS = {
    "classifier": lambda: (classifier(), [{"image": normal(1, 3, 32, 32)}, {"image": normal(3, 3, 17, 45)}]),
    "encoder": lambda: (encoder(), [sentences(1, 64), sentences(3, 37)]),
    "recogniser": lambda: (recogniser(), [{"line": normal(1, 1, 16, 64)}, {"line": normal(3, 1, 16, 171)}]),
}


def with_fixed_length():
    """Its input claims any length, but a Reshape takes only 5."""
    g = Graph("with_fixed_length")
    g.outs(g.Neg(g.Reshape(g.inp("x", ["length", 4]), [5, 2, 2])))
    return g.model()


def with_foreign_node():
    """Two layers, a node that only ONNX Runtime has, two more layers, and a connection round them all."""
    g = Graph("with_foreign_node")
    first = g.Tanh(g.linear(g.inp("x", ["batch", 16]), 16, 32))
    scaled = g.Scaler(g.Relu(g.linear(first, 32, 32)), offset=[0.5], scale=[2.0], domain="ai.onnx.ml")
    g.out(g.linear(g.Add(g.Tanh(g.linear(scaled, 32, 32)), first), 32, 4), "y", ["batch", 4])
    model = g.model()
    model.opset_import.add(domain="ai.onnx.ml", version=3)
    return model

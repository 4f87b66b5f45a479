"""The operators that compute on tensors, each on a few large planes and on many small ones."""

from __future__ import annotations

import functools
from collections.abc import Callable

import numpy as np
from onnx import TensorProto

from bench.models.single_nodes import (
    Cases,
    Node,
    Weight,
    integers,
    mask,
    node,
    normal,
    octets,
    uniform,
    weight,
)

# Channels and the side of a plane.
SIZES = [(3, 512), (256, 56)]

# Of the number of channels and the side.
Maker = Callable[[int, int], Node]

OF_ONE_FLOAT = """Abs Acos Asin Asinh Atan Atanh Ceil Celu Cos Cosh Elu Erf Exp Floor Gelu GlobalAveragePool
GlobalLpPool GlobalMaxPool HardSigmoid HardSwish Hardmax IsInf IsNaN LeakyRelu Log LogSoftmax LpNormalization
MeanVarianceNormalization Mish Neg Reciprocal Relu Round Selu Shrink Sigmoid Sign Sin Sinh Softmax Softplus
Softsign Sqrt Tan Tanh ThresholdedRelu Trilu"""
OF_TWO_FLOATS = "Add Div Equal Greater GreaterOrEqual Less LessOrEqual Max Mean Min Mul Pow Sub Sum"
OF_TWO_INTEGERS = "Add BitwiseAnd BitwiseOr BitwiseXor Div Equal Max Mod Mul"
REDUCTIONS = "L1 L2 LogSum LogSumExp Max Mean Min Prod Sum SumSquare"
BYTE = 0.02, np.uint8(128)


def planes(channels: int, side: int) -> np.ndarray:
    """Within the domain of every function."""
    return uniform(0.1, 0.9, 1, channels, side, side)


def recurrent(op: str, gates: int, channels: int, side: int, **attributes: int) -> Node:
    hidden = max(channels, 64)
    weights = weight(1, gates * hidden, 64), weight(1, gates * hidden, hidden)
    return node(op, normal(side, 4, 64), *weights, hidden_size=hidden, **attributes)


def families() -> dict[str, Maker]:
    made: dict[str, Maker] = {}
    for op in OF_ONE_FLOAT.split():
        made[op] = lambda c, s, op=op: node(op, planes(c, s), opset=21)
    for op in OF_TWO_FLOATS.split():
        made[op] = lambda c, s, op=op: node(op, planes(c, s), planes(c, s))
    for op in OF_TWO_INTEGERS.split():
        made[f"{op} of int64"] = lambda c, s, op=op: node(op, *integers(999, 2, c, s, s, low=1))
    for op in "And", "Or", "Xor":
        made[op] = lambda c, s, op=op: node(op, *mask(0.5, 2, c, s, s))
    for axis, along in (1, "channels"), (3, "rows"):
        for op in REDUCTIONS.split():
            made[f"Reduce{op} of {along}"] = lambda c, s, op=op, axis=axis: node(
                f"Reduce{op}", planes(c, s), [axis]
            )
        for op in "ArgMax", "ArgMin":
            made[f"{op} of {along}"] = lambda c, s, op=op, axis=axis: node(op, planes(c, s), axis=axis)
        made[f"CumSum of {along}"] = lambda c, s, axis=axis: node("CumSum", planes(c, s), axis)
        made[f"TopK of {along}"] = lambda c, s, axis=axis: node(
            "TopK", planes(c, s), [2], axis=axis, results=2
        )
        made[f"Concat of {along}"] = lambda c, s, axis=axis: node(
            "Concat", planes(c, s), planes(c, s), axis=axis
        )
    for mode in "nearest", "linear", "cubic":
        for scale in 0.4, 2.0:
            made[f"Resize, {mode} by {scale}"] = lambda c, s, mode=mode, scale=scale: node(
                "Resize", planes(c, s), None, [1, 1, scale, scale], mode=mode
            )
    for mode in "constant", "edge", "wrap":
        made[f"Pad, {mode}"] = lambda c, s, mode=mode: node("Pad", planes(c, s), [0, 0, 2, 2] * 2, mode=mode)
    for op in "MaxPool", "AveragePool", "LpPool":
        for window, stride in (2, 2), (3, 1):
            made[f"{op} {window}x{window}"] = lambda c, s, op=op, window=window, stride=stride: node(
                op, planes(c, s), kernel_shape=[window] * 2, strides=[stride] * 2
            )
    for name in "FLOAT16", "INT64", "UINT8", "DOUBLE":
        made[f"Cast to {name.lower()}"] = lambda c, s, name=name: node(
            "Cast", planes(c, s) * 99, to=getattr(TensorProto, name)
        )
    return made


OTHERS: dict[str, Maker] = {
    "Acosh": lambda c, s: node("Acosh", planes(c, s) + 1),
    "AffineGrid": lambda c, s: node("AffineGrid", normal(c, 2, 3), [c, 1, s, s]),
    "Attention": lambda c, s: node("Attention", *normal(3, 1, c, s, 64)),
    "BatchNormalization": lambda c, s: node(
        "BatchNormalization", planes(c, s), *[Weight(uniform(1, 2, c))] * 4
    ),
    "BitShift": lambda c, s: node("BitShift", octets(c, s, s), np.uint8(2), direction="RIGHT"),
    "Clip": lambda c, s: node("Clip", planes(c, s), 0.3, 0.6),
    "Compress": lambda c, s: node("Compress", planes(c, s), mask(0.5, c * s * s)),
    "Conv 1x1": lambda c, s: node("Conv", planes(c, s), weight(c, c, 1, 1)),
    "Conv 5x5": lambda c, s: node("Conv", planes(c, s), weight(c, c, 5, 5)),
    "Conv, depthwise 11x11": lambda c, s: node("Conv", planes(c, s), weight(c, 1, 11, 11), group=c),
    "ConvInteger": lambda c, s: node(
        "ConvInteger", octets(1, c, s, s), Weight(octets(32, c, 3, 3) // 2), BYTE[1]
    ),
    "ConvTranspose": lambda c, s: node("ConvTranspose", planes(c, s), weight(c, c, 4, 4), strides=[2, 2]),
    "DepthToSpace": lambda c, s: node("DepthToSpace", planes(4 * c, s // 2), blocksize=2, mode="CRD"),
    "DequantizeLinear": lambda c, s: node("DequantizeLinear", octets(c, s, s), *BYTE),
    "Det": lambda c, s: node("Det", normal(c * s, 3, 3)),
    "DFT": lambda c, s: node("DFT", normal(c * 8, 2 * s, 1)),
    "DynamicQuantizeLinear": lambda c, s: node("DynamicQuantizeLinear", planes(c, s), results=3),
    "Einsum": lambda c, s: node("Einsum", *normal(2, c, s, s), equation="cij,ckj->cik"),
    "Expand": lambda c, s: node("Expand", normal(c, s, 1), [c, s, s]),
    "Gather of rows": lambda c, s: node("Gather", normal(c * s, s), integers(c * s, c * s)),
    "Gather of columns": lambda c, s: node("Gather", planes(c, s), integers(s, s), axis=3),
    "GatherElements": lambda c, s: node("GatherElements", planes(c, s), integers(s, 1, c, s, s), axis=3),
    "GatherND": lambda c, s: node("GatherND", normal(s, s, c), integers(s, s * s, 2)),
    "Gemm": lambda c, s: node("Gemm", normal(c, 1024), weight(s, 1024), weight(s), transB=1),
    "GridSample": lambda c, s: node("GridSample", planes(c, s), uniform(-1, 1, 1, s, s, 2)),
    "GroupNormalization": lambda c, s: node(
        "GroupNormalization", planes(c, s), weight(c), weight(c), num_groups=1
    ),
    "GRU": lambda c, s: recurrent("GRU", 3, c, s, linear_before_reset=1),
    "GRU, reset first": lambda c, s: recurrent("GRU", 3, c, s),
    "InstanceNormalization": lambda c, s: node("InstanceNormalization", planes(c, s), weight(c), weight(c)),
    "LayerNormalization": lambda c, s: node("LayerNormalization", planes(c, s), weight(s), weight(s)),
    "LRN": lambda c, s: node("LRN", planes(c, s), size=5),
    "LSTM": lambda c, s: recurrent("LSTM", 4, c, s),
    "MatMul": lambda c, s: node("MatMul", planes(c, s), planes(c, s)),
    "MaxPool with positions": lambda c, s: node(
        "MaxPool", planes(c, s), kernel_shape=[2, 2], strides=[2, 2], results=2
    ),
    "Mod of floats": lambda c, s: node("Mod", planes(c, s) * 99, planes(c, s), fmod=1),
    "NonZero": lambda c, s: node("NonZero", mask(0.5, c, s, s)),
    "Not": lambda c, s: node("Not", mask(0.5, c, s, s)),
    "OneHot": lambda c, s: node("OneHot", integers(c, s, s), c, [0.0, 1.0]),
    "Pow by a constant": lambda c, s: node("Pow", planes(c, s), 2.2),
    "PRelu": lambda c, s: node("PRelu", normal(1, c, s, s), weight(c, 1, 1)),
    "QuantizeLinear": lambda c, s: node("QuantizeLinear", planes(c, s), *BYTE),
    "Resize, antialiased": lambda c, s: node(
        "Resize", planes(c, s), None, None, [1, c, s // 3, s // 3], mode="linear", antialias=1
    ),
    "ReverseSequence": lambda c, s: node("ReverseSequence", normal(s, c, s), integers(s, c, low=1)),
    "RMSNormalization": lambda c, s: node("RMSNormalization", planes(c, s), weight(s)),
    "RNN": lambda c, s: recurrent("RNN", 1, c, s),
    "RotaryEmbedding": lambda c, s: node("RotaryEmbedding", normal(1, c, s, 64), *normal(2, 1, s, 32)),
    "ScatterElements": lambda c, s: node(
        "ScatterElements", planes(c, s), integers(s, 1, c, s, s), planes(c, s), axis=3, reduction="add"
    ),
    "ScatterND": lambda c, s: node(
        "ScatterND", normal(s * s, c), np.arange(0, s * s, 2)[:, None], normal(s * s // 2, c)
    ),
    "Slice by steps": lambda c, s: node("Slice", planes(c, s), [0, 1], [s, s], [2, 3], [2, 2]),
    "Sort": lambda c, s: node("TopK", normal(c, s * s), [s * s], results=2),
    "SpaceToDepth": lambda c, s: node("SpaceToDepth", planes(c, s), blocksize=2),
    "Split": lambda c, s: node("Split", planes(c, s), axis=3, num_outputs=2, results=2),
    "STFT": lambda c, s: node("STFT", normal(1, c * s * 64, 1), 160, Weight(normal(400 if c < s else 1024))),
    "Transpose to channels last": lambda c, s: node("Transpose", planes(c, s), perm=[0, 2, 3, 1]),
    "Transpose of bytes": lambda c, s: node("Transpose", octets(s, s, c), perm=[2, 0, 1]),
    "Unique": lambda c, s: node("Unique", normal(c * s * 16), results=4),
    "Where": lambda c, s: node("Where", mask(0.5, 1, c, s, s), planes(c, s), planes(c, s)),
}

SWEEP: Cases = {
    f"{name}, {channels}x{side}x{side}": functools.partial(make, channels, side)
    for name, make in sorted((families() | OTHERS).items())
    for channels, side in SIZES
}

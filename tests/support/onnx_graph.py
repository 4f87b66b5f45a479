"""Writes small ONNX models with seeded weights."""

import zlib
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto as T
from onnx import helper, numpy_helper

F32, I64, I32, U8, BOOL = T.FLOAT, T.INT64, T.INT32, T.UINT8, T.BOOL
INT64_MAX, INT64_MIN = 2**63 - 1, -(2**63)


class Graph:
    """Graph builder: g.Relu(x) adds a node and returns its output name.

    Operands that are not names become initializers (Python ints as int64, floats as float32).
    """

    def __init__(self, name, rng=None):
        self.name = name
        self.rng = rng or np.random.RandomState(zlib.crc32(name.encode()))
        self.prefix = "" if rng is None else name + "/"
        self.nodes, self.inits, self.inputs, self.outputs = [], [], [], []

    def sub(self, name):
        return Graph(name, self.rng)

    def rand(self, *shape, scale=1.0):
        return (self.rng.standard_normal(shape) * scale).astype(np.float32)

    def uniform(self, lo, hi, *shape):
        return self.rng.uniform(lo, hi, shape).astype(np.float32)

    def ints(self, lo, hi, *shape, dtype=np.int64):
        return self.rng.randint(lo, hi, shape, dtype=np.int64).astype(dtype)

    def const(self, value):
        if isinstance(value, str):
            return value
        a = np.asarray(value)
        if not isinstance(value, (np.ndarray, np.generic)):
            a = a.astype({"f": np.float32, "i": np.int64, "b": np.bool_}[a.dtype.kind])
        self.inits.append(numpy_helper.from_array(a, f"{self.prefix}c{len(self.inits)}"))
        return self.inits[-1].name

    def __getattr__(self, op):
        if not op[0].isupper():
            raise AttributeError(op)
        return self.operator(op)

    def operator(self, op):
        def add(*operands, outs=1, **attrs):
            name = f"{self.prefix}{op}_{len(self.nodes)}"
            results = [f"{name}_o{i}" for i in range(outs)]
            self.nodes.append(helper.make_node(op, [self.const(v) for v in operands], results, name, **attrs))
            return results[0] if outs == 1 else results

        return add

    def inp(self, name, shape, dtype=F32):
        self.inputs.append(helper.make_tensor_value_info(name, dtype, shape))
        return name

    def out(self, value, name, shape, dtype=F32):
        """Makes a node's result a graph output, renaming it. Call after its last use."""
        for node in self.nodes:
            for names in (node.input, node.output):
                names[:] = [name if n == value else n for n in names]
        self.outputs.append(helper.make_tensor_value_info(name, dtype, shape))

    def outs(self, *values):
        """Makes results graph outputs, leaving their types to inference."""
        self.outputs += [helper.make_empty_tensor_value_info(value) for value in values]

    def linear(self, x, cin, cout):
        return self.Add(self.MatMul(x, self.rand(cin, cout, scale=cin**-0.5)), self.rand(cout, scale=0.1))

    def conv(self, x, cin, cout, k=3, stride=1, pad=None, group=1):
        w = self.rand(cout, cin // group, k, k, scale=(cin // group * k * k) ** -0.5)
        return self.Conv(
            x,
            w,
            self.rand(cout, scale=0.1),
            kernel_shape=[k, k],
            strides=[stride] * 2,
            pads=[k // 2 if pad is None else pad] * 4,
            group=group,
        )

    def silu(self, x):
        return self.Mul(x, self.Sigmoid(x))

    def layernorm(self, x, c):
        return self.LayerNormalization(x, 1 + self.rand(c, scale=0.1), self.rand(c, scale=0.1), axis=-1)

    def dim(self, x, axis):
        """One extent of x as a one-element vector."""
        return self.Gather(self.Shape(x), [axis])

    def heads(self, x, n, d):
        return self.Transpose(self.Reshape(x, [0, 0, n, d]), perm=[0, 2, 1, 3])

    def attend(self, q, k, v, n, d, bias=None):
        s = self.Mul(self.MatMul(q, self.Transpose(k, perm=[0, 1, 3, 2])), d**-0.5)
        p = self.Softmax(s if bias is None else self.Add(s, bias), axis=-1)
        return self.Reshape(self.Transpose(self.MatMul(p, v), perm=[0, 2, 1, 3]), [0, 0, n * d])

    def qdq(self, x, scale, zero):
        s, z = self.const(np.float32(scale)), self.const(zero)
        return self.DequantizeLinear(self.QuantizeLinear(x, s, z), s, z)

    def graph(self):
        return helper.make_graph(self.nodes, self.name, self.inputs, self.outputs, self.inits)

    def model(self, opset=17):
        return helper.make_model(
            self.graph(),
            opset_imports=[helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)],
            ir_version=10,
        )


def save_external(model, path):
    """Writes a copy of the model with its weights in a side file next to it."""
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    onnx.save_model(
        copy, path, save_as_external_data=True, size_threshold=256, location=Path(path).name + ".data"
    )


def single_node(op, inputs, outs=1, opset=21, dynamic=True, **attributes):
    """A model of one node, and its feed. An array is an input, Fixed(array) an initializer, None a gap."""
    g = Graph(op)
    feed, operands = {}, []
    for i, value in enumerate(inputs):
        if isinstance(value, np.ndarray):
            is_shape = value.ndim == 1 and value.dtype == np.int64 and value.size <= 8
            shape = (
                [f"x{i}_{axis}" for axis in range(value.ndim)] if dynamic and not is_shape else value.shape
            )
            feed[g.inp(f"x{i}", shape, helper.np_dtype_to_tensor_dtype(value.dtype))] = value
            operands.append(f"x{i}")
        else:
            operands.append("" if value is None else value.array if isinstance(value, Fixed) else value)
    results = g.operator(op)(*operands, outs=outs, **attributes)
    g.outs(*([results] if outs == 1 else results))
    return g.model(opset), feed


class Fixed:
    def __init__(self, array):
        self.array = array

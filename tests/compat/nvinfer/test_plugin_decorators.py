"""`tensorrt.plugin`. The plugins use NumPy on the CPU, and PyTorch on a GPU."""

import ctypes
import os
import subprocess
import sys

import numpy as np
import numpy.typing as npt
import pytest
from onnx_graph import Graph

import ingot.tensorrt as trt
import ingot.tensorrt.plugin as trtp

X = np.float32([[1, 0, 3], [0, 5, 0]])


def memory_of(tensor):
    if os.environ["INGOT_DEVICE"] != "cpu":
        import torch

        return torch.as_tensor(tensor, device="cuda")
    dtype = np.dtype(trt.nptype(tensor.dtype))
    data = (ctypes.c_char * (tensor.numel() * dtype.itemsize)).from_address(tensor.data_ptr)
    return np.frombuffer(data, dtype).reshape(tensor.shape)


@trtp.register("tests::Padded")
def pad_shape(x: trtp.TensorDesc, pads: npt.NDArray[np.int32], fill: float, note: str) -> trtp.TensorDesc:
    y = x.like()
    y.shape_expr[-1] += int(pads.sum())
    return y


@trtp.autotune("tests::Padded")
def pad_types(x, outputs):
    return [
        trtp.AutoTuneCombination("FP32, FP32", "HWC"),
        trtp.AutoTuneCombination("BF16|FP16, BF16|FP16", tactics=[7, 8]),
    ]


@trtp.impl("tests::Padded")
def pad(x, pads, fill, note, outputs, stream, tactic):
    assert (x.dtype, note, tactic) == (trt.float16, "hello", 7)
    y = memory_of(outputs[0])
    y[...] = fill
    y[:, int(pads[0]) : int(pads[0]) + x.shape[1]] = memory_of(x)


@trtp.register("tests::positive")
def positive_shape(x: trtp.TensorDesc) -> tuple[trtp.TensorDesc, trtp.TensorDesc]:
    count = trtp.size_tensor(trtp.cdiv(x.shape_expr.numel(), 2), x.shape_expr.numel())
    return trtp.from_shape_expr((count.expr(),), x.dtype), count


@trtp.impl("tests::positive")
def positive(given, outputs, stream):
    x = memory_of(given)
    memory_of(outputs[0].aliased(x[x > 0].shape))[...] = x[x > 0]
    memory_of(outputs[1])[...] = len(x[x > 0])


@trtp.register("tests::in_place")
def in_place_shape(x: trtp.TensorDesc) -> trtp.TensorDesc:
    return x.aliased()


def test_a_plugin_is_added_in_code(program):
    call = trtp.op.tests.Padded(program.input(X, (-1, 3)), np.int32([1, 2]), fill=0.5, note="hello")
    program.build(program.network.add_plugin(call))
    np.testing.assert_array_equal(program.run()[0], np.pad(X, [(0, 0), (1, 2)], constant_values=0.5))


def test_a_models_node_finds_it(program):
    g = Graph("padded")
    g.outs(
        g.Padded(
            g.inp("x", ["n", 3]),
            pads=[2, 0],
            fill=-1.0,
            note="hello",
            plugin_namespace="tests",
            domain="mine",
        )
    )
    program.parse(g.model())
    np.testing.assert_array_equal(
        program.build().run(x=X)[0], np.pad(X, [(0, 0), (2, 0)], constant_values=-1)
    )


def test_a_size_may_depend_on_the_data(program):
    program.build(program.network.add_plugin(trtp.op.tests.positive(program.input(X))))
    assert program.run()[0].tolist() == [1, 3, 5]


def test_one_that_writes_to_its_input_is_refused(program):
    layer = program.network.add_plugin(trtp.op.tests.in_place(program.input(X)))
    program.network.mark_output(layer.get_output(0))
    assert "writes to its input" in program.refusal()


def test_a_wrong_definition_says_why():
    with pytest.raises(RuntimeError, match="namespace::name"):
        trtp.register("pad")(pad_shape)
    with pytest.raises(RuntimeError, match="registered already"):
        trtp.register("tests::Padded")(pad_shape)
    with pytest.raises(RuntimeError, match="annotate 'x'"):
        trtp.register("tests::bare")(lambda x: x)
    with pytest.raises(RuntimeError, match="not registered"):
        trtp.impl("tests::missing")


def test_it_imports_under_tensorrts_name(tmp_path):
    (tmp_path / "s.py").write_text(
        "import tensorrt.plugin as p, ingot.tensorrt\nassert p is ingot.tensorrt.plugin"
    )
    subprocess.run([sys.executable, "-m", "ingot.tensorrt", tmp_path / "s.py"], check=True)

"""`tensorrt.plugin`. The plugins use NumPy on the CPU, and PyTorch on a GPU."""

import ctypes
import os
import subprocess
import sys

import numpy as np
import numpy.typing as npt
import pytest
from onnx_graph import Graph
from trt_programs import Memory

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


@trtp.impl("tests::in_place")
def in_place(x, outputs, stream):
    assert x.data_ptr == outputs[0].data_ptr
    memory_of(x)[...] += 1


@trtp.register("tests::compiled")
def compiled_shape(x: trtp.TensorDesc) -> trtp.TensorDesc:
    return x.like()


ADDS_NUMBER = """
.version 7.0
.target sm_60
.address_size 64
.visible .entry add(.param .u64 x, .param .s32 number, .param .u64 y) {
  .reg .u32 block; .reg .s32 whole; .reg .u64 offset, from, to; .reg .f32 value, more;
  mov.u32 block, %ctaid.x; mul.wide.u32 offset, block, 4;
  ld.param.u64 from, [x]; add.u64 from, from, offset; ld.global.f32 value, [from];
  ld.param.s32 whole, [number]; cvt.rn.f32.s32 more, whole; add.f32 value, value, more;
  ld.param.u64 to, [y]; add.u64 to, to, offset; st.global.f32 [to], value;
  ret;
}
"""


@trtp.aot_impl("tests::compiled")
def compiled(x, outputs, tactic):
    launch = trtp.KernelLaunchParams(grid_x=outputs[0].shape_expr.numel())
    return "add", ADDS_NUMBER, launch, trtp.SymIntExprs.from_tuple([trtp.SymInt32(x.shape_expr[0] - 5)])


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


@pytest.mark.parametrize("shares_address", [False, True])
def test_plugins_may_write_over_their_input(program, device, shares_address):
    x = program.input(X)
    once = program.network.add_plugin(trtp.op.tests.in_place(x)).get_output(0)
    twice = program.network.add_plugin(trtp.op.tests.in_place(once)).get_output(0)
    twice.name = "y"
    context = program.build(twice).context
    assert list(program.engine) == ["x0", "y"] and program.engine.get_aliased_input_tensor("y") == "x0"
    given, apart = Memory(X, device), Memory(X, device)
    for runs, result in enumerate([apart, given if shares_address else apart, apart], 1):
        assert context.execute_v2([given.address, result.address]), program.logger.errors
        assert given.read().tolist() == result.read().tolist() == (X + 2 * runs).tolist()


def test_a_compiled_kernel_runs_at_each_shape(program, device):
    program.build(program.network.add_plugin(trtp.op.tests.compiled(program.input(X, (-1, 3))), aot=True))
    if device == "cpu":
        with pytest.raises(AssertionError, match="the CPU needs its `impl`"):
            program.run()
    else:
        for x in X, X[:1]:
            assert program.run(x0=x)[0].tolist() == (x + len(x) - 5).tolist()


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

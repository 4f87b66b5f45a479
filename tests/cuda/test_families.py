"""NVRTC needs no GPU, so every family of kernels is at least compiled wherever the tests run."""

import os
import re
from pathlib import Path

import networks
import numpy as np
import onnx
import pytest
from onnx_graph import I64, U8, Graph

import ingot

KERNELS = Path(__file__).parents[2] / "src" / "cuda" / "kernels"
FP8 = onnx.helper.tensor_dtype_to_np_dtype(onnx.TensorProto.FLOAT8E4M3FN)


def add_convolutions(g):
    x = g.Relu(g.conv(g.inp("image", [8, 64, 56, 56]), 64, 64))
    g.outs(g.conv(g.conv(x, 64, 64, stride=2, group=64), 64, 256, k=1))
    g.outs(g.conv(g.conv(g.inp("large", [64, 64, 56, 56]), 64, 64, group=64), 64, 16, k=1))
    g.outs(g.Transpose(g.inp("planes", [4, 256, 1024]), perm=[0, 2, 1]))
    g.outs(g.conv(x, 64, 64, group=32), g.GroupNormalization(x, g.rand(64), g.rand(64), num_groups=8))
    narrow = g.linear(g.Relu(g.linear(g.inp("narrow", [131072, 64]), 64, 256)), 256, 64)
    g.outs(g.linear(g.Relu(narrow), 64, 8))
    g.outs(g.linear(g.Relu(g.linear(g.inp("tall", [32768, 256]), 256, 1024)), 1024, 8))


def add_attention(g):
    for name, length, bias in ("short", 64, g.inp("mask", [1, 1, 1, 64])), ("long", 1024, None):
        heads = g.heads(g.linear(g.inp(name, [1, length, 128]), 128, 128), 2, 64)
        g.outs(g.attend(heads, heads, heads, 2, 64, bias))
    cache = g.inp("cache", [1, 2, 4096, 64])
    g.outs(g.attend(g.inp("query", [1, 2, 1, 64]), cache, cache, 2, 64, None))
    square = g.inp("square", [1, 2, 1024, 64])
    g.outs(g.attend(square, square, square, 2, 64, g.inp("table", [1, 1, 1024, 1024])))


def add_recurrences(g):
    for width in 32, 256, 264:
        weights = g.rand(1, 4 * width, 16), g.rand(1, 4 * width, width)
        g.outs(g.LSTM(g.inp(f"steps{width}", [5, 1, 16]), *weights, hidden_size=width))


def add_quantized_products(g):
    x = g.inp("rows", [256, 128])
    for zero, offset in (np.int8(0), np.uint8(3)), (np.zeros((), FP8),) * 2:
        weights = g.DequantizeLinear(g.ints(-8, 8, 128, 128).astype(zero.dtype), np.float32(0.01), zero)
        g.outs(g.qdq(g.MatMul(g.qdq(x, 0.02, offset), weights), 0.1, zero))
    words, scales = g.ints(0, 256, 64, 4, 16, dtype=np.uint8), g.uniform(0.01, 0.1, 64, 4)
    row = g.inp("row", [1, 128])
    g.outs(g.MatMulNBits(row, words, scales, K=128, N=64, bits=4, block_size=32, domain="com.microsoft"))
    deep = g.ints(0, 256, 64, 32, 16, dtype=np.uint8), g.uniform(0.01, 0.1, 64, 32)
    few = g.inp("deep_rows", [32, 1024])
    g.outs(g.MatMulNBits(few, *deep, K=1024, N=64, bits=4, block_size=32, domain="com.microsoft"))


def add_what_depends_on_order(g):
    x, indices = g.inp("values", [4, 512]), g.inp("indices", [4, 8], I64)
    g.outs(g.CumSum(x, 1), *g.TopK(x, [5], outs=2), g.GatherElements(x, indices, axis=1))
    g.outs(g.ScatterElements(x, indices, g.inp("updates", [4, 8]), axis=1, reduction="add"))
    g.outs(g.ScatterElements(x, indices, "updates", axis=1), g.DFT(g.Unsqueeze(x, [2])))
    g.outs(g.GridSample(g.inp("features", [1, 16, 8, 8]), g.inp("grid", [1, 4, 4, 2])))
    long_row = g.inp("long_row", [1, 50000])
    g.outs(g.CumSum(long_row, 1), *g.TopK(long_row, [5], outs=2), *g.TopK(long_row, [5000], outs=2))
    boxes = g.inp("corners", [1, 100, 4]), g.inp("confidences", [1, 100, 2])
    g.outs(*g.EfficientNMS_TRT(*boxes, max_output_boxes=10, iou_threshold=0.5, score_threshold=0.1, outs=4))
    g.outs(g.NonMaxSuppression(g.inp("boxes", [1, 100, 4]), g.inp("scores", [1, 2, 100]), [10], [0.5]))
    g.outs(g.Cast(g.inp("bytes", [64], U8), to=onnx.TensorProto.FLOAT8E5M2))


@pytest.fixture
def compile_all(cli, tmp_path):
    """Gives the source of all that it compiled."""
    g = Graph("families")
    for add in add_convolutions, add_attention, add_recurrences, add_quantized_products:
        add(g)
    add_what_depends_on_order(g)
    onnx.save(g.model(21), tmp_path / "model.onnx")

    def compile_for(target, precision, **variables):
        variables = os.environ | variables | {"INGOT_CUDA_LOG": "source"}
        done = cli.finish("build", "model.onnx", "--device", target, "--precision", precision, env=variables)
        assert done.returncode == 0, done.stderr[done.stderr.find("ingot: ") :]
        return done.stderr

    return compile_for


def headers_behind(source):
    names = set(re.findall(r'#include "([\w.]+)"', source))
    return names.union(*(headers_behind((KERNELS / name).read_text()) for name in names))


def test_no_kernel_is_left_out(compile_all, nvrtc):
    """A new kernel needs a node above that takes it."""
    compiled = headers_behind(
        compile_all("sm_90", "fp16") + compile_all("sm_89", "fp16") + compile_all("sm_90", "fp32")
    )
    kernels = {path.name for path in KERNELS.glob("*.cuh")} - {"tuning.cuh"}
    assert kernels - compiled == set()


@pytest.mark.parametrize(("target", "precision"), [("sm_90", "fp16"), ("sm_89", "bf16"), ("sm_70", "fp16")])
def test_the_oldest_nvrtc_compiles_them(compile_all, nvrtc_of, target, precision):
    assert "entry" in compile_all(target, precision, INGOT_NVRTC=nvrtc_of("12.0"))


@pytest.mark.parametrize("target", ["sm_61", "sm_70"])
def test_a_gpu_without_tensor_cores_keeps_its_tensors_in_fp16(target, nvrtc):
    def memory(precision):
        model = networks.perceptron(512, 3)
        return ingot.build(model, device=target, precision=precision, shapes={"batch": 256}).memory()

    wide, narrow = memory("fp32"), memory("fp16")
    assert narrow.weights < 0.55 * wide.weights
    assert narrow.activations < 0.55 * wide.activations


@pytest.mark.parametrize(("channels", "groups"), [(3, 1), (20, 1), (64, 1), (64, 16), (64, 64)])
def test_filters_that_are_inputs_take_the_same_kernels(channels, groups, nvrtc):
    """As torch.compile gives them, unless they are frozen."""
    g = Graph("filters")
    filters = g.inp("filters", [64, channels // groups, 3, 3])
    g.outs(g.Conv(g.inp("image", [8, channels, 28, 28]), filters, group=groups, pads=[1] * 4))
    steps = ingot.build(g.model(), device="sm_90", precision="fp16").info().plans[0].steps
    (kernel,) = (step.kernel for step in steps if "conv" in step.name)
    assert kernel.startswith("depthwise" if groups == channels else "wgmma")

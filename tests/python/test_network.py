"""Networks built in code, and custom operators."""

import subprocess

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx_graph import Graph

import ingot


def test_other_tools_read_what_a_network_writes(device):
    g = Graph("model")
    g.out(g.Relu(g.inp("x", ["n", 4])), "relu", ["n", 4])
    network = ingot.Network(g.model(opset=21))
    mean = network.add("ReduceMean", "relu", np.int64([1]), keepdims=0)
    assert network.info(mean).shape == ("n",)
    branches = {
        "then_branch": network.nest([], lambda: [network.add("Mul", mean, np.float32(2))]),
        "else_branch": network.nest([], lambda: [network.add("Transpose", mean, perm=[0])]),
    }
    network.add_output(network.add("If", network.add_input("doubles", bool, []), **branches), "y")
    onnx.checker.check_model(network.to_onnx())

    feed = {"x": np.float32([[1, 2, -3, 5]]), "doubles": np.array(True)}
    assert ingot.build(network, device=device)(feed)["y"].tolist() == [4]
    assert onnxruntime.InferenceSession(network.to_onnx()).run(["y"], feed)[0].tolist() == [4]


def test_a_node_added_to_another_opset_keeps_its_name():
    g = Graph("old")
    g.out(g.Relu(g.inp("x", [4, 4])), "relu", [4, 4])
    network = ingot.Network(g.model(opset=11))
    network.add_output(network.add("ReduceMean", "relu", np.int64([1]), name="mean"), "y")
    assert "mean" in ingot.build(network, device="cpu").info().plans[0].steps[-1].nodes


class Pairs(ingot.CustomOperator):
    """The sum of each two neighbours, times a table's entry."""

    def __init__(self, table, label):
        assert label == "pairs"
        self.table = table

    def infer(self, inputs):
        inputs[0].dtype = np.float32
        return [ingot.TensorType(np.float32, [inputs[0].shape[0] // 2])]

    def run_cpu(self, inputs, outputs):
        outputs[0][:] = inputs[0].reshape(-1, 2).sum(1) * self.table[1]


class CudaPairs(Pairs):
    def run_cuda(self, inputs, outputs, stream):
        import torch

        with torch.cuda.stream(torch.cuda.ExternalStream(stream)):
            x, y = (torch.as_tensor(tensor, device="cuda") for tensor in (*inputs, *outputs))
            torch.add(x[::2], x[1::2], out=y).mul_(float(self.table[1]))


def engine_with(operator, device):
    ingot.register_operator("Pairs", operator)
    network = ingot.Network()
    x = network.add("Abs", network.add_input("x", np.int32, ["n"]))
    pairs = network.add("mine.Pairs", x, table=np.float32([1, 10]), label="pairs")
    network.add_output(network.add("Neg", pairs), "y")
    return ingot.load(ingot.build(network, device=device).to_bytes(), device=device)


def test_an_operator_written_in_python_runs_on_any_device(device):
    engine = engine_with(Pairs, device)
    assert engine(np.int32([1, -2, 3, 4]))["y"].tolist() == [-30, -70]
    with pytest.raises(ingot.Error, match=r"(?s)custom operator 'Pairs'.*cannot reshape"):
        engine(np.int32([1, 2, 3]))


def test_none_takes_an_operator_away():
    stored = engine_with(Pairs, "cpu").to_bytes()
    ingot.register_operator("Pairs", None)
    with pytest.raises(ingot.Error, match="has not registered"):
        ingot.load(stored, device="cpu")


@pytest.mark.gpu
def test_an_operator_with_a_cuda_function_can_be_captured():
    if ingot.gpu_count() == 0:
        pytest.skip("there is no GPU")
    torch = pytest.importorskip("torch")
    context = engine_with(CudaPairs, "cuda").create_context()
    x, y, graph = torch.zeros(4, dtype=torch.int32).cuda(), torch.zeros(2).cuda(), torch.cuda.CUDAGraph()
    context.run({"x": x}, out={"y": y}, stream=torch.cuda.Stream())
    with torch.cuda.graph(graph):
        context.run({"x": x}, out={"y": y}, stream=torch.cuda.current_stream())
    x.copy_(torch.tensor([1, -2, 3, 4]))
    graph.replay()
    assert y.tolist() == [-30, -70]


def test_operators_load_from_a_library(build_folder, device):
    ingot.load_operators(build_folder / "lib" / "libtest_operators.so")
    network = ingot.Network()
    network.add_output(network.add("test.Reverse", network.add_input("x", np.float32, [None])), "y")
    assert ingot.build(network, device=device)([1.0, 2.0, 3.0])["y"].tolist() == [3, 2, 1]


class Negate(ingot.CustomOperator):
    def infer(self, inputs):
        return [inputs[0]]

    def run_cpu(self, inputs, outputs):
        outputs[0][:] = -inputs[0]


@pytest.mark.parametrize(("name", "expected"), [("com.microsoft.QuickGelu", -9), ("QuickGelu", 9)])
def test_only_a_name_with_its_domain_comes_before_ingots_own(name, expected):
    network = ingot.Network()
    ingot.register_operator(name, Negate)
    try:
        network.add_output(
            network.add("com.microsoft.QuickGelu", network.add_input("x", np.float32, [1])), "y"
        )
        assert ingot.build(network, device="cpu")([9.0])["y"] == pytest.approx(expected, 1e-5)
    finally:
        ingot.register_operator(name, None)


@pytest.mark.parametrize(
    ("release", "words"),
    [
        ("const int compiled_for_ingot = 99002;", "compiled for Ingot 99.2"),
        ("", "does not say which release"),
    ],
)
def test_a_library_for_another_release_is_refused(build_folder, tmp_path, release, words):
    (tmp_path / "other.c").write_text(release + "void ingot_operators(void* map) { __builtin_trap(); }")
    # The release of a library that it depends on must not count.
    current = build_folder / "lib" / "libtest_operators.so"
    command = ["cc", "-shared", "-fPIC", "other.c", "-Wl,--no-as-needed", current, "-o", "other.so"]
    subprocess.run(command, cwd=tmp_path, check=True)
    with pytest.raises(ingot.Error, match=f"{words}.*compile it again"):
        ingot.load_operators(tmp_path / "other.so")

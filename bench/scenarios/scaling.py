"""How build time and memory grow with the number of nodes, for graphs that are long or wide."""

import argparse
import os
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

WIDTH = 16


class Graph:
    """A model of one input, `x`, of shape [batch, WIDTH]."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.initializers: list[TensorProto] = []
        self.random = np.random.default_rng(0)

    def add(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"t{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [name], name, **attributes))
        return name

    def constant(self, array: np.ndarray) -> str:
        self.initializers.append(numpy_helper.from_array(array, f"c{len(self.initializers)}"))
        return self.initializers[-1].name

    def weight(self, *shape: int) -> str:
        return self.constant(np.asarray(self.random.normal(0, WIDTH**-0.5, shape), np.float32))

    def model(self, outputs: list[str]) -> onnx.ModelProto:
        graph = helper.make_graph(
            self.nodes,
            "scaling",
            [helper.make_tensor_value_info("x", TensorProto.FLOAT, ["batch", WIDTH])],
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs],
            self.initializers,
        )
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=10)


Layer = Callable[[Graph, str], str]
Pattern = Callable[[Graph, int], list[str]]


def elementwise(graph: Graph, x: str) -> str:
    return graph.add("Tanh", graph.add("Add", x, graph.weight(WIDTH)))


def relu(graph: Graph, x: str) -> str:
    return graph.add("Relu", x)


def dense(graph: Graph, x: str) -> str:
    return graph.add("Relu", graph.add("MatMul", x, graph.weight(WIDTH, WIDTH)))


def residual(graph: Graph, x: str) -> str:
    normed = graph.add("LayerNormalization", x, graph.weight(WIDTH))
    return graph.add("Add", x, graph.add("Softmax", dense(graph, normed)))


def views(graph: Graph, x: str) -> str:
    split = graph.add("Reshape", x, graph.constant(np.array([-1, 2, WIDTH // 2])))
    turned = graph.add("Transpose", split, perm=[0, 2, 1])
    return graph.add("Flatten", turned)


def cropped(graph: Graph, x: str) -> str:
    """Each makes the expression of a dynamic size longer."""
    bounds = [graph.constant(np.array([n])) for n in (1, -1, 0)]
    return graph.add("Relu", graph.add("Slice", x, *bounds))


def selected(graph: Graph, x: str) -> str:
    """Each has a size that depends on the data."""
    positive = graph.add("Greater", graph.add("ReduceMax", x, graph.constant(np.array([1]))), graph.weight())
    return graph.add("Compress", x, graph.add("Reshape", positive, graph.constant(np.array([-1]))), axis=0)


def skips(graph: Graph, nodes: int) -> list[str]:
    """As in a U-Net, every result of the first half is alive until the second."""
    results = ["x"]
    while len(graph.nodes) < nodes // 2:
        results.append(dense(graph, results[-1]))
    x = results.pop()
    for earlier in reversed(results):
        x = graph.add("Add", graph.add("Softmax", x), earlier)
    return [x]


def constants(graph: Graph, nodes: int) -> list[str]:
    weights = graph.weight(WIDTH, WIDTH)
    while len(graph.nodes) < nodes:
        weights = graph.add("Transpose", graph.add("Tanh", weights))
    return [graph.add("MatMul", "x", weights)]


def chain(layer: Layer) -> Pattern:
    def grow(graph: Graph, nodes: int) -> list[str]:
        x = "x"
        while len(graph.nodes) < nodes:
            x = layer(graph, x)
        return [x]

    return grow


def wide(layer: Layer, join: str | None = None, **attributes: Any) -> Pattern:
    def grow(graph: Graph, nodes: int) -> list[str]:
        stem, branches = dense(graph, "x"), []
        while len(graph.nodes) < nodes:
            branches.append(layer(graph, stem))
        return [graph.add(join, *branches, **attributes)] if join else branches

    return grow


PATTERNS: dict[str, Pattern] = {
    "chain-relu": chain(relu),
    "chain-elementwise": chain(elementwise),
    "chain-dense": chain(dense),
    "chain-residual": chain(residual),
    "chain-views": chain(views),
    "chain-cropped": chain(cropped),
    "chain-selected": chain(selected),
    "chain-constants": constants,
    "chain-skips": skips,
    "wide-sum": wide(elementwise, "Sum"),
    "wide-concat": wide(elementwise, "Concat", axis=1),
    "wide-dense": wide(dense, "Sum"),
    "wide-residual": wide(residual, "Sum"),
    "wide-outputs": wide(elementwise),
}


def write_model(pattern: str, nodes: int, path: Path) -> None:
    graph = Graph()
    onnx.save(graph.model(PATTERNS[pattern](graph, nodes)), path)


def measure_build(command: str, model: Path, device: str) -> tuple[float, float]:
    """The processor seconds and the peak MiB of one build, with an empty cache."""
    with tempfile.TemporaryDirectory() as cache:
        # Started by `time`, since a child of this process would begin with this process's peak.
        timed = ["time", "--format", "%U %S %M", command, "build", str(model), "--device", device]
        result = subprocess.run(
            [*timed, "-o", f"{cache}/model.engine"],
            env=os.environ | {"INGOT_CACHE_DIR": cache},
            capture_output=True,
            text=True,
        )
    if result.returncode != 0:
        raise SystemExit(result.stderr)
    user, system, kibibytes = map(float, result.stderr.splitlines()[-1].split())
    return user + system, kibibytes / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=list(PATTERNS), help=", ".join(PATTERNS))
    parser.add_argument("--nodes", type=int, nargs=2, default=[5_000, 50_000])
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--command", default=str(Path(__file__).parents[2] / "build/bin/ingot"))
    arguments = parser.parse_args()
    few, many = arguments.nodes
    print(f"| Graph | {few:,} nodes, s | {many:,} nodes, s | Ratio | Peak, MiB |\n|---|---:|---:|---:|---:|")
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder) / "model.onnx"
        for pattern in arguments.patterns:
            results = []
            for nodes in arguments.nodes:
                write_model(pattern, nodes, model)
                results.append(measure_build(arguments.command, model, arguments.device))
            (short, _), (long, peak) = results
            print(f"| {pattern} | {short:.2f} | {long:.2f} | {long / short:.1f} | {peak:.0f} |", flush=True)


if __name__ == "__main__":
    main()

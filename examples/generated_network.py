"""Makes up a convolutional network, and runs it beside ONNX Runtime. It needs no download."""

import itertools
import os
import statistics
import sys

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # ONNX Runtime reports itself as soon as it is imported.

import numpy as np
import onnxruntime
from costs import build_and_report, seconds
from onnx import TensorProto, helper, numpy_helper

WIDTHS = [3, 32, 64, 128, 256, 512, 512, 512, 512, 512, 512]


def network() -> bytes:
    random = np.random.default_rng(0)
    nodes, weights = [], []
    for i, (channels, filters) in enumerate(itertools.pairwise(WIDTHS)):
        values = random.standard_normal((filters, channels, 3, 3)) * (2 / (9 * channels)) ** 0.5
        weights.append(numpy_helper.from_array(values.astype(np.float32), f"w{i}"))
        strides = [2, 2] if filters != channels else [1, 1]
        nodes.append(helper.make_node("Conv", [f"x{i}", f"w{i}"], [f"y{i}"], strides=strides, pads=[1] * 4))
        nodes.append(helper.make_node("Relu", [f"y{i}"], [f"x{i + 1}"]))
    nodes.append(helper.make_node("GlobalAveragePool", [nodes[-1].output[0]], ["features"]))
    inputs = [helper.make_tensor_value_info("x0", TensorProto.FLOAT, ["batch", 3, 128, 128])]
    outputs = [helper.make_tensor_value_info("features", TensorProto.FLOAT, ["batch", WIDTHS[-1], 1, 1])]
    graph = helper.make_graph(nodes, "generated", inputs, outputs, weights)
    return helper.make_model(
        graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8
    ).SerializeToString()


def main() -> None:
    model, feed = network(), {"x0": np.random.default_rng(1).standard_normal((1, 3, 128, 128), np.float32)}
    engine, report = build_and_report(model, feed)

    peer = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    (expected,) = peer.run(None, feed)
    peer_seconds = statistics.median(seconds(lambda: peer.run(None, feed)) for _ in range(20))
    error = np.linalg.norm(engine(feed)["features"] - expected) / np.linalg.norm(expected)
    print(report)
    print(
        f"The result is {error:.1e} from ONNX Runtime's, which takes {1e3 * peer_seconds:.2f} ms on the CPU."
    )
    if not error < (1e-4 if engine.device == "cpu" else 1e-2):
        sys.exit("That is too far.")


if __name__ == "__main__":
    main()

"""ONNX Runtime hands a network to Ingot, and keeps the one node in its middle that Ingot lacks."""

import json
import os
import tempfile
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # ONNX Runtime reports itself as soon as it is imported.

import numpy as np
import onnx
import onnxruntime
from generated_network import network

import ingot


def with_a_scaler() -> bytes:
    model = onnx.load_from_string(network())
    model.opset_import.add(domain="ai.onnx.ml", version=3)
    model.graph.node[10].input[0] = "scaled"
    scaler = onnx.helper.make_node(
        "Scaler", ["x5"], ["scaled"], domain="ai.onnx.ml", offset=[0.0], scale=[0.5]
    )
    model.graph.node.insert(10, scaler)
    return model.SerializeToString()


def main() -> None:
    model, feed = with_a_scaler(), {"x0": np.random.default_rng(0).random((1, 3, 128, 128), np.float32)}
    with tempfile.TemporaryDirectory() as folder:
        options = onnxruntime.SessionOptions()
        options.enable_profiling, options.profile_file_prefix = True, f"{folder}/profile"
        ingot.onnxruntime.add_provider(options, precision="fp16")
        session = onnxruntime.InferenceSession(model, options)
        (features,) = session.run(None, feed)
        for event in json.loads(Path(session.end_profiling()).read_text()):
            if event["name"].endswith("_kernel_time"):
                print(f"{event['args']['provider']} ran {event['args']['op_name']}")

    (expected,) = onnxruntime.InferenceSession(model).run(None, feed)
    print(f"The result is {np.linalg.norm(features - expected) / np.linalg.norm(expected):.1e} from its own.")


if __name__ == "__main__":
    main()

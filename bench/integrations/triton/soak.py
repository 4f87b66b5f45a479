"""Many clients' requests, with bad ones among them and a new version halfway. Every answer is checked."""

from __future__ import annotations

import argparse
import contextlib
import json
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx.parser
from numpy.typing import NDArray

from bench.integrations.triton import server as triton

VOCABULARY, WIDTH = 1000, 32
MIB = 1 << 20

# Each answer depends on all of its own tokens, and would on any padding that was not masked.
MODEL = """
<ir_version: 8, opset_import: ["": 17]>
centred (int64[batch, length] tokens, float[batch, length] mask) => (float[batch, length, 32] centred)
<int64[1] along = {1}, int64[1] last = {2}>
{
    rows = Gather(table, tokens)
    weights = Unsqueeze(mask, last)
    seen = Mul(rows, weights)
    sum = ReduceSum(seen, along)
    count = ReduceSum(weights, along)
    mean = Div(sum, count)
    difference = Sub(rows, mean)
    centred = Tanh(difference)
}
"""


@dataclass
class Result:
    counts: dict[str, int]
    resident_bytes: list[int]  # Of the server, after each twentieth of the requests.
    mean_batch: float

    @property
    def failures(self) -> dict[str, int]:
        return {kind: count for kind, count in self.counts.items() if kind.startswith(("lost", "wrong"))}


def model_with(table: NDArray[Any]) -> onnx.ModelProto:
    model = onnx.parser.parse_model(MODEL)
    model.graph.initializer.append(onnx.numpy_helper.from_array(table, "table"))
    return model


def soak(server: triton.Server, device: str, clients: int, requests: int) -> Result:
    tables = np.random.default_rng(0).standard_normal((2, VOCABULARY, WIDTH), np.float32)
    np.save(saved := server.log.with_name("tables.npy"), tables)
    text = 'backend: "ingot" max_batch_size: 16 dynamic_batching { max_queue_delay_microseconds: 1000 }\n'
    text += triton.instance_group(device, 2) + triton.parameters({"pad_value.tokens": 0, "pad_value.mask": 0})
    server.write("model", model_with(tables[0]), text)
    server.load("model")

    at = server.addresses
    arguments = [at.of(at.http_port), at.of(at.grpc_port), saved, str(clients), str(requests)]
    command = [triton.PYTHON, Path(__file__).with_name("soak_clients.py"), *arguments]
    counts, resident, is_reloaded = {}, [], False
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=triton.apart()) as process:
        for line in process.stdout:
            counts = json.loads(line)
            resident.append(server.resident_bytes())
            if not is_reloaded and 2 * sum(counts.values()) >= requests:
                server.write("model", model_with(tables[1]), version=2)
                server.load("model")
                is_reloaded = True
    if unanswered := requests - sum(counts.values()):
        counts["lost"] = unanswered
    runs = server.statistics("model")
    return Result(counts, resident, runs["inference_count"] / max(runs["execution_count"], 1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--clients", type=int, default=16)
    parser.add_argument("--requests", type=int, default=100_000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, contextlib.closing(triton.Server(Path(folder))) as server:
        result = soak(server, arguments.device, arguments.clients, arguments.requests)
    for kind, count in sorted(result.counts.items()):
        print(f"{count:7} {kind}")
    print(f"Rows in a run: {result.mean_batch:.1f}")
    print("The server's memory, MiB:", *(f"{size / MIB:.1f}" for size in result.resident_bytes))
    sys.exit(1 if result.failures else 0)


if __name__ == "__main__":
    main()

"""Rows a second through Triton, beside the engine alone and ONNX Runtime in Triton's Python back end.

perf_analyzer sends the requests over gRPC, from this machine. The three take turns; each figure is a median.
"""

from __future__ import annotations

import argparse
import contextlib
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import ingot
from bench.integrations.triton import server as triton
from bench.models import suite
from bench.models.suite import Row
from ingot.serve import files

ROUNDS = 3
BATCHES_IN_FLIGHT = 2
WARM_BATCHES = 2
# The server's wheel has these under other names.
ANALYZER_NEEDS = {"libb64.so.0d": "libb64-*", "libcudart.so.12": "libcudart-*"}


def link_what_triton_needs(folder: Path) -> None:
    (folder / "backends/python").mkdir(parents=True)
    (folder / "backends/ingot").symlink_to(files.backend_folder() / "ingot")
    version = triton.PACKAGES.parent.name.removeprefix("python")
    for file in (
        *triton.HOME.glob("backends/python/*.*"),
        *triton.HOME.glob(f"python_backend_stubs/{version}/*"),
    ):
        (folder / "backends/python" / file.name).symlink_to(file)
    libraries = triton.PACKAGES / "nvidia_pytriton.libs"
    for name, pattern in ANALYZER_NEEDS.items():
        (folder / name).symlink_to(next(libraries.glob(pattern)))
    os.environ["LD_LIBRARY_PATH"] = ":".join(
        [str(folder), str(libraries), os.environ.get("LD_LIBRARY_PATH", "")]
    )


def add_peer(server: triton.Server, path: Path, engine: ingot.Engine, batch: int) -> None:
    text = f'backend: "python" max_batch_size: {batch} dynamic_batching {{}}\n{triton.instance_group("cpu")}'
    for role, tensor in ("input", engine.inputs[0]), ("output", engine.outputs[0]):
        dims = [size if isinstance(size, int) else -1 for size in tensor.shape[1:]]
        kind = "TYPE_INT64" if tensor.dtype.kind == "i" else "TYPE_FP32"
        text += f'{role} {{ name: "{role}" data_type: {kind} dims: {dims} }}\n'
    server.write("peer", path.read_bytes(), text)
    server.write("peer", Path(__file__).with_name("peer_model.py").read_bytes(), file="model.py")
    server.load("peer")


def native_rate(engine: ingot.Engine, row: Row, seconds: float) -> float:
    context, feed = engine.create_context(), {"input": row.sample()}
    context.run(feed)
    runs, start = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < seconds:
        context.run(feed)
        runs += 1
    return runs * row.shape[0] / elapsed


def served_rate(server: triton.Server, model: str, row: Row, rows: int, batches: int, memory: str) -> float:
    """Each request has that many rows."""
    requests_of_batch = row.shape[0] // rows
    flags = {
        "--concurrency-range": BATCHES_IN_FLIGHT * requests_of_batch,
        "--request-count": (WARM_BATCHES + batches) * requests_of_batch,
        "--shape": f"input:{','.join(map(str, row.shape[1:]))}",
        "--input-data": "zero",
        "--shared-memory": memory,
        "--output-shared-memory-size": 1 << 24,
        "-u": server.addresses.of(server.addresses.grpc_port),
        "-i": "grpc",
        "-m": model,
        "-b": rows,
    }
    command = [triton.PREFIX / "bin/perf_analyzer", *(str(word) for flag in flags.items() for word in flag)]
    # The analyzer's own figure counts whole seconds. The server has the millisecond of its last answer.
    warm = server.statistics(model)["inference_count"] + WARM_BATCHES * row.shape[0]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, env=triton.apart()) as analyzer:
        while (first := server.statistics(model))["inference_count"] < warm and analyzer.poll() is None:
            time.sleep(0.02)
    if analyzer.returncode != 0:
        raise RuntimeError("perf_analyzer has failed")
    last = server.statistics(model)
    seconds = (last["last_inference"] - first["last_inference"]) / 1000
    return (last["inference_count"] - first["inference_count"]) / seconds


def measure(server: triton.Server, row: Row, arguments: argparse.Namespace) -> list[list[str]]:
    path, batch = suite.exported(row.model, arguments.models), row.shape[0]
    engine = ingot.load(
        path, device=arguments.device, precision=arguments.precision, shapes={"input": row.shape}
    )
    text = f'backend: "ingot" max_batch_size: {batch}\n{triton.instance_group(arguments.device)}'
    server.write("ours", engine.to_bytes(), text, file="model.engine")
    server.load("ours")
    served = ["ours"]
    if arguments.device == "cpu":
        add_peer(server, path, engine, batch)
        served.append("peer")

    lines = []
    for rows in sorted({batch, 1}, reverse=True):
        rates: dict[str, list[float]] = {name: [] for name in ["alone", *served]}
        for _ in range(ROUNDS):
            rates["alone"].append(native_rate(engine, row, arguments.seconds))
            batches = max(int(rates["alone"][-1] * arguments.seconds / batch), BATCHES_IN_FLIGHT)
            for model in served:
                rates[model].append(served_rate(server, model, row, rows, batches, arguments.shared_memory))
        alone, ours, *peer = map(statistics.median, rates.values())
        against_peer = [f"{peer[0]:.1f}", f"{ours / peer[0]:.2f}x"] if peer else ["", ""]
        lines.append(
            [
                row.model,
                row.size,
                str(rows),
                f"{alone:.1f}",
                f"{ours:.1f}",
                f"{ours / alone:.0%}",
                *against_peer,
            ]
        )
    for model in served:
        server.unload(model)
    return lines


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["resnet50", "minilm"])
    parser.add_argument("--batch", type=int, default=8)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--precision")
    parser.add_argument("--shared-memory", default="none", choices=["none", "system", "cuda"])
    parser.add_argument("--seconds", type=float, default=3, help="for each turn")
    suite.add_models_option(parser)
    arguments = parser.parse_args()

    lines = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        link_what_triton_needs(folder)
        with contextlib.closing(triton.Server(folder, backends=folder / "backends")) as server:
            for model in arguments.names:
                lines += measure(
                    server, Row(model, (arguments.batch, *suite.SUITE[model].shapes[0][1:])), arguments
                )
    header = [
        "Model",
        "Batch",
        "Rows of a request",
        "Alone",
        "In Triton",
        "Share",
        "ONNX Runtime in Triton",
        "Speed",
    ]
    suite.print_table(header, lines, left=2)


if __name__ == "__main__":
    main()

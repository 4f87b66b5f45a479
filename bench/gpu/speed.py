"""Ingot beside torch.compile on a GPU, in FP16.

A time is the median of 50 runs between CUDA events, after 20, with FP16 tensors already on the device. An
error is the relative L2 distance from PyTorch in FP32.
"""

from __future__ import annotations

import argparse
import json
import multiprocessing
import os
import statistics
import subprocess
import sys
import time
import warnings
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

import ingot
from bench.gpu import chart
from bench.models import suite
from bench.models.suite import Row

Item = TypeVar("Item")
T = TypeVar("T")

# The peer's best times in milliseconds over three runs, with PyTorch 2.11 and CUDA 13.0. Its smallest rows
# vary by a quarter, so a ratio takes the better of this and the present run.
RECORDED_GPU = "NVIDIA H100 80GB HBM3"
# With torch.compile, and without; both under CUDA graphs.
RECORDED_MS = {
    "resnet50:1": (0.376, 0.891),
    "resnet50:128": (5.05, 9.37),
    "googlenet:1": (0.337, 1.03),
    "mobilenet_v2:1": (0.246, 0.587),
    "mobilenet_v2:128": (2.541, 4.83),
    "efficientnet_b0:1": (0.412, 1.05),
    "detector:1": (0.481, 1.22),
    "detector:16": (2.358, 4.62),
    "text_line:1": (0.896, 1.0),
    "depth:1": (2.477, 4.61),
    "minilm:1": (0.158, 0.241),
    "bert_base:1": (0.416, 0.644),
    "bert_base:32": (5.252, 5.94),
    "vit_b16:1": (0.52, 0.764),
    "vit_b16:64": (6.032, 6.53),
    "gpt2:1": (0.78, 1.24),
    "whisper_encoder:1": (0.538, 0.823),
}


@dataclass
class Result:
    ms: float
    # Ingot's and PyTorch's, at the row's size and at odd sizes.
    errors: list[tuple[float, float]]
    steps: list[ingot.StepInfo]


def reference_path(row: Row, folder: Path) -> Path:
    return folder / f"{row.model}-{row.size}.npz"


def engine_path(row: Row, folder: Path) -> Path:
    return folder / f"{row.model}-{row.size}.engine"


def in_layout(shape: suite.Shape, layout: str) -> list[int]:
    """The order in which an engine takes the axes of an input."""
    return [0, 2, 3, 1] if len(shape) == 4 and layout == "nhwc" else list(range(len(shape)))


def with_torch(function: str, *arguments: object) -> Any:
    """Calls a function of peer. Only the processes that need PyTorch import it."""
    warnings.simplefilter("ignore")
    from bench.gpu import peer

    return getattr(peer, function)(*arguments)


def build(row: Row, arguments: argparse.Namespace) -> float:
    start = time.perf_counter()
    ingot.build(
        arguments.models / f"{row.model}.onnx",
        device=f"{architecture()}-mma" if arguments.older_kernels else "cuda",
        precision="fp16",
        shapes={"input": [row.shape[axis] for axis in in_layout(row.shape, arguments.layout)]},
        input_formats=f"fp16:{arguments.layout}",
        output_formats="fp16",
        effort=arguments.effort,
    ).save(engine_path(row, arguments.models))
    return time.perf_counter() - start


def measure(row: Row, arguments: argparse.Namespace) -> Result:
    engine = ingot.load(engine_path(row, arguments.models), device="cuda")

    def feed(size: Row) -> dict[str, Any]:
        sample = size.sample().transpose(in_layout(size.shape, arguments.layout))
        return {"input": np.ascontiguousarray(sample, engine.inputs[0].dtype)}

    def errors(size: Row) -> tuple[float, float]:
        # The first run launches its kernels one by one, and later ones replay a graph. Both must be right.
        reference = np.load(reference_path(size, arguments.models))
        inputs = feed(size)
        first, _, last = (next(iter(engine(inputs).values())) for _ in range(3))
        ours = [suite.relative_error(actual, reference["exact"]) for actual in (first, last)]
        return float(np.max(ours)), float(reference["error"])

    benchmark = ingot.Benchmark(engine, feed(row))
    seconds = statistics.median([benchmark.time() for _ in range(70)][20:])
    steps = benchmark.profile() if arguments.json else []
    return Result(1e3 * seconds, [errors(row), errors(row.odd())], steps)


def gpu_property(name: str) -> str:
    query = ["nvidia-smi", f"--query-gpu={name}", "--format=csv,noheader"]
    return subprocess.run(query, check=True, capture_output=True, text=True).stdout.splitlines()[0]


def architecture() -> str:
    return "sm_" + gpu_property("compute_cap").replace(".", "")


class Session:
    """Each phase runs its items in processes of their own. An item that fails is left out, and noted."""

    def __init__(self, arguments: argparse.Namespace) -> None:
        self.arguments = arguments
        self.failures: list[str] = []

    def phase(self, name: str, items: Iterable[Item], jobs: int, work: Callable[[Item], T]) -> dict[Item, T]:
        start = time.perf_counter()
        with ThreadPoolExecutor(max(jobs, 1)) as pool:
            futures = {item: pool.submit(work, item) for item in items}
        print(f"{name}: {time.perf_counter() - start:.0f} s", file=sys.stderr, flush=True)
        for item, future in futures.items():
            if future.exception():
                self.failures.append(f"{getattr(item, 'key', item)}, {name}: {future.exception()}")
        return {item: future.result() for item, future in futures.items() if not future.exception()}

    def prepare(self, rows: list[Row]) -> list[Row]:
        folder = self.arguments.models

        def prepare_model(name: str) -> None:
            sizes = {size for row in rows if row.model == name for size in (row, row.odd())}
            missing = {size: path for size in sizes if not (path := reference_path(size, folder)).exists()}
            if missing or not (folder / f"{name}.onnx").exists():
                suite.isolated(with_torch, "prepare", name, missing, folder)

        names = {row.model for row in rows}
        ready = self.phase("export and references", names, len(names), prepare_model)
        return [row for row in rows if row.model in ready]

    def time_peer(self, rows: list[Row]) -> dict[Row, float]:
        compiles = not self.arguments.older_kernels
        with multiprocessing.get_context("spawn").Manager() as shared:
            together = (shared.Barrier(len(rows)), shared.RLock())
            return self.phase(
                "peer",
                rows,
                len(rows),
                lambda row: suite.isolated(with_torch, "time_peer", row, compiles, *together),
            )

    def run(self, rows: list[Row]) -> None:
        arguments = self.arguments
        rows = self.prepare(rows)
        builds = self.phase("build", rows, arguments.jobs, lambda row: suite.isolated(build, row, arguments))
        results = self.phase("measure", builds, 1, lambda row: suite.isolated(measure, row, arguments))
        peer = self.time_peer(rows) if arguments.peer and rows else {}
        self.report(builds, results, peer)

    def report(self, builds: dict[Row, float], results: dict[Row, Result], peer: dict[Row, float]) -> None:
        gpu = gpu_property("name")
        older = self.arguments.older_kernels
        recorded = {key: pair[older] for key, pair in RECORDED_MS.items() if gpu == RECORDED_GPU}
        lines, ratios = [], {}
        for row, result in results.items():
            peer_times = [peer.get(row), recorded.get(row.key)]
            speed = ""
            if best := min(filter(None, peer_times), default=None):
                ratios[f"{row.model} {row.size}"] = best / result.ms
                speed = f"{best / result.ms:.2f}x"
            if not all(ours <= 2 * theirs for ours, theirs in result.errors):
                self.failures.append(f"{row.key}: its error is above twice PyTorch's")
            times = [f"{ms:.3f}" if ms else "" for ms in (result.ms, *peer_times)]
            errors = [f"{ours:.4f} ({theirs:.4f})" for ours, theirs in result.errors]
            lines.append([row.model, row.size, *times, speed, *errors, f"{builds[row]:.1f}"])

        times = ["Ingot, ms", "Peer, ms", "Peer's record", "Speed"]
        suite.print_table(
            ["Model", "Input", *times, "Error (PyTorch's)", "At odd sizes", "Build, s"], lines, left=2
        )
        if self.arguments.json:
            records = {
                row.key: asdict(result) | {"peer_ms": peer.get(row)} for row, result in results.items()
            }
            self.arguments.json.write_text(json.dumps(records))
        peer_name = f"{'PyTorch' if older else 'torch.compile'} under CUDA graphs on an {gpu}"
        if self.arguments.chart and ratios:
            self.arguments.chart.write_text(
                chart.speed_ratios(ratios, f"Ingot's speed over {peer_name}, FP16")
            )
        suite.print_verdict(list(ratios.values()), peer_name, self.failures)


def add_options(parser: argparse.ArgumentParser) -> None:
    suite.add_models_option(parser)
    parser.add_argument(
        "--no-peer", dest="peer", action="store_false", help="use the peer's recorded times alone"
    )

    parser.add_argument(
        "--older-kernels",
        action="store_true",
        help="only what sm_86 has: mma.sync and 99 KB of shared memory; the peer is then not compiled",
    )
    parser.add_argument("--chart", type=Path, metavar="FILE.svg", help="draw the ratios there")
    parser.add_argument("--effort", type=int, default=1)
    parser.add_argument("--jobs", type=int, default=4, help="engines to build at once")
    parser.add_argument(
        "--json", type=Path, metavar="FILE", help="write the results there, with each step's time"
    )


def start_session(arguments: argparse.Namespace) -> Session:
    if ingot.gpu_count() == 0:
        sys.exit("there is no usable GPU; bench.cpu.speed measures the CPU")

    # Many processes run side by side.
    os.environ.setdefault("OMP_NUM_THREADS", "2")
    os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "2")
    return Session(arguments)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="MODEL[:BATCH]")
    parser.add_argument(
        "--layout", choices=["nhwc", "nchw"], default="nhwc", help="of pictures; the peer's is nhwc"
    )
    add_options(parser)
    arguments = parser.parse_args()
    start_session(arguments).run(suite.select(arguments.rows))


if __name__ == "__main__":
    main()

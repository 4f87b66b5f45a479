"""What the two suites share on a GPU: their options, their phases and their report.

A time is the median of 50 runs between CUDA events, after 20, with the tensors already on the device. An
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
from collections.abc import Callable, Collection, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

import ingot
from bench.models import suite

Item = TypeVar("Item")
T = TypeVar("T")

# The recorded times of the peer are from this GPU, in FP16, with PyTorch 2.11 and CUDA 13.0.
RECORDED_GPU = "NVIDIA H100 80GB HBM3"
LARGEST_ERROR_IN_FP32 = 1e-4
WARM_UP_RUNS, TIMED_RUNS = 20, 50


@dataclass
class Result:
    ms: float
    # Ingot's and that of PyTorch in FP16, for each input that was checked.
    errors: list[tuple[float, float]]
    steps: list[ingot.StepInfo]


def with_torch(function: str, *arguments: object) -> Any:
    """Calls a function of peer. Only the processes that need PyTorch import it."""
    warnings.simplefilter("ignore")
    from bench.gpu import peer

    return getattr(peer, function)(*arguments)


def gpu_property(name: str) -> str:
    query = ["nvidia-smi", f"--query-gpu={name}", "--format=csv,noheader"]
    return subprocess.run(query, check=True, capture_output=True, text=True).stdout.splitlines()[0]


def storage_type(arguments: argparse.Namespace) -> str:
    return "fp16" if arguments.precision == "fp16" else "fp32"


def build_engine(model: Path, engine: Path, arguments: argparse.Namespace, **options: Any) -> float:
    """Returns the seconds that it took."""
    older = f"sm_{gpu_property('compute_cap').replace('.', '')}-mma"
    device = older if arguments.older_kernels else "cuda"
    start = time.perf_counter()
    built = ingot.build(
        model, device=device, precision=arguments.precision, effort=arguments.effort, **options
    )
    seconds = time.perf_counter() - start
    built.save(engine)
    return seconds


def error_of(engine: ingot.Engine, feed: Mapping[str, NDArray[Any]], exact: NDArray[Any]) -> float:
    # The first run launches its kernels one by one, and later ones replay a graph. Both must be right.
    first, _, last = (next(iter(engine(feed).values())) for _ in range(3))
    return float(np.max([suite.relative_error(actual, exact) for actual in (first, last)]))


def time_engine(
    engine: ingot.Engine,
    feed: Mapping[str, NDArray[Any]],
    errors: list[tuple[float, float]],
    arguments: argparse.Namespace,
) -> Result:
    benchmark = ingot.Benchmark(engine, feed)
    seconds = statistics.median([benchmark.time() for _ in range(WARM_UP_RUNS + TIMED_RUNS)][WARM_UP_RUNS:])
    return Result(1e3 * seconds, errors, benchmark.profile() if arguments.profile else [])


class Session:
    """Each phase runs its items in processes of their own. An item that fails is left out, and noted."""

    def __init__(self, arguments: argparse.Namespace) -> None:
        if ingot.gpu_count() == 0:
            sys.exit("there is no usable GPU; bench.cpu.speed measures the CPU")
        # Many processes run side by side.
        os.environ.setdefault("OMP_NUM_THREADS", "2")
        os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "2")
        self.arguments = arguments
        self.failures: list[str] = []
        self.peer_is_compiled = arguments.precision == "fp16" and not arguments.older_kernels

    def phase(self, name: str, items: Iterable[Item], jobs: int, work: Callable[[Item], T]) -> dict[Item, T]:
        start = time.perf_counter()
        with ThreadPoolExecutor(max(jobs, 1)) as pool:
            futures = {item: pool.submit(work, item) for item in items}
        print(f"{name}: {time.perf_counter() - start:.0f} s", file=sys.stderr, flush=True)
        for item, future in futures.items():
            if future.exception():
                self.failures.append(f"{getattr(item, 'key', item)}, {name}: {future.exception()}")
        return {item: future.result() for item, future in futures.items() if not future.exception()}

    def time_peer(self, function: str, items: list[Item]) -> dict[Item, float]:
        if not self.arguments.peer or not items:
            return {}
        with multiprocessing.get_context("spawn").Manager() as shared:
            how = (
                self.arguments.precision,
                self.peer_is_compiled,
                shared.Barrier(len(items)),
                shared.RLock(),
            )
            return self.phase(
                "peer", items, len(items), lambda item: suite.isolated(with_torch, function, item, *how)
            )

    def run(
        self,
        rows: Mapping[Item, str],
        build: Callable[[Item, argparse.Namespace], float],
        measure: Callable[[Item, argparse.Namespace], Result],
        peer_function: str,
        recorded: Mapping[Item, float],
        without_peer: Collection[Item] = (),
    ) -> None:
        """`rows` gives each row's label. `recorded` has the best times of this session's peer."""
        arguments, gpu = self.arguments, gpu_property("name")
        builds = self.phase("build", rows, arguments.jobs, lambda row: suite.isolated(build, row, arguments))
        results = self.phase("measure", builds, 1, lambda row: suite.isolated(measure, row, arguments))
        peer = self.time_peer(peer_function, [row for row in rows if row not in without_peer])
        if gpu != RECORDED_GPU or arguments.precision != "fp16":
            recorded = {}

        lines, records = [], {}
        for row, result in results.items():
            peer_times = [peer.get(row), recorded.get(row)]
            best = min(filter(None, peer_times), default=None)
            records[rows[row]] = asdict(result) | {
                "peer_ms": peer.get(row),
                "speed": best and best / result.ms,
            }
            self.check_errors(rows[row], result)
            times = [f"{ms:.3f}" if ms else "" for ms in (result.ms, *peer_times)]
            errors = ", ".join(f"{ours:.2g} ({theirs:.2g})" for ours, theirs in result.errors)
            lines.append(
                [rows[row], *times, f"{best / result.ms:.2f}x" if best else "", errors, f"{builds[row]:.1f}"]
            )
        header = [
            "Model",
            "Ingot, ms",
            "Peer, ms",
            "Peer's record",
            "Speed",
            "Error (PyTorch's in FP16)",
            "Build, s",
        ]
        suite.print_table(header, lines)
        if arguments.json:
            arguments.json.write_text(json.dumps(records))
        peer_name = f"{'torch.compile' if self.peer_is_compiled else 'PyTorch'} under CUDA graphs on an {gpu}"
        ratios = [record["speed"] for record in records.values() if record["speed"]]
        suite.print_verdict(ratios, peer_name, self.failures)

    def check_errors(self, label: str, result: Result) -> None:
        for ours, theirs in result.errors:
            bound = LARGEST_ERROR_IN_FP32 if self.arguments.precision == "fp32" else 2 * theirs
            if not ours <= bound:
                self.failures.append(f"{label}: its error of {ours:.2g} is above {bound:.2g}")


def add_options(parser: argparse.ArgumentParser) -> None:
    suite.add_models_option(parser)
    parser.add_argument(
        "--precision",
        choices=["fp16", "tf32", "fp32"],
        default="fp16",
        help="of both sides; the peer is compiled only in fp16",
    )
    parser.add_argument(
        "--no-peer", dest="peer", action="store_false", help="use the peer's recorded times alone"
    )
    parser.add_argument(
        "--older-kernels",
        action="store_true",
        help="only what sm_86 has: mma.sync and 99 KB of shared memory; the peer is then not compiled",
    )
    parser.add_argument("--effort", type=int, default=1)
    parser.add_argument("--jobs", type=int, default=4, help="engines to build at once")
    parser.add_argument(
        "--json", type=Path, metavar="FILE", help="write the results there, for bench.gpu.chart"
    )
    parser.add_argument("--profile", action="store_true", help="with each step's time")

"""A million runs on eight threads, and 10,000 cycles of load and free"""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

import ingot
from bench.models import suite
from bench.scenarios.setting import Meter, Setting, mib, resident, seconds

THREADS = 8
RUNS = 1_000_000
CYCLES = 10_000
PARTS = 10  # Memory is read after each.
FEEDS = [np.random.default_rng(rows).standard_normal((rows, 64), np.float32) for rows in (1, 2, 5, 16, 70)]


def build(setting: Setting) -> Path:
    """Small, so that there can be many runs, but with enough steps for an arena and a CUDA graph."""
    network = ingot.Network()
    x = network.add_input("x", np.float32, ("rows", 64))
    for layer in range(4):
        weights = np.random.default_rng(layer).standard_normal((64, 64), np.float32) / 8
        x = network.add("Tanh", network.add("MatMul", x, network.add_constant(weights)))
    network.add_output(network.add("Softmax", x), "y")
    path = setting.scratch / "endurance.engine"
    ingot.build(network.to_onnx(), **setting.options).save(path)
    return path


def watch(title: str, meter: Meter, device: str, part: Callable[[], None]) -> list[list[str]]:
    readings, elapsed = [], 0.0
    for _ in range(PARTS):
        elapsed += seconds(part)
        readings.append({"resident set": resident(), "device memory": meter.used()})
    return [
        [
            f"{title}: {kind}",
            *(mib(readings[i][kind]) for i in (0, PARTS // 2 - 1, PARTS - 1)),
            f"{elapsed:.0f} s",
        ]
        for kind in (["resident set", "device memory"] if device == "cuda" else ["resident set"])
    ]


def run_on_threads(device: str, path: Path) -> list[list[str]]:
    meter, engine = Meter(device), ingot.load(path, device=device)
    expected = [engine(x)["y"].tobytes() for x in FEEDS]

    def work(thread: int) -> None:
        for run in range(thread, thread + RUNS // PARTS // THREADS):
            if engine(FEEDS[run % len(FEEDS)])["y"].tobytes() != expected[run % len(FEEDS)]:
                raise RuntimeError("a run beside others gave another result than it does alone")

    with ThreadPoolExecutor(THREADS) as pool:

        def part() -> None:
            list(pool.map(work, range(THREADS)))

        return watch("Runs", meter, device, part)


def load_and_free(device: str, path: Path) -> list[list[str]]:
    meter, saved = Meter(device), path.read_bytes()

    def part() -> None:
        for cycle in range(CYCLES // PARTS):
            engine = ingot.load(path if cycle % 2 else saved, device=device)
            for _ in range(2):  # On a GPU, the second records a graph.
                engine(FEEDS[cycle % len(FEEDS)])

    return watch("Loads", meter, device, part)


def report(setting: Setting) -> None:
    path = suite.isolated(build, setting)
    rows = [
        row for work in (run_on_threads, load_and_free) for row in suite.isolated(work, setting.device, path)
    ]
    suite.print_table([setting.device, "After a tenth", "After half", "At the end", "Time"], rows)

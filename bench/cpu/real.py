"""Ingot beside ONNX Runtime on the CPU, on published models with real input, in alternating bursts."""

from __future__ import annotations

import argparse
import os
import statistics
import time
from collections.abc import Callable

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # ONNX Runtime reports itself as soon as it is imported.

import onnxruntime

import ingot
from bench.models import real_models, suite

BURSTS = 5


def burst(run: Callable[[], object], seconds: float) -> list[float]:
    time.sleep(0.1)  # The other side's threads stop spinning.
    times: list[float] = []
    end = time.perf_counter() + seconds
    while (start := time.perf_counter()) < end:
        run()
        times.append(time.perf_counter() - start)
    return times


def measure(name: str, threads: int, seconds: float) -> list[str]:
    workload = real_models.workload(name)
    feed = workload.feeds[-1]
    context = ingot.build(workload.path, device="cpu").create_context(threads)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    session = onnxruntime.InferenceSession(workload.path, options, providers=["CPUExecutionProvider"])
    error = max(map(suite.relative_error, context.run(feed).values(), session.run(None, feed)))

    own: list[float] = []
    peer: list[float] = []
    for _ in range(BURSTS):
        own += burst(lambda: context.run(feed), seconds / BURSTS)
        peer += burst(lambda: session.run(None, feed), seconds / BURSTS)
    own_ms, peer_ms = 1e3 * statistics.median(own), 1e3 * statistics.median(peer)
    size = "x".join(map(str, next(iter(feed.values())).shape))
    return [name, size, f"{own_ms:.3g}", f"{peer_ms:.3g}", f"{peer_ms / own_ms:.2f}x", f"{error:.1e}"]


def main() -> None:
    names = [*real_models.PUBLISHED, *real_models.EXPORTED]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", metavar="MODEL", help=f"of {' '.join(names)}; by default all")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--seconds", type=float, default=1.0, help="of timing, for each side of a row")
    arguments = parser.parse_args()
    if unknown := set(arguments.models) - set(names):
        parser.error(f"there is no model {min(unknown)}")
    lines = [measure(name, arguments.threads, arguments.seconds) for name in arguments.models or names]
    suite.print_table(["Model", "Input", "Ingot, ms", "ONNX Runtime, ms", "Speed", "Error"], lines, left=2)


if __name__ == "__main__":
    main()

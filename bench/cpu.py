"""Ingot beside ONNX Runtime on the CPU, in FP32: each model of the suite at its first size.

Both are called from Python, in alternating bursts, on the same input and number of threads.
"""

from __future__ import annotations

import argparse
import os
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import onnxruntime
import suite
from suite import Row

import ingot

TOLERANCE = 1e-4
BURSTS = 3


@dataclass
class Result:
    build_seconds: float
    ingot_ms: float
    peer_ms: float
    error: float
    odd_error: float | None


def burst(run: Callable[[], object], seconds: float) -> list[float]:
    time.sleep(0.1)  # The other side's threads stop spinning.
    times: list[float] = []
    while not times or sum(times) < seconds:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return times


def measure(row: Row, path: Path, arguments: argparse.Namespace) -> Result:
    start = time.perf_counter()
    engine = ingot.build(path, device="cpu", shapes={"input": row.shape})
    build_seconds = time.perf_counter() - start
    context = engine.create_context(arguments.threads)

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = arguments.threads
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])

    def error_at(size: Row) -> float:
        feed = {"input": size.sample()}
        (actual,) = context.run(feed).values()
        return suite.relative_error(actual, session.run(None, feed)[0])

    error = error_at(row)
    feed = {"input": row.sample()}
    ours: list[float] = []
    theirs: list[float] = []
    for _ in range(BURSTS):
        ours += burst(lambda: context.run(feed), arguments.seconds / BURSTS)
        theirs += burst(lambda: session.run(None, feed), arguments.seconds / BURSTS)
    odd_error = error_at(row.odd()) if arguments.odd else None
    return Result(
        build_seconds, 1e3 * statistics.median(ours), 1e3 * statistics.median(theirs), error, odd_error
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="MODEL[:BATCH]")
    suite.add_models_option(parser)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--seconds", type=float, default=1.5, help="of timing, for each side of a row")
    parser.add_argument("--no-odd", dest="odd", action="store_false", help="skip the check at odd sizes")
    arguments = parser.parse_args()

    lines, ratios, failures = [], [], []
    for row in suite.select(arguments.rows):
        if row.shape[0] > 1 and row.key not in arguments.rows:
            continue
        print(row.key, file=sys.stderr)
        try:
            result = suite.isolated(measure, row, suite.exported(row.model, arguments.models), arguments)
        except RuntimeError as error:
            failures.append(f"{row.key}: {error}")
            continue
        if not (result.error <= TOLERANCE and (result.odd_error or 0) <= TOLERANCE):
            failures.append(f"{row.key}: its error is above {TOLERANCE}")
        ratios.append(result.peer_ms / result.ingot_ms)
        odd_error = "" if result.odd_error is None else f"{result.odd_error:.1e}"
        times = [f"{result.ingot_ms:.2f}", f"{result.peer_ms:.2f}", f"{ratios[-1]:.2f}x"]
        lines.append(
            [row.model, row.size, *times, f"{result.error:.1e}", odd_error, f"{result.build_seconds:.1f}"]
        )

    header = ["Model", "Input", "Ingot, ms", "ONNX Runtime, ms", "Speed", "Error", "At odd sizes", "Build, s"]
    suite.print_table(header, lines, left=2)
    suite.print_verdict(
        ratios, f"ONNX Runtime {onnxruntime.__version__} on {arguments.threads} threads", failures
    )


if __name__ == "__main__":
    main()

"""Weights of 4 and 8 bits on a GPU, beside the same model's in FP16.

ONNX Runtime's quantiser makes the files. A time is the median of 150 runs between CUDA events, taken in
turns. An error is the relative L2 distance from ONNX Runtime on the same file, in FP32 on the CPU.
"""

from __future__ import annotations

import argparse
import statistics
import sys
from pathlib import Path

import ingot
from bench.cpu.speed import onnxruntime_peer
from bench.models import ort_quantize, suite
from bench.models.suite import Row

SCHEMES = ("weights8", "weights4")
TOLERANCE = 0.01


def measure(row: Row, files: dict[str, Path], failures: list[str]) -> list[list[str]]:
    feed = {"input": row.sample()}
    engines = {
        name: ingot.build(file, device="cuda", precision="fp16", shapes={"input": row.shape})
        for name, file in files.items()
    }
    benchmarks = {name: ingot.Benchmark(engine, feed) for name, engine in engines.items()}
    seconds: dict[str, list[float]] = {name: [] for name in engines}
    for _ in range(3):
        for name, benchmark in benchmarks.items():
            seconds[name] += [benchmark.time() for _ in range(70)][20:]

    lines = []
    for name, engine in engines.items():
        expected = onnxruntime_peer(files[name], 4)(feed["input"])
        error = suite.relative_error(next(iter(engine(feed).values())), expected)
        if not error <= TOLERANCE:
            failures.append(f"{row.model} at {row.size} in {name}: its error is above {TOLERANCE}")
        median = statistics.median(seconds[name])
        speed = statistics.median(seconds["fp16"]) / median
        mebibytes = engine.memory().weights / 2**20
        lines.append(
            [row.size, name, f"{mebibytes:.0f}", f"{1e3 * median:.3f}", f"{speed:.2f}x", f"{error:.4f}"]
        )
    return lines


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    text_models = [name for name, network in suite.SUITE.items() if network.tokens]
    parser.add_argument("model", nargs="?", choices=text_models, default="bert_base")
    parser.add_argument("--tokens", type=int, nargs="+", default=[1, 8, 128])
    suite.add_models_option(parser)
    arguments = parser.parse_args()
    if ingot.gpu_count() == 0:
        sys.exit("there is no usable GPU; bench.cpu.quantized measures the CPU")

    rows = [Row(arguments.model, (1, tokens)) for tokens in arguments.tokens]
    model = suite.exported(arguments.model, arguments.models)
    files = {"fp16": model} | {scheme: ort_quantize.quantized(model, rows[0], scheme) for scheme in SCHEMES}
    failures: list[str] = []
    lines = [line for row in rows for line in measure(row, files, failures)]
    suite.print_table(["Input", "Weights", "Their MiB", "Run, ms", "Speed", "Error"], lines, left=2)
    suite.print_verdict([], "", failures)


if __name__ == "__main__":
    main()

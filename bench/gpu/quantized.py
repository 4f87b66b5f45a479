"""The suite's rows in INT8 and FP8, beside the same engines in FP16, on a GPU; and the time of a refit.

A time is the median of 150 runs between CUDA events, taken in turns, with FP16 tensors already on the device.
Calibration sees other noise than the run. An error is the relative L2 distance from the FP16 engine.
"""

from __future__ import annotations

import argparse
import json
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import ingot
from bench.gpu.speed import in_layout
from bench.models import suite
from bench.models.suite import Row

PRECISIONS = ("fp16", "int8", "fp8")
# By precision, and then by what was measured.
Results = dict[str, dict[str, Any]]


def as_fed(sample: NDArray[Any]) -> NDArray[Any]:
    dtype = np.float16 if sample.dtype.kind == "f" else sample.dtype
    return np.ascontiguousarray(sample.transpose(in_layout(sample.shape, "nhwc")), dtype)


def rows_named(name: str) -> list[Row]:
    """A batch that the suite lacks has the other sizes of the model's last row."""
    model, _, batch = name.partition(":")
    if not batch.isdigit() or any(row.key == name for row in suite.ROWS):
        return suite.select([name])
    return [Row(model, (int(batch), *suite.select([model])[-1].shape[1:]))]


def engine_path(row: Row, precision: str, arguments: argparse.Namespace) -> Path:
    return Path(arguments.models, f"{row.model}-{row.size}-{precision}.engine")


def build(row: Row, precision: str, arguments: argparse.Namespace) -> float:
    start = time.perf_counter()
    model = suite.exported(row.model, arguments.models)
    options: ingot.Options = {"precision": precision, "input_formats": "fp16:nhwc", "output_formats": "fp16"}
    if precision != "fp16":
        # On the CPU, which leaves the GPU to the builds that are timing kernels.
        data = as_fed(Row(row.model, (4, *row.shape[1:])).sample(seed=2))
        options["ranges"] = ingot.build(model, device="cpu", calibration=data, **options).info().ranges
    ingot.build(
        model,
        device=arguments.device,
        shapes={"input": [row.shape[axis] for axis in in_layout(row.shape, "nhwc")]},
        **options,
    ).save(engine_path(row, precision, arguments))
    return time.perf_counter() - start


def measure(row: Row, arguments: argparse.Namespace) -> Results:
    paths = {name: engine_path(row, name, arguments) for name in arguments.precisions}
    return compare_engines(paths, {"input": as_fed(row.sample())}, profiles=bool(arguments.json))


def compare_engines(paths: dict[str, Path], feed: dict[str, NDArray[Any]], profiles: bool = False) -> Results:
    engines = {name: ingot.load(path, device="cuda") for name, path in paths.items()}
    benchmarks = {name: ingot.Benchmark(engine, feed) for name, engine in engines.items()}
    seconds: dict[str, list[float]] = {name: [] for name in engines}
    for _ in range(3):
        for name, benchmark in benchmarks.items():
            seconds[name] += [benchmark.time() for _ in range(70)][20:]
    outputs = {name: next(iter(engine(feed).values())) for name, engine in engines.items()}
    return {
        name: {
            "ms": 1e3 * statistics.median(seconds[name]),
            "error": suite.relative_error(outputs[name], outputs["fp16"]),
            "in_float": suite.share_in_float(engine),
            "steps": [asdict(step) for step in benchmarks[name].profile()] if profiles else [],
        }
        for name, engine in engines.items()
    }


def measure_refit(row: Row, arguments: argparse.Namespace) -> list[list[str]]:
    lines = []
    for precision in arguments.precisions:
        engine = ingot.load(engine_path(row, precision, arguments), device="cuda")
        benchmark = ingot.Benchmark(engine, {"input": as_fed(row.sample())})
        before = statistics.median(benchmark.time() for _ in range(200))
        last = engine.weights[-1]
        times = []
        for weights in (
            arguments.models / f"{row.model}.onnx",
            {last.name: np.random.default_rng(0).normal(0, 0.1, last.typical_shape).astype(last.dtype)},
            # Equal elements become a number in a kernel's source, so this one compiles a kernel.
            {last.name: np.ones(last.typical_shape, last.dtype)},
        ):
            start = time.perf_counter()
            engine.refit(weights)
            times.append(f"{time.perf_counter() - start:.2f}")
        after = statistics.median(benchmark.time() for _ in range(200))
        lines.append([row.key, precision, *times, f"{1e3 * before:.3f}", f"{1e3 * after:.3f}"])
    return lines


def report(results: dict[Row, Results], precisions: list[str]) -> None:
    header = ["Model", "Input", "FP16, ms"]
    for name in precisions[1:]:
        header += [f"{name.upper()}, ms", "Speed", "Error", "In float"]
    lines = []
    for row, result in results.items():
        line = [row.model, row.size, f"{result['fp16']['ms']:.3f}"]
        for own in (result[name] for name in precisions[1:]):
            speed = result["fp16"]["ms"] / own["ms"]
            line += [f"{own['ms']:.3f}", f"{speed:.2f}x", f"{own['error']:.3f}", f"{own['in_float']:.0%}"]
        lines.append(line)
    suite.print_table(header, lines, left=2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="MODEL[:BATCH]")
    suite.add_models_option(parser)
    parser.add_argument("--precision", choices=PRECISIONS[1:], help="only this one, beside FP16")
    parser.add_argument("--device", default="cuda", help="sm_90-mma has only the kernels of older GPUs")
    parser.add_argument("--jobs", type=int, default=4, help="engines to build at once")
    parser.add_argument(
        "--json", type=Path, metavar="FILE", help="write the results there, with each step's time"
    )
    arguments = parser.parse_args()
    arguments.precisions = ["fp16", arguments.precision] if arguments.precision else list(PRECISIONS)
    if ingot.gpu_count() == 0:
        sys.exit("there is no usable GPU; bench.cpu.speed measures the CPU")

    rows = [row for name in arguments.rows for row in rows_named(name)] or suite.ROWS
    with ThreadPoolExecutor(len(rows)) as pool:
        list(pool.map(lambda model: suite.exported(model, arguments.models), {row.model for row in rows}))
    with ThreadPoolExecutor(arguments.jobs) as pool:
        builds = {
            (row, name): pool.submit(suite.isolated, build, row, name, arguments)
            for name in arguments.precisions
            for row in rows
        }
    failures = {
        row: f"{row.key} in {name}: {job.exception()}"
        for (row, name), job in builds.items()
        if job.exception()
    }
    seconds = [job.result() for job in builds.values() if not job.exception()]
    print(f"builds: {min(seconds, default=0):.0f} to {max(seconds, default=0):.0f} s", flush=True)
    results = {row: measure(row, arguments) for row in rows if row not in failures}
    report(results, arguments.precisions)
    if arguments.json:
        arguments.json.write_text(json.dumps({row.key: result for row, result in results.items()}))
    if results:
        header = [
            "Refit",
            "Precision",
            "From a model, s",
            "One weight, s",
            "All ones, s",
            "Before, ms",
            "After, ms",
        ]
        suite.print_table(header, measure_refit(next(iter(results)), arguments), left=2)
    suite.print_verdict([], "", list(failures.values()))


if __name__ == "__main__":
    main()

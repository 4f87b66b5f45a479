"""Networks of the wide suite in FP8 or INT8, beside the same engines in FP16, on a GPU.

Calibration sees the row's inputs with their elements moved round. An error is the relative L2 distance from
PyTorch in FP32.
"""

from __future__ import annotations

import argparse
import statistics
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import ingot
from bench.gpu.session import TIMED_RUNS, WARM_UP_RUNS, with_torch
from bench.gpu.wide import path_of, saved_inputs
from bench.models import suite


def feed_of(name: str, folder: Path) -> dict[str, NDArray[Any]]:
    inputs = saved_inputs(name, folder)
    return {key: x.astype(np.float16) if x.dtype.kind == "f" else x for key, x in inputs.items()}


def prepare(name: str, folder: Path) -> None:
    if not path_of(name, folder, ".npz").exists():
        suite.isolated(with_torch, "prepare_wide", name, path_of(name, folder, ".onnx"))


def build(name: str, precision: str, folder: Path, max_error: float | None = None) -> None:
    options: ingot.Options = {"precision": precision, "input_formats": "fp16", "output_formats": "fp16"}
    if precision != "fp16":
        options["calibration"] = [{key: np.roll(x, x.size // 3) for key, x in feed_of(name, folder).items()}]
        options["max_error"] = max_error
    engine = ingot.build(path_of(name, folder, ".onnx"), device="cuda", **options)
    engine.save(path_of(name, folder, f".{precision}.engine"))


def measure(name: str, precision: str, folder: Path) -> tuple[float, float, float]:
    """Its milliseconds, its error, and the share of its layers' arithmetic that is in float."""
    engine, feed = (
        ingot.load(path_of(name, folder, f".{precision}.engine"), device="cuda"),
        feed_of(name, folder),
    )
    error = suite.relative_error(
        next(iter(engine(feed).values())), np.load(path_of(name, folder, ".npz"))["exact"]
    )
    benchmark = ingot.Benchmark(engine, feed)
    seconds = [benchmark.time() for _ in range(WARM_UP_RUNS + TIMED_RUNS)][WARM_UP_RUNS:]
    return 1e3 * statistics.median(seconds), error, suite.share_in_float(engine)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", default=["flux", "llama_prefill"], metavar="MODEL")
    suite.add_models_option(parser)
    parser.add_argument("--precision", choices=["fp8", "int8"], default="fp8")
    parser.add_argument("--max-error", type=float, help="in place of the default bound")
    arguments = parser.parse_args()
    folder, precisions = arguments.models, ["fp16", arguments.precision]

    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda name: prepare(name, folder), arguments.rows))
    lines = []
    for name in arguments.rows:
        for precision in precisions:
            build(name, precision, folder, arguments.max_error)
        (wide, _, _), (own, error, share) = (measure(name, precision, folder) for precision in precisions)
        lines.append(
            [name, f"{wide:.3f}", f"{own:.3f}", f"{wide / own:.2f}x", f"{error:.3f}", f"{share:.0%}"]
        )
    header = ["Model", "FP16, ms", f"{arguments.precision.upper()}, ms", "Speed", "Error", "In float"]
    suite.print_table(header, lines)


if __name__ == "__main__":
    main()

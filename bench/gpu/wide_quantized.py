"""Networks of the wide suite in FP8 or INT8, beside the same engines in FP16, on a GPU.

Calibration sees the row's inputs with their elements moved round. bench/gpu/quantized.py has the method.
"""

from __future__ import annotations

import argparse
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import ingot
from bench.gpu.quantized import compare_engines, report
from bench.gpu.session import with_torch
from bench.gpu.wide import path_of
from bench.models import suite


def feed_of(name: str, folder: Path) -> dict[str, NDArray[Any]]:
    inputs = np.load(path_of(name, folder, ".inputs.npz"))
    return {key: x.astype(np.float16) if x.dtype.kind == "f" else x for key, x in inputs.items()}


def export(name: str, folder: Path) -> None:
    if not (inputs := path_of(name, folder, ".inputs.npz")).exists():
        np.savez(inputs, **suite.isolated(with_torch, "export_wide", name, path_of(name, folder, ".onnx")))


def build(name: str, precision: str, folder: Path, max_error: float | None) -> Path:
    options: ingot.Options = {"precision": precision, "input_formats": "fp16", "output_formats": "fp16"}
    if precision != "fp16":
        options["calibration"] = [{key: np.roll(x, x.size // 3) for key, x in feed_of(name, folder).items()}]
        options["max_error"] = max_error
    path = path_of(name, folder, f".{precision}.engine")
    ingot.build(path_of(name, folder, ".onnx"), device="cuda", **options).save(path)
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", default=["flux", "llama_prefill"], metavar="MODEL")
    suite.add_models_option(parser)
    parser.add_argument("--precision", choices=["fp8", "int8"], default="fp8")
    parser.add_argument("--max-error", type=float, help="in place of the default bound")
    parser.add_argument("--jobs", type=int, default=4, help="engines to build at once")
    arguments = parser.parse_args()
    folder, precisions = arguments.models, ["fp16", arguments.precision]
    if ingot.gpu_count() == 0:
        sys.exit("there is no usable GPU; bench.cpu.speed measures the CPU")

    with ThreadPoolExecutor(arguments.jobs) as pool:
        list(pool.map(lambda name: export(name, folder), arguments.rows))
        builds = {
            (name, precision): pool.submit(
                suite.isolated, build, name, precision, folder, arguments.max_error
            )
            for name in arguments.rows
            for precision in precisions
        }
    results = {}
    for name in arguments.rows:
        feed = feed_of(name, folder)
        paths = {precision: builds[name, precision].result() for precision in precisions}
        results[suite.Row(name, feed["input0"].shape)] = compare_engines(paths, feed)
    report(results, precisions)


if __name__ == "__main__":
    main()

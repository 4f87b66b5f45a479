"""Ingot beside ONNX Runtime, and OpenVINO if asked, on the CPU: each model of the suite at its first size.

All are called from Python, in alternating bursts, on the same input and number of threads.
"""

from __future__ import annotations

import argparse
import importlib
import os
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # ONNX Runtime reports itself as soon as it is imported.

import numpy as np
import onnxruntime
from numpy.typing import NDArray

import ingot
from bench.models import suite
from bench.models.suite import Row

Run = Callable[[NDArray[Any]], NDArray[Any]]

# That of INT8 only catches a wrong kernel. accuracy.py judges calibration, on trained weights.
TOLERANCE = {"fp32": 1e-4, "bf16": 3e-2, "int8": 0.25}
BURSTS = 5
OWN_FP32 = "Ingot in FP32"

# Architectures from outside the suite, with the side of their pictures.
TIMM = {
    "convnext_tiny": 224,
    "densenet121": 224,
    "ghostnet_100": 224,
    "inception_v3": 299,
    "mobilenetv3_large_100": 224,
    "mobilevit_s": 256,
    "regnety_016": 224,
    "resmlp_12_224": 224,
    "swin_tiny_patch4_window7_224": 224,
    "tf_efficientnetv2_b0": 224,
}


@dataclass
class Result:
    build_seconds: float
    milliseconds: dict[str, float]
    error: float
    odd_error: float | None


def onnxruntime_peer(path: Path, threads: int, exact_sums: bool = False) -> Run:
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.x64quantprecision", "1" if exact_sums else "0")
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return lambda x: session.run(None, {"input": x})[0]


def openvino_peer(path: Path, row: Row, threads: int, precision: str) -> Run:
    sys.modules["openvino_telemetry"] = None  # Otherwise the import reports itself over the network.
    core = importlib.import_module("openvino").Core()
    model = core.read_model(path)
    model.reshape({"input": list(row.shape)})  # It is at its fastest with static shapes.
    config = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": threads,
        "INFERENCE_PRECISION_HINT": "f32" if precision == "fp32" else precision,
    }
    request = core.compile_model(model, "CPU", config).create_infer_request()
    return lambda x: request.infer([x], share_inputs=True, share_outputs=True)[0]


def burst(run: Run, x: NDArray[Any], seconds: float) -> list[float]:
    time.sleep(0.1)  # The other side's threads stop spinning.
    times: list[float] = []
    while not times or sum(times) < seconds:
        start = time.perf_counter()
        run(x)
        times.append(time.perf_counter() - start)
    return times


def median_milliseconds(sides: dict[str, Run], x: NDArray[Any], seconds: float) -> dict[str, float]:
    times: dict[str, list[float]] = {name: [] for name in sides}
    for _ in range(BURSTS):
        for name, run in sides.items():
            times[name] += burst(run, x, seconds / BURSTS)
    return {name: 1e3 * statistics.median(calls) for name, calls in times.items()}


def ingot_side(engine: ingot.Engine, threads: int) -> Run:
    context = engine.create_context(threads)
    return lambda x: next(iter(context.run({"input": x}).values()))


def measure(row: Row, path: Path, arguments: argparse.Namespace) -> Result:
    in_suite = row.model in suite.SUITE

    def sample(seed: int) -> NDArray[Any]:
        return (
            row.sample(seed)
            if in_suite
            else np.random.default_rng(seed).standard_normal(row.shape, np.float32)
        )

    options: ingot.Options = {
        "device": "cpu",
        "precision": arguments.precision,
        "shapes": {"input": row.shape},
    }
    if arguments.precision == "int8":
        options["calibration"] = [{"input": sample(seed)} for seed in (2, 3)]
    start = time.perf_counter()
    engine = ingot.build(path, **options)
    build_seconds = time.perf_counter() - start
    sides: dict[str, Run] = {
        "Ingot": ingot_side(engine, arguments.threads),
        "ONNX Runtime": onnxruntime_peer(path, arguments.threads),
    }

    def error_on(x: NDArray[Any]) -> float:
        return suite.relative_error(sides["Ingot"](x), sides["ONNX Runtime"](x))

    x = sample(1)
    error = error_on(x)
    if arguments.openvino:
        sides["OpenVINO"] = openvino_peer(path, row, arguments.threads, arguments.precision)
        sides["OpenVINO"](x)

    if arguments.precision != "fp32":
        engine = ingot.build(path, device="cpu", shapes={"input": row.shape})
        sides[OWN_FP32] = ingot_side(engine, arguments.threads)

    milliseconds = median_milliseconds(sides, x, arguments.seconds)
    odd_error = error_on(row.odd().sample()) if arguments.odd and in_suite else None
    return Result(build_seconds, milliseconds, error, odd_error)


def suite_rows(names: list[str]) -> list[Row]:
    return [row for row in suite.select(names) if row.shape[0] == 1 or row.key in names]


def with_batch(row: Row, batch: int | None) -> Row:
    return Row(row.model, (batch, *row.shape[1:])) if batch else row


def chosen_rows(arguments: argparse.Namespace) -> list[Row]:
    if not arguments.timm:
        return [with_batch(row, arguments.batch) for row in suite_rows(arguments.rows)]
    if unknown := set(arguments.rows) - set(TIMM):
        sys.exit(f"there is no row {min(unknown)}; the rows are {' '.join(TIMM)}")
    return [Row(name, (1, 3, TIMM[name], TIMM[name])) for name in arguments.rows or TIMM]


def exported(row: Row, folder: Path) -> Path:
    if row.model in suite.SUITE:
        return suite.exported(row.model, folder)
    path = folder / f"{row.model}.onnx"
    if not path.exists():
        suite.run_exporter("timm_models", folder.resolve(), row.model, str(row.shape[-1]))
    return path


def add_common_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("rows", nargs="*", metavar="MODEL[:BATCH]")
    suite.add_models_option(parser)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--seconds", type=float, default=1.5, help="of timing, for each side of a row")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add_common_options(parser)
    parser.add_argument("--batch", type=int, help="in place of each row's own")
    parser.add_argument("--no-odd", dest="odd", action="store_false", help="skip the check at odd sizes")
    parser.add_argument("--openvino", action="store_true", help="time OpenVINO too, which must be installed")
    parser.add_argument("--precision", choices=TOLERANCE, default="fp32", help="ONNX Runtime stays in FP32")
    parser.add_argument("--timm", action="store_true", help="ten other architectures in place of the suite")
    arguments = parser.parse_args()
    if arguments.openvino and arguments.precision == "int8":
        parser.error("OpenVINO needs a quantised file for INT8")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    tolerance = TOLERANCE[arguments.precision]
    ratios: dict[str, list[float]] = {"ONNX Runtime": []} | ({"OpenVINO": []} if arguments.openvino else {})
    if arguments.precision != "fp32":
        ratios[OWN_FP32] = []
    lines, failures = [], []
    for row in chosen_rows(arguments):
        print(row.key, file=sys.stderr)
        try:
            result = suite.isolated(measure, row, exported(row, arguments.models), arguments)
        except RuntimeError as error:
            failures.append(f"{row.key}: {error}")
            continue
        if not (result.error <= tolerance and (result.odd_error or 0) <= tolerance):
            failures.append(f"{row.key}: its error is above {tolerance}")
        line = [row.model, row.size, f"{result.milliseconds['Ingot']:.2f}"]
        for peer, peer_ratios in ratios.items():
            peer_ratios.append(result.milliseconds[peer] / result.milliseconds["Ingot"])
            line += [f"{result.milliseconds[peer]:.2f}", f"{peer_ratios[-1]:.2f}x"]
        odd_error = "" if result.odd_error is None else f"{result.odd_error:.1e}"
        lines.append([*line, f"{result.error:.1e}", odd_error, f"{result.build_seconds:.1f}"])

    peer_columns = [column for peer in ratios for column in (f"{peer}, ms", "Speed")]
    header = ["Model", "Input", "Ingot, ms", *peer_columns, "Error", "At odd sizes", "Build, s"]
    suite.print_table(header, lines, left=2)
    if arguments.openvino:
        suite.print_verdict(ratios["OpenVINO"], f"OpenVINO in {arguments.precision.upper()}", [])
    peer = f"ONNX Runtime {onnxruntime.__version__} on {arguments.threads} threads"
    suite.print_verdict(ratios["ONNX Runtime"], peer, failures)


if __name__ == "__main__":
    main()

"""Ingot beside torch.compile on a GPU, in FP16, on the networks of bench/models/wide.py.

Times and errors are taken as in bench/gpu/speed.py.
"""

from __future__ import annotations

import argparse
import json
import multiprocessing
import statistics
import sys
import time
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import ingot
from bench.gpu import chart
from bench.gpu.speed import (
    RECORDED_GPU,
    Result,
    Session,
    add_options,
    architecture,
    gpu_property,
    start_session,
    with_torch,
)
from bench.models import suite

# The peer's times in milliseconds, with PyTorch 2.11 and CUDA 13.0.
RECORDED_MS = {
    "sd_unet": 6.46,
    "sd_vae": 7.85,
    "flux": 7.39,
    "sam_encoder": 4.5,
    "rt_detr": 1.77,
    "llama_prefill": 4.15,
    "wav2vec2": 2.36,
    "upscaler": 7.77,
    "unet3d": 4.35,
    "swin_tiny:1": 0.577,
    "swin_tiny:32": 2.96,
    "convnext_tiny:32": 2.26,
}


def path_of(name: str, folder: Path, suffix: str) -> Path:
    return folder / (name.replace(":", "-") + suffix)


def is_picture(array: NDArray[Any]) -> bool:
    return array.ndim == 4 and array.dtype.kind == "f"


def saved_inputs(name: str, folder: Path) -> dict[str, NDArray[Any]]:
    saved = np.load(path_of(name, folder, ".npz"))
    return {key: saved[key] for key in saved if key.startswith("input")}


def build(name: str, arguments: argparse.Namespace) -> float:
    inputs = saved_inputs(name, arguments.models)
    exact = np.load(path_of(name, arguments.models, ".npz"))["exact"]
    floats = {key: array for key, array in inputs.items() if array.dtype.kind == "f"}
    start = time.perf_counter()
    engine = ingot.build(
        path_of(name, arguments.models, ".onnx"),
        device=f"{architecture()}-mma" if arguments.older_kernels else "cuda",
        precision="fp16",
        input_formats={key: "fp16:nhwc" if is_picture(array) else "fp16" for key, array in floats.items()},
        output_formats="fp16:nhwc" if is_picture(exact) else "fp16",
        effort=arguments.effort,
    )
    seconds = time.perf_counter() - start
    engine.save(path_of(name, arguments.models, ".engine"))
    return seconds


def as_stored(array: NDArray[Any]) -> NDArray[Any]:
    array = array.transpose(0, 2, 3, 1) if is_picture(array) else array
    return np.ascontiguousarray(array, np.float16 if array.dtype.kind == "f" else None)


def measure(name: str, arguments: argparse.Namespace) -> Result:
    engine = ingot.load(path_of(name, arguments.models, ".engine"), device="cuda")
    feed = {key: as_stored(array) for key, array in saved_inputs(name, arguments.models).items()}
    reference = np.load(path_of(name, arguments.models, ".npz"))
    exact = reference["exact"].transpose(0, 2, 3, 1) if is_picture(reference["exact"]) else reference["exact"]
    # The first run launches its kernels one by one, and later ones replay a graph. Both must be right.
    first, _, last = (next(iter(engine(feed).values())) for _ in range(3))
    error = float(np.max([suite.relative_error(actual, exact) for actual in (first, last)]))

    benchmark = ingot.Benchmark(engine, feed)
    seconds = statistics.median([benchmark.time() for _ in range(70)][20:])
    return Result(
        1e3 * seconds, [(error, float(reference["error"]))], benchmark.profile() if arguments.json else []
    )


def time_peer(session: Session, names: list[str]) -> dict[str, float]:
    compiles = not session.arguments.older_kernels
    with multiprocessing.get_context("spawn").Manager() as shared:
        together = (shared.Barrier(len(names)), shared.RLock())
        return session.phase(
            "peer",
            names,
            len(names),
            lambda name: suite.isolated(with_torch, "time_wide", name, compiles, *together),
        )


def report(
    session: Session, builds: dict[str, float], results: dict[str, Result], peer: dict[str, float]
) -> None:
    arguments, gpu = session.arguments, gpu_property("name")
    recorded = RECORDED_MS if gpu == RECORDED_GPU and not arguments.older_kernels else {}
    lines, ratios = [], {}
    for name, result in results.items():
        peer_times = [peer.get(name), recorded.get(name)]
        if best := min(filter(None, peer_times), default=None):
            ratios[name] = best / result.ms
        ((ours, theirs),) = result.errors
        if not ours <= 2 * theirs:
            session.failures.append(f"{name}: its error is above twice PyTorch's")
        times = [f"{ms:.3f}" if ms else "" for ms in (result.ms, *peer_times)]
        speed = f"{ratios[name]:.2f}x" if name in ratios else ""
        lines.append([name, *times, speed, f"{ours:.4f} ({theirs:.4f})", f"{builds[name]:.1f}"])
    header = ["Model", "Ingot, ms", "Peer, ms", "Peer's record", "Speed", "Error (PyTorch's)", "Build, s"]
    suite.print_table(header, lines)

    if arguments.json:
        arguments.json.write_text(json.dumps({name: asdict(result) for name, result in results.items()}))
    peer_name = f"{'PyTorch' if arguments.older_kernels else 'torch.compile'} under CUDA graphs on an {gpu}"
    if arguments.chart and ratios:
        arguments.chart.write_text(chart.speed_ratios(ratios, f"Ingot's speed over {peer_name}, FP16"))
    suite.print_verdict(list(ratios.values()), peer_name, session.failures)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="MODEL", help=f"any of {', '.join(RECORDED_MS)}")
    add_options(parser)
    arguments = parser.parse_args()
    if unknown := set(arguments.rows) - set(RECORDED_MS):
        sys.exit(f"there is no row {min(unknown)}; the rows are {' '.join(RECORDED_MS)}")
    session, names, folder = start_session(arguments), arguments.rows or list(RECORDED_MS), arguments.models

    def prepare(name: str) -> None:
        if not path_of(name, folder, ".npz").exists():
            suite.isolated(with_torch, "prepare_wide", name, path_of(name, folder, ".onnx"))

    ready = list(session.phase("export and references", names, len(names), prepare))
    builds = session.phase(
        "build", ready, arguments.jobs, lambda name: suite.isolated(build, name, arguments)
    )
    results = session.phase("measure", builds, 1, lambda name: suite.isolated(measure, name, arguments))
    report(session, builds, results, time_peer(session, ready) if arguments.peer and ready else {})


if __name__ == "__main__":
    main()

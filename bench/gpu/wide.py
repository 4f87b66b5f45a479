"""Ingot beside PyTorch on a GPU, on the wide suite. bench/gpu/session.py has the method."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import ingot
from bench.gpu.session import (
    Result,
    Session,
    add_options,
    build_engine,
    error_of,
    storage_type,
    time_engine,
    with_torch,
)
from bench.models import suite

# The times of torch.compile, in milliseconds.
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

# Without torch.compile these copy from the host as they run, which a CUDA graph cannot hold.
NEED_COMPILED_PEER = {"sam_encoder", "rt_detr"}


def path_of(name: str, folder: Path, suffix: str) -> Path:
    return folder / (name.replace(":", "-") + suffix)


def is_picture(array: NDArray[Any]) -> bool:
    return array.ndim == 4 and array.dtype.kind == "f"


def saved_inputs(name: str, folder: Path) -> dict[str, NDArray[Any]]:
    saved = np.load(path_of(name, folder, ".npz"))
    return {key: saved[key] for key in saved if key.startswith("input")}


def build(name: str, arguments: argparse.Namespace) -> float:
    def format_of(array: NDArray[Any]) -> str:
        return storage_type(arguments) + (":nhwc" if is_picture(array) else "")

    inputs = saved_inputs(name, arguments.models)
    return build_engine(
        path_of(name, arguments.models, ".onnx"),
        path_of(name, arguments.models, ".engine"),
        arguments,
        input_formats={key: format_of(array) for key, array in inputs.items() if array.dtype.kind == "f"},
        output_formats=format_of(np.load(path_of(name, arguments.models, ".npz"))["exact"]),
    )


def as_stored(array: NDArray[Any]) -> NDArray[Any]:
    return array.transpose(0, 2, 3, 1) if is_picture(array) else array


def measure(name: str, arguments: argparse.Namespace) -> Result:
    engine = ingot.load(path_of(name, arguments.models, ".engine"), device="cuda")
    inputs = saved_inputs(name, arguments.models)
    feed = {
        port.name: np.ascontiguousarray(as_stored(inputs[port.name]), port.dtype) for port in engine.inputs
    }
    reference = np.load(path_of(name, arguments.models, ".npz"))
    error = error_of(engine, feed, as_stored(reference["exact"]))
    return time_engine(engine, feed, [(error, float(reference["error"]))], arguments)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="MODEL", help=f"any of {', '.join(RECORDED_MS)}")
    add_options(parser)
    arguments = parser.parse_args()
    if unknown := set(arguments.rows) - set(RECORDED_MS):
        sys.exit(f"there is no row {min(unknown)}; the rows are {' '.join(RECORDED_MS)}")
    session, names, folder = Session(arguments), arguments.rows or list(RECORDED_MS), arguments.models

    def prepare(name: str) -> None:
        if not path_of(name, folder, ".npz").exists():
            suite.isolated(with_torch, "prepare_wide", name, path_of(name, folder, ".onnx"))

    ready = session.phase("export and references", names, len(names), prepare)
    recorded = RECORDED_MS if session.peer_is_compiled else {}
    without_peer = () if session.peer_is_compiled else NEED_COMPILED_PEER
    session.run({name: name for name in ready}, build, measure, "time_wide", recorded, without_peer)


if __name__ == "__main__":
    main()

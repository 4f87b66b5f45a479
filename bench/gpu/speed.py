"""Ingot beside PyTorch on a GPU, on the first suite. bench/gpu/session.py has the method."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Any

import numpy as np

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
from bench.models.suite import Row

# The peer's best times in milliseconds over three runs. Its smallest rows vary by a quarter, so a ratio takes
# the better of this and the present run.
# With torch.compile, and without; both under CUDA graphs.
RECORDED_MS = {
    "resnet50:1": (0.376, 0.891),
    "resnet50:128": (5.05, 9.37),
    "googlenet:1": (0.337, 1.03),
    "mobilenet_v2:1": (0.246, 0.587),
    "mobilenet_v2:128": (2.541, 4.83),
    "efficientnet_b0:1": (0.412, 1.05),
    "detector:1": (0.481, 1.22),
    "detector:16": (2.358, 4.62),
    "text_line:1": (0.896, 1.0),
    "depth:1": (2.477, 4.61),
    "minilm:1": (0.158, 0.241),
    "bert_base:1": (0.416, 0.644),
    "bert_base:32": (5.252, 5.94),
    "vit_b16:1": (0.52, 0.764),
    "vit_b16:64": (6.032, 6.53),
    "gpt2:1": (0.78, 1.24),
    "whisper_encoder:1": (0.538, 0.823),
}


def reference_path(row: Row, folder: Path) -> Path:
    return folder / f"{row.model}-{row.size}.npz"


def engine_path(row: Row, folder: Path) -> Path:
    return folder / f"{row.model}-{row.size}.engine"


def in_layout(shape: suite.Shape, layout: str) -> list[int]:
    """The order in which an engine takes the axes of an input."""
    return [0, 2, 3, 1] if len(shape) == 4 and layout == "nhwc" else list(range(len(shape)))


def build(row: Row, arguments: argparse.Namespace) -> float:
    return build_engine(
        arguments.models / f"{row.model}.onnx",
        engine_path(row, arguments.models),
        arguments,
        shapes={"input": [row.shape[axis] for axis in in_layout(row.shape, arguments.layout)]},
        input_formats=f"{storage_type(arguments)}:{arguments.layout}",
        output_formats=storage_type(arguments),
    )


def measure(row: Row, arguments: argparse.Namespace) -> Result:
    """Its errors are at the row's size, and at odd sizes."""
    engine = ingot.load(engine_path(row, arguments.models), device="cuda")

    def feed(size: Row) -> dict[str, Any]:
        sample = size.sample().transpose(in_layout(size.shape, arguments.layout))
        return {"input": np.ascontiguousarray(sample, engine.inputs[0].dtype)}

    def errors(size: Row) -> tuple[float, float]:
        reference = np.load(reference_path(size, arguments.models))
        return error_of(engine, feed(size), reference["exact"]), float(reference["error"])

    return time_engine(engine, feed(row), [errors(row), errors(row.odd())], arguments)


def prepare(session: Session, rows: list[Row]) -> list[Row]:
    folder = session.arguments.models

    def prepare_model(name: str) -> None:
        sizes = {size for row in rows if row.model == name for size in (row, row.odd())}
        missing = {size: path for size in sizes if not (path := reference_path(size, folder)).exists()}
        if missing or not (folder / f"{name}.onnx").exists():
            suite.isolated(with_torch, "prepare", name, missing, folder)

    names = {row.model for row in rows}
    ready = session.phase("export and references", names, len(names), prepare_model)
    return [row for row in rows if row.model in ready]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="MODEL[:BATCH]")
    parser.add_argument(
        "--layout", choices=["nhwc", "nchw"], default="nhwc", help="of pictures; the peer's is nhwc"
    )
    add_options(parser)
    arguments = parser.parse_args()
    session = Session(arguments)
    rows = prepare(session, suite.select(arguments.rows))
    recorded = {row: RECORDED_MS[row.key][arguments.older_kernels] for row in rows if row.key in RECORDED_MS}
    session.run({row: f"{row.model} {row.size}" for row in rows}, build, measure, "time_peer", recorded)


if __name__ == "__main__":
    main()

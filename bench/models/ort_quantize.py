"""Quantises a model of the suite with ONNX Runtime's own tools, as its users do."""

from __future__ import annotations

import logging
import os
import tempfile
from pathlib import Path
from typing import Any

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # ONNX Runtime reports itself as soon as it is imported.

import numpy as np
import onnx
from numpy.typing import NDArray
from onnxruntime import quantization
from onnxruntime.quantization import matmul_nbits_quantizer

from bench.models.suite import SUITE, Row

FIRST_OPSET_WITH_CHANNEL_SCALES = 13
SCHEMES = {
    "qdq": "Q/DQ pairs from static calibration, with a scale for each channel of the weights",
    "dynamic": "8-bit weights, and activations that each run quantises",
    "weights4": "MatMulNBits of 4 bits, in blocks of 32",
    "weights8": "MatMulNBits of 8 bits, in blocks of 128",
}


def calibration_data(row: Row, count: int = 4) -> list[dict[str, NDArray[Any]]]:
    """From the distribution of the row's own sample, but not that sample."""
    random = np.random.default_rng(2)
    if SUITE[row.model].tokens:
        return [{"input": random.integers(0, 30000, row.shape)} for _ in range(count)]
    return [{"input": random.standard_normal(row.shape, np.float32)} for _ in range(count)]


class Reader(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, feeds: list[dict[str, NDArray[Any]]]) -> None:
        self.feeds = iter(feeds)

    def get_next(self) -> dict[str, NDArray[Any]] | None:
        return next(self.feeds, None)


def quantize_statically(
    source: Path, target: Path, feeds: list[dict[str, NDArray[Any]]], method: str = "MinMax"
) -> None:
    model = onnx.load(source)
    # In a transformer, only the products by weights: quantising its masks and norms would ruin it.
    is_transformer = any(node.op_type == "Softmax" for node in model.graph.node)
    if model.opset_import[0].version < FIRST_OPSET_WITH_CHANNEL_SCALES:
        model = onnx.version_converter.convert_version(model, FIRST_OPSET_WITH_CHANNEL_SCALES)
    quantization.quantize_static(
        model,
        target,
        Reader(feeds),
        calibrate_method=quantization.CalibrationMethod[method],
        op_types_to_quantize=["MatMul", "Gemm"] if is_transformer else None,
        per_channel=True,
        activation_type=quantization.QuantType.QUInt8,  # Its fastest on x86.
        extra_options={"MatMulConstBOnly": True},
    )


def quantize(source: Path, target: Path, row: Row, scheme: str) -> None:
    logging.disable(logging.WARNING)
    if scheme.startswith("weights"):
        bits, block = (4, 32) if scheme == "weights4" else (8, 128)
        config = matmul_nbits_quantizer.DefaultWeightOnlyQuantConfig(block, is_symmetric=True, bits=bits)
        quantizer = matmul_nbits_quantizer.MatMulNBitsQuantizer(
            onnx.load(source), bits=bits, algo_config=config
        )
        quantizer.process()
        onnx.save(quantizer.model.model, target)
    elif scheme == "dynamic":
        quantization.quantize_dynamic(source, target, op_types_to_quantize=["MatMul"], per_channel=True)
    else:
        quantize_statically(source, target, calibration_data(row))


def quantized(source: Path, row: Row, scheme: str) -> Path:
    path = source.with_name(f"{source.stem}.{scheme}.onnx")
    if not path.exists():
        with tempfile.TemporaryDirectory(dir=source.parent) as folder:
            quantize(source, Path(folder, path.name), row, scheme)
            Path(folder, path.name).rename(path)
    return path

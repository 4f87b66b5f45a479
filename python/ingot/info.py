"""What an engine says about itself. Sizes are in bytes, and times in seconds."""

from __future__ import annotations

from collections import namedtuple
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ingot.dtypes import DTYPES


@dataclass(frozen=True)
class TensorInfo:
    name: str
    dtype: np.dtype[Any]
    shape: tuple[int | str, ...]
    """A dynamic size is a name or an expression: "batch", "2 * width"."""
    typical_shape: tuple[int, ...]
    """What the engine was tuned for."""
    is_sequence: bool = False
    """A sequence is a list of arrays, which the other fields describe."""
    is_optional: bool = False
    """An optional may be None."""


@dataclass(frozen=True)
class DimensionInfo:
    """A dynamic dimension, with one hint for each profile."""

    name: str
    min: tuple[int, ...]
    opt: tuple[int, ...]
    max: tuple[int, ...]


@dataclass(frozen=True)
class MemoryNeed:
    """What one engine needs on the device, beside the caller's inputs and outputs."""

    weights: int
    code: int
    activations: int
    scratch: int
    total: int


@dataclass(frozen=True)
class MemoryUsage:
    """What all the engines and contexts of this process hold on one device. A limit of 0 is none."""

    weights: int
    code: int
    arenas: int
    staging: int
    tensors: int
    total: int
    peak: int
    limit: int


# It has three elements, so `covariance` is only an attribute.
class TensorRange(namedtuple("TensorRange", "low high channel_scales", defaults=[()])):
    """The values that are quantised. With scales, each channel is first divided by its own."""

    low: float
    high: float
    channel_scales: tuple[float, ...]
    covariance: bytes = b""
    """How its channels vary together, in Ingot's own encoding. It guides the rounding of weights."""


def _tensor_range(low: float, high: float, scales: tuple[float, ...], covariance: bytes) -> TensorRange:
    result = TensorRange(low, high, scales)
    result.covariance = covariance
    return result


@dataclass(frozen=True)
class StepInfo:
    """One kernel launch. Only a profile gives its time, and the device's peaks in a second, if known."""

    name: str
    kernel: str
    nodes: tuple[str, ...]
    flops: int
    bytes_moved: int
    precision: str
    """What a product multiplies in: "int8", "fp16" or "fp32, int4 weights". Empty for other steps."""
    reason: str
    """Why, in a quantised engine."""
    seconds: float
    peak_flops: float
    peak_bandwidth: float


@dataclass(frozen=True)
class PlanInfo:
    target: str
    is_current: bool
    steps: tuple[StepInfo, ...]
    typical_memory: MemoryNeed
    largest_memory: MemoryNeed


@dataclass(frozen=True)
class EngineInfo:
    producer: str
    precision: str
    file_bytes: int
    metadata: dict[str, str]
    ranges: dict[str, TensorRange]
    """From calibration, by the name of the model's tensor."""
    inputs: tuple[TensorInfo, ...]
    outputs: tuple[TensorInfo, ...]
    dimensions: tuple[DimensionInfo, ...]
    plans: tuple[PlanInfo, ...]
    state: dict[str, str] = field(default_factory=dict)
    """The outputs that a context keeps, each with the input that it comes back as."""
    weight_precision: str = ""


@dataclass(frozen=True)
class LoadReport:
    """Where the time of a load went."""

    driver: float
    map: float
    build: float
    verify: float
    upload: float
    code: float
    total: float
    cache_miss: str
    """Why a model or a foreign plan had to be compiled. Empty if nothing was."""


def tensor_infos(records: list[dict[str, Any]]) -> tuple[TensorInfo, ...]:
    return tuple(
        TensorInfo(
            record["name"],
            DTYPES[record["dtype"]],
            tuple(
                size if size >= 0 else text
                for size, text in zip(record["shape"], record["axes"], strict=True)
            ),
            record["typical_shape"],
            record["is_sequence"],
            record["is_optional"],
        )
        for record in records
    )


def engine_info(record: dict[str, Any]) -> EngineInfo:
    plans = tuple(
        PlanInfo(
            plan["target"],
            plan["is_current"],
            tuple(StepInfo(**step) for step in plan["steps"]),
            MemoryNeed(**plan["typical_memory"]),
            MemoryNeed(**plan["largest_memory"]),
        )
        for plan in record["plans"]
    )
    nested: dict[str, Any] = {
        "inputs": tensor_infos(record["inputs"]),
        "outputs": tensor_infos(record["outputs"]),
        "dimensions": tuple(DimensionInfo(**dimension) for dimension in record["dimensions"]),
        "plans": plans,
        "ranges": {name: _tensor_range(*parts) for name, parts in record["ranges"].items()},
    }
    return EngineInfo(**record | nested)

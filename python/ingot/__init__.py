"""Ingot compiles a trained network into an engine, and runs it on a GPU or a CPU.

engine = ingot.build("model.onnx")
outputs = engine(x)
"""

from importlib import import_module
from types import ModuleType

from ingot import _native
from ingot.benchmark import Benchmark
from ingot.checking import CheckReport, check
from ingot.context import Context
from ingot.engine import Engine, build, load
from ingot.error import Error
from ingot.generate import Generator
from ingot.info import (
    DimensionInfo,
    EngineInfo,
    LoadReport,
    MemoryNeed,
    MemoryUsage,
    PlanInfo,
    StepInfo,
    TensorInfo,
    TensorRange,
)
from ingot.memory import memory_usage, set_memory_limit, trim_memory
from ingot.network import Network
from ingot.operators import CustomOperator, SymbolicSize, TensorType, load_operators, register_operator
from ingot.options import Options
from ingot.partitioning import NodeInfo, Part, Partition, group_nodes, partition
from ingot.seeds import set_seed
from ingot.tensors import DeviceTensor

__version__ = _native.version()
gpu_count = _native.gpu_count

__all__ = [
    "Benchmark",
    "CheckReport",
    "Context",
    "CustomOperator",
    "DeviceTensor",
    "DimensionInfo",
    "Engine",
    "EngineInfo",
    "Error",
    "Generator",
    "LoadReport",
    "MemoryNeed",
    "MemoryUsage",
    "Network",
    "NodeInfo",
    "Options",
    "Part",
    "Partition",
    "PlanInfo",
    "StepInfo",
    "SymbolicSize",
    "TensorInfo",
    "TensorRange",
    "TensorType",
    "build",
    "check",
    "gpu_count",
    "group_nodes",
    "load",
    "load_operators",
    "memory_usage",
    "partition",
    "register_operator",
    "set_memory_limit",
    "set_seed",
    "trim_memory",
]


def __getattr__(name: str) -> ModuleType:
    # These are large or need other packages, so they are imported on first use.
    if name in ("backend", "onnxruntime", "ray", "tensorflow", "tensorrt", "torch"):
        return import_module(f"ingot.{name}")
    raise AttributeError(f"module 'ingot' has no attribute '{name}'")

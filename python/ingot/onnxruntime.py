"""Ingot within ONNX Runtime, as an execution provider.

options = onnxruntime.SessionOptions()
ingot.onnxruntime.add_provider(options, precision="fp16")
session = onnxruntime.InferenceSession("model.onnx", options)
"""

from __future__ import annotations

import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import onnxruntime

from ingot import _native
from ingot.error import Error

__all__ = ["PROVIDER", "add_provider", "library_path"]

PROVIDER = "IngotExecutionProvider"

_registering = threading.Lock()


def library_path() -> Path:
    """The provider's library, which a C++ program can register too."""
    package = Path(_native.__file__).parent
    for folder in (package, package.parents[1] / "lib"):
        if (path := folder / "libingot_onnxruntime.so").exists():
            return path
    raise Error(
        "this Ingot was built without ONNX Runtime's headers; see docs/guides/onnxruntime.md", "unsupported"
    )


def add_provider(session_options: onnxruntime.SessionOptions, **options: Any) -> None:
    """Sessions with these options hand Ingot the nodes that it takes, and keep the others.

    The options are `device`, `precision`, `memory_limit`, `effort`, `shapes` (one for each input), `threads`,
    `min_nodes` and `excluded`; and those of the TensorRT provider.
    """
    with _registering:
        if not _devices():
            onnxruntime.register_execution_provider_library("ingot", str(library_path()))
    options.setdefault("threads", session_options.intra_op_num_threads)
    texts = {key: _as_text(value) for key, value in options.items() if value is not None}
    session_options.add_provider_for_devices(_devices(), texts)


def _devices() -> list[Any]:
    return [device for device in onnxruntime.get_ep_devices() if device.ep_name == PROVIDER]


def _as_text(value: Any) -> str:
    if isinstance(value, Mapping):
        return ",".join(f"{name}:{'x'.join(map(str, shape)) or 'scalar'}" for name, shape in value.items())
    return ",".join(value) if isinstance(value, list | tuple | set) else str(value)

"""The `onnx.backend` API, through which ONNX's own tests run. It needs the onnx package."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx.backend import base

import ingot

__all__ = ["Backend", "BackendRep", "is_compatible", "prepare", "run_model", "run_node", "supports_device"]


class BackendRep(base.BackendRep):
    def __init__(self, engine: ingot.Engine) -> None:
        self.engine = engine

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Takes a dict by name, a list in the model's order, or the only input."""
        if isinstance(inputs, Mapping):
            outputs = self.engine(inputs)
        else:
            outputs = self.engine(*inputs) if isinstance(inputs, list | tuple) else self.engine(inputs)
        names = [output.name for output in self.engine.outputs]
        return base.namedtupledict("Outputs", names)(*(outputs[name] for name in names))


class Backend(base.Backend):
    @classmethod
    def supports_device(cls, device: str) -> bool:
        """ONNX calls them "CPU", "CUDA" and "CUDA:1"."""
        kind, _, ordinal = device.upper().partition(":")
        return kind == "CPU" or (kind == "CUDA" and int(ordinal or 0) < ingot.gpu_count())

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> BackendRep:
        """Further keywords are those of `ingot.build`."""
        options = {key: value for key, value in kwargs.items() if key not in ("rtol", "atol")}
        return BackendRep(ingot.build(model, device=device.lower(), **options))

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Sequence[tuple[np.dtype[Any], tuple[int, ...]]] | None = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        names = [name for name in node.input if name]
        feed = {name: np.asarray(value) for name, value in zip(names, inputs, strict=True)}
        declared = [
            onnx.helper.make_tensor_value_info(name, onnx.helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in feed.items()
        ]
        outputs = [onnx.helper.make_empty_tensor_value_info(name) for name in node.output if name]
        opset = onnx.helper.make_opsetid("", kwargs.pop("opset_version", onnx.defs.onnx_opset_version()))
        graph = onnx.helper.make_graph([node], "node", declared, outputs)
        return cls.prepare(onnx.helper.make_model(graph, opset_imports=[opset]), device, **kwargs).run(feed)


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device

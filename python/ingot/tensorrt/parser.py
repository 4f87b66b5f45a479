from __future__ import annotations

import os
from typing import Any

from ingot import _tensorrt
from ingot.error import Error
from ingot.tensorrt.basics import Flags, as_buffer
from ingot.tensorrt.callbacks import ILogger
from ingot.tensorrt.enums import ErrorCode
from ingot.tensorrt.generation import removed_in
from ingot.tensorrt.layer import ITensor
from ingot.tensorrt.network import INetworkDefinition
from ingot.tensorrt.reporting import Reporter

_CODES = {
    "unsupported": ErrorCode.UNSUPPORTED_NODE,
    "io": ErrorCode.MODEL_DESERIALIZE_FAILED,
    "bad_model": ErrorCode.MODEL_DESERIALIZE_FAILED,
}


class ParserError:
    """Its description names the node."""

    def __init__(self, error: Error) -> None:
        self._error = error

    def code(self) -> ErrorCode:
        return _CODES.get(self._error.code, ErrorCode.INVALID_GRAPH)

    def desc(self) -> str:
        return str(self._error)

    def file(self) -> str:
        return ""

    def func(self) -> str:
        return "parse"

    def line(self) -> int:
        return 0

    def node(self) -> int:
        return -1

    def node_name(self) -> str:
        return _tensorrt.node_of_error(self.desc())[0]

    def node_operator(self) -> str:
        return _tensorrt.node_of_error(self.desc())[1]

    def local_function_stack(self) -> list[str]:
        return []

    def local_function_stack_size(self) -> int:
        return 0

    def __repr__(self) -> str:
        return f"{self.code().name}: {self.desc()}"


class ErrorList(Reporter):
    """It also keeps its errors, to be read."""

    __slots__ = ("_errors",)

    def __init__(self, logger: ILogger) -> None:
        super().__init__(logger)
        self._errors: list[ParserError] = []

    @property
    def num_errors(self) -> int:
        return len(self._errors)

    def get_error(self, index: int) -> ParserError | None:
        return self._errors[index] if 0 <= index < self.num_errors else None

    def clear_errors(self) -> None:
        self._errors.clear()

    def _report(self, error: Error) -> None:
        self._errors.append(ParserError(error))
        super()._report(error)


@removed_in(11, "parse_with_weight_descriptors", "supports_model")
class OnnxParser(ErrorList, Flags):
    __slots__ = ("_is_loaded", "_network", "_subgraphs", "flags")

    def __init__(self, network: INetworkDefinition, logger: ILogger) -> None:
        super().__init__(logger)
        self._network = network
        self._subgraphs: list[tuple[list[int], bool]] = []
        self._is_loaded = False
        self.flags = 0

    def parse(self, model: Any, path: str | None = None) -> bool:
        return self._succeeds(self._network._native.parse, as_buffer(model), os.fspath(path or ""))

    def parse_from_file(self, model: str | os.PathLike[str]) -> bool:
        return self._succeeds(self._network._native.parse_file, os.fspath(model))

    parse_with_weight_descriptors = parse

    def get_layer_output_tensor(self, name: str, i: int) -> ITensor | None:
        layers = (self._network[index] for index in range(len(self._network)))
        layer = next((layer for layer in layers if layer._native.parsed_name == name), None)
        return layer.get_output(i) if layer is not None and 0 <= i < layer.num_outputs else None

    # ---- Parsing in steps, with weights from the caller's memory

    def load_model_proto(self, model: Any, path: str | None = None) -> bool:
        self._is_loaded = self.parse(model, path)
        return self._is_loaded

    def load_initializer(self, name: str, data: int, size: int) -> bool:
        return self._network._edit(self._network._native.replace_initializer, name, data, size)

    def parse_model_proto(self) -> bool:
        return self._is_loaded

    # ---- What is supported

    def supports_operator(self, op_name: str) -> bool:
        """As in TensorRT, only False is certain."""
        return _tensorrt.supports_operator(op_name)

    def supports_model_v2(self, model: Any, path: str | None = None) -> bool:
        self._subgraphs = self._attempt(
            lambda: _tensorrt.find_subgraphs(as_buffer(model), os.fspath(path or "")), []
        )
        return self.parse(model, path)

    def supports_model(
        self, model: Any, path: str | None = None
    ) -> tuple[bool, list[tuple[list[int], bool]]]:
        return self.supports_model_v2(model, path), self._subgraphs

    @property
    def num_subgraphs(self) -> int:
        return len(self._subgraphs)

    def is_subgraph_supported(self, index: int) -> bool:
        return self._subgraphs[index][1]

    def get_subgraph_nodes(self, index: int) -> list[int]:
        return self._subgraphs[index][0]

    # ---- Settings

    def set_builder_config(self, builder_config: object) -> bool:
        return True

    def get_used_vc_plugin_libraries(self) -> list[str]:
        return []

from __future__ import annotations

import os
from typing import Any

from ingot.error import Error
from ingot.tensorrt.basics import as_buffer
from ingot.tensorrt.callbacks import ILogger
from ingot.tensorrt.enums import ErrorCode, OnnxParserFlag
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

    def __repr__(self) -> str:
        return f"{self.code().name}: {self.desc()}"


class OnnxParser(Reporter):
    def __init__(self, network: INetworkDefinition, logger: ILogger) -> None:
        super().__init__(logger)
        self._network = network
        self._errors: list[ParserError] = []
        self.flags = 0

    def parse(self, model: Any, path: str | None = None) -> bool:
        return self._succeeds(self._network._native.parse, as_buffer(model), os.fspath(path or ""))

    def parse_from_file(self, model: str | os.PathLike[str]) -> bool:
        return self._succeeds(self._network._native.parse_file, os.fspath(model))

    def supports_operator(self, op_name: str) -> bool:
        """As in TensorRT, only False is certain. Parsing lists every operator that is missing."""
        return True

    @property
    def num_errors(self) -> int:
        return len(self._errors)

    def get_error(self, index: int) -> ParserError | None:
        return self._errors[index] if 0 <= index < self.num_errors else None

    def clear_errors(self) -> None:
        self._errors.clear()

    def set_flag(self, flag: OnnxParserFlag) -> None:
        self.flags |= 1 << flag

    def clear_flag(self, flag: OnnxParserFlag) -> None:
        self.flags &= ~(1 << flag)

    def get_flag(self, flag: OnnxParserFlag) -> bool:
        return bool(self.flags & 1 << flag)

    def set_builder_config(self, builder_config: object) -> bool:
        return True

    def get_used_vc_plugin_libraries(self) -> list[str]:
        return []

    def _report(self, error: Error) -> None:
        self._errors.append(ParserError(error))
        super()._report(error)

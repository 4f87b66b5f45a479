"""The classes that a program derives from."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from enum import IntEnum
from typing import Any, NamedTuple

from ingot.tensorrt.basics import Dims
from ingot.tensorrt.enums import (
    APILanguage,
    CalibrationAlgoType,
    DataType,
    ErrorCodeTRT,
    SeekPosition,
    TensorLocation,
)


class InterfaceInfo(NamedTuple):
    kind: str
    major: int
    minor: int


class IVersionedInterface:
    api_language = APILanguage.PYTHON

    @property
    def interface_info(self) -> InterfaceInfo:
        own = next(cls for cls in type(self).__mro__ if cls.__module__.startswith("ingot."))
        return InterfaceInfo(own.__name__, 1, 0)


class ILogger:
    class Severity(IntEnum):
        INTERNAL_ERROR = 0
        ERROR = 1
        WARNING = 2
        INFO = 3
        VERBOSE = 4

    INTERNAL_ERROR = Severity.INTERNAL_ERROR
    ERROR = Severity.ERROR
    WARNING = Severity.WARNING
    INFO = Severity.INFO
    VERBOSE = Severity.VERBOSE

    def log(self, severity: Severity, msg: str) -> None:
        raise NotImplementedError


class Logger(ILogger):
    def __init__(self, min_severity: ILogger.Severity = ILogger.WARNING) -> None:
        self.min_severity = min_severity

    def log(self, severity: ILogger.Severity, msg: str) -> None:
        if severity <= self.min_severity:
            print(
                f"[TRT] [{'FEWIV'[severity]}] {msg}",
                file=sys.stderr if severity <= self.WARNING else sys.stdout,
            )

    def __enter__(self) -> Logger:
        return self

    def __exit__(self, *_: object) -> None:
        pass


class IErrorRecorder:
    MAX_DESC_LENGTH = 127

    def num_errors(self) -> int:
        raise NotImplementedError

    def get_error_code(self, index: int) -> ErrorCodeTRT:
        raise NotImplementedError

    def get_error_desc(self, index: int) -> str:
        raise NotImplementedError

    def has_overflowed(self) -> bool:
        raise NotImplementedError

    def clear(self) -> None:
        raise NotImplementedError

    def report_error(self, val: ErrorCodeTRT, desc: str) -> bool:
        raise NotImplementedError


class IProfiler:
    def report_layer_time(self, layer_name: str, ms: float) -> None:
        raise NotImplementedError


class Profiler(IProfiler):
    def report_layer_time(self, layer_name: str, ms: float) -> None:
        print(f"{layer_name}: {ms}ms")


class IProgressMonitor:
    def phase_start(self, phase_name: str, parent_phase: str | None, num_steps: int) -> None:
        raise NotImplementedError

    def step_complete(self, phase_name: str, step: int) -> bool:
        raise NotImplementedError

    def phase_finish(self, phase_name: str) -> None:
        raise NotImplementedError


class IGpuAllocator:
    def allocate(self, size: int, alignment: int, flags: int) -> int:
        raise NotImplementedError

    def allocate_async(self, size: int, alignment: int, flags: int, stream: int) -> int:
        return self.allocate(size, alignment, flags)

    def reallocate(self, address: int, alignment: int, new_size: int) -> int | None:
        """None says that it cannot. Ingot never asks."""
        return None

    def free(self, memory: int) -> None:
        raise NotImplementedError

    def deallocate(self, memory: int) -> bool:
        self.free(memory)
        return True

    def deallocate_async(self, memory: int, stream: int) -> bool:
        return self.deallocate(memory)


class IGpuAsyncAllocator(IGpuAllocator):
    pass


class IOutputAllocator:
    def reallocate_output(self, tensor_name: str, memory: int, size: int, alignment: int) -> int | None:
        raise NotImplementedError

    def reallocate_output_async(
        self, tensor_name: str, memory: int, size: int, alignment: int, stream: int
    ) -> int | None:
        return self.reallocate_output(tensor_name, memory, size, alignment)

    def notify_shape(self, tensor_name: str, shape: Dims) -> None:
        raise NotImplementedError


class IStreamReader:
    def read(self, size: int) -> bytes:
        raise NotImplementedError


class IStreamReaderV2:
    def read(self, size: int, stream: int) -> bytes:
        raise NotImplementedError

    def seek(self, offset: int, where: SeekPosition) -> bool:
        raise NotImplementedError


class IStreamWriter:
    def write(self, data: bytes) -> int:
        raise NotImplementedError


class IDebugListener:
    def process_debug_tensor(
        self, addr: int, location: TensorLocation, type: DataType, shape: Dims, name: str, stream: int
    ) -> object:
        raise NotImplementedError


class IAlgorithmSelector:
    """Ingot chooses its own kernels. The build warns that a selector is not called."""


class IInt8Calibrator:
    def get_algorithm(self) -> CalibrationAlgoType:
        raise NotImplementedError

    def get_batch_size(self) -> int:
        return 1

    def get_batch(self, names: list[str]) -> Sequence[int] | None:
        raise NotImplementedError

    def read_calibration_cache(self) -> Any:
        return None

    def write_calibration_cache(self, cache: memoryview) -> None:
        pass


class IInt8LegacyCalibrator(IInt8Calibrator):
    def get_algorithm(self) -> CalibrationAlgoType:
        return CalibrationAlgoType.LEGACY_CALIBRATION


class IInt8EntropyCalibrator(IInt8Calibrator):
    def get_algorithm(self) -> CalibrationAlgoType:
        return CalibrationAlgoType.ENTROPY_CALIBRATION


class IInt8EntropyCalibrator2(IInt8Calibrator):
    def get_algorithm(self) -> CalibrationAlgoType:
        return CalibrationAlgoType.ENTROPY_CALIBRATION_2


class IInt8MinMaxCalibrator(IInt8Calibrator):
    def get_algorithm(self) -> CalibrationAlgoType:
        return CalibrationAlgoType.MINMAX_CALIBRATION

"""Failure as TensorRT has it: a message to the logger, and a result of None or False."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from ingot import _tensorrt
from ingot.error import Error
from ingot.tensorrt.basics import Managed
from ingot.tensorrt.callbacks import IErrorRecorder, IGpuAllocator, ILogger
from ingot.tensorrt.enums import ErrorCodeTRT

_Result = TypeVar("_Result")

_CODES = {
    "internal": ErrorCodeTRT.INTERNAL_ERROR,
    "out_of_memory": ErrorCodeTRT.FAILED_ALLOCATION,
    "no_device": ErrorCodeTRT.FAILED_INITIALIZATION,
    "device": ErrorCodeTRT.FAILED_EXECUTION,
    "unsupported": ErrorCodeTRT.UNSUPPORTED_STATE,
}


class Reporter(Managed):
    def __init__(self, source: ILogger | Reporter) -> None:
        self.logger: ILogger = source.logger if isinstance(source, Reporter) else source
        self.error_recorder: IErrorRecorder | None = (
            source.error_recorder if isinstance(source, Reporter) else None
        )

    def _log(self) -> Callable[[int, str], None]:
        logger = self.logger
        return lambda severity, message: logger.log(ILogger.Severity(severity), message)

    def _report(self, error: Error) -> None:
        self.logger.log(ILogger.ERROR, str(error))
        if self.error_recorder is not None:
            self.error_recorder.report_error(
                _CODES.get(error.code, ErrorCodeTRT.INVALID_ARGUMENT), str(error)
            )

    def _attempt(self, work: Callable[[], _Result], fallback: Any = None) -> _Result:
        """Typed for success, as TensorRT's own stubs are."""
        try:
            return work()
        except Error as error:
            self._report(error)
            result: _Result = fallback
            return result

    def _succeeds(self, work: Callable[..., object], *arguments: object) -> bool:
        try:
            work(*arguments)
        except Error as error:
            self._report(error)
            return False
        return True


class AllocatorHolder(Reporter):
    def __init__(self, logger: ILogger) -> None:
        super().__init__(logger)
        self._allocator: IGpuAllocator | None = None
        self._lease = _tensorrt.AllocatorLease()
        self.max_threads = 1

    @property
    def gpu_allocator(self) -> IGpuAllocator | None:
        return self._allocator

    @gpu_allocator.setter
    def gpu_allocator(self, allocator: IGpuAllocator | None) -> None:
        self._allocator, self._lease = allocator, _tensorrt.AllocatorLease()
        if allocator is None:
            return

        def release(memory: int) -> None:
            allocator.deallocate_async(memory, 0)

        self._lease = _tensorrt.use_allocator(
            lambda size, alignment: int(allocator.allocate_async(size, alignment, 0, 0) or 0), release
        )

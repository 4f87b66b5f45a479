"""Failure as TensorRT has it: a message to the logger, and a result of None or False."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Generic, TypeVar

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
    __slots__ = ("__weakref__", "_hints", "error_recorder", "logger")

    def __init__(self, source: ILogger | Reporter) -> None:
        self._hints: dict[str, Any] = {}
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

    def _lacks(self, what: str) -> bool:
        """For what Ingot cannot do. It reports that, and gives False."""
        self._report(Error(f"Ingot does not support {what}", "unsupported"))
        return False

    def _warn_of_no_effect(self, what: str) -> None:
        self.logger.log(ILogger.WARNING, f"{what} has no effect in Ingot")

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


class Hint(Generic[_Result]):
    """A setting that cannot change a result, and has no effect in Ingot."""

    def __init__(self, default: _Result) -> None:
        self._default = default

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name.lstrip("_")

    def __get__(self, holder: Reporter | None, owner: type | None = None) -> _Result:
        return self._default if holder is None else holder._hints.get(self._name, self._default)

    def __set__(self, holder: Reporter, value: _Result) -> None:
        if value != self.__get__(holder):
            holder._warn_of_no_effect(f"the setting {self._name}")
        holder._hints[self._name] = value


class AllocatorHolder(Reporter):
    __slots__ = ("_allocator", "_lease")

    def __init__(self, logger: ILogger) -> None:
        super().__init__(logger)
        self._allocator: IGpuAllocator | None = None
        self._lease = _tensorrt.AllocatorLease()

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

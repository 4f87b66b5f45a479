"""The memory that all engines on a device share."""

from ingot import _native, expect
from ingot.info import MemoryUsage


def memory_usage(device: str = "auto") -> MemoryUsage:
    return MemoryUsage(**_native.memory_usage(expect.text("device", expect.text("device", device))))


def set_memory_limit(limit: int | str | None, device: str = "auto") -> None:
    """Bounds what this process holds there: bytes, "512MiB" or "25%". None lifts the bound."""
    _native.set_memory_limit("" if limit is None else str(limit), expect.text("device", device))


def trim_memory(device: str = "auto") -> None:
    """Gives back the memory that is only kept for later runs."""
    _native.trim_memory(expect.text("device", expect.text("device", device)))

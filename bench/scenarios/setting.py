"""The device and the files that a scenario works with, and memory as it is seen from outside."""

from __future__ import annotations

import ctypes
import shutil
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ingot
from bench.models import suite


@dataclass(frozen=True)
class Setting:
    device: str
    models: Path
    scratch: Path

    @property
    def options(self) -> ingot.Options:
        return {"device": self.device, "precision": "fp16" if self.device == "cuda" else "fp32"}

    def model(self, name: str) -> Path:
        return suite.exported(name, self.models)

    def engine(self, name: str) -> Path:
        """For the model's first row, and built by another process."""
        path = self.scratch / f"{name}.engine"
        if not path.exists():
            shapes = {"input": first_row(name).shape}
            suite.isolated(build_file, self.model(name), path, self.options | {"shapes": shapes})
        return path


def build_file(model: Path, engine: Path, options: ingot.Options) -> None:
    ingot.build(model, **options).save(engine)


def first_row(name: str) -> suite.Row:
    return suite.Row(name, suite.SUITE[name].shapes[0])


def only_output(engine: ingot.Engine, x: Any) -> Any:
    (output,) = engine(x).values()
    return output


def command() -> str:
    return shutil.which("ingot") or str(Path(sys.executable).with_name("ingot"))


def seconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def mib(amount: float) -> str:
    return f"{amount / 2**20:.1f} MiB"


def resident(field: str = "VmRSS") -> int:
    (line,) = (line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith(field))
    return int(line.split()[1]) << 10


class Meter:
    """Memory in use on a device, beyond that when this was made: on a GPU, with the context up."""

    def __init__(self, device: str) -> None:
        self._driver = ctypes.CDLL("libcuda.so.1") if device == "cuda" else None
        self._context = ctypes.c_void_p()
        if self._driver:
            self._driver.cuInit(0)
            self._driver.cuDevicePrimaryCtxRetain(ctypes.byref(self._context), 0)
        self._start = 0
        self._start = self.used()

    def used(self) -> int:
        if not self._driver:
            return resident() - self._start
        free, total = ctypes.c_size_t(), ctypes.c_size_t()
        self._driver.cuCtxSetCurrent(self._context)
        if status := self._driver.cuMemGetInfo_v2(ctypes.byref(free), ctypes.byref(total)):
            raise RuntimeError(f"cuMemGetInfo failed with status {status}")
        return total.value - free.value - self._start

    def peak_during(self, action: Callable[[], object]) -> int:
        """The kernel keeps the resident set's peak. A GPU is asked every millisecond."""
        if not self._driver:
            Path("/proc/self/clear_refs").write_text("5")
            action()
            return resident("VmHWM") - self._start
        samples, done = [0], threading.Event()

        def watch() -> None:
            while not done.wait(1e-3):
                samples.append(self.used())

        watcher = threading.Thread(target=watch)
        watcher.start()
        try:
            action()
        finally:
            done.set()
            watcher.join()
        return max(*samples, self.used())

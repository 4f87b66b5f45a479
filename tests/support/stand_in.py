"""Runs a test against the stand-in for NVIDIA's driver, in tests/cuda/stand_in.

A process opens one driver for good, so each such test has a process of its own.
"""

import ctypes
import functools
import inspect
import os
import pickle
import runpy
import subprocess
import sys
from ctypes import byref, c_int, c_size_t, c_void_p
from pathlib import Path

import ingot

FOLDER = Path(ingot._native.__file__).parents[2] / "lib" / "stand_in"


def environment(**machine):
    """For a program that is to find the stand-in. machine.cpp lists the settings."""
    return os.environ | {
        "LD_LIBRARY_PATH": os.pathsep.join(filter(None, [str(FOLDER), os.environ.get("LD_LIBRARY_PATH")])),
        "STAND_IN_CUDA": ",".join(f"{name}={value}" for name, value in machine.items()),
    }


def on_stand_in(**machine):
    """The test's first parameter is a `Driver`. It fails if anything breaks the driver's rules."""

    def decorate(test):
        @functools.wraps(test)
        def in_own_process(nvrtc, **arguments):
            done = subprocess.run(
                [sys.executable, __file__, inspect.getfile(test), test.__name__],
                input=pickle.dumps(arguments),
                env=environment(**machine) | {"PYTHONPATH": os.pathsep.join(sys.path)},
                capture_output=True,
            )
            assert done.returncode == 0, done.stderr.decode()

        driver, *others = inspect.signature(test).parameters.values()
        in_own_process.__signature__ = inspect.Signature([driver.replace(name="nvrtc"), *others])
        return in_own_process

    return decorate


class Driver:
    """What a program does with CUDA itself, and the stand-in's own controls."""

    def __init__(self):
        self._library = ctypes.CDLL("libcuda.so.1")
        self._library.stand_in_take_breaches.restype = ctypes.c_char_p
        self._library.stand_in_take_launched.restype = ctypes.c_bool

    def call(self, function, *arguments):
        """Numbers are passed in 64 bits."""
        wide = [c_size_t(value) if isinstance(value, int) else value for value in arguments]
        status = getattr(self._library, function)(*wide)
        assert status == 0, f"{function} gave {status}"

    def make(self, function, *arguments):
        """The handle that a function gives through its first parameter."""
        handle = c_void_p()
        self.call(function, byref(handle), *arguments)
        return handle.value

    def use_primary_context(self, gpu=0):
        context = self.make("cuDevicePrimaryCtxRetain", gpu)
        self.call("cuCtxPushCurrent_v2", context)
        return context

    def current_context(self):
        return self.make("cuCtxGetCurrent")

    def stream(self):
        return self.make("cuStreamCreate", 0)

    def allocate(self, size):
        return self.make("cuMemAlloc_v2", size)

    def count(self, name):
        return self._library.stand_in_count(name.encode())

    def fail_next(self, function, status):
        self._library.stand_in_fail_next(function.encode(), c_int(status))

    def hold(self, stream):
        self.call("stand_in_hold", stream)

    def take_launched(self, address):
        return self._library.stand_in_take_launched(c_void_p(address))

    def take_breaches(self):
        return self._library.stand_in_take_breaches().decode().splitlines()


class GpuArray:
    """Some other library's tensor: a NumPy array's DLPack capsule, with a device address put into it."""

    _DEVICE_TYPE_AT, _CUDA = 8, 2

    def __init__(self, driver, like):
        self.host, self.address = like.copy(), driver.allocate(like.nbytes)

    def __dlpack_device__(self):
        return self._CUDA, 0

    def __dlpack__(self, stream=None):
        capsule = self.host.__dlpack__()
        tensor = _pointer_in(capsule)
        c_void_p.from_address(tensor).value = self.address
        c_int.from_address(tensor + self._DEVICE_TYPE_AT).value = self._CUDA
        return capsule


def _pointer_in(capsule):
    get = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    return get(capsule, b"dltensor")


def address_of(tensor, stream):
    """Of an output, as a consumer on that stream gets it."""
    capsule = tensor.__dlpack__(stream=stream)
    return c_void_p.from_address(_pointer_in(capsule)).value


if __name__ == "__main__":
    file, name = sys.argv[1:]
    own_driver = Driver()
    runpy.run_path(file)[name].__wrapped__(own_driver, **pickle.load(sys.stdin.buffer))
    assert (breaches := own_driver.take_breaches()) == [], breaches

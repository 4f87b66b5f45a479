"""Which generation of TensorRT this process gets. Programs tell by the version, or by `hasattr`."""

import os
from collections.abc import Callable
from typing import TypeVar

from ingot.error import Error

VARIABLE = "INGOT_TENSORRT_MAJOR"
_VERSIONS = {"7": "7.2.3.0", "8": "8.6.1", "10": "10.16.0", "11": "11.1.0"}

_chosen = os.environ.get(VARIABLE) or "10"
if _chosen not in _VERSIONS:
    raise Error(f"{VARIABLE} is '{_chosen}', but must be 7, 8, 10 or 11")

MAJOR = int(_chosen)
VERSION = _VERSIONS[_chosen]
_major, _minor, _patch = map(int, VERSION.split(".")[:3])
# As NV_TENSORRT_VERSION.
NUMBER = _major * (10000 if MAJOR >= 10 else 1000) + _minor * 100 + _patch

_Class = TypeVar("_Class", bound=type)


def removed_in(major: int, *names: str) -> Callable[[_Class], _Class]:
    """Takes these members from a class in that generation and the later ones."""

    def remove(cls: _Class) -> _Class:
        for name in names if major <= MAJOR else ():
            delattr(cls, name)
        return cls

    return remove

"""Where Ingot's native parts and Triton's server are."""

from __future__ import annotations

import importlib.util
import shutil
import sys
from pathlib import Path

from ingot import _native
from ingot.error import Error

_PACKAGE = Path(_native.__file__).parent
_IN_PYTRITON = "tritonserver/bin"


def _native_file(name: str, folder_in_build: str) -> Path:
    for path in _PACKAGE / name, _PACKAGE.parents[1] / folder_in_build / name:
        if path.exists():
            return path
    raise Error(f"this Ingot was built without {name}; see docs/guides/triton.md", "unsupported")


def command_path() -> Path:
    return _native_file("ingot", "bin")


def backend_folder() -> Path:
    """For tritonserver's `--backend-directory`."""
    return _native_file("triton-backends", "lib")


def find_server(named: str | None = None) -> Path:
    if named is not None:
        if found := shutil.which(named):
            return Path(found)
        raise Error(f"{named} is not a program", "io")
    pytriton = importlib.util.find_spec("pytriton")
    folders = [
        Path("/opt/tritonserver/bin"),
        *(
            Path(package, _IN_PYTRITON)
            for package in (pytriton and pytriton.submodule_search_locations) or ()
        ),
        *Path(sys.prefix).glob(f"triton/lib/*/site-packages/pytriton/{_IN_PYTRITON}"),
    ]
    for folder in None, *folders:
        if found := shutil.which("tritonserver", path=folder):
            return Path(found)
    raise Error(
        "there is no tritonserver. Name one with --triton, or get NVIDIA's with\n"
        f"  {sys.executable} -m pip install --no-deps nvidia-pytriton\n"
        "The server needs none of that package's dependencies, which include an old NumPy",
        "io",
    )

"""Weights in NumPy's files, and in safetensors."""

from __future__ import annotations

import io
import zipfile
import zlib
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np

from ingot.error import Error

_SAFETENSORS_HEADER_AT = 8
_SAFETENSORS_TYPES = {
    "BF16": ml_dtypes.bfloat16,
    "F8_E4M3": ml_dtypes.float8_e4m3fn,
    "F8_E5M2": ml_dtypes.float8_e5m2,
    "BOOL": np.bool_,
}


def _safetensors_in(data: bytes, name: str) -> dict[str, Any]:
    try:
        import safetensors
    except ImportError:
        raise Error(
            f"{name} is a safetensors file; `pip install safetensors` to read it", "unsupported"
        ) from None
    try:
        tensors = safetensors.deserialize(data)
    except safetensors.SafetensorError as error:
        raise Error(f"{name} is not a whole safetensors file: {error}") from error

    def array_of(tensor: dict[str, Any]) -> Any:
        kind = tensor["dtype"]  # Such as F32 or U8.
        dtype = _SAFETENSORS_TYPES.get(kind) or f"<{kind[0].lower()}{int(kind[1:]) // 8}"
        return np.frombuffer(tensor["data"], dtype).reshape(tensor["shape"])

    return {key: array_of(tensor) for key, tensor in tensors}


def arrays_in(source: str | bytes) -> dict[str, Any] | None:
    """Those of a .npz or a .safetensors, given as a path or as bytes. None for any other file."""
    name = f"'{source}'" if isinstance(source, str) else "the buffer"
    try:
        if isinstance(source, str) and not Path(source).is_file():
            return None
        with Path(source).open("rb") if isinstance(source, str) else io.BytesIO(source) as file:
            start = file.read(_SAFETENSORS_HEADER_AT + 2)
            if start.endswith(b'\0\0{"'):
                return _safetensors_in(start + file.read(), name)
            if start.startswith(b"\x93NUMPY"):
                raise Error(f"{name} does not say which weight it is; save it under its name in a .npz")
            if not start.startswith(b"PK"):
                return None
            file.seek(0)
            return dict(np.load(file, allow_pickle=False))
    except OSError as error:
        raise Error(f"cannot read {name}: {error}", "io") from error
    except (ValueError, EOFError, NotImplementedError, zipfile.BadZipFile, zlib.error) as error:
        raise Error(f"{name} is not a whole .npz of numbers: {error}") from error

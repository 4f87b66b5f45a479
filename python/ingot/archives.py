"""Weights in NumPy's files, and in safetensors."""

from __future__ import annotations

import io
from pathlib import Path, PurePosixPath
from typing import Any, BinaryIO

import ml_dtypes
import numpy as np

from ingot.error import Error

_SAFETENSORS_HEADER_AT = 8
_SAFETENSORS_TYPES = {
    "BOOL": np.bool_,
    "BF16": ml_dtypes.bfloat16,
    "F8_E4M3": ml_dtypes.float8_e4m3fn,
    "F8_E5M2": ml_dtypes.float8_e5m2,
    "F8_E8M0": ml_dtypes.float8_e8m0fnu,
    **{f"F{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"I{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"U{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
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

    def array_of(key: str, tensor: dict[str, Any]) -> Any:
        if (dtype := _SAFETENSORS_TYPES.get(tensor["dtype"])) is None:
            raise Error(f"'{key}' in {name} has the type {tensor['dtype']}, which Ingot lacks", "bad_type")
        return np.frombuffer(tensor["data"], dtype).reshape(tensor["shape"])

    return {key: array_of(key, tensor) for key, tensor in tensors}


def _holds_data(member: str) -> bool:
    """An archive that was zipped by hand also has folders, and the hidden files of macOS."""
    return not member.endswith("/") and not PurePosixPath(member).name.startswith(("._", ".DS_Store"))


def _npz_in(file: BinaryIO, name: str) -> dict[str, Any]:
    try:
        archive = np.load(file, allow_pickle=False)
        is_checkpoint = any(member.endswith("/data.pkl") for member in archive)
        arrays = {} if is_checkpoint else {key: archive[key] for key in archive if _holds_data(key)}
    except Exception as error:  # Those of zipfile, of each decompressor, and of the header's parser.
        raise Error(f"{name} is not a whole .npz of numbers: {error}") from error
    if is_checkpoint:
        raise Error(f"{name} is a PyTorch checkpoint; give the state dict that torch.load reads from it")
    return arrays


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
            return _npz_in(file, name)
    except OSError as error:
        raise Error(f"cannot read {name}: {error}", "io") from error

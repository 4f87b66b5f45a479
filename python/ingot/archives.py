"""Weights in NumPy's files."""

from __future__ import annotations

import io
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from ingot.error import Error


def arrays_in(source: str | bytes) -> dict[str, Any] | None:
    """Those of a .npz, given as a path or as bytes. None for what is no NumPy file."""
    name = f"'{source}'" if isinstance(source, str) else "the buffer"
    try:
        if isinstance(source, str) and not Path(source).is_file():
            return None
        with Path(source).open("rb") if isinstance(source, str) else io.BytesIO(source) as file:
            start = file.read(6)
            if start == b"\x93NUMPY":
                raise Error(f"{name} does not say which weight it is; save it under its name in a .npz")
            if not start.startswith(b"PK"):
                return None
            file.seek(0)
            return dict(np.load(file, allow_pickle=False))
    except OSError as error:
        raise Error(f"cannot read {name}: {error}", "io") from error
    except (ValueError, EOFError, NotImplementedError, zipfile.BadZipFile, zlib.error) as error:
        raise Error(f"{name} is not a whole .npz of numbers: {error}") from error

from enum import Enum

import ml_dtypes
import numpy as np

# By the name of a DataType.
NUMPY_TYPES: dict[str, type] = {
    "FLOAT": np.float32,
    "HALF": np.float16,
    "INT8": np.int8,
    "INT32": np.int32,
    "BOOL": np.bool_,
    "UINT8": np.uint8,
    "FP8": ml_dtypes.float8_e4m3fn,
    "BF16": ml_dtypes.bfloat16,
    "INT64": np.int64,
    "INT4": ml_dtypes.int4,
    "FP4": ml_dtypes.float4_e2m1fn,
    "E8M0": ml_dtypes.float8_e8m0fnu,
}


class Named(Enum):
    """Like TensorRT's: it converts to a number, but equals none and is never false."""

    def __int__(self) -> int:
        return int(self.value)

    def __index__(self) -> int:
        return int(self.value)

    def __rlshift__(self, number: int) -> int:
        return number << int(self.value)


class Sized(Named):
    @property
    def itemsize(self) -> float:
        return 0.5 if self.name in ("INT4", "FP4") else np.dtype(NUMPY_TYPES[self.name]).itemsize

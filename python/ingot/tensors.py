"""Arrays and device tensors on their way to and from a run."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np

from ingot import _native
from ingot.dtypes import DTYPES, NUMBERS
from ingot.error import Error

# A tensor as the native module takes it.
Item = tuple[str, object, int | None]

_DLPACK_CUDA = 2
# CUDA takes both 0 and 1 for its legacy default stream. DLPack takes only 1, and -1 for "do not wait".
DEFAULT_STREAM = 1


def stream_handle(stream: Any) -> int:
    """The CUstream behind a number, or behind a stream of PyTorch, CuPy or cuda.core."""
    if stream is None or isinstance(stream, int):
        return stream or DEFAULT_STREAM
    if hasattr(stream, "__cuda_stream__"):
        return stream_handle(int(stream.__cuda_stream__()[1]))
    for attribute in ("cuda_stream", "ptr"):
        if hasattr(stream, attribute):
            return stream_handle(int(getattr(stream, attribute)))
    raise Error(f"{stream!r} is not a CUDA stream; give a stream or its handle")


def is_on_gpu(value: Any) -> bool:
    if isinstance(value, np.ndarray) or not hasattr(value, "__dlpack_device__"):
        return False
    return bool(value.__dlpack_device__()[0] == _DLPACK_CUDA)


def torch_items(tensors: object, stream: int) -> list[Item] | None:
    """If it is a dict of PyTorch's GPU tensors, and `stream` is PyTorch's current one.

    Their `__dlpack__` takes longer than a small model's run, to order streams that here are the same.
    """
    torch = sys.modules.get("torch")
    if torch is None or type(tensors) is not dict:
        return None
    items: list[Item] = []
    for name, value in tensors.items():
        if not (type(name) is str and type(value) is torch.Tensor and value.is_cuda):
            return None
        if not items and (torch._C._cuda_getCurrentRawStream(value.get_device()) or DEFAULT_STREAM) != stream:
            return None
        if value.requires_grad or value.layout is not torch.strided or value.is_neg():
            return None
        items.append((name, torch._C._to_dlpack(value), None))
    return items


def _as_array(value: Any) -> np.ndarray[Any, Any]:
    if hasattr(value, "__dlpack__") and not hasattr(value, "__array__"):
        return np.from_dlpack(value)
    return np.asarray(value)


def input_item(name: str, value: Any, dtype: np.dtype[Any] | None, stream: int = DEFAULT_STREAM) -> Item:
    """Python's numbers and lists take `dtype`, the model's type. Arrays keep their own."""
    if type(value) is np.ndarray and value.flags.c_contiguous and (number := NUMBERS.get(value.dtype)):
        return name, value, number
    try:
        if is_on_gpu(value):
            return name, value.__dlpack__(stream=stream), None
        array = _as_array(value)
    except (TypeError, ValueError, RuntimeError, BufferError) as error:
        raise Error(f"input '{name}' cannot be used as a tensor: {error}", "bad_type") from error
    has_own_type = any(hasattr(value, mark) for mark in ("dtype", "__dlpack__", "__array_interface__"))
    if dtype is not None and not has_own_type and np.can_cast(array.dtype, dtype, "same_kind"):
        given, array = array, array.astype(dtype)
        if dtype.kind in "iu" and not np.array_equal(given, array):
            raise Error(f"input '{name}' holds a number that does not fit in {dtype}", "bad_type")
    if not array.dtype.isnative:
        array = array.astype(array.dtype.newbyteorder())
    if array.dtype not in NUMBERS:
        raise Error(f"input '{name}' holds {array.dtype}; give an array of numbers or bools", "bad_type")
    return name, np.require(array, requirements="C"), NUMBERS[array.dtype]


def torch_to_numpy(tensor: Any) -> np.ndarray[Any, Any]:
    """On the host, without a copy if it is there."""
    torch, tensor = sys.modules["torch"], tensor.detach().cpu()
    is_brain_float = tensor.dtype == torch.bfloat16
    array: np.ndarray[Any, Any] = (tensor.view(torch.int16) if is_brain_float else tensor).numpy()
    return array.view(ml_dtypes.bfloat16) if is_brain_float else array


def host_item(name: str, value: Any, dtype: np.dtype[Any] | None) -> Item:
    """For the compiler, which reads on the host. It takes PyTorch's tensors wherever they are."""
    if "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor):
        value = torch_to_numpy(value)
    if is_on_gpu(value):
        raise Error(f"'{name}' is on a GPU; copy it to the host")
    return input_item(name, value, dtype)


def output_item(name: str, value: Any, stream: int = DEFAULT_STREAM) -> Item:
    if is_on_gpu(value):
        return name, value.__dlpack__(stream=stream), None
    is_writable = isinstance(value, np.ndarray) and value.flags.c_contiguous and value.flags.writeable
    if is_writable and value.dtype in NUMBERS:
        return name, value, NUMBERS[value.dtype]
    raise Error(f"out['{name}'] must be a device tensor, or a writable, C-contiguous NumPy array of numbers")


class DeviceTensor:
    """An output on the GPU. `torch.from_dlpack` and its kin take it without a copy."""

    def __init__(
        self,
        tensor: _native.Tensor,
        ordinal: int,
        stream: int,
        hand_over: Callable[[_native.Tensor, int], None],
    ) -> None:
        self._tensor = tensor
        self._ordinal = ordinal
        self._hand_over = hand_over
        self._stream = stream

    @property
    def dtype(self) -> np.dtype[Any]:
        return DTYPES[self._tensor.dtype()]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._tensor.shape())

    def __dlpack_device__(self) -> tuple[int, int]:
        return _DLPACK_CUDA, self._ordinal

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        if copy or dl_device not in (None, self.__dlpack_device__()):
            raise BufferError("an Ingot tensor is only shared, on its own device; copy it afterwards")
        if stream != -1 and stream_handle(stream) != self._stream:
            self._hand_over(self._tensor, self._stream)
        return self._tensor.capsule(self._ordinal)

    def __repr__(self) -> str:
        return f"DeviceTensor({self.dtype}{list(self.shape)}, cuda:{self._ordinal})"

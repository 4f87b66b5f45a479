"""Dimensions, weights and bytes."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeVar, overload

import numpy as np
from numpy.typing import NDArray

from ingot.tensorrt.enum_bases import NUMPY_TYPES, Named
from ingot.tensorrt.enums import DataType

_Self = TypeVar("_Self")
_DATA_TYPES = {np.dtype(kind): DataType[name] for name, kind in NUMPY_TYPES.items()}

Sizes = Sequence[int]


class Managed:
    """Old programs use every object in a `with`.

    Each class lists its `__slots__`, so that assigning a setting that it lacks is an AttributeError.
    """

    __slots__ = ()

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass


class Flags:
    """For a class whose `flags` have a bit for each member of an enum."""

    __slots__ = ()
    flags: int

    def set_flag(self, flag: Named) -> bool:
        self.flags |= 1 << flag  # type: ignore[misc]
        return True

    def clear_flag(self, flag: Named) -> bool:
        self.flags &= ~(1 << flag)  # type: ignore[misc]
        return True

    def get_flag(self, flag: Named) -> bool:
        return bool(self.flags & 1 << flag)


class Dims(Sequence[int]):
    __slots__ = ("_sizes",)
    MAX_DIMS = 8

    def __init__(self, shape: Iterable[int] = ()) -> None:
        self._sizes = [operator.index(size) for size in shape]

    @overload
    def __getitem__(self, index: int) -> int: ...
    @overload
    def __getitem__(self, index: slice) -> tuple[int, ...]: ...
    def __getitem__(self, index: int | slice) -> int | tuple[int, ...]:
        return tuple(self._sizes)[index]

    def __setitem__(self, index: Any, value: Any) -> None:
        self._sizes[index] = value

    def __iter__(self) -> Iterator[int]:
        return iter(self._sizes)

    def __len__(self) -> int:
        return len(self._sizes)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and self._sizes == list(other)

    def __repr__(self) -> str:
        return repr(tuple(self._sizes))


class _DimsOfRank(Dims):
    """It takes its sizes one by one, or as a sequence."""

    __slots__ = ()
    _rank = 0

    def __init__(self, *sizes: Any) -> None:
        super().__init__(sizes[0] if len(sizes) == 1 else sizes or [0] * self._rank)
        if len(self) != self._rank:
            raise ValueError(f"{type(self).__name__} takes {self._rank} sizes")


class Dims2(_DimsOfRank):
    __slots__ = ()
    _rank = 2


class Dims3(_DimsOfRank):
    __slots__ = ()
    _rank = 3


class Dims4(_DimsOfRank):
    __slots__ = ()
    _rank = 4


class DimsHW(Dims2):
    __slots__ = ()

    @property
    def h(self) -> int:
        return self[0]

    @h.setter
    def h(self, height: int) -> None:
        self[0] = height

    @property
    def w(self) -> int:
        return self[1]

    @w.setter
    def w(self, width: int) -> None:
        self[1] = width


class Permutation(Dims):
    __slots__ = ()


class Weights:
    """An array, which it keeps alive; or a type, an address and a count; or nothing."""

    def __init__(
        self, a: Any = DataType.FLOAT, ptr: int = 0, count: int = 0, *, type: DataType | None = None
    ) -> None:
        self._array: NDArray[Any] | None = None
        if isinstance(a, DataType):
            self.dtype, self._address, self.size = type or a, ptr, count
            return
        self._array = np.ascontiguousarray(a)
        if self._array.dtype not in _DATA_TYPES:
            raise TypeError(f"weights cannot be {self._array.dtype}; convert them, as to float32")
        self.dtype, self._address, self.size = (
            _DATA_TYPES[self._array.dtype],
            self._array.ctypes.data,
            self._array.size,
        )

    @property
    def nbytes(self) -> int:
        return math.ceil(self.size * self.dtype.itemsize)

    def numpy(self) -> NDArray[Any]:
        return np.empty(0, nptype(self.dtype)) if self._array is None else self._array.reshape(-1)

    def __len__(self) -> int:
        return self.size

    def _parts(self) -> tuple[int, int, int]:
        return int(self.dtype), self._address, self.size


WeightsLike = Weights | NDArray[Any] | None


def as_weights(given: WeightsLike) -> Weights:
    return given if isinstance(given, Weights) else Weights() if given is None else Weights(given)


class IHostMemory(bytes, Managed):
    dtype = DataType.INT8

    @property
    def nbytes(self) -> int:
        return len(self)


def as_buffer(data: Any) -> NDArray[np.uint8]:
    return np.frombuffer(data, np.uint8)


def nptype(trt_type: DataType) -> type:
    return NUMPY_TYPES[trt_type.name]


def volume(iterable: Iterable[int]) -> int:
    return math.prod(iterable)

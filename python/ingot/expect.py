"""Checks of what a caller passes, so that an argument of the wrong type is an `Error` that names it."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from numbers import Integral, Real
from typing import Any, NoReturn, TypeVar

from ingot.error import Error

T = TypeVar("T")


def _refuse(name: str, value: object, wanted: str) -> NoReturn:
    shown = repr(value)
    raise Error(f"{name} is {shown if len(shown) <= 60 else f'a {type(value).__name__}'}; give {wanted}")


def instance(name: str, value: object, kind: type[T]) -> T:
    return value if isinstance(value, kind) else _refuse(name, value, f"an instance of {kind.__name__}")


def text(name: str, value: object) -> str:
    return value if isinstance(value, str) else _refuse(name, value, "text")


def path(name: str, value: object) -> str:
    if not isinstance(value, str | os.PathLike):
        raise Error(f"{name} is {value!r}, which is not a path")
    return os.fsdecode(value)


def integer(name: str, value: object, bits: int = 32) -> int:
    if not isinstance(value, Integral) or abs(int(value)) >= 1 << (bits - 1):
        _refuse(name, value, f"an integer of at most {bits} bits")
    return int(value)


def number(name: str, value: object) -> float:
    return float(value) if isinstance(value, Real) else _refuse(name, value, "a number")


def function(name: str, value: object) -> Callable[..., Any]:
    return value if callable(value) else _refuse(name, value, "a function or a class")


def items(name: str, value: object) -> list[Any]:
    if isinstance(value, str | bytes) or not isinstance(value, Iterable):
        _refuse(name, value, "a list")
    return list(value)


def sizes(name: str, value: object) -> list[int]:
    return [integer(f"a size in {name}", size, bits=64) for size in items(name, value)]


def texts(name: str, value: object) -> list[str]:
    return [text(f"a name in {name}", item) for item in items(name, value)]


def by_name(name: str, value: object) -> Mapping[str, Any]:
    if not isinstance(value, Mapping) or not all(isinstance(key, str) for key in value):
        _refuse(name, value, "a dict by name")
    return value

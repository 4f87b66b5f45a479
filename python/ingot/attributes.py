"""A node's attributes, on their way to and from the native module."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from ingot import _native
from ingot.dtypes import DTYPES
from ingot.error import Error
from ingot.tensors import input_item


def _to_native(name: str, value: Any) -> Any:
    if isinstance(value, _native.NestedGraph):
        return value
    if isinstance(value, np.ndarray):
        return [], [], [], [input_item(name, value, None)], False
    is_list = isinstance(value, Sequence) and not isinstance(value, str | bytes)
    items = list(value) if is_list else [value]
    if all(isinstance(item, Integral) for item in items):
        return [int(item) for item in items], [], [], [], is_list
    if all(isinstance(item, Real) for item in items):
        return [], [float(item) for item in items], [], [], is_list
    if all(isinstance(item, str | bytes) for item in items):
        texts = [item.encode(errors="surrogateescape") if isinstance(item, str) else item for item in items]
        return [], [], texts, [], is_list
    raise Error(f"the attribute '{name}' is {value!r}; give numbers, text or an array")


def to_native(attributes: Mapping[str, Any]) -> dict[str, Any]:
    return {name: _to_native(name, value) for name, value in attributes.items()}


def from_native(attributes: Mapping[str, Any]) -> dict[str, Any]:
    values = {}
    for name, (integers, reals, texts, tensors, is_list) in attributes.items():
        items = [*integers, *reals, *(text.decode(errors="surrogateescape") for text in texts)]
        items += [np.ndarray(shape, DTYPES[number], data).copy() for data, number, shape in tensors]
        values[name] = items[0] if len(items) == 1 and not is_list else items
    return values

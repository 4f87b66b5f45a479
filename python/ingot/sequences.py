"""Lists and None, for ONNX's sequences and optionals. The native module sees one tensor for each element."""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from typing import Any

from ingot import expect
from ingot.info import TensorInfo


def flatten(inputs: Mapping[str, Any], declared: tuple[TensorInfo, ...]) -> dict[str, Any]:
    tensors = dict(inputs)
    for info in declared:
        if info.is_optional and tensors.get(info.name) is None:
            tensors.pop(info.name, None)
        elif info.is_sequence and info.name in tensors:
            elements = expect.items(f"the sequence '{info.name}'", tensors.pop(info.name))
            tensors |= {f"{info.name}[{i}]": element for i, element in enumerate(elements)}
    return tensors


def gather(tensors: Mapping[str, Any], info: TensorInfo) -> Any:
    """An output that is not a plain tensor."""
    names = (f"{info.name}[{i}]" for i in itertools.count())
    elements = [tensors[name] for name in itertools.takewhile(tensors.__contains__, names)]
    return elements if elements or (info.is_sequence and not info.is_optional) else None

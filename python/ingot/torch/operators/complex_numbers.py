"""Fourier transforms, and what models do with complex numbers. Each of those is a pair along a last axis."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import torch
from torch.fx import Node

from ingot.torch.operators.table import COMPLEX_OPERATORS, axis_of, require, translates
from ingot.torch.translation import Translation, is_tensor

translates_complex = functools.partial(translates, table=COMPLEX_OPERATORS)


def _real_type(t: Translation) -> torch.dtype:
    return t.result.dtype.to_real()


def _pairs(t: Translation, x: Any) -> str:
    require(is_tensor(x) or isinstance(x, int | float | complex), "a number is known only in a run")
    if not is_tensor(x):
        return t.get([x.real, x.imag], _real_type(t))
    if x.meta["val"].is_complex():
        return t.get(x, _real_type(t))
    return t.Pad(t.Unsqueeze(t.get(x, _real_type(t)), t.sizes([-1])), t.sizes([0, 1]), "", t.sizes([-1]))


def _parts(t: Translation, x: Any) -> list[str]:
    return t.add_with_results(2, "Split", _pairs(t, x), axis=-1, num_outputs=2)


@translates_complex("view_as_real", "view_as_complex")
def reinterpret(t: Translation, x: Node) -> str:
    return t.Identity(t.get(x))


@translates_complex("clone", "alias", "detach", "_to_copy", "expand")
def convert(t: Translation, x: Node, *_: Any) -> str:
    require(t.result.is_complex(), "it drops an imaginary part")
    return t.Expand(_pairs(t, x), t.sizes([*t.result.shape, 2]))


@translates_complex("view", "_unsafe_view", "unsqueeze", "squeeze.dim", "squeeze.dims")
def reshape(t: Translation, x: Node, *_: Any) -> str:
    return t.reshape(t.get(x), [*t.result.shape, 2])


@translates_complex("permute")
def permute(t: Translation, x: Node, axes: list[int]) -> str:
    return t.Transpose(t.get(x), perm=[*(axis_of(x, axis) for axis in axes), len(axes)])


@translates_complex("slice.Tensor")
def slice_(t: Translation, x: Node, axis: int, start: Any, end: Any, step: Any) -> str:
    bounds = 0 if start is None else start, 2**63 - 1 if end is None else end
    return t.Slice(t.get(x), *(t.sizes([number]) for number in (*bounds, axis_of(x, axis), step)))


@translates_complex("cat")
def concatenate(t: Translation, tensors: list[Node], axis: int) -> str:
    return t.Concat(*(_pairs(t, x) for x in tensors), axis=axis % t.result.dim())


@translates_complex("add.Tensor")
def add(t: Translation, a: Any, b: Any, alpha: Any) -> str:
    require(alpha == 1, "it scales a complex number")
    return t.Add(_pairs(t, a), _pairs(t, b))


@translates_complex("mul.Tensor", "mul.Scalar")
def multiply(t: Translation, one: Any, other: Any) -> str:
    (a, b), (c, d) = _parts(t, one), _parts(t, other)
    return t.Concat(t.Sub(t.Mul(a, c), t.Mul(b, d)), t.Add(t.Mul(a, d), t.Mul(b, c)), axis=-1)


@translates_complex("abs")
def magnitude(t: Translation, x: Node) -> str:
    # In 64 bits, where the squares of 32-bit numbers neither overflow nor vanish.
    wide = t.ReduceL2(t.get(x, torch.float64), t.sizes([-1]), keepdims=0)
    return t.cast(wide, torch.float64, t.result.dtype)


@translates_complex("polar")
def from_polar(t: Translation, length: Node, angle: Node) -> str:
    parts = (t.Mul(t.get(length), t.add(name, t.get(angle))) for name in ("Cos", "Sin"))
    return t.Concat(*(t.Unsqueeze(part, t.sizes([-1])) for part in parts), axis=-1)


def _transform(t: Translation, value: str, axis: int, length: Any, scaling: int, **attributes: int) -> str:
    """PyTorch divides by the length to the power `scaling` / 2. ONNX divides an inverse by the length."""
    result = t.DFT(value, t.get(length), t.get(axis), **attributes)
    power = attributes.get("inverse", 0) - scaling / 2
    dtype = _real_type(t)
    return result if power == 0 else t.Mul(result, t.Pow(t.get(length, dtype), t.get(power, dtype)))


def _along(t: Translation, value: str, x: Node, axes: Sequence[int], scaling: int, is_forward: bool) -> str:
    for axis in axes:
        value = _transform(t, value, axis, x.meta["val"].shape[axis], scaling, inverse=int(not is_forward))
    return value


@translates_complex("_fft_c2c")
def transform(t: Translation, x: Node, axes: list[int], scaling: int, is_forward: bool) -> str:
    return t.Identity(_along(t, t.get(x), x, axes, scaling, is_forward))


@translates_complex("_fft_r2c")
def transform_real(t: Translation, x: Node, axes: list[int], scaling: int, is_onesided: bool) -> str:
    signal, length = t.Unsqueeze(t.get(x), t.sizes([-1])), x.meta["val"].shape[axes[-1]]
    half = _transform(t, signal, axes[-1], length, scaling, onesided=int(is_onesided))
    return _along(t, half, x, axes[:-1], scaling, True)


@translates_complex("_fft_c2r")
def transform_to_real(t: Translation, x: Node, axes: list[int], scaling: int, length: Any) -> str:
    half = _along(t, t.get(x), x, axes[:-1], scaling, False)
    return t.Squeeze(_transform(t, half, axes[-1], length, scaling, inverse=1, onesided=1), t.sizes([-1]))

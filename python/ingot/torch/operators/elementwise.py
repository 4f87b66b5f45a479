"""Element by element."""

from __future__ import annotations

import functools
import math
from typing import Any

import ml_dtypes
import numpy as np
import torch
from torch.fx import Node

from ingot.torch.operators.table import (
    real,
    require,
    scaled_by,
    translates,
)
from ingot.torch.translation import Translation, is_tensor


def _direct(name: str, t: Translation, *operands: Any) -> str:
    require(t.result.dtype != torch.bool, "it does arithmetic on bools")
    return t.add(name, *map(t.operand, operands))


def _logical(name: str, t: Translation, *operands: Any) -> str:
    return t.add(name if t.result.dtype == torch.bool else "Bitwise" + name, *map(t.operand, operands))


def _compare(name: str, t: Translation, a: Node, b: Any) -> str:
    other = b.meta["val"] if is_tensor(b) else 0 if isinstance(b, Node) else b
    dtype = torch.result_type(a.meta["val"], other)
    if dtype in (torch.float16, torch.bfloat16) and isinstance(b, float):
        # PyTorch rounds the number to the tensor's type first.
        b = float(np.array(b).astype(np.float16 if dtype == torch.float16 else ml_dtypes.bfloat16))
    dtype = torch.uint8 if dtype == torch.bool else dtype
    return t.add(name, t.get(a, dtype), t.get(b, dtype))


_SAME_NAME = "abs acos asin atan ceil cos cosh erf exp floor log neg reciprocal relu round sigmoid sin sinh"
for _name in [*_SAME_NAME.split(), "sqrt", "tan", "tanh", "acosh", "asinh", "atanh"]:
    translates(_name)(functools.partial(_direct, _name.capitalize()))
for _name, _aten in {
    "Mul": ("mul.Tensor", "mul.Scalar"),
    "Div": ("div.Tensor", "div.Scalar"),
    "Pow": ("pow.Tensor_Tensor", "pow.Tensor_Scalar", "pow.Scalar"),
    "Max": ("maximum",),
    "Min": ("minimum",),
    "HardSwish": ("hardswish",),
    "Clip": ("clamp", "hardtanh"),
    "MatMul": ("mm", "bmm"),
}.items():
    translates(*_aten)(functools.partial(_direct, _name))
for _name, _aten in {
    "Not": ("logical_not", "bitwise_not"),
    "And": ("logical_and", "bitwise_and.Tensor", "bitwise_and.Scalar"),
    "Or": ("logical_or", "bitwise_or.Tensor", "bitwise_or.Scalar"),
    "Xor": ("logical_xor", "bitwise_xor.Tensor", "bitwise_xor.Scalar"),
}.items():
    translates(*_aten)(functools.partial(_logical, _name))
for _name, _stem in {
    "Equal": "eq",
    "Less": "lt",
    "LessOrEqual": "le",
    "Greater": "gt",
    "GreaterOrEqual": "ge",
}.items():
    translates(f"{_stem}.Tensor", f"{_stem}.Scalar")(functools.partial(_compare, _name))


@translates("ne.Tensor", "ne.Scalar")
def differ(t: Translation, a: Node, b: Any) -> str:
    return t.Not(_compare("Equal", t, a, b))


@translates("add.Tensor", "add.Scalar")
def add(t: Translation, a: Any, b: Any, alpha: Any) -> str:
    require(t.result.dtype != torch.bool, "it does arithmetic on bools")
    return t.Add(t.operand(a), scaled_by(t, b, alpha))


@translates("sub.Tensor", "sub.Scalar")
def subtract(t: Translation, a: Any, b: Any, alpha: Any) -> str:
    return t.Sub(t.operand(a), scaled_by(t, b, alpha))


@translates("remainder.Tensor", "remainder.Scalar")
def remainder(t: Translation, a: Node, b: Any) -> str:
    x, y = t.operand(a), t.operand(b)
    if not t.result.dtype.is_floating_point:
        return t.Mod(x, y)
    rest, zero = t.Mod(x, y, fmod=1), t.operand(0)
    has_other_sign = t.And(t.Not(t.Equal(rest, zero)), t.Xor(t.Less(rest, zero), t.Less(y, zero)))
    return t.Where(has_other_sign, t.Add(rest, y), rest)


@translates("fmod.Tensor", "fmod.Scalar")
def truncated_remainder(t: Translation, a: Node, b: Any) -> str:
    return t.Mod(t.operand(a), t.operand(b), fmod=1)


@translates("div.Tensor_mode", "div.Scalar_mode")
def divide(t: Translation, a: Node, b: Any, rounding: str | None) -> str:
    require(rounding is None or not t.result.dtype.is_floating_point, "it rounds a quotient of floats")
    x, y = t.operand(a), t.operand(b)
    return t.Div(t.Sub(x, t.Mod(x, y)) if rounding == "floor" else x, y)


@translates("rsqrt")
def reciprocal_root(t: Translation, x: Node) -> str:
    return t.Reciprocal(t.Sqrt(t.operand(x)))


@translates("silu")
def silu(t: Translation, x: Node) -> str:
    return t.Mul(t.get(x), t.Sigmoid(t.get(x)))


@translates("gelu")
def gelu(t: Translation, x: Node, approximate: str) -> str:
    return t.Gelu(t.get(x), approximate=approximate)


@translates("leaky_relu")
def leaky_relu(t: Translation, x: Node, slope: Any) -> str:
    return t.LeakyRelu(t.get(x), alpha=real(slope))


@translates("elu")
def elu(t: Translation, x: Node, alpha: Any, scale: Any, input_scale: Any) -> str:
    require(input_scale == 1, "it scales its input")
    return t.Selu(t.get(x), alpha=real(alpha), gamma=real(scale))


@translates("where.self")
def where(t: Translation, condition: Node, a: Node, b: Node) -> str:
    return t.Where(t.get(condition, torch.bool), t.operand(a), t.operand(b))


@translates("isnan")
def is_nan(t: Translation, x: Node) -> str:
    return t.IsNaN(t.get(x, torch.promote_types(x.meta["val"].dtype, torch.float32)))


@translates("isinf")
def is_infinite(t: Translation, x: Node) -> str:
    return t.IsInf(t.get(x, torch.promote_types(x.meta["val"].dtype, torch.float32)))


@translates("sign")
def sign(t: Translation, x: Node) -> str:
    """That of a NaN is 0."""
    value, zero = t.operand(x), t.operand(0)
    require(t.result.dtype.is_signed, "its numbers have no sign")
    return t.Where(t.Greater(value, zero), t.operand(1), t.Where(t.Less(value, zero), t.operand(-1), zero))


@translates("trunc")
def truncate(t: Translation, x: Node) -> str:
    value = t.operand(x)
    require(t.result.dtype.is_floating_point, "it rounds integers")
    return t.Where(t.Less(value, t.operand(0)), t.Ceil(value), t.Floor(value))


def _logarithm(base: float, t: Translation, x: Node) -> str:
    # In 64 bits, so that a power of the base gives a whole number.
    wide = t.Div(t.Log(t.get(x, torch.float64)), t.get(math.log(base), torch.float64))
    return t.cast(wide, torch.float64, t.result.dtype)


translates("log2")(functools.partial(_logarithm, 2))
translates("log10")(functools.partial(_logarithm, 10))


def _is_small(t: Translation, value: str) -> str:
    """Where adding 1 would lose its digits."""
    return t.Less(t.Abs(value), t.operand(0.5))


@translates("log1p")
def log_of_one_plus(t: Translation, x: Node) -> str:
    value, two = t.operand(x), t.operand(2)
    near_zero = t.Mul(two, t.Atanh(t.Div(value, t.Add(two, value))))
    return t.Where(_is_small(t, value), near_zero, t.Log(t.Add(t.operand(1), value)))


@translates("expm1")
def exp_less_one(t: Translation, x: Node) -> str:
    value, one, two = t.operand(x), t.operand(1), t.operand(2)
    half = t.Tanh(t.Div(value, two))
    return t.Where(_is_small(t, value), t.Div(t.Mul(two, half), t.Sub(one, half)), t.Sub(t.Exp(value), one))


@translates("atan2")
def angle(t: Translation, ordinate: Node, abscissa: Node) -> str:
    y, x, zero = t.operand(ordinate), t.operand(abscissa), t.operand(0)

    def is_negative(value: str) -> str:
        """Also for minus zero."""
        return t.Or(t.Less(value, zero), t.Less(t.Reciprocal(value), zero))

    # A quotient of two zeros or two infinities would be NaN.
    of_equals = t.Where(t.Equal(y, zero), zero, t.operand(1))
    slope = t.Where(t.Equal(t.Abs(y), t.Abs(x)), of_equals, t.Abs(t.Div(y, x)))
    upper = t.Where(is_negative(x), t.Sub(t.operand(math.pi), t.Atan(slope)), t.Atan(slope))
    return t.Where(is_negative(y), t.Neg(upper), upper)


@translates("clamp.Tensor")
def clamp_between(t: Translation, x: Node, low: Node | None, high: Node | None) -> str:
    raised = t.operand(x) if low is None else t.Max(t.operand(x), t.operand(low))
    return raised if high is None else t.Min(raised, t.operand(high))


@translates("native_dropout")
def dropout(t: Translation, x: Node, chance: float, is_training: bool | None) -> list[str]:
    require(chance == 0 or is_training is False, "it draws PyTorch's random numbers")
    return [t.Identity(t.get(x))]

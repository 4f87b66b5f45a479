"""The table of translations, and what they share.

Each takes the arguments of its schema, in order, and gives a name, or the names of its first few results.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch.fx import Node

from ingot.torch.translation import Translation, Unsupported, is_tensor

Rule = TypeVar("Rule", bound=Callable[..., Any])
OPERATORS: dict[Any, Callable[..., Any]] = {}


def translate(t: Translation, node: Node) -> Any:
    t.source = node
    if node.target is operator.getitem:
        return t.values[node.args[0]][node.args[1]]
    if node.target not in OPERATORS:
        raise Unsupported("it has no translation")
    arguments = [
        node.args[i] if i < len(node.args) else node.kwargs.get(argument.name, argument.default_value)
        for i, argument in enumerate(node.target._schema.arguments)
    ]
    results = OPERATORS[node.target](t, *arguments)
    if not is_tensor(node) and any(user.args[1] >= len(results) for user in node.users if user.users):
        raise Unsupported("one of its later results is used")
    return results


def translates(*names: str) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        for name in names:
            packet, _, overload = name.partition(".")
            OPERATORS[getattr(getattr(torch.ops.aten, packet), overload or "default")] = rule
        return rule

    return register


def require(condition: object, otherwise: str) -> None:
    if not condition:
        raise Unsupported(otherwise)


def rank_of(x: Node) -> int:
    return len(x.meta["val"].shape)


def axis_of(x: Node, axis: int) -> int:
    require(rank_of(x) > 0 and isinstance(axis, int), "it names an axis of a scalar, or a dynamic one")
    return axis % rank_of(x)


def real(number: Any) -> float:
    require(isinstance(number, int | float), "a number is known only in a run")
    return float(number)


def scaled_by(t: Translation, x: Any, factor: Any) -> str:
    return t.operand(x) if factor == 1 else t.Mul(t.operand(x), t.operand(factor))


def per_axis(numbers: list[int], axes: int) -> list[int]:
    return list(numbers) * axes if len(numbers) == 1 else list(numbers)

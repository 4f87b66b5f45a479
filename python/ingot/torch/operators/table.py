"""The table of translations, and what they share.

Each takes the arguments of its schema, in order, and gives a name, or the names of its first few results.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch.fx import Node

from ingot.torch.translation import Translation, Unsupported, tensors_in

Rule = TypeVar("Rule", bound=Callable[..., Any])
OPERATORS: dict[Any, Callable[..., Any]] = {}
COMPLEX_OPERATORS: dict[Any, Callable[..., Any]] = {}  # For a node that takes or gives complex numbers.


def translate(t: Translation, node: Node) -> Any:
    t.source = node
    if node.target is operator.getitem:
        return t.values[node.args[0]][node.args[1]]
    tensors = (tensor for each in (node, *node.all_input_nodes) for tensor in tensors_in(each))
    table = COMPLEX_OPERATORS if any(tensor.is_complex() for tensor in tensors) else OPERATORS
    if node.target not in table:
        raise Unsupported("it has no translation")
    arguments = [
        node.args[i] if i < len(node.args) else node.kwargs.get(argument.name, argument.default_value)
        for i, argument in enumerate(node.target._schema.arguments)
    ]
    results = table[node.target](t, *arguments)
    if not isinstance(results, str) and used_results(node) > len(results):
        raise Unsupported("one of its later results is used")
    return results


def used_results(node: Node | None) -> int:
    """Of a node that has several: how many there are, up to the last that is read."""
    assert node is not None
    return max((int(user.args[1]) + 1 for user in node.users if user.users), default=1)


def overload_of(name: str) -> Any:
    packet, _, overload = name.partition(".")
    return getattr(getattr(torch.ops.aten, packet), overload or "default")


def translates(*names: str, table: dict[Any, Callable[..., Any]] = OPERATORS) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        table.update(dict.fromkeys(map(overload_of, names), rule))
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

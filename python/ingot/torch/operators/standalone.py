"""What only an engine that runs alone can do. Under torch.compile, PyTorch must know each size before a call,
and its random numbers must come from its own generator."""

from __future__ import annotations

from typing import Any

import torch
from torch.fx import Node

from ingot.torch.operators.table import rank_of, require, translates
from ingot.torch.translation import Translation


def true_places(t: Translation, x: Node) -> str:
    """[count, rank], where the count is the first size of the node's result."""
    require(t.is_standalone and rank_of(x) > 0, "a size depends on the data")
    places = t.Transpose(t.NonZero(t.get(x)))
    t.define_size(t.result.shape[0], t.Shape(places, end=1))
    return places


translates("nonzero")(true_places)


@translates("_local_scalar_dense")
def item(t: Translation, x: Node) -> str:
    assert t.source is not None
    require(t.is_standalone and isinstance(t.source.meta["val"], torch.SymInt), "its number is no size")
    t.define_size(t.source, number := t.reshape(t.get(x, torch.int64), [1]))
    return number


def _drawn(t: Translation, name: str) -> str:
    require(t.is_standalone, "it draws PyTorch's random numbers")
    return t.add(name, t.ConstantOfShape(t.sizes(t.result.shape)))


@translates("rand", "rand_like")
def uniform(t: Translation, *_: Any) -> str:
    return t.cast(_drawn(t, "RandomUniformLike"), torch.float32, t.result.dtype)


@translates("randn", "randn_like")
def normal(t: Translation, *_: Any) -> str:
    return t.cast(_drawn(t, "RandomNormalLike"), torch.float32, t.result.dtype)


@translates("randperm")
def permutation(t: Translation, count: Any, *_: Any) -> str:
    order = t.add_with_results(2, "TopK", _drawn(t, "RandomUniformLike"), t.sizes([count]))[1]
    return t.cast(order, torch.int64, t.result.dtype)

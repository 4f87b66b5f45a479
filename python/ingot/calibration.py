"""Calibration data, in the forms that people have it."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from ingot import expect
from ingot.dtypes import DTYPES
from ingot.error import Error
from ingot.tensors import Item, host_item

_END = object()


def _is_one_for_each_input(feed: object, inputs: int) -> bool:
    """A DataLoader gives a list of tensors, which for a model of one input may also be its rows."""
    if not isinstance(feed, list) or not all(hasattr(part, "shape") for part in feed):
        return isinstance(feed, tuple)
    return inputs > 1 or len({tuple(part.shape) for part in feed}) > 1


def feed_source(data: Iterable[Any] | None) -> Callable[[list[dict[str, Any]]], list[Item] | None] | None:
    """What the compiler calls, with the engine's inputs, for each feed in turn."""
    if data is None:
        return None
    if isinstance(data, str | bytes | os.PathLike) or not isinstance(data, Iterable):
        raise Error(f"calibration is {data!r}; give an iterable of feeds, or a path to `ingot build`")
    feeds = iter([data] if isinstance(data, Mapping) or hasattr(data, "shape") else data)

    def next_feed(inputs: list[dict[str, Any]]) -> list[Item] | None:
        feed: Any = next(feeds, _END)
        if feed is _END:
            return None
        types = {tensor["name"]: DTYPES[tensor["dtype"]] for tensor in inputs}
        if not isinstance(feed, Mapping):
            values = feed if _is_one_for_each_input(feed, len(types)) else (feed,)
            if len(values) != len(types):
                raise Error(
                    f"a calibration feed has {len(values)} tensors, but the model takes {list(types)}; "
                    "leave out any labels, as in (x for x, _ in loader)"
                )
            feed = dict(zip(types, values, strict=True))
        expect.by_name("a calibration feed", feed)
        return [host_item(name, value, types.get(name)) for name, value in feed.items()]

    return next_feed

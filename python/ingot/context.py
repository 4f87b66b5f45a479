from __future__ import annotations

import copy
import os
import threading
import weakref
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ingot import _native, expect, sequences
from ingot.dtypes import DTYPES, NUMBERS
from ingot.error import Error
from ingot.info import TensorInfo
from ingot.seeds import as_seed
from ingot.tensors import DeviceTensor, Item, host_item, input_item, output_item, stream_handle, torch_items


def _is_by_name(tensors: object) -> bool:
    return isinstance(tensors, Mapping) and all(isinstance(name, str) for name in tensors)


def _ready_arrays(inputs: object) -> list[Item] | None:
    """If it is a dict of NumPy arrays that can all be used as they are."""
    if type(inputs) is not dict:
        return None
    items: list[Item] = []
    for name, value in inputs.items():
        is_array = type(name) is str and type(value) is np.ndarray and value.flags.c_contiguous
        if not (is_array and (number := NUMBERS.get(value.dtype))):
            return None
        items.append((name, value, number))
    return items


class Context:
    """One user's place in an engine. It owns almost nothing, and threads that share it take turns."""

    def __init__(
        self,
        engine: _native.Engine,
        inputs: tuple[TensorInfo, ...],
        outputs: tuple[TensorInfo, ...],
        threads: int,
    ) -> None:
        self._engine, self._threads = engine, threads
        self._open()
        self._device = engine.device()
        self._input_types = {tensor.name: tensor.dtype for tensor in inputs}
        self._outputs = outputs
        self._containers = tuple(tensor for tensor in inputs if tensor.is_sequence or tensor.is_optional)
        self._is_plain = not any(tensor.is_sequence or tensor.is_optional for tensor in inputs + outputs)
        self._ordinal = int(self._device.partition(":")[2] or 0)
        _contexts.add(self)

    def _open(self) -> None:
        self._native = _native.Context(self._engine, self._threads)
        self._turn = threading.Lock()

    def run(
        self, inputs: Mapping[str, Any], out: Mapping[str, Any] | None = None, stream: Any = None
    ) -> dict[str, Any]:
        """Returns the outputs by name, in the model's order. Those named in `out` are written there,
        and must overlap no input and no other output; but a cache may be both the past and the present.

        NumPy arrays give NumPy arrays. If any tensor is on the GPU, the outputs are `DeviceTensor`s and the
        call does not wait: all is ordered on `stream`, or on CUDA's default stream. The GIL is released.
        """
        if out is None and stream is None and self._is_plain and (arrays := _ready_arrays(inputs)):
            return self._run_on_arrays(arrays)
        handle = stream_handle(stream)
        if self._is_plain and (given := torch_items(inputs, handle)):
            places = torch_items(out, handle) if out is not None else []
            if places is not None:
                return self._enqueue(given, places, out or {}, handle)
        if not _is_by_name(inputs):
            raise Error(f"the inputs must be a dict by name; the model has {list(self._input_types)}")
        if self._containers:
            inputs = sequences.flatten(inputs, self._containers)
        out = {} if out is None else out
        if not _is_by_name(out):
            raise Error("`out` must be a dict by name")
        given = [
            input_item(name, value, self._input_types.get(name), handle) for name, value in inputs.items()
        ]
        places = [output_item(name, value, handle) for name, value in out.items()]

        if any(number is None for _, _, number in given + places):
            return self._enqueue(given, places, out, handle)
        with self._turn:
            parts = self._native.run(given, places)
        made: dict[str, Any] = {
            name: np.ndarray(shape, DTYPES[number], data) for name, (data, number, shape) in parts.items()
        }
        made.update(out)
        return {
            info.name: made[info.name] if info.name in made else sequences.gather(made, info)
            for info in self._outputs
        }

    def _enqueue(
        self, given: list[Item], places: list[Item], out: Mapping[str, Any], stream: int
    ) -> dict[str, Any]:
        with self._turn:
            fresh = iter(self._native.enqueue(given, places, stream))
        made = {}
        for info in self._outputs:
            name = info.name
            made[name] = (
                out[name]
                if name in out
                else DeviceTensor(next(fresh), self._ordinal, stream, self._hand_over)
            )
        return made

    def _hand_over(self, output: _native.Tensor, stream: int) -> None:
        """Makes an output of a run on `stream` safe to use on any other."""
        with self._turn:
            self._native.synchronize(stream)
            self._native.share_between_streams(output)

    def _run_on_arrays(self, arrays: list[Item]) -> dict[str, Any]:
        """The usual call, without the checks and conversions that take longer than a tiny model's run."""
        with self._turn:
            parts = self._native.run(arrays, [])
        made = {}
        for info in self._outputs:
            data, number, shape = parts[info.name]
            made[info.name] = np.ndarray(shape, DTYPES[number], data)
        return made

    def reset_state(self) -> None:
        """Each state starts again as zeros, or empty if it grows. The next run's inputs give the batch."""
        with self._turn:
            self._native.reset_state()

    def get_state(self) -> dict[str, np.ndarray[Any, Any]]:
        """Copies, by the names of their inputs. There are none before the first run."""
        with self._turn:
            parts = self._native.get_state()
        return {
            name: np.ndarray(shape, DTYPES[number], data) for name, (data, number, shape) in parts.items()
        }

    def set_state(self, values: Mapping[str, Any]) -> None:
        """Replaces those that are named."""
        items = [host_item(name, value, None) for name, value in expect.by_name("values", values).items()]
        with self._turn:
            self._native.set_state(items)

    def truncate_state(self, length: int) -> None:
        """Keeps the first `length` positions of each state. It fails if one does not grow."""
        with self._turn:
            self._native.truncate_state(expect.integer("length", length))

    def select_state_rows(self, rows: Sequence[int]) -> None:
        """Makes these numbered rows of the state the batch. Each has its own length; a new one is empty."""
        with self._turn:
            self._native.select_state_rows(expect.sizes("rows", rows))

    def fork(self) -> Context:
        """A new context that goes on from this one's state. They share its memory until they run."""
        other = copy.copy(self)
        with self._turn:
            other._native, other._turn = self._native.fork(), threading.Lock()
        _contexts.add(other)
        return other

    def set_seed(self, seed: int) -> None:
        """The random operators of the following runs draw numbers that depend on `seed` alone."""
        with self._turn:
            self._native.set_seed(as_seed(seed))

    def cancel(self) -> None:
        """Makes a loop of the run in progress fail. For another thread to call."""
        self._native.cancel()


_contexts: weakref.WeakSet[Context] = weakref.WeakSet()


def _reopen_after_fork() -> None:
    """The thread that was inside a context is not in the child, and will never come out."""
    for context in _contexts:
        if context._turn.locked() and context._device == "cpu":
            context._open()
        elif context._turn.locked():
            context._turn = (
                threading.Lock()
            )  # So that a run fails, as CUDA does after a fork, and does not hang.


os.register_at_fork(after_in_child=_reopen_after_fork)

"""Tells whether weights have been written to, or given other memory.

Every call asks, and a loop in Python over a few hundred tensors takes as long as a small model's run. So two
loops of PyTorch's own answer first: one compares addresses, and autograd compares what it saved.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

import torch

Tensors = Sequence[torch.Tensor]


class _Save(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, anchor: torch.Tensor, tensors: Tensors) -> torch.Tensor:
        context.save_for_backward(*tensors)
        return anchor.clone()


def _version_of(tensor: torch.Tensor) -> int:
    return 0 if tensor.is_inference() else int(tensor._version)


def _are_at_in_python(tensors: Tensors, addresses: Sequence[int], watched: Sequence[int]) -> bool:
    return all(tensors[i].data_ptr() == addresses[i] for i in watched)


# PyTorch has this loop from 2.11 on.
_are_at = getattr(torch._C, "_tensors_data_ptrs_at_indices_equal", _are_at_in_python)


class Snapshot:
    def __init__(self, tensors: Tensors, ignored: Collection[int]) -> None:
        self._watched = [i for i in range(len(tensors)) if i not in ignored]
        self._addresses = [tensor.data_ptr() for tensor in tensors]
        self._versions = [_version_of(tensor) for tensor in tensors]
        with torch.inference_mode(False), torch.enable_grad():
            # These share the versions, and keep any other tensor from getting an address.
            self._aliases = [tensors[i].detach() for i in self._watched]
            versioned = [alias for alias in self._aliases if not alias.is_inference()]
            # Autograd does not check what passed through a user's hooks.
            has_hooks = torch._C._autograd._top_saved_tensors_default_hooks(True) is not None
            self._saver = None if has_hooks else _Save.apply(torch.empty(0, requires_grad=True), versioned)

    def changes(self, tensors: Tensors) -> list[int]:
        if self._is_surely_unchanged(tensors):
            return []
        return [
            i
            for i in self._watched
            if (tensors[i].data_ptr(), _version_of(tensors[i])) != (self._addresses[i], self._versions[i])
        ]

    def _is_surely_unchanged(self, tensors: Tensors) -> bool:
        if self._saver is None:
            return False
        try:
            _ = self._saver.grad_fn.saved_tensors
        except RuntimeError:
            return False
        return bool(_are_at(list(tensors), self._addresses, self._watched))

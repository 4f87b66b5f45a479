"""What a graph computes from no input at all."""

from __future__ import annotations

from typing import Any

import torch
from torch._subclasses.fake_tensor import unset_fake_temporarily
from torch.fx import Node, map_arg


def is_always_zero(node: Node) -> bool:
    needed = [node]
    for member in needed:
        is_random = torch.Tag.nondeterministic_seeded in getattr(member.target, "tags", ())
        if member.op != "call_function" or is_random:
            return False
        needed += [read for read in member.all_input_nodes if read not in needed]
    values: dict[Node, Any] = {}
    with unset_fake_temporarily():
        for member in sorted(needed):
            arguments, keywords = map_arg((member.args, member.kwargs), values.__getitem__)
            values[member] = member.target(*arguments, **keywords)
        return not values[node].any()

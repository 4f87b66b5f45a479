"""What a call from Python with PyTorch's tensors takes on the host, the kernel's launch included.

The model is one node, so the host is what takes the time. Times are medians, in microseconds.
"""

from __future__ import annotations

import argparse
import statistics
import timeit
from collections.abc import Callable

import numpy as np
import torch

import ingot
from bench.models import suite

CALLS = 500


def microseconds(call: Callable[[], object]) -> float:
    return (
        1e6 * statistics.median(timeit.repeat(call, torch.cuda.synchronize, number=CALLS, repeat=21)) / CALLS
    )


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    network = ingot.Network()
    network.add_output(network.add("Relu", network.add_input("x", np.float32, [1, 16])), "y")
    engine = ingot.build(network, device="cuda")
    context, stream = engine.create_context(), torch.cuda.current_stream()
    x, y = torch.ones(2, 1, 16, device="cuda")
    calls: dict[str, Callable[[], object]] = {
        "context.run, with `out`": lambda: context.run({"x": x}, {"y": y}, stream),
        "context.run": lambda: context.run({"x": x}, stream=stream),
        "engine(x)": lambda: engine(x),
        "engine(x), and torch.from_dlpack": lambda: torch.from_dlpack(engine(x)["y"]),
        "PyTorch's own relu": lambda: x.relu(),
    }
    suite.print_table(["A call", "us"], [[name, f"{microseconds(call):.1f}"] for name, call in calls.items()])


if __name__ == "__main__":
    main()

"""Two dynamic dimensions: text_line from 1x1x64x16 to 10x1x64x3200"""

from __future__ import annotations

import itertools
import statistics
from pathlib import Path
from typing import Any

import numpy as np
import onnx

import ingot
from bench.models import suite
from bench.scenarios.setting import Meter, Setting, build_file, mib, only_output, seconds

RANGE = (1, 1, 64, 16), (1, 1, 64, 320), (10, 1, 64, 3200)
# Small enough to run ten thousand times on a CPU.
SMALL_MODEL = """<ir_version: 8, opset_import: ["": 17]>
small (float[batch, 1, height, width] x) => (float[batch, 1, rows, columns] y)
<float[1, 1, 1, 2] w = {1, 2}> {
  edges = Conv(x, w)
  shares = Softmax(edges)
  y = MaxPool<kernel_shape = [2, 2]>(shares)
}"""


def line(shape: suite.Shape) -> Any:
    return suite.Row("text_line", shape).sample()


def largest(device: str, path: Path, limit: str | None) -> tuple[Any, int, int]:
    x, meter, outputs = line(RANGE[2]), Meter(device), []
    engine = ingot.load(path, device=device, memory_limit=limit)
    peak = meter.peak_during(lambda: outputs.append(only_output(engine, x)))
    ingot.trim_memory(device)
    engine(line(RANGE[0]))
    return outputs[0], peak, meter.used()


def first_runs(device: str, path: Path) -> tuple[float, float]:
    """The median time of a later run, and how much longer a first one takes."""
    engine = ingot.load(path, device=device)
    engine(line((1, 1, 64, 400)))
    later, extra = [], []
    for width in range(200, 400, 8):
        x = line((1, 1, 64, width))
        first, *others = (seconds(lambda x=x: engine(x)) for _ in range(6))
        later.append(statistics.median(others))
        extra.append(first - later[-1])
    return statistics.median(later), statistics.median(extra)


def many_shapes(setting: Setting) -> tuple[int, int]:
    engine = ingot.build(onnx.parser.parse_model(SMALL_MODEL), **setting.options)
    meter, used = Meter(setting.device), []
    for batch, height, width in itertools.product(range(4, 0, -1), range(53, 3, -1), range(53, 3, -1)):
        for _ in range(3):  # Enough for each to be worth caching.
            engine(np.ones((batch, 1, height, width), np.float32))
        used.append(meter.used())
    return used[999], used[-1]


def new_addresses(device: str, path: Path) -> tuple[float, float]:
    """The time of a run on the same tensors, and on others each time."""
    context = ingot.load(path, device=device).create_context()
    x = line(RANGE[1])
    y = context.run({"input": x})["scores"]
    wait: Any = lambda: None  # noqa: E731
    pairs: list[Any] = [(x.copy(), y.copy()) for _ in range(100)]
    if device == "cuda":
        import torch

        pairs, wait = (
            [tuple(torch.from_numpy(a).cuda() for a in pair) for pair in pairs],
            torch.cuda.synchronize,
        )

    def run(pair: Any) -> float:
        return seconds(lambda: (context.run({"input": pair[0]}, out={"scores": pair[1]}), wait()))

    same = statistics.median(run(pairs[0]) for _ in pairs)
    return same, statistics.median(run(pair) for pair in pairs)


def report(setting: Setting) -> None:
    device, path = setting.device, setting.scratch / "ranged.engine"
    suite.isolated(
        build_file, setting.model("text_line"), path, setting.options | {"shapes": {"input": RANGE}}
    )
    expected, free_peak, trimmed = suite.isolated(largest, device, path, None)
    actual, peak, _ = suite.isolated(largest, device, path, "192MiB")
    later, extra = suite.isolated(first_runs, device, path)
    early, late = suite.isolated(many_shapes, setting)
    same, fresh = suite.isolated(new_addresses, device, path)
    rows = [
        ["Peak at the largest shape", mib(free_peak)],
        ["Memory after a trim and the smallest shape", mib(trimmed)],
        ["Peak at the largest shape under 192 MiB", mib(peak)],
        ["Distance between the two results", f"{suite.relative_error(actual, expected):.1e}"],
        [f"What a first run at a shape adds to {1e3 * later:.2f} ms", f"{1e3 * extra:.2f} ms"],
        ["A small model's memory after 1,000 shapes", mib(early)],
        ["After 10,000", mib(late)],
        [f"What new addresses add to {1e3 * same:.2f} ms", f"{fresh / same - 1:.1%}"],
    ]
    suite.print_table(["", device], rows)

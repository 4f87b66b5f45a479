"""torch.compile(backend="ingot") beside Ingot's own engine of the exported model, on a GPU in FP16.

A time is the median of 50 runs between CUDA events, in milliseconds. "Back to back" is the mean of calls with
no wait between them. The weights are frozen, but for the last two columns, which are back to back too.
An error is the relative L2 distance from PyTorch in FP32.
"""

from __future__ import annotations

import argparse
import statistics
from collections.abc import Callable

import numpy as np
import torch

import ingot
from bench.models import networks, suite
from bench.models.suite import Row

TOLERANCE = 5e-3
CALLS = 50


def elapsed_ms(run: Callable[[], object], calls: int = 1) -> float:
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    start.record()
    for _ in range(calls):
        run()
    end.record()
    end.synchronize()
    return start.elapsed_time(end) / calls


def medians_of(timers: dict[str, Callable[[], float]]) -> dict[str, float]:
    """They take turns, since a busy GPU's clock falls as it warms."""
    times: dict[str, list[float]] = {name: [] for name in timers}
    for _ in range(5):
        for name, timer in timers.items():
            times[name] += [timer() for _ in range(14)][4:]
    return {name: statistics.median(each) for name, each in times.items()}


def native_benchmark(row: Row, arguments: argparse.Namespace) -> ingot.Benchmark:
    x = row.sample()
    x = np.ascontiguousarray(x.transpose(0, 2, 3, 1), np.float16) if x.ndim == 4 else x
    engine = ingot.load(
        suite.exported(row.model, arguments.models),
        device="cuda",
        precision="fp16",
        shapes={"input": x.shape},
        input_formats="fp16:nhwc",
        output_formats="fp16",
        effort=arguments.effort,
    )
    return ingot.Benchmark(engine, {"input": x})


def idle_backend(module: torch.fx.GraphModule, inputs: list[torch.Tensor]) -> Callable[..., object]:
    """Computes nothing, which leaves what PyTorch itself spends on a call."""
    results = module(*inputs)
    return lambda *_: results


@torch.no_grad()
def measure(row: Row, arguments: argparse.Namespace) -> tuple[dict[str, float], float]:
    """The times by their columns, and the error."""
    model, x = networks.build(row.model).cuda(), torch.from_numpy(row.sample()).cuda()
    expected = model(x)
    model.half()
    if x.dim() == 4:
        model.to(memory_format=torch.channels_last)
        x = x.half().to(memory_format=torch.channels_last)

    torch.compiler.reset()
    idle = torch.compile(model, backend=idle_backend)
    idle(x)
    floor = medians_of({"PyTorch's own share": lambda: elapsed_ms(lambda: idle(x), CALLS)})

    torch.compiler.reset()
    following, compiled = (
        torch.compile(model, backend="ingot", options={"effort": arguments.effort, "freezing": is_frozen})
        for is_frozen in (False, True)
    )
    following(x)
    compiled(x)
    calls = CALLS if len(x) == 1 else 4
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        replayed = compiled(x)
    native = native_benchmark(row, arguments)
    times = medians_of(
        {
            "Native": lambda: 1e3 * native.time(),
            "In a CUDA graph": lambda: elapsed_ms(graph.replay),
            "Back to back": lambda: elapsed_ms(lambda: compiled(x), calls),
            "One call": lambda: elapsed_ms(lambda: compiled(x)),
            "Not frozen": lambda: elapsed_ms(lambda: following(x), calls),
            "Eager": lambda: elapsed_ms(lambda: model(x), min(calls, 4)),
        }
    )
    error = max(float((y - expected).norm() / expected.norm()) for y in (compiled(x), following(x), replayed))
    return times | floor, error


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["resnet50", "bert_base"], help="rows of the suite")
    parser.add_argument("--effort", type=int, default=1)
    suite.add_models_option(parser)
    arguments = parser.parse_args()
    torch.backends.cudnn.allow_tf32 = False

    lines, ratios, failures = [], [], []
    for row in suite.select(arguments.names):
        times, error = measure(row, arguments)
        native, *ours, floor = times.values()
        ratios.append(native / ours[0])
        cells = (f"{ms:.3f} ({native / ms:.2f}x)" for ms in ours)
        lines.append([row.model, row.size, f"{native:.3f}", *cells, f"{floor:.3f}", f"{error:.4f}"])
        print(*lines[-1], flush=True)
        if not error <= TOLERANCE:
            failures.append(f"{row.key} is off by {error:.1e}")
    suite.print_table(["Model", "Input", *times, "Error"], lines, left=2)
    suite.print_verdict(ratios, "the native engine, in a CUDA graph", failures)


if __name__ == "__main__":
    main()

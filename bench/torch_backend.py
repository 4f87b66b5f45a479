"""torch.compile(backend="ingot") beside Ingot's own engine of the exported model, on a GPU in FP16.

A time is the median of 50 runs between CUDA events, after 20, as in gpu.py. "Back to back" is the mean of 200
calls with no wait between them. An error is the relative L2 distance from PyTorch in FP32.
"""

from __future__ import annotations

import argparse
import statistics
from collections.abc import Callable

import models
import numpy as np
import suite
import torch
from suite import Row

import ingot

TOLERANCE = 5e-3


def elapsed_ms(run: Callable[[], object], calls: int = 1) -> float:
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    start.record()
    for _ in range(calls):
        run()
    end.record()
    end.synchronize()
    return start.elapsed_time(end) / calls


def median_of(time: Callable[[], float]) -> float:
    return statistics.median([time() for _ in range(70)][20:])


def native_ms(row: Row, arguments: argparse.Namespace) -> float:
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
    return 1e3 * median_of(ingot.Benchmark(engine, {"input": x}).time)


@torch.no_grad()
def backend_ms(row: Row, arguments: argparse.Namespace) -> tuple[list[float], float]:
    """The times of a CUDA graph, of calls back to back and of one call; and the error."""
    model, x = models.build(row.model).cuda(), torch.from_numpy(row.sample()).cuda()
    expected = model(x)
    model.half()
    if x.dim() == 4:
        model.to(memory_format=torch.channels_last)
        x = x.half().to(memory_format=torch.channels_last)
    torch.compiler.reset()
    compiled = torch.compile(model, backend="ingot", options={"effort": arguments.effort})
    one_call = median_of(lambda: elapsed_ms(lambda: compiled(x)))
    back_to_back = elapsed_ms(lambda: compiled(x), 200)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        replayed = compiled(x)
    in_graph = median_of(lambda: elapsed_ms(graph.replay))
    error = max(float((y - expected).norm() / expected.norm()) for y in (compiled(x), replayed))
    return [in_graph, back_to_back, one_call], error


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["resnet50", "bert_base"], help="rows of the suite")
    parser.add_argument("--effort", type=int, default=1)
    suite.add_models_option(parser)
    arguments = parser.parse_args()
    torch.backends.cudnn.allow_tf32 = False

    lines, ratios, failures = [], [], []
    for row in suite.select(arguments.names):
        native = native_ms(row, arguments)
        times, error = backend_ms(row, arguments)
        ratios.append(native / times[0])
        cells = (f"{ms:.3f} ({native / ms:.2f}x)" for ms in times)
        lines.append([row.model, row.size, f"{native:.3f}", *cells, f"{error:.4f}"])
        print(*lines[-1], flush=True)
        if not error <= TOLERANCE:
            failures.append(f"{row.key} is off by {error:.1e}")
    header = ["Model", "Input", "Native, ms", "In a CUDA graph", "Back to back", "One call", "Error"]
    suite.print_table(header, lines, left=2)
    suite.print_verdict(ratios, "the native engine, in a CUDA graph", failures)


if __name__ == "__main__":
    main()

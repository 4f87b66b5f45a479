"""Single operators beside eager PyTorch under a CUDA graph, slowest first. The times are the GPU's alone."""

from __future__ import annotations

import argparse
import io
import statistics
import warnings
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

import ingot
from bench.models import suite
from bench.models.torch_operators import CLIFFS, SWEEP

SETS = {"cliffs": CLIFFS, "sweep": SWEEP}
TOLERANCE = 5e-3
WARM_UP_RUNS, TIMED_RUNS = 3, 9
# The GPU sleeps this many cycles before each run, which hides the host's share of the call.
HEAD_START = 600_000


@dataclass
class Timing:
    name: str
    own: float
    peer: float
    error: float

    @property
    def speed(self) -> float:
        return self.peer / self.own


class Wrapped(nn.Module):
    def __init__(self, function: Callable[..., Tensor]) -> None:
        super().__init__()
        self.function = function

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.function(*inputs)


def median_milliseconds(step: Callable[[], object]) -> float:
    times = []
    for _ in range(WARM_UP_RUNS + TIMED_RUNS):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        torch.cuda._sleep(HEAD_START)
        start.record()
        step()
        end.record()
        end.synchronize()
        times.append(start.elapsed_time(end))
    return statistics.median(times[WARM_UP_RUNS:])


def exported(model: nn.Module, feed: dict[str, Tensor]) -> bytes:
    file = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            model, tuple(feed.values()), file, dynamo=False, opset_version=17, input_names=list(feed)
        )
    return file.getvalue()


@torch.no_grad()
def measure(name: str, function: Callable[..., Tensor], inputs: list[Tensor]) -> Timing:
    model = Wrapped(function).eval().cuda()
    feed = {f"x{i}": x.cuda() for i, x in enumerate(inputs)}
    result = model(*feed.values())
    # The exporter widens the result of causal attention, and both sides must write the same tensor.
    options: ingot.Options = {"output_formats": "fp16"} if result.dtype == torch.half else {}
    context = ingot.build(exported(model, feed), device="cuda", **options).create_context()
    expected = result.double()
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.current_stream()
    with torch.cuda.graph(graph):
        model(*feed.values())
    out = {key: torch.from_dlpack(y).clone() for key, y in context.run(feed, stream=stream).items()}
    own = median_milliseconds(lambda: context.run(feed, out=out, stream=stream))
    error = (next(iter(out.values())).double() - expected).norm() / expected.norm()
    return Timing(name, own, median_milliseconds(graph.replay), float(error))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", choices=SETS)
    parser.add_argument("prefixes", nargs="*", help="only the rows whose names begin with one of these")
    arguments = parser.parse_args()
    prefixes = tuple(arguments.prefixes or [""])
    cases = {name: case for name, case in SETS[arguments.set].items() if name.startswith(prefixes)}
    if not cases:
        parser.error(f"no row's name begins with {' or '.join(prefixes)}")

    timings, failures = [], []
    for name, (function, make_inputs) in cases.items():
        try:
            timings.append(measure(name, function, make_inputs()))
        except (ingot.Error, RuntimeError) as error:
            failures.append(f"{name}: {error!s:.200}")
    timings.sort(key=lambda timing: timing.speed)
    suite.print_table(
        ["Operator", "Ingot, ms", "PyTorch, ms", "Speed"],
        ([t.name, f"{t.own:.3f}", f"{t.peer:.3f}", f"{t.speed:.2f}x"] for t in timings),
    )
    failures += [f"{t.name}: off by {t.error:.1e}" for t in timings if not t.error <= TOLERANCE]
    suite.print_verdict([timing.speed for timing in timings], "PyTorch", failures)


if __name__ == "__main__":
    main()

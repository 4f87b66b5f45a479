"""Single operators beside ONNX Runtime, on the CPU, slowest first.

Both are called from Python, in turn, and the best time of each counts.
"""

from __future__ import annotations

import argparse
import os
import time
from collections.abc import Callable
from dataclasses import dataclass

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # ONNX Runtime reports itself as soon as it is imported.

import numpy as np
import onnxruntime

import ingot
from bench.models import suite
from bench.models.cliffs import CLIFFS
from bench.models.single_nodes import Array, Node
from bench.models.sweep import SWEEP

SETS = {"cliffs": CLIFFS, "sweep": SWEEP}
FEWEST_ROUNDS, MOST_ROUNDS, SECONDS_EACH = 3, 15, 0.5


@dataclass
class Timing:
    name: str
    own: float
    peer: float
    agrees: bool

    @property
    def speed(self) -> float:
        return self.peer / self.own


def agree(actual: Array, expected: Array) -> bool:
    if (actual.shape, actual.dtype) != (expected.shape, expected.dtype):
        return False
    is_quantized = expected.dtype == np.uint8  # A tie may round either way.
    allowed = 2e-4 * np.abs(expected).max() if expected.dtype.kind == "f" else int(is_quantized)
    return bool(np.all(np.abs(actual.astype(np.float64) - expected) <= allowed))


def seconds_of(run: Callable[[], object]) -> float:
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


def measure(name: str, node: Node, threads: int) -> Timing:
    model, feed = node.model_and_feed()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    options.add_session_config_entry("session.force_spinning_stop", "1")  # Or its threads take Ingot's cores.
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    context = ingot.build(model, device="cpu").create_context(threads=threads)
    sides = [lambda: list(context.run(feed).values()), lambda: session.run(None, feed)]
    agrees = all(agree(*pair) for pair in zip(sides[0](), sides[1](), strict=True))
    rounds: list[list[float]] = []
    while len(rounds) < FEWEST_ROUNDS or (len(rounds) < MOST_ROUNDS and np.sum(rounds) < SECONDS_EACH):
        rounds.append([seconds_of(side) for side in sides])
    return Timing(name, *np.min(rounds, axis=0), agrees)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", choices=SETS)
    parser.add_argument("prefixes", nargs="*", help="only the rows whose names begin with one of these")
    parser.add_argument("--threads", type=int, default=2)
    arguments = parser.parse_args()
    prefixes = tuple(arguments.prefixes or [""])
    cases = {name: make for name, make in SETS[arguments.set].items() if name.startswith(prefixes)}
    if not cases:
        parser.error(f"no row's name begins with {' or '.join(prefixes)}")

    timings = [measure(name, make(), arguments.threads) for name, make in cases.items()]
    timings.sort(key=lambda timing: timing.speed)
    suite.print_table(
        ["Operator", "Ingot, ms", "ONNX Runtime, ms", "Speed"],
        ([t.name, f"{t.own * 1e3:.3f}", f"{t.peer * 1e3:.3f}", f"{t.speed:.2f}x"] for t in timings),
    )
    wrong = [f"{timing.name}: the results differ" for timing in timings if not timing.agrees]
    suite.print_verdict([timing.speed for timing in timings], "ONNX Runtime", wrong)


if __name__ == "__main__":
    main()

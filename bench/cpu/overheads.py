"""What Ingot costs on the CPU besides arithmetic, beside ONNX Runtime: a call from Python, and peak memory.

Memory is the peak resident set of a new process that loads a built engine, or the model, and runs it once.
"""

from __future__ import annotations

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # ONNX Runtime reports itself as soon as it is imported.

import numpy as np
import onnx.parser
import onnxruntime

import ingot
from bench.cpu import speed
from bench.models import suite
from bench.models.suite import Row

ONE_NODE = '<ir_version: 8, opset_import: ["": 17]> one (float[1, 16] x) => (float[1, 16] y) { y = Relu(x) }'

# Each process imports only its own side.
RUN_ONCE = {
    "Ingot": "import ingot; ingot.load(path, device='cpu')(x)",
    "ONNX Runtime": "import onnxruntime; onnxruntime.InferenceSession(path).run(None, {'input': x})",
}
PROCESS = """
import sys, numpy
path, x = sys.argv[1], numpy.load(sys.argv[2])
{}
print(next(line.split()[1] for line in open('/proc/self/status') if line.startswith('VmHWM')))
"""


def report_calls() -> None:
    model = onnx.parser.parse_model(ONE_NODE).SerializeToString()
    engine, session = ingot.build(model, device="cpu"), onnxruntime.InferenceSession(model)
    context, x = engine.create_context(), np.ones((1, 16), np.float32)
    calls: dict[str, Callable[[], object]] = {
        "context.run({'x': x})": lambda: context.run({"x": x}),
        "engine(x)": lambda: engine(x),
        "ONNX Runtime's session.run": lambda: session.run(None, {"x": x}),
    }
    count = 2000
    rounds = [[timeit.timeit(call, number=count) / count for call in calls.values()] for _ in range(25)]
    lines = [
        [name, f"{1e6 * seconds:.1f}"] for name, seconds in zip(calls, np.median(rounds, 0), strict=True)
    ]
    suite.print_table(["A one-node model", "A call, us"], lines)


def peak_mebibytes(side: str, path: Path, sample: Path) -> float:
    return (
        int(subprocess.check_output([sys.executable, "-c", PROCESS.format(RUN_ONCE[side]), path, sample]))
        / 1024
    )


def report_memory(rows: list[Row], models: Path, folder: Path) -> None:
    engine, sample = folder / "model.engine", folder / "input.npy"
    lines, shares = [], []
    for row in rows:
        model = suite.exported(row.model, models)
        ingot.build(model, device="cpu", shapes={"input": row.shape}).save(engine)
        np.save(sample, row.sample())
        ours, theirs = peak_mebibytes("Ingot", engine, sample), peak_mebibytes("ONNX Runtime", model, sample)
        shares.append(ours / theirs)
        lines.append([row.model, f"{ours:.0f}", f"{theirs:.0f}", f"{shares[-1]:.2f}x"])
    suite.print_table(["Model", "Ingot, MiB", "ONNX Runtime, MiB", "Share"], lines)
    print(f"Geometric mean: {statistics.geometric_mean(shares):.2f}x; highest {max(shares):.2f}x")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="MODEL[:BATCH]")
    suite.add_models_option(parser)
    arguments = parser.parse_args()
    report_calls()
    with tempfile.TemporaryDirectory() as folder:
        report_memory(speed.suite_rows(arguments.rows), arguments.models, Path(folder))


if __name__ == "__main__":
    main()

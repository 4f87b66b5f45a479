"""The ONNX Runtime provider beside Ingot's own Python API: each model of the suite at its first size.

Both run from NumPy arrays to NumPy arrays, in alternating bursts.
"""

from __future__ import annotations

import argparse
import os
import statistics
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # ONNX Runtime reports itself as soon as it is imported.

import onnxruntime

import ingot
from bench.cpu.speed import BURSTS, burst
from bench.models import suite
from bench.models.suite import Row

TOLERANCE = {"fp32": 1e-4, "fp16": 1e-2}


def measure(row: Row, path: Path, arguments: argparse.Namespace) -> tuple[float, float, float]:
    """The two median times in milliseconds, and the largest distance between the results."""
    options = {key: getattr(arguments, key) for key in ("device", "precision", "effort")}
    engine = ingot.load(path, shapes={"input": row.shape}, **options)
    settings = onnxruntime.SessionOptions()
    settings.log_severity_level = 3
    ingot.onnxruntime.add_provider(settings, shapes={"input": row.shape}, **options)
    settings.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
    session = onnxruntime.InferenceSession(path, settings, enable_fallback=False)
    providers = [part.ep_name for part in session.get_provider_graph_assignment_info()]
    if providers != [ingot.onnxruntime.PROVIDER]:
        raise RuntimeError(f"it runs as {providers}")

    runs = [lambda x: next(iter(engine(x).values())), lambda x: session.run(None, {"input": x})[0]]
    error = max(suite.relative_error(runs[1](r.sample()), runs[0](r.sample())) for r in (row.odd(), row))
    x, times = row.sample(), ([], [])
    for _ in range(BURSTS):
        for run, own in zip(runs, times, strict=True):
            own += burst(run, x, arguments.seconds / BURSTS)
    return 1e3 * statistics.median(times[0]), 1e3 * statistics.median(times[1]), error


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="models; by default all")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--precision", default="fp32", choices=TOLERANCE)
    parser.add_argument("--effort", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=2, help="for each side of each model")
    suite.add_models_option(parser)
    arguments = parser.parse_args()

    lines, ratios, failures = [], [], []
    for row in suite.select(arguments.names):
        if row.shape != suite.SUITE[row.model].shapes[0]:
            continue
        native, provider, error = measure(row, suite.exported(row.model, arguments.models), arguments)
        ratios.append(native / provider)
        lines.append([row.model, f"{native:.3f}", f"{provider:.3f}", f"{ratios[-1]:.2f}x", f"{error:.0e}"])
        if not error <= TOLERANCE[arguments.precision]:
            failures.append(f"{row.model} is off by {error:.1e}")
    suite.print_table(["Model", "Native, ms", "Provider, ms", "Speed", "Difference"], lines)
    suite.print_verdict(ratios, "the native API", failures)


if __name__ == "__main__":
    main()

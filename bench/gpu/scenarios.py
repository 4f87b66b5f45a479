"""What the suite's table does not show of speed on a GPU: builds, dynamic sizes, padding and calls. FP16."""

from __future__ import annotations

import argparse
import os
import statistics
import tempfile
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import onnx

import ingot
from bench.models import suite
from bench.models.suite import Row

OPTIONS: ingot.Options = {"device": "cuda", "precision": "fp16"}
# A row to tune for, and the axis along which it is made a quarter and four times as large.
DYNAMIC_ROWS = [
    (Row("resnet50", (8, 3, 224, 224)), 0),
    (Row("bert_base", (1, 128)), 1),
    (Row("text_line", (1, 1, 64, 320)), 3),
]


def median_ms(engine: ingot.Engine, feed: Mapping[str, Any]) -> float:
    benchmark = ingot.Benchmark(engine, feed)
    return 1e3 * statistics.median([benchmark.time() for _ in range(70)][20:])


def tuned_for(row: Row, folder: Path) -> ingot.Engine:
    return ingot.build(suite.exported(row.model, folder), shapes={"input": row.shape}, **OPTIONS)


def time_builds(row: Row, folder: Path) -> list[str]:
    with tempfile.TemporaryDirectory() as cache:
        os.environ["INGOT_CACHE_DIR"] = cache
        files, cells = [Path(cache, "cold"), Path(cache, "warm")], []
        for file in files:
            start = time.perf_counter()
            engine = tuned_for(row, folder)
            engine.save(file)
            cells.append(f"{time.perf_counter() - start:.1f}")
        same_bytes = files[0].read_bytes() == files[1].read_bytes()
    x = row.sample()
    results = {next(iter(engine(x).values())).tobytes() for _ in range(50)}
    return [row.model, *cells, "yes" if same_bytes else "NO", "yes" if len(results) == 1 else "NO"]


def builds(folder: Path, models: list[str]) -> None:
    """Builds, one at a time"""
    rows = [Row(name, suite.SUITE[name].shapes[0]) for name in models]
    header = ["Model", "Empty caches, s", "Warm caches, s", "Same engine", "Same bits in 50 runs"]
    suite.print_table(header, [suite.isolated(time_builds, row, folder) for row in rows])


def static_engine(row: Row, folder: Path) -> ingot.Engine:
    model = onnx.load(suite.exported(row.model, folder))
    for dimension, size in zip(model.graph.input[0].type.tensor_type.shape.dim, row.shape, strict=True):
        dimension.dim_value = size
    return ingot.build(model, **OPTIONS)


def dynamic(folder: Path, models: list[str]) -> None:
    """One engine with dynamic dimensions, beside static ones tuned for each size"""
    lines = []
    for tuned, axis in (entry for entry in DYNAMIC_ROWS if entry[0].model in models):
        sizes = [tuned.shape[axis] * quarters // 4 for quarters in (4, 1, 16)]
        rows = [Row(tuned.model, (*tuned.shape[:axis], size, *tuned.shape[axis + 1 :])) for size in sizes]
        with ThreadPoolExecutor() as pool:
            statics = [pool.submit(static_engine, row, folder) for row in rows]
            engine = tuned_for(tuned, folder)
        for row, static in zip(rows, statics, strict=True):
            ours, theirs = (median_ms(one, {"input": row.sample()}) for one in (engine, static.result()))
            lines.append([row.model, row.size, f"{ours:.3f}", f"{theirs:.3f}", f"{ours / theirs - 1:+.1%}"])
    suite.print_table(
        ["Model", "Input (tuned first)", "Dynamic, ms", "Static, ms", "Longer by"], lines, left=2
    )


def padding(folder: Path, _: list[str]) -> None:
    """MiniLM with its attention mask"""
    masked = folder / "minilm_masked.onnx"
    if not masked.exists():
        from bench.models import networks

        networks.export_with_mask("minilm", masked)

    lines = []
    for shape, lengths in [((1, 128), [100]), ((32, 512), np.linspace(20, 512, 32, dtype=int).tolist())]:
        row = Row("minilm", shape)
        engine = ingot.build(masked, shapes={"input": shape, "mask": shape}, **OPTIONS)
        mask = (np.arange(shape[1]) < np.array(lengths)[:, None]).astype(np.int64)
        cases = {
            "no mask": (tuned_for(row, folder), {"input": row.sample()}),
            f"{mask.mean():.0%} of the keys visible": (engine, {"input": row.sample(), "mask": mask}),
        }
        for name, (one, feed) in cases.items():
            steps = ingot.Benchmark(one, feed).profile(3)
            attention = sum(step.seconds for step in steps if step.name == "attention")
            lines.append([row.size, name, f"{median_ms(one, feed):.4f}", f"{1e3 * attention:.4f}"])
    suite.print_table(["Input", "Mask", "Run, ms", "Attention, ms"], lines, left=2)


def calls(folder: Path, _: list[str]) -> None:
    """A call from Python with NumPy arrays, beside PyTorch's copies of the same arrays and the run itself"""
    from bench.gpu import peer

    lines = []
    for row in suite.select(["minilm", "resnet50:1"]):
        engine, feed = tuned_for(row, folder), {"input": row.sample()}
        context, times = engine.create_context(), []
        for _attempt in range(300):
            start = time.perf_counter()
            (output,) = context.run(feed).values()
            times.append(time.perf_counter() - start)
        call = 1e6 * statistics.median(times)
        copies, run = 1e6 * peer.time_copies(feed["input"], output), 1e3 * median_ms(engine, feed)
        lines.append([row.model, *(f"{us:.0f}" for us in (call, copies, run, call - copies - run))])
    suite.print_table(["Model", "Call, us", "Copies, us", "Run, us", "Added, us"], lines)


SCENARIOS = {scenario.__name__: scenario for scenario in (builds, dynamic, padding, calls)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="SCENARIO", help=", ".join(SCENARIOS))
    parser.add_argument("--only", nargs="+", choices=suite.SUITE, default=[*suite.SUITE], metavar="MODEL")
    suite.add_models_option(parser)
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - SCENARIOS.keys():
        parser.error(f"there is no scenario {min(unknown)}")
    for name in arguments.names or SCENARIOS:
        print(f"## {SCENARIOS[name].__doc__}\n", flush=True)
        SCENARIOS[name](arguments.models, arguments.only)


if __name__ == "__main__":
    main()

"""BERT-base at 1x128, with a memory limit and without"""

from __future__ import annotations

import os
import re
import statistics
from pathlib import Path
from typing import Any

import ingot
from bench.models import suite
from bench.scenarios.setting import Meter, Setting, first_row, mib, only_output, seconds

ROW = first_row("bert_base")


def build(setting: Setting, limit: str | None, path: Path) -> int:
    os.environ["INGOT_CACHE_DIR"] = str(setting.scratch / f"cache {limit}")  # So that it tunes.
    meter = Meter(setting.device)
    options = setting.options | {"shapes": {"input": ROW.shape}, "memory_limit": limit}
    return meter.peak_during(lambda: ingot.build(setting.model(ROW.model), **options).save(path))


def run(device: str, limit: str | None, path: Path) -> tuple[Any, int, float]:
    tokens, meter = ROW.sample(), Meter(device)
    outputs, times = [], []

    def load_and_run() -> None:
        engine = ingot.load(path, device=device, memory_limit=limit)
        times.extend(seconds(lambda: engine(tokens)) for _ in range(7))
        outputs.append(only_output(engine, tokens))

    peak = meter.peak_during(load_and_run)
    return outputs[0], peak, statistics.median(times)


def smallest_limit(device: str, path: Path) -> str:
    try:
        ingot.load(path, device=device, memory_limit="1MiB")
    except ingot.Error as error:
        return re.findall(r"\d+MiB", str(error))[-1]
    raise RuntimeError("the engine loaded under a limit of 1 MiB")


def report(setting: Setting) -> None:
    path, rows, expected = setting.scratch / "limited.engine", [], None
    smallest = suite.isolated(smallest_limit, setting.device, setting.engine(ROW.model))
    for limit in None, "96MiB" if setting.device == "cuda" else "128MiB", smallest:
        build_peak = suite.isolated(build, setting, limit, path)
        actual, peak, time = suite.isolated(run, setting.device, limit, path)
        expected = actual if expected is None else expected
        label = f"{limit}, the smallest" if limit == smallest else limit or "None"
        rows.append(
            [
                label,
                mib(build_peak),
                mib(peak),
                f"{1e3 * time:.1f}",
                f"{suite.relative_error(actual, expected):.1e}",
            ]
        )
    suite.print_table(["Limit", "Peak of the build", "Peak of load and run", "Run, ms", "Distance"], rows)

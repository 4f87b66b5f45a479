"""Builds an engine for the other examples, and measures what it costs."""

import os
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import ingot

CONTEXTS = 500


def seconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def context_bytes(engine: ingot.Engine, feed: dict[str, Any]) -> tuple[int, int]:
    """What one more context that has run adds to the resident set, and to Ingot's memory on the device."""
    first_row = {name: value[:1] for name, value in feed.items()}
    engine(first_row)
    host, device = resident_bytes(), ingot.memory_usage(engine.device).total
    contexts = [engine.create_context() for _ in range(CONTEXTS)]
    for context in contexts:
        context.run(first_row)
    return (resident_bytes() - host) // CONTEXTS, (
        ingot.memory_usage(engine.device).total - device
    ) // CONTEXTS


def build_and_report(model: Path | bytes, feed: dict[str, Any]) -> tuple[ingot.Engine, str]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.engine")
        shapes = {name: value.shape for name, value in feed.items()}
        precision = "fp16" if ingot.gpu_count() > 0 else "fp32"
        build = seconds(lambda: ingot.build(model, shapes=shapes, precision=precision).save(path))

        engine = ingot.load(path)
        run = statistics.median(seconds(lambda: engine(feed)) for _ in range(20))
        host, device = context_bytes(engine, feed)

        # Too little for the weights, which are then streamed through it.
        weights = engine.memory().weights
        limit = weights * 3 // 4 + (9 << 20) >> 20
        limited = ingot.load(path, memory_limit=f"{limit}MiB")
        slower = statistics.median(seconds(lambda: limited(feed)) for _ in range(5))
        pairs = zip(limited(feed).values(), engine(feed).values(), strict=True)
        verdict = (
            "the same results" if all(np.allclose(a, b, atol=1e-2) for a, b in pairs) else "OTHER RESULTS"
        )

    return engine, "\n".join(
        [
            f"On {engine.device} in {precision}, with {weights / 2**20:.0f} MiB of weights:",
            f"  build    {build:.2f} s",
            f"  load     {1e3 * engine.load_report.total:.1f} ms",
            f"  run      {1e3 * run:.2f} ms",
            f"  context  {host} bytes of the process's memory each, and {device} for tensors",
            f"  limit    {1e3 * slower:.2f} ms for a run within {limit} MiB, with {verdict}",
        ]
    )

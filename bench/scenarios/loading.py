"""Loading, in milliseconds: the best of five, with a warm file cache and checksums verified"""

from __future__ import annotations

import os
import subprocess
from collections.abc import Callable
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # ONNX Runtime reports itself as soon as it is imported.

import numpy as np
import onnxruntime

import ingot
from bench.models import suite
from bench.scenarios.setting import Setting, command, first_row, mib, seconds


def best_ms(load: Callable[[], object]) -> str:
    """Freeing what was loaded is not timed."""
    kept: list[object] = []
    times = []
    for _ in range(5):
        kept.clear()
        times.append(seconds(lambda: kept.append(load())))
    return f"{1e3 * min(times):.1f}"


def measure(setting: Setting, name: str, path: Path) -> list[str]:
    device, data, model = setting.device, path.read_bytes(), setting.model(name)
    from_file = best_ms(lambda: ingot.load(path, device=device))
    parts = ingot.load(path, device=device).load_report
    from_bytes = best_ms(lambda: ingot.load(data, device=device))

    x = first_row(name).sample()

    def load_and_run() -> ingot.Engine:
        engine = ingot.load(path, device=device)
        engine(x)
        return engine

    first_answer = best_ms(load_and_run)
    mapped = best_ms(lambda: ingot.load(path, device=device, map_files=True))

    np.save(setting.scratch / "input.npy", x)
    run = [command(), "run", path, "--device", device, "--input", setting.scratch / "input.npy"]
    whole_process = best_ms(lambda: subprocess.check_output(run))

    peer = best_ms(lambda: onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"]))
    split = " + ".join(f"{1e3 * part:.1f}" for part in (parts.map + parts.verify, parts.upload, parts.code))
    return [name, mib(len(data)), from_file, split, mapped, from_bytes, first_answer, whole_process, peer]


def report(setting: Setting) -> None:
    rows = [
        suite.isolated(measure, setting, name, setting.engine(name)) for name in ("googlenet", "bert_base")
    ]
    header = ["Model", "Engine", "From a file", "Read + upload + code", "Mapped", "From bytes"]
    suite.print_table(
        [*header, "To the first answer", "A whole `ingot run`", "ONNX Runtime's CPU session"], rows
    )

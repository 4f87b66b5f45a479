"""ResNet-50 built in FP16 for other devices, and opened here"""

from __future__ import annotations

import os
from pathlib import Path

import ingot
from bench.models import suite
from bench.scenarios.setting import Setting, build_file, first_row, mib, only_output


def reopen(setting: Setting, path: Path, native: Path) -> list[str]:
    os.environ["INGOT_CACHE_DIR"] = str(setting.scratch / f"cache of {path.stem}")
    first, second = (ingot.load(path, device=setting.device) for _ in range(2))
    image = first_row("resnet50").sample()
    error = suite.relative_error(
        only_output(second, image), only_output(ingot.load(native, device=setting.device), image)
    )
    return [f"{1e3 * engine.load_report.total:.0f}" for engine in (first, second)] + [f"{error:.1e}"]


def report(setting: Setting) -> None:
    model, rows = setting.model("resnet50"), []
    for devices in "sm_86", "cpu", "sm_75,sm_86,cpu":
        path = setting.scratch / f"{devices}.engine"
        suite.isolated(build_file, model, path, {"device": devices, "precision": "fp16", "effort": 0})
        size = path.stat().st_size
        reopened = suite.isolated(reopen, setting, path, setting.engine("resnet50"))
        rows.append([devices, mib(size), f"{size / model.stat().st_size:.2f}x", *reopened])
    suite.print_table(
        ["Built for", "Size", "Of the ONNX", "First load, ms", "Second", "Distance from a native engine"],
        rows,
    )

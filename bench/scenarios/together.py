"""Four engines in one process, in milliseconds"""

from __future__ import annotations

import json
import subprocess
from pathlib import Path
from typing import Any

from bench.models import suite
from bench.scenarios.setting import Setting, command

MODELS = "resnet50", "googlenet", "detector", "depth"


def bench(device: str, *engines: Path, rate: int = 0) -> Any:
    arguments = [command(), "bench", *engines, "--device", device, "--rate", str(rate), "--json"]
    return json.loads(subprocess.check_output(arguments))


def report(setting: Setting) -> None:
    engines = [setting.engine(name) for name in MODELS]
    apart = [bench(setting.device, engine)["engines"][0]["alone"]["median_ms"] for engine in engines]
    # A CPU cannot keep a camera's pace on these four.
    together = bench(setting.device, *engines, rate=30 if setting.device == "cuda" else 0)

    header = ["Model", "Own process", "Others idle", "In turn", "At once"]
    rows = []
    for name, alone, times in zip(MODELS, apart, together["engines"], strict=True):
        figures = [alone, *(times[way]["median_ms"] for way in ("alone", "in_turn", "at_once"))]
        figures += [times["paced"]["median_ms"], times["paced"]["p99_ms"]] if "paced" in times else []
        rows.append([name, *(f"{ms:.2f}" for ms in figures)])
    idle = sum(times["alone"]["median_ms"] for times in together["engines"])
    rounds = sum(apart), idle, together["round_in_turn_ms"], together["round_at_once_ms"]
    rows.append(["One run of each", *(f"{ms:.2f}" for ms in rounds)])
    if len(rows[0]) > len(header):
        header += ["At 30 a second, from the host", "p99"]
        rows[-1] += ["", ""]
    suite.print_table(header, rows)

"""The rows that the benchmarks measure, and what they share. Nothing here needs PyTorch."""

from __future__ import annotations

import argparse
import multiprocessing
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import ingot

Shape = tuple[int, ...]
T = TypeVar("T")

ROOT = Path(__file__).resolve().parents[2]
DEFAULT_FOLDER = ROOT / ".cache" / "suite"


@dataclass(frozen=True)
class Network:
    shapes: tuple[Shape, ...]
    dynamic: dict[int, str] = field(default_factory=lambda: {0: "batch"})
    tokens: bool = False


def images(side: int, *batches: int) -> Network:
    return Network(tuple((batch, 3, side, side) for batch in batches))


def text(*shapes: Shape) -> Network:
    return Network(shapes, {0: "batch", 1: "sequence"}, tokens=True)


SUITE = {
    "resnet50": images(224, 1, 128),
    "googlenet": images(224, 1),
    "mobilenet_v2": images(224, 1, 128),
    "efficientnet_b0": images(224, 1),
    "detector": images(640, 1, 16),
    "text_line": Network(((1, 1, 64, 320),), {0: "batch", 3: "width"}),
    "depth": Network(((1, 3, 384, 1120),)),
    "minilm": text((1, 128)),
    "bert_base": text((1, 128), (32, 384)),
    "vit_b16": images(224, 1, 64),
    "gpt2": text((1, 1024)),
    "whisper_encoder": Network(((1, 80, 3000),)),
}
ODD_SIZES = {"batch": 3, "width": 172, "sequence": 37}


@dataclass(frozen=True)
class Row:
    model: str
    shape: Shape

    @property
    def key(self) -> str:
        """What selects it on a command line."""
        return f"{self.model}:{self.shape[0]}"

    @property
    def size(self) -> str:
        return "x".join(map(str, self.shape))

    def odd(self) -> Row:
        """The same model at sizes that no engine is tuned for."""
        dynamic = SUITE[self.model].dynamic
        return Row(
            self.model, tuple(ODD_SIZES[dynamic[i]] if i in dynamic else n for i, n in enumerate(self.shape))
        )

    def sample(self, seed: int = 1) -> NDArray[Any]:
        random = np.random.default_rng(seed)
        if SUITE[self.model].tokens:
            return random.integers(0, 30000, self.shape)
        return random.standard_normal(self.shape, np.float32)


ROWS = [Row(model, shape) for model, network in SUITE.items() for shape in network.shapes]


def select(names: Sequence[str]) -> list[Row]:
    """Each name is a model, or a model and a batch size, as in resnet50:128. None selects every row."""
    if unknown := set(names) - {name for row in ROWS for name in (row.model, row.key)}:
        sys.exit(f"there is no row {min(unknown)}; the rows are {' '.join(row.key for row in ROWS)}")
    return [row for row in ROWS if not names or row.model in names or row.key in names]


def add_models_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--models",
        type=Path,
        default=DEFAULT_FOLDER,
        help="where the ONNX files are, or go",
    )


def run_exporter(module: str, *arguments: str | Path) -> None:
    """Runs a module of this package in a process of its own, so that only that one imports PyTorch."""
    command = [sys.executable, "-m", f"{__package__}.{module}", *arguments]
    subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.DEVNULL)


def exported(model: str, folder: Path) -> Path:
    path = folder / f"{model}.onnx"
    if not path.exists():
        run_exporter("networks", folder.resolve(), model)
    return path


def isolated(function: Callable[..., T], *arguments: object) -> T:
    """Calls it in a new process, so that it starts cold and a crash costs one row."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def relative_error(actual: NDArray[Any], expected: NDArray[Any]) -> float:
    if actual.shape != expected.shape:
        return float("inf")
    exact = expected.astype(np.float64)
    return float(np.sqrt(np.square(actual - exact).sum() / np.square(exact).sum()))


def share_in_float(engine: ingot.Engine) -> float:
    """Of the arithmetic of a quantised engine's layers."""
    layers = [step for step in engine.info().plans[0].steps if step.reason]
    in_float = sum(step.flops for step in layers if step.precision not in ("int8", "fp8"))
    return in_float / max(sum(step.flops for step in layers), 1)


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]], left: int = 1) -> None:
    """As Markdown, with the first `left` columns aligned to the left."""
    lines = [header, *rows]
    widths = [max(3, *(len(line[i]) for line in lines)) for i in range(len(header))]
    rule = ["-" * width if i < left else "-" * (width - 1) + ":" for i, width in enumerate(widths)]
    for line in [header, rule, *lines[1:]]:
        cells = (cell.ljust(widths[i]) if i < left else cell.rjust(widths[i]) for i, cell in enumerate(line))
        print("| " + " | ".join(cells) + " |")
    print(flush=True)


def print_verdict(ratios: Sequence[float], peer: str, failures: Sequence[str]) -> None:
    """Exits with status 1 if any row failed or was wrong."""
    if ratios:
        mean = statistics.geometric_mean(ratios)
        print(f"Geometric mean of {len(ratios)} rows: {mean:.2f}x {peer}; lowest {min(ratios):.2f}x")
    if failures:
        sys.exit("\n".join(f"FAILED {failure}" for failure in failures))

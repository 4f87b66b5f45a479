"""Prints a bar chart of speed ratios as SVG, from the files that the two suites write with --json."""

from __future__ import annotations

import argparse
import json
import math
import statistics
from collections.abc import Mapping
from pathlib import Path
from xml.sax.saxutils import escape

WIDTH, LABELS, TOP, ROW = 760, 230, 44, 22


def speed_ratios(ratios: Mapping[str, float], title: str) -> str:
    bars = [*sorted(ratios.items(), key=lambda bar: -bar[1])]
    bars.append(("geometric mean", statistics.geometric_mean(ratios.values())))
    most = math.ceil(max(ratios.values()))
    scale = (WIDTH - LABELS - 50) / most
    bottom = TOP + ROW * len(bars)

    parts = [
        f'<rect width="{WIDTH}" height="{bottom + 28}" fill="white"/>',
        f'<text x="12" y="24" font-size="14" font-weight="bold">{escape(title)}</text>',
    ]
    for row, (label, ratio) in enumerate(bars):
        y, length = TOP + ROW * row, ratio * scale
        colour = "#b4641e" if row == len(bars) - 1 else "#4a7ba6"
        parts += [
            f'<text x="{LABELS - 8}" y="{y + 13}" text-anchor="end">{escape(label)}</text>',
            f'<rect x="{LABELS}" y="{y}" width="{length:.0f}" height="{ROW - 5}" fill="{colour}"/>',
            f'<text x="{LABELS + length + 5:.0f}" y="{y + 13}">{ratio:.2f}x</text>',
        ]
    peer = f"{LABELS + scale:.0f}"
    parts += [
        f'<path d="M{peer} {TOP - 4}V{bottom + 2}" stroke="black" stroke-dasharray="3"/>',
        f'<text x="{peer}" y="{bottom + 17}" text-anchor="middle">the peer</text>',
    ]
    size = f'width="{WIDTH}" height="{bottom + 28}" font-family="sans-serif" font-size="12"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size}>', *parts, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", nargs="+", type=Path)
    parser.add_argument(
        "--title", default="Ingot's speed over torch.compile under CUDA graphs on an H100, FP16"
    )
    arguments = parser.parse_args()
    rows = [row for path in arguments.results for row in json.loads(path.read_text()).items()]
    print(speed_ratios({label: row["speed"] for label, row in rows if row["speed"]}, arguments.title), end="")


if __name__ == "__main__":
    main()

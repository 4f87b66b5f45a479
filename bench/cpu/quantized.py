"""Quantised models on the CPU: Ingot beside its own FP32, and beside ONNX Runtime on the same file.

ONNX Runtime's quantiser makes the files. For Ingot's own, see `bench.cpu.speed --precision int8`.
"""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

import ingot
from bench.cpu import speed
from bench.models import ort_quantize, suite
from bench.models.suite import Row

PEER = "ONNX Runtime"
EXACT_PEER = "ONNX Runtime, exact"
# Rounding to 8 bits magnifies any last bit, so results are judged by their distance from FP32.
MOST_ERROR_OVER_PEERS = 1.5


def measure(
    row: Row, model: Path, quantized: Path, arguments: argparse.Namespace
) -> tuple[dict[str, float], dict[str, float]]:
    """Each side's milliseconds, and its distance from ONNX Runtime in FP32."""
    options: ingot.Options = {"device": "cpu", "shapes": {"input": row.shape}}
    sides = {
        "Ingot": speed.ingot_side(ingot.build(quantized, **options), arguments.threads),
        speed.OWN_FP32: speed.ingot_side(ingot.build(model, **options), arguments.threads),
        PEER: speed.onnxruntime_peer(quantized, arguments.threads),
    }
    if arguments.exact_peer:
        sides[EXACT_PEER] = speed.onnxruntime_peer(quantized, arguments.threads, exact_sums=True)
    x = row.sample()
    expected = speed.onnxruntime_peer(model, arguments.threads)(x)
    errors = {name: suite.relative_error(run(x), expected) for name, run in sides.items()}
    return speed.median_milliseconds(sides, x, arguments.seconds), errors


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    speed.add_common_options(parser)
    schemes = "; ".join(f"{name}: {text}" for name, text in ort_quantize.SCHEMES.items())
    parser.add_argument("--scheme", choices=ort_quantize.SCHEMES, default="qdq", help=schemes)
    parser.add_argument("--tokens", type=int, help="in place of a text model's own")
    parser.add_argument(
        "--exact-peer",
        action="store_true",
        help="also ONNX Runtime with sums that cannot saturate without VNNI",
    )
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    ratios: dict[str, list[float]] = {speed.OWN_FP32: [], PEER: []}
    if arguments.exact_peer:
        ratios[EXACT_PEER] = []
    lines, failures = [], []
    for first in speed.suite_rows(arguments.rows):
        print(first.key, file=sys.stderr)
        has_tokens = arguments.tokens and suite.SUITE[first.model].tokens
        row = Row(first.model, (first.shape[0], arguments.tokens)) if has_tokens else first
        model = suite.exported(row.model, arguments.models)
        try:
            quantized = suite.isolated(ort_quantize.quantized, model, first, arguments.scheme)
            milliseconds, errors = suite.isolated(measure, row, model, quantized, arguments)
        except RuntimeError as error:
            failures.append(f"{row.key}: {error}")
            continue
        if not errors["Ingot"] <= MOST_ERROR_OVER_PEERS * errors[PEER]:
            failures.append(f"{row.key}: its error is above {MOST_ERROR_OVER_PEERS} times the peer's")
        line = [row.model, row.size, f"{milliseconds['Ingot']:.2f}"]
        for side, side_ratios in ratios.items():
            side_ratios.append(milliseconds[side] / milliseconds["Ingot"])
            line += [f"{milliseconds[side]:.2f}", f"{side_ratios[-1]:.2f}x"]
        of_peers = ", ".join(f"{errors[side]:.3f}" for side in (PEER, EXACT_PEER) if side in errors)
        lines.append([*line, f"{errors['Ingot']:.3f} ({of_peers})"])

    side_columns = [column for side in ratios for column in (f"{side}, ms", "Speed")]
    suite.print_table(["Model", "Input", "Ingot, ms", *side_columns, "Error (the peer's)"], lines, left=2)
    suite.print_verdict(ratios[speed.OWN_FP32], speed.OWN_FP32, [])
    suite.print_verdict(ratios[PEER], f"{PEER} on {arguments.threads} threads", failures)


if __name__ == "__main__":
    main()

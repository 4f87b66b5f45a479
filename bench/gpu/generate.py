"""Milliseconds a token through `ingot.Generator`, for a model of Llama 3.2 1B's shape, sampling included.

Each request has a prompt of its own, and the timed tokens follow it. The floor is one read of the weights and
of the caches at 3.0 TB/s, which is what a copy reaches on an H100.
"""

from __future__ import annotations

import argparse
import tempfile
from pathlib import Path

import numpy as np

import ingot
from bench.models import decoders
from ingot.generate.timing import measure

BYTES_A_SECOND = 3.0e12
NEW_TOKENS = 97
# The batch, the prompt's length, and the temperature, which brings a top-k of 50.
CASES = [
    (1, 1024, 0),
    (1, 1024, 0.7),
    (32, 1024, 0),
    (32, 1024, 0.7),
    (1, 128, 0),
    (1, 4096, 0),
    (1, 8000, 0),
]


def report(name: str, model: ingot.Generator, shape: decoders.Shape, runs: int) -> None:
    weights = model.decoder.memory().weights
    for batch, length, temperature in CASES:
        speed = measure(model, length, NEW_TOKENS, batch, runs, temperature)
        cache = batch * (length + NEW_TOKENS // 2) * shape.layers * 2 * shape.key_heads * shape.depth * 2
        floor = (weights + cache) / BYTES_A_SECOND
        figures = (
            f"{speed.seconds_a_step * 1e3:.3f} | {floor * 1e3:.3f} | {speed.seconds_to_first_token * 1e3:.1f}"
        )
        print(
            f"| {name} | {batch} | {length} | {'sampled' if temperature else 'greedy'} | {figures} |",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bits", type=int, nargs="+", default=[16, 4], choices=[16, 8, 4])
    parser.add_argument("--runs", type=int, default=3)
    flags = parser.parse_args()
    print("| Weights | Batch | Prompt | Tokens | ms a token | Floor | First token, ms |\n" + "|---" * 7 + "|")
    for bits in flags.bits:
        with tempfile.TemporaryDirectory() as folder:
            decoders.write(Path(folder), decoders.LLAMA_1B, np.float16, None if bits == 16 else bits)
            report(
                "FP16" if bits == 16 else f"{bits} bits",
                ingot.Generator(folder, device="cuda"),
                decoders.LLAMA_1B,
                flags.runs,
            )


if __name__ == "__main__":
    main()

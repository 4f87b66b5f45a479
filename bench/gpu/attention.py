"""Attention in FP16 beside PyTorch's, timed as bench.gpu.operators does."""

from __future__ import annotations

import argparse
from dataclasses import dataclass
from functools import partial

import torch
from torch.nn.functional import scaled_dot_product_attention

from bench.gpu.operators import TOLERANCE, measure
from bench.models import suite

# Every row has the same number of tokens and of channels, in longer or shorter sequences and heads.
TOKENS, CHANNELS = 16384, 2048


@dataclass(frozen=True)
class Case:
    keys: int
    width: int
    is_causal: bool

    @property
    def name(self) -> str:
        return f"{self.keys} keys, {self.width} wide{', causal' if self.is_causal else ''}"

    def teraflops(self, milliseconds: float) -> float:
        """Two products, of which a causal mask hides half."""
        operations = 4 * TOKENS * self.keys * CHANNELS / (2 if self.is_causal else 1)
        return operations / milliseconds / 1e9

    def inputs(self) -> list[torch.Tensor]:
        shape = (TOKENS // self.keys, CHANNELS // self.width, self.keys, self.width)
        return [torch.randn(shape, dtype=torch.half) for _ in range(3)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keys", type=int, nargs="+", choices=[1024, 2048, 4096, 8192], default=[4096])
    parser.add_argument("--widths", type=int, nargs="+", choices=[32, 64, 128, 256], default=[64, 128, 256])
    arguments = parser.parse_args()
    cases = [
        Case(keys, width, is_causal)
        for keys in arguments.keys
        for width in arguments.widths
        for is_causal in (False, True)
    ]
    timings = {
        case: measure(
            case.name, partial(scaled_dot_product_attention, is_causal=case.is_causal), case.inputs()
        )
        for case in cases
    }
    suite.print_table(
        ["Attention", "Ingot, TFLOP/s", "PyTorch, TFLOP/s", "Speed"],
        (
            [t.name, f"{case.teraflops(t.own):.0f}", f"{case.teraflops(t.peer):.0f}", f"{t.speed:.2f}x"]
            for case, t in timings.items()
        ),
    )
    failures = [f"{t.name}: off by {t.error:.1e}" for t in timings.values() if not t.error <= TOLERANCE]
    suite.print_verdict([timing.speed for timing in timings.values()], "PyTorch", failures)


if __name__ == "__main__":
    main()

"""How fast a generator is."""

from __future__ import annotations

import statistics
import time
from dataclasses import dataclass

import numpy as np

from ingot.error import Error
from ingot.generate.generator import Generator


@dataclass(frozen=True)
class Speed:
    seconds_to_first_token: float
    """Of one prompt alone."""
    seconds_a_step: float
    """For one more token of every row."""


def _run_once(model: Generator, prompts: list[list[int]], new_tokens: int, temperature: float) -> Speed:
    began = time.perf_counter()
    # A row decodes while the later prompts are read, so it needs more tokens to be there at the end.
    streams = [
        model.stream_ids(
            prompt,
            max_tokens=new_tokens + (len(prompts) - 1 - row) * len(prompt),
            temperature=temperature,
            stop_tokens=[],
        )
        for row, prompt in enumerate(prompts)
    ]
    next(streams[0])
    first_token = time.perf_counter() - began
    if len(streams) > 1:
        next(streams[-1])
    began = time.perf_counter()
    steps = sum(len(tokens) for tokens in streams[-1])
    seconds = time.perf_counter() - began
    for stream in streams:
        stream.close()
    if steps == 0:
        raise Error("the prompt leaves no room in the model's context to time new tokens")
    return Speed(first_token, seconds / steps)


def measure(
    model: Generator,
    prompt_tokens: int,
    new_tokens: int,
    batch: int = 1,
    runs: int = 3,
    temperature: float = 0,
) -> Speed:
    """The median of some runs, after one that warms up. Fresh prompts keep caches from being reused."""
    vocabulary, random = int(model.decoder.outputs[0].shape[-1]), np.random.default_rng(0)
    speeds = [
        _run_once(
            model, random.integers(0, vocabulary, (batch, prompt_tokens)).tolist(), new_tokens, temperature
        )
        for _ in range(runs + 1)
    ][1:]
    return Speed(
        statistics.median(speed.seconds_to_first_token for speed in speeds),
        statistics.median(speed.seconds_a_step for speed in speeds),
    )

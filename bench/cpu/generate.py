"""Tokens a second through `ingot.Generator`, beside onnxruntime-genai on the same folder and threads.

    python -m onnxruntime_genai.models.builder -m HuggingFaceTB/SmolLM2-135M-Instruct -p int4 -e cpu -o FOLDER
    python -m bench.cpu.generate FOLDER

Both decode greedily after a fresh prompt of random tokens. They take turns, and each figure is a median.
"""

from __future__ import annotations

import argparse
import json
import os
import statistics
import time

import numpy as np

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime_genai as genai

import ingot

NEW_TOKENS = 64


def time_ingot(model: ingot.Generator, prompt: list[int]) -> tuple[float, float]:
    began = time.perf_counter()
    stream = model.stream_ids(prompt, max_tokens=NEW_TOKENS + 1, temperature=0, stop_tokens=[])
    next(stream)
    first = time.perf_counter()
    count = sum(map(len, stream))
    return len(prompt) / (first - began), count / (time.perf_counter() - first)


def time_peer(model: genai.Model, prompt: list[int]) -> tuple[float, float]:
    settings, length = genai.GeneratorParams(model), len(prompt) + NEW_TOKENS + 1
    settings.set_search_options(max_length=length, min_length=length, do_sample=False)
    generator = genai.Generator(model, settings)
    began = time.perf_counter()
    generator.append_tokens(prompt)
    generator.generate_next_token()
    first = time.perf_counter()
    for _ in range(NEW_TOKENS):
        generator.generate_next_token()
    return len(prompt) / (first - began), NEW_TOKENS / (time.perf_counter() - first)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder")
    parser.add_argument("--lengths", type=int, nargs="+", default=[128, 1024, 4096])
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--runs", type=int, default=5)
    flags = parser.parse_args()
    genai.disable_telemetry_events()
    config = genai.Config(flags.folder)
    config.overlay(
        json.dumps({"model": {"decoder": {"session_options": {"intra_op_num_threads": flags.threads}}}})
    )
    sides = (
        (time_ingot, ingot.Generator(flags.folder, device="cpu", threads=flags.threads)),
        (time_peer, genai.Model(config)),
    )
    vocabulary, random = sides[0][1].decoder.outputs[0].shape[-1], np.random.default_rng(0)
    for measure, model in sides:
        measure(model, random.integers(0, vocabulary, 32).tolist())

    print("| Prompt | Prefill: Ingot | Peer | Ratio | Decoding: Ingot | Peer | Ratio |\n" + "|---" * 7 + "|")
    for length in flags.lengths:
        prompts = random.integers(0, vocabulary, (flags.runs, length)).tolist()
        runs = [[measure(model, prompt) for measure, model in sides] for prompt in prompts]
        cells = [str(length)]
        for phase in range(2):
            ours, theirs = (statistics.median(run[side][phase] for run in runs) for side in range(2))
            cells += [f"{ours:.0f}", f"{theirs:.0f}", f"{ours / theirs:.2f}x"]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()

"""`generate` of transformers under torch.compile(backend="ingot"), beside eager PyTorch, on the CPU in FP32.

The model has the sizes of SmolLM2-135M, and seeded weights. Each timed prompt has a length not seen before.
A speed is the median over the prompts, in new tokens a second, with the time for the prompt included.
"""

from __future__ import annotations

import argparse
import statistics
import time
from collections.abc import Callable

import torch
import transformers

from bench.models import suite

SMOLLM2 = {
    "hidden_size": 576,
    "intermediate_size": 1536,
    "num_hidden_layers": 30,
    "num_attention_heads": 9,
    "num_key_value_heads": 3,
    "vocab_size": 49152,
    "tie_word_embeddings": True,
}
NEW_TOKENS = 24
# PyTorch makes a size dynamic once it has seen two.
FIRST_LENGTHS, TIMED_LENGTHS = (8, 13), (17, 21, 30)

Generator = Callable[[torch.Tensor], torch.Tensor]


def prompt_of(length: int) -> torch.Tensor:
    return torch.randint(SMOLLM2["vocab_size"], (1, length), generator=torch.manual_seed(length))


def generator(model: torch.nn.Module, forward: Callable[..., object], cache: str) -> Generator:
    def generate(prompt: torch.Tensor) -> torch.Tensor:
        model.forward = forward
        lengths = {"min_new_tokens": NEW_TOKENS, "max_new_tokens": NEW_TOKENS}
        return model.generate(prompt, cache_implementation=cache, disable_compile=True, **lengths)

    return generate


def speeds_of(generators: list[Generator]) -> tuple[list[float], bool]:
    """They take turns. The second result is whether they all gave the same tokens."""
    speeds: list[list[float]] = [[] for _ in generators]
    agree = True
    for prompt in map(prompt_of, TIMED_LENGTHS):
        answers = []
        for generate, own in zip(generators, speeds, strict=True):
            start = time.perf_counter()
            answers.append(generate(prompt))
            own.append(NEW_TOKENS / (time.perf_counter() - start))
        agree &= all(torch.equal(answer, answers[0]) for answer in answers)
    return [statistics.median(each) for each in speeds], agree


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--freezing", action="store_true", help="promise that the weights stay")
    arguments = parser.parse_args()
    torch.set_grad_enabled(False)
    torch.manual_seed(0)
    model = transformers.LlamaForCausalLM(transformers.LlamaConfig(**SMOLLM2)).eval()
    eager = model.forward

    lines, ratios, failures = [], [], []
    for cache in "dynamic", "static":
        torch.compiler.reset()
        compiled = torch.compile(eager, backend="ingot", options={"freezing": arguments.freezing})
        generators = [generator(model, forward, cache) for forward in (eager, compiled)]
        start = time.perf_counter()
        for length in FIRST_LENGTHS:
            generators[1](prompt_of(length))
        compiling = time.perf_counter() - start
        (theirs, ours), agree = speeds_of(generators)
        ratios.append(ours / theirs)
        lines.append([cache, f"{theirs:.1f}", f"{ours:.1f}", f"{ratios[-1]:.2f}x", f"{compiling:.0f}"])
        if not agree:
            failures.append(f"with a {cache} cache the tokens differ")
    suite.print_table(["KV cache", "Eager", "Ingot", "Speed", "Compiling, s"], lines)
    suite.print_verdict(ratios, "eager PyTorch", failures)


if __name__ == "__main__":
    main()

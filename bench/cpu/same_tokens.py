"""Whether `ingot.Generator` gives transformers' greedy tokens in FP32, alone and in a mixed batch.

    optimum-cli export onnx --model google-t5/t5-small FOLDER
    python -m bench.cpu.same_tokens google-t5/t5-small FOLDER

It takes a chat model, a T5 or a Whisper, and fails if any tokens differ.
"""

from __future__ import annotations

import argparse
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Any

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

import torch
import transformers

import ingot
from bench.models.real_models import SPEECH_RATE, speech

NEW_TOKENS = 32
TEXTS = [
    "Hello.",
    "Why is the sky blue?",
    "Name three rivers of Europe, and say through which countries each of them flows on its way to the sea.",
    "The committee met on Tuesday to discuss the budget. " * 6,
]

Results = tuple[list[Any], list[Any], list[Any]]  # Of transformers, alone, and together.


def compare_text(name: str, model: ingot.Generator) -> Results:
    has_encoder = model.encoder is not None
    kind: Any = transformers.AutoModelForSeq2SeqLM if has_encoder else transformers.AutoModelForCausalLM
    peer = kind.from_pretrained(name, dtype=torch.float32)
    prompts = [
        model.encode(
            f"translate English to German: {text}" if has_encoder else [{"role": "user", "content": text}]
        )
        for text in TEXTS
    ]
    expected = []
    for ids in prompts:
        tokens = peer.generate(torch.tensor([ids]), max_new_tokens=NEW_TOKENS, do_sample=False)[0].tolist()
        expected.append(tokens[1 if has_encoder else len(ids) :])
    alone = [model.generate_ids([ids], max_tokens=NEW_TOKENS, temperature=0)[0] for ids in prompts]
    return expected, alone, model.generate_ids(prompts, max_tokens=NEW_TOKENS, temperature=0)


def compare_speech(name: str, model: ingot.Generator) -> Results:
    processor: Any = transformers.WhisperProcessor.from_pretrained(name)
    peer: Any = transformers.WhisperForConditionalGeneration.from_pretrained(name, dtype=torch.float32)
    whole = speech()
    sounds = [whole, whole[: len(whole) // 2], whole[len(whole) // 3 :]]
    expected = []
    for sound in sounds:
        features = processor(sound, sampling_rate=SPEECH_RATE, return_tensors="pt").input_features
        tokens = peer.generate(features, task="transcribe", max_new_tokens=NEW_TOKENS)[0]
        expected.append(processor.decode(tokens, skip_special_tokens=True).strip())

    def transcribe(sound: Any) -> str:
        return model.transcribe(sound, rate=SPEECH_RATE, max_tokens=NEW_TOKENS).text

    with ThreadPoolExecutor(len(sounds)) as threads:
        return expected, list(map(transcribe, sounds)), list(threads.map(transcribe, sounds))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("name", help="on the hub")
    parser.add_argument("folder", help="its export")
    parser.add_argument("--device", default="cpu")
    flags = parser.parse_args()
    model = ingot.Generator(flags.folder, device=flags.device, precision="fp32")
    is_speech = model.encoder is not None and model.encoder.inputs[0].name == "input_features"
    expected, alone, together = (compare_speech if is_speech else compare_text)(flags.name, model)
    for results in zip(expected, alone, together, strict=True):
        if results.count(results[0]) < len(results):
            print("transformers: {}\nalone:        {}\ntogether:     {}".format(*results))
    for label, results in ("alone", alone), ("together", together):
        same = sum(ours == theirs for ours, theirs in zip(results, expected, strict=True))
        print(f"{flags.name}, {label}: {same} of {len(expected)} are the same")
    sys.exit(alone != expected or together != expected)


if __name__ == "__main__":
    main()

"""real_exports.py NAME PATH: exports a trained model, and saves feeds of real input beside it."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

import numpy as np
import skimage.data
import torch
import transformers

from bench.models import real_models

Tensors = dict[str, torch.Tensor]
Export = tuple[torch.nn.Module, list[Tensors], dict[str, dict[int, str]]]


class Outputs(torch.nn.Module):
    """Takes tensors in order, and gives some fields of a transformers model's result."""

    def __init__(self, model: Any, inputs: list[str], fields: list[str], **settings: Any) -> None:
        super().__init__()
        self.model, self.inputs, self.fields, self.settings = model, inputs, fields, settings

    def forward(self, *tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
        result = self.model(**dict(zip(self.inputs, tensors, strict=True)), **self.settings)
        return tuple(result[field] for field in self.fields)


class CachedDecoder(torch.nn.Module):
    """(tokens, mask, key 0, value 0, ...) -> (logits, key 0, value 0, ...)"""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(
        self, tokens: torch.Tensor, mask: torch.Tensor, *past: torch.Tensor
    ) -> tuple[torch.Tensor, ...]:
        cache = transformers.DynamicCache(zip(past[::2], past[1::2], strict=True))
        logits = self.model(tokens, attention_mask=mask, past_key_values=cache).logits
        return logits, *(tensor for layer in cache.layers for tensor in (layer.keys, layer.values))


def whisper_tiny(name: str) -> Export:
    processor = transformers.WhisperProcessor.from_pretrained(name)
    model = transformers.WhisperForConditionalGeneration.from_pretrained(name)
    features = processor(real_models.speech(), sampling_rate=real_models.SPEECH_RATE, return_tensors="pt")
    tokens = torch.tensor([processor.tokenizer(" The quick brown fox jumps over the lazy dog.").input_ids])
    feeds = [
        {
            "input_features": features.input_features,
            "decoder_input_ids": prefix,
            "decoder_attention_mask": torch.ones_like(prefix),
        }
        for prefix in (tokens[:, :5], tokens)
    ]
    dynamic = {name: {1: "tokens"} for name in feeds[0] if name.startswith("decoder")}
    return Outputs(model, list(feeds[0]), ["logits"], use_cache=False), feeds, dynamic


def distilgpt2(name: str) -> Export:
    decoder = CachedDecoder(transformers.AutoModelForCausalLM.from_pretrained(name)).eval()
    tokens = torch.tensor([transformers.AutoTokenizer.from_pretrained(name)(real_models.LINE).input_ids])
    names = [f"past_{kind}_{layer}" for layer in range(6) for kind in ("key", "value")]
    past, feeds = [torch.zeros(1, 12, 0, 64)] * len(names), []
    for _ in range(4):
        mask = torch.ones(1, past[0].shape[2] + tokens.shape[1], dtype=torch.int64)
        feeds.append({"tokens": tokens, "mask": mask} | dict(zip(names, past, strict=True)))
        logits, *past = decoder(*feeds[-1].values())
        tokens = logits[:, -1:].argmax(-1)
    # The first feed is traced, so it must have both a past and several tokens.
    mask = torch.ones(1, past[0].shape[2] + 3, dtype=torch.int64)
    feeds.insert(0, {"tokens": tokens.repeat(1, 3), "mask": mask} | dict(zip(names, past, strict=True)))
    return (
        decoder,
        feeds,
        {"tokens": {1: "fresh"}, "mask": {1: "total"}} | {name: {2: "past"} for name in names},
    )


def detr(name: str) -> Export:
    processor = transformers.AutoImageProcessor.from_pretrained(name)
    model = transformers.DetrForObjectDetection.from_pretrained(name)
    size = {"shortest_edge": 480, "longest_edge": 800}
    pictures = skimage.data.astronaut(), skimage.data.chelsea()
    feeds = [
        {"pixel_values": processor(picture, size=size, return_tensors="pt").pixel_values}
        for picture in pictures
    ]
    return (
        Outputs(model, ["pixel_values"], ["logits", "pred_boxes"]),
        feeds,
        {"pixel_values": {2: "height", 3: "width"}},
    )


def main() -> None:
    name, path = sys.argv[1], Path(sys.argv[2])
    path.parent.mkdir(parents=True, exist_ok=True)
    export = {"whisper_tiny": whisper_tiny, "distilgpt2": distilgpt2, "detr": detr}[name]
    with torch.no_grad():
        module, feeds, dynamic = export(real_models.EXPORTED[name])
        for number, feed in enumerate(feeds):
            np.savez(path.with_suffix(f".{number}.npz"), **{key: x.numpy() for key, x in feed.items()})
        example = tuple(feeds[0].values())
        torch.onnx.export(
            module.eval(),
            example,
            path,
            input_names=list(feeds[0]),
            dynamic_axes=dynamic,
            opset_version=17,
            dynamo=False,
        )


if __name__ == "__main__":
    main()

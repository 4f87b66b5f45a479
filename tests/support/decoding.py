"""A small decoder, and what ONNX Runtime makes of it."""

import dataclasses
import json

import numpy as np
import onnxruntime
import tokenizers
from bench.models import decoders

TEMPLATE = "{% for m in messages %}<{{ m.role }}>{{ m.content }}{{ eos_token }}{% endfor %}<assistant>"


def tiny_decoder(folder, spelling="concat", **options):
    shape = dataclasses.replace(decoders.TINY, key_heads=4) if spelling == "multi_head" else decoders.TINY
    return decoders.write(folder, options.pop("shape", shape), spelling=spelling, **options)


def chat_model(folder):
    """Its tokens are bytes, so that characters arrive in parts."""
    tiny_decoder(folder)
    letters = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
    letters += [f"w{i}" for i in range(decoders.TINY.vocabulary - len(letters))]
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE({text: i for i, text in enumerate(letters)}, []))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = tokenizers.decoders.ByteLevel()
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "tokenizer_config.json").write_text(json.dumps({"chat_template": TEMPLATE, "eos_token": "$"}))
    return folder


def step_feed(names, ids, past):
    """For a batch of ids that follow `past` tokens."""
    ids = np.array(ids)
    feed = {
        "input_ids": ids,
        "attention_mask": np.ones((len(ids), past + ids.shape[1]), np.int64),
        "position_ids": np.tile(past + np.arange(ids.shape[1]), (len(ids), 1)),
    }
    return {name: value for name, value in feed.items() if name in names}


class Reference:
    """Runs each sequence whole and alone, with no past."""

    def __init__(self, folder, depth=decoders.TINY.depth):
        self.session = onnxruntime.InferenceSession(folder / "model.onnx", providers=["CPUExecutionProvider"])
        inputs = self.session.get_inputs()
        self.names = [port.name for port in inputs]
        self.empty = {
            port.name: np.zeros((1, port.shape[1], 0, depth), np.float16 if "16" in port.type else np.float32)
            for port in inputs
            if port.name.startswith("past")
        }

    def outputs(self, ids):
        values = self.session.run(None, step_feed(self.names, [ids], 0) | self.empty)
        return {port.name: value[0] for port, value in zip(self.session.get_outputs(), values, strict=True)}

    def logits(self, ids):
        return self.outputs(ids)["logits"].astype(np.float32)

    def greedy(self, prompt, count, adjust=lambda logits, ids: logits):
        ids = list(prompt)
        for _ in range(count):
            ids.append(int(adjust(self.logits(ids)[-1], ids).argmax()))
        return ids[len(prompt) :]


def prompt_of(length, seed=0):
    return np.random.default_rng([seed, length]).integers(0, decoders.TINY.vocabulary, length).tolist()

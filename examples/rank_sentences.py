"""Ranks sentences against a query with all-MiniLM-L6-v2, and says what that cost.

python rank_sentences.py [QUERY [SENTENCE ...]]
"""

import os
import sys
from pathlib import Path
from typing import Any

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_VERBOSITY", "error")

import numpy as np
from costs import build_and_report
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

import ingot

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
QUERY = "How do I bake bread?"
SENTENCES = [
    "The train to the coast leaves at nine.",
    "Soup tastes better on the second day.",
    "Knead the dough, let it rise, and put it in a hot oven.",
    "A compiler turns source code into a program.",
]
UNREACHABLE = 3  # The exit status for that.


class HubUnreachable(Exception):
    pass


def download() -> tuple[Path, Tokenizer]:
    try:
        model, vocabulary = (
            hf_hub_download(REPOSITORY, name) for name in ("onnx/model.onnx", "tokenizer.json")
        )
    except Exception as error:  # The client raises those of whichever HTTP library it uses.
        raise HubUnreachable(type(error).__name__) from error
    return Path(model), Tokenizer.from_file(vocabulary)


def tokenize(tokenizer: Tokenizer, texts: list[str]) -> dict[str, Any]:
    """Padded to the longest text. The mask tells the model which tokens are real."""
    tokenizer.enable_padding()
    encodings = tokenizer.encode_batch(texts)
    return {
        "input_ids": np.array([encoding.ids for encoding in encodings]),
        "attention_mask": np.array([encoding.attention_mask for encoding in encodings]),
        "token_type_ids": np.array([encoding.type_ids for encoding in encodings]),
    }


def embed(engine: ingot.Engine, feed: dict[str, Any]) -> Any:
    """The mean of each text's real tokens, at unit length."""
    sums = (engine(feed)["last_hidden_state"] * feed["attention_mask"][..., None]).sum(axis=1)
    return sums / np.linalg.norm(sums, axis=1, keepdims=True)


def main() -> None:
    query, sentences = (sys.argv[1:] or [QUERY])[0], sys.argv[2:] or SENTENCES
    try:
        model, tokenizer = download()
    except HubUnreachable as error:
        print(f"{REPOSITORY} cannot be downloaded from the Hugging Face hub ({error}).", file=sys.stderr)
        sys.exit(UNREACHABLE)

    feed = tokenize(tokenizer, [query, *sentences])
    engine, report = build_and_report(model, feed)
    embeddings = embed(engine, feed)
    print(query)
    for similarity, sentence in sorted(
        zip(embeddings[1:] @ embeddings[0], sentences, strict=True), reverse=True
    ):
        print(f"  {similarity:5.2f}  {sentence}")
    print(f"\n{report}")


if __name__ == "__main__":
    main()

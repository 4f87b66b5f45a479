"""A language model's perplexity with weights that Ingot packs, beside onnxruntime-genai's 4-bit export.

Calibration reads Python's language reference. The text to judge on is the docstrings of some library modules.
It needs onnxruntime-genai, and downloads the weights.
"""

from __future__ import annotations

import argparse
import ast
import importlib.util
import json
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # ONNX Runtime reports itself as soon as it is imported.
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime
from huggingface_hub import snapshot_download
from numpy.typing import NDArray
from tokenizers import Tokenizer

import ingot
from bench.models import suite

Feed = dict[str, NDArray[Any]]

LENGTH = 256
CALIBRATION_PASSAGES, OTHER_PASSAGES = 32, 16
MODULES = "pdb statistics pickletools turtle configparser tarfile threading asyncio doctest _pydecimal"


def exported(weights: str, precision: str, folder: Path) -> Path:
    if not (folder / "model.onnx").exists():
        builder = [sys.executable, "-m", "onnxruntime_genai.models.builder"]
        options = ["-i", weights, "-o", folder, "-p", precision, "-e", "cpu", "-c", folder / "cache"]
        subprocess.run([*builder, *options], check=True, stdout=subprocess.DEVNULL)
    return folder / "model.onnx"


def docstrings() -> str:
    texts = []
    for name in MODULES.split():
        spec = importlib.util.find_spec(name)
        tree = ast.parse(Path(spec.origin).read_text())
        documented = (ast.Module, ast.ClassDef, ast.FunctionDef)
        texts += [ast.get_docstring(node) or "" for node in ast.walk(tree) if isinstance(node, documented)]
    return " ".join(texts)


def passages(text: str, count: int, tokenizer: Tokenizer, empty_cache: Feed) -> list[Feed]:
    """Spread evenly over the text."""
    ids = np.array([tokenizer.encode(" ".join(text.split())).ids])
    starts = np.linspace(0, ids.shape[1] - LENGTH, count).astype(int)
    mask = np.ones((1, LENGTH), np.int64)
    return [{"input_ids": ids[:, i : i + LENGTH], "attention_mask": mask, **empty_cache} for i in starts]


def perplexity(logits_of: Callable[[Feed], NDArray[Any]], feeds: list[Feed]) -> str:
    surprises = []
    for feed in feeds:
        logits = logits_of(feed)[0, :-1]
        logits = logits - logits.max(1, keepdims=True)
        chosen = np.take_along_axis(logits, feed["input_ids"][0, 1:, None], 1)[:, 0]
        surprises.append(np.log(np.exp(logits).sum(1)) - chosen)
    return f"{np.exp(np.mean(surprises)):.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", nargs="?", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    suite.add_models_option(parser)
    arguments = parser.parse_args()
    weights = snapshot_download(arguments.name, allow_patterns=["*.json", "*.txt", "*.safetensors"])
    stem = arguments.name.rpartition("/")[2]
    in_float, in_4_bits = (
        exported(weights, kind, arguments.models / f"{stem}-{kind}") for kind in ("fp32", "int4")
    )

    peer = onnxruntime.InferenceSession(in_4_bits)
    head = json.loads((in_float.parent / "genai_config.json").read_text())["model"]["decoder"]["head_size"]
    empty_cache = {
        past.name: np.zeros((1, past.shape[1], 0, head), np.float32)
        for past in peer.get_inputs()
        if past.name.startswith("past")
    }
    tokenizer = Tokenizer.from_file(f"{weights}/tokenizer.json")
    data = passages(" ".join(topics.values()), CALIBRATION_PASSAGES, tokenizer, empty_cache)
    others = passages(docstrings(), OTHER_PASSAGES, tokenizer, empty_cache)

    def line(label: str, **options: Any) -> list[str]:
        engine = ingot.build(in_float, device="cpu", **options)
        megabytes = f"{engine.info().file_bytes / 2**20:.0f}"
        return [label, perplexity(lambda feed: engine(feed)["logits"], others), megabytes]

    peer_bytes = sum(path.stat().st_size for path in in_4_bits.parent.glob("model.onnx*"))
    lines = [
        line("FP32"),
        line("`int8`", weight_precision="int8"),
        line("`int4`", weight_precision="int4"),
        line("`int4`, calibrated", weight_precision="int4", calibration=data),
        [
            "onnxruntime-genai's 4 bits",
            perplexity(lambda feed: peer.run(["logits"], feed)[0], others),
            f"{peer_bytes / 2**20:.0f}",
        ],
    ]
    suite.print_table(["Weights", "Perplexity", "File, MiB"], lines)


if __name__ == "__main__":
    main()

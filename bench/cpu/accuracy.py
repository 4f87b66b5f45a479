"""Trained models in 8 bits, on data that calibration did not see, beside ONNX Runtime's quantiser.

The pictures are random crops of scikit-image's photographs: some for calibration, the others to judge on.
The texts are sentences of Python's documentation: its language reference, and its library's docstrings.
It needs what `scripts/setup --torch` installs, and downloads the weights.
"""

from __future__ import annotations

import argparse
import importlib
import inspect
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # ONNX Runtime reports itself as soon as it is imported.
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnx
import onnxruntime
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from PIL import Image
from tokenizers import Tokenizer

import ingot
from bench.models import ort_quantize, suite

Feed = dict[str, NDArray[Any]]

CALIBRATION_PHOTOGRAPHS = ["astronaut", "chelsea", "brick", "immunohistochemistry", "stereo_motorcycle"]
OTHER_PHOTOGRAPHS = [
    "coffee",
    "rocket",
    "camera",
    "coins",
    "grass",
    "gravel",
    "retina",
    "hubble_deep_field",
    "clock",
]
CLASSIFIERS = [
    "resnet50.a1_in1k",
    "mobilenetv2_100.ra_in1k",
    "mobilenetv3_large_100.ra_in1k",
    "efficientnet_b0.ra_in1k",
    "vit_base_patch16_224.augreg2_in21k_ft_in1k",
]


@dataclass
class Trial:
    model: Path
    calibration: list[Feed]
    others: list[Feed]
    # From the first outputs of all the other feeds, quantised and in FP32.
    judge: Callable[[list[NDArray[Any]], list[NDArray[Any]]], str]


def crops(names: list[str], count: int) -> list[Feed]:
    import skimage.data

    random = np.random.default_rng(0)
    arrays = [getattr(skimage.data, name)() for name in names]
    photographs = [
        Image.fromarray(one[0] if isinstance(one, tuple) else one).convert("RGB") for one in arrays
    ]
    feeds = []
    for i in range(count):
        photograph = photographs[i % len(photographs)]
        side = int(min(photograph.size) * random.uniform(0.35, 1))
        left, top = (int(random.integers(0, size - side + 1)) for size in photograph.size)
        pixels = np.asarray(photograph.resize((224, 224), box=(left, top, left + side, top + side))) / 255
        normalised = (pixels - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
        feeds.append({"image": np.ascontiguousarray(normalised.transpose(2, 0, 1)[None], np.float32)})
    return feeds


def judge_classes(actual: list[NDArray[Any]], expected: list[NDArray[Any]]) -> str:
    ours, exact = np.concatenate(actual), np.concatenate(expected)
    return f"{(ours.argmax(1) == exact.argmax(1)).mean():.1%} of {len(exact)}"


def classifier(name: str, folder: Path) -> Trial:
    path = folder / f"{name}.onnx"
    if not path.exists():
        import timm
        import torch

        network = timm.create_model(name, pretrained=True).eval()
        torch.onnx.export(network, (torch.zeros(1, 3, 224, 224),), path, input_names=["image"], dynamo=False)
    return Trial(path, crops(CALIBRATION_PHOTOGRAPHS, 50), crops(OTHER_PHOTOGRAPHS, 360), judge_classes)


def sentences(text: str, count: int) -> list[str]:
    found = sorted(set(re.findall(r"[A-Z][A-Za-z ,'-]{40,200}\.", " ".join(text.split()))))
    return found[:: max(len(found) // count, 1)][:count]


def judge_embeddings(actual: list[NDArray[Any]], expected: list[NDArray[Any]]) -> str:
    ours, exact = (np.concatenate([tokens.mean(1) for tokens in each]) for each in (actual, expected))
    cosines = (ours * exact).sum(1) / np.linalg.norm(ours, axis=1) / np.linalg.norm(exact, axis=1)
    return f"cosine {cosines.mean():.4f}, lowest {cosines.min():.4f} of {len(cosines)}"


def minilm() -> Trial:
    model, vocabulary = (
        hf_hub_download("Xenova/all-MiniLM-L6-v2", name) for name in ("onnx/model.onnx", "tokenizer.json")
    )
    tokenizer = Tokenizer.from_file(vocabulary)
    tokenizer.no_padding()

    def feed(sentence: str) -> Feed:
        ids = np.array([tokenizer.encode(sentence).ids])
        return {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}

    modules = [
        "argparse",
        "calendar",
        "decimal",
        "difflib",
        "imaplib",
        "mailbox",
        "smtplib",
        "statistics",
        "tarfile",
    ]
    library = " ".join(inspect.getsource(importlib.import_module(name)) for name in modules)
    calibration, others = sentences(" ".join(topics.values()), 64), sentences(library, 200)
    return Trial(Path(model), list(map(feed, calibration)), list(map(feed, others)), judge_embeddings)


def compare(name: str, trial: Trial, arguments: argparse.Namespace) -> list[list[str]]:
    def outputs(run: Callable[[Feed], Any]) -> list[NDArray[Any]]:
        return [next(iter(run(feed))) for feed in trial.others]

    def ours(**options: Any) -> tuple[list[NDArray[Any]], str, str]:
        engine = ingot.build(trial.model, device=arguments.device, **options)
        told = engine.info().metadata.get("ingot.quantization_error", "")
        return outputs(lambda feed: engine(feed).values()), told, f"{suite.share_in_float(engine):.0%}"

    expected, _, _ = ours()
    results = {}
    for error in [None, *arguments.max_error]:
        label = "Ingot" if error is None else f"Ingot, `--max-error {error}`"
        results[label] = ours(precision="int8", calibration=trial.calibration, max_error=error)
    for method in arguments.peer:
        path = arguments.models / f"{name}.trained.{method}.onnx"
        if not path.exists():
            # Scales for each channel need opset 13.
            onnx.save(onnx.version_converter.convert_version(onnx.load(trial.model), 20), path)
            ort_quantize.quantize_statically(path, path, trial.calibration, method)
        session = onnxruntime.InferenceSession(path)
        results[f"ONNX Runtime, {method}"] = [session.run(None, feed)[0] for feed in trial.others], "", "0%"

    def error_of(actual: list[NDArray[Any]]) -> str:
        ours, exact = (np.concatenate([part.ravel() for part in each]) for each in (actual, expected))
        return f"{suite.relative_error(ours, exact):.3f}"

    return [
        [name, label, trial.judge(actual, expected), error_of(actual), told, share]
        for label, (actual, told, share) in results.items()
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[*CLASSIFIERS, "minilm"], help="minilm, or timm's")
    suite.add_models_option(parser)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--max-error", type=float, nargs="*", default=[], help="besides the default bound")
    parser.add_argument("--peer", nargs="*", default=["MinMax"], help="its ways to calibrate")
    arguments = parser.parse_args()
    arguments.models.mkdir(parents=True, exist_ok=True)
    lines = []
    for name in arguments.names:
        lines += compare(
            name, minilm() if name == "minilm" else classifier(name, arguments.models), arguments
        )
    suite.print_table(
        ["Model", "Quantiser", "Agreement with FP32", "Error", "As printed", "In float"], lines, left=3
    )


if __name__ == "__main__":
    main()

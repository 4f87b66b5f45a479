"""Exports an architecture of timm with seeded weights. Needs no network.

python -m bench.models.timm_models OUT_DIR NAME SIDE    writes OUT_DIR/NAME.onnx
"""

from __future__ import annotations

import sys
import tempfile
from pathlib import Path

import timm
import torch


@torch.no_grad()
def export(name: str, side: int, folder: Path) -> None:
    torch.manual_seed(0)
    model = timm.create_model(name, pretrained=False)
    # As in networks.py: with real statistics and mostly open ReLUs, the signal reaches the output.
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = None
            layer.bias.uniform_(0.5, 1.0)
            layer.weight.uniform_(0.4, 0.8)
        elif isinstance(layer, torch.nn.Linear) and not layer.weight.any():
            layer.reset_parameters()
    images = torch.randn(2, 3, side, side)
    model.train()(images)

    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as partial:
        path = Path(partial, f"{name}.onnx")
        torch.onnx.export(
            model.eval(), (images[:1],), path, input_names=["input"], opset_version=17, dynamo=False
        )
        path.rename(folder / path.name)


if __name__ == "__main__":
    export(sys.argv[2], int(sys.argv[3]), Path(sys.argv[1]))

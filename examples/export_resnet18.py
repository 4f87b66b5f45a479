"""Writes resnet18.onnx (timm/resnet18.a1_in1k), labels.txt, and cat.png, one of scikit-image's photographs.

    python export_resnet18.py FOLDER

It needs what `scripts/setup --torch` installs, and downloads the weights.
"""

import os
import sys
from pathlib import Path

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

import skimage
import timm
import torch
from PIL import Image


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    torch.onnx.export(
        timm.create_model("resnet18.a1_in1k", pretrained=True).eval(),
        (torch.zeros(1, 3, 224, 224),),
        folder / "resnet18.onnx",
        input_names=["image"],
        output_names=["scores"],
        dynamic_axes={"image": {0: "batch", 2: "height", 3: "width"}, "scores": {0: "batch"}},
        dynamo=False,
    )
    classes = timm.data.ImageNetInfo()
    (folder / "labels.txt").write_text("".join(classes.index_to_description(i) + "\n" for i in range(1000)))
    Image.fromarray(skimage.data.chelsea()).save(folder / "cat.png")


if __name__ == "__main__":
    main(Path(sys.argv[1]))

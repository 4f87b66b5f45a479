"""Names what a picture shows, with an ImageNet classifier such as export_resnet18.py writes.

python classify.py MODEL LABELS PICTURE
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

import ingot


def main(model: str, labels: str, picture: str) -> None:
    # The engine takes the decoder's bytes as they are. It is built once, and then comes from the cache.
    pixels = "uint8:nhwc:scale1/255:mean0.485,0.456,0.406:std0.229,0.224,0.225"
    engine = ingot.load(model, input_formats={"image": pixels})

    upright = ImageOps.exif_transpose(Image.open(picture)).convert("RGB")
    (scores,) = engine(np.asarray(upright)[None])["scores"]
    names = Path(labels).read_text(encoding="utf-8-sig").splitlines()
    for best in np.argsort(-scores)[:3]:
        print(names[best])


if __name__ == "__main__":
    main(*sys.argv[1:])

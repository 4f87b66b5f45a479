"""Finds objects with a YOLO-style export, and prints one line of JSON for each picture or frame.

python detect.py yolo11n.onnx street.jpg more.png
ffmpeg -i clip.mp4 -f image2pipe -c:v ppm - | python detect.py yolo11n.onnx -
"""

from __future__ import annotations

import argparse
import ast
import json
import sys
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, ImageSequence

import ingot

Floats = NDArray[np.float32]

USUAL_SIDE = 640
PADDING_GREY = (114, 114, 114)
MOST_BOXES = 300


@dataclass
class Detection:
    label: str
    score: float
    box: list[float]
    """Left, top, right and bottom, in the picture's own pixels."""


def letterbox(picture: Image.Image, width: int, height: int) -> tuple[Image.Image, float, tuple[int, int]]:
    """Scales it to fit, keeping its shape, and centres it. Also gives the scale and the offset."""
    scale = min(width / picture.width, height / picture.height)
    size = max(round(picture.width * scale), 1), max(round(picture.height * scale), 1)
    offset = (width - size[0]) // 2, (height - size[1]) // 2
    canvas = Image.new("RGB", (width, height), PADDING_GREY)
    canvas.paste(picture.resize(size, Image.Resampling.BILINEAR), offset)
    return canvas, scale, offset


def decode(predictions: Floats) -> tuple[Floats, Floats]:
    """The corners [anchors, 4] and the scores [anchors, classes]."""
    if predictions.shape[0] < predictions.shape[1]:  # YOLOv8 and later: [4 + classes, anchors]
        rows = predictions.T
        scores = rows[:, 4:]
    else:  # YOLOv5 and v7: [anchors, 4 + objectness + classes]
        rows = predictions
        scores = rows[:, 5:] * rows[:, 4:5]
    centres, halves = rows[:, :2], rows[:, 2:4] / 2
    return np.hstack([centres - halves, centres + halves]), scores


def suppress(boxes: Floats, scores: Floats, classes: NDArray[np.intp], most_overlap: float) -> list[int]:
    """The best boxes, less each that overlaps a better one of its class."""
    areas = (boxes[:, 2:] - boxes[:, :2]).prod(1)
    order = np.argsort(-scores, kind="stable")
    kept: list[int] = []
    while order.size and len(kept) < MOST_BOXES:
        best, rest = order[0], order[1:]
        kept.append(int(best))
        sides = np.minimum(boxes[best, 2:], boxes[rest, 2:]) - np.maximum(boxes[best, :2], boxes[rest, :2])
        shared = sides.clip(0).prod(1)
        overlaps = shared > most_overlap * (areas[best] + areas[rest] - shared)
        order = rest[~(overlaps & (classes[rest] == classes[best]))]
    return kept


class Detector:
    def __init__(self, model: str, least_score: float, most_overlap: float) -> None:
        # The engine takes the picture's bytes as they are, and is built only the first time.
        self.engine = ingot.load(model, precision="fp16", input_formats={"": "uint8:nhwc:scale1/255"})
        sides = self.engine.inputs[0].shape[1:3]
        self.height, self.width = (side if isinstance(side, int) else USUAL_SIDE for side in sides)
        # Ultralytics writes its classes into the model, as "{0: 'person', ...}".
        self.names: dict[int, str] = ast.literal_eval(self.engine.metadata.get("names", "{}"))
        self.least_score, self.most_overlap = least_score, most_overlap

    def __call__(self, picture: Image.Image) -> list[Detection]:
        canvas, scale, offset = letterbox(picture, self.width, self.height)
        predictions = next(iter(self.engine(np.asarray(canvas)[None]).values()))
        boxes, all_scores = decode(predictions[0].astype(np.float32))
        likely = all_scores.max(1) >= self.least_score
        boxes, scores, classes = boxes[likely], all_scores[likely].max(1), all_scores[likely].argmax(1)
        in_picture = ((boxes - np.tile(offset, 2)) / scale).clip(0, np.tile(picture.size, 2)).round(1)
        return [
            Detection(
                self.names.get(classes[i], str(classes[i])),
                round(float(scores[i]), 3),
                in_picture[i].tolist(),
            )
            for i in suppress(boxes, scores, classes, self.most_overlap)
        ]


def piped_frames(stream: BinaryIO) -> Iterator[Image.Image]:
    """Binary PPM pictures, one after another."""
    while magic := stream.readline():
        if magic != b"P6\n":
            sys.exit("the frames must be PPM pictures, as from `ffmpeg -f image2pipe -c:v ppm`")
        width, height = map(int, stream.readline().split())
        stream.readline()
        yield Image.frombytes("RGB", (width, height), stream.read(width * height * 3))


def frames(source: str) -> Iterator[Image.Image]:
    if source == "-":
        yield from piped_frames(sys.stdin.buffer)
        return
    with Image.open(source) as file:
        for frame in ImageSequence.Iterator(file):
            yield ImageOps.exif_transpose(frame).convert("RGB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("sources", nargs="+", metavar="PICTURE", help="or - for video frames on stdin")
    parser.add_argument("--score", type=float, default=0.25, help="the least score of a box")
    parser.add_argument("--overlap", type=float, default=0.45, help="the most intersection over union")
    arguments = parser.parse_args()
    try:
        detect = Detector(arguments.model, arguments.score, arguments.overlap)
        for source in arguments.sources:
            for number, frame in enumerate(frames(source)):
                found = [asdict(detection) for detection in detect(frame)]
                print(json.dumps({"source": source, "frame": number, "objects": found}), flush=True)
    except (ingot.Error, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()

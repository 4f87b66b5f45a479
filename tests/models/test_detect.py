import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx_graph import Graph
from PIL import Image

DETECT = Path(__file__).parents[2] / "examples" / "detect.py"


def colour_detector(path, has_objectness):
    """Every 32-pixel window of a 128-pixel picture is a box, scored by how red it is and by how blue."""
    g = Graph("colours")
    means = g.AveragePool(g.inp("images", [1, 3, 128, 128]), kernel_shape=[32, 32], strides=[4, 4])
    excess = g.Conv(means, np.array([[1, -1, 0], [0, -1, 1]], np.float32).reshape(2, 3, 1, 1))
    centres = np.indices((25, 25))[::-1].reshape(1, 2, -1) * 4 + 16
    boxes = np.concatenate([centres, np.full_like(centres, 32)], axis=1).astype(np.float32)
    scores = g.Reshape(g.Relu(excess), [1, 2, -1])
    if has_objectness:
        g.outs(g.Transpose(g.Concat(boxes, np.ones((1, 1, 625), np.float32), scores, axis=1), perm=[0, 2, 1]))
    else:
        g.outs(g.Concat(boxes, scores, axis=1))
    model = g.model()
    onnx.helper.set_model_props(model, {"names": "{0: 'red', 1: 'blue'}"})
    onnx.save(model, path)
    return path


def scene(**squares):
    picture = Image.new("RGB", (256, 160))
    for colour, box in squares.items():
        picture.paste(colour, box)
    return picture


def detect(model, source, frames=b""):
    command = [sys.executable, DETECT, model, source, "--score", "0.7"]
    lines = subprocess.run(command, input=frames, check=True, stdout=subprocess.PIPE).stdout.splitlines()
    return [sorted((found["label"], found["box"]) for found in json.loads(line)["objects"]) for line in lines]


@pytest.mark.parametrize("has_objectness", [False, True])
def test_one_box_for_each_square_in_the_pictures_own_pixels(has_objectness, tmp_path, cache):
    red, blue = [16, 8, 80, 72], [160, 88, 224, 152]
    scene(red=red, blue=blue).save(tmp_path / "scene.png")
    model = colour_detector(tmp_path / "model.onnx", has_objectness)
    assert detect(model, tmp_path / "scene.png") == [[("blue", blue), ("red", red)]]


def test_video_frames_from_a_pipe(tmp_path, cache):
    boxes = [[left, 40, left + 64, 104] for left in (0, 48, 96)]
    frames = io.BytesIO()
    for picture in [*(scene(red=box) for box in boxes), scene()]:
        picture.save(frames, "PPM")
    found = detect(colour_detector(tmp_path / "model.onnx", False), "-", frames.getvalue())
    assert found == [*([("red", box)] for box in boxes), []]

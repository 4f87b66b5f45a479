"""A detector's flow: letterboxes, the size of --shape, folders, and JSON."""

import json
import struct

import numpy as np
import onnx
import pytest
from onnx_graph import Graph
from PIL import Image


def save_model(folder, shape):
    g = Graph("detector")
    x = g.inp("images", shape)
    g.out(g.conv(g.ReduceMean(x, axes=[2, 3]), 3, 2, k=1), "scores", [shape[0], 2, 1, 1])
    g.out(g.Identity(x), "seen", shape)
    onnx.save(g.model(), folder / "model.onnx")


@pytest.fixture
def pictures(tmp_path):
    """Five, each of one grey, and of three sizes."""
    (tmp_path / "pictures/.thumbnails").mkdir(parents=True)
    for number in range(5):
        Image.new("RGB", (20 + 10 * (number // 2), 10), (10 * number,) * 3).save(
            tmp_path / f"pictures/{number}.png"
        )
    (tmp_path / "pictures/labels.txt").write_text("0 0.5 0.5 1 1")
    (tmp_path / "pictures/.thumbnails/0.png").write_text("")
    save_model(tmp_path, ["batch", 3, "height", "width"])
    return tmp_path / "pictures"


def lines_of(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_a_letterbox_has_the_size_of_the_shape(cli, pictures):
    cli("build", "model.onnx", "--device", "cpu", "--shape", "images=1x3x8x8")
    (result,) = lines_of(
        cli("run", "model.engine", "-i", pictures / "1.png", "--letterbox", "--scale", 1, "--json")
    )
    assert result["placement"] == {"x_scale": 0.4, "y_scale": 0.4, "left": 0, "top": 2}
    seen = np.reshape(result["outputs"]["seen"]["values"], result["outputs"]["seen"]["shape"])
    assert seen.shape == (1, 3, 8, 8)
    np.testing.assert_allclose(seen[0, 0, :, 3], [114, 114, 10, 10, 10, 10, 114, 114], 1e-5)


@pytest.mark.parametrize("shape", [["batch", 3, "height", "width"], [2, 3, 8, 8], [3, 8, 8]])
def test_each_picture_of_a_folder_gets_its_own_result(cli, pictures, tmp_path, shape):
    g = Graph("pictures")
    g.out(g.Identity(g.inp("images", shape)), "seen", shape)
    onnx.save(g.model(), tmp_path / "model.onnx")
    result = cli("run", "model.onnx", "-i", "pictures", "--batch", 2, "--scale", 1, "--json", "-o", "all.npz")
    assert "1 of the files in 'pictures' are not JPEG or PNG" in result.stderr
    assert [line["file"] for line in lines_of(result)] == [f"pictures/{number}.png" for number in range(5)]
    saved = np.load(tmp_path / "all.npz")
    assert [round(saved[f"pictures/{number}.png/seen"].mean()) for number in range(5)] == [0, 10, 20, 30, 40]


def test_several_pictures_are_ranked_one_by_one(cli, pictures):
    result = cli("run", "model.onnx", "-i", "pictures/0.png", "-i", "pictures/4.png", "--top", 1)
    assert [line for line in result.stdout.splitlines() if "%" not in line] == [
        "pictures/0.png",
        "pictures/4.png",
    ]


def test_calibration_takes_the_size_of_the_shape(cli, pictures, tmp_path):
    g = Graph("pyramid")
    x = g.inp("images", [1, 3, "height", "width"])
    coarse = g.Resize(g.conv(x, 3, 3, stride=4), "", [1.0, 1, 4, 4])
    g.out(g.conv(g.Concat(x, coarse, axis=1), 6, 16), "y", [1, 16, None, None])
    onnx.save(g.model(), tmp_path / "model.onnx")
    cli(
        "build",
        "model.onnx",
        "--device",
        "cpu",
        "--precision",
        "int8",
        "--calibration",
        pictures,
        "--letterbox",
        "--shape",
        "images=1x3x16x16",
    )
    assert json.loads(cli("inspect", "model.engine", "--json").stdout)["precision"] == "int8"


def test_an_engine_opens_behind_ultralytics_metadata(cli, pictures, tmp_path):
    cli("build", "model.onnx", "--device", "cpu")
    notes = json.dumps({"task": "detect", "names": {0: "person"}}).encode()
    (tmp_path / "yolo.engine").write_bytes(
        struct.pack("<i", len(notes)) + notes + (tmp_path / "model.engine").read_bytes()
    )
    for command in ["inspect"], ["run", "-i", "pictures/3.png"]:
        assert cli(*command, "yolo.engine").stdout == cli(*command, "model.engine").stdout

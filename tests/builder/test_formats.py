import numpy as np
import onnx
import pytest
from judge import assert_close, peer_session
from onnx_graph import Graph
from PIL import Image

import ingot

MEAN, DEVIATION = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
CAMERA = "uint8:nhwc:bgr:scale1/255:mean0.485,0.456,0.406:std0.229,0.224,0.225"


def padded_conv():
    g = Graph("first_layer")
    g.out(g.Relu(g.conv(g.inp("image", ["batch", 3, "height", "width"]), 3, 8)), "y", None)
    return g.model(), g.ints(0, 256, 2, 9, 7, 3, dtype=np.uint8)


def normalized(rgb):
    return ((rgb / 255 - MEAN) / DEVIATION).transpose(0, 3, 1, 2).astype(np.float32)


def test_camera_frames_go_straight_in(device):
    model, bgr = padded_conv()
    engine = ingot.build(model, device=device, input_formats={"image": CAMERA})
    (expected,) = peer_session(model).run(None, {"image": normalized(bgr[..., ::-1])})
    assert_close(engine(bgr)["y"], expected, 1e-5)
    plain = ingot.build(model, device=device)
    assert len(engine.info().plans[0].steps) <= len(plain.info().plans[0].steps) + 1


def test_output_format_undoes_the_same_input_format_and_saturates(device):
    g = Graph("gain")
    g.out(g.Mul(g.inp("image", [2, 3, 9, 7]), g.inp("gain", [])), "y", None)
    engine = ingot.build(g.model(), device=device, input_formats={"": CAMERA}, output_formats={"": CAMERA})
    _, bgr = padded_conv()
    np.testing.assert_array_equal(engine(bgr, 1.0)["y"], bgr)
    assert set(np.unique(engine(bgr, 1e6)["y"])) == {0, 255}


def test_picture_files_are_turned_to_bgr(cli, tmp_path):
    model, rgb = padded_conv()
    onnx.save(model, tmp_path / "model.onnx")
    Image.fromarray(rgb[0]).save(tmp_path / "picture.png")
    cli("run", "model.onnx", "--input-format", f"image={CAMERA}", "--input", "picture.png", "-o", "y.npy")
    (expected,) = peer_session(model).run(None, {"image": normalized(rgb[:1])})
    assert_close(np.load(tmp_path / "y.npy"), expected, 1e-5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("scale1/0", "not a list of numbers"),
        ("mean1,", "not a list"),
        ("mean1,2", "2 numbers for 3 channels"),
        ("yuv", "'yuv'"),
    ],
)
def test_bad_format(text, message):
    with pytest.raises(ingot.Error, match=message):
        ingot.build(padded_conv()[0], device="cpu", input_formats={"image": text})

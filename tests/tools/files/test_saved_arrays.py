"""Arrays as other programs and systems save them."""

import json
import struct
import zipfile

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx_graph import Graph

X = np.float32([[1, 2], [3, 4]])


@pytest.fixture(autouse=True)
def model(tmp_path):
    g = Graph("scaled")
    g.out(g.Mul(g.inp("x", ["rows", 2]), np.float32([10, 100])), "y", ["rows", 2])
    onnx.save(g.model(), tmp_path / "model.onnx")


def safetensors(name, dtype, array, header_bytes=640):
    """By default its first two bytes are those of a pickle."""
    entry = {"dtype": dtype, "shape": array.shape, "data_offsets": [0, array.nbytes]}
    header = json.dumps({"__metadata__": {"format": "pt"}, name: entry}).encode().ljust(header_bytes)
    return struct.pack("<Q", len(header)) + header + array.tobytes()


def values(cli, model, file):
    return json.loads(cli("run", model, "-i", file, "--json").stdout)["outputs"]["y"]["values"]


# With these lengths it begins like a pickle, a zip archive's "PK", and a gzip file.
@pytest.mark.parametrize("header_bytes", [640, 0x4B50, 0x8B1F])
def test_safetensors_is_an_input_and_no_model(cli, tmp_path, header_bytes):
    (tmp_path / "x.safetensors").write_bytes(safetensors("x", "F32", X, header_bytes))
    assert values(cli, "model.onnx", "x.safetensors") == [10, 200, 30, 400]
    assert "it is a safetensors file" in cli.fails("run", "x.safetensors")


def test_safetensors_gives_new_weights(cli, tmp_path):
    (tmp_path / "w.safetensors").write_bytes(safetensors("c0", "BF16", np.array([1, -1], ml_dtypes.bfloat16)))
    np.save(tmp_path / "x.npy", X)
    cli("build", "model.onnx")
    cli("refit", "model.engine", "w.safetensors", "-o", "model.engine")
    assert values(cli, "model.engine", "x.npy") == [1, -2, 3, -4]


@pytest.mark.parametrize("kept", [30, 650])
def test_safetensors_that_is_cut_short(cli, tmp_path, kept):
    (tmp_path / "x.safetensors").write_bytes(safetensors("x", "F32", X)[:kept])
    assert "cut short" in cli.fails("run", "model.onnx", "-i", "x.safetensors")


def test_a_folder_that_macos_has_zipped(cli, tmp_path):
    np.save(tmp_path / "x.npy", X)
    with zipfile.ZipFile(tmp_path / "inputs.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name in "inputs/", "inputs/.DS_Store", "__MACOSX/inputs/._x.npy":
            archive.writestr(name, "" if name.endswith("/") else "Mac OS X")
        archive.write(tmp_path / "x.npy", "inputs/x.npy")
    assert values(cli, "model.onnx", "inputs.zip") == [10, 200, 30, 400]


@pytest.mark.parametrize(
    ("array", "words"),
    [
        (np.zeros((2, 2), [("f4", np.float32), ("right", np.float32)]), "structured array"),
        (np.array([[1], [2, 3]], object), "Python objects"),
        (X.astype(np.complex64), "complex numbers"),
        (X.astype(str), "text"),
        (X.astype("m8[s]"), "durations"),
        (X.astype(ml_dtypes.bfloat16), "bfloat16"),
    ],
)
def test_an_array_that_is_no_tensor_is_named_for_what_it_is(cli, tmp_path, array, words):
    np.save(tmp_path / "x.npy", array)
    np.savez(tmp_path / "x.npz", x=array)
    for file in "x.npy", "x.npz":
        assert words in cli.fails("run", "model.onnx", "-i", file)

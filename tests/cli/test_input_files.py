import numpy as np
import onnx
import pytest
from networks import normal
from onnx_graph import F32, I64, U8, Graph
from PIL import Image


@pytest.fixture
def echo(cli, tmp_path):
    """Runs a model that gives back its inputs, each of which is (name, shape, type)."""

    def run(inputs, *arguments):
        g = Graph("echo")
        for name, shape, dtype in inputs:
            g.out(g.Identity(g.inp(name, shape, dtype)), f"same {name}", shape, dtype)
        onnx.save(g.model(), tmp_path / "echo.onnx")
        cli("run", "echo.onnx", "--device", "cpu", *arguments, "-o", "out.npz")
        return list(np.load(tmp_path / "out.npz").values())

    return run


@pytest.mark.parametrize(
    "array",
    [
        normal(2, 3, 4),
        np.asfortranarray(normal(2, 3, 4)),
        normal(2, 3, 4).astype(">f4"),
        normal(5).astype(np.float16),
        np.array(7, np.int64),
        np.array([True, False]),
        normal(0, 3),
    ],
    ids=["plain", "fortran", "big-endian", "f16", "scalar", "bool", "empty"],
)
def test_npy(echo, tmp_path, array):
    np.save(tmp_path / "x.npy", array)
    native = array.astype(array.dtype.newbyteorder("="))
    dtype = onnx.helper.np_dtype_to_tensor_dtype(native.dtype)
    (same,) = echo([("x", [f"n{i}" for i in range(array.ndim)], dtype)], "--input", "x.npy")
    np.testing.assert_array_equal(same, native, strict=True)


A, B = normal(2, 3), np.arange(4)
PAIR = [("a", [2, 3], F32), ("b=é", [4], I64)]


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz_by_name_or_by_position(echo, tmp_path, save):
    save(tmp_path / "named.npz", **{"b=é": B, "a": A})
    save(tmp_path / "ordered.npz", A, B)
    for file in "named.npz", "ordered.npz":
        np.testing.assert_equal(echo(PAIR, "--input", file), [A, B])


def test_named_files_go_first_and_the_rest_fill_the_gaps(echo, tmp_path):
    np.save(tmp_path / "a.npy", A)
    np.save(tmp_path / "x=y.npy", B)
    np.testing.assert_equal(echo(PAIR, "-i", "x=y.npy", "-i", "a=a.npy"), [A, B])
    np.testing.assert_equal(echo(PAIR, "-i", "a.npy", "-i", "b=é=x=y.npy"), [A, B])


def test_onnx_tensors_find_their_inputs(echo, tmp_path):
    onnx.save_tensor(onnx.numpy_helper.from_array(A), tmp_path / "a.pb")
    onnx.save_tensor(onnx.numpy_helper.from_array(B, "b=é"), tmp_path / "b.pb")
    np.testing.assert_equal(echo(PAIR, "-i", "b.pb", "-i", "a.pb"), [A, B])


@pytest.fixture
def photo(tmp_path):
    coarse = np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)
    picture = Image.fromarray(coarse).resize((160, 120), Image.BICUBIC)
    picture.save(tmp_path / "photo.png")
    picture.save(tmp_path / "photo.jpg", quality=98, subsampling=0)
    return picture


def test_a_picture_keeps_its_size_where_the_model_leaves_it_open(echo, photo):
    (same,) = echo([("x", ["n", "h", "w", 3], U8)], "-i", "photo.png")
    np.testing.assert_array_equal(same, np.asarray(photo)[None])


@pytest.mark.parametrize(("file", "levels"), [("photo.png", 1.1), ("photo.jpg", 8)])
@pytest.mark.parametrize("size", [(30, 50), (200, 170)])
def test_a_picture_is_scaled_as_pillow_does(echo, photo, file, levels, size):
    (same,) = echo([("x", [1, 3, *size], F32)], "-i", file)
    expected = np.asarray(photo.resize(size[::-1], Image.BILINEAR)).transpose(2, 0, 1)
    np.testing.assert_allclose(255 * same[0], expected, atol=levels)


def test_a_picture_is_cropped_and_normalised(echo, photo):
    options = ["--resize", 30, "--crop", 0.5, "--scale", 1, "--mean", "10,20,30", "--std", 2]
    (same,) = echo([("x", ["n", 3, "h", "w"], F32)], "-i", "photo.png", *options)
    middle = np.asarray(photo.resize((30, 30), Image.BILINEAR, box=(50, 30, 110, 90)))
    np.testing.assert_allclose(same[0].transpose(1, 2, 0), (middle - [10, 20, 30]) / 2, atol=0.6)


def test_a_grey_line_keeps_its_aspect_ratio(echo, photo):
    (same,) = echo([("x", ["n", 1, 60, "w"], F32)], "-i", "photo.png")
    np.testing.assert_allclose(
        255 * same[0, 0], photo.convert("L").resize((80, 60), Image.BILINEAR), atol=2.5
    )

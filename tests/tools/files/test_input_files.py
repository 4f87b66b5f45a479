import gzip
import pickle
import zipfile

import networks
import numpy as np
import onnx
import pytest
from networks import normal
from onnx_graph import F32, I64, U8, Graph
from PIL import ExifTags, Image, ImageOps

import ingot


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


@pytest.mark.parametrize("dtype", ["fp32", "uint8"])
def test_a_picture_is_scaled_once_where_the_format_does_it(cli, echo, photo, dtype):
    inputs = [("x", [1, 3, *photo.size[::-1]], F32)]
    options = "-i", "photo.png", "--input-format", f"{dtype}:scale1/255:mean0.5"
    (same,) = echo(inputs, *options)
    np.testing.assert_allclose(same[0].transpose(1, 2, 0), np.asarray(photo) / 255 - 0.5, atol=1e-6)
    for again in "--imagenet", "--scale=1/255":
        assert "already scales" in cli.fails("run", "echo.onnx", "--device", "cpu", *options, again)


def test_a_format_with_a_mean_alone_needs_the_scale_of_a_picture(cli, echo, photo):
    options = "-i", "photo.png", "--input-format", "fp32:mean0.5"
    (same,) = echo([("x", [1, 3, *photo.size[::-1]], F32)], *options, "--scale", "1/255")
    np.testing.assert_allclose(same[0].transpose(1, 2, 0), np.asarray(photo) / 255 - 0.5, atol=1e-6)
    assert "has no scale" in cli.fails("run", "echo.onnx", "--device", "cpu", *options)


@pytest.mark.parametrize(
    ("options", "cause"),
    [(["--imagenet"], "gives fractions"), (["--mean", 128], "cannot hold"), (["--scale", 3], "cannot hold")],
)
def test_pixels_never_wrap_in_an_input_of_integers(cli, echo, photo, options, cause):
    echo([("x", [1, 3, 8, 8], U8)], "-i", "photo.png")
    assert cause in cli.fails("run", "echo.onnx", "--device", "cpu", "-i", "photo.png", *options)


def test_a_grey_line_keeps_its_aspect_ratio(echo, photo):
    (same,) = echo([("x", ["n", 1, 60, "w"], F32)], "-i", "photo.png")
    np.testing.assert_allclose(
        255 * same[0, 0], photo.convert("L").resize((80, 60), Image.BILINEAR), atol=2.5
    )


ANY_PICTURE = [("x", ["n", "h", "w", 3], U8)]


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize(("file", "byte_order"), [("turned.png", ">"), ("turned.jpg", "<")])
def test_a_picture_is_turned_as_exif_says(echo, photo, tmp_path, file, byte_order, orientation):
    exif = Image.Exif()
    exif.endian = byte_order
    exif.update({ExifTags.Base.Make: "camera", ExifTags.Base.Orientation: orientation})
    photo.save(tmp_path / file, exif=exif, quality=98, subsampling=0)
    (same,) = echo(ANY_PICTURE, "-i", file)
    expected = ImageOps.exif_transpose(Image.open(tmp_path / file))
    np.testing.assert_allclose(same[0].astype(int), expected, atol=3 if file.endswith("jpg") else 0)


@pytest.mark.parametrize("exif", [b"", b"MM\0*\xff\xff\xff\xff", b"II*\0\x08\0\0\0\xff\xff\x12\x01"])
def test_damaged_exif_turns_nothing(echo, photo, tmp_path, exif):
    photo.save(tmp_path / "odd.jpg", exif=b"Exif\0\0" + exif, quality=98, subsampling=0)
    np.testing.assert_equal(echo(ANY_PICTURE, "-i", "odd.jpg"), echo(ANY_PICTURE, "-i", "photo.jpg"))


@pytest.mark.parametrize(
    ("mode", "file"),
    [(mode, "x.png") for mode in ("1", "L", "LA", "P", "RGBA")] + [("L", "x.jpg"), ("CMYK", "x.jpg")],
)
def test_a_picture_of_any_colour_mode(echo, photo, tmp_path, mode, file):
    picture = photo.convert(mode)
    if mode.endswith("A"):
        picture.putalpha(100)
    picture.save(tmp_path / file, progressive=True)
    (same,) = echo(ANY_PICTURE, "-i", file)
    expected = Image.open(tmp_path / file).convert("RGB")
    np.testing.assert_allclose(same[0].astype(int), expected, atol=3 if file.endswith("jpg") else 0)


def test_a_picture_keeps_its_16_bits(echo, tmp_path):
    depths = np.random.default_rng(0).integers(0, 65536, (5, 7), np.uint16)
    Image.fromarray(depths).save(tmp_path / "deep.png")
    (shares,) = echo([("x", [1, 1, 5, 7], F32)], "-i", "deep.png")
    np.testing.assert_allclose(shares[0, 0], depths / 65535, rtol=1e-6)
    (same,) = echo([("x", [1, 1, 5, 7], onnx.TensorProto.UINT16)], "-i", "deep.png")
    np.testing.assert_array_equal(same[0, 0], depths)


def test_a_calibration_folder_is_read_as_a_run_is(cli, photo, tmp_path):
    onnx.save(networks.classifier(24, 32), tmp_path / "model.onnx")
    for folder in "clean", "as saved é":
        (tmp_path / folder).mkdir()
    grey = photo.convert("L")
    for name, picture in {"a": photo, "b": photo, "c": grey, "d": grey}.items():
        picture.convert("RGB").save(tmp_path / "clean" / f"{name}.png")
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    photo.transpose(Image.ROTATE_90).save(tmp_path / "as saved é" / "a turned.PNG", exif=exif)
    photo.convert("RGBA").save(tmp_path / "as saved é" / "b.png")
    grey.save(tmp_path / "as saved é" / "c.png")
    Image.fromarray(np.asarray(grey).astype(np.uint16) * 257).save(tmp_path / "as saved é" / "d.png")

    def ranges(folder):
        options = "--device", "cpu", "--precision", "int8", "--calibration", folder
        cli("build", "model.onnx", *options)
        return ingot.load(tmp_path / "model.engine", device="cpu").info().ranges

    assert ranges("as saved é") == ranges("clean") != {}


def zipped(path, member, method):
    with zipfile.ZipFile(path, "w", method) as archive:
        archive.writestr(member, "contents")


@pytest.mark.parametrize(
    ("save", "cause"),
    [
        (lambda path: path.write_bytes(gzip.compress(b"\x93NUMPY")), "compressed with gzip"),
        (lambda path: path.write_bytes(pickle.dumps(A)), "a Python pickle"),
        (lambda path: zipped(path, "image.npy", zipfile.ZIP_BZIP2), "another method than deflate"),
        (lambda path: zipped(path, "x/data.pkl", zipfile.ZIP_STORED), "from torch.save"),
        (lambda path: Image.new("RGB", (4, 4)).save(path, "TIFF"), "a TIFF picture"),
        (lambda path: Image.new("RGB", (4, 4)).save(path, "WebP"), "a WebP picture"),
    ],
    ids=["gzip", "pickle", "bzip2", "torch", "tiff", "webp"],
)
def test_a_file_of_another_kind_is_named(cli, classifier, tmp_path, save, cause):
    save(tmp_path / "given")
    message = cli.fails("run", classifier, "-i", "given")
    assert cause in message and "'given'" in message


NAMES = ["tench", "great white shark", "café", *"defghij"]


@pytest.fixture
def name_classes(classifier, tmp_path):
    """The arguments of a run that prints every label, from a file with these contents."""
    np.save(tmp_path / "x.npy", normal(1, 3, 8, 8))

    def arguments(contents):
        (tmp_path / "labels.txt").write_bytes(contents)
        return "run", classifier, "--device", "cpu", "-i", "x.npy", "--top", 10, "--labels", "labels.txt"

    return arguments


@pytest.mark.parametrize("between", ["\r\n", "\r", "\n\n", " \t\n  "])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_labels_as_editors_save_them(cli, name_classes, between, encoding):
    lines = cli(*name_classes((between.join(NAMES) + 2 * between).encode(encoding))).stdout.splitlines()
    rows = [line.split(maxsplit=2) for line in lines]
    assert {int(number): label for _, number, label in rows} == dict(enumerate(NAMES))


@pytest.mark.parametrize(
    ("contents", "cause"),
    [("\n".join(NAMES).encode("utf-16"), "UTF-16"), (b"\r\n", "no labels"), (b"a\nb", "2 labels for 10")],
)
def test_labels_that_cannot_be_used(cli, name_classes, contents, cause):
    assert cause in cli.fails(*name_classes(contents))


@pytest.mark.parametrize("shape", ["2X3X8X9", "2 3 8 9", " 2 x 3 x 8 x 9 ", "2\u00d73\u00d78\u00d79"])
def test_shapes_as_people_type_them(cli, classifier, tmp_path, shape):
    cli("build", classifier, "--device", "cpu", "--shape", f"image = {shape}")
    assert ingot.load(tmp_path / "classifier.engine", device="cpu").inputs[0].typical_shape == (2, 3, 8, 9)
    log = cli("trtexec", f"--onnx={classifier}", f"--shapes=image:{shape}", "--duration=0", "--warmUp=0")
    assert "dimensions 2x3x8x9" in log.stdout


@pytest.mark.parametrize(
    "shape", ["2xx8x9", "2x3x8x", "x3x8x9", "Nx3x8x9", "-1x3x8x9", "2,3,8,9", "2.0x3x8x9"]
)
def test_a_shape_with_a_size_missing_or_wrong(cli, classifier, shape):
    assert shape in cli.fails("build", classifier, "--shape", f"image={shape}", status=2)


def test_suffixes_in_capitals(cli, classifier, tmp_path):
    onnx.save_tensor(onnx.numpy_helper.from_array(np.ones((1, 3, 32, 32), np.float32)), tmp_path / "X.PB")
    cli("run", classifier.name, "-i", "X.PB", "-o", "Y.NPY")
    cli("run", classifier.name, "-i", "X.PB", "-o", "Y.NPZ")
    np.testing.assert_array_equal(np.load(tmp_path / "Y.NPY"), np.load(tmp_path / "Y.NPZ")["scores"])


def test_paths_with_spaces_and_accents(cli, tmp_path, monkeypatch):
    folder = tmp_path / "mes modèles [1]"
    folder.mkdir()
    monkeypatch.setenv("INGOT_CACHE_DIR", str(folder / "mémoire cache"))
    model, x = networks.perceptron(64, 2), normal(2, 64)
    expected = ingot.build(model, device="cpu")(x)["y"]
    onnx.save(model, folder / "réseau 1.onnx", save_as_external_data=True, location="poids é.bin")
    np.save(folder / "entrée 1.npy", x)
    cli("build", folder / "réseau 1.onnx", "--device", "cpu")
    for source in "réseau 1.engine", folder / "réseau 1.onnx":
        cli("run", source, "--device", "cpu", "-i", f"x={folder}/entrée 1.npy", "-o", folder / "sortie é.npy")
        np.testing.assert_array_equal(np.load(folder / "sortie é.npy"), expected)
        np.testing.assert_array_equal(ingot.load(tmp_path / source, device="cpu")(x)["y"], expected)

"""Each mistake gets one message with the cause and the remedy, status 1, and no file; see Cli.fails."""

import resource
import signal

import numpy as np
import onnx
import pytest
from networks import normal
from onnx_graph import Graph
from PIL import Image

import ingot

LFS = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 90405214\n"


@pytest.mark.parametrize("command", ["build", "run", "bench", "inspect"])
@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda model: model[: len(model) // 2], "cut short"),
        (lambda model: LFS, "git lfs pull"),
        (lambda model: b"Plain words, and not a model.", "not an ONNX model"),
        (lambda model: b"", "empty"),
    ],
    ids=["cut", "lfs", "text", "empty"],
)
def test_a_file_that_is_no_model(cli, classifier, command, damage, cause):
    classifier.write_bytes(damage(classifier.read_bytes()))
    message = cli.fails(command, classifier.name)
    assert cause in message and classifier.name in message


def test_a_missing_file_and_a_folder(cli):
    assert "'absent.onnx': No such file or directory; check the path" in cli.fails("build", "absent.onnx")
    assert "is a folder" in cli.fails("run", ".")


def test_a_cut_engine(cli, classifier, tmp_path):
    (tmp_path / "cut.engine").write_bytes(ingot.build(classifier, device="cpu").to_bytes()[:-100])
    assert "'cut.engine' is cut short; copy it again" in cli.fails("run", "cut.engine")


def test_unsupported_operators_are_listed_at_once(cli, tmp_path):
    g = Graph("strange")
    g.out(g.Frobnicate(g.Relu(g.Transmogrify(g.inp("x", [2])))), "y", [2])
    onnx.save(g.model(), tmp_path / "strange.onnx")
    message = cli.fails("build", "strange.onnx")
    assert "Transmogrify_0" in message and "Frobnicate_2" in message


@pytest.mark.parametrize(
    ("flag", "array", "words"),
    [
        ("picture=x.npy", normal(1, 3, 8, 8), "no input named 'picture'; it has 'image'"),
        ("x.npy", np.zeros((1, 3, 8, 8)), "'image' is f64, but the model's is f32; convert it"),
        ("x.npy", normal(1, 8, 8, 3), "the channels come last; transpose it"),
        ("x.npy", normal(1, 4, 8, 8), "takes [batch, 3, height, width]; axis 1 must be 3"),
        ("x.npy", normal(3, 8, 8), "is the batch axis missing?"),
        ("x.npy", np.array(["text"]), "is not a number"),
        ("absent.npy", normal(1), "'absent.npy': No such file"),
        ("classifier.onnx", normal(1), "an input is a .npy"),
    ],
)
def test_a_wrong_input(cli, classifier, tmp_path, flag, array, words):
    np.save(tmp_path / "x.npy", array)
    assert words in cli.fails("run", classifier, "--input", flag, "-o", "out.npz")


@pytest.fixture
def pyramid(tmp_path):
    """It takes only sides that are multiples of 5."""
    g = Graph("pyramid")
    x = g.inp("x", [1, 3, "height", "width"])
    coarse = g.Resize(g.conv(x, 3, 3, stride=5), "", [1.0, 1, 5, 5])
    g.out(g.Concat(x, coarse, axis=1), "y", [1, 6, None, None])
    onnx.save(g.model(), tmp_path / "pyramid.onnx")
    return "pyramid.onnx"


@pytest.mark.parametrize("command", ["bench", "check"])
def test_made_up_sizes_that_the_model_refuses(cli, pyramid, command):
    message = cli.fails(command, pyramid)
    assert "made up 'x' as [1, 3, 224, 224]" in message and "--shape" in message
    cli(command, pyramid, "--shape", "x=1x3x10x20")


def test_a_picture_of_a_size_that_the_model_refuses(cli, pyramid, tmp_path):
    Image.new("RGB", (12, 10)).save(tmp_path / "cat.png")
    message = cli.fails("run", pyramid, "-i", "cat.png")
    assert "'cat.png' became [1, 3, 10, 12]" in message and "--resize" in message
    cli("run", pyramid, "-i", "cat.png", "--resize", "10x15")


def test_a_missing_input(cli, classifier):
    assert "needs the input 'image' (f32[batch, 3, height, width])" in cli.fails("run", classifier)


@pytest.mark.parametrize(("save", "name"), [(np.save, "x.npy"), (np.savez_compressed, "x.npz")])
def test_a_cut_tensor(cli, classifier, tmp_path, save, name):
    save(tmp_path / name, normal(1, 3, 8, 8))
    whole = (tmp_path / name).read_bytes()
    for size in 9, 40, len(whole) - 1:
        (tmp_path / name).write_bytes(whole[:size])
        assert "cut short" in cli.fails("run", classifier, "-i", name)


def test_a_gpu_that_is_not_there(cli, classifier):
    assert "cpu" in cli.fails("build", classifier, "--device", f"cuda:{ingot.gpu_count()}").lower()


@pytest.mark.parametrize(
    ("option", "value", "words"),
    [
        ("--shape", "picture=1x3x8x8", "'picture'"),
        ("--shape", "image=3,32,32", "commas mean MIN,OPT,MAX"),
        ("--input-format", "picture=fp16", "inputs are image"),
        ("--operators", "./absent.so", "cannot load operators"),
        ("-o", "absent/x.engine", "make its folder first"),
        ("-o", "classifier.onnx", "would replace"),
        ("-o", "new.onnx", "is a model's name"),
    ],
)
def test_a_wrong_option(cli, classifier, option, value, words):
    assert words in cli.fails("build", classifier, option, value)


@pytest.mark.parametrize(
    ("option", "value", "words"),
    [
        ("--device", "gpu", "use auto, cpu, cuda"),
        ("--device", "cpu,tpu", "'tpu' is not a device"),
        ("--precision", "FP16", "not a precision"),
        ("--memory-limit", "lots", "as in 512MiB"),
        ("--effort", "4", "from 0 to 3"),
        ("--calibration-method", "entropy", "histogram or minmax"),
        ("--shape", "batch=4,2,8", "min <= opt <= max"),
        ("--shape", "image=32,32,3", "commas mean MIN,OPT,MAX"),
        ("--shape", "image=1,3,32,32", "commas mean MIN,OPT,MAX"),
        ("--input-format", "fp32:std0", "deviation of 0"),
        ("--output-format", "fp33", "neither a type"),
    ],
)
def test_a_value_that_suits_no_model_is_a_wrong_call(cli, option, value, words):
    assert words in cli.fails("build", "absent.onnx", option, value, status=2)


def test_a_shape_with_commas_gets_a_hint_for_an_engine_too(cli, classifier):
    cli("build", classifier, "--device", "cpu")
    assert "commas mean" in cli.fails("bench", "classifier.engine", "--shape", "image=3,32,32")


@pytest.mark.parametrize(
    "arguments",
    [
        ["build"],
        ["melt"],
        ["run", "m", "--fast"],
        ["run", "m", "--shape", "x=1y2"],
        ["run", "m", "n"],
        ["run", "m", "-o", "out.txt"],
        ["run", "m", "--std", "1,0,1"],
        ["cache", "m"],
    ],
)
def test_a_wrong_call_has_status_2(cli, arguments):
    assert "--help" in cli.fails(*arguments, status=2)


def test_a_mistyped_command_lists_the_right_ones(cli):
    assert "'biuld' is not one of the commands build, run" in cli.fails("biuld", "model.onnx", status=2)


@pytest.mark.parametrize(
    "arguments",
    [
        ["build", "split.onnx", "-o", "split.data"],
        ["build", "split.onnx", "-o", "classifier.onnx"],
        ["build", "split.onnx", "--precision", "int8", "--calibration", "x.npy", "-o", "x.npy"],
        ["build", "split.onnx", "--precision", "int8", "--calibration", ".", "-o", "x.npy"],
        ["run", "split.onnx", "-i", "image=x.npy", "-o", "./x.npy"],
        ["inspect", "split.onnx", "--html", "split.data"],
        ["refit", "old.engine", "split.onnx", "-o", "split.onnx"],
        ["refit", "old.engine", "split.onnx", "-o", "split.data"],
    ],
    ids=" ".join,
)
def test_no_result_replaces_what_is_read(cli, classifier, tmp_path, arguments):
    ingot.build(classifier, device="cpu").save(tmp_path / "old.engine")
    onnx.save(
        onnx.load(classifier), tmp_path / "split.onnx", save_as_external_data=True, location="split.data"
    )
    np.save(tmp_path / "x.npy", normal(1, 3, 8, 8))
    before = (tmp_path / arguments[-1]).read_bytes()
    assert "would replace" in cli.fails(*arguments)
    assert (tmp_path / arguments[-1]).read_bytes() == before


@pytest.mark.parametrize(
    "arguments",
    [
        ["inspect", "--html", "old.engine"],
        ["run", "-o", "engine.npz"],
        ["build", "-o", "other.onnx.data"],
        ["build", "-o", "split.bin"],
        ["inspect", "--html", "split.bin"],
    ],
    ids=" ".join,
)
def test_no_result_replaces_an_engine_or_the_weights_of_another_model(cli, classifier, tmp_path, arguments):
    for name in "old.engine", "engine.npz":
        ingot.build(classifier, device="cpu").save(tmp_path / name)
    onnx.save(
        onnx.load(classifier), tmp_path / "split.onnx", save_as_external_data=True, location="split.bin"
    )
    (tmp_path / "other.onnx.data").write_text("weights")
    before = (tmp_path / arguments[-1]).read_bytes()
    assert "would replace" in cli.fails(*arguments, classifier)
    assert (tmp_path / arguments[-1]).read_bytes() == before
    cli("build", classifier, "--device", "cpu", "-o", "old.engine")


def test_an_engine_is_not_saved_over_a_model(cli, classifier):
    before = classifier.read_bytes()
    with pytest.raises(ingot.Error, match="is a model's name"):
        ingot.build(classifier, device="cpu").save(classifier)
    for flag in "--saveEngine", "--exportTimes":
        result = cli.finish("trtexec", f"--onnx={classifier}", f"{flag}={classifier}", "--device=cpu")
        assert result.returncode == 1 and "would replace" in result.stdout + result.stderr
    assert classifier.read_bytes() == before


def test_options_without_effect_get_a_note(cli, classifier, tmp_path):
    cli("build", classifier, "--device", "cpu")
    np.save(tmp_path / "x.npy", normal(1, 3, 8, 8))
    run = "run", "classifier.engine", "--device", "cpu", "-i", "x.npy"
    assert cli(*run, "--precision", "fp32").stderr == ""
    assert "keeps the precision that it was built with" in cli(*run, "--precision", "bf16").stderr
    assert "no input is a picture" in cli(*run, "--imagenet").stderr


def test_scores_that_are_not_numbers_are_not_ranked(cli, tmp_path):
    g = Graph("same")
    g.out(g.Identity(g.inp("x", [1, 3])), "y", [1, 3])
    onnx.save(g.model(), tmp_path / "same.onnx")
    np.save(tmp_path / "nan.npy", np.float32([[1, np.nan, 2]]))
    np.save(tmp_path / "inf.npy", np.float32([[1, np.inf, 2]]))
    run = "run", "same.onnx", "--device", "cpu", "--top", 1, "-i"
    assert "some scores are NaN" in cli.fails(*run, "nan.npy")
    assert cli(*run, "inf.npy").stdout.split() == ["100.0%", "1"]


def test_a_failed_write_keeps_the_old_engine(cli, classifier, tmp_path):
    def small_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    (tmp_path / "classifier.engine").write_text("old")
    assert "cannot write" in cli.fails("build", classifier, "--device", "cpu", preexec_fn=small_disk)
    assert (tmp_path / "classifier.engine").read_text() == "old"

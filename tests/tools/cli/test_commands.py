import json
import os
import pty
import signal

import networks
import numpy as np
import onnx
import pytest
from judge import assert_close, peer_session

import ingot


def test_builds_and_runs(cli, classifier, tmp_path, device):
    image = networks.normal(2, 3, 20, 24)
    np.save(tmp_path / "image.npy", image)
    assert cli("build", classifier, "--device", device).stdout.startswith("classifier.engine: ")
    printed = cli(
        "run", "classifier.engine", "--device", device, "--input", "image.npy", "-o", "out.npz"
    ).stdout
    assert printed.startswith("scores: f32[2, 10]")
    (expected,) = peer_session(classifier).run(None, {"image": image})
    assert_close(np.load(tmp_path / "out.npz")["scores"], expected, 1e-4)


def test_build_says_what_it_tuned_for_and_whether_the_model_takes_that(cli, classifier, tmp_path):
    def notes(*arguments):
        return cli("build", *arguments, "--device", "cpu").stderr

    assert "tuned for batch = 1, height = 224, width = 224, which --shape changes" in notes(classifier)
    assert notes(classifier, "--shape", "batch=2") == ""
    onnx.save(networks.with_fixed_length(), tmp_path / "fixed.onnx")
    assert "length = 128, which the model does not take: at node 'Reshape" in notes("fixed.onnx")
    assert "does not take" in notes("fixed.onnx", "--shape", "length=6")
    assert notes("fixed.onnx", "--shape", "length=5") == ""


def test_fp16_is_suggested_only_where_it_is_faster(cli, nvrtc, tmp_path):
    onnx.save(networks.perceptron(4, 1), tmp_path / "model.onnx")

    def suggests(*options):
        return "--precision fp16" in cli("build", "model.onnx", "--effort", 0, "--device", *options).stderr

    assert suggests("sm_75")
    assert not suggests("sm_75", "--precision", "fp32")
    assert not suggests("cpu")
    older = cli.finish("build", "model.onnx", "--effort", 0, "--device", "sm_70")
    if older.returncode != 0 and "NVRTC" in older.stderr:
        pytest.skip("this NVRTC does not compile for sm_70")
    assert older.returncode == 0 and "--precision fp16" not in older.stderr


def test_top_prints_the_best_labels(cli, classifier, tmp_path):
    image = networks.normal(1, 3, 8, 8)
    np.save(tmp_path / "image.npy", image)
    (tmp_path / "labels.txt").write_bytes(
        b"\xef\xbb\xbf" + b"".join(b"kind %d\r\n\r\n" % i for i in range(10))
    )
    lines = cli(
        "run", classifier, "-i", "image.npy", "--top", 3, "--labels", "labels.txt"
    ).stdout.splitlines()
    (scores,) = peer_session(classifier).run(None, {"image": image})[0]
    assert [line.split("  ")[-1] for line in lines] == [f"kind {i}" for i in np.argsort(-scores)[:3]]
    assert float(lines[0].split("%")[0]) == pytest.approx(
        100 * np.exp(scores).max() / np.exp(scores).sum(), abs=0.1
    )


def test_inspect_reports_what_was_asked_for(cli, classifier):
    hints = ["--shape", "image=1x3x8x8,2X3X16X16,4 x 3 x 64 x 64", "--metadata", "note=a=b"]
    cli("build", *hints, classifier, "--device", "cpu", "-o", "a b é.engine")
    info = json.loads(cli("inspect", "a b é.engine", "--json").stdout)
    axes = ["batch", "3", "height", "width"]
    (image,) = info["inputs"]
    assert image.pop("typical_shape")[:2] == [2, 3]
    assert image == {"name": "image", "dtype": "f32", "shape": [-1, 3, -1, -1], "axes": axes}
    assert {"name": "batch", "min": [1], "opt": [2], "max": [4]} in info["dimensions"]
    assert info["metadata"] == {"note": "a=b"}
    (plan,) = info["plans"]
    assert plan["largest_memory"]["activations"] > 10 * plan["typical_memory"]["activations"] > 0
    assert any("Conv_0" in node for node in plan["steps"][0]["nodes"] + plan["steps"][1]["nodes"])
    assert "f32[batch, 10]" in cli("inspect", "a b é.engine").stdout


def test_a_name_given_again_begins_another_profile(cli, classifier):
    info = json.loads(
        cli("inspect", classifier, "--json", "--shape", "batch=1", "--shape", "batch=8,16,32").stdout
    )
    assert info["dimensions"][0] == {"name": "batch", "min": [1, 8], "opt": [1, 16], "max": [1, 32]}


def test_bench_runs_the_given_shape_and_profiles(cli, classifier, device):
    shape = ["--shape", "batch=3", "--shape", "height=9", "--shape", "width=11"]
    report = json.loads(
        cli("bench", classifier, "--device", device, *shape, "--runs", 4, "--profile", "--json").stdout
    )
    (engine,) = report["engines"]
    assert engine["shapes"] == {"image": [3, 3, 9, 11]}
    assert engine["alone"]["runs"] == 4
    assert sum(step["flops"] for step in engine["steps"]) > 0


def test_bench_sets_several_engines_side_by_side(cli, classifier, tmp_path, device):
    onnx.save(networks.perceptron(8, 1), tmp_path / "other.onnx")
    lines = cli(
        "bench", classifier, "other.onnx", "--device", device, "--runs", 3, "--rate", 500
    ).stdout.splitlines()
    assert all(column in lines[0] for column in ("alone", "in turn", "at once", "p99"))
    assert len(lines) == 4


def test_progress_shows_on_a_terminal_alone(cli, classifier):
    assert "\r" not in cli("build", classifier).stderr
    screen, terminal = pty.openpty()
    assert cli.finish("build", classifier, stderr=terminal).returncode == 0
    assert b"\r\x1b[Kreading the model" in os.read(screen, 1 << 16)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_build_that_is_stopped_leaves_nothing(cli, tmp_path, number, monkeypatch):
    onnx.save(networks.perceptron(4, 300), tmp_path / "deep.onnx")
    # The dump fills the pipe, so the build is still under way when the signal comes.
    monkeypatch.setenv("INGOT_DUMP_IR", "1")
    interruptible = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    process = cli.start("build", "deep.onnx", "--device", "cpu", **interruptible)
    assert process.stderr.readline().startswith("---- after import")
    process.send_signal(number)
    process.communicate()
    assert process.returncode == -number
    assert list(tmp_path.iterdir()) == [tmp_path / "deep.onnx"]


def test_version(cli):
    assert cli("--version").stdout == f"ingot {ingot.__version__}\n"


def test_inspect_describes_an_engine_at_the_shape_that_is_given(cli, classifier):
    cli("build", classifier, "--device", "cpu")

    def inspect(*flags):
        return json.loads(cli("inspect", "classifier.engine", "--json", *flags).stdout)

    plain, by_input, by_dimension = (
        inspect(),
        inspect("--shape", "image=8x3x224x224"),
        inspect("--shape", "batch=8"),
    )
    assert by_input == by_dimension
    assert by_input["outputs"][0]["typical_shape"] == [8, 10]
    assert (
        by_input["plans"][0]["typical_memory"]["activations"]
        > 4 * plain["plans"][0]["typical_memory"]["activations"]
    )
    assert "cannot be [1, 4, 8, 8]" in cli.fails("inspect", "classifier.engine", "--shape", "image=1x4x8x8")
    assert "'picture'" in cli.fails("inspect", "classifier.engine", "--shape", "picture=1x3x8x8")
    assert "keeps the precision" in cli("inspect", "classifier.engine", "--precision", "bf16").stderr

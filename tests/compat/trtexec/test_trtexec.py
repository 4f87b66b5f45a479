import json
import re
import subprocess

import caffe_net
import networks
import numpy as np
import onnx
import pytest
from judge import assert_close, peer_session
from networks import normal
from onnx_graph import I64, Graph

import ingot

BRIEF = ["--duration=0", "--warmUp=0", "--builderOptimizationLevel=0"]
NUMBER = r"[\d.e+-]+"


@pytest.fixture
def trtexec(cli):
    """Runs it briefly, by default on the CPU, and checks what every run prints."""

    def run(*flags, status=0, device="cpu"):
        flags = [*BRIEF, f"--device={'cpu' if device == 'cpu' else 0}", *map(str, flags)]
        result = cli.finish("trtexec", *flags)
        assert result.returncode == status, result.stderr
        lines, ending = (
            result.stdout.splitlines(),
            f"TensorRT.trtexec [TensorRT v101600] [b72] # trtexec {' '.join(flags)}",
        )
        assert lines[0] == f"&&&& RUNNING {ending}"
        assert lines[-1] == f"&&&& {'FAILED' if status else 'PASSED'} {ending}"
        stamp = r"\[\d\d/\d\d/\d{4}-\d\d:\d\d:\d\d\] "
        assert all(re.match(stamp + r"\[[WE]\] ", line) for line in result.stderr.splitlines())
        assert status or all(re.match(stamp + r"\[[IV]\] ", line) for line in lines[1:-1])
        return result

    return run


def exported(path):
    return json.loads(path.read_text())


def output_in(path):
    output = exported(path)[0]
    return np.array(output["values"], np.float32).reshape([int(n) for n in output["dimensions"].split("x")])


def test_a_script_works_as_typed_through_a_link(build_folder, tmp_path, cache):
    model = networks.recogniser()
    onnx.save(model, tmp_path / "model.onnx")
    (tmp_path / "trtexec").symlink_to(build_folder / "bin" / "ingot")
    script = r"""
    ./trtexec --fp16 --explicitBatch --workspace=2048 --onnx=model.onnx --saveEngine=t.trt --duration=0 \
      --minShapes=\'line\':1x1x16x16 --optShapes=\'line\':1x1x16x320 --maxShapes=\'line\':2x1x16x3200 &&
    ./trtexec --loadEngine=t.trt --iterations=100 --duration=0
    """
    result = subprocess.run(["bash", "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert re.search(rf"Engine built in {NUMBER} sec\.", result.stdout)
    assert (
        "Timing trace has 100 queries" in result.stdout and result.stdout.count("dimensions 1x1x16x320") == 2
    )
    assert result.stderr.count("--explicitBatch has no effect") == 1
    info = ingot.load(tmp_path / "t.trt").info()
    assert (info.precision, info.dimensions[1]) == (
        "fp16",
        ingot.DimensionInfo("width", (16,), (320,), (3200,)),
    )


def test_the_summary_agrees_with_the_exported_times(trtexec, classifier, tmp_path, device):
    flags = [
        "--iterations=20",
        "--infStreams=2",
        "--percentile=50,99.5",
        "--avgRuns=8",
        "--exportTimes=t.json",
    ]
    text = trtexec(f"--onnx={classifier}", "--shapes=image:2x3x32x32", *flags, device=device).stdout
    times = exported(tmp_path / "t.json")
    assert len(times) == 40 and text.count("Average on 8 runs") == 5
    for title, key in {
        "Latency": "latency",
        "H2D Latency": "h2d",
        "GPU Compute Time": "compute",
        "D2H Latency": "d2h",
    }.items():
        fields = ["min", "max", "mean", "median", r"percentile\(50%\)", r"percentile\(99.5%\)"]
        found = re.search(rf"\] {title}: " + ", ".join(f"{name} = ({NUMBER}) ms" for name in fields), text)
        values = sorted(query[f"{key}Ms"] for query in times)
        expected = [values[0], values[-1], np.mean(values), np.median(values), values[19], values[-1]]
        assert [float(number) for number in found.groups()] == pytest.approx(expected, rel=1e-4)
        assert (values[0] > 0) == (device != "cpu" or key in ("latency", "compute"))
    seconds = float(re.search(rf"Total Host Walltime: ({NUMBER}) s", text)[1])
    assert float(re.search(rf"Throughput: ({NUMBER}) qps", text)[1]) == pytest.approx(40 / seconds, rel=1e-4)
    assert "=== Performance summary ===" in text and "Enqueue Time: min" in text


@pytest.mark.parametrize("formats", [None, "fp16:hwc"])
def test_inputs_from_files_give_the_right_outputs(trtexec, classifier, tmp_path, device, formats):
    x = normal(2, 3, 20, 24).astype(np.float16).astype(np.float32)
    (x.transpose(0, 2, 3, 1).astype(np.float16) if formats else x).tofile(tmp_path / "x.bin")
    flags = [f"--inputIOFormats={formats}", "--outputIOFormats=fp16:chw"] if formats else []
    trtexec(
        f"--onnx={classifier}",
        "--noTF32",
        "--optShapes=im*:1x3x8x8",
        "--saveEngine=e",
        "--skipInference",
        *flags,
        device=device,
    )
    run = ["--loadEngine=e", "--loadInputs='image':x.bin", "--dumpOutput", "--exportOutput=y.json"]
    assert "scores: (2x10)" in trtexec(*run, "--shapes=image:2x3x20x24", device=device).stdout
    assert_close(
        output_in(tmp_path / "y.json"),
        peer_session(classifier).run(None, {"image": x})[0],
        1e-3 if formats else 2e-5,
    )
    assert "but input 'image' takes" in trtexec(*run, status=1).stderr


def test_profiles(trtexec, classifier, tmp_path):
    shapes = [
        "--profile=0",
        "--minShapes=image:1x3x8x8",
        "--profile=1",
        "--minShapes=image:2x3x8x8",
        "--maxShapes=image:4x3x9x9",
    ]
    assert (
        "dimensions 4x3x9x9"
        in trtexec(f"--onnx={classifier}", *shapes, "--useProfile=1", "--saveEngine=e").stdout
    )
    assert ingot.load(tmp_path / "e", device="cpu").info().dimensions[0] == ingot.DimensionInfo(
        "batch", (1, 2), (1, 4), (1, 4)
    )
    assert "overriding shape to: 1x3x1x1" in trtexec(f"--onnx={classifier}").stderr


def test_a_shape_tensor_takes_its_values_and_a_size_may_depend_on_them(trtexec, tmp_path, device):
    g = Graph("sized")
    g.out(g.Expand(g.inp("x:0", [1]), g.inp("size", [2], I64)), "y", [None, None])
    onnx.save(g.model(), tmp_path / "m.onnx")
    trtexec("--onnx=m.onnx", "--optShapes=size:3x5,'x:0':1", "--saveEngine=e", device=device)
    assert "y: (3x5)" in trtexec("--loadEngine=e", "--dumpOutput", device=device).stdout
    assert "y: (2x7)" in trtexec("--loadEngine=e", "--dumpOutput", "--shapes=size:2x7", device=device).stdout


def test_made_up_indices_are_in_range(cli, trtexec, tmp_path, device):
    g = Graph("tables")
    rows = [g.Gather(normal(size, 4), g.inp(name, [1, 64], I64)) for name, size in (("ids", 9), ("types", 1))]
    g.out(g.Add(*rows), "y", [1, 64, 4])
    onnx.save(g.model(), tmp_path / "m.onnx")
    trtexec("--onnx=m.onnx", device=device)
    assert cli.finish("bench", "m.onnx", "--runs=1", f"--device={device}").returncode == 0


def test_the_profile_and_the_layers(trtexec, classifier, tmp_path, device):
    flags = [
        f"--onnx={classifier}",
        "--shapes=image:1x3x16x16",
        "--dumpProfile",
        "--exportProfile=p.json",
        "--exportLayerInfo=l.json",
    ]
    assert "Performance summary" not in trtexec(*flags, device=device).stdout
    count, *steps = exported(tmp_path / "p.json")
    assert count == {"count": 10} and sum(step["percentage"] for step in steps) == pytest.approx(100)
    assert steps[0]["averageMs"] == pytest.approx(steps[0]["timeMs"] / 10) and steps[0]["medianMs"] > 0
    assert exported(tmp_path / "l.json") == {
        "Layers": [step["name"] for step in steps],
        "Bindings": ["image", "scores"],
    }
    assert (
        "Performance summary"
        in trtexec(*flags, "--separateProfileRun", "--profilingVerbosity=detailed").stdout
    )
    assert any(
        "[ONNX Layer: Conv_0]" in layer["Metadata"] for layer in exported(tmp_path / "l.json")["Layers"]
    )


@pytest.mark.parametrize(
    ("flags", "precision"),
    [
        ("", "tf32"),
        ("--noTF32", ""),
        ("--bf16", "bf16"),
        ("--fp16 --stronglyTyped", "tf32"),
        ("--best", "fp16"),
        ("--int8 --loadInputs=image:picture", "int8"),
    ],
)
def test_precisions(trtexec, classifier, tmp_path, flags, precision):
    np.linspace(-1, 1, 3 * 16 * 16, dtype=np.float32).tofile(tmp_path / "picture")
    result = trtexec(f"--onnx={classifier}", "--shapes=image:1x3x16x16", "--saveEngine=e", *flags.split())
    assert ingot.load(tmp_path / "e", device="cpu").info().precision == precision
    assert ("INT8 needs scales" in result.stderr) == (flags == "--best")


def test_int8_without_data_is_only_timed(trtexec, classifier):
    result = trtexec(f"--onnx={classifier}", "--shapes=image:1x3x16x16", "--int8", "--dumpLayerInfo")
    assert "calibrated on random input" in result.stderr


def test_a_calibration_cache_gives_the_ranges(trtexec, tmp_path, device):
    g = Graph("table")
    g.out(g.conv(g.inp("in: x", [1, 64, 16, 16]), 64, 64), "y", [1, 64, 16, 16])
    onnx.save(g.model(), tmp_path / "m.onnx")
    (tmp_path / "table").write_text(
        "TRT-8601-EntropyCalibration2\nin: x: 3d000000 \r\n \n(Unnamed Layer* 1): 3f800000\n"
        "y: 3d000000\ny [ingot low]: bf800000\ny [ingot high]: 40000000\n"
    )
    assert (
        "calibrated on"
        not in trtexec("--onnx=m.onnx", "--int8", "--calib=table", "--saveEngine=e", device=device).stderr
    )
    ranges = ingot.load(tmp_path / "e", device=device).info().ranges
    assert ranges["in: x"][:2] == (-127 / 32, 127 / 32) and ranges["y"][:2] == (-1, 2)
    assert "not a calibration cache" in trtexec("--onnx=m.onnx", "--int8", "--calib=m.onnx", status=1).stderr
    (tmp_path / "table").write_text("TRT-8601-EntropyCalibration2\nin: x: 3d00")
    assert "cut short" in trtexec("--onnx=m.onnx", "--int8", "--calib=table", status=1).stderr


def test_a_layer_can_stay_in_fp32(trtexec, tmp_path, device):
    g = Graph("vast")
    g.out(
        g.MatMul(g.MatMul(g.inp("x", [1, 64]), g.rand(64, 64, scale=4e3)), g.rand(64, 8, scale=1e-5)),
        "y",
        [1, 8],
    )
    onnx.save(g.model(), tmp_path / "m.onnx")
    x = 100 * normal(1, 64)
    x.tofile(tmp_path / "x.bin")
    flags = ["--fp16", "--precisionConstraints=obey", "--layerPrecisions=Mat*:fp32", "--loadInputs=x:x.bin"]
    trtexec("--onnx=m.onnx", *flags, "--exportOutput=y.json", device=device)
    assert_close(output_in(tmp_path / "y.json"), peer_session(g.model()).run(None, {"x": x})[0], 2e-5)


@pytest.mark.parametrize(
    ("flag", "mebibytes"),
    [
        ("--workspace=16", 16),
        *((f"--memPoolSize=workspace:{size}", 4096) for size in ("4096", "4096MiB", "4g", "4194304K")),
    ],
)
def test_sizes(trtexec, classifier, flag, mebibytes):
    assert f"workspace: {mebibytes} MiB" in trtexec(f"--onnx={classifier}", flag, "--buildOnly").stdout


def test_weights_stream_under_a_budget(trtexec, tmp_path, device):
    onnx.save(networks.perceptron(1024, 12), tmp_path / "m.onnx")
    flags = ["--onnx=m.onnx", "--allowWeightStreaming", "--iterations=1"]
    assert "each run streams them" in trtexec(*flags, "--weightStreamingBudget=25%", device=device).stderr
    assert "each run streams them" not in trtexec(*flags, "--weightStreamingBudget=1G", device=device).stderr


def test_caffe(trtexec, tmp_path, device):
    prototxt, weights = caffe_net.googlenet().save(tmp_path)
    x = normal(4, 3, 67, 67)
    x.tofile(tmp_path / "x.bin")
    flags = [
        "--deploy=deploy.prototxt",
        "--output=prob",
        "--batch=4",
        "--loadInputs=data:x.bin",
        "--exportOutput=y.json",
    ]
    trtexec(*flags, "--model=net.caffemodel", "--noTF32", device=device)
    assert_close(
        output_in(tmp_path / "y.json"), ingot.build(prototxt, weights=weights, device="cpu")(x)["prob"], 2e-5
    )
    assert "the weights are random" in trtexec(*flags).stderr
    assert output_in(tmp_path / "y.json").sum(1) == pytest.approx(1, rel=1e-5)


def test_what_has_no_meaning_warns_once(trtexec, classifier):
    flags = [
        "--tacticSources=-CUDNN",
        "--tacticSources=+CUBLAS",
        "--useDLACore=0",
        "--allowGPUFallback",
        "--useCudaGraph",
    ]
    lines = trtexec(
        f"--onnx={classifier}", "--shapes=image:1x3x8x8", "--timeDeserialize", *flags
    ).stderr.splitlines()
    assert len(lines) == 2 and "--tacticSources has no effect" in lines[0] and "no DLA back end" in lines[1]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--fast", "Unknown option: --fast"),
        ("--useDLACore=0", "no DLA back end; add --allowGPUFallback"),
        ("--loadEngine=a --saveEngine=b", "Incompatible load and save"),
        ("--uff=m.uff", "does not read UFF"),
        ("--safe", "no safety runtime"),
        ("--batch=2", "not for ONNX"),
        ("--best --stronglyTyped", "cannot be used with"),
        ("--shapes=picture:1x3x8x8", "no input 'picture'; it has 'image'"),
        ("--shapes=image:1x3xHx8", "is not a shape"),
        ("--shapes=image:1x4x8x8", "fixes axis 1"),
        ("--profile=1 --optShapes=image:1x3x8x8", "without a gap"),
        ("--useProfile=1", "no profile 1"),
        ("--iterations=many", "not a number"),
        ("--iterations", "needs a value"),
        ("--streams=0", "must be from 1"),
        ("--percentile=101", "not from 0 to 100"),
        ("--memPoolSize=workspace:4X", "is not a size"),
        ("--inputIOFormats=fp16:chw,fp16:chw", "2 formats, for 1 tensors"),
        ("--inputIOFormats=fp16:chw16 --saveEngine=e", "cannot take 'image' as chw16"),
        ("--outputIOFormats=int8:chw --dumpOutput", "cannot take 'scores' as int8"),
        ("--int8 --calib=missing.cache", "cannot read the calibration cache"),
        ("--runtimePlatform=WindowsAMD64", "on Linux alone"),
        ("--saveEngine=e --exportTimes=e", "would replace a file of --saveEngine"),
        ("--loadInputs=image:x.bin --exportOutput=x.bin", "would replace a file of --loadInputs"),
        ("--plugins=missing.so", "missing.so"),
        ("--exportTimes=missing/t.json", "cannot write"),
    ],
)
def test_a_wrong_call_fails_and_says_why(trtexec, classifier, flags, message):
    assert message in trtexec(f"--onnx={classifier}", *flags.split(), status=1).stderr


def test_help_and_tensorrts_own_engines(cli, trtexec, tmp_path):
    assert "--saveEngine=FILE" in cli("trtexec", "--help").stdout
    (tmp_path / "theirs.trt").write_bytes(b"ftrt" + bytes(100))
    assert "only TensorRT can read" in trtexec("--loadEngine=theirs.trt", status=1).stderr


def test_a_library_of_plugins(trtexec, build_folder, tmp_path):
    g = Graph("custom")
    g.out(g.Twice(g.inp("x", [1, 2]), factor=10.0), "y", [None, None])
    onnx.save(g.model(), tmp_path / "m.onnx")
    np.float32([1, 2]).tofile(tmp_path / "x.bin")
    flags = ["--loadInputs=x:x.bin", "--exportOutput=y.json"]
    assert "Twice" in trtexec("--onnx=m.onnx", status=1).stderr
    trtexec("--onnx=m.onnx", *flags, f"--plugins={build_folder / 'lib' / 'libtest_plugins.so'}")
    assert exported(tmp_path / "y.json")[0]["values"] == [1, 2, 10, 20]


def test_the_timing_cache_is_made_and_never_replaced(trtexec, classifier, tmp_path):
    trtexec(f"--onnx={classifier}", "--timingCacheFile=timings")
    assert str(tmp_path / "cache") in (tmp_path / "timings").read_text()
    (tmp_path / "timings").write_text("TensorRT's own")
    trtexec(f"--onnx={classifier}", "--timingCacheFile=timings")
    assert (tmp_path / "timings").read_text() == "TensorRT's own"

"""Writes each fuzzer's first inputs and its dictionary into the folder that is given."""

import contextlib
import io
import json
import re
import struct
import sys
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx.backend.test.loader import load_model_tests

import ingot

ROOT = Path(__file__).parents[2]
sys.path += [str(ROOT), str(ROOT / "tests/support"), str(ROOT / "tests/frontend")]

import caffe_net  # noqa: E402
import networks  # noqa: E402
from bench.models import decoders  # noqa: E402
from random_graphs import random_graph  # noqa: E402
from test_caffe import LAYERS  # noqa: E402

LARGEST = 16384
TESTS_BEYOND_ONNX = (
    "attention_caches",
    "efficient_nms",
    "exporters_operators",
    "gpu_only_operators",
    "microsoft_operators",
    "quantized",
    "searches",
)


def with_constants(model: onnx.ModelProto, values: list, first: int) -> onnx.ModelProto:
    """The inputs from `first` on become initializers, and the others lose their first size."""
    changed = onnx.ModelProto.FromString(model.SerializeToString())
    for declared, value in list(zip(model.graph.input, values, strict=False))[first:]:
        if isinstance(value, np.ndarray | np.generic) and value.dtype != object:
            changed.graph.initializer.append(numpy_helper.from_array(np.asarray(value), declared.name))
            changed.graph.input.remove(declared)
    for declared in changed.graph.input:
        if declared.type.HasField("tensor_type") and declared.type.tensor_type.shape.dim:
            declared.type.tensor_type.shape.dim[0].dim_param = "n"
    return changed


def node_models() -> Iterator[onnx.ModelProto]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The generators overflow on purpose.
        cases = load_model_tests(kind="node")
    for case in cases:
        if case.model is not None and "expanded" not in case.name:
            for declared in case.model.graph.output:
                declared.ClearField("type")
            yield case.model
            yield from (with_constants(case.model, list(case.data_sets[0][0]), first) for first in (0, 1))


def models_of_tests(*files: str) -> list[onnx.ModelProto]:
    """Those that the tests build."""
    models, build = [], ingot.build

    def keep(model, **options):
        models.append(model)
        return build(model, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ingot, "build", keep)
        pytest.main(["-qq", "-m", "not gpu and not full", *(str(ROOT / "tests" / file) for file in files)])
    return [model for model in models if isinstance(model, onnx.ModelProto)]


def onnx_seeds() -> Iterator[bytes]:
    beyond_onnx = models_of_tests(*(f"frontend/test_{name}.py" for name in TESTS_BEYOND_ONNX))
    for model in [*node_models(), *beyond_onnx, *(random_graph(seed)[0] for seed in range(100))]:
        yield model.SerializeToString()


def small_decoder(spelling: str) -> onnx.ModelProto:
    shape = decoders.Shape(
        layers=1, width=8, heads=1, key_heads=1, depth=16, inner=4, vocabulary=6, context=8
    )
    with tempfile.TemporaryDirectory() as folder:
        return onnx.load(decoders.write(Path(folder), shape, spelling=spelling) / "model.onnx")


def state_seeds() -> Iterator[bytes]:
    for model in [*map(small_decoder, decoders.SPELLINGS), *models_of_tests("python/test_state.py")]:
        yield model.SerializeToString()


def engine_seeds() -> Iterator[bytes]:
    x = {"x": networks.normal(2, 16)}
    for options in {}, {"precision": "bf16"}, {"precision": "int8", "calibration": [x]}:
        yield ingot.build(networks.perceptron(16, 1), device="cpu", **options).to_bytes()
    yield ingot.build(networks.perceptron(64, 1), device="cpu", weight_precision="int4").to_bytes()
    yield ingot.build(small_decoder("group"), device="cpu", state="auto").to_bytes()
    for model in node_models():
        if model.graph.node[0].op_type in ("Conv", "If", "Loop", "NonZero", "Scan", "Squeeze"):
            with contextlib.suppress(ingot.Error):
                yield ingot.build(model, device="cpu").to_bytes()


def caffe_seeds() -> Iterator[bytes]:
    nets = []
    for add_layers in LAYERS.values():
        nets.append(caffe_net.Net(1, 4, 9, 12))
        add_layers(nets[-1])
    for form in "current", "old", "half":
        nets.append(net := caffe_net.Net(1, 2, 4, 4, form=form))
        net.classify(net.pool(net.relu(net.conv("data", 2, 2, 3)), "MAX", 2, 2), 2)
    nets[-1].norm("data", 2)
    for net in nets:
        yield from (net.text.encode() + b"\0" + weights for weights in (net.weights, b""))


def numpy_seeds() -> Iterator[bytes]:
    values = np.arange(12).reshape(2, 3, 2)
    arrays = [values.astype(dtype) for dtype in ("?", "u1", "<i8", ">i2", "<f2", ">f4", "<f8", "c8")]
    for array in [*arrays, np.asfortranarray(values), values[:0], np.float32(1)]:
        for save in np.save, np.savez, np.savez_compressed:
            save(file := io.BytesIO(), array)
            yield file.getvalue()
    for kind in "F32", "BF16", "F8_E4M3", "I64", "BOOL":
        for size in 1, 2, 4, 8:
            tensor = {"dtype": kind, "shape": [2, 3], "data_offsets": [0, 6 * size]}
            header = json.dumps({"__metadata__": {"format": "pt"}, "w": tensor}).encode()
            yield struct.pack("<Q", len(header)) + header + bytes(6 * size)


def flags_seeds() -> Iterator[bytes]:
    yield from (b"x=1x16", b"x=1X16,4 16,9x16\nx=2x16", b"n=1,4,8", b"x:2x16", b"'x':4x16,*:scalar")
    yield from (b"0.5,1e-3", b"512MiB", b"25%", b"x=uint8:scale1/255:mean0.5:std0.25", b"fp16")


def cache_seeds() -> Iterator[bytes]:
    yield from (b"e", b"e\1\0\1x", b"k", b"k\0\x21\1x", b"tTRT-8601-EntropyCalibration2\nx: 3c010a14\r\n")
    yield b"tTRT-1-Calibration\nx [ingot low]: bf800000\nx [ingot high]: 3f800000\ny: 3c010a14\n"
    yield b"tTRT-1-Calibration\nx: 3c010a14\n" + b"x [ingot channel scale]: 3f000000\n" * 16
    yield b"tTRT-1-Calibration\nx: 3c010a14\n" + b"x [ingot covariance]: 017f0280\n" * 64


# Each fuzzer's seeds, and the sources whose strings are its dictionary.
FUZZERS = {
    "onnx": (onnx_seeds, ["src/frontend/onnx/**/*.cpp"]),
    "state": (state_seeds, ["src/generate/*.cpp", "src/frontend/onnx/ops/*attention*.cpp"]),
    "engine": (engine_seeds, ["src/builder/precision.cpp", "src/builder/formats.cpp"]),
    "caffe": (caffe_seeds, ["src/frontend/caffe/*.cpp"]),
    "numpy": (numpy_seeds, ["tools/files/numpy.cpp", "tools/files/safetensors.cpp"]),
    "flags": (flags_seeds, ["src/builder/formats.cpp", "src/runtime/byte_size.cpp", "src/base/dtype.cpp"]),
    "cache": (cache_seeds, ["compat/notation/calibration_cache.cpp"]),
}
NUMBERS = ['"0"', '"-1"', '"65536"', '"2147483647"', '"4294967296"', '"9223372036854775807"', '"7fc00000"']


def main(folder: Path) -> None:
    for name, (seeds, patterns) in FUZZERS.items():
        (folder / name).mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(seeds()):
            if len(seed) <= LARGEST:
                (folder / name / f"seed{number}").write_bytes(seed)
        text = "".join(path.read_text() for pattern in patterns for path in ROOT.glob(pattern))
        words = sorted(set(re.findall(r'"[\w.]{2,30}"', text)))
        (folder / f"{name}.dict").write_text("\n".join(words + NUMBERS) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))

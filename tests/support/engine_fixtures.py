"""One small engine of each kind that a release can save, with a feed and the outputs that it gave.

`PYTHONPATH=. .venv/bin/python tests/support/engine_fixtures.py` adds the kinds that this minor release lacks,
and needs PyTorch. A fixture that exists is never made again.
"""

import os
import tempfile
from collections import defaultdict
from pathlib import Path

import caffe_net
import networks
import numpy as np
import onnx
from bench.models import decoders
from decoding import step_feed
from networks import normal
from onnx import TensorProto, helper
from onnx_graph import F32, I64, Graph
from trt_programs import Program

import ingot

FOLDER = Path(__file__).parents[1] / "engine" / "fixtures"


class Times(ingot.CustomOperator):
    def __init__(self, factors):
        self.factors = factors

    def infer(self, inputs):
        return [inputs[0]]

    def run_cpu(self, inputs, outputs):
        outputs[0][:] = inputs[0] * self.factors


def register_operators():
    ingot.register_operator("fixtures.Times", Times)


def build(model, **options):
    return ingot.build(model, **{"device": "cpu", "effort": 0} | options)


def fp16_with_formats():
    engine = build(
        networks.classifier(),
        precision="fp16",
        input_formats={"image": "uint8:nhwc:bgr:scale1/255:mean0.4,0.5,0.6:std0.2"},
        output_formats="fp16",
        shapes=[{"image": (1, 32, 32, 3)}, {"image": ((1, 8, 8, 3), (4, 64, 64, 3), (8, 64, 64, 3))}],
        keep_fp32=["Conv_0"],
        metadata={"note": "kept"},
    )
    return engine, {"image": np.random.default_rng(0).integers(0, 256, (2, 17, 20, 3), np.uint8)}


def bf16_with_a_recurrence():
    return build(networks.recogniser(), precision="bf16"), {"line": normal(2, 1, 16, 20)}


def int8_convolutions():
    engine = build(networks.classifier(), precision="int8", calibration=normal(8, 3, 32, 32, seed=1))
    return engine, {"image": normal(2, 3, 32, 32)}


def int8_outlier_channels():
    """Two arrangements of one tensor have scales for their channels. The wrong ones ruin the outputs."""
    g = Graph("outliers")
    down, across = np.float32([100, 1, 1, 1] * 16), np.float32([1, 1, 100, 1] * 16)
    x = g.Mul(g.inp("x", ["batch", 64, 64]), down[:, None] * across)
    by_rows = g.MatMul(x, g.rand(64, 64) / np.sqrt(across)[:, None])
    g.outs(by_rows, g.MatMul(g.Transpose(x, perm=[0, 2, 1]), g.rand(64, 64) / np.sqrt(down)[:, None]))
    engine = build(g.model(), precision="int8", calibration=normal(8, 64, 64, seed=1))
    return engine, {"x": normal(1, 64, 64)}


def fp8_for_two_devices():
    model = networks.perceptron(128, 2)
    options = {"precision": "fp8", "calibration": normal(16, 128, seed=1), "shapes": {"batch": 1024}}
    return build(model, device="sm_90,cpu", **options), {"x": normal(3, 128)}


def packed_weights():
    g = Graph("packed")
    words, scales = g.ints(0, 256, 64, 2, 16, dtype=np.uint8), g.uniform(0.01, 0.02, 128)
    settings = {"K": 64, "N": 64, "bits": 4, "block_size": 32, "domain": "com.microsoft"}
    x = g.MatMulNBits(g.inp("x", ["batch", 64]), words, scales, **settings)
    codes = g.ints(-8, 8, 64, 64).astype(helper.tensor_dtype_to_np_dtype(TensorProto.INT4))
    weights = g.DequantizeLinear(codes, g.uniform(0.01, 0.02, 2, 64), axis=0, block_size=32)
    g.out(g.MatMul(x, weights), "y", ["batch", 64])
    return build(g.model(21)), {"x": normal(3, 64)}


def quantized_file():
    g = Graph("quantized")
    grid = np.float32(0.03), np.uint8(128)
    x = g.DequantizeLinear(g.QuantizeLinear(g.inp("x", ["batch", 64]), *grid), *grid)
    weights = g.DequantizeLinear(g.ints(0, 256, 64, 64, dtype=np.uint8), np.float32(0.002), np.uint8(120))
    g.out(g.MatMul(x, weights), "y", ["batch", 64])
    return build(g.model(21)), {"x": normal(3, 64)}


def refitted():
    engine = build(networks.encoder(width=16))
    engine.refit(
        {weight.name: normal(*weight.shape) / 4 for weight in engine.weights if len(weight.shape) == 2}
    )
    return engine, networks.sentences(2, 7)


def network_with_a_custom_operator():
    g = Graph("old")
    g.out(g.linear(g.inp("x", ["batch", 24]), 24, 24), "dense", ["batch", 24])
    network = ingot.Network(g.model(opset=11))
    scaled = network.add("fixtures.Times", "dense", factors=normal(24))
    network.add_output(network.add("ReduceMean", scaled, np.int64([1])), "y")
    return build(network), {"x": normal(3, 24)}


def caffe():
    with tempfile.TemporaryDirectory() as folder:
        model, weights = caffe_net.resnet().save(Path(folder))
        return build(model, weights=weights), {"data": normal(1, 3, 67, 67)}


def specialised_on_its_inputs():
    g = Graph("ranks")
    x = g.linear(g.inp("x", [2, 24]), 24, 24)
    g.outputs.append(helper.make_tensor_value_info(g.Reshape(x, g.inp("shape", ["rank"], I64)), F32, None))
    return build(g.model()), {"x": normal(2, 24), "shape": np.int64([2, 3, 8])}


def tensorrt():
    os.environ["INGOT_DEVICE"] = "cpu"
    program = Program("cpu")
    program.network.name = "digits"
    program.parse(networks.perceptron(24, 1))
    profile = program.builder.create_optimization_profile()
    profile.set_shape("x", (1, 24), (2, 24), (8, 24))
    program.config.add_optimization_profile(profile)
    return ingot.load(bytes(program.build().engine.serialize()), device="cpu"), {"x": normal(3, 24)}


def recurrent_state():
    g = Graph("voice")
    after = g.Tanh(g.Add(g.linear(g.inp("x", ["batch", 24]), 24, 24), g.inp("memory", ["batch", 24])))
    g.out(g.linear(after, 24, 24), "y", ["batch", 24])
    g.out(after, "later", ["batch", 24])
    steps = [{"x": normal(3, 24, seed=step)} for step in range(3)]
    return build(g.model(), state={"later": "memory"}), steps


def decoder(**options):
    """Its embedding is tied to its last layer."""
    shape = decoders.Shape(
        layers=1, width=64, heads=4, key_heads=2, depth=16, inner=64, vocabulary=64, context=32
    )
    with tempfile.TemporaryDirectory() as folder:
        return onnx.load(decoders.write(Path(folder), shape, **options) / "model.onnx")


def tokens_for(engine):
    """The steps of a sequence: a prompt, and then single tokens."""
    names = [port.name for port in engine.inputs]
    return [step_feed(names, ids, past) for ids, past in (([[5, 9, 2]], 0), ([[7]], 3), ([[1]], 4))]


def cache_in_place_of_a_concat():
    engine = build(decoder(spelling="concat"), state="auto", precision="fp16")
    return engine, tokens_for(engine)


def cache_in_place_with_packed_weights():
    engine = build(decoder(spelling="group"), state="auto", weight_precision="int8")
    return engine, tokens_for(engine)


def static_cache():
    g = Graph("static")
    rows = g.linear(g.inp("x", [2, 1, 24]), 24, 24)
    written = g.TensorScatter(g.inp("past", [2, 8, 24]), rows, g.inp("position", [2], I64), axis=1)
    g.out(g.ReduceSum(written, np.int64([1]), keepdims=0), "y", [2, 24])
    g.out(written, "present", [2, 8, 24])
    steps = [{"x": normal(2, 1, 24, seed=step), "position": np.int64([step, 2 * step])} for step in range(3)]
    return build(g.model(24), state={"present": "past"}), steps


def int4_with_calibration():
    engine = build(networks.perceptron(64, 2), weight_precision="int4", calibration=normal(32, 64, seed=1))
    return engine, {"x": normal(3, 64)}


def pytorch_program():
    """The buffer becomes a state, whose first value is not zero."""
    import torch

    class Running(torch.nn.Linear):
        def forward(self, x):
            return super().forward(x) + self.total.add_(x)

    torch.manual_seed(0)
    module = Running(24, 24).eval()
    module.register_buffer("total", torch.ones(2, 24))
    steps = [{"x": normal(2, 24, seed=step)} for step in range(2)]
    return build(torch.export.export(module, (torch.ones(2, 24),))), steps


# Each with how far a new plan's outputs may be from the first's, on any device. A new plan may leave a layer
# in float, so a quantised fixture must itself be that close to FP32.
KINDS = {
    fp16_with_formats: 5e-3,
    bf16_with_a_recurrence: 2e-2,
    int8_convolutions: 3e-2,
    int8_outlier_channels: 3e-2,
    fp8_for_two_devices: 1e-1,
    packed_weights: 1e-5,
    quantized_file: 1e-5,
    refitted: 1e-5,
    network_with_a_custom_operator: 1e-5,
    caffe: 1e-5,
    specialised_on_its_inputs: 1e-5,
    tensorrt: 1e-5,
    recurrent_state: 1e-5,
    cache_in_place_of_a_concat: 5e-3,
    cache_in_place_with_packed_weights: 1e-5,
    static_cache: 1e-5,
    int4_with_calibration: 1e-5,
    pytorch_program: 1e-5,
}


def last_outputs(engine, steps):
    context = engine.create_context()
    return [context.run(feed) for feed in steps][-1]


def record(path, engine, feeds, tolerance):
    """An engine with state has a list of feeds. Those before the last are filed under their numbers."""
    *earlier, last = steps = feeds if engine.state else [feeds]
    roles = dict(enumerate(earlier)) | {"input": last, "output": last_outputs(engine, steps)}
    arrays = {f"{role}/{name}": value for role, named in roles.items() for name, value in named.items()}
    np.savez_compressed(path.with_suffix(".npz"), tolerance=tolerance, **arrays)


def recorded(path):
    """The feed of each step, the last one's outputs, and their tolerance."""
    roles = defaultdict(dict)
    with np.load(path.with_suffix(".npz")) as arrays:
        for key, value in arrays.items():
            role, _, name = key.partition("/")
            roles[role][name] = value
    earlier = [roles[role] for role in sorted(filter(str.isdecimal, roles), key=int)]
    return [*earlier, roles["input"]], roles["output"], float(roles["tolerance"][""])


def path_of(kind):
    major, minor, _ = ingot.__version__.split(".")
    return FOLDER / f"{major}.{minor}-{kind.__name__}.engine"


if __name__ == "__main__":
    register_operators()
    for kind, tolerance in KINDS.items():
        if not path_of(kind).exists():
            engine, feeds = kind()
            record(path_of(kind), engine, feeds, tolerance)
            engine.save(path_of(kind))

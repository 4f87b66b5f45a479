"""Limits trade time, never correctness."""

import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import networks
import numpy as np
import onnx
import pytest
from judge import assert_close, peer_session
from networks import normal
from onnx_graph import I64, Graph

import ingot

MIB = 1 << 20


def suggested_limit(action):
    with pytest.raises(ingot.Error) as failure:
        action()
    assert failure.value.code == "out_of_memory"
    return re.search(r"\d+[KM]iB$", str(failure.value))[0]


def assert_runs_within(limit, model, feed, device):
    """Returns what the engine holds afterwards."""
    ingot.trim_memory(device)
    others = ingot.memory_usage(device).total
    engine = ingot.build(model, device=device, memory_limit=limit, effort=0)
    expected = peer_session(model).run(None, feed)
    for _ in range(3):
        for actual, wanted in zip(engine(feed).values(), expected, strict=True):
            assert_close(actual, wanted, 1e-4)
    return ingot.memory_usage(device).total - others


@pytest.mark.parametrize(
    ("model", "feed"),
    [
        (networks.classifier(32, 32), {"image": normal(301, 3, 32, 32)}),
        (networks.encoder(), networks.sentences(61, 128)),
        (networks.recogniser(), {"line": normal(37, 1, 16, 400)}),
    ],
    ids=["classifier", "encoder", "recogniser"],
)
def test_a_batch_runs_in_slices(model, feed, device):
    shapes = {name: value.shape for name, value in feed.items()}
    assert ingot.build(model, device=device, effort=0).memory(shapes).total > 8 * MIB
    assert assert_runs_within("14MiB", model, feed, device) <= 6 * MIB


def batch_size(g, x):
    return g.Cast(g.dim(x, 0), to=onnx.TensorProto.FLOAT)


MIXING_ROWS = {
    "mean": lambda g, x: g.Sub(x, g.ReduceMean(x, axes=[0])),
    "softmax": lambda g, x: g.Softmax(x, axis=0),
    "running sum": lambda g, x: g.CumSum(x, 0),
    "reversed": lambda g, x: g.Slice(x, [-1], [-(2**62)], [0], [-1]),
    "gram matrix": lambda g, x: g.MatMul(x, g.MatMul(g.Transpose(x), x)),
    "shuffled": lambda g, x: g.Reshape(g.Transpose(x), [-1, 64]),
    "size": lambda g, x: g.Div(x, batch_size(g, x)),
    "position": lambda g, x: g.Add(x, g.Unsqueeze(g.Range(0.0, g.Squeeze(batch_size(g, x)), 1.0), [1])),
    "gather": lambda g, x: g.Gather(x, g.Cast(g.ReduceMax(x, axes=[1], keepdims=0), to=I64)),
}


@pytest.mark.parametrize("name", MIXING_ROWS)
def test_rows_that_mix_are_never_sliced_and_the_suggested_limit_works(name, device):
    g = Graph(name)
    x = MIXING_ROWS[name](g, g.Tanh(g.linear(g.inp("x", ["batch", 64]), 64, 64)))
    g.out(g.linear(x, 64, 64), "y", ["batch", 64])
    feed = {"x": normal(20000, 64)}
    engine = ingot.build(g.model(), device=device, memory_limit="10MiB", effort=0)
    assert_runs_within(suggested_limit(lambda: engine(feed)), g.model(), feed, device)


def test_weights_are_streamed_under_the_smallest_limit(device):
    model = networks.perceptron(1024, 8)
    limit = suggested_limit(lambda: ingot.build(model, device=device, memory_limit="1MiB", effort=0))
    assert assert_runs_within(limit, model, {"x": normal(3, 1024)}, device) < 6 * MIB


def test_the_weights_that_a_limit_has_room_for_stay(device):
    model, feed = networks.perceptron(1024, 12), {"x": normal(300, 1024)}
    ingot.trim_memory(device)
    others = ingot.memory_usage(device).weights
    engine = ingot.build(model, device=device, memory_limit="48MiB", effort=0)
    assert 12 * MIB < ingot.memory_usage(device).weights - others < 40 * MIB
    for _ in range(4):
        assert_close(engine(feed)["y"], peer_session(model).run(None, feed)[0], 1e-4)


def test_lean_kernels_come_before_a_refusal():
    g = Graph("wide")
    g.out(g.conv(g.conv(g.inp("x", [1, 256, 32, 32]), 256, 256), 256, 256), "y", [1, 256, 32, 32])
    model = g.model()
    need = ingot.build(model, device="cpu").memory()
    assert need.scratch > MIB
    limit = 8 * MIB + need.total - need.scratch // 2
    assert (
        assert_runs_within(limit, model, {"x": normal(1, 256, 32, 32)}, "cpu")
        <= need.total - need.scratch // 2
    )


def test_threads_take_turns_under_a_limit(device):
    engine = ingot.build(networks.classifier(32, 32), device=device, memory_limit="10MiB", effort=0)
    image = normal(100, 3, 32, 32)
    with ThreadPoolExecutor(4) as pool:
        first, *others = pool.map(lambda _: engine(image)["scores"], range(12))
    np.testing.assert_array_equal(others, [first] * 11)


@pytest.mark.parametrize("limit", [32, 48, 80])
def test_variants_share_their_engines_limit(limit, device, cache):
    """Each context holds on to a variant of its own, with 18 MiB of weights."""
    g = Graph("variants")
    h = g.Reshape(g.MatMul(g.inp("x", [1, 2048]), g.rand(2048, 2304)), [4, 4, 4, 4, 9])
    g.out(g.ReduceSum(h, g.inp("axes", [1], I64), keepdims=0), "y", [None] * 4)
    ingot.trim_memory(device)
    others, peer = ingot.memory_usage(device).total, peer_session(g.model())
    engine = ingot.build(g.model(), device=device, memory_limit=limit * MIB, effort=0)
    contexts = {axis: engine.create_context() for axis in range(5)}
    for axis, context in [*contexts.items()] * 2:
        feed = {"x": normal(1, 2048), "axes": np.array([axis])}
        assert_close(context.run(feed)["y"], peer.run(None, feed)[0], 1e-4)
        assert ingot.memory_usage(device).total - others <= limit * MIB


def test_the_process_has_a_limit_too(cli, tmp_path, monkeypatch, device):
    onnx.save(networks.perceptron(1024, 4), tmp_path / "wide.onnx")
    monkeypatch.setenv("INGOT_MEMORY_LIMIT", "2MiB")
    limit = cli.fails("bench", "wide.onnx", "--device", device, "--effort", 0).split()[-1]
    monkeypatch.setenv("INGOT_MEMORY_LIMIT", limit)
    np.save(tmp_path / "x.npy", normal(1, 1024))
    assert "streams them" in cli("run", "wide.onnx", "--device", device, "--effort", 0, "-i", "x.npy").stderr


def peak_of_build(model, precision, limit):
    """What a build adds to the resident set of a new process."""
    program = """
import sys, ingot
def peak():
    return next(int(line.split()[1]) for line in open("/proc/self/status") if line.startswith("VmHWM"))
before = peak()
ingot.build(sys.argv[1], device="cpu", precision=sys.argv[2], memory_limit=sys.argv[3])
print(peak() - before)
"""
    return int(subprocess.check_output([sys.executable, "-c", program, model, precision, limit])) << 10


@pytest.mark.parametrize("columns", [8192, 8191], ids=["whole panels", "padded"])
@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_a_build_keeps_to_the_limit_that_it_names(tmp_path, precision, columns):
    def saved(name, depth, width):
        g = Graph(name)
        g.out(g.linear(g.inp("x", [1, depth]), depth, width), "y", [1, width])
        onnx.save(g.model(), tmp_path / name)
        return tmp_path / name

    model = saved("large.onnx", 1024, columns)
    limit = suggested_limit(
        lambda: ingot.build(model, device="cpu", precision=precision, memory_limit="1MiB")
    )
    mebibytes = int(limit.removesuffix("MiB"))
    assert mebibytes <= (42 if columns == 8192 and precision == "fp32" else 74)
    code = peak_of_build(saved("small.onnx", 32, 32), precision, limit)
    assert peak_of_build(model, precision, limit) - code <= mebibytes * MIB


def test_the_resident_set_keeps_to_the_limit(cli, tmp_path):
    def peak_bytes(width, depth, *options):
        ingot.build(networks.perceptron(width, depth), device="cpu").save(tmp_path / "model.engine")
        # The bench waits for each frame, which leaves time to look. A child's own peak begins at exec.
        process = cli.start("bench", "model.engine", "--device", "cpu", "--runs", 3, "--rate", 10, *options)
        peak = 0
        while process.poll() is None:
            with Path(f"/proc/{process.pid}/status").open() as status:
                peak = max([peak, *(int(line.split()[1]) for line in status if line.startswith("VmHWM"))])
            os.sched_yield()
        assert process.returncode == 0
        return peak << 10

    idle = peak_bytes(4, 1)
    assert peak_bytes(1024, 16) - idle > 60 * MIB
    assert peak_bytes(1024, 16, "--memory-limit", "16MiB") - idle < 16 * MIB


def test_contexts_in_turn_share_one_arena_that_can_be_trimmed(device):
    engine = ingot.build(networks.classifier(), device=device, effort=0)
    ingot.trim_memory(device)
    contexts = [engine.create_context() for _ in range(100)]
    for size, context in enumerate(contexts, 8):
        context.run({"image": normal(1, 3, size, 16)})
    need = engine.memory({"image": (1, 3, 107, 16)})
    assert ingot.memory_usage(device).arenas == need.activations + need.scratch
    ingot.trim_memory(device)
    assert ingot.memory_usage(device).arenas == 0


def test_engines_may_share_their_equal_weights(device, tmp_path):
    feed, layer_bytes = {"x": networks.normal(3, 256)}, 4 * 256**2
    expected = {}
    for depth in 2, 3:
        engine = ingot.build(networks.perceptron(256, depth), device=device, effort=0)
        engine.save(tmp_path / f"{depth}.engine")
        expected[depth] = engine(feed)["y"]
    del engine

    def held():
        return round(ingot.memory_usage(device).weights / layer_bytes)

    before, options = held(), {"device": device, "map_files": True, "share_weights": True}
    engines = {depth: ingot.load(tmp_path / f"{depth}.engine", **options) for depth in expected}
    assert held() - before == 3
    with pytest.raises(ingot.Error, match="shares its weights"):
        engines[2].refit(networks.perceptron(256, 2))
    assert np.array_equal(engines.pop(2)(feed)["y"], expected[2])
    assert np.array_equal(engines.pop(3)(feed)["y"], expected[3])
    assert held() == before
    with pytest.raises(ingot.Error, match="needs map_files"):
        ingot.load(tmp_path / "2.engine", device=device, share_weights=True)

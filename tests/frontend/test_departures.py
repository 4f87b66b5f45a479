"""Runs that depart from what a plan takes for granted: equal sizes of one name, and an input's default."""

import numpy as np
import onnx
import pytest
from judge import assert_close, peer_session
from networks import normal
from onnx_graph import BOOL, Graph
from stand_in import on_stand_in

import ingot


def assert_as_peer(engine, model, feed):
    for got, want in zip(engine(feed).values(), peer_session(model).run(None, feed), strict=True):
        assert_close(got, want, 1e-5)


def cross_attention():
    g = Graph("cross")
    x, memory = (g.inp(name, ["batch", "sequence", 32]) for name in ("x", "memory"))
    scores = g.MatMul(g.MatMul(x, normal(32, 32) / 6), g.Transpose(memory, perm=[0, 2, 1]))
    g.out(g.MatMul(g.Softmax(scores), memory), "y", ["batch", "sequence", 32])
    return g.model()


def with_a_default():
    g = Graph("default")
    x, limit = g.inp("x", ["n", 6]), g.inp("limit", [1])
    g.inits.append(onnx.numpy_helper.from_array(np.float32([0.5]), limit))
    g.out(g.Min(x, limit), "y", ["n", 6])
    return g.model()


def test_sizes_of_one_name_may_differ(device, tmp_path):
    model = cross_attention()
    ingot.build(model.SerializeToString(), device=device).save(tmp_path / "e")
    engine = ingot.load(tmp_path / "e", device=device)
    for ours, theirs in [(4, 4), (1, 7), (3, 2), (5, 5), (1, 9)]:
        assert_as_peer(engine, model, {"x": normal(2, ours, 32), "memory": normal(2, theirs, 32)})


def test_sizes_that_a_node_needs_equal_are_named(device):
    engine = ingot.build(cross_attention().SerializeToString(), device=device)
    with pytest.raises(ingot.Error, match="axis 0 must be 2, as it is in input 'x'"):
        engine(normal(2, 4, 32), normal(3, 4, 32))
    assert engine(normal(2, 4, 32), normal(2, 4, 32))["y"].shape == (2, 4, 32)


def test_the_other_branch_takes_a_dummy(device):
    g = Graph("merged")
    hidden, past = g.inp("hidden", ["batch", "n", 4]), g.inp("past", ["batch", "n", 4])
    cached, fresh = g.sub("cached"), g.sub("fresh")
    cached.out(cached.Relu(past), "from_past", ["batch", "n", 4])
    fresh.out(fresh.Tanh(hidden), "from_hidden", ["batch", "n", 4])
    y = g.If(g.inp("use_cache", [1], BOOL), then_branch=cached.graph(), else_branch=fresh.graph())
    g.out(y, "y", ["batch", "n", 4])
    model = g.model()
    engine = ingot.build(model.SerializeToString(), device=device)
    for ours, theirs, use_cache in [(5, 0, False), (0, 3, True), (2, 2, True)]:
        feed = {
            "hidden": normal(1, ours, 4),
            "past": normal(1, theirs, 4),
            "use_cache": np.array([use_cache]),
        }
        assert_as_peer(engine, model, feed)


def test_a_default_is_replaced_for_one_run(device):
    model, x = with_a_default(), normal(3, 6)
    engine = ingot.build(model.SerializeToString(), device=device)
    assert [tensor.name for tensor in engine.inputs] == ["x"]
    for feed in [{}, {"limit": np.float32([-0.25])}, {"limit": np.float32([0.1])}, {}]:
        assert_as_peer(engine, model, feed | {"x": x})
    with pytest.raises(ingot.Error, match="no input named 'limits'"):
        engine(x, limits=np.float32([0]))
    with pytest.raises(ingot.Error, match="'limit'"):
        engine(x, limit=np.float32([0, 1]))


def test_a_refit_reaches_the_departing_runs(device):
    engine = ingot.build(cross_attention().SerializeToString(), device=device)
    x, memory = normal(1, 1, 32), normal(1, 7, 32)
    engine(x, memory)
    engine.refit({engine.weights[0].name: np.zeros((32, 32), np.float32)})
    assert_close(engine(x, memory)["y"], memory.mean(1, keepdims=True), 1e-5)


@on_stand_in()
def test_a_gpu_gives_its_weights_back_for_the_variant(driver):
    built = ingot.build(cross_attention().SerializeToString(), device="cuda", effort=0)
    engine = ingot.load(built.to_bytes(), device="cuda")
    for length in 4, 1, 4:
        assert engine(normal(2, length, 32), normal(2, 4, 32))["y"].shape == (2, length, 32)

"""What stays one plan, what is read back, and what is specialised on the inputs of a run."""

import numpy as np
import pytest
from judge import assert_matches_peer
from onnx_graph import F32, I64, Graph

import ingot


def reduction_with_given_axes():
    g = Graph("axes")
    g.outs(g.ReduceSum(g.inp("x", ["n", 3, 4]), g.inp("axes", [1], I64), keepdims=0))
    return g.model(), [
        {"x": g.rand(n, 3, 4), "axes": np.array([axis])} for n, axis in [(2, 1), (5, 2), (7, 1)]
    ]


def variants_built(folder):
    return len(list(folder.glob("engines/*")))


def test_one_variant_for_each_value_whatever_the_shapes(device, tmp_path, monkeypatch):
    monkeypatch.setenv("INGOT_CACHE_DIR", str(tmp_path))
    assert_matches_peer(*reduction_with_given_axes(), device)
    assert variants_built(tmp_path) == 2


def test_one_variant_for_each_branch_whatever_the_shapes(device, tmp_path, monkeypatch):
    monkeypatch.setenv("INGOT_CACHE_DIR", str(tmp_path))
    g = Graph("squeeze")
    x = g.inp("x", ["n", "m"])
    yes, no = g.sub("then"), g.sub("else")
    yes.outs(yes.Squeeze(x, [1]))
    no.outs(no.Identity(x))
    g.outs(g.Neg(g.If(g.Equal(g.dim(x, 1), [1]), then_branch=yes.graph(), else_branch=no.graph())))
    assert_matches_peer(
        g.model(), [{"x": g.rand(*shape)} for shape in [(2, 1), (3, 4), (5, 1), (1, 9)]], device
    )
    assert variants_built(tmp_path) == 2


def test_input_of_undeclared_rank(device):
    g = Graph("any_rank")
    g.outs(g.Softmax(g.inp("x", None)))
    assert_matches_peer(g.model(), [{"x": g.rand(*shape)} for shape in [(4,), (2, 3), (5, 2)]], device)


def test_such_an_engine_can_be_saved_and_timed(device, tmp_path):
    model, feeds = reduction_with_given_axes()
    ingot.build(model, device=device).save(tmp_path / "model.engine")
    engine = ingot.load(tmp_path / "model.engine", device=device)
    assert [tensor.shape for tensor in engine.inputs] == [("n", 3, 4), (1,)]
    (y,) = engine(feeds[1]).values()
    np.testing.assert_allclose(y, feeds[1]["x"].sum(2), rtol=1e-5, atol=1e-6)
    assert ingot.Benchmark(engine, feeds[0]).time() > 0


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"axes": None}, "input 'axes' is missing"),
        ({"axes": np.array([7])}, "axis 7 is out of range"),
        ({"axes": np.array([1.0])}, "input 'axes' is f64"),
        ({"x": np.zeros(3, np.float32)}, r"input 'x' has shape \[3\]"),
        ({"other": np.zeros(3)}, "no input named 'other'"),
    ],
)
def test_bad_input_is_named(change, message):
    model, feeds = reduction_with_given_axes()
    feed = {name: value for name, value in (feeds[0] | change).items() if value is not None}
    with pytest.raises(ingot.Error, match=message):
        ingot.build(model, device="cpu")(feed)


def test_axis_that_depends_on_a_large_input_is_refused():
    g = Graph("data")
    x = g.inp("x", [2, 100])
    g.outs(g.ReduceSum(x, g.ArgMax(g.ReduceMax(x, axes=[1], keepdims=0))))
    with pytest.raises(ingot.Error, match=r"ReduceSum.*must be known when the engine is built"):
        ingot.build(g.model(), device="cpu")


@pytest.mark.parametrize(
    ("op", "factor", "size"),
    [("Floor", 0.5, "div(w, 2)"), ("Ceil", 0.25, "div(w + 3, 4)"), ("Floor", 2.0, "2*w")],
)
def test_sizes_scaled_in_floats_stay_symbolic(op, factor, size, device):
    g = Graph("scaled")
    x = g.inp("x", [1, 2, "w"])
    width = g.Cast(getattr(g, op)(g.Mul(g.Cast(g.dim(x, 2), to=F32), factor)), to=I64)
    g.outs(g.Resize(x, "", "", g.Concat([1, 2], width, axis=0)))
    engine = assert_matches_peer(g.model(), [{"x": g.rand(1, 2, w)} for w in (7, 8, 13)], device)
    assert engine.outputs[0].shape == (1, 2, size)


def test_known_sizes_survive_beside_one_that_is_read_back(device):
    g = Graph("partly")
    x = g.inp("x", ["n"])
    g.outs(g.Reshape(x, g.Concat(g.inp("rows", [1], I64), [4], [-1], axis=0)))
    engine = assert_matches_peer(
        g.model(), [{"x": g.rand(24), "rows": np.array([n])} for n in (2, 3)], device
    )
    assert engine.outputs[0].shape[1] == 4


def test_sizes_stay_small_through_a_deep_network_that_crops_and_pads(device):
    """Each level's sizes depend several times on those of the level below, as in a U-Net."""
    g = Graph("unet")

    def level(x, depth):
        if depth == 0:
            return x
        lower = level(g.MaxPool(x, kernel_shape=[2], strides=[2], ceil_mode=depth % 2), depth - 1)
        raised = g.Resize(g.Slice(lower, [0], [-1], [2]), "", [1.0, 1.0, 2.0])
        missing = g.Sub(g.dim(x, 2), g.dim(raised, 2))
        half = g.Div(missing, 2)
        padded = g.Pad(raised, g.Concat([0, 0], half, [0, 0], g.Sub(missing, half), axis=0))
        return g.Add(g.Slice(padded, [1], [-1], [2]), g.Slice(x, [2], g.dim(padded, 2), [2]))

    g.outs(level(g.inp("x", [1, 2, "length"]), 9))
    assert_matches_peer(g.model(), [{"x": g.rand(1, 2, length)} for length in (9000, 12345)], device)


def test_the_note_leaves_out_a_size_too_long_to_read(device, caplog):
    g = Graph("g")
    start = g.inp("start", [1], I64)
    offsets = g.Slice(g.inp("offsets", ["n"], I64), start, g.Add(start, 1))
    g.outs(g.Slice(g.inp("x", [5]), offsets, [5]))
    feed = {"start": np.array([1]), "offsets": np.array([0, 2]), "x": g.rand(5)}
    assert_matches_peer(g.model(), feed, device)
    assert "the length of a list of sizes depends on the inputs, but must be known" in caplog.text

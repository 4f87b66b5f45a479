"""However a mask or a bias is spelled, nothing with an element for each score is stored."""

import math

import numpy as np
import onnx
import pytest
from judge import assert_close, peer_session
from onnx_graph import BOOL, F32, Graph

import ingot

HEADS, DEPTH, SIDE = 2, 32, 32
LENGTH = SIDE * SIDE
F16 = onnx.TensorProto.FLOAT16
LOWEST = np.finfo(np.float32).min


def positions(g, q):
    """Those of the queries, as a column, and those of the keys."""
    keys = g.Range(np.int64(0), g.Squeeze(g.Shape(q, start=2, end=3)), np.int64(1))
    return g.Unsqueeze(keys, [1]), keys


def causal_by_where(g, scores, q):
    rows, columns = positions(g, q)
    return g.Where(g.LessOrEqual(columns, rows), scores, -math.inf)


def causal_by_trilu(g, scores, q):
    square = g.ConstantOfShape(g.Shape(g.Add(*positions(g, q))))
    return g.Add(scores, g.Trilu(g.Add(square, LOWEST), np.int64(1)))


def window_and_padding(g, scores, q):
    rows, columns = positions(g, q)
    near = g.Less(g.Abs(g.Sub(rows, columns)), np.int64(40))
    seen = g.And(near, g.Unsqueeze(g.inp("kept", [1, "length"], BOOL), [1, 2]))
    return g.Add(scores, g.Where(seen, np.float32(0), LOWEST))


def padding_by_product(g, scores, q):
    kept = g.Cast(g.Unsqueeze(g.inp("kept", [1, "length"], BOOL), [1, 2]), to=F32)
    return g.Add(scores, g.Mul(g.Sub(1.0, kept), -10000.0))


def alibi(g, scores, q):
    distance = g.Cast(g.Abs(g.Sub(*positions(g, q))), to=F32)
    return causal_by_where(g, g.Sub(scores, g.Mul(distance, np.float32([0.5, 0.01]).reshape(2, 1, 1))), q)


def relative_table(g, scores, q):
    buckets = g.Clip(g.Sub(*positions(g, q)), np.int64(-7), np.int64(7))
    return g.Add(scores, g.Transpose(g.Gather(g.rand(15, HEADS), buckets), perm=[2, 0, 1]))


def soft_cap(g, scores, q):
    return causal_by_where(g, g.Mul(g.Tanh(g.Div(scores, 2.0)), 2.0), q)


def rows_and_columns_of_a_grid(g, scores, q):
    """As in Segment Anything."""
    down, across = (g.MatMul(q, g.rand(DEPTH, SIDE, scale=0.1)) for _ in range(2))
    bias = g.Add(g.Unsqueeze(down, [4]), g.Unsqueeze(across, [3]))
    return g.Add(scores, g.Reshape(bias, [1, HEADS, LENGTH, LENGTH]))


def grid_with_axes_of_its_own(g, scores, q):
    down, across = (g.MatMul(q, g.rand(DEPTH, SIDE, scale=0.1)) for _ in range(2))
    scores = g.Reshape(scores, [1, HEADS, LENGTH, SIDE, SIDE])
    scores = g.Add(g.Add(scores, g.Unsqueeze(down, [4])), g.Unsqueeze(across, [3]))
    return g.Reshape(scores, [1, HEADS, LENGTH, LENGTH])


def shifted_by_the_maximum(g, scores, q):
    return g.Sub(scores, g.ReduceMax(scores, axes=[-1]))


SPELLINGS = [
    causal_by_where,
    causal_by_trilu,
    window_and_padding,
    padding_by_product,
    alibi,
    relative_table,
    soft_cap,
    rows_and_columns_of_a_grid,
    grid_with_axes_of_its_own,
    shifted_by_the_maximum,
]


def attention_with(spelling):
    g = Graph(spelling.__name__)
    length = LENGTH if "grid" in spelling.__name__ else "length"
    q, k, v = (g.inp(name, [1, HEADS, length, DEPTH]) for name in "qkv")
    scores = g.Mul(g.MatMul(q, g.Transpose(k, perm=[0, 1, 3, 2])), DEPTH**-0.5)
    g.outs(g.MatMul(g.Softmax(spelling(g, scores, q), axis=-1), v))
    model = g.model()
    feed = {name: g.rand(1, HEADS, LENGTH, DEPTH) for name in "qkv"}
    if len(model.graph.input) > len(feed):
        feed["kept"] = np.arange(LENGTH)[None] < 200
    return model, feed


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_nothing_quadratic_is_stored(device, spelling):
    model, feed = attention_with(spelling)
    shapes = {name: array.shape for name, array in feed.items()}
    engine = ingot.build(model, device=device, precision="fp16", shapes=shapes, effort=0)
    (y,) = engine(feed).values()
    assert_close(y, peer_session(model).run(None, feed)[0], 1e-5 if device == "cpu" else 3e-3)
    memory = engine.memory(shapes)
    assert memory.activations + memory.weights < LENGTH**2
    assert [step.name for step in engine.info().plans[0].steps].count("attention") == 1


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
@pytest.mark.parametrize("spelling", [causal_by_where, alibi, soft_cap])
def test_a_hidden_nan_reaches_no_earlier_token(device, spelling, precision):
    model, feed = attention_with(spelling)
    feed["k"][:, :, 150] = np.nan
    (y,) = ingot.build(model, device=device, precision=precision, effort=0)(feed).values()
    assert_close(y[:, :, :150], peer_session(model).run(None, feed)[0][:, :, :150], 3e-3)
    assert np.isnan(y[:, :, 150:]).all()


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_only_a_row_without_keys_is_zeroed(device, precision):
    g = Graph("holes")
    q, k, v = (g.inp(name, [1, HEADS, 8, DEPTH]) for name in "qkv")
    g.outs(g.Attention(q, k, v, g.inp("seen", [8, 8], BOOL)))
    feed = {name: g.rand(1, HEADS, 8, DEPTH) for name in "qkv"} | {"seen": np.ones((8, 8), bool)}
    feed["seen"][0], feed["seen"][1, 3], feed["k"][:, :, 3] = False, False, np.nan
    (y,) = ingot.build(g.model(23), device=device, precision=precision, effort=0)(feed).values()
    assert not y[:, :, 0].any() and np.isfinite(y[:, :, 1]).all() and np.isnan(y[:, :, 2:]).all()


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_a_long_condition_may_leave_holes_for_a_few_queries(device, precision):
    """There are heads enough that a block of threads meets queries of both kinds."""
    shape = [1, 60, 500, DEPTH]
    g = Graph("dilated")
    q, k, v = (g.inp(name, shape) for name in "qkv")
    distance = g.Sub(*positions(g, q))
    in_window = g.And(g.GreaterOrEqual(distance, np.int64(0)), g.Less(distance, np.int64(150)))
    on_step = g.Equal(g.Mod(distance, g.inp("steps", [500, 1], onnx.TensorProto.INT64)), np.int64(0))
    scores = g.Mul(g.MatMul(q, g.Transpose(k, perm=[0, 1, 3, 2])), DEPTH**-0.5)
    mask = g.Where(g.And(in_window, on_step), np.float32(0), LOWEST)
    g.outs(g.MatMul(g.Softmax(g.Add(scores, mask), axis=-1), v))
    feed = {name: g.rand(*shape) for name in "qkv"} | {"steps": np.ones((500, 1), np.int64)}
    feed["steps"][[70, 71, 130, 499], 0] = [2, 3, 5, 7]
    engine = ingot.build(g.model(), device=device, precision=precision, effort=0)
    (y,), (expected,) = engine(feed).values(), peer_session(g.model()).run(None, feed)
    for row in (70, 71, 130, 499, slice(None)):
        assert_close(y[:, :, row], expected[:, :, row], 3e-3)
    assert "attention" in step_names(engine)


@pytest.mark.parametrize("depth", [128, 256, 512])
def test_deep_heads_read_a_table_too(device, depth):
    g = Graph("deep")
    q, k, v = (g.inp(name, [1, 2, 200, depth]) for name in "qkv")
    scores = g.Mul(g.MatMul(q, g.Transpose(k, perm=[0, 1, 3, 2])), depth**-0.5)
    g.outs(g.MatMul(g.Softmax(g.Add(scores, g.rand(2, 200, 200)), axis=-1), v))
    feed = {name: g.rand(1, 2, 200, depth) for name in "qkv"}
    (y,) = ingot.build(g.model(), device=device, precision="fp16")(feed).values()
    assert_close(y, peer_session(g.model()).run(None, feed)[0], 3e-3)


@pytest.mark.parametrize("inner", [-1e4, -1e9, LOWEST, -math.inf])
@pytest.mark.parametrize("outer", [-1e4, -1e9, LOWEST])
def test_two_fills_compete_for_a_query_that_sees_nothing(device, inner, outer):
    g = Graph("two_fills")
    q, k, v = (g.inp(name, [1, 1, 4, 8]) for name in "qkv")
    scores = g.MatMul(q, g.Transpose(k, perm=[0, 1, 3, 2]))
    scores = g.Where(np.tril(np.ones((4, 4), bool)), scores, np.float32(inner))
    g.outs(g.MatMul(g.Softmax(g.Where(g.inp("kept", [4], BOOL), scores, np.float32(outer)), axis=-1), v))
    feed = {name: g.rand(1, 1, 4, 8) for name in "qkv"} | {"kept": np.arange(4) > 0}
    (y,) = ingot.build(g.model(), device=device)(feed).values()
    assert_close(y, peer_session(g.model()).run(None, feed)[0], 1e-5)


def test_vast_scores_outweigh_a_modest_mask(device):
    g = Graph("modest")
    q, k, v = (g.inp(name, [1, 1, 16, 8]) for name in "qkv")
    mask = np.triu(np.full((16, 16), -1e5, np.float32), 1)
    g.outs(g.MatMul(g.Softmax(g.Add(g.MatMul(q, g.Transpose(k, perm=[0, 1, 3, 2])), mask), axis=-1), v))
    feed = {name: g.rand(1, 1, 16, 8, scale=300) for name in "qkv"}
    (y,) = ingot.build(g.model(), device=device)(feed).values()
    assert_close(y, peer_session(g.model()).run(None, feed)[0], 1e-5)


def step_names(engine):
    return [step.name for step in engine.info().plans[0].steps]


@pytest.mark.parametrize("wide", ["qk", "v", "rotated qk"])
def test_a_model_of_16_bits_may_widen_either_product(device, wide):
    g = Graph("widened")
    q, k, v = (g.inp(name, [1, HEADS, LENGTH, DEPTH], F16) for name in "qkv")
    if wide == "v":
        v = g.Cast(v, to=F32)
    else:
        q, k = g.Cast(q, to=F32), g.Cast(k, to=F32)
    if wide == "rotated qk":
        q = g.Mul(q, g.rand(LENGTH, DEPTH))
    scores = g.Cast(g.MatMul(q, g.Transpose(k, perm=[0, 1, 3, 2])), to=F32)
    weights = g.Softmax(g.Mul(scores, DEPTH**-0.5), axis=-1)
    g.outs(g.MatMul(g.Cast(weights, to=F32 if wide == "v" else F16), v))
    feed = {name: g.rand(1, HEADS, LENGTH, DEPTH).astype(np.float16) for name in "qkv"}
    engine = ingot.build(g.model(), device=device, effort=0)
    assert_close(*engine(feed).values(), peer_session(g.model()).run(None, feed)[0], 3e-3)
    assert "attention" in step_names(engine)


@pytest.mark.parametrize("batch", [[], [1, 1], [2, 3]])
def test_values_may_come_first_with_their_channels(device, batch):
    g = Graph("channels_first")
    shapes = {"q": [*batch, 32, 100], "k": [*batch, 32, 70], "v": [*batch, 48, 70]}
    q, k, v = (g.inp(name, shape) for name, shape in shapes.items())
    swap = [*range(len(batch)), len(batch) + 1, len(batch)]
    weights = g.Softmax(g.Mul(g.MatMul(g.Transpose(q, perm=swap), k), 0.2), axis=-1)
    g.outs(g.MatMul(v, g.Transpose(weights, perm=swap)))
    feed = {name: g.rand(*shape) for name, shape in shapes.items()}
    engine = ingot.build(g.model(), device=device, effort=0)
    assert_close(*engine(feed).values(), peer_session(g.model()).run(None, feed)[0], 1e-5)
    assert "attention" in step_names(engine)


def test_one_head_of_keys_is_not_copied_for_each_head_of_queries(device):
    g = Graph("one_head")
    shapes = {"q": [2, 4, 100, DEPTH], "k": [2, 1, 70, DEPTH], "v": [2, 1, 70, DEPTH]}
    q, k, v = (g.inp(name, shape) for name, shape in shapes.items())
    scores = g.Mul(g.MatMul(q, g.Transpose(k, perm=[0, 1, 3, 2])), DEPTH**-0.5)
    g.outs(g.MatMul(g.Softmax(scores, axis=-1), v))
    feed = {name: g.rand(*shape) for name, shape in shapes.items()}
    engine = ingot.build(g.model(), device=device, effort=0)
    assert_close(*engine(feed).values(), peer_session(g.model()).run(None, feed)[0], 1e-5)
    assert step_names(engine) == ["attention"]


def test_positions_may_come_before_the_batch(device):
    """As in torch.nn.MultiheadAttention."""
    g = Graph("positions_first")
    shape = [100, 3, HEADS, DEPTH]
    q, k, v = (g.Transpose(g.inp(name, shape), perm=[1, 2, 0, 3]) for name in "qkv")
    scores = g.Mul(g.MatMul(q, g.Transpose(k, perm=[0, 1, 3, 2])), DEPTH**-0.5)
    y = g.Transpose(g.MatMul(g.Softmax(scores, axis=-1), v), perm=[2, 0, 1, 3])
    g.outs(g.linear(g.Reshape(y, [300, HEADS * DEPTH]), HEADS * DEPTH, 64))
    feed = {name: g.rand(*shape) for name in "qkv"}
    engine = ingot.build(g.model(), device=device, effort=0)
    assert_close(*engine(feed).values(), peer_session(g.model()).run(None, feed)[0], 1e-5)
    assert "copy" not in step_names(engine)

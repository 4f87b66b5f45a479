"""Arithmetic at the edges of its types: rounding, overflow and subnormal numbers."""

import math

import numpy as np
import pytest
from judge import assert_matches_peer, peer_session
from onnx import TensorProto as T
from onnx_graph import F32, I64, Fixed, Graph, single_node

import ingot


def run_node(op, inputs, device, **attributes):
    model, feed = single_node(op, inputs, **attributes)
    return next(iter(ingot.build(model, device=device, effort=0)(feed).values()))


# ---- Sizes

SIZES = {
    "there and back": lambda g, n: g.Floor(g.Mul(n, g.Div(800.0, n))),
    "sevenths": lambda g, n: g.Floor(g.Mul(g.Div(n, 7.0), 7.0)),
    "tenths": lambda g, n: g.Mul(g.Mul(n, 0.7), 10.0),
    "resampled": lambda g, n: g.Ceil(g.Div(g.Mul(n, 16000.0), 44100.0)),
    "windows": lambda g, n: g.Mul(g.Ceil(g.Div(n, 7.0)), 7.0),
    "negative": lambda g, n: g.Neg(g.Ceil(g.Sub(0.5, g.Mul(n, 1.1)))),
    "in doubles": lambda g, n: g.Mul(g.Div(g.Cast(n, to=T.DOUBLE), np.float64(49)), np.float64(49)),
}


def model_with_length(length_of):
    g = Graph("sizes")
    length = length_of(g, g.Cast(g.Shape(g.inp("x", ["n", 0]), end=1), to=F32))
    g.out(g.ConstantOfShape(g.Concat(g.Cast(length, to=I64), [0], axis=0)), "y", [None, 0])
    return g.model()


@pytest.mark.parametrize("name", SIZES)
def test_a_size_rounds_as_its_floats_do(name):
    model = model_with_length(SIZES[name])
    engine, peer = ingot.build(model, device="cpu"), peer_session(model)
    for n in [*range(1, 400), *range(1_000_000, 1_000_400)]:
        feed = {"x": np.zeros((n, 0), np.float32)}
        assert engine(feed)["y"].shape == peer.run(None, feed)[0].shape, n


def test_a_size_too_large_for_its_floats_is_an_error():
    engine = ingot.build(model_with_length(lambda g, n: g.Mul(n, 2.0)), device="cpu")
    assert engine(np.zeros((2**24, 0), np.float32))["y"].shape == (2**25, 0)
    with pytest.raises(ingot.Error, match="computes a size of 33554434 in floats"):
        engine(np.zeros((2**24 + 1, 0), np.float32))


def test_a_scale_of_resize_rounds_as_a_float():
    scales = Fixed(np.float32([1, 0.7]))
    model, _ = single_node("Resize", [np.zeros((1, 2), np.float32), None, scales])
    assert_matches_peer(model, [{"x0": np.ones((1, n), np.float32)} for n in range(10, 400, 10)], "cpu")


# ---- Means


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int32, np.uint32, np.int64, np.uint64])
def test_a_mean_of_integers_does_not_overflow(dtype, device):
    limits, rng = np.iinfo(dtype), np.random.RandomState(0)
    x = rng.randint(limits.min, limits.max, (40, 7), dtype)
    x[0], x[1], x[2] = limits.max, limits.min, limits.max - np.arange(7).astype(dtype)
    totals = [sum(map(int, row)) for row in x]
    expected = [abs(total) // 7 * (1 if total > 0 else -1) for total in totals]
    assert run_node("ReduceMean", [x, Fixed(np.array([1]))], device, keepdims=0).tolist() == expected


def test_a_mean_of_halves_does_not_overflow(device):
    assert run_node("Mean", [np.float16([60000, 1]), np.float16([60000, 3])], device).tolist() == [60000, 2]


# ---- Subnormal numbers

TINY = np.float32(1e-40)


def test_a_subnormal_epsilon_counts(device):
    g = Graph("epsilon")
    x = g.inp("x", [4, 32])
    projected = g.MatMul(x, g.uniform(0, 1, 32, 16))
    g.outs(
        g.Div(x, g.Add(g.ReduceL2(x, axes=[1]), TINY)),
        g.Mul(x, g.Log(g.Add(x, g.inp("epsilon", [])))),
        g.Log(g.Add(projected, TINY)),
        g.Log(g.Max(g.MatMul(x, g.uniform(0, 1, 32, 8)), TINY)),
    )
    feed = {"x": g.uniform(0, 1, 4, 32), "epsilon": np.array(TINY)}
    feed["x"][2] = 0
    assert_matches_peer(g.model(), feed, device)


def test_exp_and_log_reach_the_subnormal_numbers(device):
    x = np.linspace(-110, -80, 601, dtype=np.float32)
    powers = np.exp(x.astype(np.float64)).astype(np.float32)
    np.testing.assert_allclose(run_node("Exp", [x], device), powers, rtol=1e-6, atol=3e-45)
    powers = powers[powers > 0]
    np.testing.assert_allclose(
        run_node("Log", [powers], device), np.log(powers.astype(np.float64)), rtol=1e-6
    )


# ---- Activations


def silu_times(g, x, factor):
    return g.Mul(g.Mul(x, factor), g.Sigmoid(x))


LOOK_ALIKES = {
    "a dead zone": lambda g, x: silu_times(g, x, g.Tanh(g.Mul(g.Mul(x, x), 400.0))),
    "a narrow dip": lambda g, x: silu_times(g, x, g.Div(g.Mul(x, x), g.Add(g.Mul(x, x), 1e-9))),
    "another slope": lambda g, x: g.Mul(x, g.Sigmoid(g.Mul(x, 1.002))),
    "an offset": lambda g, x: g.Mul(x, g.Sigmoid(g.Add(x, 1e-3))),
}
SPELLINGS = {
    "silu": [
        lambda g, x: g.Mul(g.Sigmoid(x), x),
        lambda g, x: g.Mul(x, g.Sub(1.0, g.Sigmoid(g.Neg(x)))),
        lambda g, x: g.Mul(g.Mul(x, 0.5), g.Add(g.Tanh(g.Mul(x, 0.5)), 1.0)),
    ],
    "gelu": [
        lambda g, x: g.Mul(g.Mul(x, g.Add(g.Erf(g.Div(x, math.sqrt(2))), 1.0)), 0.5),
        lambda g, x: g.Mul(x, g.Add(g.Mul(g.Erf(g.Mul(x, 0.7071067)), 0.5), 0.5)),
        lambda g, x: g.Mul(g.Div(x, 2.0), g.Sub(1.0, g.Erf(g.Mul(x, -math.sqrt(0.5))))),
    ],
    "gelu_tanh": [
        lambda g, x: g.Mul(
            g.Mul(x, 0.5), g.Add(g.Tanh(g.Mul(g.Add(x, g.Mul(g.Pow(x, 3.0), 0.044715)), 0.7978845608)), 1.0)
        ),
        lambda g, x: g.Mul(x, g.Sigmoid(g.Mul(x, g.Add(g.Mul(g.Mul(x, x), 0.0713548163), 1.5957691216)))),
    ],
}


def activation_model(function):
    g = Graph("activation")
    g.outs(function(g, g.inp("x", ["n"])))
    return g.model()


@pytest.mark.parametrize("name", LOOK_ALIKES)
def test_a_look_alike_is_no_activation(name, device):
    model = activation_model(LOOK_ALIKES[name])
    feeds = [{"x": np.linspace(-reach, reach, 200, dtype=np.float32)} for reach in (1e-4, 1)]
    assert_matches_peer(model, feeds, device)


@pytest.mark.parametrize(("name", "spelling"), [(name, one) for name in SPELLINGS for one in SPELLINGS[name]])
def test_any_spelling_of_an_activation_is_one_instruction(name, spelling):
    engine = assert_matches_peer(
        activation_model(spelling), {"x": np.linspace(-9, 9, 99, dtype=np.float32)}, "cpu"
    )
    assert [step.name for step in engine.info().plans[0].steps] == [name]


# ---- Recurrent layers


@pytest.mark.parametrize(("op", "gates"), [("RNN", 1), ("GRU", 3), ("LSTM", 4)])
def test_a_clip_of_zero_clips_nothing(op, gates, device):
    g = Graph(op)
    inputs = [g.rand(5, 2, 3), Fixed(g.rand(1, 4 * gates, 3)), Fixed(g.rand(1, 4 * gates, 4))]
    unclipped = run_node(op, inputs, device, hidden_size=4)
    assert np.abs(unclipped).max() > 0.1
    np.testing.assert_array_equal(run_node(op, inputs, device, hidden_size=4, clip=0.0), unclipped)


@pytest.mark.parametrize("op", ["Sin", "Tan", "Asin", "Atan", "Sinh", "Asinh", "Atanh"])
def test_an_odd_function_keeps_the_sign_of_zero(device, op):
    assert np.signbit(run_node(op, [np.float32([-0.0, 0.0])], device)).tolist() == [True, False]

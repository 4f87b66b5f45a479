"""Small files that ask for too much are refused, and long graphs build, within a cap on memory and stack."""

import re
import resource

import numpy as np
import onnx
import pytest
from bench.scenarios import scaling
from judge import assert_close, peer_session
from onnx import helper, numpy_helper
from onnx_graph import I64, Graph

import ingot


def with_caps():
    resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
    resource.setrlimit(resource.RLIMIT_STACK, (1 << 19, 1 << 19))
    resource.setrlimit(resource.RLIMIT_CPU, (60, 60))


def model_of(build):
    g = Graph("g")
    g.outs(build(g))
    return g.model(18)


def ones(g, *shape):
    return g.ConstantOfShape(shape, value=numpy_helper.from_array(np.ones(1, np.float32)))


def doubling_functions(levels, innermost):
    model = model_of(lambda g: g.F0(g.inp("x", [1]), domain="local"))
    for level in range(levels):
        calls = [helper.make_node(f"F{level + 1}", [a], [b], domain="local") for a, b in ("ab", "bc")]
        model.functions.append(helper.make_function("local", f"F{level}", ["a"], ["c"], calls, []))
    model.functions.append(helper.make_function("local", f"F{levels}", ["a"], ["c"], innermost, []))
    return model


def nested_branches(depth):
    """As bytes, since the protobuf library has a limit of its own."""

    def field(number, payload):
        return bytes([number << 3 | 2, len(payload) & 127 | 128, len(payload) >> 7]) + payload

    graph = b""
    for _ in range(depth):
        graph = field(1, field(5, field(6, graph)))
    return b"\x08\x09" + field(7, graph) + field(8, b"\x10\x12")


def many_sparse_tensors():
    model = model_of(lambda g: g.Neg(g.inp("x", [1])))
    for i in range(100):
        values = numpy_helper.from_array(np.ones(1, np.float32), f"s{i}")
        sparse = helper.make_sparse_tensor(values, numpy_helper.from_array(np.zeros(1, np.int64)), [2**26])
        model.graph.sparse_initializer.append(sparse)
    return model


def many_folded_weights(g):
    x = g.inp("x", [2**27])
    for i in range(20):
        x = g.Mul(x, g.CumSum(g.Mul(ones(g, 2**27), i + 2.0), 0))
    return x


def sum_of_many_sizes(g):
    rows = [g.inp(f"x{i}", [f"n{i}"]) for i in range(5000)]
    return g.Concat(*rows, axis=0)


REFUSED = {
    "rank of an input": (lambda: model_of(lambda g: g.Neg(g.inp("x", [1] * 33))), "33 axes; the limit is 32"),
    "rank of a result": (lambda: model_of(lambda g: g.Reshape(g.inp("x", [1]), [1] * 33)), "the limit is 32"),
    "elements of an input": (lambda: model_of(lambda g: g.Neg(g.inp("x", [2**32] * 2))), "the limit is"),
    "elements that wrap": (
        lambda: model_of(lambda g: g.Expand(g.inp("x", [1]), [2**32] * 2)),
        "the limit is",
    ),
    "nesting": (lambda: nested_branches(500), "nested more than 32 deep"),
    "nodes in the file": (
        lambda: b"\x08\x09\x3a\x80\x80\x80\x02" + b"\x0a\x00" * 2**21,
        "more than 1000000 nodes",
    ),
    "nodes in functions": (
        lambda: doubling_functions(30, [helper.make_node("Neg", ["a"], ["c"])]),
        "more than 1000000 nodes",
    ),
    "sparse tensors": (many_sparse_tensors, "unpacks to more than"),
    "one folded constant": (
        lambda: model_of(lambda g: g.Add(g.inp("x", [1]), g.CumSum(ones(g, 2**36), 0))),
        "constants are too large.*elements pass the limit.*CumSum_1",
    ),
    "a folded reduction": (
        lambda: model_of(lambda g: g.ReduceSum(ones(g, 2**20, 2**20))),
        "constants are too large",
    ),
    "a folded product": (
        lambda: model_of(lambda g: g.MatMul(ones(g, 2**14, 2**14), ones(g, 2**14, 2**14))),
        "constants are too large.*operations",
    ),
    "a folded transform": (
        lambda: model_of(lambda g: g.DFT(ones(g, 300, 2**18, 2), axis=1)),
        "constants are too large.*operations",
    ),
    "a folded window": (
        lambda: model_of(
            lambda g: g.MaxPool(ones(g, 1, 1, 1024, 1024), kernel_shape=[2**20] * 2, pads=[2**19] * 4)
        ),
        "constants are too large",
    ),
    "all folded constants": (lambda: model_of(many_folded_weights), "constants are too large"),
    "terms of a size": (lambda: model_of(sum_of_many_sizes), "expression of a size"),
    "sizes that a run computes": (
        lambda: model_of(lambda g: g.Split(g.inp("x", [3]), g.inp("sizes", [4000], I64))),
        "list of sizes; the limit is 1024",
    ),
}


@pytest.mark.parametrize("name", REFUSED)
def test_past_a_limit_is_refused(name, cli, tmp_path):
    make, message = REFUSED[name]
    model = make()
    (tmp_path / "model.onnx").write_bytes(model if isinstance(model, bytes) else model.SerializeToString())
    assert re.search(message, cli.fails("build", "model.onnx", "--device", "cpu", preexec_fn=with_caps))


@pytest.mark.parametrize("pattern", scaling.PATTERNS)
def test_long_and_wide_graphs_are_right(pattern, cli, tmp_path):
    nodes = 120 if pattern == "chain-cropped" else 3000
    scaling.write_model(pattern, nodes, tmp_path / "model.onnx")
    built = cli.finish("build", "model.onnx", "--device", "cpu", preexec_fn=with_caps)
    assert built.returncode == 0, built.stderr
    feed = {"x": np.random.default_rng(0).normal(size=(130, scaling.WIDTH)).astype(np.float32)}
    expected = peer_session(onnx.load(tmp_path / "model.onnx")).run(None, feed)
    for actual, wanted in zip(ingot.load(tmp_path / "model.engine")(feed).values(), expected, strict=True):
        assert_close(actual, wanted, 1e-4)


@pytest.mark.parametrize("pattern", ["chain-views", "chain-cropped"])
def test_long_views_and_sizes_are_cut_on_each_device(pattern, device):
    graph = scaling.Graph()
    model = graph.model(scaling.PATTERNS[pattern](graph, 100))
    engine = ingot.build(model, device=device, effort=0)
    for batch in 0, 7, 130:
        feed = {"x": np.random.default_rng(0).normal(size=(batch, scaling.WIDTH)).astype(np.float32)}
        if batch > 0 or pattern == "chain-cropped":
            np.testing.assert_array_equal(*engine(feed).values(), *peer_session(model).run(None, feed))


def test_shape_arithmetic_may_go_on_for_long(device):
    g = Graph("g")
    size = g.Shape(g.inp("x", ["n"]))
    for i in range(60):
        size = g.Add(g.Min(size, [100 + i]), g.Div(size, [3]))
    g.outs(g.ConstantOfShape(size))
    feed = {"x": np.zeros(5, np.float32)}
    (y,) = ingot.build(g.model(), device=device, effort=0)(feed).values()
    assert y.shape == peer_session(g.model()).run(None, feed)[0].shape


@pytest.mark.parametrize("sizes", [[2**32, 2**32], [2**32 + 1, 2**32], [2**61, 8]])
def test_sizes_whose_product_wraps_are_refused_by_the_run(sizes, device):
    g = Graph("g")
    grid = g.Expand(g.inp("x", [1]), g.inp("sizes", [2], I64))
    g.outs(g.ReduceMax(g.CumSum(grid, 1)))
    engine = ingot.build(g.model(18), device=device, effort=0)
    with pytest.raises(ingot.Error, match="impossible shape"):
        engine([2.0], sizes)
    assert [y.item() for y in engine([2.0], [2, 3]).values()] == [6]

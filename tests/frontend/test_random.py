import numpy as np
import pytest
from onnx_graph import BOOL, I64, Graph, single_node

import ingot

COUNT = 40_000


def draw(device, op, *inputs, **attributes):
    model, feed = single_node(op, inputs, **attributes)
    return next(iter(ingot.build(model, device=device)(feed).values()))


def test_uniform(device):
    x = draw(device, "RandomUniformLike", np.zeros(COUNT, np.float32), low=2.0, high=6.0)
    counts, _ = np.histogram(x, bins=8, range=(2, 6))
    assert counts.sum() == COUNT
    np.testing.assert_allclose(counts, COUNT / 8, rtol=0.06)
    assert abs(np.corrcoef(x[1:], x[:-1])[0, 1]) < 0.02


def test_normal(device):
    x = draw(device, "RandomNormal", shape=[COUNT], mean=1.0, scale=3.0)
    assert x.mean() == pytest.approx(1, abs=0.06)
    assert x.std() == pytest.approx(3, rel=0.02)
    assert np.mean(np.abs(x - 1) > 6) == pytest.approx(0.0455, abs=0.005)


def test_discrete(device):
    assert draw(device, "Bernoulli", np.full(COUNT, 0.2, np.float32)).mean() == pytest.approx(0.2, abs=0.01)
    chances = np.array([[0.1, 0.6, 0.3]], np.float32)
    classes = draw(device, "Multinomial", np.log(chances), sample_size=COUNT)
    np.testing.assert_allclose(np.bincount(classes[0]) / COUNT, chances[0], atol=0.01)
    kept = draw(device, "Dropout", np.ones(COUNT, np.float32), 0.75, True)
    assert set(kept) == {0, 4}
    assert kept.mean() == pytest.approx(1, abs=0.04)


def test_nodes_and_iterations_draw_different_numbers(device):
    g = Graph("noise")
    b = g.sub("body")
    b.inp("i", [], I64)
    b.outs(b.Identity(b.inp("go", [], BOOL)), b.RandomUniform(shape=[5]), b.RandomUniform(shape=[5]))
    g.outs(*g.Loop(4, "", body=b.graph(), outs=2))
    assert len(np.unique(list(ingot.build(g.model(), device=device)().values()))) == 40

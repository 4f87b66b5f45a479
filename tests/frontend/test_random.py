import os
import subprocess
import sys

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


def noise_model(**attributes):
    return single_node("RandomUniformLike", [np.zeros(64, np.float32)], **attributes)


def runs(run, feed, count=3):
    return np.stack([next(iter(run(feed).values())) for _ in range(count)])


def test_each_run_and_each_context_draws_new_numbers(device):
    model, feed = noise_model()
    engine = ingot.build(model, device=device)
    drawn = np.concatenate([runs(engine.create_context().run, feed) for _ in range(2)])
    assert len(np.unique(drawn)) > 0.99 * drawn.size


def test_a_seed_repeats_a_series_of_runs(device):
    model, feed = noise_model()
    engine = ingot.build(model, device=device)
    context = engine.create_context()
    for set_seed, run in (context.set_seed, context.run), (ingot.set_seed, engine):
        series = []
        for seed in (1, 1, 2):
            set_seed(seed)
            series.append(runs(run, feed))
        assert np.array_equal(series[0], series[1])
        assert len(np.unique(series[1:])) > 0.99 * 2 * series[1].size
    ingot.set_seed(None)
    with pytest.raises(ingot.Error, match="whole number"):
        context.set_seed(-1)


def test_a_node_with_a_seed_keeps_its_numbers(device):
    model, feed = noise_model(seed=3.0)
    first, second = runs(ingot.build(model, device=device), feed, 2)
    assert np.array_equal(first, second)


def test_the_environment_seeds_a_process(tmp_path):
    model, _ = single_node("RandomUniform", [], shape=[4])
    (tmp_path / "noise.onnx").write_bytes(model.SerializeToString())
    program = [sys.executable, "-c", "import ingot; print(ingot.build('noise.onnx')())"]

    def printed(seed):
        return subprocess.check_output(program, cwd=tmp_path, env=os.environ | {"INGOT_SEED": seed})

    assert printed("7") == printed("7")
    assert printed("") != printed("")

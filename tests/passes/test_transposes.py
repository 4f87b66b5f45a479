"""Chains of transpositions and reshapes keep their meaning, and cost few copies."""

import numpy as np
import pytest
from judge import assert_close, peer_session
from onnx_graph import Graph

import ingot


def random_shape(count, random):
    shape = []
    for _ in range(random.integers(1, 5)):
        shape.append(int(random.choice([n for n in range(1, 9) if count % n == 0])))
        count //= shape[-1]
    return random.permutation([*shape, count]).tolist()


@pytest.mark.parametrize("seed", range(40))
def test_a_random_chain_moves_what_numpy_moves(device, seed):
    random, g = np.random.default_rng(seed), Graph("chain")
    x = g.rand(*random_shape(2**8 * 3 ** (seed % 2), random))
    value, expected = g.inp("x", list(x.shape)), x
    for _ in range(3):
        shape = random_shape(x.size, random)
        order = random.permutation(len(shape)).tolist()
        value = g.Transpose(g.Reshape(value, shape), perm=order)
        expected = expected.reshape(shape).transpose(order)
    g.outs(g.Reshape(value, [-1]))
    (y,) = ingot.build(g.model(), device=device, effort=0)(x).values()
    assert np.array_equal(y, expected.ravel())


@pytest.mark.parametrize("batch", [0, 1, 3])
def test_patches_are_cut_with_one_copy(device, batch):
    g = Graph("patches")
    x = g.Reshape(g.inp("x", ["batch", 16, 8, 12]), [-1, 2, 6, 2])
    x = g.Reshape(g.Transpose(x, perm=[0, 2, 1, 3]), [-1, 16, 24, 4])
    g.outs(g.Reshape(g.Transpose(x, perm=[0, 3, 2, 1]), [-1, 24, 16]))
    engine = ingot.build(g.model(), device=device, effort=0)
    picture = np.arange(batch * 16 * 8 * 12, dtype=np.float32).reshape(batch, 16, 8, 12)
    expected = picture.reshape(batch, 16, 4, 2, 6, 2).transpose(0, 3, 5, 2, 4, 1).reshape(4 * batch, 24, 16)
    assert np.array_equal(*engine(picture).values(), expected)
    assert len(engine.info().plans[0].steps) == 1


def test_shuffled_pixels_are_copied_once_between_convolutions(device):
    g = Graph("shuffled")
    x = g.DepthToSpace(g.conv(g.inp("x", ["batch", 32, 6, 10]), 32, 128), blocksize=2, mode="CRD")
    g.outs(g.Mul(g.conv(x, 32, 32), x))
    feed = {"x": g.rand(2, 32, 6, 10)}
    engine = ingot.build(g.model(), device=device, effort=0)
    assert_close(*engine(feed).values(), peer_session(g.model()).run(None, feed)[0], 1e-5)
    steps = [step.name for step in engine.info().plans[0].steps]
    first, last = (i for i, name in enumerate(steps) if "conv" in name)
    assert steps[first + 1 : last] == ["copy"]

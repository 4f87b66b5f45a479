"""What follows the joined results of layers runs as their epilogues."""

import pytest
from judge import assert_close, peer_session
from onnx_graph import Graph

import ingot


def checked_steps(g, device, **feed):
    engine = ingot.build(g.model(), device=device, effort=0)
    assert_close(list(engine(feed).values()), peer_session(g.model()).run(None, feed), 1e-5)
    return [step.name for step in engine.info().plans[0].steps]


@pytest.mark.parametrize(("size", "extra"), [(4, 0), (3, 1)])
def test_each_phase_of_a_transposed_convolution_has_the_activation(device, size, extra):
    g = Graph("decoder")
    x = g.inp("x", ["batch", 16, 5, 7])
    window = {"strides": [2, 2], "pads": [1] * 4, "output_padding": [extra] * 2}
    y = g.ConvTranspose(x, g.rand(16, 32, size, size), g.rand(32), **window)
    g.outs(g.conv(g.PRelu(y, g.rand(32, 1, 1)), 32, 8))
    steps = checked_steps(g, device, x=g.rand(2, 16, 5, 7))
    assert all("conv" in name for name in steps if name != "copy")


def tokens_with_positions(g):
    patches = g.Reshape(g.conv(g.inp("x", [3, 16, 4, 4]), 16, 32), [3, 32, 16])
    tokens = g.Concat(g.Expand(g.rand(1, 1, 32), [3, 1, 32]), g.Transpose(patches, perm=[0, 2, 1]), axis=1)
    return tokens, g.Add(tokens, g.rand(1, 17, 32))


def test_positions_are_added_by_the_layer_that_makes_the_patches(device):
    g = Graph("tokens")
    g.outs(g.linear(tokens_with_positions(g)[1], 32, 8))
    steps = checked_steps(g, device, x=g.rand(3, 16, 4, 4))
    assert all("conv" in name or "matmul" in name for name in steps if name != "copy")


def test_another_reader_gets_the_joined_results_as_they_were(device):
    g = Graph("shared")
    g.outs(*(g.linear(value, 32, 8) for value in tokens_with_positions(g)))
    steps = checked_steps(g, device, x=g.rand(3, 16, 4, 4))
    assert sum("conv" in name for name in steps) == 1

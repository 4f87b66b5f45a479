"""What lies outside an output's window has no effect on it: not a NaN, not a vast value, not its rounding."""

import numpy as np
import pytest
from judge import assert_matches_peer, peer_session
from onnx_graph import Fixed, Graph, single_node

import ingot


def rand(*shape):
    return np.random.RandomState(sum(shape)).standard_normal(shape).astype(np.float32)


def both_results(model, feed, device):
    (actual,) = ingot.build(model, device=device, effort=0)(feed).values()
    return actual, peer_session(model).run(None, feed)[0]


def assert_each_element_close(actual, expected):
    finite = np.isfinite(expected)
    np.testing.assert_array_equal(np.isfinite(actual), finite)
    typical = np.median(np.abs(expected[finite]))
    np.testing.assert_allclose(actual[finite], expected[finite], rtol=1e-3, atol=1e-3 * typical)


# Channels, filters, groups and the side of the picture. Winograd shares its input for some.
LAYERS = [(64, 64, 1, 38), (16, 24, 1, 61), (160, 200, 1, 15), (64, 64, 8, 38), (192, 192, 2, 18)]


@pytest.mark.parametrize("value", [np.nan, np.inf, -1e30, 1e7])
@pytest.mark.parametrize(("channels", "filters", "groups", "side"), LAYERS)
def test_a_convolution_contains_an_outlier(channels, filters, groups, side, value, device):
    g = Graph("conv")
    x = g.inp("x", [2, channels, side, side])
    g.outs(g.Add(g.conv(x, channels, filters, group=groups), g.rand(2, filters, side, side)))
    picture = np.maximum(g.rand(2, channels, side, side), 0)
    for image, channel, y, x in [(0, 7, 5, 6), (1, channels - 1, side - 1, side - 1), (1, 0, 0, 8)]:
        picture[image, channel, y, x] = value
    assert_each_element_close(*both_results(g.model(), {"x": picture}, device))


@pytest.mark.parametrize(("channels", "filters", "groups", "side"), LAYERS)
def test_a_convolution_is_zero_where_its_window_is(channels, filters, groups, side, device):
    # Each group has a mask of its own.
    masks = rand(2, groups, side, side) > 1.5
    x = np.abs(rand(2, channels, side, side)) * np.repeat(masks, channels // groups, axis=1)
    weights = Fixed(np.abs(rand(filters, channels // groups, 3, 3)))
    actual, expected = both_results(*single_node("Conv", [x, weights], pads=[1] * 4, group=groups), device)
    assert 0.2 < np.mean(expected == 0) < 0.8
    np.testing.assert_array_equal(actual == 0, expected == 0)


def test_a_filter_of_whole_numbers_counts_exactly(device):
    mask = (rand(1, 32, 40, 40) > -2).astype(np.float32)
    ones = Fixed(np.ones((32, 32, 3, 3), np.float32))
    np.testing.assert_array_equal(*both_results(*single_node("Conv", [mask, ones], pads=[1] * 4), device))


@pytest.mark.parametrize(
    ("window", "attributes"),
    [
        ([3, 3], {"strides": [2, 2], "pads": [1] * 4, "output_padding": [1, 1]}),
        ([4, 5], {"strides": [3, 2]}),
        ([3, 3], {"strides": [2, 2], "dilations": [2, 3], "pads": [3, 0, 1, 4]}),
        ([1, 2], {"strides": [2, 5]}),
        ([11, 11], {"strides": [8, 8], "pads": [2] * 4}),
        ([3, 3], {"strides": [2, 2], "group": 8}),
        ([7], {"strides": [5], "group": 2}),
    ],
)
def test_a_transposed_convolution_contains_a_nan(window, attributes, device):
    x = rand(2, 8, *[9] * len(window))
    x[(0, 3, *[5] * len(window))] = np.nan
    inputs = [x, Fixed(rand(8, 3, *window)), Fixed(rand(3 * attributes.get("group", 1)))]
    assert_each_element_close(*both_results(*single_node("ConvTranspose", inputs, **attributes), device))


def test_antialiasing_contains_a_nan(device):
    x = rand(1, 1, 1, 60)
    x[..., 31] = np.nan
    sizes = Fixed(np.array([1, 1, 1, 23]))
    model, feed = single_node("Resize", [x, None, None, sizes], mode="linear", antialias=1)
    (y,) = ingot.build(model, device=device)(feed).values()
    centres = (np.arange(23) + 0.5) * 60 / 23 - 0.5
    np.testing.assert_array_equal(np.isnan(y.ravel()), np.abs(centres - 31) < 60 / 23)


@pytest.mark.parametrize(("window", "pad"), [(2, 0), (4, 1)])
def test_a_transposed_convolution_between_layers_needs_no_copy(window, pad, device):
    g = Graph("upsample")
    x = g.conv(g.inp("x", [2, 32, 20, 20]), 32, 32, k=1)
    x = g.ConvTranspose(x, g.rand(32, 32, window, window), g.rand(32), strides=[2, 2], pads=[pad] * 4)
    g.outs(g.GlobalMaxPool(g.conv(x, 32, 32, k=1)))
    engine = assert_matches_peer(g.model(), {"x": g.rand(2, 32, 20, 20)}, device)
    names = [step.name for step in engine.info().plans[0].steps]
    assert "copy" not in names[1:], names

"""A slice of NonMaxSuppression's result limits its work, and changes nothing that anything else reads."""

import numpy as np
import pytest
from judge import assert_matches_peer
from onnx import helper
from onnx_graph import BOOL, INT64_MAX, Graph


def suppress(g):
    return g.NonMaxSuppression("boxes", "scores", [INT64_MAX], [0.5])


def box_numbers(g):
    return g.Squeeze(g.Gather(suppress(g), [2], axis=1), [1])


def in_a_branch(g):
    branch, other = g.sub("branch"), g.sub("other")
    branch.outs(box_numbers(branch))
    other.outs(other.Identity(np.zeros(0, np.int64)))
    graphs = [helper.make_graph(b.nodes, b.name, [], b.outputs, b.inits) for b in (branch, other)]
    return g.If("flag", then_branch=graphs[0], else_branch=graphs[1])


def first(g, x):
    return g.Slice(x, [0], [5], [0], [1])


READERS = {
    "first rows": lambda g, x: [first(g, x)],
    "also whole": lambda g, x: [first(g, x), x],
    "also counted": lambda g, x: [first(g, x), g.Shape(x)],
    "two slices": lambda g, x: [first(g, x), g.Slice(x, [0], [9])],
    "later rows": lambda g, x: [g.Slice(x, [-7], [INT64_MAX])],
    "all but the last": lambda g, x: [g.Slice(x, [0], [-1])],
    "last axis": lambda g, x: [g.Slice(x, [0], [2], [-1])],
    "reordered": lambda g, x: [first(g, g.Gather(x, [11, 0, 20], axis=0))],
}


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize("source", [suppress, box_numbers, in_a_branch])
def test_the_rows_that_are_read_stay(device, source, reader):
    g = Graph("limit")
    g.inp("boxes", [1, 60, 4]), g.inp("scores", [1, 2, 60]), g.inp("flag", [], BOOL)
    g.outs(*READERS[reader](g, source(g)))
    feed = {"boxes": g.uniform(0, 1, 1, 60, 4), "scores": g.uniform(0, 1, 1, 2, 60), "flag": np.array(True)}
    assert_matches_peer(g.model(), feed, device)

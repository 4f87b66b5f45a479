import numpy as np
from onnx_graph import Graph

import ingot


def test_gather_from_a_broadcast_axis(device):
    g = Graph("gather")
    repeated = g.Expand(g.inp("x", [1, 1]), [6, 3])
    g.outs(g.Gather(repeated, [4, 0, 5], axis=0))
    (y,) = ingot.build(g.model(), device=device)([[2.5]]).values()
    np.testing.assert_array_equal(y, np.full((3, 3), 2.5))

"""Past the limits of 32-bit sizes. These take several gigabytes."""

import numpy as np
import pytest
from onnx import TensorProto as T
from onnx_graph import I64, U8, Graph

import ingot

pytestmark = pytest.mark.full

ROWS, WIDTH = 2**21 + 3, 1024


def test_tensor_of_over_two_billion_elements(device):
    g = Graph("large")
    x = g.inp("x", ["rows", WIDTH], U8)
    flat = g.Reshape(g.Add(x, np.uint8(1)), [-1])
    g.outs(flat, g.ReduceMax(flat), g.Gather(flat, g.inp("places", [2], I64)))
    values = np.zeros((ROWS, WIDTH), np.uint8)
    values[-1, -2] = 9
    whole, largest, picked = ingot.build(g.model(18), device=device, effort=0)(values, [2**31, -2]).values()
    assert (whole[-3:].tolist(), largest.item(), picked.tolist()) == ([1, 10, 1], 10, [1, 10])
    assert whole.min() == 1


def test_weights_of_over_two_gigabytes(device, tmp_path):
    with (tmp_path / "weights").open("wb") as file:
        file.seek((ROWS - 1) * WIDTH)
        file.write(np.arange(WIDTH // 4, dtype=np.float32).tobytes())
    table = T(name="table", data_type=T.FLOAT, dims=[ROWS, WIDTH // 4], data_location=T.EXTERNAL)
    table.external_data.add(key="location", value="weights")
    g = Graph("table")
    g.inits.append(table)
    g.outs(g.Gather("table", g.inp("rows", ["n"], I64)))
    (tmp_path / "model.onnx").write_bytes(g.model().SerializeToString())
    (y,) = ingot.build(tmp_path / "model.onnx", device=device, effort=0)([5, ROWS - 1]).values()
    np.testing.assert_array_equal(y, [np.zeros(WIDTH // 4), np.arange(WIDTH // 4)])

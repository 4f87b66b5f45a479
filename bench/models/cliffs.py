"""Operators at the sizes of real pipelines, on which a compiler with few primitives tends to be very slow."""

from __future__ import annotations

import numpy as np
import onnx.parser

from bench.models.single_nodes import (
    Cases,
    Node,
    Weight,
    boxes,
    integers,
    mask,
    node,
    normal,
    octets,
    uniform,
    weight,
)

MIDDLE = np.uint8(128)

READ_A_ROW = """
body (int64 step, bool goes_on, float[4096, 256] table, float[256] total)
  => (bool still_goes_on, float[4096, 256] same_table, float[256] new_total) {
  still_goes_on = Identity(goes_on)
  same_table = Identity(table)
  row = Gather(table, step)
  new_total = Add(total, row)
}"""


def roi_align(side: int, count: int, largest: int, samples: int) -> Node:
    operands = normal(1, 256, side, side), boxes(count, 800, largest), Weight(np.zeros(count, np.int64))
    bins = {"output_height": 7, "output_width": 7}
    return node("RoiAlign", *operands, **bins, sampling_ratio=samples, spatial_scale=side / 800, opset=17)


def loop_with_a_table() -> Node:
    body = onnx.parser.parse_graph(READ_A_ROW)
    return node("Loop", np.array(200), True, normal(4096, 256), normal(256), body=body, results=2)


CLIFFS: Cases = {
    # The weights keep to 7 bits, so that no processor saturates the peer's sums.
    "MatMulInteger of two inputs": lambda: node(
        "MatMulInteger", octets(128, 768), integers(64, 768, 768, dtype=np.int8, low=-64), MIDDLE
    ),
    "QLinearMatMul of attention": lambda: node(
        "QLinearMatMul", octets(12, 384, 384), 0.02, MIDDLE, octets(12, 384, 64), 0.02, MIDDLE, 0.5, MIDDLE
    ),
    "MatMul of doubles": lambda: node(
        "MatMul", normal(256, 512).astype(np.float64), Weight(normal(512, 512).astype(np.float64))
    ),
    "Loop that carries 4 MB": loop_with_a_table,
    "RoiAlign": lambda: roi_align(50, 100, 200, samples=2),
    "RoiAlign, adaptive": lambda: roi_align(100, 50, 270, samples=0),
    "NonMaxSuppression of proposals": lambda: node(
        "NonMaxSuppression", boxes(6000, 800, 200)[None], uniform(0, 1, 1, 1, 6000), [300], [0.7]
    ),
    "NonMaxSuppression of 80 classes": lambda: node(
        "NonMaxSuppression",
        boxes(8400, 640, 200)[None],
        uniform(0, 0.2502, 1, 80, 8400),
        [100],
        [0.5],
        [0.25],
    ),
    "MaxPool 9x9 of one channel": lambda: node(
        "MaxPool", normal(1, 1, 480, 640), kernel_shape=[9, 9], pads=[4] * 4
    ),
    "AveragePool 31x31": lambda: node(
        "AveragePool",
        normal(1, 1, 352, 352),
        kernel_shape=[31, 31],
        pads=[15] * 4,
        count_include_pad=1,
        opset=17,
    ),
    "Col2Im 3x3": lambda: node("Col2Im", normal(1, 64 * 9, 56 * 56), [56, 56], [3, 3], pads=[1] * 4),
    "Col2Im of patches": lambda: node("Col2Im", normal(1, 768, 196), [224, 224], [16, 16], strides=[16, 16]),
    "TopK of a vocabulary": lambda: node("TopK", normal(1, 128256), [50], results=2),
    "TopK of detections": lambda: node("TopK", normal(1, 672000), [300], results=2),
    "TopK of neighbours": lambda: node("TopK", normal(1024, 1024), [20], results=2),
    "Unique of labels": lambda: node("Unique", integers(21, 512 * 512)),
    "NonZero of a mask": lambda: node("NonZero", mask(0.01, 1, 1024, 1024)),
    "Resize of a camera's frame": lambda: node(
        "Resize", normal(1, 3, 1080, 1920), None, None, [1, 3, 640, 640], mode="linear"
    ),
    "Resize, doubling": lambda: node(
        "Resize",
        normal(1, 128, 80, 80),
        None,
        [1.0, 1.0, 2.0, 2.0],
        coordinate_transformation_mode="asymmetric",
        nearest_mode="floor",
    ),
    "Pad by reflection": lambda: node(
        "Pad", normal(1, 32, 256, 256), [0, 0, 3, 3, 0, 0, 3, 3], mode="reflect"
    ),
    "GridSample": lambda: node("GridSample", normal(1, 32, 128, 128), uniform(-1, 1, 1, 128, 128, 2)),
    "Tile": lambda: node("Tile", normal(1, 64, 32, 32), [1, 1, 8, 8]),
    "DeformConv": lambda: node(
        "DeformConv", normal(1, 64, 64, 64), weight(64, 64, 3, 3), normal(1, 18, 64, 64), pads=[1] * 4
    ),
    "CumSum down columns": lambda: node("CumSum", normal(1, 16, 256, 256), 2),
    "Sin": lambda: node("Sin", normal(4096, 256, scale=3)),
}

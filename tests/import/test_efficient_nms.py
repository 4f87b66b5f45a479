"""EfficientNMS_TRT against a plain loop."""

import numpy as np
import pytest
from onnx_graph import single_node

import ingot

MOST = 12
DEFAULTS = {"score_threshold": 0.6, "iou_threshold": 0.3, "max_output_boxes": MOST, "background_class": -1}


def overlap(a, b):
    shared = np.prod((np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2])).clip(0))
    return shared / (np.prod(a[2:] - a[:2]) + np.prod(b[2:] - b[:2]) - shared)


def suppress(corners, scores, score_threshold, iou_threshold, background_class, class_agnostic=0, **_):
    """One image's (box, score, class), padded with zeros, and their count."""
    kept = []
    for index in np.argsort(-scores, axis=None, kind="stable"):
        box, kind = divmod(index, scores.shape[1])
        own = corners[box, kind % corners.shape[1]]
        rivals = [other for other, _, its in kept if class_agnostic or its == kind]
        passes = scores[box, kind] >= score_threshold and kind != background_class and len(kept) < MOST
        if passes and all(overlap(own, other) < iou_threshold for other in rivals):
            kept.append((own, scores[box, kind], kind))
    return [[len(kept)], *zip(*kept, *[(np.zeros(4), 0, 0)] * (MOST - len(kept)), strict=True)]


@pytest.mark.parametrize(
    ("box_classes", "has_anchors", "settings"),
    [
        (None, False, {"plugin_version": "1", "domain": "TRT"}),
        (3, False, {"box_coding": 1, "background_class": 0, "score_threshold": 0.93}),
        (1, True, {"box_coding": 1, "class_agnostic": 1, "score_activation": 1}),
        (None, False, {"score_threshold": 2.0}),
    ],
)
def test_it_keeps_what_a_plain_loop_keeps(device, box_classes, has_anchors, settings):
    rng, settings = np.random.default_rng(0), DEFAULTS | settings
    given = rng.uniform(0.2, 1, (2, 40, box_classes or 1, 4)).astype(np.float32)
    anchors = rng.uniform(0.5, 1, (1, 40, 4)).astype(np.float32)
    scores = rng.uniform(0, 1, (2, 40, 3)).astype(np.float32)
    centres, sides = given[..., :2], given[..., 2:]
    if has_anchors:
        centres, sides = (
            centres * anchors[:, :, None, 2:] + anchors[:, :, None, :2],
            np.exp(sides) * anchors[:, :, None, 2:],
        )
    corners = np.concatenate([centres - sides / 2, centres + sides / 2], -1)
    boxes = given if settings.get("box_coding") else corners
    inputs = [boxes if box_classes else boxes[:, :, 0], scores, *[anchors] * has_anchors]
    model, feed = single_node("EfficientNMS_TRT", inputs, outs=4, dynamic=not has_anchors, **settings)

    active = 1 / (1 + np.exp(-scores)) if settings.get("score_activation") else scores
    expected = zip(*(suppress(corners[i], active[i], **settings) for i in range(2)), strict=True)
    results = ingot.build(model, device=device)(feed).values()
    assert [result.dtype for result in results] == [np.int32, np.float32, np.float32, np.int32]
    for result, wanted in zip(results, expected, strict=True):
        np.testing.assert_allclose(result, np.array(wanted), atol=1e-5)

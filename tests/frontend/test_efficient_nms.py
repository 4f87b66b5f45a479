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
        if scores[box, kind] < score_threshold or len(kept) == MOST:
            break
        own = corners[box, kind % corners.shape[1]]
        rivals = [other for other, _, its in kept if class_agnostic or its == kind]
        if kind != background_class and all(overlap(own, other) < iou_threshold for other in rivals):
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


def detections(seed, boxes=8400, classes=80):
    """Corners and scores as a YOLO gives them: a few thousand pass 0.6."""
    rng = np.random.default_rng(seed)
    low = rng.uniform(0, 1, (2, boxes, 2)).astype(np.float32)
    return np.concatenate([low, low + 2], -1), rng.uniform(0, 0.602, (2, boxes, classes)).astype(np.float32)


def assert_like_a_plain_loop(results, corners, scores):
    for image in range(len(scores)):
        expected = suppress(corners[image, :, None], scores[image], **DEFAULTS)
        for result, wanted in zip(results, expected, strict=True):
            np.testing.assert_array_equal(result[image], np.array(wanted))


def test_at_the_size_of_a_yolo(device):
    corners, scores = detections(0)
    model, feed = single_node("EfficientNMS_TRT", [corners, scores], outs=4, **DEFAULTS)
    assert_like_a_plain_loop(list(ingot.build(model, device=device)(feed).values()), corners, scores)


@pytest.mark.gpu
def test_it_can_be_captured():
    if ingot.gpu_count() == 0:
        pytest.skip("there is no GPU")
    torch = pytest.importorskip("torch")
    model, feed = single_node("EfficientNMS_TRT", detections(0), outs=4, dynamic=False, **DEFAULTS)
    engine = ingot.build(model, device="cuda")
    inputs = {name: torch.from_numpy(array).cuda() for name, array in feed.items()}
    outputs = {name: torch.from_numpy(np.array(array)).cuda() for name, array in engine(feed).items()}
    context, graph = engine.create_context(), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        context.run(inputs, out=outputs, stream=torch.cuda.current_stream())
    for seed in (1, 2):
        for tensor, array in zip(inputs.values(), detections(seed), strict=True):
            tensor.copy_(torch.from_numpy(array))
        graph.replay()
        assert_like_a_plain_loop([tensor.cpu().numpy() for tensor in outputs.values()], *detections(seed))

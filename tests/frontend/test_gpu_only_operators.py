"""Operators whose own runtimes need a GPU, against their definitions in NumPy."""

import math

import cv2
import numpy as np
import pytest
from judge import assert_close
from onnx_graph import Fixed, single_node

import ingot

RNG = np.random.RandomState(0)


def rand(*shape, scale=1.0):
    return (RNG.standard_normal(shape) * scale).astype(np.float32)


@pytest.fixture
def run(device):
    def run(op, *inputs, domain="com.microsoft", **attributes):
        model, feed = single_node(op, inputs, dynamic=False, domain=domain, **attributes)
        return list(ingot.build(model, device=device, effort=0)(feed).values())

    return run


def softmax(x):
    powers = np.exp(x - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def attend(q, k, v, is_visible=True):
    """Each is [positions, heads, depth]."""
    scores = np.einsum("qhd,khd->hqk", q, k) / np.float32(q.shape[-1] ** 0.5)
    return np.einsum("hqk,khd->qhd", softmax(np.where(is_visible, scores, -np.inf)), v).reshape(len(q), -1)


def normalized(x, gain, bias):
    return (x - x.mean(-1, keepdims=True)) / x.std(-1, keepdims=True) * gain + bias


# ---- TensorRT's plugins for BERT

HIDDEN, HEADS, LENGTHS = 16, 2, [5, 2, 4]


@pytest.mark.parametrize("version", ["1", "2", "3"])
def test_berts_embedding(run, version):
    tables = {"word": rand(20, HIDDEN), "token_type": rand(2, HIDDEN), "position": rand(6, HIDDEN)}
    fields = {f"{name}_embeddings": table for name, table in tables.items()}
    fields |= {"layernorm_gamma": rand(HIDDEN), "layernorm_beta": rand(HIDDEN)}
    attributes = {f"bert_embeddings_{name}": value.ravel().tolist() for name, value in fields.items()}
    positions = np.concatenate([np.arange(n) for n in LENGTHS]) if version != "1" else np.tile(np.c_[:5], 3)
    ids, types = (RNG.randint(0, n, positions.shape).astype(np.int32) for n in (20, 2))
    rest = (
        [np.int32(np.cumsum([0, *LENGTHS])), np.zeros(5, np.int32)]
        if version != "1"
        else [np.int32(positions < LENGTHS)]
    )
    y, second = run(
        "CustomEmbLayerNormPluginDynamic",
        ids,
        types,
        *rest,
        domain="",
        outs=2,
        plugin_version=version,
        **attributes,
    )
    total = tables["word"][ids] + tables["token_type"][types] + tables["position"][positions]
    assert_close(
        y, normalized(total, fields["layernorm_gamma"], fields["layernorm_beta"])[..., None, None], 1e-5
    )
    if version == "1":
        assert second.ravel().tolist() == LENGTHS
    if version == "3":
        assert_close(second, total[..., None, None], 1e-6)


@pytest.mark.parametrize("is_packed", [False, True])
def test_berts_attention(run, is_packed):
    x, lengths = rand(5, 3, 3 * HIDDEN, 1, 1), np.int32(LENGTHS)
    rows = [x[:n, row] for row, n in enumerate(LENGTHS)]
    expected = [attend(*row.reshape(len(row), HEADS, 3, -1).transpose(2, 0, 1, 3)) for row in rows]
    packed = np.concatenate(rows), lengths, np.int32(np.cumsum([0, *LENGTHS])), np.zeros(5, np.int32)
    attributes = {
        "hidden_size": HIDDEN,
        "num_heads": HEADS,
        "has_mask": 1,
        "var_seqlen": int(is_packed),
        "type_id": 0,
    }
    (y,) = run(
        "CustomQKVToContextPluginDynamic", *(packed if is_packed else (x, lengths)), domain="", **attributes
    )
    actual = y if is_packed else np.concatenate([y[:n, row] for row, n in enumerate(LENGTHS)])
    assert_close(actual, np.concatenate(expected)[..., None, None], 1e-5)


@pytest.mark.parametrize("rows", [(5, 3), (7,)])
def test_berts_product_and_norm_with_and_without_padding(run, rows):
    x, skip, weights, gain = rand(*rows, HIDDEN), rand(*rows, HIDDEN), rand(6, HIDDEN), rand(HIDDEN)
    (y,) = run("CustomFCPluginDynamic", x[..., None, None], domain="", out_dims=6, W=weights.ravel().tolist())
    assert_close(y, (x @ weights.T)[..., None, None], 1e-5)
    fields = {"ld": HIDDEN, "gamma": gain.tolist(), "beta": gain.tolist(), "domain": ""}
    (y,) = run("CustomSkipLayerNormPluginDynamic", x[..., None, None], skip[..., None, None], **fields)
    assert_close(y, normalized(x + skip, gain, gain)[..., None, None], 1e-5)


# ---- mmdeploy's rotated boxes


def rotated_overlap(a, b):
    corners = [
        cv2.boxPoints((box[:2].tolist(), box[2:4].tolist(), float(np.degrees(box[4])))) for box in (a, b)
    ]
    shared = cv2.intersectConvexConvex(*corners)[0]
    return shared / (a[2] * a[3] + b[2] * b[3] - shared)


@pytest.mark.parametrize(("box_classes", "most", "least_score"), [(1, 200, 0.3), (3, 10, 0.3), (1, 4, 2.0)])
def test_rotated_nms(run, box_classes, most, least_score):
    boxes = RNG.uniform([0, 0, 5, 2, -3], [25, 25, 20, 10, 3], (2, 60, box_classes, 5)).astype(np.float32)
    boxes[:, :20, :, 4] = 0
    boxes[:, 20:25] = boxes[:, 25:30]
    scores = RNG.uniform(size=(2, 60, 3)).astype(np.float32)
    fields = {"background_label_id": 1, "topk": 30, "keep_topk": most, "score_threshold": least_score}
    found, labels = run(
        "TRTBatchedRotatedNMS", boxes, scores, domain="mmdeploy", outs=2, iou_threshold=0.25, **fields
    )
    for image in range(2):
        kept = []
        for kind in 0, 2:
            for i in np.argsort(-scores[image, :, kind])[:30]:
                box, score = boxes[image, i, kind % box_classes], scores[image, i, kind]
                if score > least_score and all(
                    k != kind or rotated_overlap(box, other) <= 0.25 for _, k, other in kept
                ):
                    kept.append((score, kind, box))
        kept = sorted(kept, key=lambda each: -each[0])[:most]
        assert labels[image].tolist() == [kind for _, kind, _ in kept] + [-1] * (most - len(kept))
        assert found[image].tolist() == [[*box, score] for score, _, box in kept] + [[0] * 6] * (
            most - len(kept)
        )


@pytest.mark.parametrize("clockwise", [0, 1])
def test_rotated_roi_align(run, clockwise):
    """Bilinear samples of a plane are exact, and their mean is the value at the middle of their cell."""
    strides, planes = [2.0, 4.0], rand(2, 2, 3, 2)
    grids = [np.mgrid[: 128 // stride, : 128 // stride].astype(np.float32) for stride in strides]
    maps = [np.einsum("nca,ayx->ncyx", plane, grid) for plane, grid in zip(planes, grids, strict=True)]
    boxes = np.float32([[0, 60, 50, 20, 12, 0.4], [1, 64, 70, 50, 30, -2], [1, -90, 9, 8, 8, 0]])
    fields = {"output_height": 2, "output_width": 3, "finest_scale": 16, "aligned": 1, "clockwise": clockwise}
    (y,) = run(
        "MMCVMultiLevelRotatedRoiAlign", boxes, *maps, domain="mmdeploy", featmap_strides=strides, **fields
    )
    for level, (image, x0, y0, width, height, angle) in enumerate(boxes[:2]):
        offsets = np.float32([-1, 0, 1]) * width / 3 + 1j * np.c_[[-1, 1]] * height / 4
        points = (
            (x0 + 1j * y0 + offsets * np.exp((1j if clockwise else -1j) * angle)) / strides[level]
            - 0.5
            - 0.5j
        )
        expected = np.einsum("ca,ayx->cyx", planes[level, int(image)], [points.imag, points.real])
        assert_close(y[level], np.float32(expected), 1e-5)
    assert not y[2].any()


# ---- ONNX Runtime's


@pytest.mark.parametrize("is_stacked", [False, True])
def test_longformer_attention(run, is_stacked):
    length, window = 12, 2
    x, weights, biases = rand(1, length, HIDDEN), rand(6, HIDDEN, HIDDEN, scale=0.3), rand(6, HIDDEN)
    place = np.arange(length)
    is_token, is_global = place < 10, np.isin(place, [0, 6])
    parts = [(x[0] @ w + b).reshape(length, HEADS, -1) for w, b in zip(weights, biases, strict=True)]
    local = attend(*parts[:3], ((np.abs(place - place[:, None]) <= window) | is_global) & is_token)
    expected = np.where(is_global[:, None], attend(*parts[3:], is_token), local) * is_token[:, None]

    own, for_all = (half if is_stacked else np.hstack(half) for half in np.split(weights, 2))
    bias, global_bias = (biases[[0, 1, 2, 4, 5]], biases[3]) if is_stacked else np.split(biases, 2)
    inputs = (
        x,
        own,
        bias.ravel(),
        np.float32([~is_token]) * -10000,
        for_all,
        global_bias.ravel(),
        np.int32([is_global]),
    )
    assert_close(run("LongformerAttention", *inputs, num_heads=HEADS, window=window)[0][0], expected, 1e-5)


@pytest.mark.parametrize("window", [-1, 3])
def test_paged_attention(run, window):
    table, pasts, counts = np.int32([[4, 0, 2], [3, -1, -1]]), [6, 0], [3, 2]
    q, k, v = rand(5, 4, 8), rand(5, 2, 8), rand(5, 2, 8)
    caches = rand(2, 5, 4, 2, 8)
    caches[:, 3] = caches[:, 1] = np.nan
    flat = (x.reshape(5, -1) for x in (q, k, v))
    inputs = *flat, *caches, np.int32([0, 3, 5]), np.int32(pasts), table
    y, *written = run(
        "PagedAttention", *inputs, outs=3, num_heads=4, kv_num_heads=2, local_window_size=window
    )

    expected = []
    for pages, past, count, first in zip(table, pasts, counts, [0, 3], strict=True):
        place, own = np.arange(past + count), slice(first, first + count)
        caches[:, pages[place[past:] // 4], place[past:] % 4] = k[own], v[own]
        distance = place[past:, None] - place
        keys, values = caches[:, pages[place // 4], place % 4].repeat(2, axis=2)
        expected.append(
            attend(q[own], keys, values, (distance >= 0) & (distance < (window if window > 0 else 99)))
        )
    assert_close(y, np.concatenate(expected), 1e-5)
    np.testing.assert_array_equal(written, caches)


def test_the_ordered_int8_operators(run):
    def bytes_of(*shape):
        return RNG.randint(-100, 100, shape).astype(np.int8)

    def scale(value):
        return Fixed(np.float32(value))

    def rounded(x, step):
        return np.clip(np.round(x / step), -128, 127) * np.float32(step)

    def assert_near(actual, expected, step):
        assert actual.dtype == np.int8 and np.abs(actual * step - rounded(expected, step)).mean() < 0.1 * step

    x, weights, bias = bytes_of(1, 6, HIDDEN), bytes_of(3, HIDDEN, HIDDEN), rand(HIDDEN)
    by_columns = [Fixed(w.T.copy()) for w in weights]
    products = x[0] * 0.02 @ (weights * 0.004) + bias
    inputs = x, scale(0.02), by_columns[0], scale([0.004] * HIDDEN), scale(0.05), bias, x, scale(0.01)
    assert_near(
        run("QOrderedMatMul", *inputs, order_A=1, order_B=0, order_Y=1)[0], products[0] + x * 0.01, 0.05
    )
    inputs = x, scale(0.02), bias, bias, scale(0.03)
    assert_near(run("QOrderedLayerNormalization", *inputs)[0], normalized(x * 0.02, bias, bias), 0.03)
    gelu = x * 0.01 * (1 + np.vectorize(math.erf)(x * 0.02 / 2**0.5))
    assert_near(run("QOrderedGelu", x, scale(0.02), scale(0.02))[0], gelu, 0.02)

    q, k, v = rounded(products, 0.04).reshape(3, 6, HEADS, -1)
    scores = rounded(np.einsum("qhd,khd->hqk", q, k[:4]), 0.2) / 8**0.5
    expected = np.einsum("hqk,khd->qhd", rounded(softmax(scores), 1 / 127), v[:4]).reshape(1, 6, -1)
    inputs = [x, scale(0.02), *[scale(0.04)] * 3, *by_columns, *[scale(0.004)] * 3, *[Fixed(bias)] * 3]
    inputs += [scale(0.2), scale(1 / 127), scale(0.04), np.int32([[1, 1, 1, 1, 0, 0]])]
    assert_near(run("QOrderedAttention", *inputs, num_heads=HEADS)[0], expected, 0.04)

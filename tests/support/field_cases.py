"""Small seeded models, each with the graph pattern behind a public bug report against an inference engine.

CASES maps a name to a function that gives the model and its feeds, whose shapes grow and shrink on purpose.
"""

import numpy as np
from onnx import helper
from onnx_graph import BOOL, F32, I32, I64, INT64_MAX, INT64_MIN, U8, Graph

CASES = {}


def case(fn):
    CASES[fn.__name__] = fn
    return fn


# ---- reduced precision


@case
def fp16_layernorm_decomposed():
    """LayerNorm spelled as ReduceMean/Sub/Pow/Sqrt/Div, with outlier channels whose squares exceed 65504."""
    g = Graph("fp16_layernorm_decomposed")
    x = g.inp("x", ["batch", "seq", 64])
    gain = np.ones(64, np.float32)
    gain[[5, 41]] = 700
    h = g.Add(x, g.Mul(g.linear(x, 64, 64), gain))
    d = g.Sub(h, g.ReduceMean(h, axes=[-1]))
    y = g.Div(d, g.Sqrt(g.Add(g.ReduceMean(g.Pow(d, 2.0), axes=[-1]), 1e-12)))
    y = g.Add(g.Mul(y, 1 + g.rand(64, scale=0.1)), g.rand(64, scale=0.1))
    g.out(g.linear(y, 64, 16), "y", ["batch", "seq", 16])
    return g.model(13), [{"x": g.rand(b, s, 64)} for b, s in [(1, 7), (3, 20), (2, 1)]]


@case
def fp16_attention_mask_fill():
    """Attention with a (1 - mask) * -1e12 padding bias: the constant is infinite in FP16
    and 0 * inf is NaN.
    """
    g = Graph("fp16_attention_mask_fill")
    x, mask = g.inp("x", ["batch", "seq", 32]), g.inp("mask", ["batch", "seq"], I64)
    bias = g.Mul(g.Sub(1.0, g.Cast(g.Unsqueeze(mask, [1, 2]), to=F32)), -1e12)
    q, k, v = (g.heads(g.linear(x, 32, 32), 4, 8) for _ in range(3))
    g.out(g.Add(x, g.attend(q, k, v, 4, 8, bias)), "y", ["batch", "seq", 32])

    def feed(seq, lengths):  # a length of 0 is a filler row in a fixed-size batch
        m = np.arange(seq) < np.array(lengths)[:, None]
        return {"x": g.rand(len(lengths), seq, 32), "mask": m.astype(np.int64)}

    return g.model(), [feed(9, [9]), feed(131, [131, 40]), feed(12, [5, 1, 0])]


@case
def detect_head_mixed_ranges():
    """Detector head joining pixel boxes (hundreds) and scores (0..1) in one tensor: one INT8 scale erases the
    scores.
    """
    g = Graph("detect_head_mixed_ranges")
    f = g.silu(g.conv(g.inp("features", ["batch", 8, 10, 10]), 8, 16))
    bins = g.Softmax(g.Transpose(g.Reshape(g.conv(f, 16, 32, 1), [0, 4, 8, 100]), perm=[0, 2, 1, 3]), axis=1)
    dist = g.Reshape(g.Conv(bins, np.arange(8, dtype=np.float32).reshape(1, 8, 1, 1)), [0, 4, 100])
    near, far = g.Split(dist, [2, 2], axis=1, outs=2)
    centres = g.const((np.indices((10, 10))[::-1].reshape(1, 2, 100) + 0.5).astype(np.float32))
    boxes = g.Mul(g.Concat(g.Sub(centres, near), g.Add(centres, far), axis=1), 64.0)
    scores = g.Sigmoid(g.Reshape(g.conv(f, 16, 3, 1), [0, 3, 100]))
    g.out(g.Concat(boxes, scores, axis=1), "predictions", ["batch", 7, 100])
    return g.model(), [{"features": g.rand(b, 8, 10, 10, scale=3)} for b in (1, 4)]


@case
def denormal_weights():
    """Convolutions whose weights have mostly decayed to FP32 subnormals, which a CPU is slow at."""
    g = Graph("denormal_weights")
    h = g.inp("x", [1, 32, 24, 24])
    for _ in range(2):
        w = g.rand(32, 32, 3, 3, scale=0.15)
        w = np.where(g.uniform(0, 1, *w.shape) < 0.8, w.astype(np.float64) * 1e-39, w).astype(np.float32)
        h = g.Relu(g.Conv(h, w, pads=[1] * 4))
    g.out(h, "y", [1, 32, 24, 24])
    return g.model(), [{"x": g.rand(1, 32, 24, 24)}]


# ---- types, names, files


@case
def uint8_image_in_and_out():
    """Camera-style uint8 NHWC input, normalised in the graph, and a uint8 picture coming out."""
    g = Graph("uint8_image_in_and_out")
    img = g.inp("image", ["batch", "height", "width", 3], U8)
    rgb = g.Gather(img, [2, 1, 0], axis=3)
    x = g.Div(g.Sub(g.Transpose(g.Cast(rgb, to=F32), perm=[0, 3, 1, 2]), 127.5), 127.5)
    g.out(g.Relu(g.conv(x, 3, 8, stride=2)), "features", ["batch", 8, "h2", "w2"])
    bright = g.Clip(g.Add(g.Mul(g.Cast(rgb, to=F32), 1.5), -20.25), 0.0, 255.0)  # exact in FP32
    g.out(g.Cast(bright, to=U8), "picture", ["batch", "height", "width", 3], U8)
    return g.model(), [{"image": g.ints(0, 256, *s, 3, dtype=np.uint8)} for s in [(1, 24, 32), (2, 17, 9)]]


@case
def int64_ids_and_sentinels():
    """Int64 ids beyond 2**53 bucketed into an embedding, and Slice bounds of INT64_MAX and INT64_MIN."""
    g = Graph("int64_ids_and_sentinels")
    ids = g.inp("ids", ["batch", "seq"], I64)
    e = g.Gather(g.rand(97, 8), g.Mod(ids, 97))
    backwards = g.Slice(e, [-1], [INT64_MIN], [1], [-1])
    g.out(g.Slice(g.Sub(e, backwards), [1], [INT64_MAX], [1]), "y", ["batch", "rest", 8])
    g.out(g.Add(ids, 2**40 + 1), "next_ids", ["batch", "seq"], I64)
    return g.model(), [
        {"ids": g.ints(lo, hi, b, s)} for lo, hi, b, s in [(0, 30000, 1, 6), (-(2**60), 2**60, 3, 10)]
    ]


@case
def names_with_colons():
    """Dynamic inputs and outputs named with colons, slashes, commas and spaces, as exporters leave them."""
    g = Graph("names_with_colons")
    a, b = g.inp("serving/frame:0", ["unk__11", 6]), g.inp("onnx::Add_7", ["unk__11", 4])
    c = g.inp("gain, left=1x2", [1])
    h = g.Mul(g.Add(g.linear(a, 6, 4), b), c)
    g.out(g.Softmax(h), "head/probs:0", ["unk__11", 4])
    g.out(g.Tanh(h), "417", ["unk__11", 4])
    return g.model(), [{a: g.rand(n, 6), b: g.rand(n, 4), c: g.uniform(1, 2, 1)} for n in (1, 5)]


@case
def external_weights():
    """Tied embedding and output weights, to be written by save_external() and loaded from
    another directory.
    """
    g = Graph("external_weights")
    table = g.const(g.rand(211, 32, scale=0.3))
    h = g.Gather(table, g.inp("tokens", ["batch", "seq"], I64))
    h = g.layernorm(g.Add(h, g.linear(g.Relu(g.linear(h, 32, 64)), 64, 32)), 32)
    g.out(g.MatMul(h, g.Transpose(table)), "logits", ["batch", "seq", 211])
    return g.model(), [{"tokens": g.ints(0, 211, *s)} for s in [(1, 4), (2, 11)]]


# ---- data-dependent and empty shapes


@case
def nonzero_mask_select():
    """Rows picked by a boolean mask (NonZero, GatherND), transformed and written back;
    one feed picks none.
    """
    g = Graph("nonzero_mask_select")
    x, keep = g.inp("x", ["batch", "points", 8]), g.inp("keep", ["batch", "points"], BOOL)
    where = g.Transpose(g.NonZero(keep))
    picked = g.Tanh(g.linear(g.GatherND(x, where), 8, 8))
    g.out(g.ScatterND(x, where, picked, reduction="none"), "updated", ["batch", "points", 8])
    g.out(picked, "picked", ["count", 8])
    return g.model(), [
        {"x": g.rand(b, n, 8), "keep": g.uniform(0, 1, b, n) < p}
        for b, n, p in [(2, 20, 0.4), (1, 7, -1), (3, 33, 2)]
    ]


@case
def nms_roialign_maybe_empty():
    """Two-stage detector tail: NonMaxSuppression feeds RoiAlign and a classifier; one frame has no
    detections.
    """
    g = Graph("nms_roialign_maybe_empty")
    feat = g.inp("features", [1, 4, 16, 16])
    boxes, scores = g.inp("boxes", [1, "anchors", 4]), g.inp("scores", [1, 2, "anchors"])
    chosen = g.NonMaxSuppression(boxes, scores, [INT64_MAX], [0.45], [0.5])
    rois = g.Gather(g.Squeeze(boxes, [0]), g.Gather(chosen, 2, axis=1))
    crops = g.RoiAlign(
        feat,
        rois,
        g.Gather(chosen, 0, axis=1),
        output_height=3,
        output_width=3,
        sampling_ratio=2,
        spatial_scale=0.25,
    )
    g.out(g.linear(g.Flatten(crops), 36, 5), "logits", ["count", 5])
    g.out(rois, "rois", ["count", 4])
    g.out(chosen, "chosen", ["count", 3], I64)

    def feed(n, top):
        corner = g.ints(0, 32, 1, n, 2, dtype=np.float32)
        s = (g.rng.permutation(2 * n).reshape(1, 2, n) + 0.5) / (2 * n) * top  # no ties
        return {
            "features": g.rand(1, 4, 16, 16),
            "scores": s.astype(np.float32),
            "boxes": np.concatenate([corner, corner + g.ints(12, 30, 1, n, 2, dtype=np.float32)], -1),
        }

    return g.model(), [feed(30, 1), feed(12, 0.4), feed(120, 1)]


@case
def kv_cache_empty_past():
    """Causal decoder step with grouped-query attention and a key/value cache that starts at length zero."""
    g = Graph("kv_cache_empty_past")
    x = g.inp("x", ["batch", "seq", 32])
    pk, pv = (g.inp(n, ["batch", 2, "past", 8]) for n in ("past_key", "past_value"))
    k, v = (g.Concat(p, g.heads(g.linear(x, 32, 16), 2, 8), axis=2) for p in (pk, pv))
    past, total = g.Gather(g.Shape(pk), 2), g.Gather(g.Shape(k), 2)
    visible = g.LessOrEqual(g.Range(0, total, 1), g.Unsqueeze(g.Range(past, total, 1), [1]))
    bias = g.Where(visible, 0.0, np.finfo(np.float32).min)
    k4, v4 = (g.Reshape(g.Expand(g.Unsqueeze(t, [2]), [1, 1, 2, 1, 1]), [0, 4, -1, 8]) for t in (k, v))
    g.out(g.attend(g.heads(g.linear(x, 32, 32), 4, 8), k4, v4, 4, 8, bias), "y", ["batch", "seq", 32])
    g.out(k, "key", ["batch", 2, "total", 8])
    g.out(v, "value", ["batch", 2, "total", 8])
    return g.model(), [
        {"x": g.rand(b, s, 32), pk: g.rand(b, 2, p, 8), pv: g.rand(b, 2, p, 8)}
        for b, s, p in [(1, 5, 0), (1, 1, 5), (2, 3, 17)]
    ]


# ---- control flow


@case
def if_squeeze_rank():
    """An exported squeeze(dim): an If whose branches differ in rank, though the extent tested is always 1."""
    g = Graph("if_squeeze_rank")
    depth = g.conv(g.Relu(g.conv(g.inp("x", ["batch", 3, "height", "width"]), 3, 8)), 8, 1, 1)
    yes, no = g.sub("then"), g.sub("else")
    yes.out(yes.Squeeze(depth, [1]), "squeezed", [None] * 3)
    no.out(no.Identity(depth), "unchanged", [None] * 4)
    y = g.If(g.Equal(g.dim(depth, 1), [1]), then_branch=yes.graph(), else_branch=no.graph())
    g.out(g.Sigmoid(y), "depth", ["batch", "height", "width"])
    return g.model(), [{"x": g.rand(b, 3, h, w)} for b, h, w in [(1, 8, 8), (2, 5, 11)]]


@case
def loop_growing_state():
    """Autoregressive Loop whose carried tensor grows by one step each iteration."""
    g = Graph("loop_growing_state")
    b = g.sub("body")
    b.inp("i", [], I64)
    go, history = b.inp("go", [], BOOL), b.inp("history", [None, None, 8])
    last = b.Slice(history, [-1], [INT64_MAX], [1])
    step = b.Tanh(b.linear(b.Add(last, b.ReduceMean(history, axes=[1])), 8, 8))
    b.out(b.Identity(go), "go_on", [], BOOL)
    b.out(b.Concat(history, step, axis=1), "longer", [None, None, 8])
    y = g.Loop(g.inp("steps", [], I64), True, g.inp("prompt", ["batch", "seq", 8]), body=b.graph())
    g.out(y, "y", ["batch", "total", 8])
    return g.model(), [
        {"steps": np.array(n, np.int64), "prompt": g.rand(bs, s, 8)}
        for n, bs, s in [(4, 3, 1), (0, 1, 2), (9, 2, 5)]
    ]


@case
def sequence_list_append():
    """A Python list as exported: SplitToSequence, SequenceEmpty, SequenceInsert in a Loop,
    ConcatFromSequence.
    """
    g = Graph("sequence_list_append")
    frames = g.SplitToSequence(g.inp("clip", ["frames", 2, 6]), axis=0, keepdims=0)
    b = g.sub("body")
    i, go = b.inp("i", [], I64), b.inp("go", [], BOOL)
    b.inputs.append(helper.make_tensor_sequence_value_info("items", F32, None))
    b.out(b.Identity(go), "go_on", [], BOOL)
    more = b.SequenceInsert("items", b.Tanh(b.linear(b.SequenceAt(frames, i), 6, 4)))
    b.outputs.append(helper.make_tensor_sequence_value_info(more, F32, None))
    items = g.Loop(g.SequenceLength(frames), True, g.SequenceEmpty(dtype=F32), body=b.graph())
    g.out(g.ConcatFromSequence(items, axis=1, new_axis=1), "y", [2, "frames", 4])
    return g.model(), [{"clip": g.rand(n, 2, 6)} for n in (3, 1, 7)]


# ---- operator modes and gaps


@case
def resize_coordinate_modes():
    """One picture resized by non-integer ratios under each common coordinate and rounding convention."""
    g = Graph("resize_coordinate_modes")
    x = g.inp("x", [1, 2, "height", "width"])
    sizes = g.Concat([1, 2], g.inp("size", [2], I64), axis=0)
    for mode, coords, rounding in [
        ("linear", "half_pixel", None),
        ("linear", "pytorch_half_pixel", None),
        ("linear", "align_corners", None),
        ("linear", "asymmetric", None),
        ("nearest", "asymmetric", "floor"),
        ("cubic", "half_pixel", None),
        ("nearest", "half_pixel", "round_prefer_ceil"),
    ]:
        y = g.Resize(
            x, "", "", sizes, mode=mode, coordinate_transformation_mode=coords, nearest_mode=rounding
        )
        g.out(y, f"{mode}_{coords}", [1, 2, "out_h", "out_w"])
    return g.model(), [
        {"x": g.rand(1, 2, h, w), "size": np.array(s, np.int64)}
        for h, w, s in [(5, 7, (13, 16)), (15, 11, (7, 5)), (7, 9, (1, 13))]
    ]


@case
def resize_antialias():
    """Preprocessing downscale with antialias=1, linear and cubic: ignoring the attribute gives plausible
    wrong pixels.
    """
    g = Graph("resize_antialias")
    x = g.inp("x", [1, 3, "height", "width"])
    for mode in ("linear", "cubic"):
        g.out(g.Resize(x, "", "", [1, 3, 8, 8], mode=mode, antialias=1), mode, [1, 3, 8, 8])
    return g.model(18), [{"x": g.uniform(0, 1, 1, 3, h, w)} for h, w in [(32, 32), (27, 45)]]


@case
def gridsample_5d():
    """Volumetric warp: GridSample on a rank-5 tensor, with some points outside the volume."""
    g = Graph("gridsample_5d")
    vol, grid = g.inp("volume", ["batch", 2, 4, 6, 5]), g.inp("grid", ["batch", "d", "h", "w", 3])
    for padding, corners in [("zeros", 0), ("border", 1)]:
        y = g.GridSample(vol, grid, mode="linear", padding_mode=padding, align_corners=corners)
        g.out(y, padding, ["batch", 2, "d", "h", "w"])
    return g.model(20), [
        {"volume": g.rand(s[0], 2, 4, 6, 5), "grid": g.uniform(-1.2, 1.2, *s, 3)}
        for s in [(1, 3, 4, 4), (2, 2, 5, 3)]
    ]


@case
def scatter_add_duplicates():
    """Graph message passing: ScatterElements with reduction=add, repeated targets and
    more edges than nodes.
    """
    g = Graph("scatter_add_duplicates")
    x = g.inp("nodes", ["n", 8])
    src, dst = g.inp("source", ["edges"], I64), g.inp("target", ["edges"], I64)
    msg = g.Tanh(g.linear(g.Gather(x, src), 8, 8))
    index = g.Expand(g.Unsqueeze(dst, [1]), g.Shape(msg))
    total = g.ScatterElements(g.ConstantOfShape(g.Shape(x)), index, msg, axis=0, reduction="add")
    g.out(g.Add(x, total), "y", ["n", 8])
    return g.model(), [
        {"nodes": g.rand(n, 8), src: g.ints(0, n, e), dst: g.ints(0, n, e)}
        for n, e in [(5, 40), (30, 7), (3, 300)]
    ]


@case
def stft_log_mel():
    """Audio front end inside the graph: STFT with a 400-sample window, power, filter bank and log."""
    g = Graph("stft_log_mel")
    window = np.hanning(401)[:-1].astype(np.float32)
    spec = g.STFT(g.Unsqueeze(g.inp("audio", ["batch", "samples"]), [2]), 160, window, 400, onesided=1)
    power = g.ReduceSum(g.Mul(spec, spec), [3], keepdims=0)
    bank = np.maximum(0, 1 - np.abs(np.arange(201)[:, None] - np.linspace(12, 188, 16)) / 12).astype(
        np.float32
    )
    g.out(g.Log(g.Max(g.MatMul(power, bank), 1e-10)), "features", ["batch", "frames", 16])
    return g.model(), [{"audio": g.rand(b, n, scale=0.1)} for b, n in [(1, 1200), (2, 777)]]


# ---- silent miscompiles and changing shapes


@case
def deformable_attention():
    """Two-level deformable attention on opset-20 GridSample (mode "linear"); the last feed has identical
    rows.
    """
    g = Graph("deformable_attention")
    query, ref = g.inp("query", ["batch", 10, 16]), g.inp("reference", ["batch", 10, 2])
    value = g.linear(g.inp("memory", ["batch", 60, 16]), 16, 16)  # a 6x8 map and a 3x4 map, flattened
    value = g.Reshape(g.Transpose(value, perm=[0, 2, 1]), [-1, 8, 60])  # 2 heads folded into the batch
    at = g.Add(g.Unsqueeze(ref, [2, 3]), g.Mul(g.Reshape(g.linear(query, 16, 24), [0, 0, 2, 6, 2]), 0.15))
    at = g.Reshape(g.Transpose(g.Sub(g.Mul(at, 2.0), 1.0), perm=[0, 2, 1, 3, 4]), [-1, 10, 6, 2])
    levels = zip(
        g.Split(value, [48, 12], axis=2, outs=2),
        g.Split(at, [3, 3], axis=2, outs=2),
        [(6, 8), (3, 4)],
        strict=True,
    )
    taps = g.Concat(
        *[g.GridSample(g.Reshape(v, [0, 8, h, w]), p, mode="linear") for v, p, (h, w) in levels], axis=3
    )
    weight = g.Reshape(g.Softmax(g.heads(g.linear(query, 16, 12), 2, 6), axis=-1), [-1, 1, 10, 6])
    y = g.Reshape(g.ReduceSum(g.Mul(taps, weight), [3], keepdims=0), [-1, 16, 10])
    g.out(g.linear(g.Transpose(y, perm=[0, 2, 1]), 16, 16), "y", ["batch", 10, 16])
    feeds = [
        {"query": g.rand(b, 10, 16), "reference": g.uniform(0, 1, b, 10, 2), "memory": g.rand(b, 60, 16)}
        for b in (1, 2)
    ]
    return g.model(20), [*feeds, {k: np.repeat(v, 4, axis=0) for k, v in feeds[0].items()}]


@case
def intermediate_outputs():
    """Tensors inside fusable chains (Conv+Add+Relu, MatMul+Softmax) that are graph outputs too, one of them
    boolean.
    """
    g = Graph("intermediate_outputs")
    x = g.inp("x", [2, 8, 6, 6])
    conv = g.conv(x, 8, 8)
    norm = g.layernorm(g.Transpose(g.Reshape(g.Relu(g.Add(conv, x)), [2, 8, 36]), perm=[0, 2, 1]), 8)
    scores = g.MatMul(norm, g.Transpose(norm, perm=[0, 2, 1]))
    probs = g.Softmax(g.Mul(scores, 8**-0.5), axis=-1)
    g.out(g.MatMul(probs, norm), "y", [2, 36, 8])
    g.out(g.Greater(x, 0.0), "positive", [2, 8, 6, 6], BOOL)
    for value, name, shape in [
        (conv, "conv", [2, 8, 6, 6]),
        (norm, "norm", [2, 36, 8]),
        (scores, "scores", [2, 36, 36]),
        (probs, "probs", [2, 36, 36]),
    ]:
        g.out(value, name, shape)
    return g.model(), [{"x": g.rand(2, 8, 6, 6)}]


@case
def crnn_dynamic_batch_width():
    """Text-line reader: Conv stack and bidirectional LSTM with ragged lengths, batch and
    width both dynamic.
    """
    g = Graph("crnn_dynamic_batch_width")
    h = g.inp("line", ["batch", 1, 8, "width"])
    for cin, cout in [(1, 4), (4, 8)]:
        h = g.MaxPool(g.Relu(g.conv(h, cin, cout)), kernel_shape=[2, 2], strides=[2, 2])
    seq = g.Transpose(g.Reshape(h, [0, 16, -1]), perm=[2, 0, 1])
    zero = g.ConstantOfShape(g.Concat([2], g.dim(seq, 1), [12], axis=0))
    y = g.LSTM(
        seq,
        g.rand(2, 48, 16, scale=0.25),
        g.rand(2, 48, 12, scale=0.25),
        g.rand(2, 96, scale=0.1),
        g.inp("lengths", ["batch"], I32),
        zero,
        zero,
        hidden_size=12,
        direction="bidirectional",
    )
    y = g.linear(g.Reshape(g.Transpose(y, perm=[2, 0, 1, 3]), [0, 0, 24]), 24, 11)
    g.out(g.LogSoftmax(y, axis=-1), "scores", ["batch", "steps", 11])
    return g.model(), [
        {"line": g.rand(len(n), 1, 8, w), "lengths": np.array(n, np.int32)}
        for w, n in [(16, [4]), (322, [80, 31]), (40, [3, 10, 7])]
    ]


# ---- quantised graphs
# Integer weights stay within 7 bits, so the answer does not depend on whether a CPU's 8-bit
# multiply-add saturates.


@case
def qdq_residual_concat():
    """Symmetric INT8 Q/DQ block with SiLU, an unquantised residual and a Concat of unlike scales; time it
    against FP16.
    """
    g = Graph("qdq_residual_concat")
    zero = np.int8(0)

    def qconv(x, scale, cin, cout, k):
        w = g.rand(cout, cin, k, k, scale=(cin * k * k) ** -0.5)
        s, z = g.const(np.abs(w).max(axis=(1, 2, 3)) / np.float32(63)), g.const(np.zeros(cout, np.int8))
        w = g.DequantizeLinear(g.QuantizeLinear(w, s, z, axis=0), s, z, axis=0)
        return g.Conv(g.qdq(x, scale, zero), w, g.rand(cout, scale=0.1), pads=[k // 2] * 4)

    a = g.silu(qconv(g.inp("x", ["batch", 16, 12, 12]), 0.031, 16, 32, 3))
    b = g.Add(a, g.silu(qconv(a, 0.027, 32, 32, 3)))
    both = g.Concat(g.qdq(a, 0.027, zero), g.qdq(b, 0.043, zero), axis=1)
    g.out(qconv(both, 0.047, 64, 16, 1), "y", ["batch", 16, 12, 12])
    return g.model(), [{"x": g.rand(b, 16, 12, 12)} for b in (1, 3)]


@case
def dynamic_quant_matmul():
    """Dynamically quantised text model: uint8 embedding table, DynamicQuantizeLinear and MatMulInteger."""
    g = Graph("dynamic_quant_matmul")
    rows = g.Gather(g.ints(0, 256, 50, 32, dtype=np.uint8), g.inp("tokens", ["batch", "seq"], I64))
    h = g.layernorm(g.DequantizeLinear(rows, 0.013, np.uint8(121)), 32)
    q, scale, zero = g.DynamicQuantizeLinear(h, outs=3)
    acc = g.MatMulInteger(q, g.ints(-63, 64, 32, 12, dtype=np.int8), zero, np.int8(0))
    g.out(
        g.Add(g.Mul(g.Cast(acc, to=F32), g.Mul(scale, 0.005)), g.rand(12, scale=0.1)),
        "y",
        ["batch", "seq", 12],
    )
    return g.model(), [{"tokens": g.ints(0, 50, *s)} for s in [(1, 5), (3, 9)]]

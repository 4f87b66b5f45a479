"""Indices, lengths and sizes from a user's data, at their extremes. docs/reference/onnx.md has the rule.

The values include those that land inside a tensor once they are cut to 32 bits or multiplied by a stride, so
a stray access shows as a wrong result.
"""

import itertools

import numpy as np
import pytest
from judge import assert_close, peer_session
from onnx_graph import BOOL, I64, INT64_MAX, INT64_MIN, Fixed, Graph, single_node

import ingot

ROWS = 5
MICROSOFT = {"domain": "com.microsoft"}
BOTH_WIDTHS = pytest.mark.parametrize("dtype", [np.int32, np.int64])
WILD_FLOATS = np.float32([1e9, -1e9, 2**31, -(2**31), 2**32, 3e38, -3e38, np.inf, -np.inf, np.nan])


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def wild(dtype=np.int64, size=ROWS):
    """Three valid indices of an axis, and then those that are not."""
    values = [1, -1, -size, size, -size - 1, 2**29 + 1, 2**30 + 1, 2**31 - 1, -(2**31), -(2**31) + 1]
    if dtype == np.int64:
        values += [2**31, 2**32, 2**32 + 1, -(2**32) + 1, 2**61 + 1, INT64_MAX, INT64_MIN, INT64_MIN + 1]
    return np.array(values, dtype)


def is_valid(indices, size=ROWS):
    return (indices >= -size) & (indices < size)


def rows_or_zeros(table, indices):
    return np.stack([table[i] if is_valid(i, len(table)) else 0 * table[0] for i in indices])


def runner(device, op, inputs, **attributes):
    """A function that runs the node, with some of its inputs replaced by position."""
    model, feed = single_node(op, inputs, **attributes)
    context = ingot.build(model, device=device, effort=0).create_context()
    return lambda **others: list(context.run(feed | others).values())


def run(device, op, inputs, **attributes):
    return runner(device, op, inputs, **attributes)()[0]


def expect_refused(call, name, usual, values=None, message="index {} is outside"):
    """Each value in turn, in the last place of an input, is named in an error; and the context goes on."""
    expected = call(**{name: usual})
    for value in wild(usual.dtype)[3:] if values is None else values:
        given = usual.copy()
        given.flat[-1] = value
        with pytest.raises(ingot.Error, match="at node '.*': .*" + message.format(value)) as failure:
            call(**{name: given})
        assert failure.value.code == "bad_argument"
    assert_close(call(**{name: usual})[0], expected[0], 0)
    return expected[0]


# ---- An index is checked


@BOTH_WIDTHS
@pytest.mark.parametrize("dynamic", [False, True])
def test_gathers(device, dtype, dynamic):
    table, indices = normal(ROWS, 8), wild(dtype)[:3]
    cases = [
        ("Gather", table, indices, {}, table[indices]),
        ("Gather", table.T.copy(), indices, {"axis": 1}, table[indices].T),
        ("GatherElements", table, indices[:, None].repeat(8, 1), {}, table[indices]),
        ("GatherND", table, indices[:, None], {}, table[indices]),
    ]
    for op, x, given, attributes, result in cases:
        call = runner(device, op, [x, given], dynamic=dynamic, **attributes)
        assert_close(expect_refused(call, "x1", given), result, 0, op)


def test_one_coordinate_does_not_spill_into_another(device):
    x, pairs = normal(ROWS, ROWS), np.int64([[0, 1], [0, 2]])
    expect_refused(runner(device, "GatherND", [x, pairs]), "x1", pairs)
    expect_refused(runner(device, "ScatterND", [x, pairs, normal(2)], reduction="add"), "x1", pairs)


def test_a_gather_from_an_empty_table(device):
    with pytest.raises(ingot.Error, match="index 0 is outside an axis of 0 elements"):
        run(device, "Gather", [normal(0, 8), np.int64([0, 0])])


def test_constant_indices_are_checked_while_building(device):
    model, _ = single_node("Gather", [normal(ROWS, 8), Fixed(np.arange(1000) % (ROWS + 1))], dynamic=False)
    with pytest.raises(ingot.Error, match=f"index {ROWS} is outside an axis of {ROWS} elements"):
        ingot.build(model, device=device)


def test_more_positions_than_the_table_has(device):
    g = Graph("positions")
    x = g.inp("x", ["length", 4])
    positions = g.Range(np.int64(0), g.Squeeze(g.Shape(x, end=1)), np.int64(1))
    g.outs(g.Add(x, g.Gather(normal(ROWS, 4), positions)))
    engine = ingot.build(g.model(), device=device, effort=0)
    assert len(engine(normal(ROWS, 4))) == 1
    with pytest.raises(ingot.Error, match=f"index {ROWS} is outside"):
        engine(normal(ROWS + 1, 4))


def test_a_loop_ends_at_the_first_index_out_of_range(device):
    g = Graph("endless")
    b = g.sub("body")
    step = b.inp("i", [], I64)
    b.outs(
        b.Identity(b.inp("go", [], BOOL)), b.Gather(normal(ROWS, 4), b.Add(step, g.inp("first", [2], I64)))
    )
    g.outs(g.Loop(np.int64(2**40), "", body=b.graph()))
    with pytest.raises(ingot.Error, match="is outside"):
        ingot.build(g.model(), device=device, effort=0)(np.int64([0, 1]))


@pytest.mark.parametrize("precision", ["fp32", "tf32", "fp16", "bf16", "int8", "fp8", "quantised file"])
def test_embeddings(device, precision):
    g = Graph("embeddings")
    table, weights = g.rand(300, 256), g.rand(256, 256, scale=1 / 16)
    stored = table
    options = {"precision": precision}
    if precision == "quantised file":
        codes = g.ints(0, 256, 300, 256, dtype=np.uint8)
        table = (codes - np.float32(100)) * np.float32(0.02)
        stored, options = g.DequantizeLinear(codes, np.float32(0.02), np.uint8(100)), {}
    elif precision in ("int8", "fp8"):
        options["calibration"] = [{"ids": np.arange(300)}]
    g.outs(g.MatMul(g.Gather(stored, g.inp("ids", ["tokens"], I64)), weights))
    ids = wild(size=300)
    engine = ingot.build(g.model(), device=device, effort=0, **options)
    y = expect_refused(lambda ids: list(engine(ids).values()), "ids", ids[:3], ids[3:])
    assert_close(y, table[ids[:3]] @ weights, 0.1)


def test_embed_layer_normalization(device):
    words, places, ones = normal(ROWS, 8), normal(ROWS, 8) * 2, np.ones(8, np.float32)
    ids = np.int32([[0, 1]])
    inputs = [ids, None, Fixed(words), Fixed(places), None, Fixed(ones), Fixed(ones), None, ids]
    call = runner(device, "EmbedLayerNormalization", inputs, outs=2, **MICROSOFT)
    for name in ("x0", "x8"):
        expect_refused(call, name, ids, [-1, ROWS])


@pytest.mark.parametrize("domain", ["", "com.microsoft"])
def test_rotary_positions(device, domain):
    ids = np.int64([[0, 1]])
    x, cos, sin = normal(1, 2, ids.size, 8), normal(ROWS, 4), normal(ROWS, 4)
    inputs = [x, ids, cos, sin] if domain else [x, cos, sin, ids]
    call = runner(device, "RotaryEmbedding", inputs, opset=23, dynamic=False, domain=domain)
    expect_refused(call, "x1" if domain else "x3", ids)


def test_loss_labels(device):
    labels = np.int64([-100, 1])
    for op in ("NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"):
        call = runner(
            device, op, [normal(2, ROWS), labels, normal(ROWS)], reduction="none", ignore_index=-100
        )
        assert expect_refused(call, "x1", labels)[0] == 0


@BOTH_WIDTHS
@pytest.mark.parametrize("reduction", ["none", "add", "max"])
def test_scatters(device, dtype, reduction):
    x, indices = normal(ROWS, 8), wild(dtype)[:3]
    updates, expected = normal(len(indices), 8), x.copy()
    combine = {"none": lambda old, new: new, "add": np.add, "max": np.maximum}[reduction]
    expected[indices] = combine(x[indices], updates)
    for op, given in ("ScatterElements", indices[:, None].repeat(8, 1)), ("ScatterND", indices[:, None]):
        call = runner(device, op, [x, given, updates], reduction=reduction)
        assert_close(expect_refused(call, "x1", given), expected, 0, op)


def test_max_unpool(device):
    indices = np.int64([[[1, 2]]])
    call = runner(device, "MaxUnpool", [normal(1, 1, 2), indices], kernel_shape=[2], strides=[2])
    expect_refused(call, "x1", indices, [-1, 4, 2**32 + 1])


def test_tensor_scatter(device):
    starts = np.int64([0, ROWS - 2])
    call = runner(device, "TensorScatter", [normal(2, ROWS, 4), normal(2, 2, 4), starts], opset=24)
    expect_refused(call, "x2", starts, [-1, ROWS - 1, 2**32 + 1], "position {} does not fit")


# ---- What ONNX defines


def test_one_hot(device):
    inputs = [Fixed(np.int64(ROWS)), Fixed(np.float32([0, 1]))]
    expected = rows_or_zeros(np.eye(ROWS, dtype=np.float32), wild())
    assert_close(run(device, "OneHot", [wild(), *inputs]), expected, 0)
    assert not run(device, "OneHot", [WILD_FLOATS[:-1], *inputs]).any()


def test_compress_ignores_conditions_beyond_the_axis(device):
    x = normal(ROWS, 2)
    assert_close(run(device, "Compress", [x, np.ones(1000, bool)], axis=0), x, 0)


# ---- Lengths


def test_reverse_sequence(device):
    lengths = np.int64([0, ROWS])
    call = runner(device, "ReverseSequence", [normal(ROWS, 2), lengths])
    expect_refused(call, "x1", lengths, [-1, ROWS + 1, 2**32 + 1], "length {}")


@pytest.mark.parametrize(
    ("op", "gates", "attributes"),
    [("RNN", 1, {}), ("GRU", 3, {}), ("GRU", 3, {"linear_before_reset": 1}), ("LSTM", 4, {})],
)
@pytest.mark.parametrize("hidden", [8, 256])
def test_sequence_lengths(device, op, gates, attributes, hidden):
    lengths = np.int32([1, ROWS])
    weights = [Fixed(normal(2, gates * hidden, width) / width) for width in (4, hidden)]
    inputs = [normal(ROWS, len(lengths), 4), *weights, None, lengths]
    call = runner(device, op, inputs, outs=2, hidden_size=hidden, direction="bidirectional", **attributes)
    expect_refused(call, "x4", lengths, [-1, ROWS + 1, 2**31 - 1], "length {}")


def attention_nodes(lengths):
    """Each with the position of its input of lengths."""
    q, past = normal(len(lengths), ROWS, 32), normal(len(lengths), 2, ROWS, 16)
    heads, grouped = {"num_heads": 2, **MICROSOFT}, {"kv_num_heads": 2}
    plain = {"q_num_heads": 2, "opset": 24} | grouped
    short, total = lengths.astype(np.int32), np.array(2 * ROWS, np.int32)
    return [
        ("Attention", [q, q, q, None, None, None, lengths], plain, 6),
        ("Attention", [q, q, q, None, None, None, lengths], plain | {"is_causal": 1}, 6),
        ("MultiHeadAttention", [q, q, q, None, short], heads, 4),
        ("Attention", [q, Fixed(normal(32, 96) / 6), Fixed(normal(96)), short], heads, 3),
        ("GroupQueryAttention", [q, q, q, past, past, short, total], heads | grouped | {"outs": 3}, 5),
    ]


@pytest.mark.parametrize("number", [0, 1, 4])
def test_the_length_of_a_cache_is_checked(device, number):
    op, inputs, attributes, position = attention_nodes(np.array([ROWS, ROWS]))[number]
    call = runner(device, op, inputs, dynamic=False, **attributes)
    expect_refused(call, f"x{position}", inputs[position], [-1, 2 * ROWS, 2**31 - 1], " {}")


@pytest.mark.parametrize("number", [2, 3])
def test_a_length_in_attention_affects_its_own_row_alone(device, number):
    lengths = np.array([ROWS, *wild()])
    op, inputs, attributes, position = attention_nodes(lengths)[number]
    call = runner(device, op, inputs, dynamic=False, **attributes)
    y, whole = call()[0], call(**{f"x{position}": np.full_like(inputs[position], ROWS)})[0]
    assert_close(y[0], whole[0], 0)
    assert np.isfinite(y).all()
    is_beyond = inputs[position] >= ROWS
    assert_close(y[is_beyond], whole[is_beyond], 0)


# ---- Positions in floats


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
def test_grid_sample(device, mode, padding):
    grid = np.float32(list(itertools.product([0, *WILD_FLOATS], repeat=2)))[None, None]
    y = run(
        device, "GridSample", [np.full((1, 1, 6, 6), 7, np.float32), grid], mode=mode, padding_mode=padding
    )
    y, is_moderate = y.ravel(), (np.abs(grid) < 1e10).all(-1).ravel()
    assert y[0] == pytest.approx(7)
    assert y[is_moderate][1:] == pytest.approx(0 if padding == "zeros" else 7, 1e-5)
    assert np.isin(np.nan_to_num(y).round(3), [0, 7]).all()


def test_deform_conv(device):
    offsets = np.tile(WILD_FLOATS, (1, 2, 1, 1))
    y = run(device, "DeformConv", [normal(1, 3, 1, offsets.shape[3]), Fixed(normal(4, 3, 1, 1)), offsets])
    assert not y[..., :7].any() and not np.nan_to_num(y).any()


@pytest.mark.parametrize("ratio", [0, 2])
def test_roi_align(device, ratio):
    x, images = normal(ROWS, 2, 6, 6), np.int64([1])
    boxes = np.tile(np.float32([1, 1, 4, 4]), (len(images), 1))
    call = runner(
        device, "RoiAlign", [x, boxes, images], sampling_ratio=ratio, output_height=2, output_width=2
    )
    assert expect_refused(call, "x2", images).all()

    for corner in WILD_FLOATS:
        one = {"x1": np.float32([[1, 1, corner, corner]]), "x2": np.int64([0])}
        if ratio == 0 and corner > 0:
            with pytest.raises(ingot.Error, match="far larger than"):
                call(**one)
        else:
            assert not np.nan_to_num(call(**one)[0]).any()


def test_max_roi_pool(device):
    x = np.full((2, 1, 6, 6), 7, np.float32)
    regions = [[0, 1, 1, 4, 4]]
    for value in WILD_FLOATS:
        regions += [[0, value, value, value, value], [0, 1, 1, value, value]]
    y = run(device, "MaxRoiPool", [x, np.float32(regions)], pooled_shape=[2, 2])
    assert (y[0] == 7).all() and np.isin(y, [0, 7]).all()
    with pytest.raises(ingot.Error, match="index 2 is outside"):
        run(device, "MaxRoiPool", [x, np.float32([[2, 1, 1, 4, 4]])], pooled_shape=[2, 2])


def test_suppression_of_wild_boxes(device):
    boxes = np.float32(list(itertools.product(WILD_FLOATS, repeat=2))).repeat(2, 1)[None]
    scores = np.resize(WILD_FLOATS, (1, 1, boxes.shape[1]))
    call = runner(device, "NonMaxSuppression", [boxes, scores, np.int64([1]), np.float32([0.5])])
    for most in wild():
        (kept,) = call(x2=np.int64([most]))
        assert min(max(most, 0), 1) <= len(kept) == len(set(kept[:, 2]) & set(range(100))) <= max(most, 0)
    count, _, _, classes = runner(device, "EfficientNMS_TRT", [boxes, scores.reshape(1, -1, 1)], outs=4)()
    assert 0 < count.item() <= 100 and not classes.any()


# ---- Bounds are clamped, and sizes refused


def test_slice(device):
    x = normal(ROWS, 2)
    call = runner(device, "Slice", [x, np.int64([0]), np.int64([1]), Fixed(np.int64([0])), np.int64([1])])
    bounds = [0, 2, -2, 2**31, 2**32 + 1, -(2**32) + 1, INT64_MAX, INT64_MIN]
    for start, end, step in itertools.product(bounds, bounds, [1, -1, 2**32 + 1, INT64_MAX, INT64_MIN]):
        first = max(start, -ROWS) if step < 0 else start  # ONNX clamps it to the first element.
        (y,) = call(x1=np.int64([start]), x2=np.int64([end]), x4=np.int64([step]))
        assert_close(y, x[first:end:step], 0, f"{start}:{end}:{step}")


def test_trilu(device):
    x = normal(ROWS, ROWS)
    call = runner(device, "Trilu", [x, np.array(0)])
    for k in wild():
        assert_close(call(x1=np.array(k))[0], np.triu(x, k.clip(-ROWS, ROWS)), 0)


X, IMAGE = normal(4, 4), normal(1, 1, 4, 4)
VAST = [2**44, 2**61, 2**62 + 1, INT64_MAX]
NEGATIVE = [-7, -(2**32) + 1, INT64_MIN]
# The products of the first wrap to 0 or to 16, which is the size of X.
PAIRS = [(2**32, 2**32), (2**62 + 4, 4), (2**60 + 1, 16), *((size, 4) for size in VAST + NEGATIVE)]
SINGLES = [(size,) for size in VAST + NEGATIVE]
PICTURES = [(1, 1, *pair) for pair in PAIRS]
PADS = [(0, 0, a - 4, b - 4) for a, b in PAIRS[:-1]] + [
    (INT64_MAX, 0, INT64_MAX, 0),
    (INT64_MIN, 0, INT64_MIN, 0),
]
# The node, the position of its input of sizes, and values for which it must fail.
SIZES = {
    "AffineGrid": ([normal(1, 2, 3), np.int64([1, 1, 4, 4])], {}, 1, PICTURES),
    "BlackmanWindow": ([np.array(4)], {}, 0, SINGLES),
    "CenterCropPad": ([X, np.int64([2, 6])], {}, 1, PAIRS),
    "Col2Im": ([normal(1, 1, 16), np.int64([4, 4]), Fixed(np.int64([1, 1]))], {}, 1, PAIRS),
    "ConstantOfShape": ([np.int64([2, 2])], {}, 0, PAIRS),
    "Expand": ([normal(1, 1), np.int64([2, 2])], {}, 1, PAIRS),
    "MaxUnpool": (
        [IMAGE, np.arange(16).reshape(IMAGE.shape), np.int64([1, 1, 8, 8])],
        {"kernel_shape": [2, 2], "strides": [2, 2]},
        2,
        PICTURES,
    ),
    "OneHot": ([np.arange(16), np.array(16), Fixed(np.float32([0, 1]))], {}, 1, SINGLES),
    "Pad": ([X, np.int64([1, 1, 1, 1])], {}, 1, PADS),
    "Pad by reflection": ([X, np.int64([1, 1, 1, 1])], {"mode": "reflect"}, 1, PADS),
    "Range": ([np.array(-4), np.array(4), np.array(1)], {}, 1, SINGLES[:4]),
    "Range of floats": (list(np.float32([0, 4, 1])[:, None]), {}, 1, [(1e14,), (3e38,), (np.inf,)]),
    "Reshape": ([X, np.int64([2, 8])], {}, 1, PAIRS),
    "Resize": ([IMAGE, None, None, np.int64([1, 1, 8, 8])], {}, 3, PICTURES),
    "Resize by scales": (
        [IMAGE, None, np.float32([1, 1, 2, 2])],
        {},
        2,
        [(1, 1, scale, scale) for scale in (2**30, 3e38, np.inf, -1)],
    ),
    "Split": ([X, np.int64([1, 1, 2])], {"outs": 3}, 1, [(INT64_MAX, INT64_MAX, 6), (5, -1, 0), (9, 0, 0)]),
    "Tile": ([X, np.int64([1, 2])], {}, 1, [(2**30, 2**30), *PAIRS]),
    "TopK": ([X, np.int64([2])], {"outs": 2}, 1, [(5,), (2**32 + 1,), *SINGLES]),
}


@pytest.mark.parametrize("name", SIZES)
def test_an_impossible_size_is_refused_and_the_context_goes_on(device, name):
    inputs, attributes, position, refused = SIZES[name]
    op, usual = name.split()[0], inputs[position]
    call = runner(device, op, inputs, dynamic=False, **attributes)
    for values in refused:
        with pytest.raises(ingot.Error) as failure:
            call(**{f"x{position}": np.array(values, usual.dtype).reshape(usual.shape)})
            pytest.fail(f"{values} ran")
        assert failure.value.code in ("bad_shape", "out_of_memory"), values
    model, feed = single_node(op, inputs, dynamic=False, **attributes)
    assert_close(call()[0], peer_session(model).run(None, feed)[0], 1e-5)


def test_a_size_that_wraps_is_refused_where_no_buffer_has_it(device):
    g = Graph("wrapping")
    g.outs(g.ReduceSum(g.Reshape(g.inp("x", [16]), g.inp("shape", [2], I64)), keepdims=0))
    engine = ingot.build(g.model(), device=device, effort=0)
    with pytest.raises(ingot.Error, match="overflow 64 bits"):
        engine(normal(16), np.int64([2**62 + 4, 4]))


@pytest.mark.parametrize("op", ["Gather", "SequenceAt", "SequenceErase"])
def test_a_single_position(device, op):
    g = Graph("one position")
    x, position = g.inp("x", [ROWS, 2]), g.inp("position", [], I64)
    y = getattr(g, op)(x if op == "Gather" else g.SplitToSequence(x), position)
    g.outs(g.ConcatFromSequence(y, axis=0) if op == "SequenceErase" else y)
    engine = ingot.build(g.model(), device=device, effort=0)
    for index in wild()[3:]:
        with pytest.raises(ingot.Error, match=r"position|is outside"):
            engine(normal(ROWS, 2), np.array(index))

"""Each layer of INetworkDefinition against NumPy, with the shape that it reports while building."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import ingot.tensorrt as trt

RNG = np.random.default_rng(0)


def random(*shape):
    return RNG.standard_normal(shape).astype(np.float32)


X = random(2, 4, 5, 6)


def check(program, *pairs):
    """Each pair is a layer or a tensor, and its value."""
    tensors = [made.get_output(0) if isinstance(made, trt.ILayer) else made for made, _ in pairs]
    shapes = [tuple(tensor.shape) for tensor in tensors]
    results = program.build(*tensors).run()
    for index, (shape, result, (_, expected)) in enumerate(zip(shapes, results, pairs, strict=True)):
        assert all(size in (-1, actual) for size, actual in zip(shape, np.shape(expected), strict=True)), (
            index
        )
        assert result.shape == np.shape(expected), index
        np.testing.assert_allclose(result, expected, rtol=1e-4, atol=1e-4, err_msg=f"output {index}")


def configured(layer, **settings):
    for name, value in settings.items():
        assert hasattr(layer, name)
        setattr(layer, name, value)
    return layer


def windows(x, size, stride, pads, fill=0.0):
    padded = np.pad(x, [(0, 0), (0, 0), *pads], constant_values=fill)
    return sliding_window_view(padded, (size, size), (2, 3))[:, :, ::stride, ::stride]


def test_convolutions_and_pools(program):
    net, x = program.network, program.input(X)
    w, b, up = random(3, 4, 3, 3), random(3), random(4, 3, 2, 2)

    def conv(stride, pads):
        return np.einsum("nchwij,kcij->nkhw", windows(X, 3, stride, pads), w) + b[:, None, None]

    def add_conv(**settings):
        return configured(net.add_convolution_nd(x, 3, (3, 3), w, b), **settings)

    def add_pool(kind, **settings):
        return configured(net.add_pooling_nd(x, kind, (3, 3)), **settings)

    both, mode, kind = [(1, 1)] * 2, trt.PaddingMode, trt.PoolingType
    stacked = configured(net.add_shuffle(x), reshape_dims=(2, 1, 4, 5, 6)).get_output(0)
    matrix = random(7, 120)
    check(
        program,
        (add_conv(stride_nd=(2, 2), padding_nd=(1, 1)), conv(2, both)),
        (add_conv(pre_padding=(1, 0), post_padding=(0, 2)), conv(1, [(1, 0), (0, 2)])),
        (add_conv(stride_nd=(2, 2), padding_mode=mode.SAME_UPPER), conv(2, [(1, 1), (0, 1)])),
        (add_conv(stride_nd=(2, 2), padding_mode=mode.EXPLICIT_ROUND_UP), conv(2, [(0, 0), (0, 1)])),
        (net.add_convolution_nd(stacked, 3, (3, 3), w, b), conv(1, [(0, 0)] * 2)[:, None]),
        (
            configured(net.add_deconvolution_nd(x, 3, (2, 2), up), stride_nd=(2, 2)),
            np.einsum("nchw,ckij->nkhiwj", X, up).reshape(2, 3, 10, 12),
        ),
        (
            add_pool(kind.MAX, stride_nd=(2, 2), padding_nd=(1, 1)),
            windows(X, 3, 2, both, -np.inf).max((4, 5)),
        ),
        (add_pool(kind.AVERAGE, padding_nd=(1, 1)), np.nanmean(windows(X, 3, 1, both, np.nan), (4, 5))),
        (
            add_pool(kind.AVERAGE, padding_nd=(1, 1), average_count_excludes_padding=False),
            windows(X, 3, 1, both).mean((4, 5)),
        ),
        (net.add_padding_nd(x, (1, -1), (0, 2)), np.pad(X[..., 1:], [(0, 0), (0, 0), (1, 0), (0, 2)])),
        (net.add_fully_connected(x, 7, matrix), (X.reshape(2, -1) @ matrix.T)[..., None, None]),
        (net.add_lrn(x, 1, 0.5, 0.75, 2), X / (2 + 0.5 * X**2) ** 0.75),
    )


def test_arithmetic(program):
    net, x = program.network, program.input(X)
    y, ints = random(1, 4, 1, 6), np.array([-7, -1, 0, 7], np.int32)
    other, act, op = program.input(y), trt.ActivationType, trt.ElementWiseOperation
    scale, shift, powers = random(4), random(4), np.full(4, 2, np.float32)
    greater = net.add_elementwise(x, other, op.GREATER).get_output(0)
    top = net.add_topk(x, trt.TopKOperation.MIN, 2, 1 << 3)
    plain, turned = trt.MatrixOperation.NONE, trt.MatrixOperation.TRANSPOSE
    centred = X - X.mean(3, keepdims=True)
    groups = X.reshape(2, 2, -1)
    groups = (
        (groups - groups.mean(2, keepdims=True)) / np.sqrt(groups.var(2, keepdims=True) + 1e-5)
    ).reshape(X.shape)
    gains = program.constant(scale.reshape(1, 4, 1, 1), np.float32)
    check(
        program,
        (configured(net.add_activation(x, act.LEAKY_RELU), alpha=0.1), np.where(X > 0, X, 0.1 * X)),
        (configured(net.add_activation(x, act.CLIP), alpha=0, beta=1), X.clip(0, 1)),
        (configured(net.add_activation(x, act.SOFTPLUS), alpha=2, beta=3), 2 * np.log1p(np.exp(3 * X))),
        (net.add_activation(x, act.HARD_SIGMOID), (0.2 * X + 0.5).clip(0, 1)),
        (net.add_unary(x, trt.UnaryOperation.FLOOR), np.floor(X)),
        (net.add_elementwise(x, other, op.SUB), X - y),
        (net.add_elementwise(program.input(ints), program.constant([2]), op.FLOOR_DIV), ints // 2),
        (net.add_select(greater, x, other), np.maximum(X, y)),
        (net.add_parametric_relu(x, other), np.where(X > 0, X, X * y)),
        (
            net.add_scale(x, trt.ScaleMode.CHANNEL, shift, scale, powers),
            (X * scale[:, None, None] + shift[:, None, None]) ** 2,
        ),
        (net.add_scale(x, trt.ScaleMode.UNIFORM, scale=scale[:1]), X * scale[0]),
        (net.add_softmax(x), np.exp(X) / np.exp(X).sum(1, keepdims=True)),
        (net.add_reduce(x, trt.ReduceOperation.AVG, 0b1010, False), X.mean((1, 3))),
        (top, np.sort(X)[..., :2]),
        (top.get_output(1), np.argsort(X)[..., :2]),
        (net.add_matrix_multiply(x, plain, other, turned), X @ y.swapaxes(2, 3)),
        (
            net.add_matrix_multiply(x, plain, program.input(y[:, :, 0]), trt.MatrixOperation.VECTOR),
            (X * y).sum(3),
        ),
        (net.add_einsum([x, x], "nchw,nchw->c"), (X * X).sum((0, 2, 3))),
        (
            net.add_normalization(x, other, other, 1 << 3),
            centred / np.sqrt(X.var(3, keepdims=True) + 1e-5) * y + y,
        ),
        (
            configured(net.add_normalization(x, gains, gains, 0b1100), num_groups=2),
            (groups + 1) * scale[:, None, None],
        ),
        (net.add_cast(x, trt.int32), X.astype(np.int32)),
    )


def test_moving_elements(program):
    net, x = program.network, program.input(X, (-1, 4, 5, 6))
    row = np.arange(1, 5, dtype=np.float32)
    line, indices = program.input(row), np.array([[3, 0], [1, 1]], np.int32)
    halved = net.add_elementwise(
        net.add_shape(x).get_output(0), program.constant([1, 2, 1, 2]), trt.ElementWiseOperation.DIV
    )
    corner = net.add_slice(x, (0, 0, 0, 0), (1, 1, 1, 1), (1, 1, 1, 2))
    corner.set_input(2, halved.get_output(0))

    def sampled(mode):
        return configured(net.add_slice(line, (-2,), (8,), (1,)), mode=mode)

    step, zero = program.constant(0.25, np.float32), program.constant(0)
    codes = net.add_quantize(x, step).get_output(0)
    ramp = np.interp(np.linspace(0, 3, 7), np.arange(4), row)
    check(
        program,
        (net.add_concatenation([x, x]), np.concatenate([X, X], 1)),
        (
            configured(
                net.add_shuffle(x),
                first_transpose=(0, 2, 3, 1),
                reshape_dims=(0, -1, 4),
                second_transpose=(0, 2, 1),
            ),
            X.reshape(2, 4, 30),
        ),
        (net.add_slice(x, (0, 1, 4, 0), (1, 2, 3, 3), (1, 2, -2, 2)), X[:1, 1::2, ::-2, ::2]),
        (corner, X[:, :2, :, ::2]),
        (sampled(trt.SampleMode.WRAP), np.pad(row, 2, "wrap")),
        (sampled(trt.SampleMode.CLAMP), np.pad(row, 2, "edge")),
        (sampled(trt.SampleMode.FILL), np.pad(row, 2)),
        (sampled(trt.SampleMode.REFLECT), np.pad(row, 2, "reflect")),
        (configured(net.add_resize(x), scales=[1, 1, 2, 2]), X.repeat(2, 2).repeat(2, 3)),
        (
            configured(
                net.add_resize(line), shape=(7,), resize_mode=trt.ResizeMode.LINEAR, align_corners=True
            ),
            ramp,
        ),
        (net.add_gather(x, program.input(indices), 2), X[:, :, indices]),
        (
            configured(net.add_gather(x, program.input(indices), 2), num_elementwise_dims=1),
            np.stack([X[i][:, indices[i]] for i in range(2)]),
        ),
        (
            net.add_scatter(
                line, program.constant([2]), program.constant([9], np.float32), trt.ScatterMode.ELEMENT
            ),
            [1, 2, 9, 4],
        ),
        (configured(net.add_fill((3,), trt.FillOperation.LINSPACE), alpha=1, beta=2), [1, 3, 5]),
        (
            net.add_one_hot(program.constant([2, 0]), program.constant([0, 1]), program.constant(3), -1),
            np.eye(3)[[2, 0]],
        ),
        (net.add_unsqueeze(line, program.constant([0])), row[None]),
        (net.add_gather(net.add_shape(x).get_output(0), zero, 0), 2),
        (net.add_dequantize(codes, step), np.round(X * 4) / 4),
    )


def test_loops(program):
    net, op, rows = program.network, trt.ElementWiseOperation, random(5, 3)
    counted = net.add_loop()
    counted.add_trip_limit(program.input(np.array(5, np.int32)), trt.TripLimit.COUNT)
    total = counted.add_recurrence(program.constant(np.zeros(3), np.float32))
    row = counted.add_iterator(program.input(rows), reverse=True)
    added = net.add_elementwise(total.get_output(0), row.get_output(0), op.SUM).get_output(0)
    total.set_input(1, added)
    assert added.shape == (3,)
    sums = counted.add_loop_output(added, trt.LoopOutput.REVERSE, 1)
    sums.set_input(1, program.constant(6))

    doubling = net.add_loop()
    value = doubling.add_recurrence(program.input(np.array(3, np.float32)))
    value.set_input(1, net.add_elementwise(value.get_output(0), value.get_output(0), op.SUM).get_output(0))
    is_small = net.add_elementwise(value.get_output(0), program.constant(100, np.float32), op.LESS)
    doubling.add_trip_limit(is_small.get_output(0), trt.TripLimit.WHILE)
    check(
        program,
        (counted.add_loop_output(total.get_output(0), trt.LoopOutput.LAST_VALUE), rows.sum(0)),
        (sums, np.pad(rows[::-1].cumsum(0)[::-1].T, [(0, 0), (0, 1)])),
        (doubling.add_loop_output(value.get_output(0), trt.LoopOutput.LAST_VALUE), 192),
    )


@pytest.mark.parametrize("is_taken", [True, False])
def test_a_conditional(program, is_taken):
    net, row = program.network, random(5)
    conditional = net.add_if_conditional()
    conditional.set_condition(program.input(np.array(is_taken)))
    x = conditional.add_input(program.input(row)).get_output(0)
    sums = net.add_cumulative(x, program.constant(0), trt.CumulativeOperation.SUM, False, False)
    chosen = conditional.add_output(sums.get_output(0), net.add_concatenation([x, x]).get_output(0))
    check(program, (chosen, row.cumsum() if is_taken else np.tile(row, 2)))


def test_a_change_reaches_the_layers_after_it(program):
    pool = program.network.add_pooling_nd(program.input(X), trt.PoolingType.MAX, (1, 1))
    last = program.network.add_identity(pool.get_output(0)).get_output(0)
    assert last.shape == (2, 4, 5, 6)
    pool.stride_nd = (2, 3)
    assert last.shape == (2, 4, 3, 2)


@pytest.mark.parametrize(
    ("add", "words"),
    [
        (
            lambda net, x: net.add_convolution_nd(x, 3, (3, 3), random(100)),
            "100 kernel weights, but needs 108",
        ),
        (lambda net, x: net.add_slice(x, (0, 0, 0, 4), (1, 1, 1, 3), (1, 1, 1, 1)), "beyond axis 3"),
        (lambda net, x: configured(net.add_shuffle(x), reshape_dims=(7, 7)), "Reshape"),
        (lambda net, x: configured(net.add_softmax(x), axes=3), "one axis"),
    ],
)
def test_a_wrong_layer_is_named(program, add, words):
    layer = configured(add(program.network, program.input(X)), name="culprit")
    program.network.mark_output(program.network.add_identity(layer.get_output(0)).get_output(0))
    message = program.refusal()
    assert "'culprit'" in message and words in message


def softmax(scores):
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def test_attention(program):
    net, op, causal = program.network, trt.AttentionNormalizationOp.SOFTMAX, trt.CausalMaskKind
    arrays = random(2, 2, 3, 8), random(2, 2, 5, 8), random(2, 2, 5, 8)
    q, k, v = map(program.input, arrays)
    rows, columns, lengths = np.arange(3)[:, None], np.arange(5), np.int32([5, 4])
    bias, ends = random(1, 1, 3, 5), lengths.reshape(2, 1, 1, 1)

    def attend(visible=True, bias=0):
        return softmax(np.where(visible, arrays[0] @ arrays[1].swapaxes(2, 3) + bias, -np.inf)) @ arrays[2]

    check(
        program,
        (net.add_attention(q, k, v, op, False), attend()),
        (net.add_attention(q, k, v, op, True), attend(columns <= rows)),
        (
            configured(net.add_attention_v2(q, k, v, op, causal.LOWER_RIGHT), mask=program.input(bias)),
            attend(columns <= rows + 2, bias),
        ),
        (
            configured(
                net.add_attention_v2(q, k, v, op, causal.LOWER_RIGHT),
                key_value_lengths=program.input(lengths),
            ),
            attend(columns <= rows + ends - 3),
        ),
    )


@pytest.mark.parametrize("causal", ["NONE", "UPPER_LEFT", "LOWER_RIGHT"])
@pytest.mark.parametrize("packs", ["queries", "keys", "both"])
def test_attention_over_packed_sequences(program, causal, packs):
    q, k, v = random(3, 4, 3, 8), random(3, 2, 5, 8), random(3, 2, 5, 8)
    query_counts, key_counts = [3, 3, 3] if packs == "keys" else [2, 0, 3], [5, 3, 4]

    def packed(x, counts):
        return np.concatenate([row[:, :count].swapaxes(0, 1) for row, count in zip(x, counts, strict=True)])

    ahead = {"NONE": 5, "UPPER_LEFT": 0, "LOWER_RIGHT": np.subtract(key_counts, query_counts)}[causal]
    ends = np.minimum(np.arange(1, 4) + np.reshape(ahead, (-1, 1)), np.reshape(key_counts, (3, 1)))
    scores = np.where(np.arange(5) < ends[:, None, :, None], q @ k.repeat(2, 1).swapaxes(2, 3), -np.inf)
    expected = softmax(scores) @ v.repeat(2, 1)
    settings, form = {}, trt.AttentionIOForm.PACKED_NHD
    if packs != "keys":
        q, expected = packed(q, query_counts), packed(expected, query_counts)
        settings = {
            "query_form": form,
            "query_lengths": program.input(np.int32(np.cumsum([0, *query_counts]))),
        }
    if packs != "queries":
        # With a spare token at the end.
        k, v = (np.concatenate([packed(x, key_counts), random(1, 2, 8)]) for x in (k, v))
        settings["key_value_form"], key_counts = form, np.cumsum([0, *key_counts])
    layer = program.network.add_attention_v2(
        *map(program.input, (q, k, v)), trt.AttentionNormalizationOp.SOFTMAX, trt.CausalMaskKind[causal]
    )
    check(
        program,
        (configured(layer, key_value_lengths=program.input(np.int32(key_counts)), **settings), expected),
    )


def test_a_cache_takes_packed_tokens(program):
    update, updated = random(5, 4, 6), X.copy()
    # The second sequence overflows its row, and the last token is spare.
    updated[0, :, 1:3], updated[1, :, 4] = update[:2].swapaxes(0, 1), update[2]
    layer = program.network.add_kv_cache_update(
        program.input(X), program.input(update), program.input(np.int32([1, 4])), trt.KVCacheMode.LINEAR
    )
    layer.update_form, layer.update_lengths = (
        trt.AttentionIOForm.PACKED_NHD,
        program.input(np.int32([0, 2, 4])),
    )
    check(program, (layer, updated))


def test_layers_of_sequences(program):
    net, x = program.network, program.input(X)
    angles = random(2, 5, 3)
    cos, sin, low, high = np.cos(angles)[:, None], np.sin(angles)[:, None], X[..., :3], X[..., 3:]
    update, updated = random(2, 4, 2, 6), X.copy()
    updated[0, :, 1:3], updated[1, :, 4:] = update[0], update[1, :, :1]
    reversed_ = X.copy()
    reversed_[0, :3] = X[0, 2::-1]
    bounds = np.int32([[2], [6], [1], [3], [4]])
    check(
        program,
        (
            net.add_rotary_embedding(x, program.input(cos[:, 0]), program.input(sin[:, 0]), False, 0),
            np.concatenate([low * cos - high * sin, low * sin + high * cos], 3),
        ),
        (
            net.add_kv_cache_update(
                x, program.input(update), program.constant([1, 4]), trt.KVCacheMode.LINEAR
            ),
            updated,
        ),
        (net.add_reverse_sequence(x, program.constant([3, 1])), reversed_),
        (
            net.add_ragged_softmax(program.input(X[0, 0]), program.input(bounds)),
            softmax(np.where(np.arange(6) < bounds, X[0, 0], -np.inf)),
        ),
    )


@pytest.mark.parametrize(
    ("kind", "gates"),
    [("LSTM", "INPUT FORGET CELL OUTPUT"), ("GRU", "RESET UPDATE HIDDEN"), ("TANH", "INPUT")],
)
def test_a_recurrent_stack(program, kind, gates):
    torch = pytest.importorskip("torch")
    module = getattr(torch.nn, kind, torch.nn.RNN)(6, 3, 2, batch_first=True, bidirectional=True)
    layer = program.network.add_rnn_v2(program.input(X[0]), 2, 3, 5, trt.RNNOperation[kind])
    layer.direction = trt.RNNDirection.BIDIRECTION
    for index, weights in enumerate(module.all_weights):
        for position, values in enumerate(weights):
            give = layer.set_weights_for_gate if position < 2 else layer.set_bias_for_gate
            for gate, part in zip(
                gates.split(), np.split(values.detach().numpy(), len(gates.split())), strict=True
            ):
                give(index, trt.RNNGateType[gate], position % 2 == 0, part)
    with torch.no_grad():
        y, last = module(torch.from_numpy(X[0]))
    hidden = last[0] if kind == "LSTM" else last
    check(program, (layer, y.numpy()), (layer.get_output(1), hidden.numpy().swapaxes(0, 1)))


@pytest.mark.parametrize("is_per_class", [False, True])
def test_nms_sorts_by_image_and_then_by_score(program, is_per_class):
    boxes = np.float32([[[0, 0, 2, 2], [0, 0, 2, 2.1], [5, 5, 6, 6]]] * 2)
    scores = np.float32([[[0.5, 0.1], [0.6, 0.9], [0.7, 0.05]], [[0.3, 0.02], [0.01, 0.03], [0.04, 0.95]]])
    boxes = boxes[:, :, None].repeat(2, 2) if is_per_class else boxes
    layer = program.network.add_nms(program.input(boxes), program.input(scores), program.constant(5))
    layer.set_input(3, program.constant(0.5, np.float32))
    layer.topk_box_limit = 3
    chosen = [[0, 1, 1], [0, 0, 2], [0, 0, 1], [1, 1, 2], [1, 0, 0], [1, 0, 2]]
    check(program, (layer, chosen), (layer.get_output(1), 6))


def test_an_assertion_gives_its_message(program):
    net, x = program.network, program.input(X[0, 0, 0], (-1,))
    is_short = net.add_elementwise(
        net.add_shape(x).get_output(0), program.constant([7], np.int64), trt.ElementWiseOperation.LESS
    )
    net.add_assertion(is_short.get_output(0), "at most {six}")
    check(program, (net.add_identity(x), X[0, 0, 0]))
    with pytest.raises(AssertionError, match=r"at most \{six\}"):
        program.run(x0=random(7))


def test_weights_of_four_bits_in_blocks(program):
    net, values, scales = program.network, RNG.integers(-8, 8, (4, 8)), np.abs(random(4, 2))
    packed = (values.flat[::2] & 15 | (values.flat[1::2] & 15) << 4).astype(np.uint8)
    weights = net.add_constant((4, 8), trt.Weights(trt.int4, packed.ctypes.data, 32)).get_output(0)
    layer = net.add_dequantize(weights, program.input(scales), trt.float32)
    check(program, (layer, values * scales.repeat(4, 1)))


def test_dynamic_quantization_gives_scales_that_restore_the_values(program):
    net, x = program.network, random(4, 64)
    layer = net.add_dynamic_quantize(program.input(x), 1, 32, trt.fp8, trt.DataType.E8M0)
    (restored,) = program.build(
        net.add_dequantize(layer.get_output(0), layer.get_output(1), trt.float32)
    ).run()
    np.testing.assert_allclose(restored, x, rtol=2**-4, atol=1e-4)


def test_a_mixture_of_experts(program):
    x, chosen, scores = random(1, 3, 8), np.int32([[[0, 3], [2, 1], [3, 2]]]), random(1, 3, 2)
    gate, up, down = random(4, 8, 6), random(4, 8, 6), random(4, 6, 8)
    layer = program.network.add_moe(*map(program.input, (x, chosen, scores)))
    layer.set_gated_weights(*(program.constant(w, np.float32) for w in (gate, up, down)), trt.MoEActType.SILU)
    gates, ups = (np.einsum("bth,btkhi->btki", x, w[chosen]) for w in (gate, up))
    check(
        program,
        (layer, np.einsum("btki,btkih,btk->bth", gates / (1 + np.exp(-gates)) * ups, down[chosen], scores)),
    )

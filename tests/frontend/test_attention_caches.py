"""The caches and packings of ONNX Runtime's attention operators."""

import numpy as np
import onnx
import pytest
from judge import assert_close, assert_matches_peer, peer_session
from onnx_graph import I32, Fixed, Graph, single_node

import ingot

RNG = np.random.RandomState(0)
MICROSOFT = "com.microsoft"


def rand(*shape):
    return RNG.standard_normal(shape).astype(np.float32)


def i32(*values):
    return np.array(values, np.int32)


def both(device, op, *inputs, dynamic=True, **attributes):
    """Pairs of Ingot's and ONNX Runtime's results."""
    model, feed = single_node(op, inputs, dynamic=dynamic, domain=MICROSOFT, **attributes)
    ours = ingot.build(model, device=device, effort=0)(feed).values()
    return list(zip(ours, peer_session(model).run(None, feed), strict=True))


def grouped(device, cache, seen, count, *more, **attributes):
    fresh = rand(len(seen), count, 128), rand(len(seen), count, 64), rand(len(seen), count, 64)
    lengths = i32(*seen) + count - 1, np.array(max(seen) + count, np.int32)
    operands = *fresh, cache, cache[:, ::-1].copy(), *lengths, *more
    return both(device, "GroupQueryAttention", *operands, num_heads=4, kv_num_heads=2, outs=3, **attributes)


@pytest.mark.parametrize("bits", [8, 4])
@pytest.mark.parametrize(("kind", "shape"), [("PER_TENSOR", (1,)), ("PER_CHANNEL", (1, 2, 1, 32))])
def test_a_quantised_cache(device, bits, kind, shape):
    cache = RNG.randint(0, 256, (2, 2, 7, 4 * bits)).astype(np.int8 if bits == 8 else np.uint8)
    scales = [Fixed(RNG.uniform(1, 2, shape).astype(np.float32) * 3 / 2**bits) for _ in "kv"]
    y, *caches = grouped(
        device,
        cache,
        [7, 7],
        1,
        *[None] * 5,
        *scales,
        k_quant_type=kind,
        v_quant_type=kind,
        kv_cache_bit_width=bits,
    )
    assert_close(*y, 2e-2)
    for pair in caches:
        np.testing.assert_array_equal(*pair)


@pytest.mark.parametrize("capacity", [4, 7])
@pytest.mark.parametrize(("seen", "count"), [([0], 3), ([0], 12), ([20, 2, 7], 1), ([9], 5), ([6], 11)])
def test_a_sliding_cache(device, capacity, seen, count):
    bias = rand(1, 4, count, max(seen) + count)
    cache = rand(len(seen), 2, capacity, 32)
    y, *caches = grouped(
        device, cache, seen, count, None, None, None, bias, local_window_size=4, sliding_window_cache=1
    )
    assert_close(*y, 2e-5)
    for row, length in enumerate(np.add(seen, count)):
        dropped = capacity - 3
        held = length + max(length - capacity, 0) // -dropped * dropped
        for ours, theirs in caches:
            np.testing.assert_array_equal(ours[row, :, :held], theirs[row, :, :held])


def test_chunks_that_are_padded(device):
    pytest.importorskip("onnxruntime", "1.32")
    fresh = rand(2, 4, 128), rand(2, 4, 64), rand(2, 4, 64)
    operands = (
        *fresh,
        rand(2, 2, 9, 32),
        rand(2, 2, 9, 32),
        i32(6, 3),
        np.array(9, np.int32),
        *[None] * 9,
        i32(4, 2),
    )
    (ours, theirs), *_ = both(device, "GroupQueryAttention", *operands, num_heads=4, kv_num_heads=2, outs=3)
    assert_close(ours[0], theirs[0], 2e-5)
    assert_close(ours[1, :2], theirs[1, :2], 2e-5)


def test_queries_and_keys_are_normalised(device):
    q, k, v, weights = rand(1, 3, 32), rand(1, 3, 16), rand(1, 3, 16), (rand(16), rand(16))
    rest = v, None, None, i32(2), np.array(3, np.int32)
    heads = {"num_heads": 2, "kv_num_heads": 1, "outs": 3, "domain": MICROSOFT}

    def normalised(x, weight):
        rows = x.reshape(-1, 16)
        return (rows / np.sqrt(np.mean(rows**2, 1, keepdims=True) + np.float32(0.1)) * weight).reshape(
            x.shape
        )

    model, feed = single_node(
        "GroupQueryAttention", (q, k, *rest, *[None] * 7, *weights), qk_norm_epsilon=0.1, **heads
    )
    plain, plain_feed = single_node(
        "GroupQueryAttention", (*map(normalised, (q, k), weights), *rest), **heads
    )
    ours = next(iter(ingot.build(model, device=device, effort=0)(feed).values()))
    assert_close(ours, peer_session(plain).run(None, plain_feed)[0], 2e-5)


@pytest.mark.parametrize("op", ["MultiHeadAttention", "DecoderMaskedMultiHeadAttention"])
@pytest.mark.parametrize("has_beams", [False, True])
def test_a_cache_in_a_buffer(device, op, has_beams):
    fresh, past = [rand(4, 1, 8) for _ in "qkv"], [rand(4, 2, 6, 4) for _ in "kv"]
    origins = RNG.randint(0, 2, (2, 2, 6)).astype(np.int32) if has_beams else np.zeros((4, 1, 6), np.int32)
    between = [None] * (3 if op == "MultiHeadAttention" else 2)
    beams = [origins] if op == "MultiHeadAttention" else [i32(origins.shape[1]), origins]
    model, feed = single_node(
        op, (*fresh, *between, *past, i32(3), *beams), num_heads=2, outs=3, domain=MICROSOFT
    )
    y, keys, _ = ingot.build(model, device=device, effort=0)(feed).values()

    rows = np.arange(4)[:, None] // origins.shape[1] * origins.shape[1] + origins.reshape(4, 6)[:, :3]
    gathered = [cache[rows, :, np.arange(3)].transpose(0, 2, 1, 3).copy() for cache in past]
    plain, plain_feed = single_node(
        "MultiHeadAttention", (*fresh, None, None, None, *gathered), num_heads=2, outs=3, domain=MICROSOFT
    )
    assert_close(y, peer_session(plain).run(None, plain_feed)[0], 2e-5)
    past[0][:, :, 3] = fresh[1].reshape(4, 2, 4)
    np.testing.assert_array_equal(keys, past[0])


def test_cross_attention_gives_its_scores(device):
    g, feed = Graph("scores"), {"q": rand(2, 3, 8), "k": rand(2, 2, 5, 4), "v": rand(2, 2, 5, 4)}
    operands = [g.inp(name, x.shape) for name, x in feed.items()]
    g.out(g.MultiHeadAttention(*operands, num_heads=2, outs=4, domain=MICROSOFT)[3], "qk", [2, 2, 3, 5])
    g.nodes[0].output[1:3] = ["", ""]
    model = g.model()
    model.graph.value_info.append(onnx.helper.make_tensor_value_info(g.nodes[0].output[3], 1, None))
    assert_matches_peer(model, feed, device, 2e-5)


@pytest.mark.parametrize("op", ["Attention", "MultiHeadAttention"])
def test_packed_tokens_give_what_padded_ones_do(device, op):
    feed, weights, bias = {"x": rand(3, 4, 8), "counts": i32(1, 2, 4)}, rand(8, 24), rand(24)

    def model(is_packed):
        g = Graph("packing")
        x, counts = g.inp("x", ["batch", "n", 8]), g.inp("counts", ["batch"], I32)
        more = [counts]
        if is_packed:
            x, *more, longest = g.RemovePadding(x, counts, outs=4, domain=MICROSOFT)
        operands = [x, weights] if op == "Attention" else [x, x, x]
        y = getattr(g, "Packed" * is_packed + op)(*operands, bias, *more, num_heads=2, domain=MICROSOFT)
        g.outs(*([g.RestorePadding(y, more[0], domain=MICROSOFT), *more, longest] if is_packed else [y]))
        return g.model()

    y, offsets, ends, longest = ingot.build(model(True), device=device, effort=0)(feed).values()
    is_token = np.arange(4)[:, None] < feed["counts"][:, None, None]
    assert_close(y, peer_session(model(False)).run(None, feed)[0] * is_token, 2e-5)
    assert offsets.ravel().tolist() == [0, 4, 5, 8, 9, 10, 11, 1, 2, 3, 6, 7]
    assert (ends.tolist(), longest.tolist()) == ([0, 1, 3, 7], [4])

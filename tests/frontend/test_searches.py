"""ONNX Runtime's operators that generate text, round small decoders, against ONNX Runtime."""

import numpy as np
import pytest
from judge import assert_matches_peer
from networks import normal
from onnx import TensorProto
from onnx_graph import Graph, single_node

import ingot

I32 = TensorProto.INT32
VOCABULARY, HEADS, DEPTH, WIDTH = 12, 2, 4, 8
PAD, END = 0, 3
MICROSOFT = "com.microsoft"


def subgraph(name):
    """Its weights are the same in every graph that draws them in the same order."""
    return Graph(name, np.random.RandomState(1))


def heads_shape(length):
    return ["batch", HEADS, length, DEPTH]


def projected(g, x):
    return g.heads(g.linear(x, WIDTH, WIDTH), HEADS, DEPTH)


def mask_bias(g, mask):
    return g.Mul(g.Sub(1.0, g.Cast(g.Unsqueeze(mask, [1, 2]), to=1)), -1e4)


def add_logits(g, x, length):
    g.out(g.Mul(g.linear(g.Tanh(x), WIDTH, VOCABULARY), 2.0), "logits", ["batch", length, VOCABULARY])


def gpt(has_buffer=False):
    g = subgraph("gpt")
    ids, positions = (g.inp(name, ["batch", "new"], I32) for name in ("input_ids", "position_ids"))
    mask = g.inp("attention_mask", ["batch", "total"], I32)
    past = g.inp("past_0", [2, *heads_shape("past")])
    x = g.Add(g.Gather(g.rand(VOCABULARY, WIDTH), ids), g.Gather(g.rand(32, WIDTH), positions))
    weights = g.rand(WIDTH, 3 * WIDTH, scale=0.5), g.rand(3 * WIDTH, scale=0.1)
    more = ["", g.inp("past_sequence_length", [1], I32)] if has_buffer else []
    attributes = {"num_heads": HEADS, "past_present_share_buffer": int(bool(has_buffer)), "domain": MICROSOFT}
    if has_buffer == "decoding":
        more += [g.inp("beam_width", [1], I32), g.inp("cache_indirection", ["batch", "beams", "most"], I32)]
        y, present = g.DecoderMaskedSelfAttention(x, *weights, mask, past, *more, outs=2, **attributes)
    else:
        y, present = g.Attention(x, *weights, mask, past, *more, unidirectional=1, outs=2, **attributes)
    add_logits(g, g.Add(x, y), "new")
    g.out(present, "present_0", [2, *heads_shape("total")])
    return g.graph()


def decoder_step(g, ids, pasts, crosses, bias):
    x = g.Gather(g.rand(VOCABULARY, WIDTH), ids)
    q, *presents = (projected(g, x) for _ in range(3))
    if pasts:
        presents = [g.Concat(past, new, axis=2) for past, new in zip(pasts, presents, strict=True)]
    x = g.Add(x, g.attend(q, *presents, HEADS, DEPTH))
    add_logits(g, g.Add(x, g.attend(projected(g, x), *crosses, HEADS, DEPTH, bias)), 1)
    return presents


def add_presents(g, presents, kind, length):
    for present, part in zip(presents, ("key", "value"), strict=True):
        g.out(present, f"present_{part}_{kind}_0", heads_shape(length))


def encoder(is_whisper, takes_first_step=True):
    g, own = subgraph("encoder"), np.random.RandomState(2)
    if is_whisper:
        hidden, bias = g.Tanh(g.inp("encoder_input_ids", ["batch", "source", WIDTH])), None
    else:
        table = own.standard_normal((VOCABULARY, WIDTH)).astype(np.float32)
        hidden = g.Gather(table, g.inp("encoder_input_ids", ["batch", "source"], I32))
        bias = mask_bias(g, g.inp("encoder_attention_mask", ["batch", "source"], I32))
    crosses = [g.heads(g.Mul(hidden, factor), HEADS, DEPTH) for factor in (1.0, -2.0)]
    if takes_first_step:
        presents = decoder_step(g, g.inp("decoder_input_ids", ["batch", "first"], I32), [], crosses, bias)
        g.outputs[0].type.tensor_type.shape.dim[1].dim_param = "first"
        g.out(hidden, "encoder_hidden_states", ["batch", "source", WIDTH])
        add_presents(g, presents, "self", "first")
    add_presents(g, crosses, "cross", "source")
    return g.graph()


def decoder(is_whisper):
    g = subgraph("decoder")
    ids = g.inp("input_ids", ["batch", 1], I32)
    bias = None if is_whisper else mask_bias(g, g.inp("encoder_attention_mask", ["batch", "source"], I32))
    pasts, crosses = (
        [g.inp(f"past_{part}_{kind}_0", heads_shape(kind)) for part in ("key", "value")]
        for kind in ("self", "cross")
    )
    add_presents(g, decoder_step(g, ids, pasts, crosses, bias), "self", "total")
    return g.graph()


BEAM_INPUTS = [
    "max_length",
    "min_length",
    "num_beams",
    "num_return_sequences",
    "length_penalty",
    "repetition_penalty",
]
MASKS = ["vocab_mask", "prefix_vocab_mask", "attention_mask"]
INPUTS = {
    "GreedySearch": ["input_ids", "max_length", "min_length", "repetition_penalty", *MASKS],
    "Sampling": [
        "input_ids",
        "max_length",
        "min_length",
        "repetition_penalty",
        *MASKS,
        "presence_mask",
        "seed",
    ],
    "BeamSearch": ["input_ids", *BEAM_INPUTS, *MASKS],
    "WhisperBeamSearch": ["input_ids", *BEAM_INPUTS, *MASKS, "decoder_input_ids", "logits_processor"],
}


def feed_of(**values):
    arrays = {name: np.atleast_1d(value) for name, value in values.items()}
    return {name: a.astype(np.float32 if a.dtype.kind == "f" else np.int32) for name, a in arrays.items()}


def search(op, feed, **attributes):
    g = Graph("search")
    for name, array in feed.items():
        shape = [f"{name}_{axis}" for axis in range(array.ndim)] if array.size > 1 else array.shape
        g.inp(name, shape, I32 if array.dtype == np.int32 else 1)
    inputs = [name if name in feed else "" for name in INPUTS[op]]
    attributes = {"pad_token_id": PAD, "eos_token_id": END, "domain": MICROSOFT} | attributes
    results = g.operator(op)(*inputs, outs=2 if "Beam" in op else 1, **attributes)
    g.out(results[0] if "Beam" in op else results, "sequences", None, I32)
    if "Beam" in op:
        g.out(results[1], "scores", None)
    return g.model()


PROMPTS = [[PAD, 5, 7], [4, 1, 2], [9, 9, 8]]
ALLOWED = [1, 1, 0, 1, 1, 0, 1, 1, 1, 0, 1, 1]


def beams(**changes):
    usual = {"max_length": 14, "min_length": 1, "num_beams": 3, "num_return_sequences": 2}
    return feed_of(**usual | {"length_penalty": 1.0, "repetition_penalty": 1.0} | changes)


@pytest.mark.parametrize("ngram", [0, 2])
def test_greedy_search(device, ngram):
    feeds = [
        feed_of(
            input_ids=PROMPTS,
            max_length=most,
            min_length=most,
            repetition_penalty=penalty,
            vocab_mask=ALLOWED,
        )
        for most, penalty in ((12, 1.0), (9, 1.7), (4, 1.0))
    ]
    assert_matches_peer(
        search("GreedySearch", feeds[0], decoder=gpt(), no_repeat_ngram_size=ngram), feeds, device
    )


def test_a_row_that_has_ended_is_padded(device):
    feed = feed_of(input_ids=PROMPTS, max_length=12, min_length=1, repetition_penalty=2.0)
    never_ends = ingot.build(
        search("GreedySearch", feed, decoder=gpt(), eos_token_id=-1), device=device, effort=0
    )
    whole = never_ends(feed)["sequences"]
    end = int(whole[0, 5])
    expected = whole.copy()
    expected[:, 3:][np.cumsum(whole[:, 3:] == end, 1) > 0] = PAD
    engine = ingot.build(
        search("GreedySearch", feed, decoder=gpt(), eos_token_id=end), device=device, effort=0
    )
    assert engine(feed)["sequences"].tolist() == expected.tolist()
    with pytest.raises(ingot.Error, match="max_length is 3"):
        engine(feed | feed_of(max_length=3))


@pytest.mark.parametrize("stops_early", [0, 1])
@pytest.mark.parametrize("end", [END, 7])
def test_beam_search(device, stops_early, end):
    changes = [{}, {"length_penalty": 2.0, "num_beams": 4}, {"repetition_penalty": 1.5, "min_length": 8}]
    feeds = [beams(input_ids=[prompt], **change) for prompt in PROMPTS for change in changes]
    feeds += [beams(input_ids=PROMPTS, **change) for change in changes if stops_early]
    model = search(
        "BeamSearch", beams(input_ids=PROMPTS), decoder=gpt(), early_stopping=stops_early, eos_token_id=end
    )
    assert_matches_peer(model, feeds, device, 1e-4)


def test_masks_of_the_vocabulary_and_of_the_prompt(device):
    first = np.eye(3, VOCABULARY) + np.eye(3, VOCABULARY, 6) + np.eye(3, VOCABULARY, 8) > 0
    feed = beams(input_ids=PROMPTS, prefix_vocab_mask=first, attention_mask=[[0, 1, 1], [0, 0, 1], [1, 1, 1]])
    model = search(
        "BeamSearch", feed, decoder=gpt(), init_decoder=gpt(), early_stopping=1, no_repeat_ngram_size=3
    )
    assert_matches_peer(model, feed, device, 1e-4)


def test_a_mask_without_a_batch_is_refused():
    feed = beams(input_ids=PROMPTS, attention_mask=[1, 1, 1])
    with pytest.raises(ingot.Error, match="'attention_mask'"):
        ingot.build(search("BeamSearch", feed, decoder=gpt()), device="cpu")


@pytest.mark.parametrize("kind", [True, "decoding"])
def test_a_past_that_is_a_buffer_gives_the_same(device, kind):
    feed = beams(input_ids=PROMPTS)
    models = [{"decoder": gpt()}, {"decoder": gpt(kind), "init_decoder": gpt(True)}]
    plain, buffered = (
        ingot.build(search("BeamSearch", feed, **m), device=device, effort=0)(feed) for m in models
    )
    assert plain["sequences"].tolist() == buffered["sequences"].tolist()


@pytest.mark.parametrize("takes_first_step", [True, False])
def test_an_encoder_and_a_decoder(device, takes_first_step):
    feed = beams(input_ids=[[PAD, 5, 7, PAD], [4, 1, 2, 6]], min_length=4)
    graphs = {"encoder": encoder(False, takes_first_step), "decoder": decoder(False)}
    model = search("BeamSearch", feed, model_type=1, decoder_start_token_id=1, early_stopping=1, **graphs)
    assert_matches_peer(model, feed, device, 1e-4)


def test_whisper_with_and_without_timestamps(device):
    names = [
        "decoder_start",
        "translate",
        "transcribe",
        "start_of_lm",
        "no_timestamps",
        "beginning_timestamp",
    ]
    ids = {f"{name}_token_id": number for name, number in zip(names, [4, 5, 5, 6, 6, 7], strict=True)}
    feeds = [
        beams(
            input_ids=normal(2, 5, WIDTH, seed=seed),
            decoder_input_ids=[[4, 5]] * 2,
            logits_processor=on,
            max_length=9,
        )
        for seed in range(3)
        for on in (0, 1)
    ]
    model = search(
        "WhisperBeamSearch", feeds[0], encoder=encoder(True), decoder=decoder(True), early_stopping=1, **ids
    )
    assert_matches_peer(model, feeds, device, 1e-4)


def test_sampling_follows_the_chances_of_the_likeliest_tokens(device):
    rows, temperature, share = 4000, 2.0, 0.7
    feed = feed_of(input_ids=[[5, 7]] * rows, max_length=3, seed=1)
    model = search("Sampling", feed, decoder=gpt(), temperature=temperature, top_p=share, eos_token_id=-1)
    engine = ingot.build(model, device=device, effort=0)
    drawn = engine(feed)["sequences"][:, 2]
    assert (drawn == engine(feed)["sequences"][:, 2]).all()
    assert (drawn != engine(feed | feed_of(seed=2))["sequences"][:, 2]).mean() > 0.3

    alone = Graph("alone").model()
    alone.graph.CopyFrom(gpt())
    first = feed_of(input_ids=[[5, 7]], position_ids=[[0, 1]], attention_mask=[[1, 1]])
    logits = ingot.build(alone, device="cpu")(first | {"past_0": normal(2, 1, HEADS, 0, DEPTH)})["logits"][
        0, -1
    ]
    chances = np.exp(logits / temperature) / np.exp(logits / temperature).sum()
    chances *= [chances[chances > own].sum() < share for own in chances]
    counts = np.bincount(drawn, minlength=VOCABULARY)
    assert ((counts > 0) == (chances > 0)).all() and np.abs(
        counts / rows - chances / chances.sum()
    ).max() < 0.03


@pytest.mark.parametrize("shape", [(1, 7, 19), (6, 3), (1, 1)])
def test_dynamic_time_warping(device, shape):
    model, feed = single_node("DynamicTimeWarping", [normal(*shape)], domain=MICROSOFT)
    assert_matches_peer(model, feed, device)

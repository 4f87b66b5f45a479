"""A decoder that attends to an encoder's output, in the three files that optimum writes."""

import json

import numpy as np
import onnx
from judge import peer_session
from networks import normal
from onnx_graph import I64, Graph

import ingot

VOCABULARY, WIDTH = 50, 16


def cache_shape(length):
    return ["batch", 1, length, WIDTH]


def encoder():
    g = Graph("encoder")
    g.inp("attention_mask", ["batch", "source"], I64)
    hidden = g.Gather(normal(VOCABULARY, WIDTH, seed=1), g.inp("input_ids", ["batch", "source"], I64))
    g.out(g.Tanh(hidden), "last_hidden_state", ["batch", "source", WIDTH])
    return g.model()


def decoder(has_past):
    """Of one layer, so that the last position needs no causal mask."""
    g, presents = Graph("decoder"), {}
    ids = g.inp("input_ids", ["batch", 1 if has_past else "length"], I64)
    x = g.Unsqueeze(g.Gather(normal(VOCABULARY, WIDTH, seed=2), ids), [1])
    mask = g.Cast(g.inp("encoder_attention_mask", ["batch", "source"], I64), to=onnx.TensorProto.FLOAT)
    if not has_past:
        source = g.Unsqueeze(g.inp("encoder_hidden_states", ["batch", "source", WIDTH]), [1])

    def cache(side, kind, seed):
        name, weights = f"0.{side}.{kind}", normal(WIDTH, WIDTH, seed=seed) / 4
        if has_past and side == "encoder":
            return g.inp(f"past_key_values.{name}", cache_shape("source"))
        value = g.MatMul(x if side == "decoder" else source, weights)
        if has_past:
            value = g.Concat(g.inp(f"past_key_values.{name}", cache_shape("past")), value, axis=2)
        presents[f"present.{name}"] = value, cache_shape("source" if side == "encoder" else "total")
        return value

    y = x
    for seed, side in (3, "decoder"), (5, "encoder"):
        scores = g.MatMul(y, g.Transpose(cache(side, "key", seed), perm=[0, 1, 3, 2]))
        if side == "encoder":
            scores = g.Add(scores, g.Unsqueeze(g.Mul(g.Sub(mask, 1.0), 1e30), [1, 2]))
        y = g.Add(y, g.MatMul(g.Softmax(scores), cache(side, "value", seed + 1)))
    logits = g.MatMul(g.Squeeze(y, [1]), normal(WIDTH, VOCABULARY, seed=7))
    g.out(logits, "logits", ["batch", 1 if has_past else "length", VOCABULARY])
    for name, (value, shape) in presents.items():
        g.out(value, name, shape)
    return g.model()


def greedy(source, count):
    mask = np.ones((1, len(source)), np.int64)
    (hidden,) = peer_session(encoder()).run(None, {"input_ids": np.array([source]), "attention_mask": mask})
    session, ids = peer_session(decoder(has_past=False)), [0]
    for _ in range(count):
        feed = {"input_ids": np.array([ids]), "encoder_attention_mask": mask, "encoder_hidden_states": hidden}
        ids.append(int(session.run(["logits"], feed)[0][0, -1].argmax()))
    return ids[1:]


def test_sources_of_different_lengths_share_a_batch(device, tmp_path, cache):
    onnx.save(encoder(), tmp_path / "encoder_model.onnx")
    onnx.save(decoder(has_past=False), tmp_path / "decoder_model.onnx")
    onnx.save(decoder(has_past=True), tmp_path / "decoder_with_past_model.onnx")
    (tmp_path / "config.json").write_text(json.dumps({"decoder_start_token_id": 0}))
    model = ingot.Generator(tmp_path, device=device, effort=0, max_batch=3)
    assert model.decoder.has_state_rows
    sources = [np.random.default_rng(n).integers(0, VOCABULARY, n).tolist() for n in (3, 40, 1, 300, 7)]
    assert model.generate_ids(sources, max_tokens=8) == [greedy(source, 8) for source in sources]

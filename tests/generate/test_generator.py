"""`ingot.Generator` and `ingot generate`, on a small decoder with seeded weights."""

import json
import logging
import os
import re
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tokenizers
from bench.models import decoders
from decoding import Reference, chat_model, prompt_of, tiny_decoder

import ingot


@pytest.fixture
def folder(tmp_path, cache):
    return chat_model(tmp_path / "model")


@pytest.fixture
def model(folder, device):
    return ingot.Generator(folder, device=device, effort=0, max_batch=3, prompt_chunk=16)


@pytest.mark.parametrize("spelling", decoders.SPELLINGS)
def test_a_mixed_batch_gives_each_prompt_its_own_tokens(device, tmp_path, cache, spelling):
    folder, prompts = tiny_decoder(tmp_path, spelling), [prompt_of(n) for n in (1, 70, 5, 250, 33)]
    model = ingot.Generator(folder, device=device, effort=0, max_batch=3, prompt_chunk=64)
    assert model.generate_ids(prompts, max_tokens=12) == [
        Reference(folder).greedy(ids, 12) for ids in prompts
    ]


def test_threads_join_and_leave(model, folder):
    requests = [(prompt_of(3 + 7 * i), 1 + 5 * i % 17) for i in range(10)]
    with ThreadPoolExecutor(6) as pool:
        results = pool.map(
            lambda request: model.generate_ids([request[0]], max_tokens=request[1])[0], requests
        )
        assert list(results) == [Reference(folder).greedy(*request) for request in requests]


def test_only_the_last_logits_are_computed(model):
    steps = ingot.Benchmark(model.decoder, {"input_ids": np.array([prompt_of(100)])}).profile(1)
    head = 2 * decoders.TINY.width * decoders.TINY.vocabulary
    assert [step.flops for step in steps if step.flops][-1] == head


def test_the_next_turn_reuses_the_cache(model, folder):
    first = prompt_of(40)
    second = first + model.generate_ids([first], max_tokens=5)[0] + prompt_of(9)
    stream = model.stream_ids(second, max_tokens=6)
    assert [token for tokens in stream for token in tokens] == Reference(folder).greedy(second, 6)
    assert (stream.reused_tokens, stream.finish) == (44, "max_tokens")


def test_draws_follow_the_distribution(model, folder):
    prompt, count = prompt_of(4), 600
    logits = Reference(folder).logits(prompt)[-1] / 0.7
    order = np.argsort(-logits)[:8]
    chances = np.exp(logits[order]) / np.exp(logits[order]).sum()
    chances[np.cumsum(chances) - chances >= 0.8] = 0
    settings = {"max_tokens": 1, "temperature": 0.7, "top_k": 8, "top_p": 0.8}
    drawn = [model.generate_ids([prompt], seed=seed, **settings)[0][0] for seed in range(count)]
    assert set(drawn) == set(order[chances > 0].tolist())
    assert np.abs([drawn.count(token) / count for token in order] - chances / chances.sum()).max() < 0.06


@pytest.mark.parametrize("top_k", [0, 20])
def test_a_seed_gives_the_same_draws_in_any_batch(model, top_k):
    settings = {"max_tokens": 24, "temperature": 1.0, "top_k": top_k}
    alone = model.generate_ids([prompt_of(5)], seed=1, **settings)
    greedy = model.stream_ids(prompt_of(9), max_tokens=30)
    assert model.generate_ids([prompt_of(20), prompt_of(5)], seed=1, **settings)[1:] == alone
    assert model.generate_ids([prompt_of(5)], seed=2, **settings) != alone
    assert [[token for tokens in greedy for token in tokens]] == model.generate_ids(
        [prompt_of(9)], max_tokens=30
    )


def test_the_penalty_and_the_models_defaults(folder, device, caplog):
    def adjust(logits, ids):
        logits[ids] = np.where(logits[ids] < 0, logits[ids] * 1.5, logits[ids] / 1.5)
        logits[:150] = -np.inf
        return logits

    expected = Reference(folder).greedy(prompt_of(6), 20, adjust)
    config = {
        "repetition_penalty": 1.5,
        "suppress_tokens": list(range(150)),
        "eos_token_id": [expected[9]],
        "num_beams": 4,
    }
    (folder / "generation_config.json").write_text(json.dumps(config), encoding="utf-8-sig")
    with caplog.at_level(logging.WARNING, "ingot"):
        model = ingot.Generator(folder, device=device, effort=0)
    assert "num_beams=4" in caplog.text
    assert model.generate_ids([prompt_of(6)]) == [expected[: expected.index(expected[9]) + 1]]


def test_text_streams_in_whole_characters_and_stops(model):
    settings = {"max_tokens": 200, "temperature": 1.5, "top_k": 0, "seed": 3}
    whole = model.decode(model.generate_ids([model.encode("né")], **settings)[0])
    assert "".join(model.stream("né", **settings)) == whole == model.generate(["né", "x"], **settings)[0]
    stop = whole[40:44]
    stream = model.stream("né", stop=["never", stop], **settings)
    assert ("".join(stream), stream.finish) == (whole[: whole.index(stop)], "stop_string")


def test_a_chat_template_runs_in_a_sandbox(folder):
    messages = [{"role": "user", "content": "{{ 1 }}"}]
    model = ingot.Generator(folder, device="cpu")
    assert model.decode(model.encode(messages)) == "<user>{{ 1 }}$<assistant>"
    (folder / "chat_template.jinja").write_text("{{ messages.__class__.__mro__ }}")
    with pytest.raises(ingot.Error, match=r"template fails.*unsafe"):
        ingot.Generator(folder, device="cpu").generate(messages)


def test_a_wrong_request_fails_alone(model, folder):
    good = model.stream_ids(prompt_of(5), max_tokens=8)
    tokens = next(good)
    wrong = {
        "no room in the model's context of 600": (prompt_of(600), {}),
        "token 300 is not among": ([300], {}),
        "no tokens": ([], {}),
        "top_p is 0": ([1], {"top_p": 0}),
        "'beams' is not a setting": ([1], {"beams": 2}),
    }
    for message, (prompt, settings) in wrong.items():
        with pytest.raises(ingot.Error, match=message):
            model.generate_ids([prompt], **settings)
    assert tokens + [token for more in good for token in more] == Reference(folder).greedy(prompt_of(5), 8)
    at_the_end = model.stream_ids(prompt_of(597))
    assert (sum(map(len, at_the_end)), at_the_end.finish) == (3, "context_length")


def test_a_full_memory_limit_fails_one_request(device, tmp_path, cache):
    shape = decoders.Shape(
        layers=2, width=64, heads=16, key_heads=16, depth=64, inner=64, vocabulary=300, context=9000
    )
    folder, prompts = tiny_decoder(tmp_path, shape=shape), [prompt_of(n) for n in (20, 3000, 400, 500, 450)]
    model = ingot.Generator(folder, device=device, effort=0, memory_limit="40MiB")
    streams = [model.stream_ids(prompt, max_tokens=4) for prompt in prompts]
    with pytest.raises(ingot.Error, match=r"3004 tokens.*memory limit") as refusal:
        list(streams[1])
    advised = 40 + int(re.search(r"by (\d+) MiB", str(refusal.value))[1])
    roomier = ingot.Generator(folder, device=device, effort=0, memory_limit=f"{advised}MiB")
    assert len(roomier.generate_ids([prompts[1]], max_tokens=4)[0]) == 4
    for index in 0, 2, 3, 4:
        assert [token for more in streams[index] for token in more] == Reference(folder, 64).greedy(
            prompts[index], 4
        )


def test_folders_as_they_are_published(folder):
    (folder / "onnx").mkdir()
    (folder / "model.onnx").rename(folder / "onnx" / "model_q4.onnx")
    (folder / "model.onnx_data").rename(folder / "onnx" / "model.onnx_data")
    texts = {
        ingot.Generator(source, device="cpu").generate("a", max_tokens=4)
        for source in (folder, folder / "onnx" / "model_q4.onnx")
    }
    assert len(texts) == 1
    with pytest.raises(ingot.Error, match=r"no file 'model_fp16\.onnx'; it has onnx/model_q4"):
        ingot.Generator(folder, file="model_fp16.onnx")
    (folder / "onnx" / "model_q4.onnx").rename(folder / "model.safetensors")
    with pytest.raises(
        ingot.Error, match=r"optimum-cli export onnx --model .* --task text-generation-with-past"
    ):
        ingot.Generator(folder)
    with pytest.raises(ingot.Error, match="neither a folder nor a name"):
        ingot.Generator(folder / "missing")


def test_the_command(cli, folder, monkeypatch):
    monkeypatch.setenv("INGOT_PYTHON", sys.executable)
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(sys.path))
    model, flags = ingot.Generator(folder, device="cpu"), ("--device", "cpu", "--max-tokens", 6)
    history = [{"role": "user", "content": "one"}]
    first = model.generate(history, max_tokens=6)
    history += [{"role": "assistant", "content": first}, {"role": "user", "content": "two"}]
    chat = cli.start("generate", folder, *flags, stdin=-1, text=False).communicate(b"one\ntwo\n")[0].decode()
    assert chat == f"{first}\n{model.generate(history, max_tokens=6)}\n"
    assert "no speech model" in cli.fails("generate", folder, "--audio", "a.wav", *flags)
    figures = json.loads(cli("bench", folder, "--json", "--batch", 2, *flags).stdout)
    assert figures["first_token_seconds"] > 0 and figures["tokens_per_second"] > 0


def test_a_message_outside_a_list_is_refused(folder):
    with pytest.raises(ingot.Error, match="a list of chat messages"):
        ingot.Generator(folder, device="cpu").generate({"role": "user", "content": "hi"})


def test_a_turn_ends_with_the_tokenizer_s_token(folder):
    model, chat = ingot.Generator(folder, device="cpu"), [{"role": "user", "content": "hi"}]
    (ids,) = model.generate_ids([model.encode(chat)], max_tokens=8)
    last = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json")).id_to_token(ids[3])
    settings = json.loads((folder / "tokenizer_config.json").read_text())
    settings["chat_template"] = settings["chat_template"].replace("{{ eos_token }}", "$")
    (folder / "tokenizer_config.json").write_text(json.dumps(settings | {"eos_token": last}))
    assert ingot.Generator(folder, device="cpu").generate(chat) == model.decode(ids[: ids.index(ids[3])])

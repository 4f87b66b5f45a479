"""Caches that are appended to in place, with a length for each row."""

import dataclasses
import itertools
import logging

import numpy as np
import onnx
import pytest
from bench.models import decoders
from decoding import Reference, prompt_of, step_feed, tiny_decoder
from judge import assert_close, peer_session
from networks import normal
from onnx_graph import I64, Graph
from stand_in import on_stand_in

import ingot


def context_of(folder, device, **options):
    engine = ingot.build(folder / "model.onnx", device=device, effort=0, state="auto", **options)
    return engine, engine.create_context(), [port.name for port in engine.inputs]


@pytest.mark.parametrize("spelling", decoders.SPELLINGS)
def test_each_spelling_appends_in_place(device, tmp_path, spelling):
    folder, rows = tiny_decoder(tmp_path, spelling), [prompt_of(270, seed) for seed in range(2)]
    engine, context, names = context_of(folder, device)
    assert engine.has_state_rows
    expected = [Reference(folder).outputs(row) for row in rows]
    for first, end in (0, 250), (250, 251), (251, 260), (260, 261):
        logits = context.run(step_feed(names, [row[first:end] for row in rows], first))["logits"]
        assert_close(logits, np.stack([each["logits"][first:end] for each in expected]), 2e-4)
    keys = context.get_state()["past_key_values.1.key"]
    assert_close(keys, np.stack([each["present.1.key"][:, :261] for each in expected]), 2e-4)
    assert ingot.check(engine, step_feed(names, [rows[0][:5]], 0)).passed
    with pytest.raises(ingot.Error, match="has 4 positions, but the state has 261 and this run adds 1"):
        context.run(step_feed(names, [[1], [2]], 3))


def of_caches(port, size):
    return "past" in size and port != "attention_mask"


# A size's new name, from its port's name and its own. An empty one is none.
RENAMINGS = {
    "no lengths": lambda port, size: "" if of_caches(port, size) else size,
    "no names": lambda port, size: "",
    "a name each": lambda port, size: f"{port}_{size}",
    "a length each layer": lambda port, size: port.rpartition(".")[0] if of_caches(port, size) else size,
}


def renamed_decoder(folder, spelling, rename):
    path = tiny_decoder(folder, spelling) / "model.onnx"
    model = onnx.load(path, load_external_data=False)
    for port in (*model.graph.input, *model.graph.output):
        for size in port.type.tensor_type.shape.dim:
            if size.dim_param:
                size.dim_param = rename(port.name, size.dim_param)
    path.write_bytes(model.SerializeToString())
    return folder


@pytest.mark.parametrize(
    ("spelling", "renaming"),
    [("group", "a length each layer"), *itertools.product(decoders.SPELLINGS, list(RENAMINGS)[:3])],
)
def test_sizes_need_not_be_named_alike(device, tmp_path, cache, spelling, renaming):
    folder = renamed_decoder(tmp_path / "renamed", spelling, RENAMINGS[renaming])
    reference, rows = Reference(tiny_decoder(tmp_path / "named", spelling)), [prompt_of(9), prompt_of(9, 1)]
    engine, context, names = context_of(folder, device)
    assert engine.has_state_rows
    for first, end in (0, 6), (6, 7), (7, 9):
        logits = context.run(step_feed(names, [row[first:end] for row in rows], first))["logits"]
        assert_close(logits, np.stack([reference.logits(row)[first:end] for row in rows]), 2e-4)

    model, prompts = ingot.Generator(folder, device=device, effort=0), [prompt_of(3), prompt_of(20)]
    assert model.decoder.has_state_rows
    assert model.generate_ids(prompts, max_tokens=5) == [reference.greedy(ids, 5) for ids in prompts]


def test_caches_of_two_lengths_may_be_set_apart(device):
    g = Graph("two lengths")
    x = g.Unsqueeze(g.Cast(g.inp("input_ids", [None, None], I64), to=onnx.TensorProto.FLOAT), [2])
    presents = {name: g.Concat(g.inp(f"past_{name}", [None, None, 1]), x, axis=1) for name in "ab"}
    g.out(g.Concat(*(g.ReduceSum(each, [1]) for each in presents.values()), axis=2), "y", [None, 1, 2])
    for name, present in presents.items():
        g.out(present, f"present_{name}", [None, None, 1])
    engine = ingot.build(g.model(), device=device, effort=0, state="auto")
    context = engine.create_context()
    context.set_state({"past_a": np.ones((1, 2, 1), np.float32), "past_b": np.ones((1, 5, 1), np.float32)})
    assert engine.has_state_rows and context.run({"input_ids": [[10]]})["y"].tolist() == [[[12, 15]]]


def test_a_cache_whose_growth_nothing_shows_is_copied_and_says_why(device, tmp_path, caplog):
    path = tiny_decoder(tmp_path, "group") / "model.onnx"
    path.write_bytes(path.read_bytes().replace(b"attention_mask", b"some_own_flags"))
    engine, _, _ = context_of(tmp_path, device)
    assert "do not show by how much 'past_key_values.0.key' grows" in caplog.text
    assert not engine.has_state_rows


WIDE = decoders.Shape(
    layers=1, width=512, heads=8, key_heads=2, depth=64, inner=1056, vocabulary=300, context=2000
)


@pytest.mark.parametrize("bits", [None, 8, 4])
@pytest.mark.parametrize(("precision", "tolerance"), [("fp16", 1e-2), ("bf16", 6e-2)])
@pytest.mark.parametrize("depth", [64, 128])
def test_narrow_types_at_any_batch(device, tmp_path, bits, precision, tolerance, depth):
    folder = tiny_decoder(tmp_path, shape=dataclasses.replace(WIDE, depth=depth), bits=bits)
    ids = prompt_of(1103)
    expected = Reference(folder, depth).logits(ids)
    _, context, names = context_of(folder, device, precision=precision)
    for batch, past in (1, 1100), (3, 300), (11, 20), (40, 140):
        context.reset_state()
        for first, end in (0, past), (past, past + 1), (past + 1, past + 3):
            logits = context.run(step_feed(names, [ids[first:end]] * batch, first))["logits"]
            assert_close(logits, np.stack([expected[first:end]] * batch), tolerance)


def by_its_length(g, x, past, present):
    """Uses of a cache's length that exports have: as a number, a position, and the end of a sum."""
    length, total = g.dim(past, 1), g.dim(present, 1)
    place = g.Slice(g.rand(64, 4), length, total, [0])
    behind = g.Concat(g.ReduceSum(present, [2]), g.ReduceMax(x, axes=[2]), axis=1)
    flat = g.Reshape(present, [0, -1])
    last = g.Gather(flat, g.Sub(g.Mul(total, 4), 1), axis=1)
    weighted = g.MatMul(g.Softmax(g.Transpose(present, perm=[0, 2, 1]), axis=2), present)
    terms = (
        g.Add(x, place),
        g.ReduceMean(present, axes=[1]),
        g.ReduceMin(g.Mul(behind, g.CumSum(behind, 1)), axes=[1]),
        g.Unsqueeze(last, [2]),
        g.ReduceSum(weighted, [1]),
        g.Cast(g.Div(total, 2), to=1),
    )
    return g.Sum(*terms)


def growing(body):
    g = Graph("growing")
    x, past = g.inp("x", ["batch", "count", 4]), g.inp("past", ["batch", "length", 4])
    present = g.Concat(past, x, axis=1)
    g.out(body(g, x, past, present), "y", ["batch", "count", 4])
    g.out(present, "present", ["batch", None, 4])
    return g.model()


def test_each_row_runs_as_if_alone(device):
    engine = ingot.build(growing(by_its_length), device=device, effort=0, state="auto")
    context, peer = engine.create_context(), peer_session(growing(by_its_length))
    pasts = dict.fromkeys(range(5), normal(1, 0, 4))
    for step, (rows, count) in enumerate(
        [([3], 5), ([0], 2), ([3, 0], 1), ([1, 3, 0], 2), ([0, 4], 1), ([4, 3, 1], 3)]
    ):
        x = normal(len(rows), count, 4, seed=step)
        context.select_state_rows(rows)
        for row, own, y in zip(rows, x, context.run({"x": x})["y"], strict=True):
            wanted, pasts[row] = peer.run(None, {"x": own[None], "past": pasts[row]})
            assert_close(y, wanted[0], 1e-5)
    context.select_state_rows([3])
    fork = context.fork()
    context.truncate_state(2)
    assert_close(context.get_state()["past"], pasts[3][:, :2], 0)
    assert_close(fork.get_state()["past"], pasts[3], 0)
    with pytest.raises(ingot.Error, match="different numbers"):
        context.select_state_rows([1, 1])


def test_a_cache_that_rows_cannot_have_is_copied_and_says_why(device, caplog):
    model = growing(lambda g, x, past, present: g.Add(x, g.TopK(present, [1], axis=1, outs=2)[0]))
    with caplog.at_level(logging.DEBUG, "ingot"):
        engine = ingot.build(model, device=device, effort=0, state="auto")
    assert "each run will copy the caches" in caplog.text and not engine.has_state_rows
    context, x = engine.create_context(), normal(2, 3, 4)
    context.run({"x": x[:, :2]})
    assert_close(context.run({"x": x[:, 2:]})["y"], x[:, 2:] + x.max(1, keepdims=True), 1e-6)
    with pytest.raises(ingot.Error, match="only if all states are caches"):
        context.select_state_rows([0])


@pytest.mark.parametrize("flips", [False, True])
def test_an_assignment_to_a_whole_tensor_is_no_scatter(device, flips):
    g = Graph("assigned")
    x = g.inp("x", ["rows", "length"])
    rows, length = (g.Squeeze(g.dim(x, axis)) for axis in range(2))
    one, zero = np.array(1, np.int64), np.array(0, np.int64)
    across = g.Range(g.Sub(length, one), -one, -one) if flips else g.Range(zero, length, one)
    grids = [g.Expand(grid, g.Shape(x)) for grid in (g.Unsqueeze(g.Range(zero, rows, one), [1]), across)]
    indices = g.Concat(*(g.Unsqueeze(grid, [2]) for grid in grids), axis=2)
    g.out(g.ScatterND(x, indices, g.Neg(x)), "y", ["rows", "length"])
    engine, x = ingot.build(g.model(), device=device, effort=0), normal(3, 5)
    assert_close(engine(x)["y"], -x[:, ::-1] if flips else -x, 0)
    assert (len(engine.info().plans[0].steps) > 1) == flips


def static_cache():
    g = Graph("static")
    after = g.TensorScatter(g.inp("past", [2, 2, 4096, 16]), g.inp("x", [2, 2, 1, 16]), g.inp("at", [2], I64))
    g.out(g.ReduceSum(after, [2]), "y", [2, 2, 1, 16])
    g.out(after, "present", [2, 2, 4096, 16])
    return g.model(24)


def test_a_static_cache_stays_in_place(device):
    context, x = (
        ingot.build(static_cache(), device=device, state="auto").create_context(),
        normal(2, 2, 1, 16),
    )
    for step in range(1, 4):
        assert_close(context.run({"x": x, "at": [step, 2 * step]})["y"], step * x, 1e-6)
    fork = context.fork()
    for each in context, fork:
        assert_close(each.run({"x": x, "at": [9, 9]})["y"], 4 * x, 1e-6)
        assert np.count_nonzero(each.get_state()["past"].any((1, 3))) == 8


def test_one_buffer_is_both_past_and_present(tmp_path):
    cache, x = np.zeros((2, 2, 4096, 16), np.float32), normal(2, 2, 1, 16)
    context = ingot.build(static_cache(), device="cpu").create_context()
    for step in range(1, 4):
        y = context.run({"past": cache, "x": x, "at": [step, step]}, out={"present": cache})["y"]
        assert_close(y, step * x, 1e-6)

    folder, ids = tiny_decoder(tmp_path, "group"), prompt_of(6)
    engine, reference = ingot.build(folder / "model.onnx", device="cpu"), Reference(folder)
    pasts = {name: np.full((1, 2, 32, 16), 7, np.float32) for name in reference.empty}
    presents = {name.replace("past_key_values", "present"): buffer for name, buffer in pasts.items()}
    for first, end in (0, 4), (4, 5), (5, 6):
        feed = step_feed(reference.names, [ids[first:end]], first) | pasts
        logits = engine.create_context().run(feed, out=presents)["logits"]
        assert_close(logits[0], reference.logits(ids)[first:end], 2e-4)
    assert all((buffer[:, :, 6:] == 7).all() for buffer in pasts.values())


def test_bench_works_out_the_depth_of_a_cache(cli, tmp_path):
    tiny_decoder(tmp_path, "group")
    cli("bench", "model.onnx", "--device", "cpu", "--runs", 2)
    cli("bench", "model.onnx", "--device", "cpu", "--runs", 2, "--state", "auto")


def test_one_graph_serves_every_step(tmp_path, nvrtc):
    steps_on_stand_in(nvrtc, folder=tiny_decoder(tmp_path))


@on_stand_in()
def steps_on_stand_in(driver, folder):
    _, context, names = context_of(folder, "cuda", precision="fp16")
    for past in range(200):
        context.run(step_feed(names, [[1]], past))
    assert (driver.count("cuGraphInstantiateWithFlags"), driver.count("cuGraphLaunch")) == (1, 199)

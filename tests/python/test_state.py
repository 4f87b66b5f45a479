"""A context with state gives what a loop that feeds it back would."""

import pickle

import numpy as np
import onnx
import pytest
from judge import assert_close, peer_session
from networks import normal
from onnx_graph import BOOL, I64, Graph
from stand_in import GpuArray, on_stand_in

import ingot

CACHES = {"present.0.key": "past_key_values.0.key", "present.0.value": "past_key_values.0.value"}


def recurrent(batch="batch"):
    """As a voice detector is: its state has the batch in the middle, and passes through a branch."""
    g = Graph("recurrent")
    x, state = g.inp("x", [batch, 8]), g.inp("state", [2, batch, 8])
    slow, fast = g.sub("slow"), g.sub("fast")
    for branch, factor in (slow, 0.9), (fast, 0.5):
        branch.outs(branch.Tanh(branch.Add(branch.Mul(state, factor), x)))
    after = g.If(g.inp("is_slow", [], BOOL), then_branch=slow.graph(), else_branch=fast.graph())
    g.out(g.ReduceSum(after, [0], keepdims=0), "y", [None, 8])
    g.out(after, "stateN", [None] * 3)
    return g.model()


def chunk(step, batch=3):
    return {"x": normal(batch, 8, seed=step), "is_slow": np.array(step % 2 == 0)}


def decoder():
    g = Graph("decoder")
    x = g.Gather(g.rand(50, 32), g.inp("tokens", ["batch", "sequence"], I64))
    q, *new = (g.heads(g.linear(x, 32, 32), 2, 16) for _ in range(3))
    pasts = [g.inp(name, ["batch", 2, "past", 16]) for name in CACHES.values()]
    presents = [g.Concat(past, more, axis=2) for past, more in zip(pasts, new, strict=True)]
    g.out(g.attend(q, *presents, 2, 16), "y", ["batch", "sequence", 32])
    for present, name in zip(presents, CACHES, strict=True):
        g.out(present, name, ["batch", 2, "total", 16])
    return g.model()


def tokens(*ids):
    return {"tokens": np.array([ids, ids[::-1]])}


def fed_back(model, pairs, first, feeds):
    """ONNX Runtime's `y` of each step, and its last state."""
    session, state, results = peer_session(model), first, []
    for feed in feeds:
        names = [output.name for output in session.get_outputs()]
        outputs = dict(zip(names, session.run(None, feed | state), strict=True))
        state = {pairs[name]: outputs[name] for name in pairs}
        results.append(outputs["y"])
    return results, state


def decoded(*feeds):
    return fed_back(decoder(), CACHES, dict.fromkeys(CACHES.values(), normal(2, 2, 0, 16)), feeds)


def context_of(model, device, **options):
    return ingot.build(model, device=device, effort=0, **{"state": "auto"} | options).create_context()


@pytest.mark.parametrize("state", ["auto", {"stateN": "state"}])
@pytest.mark.parametrize("batch", ["batch", None, 3])
def test_a_recurrent_state(device, batch, state):
    context, feeds = context_of(recurrent(batch), device, state=state), [chunk(i) for i in range(5)]
    expected, last = fed_back(recurrent(), {"stateN": "state"}, {"state": np.zeros((2, 3, 8), "f")}, feeds)
    for _ in range(2):
        assert context.get_state() == {}
        for feed, wanted in zip(feeds, expected, strict=True):
            outputs = context.run(feed)
            assert list(outputs) == ["y"]
            assert_close(outputs["y"], wanted, 1e-5)
        assert_close(context.get_state()["state"], last["state"], 1e-5)
        context.reset_state()
    with pytest.raises(ingot.Error, match="no one axis that grows"):
        context.truncate_state(0)


def test_a_cache_grows_and_is_cut_back(device):
    context, feeds = context_of(decoder(), device), [tokens(1, 2, 3), tokens(4), tokens(5), tokens(6, 7)]
    for feed, wanted in zip(feeds, decoded(*feeds)[0], strict=True):
        assert_close(context.run(feed)["y"], wanted, 1e-4)
    with pytest.raises(ingot.Error, match="has length 7, so it cannot be cut back to 8"):
        context.truncate_state(8)
    context.truncate_state(4)
    assert_close(context.run(tokens(9))["y"], decoded(*feeds[:2], tokens(9))[0][-1], 1e-4)
    context.truncate_state(0)
    assert_close(context.run(tokens(9))["y"], decoded(tokens(9))[0][0], 1e-4)


def test_a_fork_goes_its_own_way_and_copies_nothing(device):
    context = context_of(decoder(), device)
    context.run(tokens(1, 2))
    held = ingot.memory_usage(device).tensors
    fork = context.fork()
    assert ingot.memory_usage(device).tensors == held > 0
    for each, token in (context, 3), (fork, 4):
        assert_close(each.run(tokens(token))["y"], decoded(tokens(1, 2), tokens(token))[0][-1], 1e-4)


def test_a_state_is_set_and_outlasts_a_failed_run(device):
    context, (expected, _) = context_of(decoder(), device), decoded(tokens(1, 2), tokens(3))
    context.set_state(decoded(tokens(1, 2))[1])
    for wrong in tokens(50), {"tokens": np.array([[1]] * 5)}, {}:
        with pytest.raises(ingot.Error):
            context.run(wrong)
    assert_close(context.run(tokens(3))["y"], expected[-1], 1e-4)


def test_a_static_cache_takes_its_size_from_the_build(device):
    g = Graph("static")
    cache, row = g.inp("cache", ["batch", "capacity"]), g.inp("row", ["batch", 1])
    after = g.ScatterElements(cache, g.inp("at", ["batch", 1], I64), row, axis=1)
    g.out(g.ReduceSum(after, [1]), "y", ["batch", 1])
    g.out(after, "new_cache", ["batch", "capacity"])
    feeds = [{"row": np.float32([[i + 1]]), "at": np.array([[i]])} for i in range(3)]
    with pytest.raises(ingot.Error, match="nothing gives the size 'capacity' of the state 'cache'"):
        context_of(g.model(), device).run(feeds[0])
    context = context_of(g.model(), device, shapes={"capacity": 5})
    assert [context.run(feed)["y"].item() for feed in feeds] == [1, 3, 6]
    assert context.get_state()["cache"].tolist() == [[1, 2, 3, 0, 0]]


def test_a_specialised_engine_has_state_too(device, cache):
    g = Graph("specialised")
    after = g.Add(g.inp("sum", [2, 3]), g.inp("x", [2, 3]))
    g.out(g.ReduceSum(after, g.inp("axes", [1], I64), keepdims=0), "y", [None])
    g.out(after, "sum_out", [2, 3])
    context, x = context_of(g.model(), device), np.ones((2, 3), np.float32)
    assert [context.run({"x": x, "axes": [axis]})["y"].tolist() for axis in (0, 1)] == [[2, 2, 2], [6, 6]]


def test_a_state_counts_in_the_limit(device):
    g = Graph("growing")
    after = g.Concat(g.inp("past", ["length", 1 << 18]), g.inp("x", [1, 1 << 18]), axis=0)
    g.out(g.ReduceMax(after), "y", [1, 1])
    g.out(after, "present", [None, 1 << 18])
    context, feed = (
        context_of(g.model(), device, memory_limit="24MiB", shapes={"length": 1}),
        {"x": normal(1, 1 << 18)},
    )
    with pytest.raises(ingot.Error, match="memory limit"):
        for _ in range(24):
            context.run(feed)
    assert 4 <= len(context.get_state()["past"]) <= 12
    context.truncate_state(1)
    context.run(feed)


def test_an_engine_remembers_its_state_through_a_file_and_a_refit(cache):
    engine = pickle.loads(pickle.dumps(ingot.build(decoder(), device="cpu", state="auto")))
    assert (engine.state, engine.info().state) == (CACHES, CACHES)
    assert [[tensor.name for tensor in side] for side in (engine.inputs, engine.outputs)] == [
        ["tokens"],
        ["y"],
    ]
    context = engine.create_context()
    context.run(tokens(1, 2))
    engine.refit(decoder())
    assert_close(context.run(tokens(3))["y"], decoded(tokens(1, 2), tokens(3))[0][-1], 1e-4)
    assert ingot.check(engine, tokens(1, 2)).passed
    assert [ingot.load(decoder(), device="cpu", **options).state for options in ({"state": CACHES}, {})] == [
        CACHES,
        {},
    ]


def test_the_command_takes_it(cli, tmp_path):
    onnx.save(decoder(), tmp_path / "model.onnx")
    cli("build", "model.onnx", "--device", "cpu", "--state", "auto")
    assert ingot.load(tmp_path / "model.engine", device="cpu").state == CACHES
    assert "present.0.key" in cli("inspect", "model.engine").stdout.partition("State")[2]
    cli("bench", "model.engine", "--device", "cpu", "--runs", 2)
    assert "no output 'nothing'" in cli.fails("build", "model.onnx", "--state", "nothing=tokens")


@pytest.mark.parametrize(
    ("state", "message"),
    [
        ({"y": "missing"}, "no input 'missing'"),
        ({"y": "tokens"}, "cannot come back as the input 'tokens'"),
        (dict.fromkeys(CACHES, "past_key_values.0.key"), "two states are fed"),
        ("all", "neither auto nor OUTPUT=INPUT"),
    ],
)
def test_wrong_pairs(state, message):
    with pytest.raises(ingot.Error, match=message):
        ingot.build(decoder(), device="cpu", state=state)


def test_wrong_calls():
    engine = ingot.build(recurrent(), device="cpu", state="auto")
    context, plain = engine.create_context(), ingot.build(recurrent(), device="cpu").create_context()
    calls = {
        "create_context": lambda: engine(chunk(0)),
        "is a state": lambda: context.run(chunk(0) | {"state": normal(2, 3, 8)}),
        "no state 'stateN'": lambda: context.set_state({"stateN": normal(2, 3, 8)}),
        r"has shape \[2, batch, 8\]": lambda: context.set_state({"state": normal(3, 8)}),
        "built without state": plain.reset_state,
    }
    for message, call in calls.items():
        with pytest.raises(ingot.Error, match=message):
            call()


@on_stand_in()
def test_on_a_stream_a_state_stays_on_the_gpu_and_nothing_waits(driver):
    g = Graph("sum")
    after = g.Add(g.inp("sum", [64]), g.inp("x", [64]))
    g.out(g.Relu(after), "y", [64])
    g.out(after, "new_sum", [64])
    driver.use_primary_context()
    context, stream, x = context_of(g.model(), "cuda"), driver.stream(), GpuArray(driver, normal(64))
    costly = ["cuMemAlloc_v2", "cuMemcpyDtoHAsync_v2", "cuMemcpyHtoDAsync_v2", "cuStreamSynchronize"]
    counts = []
    for _ in range(8):
        context.run({"x": x}, stream=stream)
        counts.append([driver.count(name) for name in [*costly, "cuEventSynchronize"]])
    assert counts[-1] == counts[3]

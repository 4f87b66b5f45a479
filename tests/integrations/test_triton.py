"""The back end in the real tritonserver, through tritonclient."""

import contextlib
import shutil

import networks
import numpy as np
import pytest
import trt_programs
from bench.integrations.triton.server import Server, instance_group, parameters
from bench.integrations.triton.soak import soak
from judge import assert_close, peer_session
from networks import normal
from onnx_graph import BOOL, I64, Graph
from triton_requests import Client, needs_triton

import ingot
from ingot.serve import files

pytestmark = needs_triton

TOLERANCE = 2e-5


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    backends = tmp_path_factory.mktemp("backends")
    for name in "ingot", "tensorrt":
        (backends / name).mkdir()
        (backends / name / f"libtriton_{name}.so").symlink_to(
            files.backend_folder() / "ingot/libtriton_ingot.so"
        )
    folder = tmp_path_factory.mktemp("triton")
    with contextlib.closing(Server(folder, "--exit-timeout-secs=2", backends=backends)) as started:
        yield started


@pytest.fixture(scope="module")
def client(server):
    with contextlib.closing(Client(server.addresses)) as started:
        yield started


def waits_for(rows):
    """So that this many rows make one batch."""
    return f"max_batch_size: {rows} dynamic_batching {{ max_queue_delay_microseconds: 20000000 }}\n"


@pytest.fixture
def write(server, device):
    """Puts a model into the repository, until the test ends."""
    names = []

    def write(name, model, text="", instances=1, backend='backend: "ingot"', file="model.onnx", **given):
        names.append(name)
        own = parameters(given.pop("parameters", {}) | {"effort": 0})
        server.write(name, model, f"{backend}\n{instance_group(device, instances)}{own}{text}", file, **given)

    yield write
    for name in reversed(names):
        server.unload(name)
        shutil.rmtree(server.repository / name, ignore_errors=True)


@pytest.fixture
def serve(server, write):
    def serve(model, text="", name="model", **given):
        write(name, model, text, **given)
        return server.load(name)

    return serve


def assert_right(answer, model, feed):
    assert isinstance(answer, dict), answer
    session = peer_session(model)
    for output, expected in zip(session.get_outputs(), session.run(None, feed), strict=True):
        assert_close(answer[output.name], expected, TOLERANCE)


def requests(feeds, **options):
    protocols = ["grpc", "http"]
    return [
        {"model": "model", "feed": feed, "protocol": protocols[i % 2], **options}
        for i, feed in enumerate(feeds)
    ]


def batch_sizes(server):
    return {
        batch["batch_size"]: batch["compute_infer"]["count"]
        for batch in server.statistics("model")["batch_stats"]
    }


def sentence(length, rows=1):
    tokens = np.random.default_rng(length).integers(0, 100, (rows, length))
    return {"tokens": tokens, "mask": np.ones_like(tokens)}


PADS = {"pad_value.tokens": 0, "pad_value.mask": 0}

# ---- The configuration


@pytest.mark.parametrize("protocol", ["grpc", "http"])
def test_a_model_completes_its_configuration(client, serve, protocol):
    model = networks.classifier()
    configuration = serve(model)
    assert configuration["max_batch_size"] == 4 and "dynamic_batching" in configuration
    assert [
        (t["name"], t["data_type"], t["dims"]) for t in configuration["input"] + configuration["output"]
    ] == [
        ("image", "TYPE_FP32", [3, -1, -1]),
        ("scores", "TYPE_FP32", [10]),
    ]
    for shape in (1, 3, 32, 32), (3, 3, 217, 145):
        feed = {"image": normal(*shape)}
        assert_right(client.infer("model", feed, protocol=protocol), model, feed)


def test_an_engine_offers_the_batch_that_it_was_built_for(client, serve, device):
    model = networks.perceptron(16, 2)
    engine = ingot.build(model, device=device, effort=0, shapes={"batch": (1, 8, 24)})
    assert serve(engine.to_bytes(), file="model.engine")["max_batch_size"] == 24
    assert_right(client.infer("model", {"x": normal(24, 16)}), model, {"x": normal(24, 16)})


def mixes_rows():
    g = Graph("mixes_rows")
    g.out(g.Softmax(g.inp("x", ["batch", 4]), axis=0), "y", ["batch", 4])
    return g.model()


def test_rows_that_affect_each_other_get_no_batch_axis(serve):
    configuration = serve(mixes_rows())
    assert (configuration["max_batch_size"], configuration["input"][0]["dims"]) == (0, [-1, 4])


def test_rows_that_affect_each_other_run_alone_whatever_the_configuration(server, client, serve):
    serve(mixes_rows(), waits_for(6))
    feeds = [{"x": normal(2, 4, seed=seed)} for seed in range(3)]
    for answer, feed in zip(client.infer_all(requests(feeds)), feeds, strict=True):
        assert_right(answer, mixes_rows(), feed)
    assert batch_sizes(server) == {2: 3}


def test_a_promise_of_independent_rows_is_taken(client, serve):
    serve(mixes_rows(), waits_for(2), parameters={"independent_rows": "true"})
    answers = client.infer_all(requests([{"x": np.zeros((1, 4), np.float32)}] * 2))
    assert [answer["y"].tolist() for answer in answers] == [[[0.5] * 4]] * 2


def test_scalars_and_sizes_from_data(client, serve):
    g = Graph("scalars")
    x = g.inp("x", ["length"])
    g.out(g.NonZero(g.Greater(x, g.inp("least", []))), "where", [1, None], I64)
    g.out(g.ReduceSum(x, keepdims=0), "sum", [])
    serve(g.model())
    for least, where in (0, [0, 2]), (2, [2]), (9, []):
        answer = client.infer("model", {"x": np.float32([1, -1, 3]), "least": np.float32([least])})
        assert (answer["where"].tolist(), answer["sum"].tolist()) == ([where], [3])


def test_one_number_for_each_row(client, serve):
    g = Graph("one_number")
    g.out(g.Not(g.inp("x", ["batch"], BOOL)), "y", ["batch"], BOOL)
    serve(g.model(), waits_for(3))
    answers = client.infer_all(requests([{"x": np.array([[True], [False]])}, {"x": np.array([[True]])}]))
    assert [answer["y"].tolist() for answer in answers] == [[[False], [True]], [[False]]]


def test_build_options_are_parameters(client, serve):
    model = networks.classifier()
    serve(model, parameters={"input_format.image": "uint8:nhwc", "shape.image": "2x16x16x3", "threads": 1})
    pixels = np.random.default_rng(0).integers(0, 4, (2, 16, 16, 3), np.uint8)
    as_floats = {"image": pixels.transpose(0, 3, 1, 2).astype(np.float32)}
    assert_right(client.infer("model", {"image": pixels}), model, as_floats)


@pytest.mark.parametrize(
    ("text", "given", "cause"),
    [
        (
            'input { name: "z" data_type: TYPE_FP32 dims: [16] }',
            {},
            "names the input 'z', but the model's are 'x'",
        ),
        (
            'input { name: "x" data_type: TYPE_INT32 dims: [16] }',
            {},
            "TYPE_INT32, but the model has TYPE_FP32",
        ),
        (
            'input { name: "x" data_type: TYPE_FP32 dims: [17] }',
            {},
            "[-1, 17], with the batch, but the model has",
        ),
        ("", {"precision": "fp17"}, "fp17"),
        ("", {"threads": "many"}, "threads is 'many', and not an integer"),
        ("", {"pad_value.x": "none"}, "pad_value.x is 'none', and not a number"),
        ("", {"pad_value.q": "0"}, "names the input 'q'"),
        ("", {"memory_limit": "100"}, "limit"),
        ('default_model_filename: "other.onnx"', {}, "other.onnx"),
    ],
)
def test_a_wrong_configuration_names_its_fault(server, write, text, given, cause):
    write("model", networks.perceptron(16, 1), text, parameters=given)
    assert cause in server.try_load("model")


# ---- Batches


def test_requests_share_a_run_where_their_shapes_agree(server, client, serve):
    model = networks.classifier()
    serve(model, waits_for(6))
    feeds = [{"image": normal(rows, 3, 150, 150, seed=rows)} for rows in (1, 2, 3)]
    for answer, feed in zip(client.infer_all(requests(feeds)), feeds, strict=True):
        assert_right(answer, model, feed)
    assert batch_sizes(server) == {6: 1}
    assert server.statistics("model")["inference_count"] == 6


def test_text_of_different_lengths_is_padded_and_cut_back(server, client, serve):
    model = networks.encoder()
    serve(model, waits_for(5), parameters=PADS)
    feeds = [sentence(12), sentence(9, rows=2), sentence(11), sentence(12)]
    for answer, feed in zip(client.infer_all(requests(feeds)), feeds, strict=True):
        assert_right(answer, model, feed)
    assert batch_sizes(server) == {5: 1}


def test_a_bad_request_fails_alone_within_its_batch(server, client, serve):
    model = networks.encoder()
    serve(model, waits_for(6), parameters=PADS)
    good = [sentence(length) for length in (9, 10, 11, 12)]
    beyond = sentence(10) | {"tokens": np.full((1, 10), 100)}
    unequal = sentence(12) | {"mask": np.ones((1, 9), np.int64)}
    wrong_type = sentence(9) | {"mask": np.ones((1, 9), np.int32)}
    wrong_rank = sentence(9) | {"mask": np.ones((1, 9, 1), np.int64)}
    answers = client.infer_all(requests([beyond, unequal, wrong_type, wrong_rank, *good]))
    assert "index 100 is outside an axis of 100" in answers[0]
    assert "9" in answers[1] and "12" in answers[1]
    assert "INT32" in answers[2] and "mask" in answers[3]
    for answer, feed in zip(answers[4:], good, strict=True):
        assert_right(answer, model, feed)
    counts = server.statistics("model")["inference_stats"]
    assert counts["success"]["count"] == 4 and counts["fail"]["count"] >= 2


def two_outputs():
    g = Graph("two_outputs")
    x = g.inp("x", ["batch", 64])
    g.out(g.linear(x, 64, 64), "a", ["batch", 64])
    g.out(g.Neg(x), "b", ["batch", 64])
    return g.model()


def test_each_request_gets_the_outputs_that_it_names(client, serve):
    serve(two_outputs(), waits_for(2))
    x = normal(1, 64)
    answers = client.infer_all([{"model": "model", "feed": {"x": x}, "outputs": [name]} for name in "ab"])
    assert [list(answer) for answer in answers] == [["a"], ["b"]] and (answers[1]["b"] == -x).all()


def test_a_memory_limit_runs_a_batch_in_slices_and_refuses_what_cannot_fit(client, serve):
    model = networks.classifier()
    serve(
        model,
        "max_batch_size: 16",
        parameters={"memory_limit": "24MiB", "threads": 1, "shape.image": "1x3x8x8"},
    )
    assert "limit" in client.infer("model", {"image": normal(1, 3, 1200, 1200)})
    feed = {"image": normal(16, 3, 200, 200)}
    assert_right(client.infer("model", feed), model, feed)


# ---- Memory


@pytest.mark.parametrize("memory", ["system", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("count", [1, 3])
def test_shared_memory(client, serve, memory, count):
    if memory == "cuda" and ingot.gpu_count() == 0:
        pytest.skip("there is no GPU")
    model = networks.encoder()
    serve(model, waits_for(count), parameters=PADS)
    for lengths in [8, 8, 8], [8, 7, 6]:
        feeds = [sentence(length) for length in lengths[:count]]
        answers = client.infer_all(requests(feeds, memory=memory, outputs=["hidden"]))
        for answer, feed in zip(answers, feeds, strict=True):
            assert_right(answer, model, feed)


def test_an_output_may_take_the_shared_memory_of_an_input(client, serve):
    model = networks.perceptron(64, 2)
    serve(model)
    feed = {"x": normal(4, 64)}
    assert_right(client.infer("model", feed, memory="system", outputs=["y"], in_place=True), model, feed)


def test_an_ensemble_passes_tensors_from_one_model_to_the_next(server, client, serve, write):
    serve(networks.perceptron(64, 1), waits_for(2), name="layer")
    steps = [
        f'step {{ model_name: "layer" model_version: -1 input_map {{ key: "x" value: "{source}" }} '
        f'output_map {{ key: "y" value: "{result}" }} }}'
        for source, result in [("x", "between"), ("between", "y")]
    ]
    tensors = [
        f'{role} {{ name: "{name}" data_type: TYPE_FP32 dims: [64] }}'
        for role, name in (("input", "x"), ("output", "y"))
    ]
    write("model", b"")
    lines = ['platform: "ensemble" max_batch_size: 2', *tensors, "ensemble_scheduling {", *steps, "}"]
    server.write("model", b"", "\n".join(lines))
    server.load("model")
    layer = peer_session(networks.perceptron(64, 1))
    for feeds in [{"x": normal(2, 64)}], [{"x": normal(1, 64, seed=seed)} for seed in range(2)]:
        for answer, feed in zip(client.infer_all(requests(feeds)), feeds, strict=True):
            assert_close(answer["y"], layer.run(None, {"x": layer.run(None, feed)[0]})[0], TOLERANCE)


def test_instances_share_one_copy_of_the_weights(server, client, serve, device):
    model, weight_bytes = networks.perceptron(2048, 4), 4 * 4 * 2048**2
    engine = ingot.build(model, device=device, effort=0).to_bytes()
    serve(networks.perceptron(8, 1), name="first")
    before = server.resident_bytes()
    serve(engine, instances=4, file="model.engine")
    feeds = [{"x": normal(4, 2048, seed=seed)} for seed in range(8)]
    assert_right(client.infer_all(requests(feeds))[-1], model, feeds[-1])
    assert server.resident_bytes() - before < 2 * weight_bytes
    (usage,) = server.statistics("model")["memory_usage"]
    assert weight_bytes <= usage["byte_size"] < 1.1 * weight_bytes


# ---- Sequences


def running_sum():
    g = Graph("running_sum")
    rows = g.Gather(np.arange(10, dtype=np.float32), g.inp("x", ["batch", 1], I64))
    total = g.Add(g.inp("state", ["batch", 1]), rows)
    g.out(g.Identity(total), "y", ["batch", 1])
    g.out(total, "stateN", ["batch", 1])
    return g.model()


SERVERS_STATE = """max_batch_size: 4 sequence_batching { direct {} max_sequence_idle_microseconds: 60000000
  state { input_name: "state" output_name: "stateN" data_type: TYPE_FP32 dims: [1]
          initial_state { name: "zeros" data_type: TYPE_FP32 dims: [1] zero_data: true } } }"""
DIRECT = "max_batch_size: 4 sequence_batching { direct {} max_sequence_idle_microseconds: 60000000 }"


def step(sequence, x, start=False, end=False):
    flags = {"sequence_id": sequence, "sequence_start": start, "sequence_end": end}
    return {"model": "model", "feed": {"x": np.array([[x]])}, **flags}


@pytest.mark.parametrize(
    ("text", "given"), [("", {"state": "auto"}), (DIRECT, {"state.stateN": "state"}), (SERVERS_STATE, {})]
)
def test_each_sequence_has_its_own_state(client, serve, text, given):
    configuration = serve(running_sum(), text, instances=2, parameters=given)
    assert [tensor["name"] for tensor in configuration["input"] + configuration["output"]] == ["x", "y"]

    def sums(*steps):
        return [
            answer if isinstance(answer, str) else answer["y"].item() for answer in client.infer_all(steps)
        ]

    assert sums(step(1, 1, start=True), step(2, 2, start=True), step("1", 3, start=True)) == [1, 2, 3]
    assert sums(step("1", 4)) == [7]
    failure, *others = sums(step(1, 10), step(2, 5), step("1", 1, end=True))
    assert "index 10" in failure and others == [7, 8]
    assert sums(step(1, 6, end=True), step(2, 9, end=True)) == [7, 16]
    assert sums(step(1, 2, start=True, end=True)) == [2]
    assert "START" in sums(step(2, 1))[0]


def test_abandoned_sequences_give_back_their_state(client, serve):
    g = Graph("large_state")
    state = g.Add(g.inp("state", [1 << 20]), g.Cast(g.Reshape(g.inp("x", [1, 1], I64), [1]), to=1))
    g.out(g.ReduceMax(state), "y", [1])
    g.out(state, "stateN", [1 << 20])
    text = "sequence_batching { max_sequence_idle_microseconds: 1000 }"
    serve(g.model(), text, parameters={"state": "auto", "memory_limit": "32MiB", "threads": 1})
    for sequence in range(1, 20):
        assert client.infer_all([step(sequence, 3, start=True)])[0]["y"] == 3


# ---- Versions, and TensorRT's repositories


def scaled_by(factor):
    g = Graph("scaled")
    g.out(g.Mul(g.inp("x", ["batch", 4]), float(factor)), "y", ["batch", 4])
    return g.model()


def test_a_new_version_takes_over_and_a_damaged_one_does_not(server, client, serve):
    feed = {"x": np.ones((1, 4), np.float32)}
    serve(scaled_by(1))
    server.write("model", b"no model", version=2)
    assert "model.onnx" in server.try_load("model")
    assert client.infer("model", feed)["y"].max() == 1
    server.write("model", scaled_by(2), version=2)
    server.load("model")
    assert client.infer("model", feed)["y"].max() == 2


def test_a_repository_for_tensorrt_is_served_once_its_engines_are_built_again(
    server, client, serve, device, monkeypatch
):
    monkeypatch.setenv("INGOT_DEVICE", device)
    model, program = networks.perceptron(16, 2), trt_programs.Program(device)
    program.parse(model)
    program.network.get_input(0).name, program.network.get_output(0).name = "input__0", "output__0"
    profile = program.builder.create_optimization_profile()
    profile.set_shape("input__0", (1, 16), (4, 16), (8, 16))
    program.config.add_optimization_profile(profile)
    plan = bytes(program.builder.build_serialized_network(program.network, program.config))
    text = """input { name: "input__0" data_type: TYPE_FP32 dims: [4, 4] reshape { shape: [16] } }
              output { name: "output__0" data_type: TYPE_FP32 dims: [16] }"""
    serve(plan, waits_for(2) + text, backend='platform: "tensorrt_plan"', file="model.plan")
    xs = [normal(1, 16, seed=seed) for seed in range(2)]
    for answer, x in zip(
        client.infer_all(requests([{"input__0": x.reshape(1, 4, 4)} for x in xs])), xs, strict=True
    ):
        assert_right({"y": answer["output__0"]}, model, {"x": x})
    assert batch_sizes(server) == {2: 1}


def test_no_answer_is_wrong_or_lost_under_load(server, write, device):
    write("model", b"")
    result = soak(server, device, clients=16, requests=4000)
    assert result.failures == {} and result.counts["refused with its cause"] > 100
    assert result.counts["right from version 1"] > 1000 and result.mean_batch > 2

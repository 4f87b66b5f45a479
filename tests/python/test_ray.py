import concurrent.futures
import importlib.util
import json
import os
import signal
import socket
import urllib.error
import urllib.request
from unittest import mock

import local_ray
import networks
import numpy as np
import pytest
from judge import assert_close
from onnx_graph import Graph

import ingot

pytestmark = [
    pytest.mark.full,
    pytest.mark.skipif(importlib.util.find_spec("ray") is None, reason="Ray is not installed"),
]


@pytest.fixture(scope="module")
def ray():
    with mock.patch.dict(os.environ):
        local_ray.confine()
        yield importlib.import_module("ray")


@pytest.fixture
def cluster(ray, tmp_path):
    """Two nodes of one core. Each has its own cache, and the second has no more than the oldest kernels."""
    from ray.cluster_utils import Cluster

    nodes = Cluster()
    oldest = "portable" if os.uname().machine == "x86_64" else "neon"
    for name, options, isa in (("first", local_ray.HEAD, ""), ("second", local_ray.NODE, oldest)):
        with mock.patch.dict(os.environ, INGOT_CACHE_DIR=str(tmp_path / name), INGOT_CPU_ISA=isa):
            nodes.add_node(num_cpus=1, **options)
    ray.init(nodes.address, runtime_env=local_ray.runtime_env())
    assert [node["NodeManagerAddress"] for node in ray.nodes()] == ["127.0.0.1"] * 2
    yield
    ray.shutdown()
    nodes.shutdown()


def test_rows_of_any_shape_run_and_a_bad_one_fails_alone(ray):
    engine = ingot.build(networks.encoder(), device="cpu")
    rows = [{name: x[0] for name, x in networks.sentences(1, length).items()} for length in (5, 9, 5)]
    expected = [engine({name: x[None] for name, x in row.items()})["hidden"][0] for row in rows]
    predictor = ingot.ray.Predictor(engine, {"tokens": "words"})
    rows = [{"words": row["tokens"], "mask": row["mask"].tolist()} for row in rows]

    *results, missing, wrong = predictor.run_rows([*rows, {"mask": [1]}, {"words": [1.5], "mask": [1]}])
    assert_close([result["hidden"] for result in results], expected, 1e-5)
    assert "no column 'words'" in str(missing) and wrong.code == "bad_type"

    columns = {name: np.fromiter((np.array(row[name]) for row in rows), object) for name in rows[0]}
    batch = predictor(columns | {"id": np.arange(3)})
    assert list(batch) == ["id", "hidden"]
    assert_close(list(batch["hidden"]), expected, 1e-5)


@pytest.mark.parametrize("built_for", ["cpu", "sm_80"])
def test_no_row_is_lost_when_a_worker_is_killed(ray, cluster, tmp_path, built_for, request):
    if built_for != "cpu":
        request.getfixturevalue("nvrtc")

    class Mortal(ingot.ray.Predictor):
        def __init__(self, engine):
            super().__init__(engine, device="cpu")
            node = os.environ["INGOT_CACHE_DIR"].rpartition("/")[2]
            (tmp_path / f"worker-{os.getpid()}").write_text(f"{node} {engine.load_report.cache_miss}")

        def __call__(self, batch):
            if 100 in batch["id"] and not (tmp_path / "killed").exists():
                (tmp_path / "killed").touch()
                os.kill(os.getpid(), signal.SIGKILL)
            return super().__call__(batch)

    model, pictures = networks.classifier(), networks.normal(200, 3, 16, 16)
    dataset = ray.data.from_items(
        [{"id": i, "image": x} for i, x in enumerate(pictures)], override_num_blocks=20
    )
    rows = dataset.map_batches(
        Mortal,
        fn_constructor_args=[ingot.build(model, device=built_for)],
        batch_size=10,
        compute=ray.data.ActorPoolStrategy(size=2),
    ).take_all()

    rows.sort(key=lambda row: row["id"])
    assert [row["id"] for row in rows] == list(range(200))
    expected = ingot.build(model, device="cpu")(pictures)["scores"]
    assert_close(np.stack([row["scores"] for row in rows]), expected, 2e-5)
    assert (tmp_path / "killed").exists()
    workers = [path.read_text().partition(" ") for path in tmp_path.glob("worker-*")]
    assert {node for node, _, _ in workers} == {"first", "second"}
    # A plan for the CPU fits every CPU. Any other is made again once on a node, and not by each worker.
    planned_again = sorted(node for node, _, miss in workers if miss)
    assert planned_again == ([] if built_for == "cpu" or ingot.gpu_count() else ["first", "second"])


def test_serve_runs_requests_in_batches(ray, cluster):
    from ray import serve

    g = networks.Graph("counting")
    x = g.inp("x", ["batch", 4])
    g.out(g.Mul(x, 2.0), "twice", ["batch", 4])
    g.out(g.Expand(g.dim(x, 0), g.dim(x, 0)), "batch_size", ["batch"], networks.I64)
    engine = ingot.build(g.model(), device="cpu")
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    serve.start(proxy_location="HeadOnly", http_options={"host": "127.0.0.1", "port": port})

    def post(row):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        return json.load(opener.open(f"http://127.0.0.1:{port}/", json.dumps(row).encode()))

    try:
        # A batch waits until it is full. Its size is an output, so the compiler takes the rows to be linked.
        batches = {"max_batch_size": 4, "batch_wait_timeout_s": 600, "independent_rows": True}
        handle = serve.run(ingot.ray.deployment(engine, **batches))
        rows = networks.normal(8, 4)
        answers = [response.result() for response in [handle.remote(row) for row in rows]]
        assert_close(np.stack([answer["twice"] for answer in answers]), 2 * rows, 0)
        assert [answer["batch_size"] for answer in answers] == [4] * 8

        with concurrent.futures.ThreadPoolExecutor(4) as threads:
            *good, bad = (threads.submit(post, {"x": [1] * size}) for size in (4, 4, 4, 5))
        assert [answer.result() for answer in good] == [{"twice": [2, 2, 2, 2], "batch_size": 3}] * 3
        assert isinstance(bad.exception(), urllib.error.HTTPError) and bad.exception().code == 400
    finally:
        serve.shutdown()


def test_requests_do_not_affect_each_other(ray):
    g = Graph("centred")
    x = g.inp("x", ["batch", 4])
    g.out(g.Sub(x, g.ReduceMean(x, axes=[0])), "y", ["batch", 4])
    predictor, rows = ingot.ray.Predictor(g.model(), device="cpu"), list(networks.normal(3, 4))
    assert not any(result["y"].any() for result in predictor.run_rows(rows))
    assert all(result["y"].any() for result in predictor.run_rows(rows, independent_rows=True))

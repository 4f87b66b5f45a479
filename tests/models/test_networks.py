"""Whole networks against ONNX Runtime."""

import networks
import pytest
from bench.models import suite
from judge import assert_close, assert_matches_peer, peer_session

import ingot


@pytest.mark.parametrize("name", networks.WITH_FEEDS)
@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-4), ("fp16", 5e-3), ("bf16", 4e-2)])
def test_small_network(name, precision, tolerance, device):
    model, feeds = networks.WITH_FEEDS[name]()
    assert_matches_peer(model, feeds * 3, device, tolerance, precision=precision)


@pytest.mark.parametrize("name", networks.WITH_FEEDS)
@pytest.mark.parametrize("target", ["sm_90", "sm_80"])
def test_compiles_for_a_gpu_that_need_not_be_here(name, target, nvrtc):
    model, _ = networks.WITH_FEEDS[name]()
    (plan,) = ingot.build(model, device=target, precision="fp16", effort=0).info().plans
    assert plan.target == target
    assert plan.typical_memory.code > 0


@pytest.mark.full
@pytest.mark.parametrize("name", suite.SUITE)
def test_suite_model(name, device):
    path = suite.exported(name, suite.DEFAULT_FOLDER)
    engine, peer = ingot.build(path, device=device, effort=0), peer_session(path, optimize=True, threads=0)
    row = suite.Row(name, suite.SUITE[name].shapes[0])
    for size in row, row.odd():
        (actual,) = engine(size.sample()).values()
        assert_close(actual, peer.run(None, {"input": size.sample()})[0], 1e-4, size.size)

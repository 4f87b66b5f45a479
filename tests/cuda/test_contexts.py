"""Ingot works in the caller's CUDA context, and leaves the thread's as it was."""

import os
from concurrent.futures import ThreadPoolExecutor

import networks
import numpy as np
import pytest
from networks import normal
from onnx_graph import I64, Graph
from stand_in import GpuArray, on_stand_in

import ingot
import ingot.tensorrt as trt

X = normal(2, 16)


def small_engine(device="cuda", **options):
    return ingot.build(networks.perceptron(16, 4), device=device, effort=0, **options)


def run_on_own_stream(driver, engine):
    """Three times, since later runs replay a graph."""
    context, stream, x = engine.create_context(), driver.stream(), GpuArray(driver, X)
    for _ in range(3):
        context.run({"x": x}, stream=stream)
        assert driver.take_launched(x.address)


@on_stand_in()
def test_an_engine_works_in_a_context_that_the_program_made(driver):
    own = driver.make("cuCtxCreate_v2", 0, 0)
    engine = ingot.build(networks.perceptron(16, 4), device="cuda")
    run_on_own_stream(driver, engine)
    with ThreadPoolExecutor(1) as other_thread:
        other_thread.submit(engine, X).result()
        assert other_thread.submit(driver.current_context).result() is None
    assert driver.current_context() == own
    assert driver.count("cuDevicePrimaryCtxRetain") == 0


@on_stand_in()
def test_so_does_tensorrts_interface(driver):
    driver.make("cuCtxCreate_v2", 0, 0)
    engine = trt.Runtime(trt.Logger()).deserialize_cuda_engine(small_engine("sm_90").to_bytes())
    context, addresses = engine.create_execution_context(), [driver.allocate(X.nbytes) for _ in "xy"]
    context.set_input_shape("x", X.shape)
    for name, address in zip("xy", addresses, strict=True):
        context.set_tensor_address(name, address)
    assert context.execute_async_v3(driver.stream())
    assert all(map(driver.take_launched, addresses))


@on_stand_in()
def test_engines_of_two_contexts_share_nothing_but_the_limit(driver):
    ingot.set_memory_limit("64MiB", "cuda")
    in_primary = small_engine()
    driver.make("cuCtxCreate_v2", 0, 0)
    in_own = small_engine()
    for engine in [in_primary, in_own] * 3:
        engine(X)
    assert ingot.memory_usage("cuda").limit == 64 << 20

    with pytest.raises(ingot.Error, match="current when the engine was loaded"):
        run_on_own_stream(driver, in_primary)
    assert driver.take_breaches()


@on_stand_in()
def test_a_variant_is_built_in_its_engines_context(driver):
    g = Graph("variants")
    g.out(g.ReduceSum(g.inp("x", [2, 16]), g.inp("axes", [1], I64), keepdims=0), "y", [None])
    driver.make("cuCtxCreate_v2", 0, 0)
    engine = ingot.build(g.model(), device="cuda", effort=0)
    with ThreadPoolExecutor(1) as other_thread:
        other_thread.submit(engine, X, np.array([1])).result()
    assert driver.count("cuDevicePrimaryCtxRetain") == 0


@pytest.mark.parametrize("has_context", [False, True])
@on_stand_in(gpus=2)
def test_a_load_on_another_gpu_leaves_the_threads_alone(driver, has_context):
    before = driver.use_primary_context(0) if has_context else None
    engine = small_engine("cuda:1")
    engine(X)
    assert engine.device == "cuda:1"
    del engine
    assert driver.current_context() == before


@pytest.mark.parametrize("kind", ["current primary", "primary", "own"])
@on_stand_in()
def test_a_destroyed_context_leaves_no_dead_handles(driver, kind):
    own = driver.make("cuCtxCreate_v2", 0, 0) if kind == "own" else None
    if kind == "current primary":
        driver.use_primary_context()
    old = small_engine()
    for _ in range(3):
        old(X)
    driver.call("cuCtxDestroy_v2", own) if own else driver.call("cuDevicePrimaryCtxReset_v2", 0)

    with pytest.raises(ingot.Error, match="has been destroyed"):
        old(X)
    new = ingot.load(old.to_bytes(), device="cuda")
    new(X)
    with pytest.raises(ingot.Error, match="has been destroyed"):
        old(X)
    held = driver.count("allocations")
    del old  # Its addresses are now the new engine's.
    assert driver.count("allocations") == held
    new(X)


@on_stand_in()
def test_nor_does_it_leave_the_memory_where_kernels_report(driver):
    engine, feed = ingot.build(networks.encoder(), device="cuda", effort=0), networks.sentences(1, 8)
    context = engine.create_context()
    context.run(feed)
    assert driver.count("cuMemHostAlloc") > 0
    driver.call("cuDevicePrimaryCtxReset_v2", 0)
    for action in lambda: context.run(feed), engine.create_context:
        with pytest.raises(ingot.Error, match="has been destroyed"):
            action()


@on_stand_in()
def test_the_child_of_a_fork_is_told_why_it_has_no_gpu(driver):
    engine = small_engine()
    if (child := os.fork()) == 0:
        try:
            engine(X)
        except ingot.Error as error:
            os._exit(0 if "spawn the process" in str(error) else 1)
        os._exit(1)
    assert os.waitpid(child, 0)[1] == 0

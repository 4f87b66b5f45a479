"""The GPU's runtime against the stand-in driver: graphs, pools, the lives of tensors, and failures."""

import gc
import re
import weakref
from ctypes import byref, c_void_p

import networks
import numpy as np
import pytest
from networks import normal
from onnx_graph import Graph
from stand_in import GpuArray, address_of, on_stand_in

import ingot

X = normal(2, 64)
LAUNCH_FAILED, OUT_OF_MEMORY = 719, 2


def small_engine(**options):
    return ingot.build(networks.perceptron(64, 4), device="cuda", effort=0, **options)


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
@on_stand_in()
def test_a_shape_that_comes_again_is_one_graph_that_follows_the_addresses(driver, precision):
    driver.use_primary_context()
    context, stream = small_engine(precision=precision).create_context(), driver.stream()
    for turn in range(5):
        x, y = GpuArray(driver, X), GpuArray(driver, X)
        context.run({"x": x}, {"y": y}, stream)
        assert driver.take_launched(x.address) and driver.take_launched(y.address)
        assert driver.count("cuGraphLaunch") == turn
        for array in x, y:
            driver.call("cuMemFree_v2", array.address)
        driver.allocate(X.nbytes)  # So that the next ones lie elsewhere.
    assert driver.count("cuGraphInstantiateWithFlags") == 1
    assert driver.count("kernels") == 5 * driver.count("cuLaunchKernelEx")


@on_stand_in()
def test_a_warm_run_neither_allocates_nor_waits(driver):
    driver.use_primary_context()
    context, stream, x = small_engine().create_context(), driver.stream(), GpuArray(driver, X)
    costly = ["cuMemAlloc_v2", "cuMemFree_v2", "cuEventCreate", "cuModuleLoadData", "cuGraphCreate"]
    costly += ["cuStreamSynchronize", "cuEventSynchronize", "cuCtxSynchronize"]
    counts = []
    for _ in range(6):
        context.run({"x": x}, stream=stream)
        counts.append([driver.count(name) for name in costly])
    assert counts[-1] == counts[2]


@on_stand_in()
def test_streams_share_an_arena_unless_they_overlap(driver):
    driver.use_primary_context()
    context, x = small_engine().create_context(), GpuArray(driver, X)
    first, second = driver.stream(), driver.stream()
    for stream in first, second:
        context.run({"x": x}, stream=stream)
    one = ingot.memory_usage("cuda").arenas
    driver.hold(first)
    for stream in first, second:
        context.run({"x": x}, stream=stream)
    assert ingot.memory_usage("cuda").arenas == 2 * one > 0


@on_stand_in()
def test_a_run_can_be_captured(driver):
    driver.use_primary_context()
    context, stream, graph = small_engine().create_context(), driver.stream(), c_void_p()
    x, y = GpuArray(driver, X), GpuArray(driver, X)
    driver.call("cuStreamBeginCapture_v2", stream, 0)
    context.run({"x": x}, {"y": y}, stream)
    driver.call("cuStreamEndCapture", stream, byref(graph))
    assert driver.count("kernels") == 0
    ingot.trim_memory("cuda")
    driver.call("cuGraphLaunch", driver.make("cuGraphInstantiateWithFlags", graph, 0), stream)
    assert driver.take_launched(y.address)


@on_stand_in()
def test_a_refit_reaches_the_weights_of_a_captured_run_or_is_refused(driver):
    def refit(scale):
        engine.refit({w.name: scale * abs(normal(*w.shape, seed=i)) for i, w in enumerate(engine.weights)})

    driver.use_primary_context()
    engine, stream = small_engine(), driver.stream()
    context, x, y = engine.create_context(), GpuArray(driver, X), GpuArray(driver, X)
    driver.call("cuStreamBeginCapture_v2", stream, 0)
    context.run({"x": x}, {"y": y}, stream)
    driver.call("cuStreamEndCapture", stream, byref(c_void_p()))
    for count in 1, 2:
        refit(count)
        assert driver.count("cuMemcpyDtoDAsync_v2") == count
    with pytest.raises(ingot.Error, match="need other kernels than those that were captured"):
        refit(0)
    context = None
    refit(0)


@on_stand_in()
def test_a_captured_variant_outlives_the_others_and_is_not_left_with_old_weights(driver):
    g = Graph("variants")
    hidden = g.Relu(g.MatMul(g.inp("x", ["rows", 64]), g.rand(64, 64)))
    g.out(g.Squeeze(g.MatMul(hidden, g.rand(64, 64))), "y", [None] * 2)  # Its rank depends on the rows.
    driver.use_primary_context()
    engine, stream, graph = ingot.build(g.model(), device="cuda", effort=0), driver.stream(), c_void_p()
    context = engine.create_context()
    xs, ys = ({n: GpuArray(driver, shaped(X[:n])) for n in (1, 2)} for shaped in (np.asarray, np.squeeze))

    def run(rows):
        context.run({"x": xs[rows]}, {"y": ys[rows]}, stream)

    run(1)
    driver.call("cuStreamBeginCapture_v2", stream, 0)
    run(1)
    driver.call("cuStreamEndCapture", stream, byref(graph))
    for rows in 2, 1, 2:
        run(rows)
    ingot.trim_memory("cuda")
    driver.call("cuGraphLaunch", driver.make("cuGraphInstantiateWithFlags", graph, 0), stream)
    with pytest.raises(ingot.Error, match="specialised on its inputs"):
        engine.refit(g.model().SerializeToString())
    context = None
    engine.refit(g.model().SerializeToString())


@on_stand_in()
def test_tensors_that_the_caller_drops_last_until_their_run_ends(driver):
    driver.use_primary_context()
    context, stream, lives = small_engine().create_context(), driver.stream(), []

    def run_and_drop():
        x, y = GpuArray(driver, X), GpuArray(driver, X)
        context.run({"x": x}, {"y": y}, stream)
        lives.extend([weakref.ref(x.host), weakref.ref(y.host)])

    driver.hold(stream)
    for _ in range(4):
        run_and_drop()
    assert all(life() is not None for life in lives)
    driver.call("cuStreamSynchronize", stream)
    run_and_drop()
    assert all(life() is None for life in lives[:-2])

    driver.hold(stream)
    run_and_drop()
    waits = driver.count("cuEventSynchronize")
    context = None
    assert driver.count("cuEventSynchronize") > waits
    assert all(life() is None for life in lives)


@on_stand_in()
def test_an_output_that_another_stream_has_is_not_reused(driver):
    driver.use_primary_context()
    context, x = small_engine().create_context(), GpuArray(driver, X)
    producer, consumer = driver.stream(), driver.stream()

    def output_for(stream):
        return address_of(context.run({"x": x}, stream=producer)["y"], stream)

    assert output_for(producer) == output_for(producer)
    assert output_for(consumer) != output_for(producer)


@on_stand_in()
def test_an_engine_leaves_nothing_behind(driver):
    def use_one():
        engine = small_engine()
        for rows in [*range(1, 40)] * 2:
            for _ in range(2):
                engine(normal(rows, 64))
        del engine
        gc.collect()
        ingot.trim_memory("cuda")
        return driver.count("allocations"), driver.count("objects")

    assert use_one() == use_one()
    assert ingot.memory_usage("cuda").total == 0


@on_stand_in()
def test_an_engine_goes_on_after_any_failure_of_the_driver(driver):
    functions = ["cuModuleLoadData", "cuLaunchKernelEx", "cuGraphAddKernelNode_v2", "cuGraphLaunch"]
    functions += ["cuGraphInstantiateWithFlags", "cuMemcpyHtoDAsync_v2", "cuMemcpyDtoHAsync_v2"]
    for function in functions:
        engine = None
        engine = small_engine()
        driver.fail_next(function, LAUNCH_FAILED)
        with pytest.raises(ingot.Error, match=function) as failure:
            for _ in range(3):
                engine(X)
        assert failure.value.code == "device"
        del failure
        launches = driver.count("cuGraphLaunch")
        for _ in range(3):
            engine(X)
        assert driver.count("cuGraphLaunch") > launches


@on_stand_in(mebibytes=8)
def test_a_full_gpu_is_an_error_that_leaves_the_engine_working(driver):
    engine = small_engine()
    with pytest.raises(ingot.Error) as failure:
        engine(normal(1 << 16, 64))
    assert failure.value.code == "out_of_memory"
    assert engine(X)["y"].shape == X.shape


@on_stand_in()
def test_a_loaded_engine_needs_no_copy_of_its_weights_on_the_host(driver, tmp_path):
    model, path = networks.perceptron(1024, 2), tmp_path / "model.engine"
    saved = ingot.build(model, device="sm_90,cpu", effort=0).to_bytes()
    path.write_bytes(saved)
    engine = ingot.load(path, device="cuda")
    path.write_bytes(b"")
    assert driver.count("cuMemcpyDtoHAsync_v2") == 0
    assert engine.to_bytes() == saved
    assert driver.count("cuMemcpyDtoHAsync_v2") > 0

    engine.refit({weight.name: np.zeros(weight.shape, weight.dtype) for weight in engine.weights})
    engine.save(path)
    assert not ingot.load(path, device="cpu")(normal(1, 1024))["y"].any()


@on_stand_in()
def test_a_refit_keeps_the_kernels_that_were_chosen(driver):
    def kernels():
        return [step.kernel for step in engine.info().plans[0].steps]

    engine = ingot.build(networks.classifier(32, 32), device="cuda", precision="fp16")
    before, compiled = kernels(), driver.count("cuModuleLoadData")
    engine.refit({})
    assert (kernels(), driver.count("cuModuleLoadData")) == (before, compiled)


@on_stand_in()
def test_a_profile_knows_the_peak_of_each_kernels_units(driver):
    def peak(precision):
        steps = ingot.Benchmark(small_engine(precision=precision), {"x": X}).profile(1)
        return max(step.peak_flops for step in steps)

    assert peak("fp16") == 2 * peak("tf32") == 16 * peak("fp32") > 0


def cached_attention(tokens):
    g = Graph("decoder")
    query, *new = (g.inp(name, [1, 8, tokens, 64]) for name in ("query", "key", "value"))
    pasts = [g.inp(f"past_{name}", [1, 8, "past", 64]) for name in ("key", "value")]
    presents = [g.Concat(past, more, axis=2) for past, more in zip(pasts, new, strict=True)]
    g.out(g.linear(g.attend(query, *presents, 8, 64), 512, 64), "y", [1, tokens, 64])
    for present, name in zip(presents, ("key", "value"), strict=True):
        g.out(present, f"present_{name}", [1, 8, "total", 64])
    return g.model()


@on_stand_in()
def test_a_decoder_is_tuned_for_its_prompt_too(driver, cache):
    def kernels_timed(*counts):
        before = driver.count("kernels")
        profiles = [{"tokens": count, "past": 256} for count in counts]
        ingot.build(
            cached_attention("tokens"), device="cuda", precision="fp16", state="auto", shapes=profiles
        )
        return driver.count("kernels") - before

    kernels_timed(1)  # Its timings are now in the cache.
    assert kernels_timed(1, 512) > 0


@on_stand_in()
def test_a_cache_that_is_still_empty_needs_no_room(driver):
    def smallest_mebibytes(length):
        with pytest.raises(ingot.Error, match="the smallest that works") as refusal:
            ingot.build(
                cached_attention(1),
                device="cuda",
                effort=0,
                state="auto",
                shapes={"past": length},
                memory_limit="1MiB",
            )
        return int(re.search(r"works is (\d+)MiB", str(refusal.value))[1])

    assert smallest_mebibytes(8192) == smallest_mebibytes(512)  # A full cache would take 32 MiB, and 2.


@on_stand_in()
def test_the_tuner_runs_nothing_at_sizes_that_the_model_refuses(driver, cache):
    g = Graph("cross")
    x, memory = (g.inp(name, ["batch", "sequence", 32]) for name in ("x", "memory"))
    g.outs(g.MatMul(g.linear(x, 32, 32), g.Transpose(memory, perm=[0, 2, 1])))
    engine = ingot.build(g.model(), device="cuda")
    tuned = driver.count("kernels")
    with pytest.raises(ingot.Error, match="axis 0 must be 2"):
        engine(normal(2, 4, 32), normal(3, 4, 32))  # Sizes of one name may differ, so this builds again.
    assert driver.count("kernels") == tuned > 0

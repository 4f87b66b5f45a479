"""Ctrl-C ends a long call, from Python and on the command line."""

import os
import signal
import threading

import numpy as np
import onnx
import pytest
from onnx_graph import BOOL, I64, Graph

import ingot


def endless_loop():
    """It ends only if `go` is false."""
    g = Graph("endless")
    body = g.sub("body")
    body.inp("i", [], I64)
    body.out(body.Identity(body.inp("going", [], BOOL)), "go on", [], BOOL)
    body.out(body.Neg(body.inp("v", [2])), "next", [2])
    g.out(g.Loop("", g.inp("go", [], BOOL), g.inp("x", [2]), body=body.graph()), "y", [2])
    return g.model()


def products(count, size, has_input=True):
    """A chain of products. Without an input, it is the build that computes it."""
    g = Graph("products")
    weights = g.const(np.eye(size, dtype=np.float32))
    x = g.inp("x", ["rows", size]) if has_input else weights
    for _ in range(count):
        x = g.MatMul(x, weights)
    g.outs(x if has_input else g.MatMul(g.inp("x", ["rows", size]), x))
    return g.model()


@pytest.fixture
def interrupt():
    """Makes a call, which would take long, and sends this process SIGINT meanwhile."""

    def call_and_interrupt(call):
        timer = threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT])
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            call()
        timer.join()

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield call_and_interrupt
    signal.signal(signal.SIGINT, before)


def test_a_loop(device, interrupt):
    engine, x = ingot.build(endless_loop(), device=device), np.float32([1, 2])
    interrupt(lambda: engine(np.array(True), x))
    interrupt(lambda: ingot.Benchmark(engine, {"go": np.array(True), "x": x}))
    assert engine(np.array(False), x)["y"].tolist() == [1, 2]


def test_a_long_check(interrupt):
    engine = ingot.build(products(2000, 256), device="cpu")
    interrupt(lambda: ingot.check(engine, {"x": np.ones((256, 256), np.float32)}))


def test_a_long_run_on_the_cpu(interrupt):
    engine = ingot.build(products(2000, 1024), device="cpu")
    x, y = np.ones((4096, 1024), np.float32), np.zeros((4096, 1024), np.float32)
    context = engine.create_context()
    interrupt(lambda: context.run({"x": x}, out={engine.outputs[0].name: y}))
    assert not y.any()  # The last step never ran.
    assert all((output == 1).all() for output in context.run({"x": x[:1]}).values())


def test_a_long_build(interrupt, cache):
    model = products(2000, 400, has_input=False)
    interrupt(lambda: ingot.load(model, device="cpu"))
    assert not list(cache.rglob("*.engine"))


def test_a_handler_may_run_an_engine():
    engine, x = ingot.build(endless_loop(), device="cpu"), np.float32([1, 2])
    context, results = engine.create_context(), []

    def handle(number, frame):
        results.append(engine(np.array(False), x)["y"].tolist())
        context.cancel()

    before = signal.signal(signal.SIGUSR1, handle)
    threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGUSR1]).start()
    with pytest.raises(ingot.Error, match="cancelled"):
        context.run({"go": np.array(True), "x": x})
    signal.signal(signal.SIGUSR1, before)
    assert results == [[1, 2]]


@pytest.mark.parametrize("command", [["run", "-o", "y.npz"], ["bench"], ["inspect", "--html", "page.html"]])
def test_the_command_line(cli, device, command):
    onnx.save(endless_loop(), cli.folder / "endless.onnx")
    np.savez(cli.folder / "feed.npz", go=np.array(True), x=np.float32([1, 2]))
    process = cli.start(
        *[*command, "endless.onnx", "--input", "feed.npz", "--device", device, "--verbose"],
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    assert any("loaded in" in line for line in process.stderr)
    process.send_signal(signal.SIGINT)
    assert process.communicate(timeout=60)[0] == ""
    assert process.returncode == -signal.SIGINT
    assert {path.name for path in cli.folder.iterdir()} == {"cache", "endless.onnx", "feed.npz"}

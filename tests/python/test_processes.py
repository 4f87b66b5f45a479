"""Forks and exits, while other threads are inside Ingot."""

import subprocess
import sys

import pytest

PRELUDE = """
import os, signal, sys, threading, time
sys.path[:0] = sys.argv[1:]
import networks, ingot

def for_ever(work):
    has_worked = threading.Event()
    def repeat():
        while True:
            work()
            has_worked.set()
    threading.Thread(target=repeat, daemon=True).start()
    has_worked.wait()
"""


def assert_ends_well(program):
    done = subprocess.run(
        [sys.executable, "-c", PRELUDE + program, *sys.path], capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("limit", [None, "24MiB"])
def test_the_child_of_a_fork_can_run(limit):
    """The limit has room for one run at a time, and the parent's never ends in the child."""
    assert_ends_well(f"""
import warnings; warnings.simplefilter("ignore", DeprecationWarning)
engine = ingot.build(networks.perceptron(512, 3), device="cpu", memory_limit={limit!r})
context, feed = engine.create_context(), {{"x": networks.normal(2048, 512)}}
expected = context.run(feed)["y"]
for_ever(lambda: context.run(feed))
for_ever(lambda: engine(feed["x"][:1]))
for _ in range(8):
    time.sleep(0.003)
    if (child := os.fork()) == 0:
        signal.alarm(60)
        os._exit(0 if all((run(feed)["y"] == expected).all() for run in (context.run, engine)) else 1)
    assert os.waitpid(child, 0)[1] == 0
""")


DAEMONS = {
    "runs": """
engine, x = ingot.build(networks.perceptron(512, 2), device="cpu"), networks.normal(64, 512)
for_ever(lambda: engine(x))
""",
    "builds": """
model = networks.classifier().SerializeToString()
for_ever(lambda: ingot.build(model, device="cpu", progress=lambda *_: None))
""",
    "is in an operator of Python's": """
class Slow(ingot.CustomOperator):
    def infer(self, inputs): return inputs
    def run_cpu(self, inputs, outputs): time.sleep(0.001)
ingot.register_operator("Slow", Slow)
network = ingot.Network()
network.add_output(network.add("Slow", network.add_input("x", "float32", [4])))
engine, x = ingot.build(network, device="cpu"), networks.normal(4)
for_ever(lambda: engine(x))
""",
    "uses TensorRT's interface": """
import ingot.tensorrt as trt
os.environ["INGOT_DEVICE"] = "cpu"
saved = ingot.build(networks.perceptron(512, 2), device="cpu").to_bytes()
context = trt.Runtime(trt.Logger()).deserialize_cuda_engine(saved).create_execution_context()
x, y = networks.normal(64, 512), networks.normal(64, 512)
context.set_input_shape("x", x.shape)
for_ever(lambda: context.execute_v2([x.ctypes.data, y.ctypes.data]))
""",
}


@pytest.mark.parametrize("doing", DAEMONS)
def test_python_exits_while_a_daemon_thread(doing):
    for _ in range(2):
        assert_ends_well(DAEMONS[doing])

"""Drivers, compilers and GPUs that are too old, or broken."""

import os

import networks
import onnx
import pytest
from judge import assert_close, peer_session
from networks import normal
from stand_in import environment, on_stand_in

import ingot
import ingot.tensorrt as trt

MODEL = networks.perceptron(16, 1)
NO_DEVICE, VERSION_MISMATCH = 100, 803


class Log(trt.ILogger):
    text = ""

    def log(self, severity, message):
        self.text += message


def assert_auto_takes_the_cpu():
    engine, feed = ingot.build(MODEL), {"x": normal(2, 16)}
    assert engine.device == "cpu"
    assert_close(engine(feed)["y"], peer_session(MODEL).run(None, feed)[0], 1e-5)
    return engine.to_bytes()


def assert_no_silent_cpu(cause):
    saved, log = assert_auto_takes_the_cpu(), Log()
    with pytest.raises(ingot.Error, match=cause):
        ingot.load(saved, device="cuda")
    assert trt.Runtime(log).deserialize_cuda_engine(saved) is None
    assert cause in log.text
    os.environ["INGOT_DEVICE"] = "cpu"
    assert trt.Runtime(log).deserialize_cuda_engine(saved) is not None


@on_stand_in(version=11080)
def test_a_driver_that_is_too_old(driver):
    assert_no_silent_cpu("too old")


@on_stand_in(init=VERSION_MISMATCH)
def test_a_driver_that_does_not_start(driver):
    assert_no_silent_cpu("does not start")


@on_stand_in(capability=35)
def test_a_gpu_that_is_too_old(driver):
    assert_no_silent_cpu("too old")


@on_stand_in(init=NO_DEVICE)
def test_a_driver_without_a_gpu_leaves_every_interface_on_the_cpu(driver):
    assert trt.Runtime(Log()).deserialize_cuda_engine(assert_auto_takes_the_cpu()) is not None


@on_stand_in(capability=990)
def test_a_gpu_that_nvrtc_does_not_know(driver):
    assert_no_silent_cpu("cannot compile for sm_990")


def test_code_of_cuda_13_is_compiled_again_for_a_driver_of_12(cli, tmp_path, nvrtc_of):
    def bench(version, release):
        machine = environment(version=version) | {"INGOT_NVRTC": nvrtc_of(release)}
        return cli.finish("bench", "model.engine", "--device", "cuda", "--runs", 1, env=machine)

    onnx.save(MODEL, tmp_path / "model.onnx")
    cli.finish("build", "model.onnx", "--device", "sm_90", env=os.environ | {"INGOT_NVRTC": nvrtc_of("13.0")})
    new_driver, no_compiler, old_driver = bench(13000, "13.0"), bench(12040, "13.0"), bench(12040, "12.0")
    assert (new_driver.returncode, no_compiler.returncode, old_driver.returncode) == (0, 1, 0)
    assert "planned again" not in new_driver.stderr
    assert "this driver for CUDA 12 cannot load" in no_compiler.stderr
    assert "compiled with CUDA 13" in old_driver.stderr

"""Whatever happens to a file that Ingot has opened, the answers stay or an error says why."""

import os
import shutil
from pathlib import Path

import networks
import numpy as np
import onnx
import pytest
from networks import normal
from onnx_graph import save_external

import ingot

X = normal(2, 1024)
STREAMING = "16MiB"


def model_times(factor, depth=4):
    model = networks.perceptron(1024, depth)
    for weight in model.graph.initializer:
        weight.CopyFrom(
            onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(weight) * factor, weight.name)
        )
    return model


@pytest.fixture(scope="module")
def saved():
    """Two engines of one size."""
    return [ingot.build(model_times(factor), device="cpu").to_bytes() for factor in (1, -1)]


@pytest.fixture
def path(tmp_path, saved):
    (tmp_path / "model.engine").write_bytes(saved[0])
    return tmp_path / "model.engine"


def overwrite_keeping_the_time(path, data):
    before = path.stat()
    with path.open("r+b") as file:
        file.write(data)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


CHANGES = {
    "copied over": lambda path, other: path.write_bytes(other),
    "truncated": lambda path, other: path.write_bytes(b""),
    "copied over with its old time": overwrite_keeping_the_time,
}


@pytest.mark.parametrize("limit", [None, "256MiB"])
@pytest.mark.parametrize("change", CHANGES)
def test_a_loaded_engine_does_not_need_its_file(path, saved, change, limit, device):
    engine = ingot.load(path, device=device, memory_limit=limit)
    before, whole = engine(X), engine.to_bytes()
    CHANGES[change](path, saved[1])
    np.testing.assert_equal(engine(X), before)
    assert engine.to_bytes() == whole
    assert engine.info().file_bytes == len(whole)
    engine.refit({})
    np.testing.assert_equal(engine(X), before)


@pytest.mark.parametrize("limit", [None, "256MiB"])
def test_an_engine_can_be_written_to_its_own_file(path, saved, limit):
    engine = ingot.load(path, device="cpu", memory_limit=limit)
    with path.open("wb") as file:
        file.write(engine.to_bytes())
    assert path.read_bytes() == saved[0]


@pytest.mark.parametrize("change", CHANGES)
def test_streaming_from_a_changed_file_is_an_error(path, saved, change):
    engine = ingot.load(path, device="cpu", memory_limit=STREAMING)
    engine(X)
    CHANGES[change](path, saved[1])
    for action in lambda: engine(X), engine.to_bytes, lambda: engine.save(path.with_stem("copy")):
        with pytest.raises(ingot.Error, match=r"model\.engine' has changed"):
            action()


def test_streaming_goes_on_when_the_file_is_renamed_or_replaced(path, saved):
    engine = ingot.load(path, device="cpu", memory_limit=STREAMING)
    before = engine(X)
    moved = path.rename(path.with_stem("moved"))
    np.testing.assert_equal(engine(X), before)
    ingot.load(saved[1], device="cpu").save(moved)
    np.testing.assert_equal(engine(X), before)
    assert engine.to_bytes() == saved[0]


@pytest.mark.parametrize("map_files", [False, True])
def test_a_file_is_mapped_only_on_request(path, map_files):
    engine = ingot.load(path, device="cpu", map_files=map_files)
    assert (str(path) in Path("/proc/self/maps").read_text()) == map_files
    assert engine(X)["y"].shape == X.shape


@pytest.mark.parametrize("limit", [None, "64MiB"])
@pytest.mark.parametrize("entry", [ingot.build, ingot.load], ids=["build", "load"])
@pytest.mark.parametrize("save", [onnx.save, save_external], ids=["one file", "external data"])
def test_a_build_does_not_follow_its_files(tmp_path, cache, save, entry, limit):
    folder, other = tmp_path / "model", tmp_path / "other"
    for place, factor in (folder, 1), (other, -1):
        place.mkdir()
        save(model_times(factor, 1), place / "model.onnx")

    def spoil(phase, done, total):
        for file in folder.iterdir():
            shutil.copyfile(other / file.name, file) if done == 0 else file.write_bytes(b"")

    engine = entry(folder / "model.onnx", device="cpu", memory_limit=limit, progress=spoil)
    np.testing.assert_equal(engine(X), ingot.build(model_times(1, 1), device="cpu")(X))


def test_a_network_does_not_follow_its_files(tmp_path):
    onnx.save(model_times(1, 1), tmp_path / "model.onnx")
    network = ingot.Network(tmp_path / "model.onnx")
    (tmp_path / "model.onnx").write_bytes(b"")
    np.testing.assert_equal(
        ingot.build(network, device="cpu")(X), ingot.build(model_times(1, 1), device="cpu")(X)
    )

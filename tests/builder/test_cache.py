import resource
import signal

import networks
import numpy as np
import onnx
import pytest
from networks import normal
from onnx_graph import Graph, save_external

import ingot


def miss(model, **options):
    return ingot.load(model, device="cpu", **options).load_report.cache_miss


def entries(cache):
    return sorted((cache / "engines").iterdir())


def test_says_why_it_misses(cache, classifier):
    assert miss(classifier) == "this model is not in the cache"
    assert miss(classifier) == miss(classifier.read_bytes()) == miss(classifier, memory_limit="1G") == ""
    assert (
        miss(classifier, shapes={"batch": 4}) == "this model is in the cache only for another set of options"
    )


def test_the_folder_follows_xdg_and_then_home(cli, tmp_path, monkeypatch):
    def folder():
        return cli("cache").stdout.partition(": ")[0]

    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "xdg"))
    assert folder() == str(tmp_path / "cache")
    monkeypatch.delenv("INGOT_CACHE_DIR")
    assert folder() == str(tmp_path / "xdg" / "ingot")
    monkeypatch.setenv("XDG_CACHE_HOME", "relative")  # XDG says to ignore such a path.
    assert folder() == str(tmp_path / "home" / ".cache" / "ingot")


def test_is_keyed_by_content_and_not_by_name(cache, tmp_path):
    save_external(networks.perceptron(24, 1), tmp_path / "model.onnx")
    x, data = normal(1, 24), tmp_path / "model.onnx.data"
    before = ingot.load(tmp_path / "model.onnx", device="cpu")(x)["y"]
    (-np.fromfile(data, np.float32)).tofile(data)
    assert not np.allclose(ingot.load(tmp_path / "model.onnx", device="cpu")(x)["y"], before)


def test_a_damaged_entry_is_rebuilt(cache, classifier):
    miss(classifier)
    (entry,) = entries(cache)
    for damage in (
        lambda data: data[:500],
        lambda data: data[:5000] + b"garbage" + data[5007:],
        lambda data: b"",
    ):
        entry.write_bytes(damage(entry.read_bytes()))
        assert miss(classifier) == "its entry in the cache is damaged"
    assert miss(classifier) == ""


def test_a_folder_that_cannot_be_written_costs_only_a_build(cli, classifier, cache):
    cache.write_text("a file stands in its way")
    assert "the engine is not cached" in cli("bench", classifier, "--runs", 1).stderr


def test_a_full_disk_costs_only_a_build(cli, classifier, cache):
    def small_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    result = cli.finish("bench", classifier, "--device", "cpu", "--runs", 1, preexec_fn=small_disk)
    assert result.returncode == 0 and "the engine is not cached" in result.stderr
    assert entries(cache) == []


def test_processes_can_race_for_one_entry(cli, classifier, cache, tmp_path):
    np.save(tmp_path / "x.npy", normal(1, 3, 8, 8))
    processes = [cli.start("run", classifier, "--device", "cpu", "-i", "x.npy") for _ in range(8)]
    results = {(process.communicate()[0], process.returncode) for process in processes}
    assert [status for _, status in results] == [0]
    assert len(entries(cache)) == 1


def test_the_least_recently_used_go_first(cache, monkeypatch):
    monkeypatch.setenv("INGOT_CACHE_LIMIT", "700KB")
    first, second, third = (networks.perceptron(256, 1) for _ in range(3))
    onnx.helper.set_model_props(second, {"name": "second"})
    onnx.helper.set_model_props(third, {"name": "third"})
    miss(first), miss(second), miss(first), miss(third)
    assert len(entries(cache)) == 2
    assert miss(first) == ""


def test_lists_and_clears_only_its_own_files(cli, classifier, cache):
    miss(classifier)
    (cache / "notes.txt").write_text("someone else's")
    assert "cpu image[batch, 3, height, width]" in cli("cache").stdout
    assert "removed 1 engine" in cli("cache", "clear").stdout
    assert [path.name for path in cache.rglob("*") if path.is_file()] == ["notes.txt"]


class Repeat(ingot.CustomOperator):
    def __init__(self, times):
        self.times = times

    def infer(self, inputs):
        return [ingot.TensorType(inputs[0].dtype, [inputs[0].shape[0] * self.times])]

    def run_cpu(self, inputs, outputs):
        outputs[0][:] = np.resize(inputs[0], outputs[0].shape)


@pytest.mark.parametrize("source", ["model", "engine for another device"])
def test_it_follows_the_operators_that_are_registered(cache, source, nvrtc):
    g = Graph("replaced")
    g.out(g.Gelu(g.inp("x", [4]), domain="com.microsoft"), "y", [None])
    model, x = g.model(), np.arange(4, dtype=np.float32)
    model.opset_import.append(onnx.helper.make_opsetid("com.microsoft", 1))
    data = model if source == "model" else ingot.build(model, device="sm_80").to_bytes()
    own = ingot.load(data, device="cpu")(x)["y"]
    try:
        for times in 1, 2:
            ingot.register_operator("com.microsoft.Gelu", lambda times=times: Repeat(times))
            np.testing.assert_array_equal(ingot.load(data, device="cpu")(x)["y"], np.tile(x, times))
    finally:
        ingot.register_operator("com.microsoft.Gelu", None)
    np.testing.assert_array_equal(ingot.load(data, device="cpu")(x)["y"], own)
    assert miss(data) == ""

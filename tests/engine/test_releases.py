"""Engines that earlier builds saved. tests/support/engine_fixtures.py adds those of a new release."""

import json

import engine_fixtures
import numpy as np
import pytest
from judge import assert_close

import ingot
import ingot.tensorrt as trt

FIXTURES = sorted(engine_fixtures.FOLDER.glob("*.engine"))
each_fixture = pytest.mark.parametrize("path", FIXTURES, ids=lambda path: path.stem)


@pytest.fixture(autouse=True)
def operators(cache):
    engine_fixtures.register_operators()


def assert_gives_what_it_gave(engine, path):
    steps, expected, tolerance = engine_fixtures.recorded(path)
    outputs = engine_fixtures.last_outputs(engine, steps)
    assert outputs.keys() == expected.keys()
    for name, output in outputs.items():
        assert_close(output, expected[name], tolerance)


def of_kind(kind):
    paths = [path for path in FIXTURES if path.stem.endswith(f"-{kind}")]
    return pytest.mark.parametrize("path", paths, ids=lambda path: path.stem)


def test_this_release_has_a_fixture_of_each_kind():
    assert {engine_fixtures.path_of(kind) for kind in engine_fixtures.KINDS} <= set(FIXTURES)


@each_fixture
def test_it_opens(path, device):
    assert_gives_what_it_gave(ingot.load(path, device=device), path)


@each_fixture
def test_it_is_built_again(path):
    assert_gives_what_it_gave(ingot.build(ingot.build(path, device="cpu").to_bytes(), device="cpu"), path)


def test_its_new_plan_is_cached(device):
    first, second = (ingot.load(engine_fixtures.FOLDER / "format1.engine", device=device) for _ in range(2))
    assert "planned" in first.load_report.cache_miss
    assert second.load_report.cache_miss == ""


@each_fixture
def test_it_is_described_without_a_new_plan(path, cli):
    (feed, *_), outputs, _ = engine_fixtures.recorded(path)
    info = json.loads(cli("inspect", path, "--json").stdout)
    state = info.get("state", {})
    ranks = {
        port["name"]: len(port["shape"]) for port in info["inputs"] if port["name"] not in state.values()
    }
    assert ranks == {name: x.ndim for name, x in feed.items()}
    assert {port["name"] for port in info["outputs"]} - state.keys() == outputs.keys()


@of_kind("fp8_for_two_devices")
def test_the_command_line_refits_all_its_plans(path, cli, tmp_path, nvrtc):
    bias = ingot.load(path, device="cpu").weights[-1]
    np.savez(tmp_path / "new.npz", **{bias.name: np.full(bias.shape, 100, np.float32)})
    cli("refit", path, "new.npz", "-o", "new.engine")
    plans = json.loads(cli("inspect", "new.engine", "--json").stdout)["plans"]
    assert [plan["target"] for plan in plans] == ["sm_90", "cpu"]
    (feed,), _, _ = engine_fixtures.recorded(path)
    assert np.all(ingot.load(tmp_path / "new.engine", device="cpu")(feed)["y"] > 0.999)


@pytest.mark.parametrize(("kind", "layers"), [("int8_convolutions", 6), ("int8_outlier_channels", 2)])
def test_its_ranges_still_find_their_tensors(kind, layers):
    """A layer whose range has lost its name would run in float, and give the right answer slowly."""
    for path in engine_fixtures.FOLDER.glob(f"*-{kind}.engine"):
        steps = ingot.build(path, device="cpu").info().plans[0].steps
        assert not [step.nodes for step in steps if "no range" in step.reason]
        assert sum(bool(step.precision) for step in steps) >= layers


@of_kind("cache_in_place_of_a_concat")
def test_its_caches_are_still_appended_in_place(path, device):
    assert ingot.load(path, device=device).has_state_rows


@of_kind("int4_with_calibration")
def test_its_weights_stay_packed(path):
    engine = ingot.load(path, device="cpu")
    assert engine.memory().weights < sum(np.prod(weight.shape) for weight in engine.weights) * 2


@of_kind("pytorch_program")
def test_it_is_refitted_under_pytorchs_names(path):
    engine, ((feed, _), _, _) = ingot.load(path, device="cpu"), engine_fixtures.recorded(path)
    engine.refit({"weight": np.zeros((24, 24), np.float32), "bias": np.ones(24, np.float32)})
    (output,) = engine.create_context().run(feed).values()
    assert_close(output, feed["x"] + 2, 1e-6)


@of_kind("fp16_with_formats")
def test_its_options_remain(path):
    engine = ingot.build(path, device="cpu")
    assert engine.metadata["note"] == "kept"
    assert engine.inputs[0].typical_shape == (1, 32, 32, 3)


@of_kind("tensorrt")
def test_tensorrts_interface_finds_its_profiles(path, monkeypatch):
    monkeypatch.setenv("INGOT_DEVICE", "cpu")
    engine = trt.Runtime(trt.Logger()).deserialize_cuda_engine(path.read_bytes())
    assert engine.name == "digits"
    assert [tuple(shape) for shape in engine.get_tensor_profile_shape("x", 0)] == [(1, 24), (2, 24), (8, 24)]

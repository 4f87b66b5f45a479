import networks
import numpy as np
import onnx
import pytest
from judge import assert_close, peer_session
from networks import normal
from onnx_graph import save_external

import ingot


def test_any_flipped_bit_cut_or_insertion_is_refused():
    whole = ingot.build(networks.perceptron(24, 1), device="cpu").to_bytes()
    for at in range(len(whole)):
        flips = [whole[:at] + bytes([whole[at] ^ 1 << bit]) + whole[at + 1 :] for bit in range(8)]
        for damaged in whole[:at], whole[:at] + b"?" + whole[at:], *flips:
            with pytest.raises(ingot.Error):
                ingot.load(damaged, device="cpu")


@pytest.mark.parametrize("name", ["model.onnx", "MODEL.ONNX", "deploy.prototxt"])
def test_an_engine_cannot_pass_for_a_model(name, tmp_path):
    (tmp_path / name).write_bytes(ingot.build(networks.perceptron(4, 1), device="cpu").to_bytes())
    with pytest.raises(ingot.Error, match="named as a model, but is an engine"):
        ingot.load(tmp_path / name, device="cpu")


def test_every_chunk_of_the_weights_is_verified():
    whole = ingot.build(networks.perceptron(1024, 3), device="cpu").to_bytes()
    for at in range(1 << 20, 12 << 20, 2 << 20):
        with pytest.raises(ingot.Error, match="fail their checksum"):
            ingot.load(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :], device="cpu")


@pytest.mark.parametrize("name", networks.WITH_FEEDS)
def test_the_model_inside_gives_the_same_engine(name):
    model, (_, feed) = networks.WITH_FEEDS[name]()
    first = ingot.build(model, device="cpu")
    again = ingot.build(ingot.build(first.to_bytes(), device="cpu").to_bytes(), device="cpu")
    np.testing.assert_equal(again(feed), first(feed))
    assert again.to_bytes() == first.to_bytes()


def test_an_engine_is_tuned_anew_by_a_build():
    first = ingot.build(networks.perceptron(24, 1), device="cpu", metadata={"a": "1", "b": "2"})
    again = ingot.build(first.to_bytes(), device="cpu", shapes={"batch": 64}, metadata={"b": "3"})
    assert again.inputs[0].typical_shape == (64, 24)
    assert again.metadata == {"a": "1", "b": "3"}


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ({"precision": "fp16"}, "precision"),
        ({"input_formats": "fp16"}, "input formats"),
        ({"keep_fp32": ["Tanh_2"]}, "nodes in FP32"),
        ({"max_error": 0.1}, "calibration"),
    ],
)
def test_a_build_cannot_change_an_engines_arithmetic(options, name):
    engine = ingot.build(networks.perceptron(24, 1), device="cpu").to_bytes()
    with pytest.raises(ingot.Error, match=f"keeps the {name} that it was built with"):
        ingot.build(engine, device="cpu", **options)


def test_weights_are_stored_once():
    model = networks.encoder(width=256, heads=4)
    assert ingot.build(model, device="cpu").info().file_bytes < 1.05 * model.ByteSize()


def test_external_data_goes_inside(tmp_path):
    save_external(networks.perceptron(24, 2), tmp_path / "model.onnx")
    engine = ingot.build(tmp_path / "model.onnx", device="cpu")
    (tmp_path / "model.onnx.data").unlink()
    np.testing.assert_equal(
        ingot.build(engine.to_bytes(), device="cpu")(normal(2, 24)), engine(normal(2, 24))
    )


def test_carries_the_models_metadata_and_the_users():
    model = networks.perceptron(4, 1)
    onnx.helper.set_model_props(model, {"classes": "a,b", "owner": "model"})
    saved = ingot.build(model, device="cpu", metadata={"owner": "user"}).to_bytes()
    assert ingot.load(saved, device="cpu").metadata == {"classes": "a,b", "owner": "user"}


@pytest.mark.parametrize("name", networks.WITH_FEEDS)
def test_a_gpu_engine_opens_on_the_cpu(name, nvrtc):
    model, (_, feed) = networks.WITH_FEEDS[name]()
    saved = ingot.build(model, device="sm_90", precision="fp16", effort=0).to_bytes()
    (actual,) = ingot.load(saved, device="cpu")(feed).values()
    assert_close(actual, peer_session(model).run(None, feed)[0], 5e-3)


def test_an_fp16_engine_is_small_and_similar_gpus_share_weights(nvrtc, cache):
    model = networks.perceptron(1024, 4)

    def built_for(devices):
        return ingot.build(model, device=devices, precision="fp16", effort=0)

    assert built_for("sm_75,sm_86").info().file_bytes < 0.6 * model.ByteSize()
    fleet = built_for("sm_75,sm_86,cpu")
    assert [plan.target for plan in fleet.info().plans] == ["sm_75", "sm_86", "cpu"]
    assert ingot.load(fleet.to_bytes(), device="cpu").load_report.cache_miss == ""

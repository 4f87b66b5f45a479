import json

import numpy as np
import pytest
from bench.models import real_models
from judge import assert_matches_peer

import ingot

SMALL = ["silero_vad", "ocr_detector", "ocr_recogniser", "magika"]


def workload(name):
    try:
        return real_models.workload(name)
    except real_models.UnavailableError as error:
        pytest.skip(str(error))


@pytest.mark.parametrize(
    "name",
    [*real_models.PUBLISHED, *(pytest.param(name, marks=pytest.mark.full) for name in real_models.EXPORTED)],
)
def test_matches_onnx_runtime(name, device):
    model = workload(name)
    assert_matches_peer(model.path, model.feeds, device, 2e-4)


@pytest.mark.parametrize("name", SMALL)
def test_matches_onnx_runtime_in_fp16(name, device):
    model = workload(name)
    assert_matches_peer(model.path, model.feeds, device, 2e-2, precision="fp16")


def test_recogniser_reads_the_line(device):
    model = workload("ocr_recogniser")
    engine = ingot.build(model.path, device=device, precision="fp16", effort=0)
    (scores,) = engine(model.feeds[-1]).values()
    best = scores[0].argmax(-1)
    alphabet = ["", *engine.metadata["character"].splitlines(), " "]
    assert "".join(alphabet[i] for i in best[np.diff(best, prepend=-1) != 0]).strip() == real_models.LINE


def test_magika_names_the_files(device):
    model = workload("magika")
    config = real_models.from_wheel("magika==1.0.3", "magika/models/standard_v3_3/config.min.json")
    labels = json.loads(config.read_text())["target_labels_space"]
    (scores,) = ingot.build(model.path, device=device, precision="fp16", effort=0)(model.feeds[0]).values()
    assert [labels[i] for i in scores.argmax(-1)] == ["txt", "cpp", "python"]


def test_voice_detector_follows_a_stream(device):
    path = workload("silero_vad").path
    engine = ingot.build(path, device=device, effort=0)
    with_state = ingot.build(path, device=device, effort=0, state="auto").create_context()
    samples = np.concatenate([np.zeros(8000, np.float32), real_models.speech()])
    state, chances = np.zeros((2, 1, 128), np.float32), []
    for start in range(0, len(samples) - 576, 512):
        feed = {"input": samples[None, start : start + 576], "sr": 16000}
        chance, state = engine(feed, state=state).values()
        assert with_state.run(feed) == {"output": chance}
        chances.append(chance.item())
    assert max(chances[:14]) < 0.1
    assert np.median(chances[18:]) > 0.9

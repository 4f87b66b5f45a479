"""libingot_runtime, through the example that links it."""

import subprocess
from pathlib import Path

import networks
import numpy as np
import pytest

import ingot


@pytest.fixture
def deploy(build_folder):
    return lambda *arguments: subprocess.run(
        [build_folder / "bin" / "deploy", *arguments], capture_output=True, text=True
    )


def test_runs_an_engine(deploy, tmp_path, device):
    engine = ingot.build(networks.perceptron(24, 2), device=device)
    engine.save(tmp_path / "model.engine")
    first = float(deploy(tmp_path / "model.engine", device).stdout.split()[-1])
    assert first == pytest.approx(engine(np.zeros((1, 24), np.float32))["y"][0, 0], rel=1e-4)


def test_names_the_remedy_for_what_it_cannot_compile(deploy, classifier):
    assert "make one from the ONNX model with `ingot build`" in deploy(classifier).stderr
    stale = deploy(Path(__file__).parent / "fixtures" / "format1.engine", "cpu").stderr
    assert "another build of Ingot" in stale and "--device cpu" in stale

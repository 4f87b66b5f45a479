"""A model's names are data. They never become kernel source, a path, or commands to a terminal."""

import json
import re

import numpy as np
import onnx
import pytest
from onnx_graph import Graph

import ingot

MARK = "MARKER"
HOSTILE = f'../{MARK}*/");\n#error {{}} %n <b> \x1b]0;title\x07\x9b2J\r'
CONTROLS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def hostile_model(operator="Softmax"):
    g = Graph("g")
    g.prefix = HOSTILE
    x = g.inp(HOSTILE + "x", [HOSTILE + "n", 16])
    y = g.Mul(g.Relu(g.linear(x, 16, 16)), g.Cast(g.dim(x, 0), to=onnx.TensorProto.FLOAT))
    g.outs(getattr(g, operator)(y))
    model = g.model()
    onnx.helper.set_model_props(model, {HOSTILE: HOSTILE})
    return model


@pytest.fixture
def folder(tmp_path):
    onnx.save(hostile_model(), tmp_path / "model.onnx")
    onnx.save(hostile_model("Unknown" + HOSTILE), tmp_path / "unknown.onnx")
    np.save(tmp_path / "x.npy", np.ones((2, 16), np.float32))
    np.save(tmp_path / "wrong.npy", np.ones((2, 3), np.float32))
    return tmp_path


@pytest.mark.parametrize(
    "command",
    [
        "build model.onnx --device cpu",
        "build unknown.onnx --device cpu",
        "inspect model.onnx --device cpu",
        "inspect model.onnx --device cpu --json",
        "inspect unknown.onnx --device cpu",
        "run model.onnx --device cpu --input x.npy",
        "run model.onnx --device cpu --input wrong.npy",
        "check model.onnx --device cpu",
        "bench model.onnx --device cpu --profile --runs 1",
        "trtexec --onnx=model.onnx --dumpOutput --dumpProfile --duration=0 --warmUp=0",
    ],
)
def test_no_command_passes_controls_to_the_terminal(command, cli, folder):
    result = cli.finish(*command.split(), text=False)
    printed = (result.stdout + result.stderr).decode()
    assert MARK in printed
    assert not CONTROLS.search(printed)
    assert not [path for path in folder.rglob("*") if MARK in path.name]


def test_programs_get_the_names_as_they_are(cli, folder):
    assert ingot.load(folder / "model.onnx", device="cpu").inputs[0].name == HOSTILE + "x"
    report = json.loads(cli("inspect", "model.onnx", "--device", "cpu", "--json").stdout)
    assert report["inputs"][0]["name"] == HOSTILE + "x"


def test_a_name_that_is_not_text_still_gives_an_error():
    damaged = hostile_model("Unknown").SerializeToString().replace(b"Unknown", b"Unkn\xff\xc0n")
    with pytest.raises(ingot.Error, match=r"Unkn\\xff\\xc0n"):
        ingot.build(damaged, device="cpu")


def test_names_never_reach_a_kernels_source(cli, folder, nvrtc, monkeypatch):
    monkeypatch.setenv("INGOT_CUDA_LOG", "source")
    log = cli("build", "model.onnx", "--device", "sm_80", "--effort", "0").stderr
    sources = "\n".join(line for line in log.splitlines() if not line.startswith("note: "))
    assert "void entry" in sources
    assert MARK not in sources

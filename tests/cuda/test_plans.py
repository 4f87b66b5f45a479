"""The steps that a few networks get on a GPU, as the cost model chooses them. Planning needs no GPU.

After a change that is meant, INGOT_UPDATE_TEXTS=1 writes plans/ again, and its diff shows the effect.
"""

import os
from pathlib import Path

import networks
import pytest
from onnx_graph import Graph

import ingot

PLANS = Path(__file__).parent / "plans"


def diffusion_block():
    g = Graph("diffusion")
    x = y = g.conv(g.inp("image", [2, 4, 64, 64]), 4, 128)
    for _ in range(2):
        y = g.conv(g.silu(g.GroupNormalization(y, g.rand(128), g.rand(128), num_groups=32)), 128, 128)
    g.outs(g.Add(x, y))
    return g.model(21)


CASES = {
    "classifier": (networks.classifier, {"batch": 8, "height": 128, "width": 128}),
    "encoder": (lambda: networks.encoder(256, 4), {"batch": 8, "sequence": 256}),
    "diffusion_block": (diffusion_block, {}),
}


@pytest.mark.parametrize("target", ["sm_90", "sm_86"])
@pytest.mark.parametrize("name", CASES)
def test_the_steps_are_those_that_were_pinned(name, target, nvrtc):
    make, shapes = CASES[name]
    engine = ingot.build(make(), device=target, precision="fp16", shapes=shapes, effort=0)
    text = "".join(f"{step.name}: {step.kernel}\n" for step in engine.info().plans[0].steps)
    path = PLANS / f"{name}.{target}.txt"
    if "INGOT_UPDATE_TEXTS" in os.environ:
        path.write_text(text)
    assert text == path.read_text()

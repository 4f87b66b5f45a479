"""Engines of random graphs against the reference evaluator and ONNX Runtime.

INGOT_TEST_SEEDS=FIRST:LAST chooses other graphs, or more.
"""

import os

import numpy as np
import pytest
from judge import peer_session
from random_graphs import random_graph

import ingot

SEEDS = range(*map(int, os.environ.get("INGOT_TEST_SEEDS", "0:400").split(":")))
TOLERANCES = {"fp32": 2e-5, "fp16": 1e-2}


def allowance(array, precision):
    """For the norm of the difference. The operands are of order 1, even where their result cancels."""
    return TOLERANCES[precision] * (np.linalg.norm(array) + array.size**0.5)


def compare(seed, device, precision):
    model, feeds = random_graph(seed)
    engine = ingot.build(model, device=device, precision=precision, effort=0)
    context = engine.create_context()
    peer = peer_session(model)
    for number, feed in enumerate(feeds):
        outputs = context.run(feed)
        errors = ingot.check(engine, feed, tolerance=np.inf).errors
        for (name, actual), expected in zip(outputs.items(), peer.run(None, feed), strict=True):
            what = f"'{name}' of feed {number}"
            from_reference = errors[name] * min(np.linalg.norm(actual), np.linalg.norm(expected))
            assert from_reference <= allowance(actual, precision), f"{what} differs from the reference"
            assert actual.shape == expected.shape, what
            assert np.linalg.norm(actual - expected) <= allowance(expected, precision), (
                f"{what} differs from ONNX Runtime"
            )


@pytest.mark.parametrize("seed", SEEDS)
def test_fp32(seed, device):
    compare(seed, device, "fp32")


@pytest.mark.parametrize("seed", SEEDS[::4])
def test_fp16(seed, device):
    compare(seed, device, "fp16")

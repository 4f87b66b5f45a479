import numpy as np
import pytest
from field_cases import CASES
from judge import assert_close, assert_matches_peer, peer_session
from onnx_graph import save_external

import ingot


@pytest.mark.parametrize("name", CASES)
def test_matches_onnx_runtime(name, device):
    # A value on a rounding tie may differ by a quantisation step.
    is_quantized = name.startswith(("qdq_", "dynamic_quant_"))
    assert_matches_peer(*CASES[name](), device, 2e-2 if is_quantized else 2e-4)


@pytest.mark.parametrize("name", [name for name in CASES if name.startswith("fp16_")])
def test_survives_fp16(name, device):
    assert_matches_peer(*CASES[name](), device, 2e-2, precision="fp16")


def test_external_weights_load_from_another_folder(device, tmp_path):
    model, feeds = CASES["external_weights"]()
    save_external(model, tmp_path / "model.onnx")
    engine = ingot.build(tmp_path / "model.onnx", device=device)
    for feed in feeds:
        assert_close(engine(feed)["logits"], peer_session(model).run(None, feed)[0], 2e-4)


def test_identical_rows_give_identical_results(device):
    model, feeds = CASES["deformable_attention"]()
    y = ingot.build(model, device=device)(feeds[-1])["y"]
    np.testing.assert_allclose(y, np.broadcast_to(y[0], y.shape), rtol=1e-5, atol=1e-6)

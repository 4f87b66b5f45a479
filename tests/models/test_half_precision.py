"""A trained model that overflows FP16, with the GPU's storage emulated in the reference evaluator."""

import subprocess

import numpy as np
import pytest
from judge import assert_close

pytestmark = pytest.mark.full


def test_flan_t5_needs_no_list_of_wide_nodes(build_folder, tmp_path):
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained("google/flan-t5-base")
        t5 = transformers.AutoModel.from_pretrained("google/flan-t5-base", dtype=torch.float32)
    except OSError:
        pytest.skip("the Hugging Face hub cannot be reached")

    class Echo(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.t5 = t5

        def forward(self, ids):
            return self.t5(ids, decoder_input_ids=ids[:, :8], use_cache=False).last_hidden_state

    model, files = Echo().eval(), [tmp_path / name for name in ("t5.onnx", "input", "output")]
    ids = tokenizer("Translate to German: The committee postponed the vote.", return_tensors="pt").input_ids
    with torch.no_grad():
        torch.onnx.export(model, (ids,), files[0], dynamo=True, opset_version=18, verbose=False)
        expected = model(ids).numpy()
    ids.numpy().tofile(files[1])
    subprocess.run([build_folder / "bin" / "emulate_fp16", *files], check=True)
    assert_close(np.fromfile(files[2], np.float32), expected.ravel(), 2e-3)

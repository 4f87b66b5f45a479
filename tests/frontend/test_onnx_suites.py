"""ONNX's own tests, through ingot.backend. Each passes, or is in refused.txt and is clearly refused."""

import re
import warnings
from pathlib import Path

import numpy as np
import onnx
import pytest
from judge import assert_close, is_exact, peer_session, relative_error
from onnx import numpy_helper
from onnx.backend.test.loader import load_model_tests

import ingot.backend

SUITES = ["node", "simple", "pytorch-converted", "pytorch-operator"]

with warnings.catch_warnings():
    warnings.simplefilter("ignore")  # The generators overflow on purpose.
    CASES = {f"{suite}/{case.name}": case for suite in SUITES for case in load_model_tests(kind=suite)}

REFUSED = set(re.findall(r"^[^#\s]+", Path(__file__).with_name("refused.txt").read_text(), re.MULTILINE))

# These expect the numbers of one particular generator. test_random.py checks the distributions.
RANDOM = re.compile(r"test_bernoulli|test_training_dropout(?!_zero_ratio)")


# The next release of onnx corrects what these expect, so ONNX Runtime judges them.
CORRECTED = re.compile(
    r"test_resize_downsample_scales_\w+_align_corners|test_maxunpool_export_with_output_shape"
)

# These expect FP16 to be rounded just where NumPy rounds it, and allow one unit in the last place. Fused
# kernels round elsewhere, which leaves a few elements further off. They do not count as passed.
FUSED = {
    "cpu": re.compile(r"test_attention_4d_causal_fp16_expanded"),
    "cuda": re.compile(r"test_attention_4d(_causal)?_fp16"),
}


def as_value(data):
    if isinstance(data, onnx.TensorProto):
        return numpy_helper.to_array(data)
    return [as_value(element) for element in data] if isinstance(data, list) else data


def read_value(path, declared):
    if declared.type.HasField("sequence_type"):
        return numpy_helper.to_list(onnx.SequenceProto.FromString(path.read_bytes()))
    return numpy_helper.to_array(onnx.load_tensor(path))


def model_and_data(case):
    if case.model is not None:
        return case.model, [
            (as_value(list(given)), as_value(list(wanted))) for given, wanted in case.data_sets
        ]
    model = onnx.load(Path(case.model_dir, "model.onnx"))

    def read(folder, role, declared):
        paths = [folder / f"{role}_{i}.pb" for i in range(len(declared))]
        return [read_value(path, info) for path, info in zip(paths, declared, strict=True) if path.exists()]

    folders = sorted(Path(case.model_dir).glob("test_data_set_*"))
    return model, [
        (read(f, "input", model.graph.input), read(f, "output", model.graph.output)) for f in folders
    ]


def assert_conforms(actual, expected, case):
    """ONNX's own tolerance for each element, or 1e-5 for the tensor as a whole."""
    if expected is None or isinstance(expected, list) or is_exact(np.asarray(expected).dtype):
        return assert_close(actual, expected, 1e-5)
    expected = np.asarray(expected)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if relative_error(actual, expected) > 1e-5:
        rtol = max(case.rtol, 2**-6) if expected.dtype.name == "bfloat16" else case.rtol
        np.testing.assert_allclose(actual.astype(np.float64), expected.astype(np.float64), rtol, case.atol)


def run_case(name, device):
    model, data_sets = model_and_data(CASES[name])
    prepared = ingot.backend.prepare(model, device, effort=0)
    for inputs, expected in data_sets:
        if CORRECTED.search(name):
            expected = peer_session(model).run(
                None, {i.name: x for i, x in zip(model.graph.input, inputs, strict=True)}
            )
        for actual, wanted in zip(prepared.run(inputs), expected, strict=True):
            if RANDOM.search(name):
                assert (actual.dtype, actual.shape) == (wanted.dtype, wanted.shape)
            elif FUSED[device].search(name):
                assert_close(actual, wanted, np.finfo(np.float16).eps)
            else:
                assert_conforms(actual, wanted, CASES[name])


@pytest.mark.parametrize("name", sorted(CASES.keys() - REFUSED))
def test_passes(name, device):
    run_case(name, device)


@pytest.mark.parametrize("name", sorted(REFUSED))
def test_is_refused(name):
    with pytest.raises(ingot.Error) as refusal:
        run_case(name, "cpu")
    assert refusal.value.code == "unsupported"


def test_enough_node_tests_pass():
    names = [name for name in CASES if name.startswith("node/")]
    exempt = (RANDOM, CORRECTED, *FUSED.values())
    passing = [name for name in names if name not in REFUSED and not any(e.search(name) for e in exempt)]
    assert len(passing) >= 0.92 * len(names)

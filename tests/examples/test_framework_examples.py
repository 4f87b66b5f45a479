import importlib.util
import re
import subprocess
import sys
from pathlib import Path

import pytest

import ingot

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.parametrize(
    ("framework", "results"),
    [
        ("onnxruntime", 1),
        pytest.param("torch", 1, marks=pytest.mark.full),
        pytest.param("tensorflow", 2, marks=pytest.mark.full),
        pytest.param("ray", 2, marks=pytest.mark.full),
    ],
)
def test_each_agrees_with_its_framework(framework, results, cache):
    if importlib.util.find_spec(framework) is None:
        pytest.skip(f"{framework} is not installed")
    if framework == "onnxruntime":
        try:
            ingot.onnxruntime.library_path()
        except ingot.Error:
            pytest.skip("the provider was not built")
    text = subprocess.check_output([sys.executable, EXAMPLES / f"in_{framework}.py"], text=True)
    errors = [float(number) for number in re.findall(r"(\d\.\de[+-]\d+) from", text)]
    assert len(errors) == results and max(errors) < 5e-3, text

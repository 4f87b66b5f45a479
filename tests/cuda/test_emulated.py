"""Some of the kernels' tests on emulated GPUs, since each generation has instructions of its own."""

import subprocess
from pathlib import Path

import pytest

EMULATE = Path(__file__).parents[2] / "scripts" / "emulate"
KERNEL_TESTS = [
    "Products.Convolutions/gpu_f16",
    "Codes.MatMul/gpu_f16",
    "Sequences.Attention/gpu_f16",
]


@pytest.mark.parametrize("gpu", ["sm_61", "sm_75", "sm_89", "sm_90"])
def test_kernels_match_the_reference(gpu, build_folder, nvrtc_of, cache):
    nvrtc_of("12.0" if gpu == "sm_61" else "13.0")
    command = [
        EMULATE,
        gpu,
        build_folder / "bin" / "kernels_test",
        "--gtest_filter=" + ":".join(KERNEL_TESTS),
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    assert f"[  PASSED  ] {len(KERNEL_TESTS)} tests" in done.stdout, done.stdout + done.stderr

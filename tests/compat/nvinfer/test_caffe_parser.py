import subprocess

import caffe_net
import numpy as np
import pytest
from judge import assert_close
from networks import normal


def run_program(build_folder, *files, pictures):
    command = [build_folder / "bin" / "caffe_program", *files, str(len(pictures))]
    return subprocess.run(command, input=pictures.tobytes(), capture_output=True)


@pytest.mark.parametrize("name", ["alexnet", "googlenet", "resnet", "mobilenet"])
def test_a_program_of_tensorrt_7_agrees_with_opencv(name, build_folder, tmp_path, cache):
    files, pictures = getattr(caffe_net, name)().save(tmp_path), normal(3, 3, 67, 67)
    mean = normal(3, 67, 67, seed=1)
    (tmp_path / "mean").write_bytes(caffe_net.blob(mean, "old"))
    result = run_program(build_folder, *files, tmp_path / "mean", pictures=pictures)
    assert result.returncode == 0, result.stderr
    expected = caffe_net.run_opencv(files, pictures - mean)
    assert_close(np.frombuffer(result.stdout, np.float32), expected.ravel(), 2e-5)


def test_failures_reach_the_logger(build_folder, tmp_path):
    net = caffe_net.alexnet()
    net.layer("Python", "prob")
    result = run_program(build_folder, *net.save(tmp_path), tmp_path / "no mean", pictures=normal(1))
    assert result.returncode == 1
    assert b"layers that Ingot does not support" in result.stderr and b"no mean" in result.stderr

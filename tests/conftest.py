import os
import subprocess
import sys
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # ONNX Runtime reports itself as soon as it is imported.

import networks
import onnx
import pytest

import ingot


@pytest.fixture(scope="session")
def build_folder():
    """The one that the imported package was built in."""
    return Path(ingot._native.__file__).parents[2]


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """An empty cache for this test alone."""
    monkeypatch.setenv("INGOT_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


class Cli:
    def __init__(self, program, folder):
        self.program, self.folder = program, folder

    def start(self, *arguments, **options):
        command = [self.program, *map(str, arguments)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(command, cwd=self.folder, **pipes | options)

    def finish(self, *arguments, **options):
        process = self.start(*arguments, **options)
        stdout, stderr = process.communicate()
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)

    def __call__(self, *arguments):
        result = self.finish(*arguments)
        assert result.returncode == 0, result.stderr
        return result

    def fails(self, *arguments, status=1, **options):
        """Returns the one message. Nothing else may be printed but notes, and no file may appear."""
        before = set(self.folder.iterdir())
        result = self.finish(*arguments, **options)
        message = "\n".join(line for line in result.stderr.splitlines() if not line.startswith("note: "))
        assert (result.returncode, result.stdout) == (status, ""), result.stderr
        assert message.startswith("ingot: ") and message.count("ingot: ") == 1, result.stderr
        assert set(self.folder.iterdir()) - before <= {self.folder / "cache"}
        return message


@pytest.fixture
def cli(build_folder, tmp_path, cache):
    """Runs `ingot` in the test's folder."""
    return Cli(build_folder / "bin" / "ingot", tmp_path)


@pytest.fixture
def classifier(tmp_path):
    """A small network's file: `image` [batch, 3, height, width] to `scores` [batch, 10]."""
    onnx.save(networks.classifier(), tmp_path / "classifier.onnx")
    return tmp_path / "classifier.onnx"


@pytest.fixture(scope="session")
def nvrtc():
    try:
        ingot.build(networks.perceptron(4, 1), device="sm_80")
    except ingot.Error as error:
        if error.code != "no_device":
            raise
        pytest.skip("there is no NVRTC")


@pytest.fixture(scope="session")
def nvrtc_of():
    """The path of a release that `scripts/setup --test` keeps apart, for INGOT_NVRTC."""

    def path_of(release):
        found = sorted(Path(sys.prefix, "nvrtc", release).glob("nvidia/*/lib/libnvrtc.so.*"))
        return str(found[0]) if found else pytest.skip(f"there is no NVRTC {release}")

    return path_of

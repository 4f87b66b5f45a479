"""Both ways to install the package, each into a new environment outside the checkout. They need PyPI."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from decoding import chat_model

import ingot

pytestmark = pytest.mark.full

ROOT = Path(__file__).parents[2]
ON_EVERY_LINUX = r"linux-vdso|ld-linux|lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+|z)\.so"


class Environment:
    def __init__(self, folder):
        self.folder, self.prefix = folder, folder / "mon été [venv]"
        self.run(sys.executable, "-m", "venv", self.prefix)
        self.python, self.ingot = self.prefix / "bin" / "python", self.prefix / "bin" / "ingot"

    def run(self, *command):
        inherited = ("PYTHONPATH", "VIRTUAL_ENV", "LD_LIBRARY_PATH", "INGOT_NVRTC")
        variables = {name: value for name, value in os.environ.items() if name not in inherited}
        result = subprocess.run(command, cwd=self.folder, env=variables, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    def install(self, *requirements):
        self.run(self.python, "-m", "pip", "install", *requirements)

    def check(self):
        assert f"{ingot.__version__} works on cpu" in self.run(
            self.python, Path(__file__).parent / "main_job.py"
        )
        assert "--http-port" in self.run(self.ingot, "serve", "--help")
        (package,) = self.prefix.glob("lib/*/site-packages/ingot")
        assert os.access(package / "ingot-nvrtc-worker", os.X_OK)
        # Other projects' libraries are only loaded through these, and ldd follows them.
        for binary in (
            package / "ingot",
            package / "ingot-nvrtc-worker",
            *package.glob("libingot*"),
            *package.glob("_*.so"),
            *package.glob("triton-*/*/*.so"),
        ):
            for line in self.run("ldd", binary).splitlines():
                assert re.search(ON_EVERY_LINUX, line) or f"=> {package}/" in line, binary


@pytest.fixture
def environment(tmp_path, cache):
    return Environment(tmp_path)


def test_the_wheel(environment, build_folder):
    wheel = environment.run(ROOT / "scripts" / "wheel", sys.executable).strip()
    assert re.search(rf"/ingot_runtime-{ingot.__version__}-.*manylinux", wheel)
    environment.install(wheel)
    environment.check()

    # Only release 12 compiles for this GPU, so the toolkit's 13 cannot stand in for the extra.
    environment.install(f"{wheel}[cuda,generate,onnxruntime]", "onnx", "mypy")
    environment.run(environment.ingot, "build", "model.onnx", "--device", "sm_61")
    environment.run(environment.python, "-c", "import ingot; ingot.build('model.onnx', device='sm_70')")

    chat = chat_model(environment.folder / "chat")
    answer = ingot.Generator(chat, device="cpu").generate("Hello", max_tokens=4)
    flags = "--device=cpu", "--raw", "--prompt=Hello", "--max-tokens=4"
    assert environment.run(environment.ingot, "generate", chat, *flags) == f"{answer}\n"

    if (build_folder / "lib" / "libingot_onnxruntime.so").exists():
        environment.run(environment.python, ROOT / "examples" / "in_onnxruntime.py")
    types = environment.run(
        environment.python, "-m", "mypy", "-c", "import ingot; reveal_type(ingot.load('m'))"
    )
    assert "ingot.engine.Engine" in types


def test_the_last_commit_from_git(environment, build_folder, monkeypatch):
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    # As in scripts/wheel, for ccache.
    settings = dict(
        re.findall(r"^(\w+):\w+=(.*)", (build_folder / "CMakeCache.txt").read_text(), re.MULTILINE)
    )
    monkeypatch.setenv("CXX", settings["CMAKE_CXX_COMPILER"])
    monkeypatch.setenv("INGOT_WERROR", settings["INGOT_WERROR"])
    environment.install(f"git+{ROOT.as_uri()}")
    environment.check()

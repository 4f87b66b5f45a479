"""`cmake --install`, as projects outside the checkout see it."""

import contextlib
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import networks
import numpy as np
import pytest
from bench.integrations.triton.server import Server
from triton_requests import needs_triton

import ingot

ROOT = Path(__file__).parents[2]


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def configure(source, build, *flags):
    command = ["cmake", "-G", "Ninja", "-S", source, "-B", build, *flags]
    result = subprocess.run(command, capture_output=True, text=True)
    return result.returncode, " ".join(result.stderr.split())


@pytest.fixture(scope="module")
def prefix(build_folder, tmp_path_factory):
    """It is moved after the installation."""
    folder = tmp_path_factory.mktemp("install")
    for component in [], ["--component", "tensorrt-names"]:
        run("cmake", "--install", build_folder, "--prefix", folder / "first", *component)
    return (folder / "first").rename(folder / "moved here")


@pytest.fixture
def project(tmp_path):
    shutil.copytree(Path(__file__).parent / "outside", tmp_path / "outside")
    for example in "from_c.c", "deploy.cpp":
        shutil.copy(ROOT / "examples" / example, tmp_path / "outside")
    return tmp_path / "outside"


@pytest.fixture
def engine(tmp_path):
    """Its path, and the first element that it gives for zeros."""
    engine = ingot.build(networks.perceptron(24, 2), device="cpu")
    engine.save(tmp_path / "model.engine")
    first = engine(np.zeros((1, 24), np.float32))["y"][0, 0]
    return tmp_path / "model.engine", pytest.approx(first, rel=1e-4)


def test_find_package(prefix, project, engine, monkeypatch):
    monkeypatch.setenv("INGOT_DEVICE", "cpu")
    build, (path, first) = project / "build", engine
    where = f"-DCMAKE_PREFIX_PATH={prefix}"
    status, message = configure(project, build, where, "-DWANTED_VERSION=999")
    assert status != 0 and f"version: {ingot.__version__}" in message
    assert configure(project, build, where, "-DWANTED_VERSION=0.1") == (0, "")
    run("cmake", "--build", build)
    for program in "in_c", "in_cpp":
        assert float(run(build / program, path, "cpu").split()[-1]) == first
    assert run(build / "in_tensorrt", path) == "x\n"
    assert (
        f"{prefix}/lib" in re.search(r"libingot\.so\.\d+\.\d+ => (.*)", run("ldd", build / "in_tensorrt"))[1]
    )


@pytest.mark.parametrize("package", ["ingot", "ingot-runtime"])
def test_pkg_config(prefix, project, engine, package):
    (folder,) = prefix.rglob("pkgconfig")
    environment = os.environ | {"PKG_CONFIG_PATH": str(folder), "LD_LIBRARY_PATH": str(folder.parent)}
    assert run("pkg-config", "--modversion", package, env=environment).strip() == ingot.__version__
    flags = shlex.split(run("pkg-config", "--cflags", "--libs", package, env=environment))
    run("cc", "-std=c99", "-Wall", "-Wpedantic", "-Werror", "from_c.c", *flags, cwd=project)
    path, first = engine
    assert float(run(project / "a.out", path, "cpu", env=environment).split()[-1]) == first


def test_the_worker_lies_beside_the_library_and_waits_for_jobs(prefix, nvrtc_of):
    (library,) = prefix.rglob("libingot.so")

    def status_for(version):
        command = [library.with_name("ingot-nvrtc-worker"), version, nvrtc_of("13.0")]
        return subprocess.run(command, stdin=subprocess.DEVNULL, check=False).returncode

    assert (status_for(ingot.__version__), status_for("0.0.1")) == (0, 1)


def test_nothing_installed_refers_to_the_checkout(prefix):
    for file in prefix.rglob("*"):
        if file.suffix in (".cmake", ".pc"):
            assert str(ROOT) not in file.read_text(), file
        elif ".so" in file.suffixes or file.parent.name == "bin":
            assert str(ROOT) not in run("readelf", "--dynamic", file), file
            assert "not found" not in run("ldd", file), file
    assert "Usage: trtexec" in run(prefix / "bin" / "trtexec", "--help")


def test_missing_packages_are_named_at_once(tmp_path):
    hidden = [f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in ("fmt", "CLI11")]
    status, message = configure(ROOT, tmp_path, *hidden)
    assert status != 0 and "without: fmt, CLI11." in message
    assert "apt-get install libfmt-dev libcli11-dev" in message


@pytest.mark.parametrize("file", ["scripts/setup", "docs/guides/install.md"])
def test_every_package_is_listed(file):
    needs = (ROOT / "cmake" / "Dependencies.cmake").read_text()
    packages = set(re.findall(r"^ *ingot_needs\(.* (\S+)\)$", needs, re.MULTILINE)) - {"libgtest-dev"}
    assert packages and packages <= set(re.findall(r"[\w+-]+", (ROOT / file).read_text()))


@needs_triton
def test_triton_opens_the_back_end_through_links_to_its_folders(prefix, engine, tmp_path):
    (tmp_path / "backends").mkdir()
    for name in "ingot", "tensorrt":
        (tmp_path / "backends" / name).symlink_to(next(prefix.glob(f"lib*/triton-backends/{name}")))
    with contextlib.closing(Server(tmp_path, backends=tmp_path / "backends")) as server:
        for name, backend in ("old", "tensorrt"), ("new", "ingot"):
            server.write(name, engine[0].read_bytes(), f'backend: "{backend}"', file="model.plan")
            assert server.load(name)["input"][0]["dims"] == [24]

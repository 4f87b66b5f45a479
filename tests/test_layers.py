"""Includes point one way, and the runtime library holds no compiler."""

import ast
import graphlib
import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[1]

# What each layer may include, beside itself and whatever those may. A path's layer is its longest prefix.
USES = {
    "ingot": [],
    "base": ["ingot"],
    "shape/program": ["base"],
    "plan": ["shape/program"],
    "runtime": ["plan"],
    "engine": ["runtime"],
    "cpu/kernels": ["plan"],
    "cpu/run": ["cpu/kernels", "runtime"],
    "cuda/kernels": [],
    "cuda/run": ["cuda/kernels", "runtime"],
    "api": ["engine", "cpu/run", "cuda/run"],
    "deploy": ["api"],
    "c_api": ["base"],
    "shape": ["shape/program"],
    "ir": ["shape"],
    "frontend/writer": ["ingot"],
    "frontend": ["ir", "frontend/writer"],
    "lower/backend": ["ir", "plan"],
    "passes": ["lower/backend"],
    "lower": ["passes"],
    "cpu/compile": ["lower", "cpu/run"],
    "cuda": ["lower", "cuda/run"],
    "builder": ["api", "frontend", "cpu/compile", "cuda"],
    "generate": ["ingot"],
    "notation": ["ingot"],
    "trtexec": ["notation"],
    "support": ["ingot"],
    "files": ["support", "notation"],
    "report": ["support"],
    "cli": ["files", "report", "trtexec"],
}


def layer_of(path):
    return max((layer for layer in USES if re.match(rf"{layer}[/._]", path)), key=len)


def reachable(layer):
    return {layer}.union(*map(reachable, USES[layer]))


def includes_in(folder):
    for file in (ROOT / folder).rglob("*"):
        if file.suffix in (".h", ".cpp", ".cuh"):
            for name in re.findall(r'^#include "(\w+/[^"]+)"', file.read_text(), re.MULTILINE):
                yield str(file.relative_to(ROOT / folder)), name


def test_includes_point_one_way():
    includes = [*includes_in("src"), *includes_in("include"), *includes_in("tools")]
    assert includes
    assert [(file, name) for file, name in includes if layer_of(name) not in reachable(layer_of(file))] == []


def test_bindings_and_examples_use_only_the_public_api():
    assert {layer_of(name) for folder in ("python", "examples") for _, name in includes_in(folder)} == {
        "ingot"
    }


def test_tensorrts_interface_uses_only_the_public_api():
    layers = {name.split("/")[0] for _, name in includes_in("compat/nvinfer")}
    assert layers == {"ingot", "notation", "nvinfer1"}


def test_trtexec_and_the_provider_use_only_the_public_api():
    folders = ("compat/notation", "compat/trtexec", "integrations")
    layers = {layer_of(name) for folder in folders for _, name in includes_in(folder)}
    assert layers == {"ingot", "notation", "trtexec", "frontend/writer"}


def test_the_command_uses_only_the_public_api(build_folder):
    assert reachable("cli") == {"cli", "files", "report", "support", "trtexec", "notation", "ingot"}
    assert "libingot.so" in subprocess.check_output(["ldd", build_folder / "bin" / "ingot"], text=True)


def test_no_header_includes_itself_through_others():
    graph = {}
    for folder in "src", "include", "tools", "compat", "compat/nvinfer/include", "integrations", "python":
        for file in (ROOT / folder).rglob("*"):
            if file.suffix in (".h", ".cuh"):
                names = re.findall(r'^#include "([^"]+)"', file.read_text(), re.MULTILINE)
                found = (root / name for name in names for root in (file.parent, ROOT / folder))
                graph.setdefault(file, set()).update(path for path in found if path.exists())
    assert len(graph) > 100
    graphlib.TopologicalSorter(graph).prepare()


def test_no_python_module_imports_itself_through_others():
    """Imports within functions, and those for type checkers alone, count too."""
    modules = {
        ".".join(file.relative_to(ROOT / "python").with_suffix("").parts).removesuffix(".__init__"): file
        for file in (ROOT / "python").rglob("*.py")
    }

    def imported_by(file):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                for name in (f"{node.module}.{alias.name}" for alias in node.names):
                    is_native = name.startswith("ingot._")
                    yield name if name in modules or is_native else node.module

    graph = {module: set(imported_by(file)) & modules.keys() for module, file in modules.items()}
    assert graph["ingot.tensorrt"]
    graphlib.TopologicalSorter(graph).prepare()


def test_the_runtime_library_is_small_and_needs_no_cuda_to_start(build_folder, tmp_path):
    library = build_folder / "lib" / "libingot_runtime.so"
    subprocess.run(["strip", "-o", tmp_path / "stripped", library], check=True)
    assert (tmp_path / "stripped").stat().st_size <= 8_000_000
    assert b"nvrtcCompileProgram" not in library.read_bytes()
    assert not re.search("libcu|libnv", subprocess.check_output(["ldd", library], text=True))

"""What a release has offered stays as it is, and the libraries export nothing else."""

import re
import subprocess
from importlib import metadata

import pytest
import surface

import ingot


@pytest.fixture(scope="module")
def today(build_folder):
    return surface.surface(build_folder / "bin" / "ingot")


@pytest.mark.parametrize("part", ["c", "cpp", "python", "command", "json"])
def test_the_surface_is_as_pinned(today, part):
    pinned = (surface.PINS / f"{part}.txt").read_text().splitlines()
    lost = [line for line in pinned if line not in today[part]]
    assert pinned and not lost, "programs depend on these; see 'The public surface' in CONTRIBUTING.md"
    assert today[part] == pinned, "pin what is new with `.venv/bin/python tests/support/surface.py`"


def test_a_header_is_listed_with_places_and_without_what_is_private(tmp_path):
    (tmp_path / "a.h").write_text("""namespace ingot {
        enum class Kind { first, second };
        class INGOT_API Thing {
          int hidden_;
         public:
          Thing(int size = {}) : size{size}, more(1) { if (size) {} }  // A comment.
          int size = 0;
          std::function<void(int)> more;
        };
    }""")
    assert [line.removeprefix("a.h: ingot::") for line in surface.header_surface(tmp_path / "a.h")] == [
        "Kind:: first = 0",
        "Kind:: second = 1",
        " class Thing",
        "Thing:: Thing(int size = {})",
        "Thing:: [0] int size = 0",
        "Thing:: [1] std::function<void(int)> more",
    ]


def exported_by(library):
    """Without parameters, and without the type information of the one exception."""
    command = ["nm", "--dynamic", "--defined-only", "--extern-only", "--demangle", "-j", library]
    names = {re.split(r"[(\[]", line)[0] for line in subprocess.check_output(command, text=True).splitlines()}
    return {name for name in names if not name.endswith(" for ingot::Error")}


def functions_in(lines):
    matches = (re.match(r"\S+ (\S+::)? ?[^(]*?([\w~=]+)\(", line) for line in lines)
    return {(match[1] or "") + match[2] for match in matches if match}


@pytest.mark.parametrize("name", ["libingot.so", "libingot_runtime.so"])
def test_a_library_exports_all_of_c_and_only_what_the_headers_declare(today, build_folder, name):
    exported = exported_by(build_folder / "lib" / name)
    assert exported - functions_in(today["cpp"]) == functions_in(today["c"])


def test_the_other_libraries_export_only_their_entry_points(build_folder):
    names = exported_by(build_folder / "lib" / "libingot_nvinfer.so")
    assert names and {name for name in names if not name.startswith("ingot::trt::")} == set()
    for module in "_native", "_tensorrt":
        (library,) = (build_folder / "python" / "ingot").glob(f"{module}.*.so")
        assert exported_by(library) == {f"PyInit_{module}"}
    if (provider := build_folder / "lib" / "libingot_onnxruntime.so").exists():
        assert exported_by(provider) == {"CreateEpFactories", "ReleaseEpFactory"}


def test_c_has_the_numbers_of_cpp(today):
    def numbers(part, pattern):
        return {
            m[1].lower(): int(m[2]) for line in today[part] if (m := re.search(pattern + r" = (\d+)$", line))
        }

    types = numbers("cpp", r"DType:: (\w+?)(?:ean)?")
    assert types and types.items() <= numbers("c", r"INGOT_(\w+)").items()
    codes = numbers("cpp", r"Code:: (\w+)")
    assert {name: number + 1 for name, number in codes.items()} == numbers("c", r"INGOT_ERROR_(\w+)")


def test_there_is_one_version(cli):
    header = (surface.ROOT / "include" / "ingot" / "version.h").read_text()
    version = ".".join(re.findall(r"INGOT_VERSION_\w+ (\d+)", header))
    assert ingot.__version__ == metadata.version("ingot-runtime") == version
    assert cli("--version").stdout == f"ingot {version}\n"

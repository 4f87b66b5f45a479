"""python -m ingot.tensorrt script.py [ARGUMENT...]
python -m ingot.tensorrt -m module [ARGUMENT...]

Runs a program in which `import tensorrt` gives ingot.tensorrt, as it does in the processes that it starts.
"""

import os
import runpy
import shutil
import sys
import tempfile
from pathlib import Path

import ingot.tensorrt

_ALIAS = """import sys
import ingot.tensorrt
sys.modules["tensorrt"] = sys.modules["tensorrt.tensorrt"] = ingot.tensorrt
sys.modules["tensorrt.plugin"] = ingot.tensorrt.plugin
"""


def _write_alias(folder: Path) -> None:
    """Programs also ask importlib.metadata, and some install TensorRT if that has none."""
    version = ingot.tensorrt.__version__
    (folder / "tensorrt.py").write_text(_ALIAS)
    (folder / f"tensorrt-{version}.dist-info").mkdir()
    metadata = f"Metadata-Version: 2.1\nName: tensorrt\nVersion: {version}\nSummary: Ingot, standing in\n"
    (folder / f"tensorrt-{version}.dist-info" / "METADATA").write_text(metadata)


def main(arguments: list[str]) -> int:
    is_module = arguments[:1] == ["-m"]
    arguments = arguments[is_module:]
    if not arguments or arguments[0].startswith("-"):
        print(__doc__, file=sys.stderr)
        return 2
    # A command that pip installed, such as `polygraphy`, is a script too.
    program = arguments[0] if is_module or Path(arguments[0]).exists() else shutil.which(arguments[0])
    if program is None:
        print(f"ingot.tensorrt: there is no script '{arguments[0]}'", file=sys.stderr)
        return 2

    with tempfile.TemporaryDirectory(prefix="ingot-tensorrt-") as folder:
        _write_alias(Path(folder))
        sys.modules["tensorrt"] = sys.modules["tensorrt.tensorrt"] = ingot.tensorrt
        sys.modules["tensorrt.plugin"] = ingot.tensorrt.plugin
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [folder, os.environ.get("PYTHONPATH")]))
        sys.path.insert(1, folder)
        sys.argv = [program, *arguments[1:]]
        if is_module:
            runpy.run_module(program, run_name="__main__", alter_sys=True)
        else:
            sys.path[0] = str(Path(program).resolve().parent)
            runpy.run_path(program, run_name="__main__")
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

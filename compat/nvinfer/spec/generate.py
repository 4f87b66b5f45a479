"""Writes the C++ and the Python face of TensorRT's enums, layers and settings, from the tables beside it.

.venv/bin/python compat/nvinfer/spec/generate.py [--check]
"""

import argparse
import subprocess
import sys
from pathlib import Path

import cpp_face
import python_face

ROOT = Path(__file__).resolve().parents[3]
NOTICE = "Written by compat/nvinfer/spec/generate.py. Change the tables there, and run it again."


def formatted(path: str, text: str) -> str:
    if path.endswith(".py"):
        text, command = (
            f"# {NOTICE}\n{text}",
            [sys.executable, "-m", "ruff", "format", "--stdin-filename", path],
        )
    else:
        text, command = f"// {NOTICE}\n{text}", ["clang-format-19", f"--assume-filename={path}"]
    return subprocess.run(command, cwd=ROOT, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--check", action="store_true", help="write nothing, and fail if a file is out of date"
    )
    checks = parser.parse_args().check
    for path, write in (cpp_face.FILES | python_face.FILES).items():
        file, text = ROOT / path, formatted(path, write())
        if file.exists() and file.read_text() == text:
            continue
        if checks:
            sys.exit(f"{path} does not follow from the tables; run {Path(__file__).relative_to(ROOT)}")
        file.write_text(text)


if __name__ == "__main__":
    main()

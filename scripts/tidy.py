"""Runs clang-tidy on those of the given files that the build compiles, and remembers which were clean.

A result holds while the file, the project headers behind it, its flags and the checks are unchanged.
"""

import functools
import hashlib
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CLEAN = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ingot-lint"
TIDY = "clang-tidy-19"


@functools.cache
def includes_of(file: Path) -> list[Path]:
    names = re.findall(r'^#\s*include "([^"]+)"', file.read_text(), re.MULTILINE)
    folders = [file.parent, *(ROOT / name for name in ("src", "include", "tests", "compat", "tools"))]
    return [folder / name for name in names for folder in folders if (folder / name).is_file()]


def fingerprint(source: Path, command: str) -> str:
    files = [source]
    for file in files:
        files += [header for header in includes_of(file) if header not in files]
    files += [folder / ".clang-tidy" for folder in source.parents if (folder / ".clang-tidy").exists()]
    text = "\0".join([TIDY, command.replace(" -Werror", ""), *(file.read_text() for file in files)])
    return hashlib.sha1(text.replace(str(ROOT), "").encode()).hexdigest()


def is_clean(source: Path, command: str) -> bool:
    mark = CLEAN / fingerprint(source, command)
    if mark.exists():
        return True
    result = subprocess.run([TIDY, "--quiet", "-p", ROOT / "build", source], capture_output=True, text=True)
    if result.returncode == 0:
        mark.touch()
    else:
        print(result.stdout or result.stderr, flush=True)
    return result.returncode == 0


def main() -> int:
    CLEAN.mkdir(parents=True, exist_ok=True)
    wanted = {Path(name).resolve() for name in sys.argv[1:]}
    database = json.loads((ROOT / "build" / "compile_commands.json").read_text())
    commands = {Path(entry["file"]).resolve(): entry["command"] for entry in database}
    # Most sources are compiled through a file that CMake generates, which includes several of them.
    units = {unit: includes_of(unit) if unit.parent.name == "Unity" else [unit] for unit in commands}
    sources = [unit for unit, members in units.items() if wanted.intersection(members)]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda source: is_clean(source, commands[source]), sources))
    print(f"clang-tidy: {sum(results)} of {len(results)} units are clean")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())

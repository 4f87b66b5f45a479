"""Writes Triton's model repository."""

from __future__ import annotations

import json
import re
import shutil
import sys
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path

from ingot.error import Error

_MARK = "# Written by `ingot serve`. Remove this line to keep your own changes."
_SETTINGS = "# Its settings: "


@dataclass(frozen=True)
class Settings:
    """What a model's configuration says. The back end completes it."""

    device: str = "auto"
    instances: int = 1
    parameters: Mapping[str, str] = field(default_factory=dict)


def name_and_path(argument: str) -> tuple[str, Path]:
    """Of `PATH` or `NAME=PATH`. A name is part of an address, so it keeps only letters, digits and `_-.`."""
    name, _, path = argument.partition("=")
    if not path or Path(argument).exists():
        name, path = re.sub(r"[^A-Za-z0-9_.-]", "_", Path(argument).stem).lstrip("."), argument
    if not re.fullmatch(r"[A-Za-z0-9_-][A-Za-z0-9_.-]*", name):
        raise Error(f"'{name}' cannot name a model; give NAME=PATH, with letters, digits, _, - and .")
    return name, Path(path)


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def configuration_text(settings: Settings) -> str:
    kind, _, ordinal = settings.device.partition(":")
    group = [f"count: {settings.instances}"]
    if kind != "auto":
        group.append("kind: KIND_CPU" if kind == "cpu" else "kind: KIND_GPU")
    if ordinal:
        group.append(f"gpus: [{int(ordinal)}]")
    lines = [
        _MARK,
        _SETTINGS + json.dumps(asdict(settings)),
        'backend: "ingot"',
        f"instance_group {{ {' '.join(group)} }}",
    ]
    for key, value in settings.parameters.items():
        lines.append(f"parameters {{ key: {_quoted(key)} value {{ string_value: {_quoted(value)} }} }}")
    return "\n".join(lines) + "\n"


def _text_of(configuration: Path) -> str:
    """The mark alone if there is no file."""
    return configuration.read_text("utf-8-sig", errors="replace") if configuration.exists() else _MARK


def read_settings(folder: Path) -> Settings:
    """Those that a model's configuration was written with, or else the defaults."""
    configuration = folder / "config.pbtxt"
    lines = _text_of(configuration).splitlines()
    if len(lines) < 2 or lines[0] != _MARK or not lines[1].startswith(_SETTINGS):
        return Settings()
    try:
        kept = Settings(**json.loads(lines[1].removeprefix(_SETTINGS)))
        configuration_text(kept)
        return kept
    except (ValueError, TypeError, AttributeError):
        raise Error(
            f"the second line of {configuration} is damaged; delete the file, or its first line"
        ) from None


def add_version(folder: Path, engine: Path, settings: Settings) -> int:
    """Moves the engine into a model's folder, as the version after those that are there."""
    folder.mkdir(parents=True, exist_ok=True)
    version = 1 + max((int(path.name) for path in folder.iterdir() if path.name.isdecimal()), default=0)
    # A server that watches the folder must not find half a file.
    partial = folder / f"{version}.partial"
    partial.mkdir(exist_ok=True)
    shutil.move(engine, partial / "model.engine")
    partial.rename(folder / str(version))

    configuration, text = folder / "config.pbtxt", configuration_text(settings)
    old = _text_of(configuration)
    if not old.startswith(_MARK):
        print(f"note: {configuration} is yours, so it stays as it is", file=sys.stderr)
    elif old != text:
        configuration.with_suffix(".partial").write_text(text, "utf-8")
        configuration.with_suffix(".partial").replace(configuration)
    return version

"""Reads the files that come with a model, and checks the settings in them."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ingot.error import Error

_LFS_POINTER = b"version https://git-lfs"
_LONGEST_SHOWN = 60


@dataclass(frozen=True)
class Kind:
    """What a setting may be."""

    description: str
    fits: Callable[[Any], bool]


# By the settings' names. A mapping stands for a section with settings of its own.
Kinds = Mapping[str, "Kind | Kinds"]


def whole_number(least: int, most: int) -> Kind:
    return Kind(
        f"a whole number from {least} to {most}", lambda value: type(value) is int and least <= value <= most
    )


def one_or_more(kind: Kind) -> Kind:
    return Kind(
        f"{kind.description}, or a list of those",
        lambda value: all(map(kind.fits, value if isinstance(value, list) else [value])),
    )


def by_name(kind: Kind) -> Kind:
    return Kind(
        f"an object with {kind.description} for each name",
        lambda value: isinstance(value, dict) and all(map(kind.fits, value.values())),
    )


FLAG = Kind("true or false", lambda value: value in (True, False))
INTEGER = Kind("a whole number", lambda value: type(value) is int and abs(value) < 1 << 62)
NUMBER = Kind("a number", lambda value: type(value) is float or INTEGER.fits(value))
TEXT = Kind("text", lambda value: isinstance(value, str))


def read_bytes(path: Path) -> bytes:
    try:
        content = path.read_bytes()
    except FileNotFoundError:
        if path.is_symlink():
            remedy = "fetch it again, or copy the folder with `cp -rL`"
            raise Error(
                f"{path} is a link to {path.readlink()}, which is not there; {remedy}", "io"
            ) from None
        raise Error(f"there is no file '{path}'", "io") from None
    except OSError as error:
        raise Error(f"cannot read {path}: {error.strerror}", "io") from None
    if content.startswith(_LFS_POINTER):
        raise Error(f"{path} is a Git LFS pointer; fetch the file with `git lfs pull`", "io")
    if not content:
        raise Error(f"{path} is empty; fetch or save it again", "io")
    return content


def read_text(path: Path) -> str:
    content = read_bytes(path)
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        raise Error(f"{path} is not Unicode at byte {error.start}; save it as UTF-8", "bad_model") from None


def _checked(settings: Any, kinds: Kinds, where: str) -> dict[str, Any]:
    if not isinstance(settings, dict):
        raise Error(f"{where} is not a JSON object", "bad_model")
    given = {name: value for name, value in settings.items() if value is not None}
    for name, kind in kinds.items():
        if not isinstance(kind, Kind):
            given[name] = _checked(given.get(name, {}), kind, f"'{name}' in {where}")
        elif name in given and not kind.fits(given[name]):
            shown = json.dumps(given[name])[:_LONGEST_SHOWN]
            raise Error(f"'{name}' in {where} is {shown}, but must be {kind.description}", "bad_model")
    return given


def read_config(path: Path | None, kinds: Kinds) -> dict[str, Any]:
    """The settings that are not null. Every section of `kinds` is there, even without a file."""
    try:
        return _checked(json.loads(read_text(path)) if path else {}, kinds, str(path))
    except (ValueError, RecursionError) as error:
        raise Error(f"{path} is not JSON: {error}", "bad_model") from None

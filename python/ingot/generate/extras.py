"""Text, templates, sound and the hub need packages that token ids do not."""

from importlib import import_module
from typing import Any

from ingot.error import Error


def package(name: str) -> Any:
    try:
        return import_module(name)
    except ImportError as error:
        remedy = "pip install 'ingot-runtime[generate]'"
        raise Error(f"this needs the package {name.partition('.')[0]}; {remedy}", "unsupported") from error

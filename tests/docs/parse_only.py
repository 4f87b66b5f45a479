"""Runs a script until it has parsed its arguments, with stand-ins for the large frameworks.

python parse_only.py SCRIPT [ARGUMENT...]
"""

import argparse
import importlib.abc
import importlib.util
import runpy
import sys
from pathlib import Path
from unittest import mock

LARGE = {
    "openvino",
    "ray",
    "tensorflow",
    "keras",
    "timm",
    "torch",
    "torchvision",
    "transformers",
    "onnxruntime",
    "onnxruntime_genai",
}


class StandIns(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def find_spec(self, name, path, target=None):
        is_large = name.partition(".")[0] in LARGE
        return importlib.util.spec_from_loader(name, self, is_package=True) if is_large else None

    def create_module(self, spec):
        return mock.MagicMock(__spec__=spec, __path__=[])

    def exec_module(self, module):
        pass


def parse_and_stop(parser):
    parse(parser)
    print("parsed")
    sys.exit()


if __name__ == "__main__":
    parse, argparse.ArgumentParser.parse_args = argparse.ArgumentParser.parse_args, parse_and_stop
    sys.meta_path.insert(0, StandIns())
    del sys.argv[0]
    script = Path(sys.argv[0])
    sys.path[0] = str(Path.cwd() if script.parts[0] == "bench" else script.parent)
    runpy.run_path(sys.argv[0], run_name="__main__")

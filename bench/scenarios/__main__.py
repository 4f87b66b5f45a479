"""What engines cost beside their runs: memory, limits, load times. Each scenario prints its figures.

Memory is counted from outside: the driver's free memory beyond an idle context, and the resident set.
"""

from __future__ import annotations

import argparse
import tempfile
from pathlib import Path

import ingot
from bench.models import suite
from bench.scenarios import contexts, endurance, limits, loading, portability, shapes, together
from bench.scenarios.setting import Setting

SCENARIOS = {
    module.__name__.split(".")[-1]: module
    for module in (contexts, limits, shapes, together, loading, portability, endurance)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="SCENARIO", help=", ".join(SCENARIOS))
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cuda" if ingot.gpu_count() else "cpu")
    suite.add_models_option(parser)
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - SCENARIOS.keys():
        parser.error(f"there is no scenario {min(unknown)}")

    with tempfile.TemporaryDirectory() as folder:
        setting = Setting(arguments.device, arguments.models, Path(folder))
        for name in arguments.names or SCENARIOS:
            print(f"## {SCENARIOS[name].__doc__}\n", flush=True)
            SCENARIOS[name].report(setting)


if __name__ == "__main__":
    main()

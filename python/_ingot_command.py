"""The `ingot` command of an installed package: it becomes the program in the package's folder.

It stands outside the package, since importing that takes longer than most commands do.
"""

import os
import signal
import sys


def main() -> None:
    # Python ignores these, and a program would inherit that.
    for number in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(number, signal.SIG_DFL)
    os.environ.setdefault("INGOT_PYTHON", sys.executable)  # For the commands that are written in Python.
    os.execv(f"{__file__.rpartition('/')[0]}/ingot/ingot", sys.argv)

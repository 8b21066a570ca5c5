"""The `qmill` command: this process becomes the compiled program."""

import os
import signal
import sys
from typing import NoReturn

from qmill._native import native_file


def main() -> NoReturn:
    # Python ignores it, and the program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(native_file("qmill"), ["qmill", *sys.argv[1:]])


if __name__ == "__main__":
    main()

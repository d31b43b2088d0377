"""The `cubelet` command: this process becomes the bundled program."""

import os
import signal
import sys

from ._registration import PROGRAM


def main() -> None:
    # Python ignores it, and the program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(PROGRAM, ["cubelet", *sys.argv[1:]])


if __name__ == "__main__":
    main()

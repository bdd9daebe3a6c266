"""The `gnaw` script. It becomes the real command, and tells that which Python it was installed with."""

import os
import signal
import sys


def main() -> None:
    # Python ignores these, and a program inherits that.
    for number in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(number, signal.SIG_DFL)
    command = os.path.join(os.path.dirname(__file__), "bin", "gnaw")
    os.execve(command, sys.argv, os.environ | {"_GNAW_PYTHON": sys.executable})

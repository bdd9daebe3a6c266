"""The `gnaw-python` script, which tells the `gnaw` command where pip installed the package."""

import json
import os
import sys


def main() -> None:
    print(json.dumps({"python": sys.executable, "package": os.path.dirname(os.path.abspath(__file__))}))

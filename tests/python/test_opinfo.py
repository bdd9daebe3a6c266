"""A seeded part of bench/opinfo.py: the lowering against PyTorch's own samples."""

import re
import subprocess
import sys
from pathlib import Path

OPINFO = Path(__file__).parents[2] / "bench/opinfo.py"


def test_one_sample_of_each_overload():
    words = [sys.executable, OPINFO, "--samples", "1", "--most-dtypes", "1"]
    done = subprocess.run(words, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert int(re.search(r"(\d+) are right on every sample", done.stdout)[1]) >= 160

"""Graphs with many inputs: the time before the first query, and how soon gnaw answers a signal."""

import shutil
import subprocess
import time
from pathlib import Path

import torch
from gnaw.case import Case, tensors
from measure import GNAW, fresh, print_head, print_row

SIZES = (1, 500, 5000)
MOMENTS = (0.1, 0.5, 0.9, 1.1, 1.3, 1.6, 2, 3)  # of the signals, as multiples of the time to the first query


def write_case(folder: Path, count: int) -> None:
    """A sum of `count` different tensors, so it has as many ops as inputs."""
    kind = {"dtype": "float32", "shape": [16]}
    torch.manual_seed(0)
    hashes = [tensors.put(torch.randn(16).untyped_storage(), str(folder)) for _ in range(count)]
    inputs = [{"name": f"x{i}", "value": kind | {"data": data}} for i, data in enumerate(hashes)]
    ops, last = [], "x0"
    for i in range(1, count + 1):
        target, more = ("operator.add", [{"node": f"x{i}"}]) if i < count else ("torch.erf", [])
        ops.append({"name": f"op{i}", "target": target, "args": [{"node": last}, *more], "value": kind})
        last = f"op{i}"
    graph = {"inputs": inputs, "ops": ops, "outputs": [{"node": last}]}
    Case({"format": 1, "settings": {}, "graph": graph}, str(folder)).save(folder / "case")


def start(folder: Path) -> subprocess.Popen[bytes]:
    """Each query leaves a mark. The bug is in the last op."""
    shutil.rmtree(folder / "gnaw-out", ignore_errors=True)
    words: list[str | Path] = [GNAW, "reduce", "case", "--test", "touch asked; grep -rq erf", "-j", "1"]
    return subprocess.Popen(words, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def stop(process: subprocess.Popen[bytes]) -> float:
    """The seconds from SIGTERM to its end."""
    sent = time.monotonic()
    process.terminate()
    process.wait()
    return time.monotonic() - sent


def time_first_query(folder: Path) -> float:
    (folder / "asked").unlink(missing_ok=True)
    started, process = time.monotonic(), start(folder)
    while not (folder / "asked").exists():
        if process.poll() is not None:
            raise RuntimeError(f"gnaw ended with {process.returncode} before any query")
        time.sleep(0.01)
    seconds = time.monotonic() - started
    stop(process)
    return seconds


def time_answer(folder: Path, moment: float) -> float:
    process = start(folder)
    time.sleep(moment)
    return stop(process)


def main() -> None:
    print_head("Inputs and ops", "To the first query", "More than with 1", "Slowest answer to SIGTERM")
    firsts = []
    for count in SIZES:
        with fresh() as place:
            write_case(place.folder, count)
            firsts.append(first := min(time_first_query(place.folder) for _ in range(3)))
            slowest = max(time_answer(place.folder, moment * first) for moment in MOMENTS)
        print_row([f"{count:,}", f"{first:.1f} s", f"{first - firsts[0]:.1f} s", f"{slowest:.1f} s"])


if __name__ == "__main__":
    main()

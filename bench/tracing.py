"""How long one call of an AOTInductor package takes under gnaw trace, and under PyTorch's debug printer."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

GNAW = Path(sys.executable).parent / "gnaw"
LEVEL = "AOT_INDUCTOR_DEBUG_INTERMEDIATE_VALUE_PRINTER"
ROWS, WIDTH, LAYERS, ROUNDS = 16384, 128, 4, 5

BUILD = f"""
import sys, torch
torch.manual_seed(0)
layers = [layer for _ in range({LAYERS}) for layer in (torch.nn.Linear({WIDTH}, {WIDTH}), torch.nn.GELU())]
program = torch.export.export(torch.nn.Sequential(*layers), (torch.randn({ROWS}, {WIDTH}),))
torch._inductor.aoti_compile_and_package(program, package_path=sys.argv[1])
"""

# Each call has a new input, so that gnaw cannot link its files to those of an earlier one.
RUN = f"""
import os, sys, time, torch
package = torch._C._aoti.AOTIModelPackageLoader(sys.argv[1], "model", False, 1, -1)
with open("seconds", "w") as seconds:
    for turn in range({ROUNDS} + 1):
        given = torch.randn({ROWS}, {WIDTH})
        os.sync()
        start = time.perf_counter()
        package.run([given])
        print(time.perf_counter() - start, file=seconds)
"""


def run(tool: list[str | Path], script: str, package: str, level: str = "0") -> None:
    Path("script.py").write_text(script)
    command = [*tool, "script.py", package]
    done = subprocess.run(command, env=os.environ | {LEVEL: level}, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)


def seconds(tool: list[str | Path], package: str) -> float:
    run(tool, RUN, package)
    return statistics.median(map(float, Path("seconds").read_text().split()[1:]))


def bytes_in(folder: str) -> int:
    return sum({file.stat().st_ino: file.stat().st_size for file in Path(folder).rglob("*.pt")}.values())


def plain_write(size: int) -> float:
    block = os.urandom(ROWS * WIDTH * 4)
    folder = Path(tempfile.mkdtemp(dir="."))
    os.sync()
    start = time.perf_counter()
    for number in range(round(size / len(block))):
        (folder / str(number)).write_bytes(block)
    return time.perf_counter() - start


def compare() -> None:
    python: list[str | Path] = [sys.executable]
    run([GNAW, "trace"], BUILD, "hooks.pt2")
    run(python, BUILD, "save.pt2", "1")
    run(python, BUILD, "print.pt2", "2")
    untraced = seconds(python, "hooks.pt2")
    saving = seconds(python, "save.pt2"), seconds([GNAW, "trace", "--save", "-o", "trace"], "hooks.pt2")
    theirs, ours = bytes_in("tmp"), bytes_in("trace") // (ROUNDS + 1)
    shutil.rmtree("trace")
    printing = seconds(python, "print.pt2"), seconds([GNAW, "trace", "--print"], "hooks.pt2")
    writing = statistics.median(plain_write(ours) for _ in range(ROUNDS))
    print("| Level | PyTorch's printer adds (ms) | gnaw adds (ms) | Ratio |\n|---|---|---|---|")
    for name, (printer, gnaw) in ("Save", saving), ("Print", printing):
        printer, gnaw = printer - untraced, gnaw - untraced
        print(f"| {name} | {1000 * printer:.0f} | {1000 * gnaw:.0f} | {printer / gnaw:.1f} |")
    print(
        f"\nThe call itself takes {1000 * untraced:.0f} ms. The printer writes {theirs / 1e6:.0f} MB for it,"
        f" and gnaw {ours / 1e6:.0f} MB, a plain write of which takes {1000 * writing:.0f} ms."
    )


def main() -> None:
    with tempfile.TemporaryDirectory(dir=os.getcwd()) as folder:
        os.chdir(folder)
        compare()


if __name__ == "__main__":
    main()

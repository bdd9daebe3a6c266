"""What the benchmarks of whole commands share: running one, and PyTorch's minifier as the peer."""

import concurrent.futures
import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

GNAW = Path(shutil.which("gnaw", path=f"{Path(sys.executable).parent}:{os.environ['PATH']}") or "gnaw")
Words = Sequence[str | int | Path]


@dataclass
class Run:
    status: int | None  # None if it ran out of time
    seconds: float
    peak: int  # bytes of anonymous memory in its process tree, if that was weighed
    output: str


def _weigh(pid: int) -> int:
    """Pages that processes share are split among them."""
    with contextlib.suppress(OSError):
        sizes = re.findall(r"Pss_(?:Anon|Shmem): +(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text())
        children = " ".join(path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children"))
        return 1024 * sum(map(int, sizes)) + sum(_weigh(int(child)) for child in children.split())
    return 0


@dataclass
class Place:
    """A working directory whose compiler cache starts out empty, headers and probes included."""

    folder: Path

    def run(self, *words: str | int | Path, limit: float = 900, weigh: bool = False, **variables: str) -> Run:
        cache = {"TMPDIR": str(self.folder), "TORCHINDUCTOR_CACHE_DIR": str(self.folder / "cache")}
        cache["TRITON_CACHE_DIR"] = str(self.folder / "triton")
        with tempfile.TemporaryFile("w+", errors="replace") as log:
            started, peak, status = time.monotonic(), 0, None
            process = subprocess.Popen(
                list(map(str, words)),
                cwd=self.folder,
                env=os.environ | cache | variables,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
            while status is None and time.monotonic() < started + limit:
                time.sleep(0.05)
                peak, status = max(peak, _weigh(process.pid) if weigh else 0), process.poll()
            seconds = time.monotonic() - started
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            log.seek(0)
            return Run(status, seconds, peak, log.read())

    def gnaw(self, *words: str | int | Path, **options: Any) -> tuple[Run, dict[str, Any]]:
        """The run, and its result.json."""
        run = self.run(GNAW, "run", *words, **options)
        return run, self.result("gnaw-out")

    def result(self, output: str | Path) -> dict[str, Any]:
        path = self.folder / output / "result.json"
        return json.loads(path.read_text()) if path.exists() else {}

    def minifier(
        self,
        program: Words,
        stage: str,
        accuracy: bool,
        *flags: str,
        limit: float,
        weigh: bool = False,
        given: dict[str, str] | None = None,
    ) -> tuple[Run, str]:
        """Both of its steps as one run, and "finished" or why it did not. `given` are variables to set."""
        variables = {"TORCHDYNAMO_REPRO_AFTER": stage, "TORCHDYNAMO_REPRO_LEVEL": "4" if accuracy else "2"}
        variables |= given or {}
        # It would not get to see a graph that an earlier run has cached.
        variables |= {"TORCHINDUCTOR_FX_GRAPH_CACHE": "0", "TORCHINDUCTOR_AUTOGRAD_CACHE": "0"}
        shutil.rmtree(self.folder / "torch_compile_debug", ignore_errors=True)
        dump = self.run(sys.executable, *program, limit=limit, weigh=weigh, **variables)
        launcher = next(self.folder.glob("torch_compile_debug/**/minifier_launcher.py"), None)
        if not launcher:
            return dump, "out of time" if dump.status is None else "does not notice"
        fastest = ["--no-isolate"] if stage == "aot" else []
        words = [sys.executable, launcher, "minify", *fastest, *flags]
        run = self.run(*words, limit=limit - dump.seconds, weigh=weigh)
        both = Run(run.status, dump.seconds + run.seconds, max(dump.peak, run.peak), run.output)
        if run.status is None:
            return both, "out of time"
        return both, "finished" if run.status == 0 and "Wrote minimal repro" in run.output else "breaks"


@contextlib.contextmanager
def fresh() -> Iterator[Place]:
    with tempfile.TemporaryDirectory(prefix="gnaw-bench-") as folder:
        yield Place(Path(folder))


def in_lanes(work: Callable[[Any], Any], things: Iterable[Any], width: int | None) -> list[Any]:
    """Works on as many things at once as there are sets of `width` cores. By default each gets all."""
    cores = sorted(os.sched_getaffinity(0))
    width = width or len(cores)
    lanes = [cores[at : at + width] for at in range(0, len(cores) - width + 1, width)]
    # A process keeps to the cores of the thread that started it.
    with concurrent.futures.ThreadPoolExecutor(
        len(lanes), initializer=lambda: os.sched_setaffinity(0, lanes.pop())
    ) as pool:
        return list(pool.map(work, things))


def print_row(cells: Iterable[object]) -> None:
    print(f"| {' | '.join(map(str, cells))} |\n", end="", flush=True)


def print_head(*names: str) -> None:
    print()
    print_row(names)
    print("|" + "---|" * len(names))

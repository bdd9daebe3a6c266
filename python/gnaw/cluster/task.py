"""One reduction, on a node."""

import ctypes
import functools
import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from gnaw.cluster import bundles

_PR_SET_PDEATHSIG = 1
_prctl = ctypes.CDLL(None).prctl


def _end_with_parent() -> None:
    _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


@functools.cache
def _share_zygote(variables: frozenset[tuple[str, str]]) -> socket.socket:
    """As gnaw_zygote_share does. Ray keeps its worker for the next task, and so this zygote too."""
    own, its = socket.socketpair(type=socket.SOCK_SEQPACKET)
    code = (
        f"import gc, os; gc.disable(); os.dup2({its.fileno()}, 3); import gnaw.worker.start as s; s.share()"
    )
    with its:
        environment = {"PYTHONHASHSEED": "0"} | dict(variables)
        subprocess.Popen(
            [sys.executable, "-c", code],
            cwd="/",
            env=environment,
            pass_fds=[its.fileno()],
            preexec_fn=_end_with_parent,
        )
    return own


def run(order: dict[str, Any], files: bytes, variables: dict[str, str]) -> tuple[dict[str, Any], bytes]:
    """`files` has input/ and known/. Gives how it has ended, and its "log" and "out"."""
    # Ray gives a task one thread, with which Inductor would write other kernels than on the user's machine.
    environment = {name: value for name, value in os.environ.items() if name != "OMP_NUM_THREADS"} | variables
    plain = (item for item in environment.items() if not re.match(order["not_for_queries"], f"{item[0]}="))
    zygote = _share_zygote(frozenset(plain)).fileno()
    with tempfile.TemporaryDirectory(prefix="gnaw-task-") as scratch:
        bundles.unpack(files, scratch)
        here, log, out = Path(scratch, "input"), Path(scratch, "log"), Path(scratch, "out")
        known = [
            word for path in order["known"] for word in ("--known", Path(scratch, "known", Path(path).name))
        ]
        words = [*order["words"], *known, "-o", out, here / Path(order["input"]).name]
        with log.open("w") as output:
            gnaw = subprocess.Popen(
                [sys.executable, "-c", "import gnaw.launcher; gnaw.launcher.main()", *words],
                cwd=here,
                env=environment | {"_GNAW_SHARED_ZYGOTE": str(zygote)},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=[zygote],
                preexec_fn=_end_with_parent,
            )
        is_late = False
        for seconds, end in (order["limit"], gnaw.terminate), (order["grace"], gnaw.kill):
            try:
                gnaw.wait(seconds)
            except subprocess.TimeoutExpired:
                is_late = True
                end()
        status = gnaw.wait()
        # Only a reduction of its own is worth its tensors.
        kept = out if (out / "repro.py").exists() else out / "result.json"
        paths = [log, *[kept] * (status in (0, 1) and kept.exists())]
        return {"status": status, "late": is_late}, bundles.pack(
            {os.path.relpath(p, scratch): p for p in paths}
        )

"""A parent that forks a child for each job; src/oracle/zygote.c is its other end."""

import contextlib
import gc
import json
import os
import select
import signal
import socket
import sys
import tempfile
import traceback
from collections.abc import Callable

from gnaw.native import Json
from gnaw.run.job_dir import JobDir

CHANNEL = 3


def _begin_job(folder: str) -> tuple[JobDir, Json]:
    os.setpgid(0, 0)
    gc.freeze()
    gc.enable()
    os.close(CHANNEL)
    log = os.open(os.path.join(folder, "log"), os.O_WRONLY | os.O_CREAT, 0o666)
    os.dup2(log, 1)
    os.dup2(log, 2)
    os.environ["TMPDIR"] = tempfile.tempdir = folder
    job_dir = JobDir(folder)
    with open(os.path.join(folder, "request.json"), encoding="utf-8") as file:
        return job_dir, json.load(file)


def fork(work: Callable[[JobDir, Json], None], folder: str) -> int:
    """`work` gets the request, and writes answer.json."""
    pid = os.fork()
    if pid:
        os.setpgid(pid, pid)
        return pid
    status = 1
    try:
        work(*_begin_job(folder))
        status = 0
    except SystemExit as exit:
        status = exit.code if isinstance(exit.code, int) else 1
    except BaseException:
        traceback.print_exc()
    finally:
        sys.stderr.flush()
        os._exit(status)


def _tell(message: Json) -> None:
    os.write(CHANNEL, json.dumps(message).encode() + b"\n")


def serve(start: Callable[[str], int], obey: Callable[[Json], None], folders: dict[int, str]) -> None:
    """`start` forks for a job's folder, and `obey` gets all other orders. `folders` are its children's."""
    with open(CHANNEL, "rb", buffering=0, closefd=False) as channel:
        while True:
            if select.select([channel], [], [], 0.004 if folders else None)[0]:
                if not (line := channel.readline()):
                    return
                order = json.loads(line)
                if "job_dir" in order:
                    pid = start(order["job_dir"])
                    folders[pid] = order["job_dir"]
                    _tell({"job_dir": order["job_dir"], "pid": pid})
                else:
                    obey(order)
            for pid in list(folders):
                ended, status = os.waitpid(pid, os.WNOHANG)
                if ended:
                    _tell({"job_dir": folders.pop(pid), "status": status})


def _serve_one(serve_with: Callable[[dict[int, str]], None], log: bytes, channel: int) -> None:
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    output = os.open(log, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o666)
    for old, new in (channel, CHANNEL), (output, 1), (output, 2):
        os.dup2(old, new)
    os.close(channel)
    children: dict[int, str] = {}
    try:
        _tell({"pid": os.getpid()})
        serve_with(children)
    finally:
        for pid in children:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(pid, signal.SIGKILL)
            os.waitpid(pid, 0)


def share(serve_with: Callable[[dict[int, str]], None]) -> None:
    """Forks a parent for each request of gnaw_zygote_from_shared. `serve_with` gets its `folders`."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # so that they need no waiting for
    requests = socket.socket(fileno=CHANNEL)
    while (request := socket.recv_fds(requests, 1 << 16, 1))[1]:
        log, (channel,), *_ = request
        if os.fork() == 0:
            try:
                _serve_one(serve_with, log, channel)
            except BaseException:
                traceback.print_exc()
            finally:
                os._exit(0)
        os.close(channel)

"""A parent that forks a child for each job; src/oracle/zygote.c is its other end."""

import gc
import json
import os
import select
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

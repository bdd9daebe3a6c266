"""Ray's driver; src/triage/ray.c is its other end, on descriptor 3, with one JSON object on each line.

It gets orders for tasks. It tells the "status" or the "problem" of each that has ended, with its "folder";
the cluster's "cores", and the most "gpus" of one node, whenever they change; or an "error" of its own.
"""

import json
import os
import re
import select
import shutil
import sys
from pathlib import Path
from typing import Any

from gnaw.cluster import bundles, task
from gnaw.errors import BAD_INPUT, CANNOT, GnawError

_CHANNEL = 3
# The variables that change what the compiler does.
_FOR_NODES = re.compile(r"TORCH(INDUCTOR|DYNAMO)_(?!CACHE_DIR$)|OMP_NUM_THREADS$|ATEN_CPU_CAPABILITY$")


def _tell(message: dict[str, Any]) -> None:
    os.write(_CHANNEL, json.dumps(message).encode() + b"\n")


def _connect(address: str) -> Any:
    try:
        import ray
    except ImportError:
        raise GnawError("--ray needs Ray: pip install 'gnaw[ray]'", CANNOT) from None
    try:
        ray.init(address, log_to_driver=False)
    except Exception as error:
        raise GnawError(f"cannot join the Ray cluster at {address}: {error}", BAD_INPUT) from None
    return ray


def _describe(ray: Any) -> dict[str, int]:
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    return {
        "cores": int(sum(node.get("CPU", 0) for node in nodes)),
        "gpus": int(max((node.get("GPU", 0) for node in nodes), default=0)),
    }


def _submit(remote: Any, order: dict[str, Any]) -> Any:
    path = Path(order["input"])
    files = {
        f"input/{os.path.relpath(file, path.parent)}": file
        for file in bundles.files_of(path, order["is_program"])
    }
    for known in map(Path, order["known"]):
        files |= {f"known/{known.name}/{name}": known / name for name in ("result.json", "case")}
    variables = {name: value for name, value in os.environ.items() if _FOR_NODES.match(name)}
    return remote.options(num_gpus=order["gpus"]).remote(
        order, bundles.pack(files, order["most_bytes"]), variables
    )


def _collect(ray: Any, reference: Any, folder: str) -> dict[str, Any]:
    try:
        ending, files = ray.get(reference)
    except ray.exceptions.RayError as error:
        return {"status": -1, "problem": f"Ray could not run it: {str(error)[-1000:]}"}
    shutil.rmtree(os.path.join(folder, "out"), ignore_errors=True)  # what a triage without Ray had begun
    bundles.unpack(files, folder)
    return ending


def _serve(ray: Any) -> None:
    """Ray itself runs a task again if its node is lost."""
    remote, running, told = ray.remote(num_cpus=1, max_retries=3)(task.run), dict[Any, str](), None
    with open(_CHANNEL, "rb", buffering=0, closefd=False) as channel:
        while True:
            if (now := _describe(ray)) != told:
                _tell(told := now)
            while select.select([channel], [], [], 0.05)[0]:
                if not (line := channel.readline()):
                    return
                order = json.loads(line)
                try:
                    running[_submit(remote, order)] = order["folder"]
                except OSError as error:
                    _tell({"folder": order["folder"], "status": 2, "problem": f"it cannot be sent: {error}"})
            ray.wait(list(running), timeout=1)
            for reference in ray.wait(list(running), num_returns=len(running), timeout=0)[0]:
                folder = running.pop(reference)
                _tell({"folder": folder} | _collect(ray, reference, folder))


def main() -> None:
    try:
        _serve(_connect(sys.argv[1]))
    except GnawError as error:
        _tell(error.as_answer())

"""The cases that a process keeps on disk, for gnaw to use if that process fails or dies."""

import os
from collections.abc import Iterable

from gnaw import native
from gnaw.case import Case, tensors
from gnaw.native import Json
from gnaw.run.job_dir import JobDir


def _files(case: Case) -> dict[str, int]:
    values = (node["value"] for node in case.graph["inputs"])
    return {value["data"]: value.get("bytes", 0) for value in values if "data" in value}


class SavedCases:
    """The last case of each graph. Only the latest keep their data; the others get made-up inputs."""

    def __init__(self, job_dir: JobDir) -> None:
        self.job_dir = job_dir
        self.store = os.path.join(job_dir.folder, "tensors")
        os.makedirs(self.store, exist_ok=True)
        self._latest: dict[int, tuple[Case, list[str]]] = {}  # the newest last
        self._postponed: dict[int, Case] = {}

    def publish(self, number: int, case: Case, lost: list[str]) -> None:
        """`lost` is what the graph has used, but the case cannot hold."""
        self._latest.pop(number, None)
        self._latest[number] = case, lost
        self.job_dir.write(f"{number}.json", {"case": case.json, "lost": lost})

    def keep(self, number: int) -> None:
        """For a check that is made once the program has ended."""
        self._postponed[number] = (
            self._latest.pop(number)[0] if number in self._latest else self._postponed[number]
        )

    def _forget_data(self, number: int) -> None:
        case, lost = self._latest.pop(number)
        inputs = [node | {"value": tensors.made_up(node["value"])} for node in case.graph["inputs"]]
        without: Json = case.json | {"graph": case.graph | {"inputs": inputs}}
        self.job_dir.write(f"{number}.json", {"case": without, "lost": lost})

    def prune(self, waiting: Iterable[Case]) -> None:
        kept: dict[str, int] = {}
        room = None
        for number, (case, _) in reversed(list(self._latest.items())):
            files = _files(case)
            size = sum(size for name, size in files.items() if name not in kept)
            room = native.GNAW_OLDER_BYTES if room is None else room - size
            if room < 0 and size:
                self._forget_data(number)
            else:
                kept |= files
        for case in *waiting, *self._postponed.values():
            kept |= _files(case)
        for name in os.listdir(self.store):
            if name not in kept and not name.startswith(".nfs"):  # a removed file that is still mapped
                os.unlink(os.path.join(self.store, name))

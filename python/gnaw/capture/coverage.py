"""What one process of the program has seen, checked and left out. src/oracle/coverage.c adds it up."""

from gnaw.native import Json
from gnaw.run.job_dir import JobDir

_COUNTS_BYTES = 64


class Coverage:
    """All is on disk at once, since a forked worker ends without a last word."""

    def __init__(self, job_dir: JobDir) -> None:
        self._job_dir = job_dir
        self._counts = job_dir.map("counts", _COUNTS_BYTES)
        self._calls = self._checked_calls = self._graphs = 0
        self._lists: dict[str, list[Json]] = {"skipped": [], "uncompiled": [], "non_finite": []}

    def count(self, calls: int = 0, checked_calls: int = 0, graphs: int = 0) -> None:
        self._calls += calls
        self._checked_calls += checked_calls
        self._graphs += graphs
        self._counts[:] = (b"[%d,%d,%d]" % (self._calls, self._checked_calls, self._graphs)).ljust(
            _COUNTS_BYTES
        )

    def _add(self, name: str, entry: Json) -> None:
        entries = self._lists[name]
        same = next((old for old in entries if old | entry == old), None)
        if same:
            same["count"] += 1
        else:
            entries.append(entry | {"count": 1})
        self._job_dir.write("coverage.json", self._lists)

    def skip(self, what: str, reason: str, where: str, option: str | None = None) -> None:
        """`what` is "call", "graph" or "gradients". `option` would have it checked."""
        self._add(
            "skipped",
            {"what": what, "reason": reason, "where": where} | ({"option": option} if option else {}),
        )

    def note_uncompiled(self, what: str, where: str, reason: str) -> None:
        self._add("uncompiled", {"what": what, "reason": reason, "where": where})

    def note_non_finite(self, entry: Json) -> None:
        """One that comes in by an input is no news after another."""
        if "op" in entry or not self._lists["non_finite"]:
            self._add("non_finite", entry)

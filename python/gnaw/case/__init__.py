"""fx graphs, tensors, settings and origins, to and from a case: its JSON, and the store of its tensors."""

import contextlib
import json
import os
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from gnaw import native
from gnaw.case import tensors
from gnaw.case.loans import Loans
from gnaw.native import Json


@dataclass(frozen=True)
class Case:
    json: Json
    store: str
    offload: bool = False  # whether to load inputs just before their first use, where that is safe
    loans: Loans = field(default_factory=Loans)

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> "Case":
        """Reads a case folder, after libgnaw has verified it."""
        native.gnaw_case_unref(native.gnaw_case_load(folder))
        with open(os.path.join(folder, "case.json"), encoding="utf-8-sig") as file:
            return cls(json.load(file), os.path.abspath(os.path.join(folder, "tensors")))

    @property
    def graph(self) -> Json:
        return self.json["graph"]

    @property
    def settings(self) -> Json:
        return self.json["settings"]

    def with_settings(self, settings: Json) -> "Case":
        return replace(self, json=self.json | {"settings": settings})

    @property
    def gpus(self) -> list[int]:
        with self.pointer() as pointer:
            used = native.gnaw_case_gpus(pointer)
        return [index for index in range(used.bit_length()) if used >> index & 1]

    def inputs(self) -> list[Any]:
        return tensors.load_inputs([node["value"] for node in self.graph["inputs"]], self.store)

    @contextlib.contextmanager
    def pointer(self) -> Iterator[int]:
        """Yields the case as a validated GnawCase *, which is freed when the block ends."""
        text = json.dumps(self.json)
        pointer = native.gnaw_case_parse(text, len(text), self.store)
        try:
            yield pointer
        finally:
            native.gnaw_case_unref(pointer)

    def save(self, folder: str | os.PathLike[str]) -> None:
        with self.pointer() as pointer:
            native.gnaw_case_save(pointer, folder, False)

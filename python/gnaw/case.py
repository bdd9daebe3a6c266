"""A case, as Python sees it: its JSON, and the store that holds its tensors."""

import contextlib
import ctypes
import json
import os
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from gnaw import lib, tensors
from gnaw.lib import Json
from gnaw.loans import Loans

_parse = lib.fallible("gnaw_json_parse", ctypes.c_void_p, lib.Text, ctypes.c_size_t)
_delete_json = lib.function("json_delete", None, ctypes.c_void_p)
_json_text = lib.function("gnaw_json_text", ctypes.c_void_p, ctypes.c_void_p)
_new = lib.fallible("gnaw_case_new", ctypes.c_void_p, ctypes.c_void_p, lib.Text)
_load = lib.fallible("gnaw_case_load", ctypes.c_void_p, lib.Text)
_unref = lib.function("gnaw_case_unref", None, ctypes.c_void_p)
_gpus = lib.function("gnaw_case_gpus", ctypes.c_uint64, ctypes.c_void_p)
_count_calls = lib.function("gnaw_case_count_calls", ctypes.c_int, ctypes.c_void_p)
_save = lib.fallible("gnaw_case_save", ctypes.c_bool, ctypes.c_void_p, lib.Text, ctypes.c_bool)


@contextlib.contextmanager
def native_json(thing: Any) -> Iterator[int]:
    """A json_t * for the length of the block, by whose end C must have dropped its own references."""
    text = json.dumps(thing)
    parsed = _parse(text, len(text))
    try:
        yield parsed
    finally:
        _delete_json(parsed)


def take_json(native: int) -> Any:
    """What a new json_t * holds. That is freed."""
    try:
        return json.loads(lib.take_text(_json_text(native)))
    finally:
        _delete_json(native)


@dataclass(frozen=True)
class Case:
    json: Json
    store: str
    offload: bool = False  # whether to load inputs just before their first use, where that is sound
    loans: Loans = field(default_factory=Loans)

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> "Case":
        """Reads a case folder, after libgnaw has verified it."""
        _unref(_load(folder))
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
        with self.native() as pointer:
            used = _gpus(pointer)
        return [index for index in range(used.bit_length()) if used >> index & 1]

    def count_calls(self) -> int:
        with self.native() as pointer:
            return _count_calls(pointer)

    def inputs(self) -> list[Any]:
        return tensors.load_inputs([node["value"] for node in self.graph["inputs"]], self.store)

    @contextlib.contextmanager
    def native(self) -> Iterator[int]:
        """A verified GnawCase * for the length of the block."""
        with native_json(self.json) as parsed:
            pointer = _new(parsed, self.store)
            try:
                yield pointer
            finally:
                _unref(pointer)

    def save(self, folder: str | os.PathLike[str]) -> None:
        with self.native() as pointer:
            _save(pointer, folder, False)

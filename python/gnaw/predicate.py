"""The binding of src/session/predicate.h."""

import ctypes
import json
from collections.abc import Callable
from typing import Any

from gnaw import lib, record
from gnaw.case import Case
from gnaw.errors import GnawError
from gnaw.judge.trial import invalid
from gnaw.lib import Json

_Predicate = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_char_p)
_reduce = lib.fallible("gnaw_predicate_reduce", ctypes.c_void_p, ctypes.c_void_p, _Predicate)
_copy = lib.function("g_strdup", ctypes.c_void_p, lib.Text)


def reduce(case: Case, fails: Callable[[Json], Any], improved: Callable[[Json], None]) -> Json | None:
    """The smallest graph that `fails`, if any does. What either function raises ends the search."""
    raised: list[BaseException] = []

    def answer(request: Json) -> Any:
        graph = request["graph"]
        if "ask" in request:
            return bool(fails(graph))
        if "best" in request:
            return improved(graph)
        try:
            return record.record(Case(case.json | {"graph": graph}, case.store), **request["record"])
        except Exception as error:
            return invalid(error)

    def serve(request: bytes) -> int | None:
        try:
            return _copy(json.dumps(answer(json.loads(request))))
        except BaseException as error:
            raised.append(error)
            return None

    try:
        with case.native() as pointer:
            return json.loads(lib.take_text(_reduce(pointer, _Predicate(serve))))
    except GnawError:
        if not raised:
            raise
    raise raised[0]

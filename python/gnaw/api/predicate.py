"""A search whose oracle is a function in this process; src/api/predicate.c is its other end."""

import json
from collections.abc import Callable
from typing import Any

from gnaw import native
from gnaw.case import Case
from gnaw.errors import GnawError
from gnaw.native import Json
from gnaw.run import record
from gnaw.run.findings import invalid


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
            return native.gnaw_copy_text(json.dumps(answer(json.loads(request))))
        except BaseException as error:
            raised.append(error)
            return None

    try:
        with case.pointer() as pointer:
            return json.loads(native.gnaw_predicate_reduce(pointer, native.GnawPredicate(serve)))
    except GnawError:
        if not raised:
            raise
    raise raised[0]

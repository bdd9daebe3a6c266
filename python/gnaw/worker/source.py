"""The jobs for a case that is Python source. They run the text that src/harness/source.c prints."""

import contextlib
import functools
import json
import linecache
import os
import pathlib
import re
import sys
import traceback
import types
from collections.abc import Callable
from typing import Any

import torch

from gnaw import native
from gnaw.case import randomness, settings
from gnaw.internals import frames, gpu
from gnaw.native import Json
from gnaw.run import harness
from gnaw.run.findings import Found, invalid
from gnaw.source import draws, errors, inner_calls, table
from gnaw.source.difference import Judge
from gnaw.source.visible import Observer, Visible
from gnaw.worker import confinement, start
from gnaw.worker.jobs import Job

# How many more runs in eager mode must agree on a value, if the script has no seed.
_UNSEEDED_RUNS = 8


def _print(job: Job) -> Json:
    with job.case.pointer() as pointer:
        return json.loads(native.gnaw_source_harness_text(pointer))


def _execute(job: Job, text: str) -> Json:
    """Runs it as the main script, and gives its globals."""
    module = sys.modules["__main__"] = types.ModuleType("__main__")
    vars(module).update(INPUTS=pathlib.Path(job.case.store), __file__=confinement.SCRIPT)
    linecache.cache[confinement.SCRIPT] = (len(text), None, text.splitlines(True), confinement.SCRIPT)
    try:
        exec(compile(text, confinement.SCRIPT, "exec"), vars(module))
    except SystemExit as ending:
        if ending.code:
            raise RuntimeError(f"the program exits with {ending.code}") from None
    job.preloader.suggest()
    return vars(module)


def _guarded(job: Job, function: Callable[[], Any]) -> Any:
    try:
        with job.dir.during("run"):
            returned = function()
            gpu.synchronize()
            return returned
    except Exception as error:
        raise Found(errors.only_compiled(error)) from None


def _passes_uncompiled(job: Job, parts: Json) -> Json | None:
    """The finding if it does not. A program changes torch's state, so it gets a process of its own."""
    if (child := 0 if torch.cuda.is_initialized() else os.fork()) != 0:
        status = os.waitpid(child, 0)[1]
        return (
            {"invalid": pathlib.Path(job.dir.folder, "log").read_text(errors="replace")[-500:], "eager": True}
            if status
            else None
        )
    names: Json = {}
    try:
        exec(parts["without_compiler"], names)
        with names["without_compiler"]:
            _execute(job, parts["text"])
        finding = None
    except Exception as error:
        traceback.print_exc()
        finding = invalid(error)
    if os.getpid() != os.getpgid(0):
        os._exit(bool(finding))
    return finding


def _observe(job: Job, run: Callable[[], Any], around: Any = None) -> Visible:
    try:
        with around or contextlib.nullcontext():
            returned = run()
    except Exception as error:
        return Visible(error=error)
    return _describe(job, returned)


def _describe(job: Job, returned: Any) -> Visible:
    observer = Observer(job.dir.folder)
    observer.add({"$": returned})
    return observer.finish()


def _compare_errors(job: Job, parts: Json, names: Json, error: BaseException) -> Json:
    """An error that an earlier stage has already lost, as one in dead code is, does not count."""
    for stage in filter(None, (parts["earlier"], parts["compiled"])):
        with job.dir.during("run"):
            raised = _observe(job, functools.partial(names["run"], eval(stage, names))).error
        if not raised:
            return errors.only_eager(error) if stage == parts["compiled"] else {}
        torch.compiler.reset()
    return invalid(error) if isinstance(error, (TypeError, NameError, AttributeError)) else {}


def _compare_calls(job: Job, parts: Json) -> Json:
    names = _execute(job, parts["text"])
    eager = functools.partial(names["run"], eval(parts["eager"], names))
    draws.restart(parts["draws_as_eager"])
    expected, drawn, all_drawn = _observe(job, eager), randomness.state(), draws.state()
    if expected.error and parts["check"] == "raises":
        return _compare_errors(job, parts, names, expected.error)
    if expected.error:
        return invalid(expected.error)

    def repeat() -> Visible:
        seen = _observe(job, eager, frames.PretendingToCompile())
        return _observe(job, eager) if seen.error else seen

    draws.restart(parts["draws_as_eager"])
    actual = _describe(job, _guarded(job, functools.partial(names["run"], eval(parts["compiled"], names))))
    if randomness.state() != drawn and not parts["draws_as_eager"]:
        return {"unjudged": True}
    tolerance = job.request["rules"]["tolerance"]
    judge = Judge(expected, tolerance, repeat, functools.partial(_observe, job, eager))
    with job.dir.during("judge"):
        found = (
            judge.strides(actual) if parts["check"] == "strides" else judge.values(actual, parts["judged"])
        )
        found = found or (parts["keeps_aliasing"] and judge.aliasing(actual))
        if found and draws.state() != all_drawn:
            # In repro.py the two runs would get other numbers, and two runs may agree by chance.
            exact, place = Judge(expected, tolerance), f"^{re.escape(found['expression'])}$"
            if any(exact.values(_observe(job, eager), place) for _ in range(_UNSEEDED_RUNS)):
                return {"unjudged": True}
    return (
        {"difference": found | {"what": "gradient"} if ".grad" in found["expression"] else found}
        if found
        else {}
    )


def query(job: Job) -> Json:
    backend = job.case.settings.get("backend", "inductor")
    confinement.confine(job.dir.folder)
    job.dir.enter("eager")
    try:
        parts = _print(job)
        if "torch.compile" in parts["compiled"]:
            harness.verify_backend(backend)
        with settings.compiler_config(job.case.settings):
            if parts["check"] != "program":
                return _compare_calls(job, parts)
            if finding := _passes_uncompiled(job, parts):
                return finding
            _guarded(job, lambda: _execute(job, parts["text"]))
            return {}
    except Found as found:
        return found.finding
    except Exception as error:
        return invalid(error)


def run_eagerly(job: Job, around: Any) -> None:
    parts, names = _print(job), dict[str, Any]()
    confinement.confine(job.dir.folder)
    if parts["check"] == "program":
        exec(parts["without_compiler"], names)
        with names["without_compiler"], around:
            _execute(job, parts["text"])
    else:
        names = _execute(job, parts["text"])
        with around:
            names["run"](eval(parts["eager"], names))


def describe(job: Job) -> Json:
    text = "\n".join(job.case.json["source"]["lines"])
    return table.describe(text) | {"imports": start.missing_imports(text)}


def list_inner_calls(job: Job) -> Json:
    parts = _print(job)
    confinement.confine(job.dir.folder)
    return {"calls": inner_calls.write_all(_execute(job, parts["text"])["run"], job.case)}

"""gnaw.reduce: saves the graphs of one call, and hands them to the gnaw command."""

import html
import importlib.metadata
import json
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import fx

from gnaw.capture.graph import Graph
from gnaw.case import Case, arguments, settings
from gnaw.errors import BAD_INPUT, CANNOT, GnawError
from gnaw.internals import dynamo
from gnaw.native import Json


@dataclass(frozen=True, repr=False)
class Reduction:
    """The result of gnaw.reduce. It prints as the command's summary; a notebook shows the HTML report."""

    folder: Path
    result: Json  # the contents of result.json
    summary: str

    @property
    def failure(self) -> Json | None:
        """Its "kind", "signature" and "message"; None if nothing fails."""
        return self.result["failure"]

    @property
    def repro(self) -> str | None:
        """The text of repro.py."""
        return (self.folder / "repro.py").read_text("utf-8") if self.failure else None

    def __repr__(self) -> str:
        return self.summary

    def _repr_html_(self) -> str | None:
        if not self.failure:
            return None
        page = html.escape((self.folder / "report.html").read_text("utf-8"))
        return f'<iframe srcdoc="{page}" sandbox style="width: 100%; height: 40rem; border: 0"></iframe>'


def _capture(call: Callable[[Any], Any], backend: Any, keywords: Json, store: str) -> list[Case | GnawError]:
    """Saves the first call of each graph. Graphs run eagerly, so a compiler cannot crash this process."""
    cases: list[Case | GnawError] = []

    def save(module: fx.GraphModule, examples: Sequence[Any]) -> Callable[..., Any]:
        graph = Graph(dynamo.CompileRequest(module, examples, lambda: module, backend, keywords), {}, store)
        unsaved = [graph]

        def run(*inputs: Any) -> Any:
            if graph.losses:
                lost = ", ".join(graph.losses)
                raise GnawError(f"another process cannot find {lost}: define it in a module, and import that")
            if unsaved:
                try:
                    cases.append(unsaved.pop().portable(graph.case(inputs)))
                except GnawError as error:
                    cases.append(error)
            return module(*inputs)

        return run

    # Reset before, as earlier calls affect tracing, and after, as ours count towards the recompile limit.
    torch.compiler.reset()
    try:
        with arguments.opaque_scope():
            call(save)
    finally:
        torch.compiler.reset()
    return cases


def _save(case: Case, folder: str, backward: bool, path: list[str]) -> str:
    more: Json = {"backward": True} if backward and case.settings.get("grad") else {}
    more |= {"path": path} if path else {}
    Case(case.json | {"settings": settings.override(case.settings, more)}, case.store).save(folder)
    return folder


def _find_command() -> str:
    files = importlib.metadata.files("gnaw") or []
    return next(str(file.locate()) for file in files if file.parts[-2:] == ("bin", "gnaw"))


def _run_command(words: list[str]) -> str:
    """Runs gnaw and returns its stdout. Its stderr is copied, since a notebook's is not a real file."""
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as summary:
        said = []
        command = [_find_command(), *words]
        with subprocess.Popen(command, stdout=summary, stderr=subprocess.PIPE, errors="replace") as process:
            try:
                for line in process.stderr or ():
                    said.append(line)
                    sys.stderr.write(line)
            except BaseException:
                process.send_signal(signal.SIGINT)
                process.communicate()
                raise
        if process.returncode not in (0, 1):
            reason = "".join(said).rpartition("\ngnaw: ")[2].removeprefix("gnaw: ").strip()
            raise GnawError(reason, BAD_INPUT if process.returncode == 2 else CANNOT)
        summary.seek(0)
        return summary.read().strip()


def reduce(
    model: Callable[..., Any],
    args: Sequence[Any] = (),
    kwargs: dict[str, Any] | None = None,
    *,
    backend: str | Callable[..., Any] = "inductor",
    dynamic: bool | None = None,
    mode: str | None = None,
    options: dict[str, Any] | None = None,
    backward: bool = False,
    output: str | os.PathLike[str] = "gnaw-out",
    flags: Sequence[str] = (),
) -> Reduction:
    """Reduces the first graph of `model(*args, **kwargs)` that fails when it is compiled.

    `backend`, `dynamic`, `mode` and `options` are those of torch.compile. With `backward`, gradients are
    checked too. `flags` are further options of `gnaw reduce`, such as ["--max-time", "60"].
    """
    if not isinstance(args, (list, tuple)):
        raise GnawError(
            f"args is a tuple of the model's arguments, such as (x,), not a {type(args).__name__}"
        )
    if isinstance(flags, str):
        raise GnawError(f"flags is a list of words, such as {flags.split()}")
    eager = dynamo.uncompiled(model)
    keywords = {key: given for key, given in {"mode": mode, "options": options}.items() if given}

    def call(recorder: Any) -> Any:
        return torch.compile(eager, backend=recorder, dynamic=dynamic)(*args, **(kwargs or {}))

    # The backend's module may be beside the user's script, where the gnaw command would not look.
    path = [sys.path[0] or os.getcwd(), os.getcwd()] if isinstance(backend, str) and ":" in backend else []
    with tempfile.TemporaryDirectory(prefix="gnaw-") as store:
        cases = _capture(call, backend, keywords, store)
        if not cases:
            raise GnawError("torch.compile finds no graph in this call")
        folders = [
            _save(case, os.path.join(store, f"graph{number}"), backward, path)
            for number, case in enumerate(cases)
            if isinstance(case, Case)
        ]
        unsaved = [case for case in cases if isinstance(case, GnawError)]
        if not folders:
            raise unsaved[0]
        if torch.cuda.is_initialized():
            torch.cuda.empty_cache()  # leave GPU memory for the workers
        summary = _run_command(
            ["reduce", "--python", sys.executable, "-o", os.fspath(output), *flags, *folders]
        )
    result = json.loads(Path(output, "result.json").read_text("utf-8"))
    if unsaved and result["status"] == "no-failure":
        raise unsaved[0]
    return Reduction(Path(output).absolute(), result, summary)

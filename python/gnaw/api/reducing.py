"""gnaw.reduce: saves the cases of one call, and hands them to the gnaw command."""

import html
import json
import os
import signal
import site
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from gnaw import native
from gnaw.api import one_call
from gnaw.case import Case, settings
from gnaw.errors import BAD_INPUT, CANNOT, GnawError
from gnaw.internals import dynamo
from gnaw.native import Json
from gnaw.source import script
from gnaw.source.rehearsal import Call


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


def _save(cases: Sequence[Case], more: Json) -> list[str]:
    """Each beside its store."""
    folders = [tempfile.mkdtemp(prefix="case-", dir=case.store) for case in cases]
    for case, folder in zip(cases, folders, strict=True):
        case.with_settings(settings.override(case.settings, more)).save(folder)
    return folders


def _has_gradients(case: Case) -> bool:
    with case.pointer() as pointer:
        return native.gnaw_checks_want_gradients(pointer)


def _environment() -> dict[str, str]:
    """A folder of `pip install --target` may hold torch too, and only this process may know of it."""
    packages = str(Path(__file__).parents[2])
    if packages in (*site.getsitepackages(), site.getusersitepackages()):
        return dict(os.environ)
    return os.environ | {"PYTHONPATH": ":".join(filter(None, (os.environ.get("PYTHONPATH"), packages)))}


def _run_command(words: list[str]) -> str:
    """Runs gnaw and returns its stdout. Its stderr is copied, since a notebook's is not a real file."""
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as summary:
        said = []
        command = [str(Path(__file__).parents[1] / "bin" / "gnaw"), *words]
        with subprocess.Popen(
            command, stdout=summary, stderr=subprocess.PIPE, errors="replace", env=_environment()
        ) as process:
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


def _reduce(words: list[str], folders: list[str], output: Path) -> Reduction:
    summary = _run_command([*words, *folders])
    return Reduction(output.absolute(), json.loads((output / "result.json").read_text("utf-8")), summary)


def _reduce_either(words: list[str], first: list[str], second: list[str], output: Path) -> Reduction:
    """Turns to the `second` cases if the first give no repro. It is no error if those cannot be run."""
    try:
        reduction = _reduce(words, first, output)
    except GnawError as error:
        if error.code == CANNOT and second and (other := _reduce(words, second, output)).failure:
            return other
        raise
    if reduction.failure or not second:
        return reduction
    try:
        return _reduce(words, second, output)
    except GnawError as error:
        if error.code == CANNOT:
            raise
        return _reduce(words, first, output)  # the refusal has removed their result


def reduce(
    model: Callable[..., Any],
    args: Sequence[Any] = (),
    kwargs: dict[str, Any] | None = None,
    *,
    backend: str | Callable[..., Any] = "inductor",
    dynamic: bool | None = None,
    mode: str | None = None,
    options: dict[str, Any] | None = None,
    backward: bool | None = None,
    output: str | os.PathLike[str] = "gnaw-out",
    flags: Sequence[str] = (),
) -> Reduction:
    """Reduces `model(*args, **kwargs)`, if one of its graphs or the whole call fails when it is compiled.

    `backend`, `dynamic`, `mode` and `options` are those of torch.compile. Gradients are checked if the call
    has any, unless `backward` is False. `flags` are further options of `gnaw reduce`, such as
    ["--max-time", "60"].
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
    more = {"path": path} if path else {}
    words = ["reduce", "--python", sys.executable, "-o", os.fspath(output), *flags]
    with tempfile.TemporaryDirectory(prefix="gnaw-") as store:
        whole = Call(eager, tuple(args), kwargs or {})
        given = keywords | ({} if dynamic is None else {"dynamic": dynamic})
        takes_source = backend not in ("aoti", "export", "xla") and not {"--test", "--backend"} & {
            flag.partition("=")[0] for flag in flags
        }
        sources = (
            one_call.as_source(whole, backend, given, store, backward is not False) if takes_source else []
        )
        try:
            found = one_call.as_graphs(call, backend, keywords, store)
        except Exception as error:
            if isinstance(error, GnawError) or not sources or sources[0].json["source"]["check"] == "raises":
                raise
            found = []  # the call runs in eager mode, so the source will show Dynamo's failure
        graphs = [case for case in found if isinstance(case, Case)]
        unsaved = [case for case in found if isinstance(case, GnawError)]
        if not graphs and not (sources and script.holds_tensors([eager, args, kwargs])):
            raise unsaved[0] if unsaved else GnawError("torch.compile finds no graph in this call")
        with_gradients = [
            case.with_settings(case.settings | {"backward": True}) if _has_gradients(case) else case
            for case in graphs
        ]
        extra = [case for case in with_gradients if backward is None and case.settings.get("backward")]
        if torch.cuda.is_initialized():
            torch.cuda.empty_cache()  # leave GPU memory for the workers
        first, second = _save(with_gradients if backward else graphs, more), _save(extra + sources, more)
        reduction = _reduce_either(words, first or second, second if first else [], Path(output))
    if unsaved and not sources and not reduction.failure:
        raise unsaved[0]
    if not found and not reduction.failure:
        raise GnawError("torch.compile finds no graph in this call")
    return reduction

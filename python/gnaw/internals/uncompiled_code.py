"""Learning which of the program's code Dynamo leaves uncompiled, and why."""

import re
from collections.abc import Callable
from typing import Any

from gnaw import internals

_COMPILE_ID = re.compile(r"^[\d/-]+: ")
# A break with no other frame lies between parts of torch, such as those of DistributedDataParallel.
_PLATFORM = re.compile(r"/torch/|/lib/python3[\d.t]*/(?!.*-packages/)")


def on_graph_break(note: Callable[[str, str], None]) -> None:
    """`note` gets the file and line, and the reason."""

    def log(original: Any, translator: Any, options: Any, reason: str, exc: Any) -> Any:
        stack = (
            getattr(exc, "real_stack", None) or internals.find("torch._guards:TracingContext").extract_stack()
        )
        own = [frame for frame in stack if not _PLATFORM.search(frame.filename)]
        if own:
            kind = getattr(exc, "gb_type", None) or str(exc).strip().partition("\n")[0]
            note(f"{own[-1].filename}:{own[-1].lineno}", kind)
        return original(translator, options, reason, exc)

    translator = internals.find("torch._dynamo.symbolic_convert:InstructionTranslatorBase")
    if hasattr(translator, "log_graph_break"):  # torch 2.9 lacks it
        internals.around(translator, "log_graph_break")(log)


def on_recompile_limit(note: Callable[[str, str], None]) -> None:
    """`note` gets the file and first line of the function, and the guard that failed last."""
    last = ["", ""]

    def explain(original: Any, entries: Any, frame: Any, *args: Any, **kwargs: Any) -> Any:
        reasons = original(entries, frame, *args, **kwargs)
        guard = (
            _COMPILE_ID.sub("", reasons[0]).partition("\n")[0].partition("  #")[0] if reasons else "unknown"
        )
        last[:] = f"{frame.f_code.co_filename}:{frame.f_code.co_firstlineno}", guard.strip()
        return reasons

    def exceeds(original: Any, *args: Any, **kwargs: Any) -> Any:
        answer = original(*args, **kwargs)
        if answer[0]:
            note(*last)
        return answer

    internals.wrap("torch._dynamo.convert_frame:get_and_maybe_log_recompilation_reasons", explain)
    internals.wrap("torch._dynamo.convert_frame:exceeds_recompile_limit", exceeds)

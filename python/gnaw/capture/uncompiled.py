"""Running the program with eager mode in the compiler's place, to learn whether it fails by itself."""

import os
import weakref
from typing import Any

from gnaw import internals
from gnaw.capture import ending
from gnaw.internals import frames
from gnaw.native import Json
from gnaw.run.job_dir import JobDir


def install(plan: Json) -> None:
    models: weakref.WeakKeyDictionary[Any, Any] = weakref.WeakKeyDictionary()  # by their exported program
    packaged: dict[Any, Any] = {}

    def calling(model: Any) -> frames.Handler:
        return lambda _, args, kwargs: model(*args, **kwargs)

    def export(request: frames.Request, _args: Any, _kwargs: Any, run: Any) -> Any:
        program = run()
        models[program] = request.model
        return program

    def package(original: Any, program: Any, *args: Any, **kwargs: Any) -> Any:
        path = original(program, *args, **kwargs)
        packaged[str(path)] = models.get(program) or program.module()
        return path

    def load(original: Any, path: Any, *args: Any, **kwargs: Any) -> Any:
        return packaged[str(path)] if str(path) in packaged else original(path, *args, **kwargs)

    frames.bypass()
    frames.intercept_export(export)
    frames.intercept_exported_calls(
        lambda program, _: calling(models[program]) if program in models else None
    )
    internals.wrap("torch._inductor:aoti_compile_and_package", package)
    internals.wrap("torch._inductor:aoti_load_package", load)
    ending.note_uncaught(JobDir(os.path.join(plan["folder"], str(os.getpid()))), lambda _: {})

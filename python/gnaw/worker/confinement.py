"""Keeping cut-down copies of the user's code from touching anything outside their job's folder.

It guards against accidents, such as a path that has lost a part. It is no barrier to code that means harm.
"""

import os
import sys
from typing import Any

from gnaw.internals import frames

SCRIPT = "<source>"  # the file name under which the source of a case runs

# For each event, how many of its first arguments are paths that it changes.
_CHANGES = {
    "open": 1,
    "os.remove": 1,
    "os.rmdir": 1,
    "os.mkdir": 1,
    "os.truncate": 1,
    "os.chmod": 1,
    "os.rename": 2,
}
_CHANGES |= {"shutil.rmtree": 1, "shutil.move": 2, "sqlite3.connect": 1}
_LEAVES = {
    "subprocess.Popen",
    "os.system",
    "os.exec",
    "os.posix_spawn",
    "os.kill",
    "socket.connect",
    "socket.sendto",
}
_COMPILERS = (
    "torch._inductor",
    "torch._dynamo",
    "torch.utils.cpp_extension",
    "triton",
    "importlib",
    "_frozen",
    "gnaw.internals",
)


def _comes_from_script() -> bool:
    frame: Any = sys._getframe(2)
    while frame and frame.f_code.co_filename != SCRIPT:
        module = str(frame.f_globals.get("__name__"))
        if module.startswith(_COMPILERS) and module != "torch._dynamo.eval_frame":
            return False
        frame = frame.f_back
    return frame is not None


def confine(folder: str) -> None:
    """From here on, for good."""
    home = os.path.join(os.path.realpath(folder), "")
    os.chdir(home)

    def audit(event: str, args: tuple[Any, ...]) -> None:
        if event in _CHANGES or event in _LEAVES:
            check(event, args)

    def check(event: str, args: tuple[Any, ...]) -> None:
        if event == "open" and not args[2] & (os.O_WRONLY | os.O_RDWR):
            return
        paths = [
            os.path.realpath(os.fsdecode(path))
            for path in args[: _CHANGES.get(event, 0)]
            if not isinstance(path, int)
        ]
        is_outside = event in _LEAVES or any(not path.startswith((home, os.devnull)) for path in paths)
        if is_outside and _comes_from_script():
            raise PermissionError(
                f"gnaw does not let a copy of the program reach outside its folder ({event})"
            )

    frames.hide_from_dynamo(audit, with_callees=True)
    sys.addaudithook(audit)

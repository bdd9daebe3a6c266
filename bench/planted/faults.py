"""Importing this plants the fault that FAULT names in the code that Inductor generates for relu."""

import os
import signal
from typing import NoReturn

from torch._inductor.codegen import cpp


def never_return(x: str) -> NoReturn:
    while True:
        signal.pause()


FAULTS = {
    "compile-error": lambda x: f"{x} +",
    "runtime-error": lambda x: f'{x}; throw std::runtime_error("planted")',
    "wrong-result": lambda x: f"{x} * {x}",
    "crash": lambda x: f"{x}; __builtin_trap()",
    "hang": never_return,
}

cpp.CppOverrides.relu = cpp.CppVecOverrides.relu = staticmethod(FAULTS[os.environ["FAULT"]])

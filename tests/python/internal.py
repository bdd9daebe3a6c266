"""Functions of the C library that gnaw.h does not offer, from the copy that `make install` built."""

import ctypes
import os
from pathlib import Path

from gnaw import GnawError, native

LIBRARY = ctypes.CDLL(Path(__file__).parents[2] / "build/release/src/libgnaw-internal.so")


def call(name, *arguments, result=ctypes.c_void_p):
    """For a function whose last parameter, left out here, is a GError **."""
    function, error = LIBRARY[name], ctypes.c_void_p()
    function.restype = result
    given = [os.fsencode(part) if isinstance(part, str | Path) else part for part in arguments]
    returned = function(*given, ctypes.byref(error))
    if error:
        raise GnawError(native.gnaw_error_take_message(error))
    return ctypes.c_void_p(returned) if result is ctypes.c_void_p else returned

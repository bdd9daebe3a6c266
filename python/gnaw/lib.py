"""The binding to libgnaw. Each module declares the C functions that it calls."""

import ctypes
import os
from collections.abc import Callable
from typing import Any

from gnaw.errors import BAD_INPUT, CANNOT, GnawError

PATH = os.path.join(os.path.dirname(__file__), "libgnaw.so")
_library = ctypes.CDLL(PATH)

Json = dict[str, Any]


class _Error(ctypes.Structure):
    _fields_ = [("domain", ctypes.c_uint32), ("code", ctypes.c_int), ("message", ctypes.c_char_p)]


class Text:
    """The type of a text or path parameter."""

    @classmethod
    def from_param(cls, text: str | os.PathLike[str] | None) -> ctypes.c_char_p:
        return ctypes.c_char_p(None if text is None else os.fsencode(text))


def function(name: str, result: Any, *parameters: Any) -> Any:
    declared = _library[name]
    declared.restype, declared.argtypes = result, parameters
    return declared


_free = function("g_free", None, ctypes.c_void_p)
_free_error = function("g_error_free", None, ctypes.c_void_p)
_own_domain = function("gnaw_error_quark", ctypes.c_uint32)()


def fallible(name: str, result: Any, *parameters: Any) -> Callable[..., Any]:
    """Declares a function whose last parameter, left out here, is a GError **. It raises GnawError."""
    declared = function(name, result, *parameters, ctypes.c_void_p)

    def call(*arguments: Any) -> Any:
        error = ctypes.POINTER(_Error)()
        returned = declared(*arguments, ctypes.byref(error))
        if not error:
            return returned
        message = error.contents.message.decode(errors="replace")
        bad_input = (error.contents.domain, error.contents.code) == (_own_domain, BAD_INPUT)
        _free_error(error)
        raise GnawError(message, BAD_INPUT if bad_input else CANNOT)

    return call


def take_text(address: int) -> str:
    """The text at an address that the caller owns, which is freed."""
    text = ctypes.string_at(address).decode()
    _free(address)
    return text

"""The binding of libgnaw, made from its header. All that gnaw.h declares is an attribute.

A `const char *` takes a str, bytes or a path. A returned `char *` becomes a str. A function whose last
parameter is a GError ** is called without it, and raises GnawError.
"""

import ctypes
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from gnaw.errors import BAD_INPUT, CANNOT, GnawError

Json = dict[str, Any]
PATH = str(Path(__file__).parent.with_name("libgnaw.so"))
_library = ctypes.CDLL(PATH)
_header = re.sub(
    r"(?s:/\*.*?\*/)|//.*|#.*|\bconst\b(?! char)", "", Path(__file__).with_name("gnaw.h").read_text()
)
_names: Json = {"void": None, "char": ctypes.c_char, "size_t": ctypes.c_size_t}
_names |= {
    name: getattr(ctypes, f"c_{name.removesuffix('_t')}")
    for name in ("bool", "int", "double", "int64_t", "uint64_t")
}


class _Text:
    @classmethod
    def from_param(cls, text: str | bytes | os.PathLike[str] | None) -> ctypes.c_char_p:
        return ctypes.c_char_p(None if text is None else os.fsencode(text))


def _type_of(declaration: str, text: Any = _Text) -> Any:
    """For a C type that may have a name after it."""
    base = declaration.split()[0]
    if base == "const":
        return text
    if "[" in declaration:
        return ctypes.c_char_p
    if declaration.count("*") == 2:
        return ctypes.POINTER(ctypes.c_void_p)
    if "*" in declaration:
        return ctypes.POINTER(_names[base]) if hasattr(_names.get(base), "_fields_") else ctypes.c_void_p
    return _names[base]


def _parameters(text: str) -> list[str]:
    return [part for part in text.split(",") if part.strip() != "void"]


def _read_types() -> None:
    for body, name in re.findall(r"enum \{(.*?)\} ?(\w*);", _header, re.DOTALL):
        number, _names[name] = -1, ctypes.c_int
        for constant, given in re.findall(r"(\w+)(?: =\s+(\d+))?", body):
            number = _names[constant] = int(given) if given else number + 1
    for body, name in re.findall(r"typedef struct \{(.*?)\} (\w+);", _header, re.DOTALL):
        fields = []
        for base, declared in re.findall(r"(\w+)\s+([^;]+);", body):
            for star, field, length in re.findall(r"(\*?)(\w+)(?:\[(.*?)\])?", declared):
                kind = _type_of(f"{base} {star}")
                fields.append((field, kind * eval(length, dict(_names)) if length else kind))
        _names[name] = type(name, (ctypes.Structure,), {"_fields_": fields})
    for result, name, given in re.findall(r"typedef ([\w *]+)\(\*(\w+)\)\((.*?)\);", _header, re.DOTALL):
        _names[name] = ctypes.CFUNCTYPE(
            *(_type_of(part, ctypes.c_char_p) for part in (result, *_parameters(given)))
        )


def _bind(result: str, name: str, given: str) -> Callable[..., Any]:
    function, gives_text, may_fail = _library[name], result.split() == ["char", "*"], "GError **" in given
    function.restype, function.argtypes = _type_of(result), [*map(_type_of, _parameters(given))]

    def call(*arguments: Any) -> Any:
        error = ctypes.c_void_p()
        returned = function(*arguments, *[ctypes.byref(error)] * may_fail)
        if error:
            code = BAD_INPUT if _names["gnaw_error_is_bad_input"](error) else CANNOT
            raise GnawError(_names["gnaw_error_take_message"](error), code)
        if not (gives_text and returned):
            return returned
        text = ctypes.string_at(returned).decode(errors="replace")
        _names["gnaw_free"](returned)
        return text

    return call if gives_text or may_fail else function


def __getattr__(name: str) -> Any:
    """Tells mypy that there are more names than it can see."""
    raise AttributeError(f"gnaw.h declares no {name}")


_read_types()
_names |= {
    found[1]: _bind(*found) for found in re.findall(r"([\w *]+?)\b(gnaw_\w+)\((.*?)\);", _header, re.DOTALL)
}
globals().update({name: thing for name, thing in _names.items() if name.lower().startswith("gnaw")})

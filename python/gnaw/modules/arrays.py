"""NumPy's arrays as libgnaw's views, and as the values of a case."""

import ctypes
from typing import Any

import ml_dtypes  # noqa: F401 (it adds bfloat16 and others to NumPy)
import numpy

from gnaw import native
from gnaw.native import Json


def view(array: Any) -> Any:
    """A GnawTensor, which keeps alive the memory that it points to."""
    array = numpy.asarray(array, order="C")
    strides = tuple(step // array.itemsize for step in array.strides)
    result = native.GnawTensor(
        array.ctypes.data, native.gnaw_dtype_find(array.dtype.name), array.ndim, array.shape, strides
    )
    result.owner = array
    return result


def put(array: Any, store: str) -> str:
    """Saves its bytes, and returns their hash."""
    name, packed = ctypes.create_string_buffer(native.GNAW_HASH_SIZE), view(array)
    native.gnaw_store_put(store, packed.data, array.nbytes, name)
    return name.value.decode()


def is_inexact(dtype: str) -> bool:
    return "float" in dtype or "complex" in dtype


def made_up(value: Json) -> Json:
    return value | {"fill": "randn" if is_inexact(value["dtype"]) else 1}

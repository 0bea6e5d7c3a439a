"""The C library through cffi, which releases the GIL in every call. All its declarations come from wavesmith.h."""

from __future__ import annotations

import math
import re
from pathlib import Path
from typing import Any

import cffi
import numpy as np
from numpy.typing import NDArray

FOLDER = Path(__file__).parent
TYPES = (np.dtype(np.float32), np.dtype(np.float64))  # by wavesmith_type

ffi = cffi.FFI()
# cffi has no preprocessor.
ffi.cdef(re.sub(r"(?ms)^#ifdef __cplusplus.*?^#endif|^#.*?$", "", (FOLDER / "include/wavesmith.h").read_text("utf-8")))
try:
    library: Any = ffi.dlopen(str(FOLDER / "libwavesmith.so"), ffi.RTLD_NOW | ffi.RTLD_NODELETE)
except OSError as error:
    raise ImportError(f"{error}; install the package with pip, or use the copy in build/python") from error


def new(struct: str, **members: Any) -> Any:
    """A pointer to a wavesmith_STRUCT, whose other members are zero."""
    return ffi.new(f"wavesmith_{struct} *", members)


def text(pointer: Any) -> str:
    return ffi.string(pointer).decode(errors="replace") if pointer else ""


def texts(items: list[bytes]) -> tuple[Any, object]:
    """An array of strings, and what must be kept for as long as it is used."""
    strings = [ffi.new("char[]", item) for item in items]
    return ffi.new("const char *[]", strings), strings


def view(address: Any, dtype: np.dtype[Any], shape: tuple[int, ...]) -> NDArray[Any]:
    """The library's memory itself."""
    if 0 in shape:
        return np.empty(shape, dtype)
    return np.ndarray(shape, dtype, ffi.buffer(address, math.prod(shape) * dtype.itemsize))


def shape_of(array: Any) -> tuple[int, ...]:
    return tuple(array.shape[0 : array.rank])


def view_of(array: Any) -> NDArray[Any]:
    return view(array.data, TYPES[array.type], shape_of(array))

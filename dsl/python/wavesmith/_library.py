"""The C library through cffi, which releases the GIL in every call. All its declarations come from wavesmith.h."""

from __future__ import annotations

import ctypes
import math
import re
from collections.abc import Callable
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


def function_pointer(kind: Any, function: Callable[..., Any]) -> Any:
    """A Python function as a C one of that type, for as long as the result is kept.

    cffi's own callbacks need memory that is both writable and executable, which hardened systems forbid.
    """
    signature = ffi.typeof(kind) if isinstance(kind, str) else kind

    def plain(ctype: Any) -> Any:
        if ctype.kind == "primitive":
            return getattr(ctypes, f"c_{ctype.cname.lstrip('_').lower()}")
        return None if ctype.kind == "void" else ctypes.c_void_p

    def call(*arguments: Any) -> Any:
        pairs = zip(signature.args, arguments, strict=True)
        result = function(*[ffi.cast(ctype, a or 0) if ctype.kind == "pointer" else a for ctype, a in pairs])
        return int(ffi.cast("uintptr_t", result)) if isinstance(result, ffi.CData) else result

    closure = ctypes.CFUNCTYPE(plain(signature.result), *map(plain, signature.args))(call)
    return ffi.gc(ffi.cast(signature, ctypes.c_void_p.from_buffer(closure).value), lambda _: closure)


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

"""The C library through ctypes, which releases the GIL in every call. The calls' types come from wavesmith.h."""

from __future__ import annotations

import ctypes
import math
import re
from ctypes import CFUNCTYPE, POINTER, c_bool, c_char_p, c_double, c_int, c_size_t, c_void_p
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arrays import Dense, OnGpu

BAD_INPUT = 2
HOST, CUDA = 0, 1
MAX_RANK = 6
_TYPES = (np.dtype(np.float32), np.dtype(np.float64))


class Array(ctypes.Structure):
    _fields_ = (("data", c_void_p), ("type", c_int), ("rank", c_int), ("shape", c_size_t * MAX_RANK), ("memory", c_int))

    @classmethod
    def lend(cls, values: Dense) -> Array:
        address, memory = (values.address, CUDA) if isinstance(values, OnGpu) else (values.ctypes.data, HOST)
        return cls(address, _TYPES.index(values.dtype), values.ndim, values.shape[:MAX_RANK], memory)

    def view(self) -> NDArray[Any]:
        """The library's memory itself."""
        return view(self.data, _TYPES[self.type], tuple(self.shape[: self.rank]))


def view(address: int, dtype: np.dtype[Any], shape: tuple[int, ...]) -> NDArray[Any]:
    if 0 in shape:
        return np.empty(shape, dtype)
    memory = (ctypes.c_char * (math.prod(shape) * dtype.itemsize)).from_address(address)
    return np.ndarray(shape, dtype, memoryview(memory))


class Moment(ctypes.Structure):
    _fields_ = (("shot", c_int), ("step", c_int), ("time", c_double), ("finished", c_bool))


class Outline(ctypes.Structure):
    _fields_ = (
        *((name, c_int) for name in ("dimensions", "shots", "sources", "receivers")),
        ("allows_shot_models", c_bool),
    )


class Report(ctypes.Structure):
    _fields_ = (
        *((name, c_char_p) for name in ("backend", "schedule", "device")),
        *((name, c_int) for name in ("threads", "shots", "steps", "samples")),
        *((name, c_double) for name in ("dt", "sample", "stable_dt", "cells", "compile_seconds", "stepping_seconds")),
    )


class LossTerm(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("values", Array), ("derivative", c_void_p))


Listener = CFUNCTYPE(None, c_void_p, c_char_p)
Loss = CFUNCTYPE(c_bool, c_void_p, c_int, POINTER(LossTerm), c_int, POINTER(c_double))


class Callbacks(ctypes.Structure):
    _fields_ = (("note", Listener), ("warning", Listener), ("progress", c_void_p), ("context", c_void_p))


Allocate = CFUNCTYPE(c_void_p, c_void_p, c_int, c_size_t)
Release = CFUNCTYPE(None, c_void_p, c_void_p)


class Allocator(ctypes.Structure):
    _fields_ = (("allocate", Allocate), ("release", Release), ("context", c_void_p), ("spare_bytes", c_size_t))


_SCALARS = {"void": None, "bool": c_bool, "double": c_double, "size_t": c_size_t}
_POINTERS = {
    "char": c_char_p,
    "wavesmith_loss": Loss,
    **{
        f"wavesmith_{kind.__name__.lower()}": POINTER(kind)
        for kind in (Allocator, Array, Callbacks, Moment, Outline, Report)
    },
}


def _type_of(declaration: str) -> Any:
    """The type in a declaration such as "const char *name". Enumerations are int, and other pointers void *."""
    name = declaration.replace("const ", "").split()[0]
    if declaration.count("*") > 1:
        return c_void_p
    return _POINTERS.get(name, c_void_p) if "*" in declaration else _SCALARS.get(name, c_int)


try:
    library = ctypes.CDLL(str(Path(__file__).with_name("libwavesmith.so")))
except OSError as error:
    raise ImportError(f"{error}; install the package with pip, or use the copy in build/python") from error

_HEADER = Path(__file__).with_name("include").joinpath("wavesmith.h").read_text("utf-8")
for _gives, _name, _takes in re.findall(r"^(?!typedef)(\w[\w *]*)\b(wavesmith_\w+)\((.*?)\);", _HEADER, re.M | re.S):
    getattr(library, _name).restype = _type_of(_gives)
    getattr(library, _name).argtypes = [_type_of(each) for each in _takes.split(",") if each != "void"]

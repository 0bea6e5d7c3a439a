"""The declarations of wavesmith.h, for ctypes, which releases the GIL in every call."""

from __future__ import annotations

import ctypes
import math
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
    _fields_ = tuple((name, c_int) for name in ("dimensions", "shots", "sources", "receivers"))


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


# What each call gives, and what it takes after the handle.
_CALLS: dict[str, tuple[Any, ...]] = {
    "destroy": (None,),
    "message": (c_char_p,),
    "set_callbacks": (None, POINTER(Callbacks)),
    "set": (c_int, c_char_p, c_char_p),
    "set_option": (c_int, c_char_p, c_char_p),
    "load_file": (c_int, c_char_p),
    "load_text": (c_int, c_char_p, c_char_p),
    "has_simulation": (c_bool,),
    "get_outline": (c_int, POINTER(Outline)),
    "bind": (c_int, c_char_p, POINTER(Array)),
    "bind_observed": (c_int, c_char_p, POINTER(Array)),
    "set_stream": (None, c_void_p),
    "plan": (c_int,),
    "run": (c_int,),
    "step": (c_int, c_int, POINTER(Moment)),
    "rewind": (None,),
    "get_field": (c_int, c_char_p, POINTER(Array)),
    "stop": (None,),
    "get_result": (c_int, c_char_p, POINTER(Array)),
    "copy_result": (c_int, c_char_p, c_void_p, c_size_t, c_int),
    "result_name": (c_char_p, c_int),
    "get_report": (POINTER(Report),),
    "gradient": (c_int, Loss, c_void_p),
}


def _load() -> ctypes.CDLL:
    path = Path(__file__).with_name("libwavesmith.so")
    try:
        loaded = ctypes.CDLL(str(path))
    except OSError as error:
        raise ImportError(f"{error}; install the package with pip, or use the copy in build/python") from error
    loaded.wavesmith_version.restype = c_char_p
    loaded.wavesmith_create.restype = c_void_p
    for name, (gives, *takes) in _CALLS.items():
        call = getattr(loaded, f"wavesmith_{name}")
        call.restype, call.argtypes = gives, (c_void_p, *takes)
    return loaded


library = _load()


def version() -> str:
    return str(library.wavesmith_version().decode())

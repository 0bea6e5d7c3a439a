"""Arrays as the library can read them, in the host's memory or a GPU's."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._errors import InputError

_LEGACY_STREAM, _PER_THREAD_STREAM = 1, 2


@dataclass(frozen=True)
class OnGpu:
    """A dense array in CUDA memory, which `owner` keeps alive. Its values are ready on `stream`, if it has one."""

    address: int
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    stream: int | None
    owner: object

    @property
    def ndim(self) -> int:
        return len(self.shape)


Dense = NDArray[Any] | OnGpu


def _from_cuda_interface(name: str, values: Any) -> OnGpu:
    interface = values.__cuda_array_interface__
    dtype, shape, strides = np.dtype(interface["typestr"]), tuple(interface["shape"]), interface.get("strides")
    if dtype not in (np.float32, np.float64) or not shape or 0 in shape:
        raise InputError(f"{name} is on a GPU, so it must be an array of float32 or float64, not {dtype} {shape}")
    step = dtype.itemsize
    for size, stride in zip(reversed(shape), reversed(strides or ()), strict=False):
        if size > 1 and stride != step:
            raise InputError(f"{name} is on a GPU, so it must be contiguous, in C order")
        step *= size
    # A call may run on another thread than the array's producer. The legacy stream waits for every thread's own.
    stream = _LEGACY_STREAM if interface.get("stream") == _PER_THREAD_STREAM else interface.get("stream")
    return OnGpu(interface["data"][0], dtype, shape, stream, values)


def dense(name: str, values: Any) -> Dense:
    """The same memory if the library can read it, else a copy that it can."""
    if isinstance(values, OnGpu):
        return values
    if hasattr(values, "__cuda_array_interface__"):
        return _from_cuda_interface(name, values)
    array = np.asarray(values)
    if array.dtype.kind not in "fiub" or array.ndim == 0 or array.size == 0:
        raise InputError(f"{name} must be an array of real numbers, not {array.dtype} of shape {array.shape}")
    narrow = array.dtype.kind == "f" and array.dtype.itemsize <= 4
    array = np.ascontiguousarray(array, np.float32 if narrow else np.float64)
    return array if array.flags.aligned else array.copy()

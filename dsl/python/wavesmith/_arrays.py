"""Arrays as the library can read them, in the host's memory or a GPU's."""

from __future__ import annotations

import ctypes
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._errors import InputError
from ._library import TYPES, ffi, library, new, shape_of, text

_LEGACY_STREAM, _PER_THREAD_STREAM = 1, 2
_DLPACK_GPUS = (2, 13)  # CUDA, and CUDA's managed memory
_LABELS = ("shot", "source receiver", "x distance lateral", "y", "z depth", "time")
_RANKS = {label: rank for rank, labels in enumerate(_LABELS) for label in labels.split()}
_open_capsule = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


@dataclass(frozen=True)
class OnGpu:
    """A dense array in CUDA memory, which `owner` keeps alive. Its values are ready on `stream`, if it has one."""

    address: int
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    stream: int | None
    owner: Any
    capsule: object = None  # if it came by DLPack

    def await_on(self, stream: int) -> None:
        """By DLPack, it is the producer that makes the reader's stream wait."""
        if self.capsule is not None:
            self.owner.__dlpack__(stream=stream or _LEGACY_STREAM)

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


def _from_dlpack(name: str, values: Any) -> Dense:
    try:
        if values.__dlpack_device__()[0] not in _DLPACK_GPUS:
            return np.asarray(values) if hasattr(values, "__array__") else np.from_dlpack(values)
        capsule = values.__dlpack__(stream=_LEGACY_STREAM)
    except (BufferError, RuntimeError, TypeError) as error:
        raise InputError(f"{name} cannot be read: {error}") from error
    array = new("array")
    if fault := library.wavesmith_from_dlpack(ffi.cast("void *", _open_capsule(capsule, b"dltensor")), array):
        raise InputError(f"{name} is on a GPU, so {text(fault)}")
    return OnGpu(int(ffi.cast("uintptr_t", array.data)), TYPES[array.type], shape_of(array), None, values, capsule)


def describe(values: Dense) -> dict[str, Any]:
    """The members of a wavesmith_array. The caller keeps the values alive."""
    on_gpu = isinstance(values, OnGpu)
    return {
        "data": ffi.cast("void *", values.address if isinstance(values, OnGpu) else values.ctypes.data),
        "type": TYPES.index(values.dtype),
        "rank": values.ndim,
        "shape": values.shape[: library.WAVESMITH_MAX_RANK],
        "memory": library.WAVESMITH_CUDA if on_gpu else library.WAVESMITH_HOST,
    }


def is_array(value: Any) -> bool:
    """Whether it has axes."""
    if isinstance(value, (list, tuple)) or hasattr(value, "__cuda_array_interface__"):
        return True
    return bool(getattr(value, "ndim", 1) if hasattr(value, "__dlpack__") else np.ndim(value))


def _order_of(labels: Any) -> list[int] | None:
    """What sorts these axes or coordinates, if all are known. A Dataset's may be like x_final_vx."""
    ranks = [_RANKS.get(str(label).lower().partition("_")[0], -1) for label in labels]
    return None if -1 in ranks or len(set(ranks)) < len(ranks) else np.argsort(ranks).tolist()


def plain(name: str, values: Any) -> NDArray[Any]:
    """As NumPy's own array. Its conversion alone would drop a mask, and the labels of xarray and pandas."""
    if np.ma.is_masked(values):
        raise InputError(f"{name} has masked values; say what they are, as with filled(0)")
    array = np.asarray(values)
    if name == "shots" and array.dtype == bool:
        raise InputError("shots are numbers, not a mask; give numpy.flatnonzero(mask)")
    if order := _order_of(getattr(values, "dims", ())):
        return array.transpose(order)
    return array[:, order] if (order := _order_of(getattr(values, "columns", ()))) else array


def dense(name: str, values: Any) -> Dense:
    """The same memory if the library can read it, else a copy that it can."""
    if hasattr(values, "__dlpack__") and not isinstance(values, np.ndarray):
        values = _from_dlpack(name, values)
    if isinstance(values, OnGpu):
        return values
    if hasattr(values, "__cuda_array_interface__"):
        return _from_cuda_interface(name, values)
    array = plain(name, values)
    if array.dtype.kind not in "fiub" or array.ndim == 0 or array.size == 0:
        raise InputError(f"{name} must be an array of real numbers, not {array.dtype} of shape {array.shape}")
    narrow = array.dtype.kind == "f" and array.dtype.itemsize <= 4
    array = np.ascontiguousarray(array, np.float32 if narrow else np.float64)
    return array if array.flags.aligned else array.copy()

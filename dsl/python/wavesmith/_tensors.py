"""Passes PyTorch's tensors, and its memory on a GPU, to and from the library."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ._arrays import Dense, OnGpu
from ._handle import Handle
from ._library import ffi, function_pointer, library, new, shape_of
from ._simulation import Simulation

_TYPES: dict[Any, np.dtype[Any]] = {torch.float32: np.dtype(np.float32), torch.float64: np.dtype(np.float64)}


def _to_host(tensor: Tensor) -> NDArray[Any]:
    return np.asarray((tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy(force=True))


def gpu_for(simulation: Simulation, tensors: Sequence[Tensor]) -> torch.device | None:
    first = next((tensor for tensor in tensors if tensor.is_cuda), None)
    return None if first is None else torch.device("cuda", simulation._prefer_gpu(first.device.index))


def lend(tensor: Tensor, gpu: torch.device | None) -> NDArray[Any] | OnGpu:
    """The tensor's own memory, if it is dense and of a type that the library reads."""
    if not tensor.is_cuda or tensor.is_complex() or not tensor.ndim or not tensor.numel():
        return _to_host(tensor)
    dtype = torch.float32 if tensor.is_floating_point() and tensor.element_size() <= 4 else torch.float64
    tensor = tensor.detach().resolve_neg().to(gpu, dtype).contiguous()
    stream = torch.cuda.current_stream(gpu).cuda_stream
    return OnGpu(tensor.data_ptr(), _TYPES[dtype], tuple(tensor.shape), stream, tensor)


def lend_all(inputs: Mapping[str, object], gpu: torch.device | None) -> dict[str, object]:
    return {name: lend(values, gpu) if isinstance(values, Tensor) else values for name, values in inputs.items()}


def copy_of(values: Tensor | Dense) -> object:
    if isinstance(values, OnGpu):
        owner = values.owner
        values = torch.from_dlpack(owner) if values.capsule else torch.as_tensor(owner, device="cuda")
    return values.detach().clone() if isinstance(values, Tensor) else values.copy()


def take(handle: Handle, name: str, gpu: torch.device | None) -> Tensor:
    if gpu is None:
        return torch.from_numpy(handle.result(name))
    values = new("array")
    handle.call("find_result", name.encode(), values)
    tensor = torch.empty(shape_of(values), dtype=list(_TYPES)[values.type], device=gpu)
    handle.call(
        "copy_result", name.encode(), ffi.cast("void *", tensor.data_ptr()), tensor.nbytes, library.WAVESMITH_CUDA
    )
    return tensor


@partial(function_pointer, "void *(*)(void *, int, size_t)")
def _allocate(_: object, gpu: int, size: int) -> Any:
    """The library has streams of its own, so the block must be idle."""
    with suppress(RuntimeError):
        address: int = torch.cuda.caching_allocator_alloc(size, gpu)
        torch.cuda.current_stream(gpu).synchronize()
        return ffi.cast("void *", address)
    return ffi.NULL


@partial(function_pointer, "void (*)(void *, void *)")
def _release(_: object, address: Any) -> None:
    torch.cuda.caching_allocator_delete(int(ffi.cast("uintptr_t", address)))


def share_allocator(handle: Handle, gpu: torch.device | None) -> None:
    if gpu is not None:
        memory = torch.cuda.memory_stats_as_nested_dict(gpu)
        spare = memory["reserved_bytes"]["all"]["current"] - memory["allocated_bytes"]["all"]["current"]
        handle.ask("set_allocator", new("allocator", allocate=_allocate, release=_release, spare_bytes=spare))

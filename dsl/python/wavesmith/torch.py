"""Simulations as differentiable functions of PyTorch tensors. Those on a GPU are used on the current stream."""

from __future__ import annotations

import ctypes
import weakref
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from . import _library
from ._arrays import Dense, OnGpu, dense
from ._errors import InputError
from ._handle import Handle, encode
from ._simulation import POINTS, Simulation

__all__ = ["Propagator", "simulate"]


_TYPES: dict[Any, np.dtype[Any]] = {torch.float32: np.dtype(np.float32), torch.float64: np.dtype(np.float64)}


def _to_host(tensor: Tensor) -> NDArray[Any]:
    tensor = tensor.detach()
    return np.asarray((tensor.float() if tensor.dtype == torch.bfloat16 else tensor).cpu().numpy())


def _gpu_for(simulation: Simulation, tensors: Sequence[Tensor]) -> torch.device | None:
    first = next((tensor for tensor in tensors if tensor.is_cuda), None)
    return None if first is None else torch.device("cuda", simulation._prefer_gpu(first.device.index))


def _lend(tensor: Tensor, gpu: torch.device | None) -> NDArray[Any] | OnGpu:
    """The tensor's own memory, if it is dense and of a type that the library reads."""
    if not tensor.is_cuda or tensor.is_complex() or not tensor.ndim or not tensor.numel():
        return _to_host(tensor)
    dtype = torch.float32 if tensor.is_floating_point() and tensor.element_size() <= 4 else torch.float64
    tensor = tensor.detach().to(gpu, dtype).contiguous()
    stream = torch.cuda.current_stream(gpu).cuda_stream
    return OnGpu(tensor.data_ptr(), _TYPES[dtype], tuple(tensor.shape), stream, tensor)


def _arrays(inputs: Mapping[str, object], gpu: torch.device | None) -> dict[str, object]:
    return {name: _lend(values, gpu) if isinstance(values, Tensor) else values for name, values in inputs.items()}


def _copy(values: Tensor | Dense) -> object:
    if isinstance(values, OnGpu):
        values = torch.as_tensor(values.owner, device="cuda")
    return values.detach().clone() if isinstance(values, Tensor) else values.copy()


def _take(handle: Handle, name: str, gpu: torch.device | None) -> Tensor:
    if gpu is None:
        return torch.from_numpy(handle.result(name))
    values = _library.Array()
    handle.call("find_result", name.encode(), values)
    tensor = torch.empty(values.shape[: values.rank], dtype=list(_TYPES)[values.type], device=gpu)
    handle.call("copy_result", name.encode(), tensor.data_ptr(), tensor.nbytes, _library.CUDA)
    return tensor


@_library.Allocate
def _allocate(_: object, gpu: int, size: int) -> int | None:
    """The library has streams of its own, so the block must be idle."""
    with suppress(RuntimeError):
        address: int = torch.cuda.caching_allocator_alloc(size, gpu)
        torch.cuda.current_stream(gpu).synchronize()
        return address
    return None


@_library.Release
def _release(_: object, address: int) -> None:
    torch.cuda.caching_allocator_delete(address)


def _share_allocator(handle: Handle, gpu: torch.device | None) -> None:
    if gpu is not None:
        memory = torch.cuda.memory_stats_as_nested_dict(gpu)
        spare = memory["reserved_bytes"]["all"]["current"] - memory["allocated_bytes"]["all"]["current"]
        handle.ask("set_allocator", _library.Allocator(_allocate, _release, None, spare))


class _Tape:
    """The number of a tape in the library, which is freed with this."""

    def __init__(self, handle: Handle, number: int) -> None:
        self.number = number
        weakref.finalize(self, self._drop, handle, number).atexit = False

    @staticmethod
    def _drop(handle: Handle, number: int) -> None:
        with suppress(InputError), handle:  # if it is busy or closed, the tape goes anyway
            handle.ask("drop_tape", number)


class _FirstOrderOnly(torch.autograd.Function):
    """Ties gradients to all that they depend on, so that differentiating them raises, and does not give 0."""

    @staticmethod
    def forward(ctx: Any, gradient: Tensor, *dependencies: Tensor | None) -> Tensor:
        return gradient.clone()

    @staticmethod
    def backward(ctx: Any, *_: Tensor) -> Any:
        raise InputError(
            "a simulation can be differentiated only once, and jvp, hvp, hessian and a gradient's own backward "
            "differentiate it twice; use differences of traces or of gradients"
        )


class _Run(torch.autograd.Function):
    """Keeps a copy of its inputs, and the tape if there is room. Otherwise the backward pass steps forwards again."""

    @staticmethod
    def forward(
        ctx: Any, simulation: Simulation, names: list[str], outputs: list[str], wanted: list[str], *tensors: Tensor
    ) -> Any:
        gpu = _gpu_for(simulation, tensors)
        device = next((tensor.device for tensor in tensors if tensor.device.type != "cpu"), "cpu")
        inputs: dict[str, Any] = dict(zip(names, tensors, strict=True))
        if wanted:  # PyTorch does not see what NumPy writes
            inputs = {name: _copy(values) for name, values in (simulation._own | inputs).items()}
        ctx.inputs, tape = _arrays(inputs, gpu), ctypes.c_size_t()
        with simulation._handle as handle:
            simulation._bind(ctx.inputs)
            _share_allocator(handle, gpu)
            if wanted:
                handle.set("by", ",".join(wanted))
                handle.work("run_with_tape", ctypes.byref(tape))
            else:
                handle.run()
            results = {
                name: _take(handle, name, gpu).to(device) for name in handle.result_names() if name not in POINTS
            }
        ctx.tape = _Tape(simulation._handle, tape.value) if tape.value else None
        report = simulation.report
        if "wavelets" in names and (shape := inputs["wavelets"].shape)[2] != report.samples:
            raise InputError(f"the wavelets have {shape[2]} samples, but the traces {report.samples}")
        outputs.extend(results)
        ctx.simulation, ctx.names, ctx.outputs, ctx.wanted = simulation, names, outputs, wanted
        ctx.plan = simulation._replans, report.dt
        ctx.save_for_backward(*tensors)
        ctx.set_materialize_grads(False)
        ctx.mark_non_differentiable(*(tensor for name, tensor in results.items() if name.startswith("snapshots_")))
        return tuple(results.values())

    @staticmethod
    def backward(ctx: Any, *by_outputs: Tensor | None) -> Any:
        simulation, tensors = ctx.simulation, ctx.saved_tensors
        gpu = _gpu_for(simulation, tensors)
        given = zip(ctx.outputs, by_outputs, strict=True)
        seeds = {name: dense(name, _lend(seed, gpu)) for name, seed in given if seed is not None and seed.numel()}
        names = (ctypes.c_char_p * len(seeds))(*map(encode, seeds))
        arrays = (_library.Array * len(seeds))(*map(_library.Array.lend, seeds.values()))
        with simulation._handle as handle:
            simulation._bind(ctx.inputs)
            handle.set("by", ",".join(ctx.wanted))
            handle.work("vjp", ctx.tape.number if ctx.tape else 0, names, arrays, len(seeds))
            by_inputs = [
                _take(handle, f"gradient_{name}", gpu if tensor.is_cuda else None).to(tensor.detach())
                if name in ctx.wanted
                else None
                for name, tensor in zip(ctx.names, tensors, strict=True)
            ]
        if (simulation._replans, simulation.report.dt) != ctx.plan:
            raise InputError("the simulation was planned again since the forward pass; call backward before that")
        if torch.is_grad_enabled():
            tie: Any = _FirstOrderOnly.apply
            by_inputs = [None if gradient is None else tie(gradient, *tensors, *by_outputs) for gradient in by_inputs]
        return None, None, None, None, *by_inputs


def _simulate_together(simulation: Simulation, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    outputs: list[str] = []
    apply: Any = _Run.apply
    wanted = [name for name, tensor in tensors.items() if tensor.requires_grad and torch.is_grad_enabled()]
    results = apply(simulation, list(tensors), outputs, wanted, *tensors.values())
    return dict(zip(outputs, results, strict=True))


def _join_shots(parts: list[Tensor]) -> Tensor:
    """Shots with fewer receivers are padded with zeros."""
    return torch.nn.utils.rnn.pad_sequence([part[0] for part in parts], batch_first=True)


def simulate(simulation: Simulation, /, **tensors: Tensor) -> dict[str, Tensor]:
    """Runs every shot, with these tensors in place of the simulation's own values.

    A keyword is a material, initial_FIELD, or wavelets as (shots, sources, samples). A material or an initial field
    is on the grid, with a first axis of shots if each has its own. The results are named like those of
    Simulation.run; traces and final fields are differentiable by every tensor.
    """
    for name, tensor in tensors.items():
        if not isinstance(tensor, Tensor):
            raise InputError(f"{name} must be a tensor, not {type(tensor).__name__}")
    outline = simulation._outline(tensors)
    own = {name for name, tensor in tensors.items() if name != "wavelets" and tensor.ndim == outline.dimensions + 1}
    if not own:
        return _simulate_together(simulation, tensors)

    own |= tensors.keys() & {"wavelets"}
    for name in own:
        if len(tensors[name]) != outline.shots:
            raise InputError(f"{name} is for {len(tensors[name])} shots, but the simulation has {outline.shots}")
    if outline.allows_shot_models:
        return _simulate_together(simulation._part(None), tensors)

    def simulate_shot(shot: int) -> dict[str, Tensor]:
        inputs = {name: tensor[shot] if name in own else tensor for name, tensor in tensors.items()}
        if "wavelets" in inputs:
            inputs["wavelets"] = inputs["wavelets"][None, : simulation.shot(shot)._outline(tensors).sources]
        return _simulate_together(simulation.shot(shot), inputs)

    shots = [simulate_shot(shot) for shot in range(outline.shots)]
    if simulation._align_shots():
        shots = [simulate_shot(shot) for shot in range(outline.shots)]
    return {name: _join_shots([results[name] for results in shots]) for name in shots[0]}


class Propagator(torch.nn.Module):
    """A simulation with its tensors: those that require a gradient are parameters, and the others buffers.

    Calling it is `simulate`; tensors given to the call take the place of the module's.
    """

    def __init__(self, simulation: Simulation, /, **tensors: Tensor) -> None:
        super().__init__()
        self.simulation = simulation
        self._names = list(tensors)
        for name, tensor in tensors.items():
            if isinstance(tensor, torch.nn.Parameter):
                self.register_parameter(name, tensor)
            elif tensor.requires_grad:
                self.register_parameter(name, torch.nn.Parameter(tensor))
            else:
                self.register_buffer(name, tensor)

    def forward(self, **tensors: Tensor) -> dict[str, Tensor]:
        return simulate(self.simulation, **({name: getattr(self, name) for name in self._names} | tensors))

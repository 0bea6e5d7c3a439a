"""Simulations as differentiable functions of PyTorch tensors. Those on a GPU are used on the current stream."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from . import _library
from ._arrays import OnGpu
from ._errors import InputError
from ._handle import Handle
from ._simulation import Arrays, Simulation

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


def _arrays(names: Sequence[str], tensors: Sequence[Tensor], gpu: torch.device | None) -> dict[str, object]:
    return {name: _lend(tensor, gpu) for name, tensor in zip(names, tensors, strict=True)}


def _take(handle: Handle, name: str, gpu: torch.device | None) -> Tensor:
    if gpu is None:
        return torch.from_numpy(handle.result(name))
    values = handle.view_of("result", name.encode())
    tensor = torch.empty(values.shape, dtype=getattr(torch, values.dtype.name), device=gpu)
    handle.call("copy_result", name.encode(), tensor.data_ptr(), values.nbytes, _library.CUDA)
    return tensor


class _Run(torch.autograd.Function):
    """Keeps only its inputs. The backward pass steps forwards again, within the simulation's memory cap."""

    @staticmethod
    def forward(ctx: Any, simulation: Simulation, names: list[str], outputs: list[str], *tensors: Tensor) -> Any:
        gpu = _gpu_for(simulation, tensors)
        device = next((tensor.device for tensor in tensors if tensor.device.type != "cpu"), "cpu")

        def collect(handle: Handle) -> dict[str, Tensor]:
            wanted = (name for name in handle.result_names() if name not in ("sources", "receivers"))
            return {name: _take(handle, name, gpu).to(device) for name in wanted}

        results = simulation._run(_arrays(names, tensors, gpu), collect)
        if "wavelets" in names and (shape := tensors[names.index("wavelets")].shape)[2] != simulation.report.samples:
            raise InputError(f"the wavelets have {shape[2]} samples, but the traces {simulation.report.samples}")
        outputs.extend(results)
        ctx.simulation, ctx.names, ctx.outputs, ctx.dt = simulation, names, outputs, simulation.report.dt
        ctx.save_for_backward(*tensors)
        ctx.set_materialize_grads(False)
        ctx.mark_non_differentiable(*(tensor for name, tensor in results.items() if name.startswith("snapshots_")))
        return tuple(results.values())

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, *by_outputs: Tensor | None) -> Any:
        seeds = {name: _to_host(seed) for name, seed in zip(ctx.outputs, by_outputs, strict=True) if seed is not None}
        wanted = [name for name, needed in zip(ctx.names, ctx.needs_input_grad[3:], strict=True) if needed]

        def pull_back(shot: int, results: Arrays) -> tuple[float, Arrays]:
            return 0, {name: seeds[name][shot, : len(results[name])] for name in seeds.keys() & results.keys()}

        tensors = ctx.saved_tensors
        gpu = _gpu_for(ctx.simulation, tensors)

        def collect(handle: Handle) -> list[Tensor | None]:
            return [
                _take(handle, f"gradient_{name}", gpu if tensor.is_cuda else None).to(tensor)
                if name in wanted
                else None
                for name, tensor in zip(ctx.names, tensors, strict=True)
            ]

        by_inputs = ctx.simulation._gradient(wanted, pull_back, _arrays(ctx.names, tensors, gpu), collect)
        if ctx.simulation.report.dt != ctx.dt:
            raise InputError("the simulation was planned again since the forward pass, with another dt; give dt")
        return None, None, None, *by_inputs


def _simulate_together(simulation: Simulation, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    outputs: list[str] = []
    apply: Any = _Run.apply
    results = apply(simulation, list(tensors), outputs, *tensors.values())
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
    shots = []
    for shot in range(outline.shots):
        inputs = {name: tensor[shot] if name in own else tensor for name, tensor in tensors.items()}
        if "wavelets" in inputs:
            inputs["wavelets"] = inputs["wavelets"][None, : simulation.shot(shot)._outline(tensors).sources]
        shots.append(_simulate_together(simulation.shot(shot), inputs))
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

"""Simulations as differentiable functions of PyTorch tensors. Those on a GPU are used on the current stream."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from . import _library
from ._arrays import Dense, OnGpu
from ._errors import InputError
from ._handle import Handle
from ._simulation import POINTS, Arrays, Simulation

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
    values = handle.view_of("result", name.encode())
    tensor = torch.empty(values.shape, dtype=getattr(torch, values.dtype.name), device=gpu)
    handle.call("copy_result", name.encode(), tensor.data_ptr(), values.nbytes, _library.CUDA)
    return tensor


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
    """Keeps only a copy of its inputs. The backward pass steps forwards again, within the simulation's memory cap."""

    @staticmethod
    def forward(ctx: Any, simulation: Simulation, names: list[str], outputs: list[str], *tensors: Tensor) -> Any:
        gpu = _gpu_for(simulation, tensors)
        device = next((tensor.device for tensor in tensors if tensor.device.type != "cpu"), "cpu")

        def collect(handle: Handle) -> dict[str, Tensor]:
            wanted = (name for name in handle.result_names() if name not in POINTS)
            return {name: _take(handle, name, gpu).to(device) for name in wanted}

        inputs = dict(zip(names, tensors, strict=True))
        results = simulation._run(_arrays(inputs, gpu), collect)
        if "wavelets" in names and (shape := inputs["wavelets"].shape)[2] != simulation.report.samples:
            raise InputError(f"the wavelets have {shape[2]} samples, but the traces {simulation.report.samples}")
        outputs.extend(results)
        ctx.simulation, ctx.names, ctx.outputs = simulation, names, outputs
        ctx.plan = simulation._replans, simulation.report.dt
        if any(ctx.needs_input_grad):  # PyTorch does not see what NumPy writes
            every: dict[str, Tensor | Dense] = {**simulation._own, **inputs}
            ctx.inputs = {name: _copy(values) for name, values in every.items()}
        ctx.save_for_backward(*tensors)
        ctx.set_materialize_grads(False)
        ctx.mark_non_differentiable(*(tensor for name, tensor in results.items() if name.startswith("snapshots_")))
        return tuple(results.values())

    @staticmethod
    def backward(ctx: Any, *by_outputs: Tensor | None) -> Any:
        seeds = {name: _to_host(seed) for name, seed in zip(ctx.outputs, by_outputs, strict=True) if seed is not None}
        wanted = [name for name, needed in zip(ctx.names, ctx.needs_input_grad[3:], strict=True) if needed]

        def pull_back(shot: int, results: Arrays) -> tuple[float, Arrays]:
            return 0, {name: seeds[name][shot, : len(results[name])] for name in seeds.keys() & results.keys()}

        tensors = ctx.saved_tensors
        gpu = _gpu_for(ctx.simulation, tensors)

        def collect(handle: Handle) -> list[Tensor | None]:
            return [
                _take(handle, f"gradient_{name}", gpu if tensor.is_cuda else None).to(tensor.detach())
                if name in wanted
                else None
                for name, tensor in zip(ctx.names, tensors, strict=True)
            ]

        by_inputs = ctx.simulation._gradient(wanted, pull_back, _arrays(ctx.inputs, gpu), collect)
        if (ctx.simulation._replans, ctx.simulation.report.dt) != ctx.plan:
            raise InputError("the simulation was planned again since the forward pass; call backward before that")
        if torch.is_grad_enabled():
            tie: Any = _FirstOrderOnly.apply
            by_inputs = [None if gradient is None else tie(gradient, *tensors, *by_outputs) for gradient in by_inputs]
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

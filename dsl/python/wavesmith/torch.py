"""Simulations as differentiable functions of PyTorch tensors.

Tensors on a GPU are copied through the host, where the library checks the model and computes its coefficients.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ._errors import InputError
from ._simulation import Arrays, Simulation

__all__ = ["Propagator", "simulate"]


def _to_host(tensor: Tensor) -> NDArray[Any]:
    tensor = tensor.detach()
    return np.asarray((tensor.float() if tensor.dtype == torch.bfloat16 else tensor).cpu().numpy())


def _arrays(names: Sequence[str], tensors: Sequence[Tensor]) -> Arrays:
    return {name: _to_host(tensor) for name, tensor in zip(names, tensors, strict=True)}


def _is_differentiable(result: str) -> bool:
    return result not in ("sources", "receivers") and not result.startswith("snapshots_")


class _Run(torch.autograd.Function):
    """Keeps only its inputs. The backward pass steps forwards again, within the simulation's memory cap."""

    @staticmethod
    def forward(ctx: Any, simulation: Simulation, names: list[str], outputs: list[str], *tensors: Tensor) -> Any:
        results = simulation.run(**_arrays(names, tensors))
        del results["sources"], results["receivers"]
        if "wavelets" in names and (shape := tensors[names.index("wavelets")].shape)[2] != simulation.report.samples:
            raise InputError(f"the wavelets have {shape[2]} samples, but the traces {simulation.report.samples}")
        outputs.extend(results)
        ctx.simulation, ctx.names, ctx.outputs, ctx.dt = simulation, names, outputs, simulation.report.dt
        ctx.save_for_backward(*tensors)
        ctx.set_materialize_grads(False)
        device = next((tensor.device for tensor in tensors if tensor.device.type != "cpu"), "cpu")
        made = {name: torch.from_numpy(values).to(device) for name, values in results.items()}
        ctx.mark_non_differentiable(*(tensor for name, tensor in made.items() if not _is_differentiable(name)))
        return tuple(made.values())

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, *by_outputs: Tensor | None) -> Any:
        seeds = {name: _to_host(seed) for name, seed in zip(ctx.outputs, by_outputs, strict=True) if seed is not None}
        wanted = [name for name, needed in zip(ctx.names, ctx.needs_input_grad[3:], strict=True) if needed]

        def pull_back(shot: int, results: Arrays) -> tuple[float, Arrays]:
            return 0, {name: seeds[name][shot, : len(results[name])] for name in seeds.keys() & results.keys()}

        tensors = ctx.saved_tensors
        _, gradients = ctx.simulation.gradient(wanted, pull_back, **_arrays(ctx.names, tensors))
        if ctx.simulation.report.dt != ctx.dt:
            raise InputError("the simulation was planned again since the forward pass, with another dt; give dt")
        by_inputs = (
            torch.from_numpy(gradients[name]).to(tensor) if name in gradients else None
            for name, tensor in zip(ctx.names, tensors, strict=True)
        )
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

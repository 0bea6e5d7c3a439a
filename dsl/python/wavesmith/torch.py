"""Simulations as differentiable functions of PyTorch tensors. Those on a GPU are used on the current stream."""

from __future__ import annotations

import torch
from torch import Tensor

from ._autograd import run
from ._errors import InputError
from ._simulation import Simulation

__all__ = ["Propagator", "simulate"]


def _join_shots(parts: list[Tensor]) -> Tensor:
    """Shots with fewer receivers are padded with zeros."""
    return torch.nn.utils.rnn.pad_sequence([part[0] for part in parts], batch_first=True)


@torch.compiler.disable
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
        return run(simulation, tensors, {})

    own |= tensors.keys() & {"wavelets"}
    for name in own:
        if len(tensors[name]) != outline.shots:
            raise InputError(f"{name} is for {len(tensors[name])} shots, but the simulation has {outline.shots}")
    if outline.allows_shot_models:
        return run(simulation._part(None), tensors, {})

    def simulate_shot(shot: int) -> dict[str, Tensor]:
        inputs = {name: tensor[shot] if name in own else tensor for name, tensor in tensors.items()}
        if "wavelets" in inputs:
            inputs["wavelets"] = inputs["wavelets"][None, : simulation.shot(shot)._outline(tensors).sources]
        return run(simulation.shot(shot), inputs, {})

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
        results: dict[str, Tensor] = simulate(
            self.simulation, **({name: getattr(self, name) for name in self._names} | tensors)
        )
        return results

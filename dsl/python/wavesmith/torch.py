"""Simulations as differentiable functions of PyTorch tensors. Those on a GPU are used on the current stream."""

from __future__ import annotations

import sys
from typing import TypeAlias

import torch
from numpy.typing import ArrayLike
from torch import Tensor

from ._arrays import plain
from ._autograd import run
from ._errors import InputError
from ._simulation import Simulation

__all__ = ["Propagator", "simulate"]


_Given: TypeAlias = Tensor | ArrayLike | None


def _split_survey(given: dict[str, _Given]) -> tuple[dict[str, Tensor], dict[str, object]]:
    tensors, survey = {}, dict[str, object]()
    for name, values in given.items():
        if name == "state" and values is None:
            continue
        if name in ("shots", "sources", "receivers", "segment") and not getattr(values, "requires_grad", False):
            survey[name] = plain(name, values.tolist() if isinstance(values, Tensor) else values).astype(float)
        elif isinstance(values, Tensor):
            tensors[name] = values
        else:
            raise InputError(f"{name} must be a tensor, not {type(values).__name__}")
    return tensors, survey


def _join_shots(parts: list[Tensor]) -> Tensor:
    """Shots with fewer receivers are padded with zeros."""
    return torch.nn.utils.rnn.pad_sequence([part[0] for part in parts], batch_first=True)


def simulate(simulation: Simulation, /, **given: _Given) -> dict[str, Tensor]:
    """Runs every shot, with these tensors in place of the simulation's own values.

    A keyword is a material, initial_FIELD, or wavelets as (shots, sources, samples). A material or an initial field
    is on the grid, with a first axis of shots if each has its own. The results are named like those of
    Simulation.run; traces and final fields are differentiable by every tensor.

    `shots` lists the shots to run, and `sources` and `receivers` move their points. These are not differentiated.

    `segment=(first, end)` gives only those samples, and a "state". Pass that as `state` to the segment that starts at
    `end`. The segments' traces are the whole run's, and the states are differentiable.
    """
    # Disabling the compiler imports it, which takes seconds, and none can be at work until it is imported.
    call = torch.compiler.disable(_simulate) if "torch._dynamo" in sys.modules else _simulate
    return dict(call(simulation, given))


def _simulate(simulation: Simulation, given: dict[str, _Given]) -> dict[str, Tensor]:
    tensors, survey = _split_survey(given)
    outline = simulation._outline(tensors, survey)
    off_grid = ("wavelets", "state") if "segment" in survey else ("wavelets",)
    own = {name for name, tensor in tensors.items() if name not in off_grid and tensor.ndim == outline.dimensions + 1}
    if not own:
        return run(simulation, tensors, survey)

    own |= tensors.keys() & {"wavelets"}
    for name in own:
        if len(tensors[name]) != outline.shots:
            raise InputError(f"{name} is for {len(tensors[name])} shots, but the simulation has {outline.shots}")

    def run_part(part: Simulation, inputs: dict[str, Tensor]) -> dict[str, Tensor]:
        part._share_samples(simulation)
        results = run(part, inputs, survey)
        simulation._share_samples(part)
        return results

    if outline.allows_shot_models:
        return run_part(simulation._part(None), tensors)
    if survey:
        raise InputError(
            f"these shots' models cannot run as a batch, so {next(iter(survey))} cannot be given with them"
        )

    def simulate_shot(shot: int) -> dict[str, Tensor]:
        inputs = {name: tensor[shot] if name in own else tensor for name, tensor in tensors.items()}
        if "wavelets" in inputs:
            inputs["wavelets"] = inputs["wavelets"][None, : simulation.shot(shot)._outline(tensors).sources]
        return run_part(simulation.shot(shot), inputs)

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

    def forward(self, **tensors: _Given) -> dict[str, Tensor]:
        return simulate(self.simulation, **({name: getattr(self, name) for name in self._names} | tensors))

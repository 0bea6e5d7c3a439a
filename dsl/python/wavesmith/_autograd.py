"""A run and its derivatives as PyTorch's functions, each of which is differentiated by the others.

For results F(m): _Forward is J v, _Reverse is J'w, and _Second is the derivative of J'w along v.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ._arrays import OnGpu, dense, describe
from ._errors import InputError
from ._handle import Handle, encode
from ._library import ffi, texts
from ._simulation import POINTS, Simulation
from ._tensors import copy_of, gpu_for, lend, lend_all, share_allocator, take

_Optionals = Sequence[Tensor | None]


def _drop_tape(handle: Handle, number: int, _arrays: object) -> None:
    with suppress(InputError), handle:  # if it is busy or closed, the tape goes anyway
        handle.ask("drop_tape", number)


def _own_tape(handle: Handle, number: int, arrays: object) -> Tensor:
    """The number of a tape in the library, or 0. The tensor's memory keeps the tape and the arrays that it reads.

    It is saved like any tensor, so that torch.utils.checkpoint hands the backward pass the tape of the repeated run.
    """
    memory = np.array(number)
    if number:
        weakref.finalize(memory, _drop_tape, handle, number, arrays).atexit = False
    return torch.from_numpy(memory)


@dataclass(frozen=True)
class _Call:
    """A run. All but `arrays` and `tape` also hold for each run of a vmap."""

    simulation: Simulation
    names: list[str]  # of the tensors
    wanted: list[str]
    fixed: dict[str, object]  # the other arrays
    outputs: list[str] = field(default_factory=list)
    plan: tuple[int, float] | None = None
    arrays: dict[str, object] | None = None  # copies, since PyTorch does not see what NumPy writes
    tape: Tensor | None = None

    def split(self, arguments: _Optionals) -> tuple[Any, _Optionals]:
        """The run's tensors, and what follows them."""
        return arguments[: len(self.names)], arguments[len(self.names) :]

    def differentiate(self, how: str, tensors: Sequence[Tensor], changes: _Optionals, seeds: _Optionals) -> _Optionals:
        """Makes a call of the library: "jvp" gives a value for each output, and the others for each tensor."""
        simulation, gpu = self.simulation, gpu_for(self.simulation, tensors)
        arrays = self.arrays or lend_all(self.fixed | dict(zip(self.names, tensors, strict=True)), gpu)
        changed, seeded = (
            {name: dense(name, lend(value, gpu)) for name, value in pairs if value is not None and value.numel()}
            for pairs in (zip(self.names, changes, strict=False), zip(self.outputs, seeds, strict=False))
        )
        names, _kept = texts(list(map(encode, seeded)))
        cotangents = names, ffi.new("wavesmith_array[]", list(map(describe, seeded.values()))), len(seeded)
        tape = 0 if self.tape is None else int(self.tape)
        arguments = {"jvp": (), "vjp": (tape, *cotangents), "hvp": cotangents}[how]
        with simulation._handle as handle:
            simulation._bind(arrays, changes=changed)
            handle.set("by", ",".join(self.wanted or changed))
            handle.work(how, *arguments)
            if how == "jvp":
                results = [
                    _output(handle, name, gpu, tensors) if _is_differentiable(name) else None for name in self.outputs
                ]
            else:
                results = [
                    take(handle, f"gradient_{name}", gpu if tensor.is_cuda else None).to(tensor.detach())
                    if name in self.wanted
                    else None
                    for name, tensor in zip(self.names, tensors, strict=True)
                ]
        if _plan_of(simulation) != self.plan:
            raise InputError("the simulation was planned again since the forward pass; call backward before that")
        return tuple(results)


def _plan_of(simulation: Simulation) -> tuple[int, float]:
    return simulation._replans, simulation.report.dt


def _is_differentiable(output: str) -> bool:
    return not output.startswith("snapshots_")


def _output(handle: Handle, name: str, gpu: torch.device | None, tensors: Sequence[Tensor]) -> Tensor:
    return take(handle, name, gpu).to(next((tensor.device for tensor in tensors if tensor.device.type != "cpu"), "cpu"))


def _wanted(names: Sequence[str], tensors: Sequence[Tensor], known: Sequence[str] = ()) -> list[str]:
    pairs = zip(names, tensors, strict=True)
    return [name for name, tensor in pairs if name in known or (tensor.requires_grad and torch.is_grad_enabled())]


def _any(values: _Optionals) -> bool:
    return any(value is not None for value in values)


def _add(first: _Optionals, second: _Optionals) -> _Optionals:
    return tuple(b if a is None else a if b is None else a + b for a, b in zip(first, second, strict=True))


class _Function(torch.autograd.Function):
    """Its arguments are a call, the call's tensors, and then changes of those or seeds of the outputs."""

    @staticmethod
    def setup_context(ctx: Any, inputs: Sequence[Any], output: Any) -> None:
        ctx.call = inputs[0]
        ctx.save_for_backward(*inputs[1:])
        ctx.save_for_forward(*inputs[1:])
        ctx.set_materialize_grads(False)

    @classmethod
    def vmap(cls, info: Any, axes: Sequence[int | None], call: _Call, *arguments: Any) -> Any:
        if cls is _Run:  # within a vmap, a tensor does not say that it requires a gradient
            call = replace(call, wanted=_wanted(call.names, arguments, call.wanted))

        def entry(index: int) -> Any:
            own = (a if axis is None else a.select(axis, index) for a, axis in zip(arguments, axes[1:], strict=True))
            return _apply(cls, call, *own)

        def join(parts: Sequence[Any]) -> Any:
            if isinstance(parts[-1], _Call):
                return replace(parts[-1], arrays=None, tape=None)
            return None if parts[0] is None else torch.stack(parts)

        results = tuple(map(join, zip(*map(entry, range(info.batch_size)), strict=True)))
        return results, tuple(0 if isinstance(result, Tensor) else None for result in results)


def _apply(function: type[torch.autograd.Function], *arguments: Any) -> Any:
    apply: Callable[..., Any] = function.apply
    return apply(*arguments)


class _Run(_Function):
    """Gives the call with its tape, if there was room for one, and then the outputs."""

    @staticmethod
    def forward(call: _Call, *tensors: Tensor) -> Any:
        simulation, gpu, tape = call.simulation, gpu_for(call.simulation, tensors), ffi.new("size_t *")
        inputs: dict[str, Any] = call.fixed | dict(zip(call.names, tensors, strict=True))
        if call.wanted:
            lent = {name: values for name, values in simulation._own.items() if isinstance(values, OnGpu)}
            inputs = {name: copy_of(values) for name, values in (lent | inputs).items()}
        # The backward pass must bind the same memory, so any dense copy is made here.
        arrays: dict[str, object] = {name: dense(name, values) for name, values in lend_all(inputs, gpu).items()}
        with simulation._handle as handle:
            simulation._bind(arrays)
            share_allocator(handle, gpu)
            if call.wanted:
                handle.set("by", ",".join(call.wanted))

            def step() -> None:
                return handle.work("run_with_tape", tape) if call.wanted else handle.run()

            try:
                step()
            except InputError:
                if not handle.ask("shorten_step"):
                    raise
                step()
            outputs = [name for name in handle.result_names() if name not in POINTS]
            results = [_output(handle, name, gpu, tensors) for name in outputs]
        kept = _own_tape(simulation._handle, tape[0], arrays)
        samples = simulation.report.samples
        if "wavelets" in call.names and (shape := inputs["wavelets"].shape)[2] != samples:
            raise InputError(f"the wavelets have {shape[2]} samples, but the traces {samples}")
        return replace(call, outputs=outputs, plan=_plan_of(simulation), arrays=arrays, tape=kept), *results

    @staticmethod
    def setup_context(ctx: Any, inputs: Sequence[Any], output: Any) -> None:
        call, *results = output
        _Function.setup_context(ctx, (replace(call, tape=None), *inputs[1:]), output)
        ctx.save_for_backward(*inputs[1:], call.tape)
        ctx.mark_non_differentiable(
            *(r for name, r in zip(call.outputs, results, strict=True) if not _is_differentiable(name))
        )

    @staticmethod
    def backward(ctx: Any, _: None, *seeds: Tensor | None) -> Any:
        *tensors, tape = ctx.saved_tensors
        return None, *_apply(_Reverse, replace(ctx.call, tape=tape), *tensors, *seeds)

    @staticmethod
    def jvp(ctx: Any, _: None, *changes: Tensor | None) -> Any:
        return None, *_apply(_Forward, ctx.call, *ctx.saved_tensors, *changes)


class _Forward(_Function):
    @staticmethod
    def forward(call: _Call, *arguments: Tensor | None) -> Any:
        return call.differentiate("jvp", *call.split(arguments), ())

    @staticmethod
    def backward(ctx: Any, *seeds: Tensor | None) -> Any:
        call: _Call = ctx.call
        tensors, changes = call.split(ctx.saved_tensors)
        by_tensors = _second(call, tensors, changes, seeds) if call.wanted else [None] * len(tensors)
        needed = [name for name, need in zip(call.names, ctx.needs_input_grad[1 + len(tensors) :], strict=True) if need]
        if not set(needed) <= set(call.wanted):
            call = replace(call, wanted=needed, tape=None)
        by_changes = _apply(_Reverse, call, *tensors, *seeds) if needed else [None] * len(tensors)
        return (
            None,
            *by_tensors,
            *(by if name in needed else None for name, by in zip(call.names, by_changes, strict=True)),
        )

    @staticmethod
    def jvp(ctx: Any, *_: Tensor | None) -> Any:
        return _Unsupported.backward(ctx)


class _Reverse(_Function):
    @staticmethod
    def forward(call: _Call, *arguments: Tensor | None) -> Any:
        tensors, seeds = call.split(arguments)
        return call.differentiate("vjp", tensors, (), seeds)

    @staticmethod
    def backward(ctx: Any, *changes: Tensor | None) -> Any:
        call: _Call = ctx.call
        tensors, seeds = call.split(ctx.saved_tensors)
        needed = ctx.needs_input_grad[1 + len(tensors) :]
        by_seeds = _apply(_Forward, call, *tensors, *changes) if any(needed) and _any(changes) else [None] * len(seeds)
        return (
            None,
            *_second(call, tensors, changes, seeds),
            *(by if need else None for by, need in zip(by_seeds, needed, strict=True)),
        )

    @staticmethod
    def jvp(ctx: Any, _: None, *tangents: Tensor | None) -> Any:
        call: _Call = ctx.call
        (tensors, seeds), (changes, seed_changes) = call.split(ctx.saved_tensors), call.split(tangents)
        result = _second(call, tensors, changes, seeds)
        return _add(result, _apply(_Reverse, call, *tensors, *seed_changes)) if _any(seed_changes) else result


class _Second(_Function):
    """It is symmetric, and so is its own derivative by the changes."""

    @staticmethod
    def forward(call: _Call, *arguments: Tensor | None) -> Any:
        tensors, rest = call.split(arguments)
        return call.differentiate("hvp", tensors, *call.split(rest))

    @staticmethod
    def backward(ctx: Any, *others: Tensor | None) -> Any:
        call: _Call = ctx.call
        tensors, rest = call.split(ctx.saved_tensors)
        changes, seeds = call.split(rest)
        found = _apply(_Second, call, *tensors, *others, *seeds) if _any(others) else others
        by_changes = (None if change is None else by for change, by in zip(changes, found, strict=True))
        return None, *[None] * len(tensors), *by_changes, *[None] * len(seeds)

    @staticmethod
    def jvp(ctx: Any, *_: Tensor | None) -> Any:
        return _Unsupported.backward(ctx)


class _Unsupported(torch.autograd.Function):
    """Stands where a derivative is missing, so that asking for that one raises, and does not give 0."""

    generate_vmap_rule = True

    @staticmethod
    def forward(tensor: Tensor) -> Tensor:
        return tensor.view_as(tensor)

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        ctx.set_materialize_grads(False)

    @staticmethod
    def backward(ctx: Any, *_: Tensor | None) -> Any:
        raise InputError("a simulation can be differentiated twice, with at most one of the two in forward mode")

    jvp = backward


def _second(call: _Call, tensors: _Optionals, changes: _Optionals, seeds: _Optionals) -> _Optionals:
    if not (_any(changes) and _any(seeds)):
        return [None] * len(tensors)
    tensors, seeds = ([t if t is None else _apply(_Unsupported, t) for t in each] for each in (tensors, seeds))
    return tuple(_apply(_Second, call, *tensors, *changes, *seeds))


def run(simulation: Simulation, tensors: dict[str, Tensor], fixed: dict[str, object]) -> dict[str, Tensor]:
    """Runs the shots as a batch. The `fixed` arrays are not differentiated."""
    wanted = _wanted(list(tensors), list(tensors.values()))
    call, *results = _apply(_Run, _Call(simulation, list(tensors), wanted, fixed), *tensors.values())
    return dict(zip(call.outputs, results, strict=True))

"""The same workloads in Devito and Deepwave. Each gives the seconds of stepping, after a warm-up."""

from __future__ import annotations

import importlib
import os
import time
import warnings
from typing import Any

import numpy as np
from workloads import LAYER, Workload

TUNING_STEPS = 300


def optional(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError:
        return None


def ricker(work: Workload) -> Any:
    a = (np.pi * work.frequency * (work.dt * np.arange(work.steps) - 1.5 / work.frequency)) ** 2
    return ((1 - 2 * a) * np.exp(-a)).astype(np.float32)


def moduli(work: Workload) -> list[Any]:
    """Lambda, mu and buoyancy."""
    vp, vs, rho = (work.model[name] for name in ("vp", "vs", "rho"))
    return [rho * (vp**2 - 2 * vs**2), rho * vs**2, 1 / rho]


def sponge(shape: tuple[int, ...]) -> Any:
    factor = np.ones(shape, np.float32)
    for axis, n in enumerate(shape):
        depth = np.maximum(LAYER - np.minimum(np.arange(n), np.arange(n)[::-1]), 0) / LAYER
        factor *= (1 - 0.05 * depth**2).reshape([n if k == axis else 1 for k in range(len(shape))])
    return factor


def devito_elastic(dv: Any, grid: Any, work: Workload) -> tuple[list[Any], Any, Any]:
    """The equations, what a source drives, and what receivers read."""
    v = dv.VectorTimeFunction(name="v", grid=grid, space_order=work.order, time_order=1)
    tau = dv.TensorTimeFunction(name="tau", grid=grid, space_order=work.order, time_order=1)
    lam, mu, b, damp = (
        dv.Function(name=name, grid=grid, space_order=work.order) for name in ("lam", "mu", "b", "damp")
    )
    for function, values in zip((lam, mu, b), moduli(work), strict=True):
        function.data[:] = np.pad(values, LAYER, "edge")
    damp.data[:] = sponge(grid.shape)
    if work.initial is not None:
        for component in v:
            component.data[0] = np.pad(work.initial, LAYER)
    dt, strain = grid.stepping_dim.spacing, dv.grad(v.forward)
    stress = lam * dv.diag(dv.div(v.forward)) + mu * (strain + strain.transpose(inner=False))
    equations = [dv.Eq(v.forward, damp * (v + dt * b * dv.div(tau))), dv.Eq(tau.forward, damp * (tau + dt * stress))]
    return equations, tau.forward.diagonal(), v[-1]


def devito_scalar(dv: Any, grid: Any, work: Workload) -> tuple[list[Any], Any, Any]:
    p = dv.TimeFunction(name="p", grid=grid, space_order=work.order, time_order=2)
    m, damp = (dv.Function(name=name, grid=grid, space_order=work.order) for name in ("m", "damp"))
    m.data[:] = np.pad(work.model["vp"], LAYER, "edge") ** -2
    damp.data[:] = (1 - sponge(grid.shape)) * m.data / work.dt
    if work.initial is not None:
        p.data[:] = np.pad(work.initial, LAYER)
    return [dv.Eq(p.forward, dv.solve(m * p.dt2 - p.laplace + damp * p.dt, p.forward))], p.forward, p


def devito_operator(work: Workload) -> Any:
    """With damping layers as in Devito's own examples, and compiled. None if Devito cannot run it."""
    os.environ.setdefault("DEVITO_LANGUAGE", "openmp")
    os.environ.setdefault("DEVITO_LOGGING", "ERROR")
    dv = optional("devito")
    if dv is None or len(work.sources) > 1:
        return None
    warnings.simplefilter("ignore", DeprecationWarning)  # after SymPy has set its own filter
    shape = tuple(n + 2 * LAYER for n in work.shape)
    grid = dv.Grid(shape, [work.spacing * (n - 1) for n in shape], [-LAYER * work.spacing] * len(shape))
    equations, driven, recorded = (devito_scalar if work.is_scalar else devito_elastic)(dv, grid, work)
    source, receivers = (
        dv.SparseTimeFunction(
            name=name, grid=grid, npoint=len(at), nt=max(work.steps, TUNING_STEPS) + 2, coordinates=np.array(at)
        )
        for name, at in (("source", work.sources), ("receivers", work.receivers))
    )
    source.data[: work.steps, 0] = ricker(work)
    points = source.inject(driven, source * grid.stepping_dim.spacing) + receivers.interpolate(recorded)
    operator = dv.Operator(equations + points, subs=grid.spacing_map)
    operator.apply(dt=work.dt, time_m=1, time_M=1)
    return operator


def time_devito(operator: Any, work: Workload) -> float:
    """With the best of its default, its autotuner's and a few other blocks. Its own timers leave Python out."""

    def seconds(blocks: dict[str, int], steps: int) -> float:
        summary = operator.apply(dt=work.dt, time_m=1, time_M=steps, **blocks)
        return float(sum(section.time for section in summary.values()))

    tuned = operator.arguments(dt=work.dt, time_m=1, time_M=TUNING_STEPS, autotune=("aggressive", "destructive"))
    names = [name for name in tuned if "_blk" in name]
    choices = [{}, {name: tuned[name] for name in [*names, "nthreads"]}]
    choices += [{name: x if name[0] == "x" else y for name in names} for x, y in ((8, 8), (16, 16), (32, 8))]
    return seconds(min(choices, key=lambda blocks: seconds(blocks, work.steps // 6)), work.steps)


def devito_seconds(work: Workload) -> float | None:
    cores = os.sched_getaffinity(0)
    operator = devito_operator(work)
    seconds = None if operator is None else time_devito(operator, work)
    # With OMP_PROC_BIND this thread is now on one core, and programs that it starts would stay there.
    os.sched_setaffinity(0, cores)
    return seconds


def deepwave_seconds(work: Workload, device: str) -> float | None:
    """Points move to the nearest cell, and fields start at rest."""
    torch, deepwave = optional("torch"), optional("deepwave")
    if torch is None or deepwave is None or work.is_scalar:
        return None
    warnings.simplefilter("ignore", FutureWarning)
    shots = len(work.sources)

    def cells(points: list[list[float]]) -> Any:
        return torch.tensor(np.rint(np.array(points) / work.spacing).astype(np.int64), device=device)

    def run(steps: int) -> float:
        start = time.monotonic()
        result = deepwave.elastic(
            *model, work.spacing, work.dt, accuracy=work.order, pml_width=LAYER, pml_freq=work.frequency,
            source_amplitudes_p=wavelet[:steps].repeat(shots, 1, 1), source_locations_p=cells(work.sources)[:, None],
            receiver_locations_x=torch.unique(cells(work.receivers), dim=0).repeat(shots, 1, 1),
        )  # fmt: skip
        result[0].sum().item()
        return time.monotonic() - start

    model = [torch.tensor(values, device=device) for values in moduli(work)]
    wavelet = torch.tensor(ricker(work), device=device)
    run(2)
    return run(work.steps) - run(2)

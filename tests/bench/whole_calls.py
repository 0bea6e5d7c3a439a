#!/usr/bin/env python3
"""Times whole calls through PyTorch, beside Deepwave and sweep where they are installed. It judges nothing.

    PYTHONPATH=build/python python3 tests/bench/whole_calls.py [JOB ...]

A gradient is a call, an L2 loss and backward(). Warm times are the least of three. "first" starts from an empty kernel
cache, and "new size" is the first gradient on a grid that is eight cells longer. Both include making the solver.
"""

from __future__ import annotations

import argparse
import math
import os
import tempfile
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from rivals import optional

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
LAYER, FASTEST = 20, 4500
Model = dict[str, torch.Tensor]
Solver = Callable[[Model], torch.Tensor]


@dataclass(frozen=True)
class Job:
    physics: str
    shape: tuple[int, ...]
    spacing: float
    order: int
    shots: int
    samples: int
    sample: float
    frequency: float

    @property
    def sources(self) -> Any:
        """Nodes, just under the top."""
        nodes = np.tile(np.array(self.shape) // 2, (self.shots, 1))
        nodes[:, 0], nodes[:, -1] = (np.arange(self.shots) + 1) * self.shape[0] // (self.shots + 1), 2
        return nodes

    @property
    def receivers(self) -> Any:
        """Nodes of a level line or plane."""
        gap = 2 * (len(self.shape) - 1)
        return np.array(
            [
                (*(4 + gap * np.array(at)), self.shape[-1] // 8)
                for at in np.ndindex(*((n - 8) // gap for n in self.shape[:-1]))
            ]
        )

    def model(self) -> Model:
        """Folded layers that get faster with depth."""
        x, *_, z = np.meshgrid(*(np.linspace(0, 1, n) for n in self.shape), indexing="ij")
        vp = 1600 + (FASTEST - 1600) * np.clip(z + 0.05 * np.sin(25 * z + 4 * np.sin(7 * x)), 0, 1)
        materials = {"vp": vp} if self.physics == "scalar" else {"vp": vp, "vs": vp / 1.75, "rho": 310 * vp**0.25}
        return {name: torch.tensor(values, dtype=torch.float32, device=DEVICE) for name, values in materials.items()}


JOBS = {
    "small": Job("scalar", (200, 100), 20, 4, 1, 500, 0.004, 5),
    "scalar-2d": Job("scalar", (1000, 348), 10, 8, 20, 1000, 0.004, 10),
    "elastic-2d": Job("elastic", (500, 174), 20, 4, 24, 1000, 0.006, 5),
    "scalar-3d": Job("scalar", (320, 320, 128), 25, 8, 1, 500, 0.008, 5),
    "elastic-3d": Job("elastic", (200, 200, 96), 25, 4, 1, 250, 0.008, 4),
}


class Wavesmith:
    def __init__(self, job: Job) -> None:
        self.package, self.propagate = optional("wavesmith"), optional("wavesmith.torch").simulate
        self.quantity = "p" if job.physics == "scalar" else "vz"
        wavelet = self.package.ricker(job.frequency)
        self.simulation = self.package.Simulation(
            job.physics,
            order=job.order,
            grid={"spacing": job.spacing}
            | {f"n{axis}": n for axis, n in zip("xyz" if len(job.shape) == 3 else "xz", job.shape, strict=True)},
            boundary={"all": self.package.absorb(LAYER)},
            time={"sample": job.sample, "duration": (job.samples - 1) * job.sample},
            shots=[
                {"sources": [{"at": (job.spacing * node).tolist(), "wavelet": wavelet, "pressure": 1e9}]}
                for node in job.sources
            ],
            receivers=job.spacing * job.receivers,
            record=[self.quantity],
        )

    def __call__(self, model: Model) -> Any:
        return self.propagate(self.simulation, **model)[self.quantity]


def deepwave(job: Job) -> Solver:
    peer = optional("deepwave")
    pulse = 1e6 * peer.wavelets.ricker(job.frequency, job.samples, job.sample, 1.5 / job.frequency).to(DEVICE)
    pulses = pulse.expand(job.shots, 1, -1).contiguous()
    sources = torch.tensor(job.sources, device=DEVICE).unsqueeze(1)
    receivers = torch.tensor(job.receivers, device=DEVICE).expand(job.shots, -1, -1).contiguous()
    scheme = {
        "grid_spacing": job.spacing,
        "dt": job.sample,
        "accuracy": job.order,
        "pml_width": LAYER,
        "pml_freq": job.frequency,
    }

    def solve(model: Model) -> Any:
        if job.physics == "scalar":
            return peer.scalar(
                model["vp"], **scheme, source_amplitudes=pulses, source_locations=sources, receiver_locations=receivers
            )[-1]
        moduli = peer.vpvsrho_to_lambmubuoyancy(model["vp"], model["vs"], model["rho"])
        return peer.elastic(
            *moduli, **scheme, source_amplitudes_p=pulses, source_locations_p=sources, receiver_locations_x=receivers
        )[-1]

    return solve


def sweep(job: Job) -> Solver:
    """It is given the longest stable step that divides the sampling, and a full tape where that fits."""
    dimensions, options = len(job.shape), optional("sweep.propagator.options")
    staggered, centred = {4: (7 / 6, math.sqrt(4 / 3)), 8: (1.286, 1.275)}[job.order]
    stable = job.spacing / (FASTEST * math.sqrt(dimensions) * (centred if job.physics == "scalar" else staggered))
    substeps = math.ceil(job.sample / stable)
    dt, steps = job.sample / substeps, substeps * (job.samples - 1)
    equations = getattr(
        optional("sweep.equations"),
        {"scalar": "Acoustic", "elastic": "Elastic"}[job.physics] + "3D" * (dimensions == 3),
    )
    tape = (
        options.Full()
        if math.prod(job.shape) * job.shots * steps < 1.5e10 * (4 - dimensions)
        else options.BoundarySaving()
    )
    propagator = optional("sweep.propagator.torch").PropTorch(
        equations(spatial_order=job.order, device=DEVICE),
        shape=job.shape[::-1],
        dh=float(job.spacing),
        dt=dt,
        abcn=LAYER,
        device=DEVICE,
        impl="c",
        memory=tape,
    )
    if propagator.impl != "c":
        raise SystemExit("sweep is not using its compiled kernels")
    pulse = 1e6 * optional("sweep.signal").ricker(dt * np.arange(steps) - 1.5 / job.frequency, f=job.frequency).astype(
        np.float32
    )
    sources, receivers, depth_first = (
        job.sources,
        np.stack([job.receivers] * job.shots),
        list(reversed(range(dimensions))),
    )
    return lambda model: propagator(
        pulse, sources, receivers, models=[values.permute(depth_first).contiguous() for values in model.values()]
    )


def gradient(solve: Solver, model: Model) -> None:
    unknowns = {name: values.clone().requires_grad_() for name, values in model.items()}
    traces = solve(unknowns)
    torch.sum((traces / traces.detach().abs().amax()) ** 2).backward()
    by_vp: Any = unknowns["vp"].grad
    if not 0 < float(by_vp.abs().amax()) < math.inf:
        raise SystemExit("a gradient is zero or not finite")


def timed(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    if DEVICE == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter() - start


def measure(make: Callable[[Job], Solver], job: Job) -> str:
    model, solvers = job.model(), []

    def start(job: Job, model: Model) -> None:
        solvers.append(make(job))
        gradient(solvers[-1], model)

    first = timed(lambda: start(job, model))
    warm = min(timed(lambda: gradient(solvers[0], model)) for _ in range(3))
    forward = min(timed(lambda: solvers[0](model)) for _ in range(3))
    line = f"forward {forward:.3f}, gradient {warm:.3f}, first {first:.2f}"
    if isinstance(solvers[0], Wavesmith):
        stepping, longer = (
            solvers[0].simulation.report.stepping_seconds,
            replace(job, shape=(job.shape[0] + 8, *job.shape[1:])),
        )
        solvers[0].simulation.close()
        model = longer.model()
        line += f", new size {timed(lambda: start(longer, model)):.2f}; the forward call steps for {stepping:.3f}"
    return line


def main() -> None:
    solvers: dict[str, Callable[[Job], Solver]] = {"wavesmith": Wavesmith, "deepwave": deepwave, "sweep": sweep}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("jobs", nargs="*", default=list(JOBS), metavar="JOB", help=", ".join(JOBS))
    parser.add_argument("--solvers", default=",".join(solvers), help="which to time, of those that are installed")
    settings = parser.parse_args()
    if unknown := (set(settings.jobs) - set(JOBS)) | (set(settings.solvers.split(",")) - set(solvers)):
        parser.error(f"no job or solver is called {unknown.pop()}")
    warnings.simplefilter("ignore")
    print("Seconds on", torch.cuda.get_device_name() if DEVICE == "cuda" else f"{len(os.sched_getaffinity(0))} cores")
    gradient(lambda model: model["vp"], JOBS["small"].model())  # PyTorch's own start counts for no one
    for name in settings.jobs:
        for solver in settings.solvers.split(","):
            if optional(solver) and (solver != "sweep" or DEVICE == "cuda"):
                with tempfile.TemporaryDirectory() as os.environ["WAVESMITH_CACHE"]:
                    print(f"{name:11}{solver:10}{measure(solvers[solver], JOBS[name])}", flush=True)
                torch.cuda.empty_cache()


if __name__ == "__main__":
    main()

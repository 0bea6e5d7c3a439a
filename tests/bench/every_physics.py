#!/usr/bin/env python3
"""Times the stepping of each stock physics on a large box, with defaults. It judges nothing.

    PYTHONPATH=build/python python3 tests/bench/every_physics.py [--backend cpu] [NAME ...]

A name is such as elastic-3d-4, with the order last, or elastic-3d-4-float16. Grid sizes include 20-cell layers. The
model and the initial field are rough, so that no cell can be skipped. The rate is that of the second call.
"""

from __future__ import annotations

import argparse
import time

import numpy as np
from rivals import optional
from workloads import LAYER, ROCK

NAMES = [
    *(f"{physics}-3d-4" for physics in ("acoustic", "elastic", "viscoelastic", "tti")),
    *("scalar-3d-8", "elastic-3d-4-float16", "elastic-2d-4", "viscoelastic-2d-4"),
]
# Cells a side, and steps.
BOXES = {("cuda", 2): (5000, 1200), ("cuda", 3): (400, 200), ("cpu", 2): (2048, 200), ("cpu", 3): (192, 60)}


def materials_of(physics: str, dimensions: int) -> dict[str, float]:
    tilted = {"epsilon": 0.15, "delta": 0.1, "tilt": 30} | ({"gamma": 0.1, "azimuth": 20} if dimensions == 3 else {})
    extra = {"viscoelastic": {"qp": 80.0, "qs": 50.0}, "tti": tilted}.get(physics, {})
    kept = {"scalar": ["vp"], "acoustic": ["vp", "rho"]}.get(physics, list(ROCK))
    return {**{name: ROCK[name] for name in kept}, **extra}


def measure(name: str, backend: str) -> str:
    wavesmith = optional("wavesmith")
    physics, shape, order, *storage = name.split("-")
    dimensions = int(shape[0])
    edge, steps = BOXES[backend, dimensions]
    nodes, materials = edge - 2 * LAYER, materials_of(physics, dimensions)
    rough = np.random.default_rng(0).random([nodes] * dimensions, dtype=np.float32)
    centre, quantity = np.full(dimensions, 2.5 * nodes + 1.3), "vz" if "vs" in materials else "p"
    receivers = np.tile(centre, (400, 1))
    receivers[:, 0], receivers[:, -1] = np.linspace(30, 5 * nodes - 40, 400), 52.1
    with wavesmith.Simulation(
        wavesmith.physics(physics, reference=20) if "qp" in materials else physics,
        backend=backend,
        order=int(order),
        storage=storage[0] if storage else "float32",
        grid={"spacing": 5},
        model={material: (1 + 0.05 * rough) * value for material, value in materials.items()},
        initial={quantity: rough - 0.5},
        boundary={"all": wavesmith.absorb(LAYER)},
        time={"dt": 0.0004, "steps": steps},
        sources=[{"at": centre.tolist(), "pressure": 1e9, "wavelet": wavesmith.ricker(20)}],
        receivers=receivers,
        record=[quantity],
    ) as simulation:
        start = time.perf_counter()
        simulation.run()
        first = time.perf_counter() - start
        if not 0 < np.abs(simulation.run()[quantity]).max() < np.inf:
            raise SystemExit("the traces are zero or not finite")
        stepping = simulation.report.stepping_seconds
    return (
        f"{edge**dimensions * steps / stepping / 1e9:8.2f} GPts/s; steps for {stepping:.2f} s; first call {first:.1f} s"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", default=NAMES, metavar="NAME")
    parser.add_argument("--backend", choices=["cpu", "cuda"], default="cuda")
    settings = parser.parse_args()
    for name in settings.names:
        print(f"{name:22}{measure(name, settings.backend)}", flush=True)


if __name__ == "__main__":
    main()

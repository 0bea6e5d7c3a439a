"""What a call with new model values costs on top of stepping:  PYTHONPATH=build/python python3 THIS [BACKEND]"""

import sys
import time

import numpy as np

import wavesmith as ws

CALLS, SHAPE = 200, (200, 100)
ROCK, WATER = {"vp": 3000, "vs": 1700, "rho": 2200}, {"vp": 1500, "vs": 0, "rho": 1000}
# The physics, its materials, rows of water on top, and dt. In the last, the sea floor is proved stable cell by cell.
CASES = (
    ("scalar", ["vp"], 0, 0.0016),
    ("acoustic", ["vp", "rho"], 0, 0.0016),
    ("elastic", ["vp", "vs", "rho"], 0, 0.0016),
    ("elastic", ["vp", "vs", "rho"], 20, 0.001),
    ("elastic", ["vp", "vs", "rho"], 20, 0.0016),
)

random = np.random.default_rng(1)
for physics, materials, water, dt in CASES:
    simulation = ws.Simulation(
        physics,
        grid={"nx": SHAPE[0], "nz": SHAPE[1], "spacing": 10},
        boundary={"all": ws.absorb(10)},
        time={"steps": 500, "dt": dt},
        sources=[{"at": (1003, 104), "wavelet": ws.ricker(15), "pressure": 1}],
        receivers=ws.line((100, 50), (1900, 50), 16),
        record=["p"],
        backend=sys.argv[1] if len(sys.argv) > 1 else "cpu",
        threads=1,
    )
    stepping, rest = [], []
    for _ in range(CALLS):
        model = {name: ROCK[name] * (1 + 0.1 * random.random(SHAPE, np.float32)) for name in materials}
        for name in materials:
            model[name][:, :water] = WATER[name]
        start = time.perf_counter()
        simulation.run(**model)
        seconds = time.perf_counter() - start
        stepping.append(simulation.report.stepping_seconds)
        rest.append(seconds - stepping[-1])
    print(
        f"{physics}{' under water' * bool(water)}, at {dt / simulation.report.stable_dt:.0%} of the stable step:",
        f"{1e3 * np.median(stepping):.1f} ms of stepping, and {1e3 * np.median(rest):.2f} ms on top",
    )

"""What a call with new model values costs on top of stepping:  PYTHONPATH=build/python python3 THIS [BACKEND]"""

import sys
import time

import numpy as np

import wavesmith as ws

CALLS = 100
MODELS = {
    "scalar": {"vp": 3000},
    "acoustic": {"vp": 3000, "rho": 2200},
    "elastic": {"vp": 3000, "vs": 1700, "rho": 2200},
}

random = np.random.default_rng(1)
for physics, materials in MODELS.items():
    simulation = ws.Simulation(
        physics,
        grid={"nx": 200, "nz": 100, "spacing": 10},
        boundary={"all": ws.absorb(10)},
        time={"steps": 500, "dt": 0.001},
        sources=[{"at": (1003, 104), "wavelet": ws.ricker(15), "pressure": 1}],
        receivers=ws.line((100, 50), (1900, 50), 16),
        record=["p"],
        backend=sys.argv[1] if len(sys.argv) > 1 else "cpu",
        threads=1,
    )
    stepping, rest = [], []
    for _ in range(CALLS):
        model = {name: value * (1 + 0.1 * random.random((200, 100), np.float32)) for name, value in materials.items()}
        start = time.perf_counter()
        simulation.run(**model)
        seconds = time.perf_counter() - start
        stepping.append(simulation.report.stepping_seconds)
        rest.append(seconds - stepping[-1])
    print(f"{physics}: {1e3 * np.median(stepping):.1f} ms of stepping, and {1e3 * np.median(rest):.2f} ms on top")

"""A shot over two layers, with NumPy arrays in and out."""

import numpy as np

import wavesmith as ws

vp = np.full((301, 121), 2500, np.float32)
vp[:, 60:] = 3500

simulation = ws.Simulation(
    "elastic",
    grid={"spacing": 10},
    model={"vp": vp, "vs": vp / 1.8, "rho": 2200},
    boundary={"all": ws.absorb(20), "top": "free"},
    time={"duration": 1.5, "sample": 0.002},
    sources=[{"at": (500, 40), "wavelet": ws.ricker(8), "force": (0, 1e9)}],
    receivers=ws.line((600, 0), (2900, 0), 116),
    record=["vx", "vz"],
)
vz = simulation.run()["vz"]
print(f"vz is {vz.shape} and reaches {abs(vz).max():.3g} m/s, on {simulation.report.backend}")

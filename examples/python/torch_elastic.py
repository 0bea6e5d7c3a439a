"""Elastic inversion for vp and vs, on two shots at a time:  python torch_elastic.py [ITERATIONS]"""

import sys

import torch

import wavesmith as ws
from wavesmith.torch import simulate

iterations = int(sys.argv[1]) if len(sys.argv) > 1 else 60
device = "cuda" if torch.cuda.is_available() else "cpu"
torch.manual_seed(0)

simulation = ws.Simulation(
    "elastic",
    grid={"nx": 50, "nz": 50, "spacing": 10},
    model={"rho": 2000},
    boundary={"all": ws.absorb(12)},
    time={"duration": 0.6, "sample": 0.004},
    shots=[{"sources": [{"at": (20, z), "wavelet": ws.ricker(10), "force": (1e9, 1e9)}]} for z in range(45, 500, 80)],
    receivers=ws.line((470, 10), (470, 480), 30),
    record=["vx", "vz"],
)

x = 10.0 * torch.arange(50, device=device)
lens = torch.exp(-((x[:, None] - 250) ** 2 + (x - 250) ** 2) / 80**2)
true = {"vp": 2500 + 200 * lens, "vs": 1400 - 80 * lens}
observed = simulate(simulation, **true)

model = {"vp": torch.full_like(lens, 2500).requires_grad_(), "vs": torch.full_like(lens, 1400).requires_grad_()}
optimiser = torch.optim.Adam([{"params": [model["vp"]], "lr": 6}, {"params": [model["vs"]], "lr": 3}])

for iteration in range(iterations):
    shots = torch.randperm(len(observed["vx"]))[:2]
    traces = simulate(simulation, shots=shots, **model)
    residuals = [(traces[name] - data[shots]) / data[shots].norm() for name, data in observed.items()]
    loss = torch.stack(residuals).square().sum()
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()
    errors = (f"{name} {(values - true[name]).square().mean().sqrt():.1f}" for name, values in model.items())
    print(f"{iteration:3} misfit {loss:.3e}  model errors in m/s:", *errors)

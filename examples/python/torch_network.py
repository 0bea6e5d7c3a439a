"""Inversion for the weights of a network that gives the speed at each point:  python torch_network.py [ITERATIONS]"""

import sys

import torch

import wavesmith as ws
from wavesmith.torch import simulate

iterations = int(sys.argv[1]) if len(sys.argv) > 1 else 100
device = "cuda" if torch.cuda.is_available() else "cpu"
torch.manual_seed(0)

simulation = ws.Simulation(
    "scalar",
    grid={"nx": 50, "nz": 50, "spacing": 10},
    boundary={"all": ws.absorb(12)},
    time={"duration": 0.5, "sample": 0.004},
    shots=[{"sources": [{"at": (20, z), "wavelet": ws.ricker(12), "pressure": 1}]} for z in range(60, 500, 125)],
    receivers=ws.line((470, 10), (470, 480), 30),
    record=["p"],
)

axis = torch.linspace(-1, 1, 50, device=device)
points = torch.stack(torch.meshgrid(axis, axis, indexing="ij"), dim=-1)
true = 2000 + 150 * torch.tanh(3 * (points[..., 1] - 0.3 * points[..., 0]))
observed = simulate(simulation, vp=true)["p"]

layers = torch.nn.Linear(2, 32), torch.nn.Tanh(), torch.nn.Linear(32, 32), torch.nn.Tanh(), torch.nn.Linear(32, 1)
network = torch.nn.Sequential(*layers).to(device)
optimiser = torch.optim.Adam(network.parameters(), lr=0.004)

for iteration in range(iterations):
    vp = 2000 + 300 * network(points).squeeze(-1).tanh()
    loss = ((simulate(simulation, vp=vp)["p"] - observed) / observed.norm()).square().sum()
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()
    print(f"{iteration:3} misfit {loss:.3e}  model error {(vp - true).square().mean().sqrt():.1f} m/s")

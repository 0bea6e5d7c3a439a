"""Least-squares reverse-time migration:  python torch_migration.py [ITERATIONS]

Born data are the traces' derivative along a change of the model, which is what forward-mode differentiation gives.
"""

import sys

import torch

import wavesmith as ws
from wavesmith.torch import simulate

iterations = int(sys.argv[1]) if len(sys.argv) > 1 else 20
device = "cuda" if torch.cuda.is_available() else "cpu"

simulation = ws.Simulation(
    "scalar",
    grid={"nx": 60, "nz": 36, "spacing": 10},
    boundary={"all": ws.absorb(12)},
    time={"duration": 0.55, "sample": 0.004},
    shots=[{"sources": [{"at": (x, 10), "wavelet": ws.ricker(15), "pressure": 1}]} for x in range(70, 600, 150)],
    receivers=ws.line((10, 10), (580, 10), 58),
    record=["p"],
)
background = torch.full((60, 36), 2000.0, device=device)


def born(change: torch.Tensor) -> torch.Tensor:
    return torch.func.jvp(lambda vp: simulate(simulation, vp=vp)["p"], (background,), (change,))[1]


reflectors = torch.zeros_like(background)
reflectors[:, 15], reflectors[20:40, 26] = 100, -100
observed = born(reflectors)

# Conjugate gradients on the normal equations. The transpose of Born modelling is the simulation's own backward pass.
_, transpose = torch.func.vjp(lambda vp: simulate(simulation, vp=vp)["p"], background)
image, residual = torch.zeros_like(background), observed / observed.norm()
direction = gradient = transpose(residual)[0].double()

for iteration in range(iterations):
    data = born(direction.float()).double()
    length = gradient.square().sum() / data.square().sum()
    image += length * direction * observed.norm()
    residual -= length * data
    before, gradient = gradient, transpose(residual)[0].double()
    direction = gradient + gradient.square().sum() / before.square().sum() * direction
    print(f"{iteration:3} misfit {residual.square().sum():.3e}  brightest row {image.sum(0).argmax()}")

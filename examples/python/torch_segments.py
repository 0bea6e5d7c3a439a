"""An inversion whose gradients keep only one segment's wavefield at a time:  python torch_segments.py [ITERATIONS]

The setting `memory` bounds a gradient's storage by itself. Segments are for when you want the states: to put your own
layers between them, to stop at a time that grows with the iterations, or to share a budget with a network.
"""

import sys
from itertools import pairwise

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

import wavesmith as ws
import wavesmith.torch

SEGMENTS = 4
iterations = int(sys.argv[1]) if len(sys.argv) > 1 else 40
device = "cuda" if torch.cuda.is_available() else "cpu"

simulation = ws.Simulation(
    "scalar",
    grid={"nx": 60, "nz": 60, "spacing": 10},
    boundary={"all": ws.absorb(12, speed=2600)},
    time={"duration": 0.56, "dt": 0.002},
    shots=ws.shots_at(ws.line((20, 50), (20, 550), 4), {"wavelet": ws.ricker(15), "pressure": 1}),
    receivers=ws.line((570, 10), (570, 580), 40),
    record=["p"],
)

x = 10.0 * torch.arange(60, device=device)
true = 2000 + 250 * torch.exp(-((x[:, None] - 300) ** 2 + (x - 300) ** 2) / 80**2)
observed = wavesmith.torch.simulate(simulation, vp=true)["p"]
cuts = [observed.shape[-1] * k // SEGMENTS for k in range(SEGMENTS + 1)]


def advance(segment: tuple[int, int], vp: Tensor, state: Tensor | None) -> tuple[Tensor, Tensor]:
    results = wavesmith.torch.simulate(simulation, vp=vp, segment=segment, state=state)
    return results["p"], results["state"]


def in_segments(vp: Tensor) -> Tensor:
    parts, state = [], None
    for segment in pairwise(cuts):
        traces, state = checkpoint(advance, segment, vp, state, use_reentrant=False)
        parts.append(traces)
    return torch.cat(parts, dim=-1)


assert torch.equal(in_segments(true), observed)

vp = torch.full_like(true, 2000).requires_grad_()
optimiser = torch.optim.Adam([vp], lr=8)
for iteration in range(iterations):
    optimiser.zero_grad()
    loss = ((in_segments(vp) - observed) / observed.norm()).square().sum()
    loss.backward()
    optimiser.step()
    with torch.no_grad():
        print(f"{iteration:3} misfit {loss:.3e}  model error {(vp - true).square().mean().sqrt():.1f} m/s")

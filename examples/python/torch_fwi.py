"""Cross-well full-waveform inversion with torch.optim:  python torch_fwi.py [ITERATIONS]"""

import sys

import torch

import wavesmith as ws
import wavesmith.torch

SLOWEST, FASTEST = 1500, 2600
iterations = int(sys.argv[1]) if len(sys.argv) > 1 else 40
device = "cuda" if torch.cuda.is_available() else "cpu"

# dt and the layers are set for the fastest model that the inversion may reach.
simulation = ws.Simulation(
    "scalar",
    grid={"nx": 60, "nz": 60, "spacing": 10},
    boundary={"all": ws.absorb(12, speed=FASTEST)},
    time={"duration": 0.56, "dt": 0.002, "sample": 0.004},
    shots=[{"sources": [{"at": (20, z), "wavelet": ws.ricker(15), "pressure": 1}]} for z in range(45, 600, 100)],
    receivers=ws.line((570, 10), (570, 580), 40),
    record=["p"],
)

x = 10.0 * torch.arange(60, device=device)
true = 2000 + 250 * torch.exp(-((x[:, None] - 300) ** 2 + (x - 300) ** 2) / 80**2)
observed = wavesmith.torch.simulate(simulation, vp=true)["p"]

vp = torch.nn.Parameter(torch.full_like(true, 2000))
propagator = wavesmith.torch.Propagator(simulation, vp=vp)
optimiser = torch.optim.Adam(propagator.parameters(), lr=8)

for iteration in range(iterations):
    optimiser.zero_grad()
    loss = ((propagator()["p"] - observed) / observed.norm()).square().sum()
    loss.backward()
    optimiser.step()
    with torch.no_grad():
        vp.clamp_(SLOWEST, FASTEST)
        print(f"{iteration:3} misfit {loss:.3e}  model error {(vp - true).square().mean().sqrt():.1f} m/s")

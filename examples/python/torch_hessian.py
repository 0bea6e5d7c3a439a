"""Newton's method for the speeds of three beds, with error bars:  python torch_hessian.py [ITERATIONS]"""

import sys

import torch

import wavesmith as ws
from wavesmith.torch import simulate

iterations = int(sys.argv[1]) if len(sys.argv) > 1 else 5
device = "cuda" if torch.cuda.is_available() else "cpu"
torch.manual_seed(0)

simulation = ws.Simulation(
    "scalar",
    precision="float64",
    grid={"nx": 40, "nz": 45, "spacing": 10},
    boundary={"all": ws.absorb(12)},
    time={"duration": 0.45, "sample": 0.004},
    sources=[{"at": (20, 220), "wavelet": ws.ricker(12), "pressure": 1}],
    receivers=ws.line((370, 10), (370, 430), 15),
    record=["p"],
)
bed = (torch.arange(45, device=device) // 15).expand(40, -1)


def traces(speeds: torch.Tensor) -> torch.Tensor:
    return simulate(simulation, vp=speeds[bed])["p"]


clean = traces(torch.tensor([1960, 2030, 2070], dtype=torch.float64, device=device))
noise = 0.02 * clean.std()
observed = clean + noise * torch.randn_like(clean)


def misfit(speeds: torch.Tensor) -> torch.Tensor:
    return ((traces(speeds) - observed) / noise).square().sum() / 2


speeds = torch.full((3,), 2000, dtype=torch.float64, device=device)
for iteration in range(iterations):
    gradient, value = torch.func.grad_and_value(misfit)(speeds)
    covariance = torch.linalg.inv(torch.func.hessian(misfit)(speeds))
    speeds = speeds - covariance @ gradient
    found = (f"{speed:.1f} ± {error:.1f}" for speed, error in zip(speeds, covariance.diag().sqrt(), strict=True))
    print(f"{iteration:3} misfit {value:.3e}  speeds in m/s:", ", ".join(found))

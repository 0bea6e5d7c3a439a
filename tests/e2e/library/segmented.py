"""Simulations of every kind of state, and ways to run them in segments."""

import sys
from itertools import pairwise
from typing import Any

import numpy as np
from driver import BACKEND, PACKAGE, ROOT

sys.path.insert(0, str(PACKAGE))
import wavesmith as ws

SHAPE = (20, 26)
SPEED = 2000 + 200 * np.random.default_rng(0).random(SHAPE)
ROCK = {"vp": SPEED, "vs": 1100, "rho": 2000}
LAYERS = {"all": ws.absorb(4), "top": "free"}

# Each wavelet lasts for most of the run. The default step has its error removed, which widens every sample.
CASES: dict[str, dict[str, Any]] = {
    "second order in time": {"equations": "scalar", "model": {"vp": SPEED}, "time": {"steps": 99, "dt": 0.002}},
    "half steps and long samples": {"record": ["vz", "p"], "time": {"duration": 0.3, "sample": 0.004}},
    "short samples": {"record": ["vx"], "time": {"duration": 0.1, "dt": 0.002, "sample": 0.0007}},
    "runge-kutta": {"time": {"duration": 0.2, "dt": 0.002, "method": "rk4"}, "precision": "float64"},
    "memory variables": {
        "equations": ws.physics("viscoelastic", reference=10),
        "model": ROCK | {"qp": 40, "qs": 30},
        "record": ["uz"],
        "final": ["vx"],
    },
    "supergrid": {
        "equations": "tti",
        "model": ROCK | {"epsilon": 0.1, "delta": 0.25, "tilt": 30},
        "boundary": {"all": ws.absorb(4), "left": "periodic", "right": "periodic"},
    },
    "plain stencils": {
        "equations": ws.Lua("""equations(function()
            local p, q, vp = field("p"), field("q"), material("vp")
            source("pressure", function(strength) return { [q] = strength } end)
            Next[q] = q + dt * vp^2 * (Dxx(p) + Dzz(p))
            Next[p] = p + dt * (q + Dxx(p) * exp(-1e-6 * q^2))
        end)"""),
        "model": {"vp": SPEED},
        "boundary": {"all": ws.sponge(4)},
        "time": {"steps": 99, "dt": 0.001},
    },
    "early wavelet": {"wavelet": ws.filtered(ws.ricker(10), ws.low_pass(15))},
    "topography": {"topography": ws.Lua("function(x) return x / 9 end")},
    "initial values": {"initial": {"p": np.sin(SPEED)}, "final": ["p"]},
    "no traces": {"record": None, "receivers": None, "final": ["p"]},
}


def simulation(case: str, **changes: Any) -> Any:
    own = CASES[case] | changes
    source = {"wavelet": own.pop("wavelet", ws.ricker(10)), "pressure": 1e6}
    keys: dict[str, Any] = {
        "equations": "acoustic",
        "grid": {"nx": SHAPE[0], "nz": SHAPE[1], "spacing": 10},
        "model": {"vp": SPEED, "rho": 2000},
        "boundary": LAYERS,
        "time": {"duration": 0.25},
        "shots": [{"sources": [{"at": at, **source}]} for at in ((33, 72), (170, 215))],
        "receivers": [(31, 48), (150, 151), (100, 240)],
        "record": ["p"],
        "backend": "cuda" if BACKEND == "cuda" else "tcc",
        "threads": 1,
    }
    return ws.Simulation(**{key: value for key, value in (keys | own).items() if value is not None})


def random_simulation(seed: int, **options: object) -> Any:
    folder = ROOT / "tests/support/random"
    text = f"""package.path = [[{folder}/?.lua]]
    return dofile([[{folder}/simulation.lua]]):with {{ snapshots = false }}"""
    return ws.Simulation.from_text(text, {"seed": seed, **options}, backend="tcc", threads=1)


def segments(samples: int) -> list[tuple[int, int]]:
    """Of one sample and of many, with odd and even steps before them. The last reaches past the end."""
    return list(pairwise(sorted({0, 1, samples // 3, samples // 2, samples // 2 + 1, samples - 1, samples + 5})))


def in_segments(run: Any, samples: int, join: Any, **arrays: Any) -> dict[str, Any]:
    parts, state = [], None
    for segment in segments(samples):
        parts.append(dict(run(segment=segment, state=state, **arrays)))
        state = parts[-1].pop("state")
    traces = parts[0].keys() - {"sources", "receivers"}
    return parts[-1] | {name: join([part[name] for part in parts], -1) for name in traces}

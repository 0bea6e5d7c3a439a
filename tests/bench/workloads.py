"""The workloads behind the speed figures. Grid sizes include the absorbing layers."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

LAYER = 20
ROCK = {"vp": 3000, "vs": 1732, "rho": 2200}


@dataclass(frozen=True)
class Workload:
    """Isotropic elastic waves, or with only vp scalar ones, in float32, with layers on every side and 400 receivers."""

    model: dict[str, NDArray[np.float32]]
    spacing: float
    order: int
    dt: float
    steps: int
    frequency: float
    sources: list[list[float]]  # one for each shot
    receivers: list[list[float]]
    record: list[str]
    sample: float | None = None
    initial: NDArray[np.float32] | None = None  # of every velocity, or of the pressure

    @property
    def shape(self) -> tuple[int, ...]:
        return self.model["vp"].shape

    @property
    def is_scalar(self) -> bool:
        return "vs" not in self.model

    @property
    def updates(self) -> float:
        return float(np.prod([n + 2.0 * LAYER for n in self.shape])) * self.steps * len(self.sources)

    def write_script(self, folder: Path) -> Path:
        def points(values: list[list[float]]) -> str:
            return str(values).replace("[", "{").replace("]", "}")

        def saved(name: str, values: NDArray[np.float32]) -> str:
            np.save(folder / f"{name}.npy", values)
            return f'here("{name}.npy")'

        axes = "xz" if len(self.shape) == 2 else "xyz"
        start = None if self.initial is None else saved("initial", self.initial)
        physics, started = ("scalar", ["p"]) if self.is_scalar else ("elastic", ["v" + a for a in axes])
        script = folder / "workload.lua"
        script.write_text(f"""local shots = {{}}
for k, at in ipairs({points(self.sources)}) do
  shots[k] = {{ sources = {{ {{ at = at, wavelet = ricker({self.frequency}), pressure = 1e9 }} }} }}
end
return simulation {{
  equations = physics.{physics}, order = {self.order}, boundary = {{ all = absorb({LAYER}) }}, shots = shots,
  grid = {{ {", ".join(f"n{a} = {n}" for a, n in zip(axes, self.shape, strict=True))}, spacing = {self.spacing} }},
  model = {{ {", ".join(f"{name} = {saved(name, values)}" for name, values in self.model.items())} }},
  initial = {{ {", ".join(f"{name} = {start}" for name in started) if start else ""} }},
  time = {{ steps = {self.steps}, dt = {self.dt}, sample = {self.sample or self.dt} }},
  receivers = {points(self.receivers)},
  record = {{ {", ".join(f'"{name}"' for name in self.record)} }},
}}
""")
        return script


def box(dimensions: int, edge: int, order: int, steps: int, scalar: bool = False) -> Workload:
    """A rough model and rough initial fields, so that no cell is zero."""
    n = edge - 2 * LAYER
    noise = np.random.default_rng(0).random((n,) * dimensions, dtype=np.float32)
    middle = [2.5 * n + 1.3] * dimensions
    model = {
        name: value * (1 + np.float32(0.05) * np.roll(noise, k, 0)) for k, (name, value) in enumerate(ROCK.items())
    }
    receivers = [[float(x), *middle[1:-1], 52.1] for x in np.linspace(30, 5 * n - 40, 400)]
    model, record = ({"vp": model["vp"]}, "p") if scalar else (model, "vz")
    return Workload(model, 5, order, 0.0005, steps, 20, [middle], receivers, [record], initial=noise - np.float32(0.5))


def survey(marmousi: Path, shots: int, kind: str = "marine") -> Workload:
    model = {name: np.fromfile(marmousi / f"marmousi_II_{kind}.{name}", "<f4").reshape(500, 174) for name in ROCK}
    sources = [[800.0 + 80 * k, 40.0] for k in range(shots)]
    receivers = [[800.0 + 20 * k, 460.0] for k in range(400)]
    return Workload(model, 20, 4, 0.0015, 4000, 5, sources, receivers, ["vx", "vz"], sample=0.006)

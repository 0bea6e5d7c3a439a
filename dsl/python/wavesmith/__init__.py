"""Simulate waves by finite differences, with NumPy arrays in and out. `wavesmith.torch` adds autograd."""

from ._errors import Error, InputError, InputWarning, RunError
from ._library import library as _loaded
from ._lua import Lua, absorb, fixed, gaussian, gaussian_derivative, line, physics, ricker, sampled, sponge
from ._simulation import Moment, Report, Simulation

__version__: str = _loaded.wavesmith_version().decode()

__all__ = [
    "Error",
    "InputError",
    "InputWarning",
    "Lua",
    "Moment",
    "Report",
    "RunError",
    "Simulation",
    "absorb",
    "fixed",
    "gaussian",
    "gaussian_derivative",
    "line",
    "physics",
    "ricker",
    "sampled",
    "sponge",
]

"""Simulate waves by finite differences, with NumPy arrays in and out. `wavesmith.torch` adds autograd."""

from . import _library
from ._errors import Error, InputError, InputWarning, RunError
from ._lua import Lua, absorb, fixed, gaussian, gaussian_derivative, line, physics, ricker, sampled, sponge
from ._simulation import Moment, Report, Simulation

__version__: str = _library.text(_library.library.wavesmith_version())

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

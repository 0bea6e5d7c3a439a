"""Simulate waves by finite differences, with NumPy arrays in and out. `wavesmith.torch` adds autograd."""

from . import _library
from ._errors import Error, InputError, InputWarning, RunError
from ._lua import (
    Lua,
    absorb,
    band_pass,
    directed,
    fibre,
    filtered,
    fixed,
    gain,
    gaussian,
    gaussian_derivative,
    high_pass,
    line,
    low_pass,
    mute,
    normalise,
    physics,
    point_to_line,
    ricker,
    sampled,
    sponge,
)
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
    "band_pass",
    "directed",
    "fibre",
    "filtered",
    "fixed",
    "gain",
    "gaussian",
    "gaussian_derivative",
    "high_pass",
    "line",
    "low_pass",
    "mute",
    "normalise",
    "physics",
    "point_to_line",
    "ricker",
    "sampled",
    "sponge",
]

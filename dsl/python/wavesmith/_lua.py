"""Writes Python values as a script, so that the language's own checks and messages serve both."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._errors import InputError


@dataclass(frozen=True)
class Lua:
    """An expression of the script language, such as Lua("function(x, z) return 1500 + z end")."""

    source: str


def _quoted(text: bytes) -> str:
    return '"' + "".join(chr(c) if 32 <= c < 127 and c not in b'"\\' else f"\\{c:03d}" for c in text) + '"'


def write(value: Any) -> str:
    if isinstance(value, (np.ndarray, np.generic)):
        value = value.tolist()
    if value is None:
        return "nil"
    if isinstance(value, Lua):
        return f"({value.source})"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and not math.isfinite(value):
        return "(0/0)" if math.isnan(value) else f"({math.copysign(1, value)}/0)"
    if isinstance(value, (int, float)):
        return repr(value)
    if isinstance(value, (str, bytes, os.PathLike)):
        return _quoted(os.fsencode(value))
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"[{write(key)}] = {write(item)}" for key, item in value.items()) + "}"
    if isinstance(value, Sequence):
        return "{" + ", ".join(map(write, value)) + "}"
    raise InputError(f"a {type(value).__name__} cannot be part of a simulation; give numbers, text, lists or arrays")


def _call(function: str, *arguments: Any) -> Lua:
    return Lua(f"{function}({', '.join(map(write, arguments))})")


def physics(name: str, **parameters: Any) -> Lua:
    """Stock equations, with their parameters if they take any: physics("viscoelastic", reference=10)."""
    stock = f"physics[{write(name)}]"
    return _call(stock, parameters) if parameters else Lua(stock)


def absorb(
    cells: int, *, speed: float | None = None, frequency: float | None = None, damping: float | None = None
) -> Lua:
    """An absorbing layer, chosen and tuned for the first model and the wavelets. With `damping` it is a C-PML."""
    return _call("absorb", cells, {"speed": speed, "frequency": frequency, "damping": damping})


def sponge(cells: int) -> Lua:
    """A damping layer, which reflects more than absorb."""
    return _call("sponge", cells)


def fixed(**values: float) -> Lua:
    """A side that holds these fields at these values."""
    return _call("fixed", values)


def ricker(frequency: float, delay: float | None = None) -> Lua:
    """The delay is 1.5 / frequency unless given."""
    return _call("ricker", frequency, delay)


def gaussian(frequency: float, delay: float | None = None) -> Lua:
    return _call("gaussian", frequency, delay)


def gaussian_derivative(frequency: float, delay: float | None = None) -> Lua:
    return _call("gaussian_derivative", frequency, delay)


def sampled(values: ArrayLike, interval: float, start: float = 0) -> Lua:
    """A wavelet from a trace, which is interpolated within its band."""
    return _call("sampled", np.asarray(values), interval, start)


def line(first: ArrayLike, last: ArrayLike, count: int) -> Lua:
    """Evenly spaced points, both ends included."""
    return _call("line", np.asarray(first), np.asarray(last), count)


def filtered(wavelet: Lua, operator: Lua) -> Lua:
    """A wavelet through band_pass, low_pass or high_pass."""
    return _call("filtered", wavelet, operator)


def directed(points: ArrayLike | Lua, direction: ArrayLike) -> Lua:
    """Receivers that record along one direction, or each along its own."""
    return _call("directed", points, np.asarray(direction))


def fibre(points: ArrayLike | Lua, *, gauge: float, spacing: float) -> Lua:
    """The channels of an optical fibre that runs straight between the points."""
    return _call("fibre", points, {"gauge": gauge, "spacing": spacing})


def band_pass(low: float, high: float) -> Lua:
    """A trace operator for the key `process`, like those below. Corners are in Hz."""
    return _call("band_pass", low, high)


def low_pass(corner: float) -> Lua:
    return _call("low_pass", corner)


def high_pass(corner: float) -> Lua:
    return _call("high_pass", corner)


def mute(**parts: Any) -> Lua:
    """Takes nearer, farther, before, after and taper."""
    return _call("mute", parts)


def gain(*, time: float | None = None, offset: float | None = None) -> Lua:
    """Multiplies by these powers of the time and of the offset."""
    return _call("gain", {"time": time, "offset": offset})


def normalise() -> Lua:
    return _call("normalise")


def point_to_line(*, speed: float | None = None, reflections: bool | None = None, delay: float | None = None) -> Lua:
    """Makes the observed traces of a point source fit a 2D grid."""
    return _call("point_to_line", {"speed": speed, "reflections": reflections, "delay": delay})

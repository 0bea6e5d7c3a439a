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

"""Writes Python values as a script, so that the language's own checks and messages serve both."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

import numpy as np
from numpy.typing import ArrayLike

from ._arrays import OnGpu, plain
from ._equations import Equations, Expression
from ._errors import InputError
from ._objectives import Objective

_MOST_WRITTEN = 64  # numbers of an array; a larger one is given


@dataclass(frozen=True)
class Lua:
    """An expression of the script language, such as Lua("function(x, z) return 1500 + z end")."""

    source: str


def _quoted(text: bytes) -> str:
    return '"' + "".join(chr(c) if 32 <= c < 127 and c not in b'"\\' else f"\\{c:03d}" for c in text) + '"'


@dataclass(frozen=True)
class Call:
    """What a function of the script language gives."""

    function: str
    arguments: tuple[Any, ...]


@dataclass(frozen=True)
class Wavelet:
    """A function of time."""

    function: Callable[..., Any]


def _is_given(value: Any, as_lists: bool) -> bool:
    if isinstance(value, np.ndarray):
        return not as_lists and value.size > _MOST_WRITTEN and value.dtype.kind in "fiub"
    return isinstance(value, (Equations, Objective, OnGpu, Wavelet)) or (
        callable(value) and not isinstance(value, (Expression, type))
    )


def _is_same(a: object, b: object) -> bool:
    return a.function is b.function if isinstance(a, Wavelet) and isinstance(b, Wavelet) else a is b


def write(value: Any, given: dict[str, object], as_lists: bool = False) -> str:
    """Adds to `given` what text cannot hold. The language's functions take their arrays `as_lists`."""
    if hasattr(value, "__array__") and not isinstance(value, np.generic):
        value = plain("an array", value)
    if _is_given(value, as_lists):
        key = next((key for key, known in given.items() if _is_same(known, value)), None) or uuid4().hex
        given[key] = value.copy() if isinstance(value, np.ndarray) else value
        return f'require("wavesmith.given")("{key}")'
    if isinstance(value, (np.ndarray, np.generic)):
        value = value.tolist()
    if value is None:
        return "nil"
    if isinstance(value, Lua):
        return f"({value.source})"
    if isinstance(value, Call):
        arguments = (write(argument, given, value.function != "sampled") for argument in value.arguments)
        return f"({value.function}({', '.join(arguments)}))"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and not math.isfinite(value):
        return "(0/0)" if math.isnan(value) else f"({math.copysign(1, value)}/0)"
    if isinstance(value, (int, float)):
        return repr(value)
    if isinstance(value, (str, bytes, os.PathLike)):
        return _quoted(os.fsencode(value))
    if isinstance(value, Mapping):
        if callable(value.get("wavelet")):
            value = {**value, "wavelet": Wavelet(value["wavelet"])}
        return "{" + ", ".join(f"[{write(k, given)}] = {write(v, given, as_lists)}" for k, v in value.items()) + "}"
    if isinstance(value, Sequence):
        if value and value[-1] is None:  # Lua would see a shorter list
            raise InputError(f"a list of {len(value)} items ends with None")
        return "{" + ", ".join(write(item, given, as_lists) for item in value) + "}"
    raise InputError(f"a {type(value).__name__} cannot be part of a simulation; give numbers, text, lists or arrays")


def _call(function: str, *arguments: Any) -> Call:
    return Call(function, arguments)


def physics(name: str, **parameters: Any) -> Lua | Call:
    """Stock equations, with their parameters if they take any: physics("viscoelastic", reference=10)."""
    stock = f"physics[{write(name, {})}]"
    return _call(stock, parameters) if parameters else Lua(stock)


def absorb(
    cells: int, *, speed: float | None = None, frequency: float | None = None, damping: float | None = None
) -> Call:
    """An absorbing layer, chosen and tuned for the first model and the wavelets. With `damping` it is a C-PML."""
    return _call("absorb", cells, {"speed": speed, "frequency": frequency, "damping": damping})


def sponge(cells: int) -> Call:
    """A damping layer, which reflects more than absorb."""
    return _call("sponge", cells)


def fixed(**values: float) -> Call:
    """A side that holds these fields at these values."""
    return _call("fixed", values)


def ricker(frequency: float, delay: float | None = None) -> Call:
    """The delay is 1.5 / frequency unless given."""
    return _call("ricker", frequency, delay)


def gaussian(frequency: float, delay: float | None = None) -> Call:
    return _call("gaussian", frequency, delay)


def gaussian_derivative(frequency: float, delay: float | None = None) -> Call:
    return _call("gaussian_derivative", frequency, delay)


def sampled(values: ArrayLike, interval: float, start: float = 0) -> Call:
    """A wavelet from a trace, which is interpolated within its band."""
    return _call("sampled", plain("a wavelet", values).copy(), interval, start)


def line(first: ArrayLike, last: ArrayLike, count: int) -> Call:
    """Evenly spaced points, both ends included."""
    return _call("line", np.array(first), np.array(last), count)


def filtered(wavelet: Call, operator: Call) -> Call:
    """A wavelet through band_pass, low_pass or high_pass."""
    return _call("filtered", wavelet, operator)


def directed(points: ArrayLike | Lua | Call, direction: ArrayLike) -> Call:
    """Receivers that record along one direction, or each along its own."""
    return _call("directed", points, np.array(direction))


def fibre(points: ArrayLike | Lua | Call, *, gauge: float, spacing: float) -> Call:
    """The channels of an optical fibre that runs straight between the points."""
    return _call("fibre", points, {"gauge": gauge, "spacing": spacing})


def band_pass(low: float, high: float) -> Call:
    """A trace operator for the key `process`, like those below. Corners are in Hz."""
    return _call("band_pass", low, high)


def low_pass(corner: float) -> Call:
    return _call("low_pass", corner)


def high_pass(corner: float) -> Call:
    return _call("high_pass", corner)


def mute(**parts: Any) -> Call:
    """Takes nearer, farther, before, after and taper."""
    return _call("mute", parts)


def gain(*, time: float | None = None, offset: float | None = None) -> Call:
    """Multiplies by these powers of the time and of the offset."""
    return _call("gain", {"time": time, "offset": offset})


def normalise() -> Call:
    return _call("normalise")


def point_to_line(*, speed: float | None = None, reflections: bool | None = None, delay: float | None = None) -> Call:
    """Makes the observed traces of a point source fit a 2D grid."""
    return _call("point_to_line", {"speed": speed, "reflections": reflections, "delay": delay})


def shots_at(points: ArrayLike | Lua | Call, source: Mapping[str, object]) -> Call:
    """One shot for each point. `source` has all of a source's keys but `at`."""
    return _call("shots_at", points, dict(source))


def read_survey(path: str | os.PathLike[str], source: Mapping[str, object], **options: object) -> Call:
    """The shots in the headers of a SEG-Y, SU or SEG-2 file, each with its receivers."""
    return _call("read_survey", path, dict(source), options)


def read_points(path: str | os.PathLike[str], **options: object) -> Call:
    """The points of a table, or the receivers of a file of traces."""
    return _call("read_points", path, options)


def read_array(path: str | os.PathLike[str], **options: object) -> Call:
    return _call("read_array", path, options)

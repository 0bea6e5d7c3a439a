"""Hands the library what a script's text cannot hold: large arrays, Python's functions and equations."""

from __future__ import annotations

import inspect
import weakref
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arrays import dense, describe
from ._equations import Equations
from ._errors import InputError
from ._handle import Handle, encode
from ._library import ffi, library, new, view
from ._lua import Wavelet
from ._objectives import Objective

_DOUBLE = np.dtype(float)


def _at_point(function: Callable[..., Any], point: NDArray[Any]) -> float:
    value = function(*point)
    if np.size(value) != 1 or np.asarray(value).dtype.kind not in "fiub":
        name = getattr(function, "__name__", "a function")
        raise InputError(f"{name} gives {value!r} at {tuple(point.tolist())}, which is not a number")
    return float(np.asarray(value).item())


def _evaluate(function: Callable[..., Any], points: NDArray[Any]) -> Any:
    """With arrays of coordinates if the function acts on each point by itself, and else a point at a time."""
    try:
        values = np.asarray(function(*points.T.copy()))
    except Exception:
        values = np.empty(0)
    if values.shape == (len(points),) and values.dtype.kind in "fiub":
        # One that sums over its arguments, as a norm does, may still give the right shape.
        probes = np.linspace(0, len(points) - 1, 5, dtype=int).tolist() + [int(np.argmax(np.abs(values * 1.0)))]
        try:
            alone = [_at_point(function, points[k]) for k in probes]
        except Exception:  # it takes only arrays
            return values
        if np.allclose(values[probes], alone, rtol=1e-6, atol=0, equal_nan=True):
            return values
    return [_at_point(function, point) for point in points]


def _parameters(function: Callable[..., Any]) -> bytes:
    with suppress(ValueError, TypeError):
        needed = [name for name, each in inspect.signature(function).parameters.items() if each.default is each.empty]
        return encode("".join(name if len(name) == 1 and name.isascii() else "-" for name in needed))
    return b""


def _give(handle: Handle, key: bytes, value: Any) -> None:
    table, owner = handle.ask("given"), weakref.proxy(handle)
    if is_wavelet := isinstance(value, Wavelet):
        value = value.function

    def write(_: object, problem: Any, dimensions: int) -> None:
        value.write(owner, problem, dimensions)

    def fill(_: object, points: Any, rank: int, count: int, values: Any) -> None:
        if count:
            view(values, _DOUBLE, (count,))[:] = _evaluate(value, view(points, _DOUBLE, (count, rank)))

    if isinstance(value, Equations):
        library.wavesmith_put_equations(table, key, handle.callback("wavesmith_writer", write), ffi.NULL)
    elif isinstance(value, Objective):
        library.wavesmith_put_objective(table, key, handle.callback("wavesmith_objective", value.evaluate), ffi.NULL)
    elif callable(value):
        formula = handle.callback("wavesmith_formula", fill, is_probed=is_wavelet)
        library.wavesmith_put_formula(table, key, formula, ffi.NULL, _parameters(value))
    else:
        values = dense("an array", value)
        library.wavesmith_put_array(table, key, new("array", **describe(values)))


def give(handle: Handle, values: Mapping[str, object]) -> None:
    for key, value in values.items():
        _give(handle, encode(key), value)

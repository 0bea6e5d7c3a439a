"""The discrete operators of the language, in numpy and sharing nothing with the compiler.

A field is continued past the walls once, onto a wider grid, and all operators then act there. That is what
"0 outside the grid", images and periodic copies mean, however deeply derivatives are nested.
"""

from __future__ import annotations

from dataclasses import dataclass
from fractions import Fraction
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
PAD = 32


def weights(points: list[Fraction], derivative: int) -> list[float]:
    """Of the value or a derivative at 0, from Lagrange's polynomials in exact arithmetic."""
    result = []
    for own in points:
        polynomial = [Fraction(1)]
        for other in points:
            if other != own:
                raised, scaled = [Fraction(0), *polynomial], [*(-other * c for c in polynomial), Fraction(0)]
                polynomial = [(a + b) / (own - other) for a, b in zip(raised, scaled, strict=True)]
        result.append(float(polynomial[derivative] * prod(range(1, derivative + 1))))
    return result


@dataclass(frozen=True)
class Grid:
    """`walls` has a kind for each axis: zero, periodic, mirror, or odd (the negative of a mirror's image)."""

    shape: tuple[int, ...]
    spacing: tuple[float, ...]
    order: int
    walls: tuple[str, ...]

    def material(self, values: Array) -> Array:
        for axis, wall in enumerate(self.walls):
            cells = np.arange(-PAD, self.shape[axis] + PAD)
            if wall in ("mirror", "odd"):
                cells = self._reflected(cells, axis, False)[0]
            values = np.take(values, cells, axis, mode="wrap" if wall == "periodic" else "clip")
        return values

    def _reflected(self, cells: NDArray[Any], axis: int, half: bool) -> tuple[NDArray[Any], NDArray[Any]]:
        period = 2 * (self.shape[axis] - 1)
        place = (cells + 0.5 * half) % period
        flipped = place > period / 2
        return (np.where(flipped, period - place, place) - 0.5 * half).astype(int), flipped

    def field(self, values: Array, half: tuple[int, ...] = (), odd: tuple[int, ...] | None = None) -> Array:
        """It is staggered along the axes in `half`, and in a mirror changes sign along them, or along `odd`."""
        for axis, wall in enumerate(self.walls):
            count = self.shape[axis]
            cells = np.arange(-PAD, count + PAD)
            sign = np.ones(len(cells))
            if wall == "zero":
                sign = sign * (cells >= 0) * (cells < count - (axis in half))
            elif wall != "periodic":
                cells, flipped = self._reflected(cells, axis, axis in half)
                if (axis in (half if odd is None else odd)) == (wall == "mirror"):
                    sign = np.where(flipped, -1.0, 1.0) * ((axis in half) | (cells % (count - 1) != 0))
            values = np.take(values, cells, axis, mode="wrap") * sign.reshape([-1] + [1] * (values.ndim - axis - 1))
        return values

    def crop(self, values: Array, half: tuple[int, ...] = ()) -> Array:
        values = values[(slice(PAD, -PAD),) * values.ndim].copy()
        for axis in half:
            if self.walls[axis] != "periodic":
                np.moveaxis(values, axis, 0)[-1] = 0
        return values

    def _apply(self, values: Array, axis: int, derivative: int, move: int) -> Array:
        """The result lies half a cell after the operand if `move` is 1, before it if -1, and else on it."""
        radius = self.order // 2
        offsets = range(-radius + (move > 0), radius + (move >= 0))
        points = [offset - Fraction(move, 2) for offset in offsets]
        terms = [w * np.roll(values, -k, axis) for k, w in zip(offsets, weights(points, derivative), strict=True)]
        return np.asarray(np.sum(terms, axis=0) / self.spacing[axis] ** derivative)

    def d(self, values: Array, axis: int, move: int) -> Array:
        return self._apply(values, axis, 1, move)

    def dd(self, values: Array, axis: int) -> Array:
        return self._apply(values, axis, 2, 0)

    def interpolate(self, values: Array, axis: int, move: int) -> Array:
        return self._apply(values, axis, 0, move)


def mean(values: Array, *axes: int) -> Array:
    for axis in axes:
        values = (values + np.roll(values, -1, axis)) / 2
    return values

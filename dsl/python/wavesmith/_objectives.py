"""Python's functions as misfits and losses."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._errors import InputError
from ._library import text, view, view_of

Arrays = dict[str, NDArray[Any]]
Loss = Callable[[int, Arrays], tuple[float, Mapping[str, ArrayLike]]]


class Gather(NamedTuple):
    """What a misfit's traces are: the recorded quantity, the shot from 0, and the seconds between samples."""

    name: str
    shot: int
    sample: float


def _split(returned: Any, what: str) -> tuple[float, Any]:
    if not (isinstance(returned, (tuple, list)) and len(returned) == 2 and np.ndim(returned[0]) == 0):
        raise InputError(f"the {what} must return a number and its derivative, not {type(returned).__name__}")
    return float(returned[0]), returned[1]


def _fill(terms: Mapping[str, Any], derivatives: Mapping[str, ArrayLike], what: str) -> None:
    shapes = {name: view_of(term.values).shape for name, term in terms.items()}
    for name, derivative in derivatives.items():
        if np.shape(derivative) != shapes.get(name):
            known = ", ".join(f"{key} {shape}" for key, shape in shapes.items())
            raise InputError(f"the {what} gives a derivative {name} {np.shape(derivative)}, but got {known}")
        view(terms[name].derivative, np.dtype(float), shapes[name])[...] = derivative


def evaluate_loss(loss: Loss, shot: int, terms: Any, count: int) -> float:
    by_name = {text(term.name): term for term in terms[0:count]}
    value, derivatives = _split(loss(shot, {name: view_of(t.values).copy() for name, t in by_name.items()}), "loss")
    if not isinstance(derivatives, Mapping):
        raise InputError("the loss must give its derivatives in a dict, by the results' names")
    _fill(by_name, derivatives, "loss")
    return value


@dataclass(frozen=True)
class Objective:
    """The function of a key `misfit` or `loss`."""

    function: Callable[..., Any]

    def evaluate(self, _: object, shot: int, sample: float, terms: Any, count: int, observed: Any, value: Any) -> None:
        """A wavesmith_objective."""
        if not observed:
            value[0] = evaluate_loss(self.function, shot, terms, count)
            return
        gather = Gather(text(terms.name), shot, sample)
        traces = view_of(terms.values).copy(), view_of(observed).copy()
        value[0], derivative = _split(self.function(*traces, gather), "misfit")
        _fill({gather.name: terms[0]}, {gather.name: derivative}, "misfit")


def mark_objectives(keys: Any) -> Any:
    """Tells them from the functions of position and time, among the keys of a simulation, an inversion or a stage."""
    if isinstance(keys, (list, tuple)):
        return [mark_objectives(stage) for stage in keys]
    if not isinstance(keys, Mapping):
        return keys
    own = {name: Objective(keys[name]) for name in ("misfit", "loss") if callable(keys.get(name))}
    return {**keys, **own, **{name: mark_objectives(keys[name]) for name in ("inversion", "stages") if name in keys}}

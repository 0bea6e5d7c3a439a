"""Observed data that are given as arrays, with what those know of their positions and times."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arrays import plain
from ._errors import InputError
from ._results import POINTS, Results


def observed_arrays(observed: Mapping[str, Any]) -> dict[str, Any]:
    """Those of a run's results that a misfit can read. A Dataset has its points as coordinates."""
    if not isinstance(observed, Mapping):
        raise InputError('observed data go by their names, as in {"vz": traces}')
    if reason := getattr(observed, "_incomplete", None):
        raise InputError(f"{reason}; give the file's path as the observed data")
    arrays = {name: values for name, values in observed.items() if not name.startswith("snapshots_")}
    for points in POINTS:
        if names := [
            name for letter in "xyz" if (name := f"{points[:-1]}_{letter}") in getattr(observed, "coords", ())
        ]:
            arrays[points] = np.stack([plain(name, observed[name]) for name in names], axis=-1)
    return arrays


def _times_of(observed: Mapping[str, Any]) -> dict[str, NDArray[Any]]:
    found = observed._times() if isinstance(observed, Results) else {}
    for name, values in observed.items():
        if "time" in getattr(values, "coords", ()) and not name.startswith(("snapshots_", "final_")):
            times = np.asarray(values["time"])
            found[name] = times / np.timedelta64(1, "s") if times.dtype.kind == "m" else times
    return found


def observed_sample(observed: Mapping[str, Any]) -> float | None:
    """The seconds between the traces' samples, if they know them."""
    sample = None
    for name, times in _times_of(observed).items():
        if times.size < 2:
            continue
        sample = sample or (float(times[1]) if times.dtype.kind in "fiu" else np.nan)
        if not (sample > 0 and np.allclose(times, sample * np.arange(times.size), rtol=1e-6, atol=0)):
            raise InputError(f"the times of the observed {name} must be seconds from 0, evenly spaced and all alike")
    return sample

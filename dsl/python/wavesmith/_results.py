"""Arrays by name, with their axes and units."""

from __future__ import annotations

import base64
import html
import importlib
import os
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arrays import dense, describe
from ._errors import InputError
from ._handle import Description, Handle, encode
from ._library import ffi, new

POINTS = ("sources", "receivers")  # the results that are positions
_MOST_SHOWN = 6


@dataclass(frozen=True)
class Axis:
    """Evenly spaced values. Shots, receivers and the like are numbered from 0."""

    label: str
    unit: str
    origin: float
    spacing: float
    size: int

    @property
    def values(self) -> NDArray[Any]:
        return self.origin + self.spacing * np.arange(self.size) if self.spacing else np.arange(self.size)


def _entry(unit: str, *labels: str | Mapping[str, Any]) -> dict[str, Any]:
    return {"unit": unit, "axes": [{"label": each} if isinstance(each, str) else each for each in labels]}


def _time(sample: float, start: float = 0) -> dict[str, Any]:
    return {"label": "time", "unit": "s", "origin": start, "spacing": sample}


def _optional(module: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(f"this needs {module}: pip install {module}") from error


def _xyz(points: NDArray[Any]) -> NDArray[Any]:
    full = np.zeros((*points.shape[:-1], 3))
    full[..., [[0], [0, 2], [0, 1, 2]][points.shape[-1] - 1]] = points
    return full


class Picture(bytes):
    """A PNG file's bytes, which a notebook shows."""

    def _repr_png_(self) -> bytes:
        return bytes(self)

    def __repr__(self) -> str:
        return f"<a PNG picture of {len(self)} bytes>"

    def _as_html(self) -> str:
        return f'<img src="data:image/png;base64,{base64.b64encode(self).decode()}">'


class Summary(str):
    """A command's text, with its `pictures` by name."""

    pictures: dict[str, Picture]

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(self)}</pre>" + "".join(picture._as_html() for picture in self.pictures.values())


class Results(dict[str, Any]):
    """A dict of NumPy arrays, which also knows their axes and units, and draws them."""

    def __init__(self, arrays: Any = (), entries: Mapping[str, Any] | None = None) -> None:
        super().__init__(arrays)
        self._entries = entries or {}
        self._lengths = {name: np.shape(values)[-1:] for name, values in self.items()}
        self._incomplete: str | None = None  # why the arrays alone do not say all that their file does

    @classmethod
    def _of_run(cls, arrays: Mapping[str, Any], description: Description) -> Results:
        return cls(arrays, description["results"])

    @classmethod
    def _on_inputs(cls, arrays: Mapping[str, Any], description: Description, sample: float) -> Results:
        """Derivatives by the inputs of their names, and what migration and inversion give."""
        inputs = description["inputs"] | {"wavelets": _entry("", "shot", "source", _time(sample))}
        entries = {"misfits": _entry("", {"label": "iteration", "origin": 1, "spacing": 1}) | {"style": "field"}}
        for name in arrays:
            kind, _, rest = ("", "", name) if name in inputs else name.partition("_")
            if rest in inputs:
                unit, is_fitted = inputs[rest]["unit"], kind == "model" or len(arrays.get("misfits", ())) > 0
                entries[name] = inputs[rest] | {"style": "model" if kind == "model" else "kernel"}
                entries[name]["unit"] = unit if is_fitted or not unit else f"1/({unit})"
                entries[name]["title"] = f"{kind.capitalize()} of {rest}" if kind else f"Derivative by {rest}"
        return cls(arrays, entries)

    def _entry(self, name: str) -> Mapping[str, Any]:
        entry = _entry("m", "shot", name[:-1], "axis") if name in POINTS else self._entries.get(name)
        if entry is None and name in ("weights", "starts"):
            entry = _entry("s" * (name == "starts"), "shot", "receiver")
        if entry is None or len(entry["axes"]) != np.ndim(self[name]):
            return _entry("", *(f"{name}_{k}" for k in range(np.ndim(self[name]))))
        return entry

    @property
    def units(self) -> dict[str, str]:
        return {name: self._entry(name)["unit"] for name in self}

    @property
    def axes(self) -> dict[str, tuple[Axis, ...]]:
        return {
            name: tuple(
                Axis(**{"unit": "", "origin": 0, "spacing": 0} | axis, size=size)
                for axis, size in zip(self._entry(name)["axes"], np.shape(values), strict=True)
            )
            for name, values in self.items()
        }

    def _traces(self) -> list[str]:
        return [name for name, axes in self.axes.items() if [a.label for a in axes] == ["shot", "receiver", "time"]]

    def _times(self) -> dict[str, NDArray[Any]]:
        """Of the traces. Those that were cut or resampled in place no longer have the axis that they were given."""
        axes = self.axes
        return {
            name: axes[name][2].values for name in self._traces() if self._lengths.get(name) == (axes[name][2].size,)
        }

    def to_xarray(self, name: str | None = None) -> Any:
        """A DataArray of one result, or a Dataset of all. There, an axis that differs from an earlier one of its
        label, as a staggered field's does, also takes the result's name."""
        xarray, every = _optional("xarray"), self.axes
        seen: dict[str, Axis] = {}
        variables = {}
        for each in [name] if name else [each for each in self if each not in POINTS]:
            axes = {a.label if seen.setdefault(a.label, a) == a else f"{a.label}_{each}": a for a in every[each]}
            coordinates: dict[str, Any] = {key: (key, a.values, {"units": a.unit}) for key, a in axes.items()}
            variables[each] = xarray.DataArray(self[each], coordinates, list(axes), each, {"units": self.units[each]})
        whole = variables[name] if name else xarray.Dataset(variables)
        for points in POINTS:
            if points in self and "shot" in whole.dims and (not name or points[:-1] in whole.dims):
                for k, letter in enumerate(("x", "xz", "xyz")[self[points].shape[-1] - 1]):
                    whole.coords[f"{points[:-1]}_{letter}"] = (
                        ("shot", points[:-1]),
                        self[points][..., k],
                        {"units": "m"},
                    )
        return whole

    def to_obspy(self, shot: int = 0) -> Any:
        """One shot's traces as a Stream. The station is the receiver's number, the channel is the result's name, and
        `distance` is from the first source."""
        obspy, traces = _optional("obspy"), []
        for name in self._traces():
            time = self.axes[name][2]
            for k, point in enumerate(self["receivers"][shot]):
                if np.isnan(point).all():
                    continue
                start = self["starts"][shot, k] if np.isnan(time.origin) else time.origin
                header = {"delta": time.spacing, "starttime": obspy.UTCDateTime(start), "station": str(k)}
                header |= {"channel": name, "position": tuple(point.tolist()), "unit": self.units[name]}
                if self["sources"].shape[1]:
                    header["distance"] = float(np.linalg.norm(point - self["sources"][shot, 0]))
                traces.append(obspy.Trace(self[name][shot, k].copy(), header))
        if not traces:
            raise InputError(f"these results hold no traces of shot {shot}")
        return obspy.Stream(traces)

    def draw(
        self, name: str, path: str | os.PathLike[str] | None = None, *, shot: int = 0, snapshot: int = -1
    ) -> Picture | None:
        """Writes a .png, .svg or .pdf file. With no path, it gives the picture."""
        if path is None:
            with tempfile.TemporaryDirectory() as folder:
                self.draw(name, Path(folder, "picture.png"), shot=shot, snapshot=snapshot)
                return Picture(Path(folder, "picture.png").read_bytes())
        values, axes, unit = self[name], list(self.axes[name]), self.units[name]
        title = self._entry(name).get("title", name)
        style, receivers = self._entry(name).get("style", "field"), ffi.NULL
        if axes and axes[0].label == "shot":
            values, title = values[shot], title if axes[0].size == 1 else f"{title}, shot {shot}"
            del axes[0]
        if len(axes) > 1 and axes[0].label == "time":
            values, title = values[snapshot], f"{title}, t = {axes.pop(0).values[snapshot]:.4g} s"
        elif len(axes) == 2 and axes[1].label == "time":
            style = "gather"
            if np.isnan(axes[1].origin):
                raise InputError(f"the traces of {name} start at different times, so they share no axis")
            if axes[0].label == "receiver" and "receivers" in self:
                points = self["receivers"][shot]
                if (real := ~np.isnan(points).any(axis=1)).any():
                    values, receivers = values[real], ffi.new("double[]", _xyz(points[real]).ravel().tolist())
        values = dense(name, values)
        words = [ffi.new("char[]", encode(word)) for word in (style, title, f"{name} ({unit})" if unit else name)]
        labels = [[ffi.new("char[]", encode(word)) for word in (axis.label, axis.unit)] for axis in axes[:3]]
        picture = new("picture", values=describe(values), receivers=receivers)
        picture.style, picture.title, picture.quantity = words
        picture.axes = [(*texts, axis.origin, axis.spacing) for texts, axis in zip(labels, axes, strict=False)]
        Handle().call("draw", picture, encode(path))
        return None

    def _repr_html_(self) -> str:
        rows: list[str] = []
        pictures: list[str] = []
        for name, axes in self.axes.items():
            extent = ", ".join(f"{axis.label}: {axis.size}" for axis in axes) or f"{self[name]}"
            rows.append("".join(f"<td>{html.escape(word)}</td>" for word in (name, extent, self.units[name])))
            known = name in self._entries.keys() - {"state"} and all(
                axis.size and not np.isnan(axis.origin) for axis in axes
            )
            if known and len(pictures) < _MOST_SHOWN and (picture := self.draw(name)):
                pictures.append(picture._as_html())
        return "<table>" + "".join(f"<tr>{row}</tr>" for row in rows) + "</table>" + "".join(pictures)


def read_traces(path: str | os.PathLike[str], name: str = "traces") -> Results:
    """The traces of a SEG-Y, SU or SEG-2 file, or of a run's .npy, shaped like a run's results.

    Points have x and z, and y too if any has one. `weights` is 0 for dead traces and for the padding of short shots,
    and `starts` has the time of each first sample; each is there only if it says something.
    """
    handle = Handle()
    handle.work("read_traces", encode(path))
    found = handle.results()
    has_y = any(np.nan_to_num(found[points][..., 1]).any() for points in POINTS)
    is_live = found["weights"] > 0
    starts = np.unique(found["starts"][is_live])
    start = np.nan if len(starts) > 1 else float(starts.sum())
    entries = {name: _entry("", "shot", "receiver", _time(float(found["sample"][0]), start))}
    results = Results({points: found[points] if has_y else found[points][..., ::2] for points in POINTS}, entries)
    results[name] = found["traces"]
    if not is_live.all():
        results["weights"] = found["weights"]
    if len(starts) > 1:
        results["starts"] = found["starts"]
    results._incomplete = "arrays leave out a file's sampling, delays and map, which a misfit needs"
    return results

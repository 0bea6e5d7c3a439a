"""The methods of a simulation that are commands of the program. Each works on a copy, and leaves the plan alone."""

from __future__ import annotations

import json as _json
import os
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _lua
from ._arrays import Dense, dense
from ._errors import InputError
from ._given import give
from ._handle import Handle, encode
from ._library import ffi, texts
from ._objectives import mark_objectives
from ._observed import observed_arrays, observed_sample
from ._results import POINTS, Picture, Results, Summary

SETTINGS = (
    *("backend", "threads", "device", "schedule", "memory", "every", "compressed", "progress"),
    *("out", "format", "pictures", "picture_format", "picture_size", "overwrite"),
)
Observed = Mapping[str, ArrayLike] | str | os.PathLike[str]
_OVERRIDES = ("order", "dt", "spacing")


def _is_list(value: object) -> bool:
    return isinstance(value, (list, tuple, range, np.ndarray))


def _take(keywords: dict[str, Any], belongs: Callable[[str, Any], bool]) -> dict[str, Any]:
    return {name: keywords.pop(name) for name, value in list(keywords.items()) if belongs(name, value)}


def _take_settings(keywords: dict[str, Any]) -> dict[str, Any]:
    return _take(keywords, lambda name, value: name in SETTINGS and not _is_list(value))


def _sweep(handle: Handle, call: str, lists: Mapping[str, Any], *arguments: object) -> str:
    rows = [texts([encode(name), *map(encode, each if _is_list(each) else [each])]) for name, each in lists.items()]
    sweeps = ffi.new("wavesmith_sweep[]", [(words[0], words + 1, len(words) - 1, False) for words, _ in rows])
    return handle.text_of(call, None, sweeps, len(rows), *arguments)


class Commands(ABC):
    _settings: dict[str, Any]
    _own: dict[str, Dense]
    _handle: Handle

    @abstractmethod
    def _load(self, settings: Mapping[str, object], options: Mapping[str, object], regrids: bool = False) -> Handle:
        """A new handle with the script. If it `regrids`, the script holds the simulation's arrays too."""

    @contextmanager
    def _copy(
        self, keywords: dict[str, Any], options: Mapping[str, object] | None = None, regrids: bool = False
    ) -> Iterator[Handle]:
        """Takes the settings and the arrays out of the keywords."""
        settings = self._settings | _take_settings(keywords)
        with closing(self._load(settings, options or {}, regrids)) as handle:
            if not regrids:
                inputs = handle.describe_arrays()["inputs"]
                arrays = _take(keywords, lambda name, _: name in (*inputs, *POINTS, "shots", "wavelets"))
                handle.bind(self._own | {name: dense(name, values) for name, values in arrays.items()}, {}, {})
            yield handle

    def _summarise(self, keywords: dict[str, Any], json: bool, action: Callable[[Handle], str], **how: Any) -> Any:
        settings = self._settings | keywords
        with tempfile.TemporaryDirectory() as scratch:
            if settings.get("out") is None and settings.get("pictures", not json):
                keywords["out"] = scratch
            folder = keywords.get("out") or settings.get("out") or scratch
            before = {path: path.stat().st_mtime_ns for path in Path(folder).glob("*.png")}
            with self._copy(keywords, **how) as handle:
                _refuse_others(keywords)
                summary = Summary(action(handle))
            drawn = [path for path in sorted(Path(folder).glob("*.png")) if path.stat().st_mtime_ns != before.get(path)]
            summary.pictures = {path.stem: Picture(path.read_bytes()) for path in drawn}
        return _json.loads(summary) if json else summary

    def check(self, *, frequency: float = 0, accuracy: float = 0, json: bool = False, **keywords: Any) -> Any:
        """What a run would do and cost. It takes settings, arrays, and an order, dt or spacing, or lists of those."""
        lists = _take(keywords, lambda name, _: name in _OVERRIDES)
        if not any(map(_is_list, lists.values())):
            return self._summarise(
                keywords,
                json,
                lambda handle: handle.text_of("check", frequency, accuracy, json),
                options=lists,
                regrids="spacing" in lists,
            )
        if accuracy:
            raise InputError("accuracy tries every order, spacing and step itself; give it no lists")
        return self._summarise(
            keywords, json, lambda handle: _sweep(handle, "check_sweep", lists, frequency, json), regrids=True
        )

    def compare(self, *, refinement: int = 0, json: bool = False, **keywords: Any) -> Any:
        """The error and the cost of every combination of values, as in compare(order=[2, 4], spacing=[10, 5])."""
        settings = _take_settings(keywords)
        return self._summarise(
            settings, json, lambda handle: _sweep(handle, "compare", keywords, refinement, json), regrids=True
        )

    def tune(
        self, budget: float = 30, *, gradient: bool = False, by: str | Sequence[str] | None = None, **keywords: Any
    ) -> Summary:
        """Times schedules for about `budget` seconds. Later calls take the fastest."""

        def search(handle: Handle) -> str:
            handle.set("by", by if by is None or isinstance(by, str) else ",".join(by))
            return handle.text_of("tune_gradient" if gradient or by else "tune", budget)

        summary: Summary = self._summarise(keywords, False, search)
        with self._handle as handle:
            handle.set("device", self._settings.get("device"))  # which drops the kernels, but keeps dt and the layers
        return summary

    def emit(
        self,
        folder: str | os.PathLike[str] | None = None,
        *,
        target: str = "c",
        plain: bool = False,
        adjoint: bool = False,
        stage: str | None = None,
        prefix: str | None = None,
        **keywords: Any,
    ) -> str | None:
        """Writes the simulation as a program that needs no Wavesmith. With no folder, it gives the kernels' text."""
        if adjoint and not plain:
            raise InputError("adjoint is for the plain source; add plain=True")
        if stage and (plain or folder is not None):
            raise InputError("a stage is text of the fast kernels; leave out the folder and plain")
        if prefix is not None and (plain or folder is None):
            raise InputError("prefix is for the fast form's header; give a folder, and leave out plain")
        if "out" in keywords:
            raise InputError("emit takes its folder as the first argument")
        options, word = (
            _take(keywords, lambda name, _: name in _OVERRIDES),
            encode("cuda" if stage == "ptx" else target),
        )
        with self._copy(keywords, options, "spacing" in options) as handle:
            _refuse_others(keywords)
            if folder is None and plain:
                return handle.text_of("emit_plain_kernels", word, adjoint)
            if folder is None:
                return handle.text_of("emit_stage", word, encode(stage or "kernels"))
            if plain:
                handle.work("emit_plain", word, adjoint, encode(folder))
            else:
                handle.work("emit_prefixed", word, encode(folder), None if prefix is None else encode(prefix))
        return None

    def migrate(self, observed: Observed | None = None, **keywords: Any) -> Results:
        """Reverse-time migration, or with `iterations` its least-squares form. It takes what `invert` does."""
        return self._fit("migrate", observed, keywords)

    def invert(self, observed: Observed | None = None, **keywords: Any) -> Results:
        """Full-waveform inversion of a run's results, a file or a folder.

        It takes the keys and settings of a script's sim:invert { ... }, and arrays for the model to start from.
        """
        return self._fit("invert", observed, keywords)

    def _fit(self, operation: str, observed: Observed | None, keys: dict[str, Any]) -> Results:
        with self._copy(keys) as handle:
            if isinstance(observed, Mapping):
                data = {name: values for name, values in observed_arrays(observed).items() if np.size(values)}
                if sample := observed_sample(observed):
                    data["report"] = {"sample": sample}
                observed = data
            given: dict[str, object] = {}
            table = _lua.write(mark_objectives(keys) | {"observed": observed}, given)
            give(handle, given)
            handle.work("perform", encode(operation), encode(table))
            found: dict[str, Any] = handle.results()
            description = handle.describe_arrays()
        on_grid = ("model_", "image_", "misfits")
        numbers = {name: values.item() for name, values in found.items() if not name.startswith(on_grid)}
        return Results._on_inputs(found | numbers, description, 0)


def _refuse_others(keywords: Mapping[str, object]) -> None:
    for name in keywords:
        raise InputError(
            f"{name} is no setting here, and no material, initial_FIELD or wavelets that this call can take"
        )

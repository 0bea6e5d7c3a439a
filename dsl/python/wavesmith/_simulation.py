from __future__ import annotations

import dataclasses
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import reduce
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _lua
from ._arrays import Dense, OnGpu, dense, is_array, plain
from ._commands import SETTINGS, Commands, Observed
from ._equations import Equations
from ._errors import InputError
from ._given import give
from ._handle import GENERATED, Description, Handle, encode
from ._library import ffi, function_pointer, new, text
from ._objectives import Arrays, Loss, evaluate_loss, mark_objectives
from ._observed import observed_arrays, observed_sample
from ._progress import is_watched
from ._results import POINTS as POINTS
from ._results import Results

_Collected = TypeVar("_Collected")

_AXES = {1: ("nx",), 2: ("nx", "nz"), 3: ("nx", "ny", "nz")}


@dataclasses.dataclass(frozen=True)
class _Script:
    name: str
    text: str | None = None  # None for a file
    options: Mapping[str, object] = dataclasses.field(default_factory=dict)
    given: Mapping[str, object] = dataclasses.field(default_factory=dict)

    @classmethod
    def of_keys(cls, keys: Mapping[str, object]) -> _Script:
        given: dict[str, object] = {}
        return cls(GENERATED, f"return simulation {_lua.write(mark_objectives(keys), given)}", {}, given)

    def with_arrays(self, arrays: Mapping[str, Dense]) -> _Script:
        """With the arrays among its keys, from where they can be taken to another grid."""
        given, lines = dict(self.given), [f"local s = (function() {self.text} end)()", "local k = {}"]
        for name, values in arrays.items():
            key, member = ("initial", name[8:]) if name.startswith("initial_") else ("model", name)
            lines.append(f"k.{key} = s.{key}; k.{key}[{_lua.write(member, given)}] = {_lua.write(values, given)}")
        return _Script(self.name, " ".join([*lines, "return s:with(k)"]), {}, given) if arrays else self


@dataclasses.dataclass(frozen=True)
class Report:
    """The plan, and the times of the last run in seconds."""

    backend: str
    schedule: str
    device: str
    threads: int
    shots: int
    steps: int
    samples: int
    dt: float
    sample: float
    stable_dt: float
    cells: float
    compile_seconds: float
    stepping_seconds: float


@dataclasses.dataclass(frozen=True)
class Moment:
    """Where a stepped run stands. moment["vz"] is a copy of a field, for as long as the run stands there."""

    shot: int
    step: int
    time: float
    _read: Callable[[Moment, str], NDArray[Any]] = dataclasses.field(repr=False, compare=False)

    def __getitem__(self, field: str) -> NDArray[Any]:
        return self._read(self, field)


def _refuse_unused(names: Iterable[str]) -> None:
    if "by" in names:
        raise InputError("no method of a Simulation reads by from here; give it to the method")


def _take_arrays(keys: dict[str, Any]) -> dict[str, Dense]:
    """Moves the arrays out of the model and the initial fields, and lets them give the grid its size.

    Those on the host are copied. Otherwise their type and layout would decide whether later changes to them count.
    """
    arrays: dict[str, Dense] = {}
    for key, prefix in ("model", ""), ("initial", "initial_"):
        if isinstance(given := keys.get(key), Mapping):
            arrays |= {prefix + name: dense(name, value) for name, value in given.items() if is_array(value)}
            keys[key] = {name: value for name, value in given.items() if not is_array(value)}
    if arrays and isinstance(grid := keys.get("grid"), Mapping) and "nx" not in grid:
        name, first = next(iter(arrays.items()))
        if first.ndim not in _AXES:
            raise InputError(f"{name} has {first.ndim} axes, but a grid has 1 to 3")
        keys["grid"] = dict(zip(_AXES[first.ndim], first.shape, strict=True)) | dict(grid)
    return {name: values if isinstance(values, OnGpu) else values.copy() for name, values in arrays.items()}


class _LossCallback:
    """Carries a Python loss into the library, and its exceptions out again."""

    def __init__(self, loss: Loss) -> None:
        self.loss = loss
        self.raised: BaseException | None = None

    def __call__(self, _: object, shot: int, terms: Any, count: int, share: Any) -> bool:
        try:
            share[0] = evaluate_loss(self.loss, shot, terms, count)
        except BaseException as error:
            self.raised = error
        return self.raised is None


class Simulation(Commands):
    """A simulation that is planned and compiled once, and then runs with any values.

    The keywords are the keys of a script's `simulation { ... }`, and the settings backend, threads, device,
    schedule, out, format, pictures, picture_format, picture_size, memory, every, compressed and progress.
    `equations` may be the name of a stock physics, or a function that writes them. Arrays are indexed [x][y][z].

    Each method takes arrays by keyword, which stand in for the simulation's own during that call: a material by its
    name, initial_FIELD, and wavelets as (shots, sources, samples). They may lie on the GPU, as CuPy's do.
    """

    def __init__(self, equations: str | _lua.Lua | _lua.Call | Equations | Callable[..., object], **keys: Any) -> None:
        search = keys.get("inversion")
        only_estimates = isinstance(search, Mapping) and set(search) == {"estimate_wavelets"}
        _refuse_unused(name for name in keys if name != "inversion" or not only_estimates)
        settings = {name: keys.pop(name) for name in SETTINGS if name in keys}
        arrays = _take_arrays(keys)
        if isinstance(equations, str):
            equations = _lua.physics(equations)
        keys["equations"] = Equations(equations) if callable(equations) else equations
        self._open(_Script.of_keys(keys), settings, arrays)

    @classmethod
    def from_script(
        cls, path: str | os.PathLike[str], options: Mapping[str, object] | None = None, **settings: object
    ) -> Simulation:
        """`options` are what name=value is on the command line."""
        return cls.__new__(cls)._open(_Script(os.fspath(path), None, dict(options or {})), settings, {})

    @classmethod
    def from_text(cls, text: str, options: Mapping[str, object] | None = None, **settings: object) -> Simulation:
        return cls.__new__(cls)._open(_Script("script", text, dict(options or {})), settings, {})

    def _open(self, script: _Script, settings: dict[str, object], own: dict[str, Dense]) -> Simulation:
        _refuse_unused(settings)
        self._script, self._settings, self._own = script, settings, own
        self._shots: dict[int | None, Simulation] = {}
        self._moment: Moment | None = None
        self._replans = 0
        self._described: tuple[object, Description] = (None, {})
        self._handle = self._load(settings, {})
        return self

    def __getstate__(self) -> tuple[_Script, dict[str, object], dict[str, Dense]]:
        if any(isinstance(values, OnGpu) for values in self._own.values()):
            raise InputError("a simulation with arrays on a GPU cannot be copied; give those to its calls instead")
        return self._script, dict(self._settings), self._own

    def __setstate__(self, state: tuple[_Script, dict[str, object], dict[str, Dense]]) -> None:
        self._open(*state)

    def _load(self, settings: Mapping[str, object], options: Mapping[str, object], regrids: bool = False) -> Handle:
        script = self._script.with_arrays(self._own) if regrids else self._script
        settings = {"keep": True, **settings}
        progress = settings.pop("progress", None)
        handle = Handle(is_watched() if progress is None else bool(progress))
        for setting, value in settings.items():
            handle.set(setting, value)
        for option, value in {**script.options, **options}.items():
            handle.call("set_option", encode(option), encode(value))
        give(handle, script.given)
        handle.work("load_text", encode(script.name), None if script.text is None else encode(script.text))
        if not handle.ask("has_simulation"):
            raise InputError(f"{script.name} returns no simulation; end it with return simulation {{ ... }}")
        return handle

    def _describe(self, handle: Handle) -> tuple[Description, float]:
        """With the sampling, which is all of it that changes from plan to plan. A segment's times are its own."""
        report = handle.ask("get_report")
        sample = report.sample if report else 0.0
        key = None if handle.is_bound("segment") else sample
        if key is None or self._described[0] != key or not self._described[1]["results"]:
            self._described = key, handle.describe_arrays()
        return self._described[1], sample

    def _collect(self, handle: Handle) -> Results:
        return Results._of_run(handle.results(), self._describe(handle)[0])

    def _collect_by(self, handle: Handle, prefix: str, names: Iterable[str]) -> Results:
        return Results._on_inputs({name: handle.result(prefix + name) for name in names}, *self._describe(handle))

    def _bind(
        self,
        arrays: Mapping[str, object],
        observed: Mapping[str, Dense] | None = None,
        changes: Mapping[str, Dense] | None = None,
    ) -> None:
        self._moment = None
        self._handle.ask("rewind")
        merged = self._own | {name: dense(name, values) for name, values in arrays.items()}
        self._handle.bind(merged, observed or {}, changes or {})

    def plan(self, **arrays: ArrayLike) -> Report:
        """Fixes dt and the layers' tuning anew, from these values. Otherwise the first call does, for good."""
        with self._handle as handle:
            self._bind(arrays)
            handle.set("dt", self._settings.get("dt"))  # which drops the plan
            self._shots.clear()
            self._replans += 1
            handle.work("plan")
        return self.report

    @property
    def report(self) -> Report:
        with self._handle as handle:
            if not (report := handle.ask("get_report")):
                raise InputError("there is no plan yet; call plan or run first")
            values = (getattr(report, field.name) for field in dataclasses.fields(Report))
            members: list[Any] = [text(value) if isinstance(value, ffi.CData) else value for value in values]
        return Report(*members)

    def run(self, *, state: ArrayLike | None = None, **arrays: ArrayLike) -> Results:
        """Runs every shot. The results are named and shaped like the files of `wavesmith run`.

        With segment=(first, end) it gives only those samples, and a "state" for the segment that starts at `end`.
        """
        with self._handle as handle:
            self._bind(arrays if state is None else {**arrays, "state": state})
            handle.run()
            return self._collect(handle)

    def steps(self, every: int = 1, **arrays: ArrayLike) -> Iterator[Moment]:
        """Runs one shot at a time, pausing every so many steps and at its end. `results` then has the results."""
        if not 1 <= every < 2**31:
            raise InputError(f"every must be a positive number of steps, not {every}")
        now, moment = new("moment"), None
        while True:
            with self._handle as handle:
                if moment is None:
                    self._bind(arrays)
                else:
                    self._expect(moment)
                self._moment = None
                handle.work("step", every, now)
            if now.finished:
                return
            moment = self._moment = Moment(now.shot, now.step, now.time, self._read_field)
            yield moment

    def _expect(self, moment: Moment) -> None:
        if moment is not self._moment:
            raise InputError(f"the simulation has moved on from step {moment.step} of shot {moment.shot}")

    def _read_field(self, moment: Moment, name: str) -> NDArray[Any]:
        with self._handle as handle:
            self._expect(moment)
            return handle.view_of("field", encode(name)).copy()

    @property
    def results(self) -> Results:
        """Those of the last call that ran to its end."""
        with self._handle as handle:
            return self._collect(handle)

    def gradient(
        self, by: str | Sequence[str], loss: Loss | Observed | None = None, **arrays: ArrayLike
    ) -> tuple[float, Results]:
        """A loss, and its exact gradient by each material, initial_FIELD or wavelets that `by` names.

        `loss` is one of four. The path of a file of traces, or of a run's folder.
        Observed results: traces count by the simulation's misfit and weights, and final fields
        by half the sum of squared differences. A function of a shot's number and results, which gives that shot's share
        of the loss and its derivatives by those results. None, for the simulation's own loss or its setting `observed`.
        """
        names = [by] if isinstance(by, str) else list(by)

        def collect(handle: Handle) -> tuple[float, Results]:
            return float(handle.result("misfit").sum()), self._collect_by(handle, "gradient_", names)

        if loss is None or callable(loss):
            return self._gradient(names, loss, arrays, collect)
        if isinstance(loss, (str, os.PathLike)):
            self._set("observed", loss)
            try:
                return self._gradient(names, None, arrays, collect)
            finally:
                self._set("observed", self._settings.get("observed"))
        data = observed_arrays(loss)
        points = {name: data.pop(name) for name in POINTS if name in data}
        finals = {name: plain(name, data.pop(name)) for name in list(data) if name.startswith("final_")}
        if not (data or finals):
            raise InputError("the observed data hold no traces and no final fields")
        parts = []
        if data:
            traces = {name: dense(f"the observed {name}", values) for name, values in data.items()}
            traces |= {name: dense(name, values) for name, values in points.items() if np.size(values)}
            if sample := observed_sample(loss):
                traces["time.sample"] = np.array([sample])
            parts.append(self._gradient(names, None, arrays, collect, traces))
        if finals:
            shots = self._outline(arrays, {name: arrays[name] for name in arrays.keys() & {"shots", *POINTS}}).shots
            parts.append(self._gradient(names, _least_squares(finals, shots), arrays, collect))
        sums = {name: reduce(np.add, (part[1][name] for part in parts)) for name in names}
        return sum(part[0] for part in parts), Results(sums, parts[0][1]._entries)

    def born(self, change: Mapping[str, ArrayLike], **arrays: ArrayLike) -> Results:
        """The exact derivative of a run's results along a change, which is named and shaped like gradients."""
        with self._handle as handle:
            self._bind(arrays, changes={name: dense(name, values) for name, values in change.items()})
            handle.set("by", None)
            handle.work("born")
            return self._collect(handle)

    def hessian(
        self, change: Mapping[str, ArrayLike], by: str | Sequence[str] | None = None, **arrays: ArrayLike
    ) -> Results:
        """The Gauss-Newton Hessian of the weighted L2 misfit times a change. By default `by` names the change."""
        names = [by] if isinstance(by, str) else list(change if by is None else by)
        with self._handle as handle:
            self._bind(arrays, changes={name: dense(name, values) for name, values in change.items()})
            handle.set("by", ",".join(names) or None)
            handle.work("hessian")
            return self._collect_by(handle, "hessian_", names)

    def _gradient(
        self,
        names: list[str],
        loss: Loss | None,
        arrays: Mapping[str, object],
        collect: Callable[[Handle], _Collected],
        observed: Mapping[str, Dense] | None = None,
    ) -> _Collected:
        callback = _LossCallback(loss) if loss else None
        with self._handle as handle:
            self._bind(arrays, observed)
            handle.set("by", ",".join(names))
            try:
                handle.work("gradient", function_pointer("wavesmith_loss *", callback) if callback else None, None)
            finally:
                if callback and callback.raised:
                    raise callback.raised from None
            return collect(handle)

    def _set(self, setting: str, value: object) -> None:
        with self._handle as handle:
            handle.set(setting, value)

    def _prefer_gpu(self, number: int) -> int:
        """Gives the GPU that it uses: this one, unless it was given another or has used one."""
        if self._settings.get("device") is None:
            self._settings["device"] = number
            if number:
                self._set("device", number)
            for simulation in self._shots.values():
                simulation._prefer_gpu(number)
        return int(str(self._settings["device"]))

    def _share_samples(self, other: Simulation) -> None:
        other._handle.ask("has_simulation")  # which raises if it is closed
        with self._handle as handle:
            handle.ask("share_samples", other._handle.address)

    def _outline(self, supplied: Iterable[str], survey: Mapping[str, object] | None = None) -> Any:
        """`supplied` names the arrays that a call will give. Only the values of the `survey` are read."""
        outline = new("outline")
        with self._handle as handle:
            self._bind({**dict.fromkeys(supplied, [0.0]), **(survey or {})})
            handle.call("get_outline", outline)
        return outline

    def shot(self, number: int) -> Simulation:
        """One shot as a simulation with a plan of its own, so that it can have its own model."""
        return self._part(number)

    def _part(self, shot: int | None) -> Simulation:
        """A copy with a plan of its own, of one shot or of all."""
        if shot not in self._shots:
            settings = self._settings | {"out": None} | ({} if shot is None else {"shot": shot})
            self._shots[shot] = object.__new__(type(self))._open(self._script, settings, self._own)
            self._shots[shot]._share_samples(self)
        return self._shots[shot]

    def close(self) -> None:
        """Frees the memory now, not when the object is collected."""
        with self._handle as handle:
            self._shots.clear()
            handle.close()

    def __enter__(self) -> Simulation:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _least_squares(observed: Arrays, shots: int) -> Loss:
    def loss(shot: int, results: Arrays) -> tuple[float, Arrays]:
        for name, values in observed.items():
            if name not in results:
                raise InputError(f"{name} is observed, but the simulation gives only {', '.join(results)}")
            if values.shape != (shape := (shots, *results[name].shape)):
                raise InputError(f"the observed {name} is {values.shape}, but the simulation gives {shape}")
        residuals = {name: results[name].astype(float) - values[shot] for name, values in observed.items()}
        return sum(0.5 * float(np.sum(residual**2)) for residual in residuals.values()), residuals

    return loss

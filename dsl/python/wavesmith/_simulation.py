from __future__ import annotations

import dataclasses
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import reduce
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _lua
from ._arrays import Dense, dense, is_array
from ._errors import InputError
from ._handle import GENERATED, Handle, encode
from ._library import ffi, new, text, view, view_of

Arrays = dict[str, NDArray[Any]]
Loss = Callable[[int, Arrays], tuple[float, Mapping[str, ArrayLike]]]
_Script = tuple[str, str | None, Mapping[str, object]]  # its name, its text unless it is a file, and its options
_Collected = TypeVar("_Collected")

POINTS = ("sources", "receivers")  # the results that are positions
_SETTINGS = (
    "backend",
    "threads",
    "device",
    "schedule",
    "out",
    "format",
    "pictures",
    "picture_format",
    "picture_size",
    "overwrite",
    "memory",
    "every",
    "compressed",
)
# What only migration and inversion read, and `by`, which is an argument of `gradient`.
_UNUSED = ("inversion", "scattered", "iterations", "batch", "by")
_AXES = {1: ("nx",), 2: ("nx", "nz"), 3: ("nx", "ny", "nz")}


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
    for name in names:
        if name in _UNUSED:
            raise InputError(f"no method of a Simulation reads {name} from here; leave it out")


def _take_arrays(keys: dict[str, Any]) -> dict[str, Dense]:
    """Moves the arrays out of the model and the initial fields, and lets them give the grid its size."""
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
    return arrays


class _LossCallback:
    """Carries a Python loss into the library, and its exceptions out again."""

    def __init__(self, loss: Loss) -> None:
        self.loss = loss
        self.raised: BaseException | None = None

    def __call__(self, _: object, shot: int, terms: Any, count: int, share: Any) -> bool:
        try:
            by_name = {text(term.name): term for term in terms[0:count]}
            values = {name: view_of(term.values).copy() for name, term in by_name.items()}
            share[0], derivatives = self.loss(shot, dict(values))
            for name, derivative in derivatives.items():
                if name not in values or np.shape(derivative) != values[name].shape:
                    shapes = ", ".join(f"{key} {array.shape}" for key, array in values.items())
                    raise InputError(f"the loss gives a derivative {name} {np.shape(derivative)}, but got {shapes}")
                view(by_name[name].derivative, np.dtype(float), values[name].shape)[...] = derivative
        except BaseException as error:
            self.raised = error
        return self.raised is None


class Simulation:
    """A simulation that is planned and compiled once, and then runs with any values.

    The keywords are the keys of a script's `simulation { ... }`, and the settings backend, threads, device,
    schedule, out, format, pictures, picture_format, picture_size, memory, every and compressed.
    `equations` may be the name of a stock physics.
    Arrays are indexed [x][y][z].

    Each method takes arrays by keyword, which stand in for the simulation's own during that call: a material by its
    name, initial_FIELD, and wavelets as (shots, sources, samples). They may lie on the GPU, as CuPy's do.
    """

    def __init__(self, equations: str | _lua.Lua, **keys: Any) -> None:
        search = keys.get("inversion")
        only_estimates = isinstance(search, Mapping) and set(search) == {"estimate_wavelets"}
        _refuse_unused(name for name in keys if name != "inversion" or not only_estimates)
        settings = {name: keys.pop(name) for name in _SETTINGS if name in keys}
        arrays = _take_arrays(keys)
        keys["equations"] = _lua.physics(equations) if isinstance(equations, str) else equations
        self._open((GENERATED, f"return simulation {_lua.write(keys)}", {}), settings, arrays)

    @classmethod
    def from_script(
        cls, path: str | os.PathLike[str], options: Mapping[str, object] | None = None, **settings: object
    ) -> Simulation:
        """`options` are what name=value is on the command line."""
        return cls.__new__(cls)._open((os.fspath(path), None, dict(options or {})), settings, {})

    @classmethod
    def from_text(cls, text: str, options: Mapping[str, object] | None = None, **settings: object) -> Simulation:
        return cls.__new__(cls)._open(("script", text, dict(options or {})), settings, {})

    def _open(self, script: _Script, settings: dict[str, object], own: dict[str, Dense]) -> Simulation:
        _refuse_unused(settings)
        self._script, self._settings, self._own = script, settings, own
        name, source, options = script
        self._handle = Handle()
        self._shots: dict[int | None, Simulation] = {}
        self._moment: Moment | None = None
        self._replans = 0
        for setting, value in {"keep": True, **settings}.items():
            self._handle.set(setting, value)
        for option, value in options.items():
            self._handle.call("set_option", encode(option), encode(value))
        self._handle.work("load_text", encode(name), None if source is None else encode(source))
        if not self._handle.ask("has_simulation"):
            raise InputError(f"{name} returns no simulation; end it with return simulation {{ ... }}")
        return self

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
            plain: list[Any] = [text(value) if isinstance(value, ffi.CData) else value for value in values]
        return Report(*plain)

    def run(self, **arrays: ArrayLike) -> Arrays:
        """Runs every shot. The results are named and shaped like the files of `wavesmith run`."""
        return self._run(arrays, Handle.results)

    def _run(self, arrays: Mapping[str, object], collect: Callable[[Handle], _Collected]) -> _Collected:
        with self._handle as handle:
            self._bind(arrays)
            handle.run()
            return collect(handle)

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
    def results(self) -> Arrays:
        """Those of the last call that ran to its end."""
        with self._handle as handle:
            return handle.results()

    def gradient(
        self, by: str | Sequence[str], loss: Loss | Mapping[str, ArrayLike] | None = None, **arrays: ArrayLike
    ) -> tuple[float, Arrays]:
        """A loss, and its exact gradient by each material, initial_FIELD or wavelets that `by` names.

        `loss` is one of three. Observed results: traces count by the simulation's misfit and weights, and final fields
        by half the sum of squared differences. A function of a shot's number and results, which gives that shot's share
        of the loss and its derivatives by those results. None, for the simulation's own loss or its setting `observed`.
        """
        names = [by] if isinstance(by, str) else list(by)

        def collect(handle: Handle) -> tuple[float, Arrays]:
            return float(handle.result("misfit").sum()), {name: handle.result(f"gradient_{name}") for name in names}

        if loss is None or callable(loss):
            return self._gradient(names, loss, arrays, collect)
        # So that the results of a run can be given as they are.
        data = {name: loss[name] for name in loss if name not in POINTS and not name.startswith("snapshots_")}
        finals = {name: np.asarray(data.pop(name)) for name in list(data) if name.startswith("final_")}
        if not (data or finals):
            raise InputError("the observed data hold no traces and no final fields")
        parts = []
        if data:
            traces = {name: dense(f"the observed {name}", values) for name, values in data.items()}
            traces |= {name: dense(name, loss[name]) for name in POINTS if name in loss and np.size(loss[name])}
            parts.append(self._gradient(names, None, arrays, collect, traces))
        if finals:
            shots = self._outline(arrays, {name: arrays[name] for name in arrays.keys() & {"shots", *POINTS}}).shots
            parts.append(self._gradient(names, _least_squares(finals, shots), arrays, collect))
        return sum(part[0] for part in parts), {
            name: reduce(np.add, (part[1][name] for part in parts)) for name in names
        }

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
                handle.work("gradient", ffi.callback("wavesmith_loss *", callback) if callback else None, None)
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

    def _align_shots(self) -> bool:
        """Gives the shots one dt, if their own plans gave them different time axes. True if they must run again."""
        shots = [simulation for number, simulation in self._shots.items() if number is not None]
        planned = [simulation.report for simulation in (self, *shots) if simulation._handle.ask("get_report")]
        if len({(report.sample, report.samples) for report in planned}) == 1:
            return False
        dt = self.report.dt if self._handle.ask("get_report") else min(report.dt for report in planned)
        for simulation in shots:
            simulation._set("dt", repr(dt))
        return True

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
            simulation = object.__new__(type(self))._open(self._script, settings, self._own)
            if self._handle.ask("get_report") and self.report.sample == self.report.dt:
                simulation._set("dt", repr(self.report.dt))  # so that its samples are at this simulation's times
            self._shots[shot] = simulation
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

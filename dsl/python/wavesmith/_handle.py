"""One handle of the C library: statuses become exceptions, and Ctrl-C stops a call."""

from __future__ import annotations

import atexit
import json
import logging
import os
import re
import sys
import threading
import time
import warnings
import weakref
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from concurrent.futures import TimeoutError as Timeout
from contextlib import suppress
from functools import cache
from itertools import count, takewhile
from queue import SimpleQueue
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arrays import Dense, OnGpu, describe
from ._errors import InputError, InputWarning, RunError
from ._library import ffi, function_pointer, library, new, text, view_of
from ._progress import Progress

# The name of a script that the package wrote. Its lines mean nothing to the user.
GENERATED = "(python)"

_STOPPED_BY_FUNCTION = "stopped by a function of the problem"

# A run shorter than this many seconds stays on the calling thread: Ctrl-C can wait, and waking the worker is slow.
_BRIEF = 0.2


def _is_forked_child() -> bool:
    with suppress(OSError), open("/proc/self/stat", "rb") as status:
        return bool(int(status.read().rpartition(b")")[2].split()[6]) & 0x40)  # PF_FORKNOEXEC
    return False


# The library prepares OpenMP for any later fork. After an earlier one, the main thread may still count on
# OpenMP threads that it has lost, so it makes no call that could use them.
_IMPORTED_AFTER_FORK = _is_forked_child()

Description = dict[str, dict[str, Any]]  # as wavesmith_describe_arrays gives it
_Job = tuple[Future[int], Callable[[], int]]


def _complete(outcome: Future[int], call: Callable[[], int]) -> None:
    if outcome.set_running_or_notify_cancel():
        try:
            outcome.set_result(call())
        except BaseException as error:
            outcome.set_exception(error)


@cache
def _worker() -> SimpleQueue[_Job]:
    """One lasting thread, so that OpenMP keeps its own threads from call to call."""
    jobs: SimpleQueue[_Job] = SimpleQueue()

    def serve() -> None:
        while True:
            _complete(*jobs.get())

    threading.Thread(target=serve, name="wavesmith", daemon=True).start()
    return jobs


def _await(outcome: Future[int], progress: Progress | None = None) -> int:
    # A signal that lands on another thread does not wake this one.
    while not outcome.done():
        with suppress(Timeout):
            outcome.exception(timeout=0.1)
        if progress:
            progress.show()
    return outcome.result()


os.register_at_fork(after_in_child=_worker.cache_clear)
atexit.register(library.wavesmith_stop_compiling)


def _text(message: Any) -> str:
    return re.sub(rf"^({re.escape(GENERATED)}|\(keys\))(:\d+)?: ", "", text(message))


def _frames_to_caller() -> int:
    """So that a warning names the user's line."""
    level, frame = 1, sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__", "").split(".")[0] in (__package__, "torch"):
        level, frame = level + 1, frame.f_back
    return level


def encode(value: object) -> bytes:
    """A setting, an option or a path, as the library reads it."""
    if isinstance(value, (bool, np.bool_)):
        return b"true" if value else b"false"
    encoded = os.fsencode(value if isinstance(value, os.PathLike) else str(value))
    if b"\0" in encoded:
        raise InputError(f"{value!r} holds a null character")
    return encoded


class Handle:
    """`with handle` gives it to one caller at a time."""

    def __init__(self, shows_progress: bool = False) -> None:
        self.address = library.wavesmith_create()
        if not self.address:
            raise MemoryError
        self.close = weakref.finalize(self, library.wavesmith_destroy, self.address)
        self.close.atexit = False  # a daemon thread may still be in a call
        self._bound: dict[str, dict[str, Dense]] = {"bind": {}, "bind_observed": {}, "bind_change": {}}
        self._stream, self._array = 0, new("array")
        self._busy = threading.Lock()
        self._warnings: list[str] = []
        self._runs_briefly = self._warned = False
        pending = self._warnings  # so that the callbacks do not keep the handle alive
        progress = self._progress = Progress() if shows_progress else None
        self._raised: list[BaseException] = []
        self._doubts: list[BaseException] = []
        self._functions: list[object] = []

        def note(_: object, message: Any) -> None:
            logging.getLogger("wavesmith").info(_text(message))
            if progress:
                progress.note = _text(message)

        kinds = {name: member.type for name, member in ffi.typeof("wavesmith_callbacks").fields}
        self._callbacks = {
            "note": function_pointer(kinds["note"], note),
            "warning": function_pointer(kinds["warning"], lambda _, message: pending.append(_text(message))),
        }
        self._report = function_pointer(kinds["progress"], progress.report) if progress else None
        self.ask("set_callbacks", new("callbacks", **self._callbacks))

    def __enter__(self) -> Handle:
        if not self._busy.acquire(blocking=False):
            raise InputError("this simulation is in use; give each thread its own")
        return self

    def __exit__(self, *_: object) -> None:
        self._busy.release()

    def callback(self, kind: str, function: Callable[..., None], is_probed: bool = False) -> Any:
        """A function for the library, which lasts as long as the handle. The call under way raises what it raises.

        If it `is_probed`, the library also tries it where it need not work, so an exception counts only if the call
        then stops.
        """
        raised, doubts = self._raised, self._doubts

        def guarded(*arguments: Any) -> bool:
            try:
                if not raised:
                    function(*arguments)
            except BaseException as error:
                (doubts if is_probed and isinstance(error, Exception) else raised).append(error)
                return False
            return not raised

        self._functions.append(function_pointer(f"{kind} *", guarded))
        return self._functions[-1]

    def text_of(self, name: str, *arguments: Any) -> str:
        """A long call whose last argument gets text."""
        pointer = ffi.new("const char **")
        self.work(name, *arguments, pointer)
        return text(pointer[0])

    def describe_arrays(self) -> Description:
        pointer = ffi.new("const char **")
        self.call("describe_arrays", pointer)
        description: Description = json.loads(ffi.string(pointer[0]))
        return description

    def ask(self, name: str, *arguments: Any) -> Any:
        """Makes a call of the library, and does not check its result. None is a null pointer."""
        if not self.close.alive:
            raise InputError("the simulation is closed")
        return getattr(library, f"wavesmith_{name}")(self.address, *[ffi.NULL if a is None else a for a in arguments])

    def call(self, name: str, *arguments: Any) -> None:
        if _IMPORTED_AFTER_FORK:
            return self.work(name, *arguments)
        return self._check(self.ask(name, *arguments))

    def work(self, name: str, *arguments: Any) -> None:
        """A call that may take long. Python takes signals only on the main thread, so that one just waits."""
        if threading.current_thread() is not threading.main_thread():
            return self._check(self.ask(name, *arguments))
        outcome: Future[int] = Future()
        if self._progress:
            self._progress.start()
            self.ask("set_callbacks", new("callbacks", progress=self._report, **self._callbacks))
        try:
            _worker().put((outcome, lambda: self.ask(name, *arguments)))
            status = _await(outcome, self._progress)
        except BaseException:
            while not (outcome.cancel() or outcome.done()):
                with suppress(KeyboardInterrupt):  # the library still reads the caller's arrays
                    self.ask("stop")
                    _await(outcome)
            self.ask("step", -1, None)  # fails, and so clears a stop request that came too late
            self._warnings.clear()
            self._raised.clear()
            raise
        finally:
            if self._progress:
                self.ask("set_callbacks", new("callbacks", **self._callbacks))  # a brief run reports nothing
                self._progress.erase()
        return self._check(status)

    def run(self) -> None:
        briefly, self._runs_briefly = self._runs_briefly, False
        start = time.monotonic()
        (self.call if briefly else self.work)("run")
        # Not after a warning: its callback would swallow Ctrl-C on this thread.
        self._runs_briefly = time.monotonic() - start < _BRIEF and not self._warned

    def _check(self, status: int) -> None:
        self._warned = bool(self._warnings)
        if status and self._doubts and _STOPPED_BY_FUNCTION in text(self.ask("message")):
            self._raised.append(self._doubts[-1])
        self._doubts.clear()
        if self._raised:
            self._warnings.clear()
            raise self._raised.pop()
        while self._warnings:
            warnings.warn(self._warnings.pop(0), InputWarning, stacklevel=_frames_to_caller())
        if status:
            raise (InputError if status == library.WAVESMITH_BAD_INPUT else RunError)(_text(self.ask("message")))

    def set(self, setting: str, value: object) -> None:
        self.call("set", encode(setting), None if value is None else encode(value))

    def bind(self, inputs: Mapping[str, Dense], observed: Mapping[str, Dense], changes: Mapping[str, Dense]) -> None:
        """Makes these the only bound arrays."""
        on_gpu = [a for arrays in (inputs, observed, changes) for a in arrays.values() if isinstance(a, OnGpu)]
        streams = {values.stream for values in on_gpu if values.stream is not None}
        if len(streams) > 1:
            raise InputError("the arrays on the GPU belong to different streams; use one")
        if (stream := streams.pop() if streams else 0) != self._stream:
            self.ask("set_stream", ffi.cast("void *", stream))
            self._stream = stream
        for lent in on_gpu:
            lent.await_on(stream)
        for call, arrays in ("bind", inputs), ("bind_observed", observed), ("bind_change", changes):
            bound = self._bound[call]
            for name in bound.keys() - arrays.keys():
                self.call(call, encode(name), None)
                del bound[name]
            for name, values in arrays.items():
                self.call(call, encode(name), new("array", **describe(values)))
                bound[name] = values

    def is_bound(self, name: str) -> bool:
        return name in self._bound["bind"]

    def view_of(self, kind: str, name: bytes) -> NDArray[Any]:
        self.call(f"get_{kind}", name, self._array)
        return view_of(self._array)

    def result_names(self) -> list[str]:
        return [text(name) for name in takewhile(bool, (self.ask("result_name", index) for index in count()))]

    def result(self, name: str) -> NDArray[Any]:
        return self.view_of("result", name.encode()).copy()

    def results(self) -> dict[str, NDArray[Any]]:
        return {name: self.result(name) for name in self.result_names()}

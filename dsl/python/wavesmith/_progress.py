"""A line on the standard error stream that says how far a long call has come."""

from __future__ import annotations

import shutil
import sys
import time

_PATIENCE = 1.0  # seconds before it appears
_BAR = 24


def is_watched() -> bool:
    return "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())


class Progress:
    """The library's thread reports to it, and the waiting thread shows it."""

    def __init__(self) -> None:
        self.share, self.note = 0.0, ""
        self._started, self._width = time.monotonic(), 0

    def start(self) -> None:
        self.share, self.note, self._started = 0.0, "", time.monotonic()

    def report(self, _: object, done: float, total: float) -> bool:
        self.share = min(done / total, 1) if total > 0 else 0
        return True

    def show(self) -> None:
        if (seconds := time.monotonic() - self._started) >= _PATIENCE:
            bar = ("#" * int(_BAR * self.share)).ljust(_BAR, ".")
            line = f"[{bar}] {self.share:4.0%} {seconds:4.0f} s  {' '.join(self.note.split())}"
            self._write(line[: shutil.get_terminal_size((120, 24)).columns - 1])

    def erase(self) -> None:
        if self._width:
            self._write("")

    def _write(self, line: str) -> None:
        print("\r" + line.ljust(self._width), end="" if line else "\r", file=sys.stderr, flush=True)
        self._width = len(line)

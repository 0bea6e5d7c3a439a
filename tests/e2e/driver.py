"""Runs the wavesmith program in a scratch folder. WAVESMITH names the program, and BACKEND the back end."""

from __future__ import annotations

import json
import os
import subprocess
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("WAVESMITH", ROOT / "build/wavesmith")).resolve()
PACKAGE = PROGRAM.parent / "python"  # holds the Python package
BACKEND = os.environ.get("BACKEND", "cpu")

ROCK = {"vp": 3000, "vs": 1732, "rho": 2200}

# A small simulation that tests change a key or two of. Text stands for Lua source.
SMALL: dict[str, Any] = {
    "equations": "physics.elastic",
    "grid": {"nx": 41, "nz": 31, "spacing": 10},
    "model": ROCK,
    "boundary": {"all": "absorb(8)"},
    "time": {"steps": 150, "dt": 0.001},
    "sources": [{"at": [153.7, 141.2], "wavelet": "ricker(15, 0.08)", "force": [0.6, 0.8]}],
    "receivers": [[301.5, 88.8], [90, 220]],
    "record": ['"vz"'],
}


def names(*words: str) -> list[str]:
    """A list of Lua strings."""
    return [json.dumps(word) for word in words]


def misfit(got: ArrayLike, exact: ArrayLike) -> float:
    """Relative L2 misfit of the worst entry along the first axis, with no scaling or shift."""
    a, b = np.asarray(got, dtype=float), np.asarray(exact, dtype=float)
    assert a.shape == b.shape
    return float(np.max([np.linalg.norm(x - y) / np.linalg.norm(y) for x, y in zip(a, b, strict=True)]))


@dataclass(frozen=True)
class Results:
    folder: Path
    stdout: str
    stderr: str

    def __getitem__(self, name: str) -> NDArray[Any]:
        return np.asarray(np.load(self.folder / f"{name}.npy"))

    def vectors(self, *components: str) -> NDArray[Any]:
        """(receivers, components, samples) of the first shot."""
        return np.stack([self[name][0] for name in components], axis=1)

    @property
    def report(self) -> dict[str, Any]:
        return dict(json.loads((self.folder / "run.json").read_text()))


class Driver:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._serial = count()

    def lua(self, value: Any) -> str:
        """Lua source for a value. An array is saved, and becomes its file's name."""
        if isinstance(value, np.ndarray):
            path = self.folder / f"array{next(self._serial)}.npy"
            np.save(path, value)
            value = path
        if isinstance(value, Path):
            return json.dumps(str(value), ensure_ascii=False)
        if isinstance(value, dict):
            return "{ " + ", ".join(f"{key} = {self.lua(item)}" for key, item in value.items()) + " }"
        if isinstance(value, (list, tuple)):
            return "{ " + ", ".join(map(self.lua, value)) + " }"
        return str(value).lower() if isinstance(value, bool) else str(value)

    def write(self, text: str) -> Path:
        path = self.folder / "case.lua"
        path.write_text(text)
        return path

    def script(self, preamble: str = "", ending: str = "return sim", **changes: Any) -> Path:
        """SMALL with these keys changed, one key a line; None removes a key."""
        keys = {key: value for key, value in {**SMALL, **changes}.items() if value is not None}
        body = "".join(f"  {key} = {self.lua(value)},\n" for key, value in keys.items())
        return self.write(f"{preamble}\nlocal sim = simulation {{\n{body}}}\n{ending}\n")

    def call(self, *words: object) -> subprocess.CompletedProcess[str]:
        command = [str(PROGRAM), *map(str, words)]
        return subprocess.run(command, capture_output=True, text=True, cwd=self.folder, timeout=600, check=False)

    def run(self, script: Path, *words: object, pictures: bool = False, command: str = "run") -> Results:
        out = self.folder / f"out{next(self._serial)}"
        # One thread unless `words` ask for more: the grids are small, and the suites run side by side.
        flags = ["--backend", BACKEND, "--threads", 1, "--out", out, *["--no-pictures"] * (not pictures)]
        done = self.call(command, script, *flags, *words)
        assert done.returncode == 0, done.stderr
        return Results(out, done.stdout, done.stderr)

    def simulate(self, preamble: str = "", **changes: Any) -> Results:
        return self.run(self.script(preamble, **changes))

    def failure(self, script: Path, *words: object, command: str = "run") -> str:
        """The message with which a run is stopped."""
        done = self.call(command, script, "--backend", BACKEND, "--threads", 1, "--no-pictures", *words)
        assert done.returncode == 1, done.stderr
        return done.stderr

    def refusal(self, script: Path, *words: object, command: str = "run") -> str:
        """The message with which a run is refused."""
        done = self.call(command, script, "--backend", BACKEND, *words)
        assert done.returncode == 2, done.stderr
        return done.stderr

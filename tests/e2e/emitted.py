"""Scripts for the tests of emit, and ways to build and check what it writes."""

import os
import re
import subprocess
from pathlib import Path

import numpy as np
from driver import ROOT, Driver, Results, names

SURVEY = {
    "boundary": {"all": "absorb(8)", "top": '"free"'},
    "model": {"vp": "function(x, z) return 2800 + z end", "vs": 1500, "rho": 2200},
    "time": {"duration": 0.06, "sample": 0.0025, "dt": 0.001},
    "shots": [
        {"receivers": [[120, 100]]},
        {"sources": [{"at": [x, 50], "wavelet": "ricker(20, 0.02)", "pressure": 1} for x in (100, 215)]},
        {"receivers": "line({ 0, 10 }, { 400, 30 }, 19)"},
    ],
    "initial": {"sxx": "function(x, z) return 1e-6 * math.sin(x / 50) end", "szz": 1e-7},
    "record": names("vz", "p"),
    "snapshots": {"fields": names("vx", "p"), "every": 0.0213, "stride": 2},
    "final": names("vx", "sxz"),
}

# Names that are keywords, end a comment, or differ only in case; a periodic axis; and two time levels.
AWKWARD = """
local eq = equations(function()
  local a, b, c = field("int"), field("*/ x"), field("INT")
  local k = material('a"b')
  Dtt[a] = k^2 * (Dxx(a) + Dzz(a))
  Dtt[b] = k^2 * Dxx(b) + 100 * a
  Dtt[c] = k^2 * Dzz(c) + 100 * b
end)
return simulation {
  equations = eq, precision = "float64", model = { ['a"b'] = 2000 },
  grid = { nx = 24, nz = 20, spacing = 10 }, boundary = { all = "periodic" }, time = { steps = 41, dt = 0.002 },
  initial = { int = function(x, z) return math.exp(-((x - 40)^2 + (z - 90)^2) / 900) end },
  receivers = { { 33, 44 } }, record = { "*/ x" }, final = { "int", "INT" },
}"""


def execute(folder: Path, *command: str | Path) -> subprocess.CompletedProcess[str]:
    alone = {**os.environ, "OMP_NUM_THREADS": "2", "OMP_WAIT_POLICY": "passive"}
    return subprocess.run(command, cwd=folder, env=alone, capture_output=True, text=True, timeout=600, check=False)


def succeed(folder: Path, *command: str | Path) -> str:
    """What a command prints. It must not even warn."""
    done = execute(folder, *command)
    assert (done.returncode, done.stderr) == (0, ""), done.stderr
    return done.stdout


def emit(ws: Driver, script: Path, *words: object, name: str = "emitted") -> Path:
    done = ws.call("emit", script, *words, "--out", ws.folder / name)
    assert done.returncode == 0, done.stderr
    return ws.folder / name


def build_line(source: Path) -> list[str]:
    (line,) = re.findall(r"^ \* +((?:cc|nvcc) .*)$", source.read_text(), re.MULTILINE)
    return str(line).split()


def build_plain(folder: Path) -> None:
    """Quickly, and with every warning. CUDA is built for the host."""
    if (folder / "simulate.c").exists():
        succeed(
            folder, *build_line(folder / "simulate.c"), "-O0", "-std=c11", "-Wall", "-Wextra", "-Wshadow", "-pedantic"
        )
        return
    source = (folder / "simulate.cu").read_text()
    source = re.sub(r"(\w+)<<<(.*?)>>>(\(.*?\));", r"launch(\2, [=] { \1\3; });", source, flags=re.DOTALL)
    (folder / "on_host.cpp").write_text(source)
    succeed(folder, "g++", "-Wall", "-include", ROOT / "tests/shim/plain_cuda.hpp", "on_host.cpp", "-o", "simulate")


def assert_close(folder: Path, expected: Results, tolerance: float, pattern: str = "*.npy") -> None:
    """The plain program's results against a run's."""
    files = [path for path in expected.folder.glob(pattern) if path.stem not in ("sources", "receivers")]
    assert any(np.load(path).any() for path in files)
    for path in files:
        got, wanted = np.load(folder / "out" / path.name), np.load(path)
        assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype), path.name
        assert np.linalg.norm(got.astype(float) - wanted) <= tolerance * np.linalg.norm(wanted.astype(float)), path.name


def assert_transposed(printed: str, tolerance: float) -> None:
    pairs = re.findall(r"dot-product test: (\S+) = (\S+)", printed)
    assert any(float(forwards) for forwards, _ in pairs)
    for forwards, backwards in pairs:
        assert abs(float(forwards) - float(backwards)) <= tolerance * abs(float(forwards))

"""Runs the wavesmith program under mpiexec."""

import os
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from driver import BACKEND, PROGRAM, ROCK, Driver, Results, names

# Both stay on this machine's loopback, and allow more ranks than cores.
LAUNCHERS = {
    "mpich": "mpiexec.mpich -launcher fork -hosts 127.0.0.1 -iface lo",
    "openmpi": "mpiexec.openmpi --allow-run-as-root --oversubscribe --quiet --bind-to none --mca pml ob1 "
    "--mca btl self,vader --mca oob_tcp_if_include lo",
}
INSTALLED = [name for name, command in LAUNCHERS.items() if shutil.which(command.split()[0])]
needs_mpi = pytest.mark.skipif(not INSTALLED, reason="no mpiexec")
SHIM = PROGRAM.parent / "shim"
ON_SHIM = {} if BACKEND == "cuda" else {"LD_LIBRARY_PATH": str(SHIM), "WAVESMITH_NVRTC": "libcuda.so.1"}
needs_gpu = pytest.mark.skipif(bool(ON_SHIM) and not SHIM.is_dir(), reason="the CUDA shim is not built")


def launch(
    ws: Driver, ranks: int, *words: object, launcher: str | None = None, through: Sequence[str] = (), **variables: str
) -> subprocess.CompletedProcess[str]:
    command = [*LAUNCHERS[launcher or INSTALLED[0]].split(), "-n", ranks, *through, PROGRAM, *words]
    environment = {**os.environ, "UCX_TLS": "self,sm", **variables}
    return subprocess.run(
        list(map(str, command)), capture_output=True, text=True, cwd=ws.folder, timeout=300, env=environment
    )


def split(
    ws: Driver, ranks: int, how: str, script: Path, *words: object, verb: str = "run", folder: str = "", **more: Any
) -> Results:
    out = ws.folder / (folder or f"{verb}-{how}{ranks}")
    flags = ["--backend", BACKEND, "--threads", 1, "--no-pictures", "--split", how, "--out", out]
    done = launch(ws, ranks, verb, script, *flags, *words, **more)
    assert done.returncode == 0, done.stderr
    results = Results(out, done.stdout, done.stderr)
    assert results.report["ranks"] == ranks
    return results


def alone(ws: Driver, verb: str, script: Path, *words: object) -> Results:
    done = ws.call(verb, script, "--backend", BACKEND, "--threads", 1, "--no-pictures", "--out", verb, *words)
    assert done.returncode == 0, done.stderr
    return Results(ws.folder / verb, done.stdout, done.stderr)


def assert_same_files(got: Results, expected: Results) -> None:
    files = sorted(path.name for path in expected.folder.iterdir() if path.suffix in (".npy", ".sgy", ".bin"))
    assert len(files) > 2
    for name in files:
        assert (got.folder / name).read_bytes() == (expected.folder / name).read_bytes(), name
        assert not name.endswith(".npy") or expected[name[:-4]].any(), name
    assert got.report["dt"] == expected.report["dt"]
    assert got.report["cells"] == expected.report["cells"]


def rough(shape: tuple[int, ...], materials: Mapping[str, float] = ROCK, seed: int = 1) -> dict[str, Any]:
    random = np.random.default_rng(seed)
    return {name: (value * (1 + 0.1 * random.random(shape))).astype("f4") for name, value in materials.items()}


PULSE = {"wavelet": "ricker(20, 0.05)", "pressure": 1}


def survey(**changes: Any) -> dict[str, Any]:
    """Points every half cell or so, and sources on the cuts of two, three and four ranks."""
    source = {"wavelet": "ricker(20, 0.05)", "force": [0.6, 0.8]}
    return {
        "grid": {"nx": 120, "nz": 25, "spacing": 10, "origin": [-3.3, 0]},
        "model": rough((120, 25)),
        "boundary": {"all": "absorb(6)", "top": '"free"'},
        "time": {"duration": 0.2, "sample": 0.002},
        "shots": [
            {"sources": [{"at": [596.7, 52.5], **source}, {"at": [263.1, 0], **source}]},
            {"sources": [{"at": [381.2, 100], **source}], "receivers": [[370, 7], [5, 99]]},
            {"sources": [{"at": [803.9, 141], **source}, {"at": [930, 10], **source}]},
            {"sources": [{"at": [0, 200], **source}]},
            {"sources": [{"at": [1180, 30], **source}]},
        ],
        "receivers": "line({ -3.3, 0 }, { 1186.7, 60 }, 211)",
        "record": names("vx", "p"),
        "final": names("sxz"),
        "snapshots": {"fields": names("vz", "p"), "every": 0.033, "stride": 3},
        **changes,
    }

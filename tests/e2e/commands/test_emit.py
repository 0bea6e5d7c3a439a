"""Emitted folders build without warnings, and give a run's bits."""

import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from driver import PROGRAM, ROOT, names

EXAMPLES = ROOT / "examples"
SHORTER = {
    "ocean_bottom": ["snapshots=false"],
    "topography": ["snapshots=false"],
    "heat": ["duration=4"],
    "collocated2d": ["size=205", "steps=100"],
    "marmousi": ["folder=.", "shots=2", "duration=0.5"],
}
RUN_BY_THEMSELVES = {"convergence", "fwi", "marmousi_fwi"}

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
  grid = { nx = 24, nz = 20, spacing = 10 }, boundary = { all = "periodic" }, time = { steps = 41 },
  initial = { int = function(x, z) return math.exp(-((x - 40)^2 + (z - 90)^2) / 900) end },
  receivers = { { 33, 44 } }, record = { "*/ x" }, final = { "int", "INT" },
}"""


def execute(folder, *command):
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=600, check=False)


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    """Emits and makes. Every folder of a target has the same runtime, so each compiler builds that once."""
    kept = tmp_path_factory.mktemp("objects")

    def build(ws, script, *words, target="c", compiler="gcc", make=()):
        folder, runtime = ws.folder / 'it\'s "emitted"', kept / f"{target}-{compiler}"
        done = ws.call("emit", script, *words, "--target", target, "--out", folder)
        assert done.returncode == 0, done.stderr
        if runtime.exists():
            shutil.copytree(runtime, folder / "objects/support", copy_function=shutil.copy, dirs_exist_ok=True)
        made = execute(folder, "make", "-s", "-j2", f"CC={compiler}", "all", *make)
        assert (made.returncode, made.stderr) == (0, "")
        shutil.copytree(folder / "objects/support", runtime, dirs_exist_ok=True)
        return folder

    return build


def assert_same_files(folder, expected):
    done = execute(folder, "./simulate")
    assert done.returncode == 0, done.stderr
    files = {path.name: path.read_bytes() for path in expected.folder.glob("*.npy")}
    assert {path.name for path in (folder / "out").iterdir()} == set(files)
    for name, content in files.items():
        assert (folder / "out" / name).read_bytes() == content, name
    assert any(np.load(folder / "out" / name).any() for name in set(files) - {"sources.npy", "receivers.npy"})


@pytest.mark.parametrize("name", sorted({path.stem for path in EXAMPLES.glob("*.lua")} - RUN_BY_THEMSELVES))
def test_example(ws, build, name):
    for material, value in {"vp": 1500, "vs": 0, "rho": 1000}.items():
        np.full((500, 174), value, "<f4").tofile(ws.folder / f"marmousi_II_marine.{material}")
    words = EXAMPLES / f"{name}.lua", *SHORTER.get(name, [])
    assert_same_files(build(ws, *words), ws.run(*words))


@pytest.mark.parametrize(("compiler", "schedule"), [("gcc", "wavefront:steps=3,z=16,batch=2"), ("clang", "plain")])
def test_survey(ws, build, compiler, schedule):
    script = ws.script(**SURVEY)
    folder = build(ws, script, "--schedule", schedule, compiler=compiler)
    assert schedule.split(",")[0] in (folder / "README.md").read_text()
    assert_same_files(folder, ws.run(script))
    assert (folder / "kernels.c").read_text() == ws.call("emit", script, "--schedule", schedule, "--kernel-only").stdout


def test_layers_that_damp_late(ws, build):
    script = ws.script(time={"duration": 3}, final=names("vx"))
    assert_same_files(build(ws, script), ws.run(script))


def test_three_dimensions(ws, build):
    source = {"at": [55, 41, 38], "wavelet": "ricker(30, 0.02)", "pressure": 1}
    script = ws.script(
        equations="physics.acoustic",
        model={"vp": 2000, "rho": 1000},
        grid={"nx": 12, "ny": 10, "nz": 9, "spacing": 10},
        boundary={"left": "absorb(4)"},
        time={"steps": 30},
        sources=[source],
        receivers=[[20, 30, 40]],
        snapshots={"fields": names("p"), "every": 0.02, "slice": {"y": 40}},
    )
    assert_same_files(build(ws, script), ws.run(script))


@pytest.mark.parametrize("schedule", ["sweep", "stream:steps=1,batch=2"])
def test_cuda_on_the_shim(ws, build, monkeypatch, schedule):
    script = ws.script(**SURVEY)
    expected = ws.run(script)
    monkeypatch.setenv("WAVESMITH_NVRTC", str(PROGRAM.parent / "shim/libcuda.so.1"))
    monkeypatch.setenv("LD_LIBRARY_PATH", str(PROGRAM.parent / "shim"), prepend=os.pathsep)
    nvcc = f"NVCC={sys.executable} {ROOT}/tests/shim/nvcc.py"
    assert_same_files(build(ws, script, "--schedule", schedule, target="cuda", make=[nvcc]), expected)


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs the CUDA toolkit")
def test_nvcc_builds_without_warnings(ws, build):
    folder = build(ws, ws.script(**SURVEY), "--schedule", "stream:steps=1", target="cuda", make=["ARCH=sm_90"])
    assert (folder / "objects/kernels.fatbin").read_bytes() in (folder / "simulate").read_bytes()


def test_examples_in_c_and_fortran(ws, build):
    script = ws.write(AWKWARD)
    folder, expected = build(ws, script, make=["example", "example_fortran"]), ws.run(script)
    assert_same_files(folder, expected)
    for program in "./example", "./example_fortran":
        _, step, _, peak = execute(folder, program).stdout.splitlines()[-1].split()
        assert (int(step), float(peak)) == (41, pytest.approx(np.abs(expected["final_int"]).max(), rel=1e-8))


CALLER = """
#include "simulation.h"
#include <stdio.h>
static simulation_real u[SIMULATION_NX][SIMULATION_NZ];
int main(void) {
    simulation *s = simulation_create();
    if (simulation_step(s, 1) != 2 || simulation_load(s, "inputs") || simulation_start(s, 1) != 2) return 1;
    u[20][15] = 1;
    if (simulation_start(s, SHOT) || simulation_set(s, FIELD_vz, *u) || simulation_get(s, -1, *u) != 2) return 2;
    if (simulation_step(s, 7) || simulation_step(s, 294) || simulation_get(s, FIELD_sxz, *u)) return 3;
    FILE *file = fopen("u.bin", "wb");
    simulation_destroy(s);
    return fwrite(u, sizeof u, 1, file) != 1 || fclose(file);
}"""


@pytest.mark.parametrize("shot", ["0", "SIMULATION_SILENT"])
def test_own_loop_sets_a_field_and_steps_past_the_end(ws, build, shot):
    sources = [{"at": [153, 141], "wavelet": "function(t) return t < 0.05 and 1e9 or 0 end", "force": [1, 1]}]
    keys = {"boundary": {"all": "absorb(8, { frequency = 9 })"}, "final": names("sxz")}
    folder = build(ws, ws.script(**keys, sources=sources))
    (folder / "example.c").write_text(CALLER.replace("SHOT", shot))
    assert execute(folder, "make", "example").returncode == execute(folder, "./example").returncode == 0
    spike = np.zeros((41, 31))
    spike[20, 15] = 1
    time = {"steps": 301, "dt": 0.001}
    expected = ws.simulate(**keys, sources=sources if shot == "0" else None, initial={"vz": spike}, time=time)
    assert np.array_equal(np.fromfile(folder / "u.bin", "f4"), expected["final_sxz"].ravel())


def test_inputs_are_checked(ws, build):
    folder = build(ws, ws.script(initial={"vx": 1}))
    np.save(folder / "inputs/initial_vx.npy", np.full((41, 31), 2, "f4"))
    assert_same_files(folder, ws.simulate(initial={"vx": 2}))
    results = {path: path.read_bytes() for path in (folder / "out").iterdir()}

    def refusal(*words):
        done = execute(folder, "./simulate", *words)
        assert done.returncode == 2
        assert {path: path.read_bytes() for path in (folder / "out").iterdir()} == results
        return done.stderr

    np.save(folder / "inputs/initial_vx.npy", np.ones((31, 41), "f4"))
    assert "initial_vx.npy: it must keep the shape" in refusal()
    assert "nowhere/plan.bin: No such file" in refusal("out", "nowhere")
    assert ws.call("emit", ws.script(order=8), "--out", "other").returncode == 0
    assert "other kernels" in refusal("out", ws.folder / "other/inputs")
    shot = folder / "inputs/shot_0.bin"
    sound = shot.read_bytes()
    for damaged in sound[:-8] + b"damaged!", sound[:40] + bytes([sound[40] + 1]) + sound[41:]:
        shot.write_bytes(damaged)
        assert "shot_0.bin: it is damaged" in refusal()


def test_users_files_survive(ws):
    out = ws.folder / "out"
    out.mkdir()
    (out / "Makefile").write_text("mine")
    (out / "notes.txt").write_text("mine")
    refused = ws.call("emit", ws.script())
    assert refused.returncode == 2 and "Makefile" in refused.stderr
    assert {path.name: path.read_text() for path in out.iterdir()} == {"Makefile": "mine", "notes.txt": "mine"}

    (out / "Makefile").unlink()
    assert ws.call("emit", ws.script(**SURVEY)).returncode == 0
    assert ws.call("emit", ws.script(), "--target", "cuda").returncode == 0
    assert (out / "notes.txt").exists() and not (out / "kernels.c").exists()
    assert not (out / "inputs/shot_2.bin").exists()

    with (out / "kernels.cu").open("a") as file:
        file.write("// mine")
    assert "kernels.cu" in ws.call("emit", ws.script(order=8), "--target", "cuda").stderr
    assert ws.call("emit", ws.script()).returncode == 0
    assert (out / "kernels.cu").read_text().endswith("// mine")


@pytest.mark.parametrize(
    ("changes", "words", "complaint"),
    [
        ({"aperture": 100}, [], "aperture"),
        ({"time": {"steps": 5, "dt": 1}}, [], "unstable"),
        ({}, ["--schedule", "sweep"], "plain and wavefront"),
        ({"initial": {"vx": "function() return 1e300 end"}}, [], "finite"),
    ],
)
def test_refusals_write_nothing(ws, changes, words, complaint):
    done = ws.call("emit", ws.script(**changes), *words)
    assert done.returncode == 2 and complaint in done.stderr
    assert not (ws.folder / "out").exists()

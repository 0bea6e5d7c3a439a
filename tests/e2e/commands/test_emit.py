"""Emitted folders build without warnings, and give a run's bits."""

import os
import re
import shutil
import sys

import numpy as np
import pytest
from driver import PROGRAM, ROCK, ROOT, names
from emitted import AWKWARD, SURVEY, assert_close, build_plain, emit, execute, succeed

EXAMPLES = ROOT / "examples"
OPTIONS = {
    "ocean_bottom": ["snapshots=false"],
    "topography": ["snapshots=false"],
    "collocated2d": ["size=205"],
    "marmousi": ["folder=.", "shots=2"],
    "rtm": ["shots=2"],
}
# The first steps of an example, recorded near its first source. Other tests let the waves reach the sides.
START = """
local sim = dofile(%s)
local sources, receivers = sim.sources or sim.shots and sim.shots[1].sources, sim.receivers
if receivers and sources then
  receivers = { {} }
  for k, place in ipairs(sources[1].at) do receivers[1][k] = place + 1.3 * sim.grid.spacing end
end
local time = { steps = 25, dt = sim.time.dt, method = sim.time.method, dispersion = "keep" }
return sim:with { time = time, receivers = receivers }"""
RUN_BY_THEMSELVES = {"convergence", "fwi", "marmousi_fwi"}


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    """Emits and makes. Every folder of a target has the same runtime, so each compiler builds that once."""
    kept = tmp_path_factory.mktemp("objects")

    def build(ws, script, *words, target="c", compiler="gcc", make=(), name='it\'s "emitted"'):
        folder, runtime = emit(ws, script, *words, "--target", target, name=name), kept / f"{target}-{compiler}"
        if runtime.exists():
            shutil.copytree(runtime, folder / "objects/support", copy_function=shutil.copy, dirs_exist_ok=True)
        succeed(folder, "make", "-s", "-j2", f"CC={compiler}", "CFLAGS=-O0 -Wall -Wextra", "all", *make)
        own = shutil.ignore_patterns("maps.*")
        shutil.copytree(folder / "objects/support", runtime, ignore=own, dirs_exist_ok=True)
        (runtime / "engine.o").unlink()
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
    words = ws.write(START % ws.lua(EXAMPLES / f"{name}.lua")), *OPTIONS.get(name, [])
    expected = ws.run(*words, "--backend", "tcc")
    assert_same_files(build(ws, *words), expected)
    plain = emit(ws, *words, "--plain")
    build_plain(plain)
    succeed(plain, "./simulate")
    assert_close(plain, expected, 1e-4)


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


def test_cuda_on_the_shim(ws, build, monkeypatch):
    """test_emit_cuda.py has the other schedule."""
    schedule = "stream:steps=1,batch=2"
    script = ws.script(**SURVEY)
    expected = ws.run(script)
    monkeypatch.setenv("WAVESMITH_NVRTC", str(PROGRAM.parent / "shim/libcuda.so.1"))
    monkeypatch.setenv("LD_LIBRARY_PATH", str(PROGRAM.parent / "shim"), prepend=os.pathsep)
    nvcc = f"NVCC={sys.executable} {ROOT}/tests/shim/nvcc.py"
    assert_same_files(build(ws, script, "--schedule", schedule, target="cuda", make=[nvcc]), expected)


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs the CUDA toolkit")
def test_nvcc_builds_without_warnings(ws, build):
    folder = build(ws, ws.script(boundary=None), "--schedule", "stream:steps=1", target="cuda", make=["ARCH=sm_90"])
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


TWO_MODELS = """
#include "solid.h"
#include "water.h"
#include <stdio.h>
static solid_real vp[SOLID_NX][SOLID_NZ], rho[SOLID_NX][SOLID_NZ], vs = 1400, too_fast = 9000, p[WATER_NX][WATER_NZ];
int main(void) {
    FILE *file = fopen("model.bin", "rb");
    if (!fread(vp, sizeof vp, 1, file) || !fread(rho, sizeof rho, 1, file)) return 1;
    const solid_real *model[SOLID_MATERIALS], *first;
    model[SOLID_MATERIAL_vp] = *vp, model[SOLID_MATERIAL_vs] = &vs, model[SOLID_MATERIAL_rho] = *rho;
    solid *s = solid_create();
    if (solid_load(s, "solid/inputs") || solid_set_model(s, model)) return 2;
    model[SOLID_MATERIAL_vs] = &too_fast;
    if (solid_set_model(s, model) != 2) return 3;
    puts(solid_message(s));
    if (solid_run(s, "out", NULL)) return 4;
    model[SOLID_MATERIAL_vs] = &vs;
    for (int k = 0; k < SOLID_NX * SOLID_NZ; k++) vp[k / SOLID_NZ][k % SOLID_NZ] = 9000;
    if (solid_set_model(s, model) || solid_run(s, "unstable", NULL) != 1) return 5;

    long long strides[3];
    water *w = water_create();
    if (water_load(w, "water/inputs") || water_start(w, 0) || water_step(w, 90)) return 6;
    if (water_use_stream(w, NULL) || water_use_stream(w, w) != 2) return 6;
    if (water_get_device(w, WATER_FIELD_p, *p) || water_locate(w, WATER_FIELD_p, &first, strides)) return 7;
    return p[17][12] == 0 || p[17][12] != first[17 * strides[0] + 12 * strides[2]];
}"""


def test_prefixes_and_another_model(ws, build):
    keys = {"boundary": {"all": "absorb(8, { speed = 3000 })", "top": '"free"'}, "record": names("vz", "p")}
    graded = {"vp": "function(x, z) return 2800 + z end", "vs": 1500, "rho": "function(x) return 2000 + x end"}
    build(ws, ws.script(**keys, model=graded), "--prefix", "solid", name="solid", make=["example_fortran"])
    source = {"at": [150, 140], "wavelet": "ricker(15, 0.08)", "pressure": 1}
    water = ws.script(equations="physics.scalar", model={"vp": 1500}, sources=[source], record=names("p"))
    build(ws, water, "--prefix", "water", name="water")
    vp, rho = (
        ROCK[name] * (1 - 0.1 * np.random.default_rng(k).random((41, 31), "f4")) for k, name in enumerate(["vp", "rho"])
    )
    np.stack([vp, rho]).tofile(ws.folder / "model.bin")
    (ws.folder / "both.c").write_text(TWO_MODELS)
    libraries = "solid/libsolid.a", "water/libwater.a", "-fopenmp", "-lm", "-ldl"
    succeed(ws.folder, "gcc", "-Isolid", "-Iwater", "both.c", *libraries, "-o", "both")
    assert "vs is too high" in succeed(ws.folder, "./both")
    expected = ws.simulate(**keys, model={"vp": vp, "vs": 1400, "rho": rho})
    for name in "vz", "p":
        assert np.array_equal(np.load(ws.folder / f"out/{name}.npy"), expected[name])


@pytest.mark.parametrize("words", [["--target", "c"], ["--target", "cuda", "--schedule", "sweep"]])
def test_kernels_hold_only_the_helpers_that_they_use(ws, words):
    text = ws.call("emit", ws.script(boundary=None), *words, "--kernel-only").stdout
    code = re.sub(r"/\*.*?\*/", "", text, flags=re.DOTALL)
    defined = re.findall(r"^(?:#define |(?:template <.*> )?INLINE \w+ )(\w+)", code, re.MULTILINE)
    assert len(defined) > 20 and "TINYC" not in text
    assert [name for name in set(defined) - {"operator"} if len(re.findall(rf"\b{name}\b", code)) < 2] == []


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
        ({}, ["--prefix", "2d"], "with a letter first"),
        ({}, ["--prefix", "int"], "has a meaning"),
        ({}, ["--adjoint"], "add --plain"),
        ({}, ["--schedule", "sweep"], "plain and wavefront"),
        ({"initial": {"vx": "function() return 1e300 end"}}, [], "finite"),
    ],
)
def test_refusals_write_nothing(ws, changes, words, complaint):
    done = ws.call("emit", ws.script(**changes), *words)
    assert done.returncode == 2 and complaint in done.stderr
    assert not (ws.folder / "out").exists()

"""Runs under mpiexec, against the same run in one process."""

import os
import shutil
import subprocess

import numpy as np
import pytest
from driver import BACKEND, PROGRAM, ROCK, Results, names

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


def launch(ws, ranks, *words, launcher=None, **environment):
    command = [*LAUNCHERS[launcher or INSTALLED[0]].split(), "-n", ranks, PROGRAM, *words]
    environment = {**os.environ, "UCX_TLS": "self,sm", **environment}
    return subprocess.run(
        list(map(str, command)), capture_output=True, text=True, cwd=ws.folder, timeout=300, env=environment
    )


def split(ws, ranks, how, script, *words, verb="run", **more):
    out = ws.folder / f"{verb}-{how}{ranks}"
    flags = ["--backend", BACKEND, "--threads", 1, "--no-pictures", "--split", how, "--out", out]
    done = launch(ws, ranks, verb, script, *flags, *words, **more)
    assert done.returncode == 0, done.stderr
    results = Results(out, done.stdout, done.stderr)
    assert results.report["ranks"] == ranks
    return results


def alone(ws, verb, script, *words):
    done = ws.call(verb, script, "--backend", BACKEND, "--threads", 1, "--no-pictures", "--out", verb, *words)
    assert done.returncode == 0, done.stderr
    return Results(ws.folder / verb, done.stdout, done.stderr)


def assert_same_files(got, expected):
    files = sorted(path.name for path in expected.folder.iterdir() if path.suffix in (".npy", ".sgy", ".bin"))
    assert len(files) > 2
    for name in files:
        assert (got.folder / name).read_bytes() == (expected.folder / name).read_bytes(), name
        assert not name.endswith(".npy") or expected[name[:-4]].any(), name
    assert got.report["dt"] == expected.report["dt"]
    assert got.report["cells"] == expected.report["cells"]


def rough(shape, materials=ROCK, seed=1):
    random = np.random.default_rng(seed)
    return {name: (value * (1 + 0.1 * random.random(shape))).astype("f4") for name, value in materials.items()}


def survey(**changes):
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


@needs_mpi
@pytest.mark.parametrize("how", ["shots", "domain"])
def test_one_to_four_ranks_give_the_same_bits(ws, how):
    script = ws.script(**survey())
    expected = ws.run(script)
    for ranks in 1, 2, 3, 4:
        got = split(ws, ranks, how, script, "--backend", "tcc", launcher=INSTALLED[ranks % len(INSTALLED)])
        assert_same_files(got, expected)
        assert "only" not in got.stderr and got.stderr.count("Results are in") == 1


def with_air():
    model = rough((120, 25))
    for name, value in ("vp", 340), ("vs", 0), ("rho", 1.2):
        model[name][85:100, :6] = value
    return model


PULSE = {"wavelet": "ricker(20, 0.05)", "pressure": 1}
KINDS = {
    "periodic": survey(boundary={"all": '"periodic"'}, snapshots=None),
    "walls": survey(boundary={"left": '"free"', "right": '"mirror"', "bottom": "sponge(5)"}, precision='"float64"'),
    "contrast sets dt": survey(model=with_air(), time={"steps": 120}, snapshots=None),
    "layers damp": survey(
        model={**ROCK, "vs": "function(x, z) return (x > 900 and z < 50) and 1200 or 1700 end"},
        time={"duration": 5.5},
        shots=None,
        sources=[{"at": [380, 100], **PULSE}],
        receivers=[[10, 5], [1100, 5]],
        snapshots=None,
    ),
    "functions": survey(
        equations="physics.scalar",
        order=8,
        model={"vp": "function(x, z) return 2000 + 0.3 * x + z end"},
        initial={"p": "function(x, z) return math.sin(x / 70) * math.cos(z / 50) end"},
        shots=None,
        sources=[{"at": [380, 100], **PULSE}],
        record=names("p"),
        final=names("p"),
        snapshots=None,
    ),
    "1D": {
        "equations": "physics.acoustic",
        "grid": {"nx": 413, "spacing": 5},
        "model": rough((413,), {"vp": 2000, "rho": 1000}),
        "time": {"duration": 0.6},
        "sources": [{"at": [680.3], **PULSE}],
        "receivers": "line(0, 2060, 500)",
        "record": names("p", "vx"),
        "final": names("p"),
    },
    "3D": {
        "equations": "physics.acoustic",
        "grid": {"nx": 60, "ny": 9, "nz": 11, "spacing": 10},
        "model": rough((60, 9, 11), {"vp": 3000, "rho": 1000}),
        "boundary": {"all": "absorb(4)", "front": '"periodic"', "back": '"periodic"'},
        "time": {"steps": 90},
        "sources": [{"at": [193, 41, 52], **PULSE}, {"at": [410, 0, 20], **PULSE}],
        "receivers": "line({ 0, 0, 0 }, { 590, 80, 100 }, 83)",
        "record": names("p", "vy"),
        "final": names("vx"),
    },
}


@needs_mpi
@pytest.mark.parametrize("kind", KINDS)
def test_slabs_give_the_same_bits(ws, kind):
    script = ws.script(**KINDS[kind])
    got = split(ws, 3, "domain", script, "--backend", "tcc")
    assert " ranks have a slab" not in got.stderr
    assert_same_files(got, ws.run(script, "--backend", "tcc"))


@needs_mpi
def test_slabs_keep_blocked_schedules_and_draw(ws):
    script = ws.script(**survey())
    done = launch(ws, 2, "run", script, "--split", "domain", "--backend", "cpu", "--schedule", "wavefront")
    assert done.returncode == 0, done.stderr
    got = Results(ws.folder / "out", "", "")
    assert got.report["schedule"].startswith("wavefront") and list(got.folder.glob("*.png"))
    assert_same_files(got, ws.run(script))


@needs_mpi
@needs_gpu
def test_two_ranks_share_a_gpu(ws):
    script = ws.script(**survey(shots=survey()["shots"][:2], time={"steps": 40}, snapshots=None))
    expected = ws.run(script)
    for how, schedule in ("shots", "sweep"), ("domain", "stream"), ("domain", "sweep"):
        got = split(ws, 2, how, script, "--backend", "cuda", "--schedule", schedule, **ON_SHIM)
        assert got.report["backend"] == "cuda"
        assert_same_files(got, expected)


@needs_mpi
def test_spare_ranks_wait(ws):
    script = ws.script(final=names("vx"))
    for how, note in ("domain", "of the 4 ranks have a slab"), ("shots", "only 1 of the 4 ranks have a shot"):
        got = split(ws, 4, how, script, "--backend", "tcc")
        assert got.stderr.count(note) == 1
        assert_same_files(got, ws.run(script, "--backend", "tcc"))


@needs_mpi
def test_shots_carry_segy_and_saved_states(ws):
    script, flags = ws.script(**survey()), ["--format", "segy", "--save-state"]
    first = split(ws, 3, "shots", script, *flags)
    assert_same_files(first, ws.run(script, *flags))
    longer = ws.script(**survey(time={"duration": 0.3, "sample": 0.002}, snapshots=None))
    assert_same_files(split(ws, 2, "shots", longer, "--continue", first.folder), ws.run(longer))


def bad_cell():
    model = rough((120, 25))
    model["vp"][101, 7] = np.nan
    return model


GROWTH = "equations(function() local u = field('u'); Next[u] = 1e6 * u end)"
FAULTS = {
    "every rank": ("shots", survey(order=5), 2, "order"),
    "one rank's model": ("domain", survey(model=bad_cell(), record=names("vx")), 2, "rank 2: "),
    "one rank's shot": (
        "shots",
        {
            "equations": GROWTH,
            "model": None,
            "boundary": None,
            "time": {"steps": 40},
            "sources": None,
            "record": names("u"),
            "shots": [{}, {"sources": [{"at": [50, 50], "wavelet": "function() return 1 end", "into": {"u": 1}}]}, {}],
        },
        1,
        "rank 1: the run blew up",
    ),
}


@needs_mpi
@pytest.mark.parametrize("launcher", INSTALLED)
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_ends_the_job_with_one_message(ws, fault, launcher):
    how, keys, status, words = FAULTS[fault]
    done = launch(ws, 3, "run", ws.script(**keys), "--split", how, "--backend", "tcc", launcher=launcher)
    assert done.returncode == status, done.stderr
    assert len(done.stderr.splitlines()) == 1 and words in done.stderr, done.stderr
    assert fault != "one rank's model" or "cell (101, 7)" in done.stderr
    assert not (ws.folder / "out/run.json").exists()


@needs_mpi
def test_what_slabs_cannot_do_is_refused(ws):
    done = launch(ws, 2, "run", ws.script(**survey()), "--split", "domain", "--save-state")
    assert done.returncode == 2 and done.stderr.count("do not work with --split domain") == 1


def test_the_program_needs_no_mpi(ws, monkeypatch):
    assert "mpi" not in subprocess.run(["ldd", PROGRAM], capture_output=True, text=True).stdout
    monkeypatch.setenv("WAVESMITH_MPI", str(ws.folder / "absent.so"))
    assert ws.run(ws.script(), "--split", "domain", "--backend", "tcc").report["ranks"] == 1
    monkeypatch.setenv("PMI_SIZE", "2")
    assert "absent.so cannot be loaded" in ws.refusal(ws.script(), "--split", "domain")


def observe(ws, keys, truth):
    """The script of `keys`, and the flags that compare it with the data of another model."""
    observed = ws.run(ws.script(**{**keys, "model": truth}))
    return ws.script(**keys), ["--observed", observed.folder]


STUDY = survey(snapshots=None, time={"duration": 0.12, "sample": 0.002})


@needs_mpi
@pytest.mark.parametrize("how", ["shots", "domain"])
def test_gradients_have_the_same_bits(ws, how):
    script, flags = observe(ws, STUDY, rough((120, 25), seed=2))
    flags += ["--by", "vp,vs,rho,wavelets,initial_vz", "--backend", "tcc"]
    expected = alone(ws, "gradient", script, *flags)
    for ranks in 2, 3, 4:
        memory = ["--memory", "5MB"] * (ranks == 3)
        got = split(ws, ranks, how, script, *flags, *memory, verb="gradient")
        assert "is split by shots" not in got.stderr
        assert_same_files(got, expected)
        assert got.report["misfit"] == expected.report["misfit"] > 0


@needs_mpi
def test_inversions_have_the_same_bits(ws):
    keys = {**KINDS["functions"], "order": 4, "initial": None, "final": None, "sources": None}
    keys["shots"] = [{"sources": [{"at": [x, 100], **PULSE}]} for x in (200, 590, 900)]
    script, flags = observe(ws, keys, {"vp": 2300})
    flags += ["--iterations", 2]
    expected = alone(ws, "invert", script, *flags)
    for ranks, how in (2, "shots"), (3, "domain"):
        got = split(ws, ranks, how, script, *flags, verb="invert")
        assert_same_files(got, expected)
        assert got.report["misfit"] == expected.report["misfit"] < expected.report["initial_misfit"]


@needs_mpi
def test_a_gradient_that_slabs_cannot_take_goes_by_shots(ws):
    script, flags = observe(ws, {"model": rough((41, 31))}, ROCK)
    got = split(ws, 4, "domain", script, *flags, "--backend", "tcc", verb="gradient")
    assert got.stderr.count("split by shots, because the grid is too narrow") == 1
    assert_same_files(got, alone(ws, "gradient", script, *flags, "--backend", "tcc"))


@needs_mpi
def test_slabs_of_a_gradient_may_be_periodic_in_z(ws):
    sides = {"all": "absorb(6)", "top": '"periodic"', "bottom": '"periodic"'}
    script, flags = observe(ws, {**STUDY, "boundary": sides, "shots": STUDY["shots"][:1]}, ROCK)
    got = split(ws, 2, "domain", script, *flags, "--backend", "tcc", verb="gradient")
    assert "split by shots" not in got.stderr
    assert_same_files(got, alone(ws, "gradient", script, *flags, "--backend", "tcc"))


LONG = {
    "equations": "physics.scalar",
    "grid": {"nx": 900, "nz": 12, "spacing": 10},
    "model": rough((900, 12), {"vp": 3000}),
    "time": {"steps": 45},
    "initial": {"p": "function(x, z) return math.sin(x / 70) * math.cos(z / 50) end"},
    "sources": [{"at": [x, 50], **PULSE} for x in (2900, 3100, 4400, 4700)],
    "receivers": "line({ 0, 0 }, { 8990, 100 }, 301)",
    "record": names("p"),
    "final": names("p"),
}


@needs_mpi
@pytest.mark.parametrize(
    ("backend", "schedule"),
    [("tcc", "plain"), ("tcc", "wavefront"), pytest.param("cuda", "stream", marks=needs_gpu)],
)
def test_long_slabs_step_inside_while_halos_travel(ws, backend, schedule):
    """Many steps lie between exchanges here, so the two parts of each meet on ever other rows."""
    script, flags = observe(ws, LONG, {"vp": 3000})
    flags += ["--by", "vp,initial_p"]
    expected = alone(ws, "gradient", script, *flags, "--backend", "tcc")
    flags += [
        "--backend",
        backend,
        "--schedule",
        schedule,
        "--threads",
        2,
        "--memory",
        "2.5MB" if backend == "cuda" else "1.2MB",
    ]
    got = split(ws, 3, "domain", script, *flags, verb="gradient", OMP_WAIT_POLICY="passive", **ON_SHIM)
    assert got.report["schedule"].startswith(schedule) and got.report["memory"]["checkpoints"] > 0
    assert_same_files(got, expected)

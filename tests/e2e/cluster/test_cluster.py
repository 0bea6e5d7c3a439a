"""Runs under mpiexec, against the same run in one process."""

import subprocess

import numpy as np
import pytest
from driver import PROGRAM, ROCK, Results, names
from ranks import INSTALLED, ON_SHIM, PULSE, assert_same_files, launch, needs_gpu, needs_mpi, rough, split, survey


@needs_mpi
@pytest.mark.parametrize("how", ["shots", "domain"])
def test_one_to_four_ranks_give_the_same_bits(ws, how):
    script = ws.script(**survey())
    expected = ws.run(script)
    for ranks in 1, 2, 3, 4:
        got = split(ws, ranks, how, script, "--backend", "cpu", launcher=INSTALLED[ranks % len(INSTALLED)])
        assert_same_files(got, expected)
        assert "only" not in got.stderr and got.stderr.count("Results are in") == 1


def with_air():
    model = rough((120, 25))
    for name, value in ("vp", 340), ("vs", 0), ("rho", 1.2):
        model[name][85:100, :6] = value
    return model


KINDS = {
    "periodic": survey(boundary={"all": '"periodic"'}, snapshots=None),
    "walls": survey(boundary={"left": '"free"', "right": '"mirror"', "bottom": "sponge(5)"}, precision='"float64"'),
    "contrast sets dt": survey(model=with_air(), time={"steps": 120}, snapshots=None),
    "layers damp": survey(
        model={**ROCK, "vs": "function(x, z) return (x > 900 and z < 50) and 1000 or 1700 end"},
        time={"duration": 6},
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
    got = split(ws, 3, "domain", script, "--backend", "cpu")
    assert " ranks have a slab" not in got.stderr
    assert_same_files(got, ws.run(script, "--backend", "cpu"))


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
    script = ws.script(**survey(shots=survey()["shots"][:2], time={"steps": 40, "dt": 0.0015}, snapshots=None))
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
            "shots": [
                {},
                {"sources": [{"at": [50, 50], "wavelet": "function(t) return t < 0 and 0 or 1 end", "into": {"u": 1}}]},
                {},
            ],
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

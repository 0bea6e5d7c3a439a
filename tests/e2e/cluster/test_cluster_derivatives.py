"""Gradients, Born data and searches under mpiexec, against the same in one process."""

import sys

import numpy as np
import pytest
from driver import ROCK, Results, names
from ranks import ON_SHIM, PULSE, alone, assert_same_files, launch, needs_gpu, needs_mpi, rough, split, survey


def observe(ws, keys, truth):
    """The script of `keys`, and the flags that compare it with the data of another model."""
    observed = ws.run(ws.script(**{**keys, "model": truth}))
    return ws.script(**keys), ["--observed", observed.folder]


STUDY = survey(snapshots=None, time={"duration": 0.12, "sample": 0.002})


@needs_mpi
@pytest.mark.parametrize(("how", "counts"), [("shots", [3]), ("domain", [2, 3])], ids=["shots", "domain"])
def test_gradients_have_the_same_bits(ws, how, counts):
    script, flags = observe(ws, STUDY, rough((120, 25), seed=2))
    flags += ["--by", "vp,vs,rho,wavelets,initial_vz", "--backend", "cpu"]
    expected = alone(ws, "gradient", script, *flags)
    for ranks in counts:
        memory = ["--memory", "5MB"] * (ranks == 3)
        got = split(ws, ranks, how, script, *flags, *memory, verb="gradient")
        assert "is split by shots" not in got.stderr
        assert_same_files(got, expected)
        assert got.report["misfit"] == expected.report["misfit"] > 0


WATER = {**ROCK, "vs": "function(x, z) return z < 40 and 0 or 1700 end"}
ENDS = {
    "supergrid": ("elastic", WATER, {"left": "absorb(4)", "right": "absorb(4)"}),
    "free": ("elastic", ROCK, {"all": "absorb(4, { damping = 0 })", "left": '"free"'}),
    "sponge": ("acoustic", {"vp": 3000, "rho": 2200}, {"all": "absorb(4)", "right": "sponge(4)"}),
    "held": ("scalar", {"vp": 3000}, {"all": "absorb(4)", "left": "fixed { p = 1e-3 }"}),
    "loaded": ("elastic", ROCK, {"all": "absorb(4)", "left": "fixed { sxx = 1e-3, sxz = 2e-3 }"}),
    "layers": ("scalar", {"vp": 3000}, {"all": "absorb(4)"}),
}


@needs_mpi
@pytest.mark.parametrize("ends", ENDS)
def test_slabs_store_their_adjoints_alike_whatever_lies_at_the_ends(ws, ends):
    """The middle slab has no side along x, and on its own would choose a cheaper adjoint."""
    physics, model, boundary = ENDS[ends]
    keys = {
        "equations": f"physics.{physics}",
        "grid": {"nx": 150, "nz": 14, "spacing": [13, 10]},
        "model": model,
        "boundary": boundary,
        "time": {"steps": 60, "dt": 0.0015},
        "sources": [{"at": [x, 70], **PULSE} for x in (60, 640, 1290, 1880)],
        "receivers": "line({ 0, 10 }, { 1930, 100 }, 75)",
        "record": names("p"),
    }
    script, flags = observe(ws, keys, {**model, "vp": 3200})
    flags += ["--backend", "tcc"]
    got = split(ws, 3, "domain", script, *flags, verb="gradient")
    assert "split by shots" not in got.stderr
    assert_same_files(got, alone(ws, "gradient", script, *flags))


SEARCH = {
    "equations": "physics.scalar",
    "grid": {"nx": 150, "nz": 14, "spacing": 10},
    "model": {"vp": "function(x, z) return 2000 + 0.3 * x + z end"},
    "boundary": {"all": "absorb(4)"},
    "time": {"duration": 0.16, "sample": 0.004, "dispersion": '"keep"'},
    "sources": None,
    "shots": [{"sources": [{"at": [x, 100], **PULSE}]} for x in (200, 490, 760, 1020)],
    "receivers": "line({ 0, 0 }, { 1490, 60 }, 75)",
    "record": names("p"),
    "inversion": {"mask": "function(x, z) return x < 90 and 0 or 1 + z / 99 end", "smoothing": 150, "spacing": 25},
}


@needs_mpi
@pytest.mark.parametrize("verb", ["invert", "migrate"])
def test_searches_have_the_same_bits_and_resume_on_other_ranks(ws, verb):
    script, flags = observe(ws, SEARCH, {"vp": 2300})
    flags += ["--backend", "cpu"]
    expected = alone(ws, verb, script, *flags, "--iterations", 2)
    assert expected.report["misfit"] < expected.report["initial_misfit"]
    for iterations, (ranks, how) in enumerate([(2, "shots"), (3, "domain")], 1):
        more = ["--iterations", iterations, "--resume"]
        got = split(ws, ranks, how, script, *flags, *more, verb=verb, folder="split")
        assert ("resuming after" in got.stderr) == (iterations > 1) and "split by shots" not in got.stderr
    assert_same_files(got, expected)
    assert got.report["misfit"] == expected.report["misfit"]
    for name in "vp_0001.npy", "vp_0002.npy":
        assert (got.folder / "iterations" / name).read_bytes() == (expected.folder / "iterations" / name).read_bytes()


@needs_mpi
@pytest.mark.parametrize(("how", "aperture"), [("shots", 300), ("domain", None)])
def test_field_methods_and_their_reports_have_the_same_bits(ws, how, aperture):
    search = {"estimate_wavelets": {"lags": [-0.02, 0.02]}, "illumination": True, "total_variation": 1, "iterations": 1}
    near = [
        {**shot, "receivers": [[shot["sources"][0]["at"][0] + d, 20] for d in (-90, 40, 130)]}
        for shot in SEARCH["shots"][1:3]
    ]
    keys = {"inversion": search, "misfit": '"envelope"', "process": ["normalise()"], "aperture": aperture}
    script, flags = observe(ws, {**SEARCH, **keys, "shots": near, "receivers": None}, {"vp": 2300})
    expected = alone(ws, "invert", script, *flags, "--backend", "cpu")
    got = split(ws, 2, how, script, *flags, "--backend", "cpu", verb="invert")
    assert_same_files(got, expected)
    assert got.report["misfit"] == expected.report["misfit"] and "split by shots" not in got.stderr
    for name in "stages/1_residual_p", "stages/1_wavelets":
        assert np.array_equal(got[name], expected[name]) and got[name].any()


@needs_mpi
def test_directions_go_with_their_receivers_and_fibres_are_not_cut(ws):
    directions = [[np.cos(k), np.sin(k)] for k in range(9)]
    for receivers in (
        f"directed(line({{ 0, 50 }}, {{ 1180, 60 }}, 9), {ws.lua(directions)})",
        "fibre({ { 0, 50 }, { 1180, 60 } }, { gauge = 300, spacing = 200 })",
    ):
        shots = [{"sources": [{"at": [600, 100], **PULSE}]}]
        script = ws.script(**{**STUDY, "shots": shots, "receivers": receivers, "record": names("strain")})
        got = split(ws, 2, "domain", script, "--backend", "cpu", folder=receivers[:5])
        assert ("split by shots" in got.stderr) == ("fibre" in receivers)
        assert_same_files(got, alone(ws, "run", script, "--backend", "cpu"))


@needs_mpi
def test_slabs_draw_an_inversion_and_name_a_bad_start(ws):
    script, flags = observe(ws, SEARCH, {"vp": 2300})
    flags += ["--backend", "cpu", "--split", "domain", "--iterations", 1]
    done = launch(ws, 2, "invert", script, *flags)
    assert done.returncode == 0 and "picture" not in done.stderr, done.stderr
    assert (ws.folder / "out/model_vp.png").exists() and not (ws.folder / "out/start.npy").exists()
    done = launch(ws, 3, "invert", ws.script(**{**SEARCH, "inversion": {"bounds": {"vp": [1500, 2570]}}}), *flags)
    assert done.returncode == 2 and done.stderr.count("in cell (147, 13)") == 1, done.stderr


METHODS = """
local change = { vp = function(x, z) return math.sin(x / 50) + z / 99 end, initial_vz = 1e-9 }
local born = sim:born { change = change, out = option("to", "") .. "/born", pictures = false }
sim:hessian { change = change, out = option("to", "") .. "/hessian", pictures = false }
local g = sim:gradient { out = false, by = { "vs" }, loss = function(results) return 0, results end }
assert(io.open(os.getenv("PMI_RANK") or os.getenv("OMPI_COMM_WORLD_RANK") or "alone", "w"))
  :write(("%a %a %a"):format(born.vx[1][100][40], born.final_sxz[2][40][9], g.gradient_vs[95][7])):close()
"""


@needs_mpi
def test_born_data_are_split_and_every_rank_keeps_the_results(ws):
    script = ws.script(
        ending=METHODS, **survey(time={**STUDY["time"], "dispersion": '"keep"'}, shots=STUDY["shots"][:3])
    )
    assert ws.call("run", script, "to=one", "--backend", "cpu", "--threads", 1).returncode == 0
    kept = (ws.folder / "alone").read_text()
    assert all(map(float.fromhex, kept.split()))
    for ranks, how in (2, "shots"), (3, "domain"):
        done = launch(ws, ranks, "run", script, f"to={how}", "--backend", "cpu", "--threads", 1, "--split", how)
        assert done.returncode == 0 and "split by shots" not in done.stderr, done.stderr
        for part in "born", "hessian":
            got = Results(ws.folder / how / part, "", "")
            assert got.report["ranks"] == ranks
            assert_same_files(got, Results(ws.folder / "one" / part, "", ""))
        assert [(ws.folder / str(rank)).read_text() for rank in range(ranks)] == [kept] * ranks


# Rank 1 has shot 2, and does not finish it before all the others have been judged.
LAGGARD = """function(results, about)
  assert(io.open("judged" .. about.shot, "w")):close()
  local patience = os.time() + 200
  for shot = 3, about.shot == 2 and option("lag", false) and 8 or 0 do
    while not io.open("judged" .. shot) do assert(os.time() < patience, "the shots were not dealt") end
  end
  return about.shot / 7, results
end"""


@needs_mpi
def test_a_gradient_deals_shots_past_a_slow_rank(ws):
    shots = [{"sources": [{"at": [500 + 7 * k, 100], **PULSE}]} for k in range(8)]
    script = ws.script('option("lag", false)', **{**SEARCH, "shots": shots, "loss": LAGGARD})
    flags = ["--by", "vp,initial_p,wavelets", "--backend", "cpu", "--schedule", "plain batch=1"]
    got = split(ws, 3, "shots", script, "lag=true", *flags, verb="gradient")
    assert_same_files(got, alone(ws, "gradient", script, *flags))


PEAK = """import os, resource, subprocess, sys
status = subprocess.call(sys.argv[1:], close_fds=False)
open(f"peak{os.getpid()}", "w").write(str(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss))
sys.exit(status)"""


def peak_memory(ws, ranks, nx):
    """Of the rank that takes most in an inversion, in kilobytes."""
    keys = {**SEARCH, "grid": {"nx": nx, "nz": 250, "spacing": 10}, "time": {"steps": 4, "dt": 0.001}}
    keys.update(model={"vp": np.full((nx, 250), 2000, "f4")}, shots=SEARCH["shots"][:1], inversion={"smoothing": 4})
    script, flags = observe(ws, {**keys, "initial": {"p": "function(x) return math.sin(x / 50) end"}}, {"vp": 2300})
    flags += ["--iterations", 1, "--backend", "tcc"]
    split(ws, ranks, "domain", script, *flags, verb="invert", through=[sys.executable, "-c", PEAK])
    peaks = []
    for path in ws.folder.glob("peak*"):
        peaks.append(int(path.read_text()))
        path.unlink()
    assert len(peaks) == ranks
    return max(peaks)


@needs_mpi
def test_no_rank_of_an_inversion_holds_the_whole(ws):
    """What a larger grid adds to the fullest of four ranks, against what it adds to one process."""
    growth = {ranks: peak_memory(ws, ranks, 4000) - peak_memory(ws, ranks, 400) for ranks in (1, 4)}
    assert growth[4] < 0.42 * growth[1], growth


@needs_mpi
def test_a_gradient_that_slabs_cannot_take_goes_by_shots(ws):
    script, flags = observe(ws, {"model": rough((41, 31))}, ROCK)
    got = split(ws, 4, "domain", script, *flags, "--backend", "cpu", verb="gradient")
    assert got.stderr.count("split by shots, because the grid is too narrow") == 1
    assert_same_files(got, alone(ws, "gradient", script, *flags, "--backend", "cpu"))


@needs_mpi
def test_slabs_of_a_gradient_may_be_periodic_in_z(ws):
    sides = {"all": "absorb(6)", "top": '"periodic"', "bottom": '"periodic"'}
    script, flags = observe(ws, {**STUDY, "boundary": sides, "shots": STUDY["shots"][:1]}, ROCK)
    got = split(ws, 2, "domain", script, *flags, "--backend", "cpu", verb="gradient")
    assert "split by shots" not in got.stderr
    assert_same_files(got, alone(ws, "gradient", script, *flags, "--backend", "cpu"))


LONG = {
    "equations": "physics.scalar",
    "grid": {"nx": 900, "nz": 12, "spacing": 10},
    "model": rough((900, 12), {"vp": 3000}),
    "time": {"steps": 45, "dispersion": '"keep"'},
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
        "4MB" if backend == "cuda" else "1.2MB",
    ]
    ranks = 2 if backend == "cuda" else 3
    got = split(ws, ranks, "domain", script, *flags, verb="gradient", OMP_WAIT_POLICY="passive", **ON_SHIM)
    assert got.report["schedule"].startswith(schedule) and got.report["memory"]["checkpoints"] > 0
    assert_same_files(got, expected)


@needs_mpi
@pytest.mark.parametrize("how", ["shots", "domain"])
def test_all_ranks_take_every_step_if_one_shot_needs_it(ws, how):
    loss = """function(results, about) local by = {}
      for r, trace in ipairs(results.p) do by[r] = {}
        for k, value in ipairs(trace) do by[r][k] = about.shot == 2 and k < 30 and r == 50 and value or 0 end end
      return 0, { p = by } end"""
    shots = [{"sources": [{"at": [x, 100], "wavelet": "ricker(9)", "pressure": 1e9}]} for x in (200, 760)]
    script = ws.script(**{**SEARCH, "shots": shots, "time": {"duration": 0.6, "dt": 0.001, "sample": 0.004}}, loss=loss)
    expected = alone(ws, "gradient", script, "--backend", "cpu")
    assert "every step adds" in expected.stderr and expected["gradient_vp"].any()
    assert_same_files(split(ws, 2, how, script, "--backend", "cpu", verb="gradient"), expected)

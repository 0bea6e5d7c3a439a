"""What compare measures, against exact answers."""

import json

import pytest
from driver import misfit
from test_check import LINE, SPACING, pulse

SHORT = {**LINE, "time": {"duration": 1.0, "dt": 'option("dt", 0.001)', "sample": 0.002}, "receivers": [[400], [1400]]}


def compare(ws, script, *words):
    done = ws.call("compare", script, "--json", *words, *["--backend", "tcc"] * ("--backend" not in words))
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout)
    return found["runs"], found["references"]


def true_misfit(ws, script, *words):
    out = ws.run(script, *words)
    return misfit(out["p"][0], [pulse(out, 200), pulse(out, 1200)])


def test_misfits_are_the_true_ones(ws):
    script = ws.script(SPACING, **SHORT)
    runs, references = compare(ws, script, "order=2,4,8")
    assert len(references) == 1
    for run in runs:
        assert run["misfit"] == pytest.approx(true_misfit(ws, script, run["label"]), rel=0.01)
        assert run["space_misfit"] == pytest.approx(true_misfit(ws, script, run["label"], "dt=0.00001"), rel=0.1)
        assert run["time_misfit"] == pytest.approx(true_misfit(ws, script, "order=16"), rel=0.15)
    assert runs[2]["misfit"] > runs[1]["misfit"] and runs[2]["space_misfit"] < runs[1]["space_misfit"] / 20
    assert sorted(path.name for path in (ws.folder / "out").iterdir()) == ["compare_cost.png", "compare_traces.png"]
    assert "hides the stencils' accuracy in order=8" in ws.call("compare", script, "order=2,8").stdout


def test_several_options_with_their_own_samples(ws):
    script = ws.script(SPACING, **{**SHORT, "time": {"duration": 1.0, "dt": 'option("dt", 0.001)'}})
    runs, references = compare(ws, script, "h=10,8", "dt=0.0013,0.0007", "order=6")
    assert [run["label"] for run in runs] == ["h=10 dt=0.0013", "h=10 dt=0.0007", "h=8 dt=0.0013", "h=8 dt=0.0007"]
    assert [run["reference"] for run in runs] == [0, 0, 1, 1] and len(references) == 2
    for run in runs:
        assert run["misfit"] == pytest.approx(true_misfit(ws, script, "order=6", *run["label"].split()), rel=0.02)


def test_an_option_of_the_physics_is_not_taken_for_error(ws):
    model = {"vp": "function() return vp end", "rho": 1000}
    script = ws.script(SPACING + '; local vp = option("vp", 0)', **{**SHORT, "model": model})
    runs, references = compare(ws, script, "vp=2000,2500")
    assert len(references) == 2 and all(run["misfit"] < 0.03 for run in runs)


def test_a_coarse_grid_gets_a_finer_reference(ws):
    script = ws.script(SPACING, **{**SHORT, "model": {"vp": "function() return 2000 end", "rho": 1000}})
    runs, references = compare(ws, script, "order=8,16", "h=25")
    assert references[0]["refinement"] == 2
    assert runs[1]["space_misfit"] == pytest.approx(true_misfit(ws, script, "order=16", "h=25", "dt=0.00002"), rel=0.1)
    assert compare(ws, script, "--refine", "3")[1][0]["refinement"] == 3


def test_thin_layers_are_measured_against_thick_ones(ws):
    keys = {**SHORT, "order": 8, "boundary": {"all": 'absorb(option("cells", 0))'}}
    runs, references = compare(ws, ws.script(SPACING, **keys), "cells=1,30")
    assert len(references) == 1 and runs[0]["space_misfit"] > 0.03 > 3 * runs[1]["space_misfit"]


def test_a_script_without_receivers(ws):
    script = ws.write("""return simulation {
      equations = equations(function() local u = field("u"); Next[u] = u + dt * Dxx(u) end),
      order = option("order", 2), precision = "float64", grid = { nx = 32, spacing = 1 },
      boundary = { all = "periodic" }, time = { steps = 40, dt = 0.2 }, final = { "u" },
      initial = { u = function(x) return math.cos(math.pi * x / 4) end } }""")
    runs, _ = compare(ws, script, "order=2,6")
    assert 0.1 > runs[0]["space_misfit"] > 50 * runs[1]["space_misfit"] > 0
    assert runs[1]["misfit"] == pytest.approx(runs[1]["time_misfit"], rel=0.02)


def test_threads_and_back_ends(ws):
    runs, references = compare(ws, ws.script(), "threads=1,2", "--backend", "tcc,reference")
    assert [(run["backend"], run["threads"]) for run in runs] == [(b, n) for b in ("tcc", "reference") for n in (1, 2)]
    assert not references and all(run["same_bits"] and run["misfit"] is None for run in runs)
    assert runs[3]["speed_up"] == pytest.approx(runs[0]["wall_seconds"] / runs[3]["wall_seconds"])
    assert runs[3]["efficiency"] == pytest.approx(runs[2]["wall_seconds"] / runs[3]["wall_seconds"] / 2)
    assert [path.name for path in (ws.folder / "out").iterdir()] == ["compare_speed.png"]


def test_other_bits_are_noticed(ws):
    """The script counts its loads in a global, so that its runs differ."""
    loads = 'loads = (rawget(_G, "loads") or 0) + 1'
    script = ws.script(loads, model={"vp": "3000 + loads", "vs": 1700, "rho": 2000})
    assert [run["same_bits"] for run in compare(ws, script, "--threads", "1,2")[0]] == [True, False]


@pytest.mark.parametrize(
    ("changes", "words", "complaint"),
    [
        ({}, ["ordre=2,4"], "no option 'ordre'"),
        ({}, ["order=2,,4"], "name=value"),
        ({}, ["order=2,3"], "(in order=3)"),
        ({}, ["order=2", "order=4"], "twice"),
        ({}, ["dt=0.001,0.1"], "unstable"),
        ({}, ["--threads", "1,many"], "whole number"),
        ({}, ["--refine", "0"], "from 1 to 8"),
        ({}, [f"h={','.join(['10'] * 20)}", f"dt={','.join(['0.001'] * 20)}"], "400 runs"),
        ({"boundary": None}, ["--refine", "2"], "would move"),
    ],
)
def test_faults_are_found_before_anything_runs(ws, changes, words, complaint):
    done = ws.call("compare", ws.script(SPACING, **{**SHORT, **changes}), *words)
    assert (done.returncode, done.stdout) == (2, "") and complaint in done.stderr
    assert "Running" not in done.stderr and not (ws.folder / "out").exists()

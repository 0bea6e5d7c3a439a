"""What compare measures, against exact answers."""

import json

import numpy as np
import pytest
from driver import misfit, names
from test_check import LINE, SPACING, pulse
from test_workbench_flags import STENCIL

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
    assert sorted(path.name for path in (ws.folder / "out").glob("*.png")) == ["compare_cost.png", "compare_traces.png"]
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
    assert references[0]["refinement"] > 1
    assert runs[1]["space_misfit"] == pytest.approx(true_misfit(ws, script, "order=16", "h=25", "dt=0.00002"), rel=0.1)
    assert compare(ws, script, "--refine", "3")[1][0]["refinement"] == 3


def test_thin_layers_are_measured_against_thick_ones(ws):
    keys = {**SHORT, "order": 8, "boundary": {"all": 'absorb(option("cells", 0))'}}
    runs, references = compare(ws, ws.script(SPACING, **keys), "cells=1,30")
    assert len(references) == 1 and runs[0]["space_misfit"] > 0.03 > 3 * runs[1]["space_misfit"]


PLAIN = {
    **SHORT,
    "order": None,
    "grid": {"nx": 161, "spacing": 10},
    "boundary": {"all": "absorb(20)"},
    "time": {"duration": 1.0, "sample": 0.002},
}


def saved(ws, entry):
    return np.load(ws.folder / f"out/compare_traces/{entry['traces']}_p.npy")


def test_a_convergence_study_needs_no_options(ws):
    script = ws.script(**PLAIN)
    runs, references = compare(ws, script, "order=2,4", "spacing=10,2.5,5")
    index = json.loads((ws.folder / "out/compare_traces/index.json").read_text())
    assert [rate["space_rate"] for rate in index["rates"]] == pytest.approx([2, 4], abs=0.15)
    assert [rate["label"] for rate in index["rates"]] == ["order=2", "order=4"] and len(references) == 1
    out = ws.run(script, "order=4", "spacing=5", "--backend", "tcc")
    assert saved(ws, runs[5]).tobytes() == out["p"].tobytes()
    assert misfit(saved(ws, references[0])[0], [pulse(out, 200), pulse(out, 1200)]) < 2e-4
    assert all(run["timings"] >= 3 and run["wall_spread_seconds"] >= 0 for run in runs)
    assert (ws.folder / "out/compare_convergence.png").exists()

    (ws.folder / "out/compare_traces/run1_p.npy").write_text("mine")
    assert "run1_p.npy" in ws.refusal(script, "order=2,4", command="compare")
    compare(ws, script, "order=2,4", "--overwrite")


def test_the_rate_in_time(ws):
    compare(ws, ws.script(**PLAIN), "dt=0.002,0.001,0.0005", "order=8")
    (rate,) = json.loads((ws.folder / "out/compare_traces/index.json").read_text())["rates"]
    assert rate["against"] == "dt" and rate["time_rate"] == pytest.approx(2, abs=0.1)


@pytest.mark.parametrize("kind", ["plain", "function", "array"])
def test_the_error_at_an_interface_is_counted(ws, kind):
    """The echo of a fast rock, which a high order on the same grid gets just as wrong."""
    at = 815 if kind == "array" else 811
    rho = np.where(10 * np.arange(161) < at, 1000.0, 1800.0)
    model = {"vp": 2000, "rho": rho if kind == "array" else f"function(x) return x < {at} and 1000 or 1800 end"}
    keys = {**PLAIN, "order": 8, "model": model, "interfaces": '"plain"' if kind == "plain" else None}
    script = ws.script(**keys | {"receivers": [[400]]})
    out = ws.run(script, "--backend", "tcc")
    exact = [pulse(out, 200) + pulse(out, 2 * at - 600) * 0.8 / 2.8]
    (run,), (reference,) = compare(ws, script)
    assert run["misfit"] == pytest.approx(misfit(out["p"][0], exact), rel=0.3)
    assert misfit(saved(ws, reference)[0], exact) < 3 * reference["uncertainty"]
    assert kind != "plain" or run["misfit"] > 0.05
    assert "may be far larger" in ws.call("compare", script, "--refine", 1, "--backend", "tcc").stdout


def test_another_spacing_keeps_the_problem(ws):
    """Arrays and random functions are interpolated, other functions called, and the run keeps its length."""
    x = np.arange(32) / 32
    keys = {
        **PLAIN,
        "order": 8,
        "grid": {"nx": 32, "spacing": 10},
        "boundary": {"all": '"periodic"'},
        "model": {"vp": 2000 + 100 * np.sin(2 * np.pi * x), "rho": "function() return 1000 + 50 * math.random() end"},
        "initial": {"p": np.cos(2 * np.pi * x), "vx": "function(x) return 1e-7 * math.sin(math.pi * x / 160) end"},
        "time": {"steps": 1000, "dt": 0.0002, "sample": 0.004},
        "sources": None,
        "receivers": [[100]],
        "final": names("p"),
    }
    script = ws.script(**keys)
    coarse, fine = (ws.run(script, *words, "--backend", "tcc") for words in ([], ["spacing=2.5"]))
    assert (fine.report["steps"], fine.report["dt"], fine["final_p"].shape) == (4000, 0.00005, (1, 128))
    assert misfit(coarse["p"][0], fine["p"][0]) < 5e-3
    assert "it is 6.95652 m" in ws.run(script, "spacing=7", "--backend", "tcc").stderr
    assert ws.run(script, "dt=0.0004", "--backend", "tcc").report["steps"] == 500
    assert "only check and compare" in ws.refusal(script, "order=2,4")
    own = ws.run(ws.script(weights="{ staggered = { 8/7, -1/21 } }"), "order=6", "--backend", "tcc")
    assert "Taylor's" in own.stderr
    assert own["vz"].tobytes() == ws.run(ws.script(order=6), "--backend", "tcc")["vz"].tobytes()
    assert "runs none" in ws.refusal(ws.script(ending="sim:run { out = false, backend = 'tcc' }"), "order=2")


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
    runs, references = compare(
        ws, ws.script(time={"steps": 10, "dt": 0.001}), "threads=1,2", "--backend", "tcc,reference"
    )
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
        (STENCIL, ["--refine", "2"], "belongs to its grid"),
        ({}, ["spacing=10,0"], "above 0"),
        ({}, ["spacing=10,1e5"], "0 cells"),
    ],
)
def test_faults_are_found_before_anything_runs(ws, changes, words, complaint):
    done = ws.call("compare", ws.script(SPACING, **{**SHORT, **changes}), *words)
    assert (done.returncode, done.stdout) == (2, "") and complaint in done.stderr
    assert "Running" not in done.stderr and not (ws.folder / "out").exists()

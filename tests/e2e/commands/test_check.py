"""What check predicts, against formulas and against runs."""

import json
import math
import shutil

import numpy as np
import pytest
from driver import ROCK, misfit, names

LINE = {
    "equations": "physics.acoustic",
    "precision": '"float64"',
    "order": 'option("order", 4)',
    "grid": "{ nx = math.ceil(4000 / h) + 1, spacing = h }",
    "model": {"vp": 2000, "rho": 1000},
    "boundary": {"all": "absorb(30)"},
    "time": {"duration": 2.2, "dt": 'option("dt", 0.001)'},
    "sources": [{"at": [200], "wavelet": "ricker(10)", "pressure": 1}],
    "receivers": [[400], [3800]],
    "record": names("p"),
}
SPACING = 'local h = option("h", 10)'


def check(ws, script, *words):
    done = ws.call("check", script, "--json", "--no-pictures", "--backend", "cpu", *words)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def pulse(out, distance):
    a = (np.pi * 10 * (np.arange(out["p"].shape[2]) * out.report["sample"] - 0.15 - distance / 2000)) ** 2
    return (1 - 2 * a) * np.exp(-a) / (2 * 2000)


def test_scheme_and_cost(ws):
    script = ws.script(model={"vp": "function(x) return 3000 + x end", "vs": 1000, "rho": 2200})
    found, ran = check(ws, script), ws.run(script).report
    assert not (ws.folder / "out").exists()
    for key in "dt", "steps", "cells", "schedule":
        assert found[key] == ran[key]
    fields = {field["name"]: (field["position"], field["time"]) for field in found["fields"] if field["stepped"]}
    assert fields["vx"] == ([0.5, 0], 0.5) and fields["sxz"] == ([0.5, 0.5], 0) and len(fields) == 5
    assert [stage["reach"] for stage in found["stages"]] == [[2, 2], [2, 2]]
    assert found["stable_dt"] == pytest.approx(10 / 3400 / math.sqrt(2) / (9 / 8 + 1 / 24), rel=1e-5)
    assert found["points_per_wavelength"] == pytest.approx(1000 / (2.5 * 15) / 10)
    # Each group reads all five fields and writes its own; two moduli vary.
    assert found["bytes_per_cell"] == 4 * (5 + 2 + 5 + 2 + 3)
    assert 5 * 4 * found["cells"] < found["memory_bytes"] < 30 * 4 * found["cells"]


def test_flops(ws):
    """Each of two equations has two differences, and a fused multiply-add each to join and to apply them."""
    assert check(ws, ws.script(SPACING, **LINE))["flops_per_cell"] == 2 * (2 + 2 + 2)


@pytest.mark.parametrize(
    ("weights", "origin", "fractions"),
    [('"taylor"', "Taylor", ["9/8", "-1/24"]), ("{ staggered = { 8/7, -1/21 } }", "own", ["8/7", "-1/21"])],
)
def test_report_and_pictures(ws, weights, origin, fractions):
    script = ws.script(weights=weights)
    staggered = check(ws, script)["weights"]["staggered"]
    assert (staggered["origin"], staggered["fractions"]) == (origin, fractions)
    text = ws.call("check", script).stdout
    for words in ", ".join(fractions), "(x+1/2, z)", "stable step", "wavelength", "phase error", "flops", "memory":
        assert words in text
    assert sorted(path.name for path in (ws.folder / "out").iterdir()) == ["check_cell.png", "check_dispersion.png"]


@pytest.mark.parametrize(
    ("order", "weights"), [(2, None), (4, None), (8, None), (4, '"optimised"'), (4, "{ staggered = { 8/7, -1/21 } }")]
)
def test_phase_error_of_a_pulse(ws, order, weights):
    script = ws.script(SPACING, **LINE, weights=weights)
    found, out = check(ws, script, f"order={order}"), ws.run(script, f"order={order}")
    times = np.arange(out["p"].shape[2]) * out.report["sample"]
    for wave in found["worst_waves"][: 1 if order == 2 else 2]:
        omega = 2 * np.pi * wave["frequency"]
        near, far = out["p"][0] @ np.exp(-1j * omega * times)
        gained = np.degrees(np.angle(far / near * np.exp(1j * omega * 1.7)))
        assert gained == pytest.approx(wave["phase_error_degrees"]["both"] * 1.7 / 2.2, rel=0.03)
    if order > 2:
        measured = misfit([out["p"][0, 1]], [pulse(out, 3600)])
        assert measured == pytest.approx(found["misfit"]["both"] * 1.8 / 2.2, rel=0.05)


@pytest.mark.parametrize("order", [2, 4, 8])
def test_phase_error_of_a_standing_shear_wave(ws, order):
    """Five points a wavelength, along an axis: the worst wave in a solid."""
    script = ws.script(
        order=order,
        precision='"float64"',
        grid={"nx": 20, "nz": 8, "spacing": 10},
        boundary={"all": '"periodic"'},
        time={"steps": 200, "dt": 0.0002},
        initial={"vz": "function(x) return math.cos(2 * math.pi * x / 50) end"},
        sources=None,
        receivers=[[0, 15]],
    )
    wave = check(ws, script, "--frequency", 1732 / 50)["worst_waves"][0]
    trace = ws.run(script)["vz"][0, 0, 10:]
    cosine = (trace[2:] + trace[:-2]) @ trace[1:-1] / (2 * trace[1:-1] @ trace[1:-1])
    assert wave["speed"] == pytest.approx(1732)
    assert np.arccos(cosine) / 0.0002 / (2 * np.pi * 1732 / 50) - 1 == pytest.approx(wave["speed_error"]["both"], 1e-4)


def standing_wave(equations, **changes):
    keys = {
        "equations": f"equations(function() {equations} end)",
        "order": 4,
        "precision": '"float64"',
        "grid": {"nx": 32, "spacing": 1 / 32},
        "boundary": {"all": '"periodic"'},
        "initial": {"e": "function(x) return math.cos(4 * math.pi * x) end"},
        "receivers": [[0]],
        "record": names("e"),
    }
    return {**keys, "model": None, "sources": None, **changes}


PLASMA = """local h, e, j = field("h", "x"), field("e"), field("j")
  Dt[h] = -Dx(e); Dt[e] = -Dx(h) - j; Dt[j] = 100^2 * e"""
KLEIN_GORDON = 'local e = field("e"); Dtt[e] = Dxx(e) - 100^2 * e'
MODIFIED = 'local e = field("e"); Dtt[e] = Dxx(e) + dt^2 / 12 * Dxx(Dxx(e))'


@pytest.mark.parametrize(
    ("equations", "mass", "time"),
    [
        (PLASMA, 100, {"dt": 0.01}),
        (PLASMA, 100, {"dt": 0.004, "method": '"rk4"'}),
        (KLEIN_GORDON, 100, {"dt": 0.01}),
        (MODIFIED, 0, {"dt": 0.04}),
    ],
    ids=["plasma", "runge-kutta", "klein-gordon", "modified"],
)
def test_the_error_of_other_terms_and_steps(ws, equations, mass, time):
    script = ws.script(**standing_wave(equations, time={"steps": 60, **time}))
    omega = math.hypot(4 * math.pi, mass)
    wave = check(ws, script, "--frequency", omega / (2 * math.pi))["worst_waves"][0]
    out = ws.run(script, "--backend", "tcc")
    trace = np.diff(out["e"][0, 0, 5:])
    (a, b), *_ = np.linalg.lstsq(np.stack([trace[1:-1], trace[:-2]], axis=1), trace[2:], rcond=None)
    measured = np.arccos(a / (2 * np.sqrt(-b))) / time["dt"] / omega - 1
    assert measured == pytest.approx(wave["speed_error"]["both"], rel=1e-3)
    assert ("oscillate at 15.9 Hz" in out.stderr) == (abs(measured) > 0.01)


@pytest.mark.parametrize(("equations", "method"), [(PLASMA, "leapfrog"), (PLASMA, "rk4"), (KLEIN_GORDON, "leapfrog")])
def test_the_chosen_step_follows_an_oscillation(ws, equations, method):
    script = ws.script(**standing_wave(equations, time={"duration": 1, "method": f'"{method}"'}))
    out = ws.run(script, "--backend", "tcc")
    times = np.arange(out["e"].shape[2]) * out.report["sample"]
    assert misfit(out["e"][0], [np.cos(math.hypot(4 * math.pi, 100) * times)]) < 0.01
    assert check(ws, script)["oscillation_frequency"] == pytest.approx(100 / (2 * math.pi))


def test_a_plasma_s_error_is_given_without_a_wavelet(ws):
    script = ws.script(**standing_wave(PLASMA, time={"steps": 5, "dt": 0.011}))
    assert check(ws, script)["oscillation_error"] == pytest.approx(math.atan(0.55) / 0.55 - 1, rel=0.02)


def test_the_error_of_a_modified_equation_s_source(ws):
    equations = (
        'equations(function() local p = field("p"); Dtt[p] = 4e6 * Dxx(p) + dt^2 / 12 * 16e12 * Dxx(Dxx(p)) end)'
    )
    source = {"at": [200], "wavelet": "ricker(10)", "into": {"p": 1}}
    keys = {"equations": equations, "model": None, "order": 12, "boundary": '"periodic"', "sources": [source]}
    script = ws.script(SPACING, **LINE | keys | {"time": {"duration": 0.5, "dt": 0.002}})
    done = ws.call("compare", script, "--json", "--no-pictures", "--backend", "tcc")
    assert check(ws, script)["misfit"]["both"] == pytest.approx(json.loads(done.stdout)["runs"][0]["misfit"], rel=0.6)


def test_the_stable_step_of_a_modified_equation(ws):
    script = ws.script(**standing_wave(MODIFIED, time={"steps": 5, "dt": 0.001}))
    limit = math.sqrt(3) * 2 / (32 * math.sqrt(16 / 3))
    for dt in 0.001, 0.999 * limit:
        assert check(ws, script, f"dt={dt}")["stable_dt"] == pytest.approx(limit, rel=1e-5)
    for dt in 1.001 * limit, 5 * limit:
        assert f"limit for this model is {limit:.5g}" in ws.refusal(script, f"dt={dt}")
    script = ws.script(**standing_wave(MODIFIED, time={"steps": 5, "dt": 0.001, "dispersion": '"remove"'}))
    assert "read dt" in ws.refusal(script)


def test_orders_side_by_side(ws):
    script = ws.script()
    runs = check(ws, script, "order=2,8", "spacing=10,5")["runs"]
    assert runs[3] == {"label": "order=8 spacing=5", **check(ws, script, "order=8", "spacing=5")}
    assert runs[3]["nodes"] == [81, 61] and runs[3]["dt"] == 0.0005
    assert "order=4" in ws.call("check", script, "order=2,4").stdout
    assert [path.name for path in (ws.folder / "out").iterdir()] == ["check_dispersion.png"]
    assert "no lists" in ws.refusal(script, "order=2,4", "--accuracy", "1%", command="check")


def test_optimised_weights_help_short_waves(ws):
    taylor, optimised = (check(ws, ws.script(SPACING, **LINE, weights=w), "h=13") for w in ('"taylor"', '"optimised"'))
    assert optimised["weights"]["staggered"]["origin"] == "optimised"
    errors = [abs(found["worst_waves"][1]["speed_error"]["space"]) for found in (taylor, optimised)]
    assert errors[1] < errors[0] / 2


def test_suggestions_meet_the_accuracy_without_waste(ws):
    script = ws.script(SPACING, **LINE)
    found = check(ws, script, "--accuracy", "1%")
    assert found["cheapest"] == min(found["suggestions"], key=lambda s: s["estimated_seconds"])
    for s in *found["suggestions"][:2], found["cheapest"]:
        out = ws.run(script, f"order={s['order']}", f"h={s['spacing'][0]}", f"dt={s['dt']}")
        assert 0.001 < misfit([out["p"][0, 1]], [pulse(out, 3600)]) < 0.01


def test_a_grid_too_large_to_run_is_still_costed(ws):
    script = ws.script(grid={"nx": 1000000, "nz": 1000000, "spacing": 10})
    assert check(ws, script)["memory_bytes"] == pytest.approx(5 * 4e12, rel=0.01)
    assert "GB of memory" in ws.call("check", script, "--no-pictures").stderr


def test_plain_stencils_and_awkward_names(ws):
    script = ws.write("""return simulation {
      equations = equations(function() local u = field('a"\\\\b'); Next[u] = u{ x = -3 } + u{ x = 1 } end),
      grid = { nx = 30, spacing = 1 }, time = { steps = 3 } }""")
    found = check(ws, script)
    assert (found["fields"][0]["name"], found["stable_dt"], found["misfit"]) == ('a"\\b', None, None)
    assert (found["stages"][0]["reach"], found["flops_per_cell"]) == ([3], 1)
    assert "compare" in ws.call("check", script, "--accuracy", "1%").stderr


@pytest.mark.parametrize(
    ("changes", "words", "complaint"),
    [
        ({}, ["--accuracy", "5"], "such as 1%"),
        ({}, ["--accuracy", "-1%"], "such as 1%"),
        ({}, ["--frequency", "high"], "positive number"),
        ({"sources": None}, ["--accuracy", "0.01"], "--frequency"),
        ({"time": {"steps": 5, "dt": 1}}, [], "unstable"),
        ({"ending": "sim:run()"}, [], "return the simulation"),
    ],
)
def test_refusals(ws, changes, words, complaint):
    done = ws.call("check", ws.script(**changes), *words)
    assert (done.returncode, done.stdout) == (2, "") and complaint in done.stderr
    assert not (ws.folder / "out").exists()


@pytest.mark.parametrize(("physics", "extra", "arrays"), [("vti", [], 10), ("tti", ["tilt", "azimuth"], 17)])
def test_brackets_stay_only_where_they_save_arrays(ws, physics, extra, arrays):
    values = {**ROCK, "epsilon": 0.2, "delta": 0.1, "gamma": 0.1, **dict.fromkeys(extra, 30)}
    script = ws.script(
        equations=f"physics.{physics}",
        grid={"nx": 9, "ny": 9, "nz": 9, "spacing": 10},
        model={name: f"function() return {value} end" for name, value in values.items()},
        sources=[{"at": [40, 40, 40], "wavelet": "ricker(20)", "pressure": 1}],
        receivers=[[20, 20, 20]],
        boundary=None,
    )
    assert ws.call("emit", script, "--stage", "hoist").stdout.count("\ncoefficient ") == arrays


def test_stages(ws):
    script = ws.script(SPACING, **{**LINE, "boundary": None, "model": {"vp": "function() return 2000 end", "rho": 1}})

    def stage(name):
        return ws.call("emit", script, "--stage", name).stdout

    assert "field vx at (x+1/2), time n+1/2" in stage("equations")
    assert "stencil" in stage("lower") and "coefficient" not in stage("lower")
    assert "stencil" in stage("hoist") and "coefficient" in stage("hoist")
    assert "fma(STAGGERED_W2, vx{x=1} - vx{x=-2}, vx - vx{x=-1})" in stage("round")
    assert "pool state" in stage("layout")
    assert stage("kernels") == ws.call("emit", script, "--kernel-only").stdout
    assert "hoist" in ws.call("emit", script, "--stage", "parse").stderr
    assert not (ws.folder / "out").exists()


@pytest.mark.parametrize(("target", "schedule"), [("c", "wavefront:steps=3"), ("cuda", "stream:steps=1")])
def test_kernels_open_with_layout_schedule_cost_and_weights(ws, target, schedule):
    script = ws.script()
    text = ws.call("emit", script, "--kernel-only", "--target", target, "--schedule", schedule).stdout
    opening = text.split("*/")[0]
    for words in "Dt[sxz] = ", "Layout: ", schedule, f"Cost: {check(ws, script)['flops_per_cell']} flops":
        assert words in opening
    assert "9/8, -1/24" in text


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs the CUDA toolkit")
def test_ptx(ws):
    text = ws.call("emit", ws.script(), "--stage", "ptx").stdout
    assert ".entry stage_0" in text and int(text.split(" registers")[0].split()[-1]) > 8

"""Each way of saying something in a script gives what the plainest way does."""

import numpy as np
import pytest
from driver import ROCK, ROOT, SMALL, misfit, names

X, Z = 10.0 * np.indices((41, 31))
ONLY_FIELDS = {"model": None, "boundary": None, "sources": None, "receivers": None, "record": None}


def source(**changes):
    return [{**SMALL["sources"][0], **changes}]


@pytest.mark.parametrize(
    "vp",
    [
        "function(x, z) return 3000 + x + 2 * z end",
        (3000 + X + 2 * Z).tolist(),
        {"file": (3000 + X + 2 * Z).T / 1024, "transpose": True, "scale": 1024},
        {"file": (3000 + X + 2 * Z)[::2, ::2], "spacing": 20},
        'read_array(here("vp.npy"))',
    ],
    ids=["function", "table", "transposed", "resampled", "array"],
)
def test_ways_to_give_a_model(ws, vp):
    np.save(ws.folder / "vp.npy", 3000 + X + 2 * Z)
    expected = ws.simulate(model={**ROCK, "vp": ws.folder / "vp.npy"})["vz"]
    assert misfit(ws.simulate(model={**ROCK, "vp": vp})["vz"], expected) < 1e-5


def test_initial_functions_see_each_field_at_its_own_points(ws):
    out = ws.simulate(
        initial={"vx": "function(x, z) return x + 1000 * z end"}, time={"steps": 0, "dt": 1e-3}, final='"vx"'
    )
    np.testing.assert_array_equal(out["final_vx"][0, :-1], (X + 5 + 1000 * Z)[:-1])


def test_arithmetic_shifts_and_defaults(ws):
    preamble = """local mix = equations(function()
      local u, k, offset = field("*/ int", { default = 2 }), material("k"), material("offset", { default = 0.25 })
      Next[u] = (k * u){ x = 1, z = -2 } + where(lt(k, 0.5), sqrt(k), -exp(k)) + max(sin(k), cos(k), 0.8)
        + min(log(k), -1) + abs(k - 1)^1.3 + eq(k, k) + le(k, 0.2) + offset * dt / dx
    end)"""
    k = np.random.default_rng(0).uniform(0.1, 0.9, (41, 31))
    keys = {"equations": "mix", "model": {"k": k}, "precision": '"float64"', "time": {"steps": 1, "dt": 4}}
    ending = 'for _, v in ipairs(sim:run { out = false }["final_*/ int"][1][8]) do print(("%.17g"):format(v)) end'
    out = ws.run(ws.script(preamble, ending, **ONLY_FIELDS | keys, final='"*/ int"'))
    expected = (
        2 * np.roll(k, (-1, 2), (0, 1))
        + np.where(k < 0.5, np.sqrt(k), -np.exp(k))
        + np.maximum(np.maximum(np.sin(k), np.cos(k)), 0.8)
        + np.minimum(np.log(k), -1)
        + np.abs(k - 1) ** 1.3
        + (k <= 0.2)
        + 1.1
    )
    np.testing.assert_allclose(np.array(out.stdout.split(), float)[2:], expected[7, 2:], atol=1e-12)


def ricker(t):
    a = (np.pi * 15 * (t - 0.08)) ** 2
    return (1 - 2 * a) * np.exp(-a)


def test_ways_to_give_a_wavelet(ws):
    expected = ws.simulate()["vz"]
    t = 0.004 * np.arange(60)
    np.savetxt(ws.folder / "wavelet.txt", np.column_stack([t, ricker(t)]))
    for changes in (
        {"wavelet": "function(t) return ricker(15, 0)(t - 0.08) end"},
        {"wavelet": "ricker(15, 0.1)", "delay": -0.02},
        {"wavelet": f"sampled({ws.lua(ricker(t + 0.004).tolist())}, 0.004, 0.004)"},
        {"wavelet": f"sampled({ws.lua(ricker(t))}, 0.004)"},
        {"wavelet": '"wavelet.txt"'},
    ):
        assert misfit(ws.simulate(sources=source(**changes))["vz"], expected) < 2e-3, changes


def test_gaussians(ws):
    out = ws.run(ws.write("print(gaussian(10)(0.17), gaussian_derivative(10, 0)(-1 / (10 * math.pi * sqrt(2))))"))
    np.testing.assert_allclose(np.array(out.stdout.split(), float), [np.exp(-((0.2 * np.pi) ** 2)), 1])


def test_sources_of_a_shot_add_up(ws):
    one, other = source(), [{"at": [250, 100], "wavelet": "gaussian_derivative(20)", "delay": 0.01, "pressure": 3e3}]
    vz = ws.simulate(shots=[{"sources": one}, {"sources": other}, {"sources": one + other}])["vz"]
    assert misfit(vz[0] + vz[1], vz[2]) < 1e-5 and misfit(vz[0], vz[2]) > 0.1


def test_surveys_from_tables(ws):
    (ws.folder / "shots.txt").write_text("100 50\n200 60\n")
    (ws.folder / "receivers.csv").write_text("shot,east,down\n1,0.3,0.1\n2,0.02,0.2\n2,0.04,0.25\n")
    out = ws.simulate(
        shots='shots_at(read_points("shots.txt"), { wavelet = ricker(15, 0.08), pressure = 1 })',
        receivers={"file": '"receivers.csv"', "x": '"east"', "z": 3, "scale": 1000},
    )
    np.testing.assert_array_equal(out["sources"], [[[100, 50]], [[200, 60]]])
    np.testing.assert_allclose(out["receivers"], [[[300, 100], [np.nan, np.nan]], [[20, 200], [40, 250]]])
    assert out["vz"].any(axis=2).tolist() == [[True, False], [True, True]]
    assert "receivers.csv" in str(out.report) and "shots.txt" in str(out.report)


def test_a_survey_from_segy_headers_repeats_the_run(ws):
    shots = [{"sources": source(at=[100, 50])}, {"sources": source(at=[200, 60]), "receivers": [[30, 40.5]]}]
    first = ws.simulate(shots=shots)
    gather = next(ws.run(ws.script(shots=shots), "--format", "segy").folder.glob("vz*.s*gy"))
    again = ws.simulate(shots=f"read_survey({ws.lua(gather)}, {ws.lua(source(at='nil')[0])})", receivers=None)
    assert misfit(again["vz"], first["vz"]) < 1e-5


def test_snapshot_window_slice_and_stride(ws):
    def snapshots(**keys):
        return ws.simulate(snapshots={"fields": names("p"), "every": 0.05, **keys})["snapshots_p"]

    whole = snapshots()
    assert whole.shape == (1, 4, 41, 31) and whole.any()
    np.testing.assert_array_equal(snapshots(window={"x": [95, 300]}, stride=[3, 2]), whole[:, :, 10:31:3, ::2])
    np.testing.assert_array_equal(snapshots(slice={"z": 122}), whole[..., 12:13])


def test_snapshots_for_paraview_and_as_an_animation(ws):
    script = ws.script(snapshots={"fields": '"p"', "every": 0.05, "vtk": True, "animation": True})
    assert {".vti", ".pvd", ".gif"} <= {path.suffix for path in ws.run(script, pictures=True).folder.rglob("*")}


def test_aperture_keeps_the_near_traces(ws):
    keys = {"grid": {"nx": 201, "nz": 31, "spacing": 10}, "boundary": {"all": "absorb(15)"}}
    whole, near = ws.simulate(**keys), ws.simulate(aperture=300, **keys)
    assert misfit(near["vz"], whole["vz"]) < 1e-3 and near.report["cells"] < whole.report["cells"] / 2


def test_weights(ws):
    taylor = ws.simulate()["vz"]
    assert misfit(ws.simulate(weights={"staggered": ["9 / 8", "-1 / 24"]})["vz"], taylor) < 1e-6
    assert misfit(ws.simulate(weights={"staggered": [1, 0]})["vz"], ws.simulate(order=2)["vz"]) < 1e-5
    assert 1e-5 < misfit(ws.simulate(weights='"optimised"')["vz"], taylor) < 0.05


def test_displacement_divergence_and_curl(ws):
    keys = {"time": {"steps": 600, "dt": 0.0005}, "record": names("vz", "uz", "p", "div", "curl")}
    out = ws.simulate(sources=[{"at": [153.7, 141.2], "wavelet": "ricker(10)", "pressure": 1}], **keys)
    assert misfit(np.gradient(out["uz"][0], 0.0005, axis=1), out["vz"][0]) < 5e-3
    assert misfit(np.gradient(out["p"][0], 0.0005, axis=1), -2200 * (3000**2 - 1732**2) * out["div"][0]) < 5e-3
    assert np.abs(out["curl"]).max() < 1e-3 * np.abs(out["div"]).max()

    rotation = {"vx": "function(x, z) return z end", "vz": "function(x, z) return -x end"}
    out = ws.simulate(sources=None, initial=rotation, time={"steps": 1, "dt": 1e-6}, record='"curl"')
    np.testing.assert_allclose(out["curl"], 2, rtol=1e-3)


def test_a_script_reads_results_and_starts_from_them(ws):
    ending = """
      local half = sim:with { time = { steps = 75, dt = 0.001 } }
      local first, initial = half:run { out = false }, {}
      for _, name in ipairs(sim.final) do initial[name] = first["final_" .. name][1] end
      half:with { initial = initial }:run { out = "second", pictures = false }
      print(table.concat(first.vz.shape, " "), first.report.steps, first.receivers[1][2][2])"""
    keys = {"boundary": None, "sources": None, "final": names("vx", "vz", "sxx", "szz", "sxz")}
    keys["initial"] = {"vz": "function(x, z) return exp(-((x - 200)^2 + (z - 150)^2) / 2500) end"}
    out = ws.run(ws.script(ending=ending, **keys))
    assert out.stdout.split() == ["1", "2", "76", "75", "220.0"] and not out.folder.exists()
    np.testing.assert_array_equal(np.load(ws.folder / "second/final_vz.npy"), ws.simulate(**keys)["final_vz"])


def test_options_take_the_type_of_their_default(ws):
    script = ws.write('print(option("n", 1) + 1, option("on", false), option("name", "x") .. 1, option("k", 0.5))')
    assert ws.run(script, "n=41", "on=true", "name=007=").stdout.split() == ["42", "true", "007=1", "0.5"]


def test_modules_beside_the_script_and_globals_of_its_own(ws):
    (ws.folder / "lib").mkdir()
    (ws.folder / "lib/rock.lua").write_text(f"return {ws.lua(ROCK)}")
    script = ws.script("dt, max, sqrt = 1, 2, 3", model='require("rock")').rename(ws.folder / "lib/main.lua")
    np.testing.assert_array_equal(ws.run(script)["vz"], ws.simulate()["vz"])


def test_a_module_sees_each_value_of_a_swept_option(ws):
    (ws.folder / "chosen.lua").write_text('print("order", option("order", 4))', encoding="utf-16")
    script = ws.write(f"require('chosen') return dofile({ws.lua(ROOT / 'tests/fixtures/line.lua')})")
    done = ws.call("compare", script, "order=2,8", "--backend", "tcc", "--threads", 1, "--no-pictures")
    assert done.returncode == 0, done.stderr
    assert "order\t2" in done.stdout and "order\t8" in done.stdout

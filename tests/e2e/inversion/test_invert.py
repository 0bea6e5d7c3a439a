"""Migration and inversion: their options, what they leave after each iteration, and resuming."""

import signal
import subprocess

import numpy as np
import pytest
from driver import BACKEND, PROGRAM, misfit, names
from scipy.ndimage import gaussian_filter

BUMP = "function(x, z) return 2000 + 150 * math.exp(-((x - 200)^2 + (z - 150)^2) / 4e3) end"
CASE = {
    "equations": "physics.acoustic",
    "model": {"vp": 2000, "rho": 1800},
    "time": {"duration": 0.36, "sample": 0.004},
    "sources": None,
    "shots": "shots_at(line({ 10, 20 }, { 10, 280 }, 4), { wavelet = ricker(14), pressure = 1e6 })",
    "receivers": "line({ 390, 10 }, { 390, 290 }, 15)",
    "record": names("p"),
}
BOUNDS = {"vp": [1700, 2400]}


@pytest.fixture
def observed(ws):
    return ws.simulate(**{**CASE, "model": {"vp": BUMP, "rho": 1800}}).folder


def invert(ws, observed, *words, command="invert", **inversion):
    script = ws.script(**CASE, inversion={"bounds": BOUNDS, "iterations": 4, **inversion})
    return ws.run(script, "--observed", observed, *words, command=command)


def log_of(folder):
    return np.genfromtxt(folder / "misfit.csv", delimiter=",", names=True, ndmin=1)


def test_each_iteration_is_logged_and_saved(ws, observed):
    out = invert(ws, observed, stages=[8, {"iterations": 3}])
    log = log_of(out.folder)
    assert list(log["stage"]) == [1] * 4 + [2] * 3 and list(log["low_pass"]) == [8] * 4 + [0] * 3
    assert (log["misfit"] < log["misfit_before"]).all() and out.stderr.count("iteration ") == 7
    assert log["misfit_before"][0] < 0.2 * out.report["initial_misfit"]
    assert log["misfit"][-1] == out.report["misfit"] < 0.02 * out.report["initial_misfit"]
    assert np.array_equal(out["iterations/vp_0007"], out["model_vp"]) and "model_rho.npy" not in out.report["files"]
    again = ws.simulate(**{**CASE, "model": {"vp": out["model_vp"], "rho": 1800}})["p"]
    assert 0.5 * np.sum((again - np.load(observed / "p.npy")) ** 2) < 0.02 * out.report["initial_misfit"]


def test_the_method_does_what_the_command_does(ws, observed):
    keys = {"bounds": BOUNDS, "iterations": 2, "stages": [8, {"iterations": 1}], "batch": 2}
    call = ws.lua({**keys, "observed": f"sim:with {{ model = {{ vp = {BUMP}, rho = 1800 }} }}:run {{ out = false }}"})
    out = ws.run(ws.script(ending=f"print(#sim:invert {call}.misfits)", **CASE))
    assert out.stdout == "3\n" and np.array_equal(out["model_vp"], invert(ws, observed, **keys)["model_vp"])


def test_the_search_has_the_same_bits_on_any_number_of_threads(ws):
    keys = {**CASE, "grid": {"nx": 150, "nz": 110, "spacing": 10}, "time": {"duration": 0.12, "sample": 0.004}}
    keys["shots"] = "shots_at({ { 330, 150 } }, { wavelet = ricker(25), pressure = 1e6 })"
    observed = ws.simulate(**{**keys, "model": {"vp": 2100, "rho": 1800}}).folder
    script = ws.script(**keys, inversion={"iterations": 2, "smoothing": [60, 30], "low_pass": 20})
    one, three = (ws.run(script, "--observed", observed, "--threads", n, command="invert") for n in (1, 3))
    assert one.report["misfit"] < one.report["initial_misfit"]
    assert (one.folder / "iterations/checkpoint.bin").read_bytes() == (
        three.folder / "iterations/checkpoint.bin"
    ).read_bytes()


def test_without_settings_it_fits_every_material(ws, observed):
    out = ws.run(ws.script(**CASE), "--observed", observed, "--iterations", 2, command="invert")
    assert "vp from 1500 to 2500" in out.stderr and np.ptp(out["model_rho"]) > 0
    assert out.report["misfit"] < out.report["initial_misfit"]


def test_bounds_and_the_mask_hold(ws, observed):
    out = invert(ws, observed, bounds={"vp": [1995, 2030]}, mask="function(x) return x > 95 and 1 or 0 end")
    assert out["model_vp"].max() == 2030 and out["model_vp"].min() == 1995 and (out["model_vp"][:10] == 2000).all()


def test_the_step_suits_the_bounds(ws, observed):
    assert invert(ws, observed, iterations=0, bounds={"vp": [1700, 6000]}).report["dt"] < 10 / 6000 * 0.606


def test_updates_lie_on_the_coarse_grid(ws, observed):
    bend = np.abs(np.diff(invert(ws, observed, spacing=[50, 10])["model_vp"], 2, axis=0)).max(axis=1)
    on_node = np.arange(1, 40) % 5 == 0
    assert bend[~on_node].max() < 1e-3 and bend[on_node].min() > 0.1


def test_smoothing_is_a_gaussian(ws, observed):
    plain, smooth = (
        invert(ws, observed, command="migrate", iterations=0, smoothing=s)["image_vp"] for s in (0, [40, 20])
    )
    assert misfit([smooth], [gaussian_filter(plain.astype(float), [4, 2])]) < 0.01


@pytest.mark.parametrize("words", [["--batch", 2], ["--misfit", "correlation"]], ids=str)
def test_other_ways_converge(ws, observed, words):
    out = invert(ws, observed, *words, iterations=6, smoothing=20)
    assert out.report["misfit"] < 0.05 * out.report["initial_misfit"]
    if "--batch" in words:
        assert log_of(out.folder)["misfit_before"][0] < 0.7 * out.report["initial_misfit"]


@pytest.mark.parametrize("condition", ["le(c, 2040)", "le(abs(Dx(c)), 0.7)"])
def test_models_that_break_a_condition_are_backed_off_from(ws, observed, condition):
    equations = f"""equations(function()
      local p, c = field("p"), material("vp")
      ensure({condition}, "too much")
      Dtt[p] = c^2 * (Dxx(p) + Dzz(p))
      source("pressure", function(a) return {{ [p] = a }} end, {{ differentiate = true }})
    end)"""
    script = ws.script(**{**CASE, "equations": equations, "model": {"vp": 2000}}, inversion={"bounds": BOUNDS})
    out = ws.run(script, "--observed", observed, "--iterations", 4, command="invert")
    assert out.report["misfit"] < 0.8 * out.report["initial_misfit"]
    c = out["model_vp"].astype(float)
    slope = (8 * (c[3:-1] - c[1:-3]) - (c[4:] - c[:-4])) / 120
    assert 2030 < c.max() <= 2040 if "2040" in condition else 0.5 < np.abs(slope).max() < 0.7001


@pytest.mark.parametrize(("command", "result", "batch"), [("invert", "model_vp", 2), ("migrate", "image_vp", 4)])
def test_resuming_gives_the_same_bits(ws, observed, command, result, batch):
    whole = invert(ws, observed, command=command, batch=batch)
    invert(ws, observed, "--out", "parts", command=command, batch=batch, iterations=2)
    resumed = invert(ws, observed, "--out", "parts", "--resume", command=command, batch=batch)
    assert "resuming after iteration 2" in resumed.stderr and "iteration 1:" not in resumed.stderr
    assert np.array_equal(np.load(ws.folder / f"parts/{result}.npy"), whole[result])
    assert (ws.folder / "parts/misfit.csv").read_text() == (whole.folder / "misfit.csv").read_text()


def test_an_interrupted_inversion_resumes_in_its_stage(ws, observed):
    whole = invert(ws, observed, stages=[6, 9, 12])
    command = [PROGRAM, "invert", "case.lua", "--observed", observed, "--backend", "tcc", "--threads", "1"]
    with subprocess.Popen(command, cwd=ws.folder, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if line.startswith("iteration 5"))
        process.send_signal(signal.SIGINT)
        assert process.wait() == 1
    assert not (ws.folder / "out/run.json").exists()
    assert ws.call(*command[1:], "--backend", BACKEND, "--resume").returncode == 0
    assert np.array_equal(np.load(ws.folder / "out/model_vp.npy"), whole["model_vp"])


def test_checkpoints_are_checked(ws, observed):
    invert(ws, observed, "--out", "out", iterations=2)
    path = ws.folder / "out/iterations/checkpoint.bin"
    good = path.read_bytes()

    def refusal(content, **inversion):
        path.write_bytes(content)
        script = ws.script(**CASE, inversion={"bounds": BOUNDS, **inversion})
        return ws.refusal(script, "--observed", observed, "--resume", command="invert")

    assert "different inversion" in refusal(good, smoothing=30)
    assert "truncated" in refusal(good[:-8])
    assert "damaged" in refusal(good[:500] + bytes([good[500] ^ 1]) + good[501:])
    assert "needs a later Wavesmith" in refusal(good[:24] + b"\x02" + good[25:])
    invert(ws, observed, "--out", "out", "--overwrite", iterations=1)
    assert [model.name for model in path.parent.glob("*.npy")] == ["vp_0001.npy"]


def test_least_squares_migration_fits_born_data(ws):
    x, z = np.meshgrid(np.arange(41), np.arange(31), indexing="ij")
    change = 50 * np.exp(-((x - 20) ** 2 + (z - 15) ** 2) / 8)

    def born(values, out):
        ws.run(ws.script(ending=f'sim:born {{ change = {{ vp = {ws.lua(values)} }}, out = "{out}" }}', **CASE))
        return np.load(ws.folder / out / "p.npy").astype(float)

    data = born(change, "data")
    out = invert(ws, "data", "--scattered", command="migrate", iterations=8)
    assert out.report["misfit"] < 0.03 * out.report["initial_misfit"]
    assert 0.5 * np.sum((born(out["image_vp"], "fit") - data) ** 2) == pytest.approx(out.report["misfit"], rel=1e-2)


def test_refusals(ws, observed):
    def refusal(*words, command="invert", **inversion):
        return ws.refusal(ws.script(**CASE, inversion=inversion), "--observed", observed, *words, command=command)

    assert "vp = 2000 in cell (0, 0)" in refusal(bounds={"vp": [2100, 2400]})
    assert "must be { lowest, highest }" in refusal(bounds={"vp": [2400, 2100]})
    assert "did you mean 'vp'" in refusal(bounds={"vpp": [1, 2]})
    assert "did you mean 'low_pass'" in refusal(stages=[{"lowpass": 3}])
    assert "0 everywhere" in refusal(mask=0) and "0 or more" in refusal(mask=-1)
    assert "only materials" in refusal("--by", "wavelets")
    assert "needs the misfit l2" in refusal("--misfit", "correlation", command="migrate", iterations=2)
    assert not (ws.folder / "out").exists()

"""The program's commands as methods, and what their results know."""

import ast
import copy
import json
import math
import pickle
import subprocess
import sys

import numpy as np
import pytest
import xarray
from driver import PACKAGE, PROGRAM, ROOT

sys.path.insert(0, str(PACKAGE))
import wavesmith as ws  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore::wavesmith.InputWarning")
START = np.full((25, 21), 2000.0)
BUMP = np.zeros_like(START)
BUMP[10:15, 8:13] = 100
SOURCE = {"wavelet": ws.ricker(15), "pressure": 1e6}
SCRIPT = """simulation { equations = physics.acoustic, grid = { nx = 25, nz = 21, spacing = 10, origin = { -20, 0 } },
  model = { vp = 2000, rho = 1000 }, time = { duration = 0.2, sample = 0.002, dt = 0.002 }, record = { "p" },
  shots = shots_at({ { 40, 30 }, { 160, 30 } }, { wavelet = ricker(15), pressure = 1e6 }), precision = "float64",
  receivers = line({ 0, 170 }, { 200, 170 }, 6) }"""


def small(**changes):
    keys = {
        "grid": {"spacing": 10, "origin": (-20, 0)},
        "model": {"vp": START, "rho": 1000},
        "time": {"duration": 0.2, "sample": 0.002, "dt": 0.002},
        "shots": ws.shots_at([(40, 30), (160, 30)], SOURCE),
        "receivers": ws.line((0, 170), (200, 170), 6),
        "record": ["p"],
        "precision": "float64",
        "backend": "tcc",
        "threads": 1,
    }
    return ws.Simulation("acoustic", **keys | changes)


def test_results_know_their_axes_and_stay_a_dict(tmp_path):
    results = small(final=["vx"], snapshots={"fields": ["p"], "every": 0.05, "stride": 2}).run()
    results = pickle.loads(pickle.dumps(results))
    assert isinstance(results, dict) and type(results["p"]) is np.ndarray and results.units["p"] == "Pa"
    assert results.axes["p"][2].values[-1] == pytest.approx(0.2)
    assert results.axes["final_vx"][1].values[:2].tolist() == [-15, -5]
    whole = results.to_xarray()
    assert whole["p"].sel(shot=1, time=0.1, method="nearest").values.tolist() == results["p"][1, :, 50].tolist()
    assert whole["snapshots_p"].dims == ("shot", "time_snapshots_p", "x", "z") and whole["x"][1] == 0
    assert results.to_xarray("p").receiver_x[0, 1] == 40
    trace = results.to_obspy(1)[4]
    assert (trace.stats.delta, trace.stats.distance) == (0.002, 140) and np.array_equal(trace, results["p"][1, 4])
    assert results._repr_html_().count("<img") == 3
    assert results.draw("p").startswith(b"\x89PNG") and results.draw("p") != results.draw("p", shot=1)
    results.draw("snapshots_p", tmp_path / "a.pdf", snapshot=2)
    assert (tmp_path / "a.pdf").read_bytes().startswith(b"%PDF")


def test_born_and_hessian_are_the_derivatives():
    simulation = small()
    change = simulation.born({"vp": BUMP})["p"]
    above, below = (simulation.run(vp=START + step * BUMP)["p"] for step in (1e-3, -1e-3))
    assert np.abs((above - below) / 2e-3 - change).max() < 1e-6 * np.abs(change).max()
    product = simulation.hessian({"vp": BUMP})
    assert np.sum(product["vp"] * BUMP) == pytest.approx(np.sum(change**2), rel=1e-3)
    assert [axis.label for axis in product.axes["vp"]] == ["x", "z"]


def test_a_misfit_may_be_a_function():
    seen = set()

    def squares(modelled, observed, about):
        seen.add(about)
        return 0.5 * np.sum((modelled - observed) ** 2), modelled - observed

    observed, process = small().run(vp=START + BUMP), [ws.low_pass(20)]
    misfit, expected = small(process=process).gradient("vp", observed)
    value, got = small(misfit=squares, process=process).gradient("vp", observed)
    assert value == pytest.approx(misfit, rel=1e-12) and np.allclose(got["vp"], expected["vp"], rtol=1e-9, atol=0)
    assert seen == {("p", 0, 0.002), ("p", 1, 0.002)}
    in_lua = ws.Lua("""function(modelled, observed) local sum, by = 0, {}
      for r, trace in ipairs(modelled) do by[r] = {}
        for k, value in ipairs(trace) do by[r][k] = value - observed[r][k]; sum = sum + by[r][k]^2 / 2 end end
      return sum, by end""")
    expected = small().invert(observed, misfit=in_lua, by="vp", iterations=2)
    for keys in {"misfit": squares}, {"misfit": "envelope", "stages": [{"misfit": squares}]}:
        got = small().invert(observed, by="vp", iterations=2, **keys)
        assert got["misfits"] == pytest.approx(expected["misfits"], rel=1e-9) and got["misfit"] < got["initial_misfit"]


def test_so_may_a_loss():
    def energy(shot, results):
        return shot + np.sum(results["final_p"] ** 2), {"final_p": 2 * results["final_p"]}

    value, got = small(loss=energy, final=["p"]).gradient("vp")
    expected = small(final=["p"]).gradient("vp", energy)
    assert value == expected[0] > 1 and got["vp"].any() and np.array_equal(got["vp"], expected[1]["vp"])


@pytest.mark.parametrize(
    ("misfit", "error", "words"),
    [
        (lambda m, o, about: 1 / 0, ZeroDivisionError, "division"),
        (lambda m, o, about: 1.0, ws.InputError, "a number and its derivative"),
        (lambda m, o, about: (1.0, m[0]), ws.InputError, r"derivative p \(101,\), but got p \(6, 101\)"),
        (lambda m, o, about: (np.nan, m), ws.InputError, "finite number"),
        (lambda m, o, about: (1.0, m * np.nan), ws.InputError, "finite numbers"),
    ],
)
def test_a_misfit_s_faults_come_out_of_the_call(misfit, error, words):
    with pytest.raises(error, match=words):
        small().invert(small().run(vp=START + BUMP), misfit=misfit, iterations=1)


def test_a_wavelet_need_not_work_outside_the_run():
    def run(wavelet):
        return small(shots=ws.shots_at([(40, 30)], SOURCE | {"wavelet": wavelet})).run()["p"]

    table = np.cos(np.arange(200) / 9)
    assert run(lambda t: math.sqrt(t)).any() and run(lambda t: table[round(t / 0.002)]).any()
    with pytest.raises(IndexError):
        run(lambda t: table[round(t / 0.0002)])


def test_migration_and_inversion_take_a_scripts_keys():
    simulation = small()
    observed, mask = simulation.run(vp=START + BUMP), BUMP > 0
    gradient = simulation.gradient("vp", observed)[1]["vp"]
    image = simulation.migrate(observed, by="vp")["image_vp"]
    assert np.abs(image + gradient).max() < 1e-3 * np.abs(gradient).max()
    keys = {"bounds": {"vp": (1800, 2300)}, "iterations": 3, "mask": mask}
    found = simulation.invert(observed, vp=START + BUMP / 4, **keys)
    assert found["misfit"] < 0.1 * found["initial_misfit"] and len(found["misfits"]) == 3
    assert np.array_equal(found["model_vp"][~mask], START[~mask]) and found.units["model_vp"] == "m/s"
    assert found._repr_html_().count("<img") == 2
    assert np.array_equal(small(inversion=keys).invert(observed, vp=START + BUMP / 4)["model_vp"], found["model_vp"])
    with pytest.raises(ws.InputError, match="^invert takes no iteration; .*iterations"):
        simulation.invert(observed, iteration=3)


def test_surveys_are_read_from_files(tmp_path):
    truth = small(out=tmp_path, format="su", pictures=False, precision="float32").run(vp=START + BUMP)
    path = tmp_path / "p.su"
    data = ws.read_traces(path, "p")
    assert data.keys() == truth.keys() and all(np.array_equal(data[name], truth[name]) for name in data)
    assert data.axes["p"] == truth.axes["p"]
    simulation = small(shots=ws.read_survey(path, SOURCE), receivers=None)
    assert simulation.gradient("vp", path)[0] == pytest.approx(small().gradient("vp", truth)[0])
    with pytest.raises(ws.InputError, match="give the file's path"):
        simulation.invert(data)


def test_check_and_compare_give_what_the_program_does(tmp_path):
    (tmp_path / "a.lua").write_text(f"return {SCRIPT}")
    words = [PROGRAM, "compare", "a.lua", "order=2,4", "--json", "--no-pictures", "--backend", "tcc", "--threads", "1"]
    theirs = json.loads(subprocess.run(words, cwd=tmp_path, capture_output=True, check=True).stdout)
    ours = small(model={"vp": 2000, "rho": 1000}, grid={"nx": 25, "nz": 21, "spacing": 10, "origin": (-20, 0)}).compare(
        order=[2, 4], json=True
    )
    assert [run["misfit"] for run in ours["runs"]] == pytest.approx([run["misfit"] for run in theirs["runs"]])
    summary = small().check()
    assert summary.pictures and summary._repr_html_().count("<img") == len(summary.pictures)
    slow, fast = (small().check(json=True, vp=START * k)["stable_dt"] for k in (1, 1.25))
    assert slow == pytest.approx(1.25 * fast)
    assert "spacing=5" in small().check(spacing=[10, 5], pictures=False)
    with pytest.raises(ws.InputError, match="vpp is no setting"):
        small().check(vpp=START)


def test_emit_and_tune(tmp_path, monkeypatch):
    monkeypatch.setenv("WAVESMITH_CACHE", str(tmp_path / "cache"))
    simulation = small()
    assert "__global__" in simulation.emit(plain=True, target="cuda")
    simulation.emit(tmp_path / "fast", prefix="sea")
    assert (tmp_path / "fast/sea.h").exists()
    before = simulation.run()["p"]
    simulation.tune(0.2, pictures=False)
    assert "(python)" in subprocess.run([PROGRAM, "tune", "--list"], capture_output=True, text=True, check=True).stdout
    assert np.array_equal(simulation.run()["p"], before)


def test_a_long_call_shows_its_progress(capsys, monkeypatch):
    monkeypatch.setattr("wavesmith._progress._PATIENCE", 0)
    small().run()
    assert not capsys.readouterr().err
    small(progress=True).run()
    assert "100%" in capsys.readouterr().err


def test_the_notebook_runs_and_draws():
    names, pictures = {}, 0
    for cell in json.loads((ROOT / "examples/python/inversion.ipynb").read_text())["cells"]:
        statements = ast.parse("".join(cell["source"])).body if cell["cell_type"] == "code" else []
        for statement in statements:
            if not isinstance(statement, ast.Expr):
                exec(ast.unparse(statement), names)
            elif (shown := eval(ast.unparse(statement), names)) is not None:
                pictures += hasattr(shown, "_repr_png_") or "<img" in shown._repr_html_()
    assert pictures == 5
    assert names["found"]["misfit"] < 0.01 * names["misfit"] and names["share_left"] < 0.7


def test_callbacks_need_no_writable_code():
    script = """import ctypes, wavesmith as ws
ctypes.CDLL(None).prctl(65, 1, 0, 0, 0)  # PR_SET_MDWE, where Linux has it
keys = {"grid": {"nx": 9, "spacing": 1}, "time": {"steps": 2}, "final": ["p"], "backend": "reference"}
assert ws.Simulation("scalar", model={"vp": 1500}, initial={"p": lambda x: x}, **keys).run()["final_p"].any()"""
    subprocess.run([sys.executable, "-c", script], cwd=PACKAGE, check=True)


def test_observed_results_bring_their_own_times():
    """Without a dt, a faster cell that no wave reaches gives the same number of steps other times."""
    faster = START.copy()
    faster[-1, -1] = 2400
    keys = {"time": {"steps": 70}, "boundary": {"all": ws.absorb(8, speed=2400)}}
    observed = small(**keys).run(vp=faster)
    energy = np.sum(observed["p"] ** 2) / 2
    planned = small(**keys)
    assert planned.plan().sample > 1.1 * observed.axes["p"][2].spacing
    for simulation in planned, small(**keys):
        assert simulation.gradient("vp", observed)[0] < 1e-3 * energy
    assert planned.gradient("vp", dict(observed))[0] > 0.1 * energy


def test_observed_results_that_were_decimated_in_place_go_by_the_simulations_times():
    observed = small().run()
    observed["p"] = observed["p"][..., ::2]
    simulation = small(time={"duration": 0.2, "sample": 0.004, "dt": 0.002})
    assert simulation.gradient("vp", observed)[0] < 1e-4 * np.sum(observed["p"] ** 2)


def test_an_observed_dataset_is_read_by_its_labels():
    simulation = small(time={"duration": 0.4, "sample": 0.002, "dt": 0.002}, boundary={"all": ws.absorb(8)})
    observed = simulation.run(vp=START + BUMP)
    misfit, gradient = simulation.gradient("vp", observed)
    shuffled = observed.to_xarray().isel(shot=[1, 0], receiver=[3, 1, 0, 5, 2, 4]).transpose("time", ..., "shot")
    other = simulation.gradient("vp", shuffled)
    assert other[0] == misfit and np.array_equal(other[1]["vp"], gradient["vp"])
    assert simulation.gradient("vp", shuffled.isel(time=slice(0, None, 2)))[0] == pytest.approx(misfit, rel=0.01)
    first, second = (simulation.migrate(each)["image_vp"] for each in (observed, shuffled))
    assert np.array_equal(first, second)
    with pytest.raises(ws.InputError, match="times of the observed p must be seconds from 0"):
        simulation.gradient("vp", shuffled.isel(time=slice(3, None)))


def test_labels_put_axes_and_columns_in_order_and_a_mask_is_refused():
    vp = START + BUMP
    expected = small().run(vp=vp)["p"]
    labelled = xarray.DataArray(vp.T, dims=("Depth", "x"))
    assert np.array_equal(small().run(vp=labelled)["p"], expected)
    points = xarray.Dataset({"z": ("k", np.full(6, 170)), "x": ("k", np.linspace(0, 200, 6))}).to_dataframe()
    assert np.array_equal(small(model={"vp": labelled, "rho": 1000}, receivers=points).run()["p"], expected)
    assert np.array_equal(small().run(vp=np.ma.masked_less(vp, 0))["p"], expected)
    with pytest.raises(ws.InputError, match="vp has masked values"):
        small().run(vp=np.ma.masked_greater(vp, 2050))
    with pytest.raises(ws.InputError, match="masked values"):
        ws.sampled(np.ma.masked_equal([0, 1, -9999, 0], -9999), 0.002)


def test_a_simulation_keeps_its_own_arrays_and_can_be_copied():
    vp = START + BUMP
    simulation, expected = small(model={"vp": vp, "rho": 1000}), small().run(vp=vp)["p"]
    vp *= 0.9
    for each in simulation, copy.copy(simulation), copy.deepcopy(simulation), pickle.loads(pickle.dumps(simulation)):
        with each:
            assert np.array_equal(each.run()["p"], expected)


def test_slips_in_the_survey_and_the_data_are_refused():
    with pytest.raises(ws.InputError, match="not a mask"):
        small().run(shots=np.array([True, False]))
    with pytest.raises(ws.InputError, match="ends with None"):
        small(receivers=[(0, 170), None])
    with pytest.raises(ws.InputError, match="by their names"):
        small().gradient("vp", np.zeros((2, 6, 101)))

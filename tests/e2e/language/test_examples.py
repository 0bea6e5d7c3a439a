"""Every example runs, and gives what its physics says it should."""

import re

import numpy as np
from driver import ROOT, misfit

EXAMPLES = ROOT / "examples"


def run(ws, name, *words, **how):
    out = ws.run(EXAMPLES / f"{name}.lua", "--threads", 2, *words, **how)
    assert "warning" not in out.stderr
    return out


def peak_speed(out, name, near, far, until=None):
    """How fast the largest pulse passes from one receiver to another."""
    traces, x = out[name][0, :, :until], out["receivers"][0, :, 0]
    lag = np.argmax(np.correlate(traces[far].astype(float), traces[near], "full")) - traces.shape[1] + 1
    return (x[far] - x[near]) / (lag * out.report["sample"])


def test_each_example_has_a_test():
    assert {f"test_{path.stem}" for path in EXAMPLES.glob("*.lua")} <= set(globals())


def test_demo(ws):
    out = run(ws, "demo", pictures=True)
    assert len(list(out.folder.glob("*.png"))) >= 3
    assert abs(peak_speed(out, "vz", 100, 150) / (0.919 * 1150) - 1) < 0.02


def test_elastic(ws):
    assert misfit(run(ws, "elastic")["vz"][0], run(ws, "elastic", "stock=true")["vz"][0]) < 1e-4


def test_marmousi(ws):
    for name, value in {"vp": 1500, "vs": 0, "rho": 1000}.items():
        np.full((500, 174), value, "<f4").tofile(ws.folder / f"marmousi_II_marine.{name}")
    out = run(ws, "marmousi", f"folder={ws.folder}", "shots=2", "duration=1.8")
    assert out["p"].shape == (2, 400, 301)
    assert abs(0.006 * np.abs(out["p"][0, 0]).argmax() - 0.5 - 460 / 1500) < 0.1
    assert "folder=" in ws.refusal(EXAMPLES / "marmousi.lua")


def test_collocated2d(ws):
    out = run(ws, "collocated2d", "size=205", "steps=400")
    snapshots = out["snapshots_vz"][0]
    assert out["vz"].shape == (1, 402, 401) and snapshots.shape == (3, 201, 201)
    assert misfit([out["vz"][0, :201, 200]], [snapshots[1, :, 0]]) < 0.02
    assert misfit([snapshots[1]], [-snapshots[1, :, ::-1]]) < 1e-5


def test_stencil1d(ws):
    expected = np.eye(1001)[500]
    for _ in range(100):
        expected = np.convolve(expected, np.ones(7) / 7, "same")
    assert misfit(run(ws, "stencil1d")["final_u"], [expected]) < 1e-5


def test_heat(ws):
    x, n = np.linspace(0, 1, 101), np.arange(1, 50)[:, None]
    fading = 2 / (np.pi * n) * np.sin(np.pi * n * x) * np.exp(-1.1e-4 * (np.pi * n / 0.1) ** 2 * 20)
    assert misfit(run(ws, "heat", "radius=0")["final_T"][0].T, [100 * (1 - x - fading.sum(axis=0))] * 61) < 1e-3


def test_topography(ws):
    last = run(ws, "topography")["snapshots_vz"][0, 5]
    assert np.isfinite(last).all() and last[:, 25:].any()
    assert not last[:, :3].any() and not last[128:133, 42:46].any()


def test_ocean_bottom(ws):
    """The direct wave and its ghost, straight below the gun, cross zero midway between them."""
    p = run(ws, "ocean_bottom")["p"][0, 16]
    assert abs(0.004 * (p.argmax() + p.argmin()) / 2 - 1.5 / 8 - 352 / 1500) < 0.03


def test_sh(ws):
    assert abs(peak_speed(run(ws, "sh", "thickness=0"), "vy", 20, 80) / 400 - 1) < 0.01


def test_biot(ws):
    alpha = 0.75
    storage = 1 / (0.5 / 36e9 + 0.25 / 2.25e9)
    stiffness = [[9e9 + 4 * 7e9 / 3 + alpha**2 * storage, alpha * storage], [alpha * storage, storage]]
    slow = np.sqrt(np.linalg.eigvals(np.linalg.solve([[2237.5, 1000], [1000, 8000]], stiffness)).min())
    free, damped = run(ws, "biot", "viscosity=0"), run(ws, "biot")
    assert abs(peak_speed(free, "p", 5, 35) / slow - 1) < 0.01
    assert np.abs(damped["p"][0, 35]).max() < 0.1 * np.abs(free["p"][0, 35]).max()


def test_maxwell(ws):
    """The ground's conductivity weakens the pipe's echo by exp(-sigma Z d / 2) over the d metres of its path."""
    echoes = [np.abs(run(ws, "maxwell", f"conductivity={sigma}")["ey"][0, 57, 180:260]).max() for sigma in (0, 0.002)]
    assert abs(echoes[1] / echoes[0] / np.exp(-0.002 * 376.7 / np.sqrt(6) * 1.92 / 2) - 1) < 0.03


def test_orders(ws):
    assert abs(peak_speed(run(ws, "orders"), "p", 0, 2) / 2000 - 1) < 0.01


def test_convergence(ws):
    errors = [float(text) for text in re.findall(r"([\d.]+)%", run(ws, "convergence").stdout)]
    assert errors[0] > 10 * errors[1] > 100 * errors[2] > 0


def test_kernel(ws):
    """Speeds higher by a share everywhere take that share off the travel time, which ray theory gives."""
    kernel = run(ws, "kernel", "--by", "vp", command="gradient", pictures=True)
    vp = 2000 + 0.8 * 10 * np.arange(161)
    assert abs(np.sum(kernel["gradient_vp"] * vp) / (-2 / 0.8 * np.arcsinh(0.8 * 1200 / 2320)) - 1) < 0.02
    assert (kernel.folder / "gradient_vp.png").exists()


def test_rtm(ws):
    data = run(ws, "rtm", "reflectors=true", "shots=4")
    image = run(ws, "rtm", "shots=4", "--observed", data.folder, "--by", "vp", command="migrate")["image_vp"]
    assert abs(image[60, :42].argmax() - 32) <= 1
    assert abs(55 + image[60, 55:].argmax() - 62) <= 1 and abs(55 + image[100, 55:].argmax() - 69) <= 1


def before_and_after(text, label):
    return tuple(map(float, re.search(rf"{label}: (\S+) -> ([\d.e+-]+)", text).groups()))


def test_fwi(ws):
    out = run(ws, "fwi", pictures=True)
    (start, misfit_left), (error, error_left) = (before_and_after(out.stdout, name) for name in ("misfit", "error"))
    assert misfit_left < 1e-3 * start and error_left < 0.7 * error
    assert {"misfit.png", "model_vp.png"} <= set(out.report["files"])


def test_field_data_invert_nearly_as_well_as_clean_ones(ws):
    ws.run(EXAMPLES / "field/make_data.lua")
    hard = ws.run(EXAMPLES / "field/invert.lua", "iterations=4", "--observed", "line.sgy", command="invert")
    judge = f"""package.path = {ws.lua(EXAMPLES / "field/?.lua")}
    local earth, start = require("earth"), dofile({ws.lua(EXAMPLES / "field/invert.lua")})
    local truth = earth.simulation(15)
    local clean = start:with {{ shots = truth.shots, receivers = truth.receivers }}
      :invert {{ observed = truth:run {{ out = false }}, estimate_wavelets = false }}
    print(earth.error(earth.background, 15), earth.error(clean.model_vp, 15),
      earth.error(read_array({ws.lua(hard.folder / "model_vp.npy")}), 15))"""
    start, clean, found = map(float, ws.run(ws.write(judge), "iterations=4").stdout.split())
    assert clean < 0.7 * start and found < 1.3 * clean


def test_travel_times_lead_back_from_a_slow_start(ws):
    out = ws.run(EXAMPLES / "field/slow_start.lua", "iterations=2")
    before, after = before_and_after(out.stdout, "vp error")
    assert after < before / 2 and out.report["initial_cycle_skipped"] > 0.5 and out.report["cycle_skipped"] < 0.05


def test_marmousi_fwi(ws):
    rock = np.arange(174) >= 22
    for model, gain in {"marine": 1.04, "start_1D": 1}.items():
        for name, water, value in ("vp", 1500, 2400 * gain), ("vs", 0, 1400 * gain), ("rho", 1000, 2000):
            np.tile(np.where(rock, value, water), (500, 1)).astype("<f4").tofile(
                ws.folder / f"marmousi_II_{model}.{name}"
            )
    out = run(ws, "marmousi_fwi", f"folder={ws.folder}", "coarsen=4", "shots=2", "iterations=1", "duration=5")
    for label in "misfit", "vp error", "vs error":
        before, after = before_and_after(out.stdout, label)
        assert after < before
    assert not out["model_vs"][:, :6].any()


def test_wind(ws):
    upwind, downwind = 0.0005 * np.abs(run(ws, "wind")["p"][0, [0, 30]]).argmax(axis=1)
    assert abs(upwind - downwind - 2 * 15 * 0.5 / (340 * (1 - 0.5**2))) < 0.001

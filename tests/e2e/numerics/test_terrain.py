"""Topography and sea floors: against exact solutions turned onto a slope, and their derivatives."""

import analytic
import numpy as np
import pytest
import ranks
from driver import misfit, names

SOIL, WATER = {"vp": 700, "vs": 300, "rho": 1800}, {"vp": 1500, "vs": 0, "rho": 1000}
SEDIMENT = {"vp": 2200, "vs": 900, "rho": 2000}


def turn(degrees):
    c, s = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return np.array([[c, -s], [s, c]])


def either(condition, first, second):
    return {name: f"function(x, z) return {condition} and {first[name]} or {second[name]} end" for name in first}


@pytest.mark.parametrize(("degrees", "order", "limit"), [(20, 4, 0.01), (-44, 4, 0.03), (30, 8, 0.02), (30, 2, 0.1)])
def test_geophones_on_a_slope(ws, degrees, order, limit):
    rotation, foot, geophones = turn(degrees), np.array([10, 12 if degrees > 0 else 42]), np.array([[15.2, 0], [30, 0]])
    out = ws.simulate(
        model=SOIL,
        order=order,
        topography=f"function(x) return {foot[1]} + {np.tan(np.radians(degrees))} * (x - 10) end",
        grid={"nx": 101, "nz": 141, "spacing": 0.5},
        boundary={"all": "absorb(20)", "top": '"free"'},
        time={"duration": 0.3, "sample": 0.001},
        sources=[{"at": list(foot + rotation @ [0, 0.5]), "wavelet": "ricker(15)", "force": list(rotation[:, 1])}],
        receivers=(foot + geophones @ rotation.T).tolist(),
        record=names("vx", "vz"),
    )
    hammer, times = analytic.force([0, 0.5], [0, 1]), 0.001 * np.arange(301)
    exact = analytic.half_space_2d(analytic.Medium(**SOIL), hammer, geophones, times, analytic.Ricker(15, 0.1))
    assert misfit(out.vectors("vx", "vz"), rotation @ exact.v) < limit


@pytest.mark.parametrize("depth", [1, 4, 9])
@pytest.mark.parametrize(
    ("physics", "medium", "limit"),
    [("elastic", SEDIMENT, 0.03), ("elastic", WATER, 0.005), ("acoustic", WATER, 0.005)],
    ids=["rock", "water", "sound"],
)
def test_a_shallow_explosion_excites_no_false_wave_along_the_surface(ws, physics, medium, limit, depth):
    rotation, foot, points = turn(12), np.array([250, 100]), np.array([[200, 2], [200, 8]])
    out = ws.simulate(
        equations=f"physics.{physics}",
        model={name: value for name, value in medium.items() if physics == "elastic" or name != "vs"},
        topography=f"function(x) return 100 + {np.tan(np.radians(12))} * (x - 250) end",
        grid={"nx": 151, "nz": 71, "spacing": 5},
        boundary={"all": "absorb(20)", "top": '"free"'},
        time={"duration": 0.5, "sample": 0.004},
        sources=[{"at": list(foot + rotation @ [0, depth]), "wavelet": "ricker(8)", "pressure": 1}],
        receivers=(foot + points @ rotation.T).tolist(),
        record=names("vx", "vz", "p"),
    )
    shot, times = analytic.pressure_rate([0, depth]), 0.004 * np.arange(126)
    exact = analytic.half_space_2d(analytic.Medium(**medium), shot, points, times, analytic.Ricker(8, 1.5 / 8))
    assert misfit(out["p"][0], exact.p) < limit and misfit(out.vectors("vx", "vz"), rotation @ exact.v) < limit


def test_a_slope_in_3d_is_flat_ground_turned(ws):
    def simulate(normal):
        along = np.cross([0, 1, 0], normal)
        along /= np.linalg.norm(along)
        axes, foot = np.stack([along, np.cross(normal, along), normal], axis=1), np.array([14, 14, 12])
        plane = f"function(x, y) return 12 - ({normal[0]} * (x - 14) + {normal[1]} * (y - 14)) / {normal[2]} end"
        out = ws.simulate(
            model=SOIL,
            topography=plane if normal[2] < 1 else None,
            grid={"nx": 37, "ny": 33, "nz": 41, "spacing": 1, "origin": [0, 0, 0 if normal[2] < 1 else 12]},
            boundary={"all": "absorb(12)", "top": '"free"'},
            time={"duration": 0.22, "sample": 0.002},
            sources=[{"at": list(foot + axes @ [0, 0, 1.5]), "wavelet": "ricker(14)", "force": list(normal)}],
            receivers=(foot + np.array([[14.2, 3, 0], [6, 11.5, 0]]) @ axes.T).tolist(),
            record=names("vx", "vy", "vz"),
        )
        return axes.T @ out.vectors("vx", "vy", "vz")

    tilted = np.array([-0.35, -0.25, 1])
    assert misfit(simulate(tilted / np.linalg.norm(tilted)), simulate(np.array([0, 0, 1.0]))) < 0.03


@pytest.mark.parametrize(("degrees", "order"), [(0, 4), (12, 4), (-25, 8)])
def test_nodes_on_a_sea_floor_record_the_solid_s_motion_and_the_water_s_pressure(ws, degrees, order):
    rotation, foot = turn(degrees), np.array([150, 271])
    plane = f"271 + {np.tan(np.radians(degrees))} * (x - 150)"
    points = np.array([[103, 0], [226, 0]], dtype=float)
    out = ws.simulate(
        model=either(f"z < {plane}", WATER, SEDIMENT),
        order=order,
        seafloor=f"function(x) return {plane} end",
        grid={"nx": 101, "nz": 101, "spacing": 5},
        boundary={"all": "absorb(20)"},
        time={"duration": 0.6, "sample": 0.004},
        sources=[{"at": list(foot + rotation @ [0, -120]), "wavelet": "ricker(8)", "pressure": 1}],
        receivers=(foot + points @ rotation.T).tolist(),
        record=names("vx", "vz", "p"),
    )

    def exact(points):
        gun, wavelet, sea = analytic.pressure_rate([0, -120]), analytic.Ricker(8, 1.5 / 8), analytic.Medium(**WATER)
        return analytic.half_space_2d(
            analytic.Medium(**SEDIMENT), gun, points, 0.004 * np.arange(151), wavelet, above=sea
        )

    assert misfit(out.vectors("vx", "vz"), rotation @ exact(points).v) < 0.03
    assert misfit(out["p"][0], exact(points - [0, 1e-6]).p) < 0.03


X, Z = 10.0 * np.indices((30, 36))
HILL, FLOOR = "function(x) return 32 + 25 * math.sin(x / 45) end", "function(x) return 170 + 30 * math.cos(x / 50) end"
SHAPES = {"hills": {"topography": HILL}, "sea": {"seafloor": FLOOR}}


def small(shape, **changes):
    wet = (170 + 30 * np.cos(X / 50) > Z) & (shape == "sea")
    ripple = 1 + 0.05 * np.sin(X / 31 + Z / 23)
    return {
        "model": {name: np.where(wet, WATER[name], SEDIMENT[name] * ripple) for name in WATER},
        "grid": {"nx": 30, "nz": 36, "spacing": 10},
        "boundary": {"all": "absorb(12, { speed = 2400 })", "top": '"free"'},
        "time": {"duration": 0.3, "dt": 0.001, "sample": 0.002},
        "sources": [{"at": [103, 81], "wavelet": "ricker(12)", "pressure": 1e9}],
        "receivers": [[200, 32 + 25 * np.sin(200 / 45)], [250, 170 + 30 * np.cos(5)], [60, 260]],
        **SHAPES[shape],
        **changes,
    }


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("order", [2, 4, 8])
def test_a_closed_basin_keeps_its_energy_at_the_automatic_step(ws, shape, order):
    keys = small(shape, order=order, boundary={"all": '"zero"', "top": '"free"'}, time={"steps": 20000})
    first, *_, last = np.array_split(ws.simulate(**keys)["vz"].astype(float), 4, axis=-1)
    assert 0.5 < np.linalg.norm(last) / np.linalg.norm(first) < 2


@pytest.mark.parametrize("shape", SHAPES)
def test_gradients_and_born_modelling_match_differences(ws, shape):
    keys = small(
        shape, precision='"float64"', final=names("vx"), initial={"vz": 1e-3 * np.cos(X / 40) * np.cos(Z / 50)}
    )
    rng = np.random.default_rng(0)
    change = {name: 1e-5 * value * rng.random(X.shape) for name, value in keys["model"].items()}

    def script(sign, ending="return sim"):
        return ws.script(ending=ending, **keys | {"model": {k: v + sign * change[k] for k, v in keys["model"].items()}})

    plus, minus = ws.run(script(1)), ws.run(script(-1))
    changes = ws.lua(change)
    ending = f"""
    local function loss(results) return 0, {{ vz = results.vz, final_vx = results.final_vx }} end
    sim:gradient {{ loss = loss, every = 1, out = "gradient" }}
    sim:born {{ change = {changes}, out = "born" }}"""
    done = ws.call("run", script(0, ending), "--no-pictures")
    assert done.returncode == 0, done.stderr
    slope = sum(np.sum(np.load(ws.folder / f"gradient/gradient_{name}.npy") * change[name]) for name in change)
    difference = sum(np.sum(plus[name] ** 2 - minus[name] ** 2) / 4 for name in ("vz", "final_vx"))
    assert slope == pytest.approx(difference, rel=1e-6, abs=0)
    assert misfit(np.load(ws.folder / "born/vz.npy"), (plus["vz"] - minus["vz"]) / 2) < 1e-6


def test_born_modelling_is_the_gradient_s_transpose_in_an_averaged_model(ws):
    model = {name: f"function(x, z) return (z + 0.3 * x < 283 and 1 or 1.3) * {v} end" for name, v in SEDIMENT.items()}
    change = dict.fromkeys(model, np.random.default_rng(0).random(X.shape))
    ending = f"""
    sim:run {{ out = "run" }}
    sim:gradient {{ loss = function(results) return 0, {{ vz = results.vz }} end, every = 1, out = "gradient" }}
    sim:born {{ change = {ws.lua(change)}, out = "born" }}"""
    done = ws.call(
        "run", ws.script(ending=ending, **small("hills", model=model, precision='"float64"')), "--no-pictures"
    )
    assert done.returncode == 0, done.stderr
    slope = sum(np.sum(np.load(ws.folder / f"gradient/gradient_{name}.npy") * change[name]) for name in change)
    product = np.sum(np.load(ws.folder / "born/vz.npy") * np.load(ws.folder / "run/vz.npy"))
    assert slope == pytest.approx(product, rel=1e-10, abs=0)


def test_results_stay_on_the_user_s_grid_with_0_above_the_ground(ws):
    snapshots = {"fields": names("p"), "every": 0.1}
    out = ws.simulate(
        **small("hills", final=names("sxx"), snapshots=snapshots, receivers=[[140, 120]], record=names("p"))
    )
    above = 32 + 25 * np.sin(X / 45) - 0.1 > Z
    assert not out["final_sxx"][0][above].any() and out["final_sxx"][0][~above].all()
    assert out["snapshots_p"][0, 2, 14, 12] == pytest.approx(
        out["p"][0, 0, 100], abs=0.02 * float(np.abs(out["p"]).max())
    )


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    ("backend", "schedule"), [("tcc", "plain"), ("cpu", "wavefront"), ("cuda", "sweep"), ("cuda", "stream")]
)
def test_every_way_to_run_gives_the_same_bits(ws, gpu, shape, backend, schedule):
    script = ws.script(
        **small(shape, time={"steps": 40, "dt": 0.001}, initial={"vz": np.cos(X + Z)}, final=names("vx"))
    )
    wanted = ws.run(script, "--backend", "reference")["final_vx"]
    assert np.array_equal(ws.run(script, "--backend", backend, "--schedule", schedule)["final_vx"], wanted)


@ranks.needs_mpi
@pytest.mark.parametrize("shape", SHAPES)
def test_ranks_give_the_same_bits(ws, shape):
    script = ws.script(**small(shape, final=names("vx"), snapshots={"fields": names("vz"), "every": 0.1}))
    ranks.assert_same_files(ranks.split(ws, 2, "domain", script), ranks.alone(ws, "run", script))


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"topography": "function(x) return x < 150 and 10 or 40 end"}, "at most 45"),
        ({"topography": -5}, "grid"),
        ({"boundary": {"all": "absorb(8)"}}, '"free"'),
        ({"receivers": [[70, 40]]}, "above the ground"),
        ({"topography": None, "seafloor": 150}, "fluid"),
    ],
)
def test_what_cannot_be_followed_is_refused(ws, changes, words):
    assert words in ws.refusal(ws.script(**small("hills", **changes)))

"""What goes wrong for users of wave solvers: unstable steps, bad models, and answers that are silently wrong."""

import re

import numpy as np
import pytest
from driver import BACKEND, ROCK, misfit, names

DEPTH = np.indices((41, 31))[1]
SEA = {name: np.where(DEPTH < 10, water, ROCK[name]) for name, water in {"vp": 1500.0, "vs": 0.0, "rho": 1e3}.items()}


def explosion(at, f0=10):
    return [{"at": at, "wavelet": f"ricker({f0})", "pressure": 1}]


@pytest.mark.parametrize(("order", "limit"), [(2, 2.357e-3), (4, 2.020e-3), (8, 1.832e-3)])
def test_the_step_keeps_under_its_limit(ws, order, limit):
    out = ws.simulate(order=order, time={"duration": 4})
    assert 0.85 * limit < out.report["dt"] <= 0.901 * limit
    assert np.abs(out["vz"][..., -100:]).max() < 1e-3 * np.abs(out["vz"]).max()
    ws.simulate(order=order, time={"steps": 5, "dt": 0.99 * limit})
    assert f"{1000 * limit:.3f}"[2:4] in ws.refusal(ws.script(order=order, time={"steps": 5, "dt": 1.01 * limit}))


def test_a_run_that_blows_up_stops_and_names_the_field(ws):
    growth = 'local growth = equations(function() local heat = field("heat"); Next[heat] = 2 * heat end)'
    keys = {"model": None, "boundary": None, "sources": None, "receivers": None, "record": None}
    script = ws.script(growth, equations="growth", initial={"heat": 1}, time={"steps": 10**8}, final='"heat"', **keys)
    done = ws.call("run", script, "--backend", BACKEND)
    assert done.returncode == 1
    assert "heat" in done.stderr and re.search(r"step \d{3,5}\b", done.stderr)
    assert not (ws.folder / "out/final_heat.npy").exists()


@pytest.mark.parametrize(("name", "value"), [("vp", np.nan), ("vp", np.inf), ("vs", 2900), ("rho", -2200)])
def test_one_bad_cell_is_named(ws, name, value):
    values = np.full((41, 31), float(ROCK[name]))
    values[17, 23] = value
    message = ws.refusal(ws.script(model={**ROCK, name: values}))
    assert re.search(rf"case\.lua:5: .*{name}", message) and re.search(r"\b17\b.*\b23\b", message)


def test_wrong_units_draw_a_warning(ws):
    out = ws.simulate(model={"vp": 1.5, "vs": 0, "rho": 2.2})
    assert "km/s" in out.stderr and "g/cm³" in out.stderr and "scale = 1000" in out.stderr


def test_a_coarse_grid_draws_a_warning_but_water_does_not(ws):
    assert "points" in ws.simulate(model={**ROCK, "vs": 300}, sources=explosion([200, 150], 25)).stderr
    assert "warning" not in ws.simulate(model=SEA, sources=explosion([200, 150], 5)).stderr


@pytest.mark.parametrize(
    ("physics", "extra"),
    [
        ("elastic", {}),
        ("viscoelastic { reference = 10 }", {"qp": 80, "qs": np.where(DEPTH < 10, 0, 50.0)}),
        ("vti", {"epsilon": 0.2 * (DEPTH >= 10), "delta": 0}),
        ("tti", {"epsilon": 0.2 * (DEPTH >= 10), "delta": 0, "tilt": 30}),
    ],
)
def test_water_bears_no_shear(ws, physics, extra):
    keys = {"time": {"duration": 0.25}, "sources": explosion([200, 50]), "final": names("sxx", "szz", "sxz")}
    out = ws.simulate(equations=f"physics.{physics}", model=SEA | extra, **keys)
    shear = out["final_sxz"][0]
    assert misfit(out["final_sxx"][..., :10], out["final_szz"][..., :10]) <= (1e-5 if "qp" in extra else 0)
    assert np.isfinite(shear).all() and shear[:, 10:].any() and not shear[:, :10].any()


@pytest.mark.parametrize(
    ("physics", "extra"),
    [("elastic", {}), ("viscoelastic { reference = 10 }", {"qp": 80, "qs": 50}), ("vti", {"epsilon": 0.2, "delta": 0})],
)
def test_vacuum_stays_at_rest(ws, physics, extra):
    model = {name: value * (DEPTH >= 6.0) for name, value in ROCK.items()}
    vz = ws.simulate(equations=f"physics.{physics}", model=model | extra, time={"duration": 0.2}, final='"vz"')[
        "final_vz"
    ]
    assert np.isfinite(vz).all() and vz[..., 5].any() and not vz[..., :5].any()


@pytest.mark.parametrize(("top", "limit"), [("absorb(8)", 1e-5), ('"free"', 1.5e-2)])
def test_elastic_without_shear_is_acoustic(ws, top, limit):
    """To rounding, but for a free surface: a fluid's is a mirror, and a solid's is one-sided."""
    keys = {"sources": explosion([153.7, 141.2]), "record": '"p"', "time": {"steps": 400, "dt": 0.001}}
    keys["boundary"] = {"all": "absorb(8)", "top": top}
    acoustic = ws.simulate(equations="physics.acoustic", model={"vp": SEA["vp"], "rho": SEA["rho"]}, **keys)
    assert misfit(ws.simulate(model={**SEA, "vs": 0}, **keys)["p"][0], acoustic["p"][0]) < limit


def test_an_explosion_is_antisymmetric_in_vx(ws):
    vx = ws.simulate(
        grid={"nx": 81, "nz": 31, "spacing": 10, "origin": [-400, -150]},
        time={"duration": 0.5},
        sources=explosion([0, 0]),
        receivers=[[-303.7, 0], [303.7, 0]],
        record='"vx"',
    )["vx"][0]
    assert misfit([-vx[0]], [vx[1]]) < 1e-5


def test_amplitudes_do_not_depend_on_the_grid(ws):
    def peaks(refinement):
        grid = {"nx": 40 * refinement + 1, "nz": 30 * refinement + 1, "spacing": 10 / refinement}
        return np.abs(ws.simulate(grid=grid, time={"duration": 0.3, "dt": 0.001 / refinement})["vz"][0]).max(axis=1)

    np.testing.assert_allclose(peaks(1), peaks(2), rtol=0.02)


@pytest.mark.parametrize(
    ("keys", "word"), [({"sources": explosion([200, 0])}, "source"), ({"receivers": [[100, 0]]}, "receiver")]
)
def test_pressure_on_a_free_surface_draws_a_warning(ws, keys, word):
    base = {"equations": "physics.acoustic", "model": {"vp": 3000, "rho": 1000}, "record": '"p"'}
    out = ws.simulate(boundary={"all": "absorb(8)", "top": '"free"'}, **base, **keys)
    assert re.search(rf"warning.*{word}.*free", out.stderr)


@pytest.mark.parametrize("order", [2, 4, 8])
def test_energy_leaves_water_over_rock(ws, order):
    def simulate(steps, every):
        return ws.simulate(
            order=order,
            model=SEA,
            boundary={"all": "absorb(15)"},
            time={"steps": steps, "dt": 0.0015},
            sources=explosion([200, 60]),
            receivers=[[50, 50], [350, 50], [50, 250], [350, 250]],
            snapshots={"fields": names("vx", "vz"), "every": 0.0015 * every},
        )

    def kinetic(out):
        return sum(SEA["rho"] * out[f"snapshots_{v}"][0].astype(float) ** 2 for v in ("vx", "vz")).sum(axis=(1, 2))

    out = simulate(200000, 2000)
    energy = kinetic(out)[2:] / kinetic(simulate(200, 10)).max()
    print(f"\norder {order}: at most {energy.max():.0e}, and {energy[-25:].max():.0e} in the last quarter")
    assert energy.max() < 1e-6 and energy[-25:].max() < energy[:25].max()
    assert misfit(out["vz"][0, [0, 2]], out["vz"][0, [1, 3]]) < 1e-4


@pytest.mark.parametrize("turn", ["flip", "transpose"])
def test_all_sides_absorb_water_over_rock_alike(ws, turn):
    def simulate(shape, move):
        model = {name: shape(values) for name, values in SEA.items()}
        nx, nz = model["vp"].shape
        return ws.simulate(
            grid={"nx": nx, "nz": nz, "spacing": 10},
            model=model,
            precision='"float64"',
            time={"steps": 3000, "dt": 0.0015},
            sources=explosion(move([153.7, 61])),
            receivers=[move(point) for point in ([10, 10], [390, 50], [50, 290], [390, 280])],
            record=names("p"),
        )["p"][0]

    turned = (np.fliplr, lambda p: [p[0], 300 - p[1]]) if turn == "flip" else (np.transpose, lambda p: p[::-1])
    assert misfit(simulate(*turned), simulate(np.array, list)) < 1e-9

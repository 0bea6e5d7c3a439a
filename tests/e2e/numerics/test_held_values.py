"""Sides that hold a field at a value other than 0: pistons, shaken walls and loads on a surface."""

import numpy as np
import pytest
from driver import ROCK, misfit, names

WATER = {"vp": 3000, "rho": 2200}
TILTED = {**ROCK, "epsilon": 0.2, "delta": 0.1, "tilt": 30}
LOSSY = "viscoelastic { reference = 15, band = { 3, 60 } }"


def plane_wave(physics, model, order, boundary, depths, record):
    return {
        "equations": f"physics.{physics}",
        "order": order,
        "grid": {"nx": 8, "nz": 200, "spacing": 10},
        "model": model,
        "boundary": {"left": '"periodic"', "right": '"periodic"', **boundary},
        "time": {"steps": 500, "dt": 0.001},
        "sources": None,
        "receivers": [[30, depth] for depth in depths],
        "record": names(*record),
    }


def late_level(traces):
    """A step rings on any grid, about the right level."""
    return np.average(traces[0, :, 200:], axis=1, weights=np.hanning(traces.shape[2] - 200))


@pytest.mark.parametrize(("order", "side", "depth"), [(4, "top", 100), (8, "bottom", 1890)])
@pytest.mark.parametrize(
    ("physics", "model", "held"),
    [
        ("acoustic", WATER, {"vz": 2}),
        ("elastic", ROCK, {"vx": 2, "vz": -1}),
        ("elastic", ROCK, {"szz": 2, "sxz": -1}),
    ],
)
def test_a_plane_wave_carries_the_held_value(ws, physics, model, held, order, side, depth):
    out = ws.simulate(**plane_wave(physics, model, order, {side: {"fixed": held}}, [depth], held))
    for name, value in held.items():
        assert late_level(out[name]) == pytest.approx(value, rel=1e-3)


def test_a_loaded_surface_moves_as_its_impedances_say(ws):
    vp, vs, rho = ROCK.values()
    exact = {"szz": 2, "sxz": -1, "sxx": 2 * (1 - 2 * (vs / vp) ** 2), "vz": -2 / (rho * vp), "vx": 1 / (rho * vs)}
    out = ws.simulate(**plane_wave("elastic", ROCK, 4, {"top": {"fixed": {"szz": 2, "sxz": -1}}}, [0, 7, 100], exact))
    for name, value in exact.items():
        assert late_level(out[name]) == pytest.approx(value, rel=1e-3)
    assert "silent" not in out.stderr


@pytest.mark.parametrize("held", [{"szz": 1e9, "sxz": 0}, {"szz": 0, "sxz": 1e-9}])
def test_float16_finds_its_scales_from_a_load(ws, held):
    name = "vz" if held["szz"] else "vx"
    keys = plane_wave("elastic", ROCK, 4, {"top": {"fixed": held}}, [100], [name])
    assert misfit(ws.simulate(**keys, storage='"float16"')[name], ws.simulate(**keys)[name]) < 0.01


@pytest.mark.parametrize(
    ("physics", "model", "held", "name", "level"),
    [
        ("scalar", {"vp": 3000}, {"p": 1}, "p", 1),
        ("acoustic", WATER, {"vz": 1}, "p", 3000 * 2200),
        ("elastic", ROCK, {"szz": -3000 * 2200, "sxz": 0}, "vz", 1),
    ],
)
def test_layers_absorb_the_long_waves_of_a_step(ws, physics, model, held, name, level):
    out = ws.simulate(
        equations=f"physics.{physics}",
        model=model,
        boundary={"all": "absorb(20)", "top": {"fixed": held}},
        time={"duration": 1, "sample": 0.002},
        sources=None,
        record=names(name),
    )
    assert late_level(out[name]) == pytest.approx(level, rel=0.01)


@pytest.mark.parametrize(("push", "wall"), [(0, "fixed { v = 1 }"), (100, '"mirror"')])
def test_a_slow_source_does_not_filter_what_a_wall_or_a_constant_force_sends(ws, push, wall):
    body = f"""local v, p = field("v", "x"), field("p")
      Dt[v] = -1000 * Dx(p) + {push} * lt(coordinate("x"), 55) Dt[p] = -1000 * Dx(v)"""

    def traces(sources):
        return ws.simulate(
            equations=f"equations(function() {body} end)",
            grid={"nx": 300, "spacing": 10},
            model=None,
            boundary={"left": wall},
            time={"duration": 1.5, "dt": 0.004, "dispersion": '"remove"'},
            sources=sources,
            receivers=[[800]],
            record=names("v"),
        )["v"]

    assert misfit(traces([{"at": [500], "wavelet": "ricker(2)", "into": {"p": 1e-9}}]), traces(None)) < 1e-5


def rough(model, shape):
    """With a light block that touches the top, so that stencils are narrowed there."""
    noise = np.random.default_rng(3)
    model = {name: value * (1 + 0.05 * noise.random(shape)) for name, value in model.items()}
    model["rho"][3:7, ..., :2] /= 30
    return model


def assert_only_adds_a_constant(ws, held, axis, **keys):
    """Fields that start at their held values are in balance, so waves pass over them as over fields of 0."""

    def simulate(values):
        ends = dict.fromkeys({"x": ("left", "right"), "z": ("top", "bottom")}[axis], {"fixed": values})
        boundary = {"all": '"periodic"', **ends}
        return ws.simulate(boundary=boundary, initial=values, record=names(*held), precision='"float64"', **keys)

    driven, plain = simulate(held), simulate(dict.fromkeys(held, 0))
    for name, value in held.items():
        assert misfit(driven[name] - value, plain[name]) < 1e-9


@pytest.mark.parametrize(
    ("physics", "model", "held", "axis", "shape", "order", "method"),
    [
        ("acoustic", WATER, {"vz": 2e-3}, "z", (12, 16), 8, "leapfrog"),
        ("acoustic", WATER, {"vx": 2e-3}, "x", (6, 12), 12, "leapfrog"),
        ("elastic", ROCK, {"vx": 2e-3, "vz": -1e-3}, "z", (12, 16), 6, "leapfrog"),
        ("elastic", ROCK, {"vx": 2e-3, "vz": -1e-3}, "x", (20, 12), 4, "rk4"),
        ("elastic", ROCK, {"szz": 2e4, "sxz": -1e4}, "z", (12, 40), 8, "leapfrog"),
        ("elastic", ROCK, {"sxx": 2e4, "sxz": -1e4}, "x", (16, 12), 2, "rk4"),
        ("elastic", ROCK, {"szz": 2e4, "sxz": -1e4, "syz": 3e4}, "z", (8, 8, 14), 4, "leapfrog"),
        (LOSSY, {**ROCK, "qp": 50, "qs": 30}, {"szz": 2e4, "sxz": -1e4}, "z", (12, 16), 4, "leapfrog"),
        ("tti", TILTED, {"szz": 2e4, "sxz": -1e4}, "z", (12, 16), 4, "leapfrog"),
        ("tti", TILTED, {"vx": 2e-3, "vz": -1e-3}, "z", (12, 16), 4, "leapfrog"),
    ],
)
def test_held_values_only_add_a_constant(ws, physics, model, held, axis, shape, order, method):
    axes = "xyz" if len(shape) == 3 else "xz"
    assert_only_adds_a_constant(
        ws,
        held,
        axis,
        equations=f"physics.{physics}",
        order=order,
        grid={**{f"n{letter}": n for letter, n in zip(axes, shape, strict=True)}, "spacing": 10},
        model=rough(model, shape),
        time={"steps": 100, "dt": 0.0003, "method": f'"{method}"'},
        sources=[{"at": [23, 42, 51][: len(shape)], "wavelet": "ricker(90, 0.02)", "pressure": 1e11}],
        receivers=[[31, 64, 57][: len(shape)]],
    )


@pytest.mark.parametrize(
    ("position", "statement"),
    [
        ('"z"', "Dtt[u] = 1e6 * (Dxx(u) + Dzz(u))"),
        ('"z"', "Dtt[u] = 1e6 * Dxx(u) + Dz(Dz(1e6 * u))"),
        ('"z"', "Dtt[u] = 1e6 * Dxx(u) + 1e3 * (u { z = 2 } - 2 * u + u { z = -2 })"),
        ("nil", "Dtt[u] = 1e6 * Dxx(u) + 1e4 * (u { z = 2 } - 2 * u + u { z = -2 })"),
    ],
)
def test_any_equations_read_the_held_value_beyond_a_side(ws, position, statement):
    body = f'local u = field("u", {position}) source("push", function(a) return {{ [u] = a }} end) {statement}'
    assert_only_adds_a_constant(
        ws,
        {"u": 2},
        "z",
        equations=f"equations(function() {body} end)",
        grid={"nx": 12, "nz": 12, "spacing": 10},
        model=None,
        time={"steps": 100, "dt": 0.002},
        sources=[{"at": [23, 42], "wavelet": "ricker(15, 0.1)", "push": 1e6}],
        receivers=[[31, 64]],
    )


@pytest.mark.parametrize("held", [{"vx": 2e-7, "vz": -1e-7}, {"szz": 2, "sxz": -1}])
def test_gradients_hold_at_a_driven_side(ws, held):
    def keys(rho):
        return {
            "precision": '"float64"',
            "model": {**ROCK, "rho": rho},
            "boundary": {"all": "absorb(8, { speed = 3000, frequency = 15 })", "top": {"fixed": held}},
            "sources": None,
        }

    rho = 2200 + 100 * np.random.default_rng(1).random((41, 31))
    change = np.random.default_rng(2).random((41, 31))
    change[:, 4:] = 0
    loss = """function(results) local ones = {}
      for k = 1, #results.vz[1] do ones[k] = 1 end return 0, { vz = { ones, ones } } end"""
    gradient = ws.run(ws.script(**keys(rho), loss=loss), "--by", "rho", command="gradient")["gradient_rho"]
    ahead, behind = (ws.simulate(**keys(rho + step * change))["vz"].sum() for step in (0.1, -0.1))
    assert np.sum(gradient * change) == pytest.approx((ahead - behind) / 0.2, rel=1e-6, abs=0)


def test_a_load_on_topography_is_refused(ws):
    boundary = {"all": "absorb(8)", "top": {"fixed": {"szz": 1, "sxz": 0}}}
    script = ws.script(boundary=boundary, topography="function(x) return x / 50 end")
    assert "the top side must be" in ws.refusal(script)

"""tti at walls, and without shear, where the grid's shear stiffness can be 0."""

import numpy as np
import pytest
from driver import ROCK, misfit, names

FLUID = {"vp": 3000, "vs": 0, "rho": 2200}


def keys(shape, model):
    axes = "xyz" if len(shape) == 3 else "xz"
    extra = {"gamma": 0, "azimuth": 20} if len(shape) == 3 else {}
    return {
        "equations": "physics.tti",
        "precision": '"float64"',
        "grid": {**{f"n{axis}": n for axis, n in zip(axes, shape, strict=True)}, "spacing": 10},
        "model": {name: value * np.ones(shape) for name, value in {**extra, **model}.items()},
        "boundary": {"all": '"periodic"'},
        "time": {"steps": 80, "dt": 0.001},
        "sources": [{"at": [33] * len(shape), "wavelet": "ricker(40, 0.03)", "pressure": 1}],
        "receivers": [[81, 62, 54][: len(shape)]],
        "record": names("p"),
    }


@pytest.mark.parametrize("shape", [(20, 18), (11, 10, 9)])
@pytest.mark.parametrize(
    ("by", "start"),
    [
        ("tilt", {"epsilon": 0.2, "delta": 0.1, "tilt": 0}),
        ("tilt", {"epsilon": 0.2, "delta": 0.1, "tilt": 90}),
        ("epsilon", {"epsilon": 0, "delta": 0, "tilt": 30}),
    ],
)
def test_gradients_hold_where_there_is_no_shear_stiffness(ws, shape, by, start):
    def loss(step):
        return ws.simulate(**keys(shape, {**FLUID, **start, by: start[by] + step * change}))["p"].sum()

    change, step = np.random.default_rng(1).random(shape), 1e-4 if by == "tilt" else 1e-7
    sum_of_samples = """function(results) local ones = {}
      for k = 1, #results.p[1] do ones[k] = 1 end return 0, { p = { ones } } end"""
    script = ws.script(**keys(shape, FLUID | start), loss=sum_of_samples)
    gradient = ws.run(script, "--by", by, command="gradient")[f"gradient_{by}"]
    assert np.sum(gradient * change) == pytest.approx((loss(step) - loss(0)) / step, rel=1e-4, abs=0)


def test_a_fluid_is_the_limit_of_a_solid(ws):
    def traces(vs):
        changes = {"order": 8, "time": {"steps": 260, "dt": 0.001}, "receivers": [[630, 420], [130, 640]]}
        changes["sources"] = [{"at": [330, 330], "wavelet": "ricker(15, 0.08)", "pressure": 1}]
        model = {**FLUID, "vs": vs, "epsilon": 0.25, "delta": 0.1, "tilt": 30}
        return ws.simulate(**keys((100, 100), model) | changes)["p"][0]

    assert misfit(traces(0), traces(1e-3)) < 5e-3


def late_over_early(ws, shape, model, steps, **changes):
    """Nothing leaves the box, so any growth would show."""
    corners = [[20, 45, 40][: len(shape)], [10 * n - 25 for n in shape]]
    changes |= {"time": {"steps": steps}, "receivers": f"line({ws.lua(corners)[1:-1]}, 8)"}
    traces = ws.simulate(**keys(shape, model) | changes)["p"]
    return np.linalg.norm(traces[..., -steps // 10 :]) / np.linalg.norm(traces[..., : steps // 10])


@pytest.mark.parametrize("vs", [0, 1500])
@pytest.mark.parametrize("side", ['"zero"', '"mirror"'])
@pytest.mark.parametrize(("shape", "order"), [((21, 17), 2), ((21, 17), 8), ((9, 8, 10), 4)])
def test_walls_keep_the_energy_of_a_tilted_medium(ws, shape, order, side, vs):
    model = {**FLUID, "vs": vs, "epsilon": 0.3, "delta": 0.05, "tilt": 30}
    assert (
        0.5
        < late_over_early(ws, shape, model, 3000 if len(shape) == 3 else 10000, order=order, boundary={"all": side})
        < 1.5
    )


def test_a_tilted_fluid_under_hills_keeps_its_energy(ws):
    model, hills = (
        {**FLUID, "epsilon": 0.3, "delta": 0.05, "tilt": 30},
        "function(x) return 20 + 15 * math.sin(x / 65.25) end",
    )
    boundary = {"all": '"periodic"', "top": '"free"', "bottom": '"zero"'}
    sources = [{"at": [133, 143], "wavelet": "ricker(30, 0.04)", "pressure": 1}]
    assert 0.5 < late_over_early(ws, (41, 31), model, 20000, boundary=boundary, topography=hills, sources=sources) < 1.5


@pytest.mark.parametrize("order", [2, 4, 8])
def test_solid_grains_in_a_tilted_fluid_keep_the_energy(ws, order):
    """Some grains lie under the free surface, where interpolation reaches further."""
    random, shape = np.random.default_rng(2), (41, 31)
    is_solid = random.random(shape) < 0.004
    is_solid[8:12, order // 2 + 1] = is_solid[20:, 22:] = True
    model = {**ROCK, "vs": 1500 * is_solid, "epsilon": 0.3 * (is_solid | (np.indices(shape)[0] > 18)), "delta": 0}
    model["tilt"] = 20 + 20 * random.random(shape)
    boundary = {"all": '"periodic"', "top": '"free"', "bottom": '"zero"'}
    assert 0.5 < late_over_early(ws, shape, model, 15000, order=order, boundary=boundary) < 1.5


@pytest.mark.parametrize(
    ("shape", "side", "held"),
    [
        ((21, 17), "top", "vz = 0, sxz = 0"),
        ((21, 17), "top", "szz = 0"),
        ((21, 17), "right", "szz = 0, sxz = 0"),
        ((9, 8, 10), "bottom", "vz = 0, sxz = 0, syz = 0"),
    ],
)
def test_a_side_that_holds_some_stresses_keeps_the_energy(ws, shape, side, held):
    model = {**FLUID, "vs": 1500, "epsilon": 0.3, "delta": 0.05, "tilt": 30}
    assert 0.7 < late_over_early(ws, shape, model, 12000, boundary={side: f"fixed {{ {held} }}"}) < 1.3

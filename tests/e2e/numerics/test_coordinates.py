"""coordinate(axis): its values, in layers too, and axisymmetric sound."""

import numpy as np
import pytest
from driver import misfit, names

MARKS = """equations(function()
  local a, b, c = field("a"), field("b", "x"), field("c", "xz")
  local x, z = coordinate("x"), coordinate("z")
  Next[a], Next[b], Next[c] = x + 100 * z, x { x = 2 } + Dz(z^2), x * z
end)"""
AXISYMMETRIC = """equations(function()
  local vr, vz, p, r = field("vr", "x"), field("vz", "z"), field("p"), coordinate("x")
  local axis = eq(r, 0)
  Dt[vr] = -Dx(p)
  Dt[vz] = -Dz(p)
  Dt[p] = -(%s + Dz(vz))
end)"""
RADIAL = {
    "conservative": "where(axis, 2, 0) * Dx(vr) + where(axis, 0, 1 / r) * Dx(r * vr)",
    "expanded": "where(axis, 2, 1) * Dx(vr) + where(axis, 0, 1 / r) * interpolate(vr)",
}
NOTHING = {"model": None, "sources": None, "receivers": None, "record": None, "precision": '"float64"'}


def test_it_is_the_position_where_it_is_used(ws):
    grid = {"nx": 9, "nz": 7, "spacing": [2, 0.5], "origin": [-3, 10]}
    out = ws.simulate(**NOTHING, equations=MARKS, grid=grid, boundary=None, time={"steps": 1}, final=names(*"abc"))
    x, z = np.meshgrid(-3 + 2 * np.arange(9), 10 + 0.5 * np.arange(7), indexing="ij")
    np.testing.assert_allclose(out["final_a"][0], x + 100 * z)
    np.testing.assert_allclose(out["final_b"][0, :-1], (x + 5 + 2 * z)[:-1])
    np.testing.assert_allclose(out["final_c"][0, :-1, :-1], ((x + 1) * (z + 0.25))[:-1, :-1])


@pytest.mark.parametrize("method", ['"leapfrog"', '"rk4"'])
@pytest.mark.parametrize("form", RADIAL)
def test_axisymmetric_sound_matches_the_spherical_wave(ws, form, method):
    receivers, times = np.array([[60, 0], [40, 40], [5, 60], [0, 30]]), np.arange(301.0)
    keys = {
        **NOTHING,
        "equations": AXISYMMETRIC % RADIAL[form],
        "grid": {"nx": 41, "nz": 81, "spacing": 2, "origin": [0, -80]},
        "boundary": {"all": "absorb(20)", "left": '"mirror"'},
        "initial": {"p": "function(x, z) return math.exp(-(x * x + z * z) / 200) end"},
        "time": {"duration": 300, "sample": 1, "method": method},
        "receivers": receivers.tolist(),
        "record": names("p"),
    }
    r = np.hypot(*receivers.T)[:, None]
    exact = sum(s * np.exp(-(s**2) / 200) for s in (r - times, r + times)) / (2 * r)
    found = misfit(ws.simulate(**keys)["p"][0], exact)
    print(f"{form}: {found:.1e}")
    assert found < 5e-3


def test_a_speed_that_rises_through_a_layer_limits_the_step(ws):
    equations = """equations(function()
      local u, p = field("u", "x"), field("p")
      Dt[u], Dt[p] = -Dx(p), -(1 + coordinate("x") / 10)^2 * Dx(u)
    end)"""
    keys = {**NOTHING, "equations": equations, "order": 2, "grid": {"nx": 11, "spacing": 1}, "final": names("p")}
    out = ws.simulate(**keys, boundary={"left": '"zero"', "right": "absorb(20)"}, time={"duration": 1})
    assert out.report["stable_dt"] == pytest.approx(1 / 4)


def test_under_topography_z_is_the_true_depth(ws):
    equations = """equations(function()
      local u, w, p, depth = field("u", "x"), field("w", "z"), field("p"), field("depth")
      Dt[u], Dt[w], Dt[p], Dt[depth] = -Dx(p), -Dz(p), -Dx(u) - Dz(w), coordinate("z") + 0 * p
      traction("z", { p })
    end)"""
    keys = {**NOTHING, "equations": equations, "receivers": [[100, 150], [300, 222]], "record": names("depth")}
    out = ws.simulate(
        **keys,
        topography="function(x) return 20 + 0.2 * x end",
        boundary={"all": "absorb(8)", "top": '"free"'},
        time={"steps": 4, "dt": 0.25, "method": '"rk4"'},
    )
    np.testing.assert_allclose(out["depth"][0, :, -1], [150, 222], rtol=1e-4)


def test_an_axis_that_the_grid_lacks_is_refused(ws):
    keys = {**NOTHING, "boundary": None, "time": {"steps": 1}, "final": names("a")}
    assert "has only x and z" in ws.refusal(
        ws.script(**keys, equations=MARKS.replace('coordinate("z")', 'coordinate("y")'))
    )
    assert '"x", "y" or "z"' in ws.refusal(
        ws.script(**keys, equations=MARKS.replace('coordinate("z")', "coordinate(2)"))
    )

"""Layers, free surfaces and points near them, against exact solutions and symmetries."""

import analytic
import numpy as np
import pytest
from driver import ROCK, misfit, names

SOUND = {
    "staggered": 'local v, w, u = field("v", "x"), field("w", "z"), field("u")'
    "Dt[v] = Dx(u)  Dt[w] = Dz(u)  Dt[u] = 4e6 * (Dx(v) + Dz(w))",
    "collocated": 'local v, w, u = field("v"), field("w"), field("u")'
    "Dt[v] = Dx(u)  Dt[w] = Dz(u)  Dt[u] = 4e6 * (Dx(v) + Dz(w))",
    "second": 'local u = field("u")  Dtt[u] = 4e6 * (Dxx(u) + Dzz(u))',
    "nested": 'local u = field("u")  Dtt[u] = Dx(4e6 * Dx(u)) + Dz(4e6 * Dz(u)) - Dt[u]',
}


@pytest.mark.parametrize("form", SOUND)
@pytest.mark.parametrize(("layer", "echo"), [("absorb(14)", 1e-3), ("sponge(40)", 6e-2)])
def test_layers_absorb_on_every_side_and_stay_quiet(ws, form, layer, echo):
    def simulate(nodes, boundary, steps):
        return ws.simulate(
            equations=f"equations(function() {SOUND[form]} end)",
            model=None,
            grid={"nx": nodes, "nz": nodes, "spacing": 10, "origin": -5 * (nodes - 1)},
            boundary={"all": boundary},
            time={"steps": steps, "dt": 0.002},
            sources=[{"at": [0, 0], "wavelet": "ricker(12)", "into": {"u": 1}}],
            receivers=[[160, 0], [-160, 0], [0, 160], [0, -160], [160, 160], [-160, -160]],
            record=names("u"),
        )["u"][0]

    bounded, open_space = simulate(41, layer, 4000), simulate(181, '"zero"', 350)
    # On a collocated grid a point also sends out waves of two cells, which no layer is tuned for.
    assert misfit(bounded[:, :351], open_space) < max(echo, 0.01 * (form == "collocated"))
    assert misfit(bounded[:4], bounded[[1, 0, 3, 2]]) < 1e-4
    assert np.abs(bounded[:, -200:]).max() < 1e-3 * np.abs(bounded).max()


def half_space(ws, at, receivers, kind, order=4, physics="elastic", model=ROCK, record=("vx", "vz")):
    return ws.simulate(
        equations=f"physics.{physics}",
        model=model,
        order=order,
        grid={"nx": 91, "nz": 41, "spacing": 10},
        boundary={"all": "absorb(16)", "top": '"free"'},
        time={"duration": 1.0, "dt": 0.001, "sample": 0.004},
        sources=[{"at": at, "wavelet": "ricker(5)", **kind}],
        receivers=receivers,
        record=names(*record),
    )


TIMES, WAVELET = 0.004 * np.arange(251), analytic.Ricker(5, 0.3)
KINDS = {
    "vertical": ({"force": [0, 1]}, lambda at: analytic.force(at, [0, 1])),
    "horizontal": ({"force": [1, 0]}, lambda at: analytic.force(at, [1, 0])),
    "pressure": ({"pressure": 1}, analytic.pressure_rate),
    "shear": ({"moment_rate": {"xz": 1}}, lambda at: analytic.stress_rate(at, [[0, -1], [-1, 0]])),
}


@pytest.mark.parametrize("order", [4, 8])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("depth", [0, 3, 10, 17, 26])
def test_sources_on_and_just_under_a_free_surface(ws, order, kind, depth):
    if (kind, depth) == ("shear", 0):
        depth = 5  # on the surface itself it is silent
    at, receivers = [203.7, depth], [[700, 60], [404.2, 250]]
    out = half_space(ws, at, receivers, KINDS[kind][0], order)
    exact = analytic.half_space_2d(analytic.Medium(**ROCK), KINDS[kind][1](at), receivers, TIMES, WAVELET)
    error = misfit(out.vectors("vx", "vz"), exact.v)
    print(f"\norder {order}, {kind} at {depth} m: {error:.2%}")
    assert error < (0.006 if kind == "shear" else 0.003)


@pytest.mark.parametrize(
    ("physics", "extra"), [("elastic", {}), ("viscoelastic { reference = 10 }", {"qp": 30, "qs": 0})]
)
def test_an_explosion_just_under_the_sea_surface_leaves_no_shear(ws, physics, extra):
    out = ws.simulate(
        equations=f"physics.{physics}",
        model={"vp": 1500, "vs": 0, "rho": 1000, **extra},
        precision='"float64"',
        boundary={"all": "absorb(8)", "top": '"free"'},
        time={"steps": 70, "dt": 0.001},
        sources=[{"at": [203.7, 3], "wavelet": "ricker(15, 0.08)", "pressure": 1}],
        final=names("sxx", "szz"),
    )
    assert misfit(out["final_sxx"], out["final_szz"]) < 1e-12


@pytest.mark.parametrize("order", [2, 4, 8, 16])
def test_receivers_on_and_just_under_a_free_surface(ws, order):
    at, receivers = [203.7, 80], [[704.2, depth] for depth in (0, 2, 5, 10, 13, 20, 27, 36)]
    out = half_space(ws, at, receivers, {"force": [0.6, 0.8]}, order, record=("vx", "vz", "p"))
    exact = analytic.half_space_2d(analytic.Medium(**ROCK), analytic.force(at, [0.6, 0.8]), receivers, TIMES, WAVELET)
    limit = 0.08 if order == 2 else 0.006
    assert misfit(out.vectors("vx", "vz"), exact.v) < limit
    assert misfit(out["p"][0], exact.p) < limit


@pytest.mark.parametrize("physics", ["acoustic", "elastic"])
@pytest.mark.parametrize("kind", ["pressure", "vertical"])
def test_points_just_under_the_sea_surface(ws, physics, kind):
    water = {"vp": 1500, "rho": 1000, **({"vs": 0} if physics == "elastic" else {})}
    at, receivers = [203.7, 6], [[504.2, 4], [400, 15], [300, 200]]
    out = half_space(ws, at, receivers, KINDS[kind][0], 4, physics, water, ("p", "vz"))
    exact = analytic.half_space_2d(analytic.Medium(1500, 0, 1000), KINDS[kind][1](at), receivers, TIMES, WAVELET)
    assert misfit(out["p"][0], exact.p) < 0.005
    assert misfit(out["vz"][0], exact.v[:, 1]) < 0.005


@pytest.mark.parametrize("free", [["top"], ["top", "bottom"], ["top", "left"], ["top", "left", "right", "bottom"]])
@pytest.mark.parametrize("turn", ["flip", "transpose"])
def test_free_sides_are_alike(ws, free, turn):
    flip = turn == "flip"
    images = dict(zip(["top", "bottom", "left", "right"], ["bottom", "top", "right", "left"], strict=True))
    if not flip:
        images = dict(zip(images, ["left", "right", "top", "bottom"], strict=True))
    vs = np.random.default_rng(1).uniform(1500, 1700, (31, 31))

    def simulate(sides, vs, move, force):
        return ws.simulate(
            model={**ROCK, "vs": vs},
            precision='"float64"',
            grid={"nx": 31, "nz": 31, "spacing": 10},
            boundary={"all": "absorb(8)", **dict.fromkeys(sides, '"free"')},
            time={"steps": 300, "dt": 0.001},
            sources=[{"at": move([13.7, 4]), "wavelet": "ricker(15)", "force": force}],
            receivers=[move(point) for point in ([0, 0], [211, 0], [3, 122], [150, 296])],
            record=names("vx", "vz"),
        ).vectors("vx", "vz")

    own = simulate(free, vs, list, [0.6, 0.8])
    if flip:
        other = -simulate(map(images.get, free), vs[::-1, ::-1], lambda p: [300 - c for c in p], [-0.6, -0.8])
    else:
        other = simulate(map(images.get, free), vs.T, lambda p: p[::-1], [0.8, 0.6])[:, ::-1]
    assert misfit(other, own) < 1e-9


@pytest.mark.parametrize("order", [2, 4, 8])
@pytest.mark.parametrize("axes", ["xz", "xyz"])
@pytest.mark.parametrize("vs", [1200, 600])
def test_a_block_with_every_side_free_rings_without_growing(ws, order, axes, vs):
    inside = [43.7, 61, 72.2][: len(axes)]
    trace = ws.simulate(
        order=order,
        model={**ROCK, "vs": vs},
        grid={**{f"n{axis}": 17 + k for k, axis in enumerate(axes)}, "spacing": 10},
        boundary={"all": '"free"'},
        time={"steps": 20000 if axes == "xz" else 3000},
        sources=[{"at": inside, "wavelet": "ricker(20)", "pressure": 1}],
        receivers=[[0] * len(axes), inside],
    )["vz"][0]
    quarter = trace.shape[1] // 4
    assert np.abs(trace[:, -quarter:]).max() < 2 * np.abs(trace[:, :quarter]).max()


@pytest.mark.parametrize(("side", "sign"), [('"mirror"', 1), ('"free"', -1), ("fixed { u = 0 }", -1)])
@pytest.mark.parametrize("form", ["staggered", "second", "nested"])
def test_a_wall_is_an_image_source(ws, form, side, sign):
    def simulate(grid, top, sources):
        return ws.simulate(
            equations=f'equations(function() {SOUND[form]} traction("z", {{ u }}) end)',
            model=None,
            order=8,
            precision='"float64"',
            grid={"nx": 31, "spacing": 10, **grid},
            boundary={"all": "absorb(8)", **top},
            sources=[{"at": [153.7, z], "wavelet": "ricker(15)", "into": {"u": a}} for z, a in sources],
            receivers=[[100, 1], [204, 12.5], [150, 100]],
            record=names("u"),
        )["u"][0]

    walled = simulate({"nz": 21}, {"top": side}, [(7, 1)])
    assert misfit(walled, simulate({"nz": 41, "origin": [0, -200]}, {}, [(7, 1), (-7, sign)])) < 1e-10


def test_tractions_that_are_fixed_at_zero_make_a_free_side(ws):
    def traces(top):
        return ws.simulate(boundary={"all": "absorb(8)", "top": top})["vz"]

    assert np.array_equal(traces("fixed { szz = 0, sxz = 0 }"), traces('"free"'))
    assert misfit(traces("fixed { vz = 0, sxz = 0 }"), traces('"free"')) > 0.01


def test_points_wrap_around_a_periodic_axis(ws):
    def simulate(shift):
        return ws.simulate(
            precision='"float64"',
            boundary={"all": "absorb(8)", "left": '"periodic"', "right": '"periodic"'},
            sources=[{"at": [(3.7 + shift) % 410, 141.2], "wavelet": "ricker(15, 0.08)", "force": [0.6, 0.8]}],
            receivers=[[(x + shift) % 410, 100] for x in (0, 404, 391)],
        )["vz"][0]

    assert misfit(simulate(0), simulate(200)) < 1e-10

"""Interfaces between nodes, strong contrasts, smooth media, and the error of the time step."""

import analytic
import numpy as np
import pytest
from driver import ROCK, misfit, names

AIR, WATER = {"vp": 340, "rho": 1.2}, {"vp": 1500, "rho": 1000}


def plane_wave(ws, first, second, at, spacing, frequency, on_nodes=False, **keys):
    """The misfits of the reflected and the transmitted wave."""
    x, t, wavelet = spacing * np.arange(301), 0.001 * np.arange(1001), analytic.Ricker(frequency, 1.5 / frequency)
    source, before, after = at - 60.3 * spacing, at - 20.2 * spacing, at + 30.6 * spacing
    model = {
        name: np.where(x < at, first[name], second[name]).astype(float)
        if on_nodes
        else f"function(x) return x < {at} and {first[name]} or {second[name]} end"
        for name in first
    }
    out = ws.simulate(
        equations="physics.acoustic",
        model=model,
        grid={"nx": 301, "spacing": spacing},
        boundary={"all": "absorb(40)"},
        time={"duration": 1, "sample": 0.001},
        sources=[{"at": [source], "wavelet": f"ricker({frequency})", "pressure": 2 * first["vp"]}],
        receivers=[before, after],
        record=names("p"),
        **keys,
    )
    near, far = first["vp"] * first["rho"], second["vp"] * second["rho"]
    share, arrival = (far - near) / (far + near), (at - source) / first["vp"]
    reflected = wavelet(t - (before - source) / first["vp"]) + share * wavelet(
        t - arrival - (at - before) / first["vp"]
    )
    return misfit(out["p"][0], [reflected, (1 + share) * wavelet(t - arrival - (after - at) / second["vp"])])


@pytest.mark.parametrize("at", [1500, 1503, 1508])
def test_an_interface_lies_where_the_function_puts_it(ws, at):
    layers = {"vp": 1800, "rho": 1900}, {"vp": 3200, "rho": 2400}
    assert plane_wave(ws, *layers, at, 10, 5) < 0.01
    assert at == 1503 or plane_wave(ws, *layers, at, 10, 5, interfaces='"plain"') > 0.02


@pytest.mark.parametrize("order", [4, 8])
def test_a_wide_stencil_does_not_carry_air_into_water(ws, order):
    assert plane_wave(ws, AIR, WATER, 301, 2, 6, True, order=order) < 0.02
    assert plane_wave(ws, AIR, WATER, 301, 2, 6, True, order=order, interfaces='"plain"') > 0.5


X, Z = 10.0 * np.indices((61, 51))
CONTACTS = {"flat": Z < 205, "dipping": Z < 150 + 0.2 * X, "bubble": np.hypot(X - 300, Z - 130) < 75}


def air_and_water(contact, fine=1, **changes):
    is_air = np.kron(CONTACTS[contact], np.ones((fine, fine))) > 0
    return {
        "equations": "physics.acoustic",
        "model": {"vp": np.where(is_air, 1000.0, 1500), "rho": np.where(is_air, 1.2, 1000)},
        "grid": {"nx": 61 * fine, "nz": 51 * fine, "spacing": 10 / fine, "origin": 5 / fine - 5},
        "boundary": {"all": "absorb(20, { speed = 1500 })"},
        "time": {"duration": 0.7, "sample": 0.004},
        "sources": [{"at": [293, 121], "wavelet": "ricker(6)", "pressure": 1}],
        "receivers": [[400, 330], [180, 400]],
        "record": names("p"),
        **changes,
    }


@pytest.mark.parametrize("contact", CONTACTS)
def test_a_higher_order_is_no_worse_than_order_2_at_a_strong_contrast(ws, contact):
    fine = ws.simulate(**air_and_water(contact, 5, order=2))["p"][0]
    errors = [misfit(ws.simulate(**air_and_water(contact, order=order))["p"][0], fine) for order in (2, 4, 8)]
    assert max(errors[1:]) < 1.1 * errors[0] < 0.2


@pytest.mark.parametrize("contact", CONTACTS)
def test_gradients_are_exact_at_contacts(ws, contact):
    keys = air_and_water(contact, precision='"float64"', time={"duration": 0.5, "dt": 0.002, "dispersion": '"remove"'})
    rho = keys["model"]["rho"]
    change = 1e-5 * rho * np.random.default_rng(0).random(rho.shape)

    def script(rho):
        return ws.script(**keys | {"model": {**keys["model"], "rho": rho}})

    observed = ws.run(script(rho * (1 + X / 3000)))
    plus, minus = (0.5 * np.sum((ws.run(script(rho + h))["p"] - observed["p"]) ** 2) for h in (change, -change))
    gradient = ws.run(script(rho), "--observed", observed.folder, "--every", 1, command="gradient")["gradient_rho"]
    assert np.sum(gradient * change) == pytest.approx((plus - minus) / 2, rel=1e-6, abs=0)


def test_points_near_a_sea_floor_read_their_own_medium(ws):
    sea, sediment = {**WATER, "vs": 0}, {"vp": 2200, "vs": 900, "rho": 2000}
    points, is_sea = [[303, 0.1], [226, 3], [303, -2]], np.indices((81, 71))[1] < 40
    out = ws.simulate(
        model={name: np.where(is_sea, float(sea[name]), sediment[name]) for name in sea},
        grid={"nx": 81, "nz": 71, "spacing": 5, "origin": [0, -197.5]},
        boundary={"all": "absorb(20)"},
        time={"duration": 0.6, "sample": 0.004},
        sources=[{"at": [100, -120], "wavelet": "ricker(8)", "pressure": 1}],
        receivers=points,
        record=names("vx", "vz"),
    )
    gun, times, wavelet = analytic.pressure_rate([100, -120]), 0.004 * np.arange(151), analytic.Ricker(8, 1.5 / 8)
    exact = analytic.half_space_2d(
        analytic.Medium(**sediment), gun, points, times, wavelet, above=analytic.Medium(**sea)
    )
    assert misfit(out.vectors("vx", "vz"), exact.v) < 0.04


def test_a_smooth_density_keeps_the_order(ws):
    coarse, middle, fine = (
        ws.simulate(
            equations="physics.acoustic",
            precision='"float64"',
            grid={"nx": n, "spacing": 1000 / n},
            model={"vp": 1500, "rho": "function(x) return 2000 + 800 * math.sin(math.pi * x / 250) end"},
            initial={"p": "function(x) return math.cos(math.pi * x / 500) end"},
            final=names("p"),
            boundary={"all": '"periodic"'},
            time={"duration": 0.5, "dt": 1e-4},
            **dict.fromkeys(["sources", "receivers", "record"]),
        )["final_p"][0, :: n // 32]
        for n in (32, 64, 128)
    )
    assert np.linalg.norm(coarse - middle) > 12 * np.linalg.norm(middle - fine)


@pytest.mark.parametrize(
    ("time", "is_removed"),
    [
        ({}, True),
        ({"dispersion": '"keep"'}, False),
        ({"dt": 0.0016}, False),
        ({"dt": 0.0016, "dispersion": '"remove"'}, True),
    ],
)
def test_the_step_s_error_is_removed_where_the_product_chooses_dt(ws, time, is_removed):
    at, receivers = [203.7, 196.1], [[1804.2, 248.3]]
    out = ws.simulate(
        order=8,
        grid={"nx": 201, "nz": 41, "spacing": 10},
        boundary={"all": "absorb(30)"},
        time={"duration": 1.2, "sample": 0.0032, **time},
        sources=[{"at": at, "wavelet": "ricker(10)", "force": [0.6, 0.8]}],
        receivers=receivers,
        record=names("vx", "vz"),
    )
    force, times = analytic.force(at, [0.6, 0.8]), 0.0032 * np.arange(376)
    exact = analytic.full_space(analytic.Medium(**ROCK), force, receivers, times, analytic.Ricker(10, 0.15))
    error = misfit(out.vectors("vx", "vz"), exact.v)
    assert error < 0.003 if is_removed else error > 0.02


def test_removing_the_step_s_error_needs_linear_equations(ws):
    body = "local u = field('u')  Dtt[u] = 4e6 * (Dxx(u) + Dzz(u)) - u^3"
    keys = {"equations": f"equations(function() {body} end)", "model": None, "record": names("u")}
    keys["sources"] = [{"at": [100, 100], "wavelet": "ricker(15)", "into": {"u": 1}}]
    assert "linear" in ws.refusal(ws.script(**keys, time={"steps": 10, "dt": 0.001, "dispersion": '"remove"'}))


def test_a_field_that_is_not_given_is_0_at_time_0(ws):
    out = ws.simulate(
        equations="physics.acoustic",
        order=8,
        grid={"nx": 400, "spacing": 5},
        model=WATER,
        initial={"p": "function(x) return math.exp(-((x - 1000) / 40)^2) end"},
        boundary={"all": '"periodic"'},
        time={"duration": 0.4, "dt": 0.001},
        sources=None,
        receivers=[1300],
        record=names("p"),
    )
    assert misfit(out["p"][0], [0.5 * np.exp(-(((300 - 1.5 * np.arange(401)) / 40) ** 2))]) < 0.004


@pytest.mark.parametrize(("fine", "period"), [(1.25, 2.5), (2, 10)])
def test_a_finer_file_is_averaged(ws, fine, period):
    """Beds thinner than a cell are the anisotropic medium that Backus gives."""
    z = np.broadcast_to(np.arange(0, 301, fine), (41, int(300 / fine) + 1))
    vp, vs, rho = beds = np.array([(1800, 4000), (700, 2300), (1900, 2600)], dtype=float)
    bed = (z % period >= 0.4 * period).astype(int)
    mean = (np.bincount(bed[0, :-1]) / (z.shape[1] - 1)).dot
    m, lam = rho * vp**2, rho * (vp**2 - 2 * vs**2)
    c33, c55 = 1 / mean(1 / m), 1 / mean(1 / (rho * vs**2))
    c13 = mean(lam / m) * c33
    backus = {
        "vp": np.sqrt(c33 / mean(rho)),
        "vs": np.sqrt(c55 / mean(rho)),
        "rho": mean(rho),
        "epsilon": (mean(m - lam**2 / m) + c13**2 / c33 - c33) / (2 * c33),
        "delta": ((c13 + c55) ** 2 - (c33 - c55) ** 2) / (2 * c33 * (c33 - c55)),
    }
    keys = {"time": {"duration": 0.4, "dt": 0.001}, "boundary": {"all": "absorb(12, { speed = 3000 })"}}
    exact = ws.simulate(equations="physics.vti", model=backus, **keys)["vz"][0]
    model = {k: {"file": v[bed], "spacing": [10, fine]} for k, v in zip(ROCK, beds, strict=True)}
    assert misfit(ws.simulate(model=model, **keys)["vz"][0], exact) < 1e-4
    assert misfit(ws.simulate(model=model, interfaces='"plain"', **keys)["vz"][0], exact) > 0.3


@pytest.mark.parametrize(
    ("physics", "axes"), [("acoustic", "xz"), ("elastic", "xz"), ("elastic", "xyz"), ("elastic", "zx")]
)
def test_waves_along_an_interface_do_not_depend_on_where_the_nodes_lie(ws, physics, axes):
    """The interface is normal to the last of the axes."""
    layers = {"vp": (2200, 3400), "rho": (1200, 2600)} | ({"vs": (1250, 1950)} if physics == "elastic" else {})
    order = sorted(axes)

    def point(along, aside, across):
        return [{axes[0]: along, axes[-1]: across}.get(axis, aside) for axis in order]

    def simulate(shift):
        return ws.simulate(
            equations=f"physics.{physics}",
            model={
                k: f"function({', '.join(order)}) return {axes[-1]} < 100 and {a} or {b} end"
                for k, (a, b) in layers.items()
            },
            grid={
                **{f"n{a}": n for a, n in zip(order, point(61, 13, 21), strict=True)},
                "spacing": 10,
                "origin": point(0, 0, shift),
            },
            boundary={"all": "absorb(16)"},
            time={"duration": 0.8, "sample": 0.004},
            sources=[{"at": point(50, 40, 50), "wavelet": "ricker(6)", "force": point(1, 1, 1)}],
            receivers=[point(550, 80, 55), point(500, 60, 150)],
            record=names(*(f"v{axis}" for axis in order)),
        ).vectors(*(f"v{axis}" for axis in order))

    assert misfit(simulate(0), simulate(5)) < 0.02

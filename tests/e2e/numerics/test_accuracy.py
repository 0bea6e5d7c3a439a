"""The stock physics against exact answers. With -s, each test prints the figure that docs/accuracy.md gives."""

from dataclasses import dataclass

import analytic
import numpy as np
import pytest
from driver import ROCK, misfit, names
from scipy.optimize import brentq, minimize_scalar

NO_SURVEY = {"sources": None, "receivers": None, "record": None}
THOMSEN = {"epsilon": 0.25, "delta": 0.1}


def within(label, figure, limit):
    print(f"\n{label}: {100 * figure:.3g}%")
    assert figure <= limit


def rough(shape, seed, amount=0.3):
    random = np.random.default_rng(seed)
    return {name: value * (1 + amount * (random.random(shape) - 0.5)) for name, value in ROCK.items()}


def delay_between(first, second, step):
    """The shift that best lines up two traces, to a fraction of a sample."""
    size = 2 * len(first)
    cross, frequencies = np.fft.rfft(second, size) * np.fft.rfft(first, size).conj(), np.fft.rfftfreq(size, step)
    near = step * np.argmax(np.fft.irfft(cross))
    return minimize_scalar(
        lambda lag: -np.sum(cross * np.exp(2j * np.pi * frequencies * lag)).real / np.abs(cross).sum(),
        bounds=(near - step, near + step),
        options={"xatol": 1e-4 * step},
    ).x


def rayleigh_speed(vp, vs):
    return brentq(
        lambda c: (2 - (c / vs) ** 2) ** 2 - 4 * np.sqrt((1 - (c / vp) ** 2) * (1 - (c / vs) ** 2)), vs / 2, vs
    )


@pytest.mark.parametrize("order", [2, 4, 8])
def test_space_error_falls_at_the_nominal_rate(ws, order):
    """An oblique standing P wave, against the solution that is exact in space and leapfrog in time."""
    dt, steps, k = 0.0005, 200, 2 * np.pi * np.array([1, 2]) / 960
    frequency = 2 / dt * np.arcsin(ROCK["vp"] * np.hypot(*k) * dt / 2)
    errors = []
    for n in 24, 48:
        h = 960 / n
        x, z = np.meshgrid(h * np.arange(n), h * np.arange(n), indexing="ij")
        vx, vz = k[0] * np.cos(k[0] * (x + h / 2) + k[1] * z), k[1] * np.cos(k[0] * x + k[1] * (z + h / 2))
        out = ws.simulate(
            **NO_SURVEY,
            order=order,
            precision='"float64"',
            grid={"nx": n, "nz": n, "spacing": h},
            boundary={"all": '"periodic"'},
            time={"steps": steps, "dt": dt},
            initial={"vx": vx, "vz": vz},
            final=names("vz"),
        )
        errors.append(
            misfit(out["final_vz"], [vz * np.cos(frequency * (steps - 0.5) * dt) / np.cos(frequency * dt / 2)])
        )
    rate = np.log2(errors[0] / errors[1])
    print(f"\norder {order}: rate {rate:.2f}")
    assert abs(rate - order) < 0.15


def against_full_space(ws, medium, kind, source, components, dimensions=2, **keys):
    at = [303.7, 296.1] if dimensions == 2 else [103.7, 96.1, 108.4]
    receivers = [[1004.2, 498.3], [701.6, 807.9]] if dimensions == 2 else [[264.2, 218.3, 201.5], [171.6, 267.9, 33.3]]
    size, steps = ({"nx": 111, "nz": 91}, 750) if dimensions == 2 else ({"nx": 31, "ny": 31, "nz": 26}, 400)
    out = ws.simulate(
        order=8,
        grid={**size, "spacing": 10},
        boundary={"all": f"absorb({20 if dimensions == 2 else 10})"},
        time={"steps": steps, "dt": 0.001},
        sources=[{"at": at, "wavelet": "ricker(10)", **kind}],
        receivers=receivers,
        record=names(*components),
        **keys,
    )
    t, wavelet = 0.001 * np.arange(steps + 1), analytic.Ricker(10, 0.15)
    exact = analytic.full_space(medium, source(at), receivers, t, wavelet, leapfrog_dt=0.001)
    return misfit(out.vectors(*components), exact.p[:, None] if components == ["p"] else exact.v)


def test_elastic_force(ws):
    force = [0.6, 0.8]
    error = against_full_space(
        ws, analytic.Medium(**ROCK), {"force": force}, lambda at: analytic.force(at, force), ["vx", "vz"]
    )
    within("elastic, 2D force", error, 1e-3)


def test_fault_in_3d(ws):
    """Box 4.4 of Aki and Richards gives the tensor."""
    s, d, r = np.radians([30, 60, 110])
    xx = -(np.sin(d) * np.cos(r) * np.sin(2 * s) + np.sin(2 * d) * np.sin(r) * np.sin(s) ** 2)
    xy = np.sin(d) * np.cos(r) * np.cos(2 * s) + np.sin(2 * d) * np.sin(r) * np.sin(2 * s) / 2
    xz = -(np.cos(d) * np.cos(r) * np.cos(s) + np.cos(2 * d) * np.sin(r) * np.sin(s))
    yz = -(np.cos(d) * np.cos(r) * np.sin(s) - np.cos(2 * d) * np.sin(r) * np.cos(s))
    zz = np.sin(2 * d) * np.sin(r)
    tensor = 1e9 * np.array([[xx, xy, xz], [xy, -xx - zz, yz], [xz, yz, zz]])
    kind = {"moment_rate": {"strike": 30, "dip": 60, "rake": 110, "moment": 1e9}}
    error = against_full_space(
        ws, analytic.Medium(**ROCK), kind, lambda at: analytic.stress_rate(at, -tensor), ["vx", "vy", "vz"], 3
    )
    within("elastic, 3D fault", error, 3e-3)


@pytest.mark.parametrize(("physics", "model"), [("acoustic", {"vp": 2000, "rho": 1800}), ("scalar", {"vp": 2000})])
def test_sound(ws, physics, model):
    keys = {"equations": f"physics.{physics}", "model": model}
    error = against_full_space(
        ws, analytic.Medium(2000, 0, 1800), {"pressure": 1}, analytic.pressure_rate, ["p"], **keys
    )
    within(f"{physics}, 2D pressure", error, 2e-3)


@dataclass(frozen=True)
class ConstantQ(analytic.Medium):
    """Kjartansson's medium, whose speeds are the phase speeds at 10 Hz."""

    qp: float = 40
    qs: float = 20

    def moduli(self, s):
        def modulus(speed, q):
            angle = np.arctan(1 / q)
            return self.rho * (speed * np.cos(angle / 2)) ** 2 * (s / (20 * np.pi)) ** (2 * angle / np.pi)

        return modulus(self.vp, self.qp), modulus(self.vs, self.qs)


@pytest.mark.parametrize("mechanisms", [3, 5])
def test_constant_q(ws, mechanisms):
    options = f"{{ reference = 10, band = {{ 2, 35 }}, mechanisms = {mechanisms} }}"
    keys = {"equations": f"physics.viscoelastic {options}", "model": {**ROCK, "qp": 40, "qs": np.full((111, 91), 20.0)}}
    error = against_full_space(
        ws, ConstantQ(**ROCK), {"force": [0, 1]}, lambda at: analytic.force(at, [0, 1]), ["vx", "vz"], **keys
    )
    within(f"viscoelastic, {mechanisms} mechanisms", error, 5e-3)
    keys = {"equations": f"physics.viscoacoustic {options}", "model": {"vp": 2000, "rho": 1800, "qp": 20}}
    error = against_full_space(
        ws, ConstantQ(2000, 0, 1800, qp=20), {"pressure": 1}, analytic.pressure_rate, ["p"], **keys
    )
    within(f"viscoacoustic, {mechanisms} mechanisms", error, 5e-3)


@pytest.mark.parametrize("dimensions", [2, 3])
def test_given_relaxation_times(ws, dimensions):
    medium = analytic.Medium(**ROCK, zener_p=analytic.Zener(0.0165, 0.0155), zener_s=analytic.Zener(0.0172, 0.0155))
    physics = "physics.viscoelastic { mechanisms = { { tau_sigma = 0.0155, tau_p = 0.0165, tau_s = 0.0172 } } }"
    force, components = [0.36, -0.48, 0.8][-dimensions:], ["vx", "vz"] if dimensions == 2 else ["vx", "vy", "vz"]
    error = against_full_space(
        ws, medium, {"force": force}, lambda at: analytic.force(at, force), components, dimensions, equations=physics
    )
    within(f"one given solid, {dimensions}D", error, 3e-3)


@pytest.mark.parametrize(("physics", "tilt"), [("vti", 0), ("tti", 30)])
def test_arrivals_along_and_across_the_axis(ws, physics, tilt):
    along = np.array([np.sin(np.radians(tilt)), np.cos(np.radians(tilt))])
    across = np.array([along[1], -along[0]])
    out = ws.simulate(
        equations=f"physics.{physics}",
        order=8,
        grid={"nx": 141, "nz": 181, "spacing": 10, "origin": [-150, -650]},
        model={**ROCK, **THOMSEN, **({"tilt": tilt} if tilt else {})},
        boundary={"all": "absorb(20)"},
        time={"duration": 0.48, "dt": 0.0005},
        sources=[{"at": [0, 0], "wavelet": "ricker(20)", "pressure": 1}],
        receivers=[list(distance * way) for way in (along, across) for distance in (600, 1100)],
        record=names("p"),
    )
    traces = out["p"][0].astype(float)
    for label, pair, speed in ("along", traces[:2], 3000), ("across", traces[2:], 3000 * np.sqrt(1.5)):
        within(f"{physics} time {label} the axis", abs(delay_between(*pair, 0.0005) * speed / 500 - 1), 5e-3)


@pytest.mark.parametrize("physics", ["vti", "tti"])
@pytest.mark.parametrize("axes", ["xz", "xyz"])
def test_no_anisotropy_is_isotropy(ws, physics, axes):
    shape = (19, 17, 15)[: len(axes)]
    keys = {
        "grid": {**{f"n{axis}": n for axis, n in zip(axes, shape, strict=True)}, "spacing": 10},
        "sources": [{"at": [81.3] * len(axes), "wavelet": "ricker(15, 0.08)", "force": [1, 2, 3][: len(axes)]}],
        "receivers": [[33.3, 120, 51.9][: len(axes)]],
    }
    extra = {"epsilon": 0, "delta": 0, **({"gamma": 0} if "y" in axes else {})}
    if physics == "tti":
        extra |= {"tilt": 35, **({"azimuth": 50} if "y" in axes else {})}
    model = rough(shape, 1, 0.1)
    expected = ws.simulate(model=model, **keys)["vz"]
    assert misfit(ws.simulate(equations=f"physics.{physics}", model=model | extra, **keys)["vz"], expected) < 1e-5


@pytest.mark.parametrize(
    ("physics", "tilt", "azimuth", "cells"), [("vti", 0, 0, 1), ("tti", 35, 50, 1), ("tti", 35, 50, np.ones((16,) * 3))]
)
def test_plane_waves_in_3d_follow_christoffel(ws, physics, tilt, azimuth, cells):
    """Materials that are arrays keep the brackets of tti's equations, and numbers multiply them out."""
    model = {**ROCK, **THOMSEN, "gamma": 0.15, **({"tilt": tilt, "azimuth": azimuth} if tilt else {})}
    c33, c55 = 3000.0**2, 1732.0**2
    c11, c66, c13 = 1.5 * c33, 1.3 * c55, np.sqrt((c33 - c55) * (1.2 * c33 - c55)) - c55
    voigt = np.diag([2 * c66, 2 * c66, c33, c55, c55, c66])
    voigt[:2, :2] += c11 - 2 * c66
    voigt[:2, 2] = voigt[2, :2] = c13
    index = np.array([[0, 5, 4], [5, 1, 3], [4, 3, 2]])
    (ct, ca), (st, sa) = np.cos(np.radians([tilt, azimuth])), np.sin(np.radians([tilt, azimuth]))
    turn = np.array([[ca, -sa, 0], [sa, ca, 0], [0, 0, 1]]) @ np.array([[ct, 0, st], [0, 1, 0], [-st, 0, ct]])
    k = 2 * np.pi * np.array([1, -1, 2]) / 160
    christoffel = np.einsum("ijkl,j,l->ik", voigt[index[:, :, None, None], index], turn.T @ k, turn.T @ k)
    squares, modes = np.linalg.eigh(turn @ christoffel @ turn.T)

    dt, steps, start = 0.0005, 120, np.array([1.0, 0.7, -0.4])
    frequencies = 2 / dt * np.arcsin(np.sqrt(squares) * dt / 2)
    end = modes @ (modes.T @ start * np.cos(frequencies * (steps - 0.5) * dt) / np.cos(frequencies * dt / 2))
    phase = np.tensordot(k, 10 * np.indices((16, 16, 16)), 1)
    waves = [np.cos(phase + 5 * along) for along in k]
    out = ws.simulate(
        **NO_SURVEY,
        equations=f"physics.{physics}",
        order=8,
        grid={"nx": 16, "ny": 16, "nz": 16, "spacing": 10},
        model={name: value * cells for name, value in model.items()},
        boundary={"all": '"periodic"'},
        time={"steps": steps, "dt": dt},
        initial={f"v{axis}": size * wave for axis, size, wave in zip("xyz", start, waves, strict=True)},
        final=names("vx", "vy", "vz"),
    )
    exact = [size * wave for size, wave in zip(end, waves, strict=True)]
    within(f"{physics}, 3D plane waves", misfit([[out[f"final_v{axis}"][0] for axis in "xyz"]], [exact]), 2e-3)


def test_reciprocity_in_a_rough_model(ws):
    a, b = [103.7, 81.2], [311.4, 226.9]
    shots = [
        {"sources": [{"at": here, "wavelet": "ricker(15)", "force": force}], "receivers": [there]}
        for here, force, there in ((a, [1, 0], b), (b, [0, 1], a))
    ]
    out = ws.simulate(
        **NO_SURVEY | {"record": names("vx", "vz")},
        model=rough((41, 31), 2, 0.2),
        boundary={"all": '"zero"'},
        time={"duration": 0.6, "dt": 0.001},
        shots=shots,
    )
    within("reciprocity", misfit(out["vz"][0], out["vx"][1]), 1e-4)


def test_lamb_problem(ws):
    at, receivers = [203.7, 60], [[900, 0], [1404.2, 0]]
    out = ws.simulate(
        grid={"nx": 161, "nz": 81, "spacing": 10},
        boundary={"all": "absorb(20)", "top": '"free"'},
        time={"duration": 1.4, "dt": 0.001},
        sources=[{"at": at, "wavelet": "ricker(5)", "force": [0, 1]}],
        receivers=receivers,
        record=names("vx", "vz"),
    )
    source, t = analytic.force(at, [0, 1]), 0.001 * np.arange(1401)
    exact = analytic.half_space_2d(analytic.Medium(**ROCK), source, receivers, t, analytic.Ricker(5, 0.3))
    within("Lamb's problem", misfit(out.vectors("vx", "vz"), exact.v), 1e-2)


def test_rayleigh_speed_in_3d(ws):
    out = ws.simulate(
        grid={"nx": 111, "ny": 13, "nz": 25, "spacing": 10, "origin": [-50, -60, 0]},
        boundary={"all": "absorb(10)", "top": '"free"'},
        time={"duration": 0.85, "dt": 0.00125},
        sources=[{"at": [0, 0, 0], "wavelet": "ricker(12)", "force": [0, 0, 1]}],
        receivers=[[600, 0, 0], [1000, 0, 0]],
        record=names("vz"),
    )
    speed = 400 / delay_between(*out["vz"][0].astype(float), 0.00125)
    within("3D Rayleigh speed", abs(speed / rayleigh_speed(3000, 1732) - 1), 1e-2)


def test_same_answer_in_millimetres_and_microseconds(ws):
    def traces(scale):
        out = ws.simulate(
            equations=f"physics.viscoelastic {{ reference = {15 / scale} }}",
            grid={"nx": 41, "nz": 31, "spacing": 10 * scale},
            model={**rough((41, 31), 3, 0.1), "qp": 60, "qs": 40},
            boundary={"all": "absorb(10)", "top": '"free"'},
            time={"duration": 0.4 * scale, "sample": 0.002 * scale},
            sources=[{"at": [153.7 * scale, 41.2 * scale], "wavelet": f"ricker({15 / scale})", "force": [0, scale]}],
            receivers=[[301.5 * scale, 0], [90 * scale, 220 * scale]],
        )
        return out["vz"][0]

    within("scaled by 1e-4", misfit(traces(1e-4), traces(1)), 1e-4)


def late_over_early(ws, model, **keys):
    """The size of the last tenth of 40,000 steps over that of the first."""
    out = ws.simulate(model=model, time={"steps": 40000}, receivers="line({ 20, 10 }, { 380, 290 }, 8)", **keys)
    traces = out["vz"].astype(float)
    return np.linalg.norm(traces[..., -4000:]) / np.linalg.norm(traces[..., :4000])


def under_water(model):
    depth = np.indices((41, 31))[1]
    water = {"vp": 1500, "vs": 0, "rho": 1000}
    return {name: np.where(depth < 8, water.get(name, 0), values) for name, values in model.items()}


@pytest.mark.parametrize("order", [4, 8])
@pytest.mark.parametrize("water", [False, True])
def test_free_surface_stays_stable(ws, order, water):
    """Nothing leaves the box, so any growth would show."""
    model = under_water(rough((41, 31), 4)) if water else rough((41, 31), 4)
    ratio = late_over_early(ws, model, order=order, boundary={"all": '"periodic"', "top": '"free"', "bottom": '"zero"'})
    print(f"\nfree surface, order {order}, water {water}: late over early {ratio:.2f}")
    assert 0.5 < ratio < 1.5


def test_right_angles_in_a_fluid_are_as_exact_as_no_turn(ws):
    """Their sines are 1e-16 in place of 0, and a stiffness takes several of those to the second power."""

    def traces(tilt, azimuth):
        model = {**ROCK, **THOMSEN, "vs": 0, "gamma": 0, "tilt": tilt, "azimuth": azimuth}
        return ws.simulate(
            equations="physics.tti",
            grid={"nx": 11, "ny": 10, "nz": 9, "spacing": 10},
            model={name: value * np.ones((11, 10, 9)) for name, value in model.items()},
            boundary={"all": '"periodic"'},
            time={"steps": 40, "dt": 0.001},
            sources=[{"at": [50, 40, 30], "wavelet": "ricker(50, 0.02)", "pressure": 1}],
            receivers=[[20, 60, 70]],
            record=names("p"),
        )["p"]

    within("tti turned by right angles", misfit([traces(180, 90)], [traces(0, 0)]), 1e-5)


def test_tilted_medium_under_water_keeps_its_energy(ws):
    tilt = 180 * np.random.default_rng(5).random((41, 31))
    model = under_water({**rough((41, 31), 5), **THOMSEN, "tilt": tilt})
    assert 0.5 < late_over_early(ws, model, equations="physics.tti", boundary={"all": '"periodic"'}) < 1.5

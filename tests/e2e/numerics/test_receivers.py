"""Strains, receivers with a direction and fibres against exact waves; and the physics of SH and radar waves."""

import analytic
import numpy as np
import pytest
from driver import ROCK, misfit, names
from scipy.optimize import brentq

MEDIUM, AT, FORCE = analytic.Medium(**ROCK), [103.7, 86.1], [0.6, 0.8]
TIMES, WAVELET = 0.002 * np.arange(251), analytic.Ricker(10, 0.15)
CASE = {
    "order": 8,
    "grid": {"nx": 51, "nz": 41, "spacing": 10},
    "boundary": {"all": "absorb(20)"},
    "time": {"duration": 0.5, "sample": 0.002},
    "sources": [{"at": AT, "wavelet": "ricker(10)", "force": FORCE}],
    "record": names("strain", "strain_rate"),
}


def velocity(points, solution=analytic.full_space):
    return solution(MEDIUM, analytic.force(AT, FORCE), points, TIMES, WAVELET).v


def mean_strain_rate(corners, first, gauge, solution=analytic.full_space):
    """Along each straight part, the strain adds up to the difference of the motion at its ends."""
    distances = np.cumsum([0, *np.linalg.norm(np.diff(corners, axis=0), axis=1)])
    ends = [first, *distances[(distances > first) & (distances < first + gauge)], first + gauge]
    points = np.transpose([np.interp(ends, distances, axis) for axis in np.transpose(corners)])
    directions = np.diff(points, axis=0) / np.diff(ends)[:, None]
    return np.einsum("pa,pat->t", directions, np.diff(velocity(points, solution), axis=0)) / gauge


def integral(rates):
    """By the trapezoidal rule, with Euler's correction."""
    return 0.002 * (np.cumsum(rates, axis=-1) - rates / 2 - np.gradient(rates, axis=-1) / 12)


def test_a_bent_fibre_records_the_exact_strain(ws):
    corners = [[420, 40], [350, 290], [90, 370]]
    out = ws.simulate(**CASE, receivers=f"fibre({ws.lua(corners)}, {{ gauge = 60, spacing = 45 }})")
    exact = np.array([mean_strain_rate(corners, 45 * k, 60) for k in range(11)])
    assert misfit(out["strain_rate"][0], exact) < 5e-4 and misfit(out["strain"][0], integral(exact)) < 2.5e-3
    np.testing.assert_allclose(out["receivers"][0, 0], [420, 40] + 30 * np.array([-70, 250]) / np.hypot(70, 250))


@pytest.mark.parametrize("ground", [None, 0.0])
def test_a_fibre_runs_along_the_ground_and_down_a_well(ws, ground):
    corners = [[300, 0], [400, 0], [400, 60]]
    keys = {"boundary": {"all": "absorb(20)", "top": '"free"'}, "grid": {"nx": 101, "nz": 41, "spacing": 5}, "order": 4}
    out = ws.simulate(
        **{**CASE, **keys}, topography=ground, receivers=f"fibre({ws.lua(corners)}, {{ gauge = 20, spacing = 55 }})"
    )
    exact = np.array([mean_strain_rate(corners, 55 * k, 20, analytic.half_space_2d) for k in range(3)])
    assert misfit(out["strain"][0], integral(exact)) < 0.01


def test_strains_and_directions_are_exact(ws):
    points, directions = np.array([[381.3, 122.4], [250, 330]]), np.array([[3, 4], [-1, 0]])
    record = names("exx", "ezz", "exz", "exz_rate", "velocity", "displacement", "strain")
    out = ws.simulate(
        **{**CASE, "record": record}, receivers=f"directed({ws.lua(points.tolist())}, {ws.lua(directions.tolist())})"
    )
    by_x, by_z = ((velocity(points + step) - velocity(points - step)) / 0.02 for step in 0.01 * np.eye(2))
    rates = {"exx": by_x[:, 0], "ezz": by_z[:, 1], "exz": (by_z[:, 0] + by_x[:, 1]) / 2}
    x, z = (directions / np.linalg.norm(directions, axis=1, keepdims=True)).T[..., None]
    rates["strain"] = x * x * rates["exx"] + 2 * x * z * rates["exz"] + z * z * rates["ezz"]
    rates["displacement"] = x * velocity(points)[:, 0] + z * velocity(points)[:, 1]
    for name, exact in rates.items():
        assert misfit(out[name][0], integral(exact)) < 0.003, name
    assert (
        misfit(out["exz_rate"][0], rates["exz"]) < 0.003 and misfit(out["velocity"][0], rates["displacement"]) < 0.003
    )


def test_a_fibres_gradient_and_born_data_match_differences(ws):
    change = np.random.default_rng(1).normal(size=(13, 9, 11))
    keys = {
        "precision": '"float64"',
        "order": 2,
        "grid": {"nx": 13, "ny": 9, "nz": 11, "spacing": 10},
        "boundary": None,
        "time": {"steps": 30, "dt": 0.001},
        "sources": [{"at": [40, 40, 50], "wavelet": "ricker(90)", "force": [1, 2, 3]}],
        "receivers": "fibre({ { 70, 10, 20 }, { 90, 60, 50 }, { 60, 70, 90 } }, { gauge = 25, spacing = 40 })",
        "record": names("strain"),
    }
    ending = f"sim:born {{ change = {{ vs = {ws.lua(change)} }}, out = 'born' }}"
    ending += " sim:gradient { by = 'vs', loss = function(r) return 0, r end }"
    gradient = ws.run(ws.script(ending=ending, **keys), "--backend", "tcc")["gradient_vs"]
    high, low = (
        ws.run(ws.script(**keys, model={**ROCK, "vs": 1732 + step * change}), "--backend", "tcc")["strain"]
        for step in (0.01, -0.01)
    )
    assert misfit(np.load(ws.folder / "born/strain.npy")[0], (high - low)[0] / 0.02) < 1e-6
    assert np.sum(gradient * change) == pytest.approx(np.sum(high**2 - low**2) / 0.04, rel=1e-6, abs=0)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"receivers": [[10, 10]]}, "no direction to record strain along"),
        ({"receivers": "fibre({ { 10, 10 }, { 10, 10 } }, { gauge = 5, spacing = 1 })"}, "two different points"),
        ({"receivers": "fibre({ { 10, 10 }, { 30, 10 } }, { gauge = 50, spacing = 1 })"}, "longer than the fibre"),
        ({"receivers": "fibre({ { 10, 10 }, { 30, 10 } }, { gauge = 5, spacing = 1e-7 })"}, "too many"),
        ({"receivers": "fibre({ { 10, 10 }, { 30, 10 } }, { spacing = 1 })"}, "gauge"),
        ({"receivers": "fibre({ { 10, -5 }, { 10, 90 } }, { gauge = 40, spacing = 9 })"}, "outside the grid"),
        ({"receivers": "directed({ { 10, 10 } }, { 0, 0 })"}, "points nowhere"),
        ({"receivers": "directed({ { 10, 10 } }, { { 1, 0 }, { 0, 1 } })"}, "2 vectors for 1 points"),
        ({"snapshots": {"fields": '"strain"', "every": 0.1}}, "can only be recorded"),
    ],
)
def test_mistakes_are_named(ws, keys, cause):
    assert cause in ws.refusal(ws.script(**{**CASE, **keys}))


def test_love_waves_have_their_modes(ws):
    def exact(frequency, mode):
        def phase(c):
            inside, below = np.sqrt(1 / 200**2 - 1 / c**2), np.sqrt(1 / c**2 - 1 / 400**2)
            return 2 * np.pi * frequency * 10 * inside - np.arctan(4 * below / inside) - mode * np.pi

        return brentq(phase, 200.001, 400) if phase(400) > 0 else 400

    out = ws.simulate(
        equations="physics.sh",
        grid={"nx": 401, "nz": 41, "spacing": 0.5},
        model={"vs": "function(x, z) return z < 10 and 200 or 400 end", "rho": 1900},
        boundary={"all": "absorb(20)", "top": '"free"'},
        time={"duration": 1.3, "sample": 0.002},
        sources=[{"at": [5, 0], "wavelet": "ricker(22)", "force": 1e3}],
        receivers="line({ 20, 0 }, { 190, 0 }, 171)",
        record=names("vy"),
    )
    assert ws.call("plot", out.folder / "vy.npy", "love.png", "--dispersion").returncode == 0
    modes, frequencies, speeds, _ = np.loadtxt(ws.folder / "love_modes.csv", delimiter=",", skiprows=1, unpack=True)
    assert min(np.sum(modes == mode) for mode in range(3)) > 30
    np.testing.assert_allclose(speeds, list(map(exact, frequencies, modes)), rtol=0.035)
    frequencies, speeds, _ = np.loadtxt(ws.folder / "love.csv", delimiter=",", skiprows=1, unpack=True)
    assert min(np.abs(speeds / [exact(f, mode) for f in frequencies] - 1).max() for mode in range(3)) < 0.035


def test_a_dipole_radiates_as_hertz_found(ws):
    """Beside it, the field is -(q / r^3 + i / (c r^2) + i' / (c^2 r)) / (4 pi epsilon)."""
    out = ws.simulate(
        equations="physics.maxwell",
        grid={"nx": 21, "ny": 21, "nz": 9, "spacing": 0.04},
        model={"permittivity": 2, "permeability": 1.5},
        boundary={"all": "absorb(8)"},
        time={"duration": 14e-9, "sample": 0.1e-9},
        sources=[{"at": [0.1, 0.1, 0.16], "wavelet": "ricker(200e6)", "current": [0, 0, 1]}],
        receivers="directed({ { 0.58, 0.74, 0.16 } }, { 0, 0, -1 })",
        record=names("electric"),
    )
    c, r = 299792458 / np.sqrt(3), 0.8
    s = np.pi * 200e6 * (1e-10 * np.arange(141) - 7.5e-9 - r / c)
    terms = s / (np.pi * 200e6 * r**3) + (1 - 2 * s**2) / (c * r**2) + np.pi * 200e6 * (4 * s**3 - 6 * s) / (c**2 * r)
    assert misfit(out["electric"][0], [terms * np.exp(-(s**2)) / (4 * np.pi * 2 * 8.8541878128e-12)]) < 0.01

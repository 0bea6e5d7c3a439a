"""The stable step, resampling, snapshots, apertures and saved states."""

import re
from itertools import product

import numpy as np
import pytest
from by_hand import Grid, mean
from driver import ROCK, misfit, names

AIR = {"vp": 340, "vs": 0, "rho": 1.2}
VOID = {"vp": 0, "vs": 0, "rho": 0}


def filled(mask, filling):
    return {name: np.where(mask, filling[name], ROCK[name]).astype("f4") for name in ROCK}


def limit_of(ws, **keys):
    message = ws.refusal(ws.script(**{**keys, "time": {"steps": 1, "dt": 1}}))
    return float(re.search(r"the limit for this model is (\S+) s", message)[1]), message


def shapes(size):
    """Where the rock is missing."""
    x, *_, z = np.indices(size)
    return {
        "flat": z < 9,
        "crack": (z < 9) | ((x >= 23) & (x < 26) & (z < 20)),
        "cave": (abs(x - 11.5) < 2) & (abs(z - 23.5) < 2),
        "foam": np.random.default_rng(1).random(size) < 0.3,
    }


@pytest.mark.parametrize(
    ("order", "shape", "filling", "size"),
    [
        *product([4, 8, 16], ["flat", "crack", "cave", "foam"], [AIR, VOID], [(50, 33)]),
        (4, "foam", AIR, (29, 6, 27)),
        (8, "crack", AIR, (29, 6, 27)),
    ],
)
def test_the_limit_at_a_sharp_contrast_is_safe(ws, order, shape, filling, size):
    axes = "xz" if len(size) == 2 else "xyz"
    keys = {
        "order": order,
        "grid": {**{f"n{axis}": n for axis, n in zip(axes, size, strict=True)}, "spacing": 10},
        "model": filled(shapes(size)[shape], filling),
        "boundary": {"all": '"zero"', **dict.fromkeys(["front", "back"] * (len(size) - 2), '"periodic"')},
        "initial": {"vz": np.random.default_rng(2).random(size)},
        "final": names("vz"),
        **dict.fromkeys(["sources", "receivers", "record"]),
    }
    limit = limit_of(ws, **keys)[0]
    script = ws.script(time={"steps": 300, "dt": 0.98 * limit}, **keys)
    assert np.abs(ws.run(script, "--backend", "tcc")["final_vz"]).max() < 1e3


@pytest.mark.parametrize("order", [2, 4, 8])
@pytest.mark.parametrize("form", ["leapfrog", "second"])
def test_the_limit_is_the_largest_eigenvalue(ws, order, form):
    rho = np.where(np.arange(300) // 10 == 22, 1.2, 2200)
    stiffness = rho * np.where(rho < 2, 340, 3000) ** 2
    body = 'local u, b, k = field("u"), material("b"), material("k") ' + {
        "leapfrog": 'local v = field("v", "x")  Dt[v] = b * Dx(u)  Dt[u] = k * Dx(v)',
        "second": "Dtt[u] = k * Dx(b * Dx(u))",
    }.get(form)
    limit, message = limit_of(
        ws,
        equations=f"equations(function() {body} end)",
        order=order,
        grid={"nx": 300, "spacing": 10},
        model={"b": 1 / rho, "k": stiffness},
        boundary=None,
        final=names("u"),
        **dict.fromkeys(["sources", "receivers", "record"]),
    )
    g = Grid((300,), (10.0,), order, ("zero",))
    buoyancy = mean(g.material(1 / rho), 0)
    matrix = [stiffness * g.crop(g.d(buoyancy * g.d(g.field(unit), 0, 1), 0, -1)) for unit in np.eye(300)]
    assert 0.97 < limit * np.sqrt(np.abs(np.linalg.eigvals(matrix)).max()) / 2 <= 1
    assert re.search(r"cell \((219|230)\)", message)


@pytest.mark.parametrize("kind", ["rough", "sea", "salt"])
def test_ordinary_models_keep_the_limit_of_their_fastest_rock(ws, kind):
    z, rough = np.indices((41, 31))[1], np.random.default_rng(1).uniform(0.75, 1, (3, 41, 31))
    model = {
        "rough": {name: ROCK[name] * share / share.max() for name, share in zip(ROCK, rough, strict=True)}
        | {"vs": 900},
        "sea": filled(z < 12, {"vp": 1500, "vs": 0, "rho": 1000}),
        "salt": filled(z < 12, {"vp": 1400, "vs": 600, "rho": 2400}),
    }[kind]
    assert limit_of(ws, model=model, order=8)[0] == limit_of(ws, order=8)[0]


def tones(ws, frequencies, time, **keys):
    """Two fields, half a step apart, that are the same known function of time. Each shot has one frequency."""
    body = 'local v, p = field("v"), field("p")  Dt[v] = 1e-30 * Dx(p)  Dt[p] = 1e-30 * Dx(v)'
    body += ' observable("product", v * p)  observable("sum", v + 2 * p)'

    def rate(f):
        """Of tone(), as a difference over the step, so that leapfrog adds up to it exactly."""
        return (
            f"function(t) return (tone({f}, t + {time['dt']} / 2) - tone({f}, t - {time['dt']} / 2)) / {time['dt']} end"
        )

    return ws.simulate(
        "local function tone(f, t) return math.exp(-((t - 1) / 0.2)^2) * math.sin(2 * math.pi * f * t) end",
        equations=f"equations(function() {body} end)",
        precision='"float64"',
        grid={"nx": 3, "spacing": 1},
        time=time,
        shots=[{"sources": [{"at": [1], "wavelet": rate(f), "into": {name: 1}} for name in "vp"]} for f in frequencies],
        receivers=[[1]],
        record=names("v", "p", "product", "sum"),
        **dict.fromkeys(["sources", "model", "boundary"]),
        **keys,
    )


def tone(frequency, t):
    return np.exp(-(((t - 1) / 0.2) ** 2)) * np.sin(2 * np.pi * frequency * t)


@pytest.mark.parametrize("sample", [0.0004, 0.001, 0.0017, 0.004, 0.0073])
def test_every_quantity_is_sampled_at_the_same_times(ws, sample):
    out = tones(ws, [11], {"duration": 1.2, "dt": 0.001, "sample": sample})
    wanted = tone(11, sample * np.arange(int(1.2 / sample + 1e-9) + 1))
    for name, values in {"v": wanted, "p": wanted, "product": wanted**2, "sum": 3 * wanted}.items():
        assert np.abs(out[name][0, 0] - values).max() < 2e-4 * np.abs(values).max()


@pytest.mark.parametrize("sample", [0.004, 0.0053])
def test_resampling_is_flat_and_does_not_alias(ws, sample):
    nyquist = 0.5 / sample
    kept, cut = [0.3 * nyquist, 0.8 * nyquist - 4], [nyquist + 5, 1.5 * nyquist, 2.9 * nyquist]
    out = tones(ws, kept + cut, {"duration": 2, "dt": 0.0005, "sample": sample})
    t = sample * np.arange(out["p"].shape[2])
    for name in "vp":
        assert np.abs(out[name][:2, 0] - [tone(f, t) for f in kept]).max() < 2e-4
        assert np.abs(out[name][2:]).max() < 2e-4


@pytest.mark.parametrize("every", [0.0004, 0.05, 0.0777, 1.2, 5])
def test_snapshots_are_at_their_times(ws, every):
    snapshots = {"fields": names("v", "p", "product"), "every": every}
    out = tones(ws, [11, 7], {"duration": 1.2, "dt": 0.001}, snapshots=snapshots)
    wanted = np.array([tone(f, every * np.arange(int(1.2 / every + 1e-9) + 1)) for f in (11, 7)])
    for name, values in {"v": wanted, "p": wanted, "product": wanted**2}.items():
        assert np.abs(out[f"snapshots_{name}"][:, :, 1] - values).max() < 2e-6


@pytest.mark.parametrize(
    ("time", "samples"),
    [
        ({"duration": 0.03, "sample": 0.001}, 31),
        ({"duration": 0.0299999, "sample": 0.001}, 30),
        ({"duration": 0.07, "sample": 0.01}, 8),
        ({"duration": 0.001, "sample": 0.004}, 1),
        ({"steps": 7, "dt": 0.001, "sample": 0.002}, 4),
        ({"steps": 1, "dt": 0.001}, 2),
    ],
)
def test_the_count_of_samples(ws, time, samples):
    out = ws.simulate(time=time)
    assert out["vz"].shape == (1, 2, samples)


LONGEST_STEP = 0.9 * 0.0020203


@pytest.mark.parametrize(
    ("sample", "steps"), [(0.001, 1), (0.0019, 9 / 8), (0.003, 5 / 3), (0.004, 11 / 5), (0.0101, 39 / 7)]
)
def test_the_chosen_step_need_not_divide_the_sampling(ws, sample, steps):
    sources = [{"at": [100, 100], "wavelet": "ricker(10)", "pressure": 1e9}]
    time = {"duration": 0.6, "sample": sample}
    out = ws.simulate(time=time, sources=sources)
    assert out.report["dt"] == pytest.approx(sample / steps) and out.report["dt"] <= LONGEST_STEP
    fine = ws.simulate(time={**time, "dt": sample / 12, "dispersion": '"remove"'}, sources=sources)
    assert misfit(out["vz"], fine["vz"]) < 2e-3


@pytest.mark.parametrize(
    "keys",
    [
        {"final": names("vz")},
        {"initial": {"vz": 1}},
        {"time": {"steps": 20, "sample": 0.004}},
        {"time": {"duration": 0.04, "sample": 0.004, "dispersion": '"keep"'}},
        {"time": {"duration": 0.04, "sample": 0.004, "method": '"rk4"'}},
    ],
)
def test_the_step_divides_the_sampling_where_results_depend_on_it(ws, keys):
    steps = 0.004 / ws.simulate(**{"time": {"duration": 0.04, "sample": 0.004}, **keys}).report["dt"]
    assert steps == pytest.approx(round(steps))


@pytest.mark.parametrize("dispersion", ["keep", "remove"])
@pytest.mark.parametrize("steps", [3 / 2, 10 / 3, 17 / 8])
def test_repeating_rows_of_the_filter_are_those_that_each_sample_would_get(ws, steps, dispersion):
    def traces(dt):
        time = {"duration": 0.5, "dt": dt, "sample": 0.001 * steps, "dispersion": f'"{dispersion}"'}
        return ws.simulate(time=time, precision='"float64"')["vz"]

    assert misfit(traces(0.001), traces(0.001 * (1 + 1e-8))) < 2e-4


def test_a_ramp_from_initial_values_survives_resampling_at_both_ends(ws):
    out = ws.simulate(
        equations='equations(function() local u = field("u")  Next[u] = u + dt end)',
        initial={"u": 3},
        time={"duration": 1, "dt": 0.01, "sample": 0.05},
        record=names("u"),
        **dict.fromkeys(["sources", "model", "boundary"]),
    )
    assert misfit(out["u"][0], [3 + 0.05 * np.arange(21)] * 2) < 1e-5


def test_an_aperture_runs_each_shot_on_its_own_window(ws):
    vp = np.random.default_rng(1).uniform(2900, 3100, (121, 31))
    places = [50, 603.7, 1190]
    keys = {
        "boundary": {"all": "absorb(8, { speed = 3000, frequency = 15 })", "top": '"free"'},
        "precision": '"float64"',
        "final": names("vx"),
        "snapshots": {"fields": names("p"), "every": 0.07, "stride": 3},
    }

    def sources(x):
        return [{"at": [x, 50], "wavelet": "ricker(15, 0.08)", "pressure": 1}]

    def receivers(x):
        return [[min(max(x + offset, 0), 1200), 100] for offset in (-150, 0, 130)]

    shots = [{"sources": sources(x), "receivers": receivers(x)} for x in places]
    grid = {"nx": 121, "nz": 31, "spacing": 10}
    out = ws.simulate(
        grid=grid, model={**ROCK, "vp": vp}, sources=None, shots=shots, receivers=None, aperture=200, **keys
    )
    for shot, x in enumerate(places):
        columns = np.flatnonzero(out["final_vx"][shot].any(axis=1))
        first, count = int(columns[0]), 42
        first = min(first, 121 - count)
        assert 10 * first <= max(x - 200, 0) and 10 * (first + count - 1) >= min(x + 200, 1200)
        alone = ws.simulate(
            grid={**grid, "nx": count, "origin": [10 * first, 0]},
            model={**ROCK, "vp": vp[first : first + count]},
            sources=sources(x),
            receivers=receivers(x),
            **{**keys, "snapshots": {"fields": names("p"), "every": 0.07}},
        )
        assert misfit(out["vz"][shot], alone["vz"][0]) < 1e-10
        whole = np.zeros((3, 121, 31))
        whole[:, first : first + count] = alone["snapshots_p"][0]
        assert misfit([out["snapshots_p"][shot]], [whole[:, ::3, ::3]]) < 1e-10


def test_an_aperture_is_widened_to_hold_the_receivers(ws):
    keys = {
        "grid": {"nx": 201, "nz": 31, "spacing": 10},
        "time": {"duration": 0.6},
        "sources": [{"at": [1000, 100], "wavelet": "ricker(10)", "pressure": 1}],
        "receivers": [[900, 100], [300, 100]],
        "record": names("vx"),
        "boundary": {"all": "absorb(20)"},
    }
    out, whole = ws.simulate(**keys, aperture=200), ws.simulate(**keys)
    assert "widened" in out.stderr
    assert misfit(out["vx"][0, 1:], whole["vx"][0, 1:]) < 0.01


STATES = {
    "layers": {"boundary": {"all": "absorb(8)", "top": '"free"'}},
    "periodic": {"boundary": {"all": '"periodic"'}},
    "resampled": {"sample": 0.0023},
    "repeating": {"sample": 0.0025},
    "second": {"equations": "physics.scalar", "model": {"vp": 3000}},
    "next": {
        "equations": 'equations(function() local p = field("p")  Next[p] = p + 9 * (Dxx(p) + Dzz(p)) end)',
        "model": None,
        "boundary": {"all": '"periodic"'},
    },
}


@pytest.mark.parametrize("case", STATES)
@pytest.mark.parametrize("saved", [37, 60])
def test_a_continued_run_has_the_bits_of_a_whole_one(ws, case, saved):
    keys = {**STATES[case], "record": names("p"), "sources": None, "snapshots": {"fields": names("p"), "every": 0.0405}}
    kind = {"into": {"p": 1}} if case == "next" else {"pressure": 1}
    keys["shots"] = [{"sources": [{"at": [x, 141.2], "wavelet": "ricker(30)", **kind}]} for x in (3, 203.7)]
    sample = keys.pop("sample", 0.001)

    def run(steps, *words):
        return ws.run(ws.script(time={"steps": steps, "dt": 0.001, "sample": sample}, **keys), *words)

    whole, start = run(101), run(saved, "--save-state", "--backend", "reference")
    rest = run(101, "--continue", start.folder)
    assert whole["p"].any() and rest["p"].tobytes() == whole["p"].tobytes()
    assert rest["snapshots_p"][:, 2].tobytes() == whole["snapshots_p"][:, 2].tobytes()

"""Trace operators, misfits, source estimation and what steers the search, against NumPy and finite differences."""

import numpy as np
import pytest
from driver import misfit, names
from scipy.signal import butter, hilbert, sosfilt

SAMPLE, SAMPLES = 0.004, 126
TIMES = SAMPLE * np.arange(SAMPLES)
SOURCE, RECEIVERS = [43, 52], [[150 + 25 * k, 90] for k in range(7)]
OFFSETS = np.linalg.norm(np.subtract(RECEIVERS, SOURCE), axis=1)[:, None]
CASE = {
    "equations": "physics.acoustic",
    "precision": '"float64"',
    "grid": {"nx": 33, "nz": 15, "spacing": 10},
    "model": {"vp": 2000, "rho": 1000},
    "boundary": {"all": "absorb(8, { speed = 2100, frequency = 15 })"},
    "time": {"duration": 0.5, "dt": 0.002, "sample": SAMPLE},
    "sources": [{"at": SOURCE, "wavelet": "ricker(15)", "pressure": 1e6}],
    "receivers": RECEIVERS,
    "record": names("p"),
}
MUTE = """mute { nearer = 120, before = { time = 0.04, speed = 2500 }, after = { { 100, 0.3 }, { 200, 0.32 } },
  taper = 0.03 }"""
LINEAR = ["band_pass(6, 25)", "low_pass(18)", "high_pass(9)", MUTE, "gain { time = 1.5, offset = 0.5 }"]
ALL = [LINEAR[0], MUTE, LINEAR[4], "normalise()"]
BUMP = "local function bump(x, z) return math.exp(-((x - 130)^2 + (z - 70)^2) / 3e3) end"
TRUTH = """sim:with {
  model = { vp = function(x, z) return 2000 + 400 * bump(x, z) end, rho = 1000 },
  sources = { { at = { 43, 52 }, wavelet = gaussian_derivative(11, 0.12), pressure = 3e6 } },
}:run { out = false }"""


def ricker(t, f0=15):
    s = np.pi * f0 * (t - 1.5 / f0)
    return (1 - 2 * s**2) * np.exp(-(s**2))


def numbers(ws, ending, **changes):
    out = ws.run(ws.script(BUMP, ending, **{**CASE, **changes}))
    return np.array([line.split() for line in out.stdout.splitlines()], float)


def saved(ws, traces):
    np.save(ws.folder / "data.npy", traces)
    return "data.npy"


def fit(ws, observed, *words, command="gradient", pictures=False, **changes):
    script = ws.script(BUMP, **{**CASE, **changes})
    return ws.run(script, "--observed", observed, "--by", "vp", *words, command=command, pictures=pictures)


def band_pass(traces, low, high):
    sections = np.vstack([butter(4, high, fs=250, output="sos"), butter(4, low, "high", fs=250, output="sos")])
    return sosfilt(sections, sosfilt(sections, traces)[..., ::-1])[..., ::-1]


def process_linearly(traces):
    def ramp(t):
        return np.sin(np.pi / 2 * np.clip(t / 0.03, 0, 1)) ** 2

    mute = (OFFSETS >= 120) * ramp(TIMES - 0.04 - OFFSETS / 2500) * ramp(0.28 + 2e-4 * OFFSETS - TIMES)
    return band_pass(traces, 6, 25) * mute * TIMES**1.5 * np.sqrt(OFFSETS)


def test_operators_do_what_they_say_to_both_kinds_of_traces(ws):
    data = np.random.default_rng(1).normal(size=(1, 7, SAMPLES))
    out = fit(ws, saved(ws, data), command="invert", pictures=True, process=ALL, inversion={"iterations": 1})
    modelled = ws.simulate(**{**CASE, "model": {"vp": out["model_vp"], "rho": 1000}})["p"]
    expected = process_linearly(np.stack([modelled, data]))
    expected /= np.linalg.norm(expected, axis=-1, keepdims=True) + 1e-300
    assert misfit(out["stages/1_modelled_p"], expected[0]) < 1e-8
    assert misfit(out["stages/1_residual_p"], expected[0] - expected[1]) < 1e-8
    assert out.report["misfit"] == pytest.approx(np.sum((expected[0] - expected[1]) ** 2) / 2, rel=1e-8)
    assert {"stages/1_fit_p.png", "stages/1_residual_p.npy"} <= set(out.report["fingerprints"])


def test_each_operator_passes_the_dot_product_test(ws):
    """The traces are J w, so with a misfit of y . P J w, the gradient by the wavelet is J' P' y."""
    ending = """
    local function dot(modelled)
      local sum, y = 0, {}
      for r = 1, #modelled do
        y[r] = {}
        for k = 1, #modelled[r] do
          y[r][k] = math.sin(1e3 * r * k^2)
          sum = sum + y[r][k] * modelled[r][k]
        end
      end
      return sum, y
    end
    local data, w = sim:run { out = false }, {}
    for k = 1, 126 do w[k] = math.random() - 0.5 end
    local noisy = sim:with { sources = { { at = { 43, 52 }, wavelet = sampled(w, 0.004), pressure = 1 } } }
    for _, process in ipairs { %s } do
      local g = noisy:gradient { observed = data, process = process, misfit = dot, by = "wavelets", out = false }
      local back = 0
      for k = 1, 126 do back = back + g.gradient_wavelets[1][1][k] * w[k] end
      print(("%%.17g %%.17g"):format(g.misfit, back))
    end"""
    processes = [*([operator] for operator in LINEAR), ["point_to_line()"], LINEAR]
    forward, back = numbers(ws, ending % ", ".join(map(ws.lua, processes))).T
    assert len(set(forward)) == len(processes)
    np.testing.assert_allclose(back, forward, rtol=1e-11)


def test_each_misfit_matches_finite_differences(ws):
    ending = f"""
    local data = {TRUTH}
    local function gradient(step, keys)
      local vp = {{}}
      for i = 1, 33 do
        vp[i] = {{}}
        for k = 1, 15 do vp[i][k] = 2000 + step * bump(10 * i, 10 * k) end
      end
      keys.observed, keys.by, keys.out = data, "vp", false
      return sim:with {{ model = {{ vp = vp, rho = 1000 }} }}:gradient(keys)
    end
    for _, name in ipairs {{ "l2", "correlation", "envelope", "traveltime", "transport" }} do
      for _, keys in ipairs {{ {{}}, {{ process = {ws.lua(ALL)}, estimate_wavelets = true }} }} do
        keys.misfit, keys.weights = name, {{ p = 1, vx = 1e12 }}
        local g, slope = gradient(0, keys).gradient_vp, 0
        for i = 1, 33 do
          for k = 1, 15 do slope = slope + g[i][k] * bump(10 * i, 10 * k) end
        end
        print(("%.17g %.17g"):format(slope, (gradient(0.01, keys).misfit - gradient(-0.01, keys).misfit) / 0.02))
      end
    end"""
    slopes, differences = numbers(ws, ending, record=names("p", "vx")).T
    assert len(slopes) == 10 and slopes.all()
    np.testing.assert_allclose(slopes, differences, rtol=2e-6)


def test_misfits_measure_what_they_say(ws):
    modelled = ws.simulate(**CASE)["p"]
    shifted = np.fft.irfft(np.fft.rfft(modelled, 512) * np.exp(-2j * np.pi * np.fft.rfftfreq(512, SAMPLE) * 0.0905))
    data = saved(ws, late := 3 * shifted[..., :SAMPLES])
    for name in "traveltime", "transport":
        assert fit(ws, data, "--misfit", name).report["misfit"] == pytest.approx(7 * 0.0905**2 / 2, rel=0.005)
    envelopes = np.abs(hilbert(np.stack([modelled, late]), 2048))[..., :SAMPLES]
    exact = np.sum((envelopes[0] - envelopes[1]) ** 2) / 2
    assert fit(ws, data, "--misfit", "envelope").report["misfit"] == pytest.approx(exact, rel=0.002)
    late[0, :4] = modelled[0, :4]
    out = fit(ws, saved(ws, late), command="invert", inversion={"iterations": 0})
    assert out.report["cycle_skipped"] == pytest.approx(3 / 7) and "43% of the traces" in out.stderr


def test_the_estimated_wavelet_is_the_true_one(ws):
    """Also with a mute that cuts through the waves, and a strong event that it hides."""
    true = {"sources": [{"at": SOURCE, "wavelet": "ricker(12, 0.14)", "pressure": -2e6}]}
    data = ws.simulate(**{**CASE, **true})["p"]
    data += 5 * data.max() * ricker(TIMES - 0.33)
    keys = {"process": [MUTE], "inversion": {"iterations": 1, "estimate_wavelets": True}}
    out = fit(ws, saved(ws, data), command="invert", **keys)
    assert out.report["initial_misfit"] < 1e-5 * np.sum(out["stages/1_modelled_p"] ** 2)
    assert misfit(out["stages/1_wavelets"], [[-2 * ricker(TIMES - 0.015, 12)]]) < 0.07


@pytest.mark.parametrize(
    "waves", ["{ speed = 2000 }", "{ delay = 0.1 }", "{ delay = 0.1, speed = 2000, reflections = true }"]
)
def test_a_point_source_becomes_a_line_source(ws, waves):
    """The correction is for the far field, and these receivers are one or two wavelengths away."""
    step = 1e-6
    rate = (ricker(TIMES - OFFSETS / 2000 + step) - ricker(TIMES - OFFSETS / 2000 - step)) / (2 * step)
    data = saved(ws, [1e6 * rate / (4 * np.pi * 2000**2 * OFFSETS)])
    error = fit(ws, data, process=[f"point_to_line {waves}"]).report["misfit"]
    assert np.sqrt(2 * error / np.sum(ws.simulate(**CASE)["p"] ** 2)) < (0.15 if "delay" in waves else 0.04)


def test_a_filtered_wavelet_gives_filtered_traces(ws):
    longer = {**CASE, "time": {**CASE["time"], "duration": 1.2}}
    late = ws.simulate(**{**longer, "sources": [{**CASE["sources"][0], "delay": 0.4}]})["p"]
    source = {**CASE["sources"][0], "wavelet": "filtered(ricker(15), band_pass(8, 16))"}
    out = ws.simulate(**{**CASE, "sources": [source]})
    assert misfit(out["p"], band_pass(late, 8, 16)[..., 100 : 100 + SAMPLES]) < 0.02 and "warning" not in out.stderr


def test_the_hessian_includes_the_operators(ws):
    change = np.random.default_rng(1).normal(size=(33, 15))
    call = f"{{ change = {{ vp = {ws.lua(change)} }}, out = '%s' }}"
    keys = {**CASE, "process": ALL[:3]}
    ws.run(ws.script(ending=f"sim:born {call % 'born'}; sim:hessian {call % 'hessian'}", **keys))
    energy = np.sum(process_linearly(np.load(ws.folder / "born/p.npy")) ** 2)
    assert np.sum(change * np.load(ws.folder / "hessian/hessian_vp.npy")) == pytest.approx(energy, rel=1e-9)


def test_total_variation_adds_to_the_misfit_and_its_gradient(ws):
    start = 2000 + 20 * np.random.default_rng(1).normal(size=(33, 15))

    def variation(model):
        steps = [100 / start.mean() * np.diff(model, axis=k, append=model.take([-1], k)) for k in (0, 1)]
        return np.mean(np.sqrt(steps[0] ** 2 + steps[1] ** 2 + 0.01) - 0.1)

    data, keys = ws.simulate(**CASE).folder, {"model": {"vp": start, "rho": 1000}}
    plain = fit(ws, data, **keys)
    weight = 2 * plain.report["misfit"]
    out = fit(ws, data, command="invert", inversion={"iterations": 1, "total_variation": 2}, **keys)
    log = np.genfromtxt(out.folder / "misfit.csv", delimiter=",", names=True)
    assert log["misfit_before"] == pytest.approx(plain.report["misfit"] + weight * variation(start), rel=1e-9)
    nudges = 1e-3 * np.eye(start.size).reshape(-1, *start.shape)
    slopes = np.reshape([variation(start + nudge) - variation(start - nudge) for nudge in nudges], start.shape) / 2e-3
    descent, step = -plain["gradient_vp"] - weight * slopes, out["model_vp"] - start
    assert misfit([step / np.linalg.norm(step)], [descent / np.linalg.norm(descent)]) < 1e-5


def test_illumination_follows_the_diagonal_of_the_hessian(ws):
    """It is compared at two cells, one on the waves' path and one far from it."""
    keys = {"grid": {"nx": 33, "nz": 41, "spacing": 10}, "time": {**CASE["time"], "duration": 0.6}}
    data = saved(ws, np.random.default_rng(1).normal(size=(1, 7, 151)))
    plain, lit = (fit(ws, data, command="migrate", inversion={"illumination": on}, **keys) for on in (False, True))
    factors = lit["image_vp"] / plain["image_vp"]
    ending = """for _, k in ipairs { 13, 34 } do
      local change = { vp = function(x, z) return x == 160 and z == 10 * k and 1 or 0 end }
      print(sim:with { interfaces = "plain" }:hessian { change = change, out = false }.hessian_vp[17][k + 1])
    end"""
    near, far = numbers(ws, ending, **keys)[:, 0]
    assert near > 5 * far and 0.5 < factors[16, 34] / factors[16, 13] / (near / far) < 2


def test_stages_keep_their_own_methods_and_resume(ws):
    stages = [{"misfit": '"traveltime"', "iterations": 1}, {"process": ["normalise()"], "total_variation": 0.1}]
    data = ws.simulate(**{**CASE, "model": {"vp": 2200, "rho": 1000}}).folder

    def invert(iterations, *words):
        inversion = {"stages": stages, "iterations": iterations, "illumination": True}
        return fit(ws, data, "--misfit", "l2", *words, command="invert", inversion=inversion)

    whole = invert(3)
    log = np.genfromtxt(whole.folder / "misfit.csv", delimiter=",", names=True)
    assert log["misfit_before"][0] == pytest.approx(np.sum((OFFSETS / 2000 - OFFSETS / 2200) ** 2) / 2, rel=0.1)
    np.testing.assert_allclose(np.linalg.norm(whole["stages/2_modelled_p"], axis=-1), 1, rtol=1e-8)
    invert(1, "--out", "parts")
    invert(3, "--out", "parts", "--resume")
    assert np.array_equal(np.load(ws.folder / "parts/model_vp.npy"), whole["model_vp"])
    stages.pop()
    invert(1, "--out", "parts")
    assert {path.name[0] for path in (ws.folder / "parts/stages").iterdir()} == {"1"}


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"process": "band_pass(3, 20)"}, "is a list, also of one operator"),
        ({"process": ["band_pass(20, 3)"]}, "the lower first"),
        ({"process": ["band_pass(3)"]}, "two frequencies"),
        ({"process": ["low_pass(130)"]}, "the traces end at 125 Hz"),
        ({"process": ["normalise"]}, "a trace operator, such as"),
        ({"process": ["mute {}"]}, "needs nearer, farther, before or after"),
        ({"process": ["mute { befor = 1 }"]}, "did you mean 'before'"),
        ({"process": ["mute { nearer = 1, taper = 5 }"]}, "is in time"),
        ({"process": ["mute { after = { { 5, 1 }, { 2, 1 } } }"]}, "offsets that rise"),
        ({"process": ["mute { nearer = 5000 }"]}, "leave nothing"),
        ({"process": ["gain { time = -1 }"]}, "time"),
        ({"process": ["point_to_line { reflections = true }"]}, "speed"),
        ({"inversion": {"estimate_wavelets": {"lags": [-50, 200]}}}, "they are in seconds"),
        ({"inversion": {"estimate_wavelets": {"lags": [-0.4, 0]}}}, "over half of the record"),
        ({"inversion": {"stages": [{"misfit": '"envelop"'}]}}, "envelope"),
    ],
)
def test_methods_that_cannot_act_are_refused(ws, keys, cause):
    words = ["--observed", saved(ws, np.ones((1, 7, SAMPLES)))]
    assert cause in ws.refusal(ws.script(**CASE, **keys), *words, command="gradient")

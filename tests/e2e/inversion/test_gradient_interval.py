"""A gradient takes the forward field only as often as the wavelets need."""

import numpy as np
import pytest
from driver import ROCK, misfit, names

ROUGH = 1 + 0.05 * np.random.default_rng(0).random((26, 22))
TIMES = np.arange(100) * 0.004
RICKER = (1 - 2 * (np.pi * 9 * (TIMES - 0.17)) ** 2) * np.exp(-((np.pi * 9 * (TIMES - 0.17)) ** 2))
SAMPLED = "sampled({ " + ", ".join(f"{value:.8e}" for value in RICKER) + " }, 0.004)"
NOISE = """function(results) local by = {}
  for name, traces in pairs(results) do by[name] = {}
    for r = 1, #traces do by[name][r] = {}
      for k = 1, #traces[r] do by[name][r][k] = math.sin(1e3 * r + 7.7 * k * k) end end end
  return 0, by end"""
SCALAR = {"equations": "physics.scalar", "model": {"vp": 3000 * ROUGH}, "record": names("p")}


def keys(wavelet="ricker(9)", **changes):
    return {
        "grid": {"nx": 26, "nz": 22, "spacing": 10},
        "model": {name: value * ROUGH for name, value in ROCK.items()},
        "boundary": {"all": "absorb(8)", "top": '"free"'},
        "time": {"duration": 0.6, "dt": 0.001, "sample": 0.004},
        "sources": None,
        "shots": [{"sources": [{"at": [x, 33], "wavelet": wavelet, "pressure": 1e6}]} for x in (64, 170)],
        "receivers": [[21, 15], [130, 95], [233, 40]],
        "loss": NOISE,
        **changes,
    }


def gradient(ws, *words, **changes):
    out = ws.run(ws.script(**keys(**changes)), "--by", "vp", *words, command="gradient")
    return out["gradient_vp"], out.report["memory"]["every"]


@pytest.mark.parametrize(
    "changes", [{}, SCALAR, {**SCALAR, "wavelet": SAMPLED}, {"time": {"duration": 0.35, "dt": 0.001}}]
)
def test_the_error_is_under_1e_5_for_a_loss_that_is_all_noise(ws, changes):
    found, every = gradient(ws, **changes)
    exact, exact_every = gradient(ws, **changes, precision='"float64"')
    assert every >= 4 and exact_every == 1 and misfit([found], [exact]) < 1e-5


def test_a_tape_that_nearly_fits_is_replayed_only_as_far_as_it_must(ws):
    def run(*words):
        changes = {**SCALAR, "time": {"duration": 2, "dt": 0.001, "sample": 0.02}}
        return ws.run(ws.script(**keys(**changes)), "--by", "vp", *words, command="gradient")

    whole = run()
    tight = run("--memory", int(0.8 * whole.report["memory"]["bytes"]))
    assert whole.report["memory"]["forward_runs"] == 1 and 1.2 < tight.report["memory"]["forward_runs"] < 1.3
    assert np.array_equal(tight["gradient_vp"], whole["gradient_vp"])


# Only what comes before the first arrival counts.
PRECURSORS = """function(results) local by = {}
  for r, trace in ipairs(results.p) do by[r] = {}
    local peak, early = 0, true
    for _, value in ipairs(trace) do peak = math.max(peak, math.abs(value)) end
    for k, value in ipairs(trace) do
      early = early and math.abs(value) < 1e-5 * peak
      by[r][k] = early and value or 0
    end end
  return 0, { p = by } end"""


def test_every_step_counts_for_a_loss_on_far_weaker_parts_of_the_traces(ws):
    found, every = gradient(ws, **SCALAR, loss=PRECURSORS)
    assert (
        every == 1 and found.any() and np.array_equal(found, gradient(ws, "--every", 1, **SCALAR, loss=PRECURSORS)[0])
    )


FORCED = """equations(function() local u = field("u")  Dtt[u] = material("vp")^2 * (Dxx(u) + Dzz(u)) + 1e6 end)"""
EVERY_STEP = {
    "a cut wavelet": {"wavelet": "ricker(9, 0.05)"},
    "a source that goes on": {"wavelet": "function(t) return t < 0 and 0 or math.sin(50 * t)^3 end"},
    "initial values": {"initial": {"vz": ROUGH}},
    "a final field": {"final": names("vz")},
    "a constant force": {
        **SCALAR,
        "equations": FORCED,
        "record": names("u"),
        "boundary": None,
        "shots": [{"sources": [{"at": [64, 33], "wavelet": "ricker(9)", "into": {"u": 1}}]}],
    },
}


@pytest.mark.parametrize("case", EVERY_STEP)
def test_every_step_counts_where_the_field_is_not_band_limited(ws, case):
    assert gradient(ws, "--backend", "tcc", **{"time": {"duration": 0.4, "dt": 0.001}, **EVERY_STEP[case]})[1] == 1


ELASTIC = {"record": names("vz", "p")}
WAVEFRONT = ["--schedule", "wavefront:steps=3,x=2,z=16,batch=2", "--threads", 2]


@pytest.mark.parametrize(
    ("physics", "words"),
    [
        (SCALAR, ["--memory", "1MB"]),
        (ELASTIC, ["--memory", "1MB"]),
        (SCALAR, WAVEFRONT),
        (ELASTIC, WAVEFRONT),
        (SCALAR, ["--backend", "cuda", "--schedule", "stream:steps=2,back=2,x=16"]),
        (SCALAR, ["--backend", "cuda", "--threads", 4, "--memory", "2MB"]),
        (ELASTIC, ["--backend", "cuda", "--schedule", "sweep"]),
    ],
)
def test_the_bits_depend_on_no_schedule_or_memory(ws, gpu, words, physics):
    short = {**physics, "wavelet": "ricker(18)", "time": {"duration": 0.22, "dt": 0.001, "sample": 0.002}}
    expected, every = gradient(ws, "--backend", "tcc", **short)
    assert every > 2 and np.array_equal(gradient(ws, "--backend", "tcc", *words, **short)[0], expected)

"""time = { method = "rk4" }: its order, its stable step and its layers."""

import analytic
import numpy as np
import pytest
from driver import ROCK, misfit, names

RK4 = '"rk4"'


def first_order(u, w, p, axes=('"x"', '"z"')):
    return f"""equations(function()
      local u, w, p = field("u", {axes[0]}), field("w", {axes[1]}), field("p")
      Dt[u], Dt[w], Dt[p] = {u}, {w}, {p}
      source("volume", function(size) return {{ [p] = size }} end, {{ differentiate = true }})
    end)"""


SYSTEMS = {
    "flow": first_order("-Dx(p) - 0.5 * Dx(u)", "-Dz(p) - 0.5 * Dx(w)", "-Dx(u) - Dz(w) - 0.5 * Dx(p)"),
    "collocated flow": first_order(
        "-Dx(p) - 0.5 * Dx(u)", "-Dz(p) - 0.5 * Dx(w)", "-Dx(u) - Dz(w) - 0.5 * Dx(p)", ("nil", "nil")
    ),
    "coriolis": first_order("-Dx(p) + 0.1 * interpolate(w)", "-Dz(p) - 0.1 * interpolate(u)", "-Dx(u) - Dz(w)"),
    "viscous": first_order("-Dx(p)", "-Dz(p)", "-Dx(u) - Dz(w) + 0.01 * (Dxx(p) + Dzz(p))"),
    "treacle": first_order("-Dx(p)", "-Dz(p)", "-Dx(u) - Dz(w) + 0.8 * (Dxx(p) + Dzz(p))"),
    "friction": first_order("-Dx(p) - 4 * u", "-Dz(p)", "-Dx(u) - Dz(w)"),
    "rotated": first_order(
        "-(p { x = 1, z = 1 } - p + p { x = 1 } - p { z = 1 }) / (2 * dx)",
        "-(p { x = 1, z = 1 } - p - p { x = 1 } + p { z = 1 }) / (2 * dz)",
        "-(u - u { x = -1, z = -1 } + u { z = -1 } - u { x = -1 }) / (2 * dx)"
        " - (w - w { x = -1, z = -1 } - w { z = -1 } + w { x = -1 }) / (2 * dz)",
        ('"xz"', '"xz"'),
    ),
}


def pulse(system, size=48, **changes):
    return {
        "equations": SYSTEMS[system],
        "precision": '"float64"',
        "grid": {"nx": size, "nz": size, "spacing": 1, "origin": -size // 2},
        "model": None,
        "boundary": {"all": "absorb(20)"},
        "time": {"duration": 110, "sample": 1, "method": RK4},
        "sources": [{"at": [0, 0], "wavelet": "ricker(0.06, 25)", "into": {"p": 1}}],
        "receivers": [[15, 5], [-15, 5], [4, 16]],
        "record": names("p"),
        **changes,
    }


def rate(ws, steps, name, **keys):
    time = keys.pop("time")
    results = [ws.simulate(**keys, time={**time, "dt": dt, "method": RK4})[name].ravel() for dt in steps]
    coarse, fine = (np.linalg.norm(a - b) for a, b in zip(results, results[1:], strict=False))
    print(f"rate {np.log2(coarse / fine):.2f}")
    return np.log2(coarse / fine)


@pytest.mark.parametrize("side", ['"periodic"', "absorb(10)", "sponge(10)"])
def test_a_source_in_a_flow_converges_at_rate_four(ws, side):
    keys = pulse("flow", 32, boundary={"all": side}, receivers=[[9, 5]], time={"duration": 60, "sample": 0.5})
    assert rate(ws, (0.5, 0.25, 0.125), "p", **keys) == pytest.approx(4, abs=0.15)


@pytest.mark.parametrize(
    "source",
    [
        {"wavelet": "ricker(15, 0.1)", "force": [0.6, 0.8]},
        {"wavelet": "ricker(15, 0.1)", "moment_rate": {"xx": 1, "xz": 2}},
    ],
)
@pytest.mark.parametrize("top", ["absorb(12)", '"free"'])
def test_elastic_waves_converge_at_rate_four(ws, source, top):
    keys = {
        "precision": '"float64"',
        "boundary": {"all": "absorb(12)", "top": top},
        "sources": [{"at": [153.7, 31.2], **source}],
        "time": {"duration": 0.3, "sample": 0.0016},
    }
    assert rate(ws, (0.0016, 0.0008, 0.0004), "vz", **keys) == pytest.approx(4, abs=0.15)


def test_elastic_waves_match_the_exact_answer_at_the_derived_step(ws):
    at, receivers = [153.7, 141.2], [[301.5, 88.8], [90, 260]]
    out = ws.simulate(
        order=8,
        boundary={"all": "absorb(20)"},
        time={"duration": 0.4, "sample": 0.002, "method": RK4},
        sources=[{"at": at, "wavelet": "ricker(15, 0.1)", "force": [0.6, 0.8]}],
        receivers=receivers,
        record=names("vx", "vz"),
    )
    exact = analytic.full_space(
        analytic.Medium(**ROCK),
        analytic.force(at, [0.6, 0.8]),
        receivers,
        0.002 * np.arange(201),
        analytic.Ricker(15, 0.1),
    )
    assert out.report["dt"] == 0.002
    assert misfit(out.vectors("vx", "vz"), exact.v) < 2e-3


@pytest.mark.parametrize("is_sampled", [False, True])
def test_a_differentiated_wavelet_keeps_the_order(ws, is_sampled):
    samples = analytic.Ricker(0.06, 25)(np.arange(140) / 2)
    wavelet = f"sampled({ws.lua(samples)}, 0.5)" if is_sampled else "ricker(0.06, 25)"
    keys = pulse("flow", 32, boundary={"all": '"periodic"'}, receivers=[[9, 5]], time={"duration": 60, "sample": 0.5})
    keys["sources"] = [{"at": [0, 0], "wavelet": wavelet, "volume": 1}]
    assert rate(ws, (0.5, 0.25, 0.125), "p", **keys) == pytest.approx(4, abs=0.3)


def test_a_differentiated_jump_is_injected_whole(ws):
    keys = pulse("flow", 16, boundary={"all": '"periodic"'}, receivers=None, record=None, final=names("p"))
    keys["sources"] = [{"at": [0, 0], "wavelet": "function(t) return t > 3.1 and 3 or 1 end", "volume": 1}]
    assert ws.simulate(**keys)["final_p"].sum() == pytest.approx(3)


@pytest.mark.parametrize("system", SYSTEMS)
def test_the_derived_step_is_the_limit(ws, system):
    noise = np.random.default_rng(0).standard_normal((32, 32))
    keys = pulse(system, 32, boundary={"all": '"periodic"'}, sources=None, initial={"p": noise}, final=names("p"))
    limit = ws.simulate(**keys).report["stable_dt"]
    out = ws.simulate(**{**keys, "time": {"steps": 2000, "dt": limit, "method": RK4}})
    assert np.abs(out["final_p"]).max() < 5
    assert "is unstable" in ws.refusal(ws.script(**{**keys, "time": {"steps": 9, "dt": 1.01 * limit, "method": RK4}}))
    # A factor that is not linear hides the limit, so that the step can pass it.
    keys["equations"] = keys["equations"].replace("-Dx(u) - Dz(w)", "-Dx(u) - Dz(w) + 1e-300 * sin(p)")
    if system not in ("rotated", "friction"):
        out = ws.simulate(**{**keys, "time": {"steps": 60, "dt": 1.03 * limit, "method": RK4}})
        assert np.abs(out["final_p"]).max() > 10


@pytest.mark.parametrize(("system", "echo"), [("flow", 2e-3), ("coriolis", 2e-3), ("viscous", 2e-3), ("rotated", 3e-2)])
def test_layers_absorb(ws, system, echo):
    far = ws.simulate(**pulse(system, 168, boundary={"all": '"zero"'}))["p"][0]
    found = misfit(ws.simulate(**pulse(system))["p"][0], far)
    print(f"{system}: {found:.1e}")
    assert found < echo


@pytest.mark.parametrize("cells", [3, 12])
@pytest.mark.parametrize("system", SYSTEMS)
def test_nothing_grows_in_layers_at_the_limit(ws, system, cells):
    noise = np.random.default_rng(1).standard_normal((12, 12))
    keys = pulse(
        system, 12, boundary={"all": f"absorb({cells})"}, sources=None, initial={"p": noise}, receivers=[[1, 1]]
    )
    time = {"steps": 4000, "dt": 0.95 * ws.simulate(**keys).report["stable_dt"], "method": RK4}
    trace = np.abs(ws.simulate(**{**keys, "time": time})["p"][0, 0])
    assert trace[-500:].max() < 0.5 * trace[:500].max()


def test_flow_and_speed_that_peak_apart_both_limit_the_step(ws):
    equations = """equations(function()
      local u, p, c, flow = field("u", "x"), field("p"), material("c"), material("flow")
      Dt[u], Dt[p] = -Dx(p) - flow * Dx(u), -c^2 * Dx(u) - flow * Dx(p)
    end)"""
    keys = pulse("flow", equations=equations, grid={"nx": 60, "spacing": 1}, sources=None, receivers=[[5]])
    limits = [
        ws.simulate(**{**keys, "model": {"c": c, "flow": flow}}).report["stable_dt"]
        for c, flow in [
            (1.2, 3),
            ("function(x) return x < 9 and 1.2 or 1 end", "function(x) return x > 40 and 3 or 0 end"),
        ]
    ]
    assert limits[1] == pytest.approx(limits[0], rel=0.02)


def test_what_cannot_be_stepped_is_refused_with_the_cure(ws):
    for system in ("flow", "coriolis", "viscous", "rotated"):
        assert 'method = "rk4"' in ws.refusal(ws.script(**pulse(system, time={"duration": 5})))
    wrong_sign = pulse("flow", equations=SYSTEMS["flow"].replace("-Dz(p)", "Dz(p)"))
    assert "ill-posed" in ws.refusal(ws.script(**wrong_sign))
    time = {"duration": 0.1, "method": RK4}
    scalar = ws.script(equations="physics.scalar", model={"vp": 2000}, sources=None, record=names("p"), time=time)
    assert "Dt[u] = w" in ws.refusal(scalar)
    assert "leapfrog step" in ws.refusal(ws.script(time={**time, "dispersion": '"remove"'}))


def test_stages_written_with_next_are_told_of_their_sources(ws):
    equations = """equations(function()
      local p, half = field("p"), field("half")
      Next[half] = p - dt / 2 * Dx(p)
      Next[p] = p - dt * Dx(half)
    end)"""
    keys = pulse("flow", equations=equations, boundary=None, time={"steps": 3, "dt": 0.1})
    assert "half is a stage" in ws.simulate(**keys).stderr
    assert "is a stage" not in ws.simulate(**{**keys, "sources": None}).stderr

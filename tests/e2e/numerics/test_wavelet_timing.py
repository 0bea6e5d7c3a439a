"""Wavelets that start before time 0, start with a jump, or hide a high band."""

import numpy as np
import pytest
from driver import misfit, names

SOUND = {
    "equations": "physics.acoustic",
    "model": {"vp": 2000, "rho": 1000},
    "boundary": {"all": "absorb(15)"},
    "record": names("p"),
    "receivers": [[300, 150]],
}
ZERO_PHASE = "local w = {} for k = -100, 100 do w[#w + 1] = ricker(15, 0)(k * 0.001) end"


def fired(wavelet, **keys):
    return {**SOUND, "sources": [{"at": [100, 150], "wavelet": wavelet, "pressure": 1e6, **keys}]}


@pytest.mark.parametrize(("start", "delay"), [(-0.1, 0), (0, -0.1), (-0.15, 0.05)])
def test_a_sampled_wavelet_keeps_what_it_holds_before_time_0(ws, start, delay):
    time = {"duration": 0.4, "sample": 0.001, "dispersion": '"keep"'}
    snapshots = {"fields": names("p"), "every": 0.1}
    early = ws.simulate(ZERO_PHASE, **fired(f"sampled(w, 0.001, {start})", delay=delay), time=time, snapshots=snapshots)
    late = ws.simulate(ZERO_PHASE, **fired("sampled(w, 0.001)"), time=time, snapshots=snapshots)
    assert early["p"].shape == late["p"].shape and "cut at" not in early.stderr
    assert misfit(early["p"][..., :-100], late["p"][..., 100:]) < 1e-5
    assert misfit(early["snapshots_p"][:, 0], late["snapshots_p"][:, 1]) < 1e-5


@pytest.mark.parametrize(
    ("wavelet", "is_cut"),
    [
        ("ricker(15, 0)", True),
        ("ricker(15, 0.03)", True),
        ("ricker(15)", False),
        ("function(t) return math.sin(60 * t) end", False),
    ],
)
def test_a_formula_that_is_cut_at_time_0_draws_a_warning(ws, wavelet, is_cut):
    assert ("cut at time 0" in ws.simulate(**fired(wavelet)).stderr) == is_cut


@pytest.mark.parametrize("wavelet", ["ricker(2)", "function(t) return ricker(2)(t) end", "gaussian(0.1)"])
def test_one_that_only_outlasts_the_run_does_not(ws, wavelet):
    assert "cut at time 0" not in ws.simulate(**fired(wavelet) | {"time": {"steps": 5, "dt": 0.001}}).stderr


@pytest.mark.parametrize(("physics", "model"), [("acoustic", {"vp": 2000, "rho": 1000}), ("scalar", {"vp": 2000})])
def test_a_jump_at_time_0_arrives_whole(ws, physics, model):
    """In 1D the pressure is the wavelet, delayed by the travel time of 0.2 s."""
    out = ws.simulate(
        **{**SOUND, "equations": f"physics.{physics}", "model": model, "receivers": [[600]]},
        grid={"nx": 401, "spacing": 2},
        time={"duration": 0.7, "sample": 0.01},
        sources=[{"at": [200], "wavelet": "function(t) return math.exp(-t / 0.05) end", "pressure": 4000}],
    )
    assert out["p"][0, 0, [25, 60]] == pytest.approx([np.exp(-1), 0], abs=0.005)


@pytest.mark.parametrize(("share", "warns"), [(0.3, True), (0.001, False)])
def test_the_coarse_grid_warning_sees_a_weaker_high_band(ws, share, warns):
    wavelet = f"function(t) return ricker(8)(t) + {share} * ricker(60, 0.2)(t) end"
    out = ws.simulate(**fired(wavelet), time={"duration": 0.4, "dt": 0.0005})
    assert ("points per wavelength" in out.stderr) == warns

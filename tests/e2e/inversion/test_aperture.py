"""Derivatives of shots that each run on a window of the model."""

import driver
import numpy as np
import pytest
from driver import misfit, names

VP = 2000 + 100 * np.random.default_rng(1).random((120, 12))
CHANGE = np.random.default_rng(2).normal(size=VP.shape)
CASE = {
    "equations": "physics.acoustic",
    "precision": '"float64"',
    "grid": {"nx": 120, "nz": 12, "spacing": 10},
    "model": {"vp": VP, "rho": 1000},
    "boundary": {"all": "absorb(8, { speed = 2100, frequency = 15 })", "left": '"mirror"'},
    "time": {"duration": 0.3, "dt": 0.002, "sample": 0.004},
    "sources": None,
    "receivers": None,
    "shots": [
        {
            "sources": [{"at": [x, 30], "wavelet": "ricker(15)", "pressure": 1e6}],
            "receivers": [[x + 60, 50], [x + 110, 50]],
        }
        for x in (53, 407, 561)
    ],
    "record": names("p"),
    "aperture": 160,
}


@pytest.fixture(autouse=True)
def _compile_quickly(monkeypatch):
    """Each kind of window has its own kernels, which take gcc far longer to compile than to run."""
    monkeypatch.setattr(driver, "BACKEND", driver.BACKEND.replace("cpu", "tcc"))


def test_the_gradient_is_that_of_the_windows_runs(ws):
    keys = {**CASE, "final": names("p"), "loss": "function(r) return 0, r end"}
    out = ws.run(ws.script(**keys), "--by", "vp,wavelets,initial_p", command="gradient")

    def loss(**changes):
        run = ws.simulate(**{**keys, **changes})
        return (np.sum(run["p"] ** 2) + np.sum(run["final_p"] ** 2)) / 2

    high, low = (loss(model={"vp": VP + step * CHANGE, "rho": 1000}) for step in (0.01, -0.01))
    assert np.sum(out["gradient_vp"] * CHANGE) == pytest.approx((high - low) / 0.02, rel=1e-6)
    assert np.sum(out["gradient_initial_p"] * CHANGE) == pytest.approx(
        (loss(initial={"p": CHANGE}) - loss(initial={"p": -CHANGE})) / 2, rel=1e-6
    )
    s = np.pi * 15 * (0.004 * np.arange(76) - 0.1)
    assert np.sum(out["gradient_wavelets"] * (1 - 2 * s**2) * np.exp(-(s**2))) == pytest.approx(high + low, rel=1e-3)
    assert out["gradient_vp"][:73].all() and not out["gradient_vp"][75:].any()
    assert out.report["cells"] < 0.4 * ws.simulate(**{**CASE, "aperture": None}).report["cells"]


def test_born_data_and_the_hessian_have_the_same_windows(ws):
    call = f"{{ change = {{ vp = {ws.lua(CHANGE)} }}, out = '%s' }}"
    ws.run(ws.script(ending=f"sim:born {call % 'born'}; sim:hessian {call % 'hessian'}", **CASE))
    born = np.load(ws.folder / "born/p.npy")
    high, low = (
        ws.simulate(**{**CASE, "model": {"vp": VP + step * CHANGE, "rho": 1000}})["p"] for step in (0.01, -0.01)
    )
    assert misfit(born, (high - low) / 0.02) < 1e-6
    assert np.sum(CHANGE * np.load(ws.folder / "hessian/hessian_vp.npy")) == pytest.approx(np.sum(born**2), rel=1e-9)


def test_an_inversion_fits_the_data_of_the_whole_model(ws):
    keys = {**CASE, "precision": None}
    data = ws.simulate(**{**keys, "aperture": None, "model": {"vp": VP + 100, "rho": 1000}})
    script = ws.script(**keys, misfit='"envelope"', inversion={"bounds": {"vp": [1900, 2400]}, "iterations": 5})
    out = ws.run(script, "--observed", data.folder, command="invert")
    assert out.report["misfit"] < 0.2 * out.report["initial_misfit"] and out.report["memory"]["every"] > 1
    np.testing.assert_allclose(out["model_vp"][80:], VP[80:], rtol=1e-7)

"""Calls that could give a wrong number in silence give the right one, or raise."""

import sys

import numpy as np
import pytest
from driver import BACKEND, PACKAGE

sys.path.insert(0, str(PACKAGE))
import wavesmith  # noqa: E402
from wavesmith._arrays import dense  # noqa: E402

SHAPE = (21, 17)


def uniform(value):
    return np.full(SHAPE, float(value))


def tiny(**changes):
    source = {"wavelet": wavesmith.ricker(15, 0.03), "pressure": 1e6}
    keys = {
        "grid": {"spacing": 10},
        "model": {"vp": uniform(2000), "rho": 1000},
        "precision": "float64",
        "boundary": {"all": wavesmith.absorb(4)},
        "time": {"steps": 40, "dt": 0.002},
        "shots": [{"sources": [{"at": (x, 80), **source}]} for x in (60, 90)],
        "receivers": [(140, 50), (140, 110)],
        "record": ["p"],
    }
    return wavesmith.Simulation("acoustic", **{"backend": BACKEND, "threads": 1, **keys, **changes})


@pytest.fixture(scope="module")
def torch():
    module = pytest.importorskip("torch")
    import wavesmith.torch  # noqa: F401

    return module


def test_gradient_takes_the_misfit_and_weights_of_the_simulation():
    modelled, observed = tiny().run()["p"], tiny().run(vp=uniform(2100))
    squares = 0.5 * np.sum((modelled - observed["p"]) ** 2)
    plain, weighted = (tiny(**keys).gradient("vp", observed) for keys in ({}, {"weights": {"p": 0.25}}))
    assert plain[0] == pytest.approx(squares) and weighted[0] == pytest.approx(squares / 4)
    assert plain[1]["vp"].any() and np.allclose(weighted[1]["vp"], plain[1]["vp"] / 4, atol=0)
    a, b = (traces / np.linalg.norm(traces, axis=2, keepdims=True) for traces in (modelled, observed["p"]))
    assert tiny(misfit="correlation").gradient("vp", observed)[0] == pytest.approx(4 - np.sum(a * b), rel=1e-4)


def test_field_methods_act_in_python():
    keys = {"receivers": wavesmith.fibre([(140, 30), (120, 130)], gauge=40, spacing=50), "record": ["strain"]}
    observed = {"strain": -3 * tiny(**keys).run()["strain"]}
    keys["process"] = [wavesmith.low_pass(30), wavesmith.gain(time=1), wavesmith.normalise()]
    assert tiny(**keys).gradient("vp", observed)[0] == pytest.approx(2 * observed["strain"][..., 0].size)
    assert tiny(**keys, inversion={"estimate_wavelets": {"lags": (0, 0.02)}}).gradient("vp", observed)[0] < 1e-4


def test_what_is_observed_counts_and_nothing_else():
    simulation = tiny(record=["vx", "p"], final=["p"])
    modelled, observed = simulation.run(), simulation.run(vp=uniform(2100))
    for names in ["p"], ["final_p"], ["p", "final_p"]:
        expected = sum(0.5 * np.sum((modelled[name] - observed[name]) ** 2) for name in names)
        assert simulation.gradient("vp", {name: observed[name] for name in names})[0] == pytest.approx(expected)
    for wrong in {"vz": observed["p"]}, *({name: np.tile(observed[name], (2, 1, 1))} for name in ("p", "final_p")):
        with pytest.raises(wavesmith.InputError, match="observed"):
            simulation.gradient("vp", wrong)


def test_the_simulations_own_loss_acts_and_by_is_refused():
    loss = wavesmith.Lua("function(results) return results.p[1][40], {} end")
    assert tiny(loss=loss).gradient("vp")[0] == pytest.approx(tiny().run()["p"][:, 0, 39].sum())
    with pytest.raises(wavesmith.InputError, match="reads by"):
        tiny(by="vp")


def test_another_gpu_changes_neither_the_samples_nor_the_layers():
    traces = []
    for gpu in 0, 1:
        simulation = tiny(time={"duration": 0.1}, backend="cpu")
        simulation.run(vp=uniform(3000))
        simulation._prefer_gpu(gpu)
        traces.append(simulation.run()["p"])
    assert traces[0].any() and np.array_equal(*traces)


def test_a_threads_own_stream_is_awaited_through_the_legacy_stream():
    class OnAnotherThread:
        __cuda_array_interface__ = {"data": (256, False), "typestr": "<f4", "shape": SHAPE, "stream": 2}

    assert dense("vp", OnAnotherThread()).stream == 1


def test_shots_with_their_own_models_share_one_time_axis(torch):
    vp = torch.tensor(np.stack([uniform(2000), uniform(3000)]))
    got = wavesmith.torch.simulate(tiny(time={"steps": 40}), vp=vp)["p"]
    dt = tiny(time={"steps": 40}).plan(vp=uniform(3000)).dt
    alone = tiny(time={"steps": 40, "dt": dt, "dispersion": "remove"}).run()["p"][0]
    assert np.linalg.norm(got[0] - alone) < 1e-3 * np.linalg.norm(alone)  # the layers are tuned for the faster model


def test_backward_uses_the_arrays_as_they_were(torch):
    gradients = []
    for overwrite in False, True:
        rho, speeds = uniform(1000), uniform(2000)
        vp = torch.from_numpy(speeds).requires_grad_()
        loss = wavesmith.torch.simulate(tiny(model={"vp": uniform(2000), "rho": rho}), vp=vp)["p"].square().sum()
        if overwrite:
            rho[10:], speeds[:, 9:] = 3000, 1500
        gradients.append(torch.autograd.grad(loss, vp)[0])
    assert gradients[0].any() and torch.equal(*gradients)


def test_a_scalar_run_in_segments_has_the_gradient_of_one_run(torch):
    x, z = np.indices(SHAPE)
    bump = torch.tensor(np.exp(-((x - 10) ** 2 + (z - 8) ** 2) / 9))
    gradients = []
    for lengths in [20], [10, 10]:
        vp, state = torch.tensor(uniform(2000), requires_grad=True), {"initial_p": bump}
        for steps in lengths:
            keys = {"grid": {"nx": SHAPE[0], "nz": SHAPE[1], "spacing": 10}, "time": {"steps": steps, "dt": 0.002}}
            simulation = wavesmith.Simulation(
                "scalar", **keys, precision="float64", final=["p", "p_rate"], backend=BACKEND, threads=1
            )
            results = wavesmith.torch.simulate(simulation, vp=vp, **state)
            state = {f"initial_{name}": results[f"final_{name}"][0] for name in ("p", "p_rate")}
        gradients.append(torch.autograd.grad(state["initial_p"].square().sum(), vp)[0])
    assert gradients[0].any() and (gradients[1] - gradients[0]).norm() < 1e-10 * gradients[0].norm()

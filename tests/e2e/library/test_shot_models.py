"""Shots with models of their own, in one batch."""

import sys

import numpy as np
import pytest
from driver import BACKEND, PACKAGE, misfit

sys.path.insert(0, str(PACKAGE))
import wavesmith

SHAPE, SHOTS = (24, 30), 3


def survey(**changes):
    keys = {
        "grid": {"nx": SHAPE[0], "nz": SHAPE[1], "spacing": 10},
        "model": {"vp": 2500, "vs": 1200, "rho": 2000},
        "boundary": {"all": wavesmith.absorb(6, speed=3000, damping=0)},
        "time": {"duration": 0.2, "dt": 0.001},
        "shots": [
            {"sources": [{"at": (53 + 60 * k, 172), "wavelet": wavesmith.ricker(12), "force": (1e9, 2e9)}]}
            for k in range(SHOTS)
        ],
        "receivers": [(31, 148), (200, 251)],
        "record": ["vz", "p"],
        "final": ["vx"],
        "backend": BACKEND,
        "threads": 1,
    }
    return wavesmith.Simulation("elastic", **keys | changes)


def rough(middle, seed):
    return middle * (1 + 0.1 * np.random.default_rng(seed).random((SHOTS, *SHAPE)))


@pytest.mark.parametrize("batch", [1, 2, 3])
def test_each_shot_gets_the_bits_of_its_own_model(batch):
    own = {"vp": rough(2500, 0), "rho": rough(2000, 1), "initial_vz": rough(1e-3, 2)}
    together = survey(schedule=f"{'stream' if BACKEND == 'cuda' else 'plain'}:batch={batch}")
    together.run(**{name: values[::-1] for name, values in own.items()})
    results, single = together.run(**own), survey()
    for shot in range(SHOTS):
        expected = single.run(**{name: values[shot] for name, values in own.items()})
        for name in ("vz", "p", "final_vx"):
            assert expected[name][shot].any() and np.array_equal(results[name][shot], expected[name][shot])


def test_sea_floors_at_different_depths_each_get_their_care():
    wet = np.arange(SHAPE[1]) < np.array([15, 9, 0])[:, None, None] + np.zeros((SHAPE[0], 1))
    own = {"vp": np.where(wet, 1500, 2500), "vs": np.where(wet, 0, 1200), "rho": np.where(wet, 1000, 2000)}
    results = survey().run(**own)
    for shot in range(SHOTS):
        expected = survey().run(**{name: values[shot] for name, values in own.items()})
        assert misfit(results["vz"][shot], expected["vz"][shot]) < 1e-5


def test_the_step_suits_the_fastest_model():
    vp = np.array([2500, 9000, 3000])[:, None, None] * np.ones(SHAPE)
    simulation, fastest = survey(time={"duration": 0.05}), survey(time={"duration": 0.05})
    assert simulation.plan(vp=vp).dt == fastest.plan(vp=vp[1]).dt
    with pytest.raises(wavesmith.InputError, match="unstable"):
        simulation.run(vp=vp * np.array([1, 1, 4])[:, None, None])


def test_what_cannot_be_batched_is_refused(tmp_path):
    vp = rough(2500, 0)
    with pytest.raises(wavesmith.InputError, match="for 2 shots, but the simulation has 3"):
        survey().run(vp=vp[:2])
    with pytest.raises(wavesmith.InputError, match="in the model of shot 2"):
        survey().run(vp=vp * np.array([1, 1, np.nan])[:, None, None])
    with pytest.raises(wavesmith.InputError, match="one by one"):
        survey(aperture=100).run(vp=vp)
    with pytest.raises(wavesmith.InputError, match="out folder"):
        survey(out=tmp_path).run(vp=vp)
    with pytest.raises(wavesmith.InputError, match="only a run"):
        survey().gradient("vp", survey().run(), vp=vp)

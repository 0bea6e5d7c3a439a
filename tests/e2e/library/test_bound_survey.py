"""Other shots, sources and receivers for a simulation that is planned already."""

import sys

import numpy as np
import pytest
from driver import BACKEND, PACKAGE

sys.path.insert(0, str(PACKAGE))
import wavesmith

SOURCES = np.array([[[53.0, 72]], [[120, 60]], [[181, 95]], [[90, 130]]])
RECEIVERS = np.array([[31.0, 48], [200, 151], [100, 100]])
VP = 2000 + 200 * np.random.default_rng(0).random((24, 18))


def survey(sources=SOURCES, receivers=RECEIVERS, kinds=None, **changes):
    kinds = kinds or [{"pressure": 1e9}] * len(sources)
    keys = {
        "grid": {"spacing": 10},
        "model": {"vp": VP, "rho": 2000},
        "boundary": {"all": wavesmith.absorb(6), "top": "free"},
        "time": {"duration": 0.25, "sample": 0.002},
        "shots": [
            {"sources": [{"at": at, "wavelet": wavesmith.ricker(14), **kind} for at in points.tolist()]}
            for points, kind in zip(sources, kinds, strict=True)
        ],
        "receivers": receivers,
        "record": ["p"],
        "backend": BACKEND,
        "threads": 1,
    }
    return wavesmith.Simulation("acoustic", **keys | changes)


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"kinds": [{"pressure": 1e9}, {"force": (0, 1e9)}] * 2},
        {"topography": wavesmith.Lua("function(x) return x / 9 end")},
    ],
)
def test_some_shots_are_those_of_the_whole_survey(keys):
    whole, simulation = survey(**keys).run()["p"], survey(**keys)
    for shots in [2, 0], [1, 3], [1], [3, 3, 0]:
        got = simulation.run(shots=shots)["p"]
        assert got.any() and np.array_equal(got, whole[shots])


def test_a_change_keeps_the_plan_and_gives_a_new_simulations_bits():
    simulation = survey(SOURCES[:1])
    for shift in 0, 7.5, -3:
        sources, receivers = SOURCES + shift, RECEIVERS[: 3 - (shift < 0)] - shift
        got, expected = simulation.run(sources=sources, receivers=receivers), survey(sources, receivers).run()
        assert all(np.array_equal(got[name], expected[name]) for name in ("p", "sources", "receivers"))
        assert (simulation.report.compile_seconds == 0) == (shift != 0)


def test_lists_may_be_of_other_lengths_and_end_in_nan():
    sources, receivers = SOURCES.reshape(2, 2, 2).copy(), np.stack([RECEIVERS, RECEIVERS + 5])
    sources[1, 1] = receivers[0, 2] = np.nan
    got = survey(SOURCES[:2]).run(sources=sources, receivers=receivers)["p"]
    assert np.array_equal(got[0, :2], survey(sources[:1]).run()["p"][0, :2]) and not got[0, 2].any()
    assert np.array_equal(got[1], survey(sources[1:, :1], receivers[1]).run()["p"][0])


def test_gradients_of_batches_add_up():
    observed = survey().run(vp=1.02 * VP)
    wavelets = np.random.default_rng(1).standard_normal((4, 1, 126)) * np.hanning(126)

    def gradient(simulation, chosen, **more):
        data = {"p": observed["p"][chosen]}
        return simulation.gradient("vp", data, wavelets=wavelets[chosen], **more)[1]["vp"]

    with pytest.warns(wavesmith.InputWarning, match="points per wavelength"):
        keys = {"boundary": {"all": wavesmith.absorb(6, frequency=14)}, "time": {"duration": 0.25, "dt": 0.002}}
        whole, simulation = gradient(survey(**keys), [0, 1, 2, 3]), survey(**keys)
        parts = sum(gradient(simulation, shots, shots=shots) for shots in ([3, 0], [1, 2]))
    assert np.linalg.norm(parts - whole) < 1e-6 * np.linalg.norm(whole)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"shots": [4]}, "no shot 4"),
        ({"shots": [0.5]}, "no shot 0.5"),
        ({"shots": [[0]]}, "list of the shots' numbers"),
        ({"sources": SOURCES[:2]}, "here 4 x n x 2; give shots too"),
        ({"receivers": np.ones((3, 3))}, "here 4 x n x 2, or one list"),
        ({"receivers": [[1e4, 5]]}, "outside the grid"),
        ({"receivers": [[np.nan, 5]]}, "outside the grid"),
    ],
)
def test_a_bad_survey_is_refused_and_the_next_runs(arrays, message):
    simulation = survey()
    good = {name: {"shots": [1], "sources": SOURCES, "receivers": RECEIVERS}[name] for name in arrays}
    expected = simulation.run(**good)["p"]
    for _ in range(2):
        with pytest.raises(wavesmith.InputError, match=message):
            simulation.run(**arrays)
    assert np.array_equal(simulation.run(**good)["p"], expected)

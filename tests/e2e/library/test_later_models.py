"""A simulation that has run other models or wavelets gives what a new one does."""

import sys

import numpy as np
import pytest
from driver import BACKEND, PACKAGE

sys.path.insert(0, str(PACKAGE))
import wavesmith as ws  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore::wavesmith.InputWarning")
SIZE = 32


def survey(dimensions=2, equations="acoustic", **changes):
    middle = (150,) * (dimensions - 1)
    keys = {
        "grid": {**dict.fromkeys(("nx", "nz", "ny")[:dimensions], SIZE), "spacing": 10},
        "boundary": {"all": ws.absorb(6, speed=1600, frequency=15, damping=0)},
        "time": {"steps": 70, "dt": 0.002},
        "shots": ws.shots_at([(*middle, 163), (*middle, 190)], {"wavelet": ws.ricker(15, 0.07), "pressure": 1e6}),
        "receivers": [(*middle, 147), (*middle, 210)],
        "record": ["p"],
        "backend": "tcc" if BACKEND == "cpu" else BACKEND,
        "threads": 1,
    }
    return ws.Simulation(equations, **keys | changes)


def with_air(where):
    return {"vp": np.where(where, 340.0, 1500), "rho": np.where(where, 1.2, 1000)}


def models(dimensions):
    """Each differs from the one before in one way."""
    cells = np.indices((SIZE,) * dimensions)
    x, z = cells[0], cells[-1]
    slope, pocket = z < 10 + x / 4, (x == 16) & (z == 17)
    return [with_air(air) for air in (z < 0, z < 14, z < 15, z >= 15, slope, slope | pocket, z < 0, pocket)]


@pytest.mark.parametrize(
    ("dimensions", "keys"),
    [(1, {}), (2, {}), (2, {"boundary": {"all": "periodic"}}), (2, {"aperture": 90}), (3, {"order": 2})],
)
def test_each_model_gets_its_own_contacts(dimensions, keys):
    simulation = survey(dimensions, **keys)
    for model in models(dimensions)[: 6 if dimensions == 3 else None]:
        expected = survey(dimensions, **keys).run(**model)["p"]
        assert expected.any() and np.array_equal(simulation.run(**model)["p"], expected)


def test_so_do_the_models_of_a_batch_and_the_segments_of_a_run():
    each, simulation = models(2), survey()
    for first in 0, 2, 4:
        batch = {name: np.stack([model[name] for model in each[first : first + 2]]) for name in ("vp", "rho")}
        assert np.array_equal(simulation.run(**batch)["p"], survey().run(**batch)["p"])
    states = [simulation.run(segment=(0, 40), **model)["state"] for model in each[:5]]
    for model, state in zip(each, states, strict=False):
        late = simulation.run(segment=(40, 71), state=state, **model)["p"]
        assert np.array_equal(late, survey().run(**model)["p"][..., 40:])


def is_planned_again(simulation, first, second):
    """The report's limit is that of the plan's first model."""
    simulation.run(**first)
    limit = simulation.report.stable_dt
    simulation.run(**second | {"vp": 0.9 * second["vp"]})
    return simulation.report.stable_dt != limit


def test_the_plan_is_kept_while_the_contacts_stay():
    each = models(2)
    assert not any(is_planned_again(survey(), model, model) for model in each)
    assert is_planned_again(survey(), each[1], each[2])


def test_a_declared_sea_floor_is_no_reason_to_plan_again():
    water = np.indices((SIZE, SIZE))[1] < 13
    model = {"vp": np.where(water, 1500.0, 2000), "vs": np.where(water, 0.0, 900), "rho": np.where(water, 1e3, 2e3)}
    simulation = survey(equations="elastic", seafloor=125, time={"steps": 4, "dt": 0.0005})
    assert not is_planned_again(simulation, model, model)


def test_the_first_derivative_takes_its_own_contacts_and_holds_them():
    each, simulation = models(2), survey()
    observed = simulation.run(**each[1])
    expected = survey().gradient("vp", observed, **each[2])
    misfit, gradient = simulation.gradient("vp", observed, **each[2])
    assert misfit == expected[0] and np.array_equal(gradient["vp"], expected[1]["vp"])
    held = simulation.run(**each[1])
    assert not np.array_equal(held["p"], observed["p"]) and not is_planned_again(simulation, each[1], each[2])
    simulation.plan(**each[1])
    assert np.array_equal(simulation.run(**each[1])["p"], observed["p"])


def test_the_steps_error_is_removed_for_later_wavelets_of_a_higher_band():
    def traces(*frequencies):
        simulation = survey(1, grid={"nx": 300, "spacing": 5}, model={"vp": 2000, "rho": 1000}, time=time)
        for frequency in frequencies:
            phase = np.pi * (frequency * 0.002 * np.arange(401) - 1.5)
            wavelet = (1 - 2 * phase**2) * np.exp(-(phase**2))
            found = simulation.run(wavelets=np.tile(wavelet, (2, 1, 1)), receivers=[[1200.0]])["p"]
        return found

    time = {"duration": 0.8, "sample": 0.002}
    expected = traces(20)
    assert np.abs(traces(3, 20) - expected).max() < 3e-3 * np.abs(expected).max()


def test_some_shots_have_the_bits_that_they_have_in_the_whole_survey():
    shots = [{"sources": [{"at": [160], "wavelet": ws.ricker(frequency), "pressure": 1e6}]} for frequency in (5, 20)]
    keys = {"shots": shots, "model": {"vp": 1500, "rho": 1000}, "boundary": {"all": ws.absorb(8)}}
    whole, picked = (survey(1, time={"duration": 0.5, "sample": 0.002}, **keys) for _ in range(2))
    for shot, expected in enumerate(whole.run()["p"]):
        assert expected.any() and np.array_equal(picked.run(shots=[shot])["p"][0], expected)


def chosen_step(**changes):
    keys = {"model": {"vp": 1500, "rho": 1000}, "boundary": {"all": ws.absorb(8)}, "time": {"steps": 70}}
    return survey(1, **keys | changes)


def test_picking_shots_keeps_the_step_and_the_layers():
    simulation, fast, slow = chosen_step(), np.full(SIZE, 1700), np.full(SIZE, 1400)
    simulation.run(vp=fast)
    whole = simulation.run(vp=slow)["p"]
    assert whole.any() and np.array_equal(simulation.run(vp=slow, shots=[1])["p"], whole[1:])
    assert np.array_equal(simulation.run(vp=slow, receivers=[[210]])["p"], whole[:, 1:])
    assert np.array_equal(simulation.run(vp=slow)["p"], whole)


def test_other_names_keep_the_times_of_the_samples_until_a_new_plan():
    simulation = chosen_step()
    times = simulation.run().axes["p"][2]
    for arrays in {"vp": np.full(SIZE, 2500)}, {"rho": np.full(SIZE, 900)}, {"vp": np.full(SIZE, 1000)}:
        assert simulation.run(**arrays).axes["p"][2] == times
    assert simulation.plan(vp=np.full(SIZE, 1000)).sample == pytest.approx(1.5 * times.spacing)


def test_wavelets_take_the_sampling_that_the_observed_traces_give():
    wavelets = np.tile(np.exp(-((np.arange(41) - 10) ** 2) / 9), (2, 1, 1))
    observed = chosen_step(time={"duration": 0.4, "sample": 0.01}).run(wavelets=wavelets)
    assert observed["p"].any()
    assert chosen_step(time={"duration": 0.4}).gradient("vp", observed, wavelets=wavelets)[0] == 0


def test_born_modelling_leaves_fixed_sides_as_they_are():
    simulation, fresh = (chosen_step(boundary={"all": ws.fixed(p=0)}) for _ in range(2))
    observed = {"p": np.zeros_like(simulation.born({"vp": np.ones(SIZE)})["p"])}
    found, expected = (each.gradient("vp", observed)[1]["vp"] for each in (simulation, fresh))
    assert expected.any() and np.array_equal(found, expected)

"""A run in segments, each of which starts from the state that the one before it gave."""

import numpy as np
import pytest
from segmented import CASES, SPEED, in_segments, random_simulation, simulation, ws


def assert_segments_equal_the_whole(own, **arrays):
    whole = own.run(**arrays)
    joined = in_segments(own.run, own.report.samples, np.concatenate, **arrays)
    assert joined.keys() == whole.keys() and any(whole[name].any() for name in whole.keys() - {"sources", "receivers"})
    for name, values in whole.items():
        assert joined[name].tobytes() == values.tobytes(), name
    assert own.report.compile_seconds == 0


@pytest.mark.parametrize("case", CASES)
def test_segments_give_the_bits_of_one_run(case):
    assert_segments_equal_the_whole(simulation(case))


@pytest.mark.filterwarnings("ignore::wavesmith.InputWarning")
@pytest.mark.parametrize("seed", range(1, 9))
def test_so_do_those_of_random_equations(seed):
    assert_segments_equal_the_whole(random_simulation(seed))


def test_with_bound_wavelets_some_shots_and_a_model_for_each():
    wavelets = np.sin(np.arange(76) / np.array([3, 4])[:, None, None]) ** 3
    own = simulation("half steps and long samples")
    assert_segments_equal_the_whole(own, wavelets=wavelets, shots=[1, 0], vp=np.stack([SPEED, 0.9 * SPEED]))


def test_a_state_passes_between_back_ends_and_simulations():
    first, second = (simulation("memory variables", backend=name) for name in ("reference", "tcc"))
    start = first.run(segment=(0, 40))
    assert "final_vx" not in start and np.array_equal(start["state"], second.run(segment=(0, 40))["state"])
    rest = second.run(segment=(40, np.inf), state=start["state"])
    assert np.array_equal(rest["uz"], second.run()["uz"][..., 40:])
    assert rest.axes["uz"][2].values[0] == pytest.approx(40 * second.report.sample)
    assert second.run().axes["uz"][2].values[0] == 0


def test_what_would_not_continue_the_run_is_refused():
    own = simulation("second order in time")
    state = own.run(segment=(0, 30))["state"]
    other = simulation("second order in time", time={"steps": 99, "dt": 0.0021}).run(segment=(0, 30))["state"]
    damaged = state.copy()
    damaged[1, 99] = np.nan
    for arrays, message in [
        ({"segment": (31, 50), "state": state}, "ends at sample 30, but this one starts at 31"),
        ({"segment": (30, 50), "state": other}, "not one that this simulation gave"),
        ({"segment": (30, 50), "state": 2 * state}, "not one that this simulation gave"),
        ({"segment": (30, 50), "state": damaged}, "state of shot 1 holds nan"),
        ({"segment": (30, 50), "state": state[:1]}, "the same shots"),
        ({"segment": (30, 50)}, "needs the state"),
        ({"segment": (0, 50), "state": state}, "sample 0 takes none"),
        ({"state": state}, "needs a segment"),
        ({"segment": (100, 120), "state": state}, "count from 0 to 99"),
        *(({"segment": bad}, "two whole numbers") for bad in [(5, 5), (-1, 4), (0, 2.5), (0, 1, 2), (0, np.nan)]),
    ]:
        with pytest.raises(ws.InputError, match=message):
            own.run(**arrays)
    assert np.array_equal(own.run(segment=(30, 50), state=state)["p"], own.run()["p"][..., 30:50])
    for call in lambda **a: next(own.steps(**a)), lambda **a: own.born({"vp": SPEED}, **a):
        with pytest.raises(ws.InputError, match="serve only a run"):
            call(segment=(0, 30))


@pytest.mark.parametrize(
    "keys", [{"snapshots": {"fields": ["p"], "every": 0.1}}, {"storage": "float16"}, {"aperture": 100}, {"every": 2}]
)
def test_what_a_segment_cannot_do_is_refused(keys):
    with pytest.raises(ws.InputError, match=f"cannot be combined with.* {next(iter(keys))}"):
        simulation("second order in time", **keys).run(segment=(0, 30))

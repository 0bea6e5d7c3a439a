"""How observed traces find their shots and receivers, and which of them count."""

import shutil

import numpy as np
import pytest
import segyio
from driver import Driver
from segyio import su

SOURCES = [[100.4, 20], [250, 20], [400, 30]]
RECEIVERS = [[50 + 100 * k, 150.6] for k in range(5)]
COUNT = len(SOURCES) * len(RECEIVERS)
SOURCE = "{ wavelet = ricker(15), pressure = 1e6 }"
CASE = {
    "equations": "physics.acoustic",
    "grid": {"nx": 51, "nz": 21, "spacing": 10},
    "model": {"vp": 2000, "rho": 1000},
    "boundary": {"all": "absorb(8, { speed = 2300 })"},
    "time": {"duration": 0.36, "dt": 0.002, "sample": 0.004},
    "sources": None,
    "receivers": RECEIVERS,
    "record": ['"p"'],
}
START = {"vp": 2050, "rho": 1000}
OWN = """function(modelled, observed)
  local sum, derivative = 0, {}
  for r = 1, #modelled do
    derivative[r] = {}
    for k = 1, #modelled[r] do
      derivative[r][k] = modelled[r][k] - observed[r][k] + 1
      sum = sum + (derivative[r][k] ^ 2 - 1) / 2
    end
  end
  return sum, derivative
end"""


def script(ws, points=SOURCES, ending="return sim", **changes):
    return ws.script(ending=ending, **{**CASE, "shots": f"shots_at({ws.lua(points)}, {SOURCE})", **changes})


@pytest.fixture(scope="module")
def truth(tmp_path_factory):
    ws = Driver(tmp_path_factory.mktemp("truth"))
    return {name: ws.run(script(ws), "--format", name).folder for name in ("segy", "npy")}


def rewrite(ws, truth, order=range(COUNT), edit=lambda number, header, trace: None):
    """A folder with those traces of the true SEG-Y file, after `edit` has changed each."""
    folder = ws.folder / "field"
    folder.mkdir(exist_ok=True)
    with segyio.open(truth["segy"] / "p.sgy", ignore_geometry=True) as old:
        spec = segyio.tools.metadata(old)
        spec.tracecount = len(order)
        with segyio.create(folder / "p.sgy", spec) as new:
            new.bin = old.bin
            for place, number in enumerate(order):
                header, trace = dict(old.header[number]), old.trace[number].copy()
                edit(number, header, trace)
                new.header[place], new.trace[place] = header, trace
    return folder


def fit(ws, folder, *words, command="gradient", **changes):
    return ws.run(script(ws, **changes), "--observed", folder, "--by", "vp", *words, command=command)


def refusal(ws, folder, **changes):
    return ws.refusal(script(ws, **changes), "--observed", folder, command="gradient")


def in_whole_metres(_, header, __):
    for key in su.sx, su.gx, su.sdepth, su.gelev:
        header[key] = int(header[key] / 10000)
    header.update({su.scalco: 1, su.scalel: 1})


def without(*keys):
    return lambda _, header, __: header.update(dict.fromkeys(keys, 0))


POSITIONS = (su.sx, su.gx, su.sdepth, su.gelev, su.scalel)
BY_RECEIVER = sorted(range(COUNT), key=lambda k: k % 5)
SHUFFLED = np.random.default_rng(1).permutation(COUNT).tolist()


@pytest.mark.parametrize(
    "edit",
    [
        without(),
        in_whole_metres,
        without(su.fldr, su.tracf),
        without(su.sdepth, su.gelev, su.scalel),
        without(su.sx, su.sdepth),
        lambda number, header, _: header.update({su.fldr: number}),
    ],
)
def test_traces_in_any_order_fit_the_true_model(ws, truth, edit):
    assert fit(ws, rewrite(ws, truth, SHUFFLED, edit)).report["misfit"] == 0


def test_one_file_gives_the_survey_and_the_samples(ws, truth):
    folder = rewrite(ws, truth, BY_RECEIVER[::-1])
    assert fit(ws, folder, shots=f'read_survey("field/p.sgy", {SOURCE})', receivers=None).report["misfit"] == 0
    assert ws.call("convert", "field/p.sgy", "shot.npy", "--shot", 0).returncode == 0
    assert np.array_equal(np.load(ws.folder / "shot.npy"), np.load(truth["npy"] / "p.npy")[2, ::-1])


def test_a_runs_results_are_matched_by_their_positions(ws, truth):
    backwards = {"points": SOURCES[::-1], "receivers": RECEIVERS[::-1]}
    assert fit(ws, truth["npy"], **backwards).report["misfit"] == 0
    other = f"sim:with {{ shots = shots_at({ws.lua(SOURCES)}, {SOURCE}) }}:run {{ out = false }}"
    ending = f"print(sim:gradient {{ observed = {other}, out = false }}.misfit)"
    assert float(ws.run(script(ws, ending=ending, **backwards)).stdout) == 0


def test_shots_at_one_place_go_by_their_record_numbers(ws):
    shots = [{"sources": [{"at": [200, 20], "wavelet": "ricker(15)", "pressure": size}]} for size in (1e6, -2e6)]
    data = {"segy": ws.run(script(ws, shots=shots), "--format", "segy").folder}
    assert fit(ws, rewrite(ws, data, [9, 8, 7, 6, 5, 4, 3, 2, 0]), shots=shots).report["misfit"] == 0
    assert "shot 0 or to shot 1" in refusal(ws, rewrite(ws, data, range(5, 10)), shots=shots)


@pytest.mark.parametrize("name", ["segy", "npy"])
def test_contradictions_are_refused(ws, truth, name):
    moved = [*RECEIVERS[:4], [450, 140]]
    assert "receiver at x = 450, z = 150.6 m, where shot 0 has none" in refusal(ws, truth[name], receivers=moved)
    assert "source at x = 400, z = 30 m, where no shot" in refusal(ws, truth[name], points=[*SOURCES[:2], [410, 30]])
    assert "source at x = 400" in refusal(ws, truth[name], points=SOURCES[:2])


def test_a_trace_that_comes_twice_is_refused(ws, truth):
    assert "as trace 3 of the same source has" in refusal(ws, rewrite(ws, truth, [*range(COUNT), 3]))


def test_without_positions_the_order_counts_and_is_checked(ws, truth):
    assert fit(ws, rewrite(ws, truth, edit=without(*POSITIONS))).report["misfit"] == 0
    assert "has an offset of" in refusal(ws, rewrite(ws, truth, range(COUNT)[::-1], without(*POSITIONS)))
    assert "shot after shot" in refusal(ws, rewrite(ws, truth, BY_RECEIVER, without(*POSITIONS, su.offset)))
    assert "which is 15 traces" in refusal(ws, rewrite(ws, truth, range(14), without(*POSITIONS)))


def test_positions_beside_an_array_must_be_its_own(ws, truth):
    folder = shutil.copytree(truth["npy"], ws.folder / "copy")
    np.save(folder / "p.npy", np.load(folder / "p.npy").reshape(COUNT, -1))
    assert fit(ws, folder, points=SOURCES[::-1]).report["misfit"] == 0
    np.save(folder / "receivers.npy", np.zeros((3, 4, 2)))
    assert "positions of its receivers are 3 x 4 x 2" in refusal(ws, folder)


def spoil(number, header, trace):
    """Kills receiver 1 in another way in each shot; the last trace becomes a time break."""
    if number in (1, 6, 11):
        trace[:] = {1: 0, 6: 1e9, 11: np.nan}[number]
    if number in (6, 11):
        header[su.trid] = 2
    if number == 11:
        header.update(dict.fromkeys(POSITIONS, 0))
    if number == 13:
        header[su.trid] = 4


@pytest.mark.parametrize(
    ("command", "result", "keys"),
    [
        ("gradient", "gradient_vp", {}),
        ("gradient", "gradient_vp", {"misfit": '"correlation"'}),
        ("gradient", "gradient_vp", {"misfit": OWN}),
        ("migrate", "image_vp", {"inversion": {"iterations": 2}}),
        ("invert", "model_vp", {"inversion": {"iterations": 1, "low_pass": 20}}),
    ],
)
def test_dead_and_missing_traces_count_for_nothing(ws, truth, command, result, keys):
    """The same as a survey that never had those receivers."""
    keys = {"command": command, "model": START, **keys}
    fewer = fit(ws, rewrite(ws, truth, [k for k in range(COUNT) if k % 5 % 2 == 0]), receivers=RECEIVERS[::2], **keys)
    spoilt = fit(ws, rewrite(ws, truth, [k for k in SHUFFLED if k not in (3, 8)], spoil), **keys)
    assert "6 of the survey's 15 traces are dead or missing" in spoilt.stderr
    assert spoilt.report["misfit"] == pytest.approx(fewer.report["misfit"], rel=1e-6)
    assert np.abs(spoilt[result] - fewer[result]).max() <= 1e-6 * np.ptp(fewer[result])


def test_a_missing_shot_counts_for_nothing(ws, truth):
    folder = rewrite(ws, truth, range(5, COUNT))
    whole, fewer = fit(ws, folder, model=START), fit(ws, folder, model=START, points=SOURCES[1:])
    assert whole.report["misfit"] == fewer.report["misfit"] > 0
    assert np.array_equal(whole["gradient_vp"], fewer["gradient_vp"])


def test_data_of_only_zeros_give_the_energy(ws, truth):
    out = fit(ws, rewrite(ws, truth, edit=lambda _, __, trace: trace.fill(0)))
    assert out.report["misfit"] == pytest.approx(np.sum(np.load(truth["npy"] / "p.npy").astype(float) ** 2) / 2)
    assert "all its traces are dead" in refusal(ws, rewrite(ws, truth, edit=lambda _, h, __: h.update({su.trid: 2})))


@pytest.mark.parametrize("noise", [0, 1e-3])
def test_correlation_leaves_out_traces_that_no_wave_has_reached(ws, noise):
    far = {"grid": {"nx": 201, "nz": 11, "spacing": 10}, "points": [[50, 50]], "misfit": '"correlation"'}
    far["receivers"] = [[x, 50] for x in range(200, 2000, 50)]
    found = {}
    for bits in 32, 64:
        keys = {**far, "precision": f'"float{bits}"'}
        data = ws.run(script(ws, **keys))
        assert fit(ws, data.folder, **keys).report["misfit"] == pytest.approx(0, abs=1e-9)
        scatter = np.random.default_rng(1).normal(size=data["p"].shape) * noise * data["p"].max()
        np.save(data.folder / "p.npy", data["p"] + scatter)
        low, here, high = (fit(ws, data.folder, **keys, model={**START, "vp": vp}) for vp in (1979.8, 1980, 1980.2))
        slope = (high.report["misfit"] - low.report["misfit"]) / 0.4
        assert here["gradient_vp"].sum() == pytest.approx(slope, rel=0.01)
        found[bits] = here.report["misfit"], slope
    assert found[32] == pytest.approx(found[64], rel=2e-3)


def test_keys_that_could_not_act_are_refused(ws, truth):
    words = ["--observed", truth["npy"]]
    assert "the traces end at 125 Hz" in ws.refusal(
        script(ws, inversion={"stages": [5, 130]}), *words, command="invert"
    )
    assert "nothing to resume" in ws.refusal(script(ws), *words, "--resume", command="migrate")

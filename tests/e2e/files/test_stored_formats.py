"""Files that Wavesmith reads back: the first format must always open, and later or damaged ones are refused."""

import json
import shutil

import numpy as np
import pytest
from driver import ROOT, misfit

LINE, SOIL = ROOT / "tests/fixtures/line.lua", ROOT / "tests/fixtures/soil.lua"


@pytest.fixture
def stored(ws):
    return shutil.copytree(ROOT / "tests/fixtures/version1", ws.folder / "stored")


def invert(stored, iterations):
    return ["--observed", stored / "observed", "--iterations", iterations]


def test_a_saved_state_continues(ws, stored):
    out = ws.run(LINE, "--continue", stored / "half")
    assert misfit(out["p"][0], ws.run(LINE)["p"][0]) < 1e-3
    assert out.report["continue"] == str(stored / "half")
    assert str(stored / "half/state_0.bin") in [entry["path"] for entry in out.report["inputs"]]


def test_a_checkpoint_resumes(ws, stored):
    checkpoint = stored / "search/iterations/checkpoint.bin"
    sound = checkpoint.read_bytes()
    checkpoint.write_bytes(sound[:48] + b"an earlier one\0\0" + sound[64:])  # the release that wrote it
    whole = ws.run(LINE, *invert(stored, 4), command="invert")
    resumed = ws.run(LINE, *invert(stored, 4), "--resume", "--out", stored / "search", command="invert")
    assert "resuming after iteration 2" in resumed.stderr
    assert misfit([np.load(stored / "search/model_vp.npy") - 2000], [whole["model_vp"] - 2000]) < 1e-2
    checkpoint.write_bytes(sound)
    other = ["--observed", ws.run(LINE, "vp=2101").folder, "--resume", "--out", stored / "search"]
    assert "different inversion" in ws.refusal(LINE, *other, command="invert")


def test_a_run_s_folder_gives_its_axes_and_is_replaced_whole(ws, stored):
    assert ws.call("convert", stored / "observed/p.npy", "p.rsf").returncode == 0
    assert b"d1=0.002 " in (ws.folder / "p.rsf").read_bytes()
    ws.run(LINE, "--out", stored / "half")
    assert not (stored / "half/state_0.bin").exists()


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda state: state[:16] + b"\2" + state[17:], "format 2, which needs a later Wavesmith"),
        (lambda state: state[:-4], "truncated or damaged"),
        (lambda state: state[:100] + bytes([state[100] ^ 1]) + state[101:], "truncated or damaged"),
        (lambda state: state[:20] + b"\1" + state[21:], "truncated or damaged"),
        (lambda state: b"x" + state[1:], "not one that Wavesmith wrote"),
    ],
)
def test_a_later_or_damaged_state_is_refused(ws, stored, change, words):
    state = stored / "half/state_0.bin"
    state.write_bytes(change(state.read_bytes()))
    assert words in ws.refusal(LINE, "--continue", state.parent)
    assert not (ws.folder / "out").exists()


def test_a_later_run_json_is_refused_by_all_that_read_it(ws, stored):
    folder = stored / "observed"
    report = json.loads((folder / "run.json").read_text())
    (folder / "run.json").write_text(json.dumps({**report, "format": 2}))
    before = {path: path.read_bytes() for path in folder.iterdir()}
    for words in (
        ["run", LINE, "--out", folder],
        ["gradient", LINE, "--observed", folder],
        ["convert", folder / "p.npy", "p.su"],
        ["plot", folder],
    ):
        done = ws.call(*words)
        assert done.returncode == 2 and "run.json: it has format 2, which needs a later" in done.stderr
    assert {path: path.read_bytes() for path in folder.iterdir()} == before
    (folder / "run.json").write_text('{"format": 7, "from": "another program"}')
    assert ws.call("convert", folder / "p.npy", "p.csv").returncode == 0


def test_a_later_record_of_finished_shots_is_refused(ws):
    (ws.folder / "out/unfinished").mkdir(parents=True)
    (ws.folder / "out/unfinished/progress").write_text('{"format": 2, "problem": "0", "shots": 1}')
    assert "progress: it has format 2" in ws.refusal(LINE, "shots=2", "--resume")


def test_a_state_is_carried_over_where_the_scheme_has_changed(ws, stored):
    out = ws.run(SOIL, "--continue", stored / "soil_half")
    assert "carried over" in out.stderr
    assert misfit(out["vz"][0], ws.run(SOIL)["vz"][0]) < 0.1  # the grid is very coarse
    wider = ws.write(SOIL.read_text().replace("nx = 12", "nx = 13"))
    assert "another simulation" in ws.refusal(wider, "--continue", stored / "soil_half")


def test_a_state_of_second_derivatives_keeps_both_time_levels_and_the_waves_in_its_layers(ws, stored):
    script = ROOT / "tests/fixtures/sound.lua"
    assert misfit(ws.run(script, "--continue", stored / "sound_half")["p"][0], ws.run(script)["p"][0]) < 0.02


def test_a_checkpoint_is_carried_over_where_the_scheme_has_changed(ws, stored):
    words = ["--observed", stored / "soil_observed", "--iterations", 2, "--resume", "--out", stored / "soil_search"]
    said = ws.run(SOIL, *words, command="invert").stderr
    assert "carried over" in said and "resuming after iteration 1" in said

"""What a command may replace or delete: never an input, and otherwise only its own unchanged files."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from driver import PACKAGE, ROOT

FAST = ["--backend", "tcc", "--threads", 1]
SCRIPT = """
local vp = option("vp", "2000")
if option("peek", "") ~= "" then io.open(option("peek", "")):close() end
local lazy = option("lazy", "")
return simulation { equations = physics.acoustic, grid = { nx = 24, spacing = 10 },
  model = { vp = tonumber(vp) or vp, rho = function() if lazy ~= "" then read_array(lazy) end return 2000 end },
  time = { duration = 0.08, sample = 0.002 }, receivers = { { 150 }, { 170 } }, record = { "p" }, final = { "p" },
  snapshots = { fields = { "p" }, every = 0.04, vtk = true, animation = true },
  shots = shots_at({ { 80 }, { 100 } }, { wavelet = ricker(40), pressure = 1e6 }),
  inversion = { bounds = { vp = { 1800, 2400 } }, mask = option("mask", "") ~= "" and option("mask", "") or nil } }
"""
INVERT = ["invert", "--observed", "truth", "--by", "vp", "--iterations", 2]
COMMANDS = {
    "run": ["run", "--save-state"],
    "gradient": ["gradient", "--observed", "truth", "--by", "vp"],
    "migrate": ["migrate", "--observed", "truth", "--by", "vp", "--iterations", 1],
    "invert": INVERT,
    "check": ["check"],
    "tune": ["tune", "--budget", 0.05],
}


@pytest.fixture
def call(ws):
    """Runs a command on the script. With `refused`, checks the message and that no file has changed."""
    script = ws.write(SCRIPT)

    def call(verb, *words, refused=None):
        before = tree(ws.folder)
        more = [] if verb in ("convert", "plot") else [script] if verb == "emit" else [script, *FAST]
        done = ws.call(verb, *more, *words)
        assert done.returncode == (2 if refused else 0), done.stderr
        assert not refused or (refused in done.stderr and tree(ws.folder) == before), done.stderr
        assert not refused or "iteration 1" not in done.stderr
        return done

    call("run", "vp=2100", "--out", "truth", "--no-pictures")
    return call


def tree(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("command", COMMANDS)
def test_each_file_that_a_command_writes_is_protected_once_it_is_the_user_s(ws, call, command):
    words, out = COMMANDS[command], ws.folder / "out"
    call(*words)
    call(*words)
    for name, content in tree(out).items():
        (out / name).write_bytes(content.replace(b'"order"', b'"ORDER"') if name == "run.json" else content + b"!")
        call(*words, refused="an unfinished inversion" if "checkpoint" in name else name)
        (out / name).write_bytes(content)
    (out / name).write_text("mine")
    call(*words, "--overwrite")
    assert (out / name).read_bytes() != b"mine"


def test_files_of_the_user_s_stay(ws, call):
    (out := ws.folder / "out").mkdir()
    (out / "model.png").write_text("mine")
    call("run", refused="model.png")
    call("run", "--no-pictures", "--save-state")
    (out / "state_1.bin").write_text("mine")
    call("run", "--no-pictures")
    assert (out / "model.png").read_text() == (out / "state_1.bin").read_text() == "mine"
    assert not (out / "state_0.bin").exists()


def test_another_program_s_run_json_is_not_obeyed(ws, call):
    (out := ws.folder / "out").mkdir()
    (out / "line7.sgy").write_text("data")
    (out / "run.json").write_text('{"format": 1, "backend": "mine", "files": ["line7.sgy"]}')
    call("run", refused="run.json")
    call("run", "--overwrite")
    assert (out / "line7.sgy").read_text() == "data"


@pytest.mark.parametrize("how", ["peek=out/../out/p.npy", "peek=link", "peek=hard", "lazy=out/p.npy"])
def test_an_input_is_never_replaced(ws, call, how):
    call("run", "--no-pictures")
    (ws.folder / "link").symlink_to("out/p.npy")
    os.link(ws.folder / "out/p.npy", ws.folder / "hard")
    call("run", how, "--overwrite", refused="replace the input")
    call("run", how, "--format", "su")
    assert (ws.folder / "out/p.npy").exists()


def test_states_iterations_masks_and_observed_data_are_inputs(call):
    call("run", "--save-state", "--out", "part")
    call("run", "--save-state", "--out", "part", "--continue", "part", "--overwrite", refused="state_0.bin")
    call(*INVERT)
    call(*INVERT, "vp=out/iterations/vp_0002.npy", "--overwrite", refused="replace the input")
    call(*INVERT, "mask=out/model_vp.npy", "--overwrite", refused="replace the input")
    call(*INVERT, "--out", "truth", "--overwrite", refused="would replace")


def test_another_command_s_results_go_only_on_request(ws, call):
    call(*INVERT)
    (ws.folder / "out/iterations/mine_0001.npy").write_text("mine")
    call(*INVERT[:-1], 1)
    assert set(tree(ws.folder / "out/iterations")) == {"checkpoint.bin", "misfit.csv", "mine_0001.npy", "vp_0001.npy"}
    call("run", refused="the results of invert")
    call("run", "--resume", refused="the results of invert")
    call("check")
    call("run", "vp=out/model_vp.npy", "--overwrite")
    assert list(tree(ws.folder / "out/iterations")) == ["mine_0001.npy"]
    assert (ws.folder / "out/model_vp.npy").exists() and not (ws.folder / "out/misfit.csv").exists()
    call("run")


def test_unfinished_work_goes_only_on_request(ws, call):
    call(*INVERT)
    (ws.folder / "out/run.json").unlink()
    for name in (
        "model_vp.npy",
        "model_vp.png",
        "model.png",
        "misfit.csv",
        "misfit.png",
        "sources.npy",
        "receivers.npy",
    ):
        (ws.folder / "out" / name).unlink()
    call(*INVERT, refused="an unfinished inversion")
    call("run", refused="an unfinished inversion")
    assert "resuming after iteration 2" in call(*INVERT, "--resume").stderr
    call(*INVERT)

    (ws.folder / "long/unfinished").mkdir(parents=True)
    (ws.folder / "long/unfinished/progress").write_text('{"format": 1, "problem": "0", "shots": 1}')
    call("run", "--out", "long", refused="1 of its shots done")
    call(*INVERT, "--out", "long", "--resume", refused="1 of its shots done")
    call("run", "--out", "long", "--overwrite")


def test_a_file_that_comes_during_the_run_stays_and_so_do_the_results(ws):
    text = """
import wavesmith as ws
simulation = ws.Simulation("scalar", grid={"nx": 9, "spacing": 1}, model={"vp": 2000}, initial={"p": 1},
                           time={"steps": 4}, final=["p"], backend="tcc", out="out", pictures=False)
for _ in simulation.steps(2):
    open("out/final_p.npy", "w").write("mine")
"""
    environment = {**os.environ, "PYTHONPATH": str(PACKAGE)}
    done = subprocess.run([sys.executable, "-c", text], env=environment, cwd=ws.folder, capture_output=True, text=True)
    assert "Finished results wait in out/unfinished" in done.stderr
    assert (ws.folder / "out/final_p.npy").read_text() == "mine"
    assert np.load(ws.folder / "out/unfinished/final_p.npy.part").any()


def test_convert_and_plot_replace_only_their_own_files(ws, call):
    for words in ["convert", "truth/p.npy", "p.su"], ["plot", "truth/p.npy", "p.png"]:
        call(*words)
        call(*words, "--scale", 2)
        (ws.folder / words[2]).write_text("mine")
        call(*words, refused=words[2])
        call(*words, "--overwrite")
    call("convert", "p.su", "./p.su", "--overwrite", refused="replace the input")
    call("convert", "truth/p.npy", "truth/final_p.npy", refused="final_p.npy")
    call("convert", "truth/p.npy", "truth/sources.npy", "--overwrite", refused="replace the input")
    for _ in range(2):
        call("convert", "p.su", "receivers.npy")
    (ws.folder / "vp.rsf").write_text("n1=2 in=values")
    np.ones(2, "f4").tofile(ws.folder / "values")
    call("convert", "vp.rsf", "values", "--to", "raw", "--overwrite", refused="replace the input")


def test_a_run_and_plot_redraw_each_other_s_pictures(call):
    call("run")
    call("plot", "out/final_p.npy", "--title", "mine")
    call("run")
    call("convert", "out/p.npy", "out/p.su")
    call("run", "--format", "su", refused="p.su")


def test_emit_spares_its_input(call):
    call("emit")
    call("emit", "peek=out/inputs/coefficients.npy", "--overwrite", refused="replace the input")


def test_a_large_file_is_known_by_its_size_and_time(ws):
    script = ws.script(snapshots={"fields": ['"vz"'], "every": 0.001}, grid={"nx": 170, "nz": 170, "spacing": 10})
    path = ws.run(script, "--out", "big", "--backend", "tcc").folder.parent / "big/snapshots_vz.npy"
    assert "@" in json.loads((path.parent / "run.json").read_text())["fingerprints"][path.name]
    ws.run(script, "--out", "big", "--backend", "tcc")
    with open(path, "r+b") as file:
        file.write(b"mine")
    assert "vz.npy" in ws.refusal(script, "--out", "big")


def test_a_folder_of_the_first_version_is_judged_by_its_times(ws):
    folder = shutil.copytree(ROOT / "tests/fixtures/version1/observed", ws.folder / "out")
    for path in folder.iterdir():
        os.utime(path, (0, 1000 + 60 * (path.name == "p.npy")))
    assert "p.npy" in ws.refusal(ROOT / "tests/fixtures/line.lua")
    os.utime(folder / "p.npy", (0, 1000))
    ws.run(ROOT / "tests/fixtures/line.lua", "--out", folder)

"""The tuner and --schedule. How fast anything is, is left to the benchmarks."""

import re
import resource
import struct
import subprocess
import zlib

import pytest
from driver import BACKEND, PROGRAM

LARGER = {"grid": {"nx": 90, "nz": 70, "spacing": 10}, "time": {"steps": 24, "dt": 0.001}, "final": ['"vx"']}


def test_the_winner_is_checked_remembered_and_changes_no_bit(ws, tmp_path, monkeypatch):
    monkeypatch.setenv("WAVESMITH_CACHE", str(tmp_path / "cache"))
    script = ws.script(**LARGER)
    before = ws.run(script)
    done = ws.call("tune", script, "--backend", BACKEND, "--threads", 1, "--budget", 2, "--out", "tuned")
    assert done.returncode == 0, done.stderr
    winner = re.search(r"^The winner is (\S+), at", done.stdout, re.MULTILINE)
    assert winner and "(default)" in done.stdout
    assert (ws.folder / "tuned/tuning.png").read_bytes().startswith(b"\x89PNG")

    after = ws.run(script)
    assert (before.report["tuned"], after.report["tuned"], after.report["schedule"]) == (False, True, winner[1])
    assert before["final_vx"].any() and after["final_vx"].tobytes() == before["final_vx"].tobytes()
    assert ws.run(ws.script(**LARGER, model={"vp": 2900, "vs": 1500, "rho": 2000})).report["tuned"]
    assert not ws.run(ws.script(**LARGER, order=8)).report["tuned"]


def test_stored_results_are_timed_listed_and_forgotten(ws, tmp_path, monkeypatch):
    monkeypatch.setenv("WAVESMITH_CACHE", str(tmp_path / "cache"))
    script, words = ws.script(**LARGER), ["--backend", "tcc", "--threads", 1]

    def tune(*more):
        done = ws.call("tune", *more)
        assert done.returncode == 0, done.stderr
        return done.stdout

    first = tune(script, *words, "--budget", 1e-3)
    (entry,) = (tmp_path / "cache").glob("*.tuned")
    assert f"kept in {entry}" in first and "That is the default" in first
    listed = tune("--list")
    assert str(script) in listed and "90 x 70 nodes at order 4" in listed and "1 tuning result " in listed

    # As release 0.1.0 stored it.
    text = b"wavesmith tuning 1\nwavefront:steps=7"
    entry.write_bytes(text + struct.pack("<QQ", len(text), zlib.crc32(text) + 1))
    assert "wavefront:steps=7" in tune("--list") and "steps=7" in ws.run(script, *words).report["schedule"]
    again = tune(script, *words, "--budget", 1e-3)
    assert re.search(r" 3 +\d+%  wavefront:steps=7\S*  \(stored\)", again) and "stored winner" in again

    assert "no tuning result has" in ws.call("tune", "--forget", "other.lua").stderr
    assert "stand alone" in ws.call("tune", script, "--list").stderr
    kept = entry.read_bytes()
    for which in listed.split()[0], "case.lua", "all":
        entry.write_bytes(kept)
        assert "Forgot 1 " in tune("--forget", which) and not ws.run(script, *words).report["tuned"]


def test_a_gradient_has_a_tuning_of_its_own(ws, tmp_path, monkeypatch):
    monkeypatch.setenv("WAVESMITH_CACHE", str(tmp_path / "cache"))
    script = ws.script(time={"steps": 300, "dt": 0.001}, loss="function(results) return 0, results end")
    words = ["--by", "vp", "--backend", "tcc", "--threads", 1]
    before = ws.run(script, *words, command="gradient")
    done = ws.call("tune", script, *words, "--budget", 1, "--schedule", "wavefront:steps=2,x=8", "--no-pictures")
    assert done.returncode == 0 and "(bits checked)" in done.stdout and "; 0 could not run" in done.stdout, done.stderr
    after = ws.run(script, *words, command="gradient")
    assert after.report["tuned"] and not before.report["tuned"] and not ws.run(script, *words[2:]).report["tuned"]
    assert before["gradient_vp"].any() and after["gradient_vp"].tobytes() == before["gradient_vp"].tobytes()


def test_schedules_with_other_kernels_can_be_timed_and_forced(ws, tmp_path, monkeypatch):
    monkeypatch.setenv("WAVESMITH_CACHE", str(tmp_path / "cache"))
    script, words = ws.script(**LARGER), ["--backend", "tcc", "--threads", 1]
    listed = "wavefront:vector=64;plain:vector=64,ahead=2"
    done = ws.call("tune", script, *words, "--budget", 0.3, "--schedule", listed, "--out", "tuned")
    assert done.returncode == 0 and "(bits checked)" in done.stdout and "; 0 could not run" in done.stdout
    wide, narrow = (ws.run(script, *words, "--schedule", f"plain:vector={size}") for size in (64, 32))
    assert "vector=64" in wide.report["schedule"] and wide["final_vx"].tobytes() == narrow["final_vx"].tobytes()


def test_a_long_job_is_tuned_on_a_few_of_its_steps(ws, tmp_path, monkeypatch):
    """One whole run would take many minutes of the processor, which the limit cuts short."""
    monkeypatch.setenv("WAVESMITH_CACHE", str(tmp_path / "cache"))
    script = ws.script(grid={"nx": 300, "nz": 300, "spacing": 10}, time={"steps": 100000, "dt": 0.001})
    done = subprocess.run(
        [PROGRAM, "tune", script, "--backend", "tcc", "--threads", "1", "--budget", "1", "--no-pictures"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CPU, (20, 20)),
        capture_output=True,
        check=False,
    )
    assert done.returncode == 0 and b"(default)" in done.stdout


@pytest.mark.parametrize(
    ("schedule", "complaint"),
    [
        ("fast", 'no schedule is called "fast"'),
        ("wavefront:depth=4", 'no setting "depth=4"'),
        ("wavefront:steps=0", "steps must be a whole number from 1"),
        ("wavefront:steps=2.5", "steps must be a whole number from 1"),
        ("plain:vector=48", "32 or 64 bytes"),
        ("stream", "takes the schedules plain and wavefront"),
    ],
)
def test_a_bad_schedule_is_refused(ws, schedule, complaint):
    done = ws.call("run", ws.script(), "--backend", "tcc", "--schedule", schedule)
    assert done.returncode == 2 and complaint in done.stderr


def test_an_odd_periodic_z_does_not_stream_and_says_so(ws):
    keys = {**LARGER, "grid": {"nx": 1100, "nz": 1001, "spacing": 10}, "boundary": {"all": '"periodic"'}}
    done = ws.call("emit", ws.script(**keys), "--target", "cuda", "--stage", "kernels")
    assert "sweep:" in done.stdout and "only if nz is a multiple of lanes" in done.stderr

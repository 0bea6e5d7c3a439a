"""The command line: help, flags, exit statuses, signals and the terminal."""

import os
import pty
import re
import signal
import subprocess

import numpy as np
import pytest
from driver import BACKEND, PROGRAM

ENDLESS = {"grid": {"nx": 300, "nz": 300, "spacing": 10}, "time": {"steps": 2000000, "dt": 0.001}}


def test_every_command_has_help(ws):
    commands = re.findall(r"^  (\w+) ", ws.call("--help").stdout, re.MULTILINE)
    assert {"run", "emit", "devices"} <= set(commands)
    for command in commands:
        done = ws.call(command, "--help")
        assert done.returncode == 0 and done.stdout.startswith(f"Usage: wavesmith {command}")
    assert re.fullmatch(r"wavesmith \d+\.\d+\.\d+\n", ws.call("--version").stdout)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "Usage"),
        ("rnu case.lua", "did you mean 'run'?"),
        ("case.lua", "put run before the script"),
        ("run case.lua out=results", "did you mean the flag --out?"),
        ("run", "too few arguments"),
        ("run absent.lua", "absent.lua: cannot read the script: No such file"),
        ("run .", "Is a directory"),
        ("run case.lua --treads 2", "did you mean --threads?"),
        ("run case.lua --order 8", "options are name=value"),
        ("run case.lua --threads", "needs a value"),
        ("run case.lua --threads=two", "whole number"),
        ("run case.lua --backend gpu", "auto, cpu, tcc, cuda or reference"),
        ("run case.lua --resume=1", "takes no value"),
        ("emit case.lua --target rust", "c or cuda"),
        ("devices all", "too many arguments"),
    ],
)
def test_a_mistaken_command_is_refused(ws, words, message):
    ws.script()
    done = ws.call(*words.split())
    assert done.returncode == 2 and message in done.stderr and not done.stdout


def test_a_run_says_its_back_end_unless_quiet(ws):
    assert "reference" in ws.run(ws.script(), "--backend", "reference").stderr
    assert ws.run(ws.script(), "--quiet").stderr == ""


def test_emit_and_devices(ws):
    assert "sxz" in ws.call("emit", ws.script(), "--kernel-only").stdout
    assert "__global__" in ws.call("emit", ws.script(), "--target", "cuda", "--kernel-only").stdout
    assert "core" in ws.call("devices").stdout


def test_a_run_continues_from_a_saved_state(ws):
    script = ws.script(final='"vz"', time={"steps": 'option("steps", 200)', "dt": 0.001})
    whole, first = ws.run(script), ws.run(script, "steps=90", "--save-state")
    second = ws.run(script, "--continue", first.folder)
    np.testing.assert_array_equal(second["vz"], whole["vz"])
    np.testing.assert_array_equal(second["final_vz"], whole["final_vz"])


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_the_run_and_spares_earlier_results(ws, number):
    earlier = ws.simulate()
    traces = earlier["vz"]
    ours, theirs = pty.openpty()
    command = [PROGRAM, "run", ws.script(**ENDLESS), "--backend", BACKEND, "--out", earlier.folder]
    with subprocess.Popen(command, stderr=theirs) as process, open(ours, "rb", 0) as terminal:
        os.close(theirs)
        shown = b""
        while not re.search(rb"\[[#.]+\] +\d+% .* GPts/s .* left", shown):
            shown += terminal.read(200)
        process.send_signal(number)
        assert process.wait() == 1
    np.testing.assert_array_equal(earlier["vz"], traces)

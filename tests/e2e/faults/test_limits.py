"""Scripts that ask for too much, or never end, and systems that allow little."""

import ctypes
import signal
import subprocess

import numpy as np
import pytest
from driver import PROGRAM


@pytest.mark.parametrize(
    ("text", "place"),
    [
        ("local s = 'x'\nwhile true do s = s .. s end", ":2"),
        ("local t, s = {}, ('x'):rep(1e5)\nfor k = 1, 1e9 do t[k] = s .. k end", ":2"),
        ("\nlocal s = io.tmpfile():read(1 << 40)", ""),
    ],
)
def test_memory_has_a_limit(ws, text, place):
    script = ws.write(text)
    message = ws.refusal(script)
    assert message.startswith(f"{script}{place}: the script needs more than the 1024 MiB")


def test_garbage_does_not_count(ws):
    ws.run(ws.write("collectgarbage('stop') local s = ('x'):rep(1e5) for k = 1, 12000 do local _ = s .. k end"))


def test_endless_recursion_names_its_line(ws):
    assert "case.lua:2: stack overflow" in ws.refusal(ws.write("\nlocal function f() return 1 + f() end f()"))


@pytest.mark.parametrize(
    "loop",
    [
        "spin()",
        "while true do pcall(spin) end",
        "while true do coroutine.resume(coroutine.create(spin)) end",
        "return sim:with { model = { vp = spin, vs = 0, rho = 1000 } }",
    ],
)
def test_a_signal_stops_a_script_that_never_ends(ws, loop):
    script = ws.script('local function spin() print("looping") io.flush() while true do end end', loop)
    command = [PROGRAM, "run", script, "--backend", "tcc"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, cwd=ws.folder) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        try:
            message = process.communicate(timeout=60)[1]
        finally:
            process.kill()
    assert process.returncode == 1 and b"case.lua:" in message and b": stopped" in message


def test_a_system_that_forbids_writable_code_uses_the_system_compiler(ws, monkeypatch):
    prctl, set_mdwe, get_mdwe = ctypes.CDLL(None).prctl, 65, 66
    if prctl(get_mdwe, 0, 0, 0, 0) < 0:
        pytest.skip("needs Linux 6.3")

    def run(backend):
        command = [PROGRAM, "run", script, "--backend", backend, "--threads", "1", "--out", ws.folder / "hardened"]
        return subprocess.run(command, preexec_fn=lambda: prctl(set_mdwe, 1, 0, 0, 0), capture_output=True, check=False)

    monkeypatch.setenv("WAVESMITH_CACHE", str(ws.folder / "cache"))
    script = ws.script(order=2)
    assert b"forbids the executable memory" in run("tcc").stderr
    assert run("cpu").returncode == 0
    assert np.array_equal(np.load(ws.folder / "hardened/vz.npy"), ws.run(script, "--backend", "tcc")["vz"])

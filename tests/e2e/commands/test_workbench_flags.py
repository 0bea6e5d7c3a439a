"""Each flag of check, compare, emit and tune acts, or is refused."""

import pytest
from driver import names

STENCIL = {
    "equations": 'equations(function() local u = field("u"); Next[u] = u { x = 1 } end)',
    **dict.fromkeys(["model", "boundary", "sources"]),
    "record": names("u"),
}


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("check --backend cpu --device 0", "picks a GPU"),
        ("tune --backend tcc --device 0", "picks a GPU"),
        ("compare --backend cpu,tcc --device 0", "picks a GPU"),
        ("check --device 99", "device 99 cannot be used"),
        ("check --frequency 10", "--frequency needs linear"),
        ("compare --threads 1,2 --refine 2", "--refine is for the reference"),
        ("emit --kernel-only --out there", "write no folder"),
        ("emit --stage lower --overwrite", "write no folder"),
        ("emit --stage layout --schedule plain", "first acts on the stage kernels"),
        ("tune --budget inf", "positive number"),
    ],
)
def test_a_flag_that_could_not_act_is_refused(ws, command, words):
    verb, *flags = command.split()
    script = ws.script(**STENCIL)
    done = ws.call(verb, script, *flags)
    assert done.returncode == 2 and words in done.stderr
    assert list(ws.folder.iterdir()) == [script]


def test_emit_warns_of_snapshot_keys_that_its_program_lacks(ws):
    done = ws.call("emit", ws.script(snapshots={"fields": names("vz"), "every": 0.05, "vtk": True}))
    assert done.returncode == 0 and "without vtk" in done.stderr


def test_listed_schedules_are_timed_whatever_the_budget(ws, monkeypatch):
    monkeypatch.setenv("WAVESMITH_CACHE", str(ws.folder / "cache"))
    flags = ["--backend", "tcc", "--threads", 1, "--no-pictures", "--budget", 1e-3]
    done = ws.call("tune", ws.script(), *flags, "--schedule", "wavefront:steps=3;wavefront:steps=5")
    assert "wavefront:steps=3" in done.stdout and "wavefront:steps=5" in done.stdout, done.stderr

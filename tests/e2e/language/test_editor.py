"""The annotations, the man page and the completion, against the language and the commands themselves."""

import re
import subprocess

import pytest
from driver import PROGRAM

ANNOTATIONS = (PROGRAM.parent / "dsl/wavesmith.lua").read_text()
LUA = """_G _VERSION assert collectgarbage coroutine debug dofile error getmetatable io ipairs load loadfile math next
os package pairs pcall print rawequal rawget rawlen rawset require select setmetatable string table tonumber
tostring type utf8 warn xpcall"""


def fields_of(name):
    parent, body = re.search(
        rf"@class.* wavesmith\.{name}(?:: wavesmith\.(\w+))?\b.*\n((?:---.*\n)*)", ANNOTATIONS
    ).groups()
    return set(re.findall(r"@field (\w+)", body)) | (fields_of(parent) if parent else set())


def test_annotations_define_the_globals(ws):
    real = ws.call("run", ws.write("for name in pairs(_G) do print(name) end")).stdout.split()
    assert set(real) - set(LUA.split()) == set(re.findall(r"^(?:function )?(\w+)(?:\(| =)", ANNOTATIONS, re.M))


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("Keys", {"qqqq": 1}),
        ("Grid", {"grid": {"qqqq": 1}}),
        ("Time", {"time": {"qqqq": 1}}),
        ("Weights", {"weights": {"qqqq": 1}, "record": None}),
        ("Inversion", {"inversion": {"qqqq": 1}}),
        ("Stage", {"inversion": {"stages": [{"qqqq": 1}]}}),
        ("Snapshots", {"snapshots": {"qqqq": 1}}),
        ("Shot", {"shots": [{"qqqq": 1}]}),
        ("Source", {"sources": [{"qqqq": 1}]}),
        ("GridFile", {"model": {"vp": {"file": '"a"', "qqqq": 1}, "vs": 1, "rho": 1}}),
        ("PointFile", {"receivers": {"file": '"a"', "qqqq": 1}}),
        ("Physics", {"equations": "physics.qqqq"}),
        ("Attenuation", {"equations": "physics.viscoelastic { qqqq = 1 }"}),
        ("MaterialOptions", {"equations": 'equations(function() material("a", { qqqq = 1 }) end)'}),
    ],
)
def test_annotations_have_the_keys_that_the_language_offers(ws, name, changes):
    offered = ws.refusal(ws.script(**changes)).splitlines()[0].rsplit(";", 1)[1]
    assert set(re.findall(r"(\w+)'?(?:,| or| and|$)", offered)) == fields_of(name)


def test_annotations_have_the_methods(ws):
    offered = ws.refusal(ws.script(ending="sim:qqqq()")).splitlines()[0].rsplit(";", 1)[1]
    assert set(re.findall(r"(\w+)'?(?:,| or| and|$)", offered)) == fields_of("Simulation") - fields_of("Keys")


@pytest.fixture(scope="module")
def share(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("prefix")
    subprocess.run(["cmake", "--install", PROGRAM.parent, "--prefix", prefix], check=True, capture_output=True)
    return prefix / "share"


def complete(ws, share, *words):
    program = 'source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _wavesmith; printf "%s\\n" "${COMPREPLY[@]}"'
    command = ["bash", "-c", program, share / "bash-completion/completions/wavesmith", PROGRAM, *words]
    done = subprocess.run(command, cwd=ws.folder, capture_output=True, text=True, check=True)
    assert not done.stderr
    return set(filter(None, done.stdout.splitlines()))


def test_every_command_and_flag_is_installed(ws, share):
    assert (share / "wavesmith/lua/wavesmith.lua").read_text() == ANNOTATIONS
    page = (share / "man/man1/wavesmith.1").read_text().replace("\\-", "-")
    commands = re.findall(r"^  (\w+)", ws.call("--help").stdout, re.M)
    assert "check" in commands and complete(ws, share, "") == {*commands, "help", "--help", "--version"}
    for command in commands:
        flags = set(re.findall(r"^  (--[\w-]+)", ws.call(command, "--help").stdout, re.M))
        section = re.search(rf"^\.SS {command}\n(.*?)^\.S[SH]", page, re.M | re.S).group(1)
        assert set(re.findall(r"^\\fB(--[\w-]+)", section, re.M)) == flags
        assert complete(ws, share, command, "--") == flags | {"--help"}


def test_completion_of_values(ws, share):
    (ws.folder / "my case.lua").write_text("option('order', 4) option(\"offset\") os.execute('touch ran')")
    (ws.folder / "model.npy").touch()
    (ws.folder / "more").mkdir()
    assert complete(ws, share, "run", "m") == {"my case.lua", "more"}
    assert complete(ws, share, "run", "my case.lua", "o") == {"order=", "offset="}
    assert complete(ws, share, "run", "--out", "m") == {"more"}
    assert complete(ws, share, "run", "--format", "") == {"npy", "segy", "su"}
    assert complete(ws, share, "emit", "--target", "=", "cu") == {"cuda"}
    assert complete(ws, share, "convert", "--byte-order", "") == {"little", "big"}
    assert complete(ws, share, "convert", "mod") == {"model.npy"}
    assert complete(ws, share, "run", "--threads", "") == set()
    assert not (ws.folder / "ran").exists()

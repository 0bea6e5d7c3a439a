"""The commands and snippets of the docs, as they are typed. docs/testing.md gives the rules."""

import importlib.util
import os
import re
import subprocess
import sys
from tempfile import mkdtemp

import numpy as np
import pytest
from driver import PACKAGE, PROGRAM, ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

LEFT_OUT = re.compile(r"\./bootstrap\.sh|cmake |pip |python3 -m pytest|mkdir ~|.*folder=PATH|.*&& make")
LONG = re.compile(r"wavesmith (tune \S+\.lua|invert|migrate|gradient|compare examples/\S+ order)")
# One rank stands for the job; tests/e2e/cluster has real ones.
SHELL = 'mpiexec() { shift 2; "$@"; }\n'

# What the fragments of a page take for granted.
SCRIPT = """
local sim = simulation {
  equations = physics.elastic, grid = { nx = 61, nz = 21, spacing = 40 }, time = { steps = 200, dt = 0.001 },
  model = { vp = 3000, vs = 1700, rho = 2000 }, receivers = line({ 0, 0 }, { 2400, 0 }, 41), record = { "vz" },
  sources = { { at = { 600, 60 }, wavelet = ricker(8), pressure = 1 } } }
local truth = sim:with {
  grid = { nx = 20, nz = 20, spacing = 20 }, time = { steps = 30, dt = 0.002 }, receivers = { { 200, 100 } },
  sources = { { at = { 150, 100 }, wavelet = ricker(15, 0.04), pressure = 1 } },
  model = { vp = 2100, vs = 900, rho = 2000 } }
local start = truth:with { model = { vp = 2000, vs = 900, rho = 2000 } }
"""
TORCH_PYTHON = os.environ.get("TORCH_PYTHON") or (importlib.util.find_spec("torch") and sys.executable)
C = """#include <stdio.h>
#include "wavesmith.h"
extern wavesmith *w;
extern wavesmith_array by_vz, by_vp;
extern void *stream, *device_vp, *device_traces;
extern size_t bytes;
bool next_model(float vp[301][121]), bump(void *, const double *, size_t, double *);
void score(const void *, const size_t *), draw(int, double, const wavesmith_array *);
"""


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def call(folder, *command, statuses=(0,)):
    environment = {"PATH": f"{PROGRAM.parent}:{os.environ['PATH']}", "PYTHONPATH": str(PACKAGE), "OMP_NUM_THREADS": "1"}
    done = subprocess.run(
        command, cwd=folder, env=os.environ | environment, capture_output=True, text=True, check=False
    )
    assert done.returncode in statuses, f"{command[-1]}\n{done.stderr}"
    return done


def run_shell(folder, text):
    for line in text.splitlines():
        if LEFT_OUT.match(line):
            continue
        # The user's own tuning results are not to be forgotten.
        cache = "export WAVESMITH_CACHE=$PWD/cache\n" * ("wavesmith tune" in line)
        if not LONG.search(line):
            call(folder, "bash", "-ec", SHELL + cache + line)
            continue
        stopped = re.sub(r"\S*wavesmith ", r"timeout --preserve-status -k 0.5 1 \g<0>", line, count=1)
        done = call(folder, "bash", "-ec", SHELL + cache + stopped, statuses=(0, 1, -9, -15, 128 + 9, 128 + 15))
        assert done.returncode != 1 or "stopped" in done.stderr, done.stderr


def run_lua(folder, text):
    if named := re.match(r"-- (\w+\.lua)\n", text):
        (folder / named[1]).write_text(text)
        call(folder, "wavesmith", "check", named[1], "--no-pictures")
        return
    is_keys = re.match(r"\s*\w+\s*=", text)
    if is_keys:
        text = f"sim = sim:with {{\n{text}}}"
    elif text.startswith("physics."):
        text = f"sim = sim:with {{ equations = {text} }}"
    elif text.startswith("ensure") or re.match(r"local .* = field", text):
        text = f"""simulation {{ grid = sim.grid, time = sim.time, equations = equations(function()
          local vp, vs = material("vp"), material("vs")\n{text}\n{"Dt[field('u')] = 0" * ("Dt[" not in text)} end) }}"""
    elif named := re.match(r"local (\w+) = equations", text):
        text += f"simulation {{ grid = sim.grid, time = {{ steps = 1, method = 'rk4' }}, equations = {named[1]} }}"
    (folder / "fragment.lua").write_text(f"{SCRIPT}{text}\ntruth:run {{ out = false }}")
    call(folder, "wavesmith", "run", "fragment.lua", "--backend", "tcc", "--out", mkdtemp(dir=folder), "--no-pictures")


def make_files(ws, page):
    """The files that a page's examples name."""
    (ws.folder / "examples").symlink_to(ROOT / "examples")
    (ws.folder / "build").symlink_to(PROGRAM.parent)
    (ws.folder / "receivers.csv").write_text("x,z\n100,0\n200,0\n")
    if page.stem == "workbench":
        (ws.folder / "shot.lua").write_text((ROOT / "examples/orders.lua").read_text())
    if page.stem != "files":
        return
    np.full((500, 174), 2000, "<f4").tofile(ws.folder / "vp.bin")
    script = ws.script(
        sources=None,
        shots="shots_at(line({ 20, 20 }, { 50, 20 }, 4), { wavelet = ricker(15, 0.06), force = { 0, 1 } })",
        receivers="line({ 100, 20 }, { 380, 20 }, 15)",
        snapshots='{ fields = { "p" }, every = 0.01 }',
    )
    call(ws.folder, "wavesmith", "run", script, "--backend", "tcc", "--no-pictures")
    call(ws.folder, "wavesmith", "convert", "out/vz.npy", "line.sgy")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_code_runs(ws, page):
    make_files(ws, page)
    python = ""
    for language, text in blocks(page):
        if language == "sh":
            run_shell(ws.folder, text)
        elif language == "lua":
            run_lua(ws.folder, text)
        elif language == "python" and ("torch" not in text or TORCH_PYTHON):
            python += text
        elif language == "c" and page.stem == "library":
            (ws.folder / "snippet.c").write_text(f"{C}void snippet(void) {{\n{re.sub(r'.*<<<.*', '', text)}}}\n")
            call(ws.folder, "cc", "-Werror", "-fsyntax-only", f"-I{ROOT}/dsl/include", "snippet.c")
    if python:
        call(ws.folder, TORCH_PYTHON if "torch" in python else sys.executable, "-c", python)


def test_the_links_lead_somewhere():
    def anchors(page):
        titles = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
        return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}

    broken = []
    for page in *PAGES, ROOT / "CHANGELOG.md":
        for link in re.findall(r'(?:\]\(|src=")([^)" :]+)[)"]', page.read_text()):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {link}")
    assert not broken

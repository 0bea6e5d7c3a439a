"""Each folder uses only those below it, as its wavesmith_layer in a CMakeLists.txt says."""

import re
import subprocess
from fnmatch import fnmatch
from functools import cache
from graphlib import TopologicalSorter

import pytest
from driver import PROGRAM, ROOT

BUILD = PROGRAM.parent
if not (BUILD / "layers.txt").exists():
    pytest.skip("needs the build folder", allow_module_level=True)

ROWS = [line.split("|") for line in (BUILD / "layers.txt").read_text().splitlines()]
USES = {folder: list(filter(None, uses.split(";"))) for folder, uses, _ in ROWS}
HEADERS = {folder: headers.split(";") for folder, _, headers in ROWS}
# The program is a client of the public header; `convert` and `plot` also work on files alone.
USES["dsl/cli"] = ["runtime/plot"]
OPEN_TO_ALL = ("templates/", "dsl/include/")

INCLUDES = {
    str(path.relative_to(ROOT)): re.findall(r'^#include "(.+/.+)"', path.read_text(), re.MULTILINE)
    for top in ("codegen", "runtime", "dsl")
    for path in (ROOT / top).rglob("*.[ch]")
}


def folder_of(path):
    return "/".join(path.split("/")[:2])


@cache
def below(folder):
    return {folder}.union(*map(below, USES[folder]))


def symbols(folder, flag):
    archive = BUILD / "layers" / f"libws_{folder.split('/')[1]}.a"
    listing = subprocess.run(["nm", "-g", flag, archive], capture_output=True, text=True, check=True).stdout
    return set(re.findall(r" ((?:ws|wavesmith)_\w+)$", listing, re.MULTILINE))


def test_folders_include_only_the_public_headers_of_those_below():
    def is_allowed(path, header):
        own, other = folder_of(path), folder_of(header)
        if own == other or header.startswith(OPEN_TO_ALL):
            return True
        return other in below(own) and any(fnmatch(header, f"{other}/{pattern}") for pattern in HEADERS[other])

    assert [(path, h) for path, headers in INCLUDES.items() for h in headers if not is_allowed(path, h)] == []


def test_folders_call_only_those_below_and_define_each_name_once():
    owners = {}
    for folder in HEADERS:
        for name in symbols(folder, "--defined-only"):
            assert owners.setdefault(name, folder) == folder, name
    calls = [(folder, name) for folder in HEADERS for name in symbols(folder, "--undefined-only") if name in owners]
    assert calls and [(folder, name) for folder, name in calls if owners[name] not in below(folder)] == []


def test_includes_make_no_circle():
    assert len(list(TopologicalSorter(INCLUDES).static_order())) >= len(INCLUDES)


def test_all_headers_can_meet(tmp_path):
    """So no type or constant is defined twice."""
    headers = [path for path in INCLUDES if path.endswith(".h") and not path.startswith("dsl/lua/binding")]
    (tmp_path / "all.c").write_text("".join(f'#include "{path}"\n' for path in headers))
    flags = ["-std=c11", "-D_GNU_SOURCE", "-fsyntax-only", f"-I{ROOT}", f"-I{ROOT}/dsl/include"]
    done = subprocess.run(["cc", *flags, tmp_path / "all.c"], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr

"""Names and paths stay text, in generated code, in reports and on the disk."""

import json
import random
import re

import numpy as np
import pytest

SCRIPT = """
local u, v, w, c, b, o = table.unpack { %s }
local eq = equations(function()
  local U, V, W = field(u, "", { unit = o }), field(v, "x"), field(w, "z")
  local C, B = material(c, { unit = u, above = 0 }), material(b)
  Dt[V] = B * Dx(U)
  Dt[W] = B * Dz(U) - W
  Dt[U] = C * (Dx(V) + Dz(W))
  traction("z", { U })
  observable(o, Dx(V) * C)
  advise(lt(C, 0), w)
end)
return simulation {
  equations = eq, order = 2, grid = { nx = 40, nz = 70, spacing = 1 }, boundary = { all = absorb(3), top = "free" },
  model = { [c] = function(x) return 1 + x / 50 end, [b] = function(_, z) return 1 + z / 90 end },
  time = { steps = 20, dt = 0.2 }, initial = { [v] = function(x, z) return math.sin(x * z) end },
  sources = { { at = { 5.5, 6 }, wavelet = ricker(0.1, 1), into = { [u] = 1 } } },
  receivers = { { 7.5, 4.2 } }, record = { u, o }, final = { w },
}"""
PLAIN = ["pressure", "along", "down", "stiffness", "lightness", "strain"]
AWKWARD = [
    ["int", "float", "i", "*/ x", "real", "return"],
    ["a\\", "??/", "/* #define", "%s%n", "$name$", "\"<&'>"],
    ["σ", "σσ", "field", "field1", "$(touch x)", "x" * 64],
]
TARGETS = [["c"], ["cuda", "--schedule", "sweep"], ["cuda", "--schedule", "stream:steps=2"]]


def script(ws, names):
    return ws.write(SCRIPT % ", ".join(f"[==[{name}]==]" for name in names))


def tokens(ws, names, target):
    return tokens_of(ws, script(ws, names), target)


def tokens_of(ws, case, target):
    done = ws.call("emit", case, "--kernel-only", "--target", *target)
    assert done.returncode == 0, done.stderr
    assert "??" not in done.stdout
    code = re.sub(r"/\*.*?\*/|//[^\n]*", "", done.stdout.replace("\\\n", ""), flags=re.S)
    # Long lines are split into numbered temporaries, and a word before ## is only the start of one.
    return set(re.findall(r"\w+|\S", re.sub(r"\bt\d+\b|\w+##", "", code), re.ASCII))


@pytest.mark.parametrize("target", TARGETS, ids=lambda target: target[-1])
def test_names_only_rename_variables_and_capture_none(ws, target):
    """A name that met one of the compiler's own would leave a word fewer, and one that leaked would add some."""
    plain = tokens(ws, PLAIN, target)
    stems = sorted({word.rsplit("_", cuts)[0] for word in plain for cuts in range(3) if word[0].isalpha()} - {*PLAIN})
    derived = [word for word in stems if word.startswith(PLAIN[0])]
    dice = random.Random(1)
    drawn = [dice.sample(stems, 6) for _ in range(10)] + [[PLAIN[0], *dice.sample(derived, 5)] for _ in range(10)]
    for names in AWKWARD + drawn:
        renamed = tokens(ws, names, target)
        assert len(renamed) == len(plain) and all(word.isidentifier() for word in renamed - plain), names


@pytest.mark.parametrize(
    ("axes", "target"), [("xz", target) for target in TARGETS] + [("xyz", target) for target in TARGETS[:2]]
)
def test_no_word_of_the_compiler_ends_like_a_variable(ws, axes, target):
    """Kernels add endings to the script's names, so a helper `word_at` would meet a field `word`."""
    middle = [5.5] * len(axes)
    case = ws.script(
        equations="""equations(function()
          local u, v = field("pressure"), field("along", "x")
          Dt[v] = material("lightness") * Dx(u)
          Dt[u] = material("stiffness") * Dx(v)
        end)""",
        grid={"spacing": 1} | {f"n{axis}": 70 if axis == "z" else 40 for axis in axes},
        model={"lightness": 1, "stiffness": "function(x) return 1 + x / 50 end"},
        boundary="absorb(3)",
        time={"steps": 20, "dt": 0.2},
        sources=[{"at": middle, "wavelet": "ricker(0.1, 1)", "into": {"pressure": 1}}],
        receivers=[middle],
        record=['"pressure"'],
    )
    words = tokens_of(ws, case, target)
    endings = tuple(word.removeprefix(name) for word in words for name in PLAIN if word.startswith(name + "_"))
    own = [word for word in words if not any(name in word for name in PLAIN)]
    assert "_at" in endings and not [word for word in own if word[0].isalpha() and word.endswith(endings)]


@pytest.mark.parametrize("names", AWKWARD, ids=lambda names: names[0])
def test_names_change_no_result_and_come_back_as_they_were(ws, names):
    def arrays(out):
        return {entry["name"]: np.load(out.folder / file) for file, entry in out.report["arrays"].items()}

    wanted, out = arrays(ws.run(script(ws, PLAIN))), ws.run(script(ws, names), pictures=True)
    assert names[2] in out.stderr
    for k in 0, 2, 5:
        assert wanted[PLAIN[k]].any() and np.array_equal(arrays(out)[names[k]], wanted[PLAIN[k]])
    checked = ws.call("check", script(ws, names), "--json", "--backend", "tcc", "--no-pictures")
    assert json.dumps(names[0]) in json.dumps(json.loads(checked.stdout))


def test_paths_reach_no_shell(ws, monkeypatch):
    folder = ws.folder / "-é `touch x`; $(touch x) 'a' \"b\" ?%s"
    folder.mkdir()
    (folder / "rock.lua").write_text("return { vp = here('VP.NPY'), vs = 1732, rho = 2200 }")
    with open(folder / "VP.NPY", "wb") as file:
        np.save(file, np.full((41, 31), 3000, "f4"))
    keys = {"time": {"steps": 4000, "dt": 0.001}, "order": 2}  # long enough to wait for the compiler
    wanted = ws.run(ws.script(**keys), "--backend", "tcc")["vz"]
    monkeypatch.setenv("WAVESMITH_CACHE", f"{folder.name}/cache")
    case = ws.script(model='require("rock")', **keys).rename(folder / "case.lua")
    ws.run(case, "--backend", "cpu", f"--out={folder.name}/out")
    assert np.array_equal(np.load(folder / "out/vz.npy"), wanted)
    assert json.loads((folder / "out/run.json").read_text())["script"] == str(case)
    assert [entry.suffix for entry in (folder / "cache").iterdir()] == [".so"]
    assert ws.call("emit", case, "--out", folder / "emitted").returncode == 0
    assert not any(b"touch x" in path.read_bytes() for path in (folder / "emitted").rglob("*") if path.is_file())
    assert not list(ws.folder.rglob("x"))

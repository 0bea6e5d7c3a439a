"""The plain source is short, builds without warnings, and agrees with run and with gradient."""

import re
import shutil

import numpy as np
import pytest
from driver import ROCK, ROOT, names
from emitted import AWKWARD, SURVEY, assert_close, assert_transposed, build_line, build_plain, emit, execute, succeed

RANDOM = ROOT / "tests/support/random/simulation.lua"
GRADED = {name: f"function(x, z) return {value} + z / 2 end" for name, value in ROCK.items()}


def simulate(ws, script, *words):
    folder = emit(ws, script, "--plain", *words)
    build_plain(folder)
    return folder, succeed(folder, "./simulate")


def run(ws, script, *words, command="run"):
    """With the back end that compiles fastest. All give the same bits."""
    return ws.run(script, *words, "--backend", "tcc", command=command)


@pytest.mark.parametrize("model", [ROCK, GRADED])
@pytest.mark.parametrize("name", ["simulate.c", "simulate.cu"])
def test_a_student_can_read_it(ws, name, model):
    script, target = (
        ws.script(boundary=None, model=model, record=names("vx", "vz")),
        "cuda" if name.endswith("cu") else "c",
    )
    text = (emit(ws, script, "--plain", "--target", target) / name).read_text()
    lines = text.splitlines()
    assert len(lines) < 250 and max(map(len, lines)) <= 110
    assert any("C2 * (sxx[AT(x + 2, z)] - sxx[AT(x - 1, z)])" in line for line in lines[:40])
    assert "C1 = 9.0 / 8, C2 = -1.0 / 24" in text and not re.search("psi|surface|row_sum|_bar|ws_", text)
    assert re.findall(r"/\* Dt\[(\w+)\] = ", text) == ["vx", "vz", "sxx", "szz", "sxz"]
    assert re.search(r"void update_sxx_szz_sxz\(int nx, int nz, real dx, real dz, real dt, [^)]*rho\)", text)
    kernels = ws.call("emit", script, "--plain", "--target", target, "--kernel-only").stdout
    assert "int main" not in kernels and all(line in lines for line in kernels.splitlines()[1:])


def test_the_line_in_its_header_builds_it(ws):
    script = ws.script(boundary=None, time={"duration": 0.5, "sample": 0.004, "dispersion": '"keep"'})
    folder = emit(ws, script, "--plain")
    succeed(folder, *build_line(folder / "simulate.c"))
    succeed(folder, "./simulate")
    assert_close(folder, run(ws, script), 1e-5)


def test_a_script_without_points_has_none(ws):
    text = (emit(ws, ROOT / "examples/stencil1d.lua", "--plain") / "simulate.c").read_text()
    assert "Next[u] = " in text and not re.search("Points|inject|Filter|wavelets", text)


EULER = """
local flow = equations(function()
  local u, p, c = field("u"), field("p"), material("c")
  local mean = 0.4 * c * sin(coordinate("z") / 90)
  Dt[u] = -mean * Dx(u) - Dx(p)
  Dt[p] = -mean * Dx(p) - c^2 * Dx(u) + 50 * Dzz(p) / (1 + coordinate("x")^2 / 1e6)
end)"""
LAYERED = np.where(np.add.outer(np.arange(41) // 9, np.arange(31)) < 12, 0, 1)
CASES = {
    "survey": SURVEY,
    "derivatives in outputs": {"record": names("exz", "div"), "snapshots": {"fields": names("curl"), "every": 0.07}},
    "function with a jump": {"model": {**ROCK, "vp": "function(x, z) return z + x / 9 < 180 and 3000 or 4000 end"}},
    "contacts": {
        "model": {"vp": 1500.0 + 1500 * LAYERED, "vs": 1700.0 * LAYERED, "rho": 2000},
        "record": names("vz", "div"),
    },
    "topography": {
        "boundary": {"all": "absorb(8)", "top": '"free"'},
        "topography": "function(x) return 30 + x / 10 end",
    },
    "early wavelet": {
        "sources": [
            {
                "at": [150, 140],
                "wavelet": {"file": np.array([0.0, 1, -1, 0]), "interval": 0.01, "start": -0.03},
                "force": [1, 0],
            }
        ]
    },
    "runge-kutta": {
        "preamble": EULER,
        "equations": "flow",
        "model": {"c": 1000},
        "boundary": {"all": "sponge(5)", "left": '"periodic"', "right": '"periodic"'},
        "time": {"steps": 150, "dt": 0.001, "method": '"rk4"'},
        "sources": [{"at": [250, 95], "wavelet": "ricker(15, 0.06)", "into": {"p": 1}}],
        "record": names("p"),
    },
}


@pytest.mark.parametrize("case", CASES)
def test_it_agrees_with_run(ws, case):
    script = ws.script(**CASES[case])
    assert_close(simulate(ws, script)[0], run(ws, script), 1e-4)


def test_awkward_names(ws):
    script = ws.write(AWKWARD)
    assert_close(simulate(ws, script, "--adjoint")[0], run(ws, script), 1e-12)


@pytest.mark.parametrize("seed", [seed for seed in range(1, 16) if seed != 8])
def test_random_equations(ws, seed):
    words = RANDOM, f"seed={seed}", "precision=float64"
    assert_close(simulate(ws, *words)[0], run(ws, *words), 1e-10)


def assert_gradient_is_slope(folder):
    """Along a random change of all materials at once, against central differences of the program's own misfit."""
    random = np.random.default_rng(1)
    for path in sorted((folder / "data").glob("observed_*.npy")):
        np.save(path, random.random(np.load(path).shape))
    succeed(folder, "./simulate")
    slope, changes, misfits = 0, {}, []
    for path in sorted((folder / "out").glob("gradient_*.npy")):
        file = folder / "data" / path.name.removeprefix("gradient_")
        if not file.exists():  # no output depends on it
            continue
        model = np.load(file)
        change = 1e-6 * model * random.random(model.shape)
        slope += np.sum(np.load(path) * change)
        changes[file] = model, change
    for sign in 1, -1:
        for file, (model, change) in changes.items():
            np.save(file, model + sign * change)
        misfits.append(sum(map(float, re.findall(r"misfit (\S+)", succeed(folder, "./simulate")))))
    assert slope and slope == pytest.approx((misfits[0] - misfits[1]) / 2, rel=1e-5, abs=1e-13 * misfits[0])


@pytest.mark.parametrize("seed", [101, 102, 103, 104, 105, 108])
def test_random_gradients(ws, seed):
    folder = emit(ws, RANDOM, f"seed={seed}", "precision=float64", "--plain", "--adjoint")
    build_plain(folder)
    assert_gradient_is_slope(folder)


def test_its_gradient_is_that_of_the_command(ws):
    source = {"at": [153, 141], "wavelet": "ricker(15, 0.08)", "into": {"vz": 1}}
    keys = {"boundary": {"all": "absorb(8)", "top": '"free"'}, "sources": [source], "precision": '"float64"'}
    observed = run(ws, ws.script(**keys)).folder
    script = ws.script(**keys, model=GRADED)
    folder = emit(ws, script, "--plain", "--adjoint")
    shutil.copy(observed / "vz.npy", folder / "data/observed_vz.npy")
    build_plain(folder)
    assert_transposed(succeed(folder, "./simulate"), 1e-12)
    assert_close(folder, run(ws, script, "--observed", observed, command="gradient"), 1e-9, "gradient_*.npy")


@pytest.mark.parametrize("case", ["contacts", "runge-kutta"])
def test_the_adjoint_is_the_transpose(ws, case):
    assert_transposed(simulate(ws, ws.script(**CASES[case], precision='"float64"'), "--adjoint")[1], 1e-12)


NONLINEAR = """
local wave = equations(function()
  local u, c = field("u"), material("c")
  Dtt[u] = c^2 * (1 + 0.2 * sin(u)) * Dxx(u)
  observable("energy", u^2 + Dt[u]^2)
end)"""


@pytest.mark.parametrize(
    "outputs", [{"record": names("energy")}, {"record": None, "receivers": None, "final": names("u")}]
)
def test_the_gradient_is_the_slope_of_its_misfit(ws, outputs):
    keys = {
        "equations": "wave",
        "grid": {"nx": 60, "spacing": 1},
        "model": {"c": 1},
        "precision": '"float64"',
        "sources": None,
    }
    keys |= {"time": {"steps": 80, "dt": 0.3}, "initial": {"u": "function(x) return math.exp(-(x - 25)^2 / 20) end"}}
    folder, _ = simulate(ws, ws.script(NONLINEAR, **{**keys, "receivers": [[40.3]], **outputs}), "--adjoint")
    assert_gradient_is_slope(folder)


def test_a_model_of_another_shape_or_type_is_refused(ws):
    folder, _ = simulate(ws, ws.script(boundary=None, model={**ROCK, "vs": np.full((41, 31), 1700.0)}))
    faster = np.full((41, 31), 1900, "f4")
    np.save(folder / "data/vs.npy", faster)
    succeed(folder, "./simulate")
    assert_close(folder, run(ws, ws.script(boundary=None, model={**ROCK, "vs": faster})), 1e-4)
    for wrong in (
        faster.T.copy(),
        faster.astype(float),
        np.asfortranarray(faster),
        faster[:, 1:],
        np.hstack([faster] * 2),
    ):
        np.save(folder / "data/vs.npy", wrong)
        done = execute(folder, "./simulate")
        assert done.returncode == 1 and "data/vs.npy: it must keep its shape" in done.stderr


def test_it_says_what_it_leaves_out(ws):
    said = ws.call("emit", ws.script(**{**SURVEY, "time": {"duration": 0.06}}), "--plain", "--adjoint").stderr
    assert "takes no snapshots" in said and "keeps the step's error" in said


@pytest.mark.parametrize(
    ("changes", "words", "complaint"),
    [
        ({"aperture": 100}, [], "aperture"),
        ({"time": {"steps": 5, "dt": 1}}, [], "unstable"),
        ({"record": None, "receivers": None}, ["--adjoint"], "something to compare"),
        ({}, ["--schedule", "plain"], "takes no schedule"),
        ({}, ["--stage", "lower"], "leave them out with --plain"),
        ({}, ["--prefix", "a"], "fast form's header"),
    ],
)
def test_refusals_write_nothing(ws, changes, words, complaint):
    done = ws.call("emit", ws.script(**changes), "--plain", *words)
    assert done.returncode == 2 and complaint in done.stderr
    assert not (ws.folder / "out").exists()

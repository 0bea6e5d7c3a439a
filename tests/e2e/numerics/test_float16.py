"""Fields stored in 16 bits stay near float32's, in any units, and have the same bits everywhere."""

import numpy as np
import pytest
from driver import ROCK, misfit, names
from ranks import ON_SHIM, alone, assert_same_files, needs_gpu, needs_mpi, rough, split, survey

HALF = {"storage": '"float16"'}
TCC = ("--backend", "tcc")
SHAPE = (41, 31)
BUMP = np.exp(-((np.arange(41)[:, None] - 20.0) ** 2 + (np.arange(31) - 15.0) ** 2) / 12)
AIR = np.arange(31) < 6 + np.zeros(SHAPE)
SCALAR = {"equations": "physics.scalar", "model": rough(SHAPE, {"vp": 3000}), "record": names("p")}
HEAT = """equations(function() local u = field("u")  Next[u] = 0.8 * u + 10 * (Dxx(u) + Dzz(u)) end)"""
BOX = {"sources": None, "boundary": {"all": '"periodic"'}, "model": None, "record": names("u"), "final": names("u")}


def source(amplitude=1, wavelet="ricker(15, 0.08)", kind="pressure"):
    return {"sources": [{"at": [153.7, 141.2], "wavelet": wavelet, kind: amplitude}]}


CASES = {
    "a weak source": source(1e-15),
    "a strong source": source([1e28, 0], kind="force"),
    "other units": {"model": {**ROCK, "rho": 2.2e-9}, **source()},
    "a late and sudden source": source(1, "function(t) return t > 0.0405 and math.cos(90 * t) or 0 end"),
    "air": {
        "model": {name: np.where(AIR, air, ROCK[name]) for name, air in {"vp": 340, "vs": 0, "rho": 1.2}.items()},
        **source(),
    },
    "initial values": {"sources": None, "initial": {"sxx": 1e20 * BUMP}},
    "runge-kutta": {"time": {"steps": 150, "dt": 0.001, "method": '"rk4"'}, "boundary": {"all": "sponge(6)"}},
    "two time levels and a short step": {**SCALAR, **source(), "time": {"steps": 600, "dt": 0.00025}},
    "two time levels from initial values": {**SCALAR, "sources": None, "initial": {"p": BUMP}},
}


@pytest.mark.parametrize("changes", CASES.values(), ids=CASES)
def test_traces_are_near_those_of_float32(ws, changes):
    name = changes.get("record", ['"vz"'])[0].strip('"')
    found, exact = (ws.run(ws.script(**changes, **keys), *TCC)[name] for keys in (HALF, {}))
    assert 1e-5 < misfit(found, exact) < 0.02


def test_a_field_that_decays_by_twenty_orders_keeps_its_digits(ws):
    keys = {**BOX, "equations": HEAT, "initial": {"u": 1 + BUMP}, "time": {"steps": 210, "dt": 0.001}}
    found, exact = (ws.run(ws.script(**keys, **more), *TCC)["final_u"] for more in (HALF, {}))
    assert exact.max() < 1e-20 and misfit(found, exact) < 0.02


def test_growth_that_no_scale_can_follow_stops_the_run(ws):
    doubling = """equations(function() local u = field("u")  Next[u] = 2 * u + Dxx(u) end)"""
    script = ws.script(**BOX, **HALF, equations=doubling, initial={"u": BUMP}, time={"steps": 20, "dt": 0.001})
    assert 'grown too fast for storage = "float16"' in ws.failure(script, *TCC)


# Its cotangents are the same for both, since a small residual would be mostly the traces' own noise.
LOSS = """function(results) local by = {}
  for name, traces in pairs(results) do by[name] = {}
    for r = 1, #traces do by[name][r] = {}
      for k = 1, #traces[r] do by[name][r][k] = 1e-9 * traces[r][k] end end end
  return 0, by end"""


@pytest.mark.parametrize(
    "changes", [{"model": rough(SHAPE), "record": names("vz", "exx"), "final": names("vx")}, {**SCALAR, **source(1e9)}]
)
def test_gradients_and_born_data_are_near_those_of_float32(ws, changes):
    ending = f'sim:born {{ change = {{ vp = {ws.lua(1e-6 * BUMP)} }}, out = "born" }}'
    name = changes["record"][0].strip('"')
    gradients, born = [], []
    for keys in HALF, {}:
        script = ws.script(**changes, **keys, loss=LOSS)
        out = ws.run(script, "--by", "vp", *TCC, command="gradient")
        gradients.append(out["gradient_vp"])
        ws.run(ws.script(ending=ending, **changes, **keys), *TCC, "--overwrite")
        born.append(np.load(ws.folder / f"born/{name}.npy"))
    assert 1e-5 < misfit(gradients[:1], gradients[1:]) < 0.02 and 1e-5 < misfit(*born) < 0.02


SOLID = {
    "equations": "physics.acoustic",
    "grid": {"nx": 12, "ny": 7, "nz": 20, "spacing": 10},
    "model": rough((12, 7, 20), {"vp": 3000, "rho": 2200}),
    "boundary": {"all": '"periodic"', "top": '"free"', "bottom": "absorb(4)"},
    "time": {"steps": 70, "dt": 0.001},
    "sources": None,
    "shots": [{"sources": [{"at": [52, 33, 41], "wavelet": "ricker(30)", "pressure": size}]} for size in (1, 1e12)],
    "receivers": [[71, 22, 65], [10, 50, 120]],
    "record": names("p", "vz"),
    "final": names("vx"),
    "snapshots": {"fields": names("p"), "every": 0.03},
    **HALF,
}


@pytest.mark.parametrize("backend", ["tcc", pytest.param("cuda", marks=needs_gpu)])
def test_back_ends_write_the_interpreter_s_bits(ws, monkeypatch, backend):
    for name, value in ON_SHIM.items():
        monkeypatch.setenv(name, value)
    script = ws.script(**SOLID)
    assert_same_files(ws.run(script, "--backend", backend), ws.run(script, "--backend", "reference"))


def test_checkpoints_change_no_bit_of_a_gradient(ws):
    script = ws.script(**HALF, **source(1e9, "ricker(20)"), model=rough(SHAPE), loss=LOSS)
    whole, tight = (
        ws.run(script, "--by", "vs", *TCC, *more, command="gradient") for more in ((), ("--memory", "900k"))
    )
    assert whole.report["memory"]["every"] > 1 and tight.report["memory"]["checkpoints"] > 0
    assert np.array_equal(whole["gradient_vs"], tight["gradient_vs"])


@needs_mpi
def test_subdomains_write_one_process_s_bits(ws):
    keys = survey(
        **HALF, boundary={"all": "absorb(6)", "left": '"free"'}, initial={"vz": rough((120, 25))["vp"] / 1e14}
    )
    script = ws.script(**{**keys, "shots": keys["shots"][:2]}, sources=None)
    assert_same_files(split(ws, 2, "domain", script, *TCC), alone(ws, "run", script, *TCC))


def test_the_fields_take_half_the_memory(ws):
    keys = {"grid": {"nx": 1000, "nz": 1000, "spacing": 10}, "boundary": {"all": '"zero"'}}
    sizes = []
    for more in HALF, {}:
        layout = ws.call("emit", ws.script(**keys, **more), "--stage", "layout").stdout
        sizes.append(int(layout.split("pool state: ")[1].split()[0]))
    assert sizes[0] / sizes[1] == pytest.approx(0.5, abs=0.03)


NONLINEAR = """equations(function() local u = field("u")  Next[u] = u - u * Dxx(u) end)"""


@pytest.mark.parametrize(
    ("changes", "words", "message"),
    [
        ({"precision": '"float64"'}, ["run"], 'needs precision = "float32"'),
        ({"storage": '"float64"'}, ["run"], 'needs precision = "float64"'),
        ({"storage": '"bfloat16"'}, ["run"], 'cannot be "bfloat16"'),
        ({**BOX, "equations": NONLINEAR}, ["run"], "linear in the fields"),
        ({}, ["run", "--save-state"], "cannot save its state"),
        ({"loss": LOSS}, ["gradient", "--by", "vp", "--compressed"], "cannot be compressed"),
        ({}, ["emit", "--out", "program"], "a standalone program cannot have"),
        ({}, ["emit", "--stage", "kernels", "--target", "cuda", "--schedule", "stream"], "cannot stream"),
    ],
)
def test_what_it_cannot_serve_is_refused(ws, changes, words, message):
    done = ws.call(words[0], ws.script(**{**HALF, **changes}), *words[1:])
    assert done.returncode == 2 and message in done.stderr, done.stderr

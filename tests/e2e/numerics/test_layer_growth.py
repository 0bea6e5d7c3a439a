"""Nothing grows at a side, unless a C-PML is asked for where it is not safe. Then the run stops."""

import numpy as np
import pytest
from driver import ROCK, misfit, names

DEPTH = np.indices((41, 31))[1]


def over_rock(cells, vp, vs, rho=1800):
    return {
        name: np.where(cells > DEPTH, float(top), ROCK[name]) for name, top in zip(ROCK, (vp, vs, rho), strict=True)
    }


def striped(swing):
    factor = 1 + swing * np.sign(np.sin(np.pi * (DEPTH + 0.5) / 6))
    return {"vp": 3000 * factor, "vs": 1732 * factor, "rho": 2200}


SOIL, SEA = over_rock(6, 1600, 500), over_rock(10, 1500, 0, 1000)
GUIDES = {
    "soil": (SOIL, ["top"]),
    "thin soil": (over_rock(4, 900, 300), ["top"]),
    "soft rock": (over_rock(10, 1600, 800), ["top"]),
    "plate": (ROCK, ["top", "bottom"]),
    "stripes": (striped(0.1), ["top"]),
}


def guided(model, free, steps, options="", **changes):
    return {
        "model": model,
        "boundary": {"all": f"absorb(15, {{ {options} }})", **dict.fromkeys(free, '"free"')},
        "time": {"steps": steps},
        "sources": [{"at": [153.7, 61], "wavelet": "ricker(6)", "force": [6e8, 8e8]}],
        "receivers": [[100, 0], [300, 0], [400, 250]],
        **changes,
    }


def last_over_first(out):
    first, *_, last = np.array_split(np.abs(out["vz"]), 8, axis=-1)
    return last.max() / first.max()


@pytest.mark.parametrize("guide", GUIDES)
def test_guided_waves_die_away_and_in_a_c_pml_stop_the_run(ws, guide):
    damped = ws.simulate(**guided(*GUIDES[guide], 6000))
    early = ws.simulate(**guided(*GUIDES[guide], 500, "damping = 0"))
    assert np.abs(damped["vz"]).max() == pytest.approx(np.abs(early["vz"]).max(), rel=0.02)
    assert last_over_first(damped) < 0.03
    assert "unstable" in ws.failure(ws.script(**guided(*GUIDES[guide], 6000, "damping = 0")))


def random_earth(rng):
    """Layers of fluids and of tilted anisotropic rocks, flat or not."""
    x, z = np.indices(DEPTH.shape)
    layer = np.searchsorted(np.cumsum(rng.integers(1, 7, 30)), z + rng.choice([0, 0.3]) * np.abs(x - 20), "right")
    vp, ratio, rho = rng.uniform(900, 4000, 31), rng.uniform(0.15, 0.6, 31), rng.uniform(1200, 2800, 31)
    is_fluid = rng.random(31) < rng.choice([0, 0.3])
    model = {"vp": vp, "vs": np.where(is_fluid, 0, ratio * vp), "rho": np.where(is_fluid, 1000, rho)}
    if rng.random() < 0.5:
        epsilon = np.where(is_fluid, 0, rng.uniform(0, 0.3, 31))
        model |= {"epsilon": epsilon, "delta": epsilon * rng.uniform(-0.3, 0.5, 31), "tilt": rng.uniform(-60, 60, 31)}
    return "physics.tti" if "tilt" in model else "physics.elastic", {k: v[layer] for k, v in model.items()}


@pytest.mark.parametrize("seed", range(8))
def test_nothing_grows_in_a_random_earth(ws, seed):
    rng = np.random.default_rng(seed)
    equations, model = random_earth(rng)
    kinds = ["absorb(10)", "absorb(10)", '"free"', '"zero"', "sponge(8)"] + ['"mirror"'] * ("tilt" not in model)
    boundary = {side: str(rng.choice(kinds)) for side in ("left", "right", "bottom")}
    boundary["top"] = str(rng.choice(['"free"', '"free"', "absorb(10)"]))
    if rng.random() < 0.2:
        boundary |= dict.fromkeys(["left", "right"], '"periodic"')
    order = int(rng.choice([2, 4, 4, 8]))
    keys = guided(model, [], 12000, equations=equations, boundary=boundary, order=order)
    first, *_, last = np.array_split(ws.simulate(**keys)["vz"].astype(float), 4, axis=-1)
    assert np.linalg.norm(last) < 2 * np.linalg.norm(first)


@pytest.mark.parametrize("top", [(1500, 0, 1000), (3800, 1900, 900), (4000, 2300, 2400)])
def test_a_thin_top_layer_is_stable_under_a_free_surface(ws, top):
    model = over_rock(2, *top)
    keys = guided(model, [], 8000, boundary={"all": "sponge(20)", "top": '"free"'})
    assert last_over_first(ws.simulate(**keys)) < 0.01


def test_a_permanent_displacement_stays(ws):
    step = [{"at": [200, 100], "wavelet": "function(t) return math.exp(-(20 * (t - 0.2))^2) end", "pressure": 1e6}]
    uz = ws.simulate(**guided(SOIL, ["top"], 12000, sources=step, receivers=[[220, 70]], record=names("uz")))["uz"]
    assert uz[0, 0, -1] == pytest.approx(uz[0, 0, 6000], rel=0.01)


@pytest.fixture
def shim(gpu, monkeypatch):
    monkeypatch.setenv("SHIM_OPTIMISE", "1")


@pytest.mark.parametrize(("backend", "side"), [("tcc", "left"), ("cpu", "right"), ("cuda", "left")])
def test_the_message_names_the_layer_and_a_cure_that_works(ws, shim, backend, side):
    def script(options):
        boundary = {"all": "sponge(10)", side: f"absorb(15, {{ {options} }})"}
        wavy = {name: ROCK[name] * (1 + 0.3 * np.sin(DEPTH)) for name in ("vp", "vs")}
        return ws.script(**guided(ROCK | wavy, [], 1500, boundary=boundary))

    message = ws.failure(script("damping = 0"), "--backend", backend)
    assert f"in the {side} absorbing layer" in message and "leave damping out" in message
    cured = ws.run(script(""))
    assert np.abs(cured["vz"][..., -200:]).max() < 0.03 * np.abs(cured["vz"]).max()


def test_growth_that_the_equations_ask_for_is_no_fault(ws):
    body = "local u = field('u')  Next[u] = 1.1 * u"
    keys = dict.fromkeys(["sources", "model", "boundary", "receivers", "record"])
    script = ws.script(
        **keys, equations=f"equations(function() {body} end)", initial={"u": 1}, final=names("u"), time={"steps": 200}
    )
    assert np.abs(ws.run(script)["final_u"]).max() == pytest.approx(1.1**200, rel=1e-3)


def test_growth_stops_a_gradient(ws):
    observed = ws.simulate(**guided(SOIL, ["top"], 1800))
    script = ws.script(**guided(SOIL, ["top"], 1800, "damping = 0"))
    assert "unstable" in ws.failure(script, "--observed", observed.folder, command="gradient")


def pushed(wavelet, **changes):
    return {"sources": [{"at": [20, 20], "wavelet": wavelet, "force": [1, 1]}], "receivers": [[400, 300]], **changes}


SWELLING = {
    **{
        f"arrival at {steps}": pushed("ricker(15)", time={"steps": steps, "dt": 0.001}) for steps in range(190, 400, 30)
    },
    "drift": pushed("function(t) return 1 - math.exp(-400 * t^2) end", time={"duration": 6}, record=names("uz")),
    "cut short": pushed("function(t) return t < 8 and math.exp(t) * math.sin(60 * t) or 0 end", time={"duration": 11}),
    "crescendo": pushed("function(t) return math.exp(4 * t) * math.sin(60 * t) end", time={"duration": 4}),
}


@pytest.mark.parametrize("case", SWELLING)
def test_traces_that_swell_for_good_reason_are_finished(ws, case):
    assert "unstable" not in ws.simulate(**SWELLING[case]).stderr


TINY = {
    "grid": {"nx": 14, "nz": 7, "spacing": 10},
    "model": {**ROCK, "vs": np.where(DEPTH[:14, :7] < 4, 1000, 1700.0)},
    "boundary": {"all": '"mirror"', "left": "absorb(3, { speed = 3300 })"},
    "time": {"steps": 500, "dt": 0.0017},
    "sources": [{"at": [63, 22], "wavelet": "ricker(30, 0.04)", "force": [1, 2]}],
    "receivers": [[16, 34]],
    "final": names("vx"),
}


@pytest.mark.parametrize(
    ("backend", "schedule"), [("tcc", "plain"), ("cpu", "wavefront"), ("cuda", "sweep"), ("cuda", "stream")]
)
def test_a_supergrid_layer_gives_the_same_bits_everywhere(ws, shim, backend, schedule):
    never = ws.simulate(**{**TINY, "boundary": {"all": '"mirror"', "left": "absorb(3, { speed = 3300, damping = 0 })"}})
    script = ws.script(**TINY)
    wanted = ws.run(script, "--backend", "reference")["final_vx"]
    assert misfit(wanted, never["final_vx"]) > 0.01
    assert np.array_equal(ws.run(script, "--backend", backend, "--schedule", schedule)["final_vx"], wanted)


@pytest.mark.parametrize(
    ("top", "words"), [('"mirror"', []), ('"free"', ["--memory", "1MB"]), ('"mirror"', ["--backend", "cuda"])]
)
def test_gradients_are_exact_through_supergrid_layers(ws, shim, words, top):
    grid = {"nx": 14, "nz": 12, "spacing": 10}
    vs = np.where(DEPTH[:14, :12] < 4, 1000, 1700.0)
    change = np.random.default_rng(1).random(vs.shape) * 1e-3
    keys = {**TINY, "grid": grid, "precision": '"float64"', "final": None, "time": {"steps": 900, "dt": 0.0017}}
    keys["boundary"] = {**TINY["boundary"], "top": top}

    def script(vs):
        return ws.script(**keys | {"model": {**ROCK, "vs": vs}})

    observed = ws.run(script(1.01 * vs))
    plus, minus = (0.5 * np.sum((ws.run(script(vs + h))["vz"] - observed["vz"]) ** 2) for h in (change, -change))
    gradient = ws.run(script(vs), "--observed", observed.folder, *words, command="gradient")["gradient_vs"]
    assert np.sum(gradient * change) == pytest.approx((plus - minus) / 2, rel=1e-6, abs=0)


@pytest.mark.parametrize(("damping", "limit"), [(0, 4e-4), (0.1, 1.5e-3), (0.3, 4e-3), ("nil", 4e-3)])
def test_what_damping_costs_in_echoes(ws, damping, limit):
    def simulate(margin, damping):
        sides = dict.fromkeys(["left", "right"], f"absorb(20, {{ damping = {damping} }})")
        return ws.simulate(
            grid={"nx": 81 + 2 * margin, "nz": 41 + margin, "spacing": 10, "origin": [-10 * margin, 0]},
            boundary={"all": "absorb(20)", "top": '"free"', **sides},
            time={"steps": 800, "dt": 0.0012},
            sources=[{"at": [153.7, 41], "wavelet": "ricker(10)", "force": [0.6, 0.8]}],
            receivers=[[20, 40], [400, 40], [750, 40], [700, 350]],
            record=names("vx", "vz"),
        ).vectors("vx", "vz")

    echo = misfit(simulate(0, damping), simulate(120, 0))
    print(f"\ndamping {damping}: {echo:.1e}")
    assert echo < limit


def test_a_fluid_keeps_its_c_pml(ws):
    fluid = {"vp": SEA["vp"], "rho": SEA["rho"], "vs": 0}
    assert np.array_equal(*(ws.simulate(**guided(fluid, ["top"], 4000, o))["vz"] for o in ("", "damping = 0")))


def test_damping_is_checked(ws):
    assert "0 or more" in ws.refusal(ws.script(boundary={"all": "absorb(8, { damping = -1 })"}))
    assert "damping" in ws.refusal(ws.script(boundary={"all": "sponge(8, { damping = 1 })"}))


BACKWARD_WAVES = {
    "a scheme of fourth order in time": (
        """local p = field("p")
        local function L(u) return Dxx(u) + Dzz(u) end
        Dtt[p] = L(p) + dt^2 / 12 * L(L(p))""",
        0.8,
    ),
    "a negative index": (
        """local u, w, p = field("u", "x"), field("w", "z"), field("p")
        local a, b, c = field("a", "x"), field("b", "z"), field("c")
        Dt[u], Dt[w], Dt[p] = -Dx(p) - a, -Dz(p) - b, -Dx(u) - Dz(w) - c
        Dt[a], Dt[b], Dt[c] = u, w, p""",
        0.3,
    ),
}


@pytest.mark.parametrize("name", BACKWARD_WAVES)
def test_equations_with_backward_waves_decay(ws, name):
    text, dt = BACKWARD_WAVES[name]
    out = ws.simulate(
        equations=f"equations(function() {text} end)",
        order=8,
        grid={"nx": 21, "nz": 21, "spacing": 1},
        model=None,
        boundary={"all": "absorb(12)"},
        time={"steps": 6000, "dt": dt},
        sources=[{"at": [10, 10], "wavelet": "ricker(0.1)", "into": {"p": 1}}],
        receivers=[[3, 5]],
        record=['"p"'],
    )
    trace = np.abs(out["p"][0, 0])
    assert trace[-1000:].max() < min(trace[2000:3000].max(), 0.1 * trace.max())

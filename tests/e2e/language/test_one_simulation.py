"""A simulation has one model and one survey, whatever the command, the ranks, or what happens to its files."""

import numpy as np
import pytest
from driver import ROCK, SMALL, names
from ranks import launch, needs_mpi, split

OWN_GENERATOR = "local state = 1 local function draw() state = state * 48271 % 2147483647 return state / 2^31 end"
SHORT = {"time": {"steps": 40, "dt": 0.001}, "receivers": [[180, 130], [120, 160]]}


def source(**changes):
    return [{**SMALL["sources"][0], "wavelet": "ricker(30, 0.04)", **changes}]


def random_keys(draw="math.random"):
    """rho draws in a corner only, which some ranks do not hold."""
    vp, rho = (
        f"function() return 3000 + 99 * {draw}() end",
        f"function(x) return x < 200 and 2000 + {draw}() or 2200 end",
    )
    return {**SHORT, "model": {**ROCK, "vp": vp, "rho": rho}, "sources": source()}


@pytest.mark.parametrize(
    "keys",
    [
        random_keys(),
        random_keys("draw"),
        {**SHORT, "sources": source(wavelet="function(t) return math.random() * t end")},
        {**SHORT, "sources": source(), "initial": {"vx": "function() return 1e-12 * math.random() end"}},
    ],
    ids=["math.random", "own generator", "wavelet", "initial"],
)
def test_random_numbers_are_drawn_once(ws, keys):
    ending = """local data = sim:run { out = false }
      print(sim:gradient { observed = data, out = false }.misfit, data.vz[1][1][40] ~= 0,
        sim:with { final = "vx" }:run { out = false }.vz[1][1][40] == data.vz[1][1][40],
        sim:with { model = sim.model, sources = sim.sources, initial = sim.initial }:run { out = false }.vz[1][1][40]
          ~= data.vz[1][1][40])"""
    assert ws.run(ws.script(OWN_GENERATOR, ending, **keys)).stdout.split() == ["0.0", "true", "true", "true"]


def test_a_model_takes_the_numbers_that_the_script_would_draw_next(ws):
    drawn = "local vp = {} for x = 1, 41 do vp[x] = {} for z = 1, 31 do vp[x][z] = 3000 + 99 * math.random() end end"
    keys = {**SHORT, "sources": source()}
    expected = ws.simulate(drawn, **keys, model={**ROCK, "vp": "vp"})["vz"]
    got = ws.simulate(**keys, model={**ROCK, "vp": "function() return 3000 + 99 * math.random() end"})["vz"]
    assert expected.any() and np.array_equal(got, expected)


@needs_mpi
def test_slabs_hold_parts_of_one_random_model(ws):
    script = ws.script(**random_keys())
    assert np.array_equal(split(ws, 2, "domain", script)["vz"], ws.run(script)["vz"])


def test_a_grid_too_large_to_keep_draws_once_too(ws):
    """The grid counts as large for 16 functions, though most are never needed."""
    script = """local many = equations(function() for k = 1, 16 do local u = field("u" .. k) Next[u] = u end end)
      local initial = { u1 = function(x) return x > 4e5 and math.random() or 0 end }
      for k = 2, 16 do initial["u" .. k] = abs end
      return simulation { equations = many, grid = { nx = 530000, spacing = 1 }, initial = initial,
        time = { steps = 0 }, shots = { {}, {} }, final = "u1" }"""
    first, second = ws.run(ws.write(script), "--backend", "tcc", "--schedule", "plain")["final_u1"]
    assert first[-1] != first[-2] and np.array_equal(first, second)


def test_pairs_and_next_have_one_order(ws):
    script = """local t = { "a", "b", west = 1, east = 2, middle = 3, [true] = 4, [0] = 5, [7] = 6 }
      for key in pairs(t) do print(key) end
      for key in next, t do print(key) t[key], t.middle = nil, nil end
      print(next(t))"""
    keys = ["1", "2", "7", "0", "east", "middle", "west", "true"]
    assert ws.run(ws.write(script)).stdout.split() == [*keys, *keys[:5], *keys[6:], "nil"]


@needs_mpi
@pytest.mark.parametrize(
    "changes",
    [
        {"shots": [{"sources": source(at=[x, 50])} for x in ("100 + 100 * rank", "200 - 100 * rank")]},
        {"receivers": [["100 + rank", 50]]},
        {"model": {**ROCK, "rho": "function(x) return x == 50 and 2200 + rank or 2200 end"}},
    ],
    ids=["shots", "receivers", "model"],
)
def test_ranks_with_different_simulations_are_refused(ws, changes):
    script = ws.script('local rank = tonumber(os.getenv("PMI_RANK") or os.getenv("OMPI_COMM_WORLD_RANK"))', **changes)
    done = launch(ws, 2, "run", script, "--backend", "reference", "--split", "shots")
    assert done.returncode == 2 and "not rank 0's simulation" in done.stderr


@pytest.mark.parametrize("aperture", [None, 150])
def test_a_file_that_is_emptied_during_a_run_changes_nothing(ws, aperture):
    """The second shot's wavelet is sampled once the files have been read."""
    values = np.random.default_rng(0).random((41, 31)).astype("f4")
    traces = []
    for act in "", 'io.open("vp.npy", "w"):close() io.open("vx.npy", "w"):close()':
        np.save(ws.folder / "vp.npy", 3000 + values)
        np.save(ws.folder / "vx.npy", 1e-12 * values)
        late = f"function(t) if t > 0.03 and os.remove('armed') then {act} end return ricker(30, 0.04)(t) end"
        (ws.folder / "armed").touch()
        keys = {"model": {**ROCK, "vp": '"vp.npy"'}, "initial": {"vx": '"vx.npy"'}, "aperture": aperture}
        script = ws.script(
            ending="sim:run { out = 'out', pictures = false }",
            **SHORT,
            **keys,
            shots=[{"sources": source()}, {"sources": source(wavelet=late)}],
        )
        ws.run(script)
        traces.append(np.load(ws.folder / "out/vz.npy"))
    assert (ws.folder / "vp.npy").stat().st_size == 0 and traces[0][1].any() and np.array_equal(*traces)


def test_option_in_a_function_of_the_simulation(ws):
    def traces(speed, size, *words):
        model = {**ROCK, "vp": f"function(x, z) return z > 150 and {speed} or 3000 end"}
        wavelet = f"function(t) return {size} * ricker(30, 0.04)(t) end"
        return ws.run(ws.script(**SHORT, model=model, sources=source(wavelet=wavelet)), *words)

    got = traces('option("deep", 3000)', 'option("size", 1)', "deep=3300", "size=2")
    assert np.array_equal(got["vz"], traces(3300, 2)["vz"]) and got.report["options"] == {"deep": "3300", "size": "2"}
    assert "no option 'depe'" in ws.refusal(ws.folder / "case.lua", "depe=1")


def test_a_script_plans_again_only_when_something_has_changed(ws):
    ending = """local function run(settings)
        local results = sim:run(settings)
        print(results.report.dt, results.vz[1][1][30])
      end
      run { out = false } run { out = "again" } speed = 4000 run { out = false } speed = 3000 run { out = false }"""
    model = {**ROCK, "vp": "function() return speed end", "rho": 1}  # which draws one warning for each plan
    out = ws.run(ws.script("local speed = 3000", ending, model=model, time={"steps": 40}, sources=source()))
    first, again, faster, last = out.stdout.splitlines()
    assert first == again == last != faster and out.stderr.count("rho is outside") == 3


def test_a_scalar_run_in_segments_equals_one_run(ws):
    ending = """local whole, half = sim:run { out = false }, sim:with { time = { steps = 20, dt = 0.001 } }
      local first = half:run { out = false }
      local state = { p = first.final_p[1], p_rate = first.final_p_rate[1] }
      local second = half:with { initial = state }:run { out = false }
      print(whole.final_p[1][28][16], second.final_p[1][28][16])"""
    keys = {"equations": "physics.scalar", "model": {"vp": 2000}, "boundary": None, "precision": '"float64"'}
    keys |= {"initial": {"p": "function(x, z) return exp(-((x - 200)^2 + (z - 150)^2) / 900) end"}}
    keys |= {"sources": None, "receivers": None, "record": None, "final": names("p", "p_rate"), "time": SHORT["time"]}
    whole, parts = map(float, ws.run(ws.script(ending=ending, **keys)).stdout.split())
    assert abs(whole) > 0.01 and parts == pytest.approx(whole, rel=1e-10)

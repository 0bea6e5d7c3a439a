"""The Python package, from the plain folder that the build makes."""

import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from driver import BACKEND, PACKAGE, ROCK, ROOT

sys.path.insert(0, str(PACKAGE))
import wavesmith  # noqa: E402

RANDOM = np.random.default_rng(3)
VP = (3000 + 200 * RANDOM.random((41, 31))).astype("f4")
SOURCE = {"at": [153.7, 141.2], "wavelet": wavesmith.ricker(15, 0.08), "force": [0.6, 0.8]}


def small(equations="elastic", **changes):
    """The driver's SMALL."""
    keys = {
        "grid": {"spacing": 10},
        "model": {**ROCK, "vp": VP},
        "boundary": {"all": wavesmith.absorb(8)},
        "time": {"steps": 150, "dt": 0.001},
        "sources": [SOURCE],
        "receivers": np.array([[301.5, 88.8], [90, 220]]),
        "record": ["vz"],
    }
    return wavesmith.Simulation(equations, **{"backend": BACKEND, "threads": 1, **keys, **changes})


def python(text, **how):
    command = [sys.executable, "-c", f"import sys; sys.path.insert(0, {str(PACKAGE)!r})\n{text}"]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **how)


def test_keywords_and_scripts_give_the_programs_bits(ws):
    script = ws.script(model={**ROCK, "vp": VP}, order='option("order", 2)')
    expected = ws.run(script, "order=4")["vz"]
    assert expected.any()
    for simulation in small(), wavesmith.Simulation.from_script(script, {"order": 4}, backend=BACKEND):
        results = simulation.run()
        assert set(results) == {"vz", "sources", "receivers"}
        assert results["vz"].tobytes() == expected.tobytes()


def test_arrays_stand_in_for_one_call_in_any_layout():
    simulation = small(boundary={"all": wavesmith.absorb(8, speed=3200)})
    own, slower = simulation.run()["vz"], np.round(0.95 * VP)
    changed = simulation.run(vp=slower)["vz"]
    assert simulation.report.compile_seconds == 0 and not np.array_equal(own, changed)
    for same in np.asfortranarray(slower), slower.astype(">f8"), slower.astype(int), slower.tolist():
        assert np.array_equal(simulation.run(vp=same)["vz"], changed)
    assert not np.array_equal(simulation.run(rho=np.full(VP.shape, 1900))["vz"], own)
    assert np.array_equal(simulation.run()["vz"], own)


@pytest.mark.parametrize("equations", ["acoustic", "scalar"])
def test_wavelets_as_arrays(equations):
    trace = np.sin(np.arange(151) / 9) * np.hanning(151)
    keys = {"model": {"vp": VP} | ({"rho": 1000} if equations == "acoustic" else {}), "record": ["p"]}

    def fired_by(wavelet):
        return small(equations, sources=[{"at": [150, 140], "wavelet": wavelet, "pressure": 1}], **keys)

    expected = fired_by(wavesmith.sampled(trace, 0.001)).run()["p"]
    got = fired_by(wavesmith.ricker(3)).run(wavelets=trace[None, None])["p"]
    np.testing.assert_allclose(got, expected, atol=1e-5 * abs(expected).max())


@pytest.mark.filterwarnings("ignore:only")
def test_repeated_runs_ask_the_script_once():
    once = wavesmith.Lua("""(function() local asked = {}
        return function(x, z) local key = x .. ',' .. tostring(z); assert(not asked[key]); asked[key] = true
        return 2200 end end)()""")
    pulse = {**SOURCE, "wavelet": wavesmith.Lua("function(t) return math.random() end")}
    simulation = small(model={**ROCK, "vp": VP, "rho": once}, sources=[pulse])
    first = simulation.run()["vz"]
    assert first.any() and np.array_equal(simulation.run()["vz"], first)


def test_steps_show_the_fields_and_change_nothing():
    simulation = small(final=["vx"], shots=[{}, {"sources": [{**SOURCE, "at": [60, 60]}]}])
    whole, seen = simulation.run(), {}
    for moment in simulation.steps(70):
        seen[moment.shot, moment.step] = moment["vx"]
    assert list(seen) == [(shot, step) for shot in (0, 1) for step in (70, 140, 150)]
    assert np.array_equal(seen[1, 150], whole["final_vx"][1]) and not np.array_equal(seen[1, 140], seen[1, 150])
    assert all(np.array_equal(whole[name], values) for name, values in simulation.results.items())
    with pytest.raises(wavesmith.InputError, match="moved on"):
        moment["vx"]
    assert next(simulation.steps(5)).step == 5
    assert np.array_equal(simulation.run()["vz"], whole["vz"])


def test_gradient_matches_a_difference():
    simulation, vp = small(precision="float64"), VP.astype(float)
    observed, change = simulation.run(vp=0.98 * vp), RANDOM.standard_normal(vp.shape)
    misfit, gradient = simulation.gradient("vp", observed, vp=vp)

    def misfit_of(model):
        return 0.5 * np.sum((simulation.run(vp=model)["vz"] - observed["vz"]) ** 2)

    assert misfit == pytest.approx(misfit_of(vp), rel=1e-12, abs=0)
    slope = (misfit_of(vp + 0.01 * change) - misfit_of(vp - 0.01 * change)) / 0.02
    assert np.sum(gradient["vp"] * change) == pytest.approx(slope, rel=1e-6, abs=0)
    with pytest.raises(ZeroDivisionError):
        simulation.gradient("vp", lambda shot, results: 1 / 0)
    with pytest.raises(wavesmith.InputError, match=r"but got vz \(2, 151\)"):
        simulation.gradient("vp", lambda shot, results: (0, {"vz": np.ones(151)}))


@pytest.mark.parametrize(
    ("action", "words"),
    [
        (lambda: small("elastik"), "^there is no physics.elastik; did you mean"),
        (lambda: small(recievers=[]), "receivers"),
        (lambda: small(backend="gpu"), "backend must be"),
        (lambda: small(record=['v"z]]']), 'v"z'),
        (lambda: small(model={"vp": object()}), "cannot be part of a simulation"),
        (lambda: small().run(vp=VP.T), "31 x 41, but the grid is 41 x 31"),
        (lambda: small().run(vp=VP * np.nan), r"cell \(0, 0\)"),
        (lambda: small().run(vp=VP * 1j), "real numbers"),
        (lambda: small().run(vp=3 * VP), "unstable"),
        (lambda: small().run(vpp=VP), "did you mean 'vp'"),
        (lambda: small().run(wavelets=np.ones((2, 1, 9))), "here 1 x 1 x n"),
        (lambda: small().shot(1).run(), "no shot 1"),
        (lambda: wavesmith.Simulation.from_script("absent.lua"), "cannot read"),
    ],
)
def test_bad_input_raises(action, words):
    with pytest.raises(wavesmith.InputError, match=words):
        action()


def test_failures_warnings_and_closing():
    growth = wavesmith.Lua("equations(function() local u = field('u'); Next[u] = 1e6 * u end)")
    with wavesmith.Simulation(growth, grid={"spacing": 1}, initial={"u": VP}, time={"steps": 99}, final=["u"]) as s:
        with pytest.raises(wavesmith.RunError, match="blew up"):
            s.run()
        assert not s.run(initial_u=0 * VP)["final_u"].any()
    with pytest.raises(wavesmith.InputError, match="closed"):
        s.run()
    with pytest.warns(wavesmith.InputWarning, match="points per wavelength") as caught:
        small(sources=[{**SOURCE, "wavelet": wavesmith.ricker(90)}]).run()
    assert caught[0].filename == __file__


def test_threads_run_their_own_simulations():
    models = [VP * np.float32(1 - k / 50) for k in range(4)]
    expected = [small().run(vp=vp)["vz"] for vp in models]
    with ThreadPoolExecutor(4) as pool:
        assert np.array_equal(list(pool.map(lambda vp: small().run(vp=vp)["vz"], models)), expected)


def test_the_gil_is_released(tmp_path):
    """The script cannot end until a Python thread has run."""
    waiting, go = tmp_path / "waiting", tmp_path / "go"
    text = f"""io.open('{waiting}', 'w'):close()
        local limit = os.time() + 60
        while not io.open('{go}') do assert(os.time() < limit, 'no thread ran') end
        error('released')"""

    def release():
        while not waiting.exists():
            threading.Event().wait(0.01)
        go.touch()

    threading.Thread(target=release, daemon=True).start()
    with pytest.raises(wavesmith.Error, match="released"):
        wavesmith.Simulation.from_text(text)


def test_ctrl_c_stops_a_run_and_leaves_the_simulation_usable():
    child = python(
        """
import signal, wavesmith as ws
signal.signal(signal.SIGINT, signal.default_int_handler)
loud = ws.Lua("function(x, z) if x + z == 0 then print('running'); io.stdout:flush() end return 1 end")
s = ws.Simulation("scalar", grid=dict(nx=99, nz=99, spacing=9), model=dict(vp=2000), initial=dict(p=loud),
                  time=dict(steps=400_000_000), final=["p"], threads=1)
try:
    s.run()
except KeyboardInterrupt:
    print("stopped, and then at step", next(s.steps(3)).step)
"""
    )
    try:
        assert child.stdout.readline() == "running\n"
        child.send_signal(signal.SIGINT)
        out, errors = child.communicate(timeout=120)
    finally:
        child.kill()
    assert "stopped, and then at step 3" in out, errors


def test_the_example_runs_without_pytorch():
    out, errors = python(
        f"sys.modules['torch'] = None\n{(ROOT / 'examples/python/gather.py').read_text()}"
    ).communicate()
    assert "vz is (1, 116, 751)" in out, errors

"""The gradient command and the methods for derivatives, as users meet them."""

import shutil

import numpy as np
import pytest
from driver import ROCK, misfit, names

TRUTH = {**ROCK, "vp": 3100}
LAYERS = {"all": "absorb(8, { speed = 3300 })"}
SHOTS = [
    {"sources": [{"at": [153.7, 141.2], "wavelet": "ricker(15, 0.08)", "force": [0.6e9, 0.8e9]}]},
    {"sources": [{"at": [250, 60], "wavelet": "ricker(15, 0.08)", "pressure": 1e12}], "receivers": [[100, 100]]},
]
CASE = {"boundary": LAYERS, "sources": None, "shots": SHOTS, "time": {"duration": 0.2, "dt": 0.001, "sample": 0.002}}


def gradient(ws, observed, *words, preamble="", **changes):
    return ws.run(ws.script(preamble, **{**CASE, **changes}), "--observed", observed.folder, *words, command="gradient")


def simulate(ws, **changes):
    return ws.simulate(**{**CASE, **changes})


def half_squares(a, b):
    return 0.5 * np.sum((a.astype(float) - b) ** 2)


def test_files_and_misfit(ws):
    observed = simulate(ws, model=TRUTH)
    out = ws.run(ws.script(**CASE), "--observed", observed.folder, command="gradient", pictures=True)
    assert out.report["misfit"] == pytest.approx(half_squares(simulate(ws)["vz"], observed["vz"]), rel=1e-4, abs=0)
    assert out.report["command"] == "gradient" and out.report["inputs"][-1]["path"].endswith("vz.npy")
    for name in ROCK:
        assert out[f"gradient_{name}"].shape == (41, 31) and out[f"gradient_{name}"].dtype == np.float32
        assert f"gradient_{name}.png" in out.report["files"]
    assert out["gradient_vp"].sum() < 0 and "warning" not in out.stderr


@pytest.mark.parametrize("top", ['"free"', "absorb(5, { speed = 3300 })"])
@pytest.mark.parametrize(
    "kind", [{"force": [1, 2]}, {"pressure": 1}, {"moment_rate": {"xx": 1, "xz": 2}}, {"into": {"vz": 1}}], ids=str
)
def test_each_source_with_each_quantity_in_one_cell(ws, kind, top):
    """One script gives the gradient and the central difference of each quantity's energy."""
    ending = """
    local function model(h)
      local function rough(v) return function(x, z) return v * (1 + h * math.sin(0.7 * x + 0.3 * z + v)) end end
      return { vp = rough(3000), vs = rough(1700), rho = rough(2200) }
    end
    local function energy(trace) local sum = 0 for k = 1, #trace do sum = sum + trace[k]^2 / 2 end return sum end
    local plus, minus = sim:with { model = model(1e-5) }:run(), sim:with { model = model(-1e-5) }:run()
    for _, name in ipairs(sim.record) do
      local function loss(results) return energy(results[name][1]), { [name] = results[name] } end
      local g, slope = sim:with { model = model(0) }:gradient { loss = loss, out = false }, 0
      for material, f in pairs(model(1)) do
        local base = model(0)[material](0, 0)
        for i = 1, 15 do
          for k = 1, 14 do slope = slope + g["gradient_" .. material][i][k] * (f(10 * i - 10, 10 * k - 10) - base) end
        end
      end
      print(slope / ((energy(plus[name][1][1]) - energy(minus[name][1][1])) / 2e-5))
    end"""
    script = ws.script(
        ending=ending,
        precision='"float64"',
        interfaces='"plain"',  # a gradient is by values on the nodes, so the functions must be taken there
        grid={"nx": 15, "nz": 14, "spacing": 10},
        boundary={"all": "absorb(5, { speed = 3300 })", "top": top},
        time={"steps": 40, "dt": 0.001},
        sources=[{"at": [63, 2], "wavelet": "ricker(40, 0.02)", **kind}],
        receivers=[[66, 4]],
        record=names("vx", "vz", "sxx", "szz", "sxz", "p", "ux", "uz", "div", "curl"),
    )
    ratios = np.array(ws.run(script, "--backend", "tcc").stdout.split(), float)
    assert len(ratios) == 10 and np.abs(ratios - 1).max() < 1e-6


@pytest.mark.parametrize("physics", ["acoustic", "scalar"])
def test_by_the_samples_of_a_wavelet(ws, physics):
    """The misfit to silence is quadratic in the samples, so their product with its gradient is twice the misfit."""
    samples = np.random.default_rng(1).normal(size=101)
    np.save(ws.folder / "pulse.npy", samples)
    source = {"at": [150, 140], "wavelet": 'sampled("pulse.npy", 0.002)', "pressure": 1, "delay": 0.0031}
    keys = {"equations": f"physics.{physics}", "precision": '"float64"', "record": names("p"), "shots": None}
    keys["model"] = {"vp": 3000} if physics == "scalar" else {"vp": 3000, "rho": 1000}
    silence = simulate(ws, **keys, sources=[{**source, "pressure": 0}])
    out = gradient(ws, silence, "--by", "wavelets, initial_p", **keys, sources=[source])
    assert out["gradient_wavelets"].shape == (1, 1, 101) and out["gradient_initial_p"].shape == (41, 31)
    assert np.sum(out["gradient_wavelets"] * samples) == pytest.approx(2 * out.report["misfit"], rel=1e-11, abs=0)


@pytest.mark.parametrize("amplitude", [1, 1e9])
def test_float32_in_3d_keeps_its_range(ws, amplitude):
    keys = {
        "grid": {"nx": 13, "ny": 11, "nz": 12, "spacing": 20},
        "boundary": {"all": "absorb(4, { speed = 3300 })"},
        "time": {"steps": 60, "dt": 0.002},
        "shots": [{"sources": [{"at": [50, 90, 70], "wavelet": "ricker(15, 0.05)", "moment_rate": {"xz": amplitude}}]}],
        "receivers": [[200, 120, 150], [180, 30, 20]],
    }
    observed = simulate(ws, **keys, model={**ROCK, "vs": 1800}, precision='"float64"')
    single, double = (gradient(ws, observed, **keys, precision=f'"float{bits}"') for bits in (32, 64))
    for name in ROCK:
        assert misfit([single[f"gradient_{name}"]], [double[f"gradient_{name}"]]) < 1e-3


def test_weights_and_mixed_units(ws):
    record = names("p", "vz")
    observed, modelled = simulate(ws, model=TRUTH, record=record), simulate(ws, record=record)
    assert "different units" in gradient(ws, observed, record=record).stderr
    out = gradient(ws, observed, record=record, weights={"p": 1e-13, "vz": 2})
    expected = 1e-13 * half_squares(modelled["p"], observed["p"]) + 2 * half_squares(modelled["vz"], observed["vz"])
    assert out.report["misfit"] == pytest.approx(expected, rel=1e-4, abs=0) and "warning" not in out.stderr
    only = gradient(ws, observed, record=record, weights={"p": 0, "vz": 2})
    assert misfit([only["gradient_vp"]], [2 * gradient(ws, observed)["gradient_vp"]]) < 1e-6


@pytest.mark.parametrize("form", ["segy", "su"])
def test_seismic_formats_give_the_same_bits(ws, form):
    data = [ws.run(ws.script(**CASE, model=TRUTH), "--format", name) for name in ("npy", form)]
    assert np.array_equal(*(gradient(ws, observed)["gradient_vs"] for observed in data))


def test_memory_cap_keeps_the_bits_and_the_other_options_come_close(ws):
    observed = simulate(ws, model=TRUTH)
    whole, capped = gradient(ws, observed), gradient(ws, observed, "--memory", "1MB")
    assert capped.report["memory"]["bytes"] <= 1e6 < whole.report["memory"]["bytes"]
    assert np.array_equal(whole["gradient_vp"], capped["gradient_vp"])
    for words in ["--every", 3], ["--memory", "1 MiB", "--compressed"]:
        assert 0 < misfit([gradient(ws, observed, *words)["gradient_vp"]], [whole["gradient_vp"]]) < 0.03


def test_200_megabytes_do_where_all_steps_would_take_5_gigabytes(ws):
    keys = {"grid": {"nx": 400, "nz": 400, "spacing": 10}, "time": {"steps": 2500, "dt": 0.001}}
    script = ws.script(**keys, loss="function(results) return 0, { vz = results.vz } end")
    whole, capped = (ws.run(script, "--memory", size, command="gradient") for size in ("9GB", "200MB"))
    assert capped.report["memory"]["bytes"] <= 200e6 < whole.report["memory"]["bytes"]
    assert whole["gradient_vs"].any() and np.array_equal(whole["gradient_vs"], capped["gradient_vs"])


def test_a_script_with_no_sampling_takes_that_of_the_data(ws):
    observed = simulate(ws, model=TRUTH, time={"duration": 0.2})
    assert gradient(ws, observed, time={"duration": 0.2}).report["sample"] == observed.report["sample"]


OWN_L2 = """function(modelled, observed, about)
  assert(about.name == "vz" and about.sample == 0.002 and #modelled == 3 - about.shot)
  local sum, derivative = 0, {}
  for r = 1, #modelled do
    derivative[r] = {}
    for k = 1, #modelled[r] do
      derivative[r][k] = modelled[r][k] - observed[r][k]
      sum = sum + derivative[r][k]^2 / 2
    end
  end
  return sum, derivative
end"""


def test_a_misfit_written_in_lua(ws):
    observed = simulate(ws, model=TRUTH)
    assert np.array_equal(gradient(ws, observed, misfit=OWN_L2)["gradient_vp"], gradient(ws, observed)["gradient_vp"])


def test_correlation_ignores_amplitude_and_has_its_gradient(ws):
    keys = {"precision": '"float64"', "misfit": '"correlation"'}
    observed = simulate(ws, model=TRUTH, **keys)
    first = gradient(ws, observed, **keys)
    np.save(observed.folder / "vz.npy", 7 * observed["vz"])
    ends = [gradient(ws, observed, **keys, model={**ROCK, "vp": vp}).report["misfit"] for vp in (2999.99, 3000.01)]
    assert np.mean(ends) == pytest.approx(first.report["misfit"], rel=1e-6)
    assert first["gradient_vp"].sum() == pytest.approx((ends[1] - ends[0]) / 0.02, rel=1e-6)


def test_born_and_the_hessian(ws):
    """Born data are the change of the traces; fed back as the residual, they give the Hessian's product."""
    bump = "function(x, z) return 1e-2 * math.exp(-((x - 200)^2 + (z - 150)^2) / 3e3) end"
    ending = f"""local bump = {bump}
    sim:born {{ change = {{ vp = bump }}, out = "born" }}
    sim:hessian {{ change = {{ vp = bump }}, by = {{ "vp", "rho" }}, weights = {{ vz = 3 }}, out = "hessian" }}
    for sign = -1, 1, 2 do
      sim:with {{ model = {{ vp = function(x, z) return 3000 + sign * bump(x, z) end, vs = 1732, rho = 2200 }} }}
        :run {{ out = "moved" .. sign }}
    end"""
    ws.run(ws.script(ending=ending, **CASE, precision='"float64"'))
    born, above, below = (np.load(ws.folder / name / "vz.npy") for name in ("born", "moved1", "moved-1"))
    assert misfit(born, (above - below) / 2) < 1e-6
    script = ws.script(**CASE, precision='"float64"')
    image = ws.run(script, "--observed", "born", "--scattered", command="migrate")
    for name in "vp", "rho":
        assert misfit([np.load(ws.folder / f"hessian/hessian_{name}.npy")], [3 * image[f"image_{name}"]]) < 1e-10


def test_refusals(ws):
    observed = simulate(ws, model=TRUTH)

    def refusal(*words, **changes):
        return ws.refusal(ws.script(**{**CASE, **changes}), "--observed", observed.folder, *words, command="gradient")

    assert "--observed DIR" in ws.refusal(ws.script(**CASE), command="gradient")
    assert "no p.npy, p.sgy or p.su" in refusal(record=names("p"))
    assert "replace the observed data" in refusal("--out", observed.folder)
    assert "did you mean 'rho'" in refusal("--by", "vp,roh")
    assert "200MB" in refusal("--memory", "200") and "200MB" in refusal("--memory", "3 apples")
    assert "did you mean 'vz'" in refusal(weights={"vzz": 1})
    assert "weights.vz must be a number, 0 or more" in refusal(weights={"vz": -1})
    assert "case.lua:" in refusal(misfit="function() return 1 end")
    assert "2 x 101 finite numbers" in refusal(misfit="function() return 1, { { 1 } } end")
    assert "nothing changes" in ws.refusal(ws.script(ending="sim:born {}"))
    assert "shots, sources and samples" in ws.refusal(ws.script(ending="sim:born { change = { wavelets = { 1 } } }"))
    traces = observed["vz"]
    traces[1, 0, 7] = np.nan
    np.save(observed.folder / "vz.npy", traces)
    assert "sample 7 of trace 2 (shot 1)" in refusal()
    shutil.copy(observed.folder / "vz.npy", observed.folder / "vz.SGY")
    assert "in 2 formats" in refusal()
    assert not (ws.folder / "out").exists()

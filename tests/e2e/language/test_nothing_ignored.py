"""Every argument, key, setting and flag acts or is refused."""

import re

import numpy as np
import pytest
from driver import PROGRAM


def test_every_function_refuses_an_extra_argument(ws):
    """All but min and max, which take any number."""
    annotations = (PROGRAM.parent / "dsl/wavesmith.lua").read_text()
    defined = set(re.findall(r"^(?:function )?(\w+)(?:\(| =)", annotations, re.M))
    script = "if type(_G.NAME) == 'function' then print('NAME', select(2, pcall(NAME, 1, 1, 1, 1))) end\n"
    output = ws.run(ws.write("".join(script.replace("NAME", name) for name in defined - {"min", "max"}))).stdout
    messages = dict(line.split("\t") for line in output.splitlines())
    assert len(messages) > 40 and messages["Dx"] == "Dx takes 1 argument, but got 4"
    assert all(re.match(rf"{name} takes [0123] argument", message) for name, message in messages.items())


@pytest.mark.parametrize(
    ("ending", "words"),
    [
        ("sim:with({}, {})", "sim:with, with sim, takes 2"),
        ("ricker(5)(0, 1)", "a wavelet takes 1 argument"),
        ("physics.viscoelastic({ reference = 5 }, 3)", "physics.viscoelastic takes 1 argument"),
        ("return sim, sim", "several simulations"),
        ("sim:run { by = 'vp' }", "run takes no by"),
        ("sim:run { script_runs = false }", "run takes no script_runs"),
        ("sim:run { 'out' }", "run takes no value without a name"),
        ("sim:run { order = 8 }", "write sim:with { order = ... }:run()"),
        ("sim:run { out = false, format = 'segy' }", "format is about files"),
        ("sim:run { dt = 0.0005 }", "the simulation gives dt"),
        ("sim:born { change = { vp = 1 }, every = 2 }", "born takes no every"),
        ("sim:hessian { change = { vp = 1 }, observed = 'data' }", "hessian takes no observed"),
        ("sim:gradient { observed = 'data', save_state = true }", "gradient takes no save_state"),
        ("sim:gradient { observed = 'data', iterations = 2 }", "gradient takes no iterations"),
        ("sim:gradient { loss = print, weights = { vz = 2 } }", "weights has no use beside a loss"),
        ("sim:with { loss = print }:gradient { misfit = 'l2' }", "needs observed data"),
        ("sim:migrate { observed = 'data', batch = 2 }", "migrate takes no batch"),
        ("shots_at({ { 1, 2 } }, sim.sources[1])", "has at, but each shot has its own point"),
        ("sim:with { weights = { vx = 2 } }", "no key or recorded quantity 'vx'"),
        ("sim:with { weights = { centred = { 2 / 3, -1 / 12 } } }", "they take staggered"),
        ("sim:with { weights = { staggered = { 9 / 8, 1 / 24 } } }", "do not differentiate: they give 1.25 times"),
        ("sim:with { weights = { staggered = { 1, 0 }, second = { 4 / 3, 1 / 12 } } }", "second do not differentiate"),
        ("sim:with { boundary = 'periodic', aperture = 100 }", "aperture limits no axis"),
        ("sim:with { receivers = { { 1, 2, y = 3 } } }", 'but has the key "y"'),
        ("sim:with { receivers = { { 1, 2 }, nil, { 3, 4 } } }", "a list with a gap"),
        ("sim:with { receivers = line({ 0, 0 }, { 9, 9 }, 3e6) }", "3000000 points are too many"),
        ("local p, all = { 1, 2 }, {} for k = 1, 2^21 do all[k] = p end sim:with { receivers = all }", "too many"),
    ],
)
def test_in_a_script(ws, ending, words):
    assert words in ws.refusal(ws.script(ending=ending))


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("local u = field('u') field('v') Next[u] = u", ":1: the field v has no equation"),
        ("local u = field('u') Next[u] = u({ x = 1 }, { z = 1 })", "A neighbour is written"),
        ("material('c', { hint = 'is it km/s?' })", "give both, or neither"),
    ],
)
def test_in_equations(ws, body, words):
    keys = dict.fromkeys(["model", "sources", "record", "boundary"])
    assert words in ws.refusal(ws.script(f"local own = equations(function() {body} end)", equations="own", **keys))


def test_a_field_can_be_told_to_keep_its_initial_value(ws):
    preamble = "local own = equations(function() local u, k = field('u'), field('k') Dt[u] = k Dt[k] = 0 end)"
    keys = dict.fromkeys(["model", "sources", "record", "receivers", "boundary"])
    out = ws.simulate(preamble, equations="own", initial={"k": 2}, final='"u"', **keys)
    np.testing.assert_allclose(out["final_u"], 0.299, rtol=1e-5)  # half a step before the end


def test_inherited_keys_count(ws):
    model = "setmetatable({ vp = 3000 }, { __index = { vs = 1732, rho = 2200 } })"
    assert np.array_equal(ws.simulate(model=model)["vz"], ws.simulate()["vz"])


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["run", "case.lua", "n=1", "n=2"], "n is given twice"),
        (["run", "case.lua", "--backend", "cpu", "--device", "1"], "--device picks a GPU"),
        (["--version", "run"], "takes nothing after it"),
        (["help", "run", "check"], "takes nothing after it"),
    ],
)
def test_on_the_command_line(ws, words, message):
    ws.script('option("n", 0)')
    done = ws.call(*words)
    assert done.returncode == 2 and message in done.stderr

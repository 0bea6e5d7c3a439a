"""A mistake in a script is refused at its line, in the user's terms."""

import pytest

SCRIPT = """\
local wave = equations(function()
  local v, p = field("v", "x"), field("p")
  local c = material("c", { unit = "m/s", above = 0, max = 9000 })
  Dt[v] = -Dx(p)
  Dt[p] = -c^2 * Dx(v)
  source("push", function(a) return { [v] = a / c } end)
end)
local grid = {
  nx = 50, -- a comment with { and a quote "
  spacing = 10,
}
return simulation {
  equations = wave,
  order = option("order", 4),
  grid = grid,
  model = { c = 2000 },
  boundary = { all = absorb(10) },
  time = { duration = 0.1 },
  sources = {
    { at = { 100 }, wavelet = ricker(10), push = 1 },
    { at = { 200 }, wavelet = gaussian(10),
      into = { p = 1 } },
  },
  receivers = line(0, 400, 5),
  record = { "p" },
}
"""

MISTAKES = [
    ("Dx(p)", "Dz(p)", 4, "this 1D grid has only x"),
    ("Dx(p)", "Dx(pp)", 4, "'pp' is not defined; did you mean 'p'?"),
    ("Dx(p)", "Dx(nil)", 4, "needs an expression or a number, not nil"),
    ("Dx(p)", "Dx(p) * dz", 4, "axis z"),
    ("Dx(p)", "Dx(p{ x = 40 })", 4, "from -32 to 32"),
    ("Dx(p)", "Dx(p){ x = 1 }", 4, "shift inside"),
    ("Dx(p)", "c(p)", 4, "is a * missing?"),
    ("Dx(p)", "where(c < 1, 0, 1)", 4, "lt(a, b)"),
    ("Dx(p)", "where(c == 1, 0, 1)", 4, "eq(a, b)"),
    ("Dx(p)", "harmonic(p)", 4, "reads a field"),
    ("Dx(p)", "nearby(p)", 4, "reads a field"),
    ("Dx(p)", "inside(c) * Dx(p)", 4, "reads none"),
    ("Dx(p)", "Dx(p) + Dt[p]", 4, "only a Dtt equation may"),
    ("Dx(p)", "Dx(p) +", 5, "near '='"),
    ("-Dx(p)", "\u2212Dx(p)", 4, "long dash"),
    ("Dt[v] = -Dx(p)", "local e = p for _ = 1, 3000 do e = e + v end", 4, "2000 operations deep"),
    ("Dt[v] = -Dx(p)", "for k = 1, 1e9 do local _ = p * k end", 4, "1048576 operations"),
    ("Dt[v] = -Dx(p)", 'for k = 1, 200 do field("f" .. k) end', 4, "at most 128 fields"),
    ("Dt[p] =", "Dt[v] =", 5, "Dt[v] is given at line 4 already"),
    ("Dt[p] =", "Next[p] =", 5, "only one of Dt, Dtt and Next"),
    ("Dt[p] =", "Dt[c] =", 5, "not the material c"),
    ('field("p")', 'field("v")', 2, "'v' is the name of the field at line 2"),
    ('"v", "x"', '"v", "w"', 2, 'such as "x" or "xz"'),
    ("unit =", "units =", 3, "did you mean 'unit'?"),
    ("a / c", "a / p", 20, "reads a field"),
    ("nx = 50", "nx = 50.5", 9, "grid.nx must be a whole number"),
    ("spacing = 10", "spaceing = 10", 10, "did you mean 'spacing'?"),
    ("spacing = 10", 'spacing = "10"', 10, 'not "10"'),
    ("equations = wave", "equations = physics.elastik", 13, "did you mean 'elastic'?"),
    ("equations = wave", "equations = physics.viscoelastic", 13, "reference = 10"),
    ("equations = wave", "equations = physics.viscoelastic { bnad = { 1, 2 } }", 13, "did you mean 'band'?"),
    ("equations = wave", "equations = physics.vti", 13, "2D or 3D"),
    ('"order", 4', '"order", 5', 14, "even number from 2 to 16"),
    ('order = option("order", 4)', "weights = { staggered = { 1 } }", 14, "2 weights at order 4"),
    ("c = 2000", "C = 2000", 16, "no material 'C'; did you mean 'c'?"),
    ("c = 2000", "", 16, "model.c is missing"),
    ("c = 2000", "c = 0 / 0", 16, "not NaN"),
    ("c = 2000", "c = 9001", 16, "c must be at most 9000 m/s"),
    ("c = 2000", "c = { 1, 2, 3 }", 16, "is 3, but the grid is 50"),
    ("c = 2000", "c = function(x) if x < 70 then return 1 end end", 16, "returns nothing at (70"),
    ("c = 2000", "c = function(z, x) return x end", 16, "positions on this grid are (x)"),
    ("c = 2000", 'c = "absent.npy"', 16, "absent.npy"),
    ("c = 2000", 'c = { file = "a.npy", scael = 2 }', 16, "did you mean 'scale'?"),
    ("c = 2000", 'c = { file = "a.npy", origin = { 1, 2 } }', 16, "origin must be { x } on this 1D grid"),
    ("line(0, 400, 5)", '{ file = "a.csv", y = 2 }', 24, "receivers.y is no axis of a 1D grid"),
    ("all = absorb(10)", "top = absorb(10)", 17, "no side 'top'"),
    ("absorb(10)", '"absorb"', 17, "absorb(20)"),
    ("absorb(10)", "fixed { q = 0 }", 17, "no field 'q'"),
    ("all = absorb(10)", 'left = "periodic"', 17, "only one of left and right"),
    ("duration = 0.1", "duration = 0.1, steps = 5", 18, "either duration or steps"),
    ("push = 1", "psuh = 1", 20, "did you mean 'push'?"),
    (", push = 1", "", 20, "give it into or push"),
    ("push = 1", "push = 1, into = { p = 1 }", 20, "has both into and push"),
    ("{ 100 }", "{ 100, 5 }", 20, "must be { x } on this 1D grid"),
    ("ricker(10)", "ricker", 20, "needs its arguments"),
    ("ricker(10)", "ricker(-1)", 20, "above 0"),
    ("ricker(10)", "function(t) return 1 / (t - t) end", 20, "returns an infinity"),
    ("{ p = 1 }", "{ q = 1 }", 22, "sources[2].into has no field 'q'"),
    ("receivers =", "recievers =", 24, "did you mean 'receivers'?"),
    ('{ "p" }', '{ "P" }', 25, "did you mean 'p'?"),
    ('{ "p" }', '{ "p", "p" }', 25, "twice"),
    ('{ "p" }', '{ "c" }', 25, "names the material 'c'"),
    ('{ "p" }', '"p", snapshots = { fields = "p", every = 1, slice = { x = 999 } }', 25, "from x = 0 to 490"),
    ("return simulation", "simulation", 12, "put return before it"),
    ("local grid = {", "os.exit(0) local grid = {", 8, "cannot end the program"),
]


@pytest.mark.parametrize(("right", "wrong", "line", "words"), MISTAKES, ids=[row[3] for row in MISTAKES])
def test_mistake(ws, right, wrong, line, words):
    assert right in SCRIPT
    script = ws.write(SCRIPT.replace(right, wrong, 1))
    message = ws.refusal(script)
    assert f"{script}:{line}: " in message and words in message
    assert not (ws.folder / "out").exists()


@pytest.mark.parametrize(
    ("word", "words"),
    [("oder=2", "no option 'oder'; did you mean 'order'?"), ("order=high", "is a number"), ("order", "name=value")],
)
def test_mistaken_option(ws, word, words):
    assert words in ws.refusal(ws.write(SCRIPT), word)


def test_a_key_given_to_with_has_its_own_line(ws):
    text = SCRIPT.replace("return simulation", "local sim = simulation") + "return sim:with {\n  order = 3,\n}\n"
    assert "case.lua:28: order" in ws.refusal(ws.write(text))


@pytest.mark.parametrize(("key", "words"), [("record", "record nothing"), ("receivers", "has no receivers")])
def test_half_a_recording_draws_a_warning(ws, key, words):
    assert words in ws.simulate(**{key: None}).stderr


def test_a_sample_in_milliseconds_draws_a_warning(ws):
    script = ws.write(SCRIPT.replace("duration = 0.1", "duration = 0.1, sample = 0.25"))
    assert ":18: time.sample is longer than the duration" in ws.run(script).stderr


def test_a_long_path_is_not_shortened(ws):
    script = ws.folder / ("long " * 20) / "case.lua"
    script.parent.mkdir()
    script.write_text("\nreturn #5")
    assert ws.refusal(script).startswith(f"{script}:2: attempt")


@pytest.mark.parametrize(("text", "words"), [(" \n", "is empty"), ("\x93NUMPY\x01\x00", "not plain text")])
def test_a_file_that_is_no_script(ws, text, words):
    assert words in ws.refusal(ws.write(text))


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8-sig", "\r\n"), ("utf-8", "\r"), ("utf-16", "\r\n")])
def test_scripts_as_editors_save_them(ws, encoding, newline):
    expected = ws.run(ws.write(SCRIPT))["p"]
    script = ws.folder / "séisme $(x) 'one'.LUA"
    script.write_text(SCRIPT, encoding=encoding, newline=newline)
    assert expected.any() and ws.run(script)["p"].tobytes() == expected.tobytes()
    script.write_text(SCRIPT.replace("record", "recrod"), encoding=encoding, newline=newline)
    assert ":25: " in ws.refusal(script)

"""Equations, models and wavelets written in Python give the bits of the same in Lua."""

import math
import pickle
import sys

import numpy as np
import pytest
from driver import PACKAGE

sys.path.insert(0, str(PACKAGE))
import wavesmith as ws  # noqa: E402
from wavesmith import Dt, Dtt, Dx, Dxx, Dz, Next, field, material  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore::wavesmith.InputWarning")


def run(equations, **changes):
    keys = {
        "grid": {"nx": 21, "nz": 17, "spacing": 10},
        "model": {"c": 1500},
        "time": {"steps": 30, "dt": 0.002},
        "sources": [{"at": (100, 60), "wavelet": ws.ricker(15, 0.04), "into": {"p": 1}}],
        "final": ["p"],
        "backend": "reference",
    }
    final = ws.Simulation(equations, **keys | changes).run()["final_p"]
    assert final.any()
    return final.tobytes()


@ws.equations
def sound(axes):
    p, c = field("p", unit="Pa"), material("c", above=0, plausible=(100, 9000))
    v, D = {axis: field(f"v{axis}", axis) for axis in axes}, {"x": Dx, "z": Dz}
    for axis in axes:
        Dt[v[axis]] = -D[axis](p) / ws.harmonic(ws.sqrt(c))
    Dt[p] = (
        -(c**2) * (Dx(v["x"]) + Dz(v["z"]))
        - ws.where(ws.coordinate("x") > 150, np.float64(20) * ws.max(c, 2) / c, 0) * p
    )
    ws.traction("z", [p])
    ws.observable("twice", 2 * p, unit="Pa")
    ws.ensure(c < 1e4, "too fast")
    ws.source("push", lambda force: {v["x"]: force[0] * c, v["z"]: force[1]})
    ws.source("named", lambda parts: {p: parts["a"] - parts["b"]}, differentiate=True)
    ws.source("single", lambda size: {p: size})


SOUND = ws.Lua("""equations(function()
  local p, c, vx, vz = field("p"), material("c"), field("vx", "x"), field("vz", "z")
  Dt[vx] = -Dx(p) / harmonic(sqrt(c))
  Dt[vz] = -Dz(p) / harmonic(sqrt(c))
  Dt[p] = -c^2 * (Dx(vx) + Dz(vz)) - where(lt(150, coordinate("x")), 20 * max(c, 2) / c, 0) * p
  traction("z", { p })
  source("push", function(force) return { [vx] = force[1] * c, [vz] = force[2] } end)
  source("named", function(parts) return { [p] = parts.a - parts.b } end, { differentiate = true })
  source("single", function(size) return { [p] = size } end)
end)""")


@pytest.mark.parametrize("kind", [{"push": (1, 2)}, {"named": {"a": 3, "b": 1}}, {"single": 4}])
def test_a_first_order_system_with_its_own_sources(kind):
    keys = {"sources": [{"at": (100, 60), "wavelet": ws.ricker(15, 0.04)} | kind], "boundary": {"top": "free"}}
    keys["time"] = {"steps": 30, "dt": 0.002}
    assert run(sound, **keys) == run(SOUND, **keys)


def test_the_other_statements():
    ratio = ws.dt / ws.dx

    def damped():
        p = field("p")
        Dtt[p] = material("c") ** 2 * Dxx(p) - 3 * Dt[p]

    def stencil():
        p = field("p")
        Next[p] = p + material("c") * ratio * (p(x=-1) - abs(p))

    for python, lua in (
        (damped, "Dtt[p] = c^2 * Dxx(p) - 3 * Dt[p]"),
        (stencil, "Next[p] = p + c * (dt / dx) * (p{x=-1} - abs(p))"),
    ):
        assert run(python) == run(ws.Lua(f'equations(function() local p, c = field("p"), material("c") {lua} end)'))


@pytest.mark.parametrize(
    ("slip", "words"),
    [
        (lambda p: ws.Dy(p), "uses the axis y"),
        (lambda p: field("p"), "is the name of the field at line"),
        (lambda p: material("k", units="Pa"), "unit"),
        (lambda p: p ^ 2, r"written \*\*"),
        (lambda p: max(p, 0), "neither true nor false"),
        (lambda p: ws.where(p == 0, 1, p), "use eq"),
        (lambda p: p * np.ones(3), "values on the grid are materials"),
        (lambda p: Dt(p), "square brackets"),
    ],
)
def test_errors_name_the_python_line(slip, words):
    with pytest.raises(ws.InputError, match=rf"^{__file__}:{slip.__code__.co_firstlineno}: .*{words}"):
        run(lambda: slip(field("p")))


@pytest.mark.parametrize(
    ("python", "lua"),
    [
        (lambda x, z: 1500 + x + 2 * z, "1500 + x + 2 * z"),
        (lambda x, z: 1500 if z < 75 else 1800, "z < 75 and 1500 or 1800"),
        (lambda x, z: 1500 + x * np.max([x, z]) / 256, "1500 + x * math.max(x, z) / 256"),
    ],
)
def test_models_are_functions_of_arrays_or_of_numbers(python, lua):
    assert run(sound, model={"c": python}) == run(sound, model={"c": ws.Lua(f"function(x, z) return {lua} end")})


def test_wavelets_are_functions():
    def shots(wavelet):
        return {"sources": None, "shots": ws.shots_at([(50, 50), (90, 50)], {"wavelet": wavelet, "single": 1})}

    python, lua = shots(lambda t: math.sin(60 * t) * t), shots(ws.Lua("function(t) return sin(60 * t) * t end"))
    assert run(sound, **python) == run(sound, **lua)


def test_a_functions_faults_reach_the_caller():
    with pytest.raises(KeyError, match="granite"):
        run(sound, model={"c": lambda x, z: {}["granite"]})
    with pytest.raises(ws.InputError, match="gives None at"):
        run(sound, model={"c": lambda x, z: None})
    with pytest.raises(ws.InputError, match="takes z as argument 1"):
        run(sound, model={"c": lambda z, x: 1500 + z})


def test_decorated_equations_can_be_pickled():
    assert pickle.loads(pickle.dumps(sound)) is sound

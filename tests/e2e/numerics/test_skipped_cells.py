"""A processor skips the cells that no wave has reached, and keeps the interpreter's bits."""

import numpy as np
import pytest
from driver import ROCK, names

SHAPE = (90, 70)
WAYS = [
    ("--schedule", "plain", "--threads", 2),
    ("--schedule", "wavefront:steps=5,back=3,x=3,z=24,batch=1", "--threads", 3),
]


def script(ws, physics="elastic", contrast=0.05, **changes):
    noise = np.random.default_rng(0).random(SHAPE)
    keys = {
        "equations": f"physics.{physics}",
        "order": 2,
        "grid": {"nx": SHAPE[0], "nz": SHAPE[1], "spacing": 10},
        "model": {name: ROCK[name] * (1 + contrast * noise) for name in (ROCK if physics == "elastic" else ["vp"])},
        "boundary": {"all": "absorb(4)"},
        "time": {"steps": 30, "dt": 0.001},
        "sources": [{"at": [850, 660], "wavelet": "ricker(150, 0.004)", "pressure": 1e9}],
        "receivers": [[800, 600], [880, 680]],
        "record": names("p"),
    }
    return ws.script(**{**keys, **changes})


@pytest.mark.parametrize("physics", ["scalar", "elastic"])
@pytest.mark.parametrize(
    "flags",
    [("--every", 1, "--by", "vp,wavelets"), ("--every", 3), ("--every", 1, "--memory", "2.2MB")],
    ids=["wavelets", "subsampled", "checkpoints"],
)
def test_a_gradient_keeps_its_bits(ws, physics, flags):
    observed = ws.run(script(ws, physics, contrast=0), "--backend", "tcc").folder
    path = script(ws, physics)
    expected, *others = (
        ws.run(path, "--observed", observed, *flags, *way, command="gradient")
        for way in [("--backend", "reference"), *(("--backend", "tcc", *way) for way in WAYS)]
    )
    assert expected["gradient_vp"][-20:].any() and not expected["gradient_vp"][:20].any()
    for name in ["gradient_vp", "gradient_wavelets"][: 1 + ("--by" in flags)]:
        assert all(other[name].tobytes() == expected[name].tobytes() for other in others)


@pytest.mark.parametrize("update", ["-(1 + a) * (u + Dxx(u))", "u + Dxx(u) + a"], ids=["negative zeros", "forced"])
def test_cells_that_change_without_a_wave_are_not_skipped(ws, update):
    forcing = np.zeros(SHAPE)
    forcing[5, 5] = 1
    path = script(
        ws,
        equations=f"equations(function() local u, a = field('u'), material('a') Next[u] = {update} end)",
        model={"a": forcing},
        boundary={"all": names("zero")[0]},
        sources=[{"at": [850, 660], "wavelet": "ricker(150, 0.004)", "into": {"u": 1}}],
        time={"steps": 31, "dt": 0.001},
        record=names("u"),
        final=names("u"),
    )
    expected = ws.run(path, "--backend", "reference")["final_u"]
    assert expected[0, :20].tobytes() != np.zeros_like(expected[0, :20]).tobytes()
    assert all(ws.run(path, "--backend", "tcc", *way)["final_u"].tobytes() == expected.tobytes() for way in WAYS)


BOX = (30, 34, 20)
SOLID = {
    "grid": {"nx": BOX[0], "ny": BOX[1], "nz": BOX[2], "spacing": 10},
    "sources": [{"at": [260, 300, 160], "wavelet": "ricker(150, 0.004)", "pressure": 1e9}],
    "receivers": [[x, y, 120] for x in (180, 220, 280) for y in (30, 230, 270, 320)],
    "time": {"steps": 24, "dt": 0.001},
}
WHOLE_ROWS = [
    ("--schedule", "plain", "--threads", 2),
    ("--schedule", "wavefront:steps=4,back=3,x=2,y=7,batch=1", "--threads", 3),
    ("--schedule", "wavefront:steps=3,back=5,x=3,y=9,batch=1", "--threads", 2),
]


@pytest.mark.parametrize("physics", ["scalar", "elastic"])
def test_a_sparse_tape_keeps_the_bits_in_3d(ws, physics):
    noise = 1 + 0.05 * np.random.default_rng(0).random(BOX)
    model = {name: ROCK[name] * noise for name in (ROCK if physics == "elastic" else ["vp"])}
    path = script(ws, physics, **SOLID, model=model, loss="function(results) return 0, results end")
    expected, *others = (
        ws.run(path, "--every", 2, *way, command="gradient")["gradient_vp"]
        for way in [("--backend", "reference"), *(("--backend", "tcc", *way) for way in WHOLE_ROWS)]
    )
    assert expected[-10:, -10:].any() and not expected[:5, :5].any()
    assert all(other.tobytes() == expected.tobytes() for other in others)


def test_a_sparse_tape_that_is_used_again_keeps_the_bits(ws):
    shots = [
        {"sources": [{"at": at, "wavelet": "ricker(150, 0.004)", "pressure": 1e9}]} for at in ([850, 660], [50, 40])
    ]
    keys = {"receivers": [[800, 600], [100, 100]], "loss": "function(results) return 0, results end"}
    path = script(ws, "scalar", sources=None, shots=shots, **keys)
    expected = ws.run(path, "--every", 2, "--backend", "reference", command="gradient")
    memory = int(0.6 * expected.report["memory"]["bytes"])
    found = ws.run(path, "--every", 2, "--backend", "tcc", "--memory", memory, command="gradient")
    assert found.report["memory"]["forward_runs"] > 1
    assert found["gradient_vp"].tobytes() == expected["gradient_vp"].tobytes()


@pytest.mark.parametrize(
    "update",
    ["u{ x = 1 } + u{ x = -1 } + u{ z = 1 } + u{ z = -1 }", "2 * u{ x = 1, z = 1 } + 2 * u{ x = -1, z = -1 }"],
    ids=["along axes", "diagonal"],
)
def test_the_adjoint_keeps_all_that_can_reach_a_source(ws, update):
    """These waves travel as fast as their stencils reach."""
    path = script(
        ws,
        equations=f"equations(function() local u, a = field('u'), material('a') Next[u] = a * ({update}) end)",
        model={"a": np.full(SHAPE, 0.25)},
        boundary={"all": names("zero")[0]},
        sources=[{"at": [450, 350], "wavelet": "function(t) return t < 0.004 and 1 or 0 end", "into": {"u": 1}}],
        receivers=[[450 + 10 * k, 350 + 10 * j] for k in range(-30, 31, 2) for j in (-k, 0, k)],
        time={"steps": 32, "dt": 0.001},
        record=names("u"),
        loss="function(results) return 0, results end",
    )
    expected, *others = (
        ws.run(path, "--every", 1, *way, command="gradient")["gradient_a"]
        for way in [("--backend", "reference"), *(("--backend", "tcc", *way) for way in WAYS)]
    )
    assert expected[:20].any() and all(other.tobytes() == expected.tobytes() for other in others)

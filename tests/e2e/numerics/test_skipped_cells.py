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

"""In 3D a GPU fuses stages, and skips the cells that no wave has reached. Neither changes a bit."""

import numpy as np
import pytest
from driver import ROCK, names

# Large enough for a middle, and for cells that the waves do not reach.
SHAPE = (33, 11, 44)
PLACES = [[20, 30, 10], [310, 70, 420]]
MATERIALS = {"scalar": ["vp"], "acoustic": ["vp", "rho"], "elastic": ["vp", "vs", "rho"]}


def script(ws, physics, order, places=PLACES, **changes):
    noise = np.random.default_rng(0).random(SHAPE)
    keys = {
        "equations": f"physics.{physics}",
        "order": order,
        "grid": {**dict(zip(("nx", "ny", "nz"), SHAPE, strict=True)), "spacing": 10},
        "model": {name: ROCK[name] * (1 + 0.05 * noise) for name in MATERIALS[physics]},
        "boundary": {"all": "absorb(3)"},
        "time": {"steps": 7, "dt": 0.001},
        "sources": None,
        "shots": [{"sources": [{"at": at, "wavelet": "ricker(150, 0.004)", "pressure": 1e9}]} for at in places],
        "receivers": [[40, 40, 30], [300, 50, 400]],
        "record": names("p"),
    }
    return ws.script(**{**keys, **changes})


def stages(ws, path, stage):
    return ws.call("emit", path, "--target", "cuda", "--stage", stage).stdout.count("(every step)")


@pytest.mark.parametrize("physics", ["scalar", "acoustic"])
def test_a_step_becomes_one_stage(ws, physics):
    path = script(ws, physics, 4)
    assert (stages(ws, path, "round"), stages(ws, path, "fuse")) == (2, 1)


def test_a_step_that_would_work_out_too_much_twice_is_left_alone(ws):
    assert stages(ws, script(ws, "elastic", 4), "fuse") == 2


@pytest.mark.parametrize(("physics", "order"), [("scalar", 8), ("acoustic", 4)])
def test_a_run_keeps_its_bits(ws, gpu, physics, order):
    # Fewer cells would be checked after every step, and the step after a check skips nothing.
    path = script(ws, physics, order, 4 * PLACES, final=names("p"), time={"steps": 5, "dt": 0.001})
    plain, fused = ws.run(path, "--backend", "tcc"), ws.run(path, "--backend", "cuda")
    assert plain["final_p"][0, :8].any() and not plain["final_p"][0, -1].any()
    assert all(fused[name].tobytes() == plain[name].tobytes() for name in ("p", "final_p"))


@pytest.mark.parametrize(("physics", "order"), [("scalar", 4), ("elastic", 2)])
def test_a_gradient_keeps_its_bits(ws, gpu, physics, order):
    observed = ws.run(script(ws, physics, order, model={name: ROCK[name] for name in MATERIALS[physics]})).folder
    path = script(ws, physics, order)
    plain, fused = (
        ws.run(path, "--observed", observed, "--every", 2, "--backend", backend, command="gradient")["gradient_vp"]
        for backend in ("tcc", "cuda")
    )
    assert plain.any() and fused.tobytes() == plain.tobytes()

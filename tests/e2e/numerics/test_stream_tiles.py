"""Streaming tiles beside a free surface have code, overlaps and lengths of their own."""

import numpy as np
import pytest
from driver import ROCK, names


def rough_model(shape):
    noise = np.random.default_rng(0).random(shape)
    return noise, {name: value * (1 + 0.05 * noise) for name, value in ROCK.items()}


@pytest.mark.parametrize(
    ("depth", "steps", "side"), [(40, 2, "top"), (91, 2, "top"), (150, 2, "top"), (150, 4, "top"), (150, 2, "bottom")]
)
def test_tiles_beside_a_free_surface_keep_the_bits(ws, gpu, depth, steps, side):
    noise, model = rough_model((60, depth))
    script = ws.script(
        grid={"nx": 60, "nz": depth, "spacing": 10},
        model=model,
        initial={"vz": noise},
        boundary={"all": "absorb(6)", side: '"free"'},
        time={"steps": 8, "dt": 0.001},
        receivers=[[90, 0]],
        final=names("vx"),
    )
    plain, streamed = (
        ws.run(script, "--backend", "tcc"),
        ws.run(script, "--backend", "cuda", "--schedule", f"stream:steps={steps},x=24"),
    )
    assert plain["final_vx"].any() and streamed["final_vx"].tobytes() == plain["final_vx"].tobytes()


def test_a_gradient_below_a_free_surface_keeps_the_bits(ws, gpu):
    depths = np.linspace(0, 890, 9).tolist()
    script = ws.script(
        grid={"nx": 40, "nz": 90, "spacing": 10},
        model=rough_model((40, 90))[1],
        boundary={"all": "absorb(6)", "top": '"free"'},
        time={"steps": 24, "dt": 0.001},
        sources=[{"at": [190, z], "wavelet": "ricker(60, 0.005)", "force": [1, 1]} for z in depths],
        receivers=[[220, z] for z in depths],
    )
    observed = ws.folder / "observed"
    observed.mkdir()
    np.save(observed / "vz.npy", 0 * ws.run(script, "--backend", "tcc")["vz"])
    plain, streamed = (
        ws.run(script, "--observed", observed, "--every", 3, "--backend", *way, command="gradient")["gradient_vp"]
        for way in (["tcc"], ["cuda", "--schedule", "stream:steps=2,back=2"])
    )
    assert plain[:, 0].any() and plain[:, -1].any() and streamed.tobytes() == plain.tobytes()

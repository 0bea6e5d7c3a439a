"""Streaming tiles overlap by less away from a free surface, whose stencils are longer."""

import numpy as np
import pytest
from driver import ROCK, names


@pytest.mark.parametrize("depth", [91, 150])
def test_tiles_below_a_free_surface_keep_the_bits(ws, gpu, depth):
    noise = np.random.default_rng(0).random((20, depth))
    script = ws.script(
        grid={"nx": 20, "nz": depth, "spacing": 10},
        model={name: value * (1 + 0.05 * noise) for name, value in ROCK.items()},
        initial={"vz": noise},
        boundary={"all": "absorb(6)", "top": '"free"'},
        time={"steps": 8, "dt": 0.001},
        receivers=[[90, 0]],
        final=names("vx"),
    )
    plain, streamed = (
        ws.run(script, "--backend", "tcc"),
        ws.run(script, "--backend", "cuda", "--schedule", "stream:steps=2"),
    )
    assert plain["final_vx"].any() and streamed["final_vx"].tobytes() == plain["final_vx"].tobytes()

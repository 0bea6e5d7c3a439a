"""Tiles that follow each other as closely as they may give the bits of whole passes, forwards and backwards."""

import numpy as np
import pytest
from driver import ROCK, names

SHAPE = (9, 10, 11)
ROUGH = 1 + 0.05 * np.random.default_rng(0).random(SHAPE)
ENERGY = "function(results) return 0, results end"
PHYSICS = {
    "scalar": {"equations": "physics.scalar", "order": 8, "model": {"vp": 3000 * ROUGH}, "record": names("p")},
    "elastic": {"model": {name: value * ROUGH for name, value in ROCK.items()}, "record": names("vz")},
}


@pytest.mark.parametrize("physics", PHYSICS)
def test_a_3d_gradient_has_the_same_bits_in_any_tiles(ws, physics):
    script = ws.script(
        **PHYSICS[physics],
        grid={"nx": SHAPE[0], "ny": SHAPE[1], "nz": SHAPE[2], "spacing": 10},
        boundary={"all": "absorb(3)"},
        time={"steps": 12, "dt": 0.001},
        sources=[{"at": [33, 41, 52], "wavelet": "ricker(40, 0.004)", "pressure": 1e6}],
        receivers=[[12, 20, 31], [70, 66, 80]],
        loss=ENERGY,
    )

    def gradient(schedule, threads):
        words = ["--backend", "tcc", "--no-pictures", "--every", 2, "--schedule", schedule, "--threads", threads]
        return ws.run(script, *words, command="gradient")["gradient_vp"]

    expected = gradient("plain", 1)
    assert expected.all()
    for schedule, threads in ("steps=3,back=3,x=1,y=3,z=8", 3), ("steps=2,back=4,passes=2,x=3,y=2,unroll=2", 3):
        assert np.array_equal(gradient("wavefront:" + schedule, threads), expected)

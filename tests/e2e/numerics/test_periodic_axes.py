"""Waves that cross the ends of periodic axes keep their bits in any tiles, and where cells are skipped."""

import numpy as np
import pytest
from driver import ROCK, names

SIDES = {"x": ("left", "right"), "y": ("front", "back"), "z": ("top", "bottom")}
SHAPES = {2: {"x": 97, "z": 74}, 3: {"x": 31, "y": 29, "z": 12}}
WAVEFRONTS = ["steps=3,back=2,x=2,y=3,batch=1", "steps=7,back=5,x=5,y=11,passes=2,batch=2"]


def script(ws, shape, periodic, steps=32):
    """One source lies by the low ends and one by the high ends, and each has a receiver across them."""
    noise = np.random.default_rng(0).random(tuple(shape.values()))

    def point(cells):
        return [10 * (cells % nodes) if axis in periodic else 50 for axis, nodes in shape.items()]

    return ws.script(
        order=2 if len(shape) == 3 else 4,
        grid={**{f"n{axis}": nodes for axis, nodes in shape.items()}, "spacing": 10},
        model={name: value * (1 + 0.05 * noise) for name, value in ROCK.items()},
        boundary={side: '"periodic"' if axis in periodic else "absorb(3)" for axis in shape for side in SIDES[axis]},
        time={"steps": steps, "dt": 0.001},
        sources=None,
        receivers=None,
        shots=[
            {
                "sources": [{"at": point(at), "wavelet": "ricker(150, 0.004)", "pressure": 1e9}],
                "receivers": [point(across)],
            }
            for at, across in ((10, -1), (-11, 0))
        ],
        record=names("p"),
        loss="function(results) return 0, results end",
    )


def gradient(ws, path, *words):
    return ws.run(path, "--no-pictures", "--by", "vp", "--every", 3, *words, command="gradient")["gradient_vp"]


@pytest.mark.parametrize(("dimensions", "periodic"), [(2, "x"), (2, "z"), (2, "xz"), (3, "xy")])
def test_on_a_processor(ws, dimensions, periodic):
    path = script(ws, SHAPES[dimensions], periodic)
    expected = gradient(ws, path, "--backend", "reference")
    assert expected.any()
    for schedule in "plain:batch=1", *(f"wavefront:{settings}" for settings in WAVEFRONTS):
        assert np.array_equal(gradient(ws, path, "--backend", "tcc", "--threads", 3, "--schedule", schedule), expected)


@pytest.mark.parametrize("periodic", ["x", "xz"])
def test_in_a_stream(ws, gpu, periodic):
    path = script(ws, SHAPES[2], periodic)
    expected = gradient(ws, path, "--backend", "tcc")
    found = gradient(ws, path, "--backend", "cuda", "--schedule", "stream:steps=3,back=2,x=30")
    assert expected.any() and found.tobytes() == expected.tobytes()


def test_a_tile_may_not_cut_a_periodic_z(ws):
    assert "cannot cut a periodic z" in ws.refusal(
        script(ws, SHAPES[2], "z"), "--backend", "tcc", "--schedule", "wavefront:z=16"
    )


def test_on_a_gpu(ws, gpu):
    # A shorter run is checked so often that it skips little.
    path = script(ws, {"x": 61, "y": 7, "z": 13}, "xyz", steps=128)
    expected, found = (ws.run(path, "--no-pictures", "--backend", backend)["p"] for backend in ("reference", "cuda"))
    assert expected[0].any() and expected[1].any() and found.tobytes() == expected.tobytes()

"""A grid of a new size starts on CUDA kernels that are in the cache already."""

import numpy as np
import pytest
from driver import names

CASES = {
    "2D": lambda n: {"grid": {"nx": 30 + n, "nz": 21 + 2 * n, "spacing": 10}, "receivers": [[101.5, 88.8]]},
    "3D": lambda n: {
        "grid": {"nx": 19 + n, "ny": 18 + n, "nz": 21 + 2 * n, "spacing": 10},
        "receivers": [[101.5, 70, 88.8]],
    },
}


@pytest.mark.parametrize("case", CASES)
def test_a_new_size_compiles_nothing_and_keeps_the_bits(ws, tmp_path, gpu, monkeypatch, case):

    def run(size, backend):
        monkeypatch.setenv("WAVESMITH_CACHE", str(tmp_path / backend))
        script = ws.script(
            **CASES[case](size),
            equations="physics.scalar",
            model={"vp": "function(x) return 3000 + x end"},
            boundary={"all": "absorb(5)", "top": '"free"'},
            time={"steps": 40, "dt": 0.001},
            sources=[{"at": [73.7] * int(case[0]), "wavelet": "ricker(50)", "pressure": 1}],
            record=names("p"),
        )
        return ws.run(script, "--backend", backend, "--threads", 4)["p"]

    run(0, "cuda")
    kernels = set((tmp_path / "cuda").rglob("*"))
    traces = run(8, "cuda")
    assert len(kernels) >= 3 and set((tmp_path / "cuda").rglob("*")) == kernels
    assert traces.any() and np.array_equal(traces, run(8, "tcc"))

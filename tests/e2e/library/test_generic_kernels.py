"""CUDA kernels compile apart, and a grid of a new size starts on those that are in the cache already."""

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


def test_maps_that_compile_apart_give_the_processors_gradient(ws, gpu):
    body = """local p, vp = field("p"), material("vp")
        Dtt[p] = vp^2 * Dxx(p)  observable("square", p * p)  observable("cube", p * p * p)"""
    keys = {
        "equations": f"equations(function() {body} end)",
        "grid": {"nx": 40, "spacing": 10},
        "time": {"steps": 60, "dt": 0.002},
        "sources": [{"at": [153.7], "wavelet": "ricker(30)", "into": {"p": 1e6}}],
        "receivers": [[251.5]],
        "record": names("square", "cube"),
    }
    observed = ws.simulate(**keys, model={"vp": 2900}).folder
    script = ws.script(**keys, model={"vp": "function(x) return 3000 + x end"})
    on_gpu, on_cpu = (
        ws.run(script, "--observed", observed, "--backend", backend, "--threads", 4, command="gradient")["gradient_vp"]
        for backend in ("cuda", "tcc")
    )
    assert on_cpu.any() and np.array_equal(on_gpu, on_cpu)


def test_a_generic_kernel_is_launched_without_the_walk_that_its_successor_takes(ws, gpu):
    """Under water the layers are supergrid, and a walk gains the adjoint's last stage very little."""
    script = ws.script(
        grid={"nx": 26, "ny": 20, "nz": 72, "spacing": 25},
        model={"vp": 2500, "vs": "function(x, y, z) return z < 200 and 0 or 1300 end", "rho": 2000},
        boundary={"all": "absorb(12)"},
        time={"steps": 9, "dt": 0.002},
        sources=[{"at": [300, 300, 250], "wavelet": "ricker(30, 0.01)", "pressure": 1e9}],
        receivers=[[300, 300, 300]],
        record=names("vz"),
    )
    flags = ["--observed", ws.run(script).folder, "--scattered", "--every", 3, "--by", "vp,vs,rho", "--threads", 4]
    on_gpu, on_cpu = (
        ws.run(script, *flags, "--backend", backend, command="migrate")["image_vp"] for backend in ("cuda", "tcc")
    )
    assert on_cpu.any() and np.array_equal(on_gpu, on_cpu)

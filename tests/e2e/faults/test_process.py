"""Wavesmith among its surroundings: forks, GPUs that fail, other ranks and the compiler's environment."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from driver import PACKAGE, ROOT
from ranks import SHIM, launch, needs_mpi

pytestmark = pytest.mark.usefixtures("compiling_as_users_do")

PRELUDE = """
import ctypes, os, signal, time
import numpy as np

def make(backend="cpu", size=400, steps=4):
    import wavesmith as ws
    return ws.Simulation(
        "scalar", grid={"spacing": 10}, model={"vp": np.full((size, size), 2000, np.float32)}, initial={"p": 1},
        time={"steps": steps, "dt": 0.001}, final=["p"], threads=2, backend=backend)

def use(simulation):
    for _ in range(3):
        final = simulation.run()["final_p"]
    assert final.any() and all(moment["p"].any() for moment in simulation.steps(2))

def in_child(call):
    if not (child := os.fork()):
        signal.alarm(60)
        call()
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0
"""
ON_SHIM = {"LD_LIBRARY_PATH": str(SHIM), "WAVESMITH_NVRTC": "libcuda.so.1"}
needs_shim = pytest.mark.skipif(not SHIM.is_dir(), reason="the CUDA shim is not built")


def python(text, **variables):
    environment = {**os.environ, "PYTHONPATH": str(PACKAGE), **variables}
    done = subprocess.run([sys.executable, "-c", PRELUDE + text], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def wrap_compiler(ws, line):
    (ws.folder / "cc").write_text(f'#!/bin/sh\n{line}\nexec {shutil.which("cc")} "$@"\n')
    (ws.folder / "cc").chmod(0o755)
    return {"WAVESMITH_CC": str(ws.folder / "cc"), "WAVESMITH_CACHE": str(ws.folder / "cache")}


def test_a_child_runs_after_its_parent_did():
    python("use(simulation := make('tcc')); in_child(lambda: use(simulation)); use(simulation)")


def test_a_child_imports_after_its_parent_used_openmp():
    python("""
gomp = ctypes.CDLL("libgomp.so.1")
gomp.GOMP_parallel(ctypes.CDLL(None).getpid, None, 2, 0)
in_child(lambda: (use(make("tcc")), in_child(lambda: use(make("tcc")))))
""")


def test_a_child_gets_the_compiler_that_its_parent_was_waiting_for(ws):
    text = """
simulation = make(size=20)
simulation.run()
while not os.path.exists(os.environ["WAVESMITH_CC"] + ".first"):
    time.sleep(0.01)
def until_loaded():
    while "kernels.so" not in open("/proc/self/maps").read():
        simulation.run()
        time.sleep(0.02)
    simulation.close()
in_child(until_loaded)
simulation.close()
"""
    python(text, **wrap_compiler(ws, 'mkdir "$0.first" && sleep 100'))


def test_no_memory_of_the_caller_becomes_executable():
    python("""
def both():
    return [line for line in open("/proc/self/maps") if line.split()[1].startswith("rwx") and "[" in line]
before = both()
use(simulation := make("tcc", 20))
assert both() == before
""")


def test_the_compiler_inherits_the_environment(ws):
    text = """
simulation = make(size=20)
signal.alarm(60)
while "kernels.so" not in open("/proc/self/maps").read():
    simulation.run()
    time.sleep(0.02)
"""
    python(text, LICENCE="granted", **wrap_compiler(ws, '[ "$LICENCE" = granted ] || exit 1'))


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="it needs two cores")
def test_kernels_compile_on_several_cores_into_one_cache_entry(ws, monkeypatch):
    # Each unit waits for the other, so they cannot take turns.
    meet = (
        'case "$*" in *" -c "*) echo >> "$0.units"; until [ "$(wc -l < "$0.units")" -gt 1 ]; do sleep 0.01; done; esac'
    )
    for name, value in wrap_compiler(ws, meet).items():
        monkeypatch.setenv(name, value)
    # This grid's usual kernels are long enough to share. A schedule with others would start a second compilation.
    script = ws.script(grid={"nx": 351, "nz": 301, "spacing": 10}, time={"steps": 600, "dt": 0.001})
    expected = ws.run(script, "--backend", "tcc")["vz"]
    for threads in 2, 1:
        out = ws.run(script, "--backend", "cpu", "--threads", threads, "--schedule", "plain")
        assert out.report["backend"] == "cpu" and expected.any() and np.array_equal(out["vz"], expected)
        assert (ws.folder / "cc.units").read_text() == "\n\n"
    assert len(list((ws.folder / "cache").rglob("*.so"))) == 1


@pytest.mark.parametrize("shape", [(32, 1200), (6, 40, 150)], ids=["along x", "along y"])
def test_threads_with_shares_thinner_than_a_stencil_keep_the_bits(ws, shape):
    axes = ("nx", "nz") if len(shape) == 2 else ("nx", "ny", "nz")
    script = ws.script(
        equations="physics.scalar",
        order=8,
        grid={**dict(zip(axes, shape, strict=True)), "spacing": 10},
        model={"vp": 2000},
        initial={"p": np.random.default_rng(0).random(shape)},
        time={"steps": 200, "dt": 0.001},
        boundary={"all": '"zero"'},
        sources=None,
        receivers=None,
        record=None,
        final=['"p"'],
    )
    one, many = (ws.run(script, "--backend", "tcc", "--schedule", "plain", "--threads", n) for n in (1, 16))
    assert one["final_p"].any() and np.array_equal(one["final_p"], many["final_p"])


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="it needs two cores")
def test_the_compiler_has_every_core_though_the_threads_are_bound(ws):
    compiler = wrap_compiler(ws, 'env -u OMP_NUM_THREADS nproc >> "$0.cores"')
    python("make(size=20).run()", WAVESMITH_TCC_UPDATES="0", OMP_PROC_BIND="true", **compiler)
    assert set((ws.folder / "cc.cores").read_text().split()) == {str(len(os.sched_getaffinity(0)))}


def test_the_compiler_can_be_put_off_and_is_then_awaited(ws):
    text = """
simulation = make(size=20)
for run in range(4):
    simulation.run()
    is_loaded = "kernels.so" in open("/proc/self/maps").read()
    assert is_loaded == os.path.exists(os.environ["WAVESMITH_CC"] + ".ran") == (run > 1)
"""
    python(text, WAVESMITH_TCC_UPDATES="5000", **wrap_compiler(ws, 'touch "$0.ran"'))
    with pytest.raises(AssertionError, match="must be a number of cell updates"):
        python(text, WAVESMITH_TCC_UPDATES="soon", WAVESMITH_CACHE=str(ws.folder / "another"))


@needs_shim
def test_repeated_steps_replay_a_graph():
    text = """
got, wanted = (make(backend, 12, 1500).run()["final_p"] for backend in ("cuda", "tcc"))
assert wanted.any() and np.array_equal(got, wanted)
assert ctypes.c_size_t.in_dll(ctypes.CDLL("libcuda.so.1"), "shim_graph_nodes").value > 8
"""
    python(text, **ON_SHIM)


@needs_shim
@pytest.mark.parametrize(
    ("gpus", "flags", "device", "warning"),
    [
        ("", [], None, ""),
        ("", ["--device", 1], None, "running on the processor instead"),
        ("!", [], None, "running on the processor instead: the NVIDIA driver says"),
        ("bb", [], None, "GPU 0: the NVIDIA driver says: device is busy; GPU 1: "),
        ("bw", ["--device", 0], None, "device is busy"),
        ("bw", [], "SIMT shim 1", "running on another GPU instead: GPU 0: "),
    ],
)
def test_auto_says_why_it_passes_over_a_gpu(ws, monkeypatch, gpus, flags, device, warning):
    for name, value in {**ON_SHIM, "SHIM_GPUS": gpus}.items():
        monkeypatch.setenv(name, value)
    out = ws.run(ws.script(time={"steps": 2, "dt": 0.001}, boundary=None), "--backend", "auto", *flags)
    assert out.report["device"] == device if device else out.report["backend"] == "cpu"
    assert warning in out.stderr and out.stderr.count("instead") == bool(warning)
    listed = ws.call("devices").stdout
    assert listed.count("cannot be used") == len(gpus) - gpus.count("w")
    assert listed.count("SIMT shim") == gpus.count("w")


@pytest.mark.parametrize(("architecture", "allowed"), [(610, False), (700, True)])
def test_warps_wait_at_different_barriers_only_where_that_is_defined(architecture, allowed):
    command = ["cc", "-E", "-x", "c", f"-D__CUDA_ARCH__={architecture}", ROOT / "templates/cuda_vectors.in"]
    assert ("barrier.sync" in subprocess.check_output(command, text=True)) == allowed


@needs_mpi
@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="one core")
def test_ranks_divide_shared_cores_whatever_the_launcher_tells_them(ws, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    cores = ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))
    as_srun = ["env", "-u", "MPI_LOCALNRANKS", "-u", "OMPI_COMM_WORLD_LOCAL_SIZE", "taskset", "-c", cores]
    done = launch(ws, 2, "run", ws.script(), "--backend", "tcc", "--split", "shots", "--no-pictures", through=as_srun)
    assert done.returncode == 0, done.stderr
    assert json.loads((ws.folder / "out/run.json").read_text())["threads"] == 1

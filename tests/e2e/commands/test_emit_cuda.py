"""Emitted CUDA. With BACKEND=cuda, nvcc builds it and a GPU runs it; otherwise the host stands in for both."""

import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from driver import BACKEND, PROGRAM, ROOT, names
from emitted import SURVEY, assert_close, assert_transposed, build_line, build_plain, emit, succeed

ON_GPU = BACKEND == "cuda"
# The first also uses a second stream, but the shim is slow to compile it.
SCHEDULE = "stream:steps=2" if ON_GPU else "sweep"

# It takes the driver's calls from the emitted runtime, so that it also runs on the shim.
CALLER = """
#include "runtime/device/cuda/driver.h"
#include "runtime/device/gpu.h"
#include "wave.h"
#include <stdio.h>
#define TRY(call) if (call) return fprintf(stderr, "%s: %s\\n", #call, wave_message(s)), 1
enum { NODES = WAVE_NX * WAVE_NZ, BYTES = NODES * sizeof(float) };
int main(void) {
    wave *s = wave_create();
    ws_cuda *cuda = ws_acquire_gpu(0, NULL, &(ws_error){0});
    float *host, *device;
    void *stream;
    TRY(!cuda || cuda->push_context(cuda->context) || cuda->create_stream(&stream, 1));
    TRY(cuda->allocate_pinned((void **)&host, 4 * BYTES) || cuda->allocate((void **)&device, 4 * BYTES));
    TRY(!fread(host, 3 * BYTES, 1, fopen("given.bin", "rb")));
    TRY(wave_load(s, "inputs") || wave_use_stream(s, stream));

    /* Nothing here waits for the stream but the library. */
    const float *model[WAVE_MATERIALS], *first;
    model[WAVE_MATERIAL_vp] = device, model[WAVE_MATERIAL_rho] = device + NODES;
    TRY(cuda->upload(device, host, 2 * BYTES, stream) || wave_set_model_device(s, model) || wave_start(s, 0));
    TRY(wave_set_device(s, WAVE_FIELD_p, host) != 2);
    TRY(cuda->upload(device + 2 * NODES, host + 2 * NODES, BYTES, stream));
    TRY(wave_set_device(s, WAVE_FIELD_p, device + 2 * NODES) || wave_step(s, WAVE_STEPS));
    TRY(wave_get_device(s, WAVE_FIELD_vz, device + 3 * NODES));
    TRY(cuda->download(host, device + 3 * NODES, BYTES, stream));
    long long strides[3];
    TRY(wave_locate(s, WAVE_FIELD_vz, &first, strides));
    TRY(cuda->download(host + NODES, first + 20 * strides[0], WAVE_NZ * sizeof(float), stream));
    TRY(cuda->finish_stream(stream) || !fwrite(host, BYTES + WAVE_NZ * sizeof(float), 1, fopen("got.bin", "wb")));
    wave_destroy(s);
    return cuda->release(device) || cuda->release_pinned(host) || cuda->destroy_stream(stream);
}"""


def nvcc():
    return shutil.which("nvcc") or "/usr/local/cuda/bin/nvcc"


def run_plain(folder):
    if ON_GPU:
        succeed(folder, nvcc(), *build_line(folder / "simulate.cu")[1:])
    else:
        build_plain(folder)
    return succeed(folder, "./simulate")


def run_caller(folder):
    compiler = nvcc() if ON_GPU else f"{sys.executable} {ROOT}/tests/shim/nvcc.py"
    (folder / "example.c").write_text(CALLER)
    succeed(folder, "make", "-s", f"-j{os.cpu_count()}", f"NVCC={compiler}", "CFLAGS=-O0", "example")
    succeed(folder, "./example")
    return np.fromfile(folder / "got.bin", "f4").reshape(42, 31)


def test_plain_cuda_and_the_header_on_device_memory(ws, monkeypatch):
    def on_host(*words, command="run"):
        return ws.run(*words, "--backend", "tcc", command=command)

    script = ws.script(**SURVEY)
    forward, results = emit(ws, script, "--plain", "--target", "cuda", name="forward"), on_host(script)

    vp, rho, pressure = ([[[2000]], [[1000]], [[1]]] * (1 + 0.1 * np.random.default_rng(1).random((3, 41, 31)))).astype(
        "f4"
    )
    source = {"at": [153, 141], "wavelet": "ricker(15, 0.08)", "into": {"p": 1e6}}
    keys = {"equations": "physics.acoustic", "boundary": {"all": "absorb(8, { speed = 2000 })"}, "sources": [source]}
    script = ws.script(**keys, model={"vp": vp, "rho": rho})
    adjoint = emit(ws, script, "--plain", "--adjoint", "--target", "cuda", name="adjoint")
    (ws.folder / "observed").mkdir()
    shutil.copy(adjoint / "data/observed_vz.npy", ws.folder / "observed/vz.npy")
    gradients = on_host(script, "--observed", "observed", "--every", 1, command="gradient")

    keys |= {"sources": [{"at": [153, 141], "wavelet": "ricker(15, 0.08)", "force": [0, 1e3]}], "final": names("vz")}
    final = on_host(ws.script(**keys, model={"vp": vp, "rho": rho}, initial={"p": pressure, "vx": 0, "vz": 0}))[
        "final_vz"
    ][0]
    script = ws.script(**keys, model={"vp": np.full((41, 31), 1800.0), "rho": np.full((41, 31), 900.0)})
    fast = emit(ws, script, "--target", "cuda", "--prefix", "wave", "--schedule", SCHEDULE, name="fast")
    np.stack([vp, rho, pressure]).tofile(fast / "given.bin")

    if not ON_GPU:
        monkeypatch.setenv("WAVESMITH_NVRTC", str(PROGRAM.parent / "shim/libcuda.so.1"))
        monkeypatch.setenv("LD_LIBRARY_PATH", str(PROGRAM.parent / "shim"), prepend=os.pathsep)
    with ThreadPoolExecutor(3 if ON_GPU else 1) as pool:
        jobs = pool.submit(run_plain, forward), pool.submit(run_plain, adjoint), pool.submit(run_caller, fast)
    _, printed, got = (job.result() for job in jobs)
    assert_close(forward, results, 1e-4)
    assert_transposed(printed, 1e-4)
    assert_close(adjoint, gradients, 1e-4, "gradient_*.npy")
    assert final.any() and np.array_equal(got, np.vstack([final, final[20]]))


@pytest.mark.skipif(
    not shutil.which("nvcc") or ON_GPU, reason="needs the CUDA toolkit, and is for machines without a GPU"
)
def test_nvcc_builds_the_plain_source_without_warnings(ws):
    folder = emit(ws, ws.script(**SURVEY, precision='"float64"'), "--plain", "--adjoint", "--target", "cuda")
    succeed(folder, "nvcc", "-arch=sm_90", "-cubin", "simulate.cu", "-o", "kernels.cubin")
    assert b"adjoint_of_update_vx_vz" in (folder / "kernels.cubin").read_bytes()
